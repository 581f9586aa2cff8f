"""What the loop needs to know about an architecture."""

import random
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn
from transformers import PreTrainedModel


class Recipe(nn.Module):
    """A model with its objective. Parameters and buffers, the objective's own too, go into every checkpoint."""

    model: PreTrainedModel
    sides: Sequence[int]  # sizes of the square covers; each batch takes one
    coverage: float  # share of an image's side that a cover spans
    steps: int  # defaults, which the command line can change
    batch_size: int

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Groups for AdamW, each with its peak learning rate."""
        raise NotImplementedError

    def forward(self, covers: Tensor, step: int, steps: int, rng: random.Random) -> dict[str, Tensor]:
        """``loss`` and any figures to log, as scalars, for ``(batch, 3, side, side)`` covers in 8-bit levels."""
        raise NotImplementedError
