"""Taking a pipeline's pictures out of their nesting, and putting marked ones back in the same form.

Arrays are channels-last and tensors channels-first. Above a picture there can be frames and a batch, each
an axis or a list, and some pipelines drop the batch.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..images.limits import MIN_READ_SIDE
from .errors import ON_PURPOSE, UnsupportedPipelineError


class Item(NamedTuple):
    """What gets one payload: a picture, or all the frames of a clip."""

    pixels: Any
    is_clip: bool


def _depth(value: Any) -> int:
    """How many levels lie above a single picture."""
    if isinstance(value, Image.Image):
        return 0
    if isinstance(value, np.ndarray | Tensor) and 3 <= value.ndim <= 5:
        return value.ndim - 3
    if isinstance(value, list):
        return 1 + (_depth(value[0]) if value else 0)
    shape = f" of shape {tuple(value.shape)}" if hasattr(value, "shape") else ""
    raise UnsupportedPipelineError(
        f"The pipeline returned a {type(value).__name__}{shape} in place of pictures, which cannot be marked. "
        + ON_PURPOSE
    )


def _is_item(value: Any, video: bool) -> bool:
    depth = _depth(value)
    return depth == 0 or (video and depth == 1 and len(value) > 0)


def split(value: Any, video: bool) -> Iterator[Item]:
    if _is_item(value, video):
        yield Item(value, _depth(value) == 1)
    else:
        for part in value:
            yield from split(part, video)


def join(value: Any, video: bool, replacements: Iterator[Any]) -> Any:
    """``value`` with each item that `split` found replaced by the next of ``replacements``."""
    if _is_item(value, video):
        return next(replacements)
    parts = [join(part, video, replacements) for part in value]
    if isinstance(value, list):
        return parts
    return torch.stack(parts) if isinstance(value, Tensor) else np.stack(parts)


def _first(value: Any) -> Any:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return value


def resembles_pictures(value: Any) -> bool:
    """Whether a value of unknown meaning could be shown as pictures."""
    first = _first(value)
    if isinstance(first, np.ndarray | Tensor) and first.ndim >= 3:
        shape = first.shape
        channels_first = 3 in shape[-4:-2] and min(shape[-2:]) >= MIN_READ_SIDE
        return channels_first or (shape[-1] in (3, 4) and min(shape[-3:-1]) >= MIN_READ_SIDE)
    return isinstance(first, Image.Image)


def are_latents(value: Any, works_in_pixels: bool) -> bool:
    """Whether what came back for ``output_type="latent"`` is that. Several pipelines return pixels anyway."""
    first = _first(value)
    if not isinstance(first, Tensor):
        return False
    if works_in_pixels or (first.ndim == 4 and first.shape[1] == 3):
        raise UnsupportedPipelineError(
            f'With output_type="latent" this pipeline returns raw pixels. Ask for "pt", "np" or "pil". {ON_PURPOSE}'
        )
    return True


def is_black(picture: Any) -> bool:
    return not (np.asarray(picture) if isinstance(picture, Image.Image) else picture).any()
