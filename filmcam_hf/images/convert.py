"""PIL images, arrays and tensors as one layout, and back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..errors import ImageError
from .limits import check_pixels

ImageLike = Image.Image | np.ndarray | Tensor
RANGE_TOLERANCE = 1e-3  # rounding in half precision; anything more is another range
_NATIVE_MODES = {"RGB", "RGBA", "L", "LA", "CMYK", "I;16"}
_STRIP_PIXELS = 2**22


@dataclass(frozen=True)
class Pictures:
    """Pixels that can carry a mark, and the way back to the form in which they came."""

    pixels: Tensor  # (batch, height, width, 1 or 3); may share the caller's memory, so never write to it
    batched: bool
    rebuild: Callable[[Tensor], Any]


def _check_values(pixels: Tensor) -> None:
    if pixels.dtype.is_floating_point:
        low, high = pixels.amin().item(), pixels.amax().item()
        if low != low:
            raise ImageError("The image holds NaN values.")
        if low < -RANGE_TOLERANCE or high > 1 + RANGE_TOLERANCE:
            raise ImageError(f"A float image must lie in [0, 1], and this one spans [{low:.4g}, {high:.4g}].")
    elif pixels.dtype not in (torch.uint8, torch.uint16):
        raise ImageError(f"An image is uint8, uint16 or float, not {pixels.dtype}.")


def _from_channels_last(data: Tensor, finish: Callable[[Tensor], Any]) -> Pictures:
    """Take ``HW``, ``HWC`` or ``BHWC``, and set any alpha aside."""
    whole = data[None, ..., None] if data.ndim == 2 else data[None] if data.ndim == 3 else data
    check_pixels(whole.shape[2], whole.shape[1])
    colours = 3 if whole.shape[3] >= 3 else 1
    _check_values(whole[..., :colours])

    def rebuild(pixels: Tensor) -> Any:
        pixels = pixels.to(data.device)
        if colours < whole.shape[3]:
            pixels = torch.cat([pixels, whole[..., colours:]], dim=3)
        return finish(pixels.reshape(data.shape))

    return Pictures(whole[..., :colours], data.ndim == 4, rebuild)


def _check_shape(shape: tuple[int, ...], channel_axis: int, expected: str) -> None:
    if not (len(shape) == 2 or (len(shape) in (3, 4) and shape[channel_axis] <= 4)) or 0 in shape:
        raise ImageError(f"Expected {expected} with 1 to 4 channels, not the shape {shape}.")


def _from_array(array: np.ndarray, finish: Callable[[np.ndarray], Any] = np.asarray) -> Pictures:
    _check_shape(array.shape, -1, "an array of (height, width, channels), or a batch of them,")
    if array.dtype.kind not in "uf":
        raise ImageError(f"An image is uint8, uint16 or float, not {array.dtype}.")
    shared = torch.from_numpy(np.require(array, array.dtype.newbyteorder("="), ["C", "W"]))
    return _from_channels_last(shared, lambda pixels: finish(pixels.numpy()))


def _from_tensor(tensor: Tensor) -> Pictures:
    _check_shape(tuple(tensor.shape), -3, "a tensor of (channels, height, width), or a batch of them,")
    if tensor.ndim == 2:
        return _from_channels_last(tensor.detach(), lambda pixels: pixels)
    return _from_channels_last(tensor.detach().movedim(-3, -1), lambda pixels: pixels.movedim(-1, -3))


def _to_native_mode(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):
        return image
    if image.mode in ("I", "F"):
        raise ImageError(f"A PIL image of mode {image.mode} has no defined white. Convert it to L or I;16.")
    if image.has_transparency_data and image.mode not in ("RGBA", "LA"):
        return image.convert("LA" if image.mode in ("L", "1", "La") else "RGBA")
    return image if image.mode in _NATIVE_MODES else image.convert("L" if image.mode == "1" else "RGB")


def _copy_pixels(image: Image.Image) -> np.ndarray:
    """In strips, because Pillow's own conversion holds a large image in memory twice more."""
    rows = max(1, _STRIP_PIXELS // image.width)
    if rows >= image.height:
        return np.array(image)
    sample = np.asarray(image.crop((0, 0, image.width, 1)))
    array = np.empty((image.height, *sample.shape[1:]), sample.dtype)
    for top in range(0, image.height, rows):
        array[top : top + rows] = image.crop((0, top, image.width, min(top + rows, image.height)))
    return array


def _from_pil(image: Image.Image) -> Pictures:
    check_pixels(*image.size)
    if 0 in image.size:
        raise ImageError("The image has no pixels.")
    try:
        image = _to_native_mode(image)
        array = _copy_pixels(image)
    except OSError as error:
        raise ImageError(f"Cannot read the image's pixels: {error}.") from None
    info, size, inks = dict(image.info), image.size, image.mode == "CMYK"

    def finish(array: np.ndarray) -> Image.Image:
        result = Image.frombytes("CMYK", size, np.invert(array).data) if inks else Image.fromarray(array)
        result.info = info
        return result

    # Cyan, magenta and yellow are red, green and blue inverted; black is set aside like alpha.
    return _from_array(np.invert(array, out=array) if inks else array, finish)


def to_pictures(images: ImageLike) -> Pictures:
    """Check one image, or one array or tensor of images."""
    if isinstance(images, Image.Image):
        return _from_pil(images)
    if isinstance(images, np.ndarray):
        return _from_array(images)
    if isinstance(images, Tensor):
        return _from_tensor(images)
    raise ImageError(f"Expected a PIL image, an array, a tensor or a list of them, not {type(images).__name__}.")
