"""Whether a mark that authenticates was made for the picture that carries it."""

import math
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from ..format.binding import pair
from ..format.maps import BINDING_SHARE, DATA_SHARE, lay

CONFIRMING_SCORE = 4.0
# A faint genuine copy keeps about this share of the predicted score: edits blur the feature and add edges of their own.
GENUINE_SHARE, REFUSING_MARGIN = 0.72, 3.0  # and standard deviations under it
# A strong one can lose far more, to a hue shift on vivid colours, and still stands clear of a transplant's zero.
LEAST_SHARE, LEAST_MARGIN = 0.15, 1.5
# Less structure than this may be only a border or a caption on a flat picture, whose mark has no binding to show.
JUDGED_COVERAGE = 0.12


@dataclass(frozen=True)
class Belonging:
    score: float  # standard score of the binding term
    predicted: float  # what the payload's own strength says that it should be
    coverage: float  # share of the marked area where the picture has structure

    @property
    def verdict(self) -> Literal["confirmed", "unjudged", "transplanted"]:
        needed = min(GENUINE_SHARE * self.predicted - REFUSING_MARGIN, LEAST_SHARE * self.predicted + LEAST_MARGIN)
        if self.coverage > JUDGED_COVERAGE and self.score < needed:
            return "transplanted"
        return "confirmed" if self.score > CONFIRMING_SCORE else "unjudged"


def judge(
    chips: Tensor, sent: Tensor, signs: Tensor, partners: Tensor, shift: tuple[int, int], structure: Tensor
) -> Belonging:
    """Compare the estimated ``chips`` and the picture's ``structure``, both on the plane, with three keyed tiles."""
    size = (chips.shape[1], chips.shape[2])
    feature = pair(structure, lay(partners, shift, size))
    weight, energy = feature.square(), chips.square().sum(0)
    spread = math.sqrt(float((energy * weight).sum()) + 1e-12)
    bound = ((chips * lay(signs, shift, size)).sum(0) * feature).sum()
    carried = ((chips * lay(sent, shift, size)).sum(0) * weight).sum() * math.sqrt(BINDING_SHARE / DATA_SHARE)
    coverage = weight.sum() / (structure != 0).sum().clamp(min=chips[0].numel() // 3)
    return Belonging(float(bound) / spread, float(carried) / spread, float(coverage))
