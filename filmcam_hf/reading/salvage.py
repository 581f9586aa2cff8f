"""Reading a mark from which an estimate of itself was subtracted.

That cancels the mark on average, but unevenly: it is left inverted where the picture is smooth, and upright where
it is busy. So the evidence is split by colour, band and texture, and each part gets a signed weight of its own.
"""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..format.filters import blur
from ..format.maps import DATA_SHARE, PILOT_SHARE, TILE, KeyedMaps, to_real
from ..format.polar import SYMBOLS
from ..models.features import Features
from .geometry import fft_size, fold, pad_to
from .pilot import Lock, Pilot, Response, power, split_bands
from .weighing import align_chips

TEXTURES = 5  # classes of equal area
ROUNDS = 12
LINE_WEIGHT = 0.6  # more than for a whole mark, since each part holds little of a line
PILOT_GAIN = math.sqrt(SYMBOLS * PILOT_SHARE / DATA_SHARE)  # a part's pilot score, for symbols of unit amplitude


def _join_chroma(planes: Tensor, axis: int) -> Tensor:
    luma, red, yellow = planes.unbind(axis)
    return torch.stack([luma, red + yellow], axis)


def texture_masks(features: Features, radius: int = 0) -> Tensor:
    """``(TEXTURES, 2, height, width)``: one picture's cells from smoothest to busiest, in luma and in chroma."""
    energy = blur(_join_chroma(features.energy.cpu(), 1), radius)[0]
    edges = np.quantile(energy[:, ::3, ::3].numpy(), np.arange(1, TEXTURES) / TEXTURES, axis=(1, 2))
    texture = (energy > torch.from_numpy(edges).float()[..., None, None]).sum(0)
    return F.interpolate((texture == torch.arange(TEXTURES).view(-1, 1, 1, 1)).float(), scale_factor=2)


def _weights(soft: Tensor, pilot_scores: Tensor) -> Tensor:
    """Each part's amplitude, from its pilot and then from its agreement with the symbols that all parts suggest."""
    weights = pilot_scores / (2 * PILOT_GAIN)
    for _ in range(ROUNDS):
        prior = len(weights) / max(float(weights @ weights), 0.1)
        agreement = soft @ torch.tanh(weights @ soft) + PILOT_GAIN * pilot_scores
        weights = agreement / (SYMBOLS + PILOT_GAIN**2 + prior)
    return weights


class Parts:
    """``(3, height, width)`` evidence of an image whose geometry is untouched, split by texture."""

    def __init__(self, evidence: Tensor, features: Features, radius: int = 0) -> None:
        masks = texture_masks(features, radius)[:, [0, 1, 1], : evidence.shape[1], : evidence.shape[2]]
        self.planes = evidence * masks

    @cached_property
    def spectra(self) -> Tensor:
        return torch.fft.rfft2(fold(self.planes))

    def line_heights(self, maps: KeyedMaps) -> list[float]:
        """Each set's mean power over that of the bins around its lines. It needs no shift, so it is quick."""
        x, y = torch.from_numpy(maps.lines[:, [0, 1, 1]]).unbind(-1)
        down, across = torch.cartesian_prod(*[torch.tensor([0, -4, -2, 2, 4])] * 2).T
        colour = torch.arange(3).view(3, 1, 1)
        heights = power(self.spectra[:, colour, y[..., None] + down, x[..., None] + across])
        return (heights[..., 0] / (heights.mean(-1) + 1e-20)).mean((0, 2, 3)).tolist()

    def lock(self, pilot: Pilot, line_set: int) -> Lock:
        """The best shift, scored by its excess over the mean. Parts overlap a little, so it gives no p-value."""
        template = torch.fft.rfft2(to_real(torch.fft.ifft2(pilot.template(line_set, LINE_WEIGHT))))
        lengths, parts = torch.zeros(TILE * TILE), 0
        for spectrum in self.spectra:  # one at a time stays in the processor's cache
            products = split_bands(_join_chroma(spectrum * template.conj(), 0), TILE).flatten(0, 1)
            variance = 2 * torch.view_as_real(products).square().sum((1, 2, 3)) + 1e-24
            lengths += variance.reciprocal() @ torch.fft.irfft2(products, norm="forward").square_().flatten(1)
            parts += len(products)
        excess = lengths.numpy() - parts
        return Lock(float(excess.max()), divmod(int(excess.argmax()), TILE), 1.0, 1.0)

    def chips(self, lock: Lock, response: Response, maps: KeyedMaps) -> Tensor:
        """``(3, height, width)`` estimate of the chips."""
        size = fft_size(self.planes.shape[2:])
        spectra = torch.fft.rfft2(pad_to(self.planes, size)) * response(*size)[[0, 1, 1], :, : size[1] // 2 + 1]
        parts = torch.fft.irfft2(split_bands(spectra, size[1])).flatten(0, 1)
        parts *= (_join_chroma(parts.square().sum((2, 3)), 1) + 1e-24).rsqrt()[:, [0, 1, 1], None, None]
        tiles = align_chips(parts, lock.whole_shift)
        pilot_scores = _join_chroma((tiles * maps.beta).sum((2, 3)), 1)
        index = maps.index.flatten(1).expand(len(tiles), -1, -1)
        soft = tiles.new_zeros(len(tiles), 3, SYMBOLS).scatter_add_(2, index, (tiles * maps.gamma).flatten(2))
        weights = _weights(_join_chroma(soft, 1).flatten(0, 1) * math.sqrt(SYMBOLS), pilot_scores.flatten())
        return (parts * weights.view(-1, 2)[:, [0, 1, 1], None, None]).sum(0)
