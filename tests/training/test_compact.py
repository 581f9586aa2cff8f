import json
import random

import pytest
import torch
from pictures import photograph, psnr
from PIL import Image
from safetensors.torch import load_file

from filmcam_hf import Watermarker
from filmcam_hf.errors import TrainingError
from filmcam_hf.evaluation import edits
from filmcam_hf.training import compression, loop, noise
from filmcam_hf.training.compact import CompactRecipe


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for name in ("coffee", "chelsea"):
        photograph(name).save(folder / f"{name}.JPG")
    return folder


def train(data, output, **options):
    loop.train(CompactRecipe, data, output, **{"preset": "compact", "steps": 4, "batch_size": 2, **options})
    return load_file(output / "model.safetensors")


def test_a_resumed_run_repeats_an_unbroken_one_and_can_mark(data, tmp_path, key, photo):
    whole, half = train(data, tmp_path / "whole"), train(data, tmp_path / "broken", stop_after=2)
    resumed = train(data, tmp_path / "broken")
    assert all(torch.equal(whole[name], resumed[name]) and not torch.equal(whole[name], half[name]) for name in whole)
    log = (tmp_path / "broken" / loop.LOG_FILE).read_text().splitlines()
    assert [json.loads(line)["step"] for line in log] == [2, 4]
    marker = Watermarker.from_pretrained(tmp_path / "whole")
    assert marker.decode(marker.embed(photo, key, "a"), key).text == "a"
    with pytest.raises(TrainingError, match="another run"):
        train(data, tmp_path / "whole", seed=1)


def test_a_folder_of_other_files_is_never_written_to(data, tmp_path):
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(TrainingError, match="not empty"):
        train(data, tmp_path)
    with pytest.raises(TrainingError, match="no image"):
        train(tmp_path, tmp_path / "run")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def as_batch(image):
    return torch.frombuffer(bytearray(image.tobytes()), dtype=torch.uint8).view(1, *image.size, 3).movedim(3, 1).float()


def test_the_differentiable_jpeg_damages_as_much_as_the_real_one(photo):
    imitated = compression.jpeg(as_batch(photo), random.Random(0), 40, 40).clamp(0, 255)
    assert psnr(as_batch(photo).numpy(), imitated.numpy()) == pytest.approx(psnr(photo, edits.jpeg(40)(photo)), abs=1)


@pytest.mark.parametrize("edit", [edit for edit, _ in noise.EDITS + noise.CODECS])
def test_each_edit_changes_the_image_and_passes_gradients(photo, edit):
    torch.manual_seed(0)
    images = as_batch(photo.resize((128, 128), Image.Resampling.BICUBIC)).requires_grad_()
    edited = edit(images, random.Random(0))
    edited.square().sum().backward()
    assert edited.shape == images.shape and not torch.allclose(edited, images)
    assert images.grad.isfinite().all() and images.grad.any()
