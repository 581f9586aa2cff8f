"""The paper's conditional-access module: key bits, their embedding ``phi``, then ``psi`` to FiLM parameters."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .film import FilmParameters


def signs(bits: Tensor) -> Tensor:
    """Bits as -1 and +1."""
    return 2 * bits.float() - 1


class ConditionalAccess(nn.Module):
    """One ``(gamma, beta)`` for each of ``widths``, the sizes of the features that a network modulates.

    Without ``film``, gamma is one. The key then only shifts features, as concatenating it to a layer's input would.
    """

    def __init__(self, key_bits: int, embedding_size: int, widths: Sequence[int], film: bool = True) -> None:
        super().__init__()
        self.widths = list(widths)
        self.phi = nn.Sequential(nn.Linear(key_bits, embedding_size), nn.Tanh())
        self.psi_beta = nn.Linear(embedding_size, sum(widths))
        self.psi_gamma = nn.Linear(embedding_size, sum(widths)) if film else None

    def forward(self, key: Tensor) -> list[FilmParameters]:
        """Parameters of ``(batch, width)`` for ``(batch, key_bits)`` zeros and ones."""
        embedding = self.phi(signs(key))
        beta = self.psi_beta(embedding)
        gamma = torch.ones_like(beta) if self.psi_gamma is None else 1 + self.psi_gamma(embedding)
        pairs = zip(gamma.split(self.widths, 1), beta.split(self.widths, 1), strict=True)
        return [FilmParameters(*pair) for pair in pairs]
