"""keygen, embed, decode and remove, as a user types them."""

import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from filmcam_hf import Key


def pixels(path):
    return np.asarray(Image.open(path), float)


def tree(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def test_mark_read_and_remove(filmcam):
    made = filmcam("keygen new.key")
    secret = Key.load("new.key")
    assert made.code == 0 and secret.fingerprint in made.out and secret.reveal() not in made.out
    assert stat.S_IMODE(os.stat("new.key").st_mode) == 0o600
    assert filmcam("embed in/one.png --key new.key --output out --payload", "注文 1842").code == 0
    found = filmcam("decode out/one.png --key new.key")
    assert (found.code, found.out) == (0, 'out/one.png: verified: "注文 1842"\n')
    (record,) = filmcam("decode out --key new.key --json").records
    assert record["p_value"] <= 1e-6
    assert {name: record[name] for name in ("path", "detected", "status", "text", "payload")} == {
        "path": "out/one.png",
        "detected": True,
        "status": "verified",
        "text": "注文 1842",
        "payload": "注文 1842".encode().hex(),
    }
    wrong = filmcam("decode out --key b.key --json")
    assert (wrong.code, wrong.column("detected"), wrong.column("payload")) == (1, [False], [None])
    assert filmcam("remove out --key b.key --output back").code == 1 and not Path("back").exists()
    assert filmcam("remove out --key new.key --output back").code == 0
    assert np.mean(pixels("back/one.png") == pixels("in/one.png")) > 0.95
    assert filmcam("decode back --key new.key").code == 1


def test_keygen_never_overwrites(filmcam, key):
    refused = filmcam("keygen a.key")
    assert (refused.code, refused.err.count("\n"), Key.load("a.key")) == (2, 1, key)


def test_the_key_may_come_from_the_environment(filmcam, key, monkeypatch):
    missing = filmcam("embed in -o out")
    assert missing.code == 2 and "--key" in missing.err and "FILMCAM_KEY" in missing.err
    monkeypatch.setenv("FILMCAM_KEY", key.reveal())
    assert filmcam("embed in -o out --payload-hex 00ff").code == 0
    assert filmcam("decode out -k a.key").out == "out/one.png: verified: hex 00ff\n"


def test_a_key_given_as_an_argument_is_refused_and_not_repeated(filmcam, key):
    refused = filmcam("decode in --key", key.reveal())
    assert refused.code == 2 and key.reveal()[14:46] not in refused.out + refused.err


def test_the_default_payload_is_each_pictures_id(filmcam, marker, key):
    expected = [str(marker.picture_id(Image.open("in/one.png"), key))]
    assert filmcam("embed in -k a.key -o out --json").column("text") == expected
    assert filmcam("embed in -k a.key -o out --json --resume").column("status") == ["skipped"]


def test_strength_orders_the_change(filmcam):
    errors = []
    for strength in ("subtle", "default", "robust"):
        assert filmcam(f"embed in -k a.key -p x -o {strength} --strength {strength}").code == 0
        errors.append(np.square(pixels(f"{strength}/one.png") - pixels("in/one.png")).mean())
    assert errors[0] < errors[1] < errors[2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-p " + "x" * 33, "33 bytes"),
        ("--payload-hex 0g", "hex digits"),
        ("-p x --payload-hex 00", "not both"),
        ("--model in", "checkpoint"),
        ("--device abacus", "abacus"),
        ("-o a.key", "is a file"),
        ("-k in/one.png", "not a key file"),
    ],
)
def test_a_bad_option_is_one_line_and_writes_nothing(filmcam, arguments, cause):
    refused = filmcam(f"embed in -k a.key -o out {arguments}")
    assert (refused.code, refused.out, refused.err.count("\n")) == (2, "", 1)
    assert cause in refused.err and not Path("out").exists()


def test_several_keys_and_tenants(filmcam, other_key):
    assert filmcam("embed in -k b.key --tenant acme -p x -o out").code == 0
    assert filmcam("decode out -k a.key -k b.key").code == 1
    Path("tenants.txt").write_bytes("\ufeffglobex\r\n\r\n acme \r\n".encode())
    (record,) = filmcam("decode out -k a.key -k b.key --tenants tenants.txt --json").records
    assert (record["key"], record["tenant"]) == ("b.key", "acme")
    assert record["key_fingerprint"] == other_key.derive("acme").fingerprint
    assert "b.key, tenant acme" in filmcam("decode out -k b.key --tenant acme").out
    assert filmcam("keygen acme.key -k b.key --tenant acme").code == 0
    assert filmcam("decode out -k acme.key").code == 0
    assert filmcam("remove out -k b.key --tenant acme -o back").code == 0


