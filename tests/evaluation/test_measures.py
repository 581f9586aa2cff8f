"""The measures against known values, and the edits."""

import numpy as np
import pytest
from PIL import Image

from filmcam_hf.evaluation import edits, metrics
from filmcam_hf.evaluation.output import plain
from filmcam_hf.evaluation.probe import Reading, tally


def test_psnr_of_one_level_and_of_none():
    dark = np.zeros((8, 8, 3), np.uint8)
    assert metrics.psnr(dark, dark + 1) == pytest.approx(48.13, abs=0.01)
    assert metrics.psnr(dark, dark) == metrics.IDENTICAL_PSNR


def test_smooth_area_error_ignores_texture():
    cover = np.full((128, 256, 3), 100, np.uint8)
    cover[:, 128:] = np.random.default_rng(0).integers(0, 200, (128, 128, 3))
    marked = cover + 2
    marked[:, 128:] += 30
    assert metrics.smooth_area_error(cover, marked) == pytest.approx(2)
    assert metrics.smooth_area_error(cover[:, 128:], marked[:, 128:]) is None


def test_a_gaussian_channel_gives_its_textbook_figures():
    rng = np.random.default_rng(0)
    truth = rng.choice([-1.0, 1.0], 50_000)
    found = metrics.channel(3 * (truth + rng.normal(size=len(truth))), truth)
    assert found == pytest.approx({"bit_accuracy": 0.8413, "snr": 50_000, "capacity_bits": 25_000}, rel=0.03)
    assert metrics.channel(0 * truth, truth) == {"bit_accuracy": 0.5, "snr": 0, "capacity_bits": 0}


def test_intervals():
    assert metrics.interval(5, 10) == pytest.approx((0.2366, 0.7634), abs=1e-4)
    assert metrics.interval(0, 10) == pytest.approx((0, 0.2775), abs=1e-4)
    assert metrics.mean_interval([1, None, 2, 3]) == pytest.approx((-0.484, 4.484), abs=1e-3)


def test_only_the_exact_payload_counts_as_survival():
    readings = [Reading("verified", True), Reading("verified"), Reading("damaged"), Reading("transplanted"), Reading()]
    found = tally(readings)
    assert [found[name] for name in ("trials", "exact", "detected", "transplanted", "wrong_payloads")] == [
        5,
        1,
        3,
        1,
        1,
    ]


def test_every_edit_changes_a_copy_in_a_repeatable_way(photo):
    image = photo.resize((400, 300), Image.Resampling.BOX)
    before = image.copy()
    for name, edit in (edits.EVERYDAY | edits.HARSH | edits.ORDINARY | edits.WAVES).items():
        edited = edit(image)
        assert edited.mode == "RGB" and edited == edit(image), name
        assert (edited == image) == (name == "none"), name
    assert image == before


def test_names_stay_text_in_a_report():
    assert plain("<b>|[x]\x1b") == r"\<b\>\|\[x\]?"
