"""Polishing a geometry on the pilot, which also finds mild perspective."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..format.filters import blur
from ..format.maps import TILE, lay, to_complex
from .geometry import Geometry
from .pilot import Lock, Pilot, power
from .weighing import shift_ramp

BLOCK, STEPS = 16, 10
# Spread, in cells at the tile's edge, expected of one step's shift, affine and perspective terms.
PRIOR = np.array([2, 2, 0.7, 0.7, 0.7, 0.7, 0.25, 0.25])


def _motions(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """``(8, 2, points)``: how each parameter of a small homography moves each point."""
    one, zero = np.ones_like(x), np.zeros_like(x)
    return np.array(
        [[one, zero], [zero, one], [x, zero], [y, zero], [zero, x], [zero, y], [x * x, x * y], [x * y, y * y]]
    )


def _step(geometry: Geometry, plane: Tensor, pilot: Pilot, line_set: int | None, lock: Lock) -> Geometry:
    """One Newton step up the correlation of the resampled evidence ``plane`` with the pilot.

    Blocks that already match steer the step, so repeated steps spread outward from the part that is in phase.
    """
    height, width = geometry.plane
    evidence = to_complex(plane)
    colours = torch.tensor([lock.luma, lock.chroma]) * (power(evidence).mean((1, 2)) + 1e-12).rsqrt()
    template = pilot.template(line_set, 1.0) * colours.view(2, 1, 1) * shift_ramp(lock.shift, (TILE, TILE)).conj()
    radians = 2 * math.pi * torch.fft.fftfreq(TILE)
    shapes = torch.fft.ifft2(torch.stack([template, template * 1j * radians, template * 1j * radians[:, None]]))
    products = (lay(shapes, (0, 0), geometry.plane).conj() * evidence).real.sum(1)
    blocks = F.avg_pool2d(products[None], BLOCK, divisor_override=1, ceil_mode=True)
    # In units of log-likelihood, in which the whole correlation is worth the lock's score.
    blocks *= lock.score / max(float(blocks[0, 0].sum()), 1e-12)
    band_power = power(template).sum(0)
    stiffness = float((band_power * (radians**2 + radians[:, None] ** 2)).sum() / (2 * band_power.sum() + 1e-12))
    match = blur(blocks[:, :1], 3).clamp(min=0).flatten().numpy()

    half = TILE / 2
    rows, columns = np.indices(blocks.shape[2:]).reshape(2, -1)
    motions = _motions(((columns + 0.5) * BLOCK - width / 2) / half, ((rows + 0.5) * BLOCK - height / 2) / half)
    gradient = -np.einsum("pdn,dn->p", motions, blocks[0, 1:].flatten(1).numpy())
    curvature = stiffness * np.einsum("pdn,qdn,n->pq", motions, motions, match) + np.diag(PRIOR**-2.0)
    _, _, a, b, c, d, e, f = np.linalg.solve(curvature, gradient) / half  # the next lock finds the shift
    step = np.array([[1 + a, b, 0], [c, 1 + d, 0], [-e / half, -f / half, 1]])
    return replace(geometry, homography=geometry.matrix @ step)


def refine(
    geometry: Geometry, evidence: Tensor, pilot: Pilot, line_set: int | None, lock: Lock
) -> tuple[Geometry, Tensor, Lock]:
    """Step until the score stops rising. Returns the geometry, the evidence on its plane, and the lock there."""
    plane = geometry.to_plane(evidence)
    for _ in range(STEPS):
        closer = _step(geometry, plane, pilot, line_set, lock)
        closer_plane = closer.to_plane(evidence)
        closer_lock = pilot.lock(closer_plane, line_set)
        gain = closer_lock.score / lock.score
        if gain > 1:
            geometry, plane, lock = closer, closer_plane, closer_lock
        if gain < 1.02:
            break
    return geometry, plane, lock
