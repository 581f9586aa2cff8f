"""``filmcam evaluate``."""

import json
from xml.etree import ElementTree

import pytest

from filmcam_hf.cli import run
from filmcam_hf.errors import EmbeddingError
from filmcam_hf.evaluation import edits, survival
from filmcam_hf.evaluation.samples import ImageSets, Settings
from filmcam_hf.hub.card import describe_results


@pytest.fixture(scope="module")
def reports(folder, tmp_path_factory):
    output = tmp_path_factory.mktemp("reports")
    options = ["--groups", "everyday,removal,sweeps", "--limit", "1", "--output", str(output)]
    assert run(["evaluate", str(folder), *options]) == 0
    return output


@pytest.fixture
def results(reports):
    return json.loads((reports / "evaluation.json").read_text())


def test_figures(results):
    photos = results["sets"]["photos"]
    everyday = photos["groups"]["everyday"]
    assert photos["images"] == photos["removed"] == 1
    assert 40 < photos["psnr"] < photos["removal_psnr_median"] and 0.97 < photos["ssim"] < 1
    assert everyday["trials"] == len(edits.EVERYDAY) and everyday["exact"] > everyday["trials"] / 2
    assert everyday["edits"]["none"]["snr_median"] > everyday["edits"]["jpeg50"]["snr_median"]
    assert len(photos["per_image"]["photos/astronaut.png"]["lost"]) == everyday["trials"] - everyday["exact"]


def test_sweeps(results):
    photos = results["sets"]["photos"]
    strengths, rounds = photos["strength_sweep"], photos["rounds_sweep"]
    assert strengths["-6"]["psnr"] > strengths["0"]["psnr"] > strengths["6"]["psnr"]
    assert strengths["0"]["psnr"] == pytest.approx(photos["psnr"], abs=0.05)
    assert rounds["5"]["right_key_psnr"] > rounds["0"]["right_key_psnr"] + 10
    assert rounds["5"]["wrong_key_psnr"] < rounds["0"]["wrong_key_psnr"]
    assert not any(row["still_detected"] for row in photos["edited_removal"].values())


def test_the_files_can_be_published(reports, results, folder):
    assert list(results["skipped"]) == ["photos/a-broken.png"]
    assert not any(str(folder.parent) in path.read_text() for path in reports.iterdir())
    assert f"| photos | 1 | {results['sets']['photos']['psnr']:.1f} |" in describe_results(results)
    assert "(evaluation.svg)" in (reports / "evaluation.md").read_text()
    assert ElementTree.parse(reports / "evaluation.svg").getroot().tag.endswith("svg")


def test_an_image_that_cannot_be_marked_fails_every_edit(marker, folder, monkeypatch):
    def refuse(*arguments, **options):
        raise EmbeddingError("no strength reads back")

    monkeypatch.setattr(marker, "embed", refuse)
    photos = survival.Evaluation(marker, ImageSets(folder, Settings()), ["harsh"]).run()["sets"]["photos"]
    assert photos["unmarked"] == 2 and photos["psnr"] is None
    assert (photos["groups"]["harsh"]["exact"], photos["groups"]["harsh"]["trials"]) == (0, 2 * len(edits.HARSH))


def test_an_image_keeps_its_key_and_payload_until_the_seed_changes(folder):
    def first(path, **settings):
        sets = ImageSets(path, Settings(**settings))
        sample = next(sets.samples(sets.all_paths, ""))
        return sample.key, sample.payload

    assert first(folder) == first(folder / "photos", limit=1) != first(folder, seed=1)


def test_the_peer_is_measured_on_the_same_edits(marker, folder, monkeypatch):
    pytest.importorskip("imwatermark")
    monkeypatch.setitem(survival.EDIT_GROUPS, "everyday", {name: edits.EVERYDAY[name] for name in ("none", "mirror")})
    results = survival.Evaluation(marker, ImageSets(folder, Settings(limit=1)), ["everyday", "peers"]).run()
    theirs = results["sets"]["photos"]["peers"]["dwtDct"]["groups"]["everyday"]["edits"]
    assert theirs["none"]["bit_accuracy"] > 0.75 > theirs["mirror"]["bit_accuracy"]


def test_refusals(refusal, folder, reports, tmp_path):
    before = (reports / "evaluation.json").read_bytes()
    assert "--overwrite" in refusal("evaluate", folder, "-o", reports)
    assert (reports / "evaluation.json").read_bytes() == before
    assert "'mild' is not among the groups" in refusal("evaluate", folder, "--groups", "mild", "-o", tmp_path)
    assert "goes with --security" in refusal("evaluate", folder, "--attacks", "notch", "-o", tmp_path)
    assert "holds no image" in refusal("evaluate", tmp_path, "-o", tmp_path)
