"""Moving between an image's pixels and its canvas, a strip at a time.

Pixels are ``(batch, height, width, channels)`` in their own dtype. No full-size float buffer is made: strips stay in
the processor's cache, and memory stays near the size of the image itself.
"""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F


class Strip(NamedTuple):
    """Some rows of a resampled plane, each a weighted sum of a few rows of the original."""

    target: slice
    source: slice
    taps: Tensor  # (target rows, n), counted from the start of the source
    weights: Tensor

    def of(self, source_rows: Tensor) -> Tensor:
        # Several times quicker than a product with a banded matrix, and no device lowers its precision.
        return F.embedding_bag(self.taps, source_rows, mode="sum", per_sample_weights=self.weights)


def full_scale(dtype: torch.dtype) -> float:
    """The value of white."""
    return 1.0 if dtype.is_floating_point else float(torch.iinfo(dtype).max)


@lru_cache(maxsize=64)
def _strips(inputs: int, outputs: int, row_size: int, device: torch.device) -> list[Strip]:
    """Catmull-Rom resampling, widened when it shrinks."""
    ratio = inputs / outputs
    spread = max(ratio, 1.0)
    centres = (torch.arange(outputs, dtype=torch.float64)[:, None] + 0.5) * ratio
    taps = (centres - 2 * spread + 0.5).floor().long() + torch.arange(math.ceil(4 * spread))
    x = ((taps + 0.5 - centres) / spread).abs()
    weights = torch.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)
    weights *= (x < 2) & (taps >= 0) & (taps < inputs)
    weights, taps = (weights / weights.sum(1, keepdim=True)).float().to(device), taps.clamp(0, inputs - 1)
    # A strip's longer side spans about a megabyte of floats, or far more on a GPU, which pays for each launch.
    rows = max((2**18 if device.type == "cpu" else 2**26) // row_size, 16)
    step, strips = max(4, min(rows, rows * outputs // inputs)), []
    for start in range(0, outputs, step):
        target = slice(start, start + step)
        low, high = int(taps[target].min()), int(taps[target].max())
        strips.append(Strip(target, slice(low, high + 1), (taps[target] - low).to(device), weights[target]))
    return strips


def _resample_rows(rows: Tensor, outputs: int) -> Tensor:
    """Resample axis 0 of ``(rows, anything...)``, into float32."""
    result = rows.new_empty((outputs, *rows.shape[1:]), dtype=torch.float32)
    for strip in _strips(len(rows), outputs, rows[0].numel(), rows.device):
        source = rows[strip.source].to(torch.float32, memory_format=torch.contiguous_format)
        result.flatten(1)[strip.target] = strip.of(source.flatten(1))
    return result


def _swap_pairs(values: Tensor) -> Tensor:
    """Turn ``(a, b, c, d)`` into ``(c, d, a, b)``, as a matrix: torch has a quick path only for those."""
    a, b, c, d = values.shape
    return values.view(a * b, c * d).T.contiguous().view(c, d, a, b)


def to_canvas(pixels: Tensor, size: tuple[int, int]) -> Tensor:
    """``(batch, 3, *size)`` RGB in 8-bit levels."""
    short = _swap_pairs(_resample_rows(pixels.transpose(0, 1), size[0]))
    canvas = _resample_rows(short, size[1]).permute(3, 1, 2, 0).contiguous()
    return canvas.mul_(255 / full_scale(pixels.dtype)).expand(-1, 3, -1, -1)


def add_residual(pixels: Tensor, residual: Tensor, clipped_reach: int | Literal["half"] | None = None) -> Tensor:
    """Scale a ``(batch, 3, height, width)`` RGB residual up to ``pixels``, round it to 8-bit levels, and add it.

    Whole levels survive a later conversion to 8 bits. With ``clipped_reach``, pure black and white values move by no
    more than that many levels, or half of their change: removal must not take back what clipping threw away.
    """
    _, height, width, channels = pixels.shape
    exact = torch.int16 if pixels.dtype == torch.uint8 else torch.float32  # the quickest type that holds the sums
    white = round(full_scale(pixels.dtype))
    wide = _swap_pairs(_resample_rows(residual[:, :channels].permute(3, 1, 2, 0).contiguous(), width)).flatten(1)
    result = torch.empty_like(pixels)
    for strip in _strips(len(wide), height, wide.shape[1], pixels.device):
        values = pixels[:, strip.target].transpose(0, 1).to(exact)
        change = strip.of(wide[strip.source]).round_().to(exact).view(values.shape)
        if clipped_reach is not None:
            # Quicker than a boolean mask.
            reach = (white - values).minimum(values).sign_().mul_(255)
            reach += change.abs().short() >> 1 if clipped_reach == "half" else clipped_reach
            change.clamp_(-reach, reach)
        if white != 255:
            change *= white / 255
        result[:, strip.target] = change.add_(values).clamp_(0, white).transpose(0, 1)
    return result
