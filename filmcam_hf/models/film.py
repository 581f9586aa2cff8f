"""Feature-wise linear modulation: the one operation through which a key enters either architecture."""

from typing import NamedTuple

import torch
from torch import Tensor


class FilmParameters(NamedTuple):
    gamma: Tensor
    beta: Tensor


def modulate(features: Tensor, film: FilmParameters) -> Tensor:
    """Scale ``features`` by the key's ``gamma`` and add its ``beta``; both broadcast."""
    return torch.addcmul(film.beta, film.gamma, features)
