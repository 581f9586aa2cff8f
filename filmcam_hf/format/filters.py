"""Fixed filters, as sums of shifted slices.

On a few channels that beats a convolution, and no device lowers their precision.
"""

from torch import Tensor
from torch.nn import functional as F


def blur(planes: Tensor, radius: int) -> Tensor:
    """Binomial blur, close to a Gaussian of variance ``radius / 2``, with edges repeated."""
    planes = F.pad(planes, (radius,) * 4, mode="replicate")
    for _ in range(2 * radius):
        planes = planes[..., 1:, :] + planes[..., :-1, :]
        planes = planes[..., 1:] + planes[..., :-1]
    return planes / 16.0**radius


def halve(planes: Tensor) -> Tensor:
    """Average blocks of 2 x 2."""
    rows = planes[..., ::2, :] + planes[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]) / 4


def erode(planes: Tensor) -> Tensor:
    """The least of each 3 x 3 neighbourhood."""
    planes = F.pad(planes, (1, 1, 1, 1), mode="replicate")
    rows = planes[..., 2:, :].minimum(planes[..., 1:-1, :]).minimum(planes[..., :-2, :])
    return rows[..., 2:].minimum(rows[..., 1:-1]).minimum(rows[..., :-2])
