"""How the canvas of an edited image lies over the plane on which its mark was laid."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from ..format.maps import TILE
from .result import Location

Matrix = NDArray[np.floating]
MAX_PLANE = 768  # cells a side that are read of a resampled image


def fft_size(size: tuple[int, ...]) -> tuple[int, int]:
    """The next size whose transform is fast."""
    return size[0] + -size[0] % 32, size[1] + -size[1] % 32


def pad_to(planes: Tensor, size: tuple[int, int]) -> Tensor:
    height, width = planes.shape[-2:]
    return planes if (height, width) == size else F.pad(planes, (0, size[1] - width, 0, size[0] - height))


def fold(planes: Tensor) -> Tensor:
    """Sum ``(..., height, width)`` over the repeats of the tile."""
    height, width = planes.shape[-2:]
    if (height, width) == (TILE, TILE):
        return planes
    tile = planes.new_zeros(*planes.shape[:-2], TILE, TILE)
    for top in range(0, height, TILE):
        for left in range(0, width, TILE):
            part = planes[..., top : top + TILE, left : left + TILE]
            tile[..., : part.shape[-2], : part.shape[-1]] += part
    return tile


def _sample(planes: Tensor, homography: Matrix, source: tuple[int, int], target: tuple[int, int]) -> Tensor:
    """Look up each centred point of ``target`` in ``planes``, which span ``source``; outside them lies zero."""
    matrix = torch.from_numpy(np.diag([2 / source[1], 2 / source[0], 1]) @ homography).float()
    y, x = (torch.arange(side) - (side - 1) / 2 for side in target)
    points = matrix[:, 0, None, None] * x + (matrix[:, 1, None, None] * y[:, None] + matrix[:, 2, None, None])
    grid = (points[:2] / points[2]).permute(1, 2, 0)
    return F.grid_sample(planes[None], grid[None], "bicubic", "zeros", align_corners=False)[0]


@dataclass(frozen=True)
class Geometry:
    """A homography from the mark's plane to the canvas, both in cells from their centres. ``None`` is no change."""

    canvas: tuple[int, int]
    plane: tuple[int, int]
    homography: Matrix | None = None

    @classmethod
    def direct(cls, canvas: tuple[int, int]) -> "Geometry":
        return cls(canvas, canvas)

    @classmethod
    def from_frequency_map(cls, canvas: tuple[int, int], frequency_map: Matrix) -> "Geometry":
        """The geometry under which the tile's ``(x, y)`` frequencies appear at ``frequency_map @ (x, y)``."""
        if np.array_equal(frequency_map, np.eye(2)):
            return cls.direct(canvas)
        width, height = (np.abs(frequency_map.T) @ canvas[::-1]).clip(32, MAX_PLANE).round().astype(int).tolist()
        homography = np.eye(3)
        homography[:2, :2] = np.linalg.inv(frequency_map.T)
        return cls(canvas, fft_size((height, width)), homography)

    @property
    def matrix(self) -> Matrix:
        return np.eye(3) if self.homography is None else self.homography

    @property
    def location(self) -> Location:
        linear = self.matrix[:2, :2]
        longer, shorter = np.linalg.svd(linear, compute_uv=False).tolist()
        mirrored = bool(np.linalg.det(linear) < 0)
        (a, b), (c, d) = linear * [-1 if mirrored else 1, 1]
        return Location(math.sqrt(longer * shorter), longer / shorter, math.degrees(math.atan2(b - c, a + d)), mirrored)

    def to_plane(self, planes: Tensor) -> Tensor:
        """Resample ``(channels, height, width)`` that span the canvas, at any resolution."""
        if self.homography is None:
            return planes
        zooms = np.linalg.norm(self.homography[:2, :2], axis=1)[::-1]
        needed = [
            min(have, round(side / z)) for have, side, z in zip(planes.shape[1:], self.canvas, zooms, strict=True)
        ]
        if needed[0] * needed[1] < 0.6 * planes[0].numel():  # or noise above the mark's band would fold into it
            planes = F.interpolate(planes[None], size=needed, mode="bicubic", antialias=True)[0]
        return _sample(planes, self.homography, self.canvas, self.plane)

    def to_canvas(self, planes: Tensor) -> Tensor:
        if self.homography is None:
            return planes
        return _sample(planes, np.linalg.inv(self.homography), self.plane, self.canvas)
