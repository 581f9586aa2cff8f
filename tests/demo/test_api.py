"""The demo through ``gradio_client``."""

import json
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from gradio.route_utils import delete_files_created_by_app
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image, ImageCms

from filmcam_hf import Key
from filmcam_hf.demo import build_demo
from filmcam_hf.errors import OptionError


@pytest.fixture
def connect(tmp_path):
    clients = []

    def connected(site):
        # The address is plain HTTP, and loading certificates for each request would take most of the time.
        options = {"verbose": False, "analytics_enabled": False, "ssl_verify": False}
        clients.append(Client(site.address, download_files=tmp_path / "saved", **options))
        return clients[-1]

    yield connected
    for client in clients:
        client.close()


def call(client, name, image, key=None, **inputs):
    inputs |= {"key": key.reveal()} if key else {}
    return client.predict(image=handle_file(image), **inputs, api_name=f"/{name}")


def fetch(site, path):
    with urllib.request.urlopen(site.address + path) as response:
        return response.read().decode()


def test_mark_decode_edit_and_remove(site, connect, picture, key, other_key):
    client = connect(site)
    marked, verdict, *_ = call(client, "mark", picture, key, payload="注文 7", strength="robust")
    assert '"注文 7"' in verdict and Path(marked).name == "photo-marked.png"
    assert call(client, "decode", marked, key)[1]["text"] == "注文 7"
    assert call(client, "decode", marked, other_key)[0] == "Not marked: no mark found."
    assert "turned by 10." in call(client, "edit", marked, key, quality=100, area=90, degrees=10.5)[0]
    assert call(client, "edit", marked, key, quality=5, area=10, noise=20)[0].startswith("Not marked")
    with pytest.raises(AppError, match="no verified mark"):
        call(client, "remove", marked, other_key)
    restored = call(client, "remove", marked, key)[0]
    assert np.mean(np.asarray(Image.open(restored)) == np.asarray(Image.open(picture))) > 0.95


def test_several_keys_and_tenants(site, connect, picture, key, other_key):
    client = connect(site)
    marked = call(client, "mark", picture, other_key, tenant="acme")[0]
    verdict, details = call(
        client, "decode", marked, key, more_keys=f"# old\n{other_key.reveal()}\n", tenants="x\nacme"
    )
    assert "key 2, tenant acme" in verdict and details["key_fingerprint"] == other_key.derive("acme").fingerprint
    with pytest.raises(AppError, match="up to 32 keys"):
        call(client, "decode", marked, key, tenants="\n".join(map(str, range(32))))


