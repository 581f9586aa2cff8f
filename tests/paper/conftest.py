import pytest
import skimage.data
import torch
from PIL import Image

from filmcam_hf import Watermarker
from filmcam_hf.models import FilmCamPaperConfig, FilmCamPaperModel

SIDE, KEY_BITS = 32, 50


def _linear_backbone(side, width):
    """One patch and no blocks: a linear map, which learns in a hundred steps and can be set by hand."""
    options = {"img_size": side, "patch_size": side, "embed_dim": width, "depth": 0}
    return {
        "image_size": side,
        "extractor_size": side,
        "secret_size": side,
        "backbone": "vit_tiny_patch16_224",
        "backbone_options": options
        | {"class_token": False, "global_pool": "avg", "fc_norm": False, "final_norm": False},
    }


def _patterns(bits):
    """For each bit, a chequer of red against blue on 4 x 2 pixels of its own."""
    patterns = torch.zeros(bits, 3, SIDE, SIDE)
    chequer = torch.tensor([1.0, -1, 1, -1]).outer(torch.tensor([1.0, -1]))
    for bit in range(bits):
        row, column = divmod(bit, SIDE // 2)
        patterns[bit, ::2, 4 * row : 4 * row + 4, 2 * column : 2 * column + 2] = torch.stack([chequer, -chequer])
    return patterns


@torch.no_grad()
def _wire(bits):
    """No checkpoint of this architecture is shipped, so these weights spell out a spread-spectrum mark in its layers.

    The key's gamma flips each bit's pattern in the embedder and flips it back in the extractor. The picture leaks into
    the residual, so that removal needs its iterations.
    """
    sizes = {"message_bits": bits, "key_bits": KEY_BITS, "key_embedding_size": KEY_BITS, "head_width": 2 * bits}
    model = FilmCamPaperModel(FilmCamPaperConfig(**_linear_backbone(SIDE, bits), **sizes, widths=[3])).eval()
    for weight in model.parameters():
        weight.zero_()
    embedder, extractor, patterns = model.embedder, model.extractor, _patterns(bits)
    by_bit = torch.eye(KEY_BITS)[torch.arange(bits) % KEY_BITS]
    for access, gamma in ((embedder.access, (patterns.flatten(1).T != 0).float() @ by_bit), (extractor.access, by_bit)):
        access.phi[0].weight += 10 * torch.eye(KEY_BITS)
        access.psi_gamma.weight[: len(gamma)] = gamma
        access.psi_gamma.bias -= 1
    embedder.secret.weight += patterns.flatten(1).T
    embedder.body.initial.skip.weight[..., 0, 0] = torch.cat([0.2 * torch.eye(3), 0.6 * torch.eye(3)], 1)
    embedder.body.final.weight[..., 0, 0] = torch.eye(3)
    extractor.backbone.patch_embed.proj.weight += patterns
    extractor.norm.weight += 1
    both_signs = torch.cat([torch.eye(bits), -torch.eye(bits)])  # silu(x) - silu(-x) is x
    extractor.head[0].weight += both_signs
    extractor.head[2].weight += both_signs.T
    return model


@pytest.fixture
def wire():
    return _wire


@pytest.fixture
def model():
    return _wire(100)


@pytest.fixture
def paper_marker(model):
    return Watermarker(model)


@pytest.fixture
def cover():
    return Image.fromarray(skimage.data.chelsea()).resize((192, 128))


@pytest.fixture
def small():
    """Settings of a model that trains in moments."""
    sizes = {"message_bits": 8, "key_bits": 8, "key_embedding_size": 8, "head_width": 64, "widths": [8]}
    return _linear_backbone(8, 48) | sizes


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    for name in ("astronaut", "chelsea", "coffee"):
        Image.fromarray(getattr(skimage.data, name)()).resize((160, 128)).save(tmp_path / "images" / f"{name}.png")
    return tmp_path / "images"
