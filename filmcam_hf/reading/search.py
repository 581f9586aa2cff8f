"""The geometric search: linear maps under which a key's lines meet peaks of the evidence's spectrum.

A turn with a zoom is a shift of the spectrum in log-polar axes, and a stretch is one in log-log axes. A set has so
few lines that adding shifted slices of a byte map is quicker than a correlation by FFT. Proposals depend on where
the lines lie and never on their phases, which the false-alarm bound relies on.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import product

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..format.filters import blur
from ..format.maps import LINE_MARGIN, LINE_RADII, LINE_SETS, LINES, TILE, KeyedMaps, to_complex
from .geometry import Matrix
from .pilot import Pilot, correlate, power

OVERSAMPLING = 3  # spectrum samples a cycle
REACH = 108  # cycles a tile that the spectrum keeps
_CENTRE, _SIDE = REACH * OVERSAMPLING, 2 * REACH * OVERSAMPLING
SCALES = (0.4, 1.9)  # of frequency: from a crop to 16% of the area, to a picture that fills 28% of a page
LOG_STEP, ANGLES = 0.008, 784  # under half a line's width at the outermost line
_SCALE_STEPS = round(math.log(SCALES[1] / SCALES[0]) / LOG_STEP)
PROPOSALS = 12
PROBE_RADIUS, PROBE_GRID = 78, 192
# Without lines, only a plain crop is searched for: down to 72% of the area.
BLIND_SCALES = tuple(0.99**step for step in range(1, 17))

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class Proposal:
    frequency_map: Matrix
    line_set: int | None

    @property
    def change(self) -> float:
        """How far it is from no change. A mirroring counts like a small crop."""
        mirrored = bool(np.linalg.det(self.frequency_map) < 0)
        return float(np.linalg.norm(self.frequency_map * [-1 if mirrored else 1, 1] - np.eye(2))) + 0.1 * mirrored

    def is_nearer_than(self, other: "Proposal") -> bool:
        """Nearer to no change, and not just a neighbour that would find the same mark."""
        return self.change < other.change and bool(np.linalg.norm(self.frequency_map - other.frequency_map) > 0.05)


def _sample_index(frequencies: NDArray[np.floating]) -> NDArray[np.intp]:
    """Indices along one axis of the spectrum. Those past its reach fall on its first row, which is kept blank."""
    index = np.rint(frequencies * OVERSAMPLING).astype(np.intp) + _CENTRE
    return index * ((index > 0) & (index < _SIDE))


def _log_axis(lowest: float) -> NDArray[np.float64]:
    steps = round(math.log(LINE_RADII[1] / lowest) / LOG_STEP) + _SCALE_STEPS + 1
    return lowest * SCALES[0] * np.exp(LOG_STEP * np.arange(steps))


@cache
def _polar_index() -> NDArray[np.intp]:
    radius, angle = _log_axis(LINE_RADII[0])[:, None], np.arange(ANGLES) * 2 * math.pi / ANGLES
    return _sample_index(radius * np.sin(angle)) * _SIDE + _sample_index(radius * np.cos(angle))


@cache
def _probe_frequencies() -> NDArray[np.int64]:
    """``(2, n)``: every ``(x, y)`` frequency within `PROBE_RADIUS`."""
    grid = np.mgrid[-PROBE_RADIUS : PROBE_RADIUS + 1, -PROBE_RADIUS : PROBE_RADIUS + 1][::-1].reshape(2, -1)
    return grid[:, np.hypot(*grid) <= PROBE_RADIUS]


@lru_cache(maxsize=64)  # the fixed proposals come up for every image
def _probe_index(*frequency_map: float) -> NDArray[np.intp]:
    columns, rows = _sample_index(np.reshape(frequency_map, (2, 2)) @ _probe_frequencies())
    return rows * _SIDE + columns


def _sum_windows(planes: Bytes, corners: NDArray[np.intp], shape: tuple[int, int]) -> Bytes:
    """Add up the windows of ``shape`` at each ``(row, column)`` corner of the last two axes."""
    total = np.zeros((*planes.shape[:-2], *shape), np.uint8)
    for row, column in corners.tolist():
        total += planes[..., row : row + shape[0], column : column + shape[1]]
    return total


def _peaks(scores: NDArray[np.integer], count: int) -> list[tuple[float, int, int]]:
    """The highest ``(score, row, column)`` that are not neighbours. It blanks them in ``scores``."""
    found = []
    for _ in range(count):
        row, column = divmod(int(scores.argmax()), scores.shape[1])
        found.append((float(scores[row, column]), row, column))
        scores[max(row - 3, 0) : row + 4, max(column - 3, 0) : column + 4] = 0
    return found


def _best_matches(luma: Bytes, chroma: Bytes, count: int) -> list[tuple[float, int, int]]:
    """Peaks of both colours together and of luma alone, which greyscale and harsh JPEG leave, as rough log-odds."""

    def surprise(total: float, lines: int) -> float:
        mean = max(total / (2 * lines) + 0.25, 1.0)  # undo the quantisation of `Spectrum.peaks`
        return lines * (mean - 1 - math.log(mean))

    both = _peaks(np.add(luma, chroma, dtype=np.uint16), count)
    matches = [(surprise(total, 2 * LINES), row, column) for total, row, column in both]
    for total, row, column in _peaks(luma, count):
        if all(abs(row - other[1]) > 1 or abs(column - other[2]) > 1 for other in both):
            matches.append((surprise(total, LINES) - 1, row, column))
    return matches


class Spectrum:
    """The finely sampled spectrum of ``(3, height, width)`` evidence. One serves any number of keys."""

    def __init__(self, evidence: Tensor) -> None:
        size = TILE * OVERSAMPLING
        planes = to_complex(evidence[:, : 2 * TILE, : 2 * TILE])
        # Transform one axis at a time, and drop what is out of reach before the next. Centring the image on the
        # origin keeps the phase from turning quickly between samples.
        for _ in range(2):
            _, length, across = planes.shape
            half, padded = length // 2, planes.new_zeros(2, across, size)
            padded[..., : length - half], padded[..., -half:] = planes[:, half:].mT, planes[:, :half].mT
            full = torch.fft.fft(padded)
            planes = torch.cat([full[..., -_CENTRE:], full[..., :_CENTRE]], -1)
        planes[:, 0] = planes[:, :, 0] = 0
        self.values = planes

    @cached_property
    def peaks(self) -> Bytes:
        """Power over its local mean, in halves and capped, so that a colour's lines sum within a byte."""
        blocks = power(self.values).view(2, _SIDE // 12, 12, _SIDE)
        floor = blur(blocks.mean(2).view(2, _SIDE // 12, -1, 12).mean(3)[None], 2)[0]
        scale = (2 / (floor + 1e-12)).repeat_interleave(12, dim=2)[:, :, None]
        return blocks.mul_(scale).clamp_(max=255 // LINES).byte().view(2, _SIDE, _SIDE).numpy()

    @cached_property
    def _polar(self) -> Bytes:
        return np.tile(self.peaks.reshape(2, -1).take(_polar_index(), axis=1), 2)

    @cached_property
    def _quadrants(self) -> Bytes:
        """``(colour, sign of y, sign of x, log |y|, log |x|)``."""
        axis = _log_axis(LINE_MARGIN)
        index = _sample_index(np.stack([axis, -axis]))
        return np.ascontiguousarray(self.peaks.take(index, axis=2).take(index, axis=1).transpose(0, 1, 3, 2, 4))

    def _turns(self, lines: NDArray[np.int64]) -> list[tuple[float, Matrix]]:
        found = []
        rows = np.rint(np.log(np.hypot(lines[..., 0], lines[..., 1]) / LINE_RADII[0]) / LOG_STEP)
        for mirror in (1, -1):
            columns = np.rint(np.arctan2(lines[..., 1], mirror * lines[..., 0]) * ANGLES / (2 * math.pi)) % ANGLES
            corners = np.stack([rows, columns], axis=-1).astype(np.intp)
            luma, chroma = (_sum_windows(self._polar[c], corners[c], (_SCALE_STEPS, ANGLES)) for c in range(2))
            for score, row, column in _best_matches(luma, chroma, 4):
                scale, angle = SCALES[0] * math.exp(row * LOG_STEP), column * 2 * math.pi / ANGLES
                cos, sin = scale * math.cos(angle), scale * math.sin(angle)
                found.append((score, np.array([[mirror * cos, -sin], [mirror * sin, cos]])))
        return found

    def _stretches(self, lines: NDArray[np.int64]) -> list[tuple[float, Matrix]]:
        found = []
        for axes in (np.eye(2, dtype=np.int64), np.eye(2, dtype=np.int64)[::-1]):
            sums = np.zeros((2, 2, 2, _SCALE_STEPS, _SCALE_STEPS), np.uint8)
            for colour, points in enumerate(lines @ axes):
                corners = np.rint(np.log(np.abs(points[:, ::-1]) / LINE_MARGIN) / LOG_STEP).astype(np.intp)
                for y, x in product((1, -1), repeat=2):
                    if (inside := (np.sign(points) == (x, y)).all(1)).any():
                        sums[colour] += _sum_windows(self._quadrants[colour, ::y, ::x], corners[inside], sums.shape[3:])
            for (i, y), (j, x) in product(enumerate((1, -1)), repeat=2):
                for score, row, column in _best_matches(sums[0, i, j], sums[1, i, j], 1):
                    scales = SCALES[0] * np.exp(LOG_STEP * np.array([column, row])) * (x, y)
                    # Stretches with a quarter turn or upside down are rare, and most of those searched.
                    rare = axes[0, 0] == 0 or y < 0
                    found.append((score - 2 * rare, np.diag(scales) @ axes))
        return found

    def proposals(self, maps: KeyedMaps) -> list[Proposal]:
        """The `PROPOSALS` likeliest maps, best first."""
        found = [
            (score, Proposal(matrix, line_set))
            for line_set, lines in enumerate(maps.lines)
            for score, matrix in self._turns(lines) + self._stretches(lines)
        ]
        return [proposal for _, proposal in sorted(found, key=lambda match: -match[0])[:PROPOSALS]]

    def probe(self, pilot: Pilot, proposals: list[Proposal]) -> list[float]:
        """Roughly the score that `Pilot.lock` would give each proposal, without resampling the evidence."""
        x, y = _probe_frequencies()
        values = self.values.numpy().reshape(2, -1)
        tile_index, grid_index = y % TILE * TILE + x % TILE, y % PROBE_GRID * PROBE_GRID + x % PROBE_GRID
        templates = {
            line_set: pilot.template(line_set).numpy().reshape(2, -1).take(tile_index, axis=1).conj()
            for line_set in {proposal.line_set for proposal in proposals}
        }
        products, scores = np.zeros((2, PROBE_GRID, PROBE_GRID), np.complex64), []
        for proposal in proposals:
            found = values.take(_probe_index(*proposal.frequency_map.flat), axis=1) * templates[proposal.line_set]
            for plane, row in zip(products.reshape(2, -1), found, strict=True):
                plane[grid_index] = row
            scores.append(float(correlate(torch.from_numpy(products))[2].max()))
        return scores


def fixed_proposals() -> list[Proposal]:
    """No change, with each set of lines; and small crops, for a mark whose lines were notched out."""
    unchanged = [Proposal(np.eye(2), line_set) for line_set in range(LINE_SETS)]
    return unchanged + [Proposal(scale * np.eye(2), None) for scale in BLIND_SCALES]
