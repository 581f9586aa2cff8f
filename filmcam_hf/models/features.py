"""The fixed front end that both networks share: opponent colours, fine detail and its local energy."""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from ..format.filters import blur, halve


@cache
def _opponent_axes(device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        axes = torch.tensor([[1.0, 1, 1], [1, -1, 0], [1, 1, -2]], device=device)
        return axes / axes.norm(dim=1, keepdim=True)


def to_opponent(rgb: Tensor) -> Tensor:
    """Turn ``(batch, 3, height, width)`` RGB into orthonormal luma, red-green and yellow-blue."""
    return (_opponent_axes(rgb.device) @ rgb.flatten(2)).view(rgb.shape)


def to_rgb(opponent: Tensor) -> Tensor:
    return (_opponent_axes(opponent.device).T @ opponent.flatten(2)).view(opponent.shape)


@dataclass(frozen=True)
class Features:
    """A canvas in opponent colours and 8-bit levels, padded to a multiple of ``STRIDE``."""

    detail: Tensor  # (batch, 3, height, width): the canvas less its blur
    energy: Tensor  # half size: mean square of the detail
    colour: Tensor  # half size, centred on mid-grey

    def __getitem__(self, images: slice) -> "Features":
        return Features(self.detail[images], self.energy[images], self.colour[images])


STRIDE = 8  # the careful extractor halves the canvas three times
PLAIN_NOISE = 3.0  # squared levels that even a flat area is taken to have


def analyse(canvas: Tensor) -> Features:
    """Describe a ``(batch, 3, height, width)`` RGB canvas in 8-bit levels."""
    height, width = canvas.shape[-2:]
    padded = F.pad(canvas, (0, -width % STRIDE, 0, -height % STRIDE), mode="replicate")
    colour = to_opponent(padded - 127.5)
    detail = colour - blur(colour, 4)
    return Features(detail, halve(detail * detail), halve(colour))


def plain_evidence(features: Features) -> Tensor:
    """Evidence without a network: detail, trusted less where there is more of it."""
    trust = (features.energy + PLAIN_NOISE).reciprocal().repeat_interleave(2, dim=3)
    return (features.detail.unflatten(2, (-1, 2)) * trust[:, :, :, None]).flatten(2, 3)
