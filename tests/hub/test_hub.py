"""Saving, pushing and loading, with the real client against a stand-in on loopback."""

import json
import subprocess
import sys

import pytest

from filmcam_hf import Watermarker
from filmcam_hf.hub.export import export

SET_UP = """
import copy, skimage.data, torch
from unittest import mock
from transformers import AutoConfig, AutoModel
from filmcam_hf import Key, Watermarker
from filmcam_hf.hub.export import export
from filmcam_hf.models import FilmCamEmbedder, FilmCamExtractor

shipped, key = Watermarker.from_pretrained(), Key.generate()
marked = shipped.embed(skimage.data.astronaut()[::2, ::2], key, "from the Hub")
retrained = Watermarker(copy.deepcopy(shipped.model))
next(retrained.model.embedder.parameters()).add_(0.01)

def same(one, other):
    ours, theirs = one.state_dict(), other.state_dict()
    return type(one) is type(other) and all(torch.equal(ours[name], theirs[name]) for name in ours)

def which(repo_id, **options):
    model = Watermarker.from_pretrained(repo_id, **options).model
    return "shipped" if same(model, shipped.model) else "retrained" if same(model, retrained.model) else "neither"
"""
PIPELINE = """
from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel
from filmcam_hf import attach

blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"], "block_out_channels": [32]}
pipe = attach(DDPMPipeline(UNet2DModel(**blocks), DDPMScheduler()), key, "order 1842", marker=shipped)
"""


@pytest.fixture(scope="module", autouse=True)
def pushed(client, hub):
    assert client(SET_UP, f"token = {hub.token!r}", "shipped.push_to_hub('lab/mark', token=token).oid").isalnum()


def test_folder_round_trip(marker, key, photo, tmp_path):
    marker.save_pretrained(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"config.json", "model.safetensors"}
    assert Watermarker.from_pretrained(tmp_path).embed(photo, key, "x") == marker.embed(photo, key, "x")


def test_pushed_watermarker_reads_the_marks_of_the_original(client, hub):
    assert set(hub.repositories["lab/mark"].files()) == {"README.md", "config.json", "model.safetensors"}
    assert client("Watermarker.from_pretrained('lab/mark').decode(marked, key).text") == "from the Hub"


def test_auto_classes(client):
    assert client("type(AutoConfig.from_pretrained('lab/mark')).__name__") == "FilmCamConfig"
    assert client("same(AutoModel.from_pretrained('lab/mark'), shipped.model)") is True


@pytest.mark.parametrize("part", ["embedder", "extractor"])
def test_each_network_by_itself(part, client):
    push = f"shipped.model.{part}.push_to_hub('lab/{part}', token=token)"
    assert client(push, f"same(FilmCam{part.title()}.from_pretrained('lab/{part}'), shipped.model.{part})") is True
    assert client(f"which('lab/{part}')").startswith("CheckpointError")


def test_revisions(client):
    first = client("shipped.push_to_hub('lab/history', token=token).oid")
    client("shipped.push_to_hub('lab/history', token=token, revision='stable')")
    client("retrained.push_to_hub('lab/history', token=token)")
    loaded = [client(f"which('lab/history', revision={revision!r})") for revision in (None, "stable", first)]
    assert loaded == ["retrained", "shipped", "shipped"]


def test_private_repository_needs_the_token(client):
    client("shipped.push_to_hub('lab/private', token=token, private=True)")
    assert client("which('lab/private')").startswith("CheckpointError")
    assert client("which('lab/private', token=token)") == "shipped"


@pytest.mark.parametrize(
    "arguments", ["'lab/absent'", "'lab/mark', revision='absent'", "'lab/uncached', local_files_only=True"]
)
def test_what_is_not_there_gives_a_clear_error(arguments, client):
    assert client(f"which({arguments})").startswith("CheckpointError: Cannot load the checkpoint lab/")


def test_cache_serves_without_the_hub(client, hub):
    assert client("which('lab/mark')") == "shipped"
    hub.requests.clear()
    assert client("which('lab/mark', local_files_only=True)") == "shipped"
    offline = "mock.patch('huggingface_hub.constants.HF_HUB_OFFLINE', True)"  # what the variable of that name sets
    assert client(f"with {offline}: loaded = which('lab/mark')", "loaded") == "shipped"
    assert hub.requests == []


def test_a_pushed_pipeline_holds_no_key_or_payload(client, hub):
    secret = client(PIPELINE, "pipe.push_to_hub('lab/pipeline', token=token)", "key.reveal()").split("-")[3]
    files = hub.repositories["lab/pipeline"].files()
    assert json.loads(files["model_index.json"])["_class_name"] == "DDPMPipeline"
    stored = b"".join(files.values())
    assert not any(trace in stored for trace in (secret.encode(), bytes.fromhex(secret), b"order 1842"))


def test_exported_folders_go_up_with_hf_upload(client, hub, tmp_path):
    model, space = export(tmp_path, repo_id="lab/exported")
    for folder, options in (model, []), (space, ["--repo-type", "space"]):
        command = [sys.executable, "-m", "huggingface_hub.cli.hf", "upload", "lab/exported", folder, ".", *options]
        subprocess.run(command, env=hub.environment | {"HF_TOKEN": hub.token}, check=True)
    assert client("which('lab/exported')") == "shipped"
    uploaded = hub.repositories["spaces/lab/exported"].files()
    assert set(uploaded) == {path.relative_to(space).as_posix() for path in space.rglob("*") if path.is_file()}


def test_export_takes_results_from_the_same_revision(client, hub, tmp_path):
    client("shipped.push_to_hub('lab/measured', token=token, revision='bare')")
    client("shipped.push_to_hub('lab/measured', token=token)")
    hub.repositories["lab/measured"].files()["evaluation.json"] = json.dumps({"sets": {}}).encode()
    for revision in ("main", "bare"):
        client(f"export({str(tmp_path / revision)!r}, 'lab/measured', revision={revision!r})")
        assert (tmp_path / revision / "model/model.safetensors").exists()
        assert (tmp_path / revision / "model/evaluation.json").exists() == (revision == "main")
