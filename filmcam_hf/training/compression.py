"""Lossy compression that gradients pass through. Images are ``(batch, 3, height, width)`` in 8-bit levels."""

import io
import math
import random
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F


def straight_through(value: Tensor, surrogate: Tensor) -> Tensor:
    """``value``, with the gradient of ``surrogate``."""
    return surrogate + (value - surrogate).detach()


@cache
def _jpeg_constants(device: torch.device) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The 8-point DCT, the YCbCr matrix and its inverse, and libjpeg's two tables at every quality."""
    index = torch.arange(8.0)
    dct = torch.cos(math.pi * index[:, None] * (index + 0.5) / 8)
    luma = torch.tensor([0.299, 0.587, 0.114])
    ycc = torch.stack([luma, (torch.eye(3)[2] - luma) / 1.772, (torch.eye(3)[0] - luma) / 1.402])
    tables = []
    for quality in range(101):
        Image.new("RGB", (8, 8)).save(file := io.BytesIO(), "JPEG", quality=quality)
        tables.append(list(Image.open(file).quantization.values()))  # type: ignore[attr-defined]
    steps = torch.tensor(tables, dtype=torch.float32, device=device).view(101, 2, 8, 8)
    return F.normalize(dct, dim=1).to(device), ycc.to(device), ycc.inverse().to(device), steps


def _quantise(planes: Tensor, steps: Tensor, dct: Tensor) -> Tensor:
    batch, channels, height, width = planes.shape
    basis, steps = torch.kron(dct, dct), steps.view(batch, 1, 64)
    blocks = planes.reshape(batch, channels, height // 8, 8, width // 8, 8).transpose(3, 4)
    units = blocks.reshape(batch, -1, 64) @ basis.T / steps
    # A plain straight-through gradient would hide the dead zone, where a faint mark is simply erased.
    soft = torch.where(units.abs() < 0.5, 4 * units**3, units)
    restored = (straight_through(units.round(), soft) * steps) @ basis
    return restored.view(blocks.shape).transpose(3, 4).reshape(planes.shape)


def jpeg(images: Tensor, rng: random.Random, lowest: int, highest: int) -> Tensor:
    """Baseline JPEG with halved chroma, a quality for each image, and its grid at a random offset."""
    dct, ycc, inverse, tables = _jpeg_constants(images.device)
    batch, _, height, width = images.shape
    steps = tables[torch.randint(lowest, highest + 1, (batch,), device=images.device)]
    top, left = rng.randrange(16), rng.randrange(16)
    padded = F.pad(images - 128, (left, -(width + left) % 16, top, -(height + top) % 16), mode="replicate")
    planes = torch.einsum("oc,bchw->bohw", ycc, padded)
    luma = _quantise(planes[:, :1], steps[:, 0], dct)
    chroma = _quantise(F.avg_pool2d(planes[:, 1:], 2), steps[:, 1], dct)
    planes = torch.cat([luma, F.interpolate(chroma, scale_factor=2, mode="bilinear")], 1)
    return torch.einsum("oc,bchw->bohw", inverse, planes)[..., top : top + height, left : left + width] + 128


def real_codec(images: Tensor, rng: random.Random) -> Tensor:
    """A round trip through libwebp, whose prediction and smoothing `jpeg` does not imitate, or through libjpeg."""

    def round_trip(pixels: np.ndarray, name: str, quality: int) -> np.ndarray:
        Image.fromarray(pixels).save(file := io.BytesIO(), name, quality=quality, method=0)
        return np.asarray(Image.open(file))

    pixels = images.detach().round().clamp(0, 255).byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()
    names = rng.choices(["WEBP", "JPEG"], [5, 1], k=len(pixels))
    with ThreadPoolExecutor() as pool:
        coded = np.stack(list(pool.map(round_trip, pixels, names, [rng.randint(50, 92) for _ in pixels])))
    return straight_through(torch.from_numpy(coded).to(images.device).permute(0, 3, 1, 2).float(), images)
