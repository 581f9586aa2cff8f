"""Moving between an image's pixels and its canvas, a strip at a time.

Pixels are ``(batch, height, width, channels)`` in their own dtype. No full-size float buffer is made: strips stay in
the processor's cache, and memory stays near the size of the image itself.
"""

from functools import lru_cache
from typing import Literal

import torch
from torch import Tensor

Block = tuple[slice, slice, Tensor]  # outputs, inputs, and the weights between them


def full_scale(dtype: torch.dtype) -> float:
    """The value of white."""
    return 1.0 if dtype.is_floating_point else float(torch.iinfo(dtype).max)


@lru_cache(maxsize=64)
def _blocks(inputs: int, outputs: int, step: int, device: torch.device) -> list[Block]:
    """Catmull-Rom resampling, widened when it shrinks, as the dense blocks of a banded matrix."""
    ratio = inputs / outputs
    spread, blocks = max(ratio, 1.0), []
    for start in range(0, outputs, step):
        centres = (torch.arange(start, min(start + step, outputs), dtype=torch.float64) + 0.5) * ratio
        low, high = max(0, int(centres[0] - 2 * spread)), min(inputs, int(centres[-1] + 2 * spread) + 1)
        x = ((torch.arange(low, high) + 0.5 - centres[:, None]) / spread).abs()
        weights = torch.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2) * (x < 2)
        weights = (weights / weights.sum(1, keepdim=True)).float().to(device)
        blocks.append((slice(start, start + len(centres)), slice(low, high), weights))
    return blocks


def _strips(inputs: int, outputs: int, row_size: int, device: torch.device) -> list[Block]:
    """Blocks whose longer side spans half a megabyte of floats, or far more on a GPU, which pays for each launch."""
    rows = min(max(2**17 // row_size, 16), 64) if device.type == "cpu" else max(2**26 // row_size, 16)
    return _blocks(inputs, outputs, max(4, min(rows, rows * outputs // inputs)), device)


def _resample_rows(rows: Tensor, outputs: int) -> Tensor:
    """Resample axis 0 of ``(rows, anything...)``, into float32."""
    result = rows.new_empty((outputs, *rows.shape[1:]), dtype=torch.float32)
    for target, source, weights in _strips(len(rows), outputs, rows[0].numel(), rows.device):
        strip = rows[source].to(torch.float32, memory_format=torch.contiguous_format)
        torch.mm(weights, strip.flatten(1), out=result.flatten(1)[target])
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
    for target, source, weights in _strips(len(wide), height, wide.shape[1], pixels.device):
        strip = pixels[:, target].transpose(0, 1).to(exact)
        change = (weights @ wide[source]).round_().to(exact).view(strip.shape)
        if clipped_reach is not None:
            # Quicker than a boolean mask.
            reach = (white - strip).minimum(strip).sign_().mul_(255)
            reach += change.abs().short() >> 1 if clipped_reach == "half" else clipped_reach
            change.clamp_(-reach, reach)
        if white != 255:
            change *= white / 255
        result[:, target] = change.add_(strip).clamp_(0, white).transpose(0, 1)
    return result
