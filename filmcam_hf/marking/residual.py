"""From a frame to the residual that carries it."""

import math
from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

from ..format import polar
from ..format.binding import coarse_structure, pair
from ..format.frame import Frame
from ..format.maps import BINDING_SHARE, DATA_SHARE, LINE_SHARE, PILOT_SHARE, TILE, Placement, keyed_maps, lay
from ..keys import Key
from ..models.features import Features, to_rgb
from ..models.film import FilmParameters, modulate
from ..models.filmcam import FilmCamEmbedder, apply_gain
from ..reading.geometry import fft_size, pad_to
from .strength import scale_gain


class Spectra:
    """An embedder's learned spectrum, computed once for each size of plane."""

    def __init__(self, embedder: FilmCamEmbedder) -> None:
        self.half = lru_cache(maxsize=16)(lambda height, width: embedder.spectrum(height, width).detach())
        self.full = lru_cache(maxsize=32)(self._full)

    def _full(self, height: int, width: int) -> Tensor:
        """Luma and chroma in ``fft2`` order, on the CPU, for the reader. ``width`` is even."""
        half = self.half(height, width)[:2].cpu()
        return torch.cat([half, half[..., 1:-1].flip(-1)], -1)


def data_chips(key: Key, sealed: bytes) -> Tensor:
    """``F_cond = gamma * F + beta``: the code's symbols spread over the tile, under keyed signs, plus the pilot."""
    maps = keyed_maps(key)
    symbols = torch.from_numpy(polar.encode(sealed) * math.sqrt(DATA_SHARE)).take(maps.index)
    return modulate(symbols, FilmParameters(maps.gamma, maps.beta * math.sqrt(PILOT_SHARE)))


class Carrier:
    """The parts of a batch's marks that do not depend on the pictures, laid over a canvas of ``size``."""

    def __init__(
        self, key: Key, frames: Sequence[Frame], embedder_id: bytes, size: tuple[int, int], device: torch.device
    ) -> None:
        maps, self.frames, self.size, self.padded = keyed_maps(key), frames, size, fft_size(size)
        laid = {}
        for frame in dict.fromkeys(frames):  # the frames of a clip are all one
            sealed = frame.seal(key, embedder_id)
            place = Placement.of(key, sealed)
            tiles = (data_chips(key, sealed), maps.line_tiles[place.line_set], place.binding_signs, maps.partners)
            laid[frame] = [lay(tile.to(device), place.shift, self.padded) for tile in tiles]
        self.layers = [laid[frame] for frame in frames]

    def residual(self, features: Features, gain: Tensor, spectra: Spectra) -> Tensor:
        """``(batch, 3, *size)`` RGB in 8-bit levels, from the embedder's ``gain`` for the pictures' ``features``."""
        structure = pad_to(coarse_structure(features.colour[:, :1])[:, 0], self.padded)
        chips, lines = gain.new_empty(len(gain), 3, *self.padded), [layer[1] for layer in self.layers]
        for index, (data, _, signs, partners) in enumerate(self.layers):
            torch.addcmul(data, signs, pair(structure[index], partners), value=BINDING_SHARE**0.5, out=chips[index])
        shaped = torch.fft.irfft2(torch.fft.rfft2(chips) * spectra.half(*self.padded))
        for carrier, line_layer in zip(shaped, lines, strict=True):
            carrier.add_(line_layer, alpha=LINE_SHARE**0.5)
        height, width = features.detail.shape[-2:]
        gain = torch.stack([scale_gain(each, frame) for each, frame in zip(gain, self.frames, strict=True)])
        residual = to_rgb(apply_gain(shaped[..., :height, :width], gain))[..., : self.size[0], : self.size[1]]
        return residual[:, :1] if all(frame.luma_only for frame in self.frames) else residual


def cell_size(pixels: Tensor) -> float:
    """Pixels of the image along one cell of its canvas."""
    return math.sqrt(pixels.shape[1] * pixels.shape[2]) / TILE
