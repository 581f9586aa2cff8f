"""Whether a picture that is about to be marked may already hold a mark, judged without a network."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from ..format.maps import TILE
from ..reading.geometry import fold
from ..reading.pilot import Pilot, limited_spectrum, power
from ..reading.reader import HOPELESS

# A line stands this far above the mean of its 8 x 8 bins, which chance does about once in ten pictures.
LINE_HEIGHT, BLOCK = 11.0, 8
SUSPECT_LINES = 4
TURNED_HEIGHT = 2.4  # of one colour's lines, on average


@cache
def _line_region() -> np.ndarray:
    """Where lines lie after a crop or inside a border, less the axes, where pictures have their own."""
    x = torch.fft.fftfreq(TILE, 1 / TILE).abs()
    radius = torch.hypot(x[:, None], x)
    return ((radius > 20) & (radius < 90) & (x > 3) & (x[:, None] > 3)).numpy()


def may_hold_mark(evidence: Tensor, pilot: Pilot) -> bool:
    """True for the key's pilot in place, or anyone's lines in any geometry. A false alarm costs only a decode."""
    spectrum = limited_spectrum(fold(evidence))
    if pilot.lock_spectrum(spectrum).score > HOPELESS:
        return True
    rows = power(spectrum).view(2, TILE // BLOCK, BLOCK, TILE)
    means = rows.mean(2).unflatten(2, (-1, BLOCK)).mean(3).repeat_interleave(BLOCK, dim=2)
    heights = (rows / (means[:, :, None] + 1e-20)).view(2, TILE, TILE).numpy()
    # Mirrorings and quarter turns keep the lines on known bins, where even faint ones add up.
    x, y = pilot.maps.lines[..., 0], pilot.maps.lines[..., 1]
    turned = [(a * u, b * v) for u, v in ((y, x), (x, y)) for a in (1, -1) for b in (1, -1)]
    down, across = np.stack(turned, axis=1)
    if heights[[[0], [1]], down, across].mean(3).max() > TURNED_HEIGHT:
        return True
    return int((heights * _line_region() > LINE_HEIGHT).sum()) >= SUSPECT_LINES
