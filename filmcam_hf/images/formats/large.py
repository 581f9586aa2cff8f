"""Changing a file's pixels without holding two copies of a large picture's alpha and low bytes."""

from collections.abc import Callable

import numpy as np

from .base import ImageFile

LARGE_BYTES = 300_000_000  # 100 megapixels of 8-bit RGB
_ROWS = 64


def _level(pixels: np.ndarray) -> int:
    """One 8-bit level, in the pixels' own units."""
    return np.iinfo(pixels.dtype).max // 255


def _colour_strips(pixels: np.ndarray, channels: int) -> list[np.ndarray]:
    colour = np.atleast_3d(pixels)[..., :channels]
    return [colour[top : top + _ROWS] for top in range(0, len(colour), _ROWS)]


def _plain_copy(pixels: np.ndarray, channels: int) -> np.ndarray:
    plain = np.empty((*pixels.shape[:2], channels), np.uint8)
    for source, target in zip(_colour_strips(pixels, channels), _colour_strips(plain, channels), strict=True):
        target[:] = (source.astype(np.int32) + _level(pixels) // 2) // _level(pixels)
    return plain


def change_pixels(file: ImageFile, verb: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """``verb(file.read())``, for a verb that returns new pixels whose colours moved by under 128 whole 8-bit levels.

    For a large picture, it sees only the colours in 8 bits, and its change is added to a second reading of the file.
    """
    pixels = file.read()
    channels = 3 if np.atleast_3d(pixels).shape[2] >= 3 else 1
    already_plain = pixels[0, 0].nbytes == channels
    if pixels.nbytes <= LARGE_BYTES or already_plain or pixels.dtype.kind == "f":
        return verb(pixels)
    pixels = _plain_copy(pixels, channels)
    change = np.subtract(verb(pixels), pixels, out=pixels).view(np.int8)
    pixels = file.read()
    for strip, levels in zip(_colour_strips(pixels, channels), _colour_strips(change, channels), strict=True):
        strip[:] = (strip + _level(pixels) * levels.astype(np.int32)).clip(0, 255 * _level(pixels))
    return pixels
