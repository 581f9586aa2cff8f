"""From aligned evidence to soft symbols, trusting each part of it as far as the pilot bears it out."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from ..format.maps import KeyedMaps, lay, to_complex, to_real
from ..format.polar import SYMBOLS, Floats
from .geometry import fft_size, fold, pad_to
from .pilot import Lock, Response, limited_spectrum, power, split_bands

REGIONS = 4  # a side


def shift_ramp(shift: tuple[float, float], size: tuple[int, int]) -> Tensor:
    """Multiplying a spectrum by this moves its plane back by ``shift``."""
    y, x = (torch.exp(2j * math.pi * by * torch.fft.fftfreq(side)) for by, side in zip(shift, size, strict=True))
    return y[:, None] * x


def region_sums(planes: Tensor) -> Tensor:
    """``(..., REGIONS, REGIONS)`` sums of planes whose sides are multiples of `REGIONS`."""
    return planes.unflatten(-2, (REGIONS, -1)).sum(-2).unflatten(-1, (REGIONS, -1)).sum(-1)


def spread_regions(values: Tensor, size: tuple[int, int]) -> Tensor:
    """Interpolate complex ``(bands, 2, REGIONS, REGIONS)`` values over a plane."""
    real, imaginary = (F.interpolate(part, size=size, mode="bilinear") for part in (values.real, values.imag))
    return torch.complex(real, imaginary)


def standard_scores(parts: Tensor, reference: Tensor) -> tuple[Tensor, Tensor]:
    """Each region's correlation of ``(bands, 2, height, width)`` with a white reference, and its standard deviation.

    Chroma's scores are complex, with unit variance in each of their two parts.
    """
    spread = (region_sums(power(parts)) + 1e-12).sqrt()
    return region_sums(parts * reference.conj()) / spread, spread


def plane_spectrum(plane: Tensor) -> Tensor:
    return limited_spectrum(pad_to(plane, fft_size(plane.shape[1:])))


class Matched:
    """The `plane_spectrum` of evidence after the embedder's own filter, moved to a whole shift."""

    def __init__(self, spectrum: Tensor, lock: Lock, response: Response, maps: KeyedMaps) -> None:
        self.lock, self.maps = lock, maps
        self.size = (spectrum.shape[1], spectrum.shape[2])
        self.shift = lock.whole_shift
        fraction = (lock.shift[0] - self.shift[0], lock.shift[1] - self.shift[1])
        self.spectrum = spectrum * (response(*self.size) * shift_ramp(fraction, self.size))

    def by_colour(self) -> Tensor:
        """``(3, height, width)`` estimate of the chips, with one signed weight for luma and one turn for chroma."""
        spread = torch.view_as_real(self.spectrum).flatten(1).norm(dim=1) + 1e-12
        weights = torch.tensor([self.lock.luma, self.lock.chroma.conjugate()]) / spread
        return to_real(torch.fft.ifft2(self.spectrum * weights.view(2, 1, 1), norm="ortho"))

    def by_band_and_region(self) -> Tensor:
        """The same with a weight for each colour, band and region, for edits that harm some more than others.

        Each level's estimate is shrunk toward the coarser one's by as much as noise explains their difference.
        """
        parts = torch.fft.ifft2(split_bands(self.spectrum))
        scores, spread = standard_scores(parts, to_complex(lay(self.maps.beta, self.shift, self.size)))
        noise = torch.tensor([1.0, 2.0]).view(2, 1, 1)
        expected = torch.zeros_like(scores)
        for axes in ((0, 2, 3), (2, 3), ()):
            pooled = spread.square().sum(axes, keepdim=True).sqrt() if axes else spread
            surplus = (scores - expected) * spread
            surplus = (surplus.sum(axes, keepdim=True) if axes else surplus) / pooled
            trust = (1 - noise / (power(surplus).mean((0, 2, 3), keepdim=True) + 1e-12)).clamp(min=0)
            expected = expected + trust * surplus * spread / pooled
        # Blank regions have next to no spread, and must not get a huge weight for it.
        weights = (expected / (spread + 0.05 * spread.mean((2, 3), keepdim=True))).conj().resolve_conj()
        return to_real((parts * spread_regions(weights, self.size)).sum(0))


def align_chips(chips: Tensor, shift: tuple[int, int]) -> Tensor:
    """Fold ``(..., height, width)`` onto the tile, whose corner lies at ``shift``."""
    return fold(chips).roll((-shift[0], -shift[1]), (-2, -1))


def soft_symbols(chips: Tensor, shift: tuple[int, int], maps: KeyedMaps) -> Floats:
    """Undo the keyed signs, and pool the chips of each symbol."""
    return torch.bincount(maps.index.flatten(), (align_chips(chips, shift) * maps.gamma).flatten(), SYMBOLS).numpy()
