"""From a frame to the residual that carries it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from ..format import polar
from ..format.binding import coarse_structure, pair
from ..format.frame import Frame
from ..format.maps import BINDING_SHARE, DATA_SHARE, LINE_SHARE, PILOT_SHARE, TILE, Variant, keyed_maps, lay
from ..keys import Key
from ..models.features import Features, to_rgb
from ..models.film import FilmParameters, modulate
from ..models.filmcam import FilmCamEmbedder, apply_evenly, apply_gain
from ..reading.geometry import fft_size, fold, pad_to
from .strength import scale_gain, texture_share


class Spectra:
    """An embedder's learned spectrum, computed once for each size of plane."""

    def __init__(self, embedder: FilmCamEmbedder) -> None:
        self.half = lru_cache(maxsize=16)(lambda height, width: embedder.spectrum(height, width).detach())
        self.full = lru_cache(maxsize=32)(self._full)

    def _full(self, height: int, width: int) -> Tensor:
        """Luma and chroma in ``fft2`` order, on the CPU, for the reader. ``width`` is even."""
        half = self.half(height, width)[:2].cpu()
        return torch.cat([half, half[..., 1:-1].flip(-1)], -1)


@dataclass(frozen=True)
class Pattern:
    """The tiles of one frame's mark, each ``(channels, TILE, TILE)``. They do not depend on the picture."""

    chips: Tensor
    lines: Tensor
    binding_signs: Tensor
    partners: Tensor

    @classmethod
    def of(cls, key: Key, sealed: bytes) -> "Pattern":
        maps, variant = keyed_maps(key), Variant.of(key, sealed)
        symbols = torch.from_numpy(polar.encode(sealed) * math.sqrt(DATA_SHARE)).take(maps.index)
        # F_cond = gamma * F + beta: the code's symbols spread over the tile, under keyed signs, plus the pilot.
        chips = modulate(symbols, FilmParameters(maps.gamma, maps.beta * math.sqrt(PILOT_SHARE)))
        lines = maps.line_tiles[variant.line_set] * math.sqrt(LINE_SHARE)
        return cls(chips, lines, variant.binding_signs, maps.partners)

    def best_shift(self, evidence: Tensor, gain: Tensor, spectra: Spectra) -> tuple[int, int]:
        """The shift at which the unmarked picture's own ``evidence`` already looks most like this mark.

        The best of 65,536 turns some of the picture's noise into signal, at no cost in visibility. It also differs
        from image to image, so that the mean of many holds no pattern. Only luma counts: it is what JPEG leaves.
        """
        response = spectra.full(TILE, TILE)[0, :, : TILE // 2 + 1]
        mark = torch.fft.rfft2(self.chips[0]) * response
        height, width = 4 * gain.shape[1], 4 * gain.shape[2]
        weighted = apply_gain(pad_to(evidence[None, :1], (height, width)), gain[None, :1])[0]
        match = torch.fft.irfft2(torch.fft.rfft2(fold(weighted)[0].cpu()) * mark.conj())
        return divmod(int(match.numpy().argmax()), TILE)


class Carrier:
    """A batch's patterns, each at its shift, laid over a canvas of ``size``."""

    def __init__(
        self,
        patterns: Sequence[Pattern],
        shifts: Sequence[tuple[int, int]],
        size: tuple[int, int],
        device: torch.device,
    ) -> None:
        self.size, self.padded = size, fft_size(size)
        self.layers = [
            [lay(tile.to(device), shift, self.padded) for tile in vars(pattern).values()]
            for pattern, shift in zip(patterns, shifts, strict=True)
        ]

    def residual(self, features: Features, gain: Tensor, spectra: Spectra) -> Tensor:
        """``(batch, 3, *size)`` RGB in 8-bit levels, for the pictures' ``features`` and their scaled ``gain``."""
        structure = pad_to(coarse_structure(features.colour[:, :1])[:, 0], self.padded)
        chips = gain.new_empty(len(gain), 3, *self.padded)
        for index, (data, _, signs, partners) in enumerate(self.layers):
            torch.addcmul(data, signs, pair(structure[index], partners), value=BINDING_SHARE**0.5, out=chips[index])
        shaped = torch.fft.irfft2(torch.fft.rfft2(chips).mul_(spectra.half(*self.padded)))
        for carrier, (_, lines, _, _) in zip(shaped, self.layers, strict=True):
            carrier += lines
        height, width = features.detail.shape[-2:]
        return to_rgb(apply_evenly(shaped[..., :height, :width], gain))[..., : self.size[0], : self.size[1]]


def gain_for(frames: Sequence[Frame], gain: Tensor, features: Features) -> Tensor:
    """The embedder's ``gain`` at each frame's strength."""
    levels = torch.tensor([frame.level for frame in frames], device=gain.device)
    luma_only = torch.tensor([frame.luma_only for frame in frames], device=gain.device)
    return scale_gain(gain, texture_share(features), levels, luma_only)


def cell_size(pixels: Tensor) -> float:
    """Pixels of the image along one cell of its canvas."""
    return math.sqrt(pixels.shape[1] * pixels.shape[2]) / TILE
