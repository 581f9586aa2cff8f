"""The noise layer: differentiable edits at the image's own resolution.

Images are ``(batch, 3, height, width)`` in 8-bit levels. Flips, turns and crops are left out: the reader undoes them
by search, and the covers already come in every orientation.
"""

import random
from collections.abc import Callable
from functools import lru_cache, partial

import torch
from torch import Tensor
from torch.nn import functional as F

from .compression import jpeg, real_codec, straight_through

Edit = Callable[[Tensor, random.Random], Tensor]


@lru_cache(maxsize=64)
def _resizing(inputs: int, outputs: int, device: torch.device) -> Tensor:
    identity = torch.eye(inputs, device=device)[None, None]
    return F.interpolate(identity, size=(inputs, outputs), mode="bicubic", antialias=True)[0, 0]


def separable(images: Tensor, matrix: Tensor) -> Tensor:
    """Filter both axes. At these sizes a dense product is several times faster than torch's own filters."""
    return matrix.T @ (images @ matrix)


def gaussian_windows(side: int, sigma: float, stride: int, device: torch.device) -> Tensor:
    """A matrix for `separable` that takes a Gaussian mean around every ``stride``-th pixel."""
    pixels = torch.arange(side, device=device)
    distance = (pixels[:, None] - pixels[stride // 2 :: stride]).abs() / sigma
    return F.normalize(torch.exp(-(distance.clamp(max=5) ** 2) / 2) * (distance < 4), p=1, dim=0)


def resize(images: Tensor, side: int) -> Tensor:
    height, width = images.shape[-2:]
    if height == width == side:
        return images
    return _resizing(height, side, images.device).T @ (images @ _resizing(width, side, images.device))


def _uniform(images: Tensor, low: float, high: float) -> Tensor:
    return images.new_empty(len(images), 1, 1, 1).uniform_(low, high)


def brightness(images: Tensor, rng: random.Random, reach: float) -> Tensor:
    return (images * _uniform(images, 1 - reach, 1 + reach)).clamp(0, 255)


def contrast(images: Tensor, rng: random.Random, reach: float) -> Tensor:
    mean = images.mean((1, 2, 3), keepdim=True)
    return torch.lerp(mean, images, _uniform(images, 1 - reach, 1 + reach)).clamp(0, 255)


def grey(images: Tensor, rng: random.Random) -> Tensor:
    red, green, blue = images.split(1, dim=1)
    return (0.299 * red + 0.587 * green + 0.114 * blue).expand_as(images)


def monochrome(images: Tensor, rng: random.Random) -> Tensor:
    """Grey, or half of the time a tint such as sepia, whose colour follows the brightness."""
    luma = grey(images, rng)
    tint = images.new_empty(len(images), 3, 1, 1).uniform_(-0.7, 0.7) * (_uniform(images, 0, 1) < 0.5)
    return luma + tint * luma * (1 - luma / 255)


def colour_jiggle(images: Tensor, rng: random.Random, reach: float) -> Tensor:
    """Change saturation, and turn hues a little."""
    turned = images + (images.roll(1, dims=1) - images.roll(-1, dims=1)) * _uniform(images, -reach, reach) / 3
    return torch.lerp(grey(images, rng), turned, _uniform(images, 1 - reach, 1 + reach)).clamp(0, 255)


def gaussian_blur(images: Tensor, rng: random.Random) -> Tensor:
    return separable(images, gaussian_windows(images.shape[-1], rng.uniform(0.5, 2.2), 1, images.device))


def motion_blur(images: Tensor, rng: random.Random) -> Tensor:
    pixels = torch.arange(images.shape[-1], device=images.device)
    band = F.normalize(((pixels[:, None] - pixels).abs() <= rng.randint(1, 4)).float(), p=1, dim=0)
    return images @ band if rng.random() < 0.5 else band.T @ images


def sharpen(images: Tensor, rng: random.Random) -> Tensor:
    return (images + (images - gaussian_blur(images, rng)) * _uniform(images, 0.3, 1.5)).clamp(0, 255)


def rescale(images: Tensor, rng: random.Random) -> Tensor:
    side = images.shape[-1]
    return resize(resize(images, max(96, round(side * rng.uniform(0.25, 0.9)))), side)


def gaussian_noise(images: Tensor, rng: random.Random) -> Tensor:
    return (images + torch.randn_like(images) * _uniform(images, 2, 25)).clamp(0, 255)


def cover_up(images: Tensor, rng: random.Random) -> Tensor:
    """Paint over a slanted strip at one side, as borders, captions and the corners of a rotation do."""
    axis = torch.linspace(-1, 1, images.shape[-1], device=images.device)
    angle = _uniform(images, 0, 2 * torch.pi) if rng.random() < 0.5 else _uniform(images, 0, 4).floor() * torch.pi / 2
    hidden = axis * angle.cos() + axis[:, None] * angle.sin() > _uniform(images, 0.3, 0.9)
    return torch.where(hidden, _uniform(images, -200, 455).clamp(0, 255), images)


# In the order applied, each with the share of a batch that it takes.
EDITS: tuple[tuple[Edit, float], ...] = (
    (partial(brightness, reach=0.6), 0.2),
    (partial(contrast, reach=0.6), 0.12),
    (partial(colour_jiggle, reach=0.5), 0.1),
    (monochrome, 0.18),
    (gaussian_blur, 0.1),
    (motion_blur, 0.05),
    (sharpen, 0.04),
    (rescale, 0.1),
    (cover_up, 0.08),
    (gaussian_noise, 0.14),
)
# An image meets one codec at most.
CODECS: tuple[tuple[Edit, float], ...] = (
    (partial(jpeg, lowest=20, highest=55), 0.3),
    (partial(jpeg, lowest=55, highest=100), 0.25),
    (real_codec, 0.06),
)


def _on_share(images: Tensor, edit: Edit, start: int, count: int, rng: random.Random) -> Tensor:
    """Edit ``count`` neighbours in the batch. Covers are independent, so that is as good as a random choice."""
    if not len(chosen := images[start : start + count]):
        return images
    return torch.cat([images[:start], edit(chosen, rng), images[start + count :]])


def damage(images: Tensor, rng: random.Random, severity: float = 1.0) -> Tensor:
    """Edit, compress and round a batch. ``severity``, from 0 to 1, scales how many images each edit takes."""
    batch = len(images)
    for edit, share in EDITS:
        count = int(share * severity * batch + rng.random())
        images = _on_share(images, edit, rng.randint(0, batch - count), count, rng)
    start = rng.randrange(batch // 3 + 1)
    for codec, share in rng.sample(CODECS, len(CODECS)):
        count = int(share * severity * batch + rng.random())
        images = _on_share(images, codec, start, count, rng)
        start += count
    images = images.clamp(0, 255)
    return straight_through(images.round(), images)
