"""A hash of a picture that is the same on every device and for every dtype."""

import hashlib

from torch import Tensor

from .resample import full_scale

GRID = 256  # pixels a side that are sampled, at least: enough to tell generated pictures apart, at little cost


def pixel_digest(image: Tensor) -> bytes:
    """Hash the size of a ``(height, width, channels)`` image and a grid of its pixels, as 8-bit values."""
    height, width, _ = image.shape
    sample = image[:: max(1, height // GRID), :: max(1, width // GRID)]
    if (white := full_scale(image.dtype)) != 255:
        sample = (sample.float() * (255 / white)).round().byte()
    return hashlib.sha256(f"{width}x{height}".encode() + sample.contiguous().cpu().numpy().tobytes()).digest()
