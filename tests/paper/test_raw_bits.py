import json

import pytest

from filmcam_hf.cli import run
from filmcam_hf.evaluation.raw_bits import evaluate_raw_bits


def test_the_measures_tell_keys_and_removals_apart(model, folder):
    paths = sorted(folder.iterdir())
    found = evaluate_raw_bits(model, paths)
    accuracy = found["bit_accuracy"]
    assert accuracy["right_key"] > 0.9
    assert accuracy["wrong_key"] == pytest.approx(0.5, abs=0.05)
    assert accuracy["unmarked"] == pytest.approx(0.5, abs=0.12)
    # These weights lose two message bits for each wrong one of 50 key bits.
    assert found["bit_accuracy_by_key_correctness"]["80%"] == pytest.approx(0.8, abs=0.06)
    assert found["bit_accuracy_after_edit"]["mirror"] < 0.7
    assert found["removal"]["psnr"] > found["removal_psnr_by_iteration"]["1"] > found["marked"]["psnr"] + 10
    assert found["removal"]["bit_accuracy"] == pytest.approx(0.5, abs=0.12)
    assert found["removal_with_wrong_key"]["psnr"] < found["marked"]["psnr"] + 3
    assert evaluate_raw_bits(model, paths[:1], 1) == evaluate_raw_bits(model, paths[:1], 1)
    assert evaluate_raw_bits(model, paths[:1], 1) != evaluate_raw_bits(model, paths[:1], 2)


@pytest.mark.parametrize(("bits", "framed"), [(32, False), (100, True)])
def test_filmcam_evaluate_takes_narrow_and_wide_checkpoints(wire, bits, framed, folder, tmp_path):
    wire(bits).save_pretrained(tmp_path / "model")
    options = ["--model", tmp_path / "model", "-o", tmp_path / "report", "--limit", 1, "--payload-bytes", 4]
    assert run(["evaluate", str(folder), *map(str, options), "--groups", "harsh"]) == 0
    results = json.loads((tmp_path / "report" / "evaluation.json").read_text())
    assert results["raw_bits"]["images"]["bit_accuracy"]["right_key"] > 0.9
    assert bool(results["sets"]) == framed
