from itertools import islice

import numpy as np
import pytest
import torch
from transformers import AutoModel

from filmcam_hf.errors import CheckpointError, ImageError, InvalidKeyError, OptionError, PayloadError
from filmcam_hf.models import FilmCamPaperConfig, FilmCamPaperModel


def bits(count, seed):
    return torch.rand(1, count, generator=torch.Generator().manual_seed(seed)) < 0.5


MESSAGE, KEY, WRONG_KEY = bits(100, 0), bits(50, 1), bits(50, 2)


@pytest.fixture
def images(cover):
    return torch.from_numpy(np.array(cover)).permute(2, 0, 1)[None] / 255


def test_the_default_config_has_the_shapes_of_the_papers_tables():
    with torch.device("meta"):
        model = FilmCamPaperModel(FilmCamPaperConfig()).eval()
    images, message = torch.empty(1, 3, 256, 256, device="meta"), torch.empty(1, 100, device="meta")
    body, shapes = model.embedder.body, []
    for part in (model.embedder.secret, body.initial, *body.down[:2], model.extractor.backbone.stages):
        part.register_forward_hook(lambda module, inputs, output: shapes.append(output.shape[1:]))
    assert model.embedder(images, message, message).shape == images.shape
    assert model.extractor(images, message).shape == message.shape
    assert shapes == [(3 * 16 * 16,), (32, 256, 256), (64, 128, 128), (128, 64, 64), (1024, 7, 7)]
    assert model.embedder.access.phi(message).shape == (1, 64)


def test_only_the_right_key_extracts(model, images):
    marked = model.embed(images, MESSAGE, KEY)
    assert (model.extract(marked, KEY) == MESSAGE).float().mean() > 0.97
    assert (model.extract(marked, WRONG_KEY) == MESSAGE).float().mean() < 0.7


def test_removal_converges_with_the_right_key_only(model, images):
    marked = model.embed(images, MESSAGE, KEY, strength=0.8)
    errors = [(each - images).std() for each in islice(model.removal_steps(marked, MESSAGE, KEY, 0.8), 3)]
    assert (marked - images).std() > 5 * errors[0] > 25 * errors[2]
    assert (model.remove(marked, WRONG_KEY, MESSAGE, 0.8) - images).std() > 0.5 * (marked - images).std()


def test_composing_in_logit_space_is_undone_even_on_white(model):
    images = torch.tensor([0.0, 0.02, 0.5, 0.98, 1.0]).expand(1, 3, 1, 5)
    inwards = torch.tensor([1.0, -1, 1, 1, -1]).expand_as(images)
    marked = model.compose(images, inwards)
    assert (marked != images).all()
    assert torch.allclose(model.compose(marked, -inwards), images, atol=1e-5)


@pytest.mark.parametrize(
    "changes",
    [
        {"film": False, "learned_gain": False, "logit_space": False},
        {"embedder": "munit", "widths": [4, 8], "backbone": "test_resnet", "backbone_options": None},
        {"backbone": "convnextv2_atto", "backbone_options": {"depths": [1, 1, 1, 1]}, "extractor_size": 32},
        {"backbone": "swin_tiny_patch4_window7_224", "backbone_options": {"img_size": 8, "depths": [1]}},
    ],
)
def test_a_saved_model_loads_with_automodel_and_gives_the_same(small, changes, images, tmp_path):
    torch.manual_seed(0)
    model = FilmCamPaperModel(FilmCamPaperConfig(**small | changes)).eval()
    model.save_pretrained(tmp_path)
    loaded, eight = AutoModel.from_pretrained(tmp_path), KEY[:, :8]
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    # Weights that are mapped from a file are aligned otherwise, which changes the last bit of a sum.
    torch.testing.assert_close(loaded.embed(images, eight, eight), model.embed(images, eight, eight))
    torch.testing.assert_close(loaded(images, eight), model(images, eight))
    assert not torch.allclose(model(images, ~eight), model(images, eight), atol=1e-3)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"embedder": "gan"}, "unet, munit"),
        ({"message_bits": 0}, "message_bits must be at least 1"),
        ({"widths": [4] * 5}, "multiple of 16"),
        ({"backbone": "no_such_net"}, "no model"),
        ({"backbone": "local-dir:weights"}, "no model"),
        ({"backbone_options": {"checkpoint_path": "weights.pt"}}, "Cannot create"),
    ],
)
def test_a_bad_config_is_refused(small, changes, reason):
    with pytest.raises(CheckpointError, match=reason):
        FilmCamPaperModel(FilmCamPaperConfig(**small | changes))


def test_bad_arguments_are_refused(model, images, key):
    with pytest.raises(PayloadError, match="100 bits"):
        model.embed(images, MESSAGE[:, 1:], KEY)
    with pytest.raises(InvalidKeyError, match="zeros and ones"):
        model.extract(images, 2 * KEY)
    with pytest.raises(InvalidKeyError, match="not Key"):
        model.extract(images, key)
    with pytest.raises(ImageError, match=r"\[0, 1\]"):
        model.extract(255 * images, KEY)
    with pytest.raises(OptionError, match="iteration"):
        model.remove(images, KEY, iterations=0)
    for strength in (0, float("nan")):
        with pytest.raises(OptionError, match="strength"):
            model.embed(images, MESSAGE, KEY, strength)
