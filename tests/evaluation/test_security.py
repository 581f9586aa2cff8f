"""``filmcam evaluate --security``: that each experiment runs, and that it could show a weakness."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from filmcam_hf.cli import run
from filmcam_hf.evaluation.metrics import psnr
from filmcam_hf.evaluation.probe import Reading
from filmcam_hf.evaluation.samples import ImageSets, Settings
from filmcam_hf.evaluation.security import alarms, forgery, ladder
from filmcam_hf.evaluation.security.access import fit_and_predict
from filmcam_hf.evaluation.security.adversary import tile_spectrum
from filmcam_hf.evaluation.security.attacks import ATTACKS
from filmcam_hf.evaluation.security.scene import Campaign, Scene, Sizes
from filmcam_hf.format.maps import LINES
from filmcam_hf.reading.result import DecodeResult


@pytest.fixture(scope="module")
def scene(marker, folder):
    sets = ImageSets(folder, Settings())
    return Scene(Campaign(marker, sets, Sizes(gallery=4, decodes=10)), next(sets.samples(sets.all_paths, "")))


def test_a_run_gives_the_main_figures(folder, tmp_path):
    attacks = "keys,remarking,forged_pilot,collusion,overwrite,surrogate,false_alarms"
    sizes = ["--limit", "1", "--gallery", "4", "--decodes", "8"]
    assert run(["evaluate", str(folder), "--security", "--attacks", attacks, *sizes, "-o", str(tmp_path)]) == 0
    results = json.loads((tmp_path / "security.json").read_text())
    counts, means, photos = results["main"]["counts"], results["main"]["means"], results["sets"]["photos"]
    assert (counts["false detections"]["hits"], counts["false detections"]["trials"]) == (0, 8)
    assert counts["payload read after a second key marks over it"]["hits"] == 1
    assert means["raw bit accuracy with 99.2% of the key right"] == pytest.approx(0.5, abs=0.08)
    assert means["decibels lost by marking 10 times with the same key"] < 0.5
    assert photos["keys"]["100.0%"]["bit_accuracy"] > 0.75 and photos["keys"]["100.0%"]["removed"] == 1
    assert photos["keys"]["99.6%"]["removed"] == 0
    assert "| false detections | 0/8" in (tmp_path / "security.md").read_text()


@pytest.mark.parametrize("name", ["subtract_evidence", "subtract_shaped", "mask_and_reconstruct", "latent"])
def test_an_attack_keeps_to_its_psnr_and_weakens_the_evidence(scene, name):
    attacked = ATTACKS[name].ladder(scene).make(50)
    assert psnr(scene.probe.marked, attacked) > 49.8

    def agreement(image):
        return float((scene.campaign.internals.view(image).careful() * scene.target.view.careful()).sum())

    noise = scene.target.plus_at(torch.from_numpy(np.random.default_rng(0).normal(size=(512, 512, 3))).float(), 50)
    assert agreement(attacked) < 0.97 * agreement(noise)


def test_notching_cancels_the_lines_that_it_found(scene):
    lines, notched = scene.own_lines(LINES), scene.campaign.internals.view(scene.notched(LINES, averaged=False))
    before, after = (lines.project(tile_spectrum(view.quick)).norm() for view in (scene.target.view, notched))
    assert after < before / 3


def test_removal_with_a_wrong_key_leaves_the_payload(scene):
    assert scene.probe.read(ATTACKS["wrong_key"].ladder(scene).make(1)).exact


def test_the_two_sided_test_finds_an_inverted_mark(scene):
    inverted = 2 * np.asarray(scene.sample.cover, np.int16) - np.asarray(scene.probe.marked)
    assert scene.two_sided_p(Image.fromarray(inverted.clip(0, 255).astype(np.uint8))) < 1e-9


def test_transplants_are_loud_enough_to_test_the_binding(scene):
    summary = forgery.summarise([forgery.transplant(scene)])
    for name in ("true_remodulated x1", "estimated_remodulated x4"):
        assert summary[name]["transplanted"] + summary[name]["verified"] == 1


def test_a_detection_without_a_payload_is_not_a_refusal():
    verdicts = [(status, 45.0) for status in ("none", "transplanted", "damaged", "verified")]
    assert forgery.summarise([{"true": verdicts}])["true"]["refused"] == 2


def test_a_loss_between_two_rungs_is_found():
    marked = np.zeros(1)

    def read(image):
        distance = abs(psnr(marked, image) - 45.1)
        return Reading("verified", True, snr=distance) if distance > 0.3 else Reading()

    probe = SimpleNamespace(marked=marked, sample=SimpleNamespace(cover=marked), read=read)
    rungs = ladder.Ladder(lambda decibels: marked + 255 / 10 ** (decibels / 20))
    summary = ladder.summarise(rungs, [ladder.climb(rungs, probe, lambda image: 1.0)])
    assert summary["survive_40_db"] == 0 and summary["lost_at_psnr"] == pytest.approx([45], abs=0.01)


def test_the_surrogate_learns_a_mark_that_is_linear_in_its_payload():
    generator = torch.Generator().manual_seed(0)
    bits = torch.randn(120, 8, generator=generator).sign()
    evidence = bits @ torch.randn(8, 500, generator=generator) + 3 * torch.randn(120, 500, generator=generator)
    assert (fit_and_predict(evidence[:100], bits[:100], evidence[100:]).sign() == bits[100:]).float().mean() > 0.95


def test_false_alarms_are_counted_with_a_new_key_each(scene, monkeypatch):
    seen = set()

    def always(image, keys):
        seen.update(keys)
        return [DecodeResult("damaged", 1e-7)] * len(keys)

    monkeypatch.setattr(scene.campaign.internals, "decode_each", always)
    found = alarms.false_alarms(scene.campaign)
    assert found["detected"] == found["p_value_at_most"]["0.001"] == len(seen) == 10
    assert found["rate_below"] is None and len(found["kinds"]) == 5


def test_sharing_the_networks_between_keys_changes_no_verdict(scene, marker, other_key):
    image, keys = scene.probe.marked, [other_key, scene.sample.key]
    assert scene.campaign.internals.decode_each(image, keys) == [marker.decode(image, key) for key in keys]
