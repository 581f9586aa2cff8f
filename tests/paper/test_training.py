import json
import random

import pytest
import torch

from filmcam_hf.cli import run
from filmcam_hf.errors import OptionError
from filmcam_hf.evaluation.raw_bits import evaluate_raw_bits
from filmcam_hf.models.loading import load_model
from filmcam_hf.training.paper import wrong_keys
from filmcam_hf.training.paper_noise import OPTIONAL, paper_noise
from filmcam_hf.training.presets import make_recipe, parse_settings


@pytest.fixture
def train(small, folder, tmp_path):
    def command(name, options, preset="paper-reduced", **settings):
        line = ["train", "--preset", preset, "--data", str(folder), "--output", str(tmp_path / name), *options.split()]
        if "--start-from" not in options:
            settings = small | {"pretrained": False} | settings
        for setting, value in settings.items():
            line += ["--set", f"{setting}={value if isinstance(value, str) else json.dumps(value)}"]
        assert run(line) == 0
        return load_model(tmp_path / name)

    return command


def same(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


def test_stage_one_learns_the_key_and_stage_two_the_removal(train, folder):
    options, paths = "--steps 900 --batch-size 16", sorted(folder.iterdir())
    settings = {"key_bits": 4, "head_width": 128, "learning_rate": 0.003, "target_psnr": 22.0}
    before = evaluate_raw_bits(train("run", f"{options} --stop-after 675", **settings), paths)
    after = evaluate_raw_bits(train("run", options, **settings), paths)
    assert after["bit_accuracy"]["right_key"] > 0.9
    # So short a run refuses about half of the wrong keys. Without their loss, they read as well as the right one.
    assert after["bit_accuracy"]["wrong_key"] < after["bit_accuracy"]["right_key"] - 0.1
    assert after["removal_psnr_by_iteration"]["1"] > before["removal_psnr_by_iteration"]["1"] + 3


def test_a_resumed_run_equals_an_unbroken_one(train):
    options = "--steps 8 --batch-size 4"
    paused = train("resumed", f"{options} --stop-after 5", "paper-noise")
    whole = train("whole", options, "paper-noise")
    assert not same(paused, whole)
    assert same(train("resumed", options, "paper-noise"), whole)


def test_fine_tuning_against_the_remover_skips_the_easy_start(train, tmp_path):
    clean = train("clean", "--steps 2 --batch-size 4", "paper-clean")
    tuned = train("tuned", f"--steps 6 --batch-size 4 --start-from {tmp_path / 'clean'}", "paper-remover")
    assert not same(clean, tuned)
    record = json.loads((tmp_path / "tuned" / "training_log.jsonl").read_text())
    assert record["difficulty"] == 1
    assert record["psnr_floor"] == 45
    assert record["drift"] > 0


def test_wrong_keys_are_never_right_and_some_are_near():
    torch.manual_seed(0)
    keys = torch.rand(2000, 100) < 0.5
    flipped = (wrong_keys(keys) != keys).float().mean(1)
    assert 0.03 < (flipped < 0.3).float().mean() < 0.2
    assert (wrong_keys(keys[:, :2]) != keys[:, :2]).any(1).all()


@pytest.mark.parametrize("name", OPTIONAL)
def test_each_edit_grows_with_the_ramp_and_passes_gradients(name):
    images = torch.linspace(40, 200, 32).expand(4, 3, 32, 32) + 20 * torch.rand(4, 1, 32, 32)
    changes = []
    for severity in (0.0, 1.0):
        torch.manual_seed(0)
        edited = OPTIONAL[name](images.requires_grad_(), random.Random(0), severity)
        changes.append((edited - images).abs().mean())
    assert changes[1] > 2 * changes[0]
    assert torch.autograd.grad(edited.square().sum(), images)[0].abs().sum() > 0


def test_the_noise_layer_flips_half_and_crops_to_the_extractors_size():
    torch.manual_seed(0)
    edited = paper_noise(torch.linspace(0, 255, 32).expand(200, 3, 32, 32), random.Random(0), 24, 1.0)
    assert edited.shape == (200, 3, 24, 24)
    assert (edited[..., 0].mean((1, 2)) > edited[..., -1].mean((1, 2))).float().mean() == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize(
    ("preset", "assignment", "reason"),
    [
        ("paper-clean", "colour=1", "no setting 'colour'"),
        ("paper-clean", "film=maybe", "like true"),
        ("paper-clean", "noise=loud", "none, paper, remover"),
        ("paper-clean", "learning_rate=NaN", "above 0"),
        ("paper-clean", "stage_two_share=2", "between 0 and 1"),
        ("paper-remover", "steps=5", "--start-from"),
        ("compact", "film=false", "no settings"),
        ("paper", "film=false", "no preset"),
    ],
)
def test_bad_settings_are_refused(preset, assignment, reason):
    with pytest.raises(OptionError, match=reason):
        make_recipe(preset, None, parse_settings([assignment]))