@pytest.mark.parametrize("content", ["acme".encode("utf-16"), "acme".encode("utf-16-le"), b"17\tacme", b"\n"])
def test_a_list_of_tenants_that_would_be_misread_is_refused(filmcam, content):
    Path("tenants.txt").write_bytes(content)
    assert filmcam("decode in -k a.key --tenants tenants.txt").code == 2


@pytest.mark.parametrize("name", ["acme\xa0ltd", "acme\u200b", '"acme, ltd"', "acme;", "caf\udce9"])
def test_a_tenant_that_is_not_what_it_looks_like_is_refused(filmcam, name):
    Path("tenants.txt").write_text(f"globex\n{name}\n", encoding="utf-8", errors="surrogateescape")
    for refused in (
        filmcam("decode in -k a.key --tenants tenants.txt"),
        filmcam("decode in -k a.key --tenant", name),
        filmcam("embed in -k a.key -o out --tenant", name),
    ):
        assert (refused.code, refused.err.count("\n")) == (2, 1)


@pytest.mark.parametrize("name", ["Acme, Inc.", 'The "Owl"', "Studio 👩\u200d🎨"])
def test_a_tenant_derives_the_same_key_as_in_python(filmcam, key, name):
    assert filmcam("keygen made.key -k a.key --tenant", name).code == 0
    assert Key.load("made.key") == key.derive(name)


def test_a_tree_keeps_its_names_and_bad_files_do_not_stop_it(filmcam):
    Path("in/été 2020").mkdir()
    Image.open("in/one.png").save("in/été 2020/Ma Photo.JPG")
    Path("in/cut.png").write_bytes(Path("in/one.png").read_bytes()[:5000])
    for name in ("notes.txt", "._one.png", "text.webp"):
        Path("in", name).write_text("not a picture")
    done = filmcam("embed in absent.png -k a.key -p x -o in/marked --json -j 2")
    assert done.code == 2
    assert dict(zip(done.column("path"), done.column("status"), strict=True)) == {
        "in/cut.png": "error",
        "in/one.png": "marked",
        "in/text.webp": "error",
        "in/été 2020/Ma Photo.JPG": "marked",
        "absent.png": "error",
    }
    assert tree("in/marked") == ["one.png", "été 2020/Ma Photo.JPG"]
    again = filmcam("embed in -k a.key -p x -o in/marked --resume")
    assert again.err.splitlines()[-1] == "4 files: 2 error, 2 skipped"
    assert filmcam("decode in/marked -k a.key").code == 0
    assert filmcam("decode in/marked in/one.png -k a.key").code == 1
    mixed = filmcam("decode in/one.png in/cut.png -k a.key --json")
    assert (mixed.code, mixed.column("detected")) == (2, [False, None])
    assert mixed.records[0].keys() == mixed.records[1].keys()


def test_a_folder_without_images_is_an_error(filmcam):
    Path("empty").mkdir()
    empty = filmcam("decode empty -k a.key")
    assert empty.code == 2 and "no image files" in empty.err


def test_an_output_is_replaced_only_on_request(filmcam):
    filmcam("embed in -k a.key -p first -o out")
    first = Path("out/one.png").read_bytes()
    for flag in ("", "--resume"):
        refused = filmcam(f"embed in -k a.key -p second -o out {flag}")
        assert refused.code == 2 and "--overwrite" in refused.err and Path("out/one.png").read_bytes() == first
    assert filmcam("embed in -k a.key -p second -o out --overwrite").code == 0
    assert filmcam("decode out -k a.key --json").column("text") == ["second"]
    assert filmcam("remove out -k a.key -o back").code == 0
    assert filmcam("remove out -k a.key -o back").code == 2
    assert filmcam("remove out -k a.key -o back --resume --json").column("status") == ["skipped"]


def test_an_input_is_never_replaced(filmcam):
    original = Path("in/one.png").read_bytes()
    os.symlink("in", "alias")
    for output in ("in", "alias"):
        assert filmcam(f"embed in -k a.key -o {output} --overwrite").code == 2
    assert Path("in/one.png").read_bytes() == original


def test_two_inputs_never_share_an_output(filmcam):
    shutil.copytree("in", "more")
    done = filmcam("embed in in/one.png more -k a.key -o out --overwrite --json")
    assert (done.code, done.column("status")) == (2, ["marked", "error"])


def test_a_payload_or_a_name_cannot_drive_the_terminal(filmcam):
    os.rename("in/one.png", "in/\x1b[2J\n.png")
    payload = "\x1b[31m\nb.png: verified\x9b\u202e"
    for result in (filmcam("embed in -k a.key -o out -p", payload), filmcam("decode out -k a.key")):
        assert result.code == 0 and result.out[:-1].isprintable()
    assert filmcam("decode out -k a.key --json").column("text") == [payload]
