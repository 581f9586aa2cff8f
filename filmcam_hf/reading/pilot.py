"""Correlating evidence with a key's pilot at every shift, and bounding the chance of the result."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from ..format.maps import LINE_SHARE, PILOT_SHARE, TILE, KeyedMaps, to_complex
from .geometry import fold

BAND_EDGES = (0.17, 0.21, 0.25)  # cycles a cell; the four bands hold like shares of the mark
PEAK_LIMIT = 60.0  # times the mean power of a spectrum; noise never comes near it
# A score is divided by its own terms' size, so a few strong lines at full weight would drown the broadband pilot.
LINE_WEIGHT = 0.3
Response = Callable[[int, int], Tensor]  # the embedder's (2, height, width) spectrum, in fft2 order


@lru_cache(maxsize=8)
def _band_masks(height: int, width: int) -> Tensor:
    radius = torch.hypot(torch.fft.fftfreq(height)[:, None], torch.fft.fftfreq(width))
    band = torch.bucketize(radius, torch.tensor(BAND_EDGES))
    return (band == torch.arange(len(BAND_EDGES) + 1)[:, None, None]).float()


def split_bands(spectrum: Tensor, width: int | None = None) -> Tensor:
    """``(bands, ...)`` parts that sum to an ``fft2`` spectrum, or to the ``rfft2`` of a plane of that ``width``."""
    height, columns = spectrum.shape[-2:]
    masks = _band_masks(height, width or columns)[..., :columns]
    return masks.view(len(masks), *[1] * (spectrum.ndim - 2), height, columns) * spectrum


def power(values: Tensor) -> Tensor:
    squares = torch.view_as_real(values.resolve_conj()).square()
    return squares[..., 0] + squares[..., 1]


def limited_spectrum(planes: Tensor) -> Tensor:
    """The spectrum of ``(3, height, width)`` evidence, with the peaks of stripes, fabric or halftone cut down."""
    spectrum = torch.fft.fft2(to_complex(planes))
    energy = power(spectrum)
    for _ in range(2):  # the first limit comes from a mean that the peaks themselves inflate
        limit = PEAK_LIMIT * energy.mean((1, 2), keepdim=True) + 1e-20
        if not (energy.amax((1, 2), keepdim=True) > 3 * limit).any():
            break
        spectrum *= (limit / energy.clamp(min=limit)).sqrt()
        energy.clamp_(max=limit)
    return spectrum


def tail_bound(score: float) -> float:
    """Chernoff's bound on the chance that three uncorrelated sub-Gaussian scores have this squared length."""
    return math.exp((3 + 3 * math.log(score / 3) - score) / 2) if score > 3 else 1.0


def correlate(products: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Correlations at every shift, their spreads, and the squared length of the standard scores that these give.

    ``products`` are ``(2, n, n)`` spectra. Luma gives one score and chroma two, so the length is the same for a
    negative or after a hue shift. The products' own norm makes each score sub-Gaussian over the key's phases,
    whatever the image.
    """
    variance = torch.view_as_real(products).square().sum((-3, -2, -1)) / 2 + 1e-24
    sums = torch.fft.ifft2(products, norm="forward")
    luma, chroma = (torch.view_as_real(sums).square() * variance.reciprocal()[..., None, None, None]).unbind(-4)
    return sums, variance.sqrt(), (luma[..., 0] + chroma[..., 0]).add_(chroma[..., 1])


@dataclass(frozen=True)
class Lock:
    """The shift at which the pilot matches best."""

    score: float  # squared length of the standard scores
    shift: tuple[float, float]  # of the tile's corner on the plane, as (y, x)
    luma: float  # standard scores; their signs and phase tell a negative and a hue shift
    chroma: complex

    @property
    def whole_shift(self) -> tuple[int, int]:
        return round(self.shift[0]), round(self.shift[1])

    @property
    def chance(self) -> float:
        """Bound on the chance of this score, at any shift, without the key's mark."""
        return TILE * TILE * tail_bound(self.score)


def _vertex(before: float, peak: float, after: float) -> float:
    return 0.5 * (before - after) / min(before - 2 * peak + after, -1e-9)


class Pilot:
    """One key's pilot as an embedder with the given ``(2, TILE, TILE)`` response writes it."""

    def __init__(self, maps: KeyedMaps, response: Tensor) -> None:
        self.maps, self.response = maps, response
        self._templates: dict[tuple[int | None, float], Tensor] = {}

    def template(self, line_set: int | None, line_weight: float = LINE_WEIGHT) -> Tensor:
        """The spectrum of the broadband pilot, with one set of lines or none."""
        if (line_set, line_weight) not in self._templates:
            amplitude = self.response * math.sqrt(PILOT_SHARE)
            if line_set is not None:
                amplitude = amplitude + self.maps.line_amplitudes(line_set) * (line_weight * math.sqrt(LINE_SHARE))
            self._templates[line_set, line_weight] = self.maps.phases * amplitude
        return self._templates[line_set, line_weight]

    def lock(self, plane: Tensor, line_set: int | None = None) -> Lock:
        """Find the shift in ``(3, height, width)`` evidence."""
        return self.lock_spectrum(limited_spectrum(fold(plane)), line_set)

    def lock_spectrum(self, spectrum: Tensor, line_set: int | None = None) -> Lock:
        sums, spread, lengths = correlate(spectrum * self.template(line_set).conj())
        length = lengths.numpy()
        y, x = divmod(int(length.argmax()), TILE)
        column, row = np.sqrt(length[[y - 1, y, (y + 1) % TILE], x]), np.sqrt(length[y, [x - 1, x, (x + 1) % TILE]])
        luma, chroma = (sums[:, y, x] / spread).tolist()
        shift = (y + _vertex(*column.tolist()), x + _vertex(*row.tolist()))
        return Lock(float(length[y, x]), shift, luma.real, chroma)


@lru_cache(maxsize=16)
def pilot_of(maps: KeyedMaps, response: Response) -> Pilot:
    return Pilot(maps, response(TILE, TILE))
