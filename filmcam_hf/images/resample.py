"""Moving between an image's pixels and its canvas, a strip at a time.

Pixels are ``(batch, height, width, channels)`` in their own dtype. No full-size float buffer is made: strips stay in
the processor's cache, and memory stays near the size of the image itself.
"""

from functools import lru_cache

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
    """Blocks whose longer side spans about a megabyte of floats, or far more on a GPU, which pays for each launch."""
    rows = min(max(2**18 // row_size, 16), 128) if device.type == "cpu" else max(2**26 // row_size, 16)
    return _blocks(inputs, outputs, max(4, min(rows, rows * outputs // inputs)), device)


def _resample_rows(rows: Tensor, outputs: int) -> Tensor:
    """Resample axis 1 of ``(batch, rows, anything...)``, into float32."""
    result = rows.new_empty((len(rows), outputs, *rows.shape[2:]), dtype=torch.float32)
    for target, source, weights in _strips(rows.shape[1], outputs, rows[:, 0].numel(), rows.device):
        result.flatten(2)[:, target] = weights @ rows[:, source].flatten(2).float()
    return result


def to_canvas(pixels: Tensor, size: tuple[int, int]) -> Tensor:
    """``(batch, 3, *size)`` RGB in 8-bit levels."""
    narrow = _resample_rows(_resample_rows(pixels, size[0]).permute(0, 2, 3, 1), size[1])
    canvas = narrow.permute(0, 2, 3, 1).contiguous()
    return canvas.mul_(255 / full_scale(pixels.dtype)).expand(-1, 3, -1, -1)


def add_residual(pixels: Tensor, residual: Tensor, clipped_reach: int | None = None) -> Tensor:
    """Scale a ``(batch, 3, height, width)`` RGB residual up to ``pixels``, round it to 8-bit levels, and add it.

    Whole levels survive a later conversion to 8 bits. With ``clipped_reach``, pure black and white values move by no
    more than that: removal must not take back what clipping threw away.
    """
    _, height, width, channels = pixels.shape
    white = full_scale(pixels.dtype)
    wide = _resample_rows(residual[:, :channels].permute(0, 3, 2, 1), width).transpose(1, 2).flatten(2)
    result = torch.empty_like(pixels)
    for target, source, weights in _strips(wide.shape[1], height, wide[:, 0].numel(), pixels.device):
        strip = pixels[:, target].float()
        change = (weights @ wide[:, source]).round_().view(strip.shape)
        if clipped_reach is not None:
            # Zero at either extreme and large elsewhere, without the cost of a boolean mask.
            reach = (white - strip).mul_(strip).mul_(1e12).add_(clipped_reach).clamp_(min=0)
            change.clamp_(-reach, reach)
        if white != 255:
            change *= white / 255
        result[:, target] = change.add_(strip).clamp_(0, white)
    return result
