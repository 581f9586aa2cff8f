"""A bounded push toward chance in an autoencoder's latent space: the idea of LiBRA (Ye et al.)."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from ...format.maps import to_complex
from ...models.features import to_opponent, to_rgb
from ...reading.geometry import fft_size, pad_to
from ...reading.pilot import power, split_bands
from ...reading.weighing import standard_scores
from ..pretrained import Vae
from .adversary import Target, allowed_power

Decoder = Callable[[Tensor], Tensor]  # from a latent to opponent planes, which may overhang the canvas
PATCH, COMPONENTS = 4, 10  # of the linear autoencoder, for each colour
STEPS = 6  # at each bound, starting from the push that the last bound found


def linear_autoencoder(canvas: Tensor) -> tuple[Tensor, Decoder]:
    """The principal components of the picture's own patches: cheap, and it reaches all of the mark's band."""
    padded = pad_to(canvas, fft_size(canvas.shape[1:]))
    patches = F.pixel_unshuffle(padded[:, None], PATCH)  # (colour, pixel of the patch, rows, columns)
    basis = torch.linalg.eigh(torch.einsum("cpyx,cqyx->pq", patches, patches)).eigenvectors[:, -COMPONENTS:]

    def decode(latent: Tensor) -> Tensor:
        return F.pixel_shuffle(torch.einsum("pk,ckyx->cpyx", basis, latent), PATCH)[:, 0]

    return torch.einsum("pk,cpyx->ckyx", basis, patches), decode


def vae_autoencoder(vae: Vae, canvas: Tensor) -> tuple[Tensor, Decoder]:
    return vae.encode(to_rgb(canvas[None]) / 127.5 - 1), lambda latent: to_opponent(vae.decode(latent) * 127.5)[0]


class LatentPush:
    """Drives each colour, band and region's correlation with ``reference`` to zero, from either side.

    Only the difference between two decodings is added, so the autoencoder's own error costs the attacker nothing.
    """

    def __init__(self, target: Target, reference: Tensor, vae: Vae | None) -> None:
        self.target, self.padded = target, fft_size(target.size)
        self.reference = to_complex(pad_to(reference, self.padded))
        self.latent, self.decode = vae_autoencoder(vae, target.canvas) if vae else linear_autoencoder(target.canvas)
        self.start, self.push = self.decode(self.latent), torch.zeros_like(self.latent)
        self.unit = 0.03 if vae else 1.0  # latent units to an 8-bit level, until the first step has measured it

    def _change(self, push: Tensor) -> Tensor:
        return (self.decode(self.latent + push) - self.start)[:, : self.target.size[0], : self.target.size[1]]

    def _distance_from_chance(self, change: Tensor) -> Tensor:
        total = change.new_zeros(())
        for careful in (False, True):
            evidence = to_complex(pad_to(self.target.evidence_after(change, careful), self.padded))
            scores, _ = standard_scores(torch.fft.ifft2(split_bands(torch.fft.fft2(evidence))), self.reference)
            total = total + power(scores).sum()
        return total

    def within(self, psnr: float) -> Tensor:
        """The canvas's change, at ``psnr`` or better. Call it with falling values."""
        bound = allowed_power(psnr) ** 0.5
        for step in range(STEPS):
            with torch.enable_grad():
                push = self.push.clone().requires_grad_()
                (slope,) = torch.autograd.grad(self._distance_from_chance(self._change(push)), push)
            self.push -= slope * (self.unit * bound * 0.5 * 0.75**step / (_rms(slope) + 1e-20))
            change = self._change(self.push)
            reached = _rms(change) + 1e-12
            self.unit, shrink = _rms(self.push) / reached, min(1.0, bound / reached)
            self.push *= shrink
        return change * shrink


def _rms(values: Tensor) -> float:
    return float(values.square().mean().sqrt())
