"""`filmcam export` and the cards."""

import copy
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import ModelCard, SpaceCard
from packaging.requirements import Requirement

from filmcam_hf import Watermarker, cli
from filmcam_hf.errors import CheckpointError, OptionError
from filmcam_hf.hub.export import export
from filmcam_hf.hub.requirements import licence_text
from filmcam_hf.images.writing import OutputError, OutputExistsError

ROOT = Path(__file__).parents[2]
SUMMARY = {
    "images": 12,
    "psnr": 47.26,
    "ssim": 0.99314,
    "smooth_area_error": None,
    "removal_psnr_median": 75.04,
    "groups": {"everyday": {"exact": 239, "trials": 240}},
}
# Runs the Space's own program up to where it would listen.
RUN_SPACE = """
import runpy, gradio, filmcam_hf.models.loading
def launch(page, **options):
    print(filmcam_hf.models.loading.SHIPPED, options["server_name"], len(page.fns) > 0, sep="\\n")
    return None, "", None
gradio.Blocks.launch = launch
runpy.run_path("app.py", run_name="__main__")
"""


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return export(tmp_path_factory.mktemp("export"))


@pytest.fixture
def checkpoint(marker, tmp_path):
    """A folder with other weights than the shipped ones."""
    model = copy.deepcopy(marker.model)
    next(model.embedder.parameters()).add_(0.01)
    model.save_pretrained(tmp_path / "checkpoint")
    return tmp_path / "checkpoint"


def test_model_card_is_valid_and_its_example_runs(exported, photo):
    card = ModelCard.load(exported[0] / "README.md")
    assert (card.data.license, card.data.library_name) == ("apache-2.0", "filmcam-hf")
    assert re.findall("^## (.+)", card.text, re.M) == ["Use", "Results", "Limits", "Training data"]
    assert "COCO" in card.text
    assert "Apache License" in (exported[0] / "LICENSE").read_text()
    example = re.search("```python\n(.*?)```", card.text, re.S)[1]
    names = {"image": photo}
    exec(example.replace('"YOUR-NAME/YOUR-MODEL"', repr(str(exported[0]))), names)
    assert not names["marker"].decode(names["restored"], names["key"])


def test_space_card_and_requirements(exported):
    space = exported[1]
    data = SpaceCard.load(space / "README.md").data
    needs = {need.name: need for need in map(Requirement, (space / "requirements.txt").read_text().splitlines())}
    assert (data.sdk, (space / data.app_file).is_file()) == ("gradio", True)
    assert re.fullmatch(r"\d+\.\d+\.\d+", data.sdk_version) and data.sdk_version in needs["gradio"].specifier
    assert len(data.short_description) <= 60
    assert {"torch", "transformers", "diffusers"} <= needs.keys()
    assert needs.keys().isdisjoint({"filmcam-hf", "pytest"})


def test_space_runs_on_its_own_copy_of_the_package(exported):
    space = exported[1]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("FILMCAM_")}
    environment |= {"SPACE_ID": "lab/space", "HF_HUB_OFFLINE": "1", "GRADIO_ANALYTICS_ENABLED": "False"}
    lines = subprocess.check_output([sys.executable, "-B", "-c", RUN_SPACE], cwd=space, env=environment, text=True)
    assert lines.splitlines()[:3] == [str(space / "filmcam_hf/weights"), "0.0.0.0", "True"]


@pytest.mark.parametrize(("index", "name"), [(0, "model.md"), (1, "space.md")])
def test_cards_in_the_repository_are_current(index, name, exported):
    current = (exported[index] / "README.md").read_text("utf-8")
    assert (ROOT / "hub_cards" / name).read_text("utf-8") == current, "run: python hub_cards/refresh.py"


def test_licence_is_found_past_a_checkouts_egg_info(tmp_path, monkeypatch):
    (tmp_path / "filmcam_hf.egg-info").mkdir()
    (tmp_path / "filmcam_hf.egg-info/PKG-INFO").write_text("Name: filmcam-hf")
    monkeypatch.syspath_prepend(tmp_path)
    assert licence_text() == (ROOT / "LICENSE").read_text("utf-8")


def test_other_weights_inherit_no_results_data_or_licence(checkpoint, marker, key, photo, tmp_path):
    model, space = export(tmp_path / "out", checkpoint)
    card = ModelCard.load(model / "README.md")
    assert "no published results" in card.text
    assert "COCO" not in card.text
    assert card.data.license is None
    assert {path.name for path in model.iterdir()} == {"README.md", "config.json", "model.safetensors"}
    marked = Watermarker.from_pretrained(checkpoint).embed(photo, key, "mine")
    assert Watermarker.from_pretrained(space / "filmcam_hf/weights").decode(marked, key).text == "mine"


def test_results_come_from_the_file_and_nothing_else_is_copied(checkpoint, key, tmp_path):
    results = {"sets": {"a|b": SUMMARY}, "skipped": {"holiday.jpg": "damaged"}}
    (checkpoint / "evaluation.json").write_text(json.dumps(results))
    key.save(checkpoint / "filmcam.key")
    model, _ = export(tmp_path / "out", checkpoint)
    assert r"| a\|b | 12 | 47.3 | 0.9931 | - | 239/240 (99.6%) | - | 75.0 |" in (model / "README.md").read_text()
    assert json.loads((model / "evaluation.json").read_text()) == results | {"skipped": {}}
    assert not list((tmp_path / "out").rglob("*.key"))


@pytest.mark.parametrize("content", ["{", "[]", "null", '{"sets": {"a": {}}}'])
def test_damaged_results_are_refused(content, checkpoint, tmp_path):
    (checkpoint / "evaluation.json").write_text(content)
    with pytest.raises(CheckpointError, match=r"evaluation\.json"):
        export(tmp_path / "out", checkpoint)
    assert not (tmp_path / "out").exists()


def test_bad_destination_or_id_changes_nothing(tmp_path):
    (tmp_path / "space").write_text("mine")
    with pytest.raises(OutputExistsError):
        export(tmp_path)
    with pytest.raises(OutputError):
        export(tmp_path / "space")
    with pytest.raises(OptionError):
        export(tmp_path / "out", repo_id='lab/x")')
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("space", "mine")]


def test_command(tmp_path, capsys):
    assert cli.run(["export", str(tmp_path), "--repo-id", "lab/mark"]) == 0
    assert f"hf upload lab/mark {tmp_path / 'model'} ." in capsys.readouterr().out
    assert 'from_pretrained("lab/mark")' in (tmp_path / "model/README.md").read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "space"]
    assert cli.run(["export", str(tmp_path)]) == 2
    assert "exists" in capsys.readouterr().err