def test_a_jpeg_comes_back_as_an_upright_png_with_its_profile(site, connect, photo, marker, key, tmp_path):
    exif, profile = Image.Exif(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif[274] = 6
    photo.resize((320, 256)).save(tmp_path / "turned.jpg", exif=exif, icc_profile=profile)
    file, verdict, *_ = call(connect(site), "mark", tmp_path / "turned.jpg", key, payload="x")
    marked = Image.open(file)
    assert (marked.format, marked.size, marked.info["icc_profile"]) == ("PNG", (256, 320), profile)
    assert marker.decode(marked, key).text == "x" and "became a PNG" in verdict


def test_bad_input_is_explained(site, connect, picture, key, tmp_path):
    client = connect(site)
    (tmp_path / "text.png").write_text("not a picture")
    Image.new("1", (6000, 6000)).save(tmp_path / "large.png")
    Image.new("RGB", (64, 64)).save(tmp_path / "small.png")
    for name, message in (("text", "not a PNG"), ("large", "25 megapixels"), ("small", "too small")):
        with pytest.raises(AppError, match=message):
            call(client, "mark", tmp_path / f"{name}.png", key)
    with pytest.raises(AppError, match="40 bytes"):
        call(client, "mark", picture, key, payload="x" * 40)
    with pytest.raises(AppError, match="not a whole key"):
        client.predict(handle_file(picture), key.reveal()[:-1], api_name="/decode")
    with pytest.raises(AppError, match="opens no links"):
        call(client, "decode", site.address + "favicon.ico", key)
    (tmp_path / "heavy.png").write_bytes(bytes(31 * 2**20))
    with pytest.raises(ValueError, match="maximum file size"):
        call(client, "decode", tmp_path / "heavy.png", key)


def test_a_file_on_the_server_cannot_be_named_in_place_of_an_upload(site, connect, picture, key):
    with pytest.raises(AppError, match="Upload the picture itself"):
        connect(site).predict({"path": str(picture)}, key.reveal(), api_name="/mark")


def test_twenty_users_at_once_get_their_own_marks(site, connect, picture, marker):
    keys = [Key(bytes([user]) * 32) for user in range(20)]

    def visit(user):
        client = connect(site)
        marked = call(client, "mark", picture, keys[user], payload=f"user {user}")[0]
        return marked, call(client, "decode", marked, keys[user])[1]["text"]

    with ThreadPoolExecutor(20) as pool:
        for user, (marked, text) in enumerate(pool.map(visit, range(20))):
            result = marker.decode(Image.open(marked), keys)
            assert text == result.text == f"user {user}" and result.key_fingerprint == keys[user].fingerprint


def test_no_key_is_kept_and_no_picture_outlives_the_sweep(site, connect, picture):
    client = connect(site)
    secret = client.predict(api_name="/new_key")
    call(client, "remove", call(client, "mark", picture, Key.parse(secret))[0], Key.parse(secret))
    fetch(site, f"gradio_api/deep_link?session_hash={client.session_hash}")  # makes Gradio save the session
    files = [path for path in site.cache.rglob("*") if path.is_file()]
    assert any(path.name == "state.json" for path in files)
    assert not any(secret.encode() in path.read_bytes() for path in files)
    assert site.page.delete_cache is not None
    delete_files_created_by_app(site.page, age=None)
    left = {path.name for path in site.cache.rglob("*") if path.is_file()}
    assert left == {"astronaut.png", "coffee.png", "chelsea.png", "state.json"}


def test_the_defaults_are_private(site):
    config = json.loads(fetch(site, "config"))
    assert site.address.startswith("http://127.0.0.1:") and site.page.server.config.host == "127.0.0.1"
    assert not (config["analytics_enabled"] or config["run_history"] or site.page.share or site.page.api_open)
    assert site.page._queue.max_size == 64


@pytest.mark.parametrize("show_payloads", [False, True])
def test_a_verifier_only_says_yes_or_no(host, connect, picture, marker, key, other_key, tmp_path, show_payloads):
    site = host(server_keys=[other_key, key], show_payloads=show_payloads)
    marker.embed(Image.open(picture), key, "user seventeen").save(tmp_path / "marked.png")
    client = connect(site)
    shown = '\nPayload: "user seventeen"' if show_payloads else ""
    assert (
        call(client, "verify", tmp_path / "marked.png") == f"Marked: this picture carries this service's mark.{shown}"
    )
    assert call(client, "verify", picture) == "Not marked: no mark found."
    assert [event.api_name for event in site.page.fns.values() if event.fn] == ["verify"]
    public = fetch(site, "config") + fetch(site, "gradio_api/info") + fetch(site, "")
    assert key.fingerprint not in public and key.reveal()[14:46] not in public


def test_a_verifier_cannot_generate(marker, key):
    with pytest.raises(OptionError, match="only verifies"):
        build_demo(marker, server_keys=key, pipeline=object())


def test_a_pipeline_adds_a_tab_that_marks_with_the_visitors_key(host, site, connect, photo, marker, key):
    diffusers = pytest.importorskip("diffusers")

    class PostcardPipeline(diffusers.DiffusionPipeline):
        def __call__(self, prompt, num_inference_steps, generator, output_type="pil"):
            return diffusers.ImagePipelineOutput(images=[photo.resize((256, 256))])

    client = connect(host(pipeline=PostcardPipeline()))
    file, verdict, _ = client.predict(key=key.reveal(), payload="made here", api_name="/generate")
    assert marker.decode(Image.open(file), key).text == "made here" and "made here" in verdict
    assert "Generate" not in fetch(site, "config")
