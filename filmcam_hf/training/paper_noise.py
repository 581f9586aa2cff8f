"""The paper's noise layer (Table 6). Images are ``(batch, 3, side, side)`` in 8-bit levels."""

import random
from collections.abc import Callable

import torch
from torch import Tensor

from . import noise
from .compression import jpeg

RAMP_STEPS = 1000
OPTIONAL_COUNT, OPTIONAL_CHANCE = 2, 0.5
SMALLEST_CROP = 0.8  # of the side

RampedEdit = Callable[[Tensor, random.Random, float], Tensor]


def _faded(edit: noise.Edit, reach: float) -> RampedEdit:
    """Go only part of the way to an edit whose own range suits the default architecture's harsher layer."""
    return lambda images, rng, severity: torch.lerp(images, edit(images, rng), reach * severity)


def _colour_jiggle(images: Tensor, rng: random.Random, severity: float) -> Tensor:
    for edit in (noise.brightness, noise.contrast, noise.colour_jiggle):
        images = edit(images, rng, 0.05 * severity)
    return images


OPTIONAL: dict[str, RampedEdit] = {
    "jpeg": lambda images, rng, severity: jpeg(images, rng, round(100 - 30 * severity), 100),
    "brightness": lambda images, rng, severity: noise.brightness(images, rng, 0.1 * severity),
    "contrast": lambda images, rng, severity: noise.contrast(images, rng, 0.1 * severity),
    "colour jiggle": _colour_jiggle,
    # The published table breaks off here. These are the other edits that Table 7 measures.
    "sharpness": _faded(noise.sharpen, 0.5),
    "motion blur": _faded(noise.motion_blur, 0.5),
    "gaussian noise": _faded(noise.gaussian_noise, 0.4),
}


def paper_noise(images: Tensor, rng: random.Random, size: int, severity: float) -> Tensor:
    """Flip half of the images, crop and resize to ``size``, then draw two optional edits. ``severity`` is 0 to 1."""
    flipped = torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5
    images = torch.where(flipped, images.flip(3), images)
    side = images.shape[-1]
    height, width = (round(side * (1 - severity * rng.uniform(0, 1 - SMALLEST_CROP))) for _ in range(2))
    top, left = rng.randint(0, side - height), rng.randint(0, side - width)
    images = noise.resize(images[..., top : top + height, left : left + width], size)
    for name in rng.sample(list(OPTIONAL), OPTIONAL_COUNT):
        if rng.random() < OPTIONAL_CHANCE:
            images = OPTIONAL[name](images, rng, severity)
    return images.clamp(0, 255)
