"""The keyed maps: which symbol each chip carries, its sign, the pilot, and where the tile lies on the canvas.

Two colours appear here as complex planes: luma, of which only the real part is used, and chroma, red-green plus
``i`` times yellow-blue. A hue shift then multiplies the chroma plane by a constant.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..keys import KEY_BYTES, Key
from . import LABEL
from .polar import SYMBOLS

TILE = 256
# Shares of the mark's power.
DATA_SHARE, PILOT_SHARE, LINE_SHARE, BINDING_SHARE = 0.69, 0.10, 0.12, 0.22  # about a third of the last is spent
LINE_SETS = 3
LINES = 16  # a colour. Few strong lines are easier to find, at the same power, than many faint ones
# Cycles a tile, of luma and of chroma: where the rest of the mark lies, and within what a thumbnail keeps.
LINE_BANDS = ((44, 62), (34, 52))
LINE_RADII = (LINE_BANDS[1][0], LINE_BANDS[0][1])
LINE_MARGIN = 8  # from the axes, where pictures and JPEG have lines of their own
BINDING_REACH = 16  # cells


def canvas_size(height: int, width: int) -> tuple[int, int]:
    """The size, of about one tile's area, on which an image is marked and read."""
    return round(TILE * math.sqrt(height / width)), round(TILE * math.sqrt(width / height))


def lay(tile: Tensor, shift: tuple[int, int], size: tuple[int, int]) -> Tensor:
    """Repeat ``(..., TILE, TILE)`` over a plane of ``size``, with its corner at ``shift``."""
    repeats = (-(-size[0] // TILE), -(-size[1] // TILE))
    rolled = tile.roll(shift, (-2, -1))
    return (rolled if repeats == (1, 1) else rolled.tile(repeats))[..., : size[0], : size[1]]


def to_complex(planes: Tensor) -> Tensor:
    """``(3, ...)`` opponent colours as ``(2, ...)`` complex luma and chroma."""
    return torch.complex(planes[:2], torch.stack([torch.zeros_like(planes[0]), planes[2]]))


def to_real(planes: Tensor) -> Tensor:
    return torch.stack([planes[0].real, planes[1].real, planes[1].imag])


@cache
def _line_choices(low: int, high: int) -> NDArray[np.int64]:
    """Every ``(x, y)`` frequency that a line may take, in order of ``x`` and then ``y``."""
    x, y = np.mgrid[LINE_MARGIN : high + 1, -high : high + 1]
    allowed = (low**2 <= x * x + y * y) & (x * x + y * y <= high**2) & (abs(y) >= LINE_MARGIN)
    return np.stack([x[allowed], y[allowed]], axis=1)


class KeyedMaps:
    """The maps of one key, each made on first use. A reader that finds no pilot needs only a few."""

    def __init__(self, seed: Key) -> None:
        self._seed = seed

    def _integers(self, label: str, dtype: str, *shape: int) -> NDArray[np.int64]:
        stream = self._seed.stream(math.prod(shape) * np.dtype(dtype).itemsize, label)
        return np.frombuffer(stream, dtype).reshape(shape).astype(np.int64)

    @cached_property
    def _chips(self) -> tuple[Tensor, Tensor]:
        words = torch.from_numpy(self._integers("chips", "<u2", 3, TILE, TILE))
        return words % SYMBOLS, 1 - 2 * (words >> 15).float()

    @property
    def index(self) -> Tensor:
        """``(3, TILE, TILE)``: the code symbol that each chip carries."""
        return self._chips[0]

    @property
    def gamma(self) -> Tensor:
        """``(3, TILE, TILE)`` signs."""
        return self._chips[1]

    @cached_property
    def phases(self) -> Tensor:
        """``(2, TILE, TILE)`` spectrum of the pilot, in ``fft2`` order, scaled to give each colour unit power."""
        quarter_turns = self._integers("phases", "u1", 2, TILE, TILE) & 3
        phases = torch.from_numpy(np.array([1, 1j, -1, -1j], np.complex64)[quarter_turns])
        # Luma is real, so only half of its spectrum is free.
        phases[0, :, 0] = phases[0, :, TILE // 2 :] = 0
        return phases * torch.tensor([2.0, math.sqrt(2)]).view(2, 1, 1)

    @cached_property
    def beta(self) -> Tensor:
        """``(3, TILE, TILE)``: the broadband pilot, white and of unit power."""
        return to_real(torch.fft.ifft2(self.phases, norm="ortho"))

    @cached_property
    def lines(self) -> NDArray[np.int64]:
        """``(LINE_SETS, 2, LINES, 2)``: the ``(x, y)`` frequencies of each set's luma and chroma lines."""
        chosen = []
        for label, band in zip(("luma lines", "chroma lines"), LINE_BANDS, strict=True):
            choices = _line_choices(*band)
            order = np.argsort(self._integers(label, "<u4", len(choices)), kind="stable")
            chosen.append(choices[order[: LINE_SETS * LINES]].reshape(LINE_SETS, LINES, 2))
        return np.stack(chosen, axis=1)

    def line_amplitudes(self, line_set: int) -> Tensor:
        """``(2, TILE, TILE)`` factors on `phases` that leave one set's lines, with unit power in each colour."""
        amplitudes = torch.zeros(2, TILE, TILE)
        for colour, (x, y) in enumerate(self.lines[line_set].transpose(0, 2, 1)):
            amplitudes[colour, y % TILE, x] = TILE / math.sqrt(LINES * (2 - colour))
        return amplitudes

    @cached_property
    def line_tiles(self) -> Tensor:
        """``(LINE_SETS, 3, TILE, TILE)``."""
        spectra = (self.phases * self.line_amplitudes(line_set) for line_set in range(LINE_SETS))
        return torch.stack([to_real(torch.fft.ifft2(spectrum, norm="ortho")) for spectrum in spectra])

    @cached_property
    def partners(self) -> Tensor:
        """``(2, TILE, TILE)``: the ``y`` and ``x`` offset to the cell with which the binding pairs each cell."""
        draws = torch.from_numpy(self._integers("partners", "u1", 2, TILE, TILE))
        return (BINDING_REACH - draws % 8) * (1 - 2 * (draws >> 7))


@lru_cache(maxsize=16)
def _cached_maps(seed: bytes) -> KeyedMaps:
    return KeyedMaps(Key(seed))


def keyed_maps(key: Key) -> KeyedMaps:
    """The cache holds a one-way seed, never the key: it can neither read nor forge a payload."""
    return _cached_maps(key.stream(KEY_BYTES, LABEL, "maps"))


@dataclass(frozen=True)
class Variant:
    """The choices that follow from a sealed frame, and so differ between images."""

    line_set: int
    binding_signs: Tensor  # (3, TILE, TILE)

    @classmethod
    def of(cls, key: Key, sealed: bytes) -> "Variant":
        stream = key.stream(2 + 3 * TILE * TILE // 8, LABEL, "variant", sealed)
        bits = torch.from_numpy(np.unpackbits(np.frombuffer(stream, np.uint8, offset=2)))
        return cls(int.from_bytes(stream[:2]) % LINE_SETS, bits.float().mul_(-2).add_(1).view(3, TILE, TILE))
