"""The keyed feature that ties a mark to its picture."""

import torch
from torch import Tensor
from torch.nn import functional as F

from .filters import blur, halve
from .maps import BINDING_REACH

# In squared levels of opponent luma. It keeps the mark's own faint blotches from counting as structure.
FLAT_ENERGY = 1.0


def coarse_structure(half_luma: Tensor) -> Tensor:
    """Soft signs of light and dark patches, from a band under the mark's. It doubles ``(batch, 1, height, width)``."""
    fine = blur(halve(half_luma), 2)
    band = fine - blur(fine, 6)
    signs = torch.tanh(2.5 * band * (blur(band * band, 3) + FLAT_ENERGY).rsqrt())
    return F.interpolate(signs, scale_factor=4, mode="bilinear")


def pair(structure: Tensor, partners: Tensor) -> Tensor:
    """Multiply each cell of ``(height, width)`` by its keyed partner, which is zero past the edge.

    Without the key, a forger cannot divide one picture's feature out of a mark and multiply another's in.
    """
    height, width = structure.shape
    padded = F.pad(structure, (BINDING_REACH,) * 4)
    rows = torch.arange(BINDING_REACH, height + BINDING_REACH, device=structure.device)[:, None] + partners[0]
    columns = torch.arange(BINDING_REACH, width + BINDING_REACH, device=structure.device) + partners[1]
    return structure * padded.take(rows * padded.shape[1] + columns)
