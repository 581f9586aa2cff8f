"""The objective of the default architecture: the most signal-to-noise ratio for a budget of visibility.

Random white maps stand in for keyed ones, so the loss is dense and no key or payload is ever learned.
"""

import random
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..models import FilmCamConfig, FilmCamModel
from ..models.features import analyse, to_rgb
from ..models.filmcam import apply_evenly, fast_dtype
from .compression import straight_through
from .noise import damage, gaussian_windows, resize, separable
from .recipe import Recipe

PATCH = 128  # cells a side: a quarter of the canvas, so that a crop of that size must carry the mark by itself
ZOOMS = (1, 1, 1, 1, 1, 1, 1, 0.625, 0.8125, 1.125, 1.25, 1.5, 1.5, 2)  # how much larger the reader sees the mark
CHIPS = 3 * 256 * 256
# SNRs past which more earns little. Reading fails near 500, so most of the effort goes just above that; the gentler
# knee keeps the extractor learning on easy images.
SHARP_KNEE, GENTLE_KNEE = 900.0, 3000.0
QUICK_WEIGHT = 0.4
RAMP_STEPS = 300
BUDGET_SIDES, MSE_BUDGETS = (256, 512), (1.28, 1.0)  # 47.1 dB, and 48.1 dB for covers of 1024-pixel images
SSIM_BUDGET = 0.006
SMOOTH_RMS = 0.84  # levels; a smooth block pays for anything more


def _ssim_loss(covers: Tensor, residual: Tensor) -> Tensor:
    """One minus SSIM for a residual that is independent of the cover, on a sparse grid of windows."""
    windows = gaussian_windows(covers.shape[-1], 1.5, 7, covers.device)

    def variance(planes: Tensor) -> Tensor:
        mean, square = (separable(power, windows) for power in (planes, planes * planes))
        return (square - mean * mean).clamp(min=0)

    added = variance(residual)
    return (added / (2 * variance(covers - 128) + added + (0.03 * 255) ** 2)).mean()


def _smooth_area_loss(covers: Tensor, residual: Tensor) -> Tensor:
    """How far blocks that the eye sees as smooth go past `SMOOTH_RMS`."""

    def block_rms(planes: Tensor, block: int) -> Tensor:
        return (F.avg_pool2d(planes.square().mean(1), block) + 1e-6).sqrt()

    coarse = separable(covers, gaussian_windows(covers.shape[-1], 4.0, 4, covers.device))
    smooth = block_rms(covers[..., 2::4, 2::4] - coarse, 8) < 1.7
    return ((block_rms(residual, 32) - SMOOTH_RMS).relu() * smooth).mean()


def _correlation(evidence: Tensor, chips: Tensor, response: Tensor) -> Tensor:
    """Each image's correlation with its chips, after the reader's resampling and matched filter."""
    matched = torch.fft.irfft2(torch.fft.rfft2(resize(evidence, PATCH)) * response)
    return (matched * chips).mean((1, 2, 3)) * (matched.square().mean((1, 2, 3)) + 1e-12).rsqrt()


class CompactRecipe(Recipe):
    sides = (128, 192, 256, 256, 256, 256, 288, 288, 288, 384, 512, 512)
    coverage = 0.5
    steps = 11_000
    batch_size = 6
    log_prices: Tensor

    def __init__(self, model: FilmCamModel | None = None) -> None:
        super().__init__()
        self.model = model or FilmCamModel(FilmCamConfig())
        # Lagrange multipliers of the two budgets.
        self.register_buffer("log_prices", torch.tensor([-1.0, -2.0]))

    def parameter_groups(self) -> list[dict[str, Any]]:
        embedder, extractor = self.model.embedder, self.model.extractor
        return [
            {"params": extractor.quick.parameters(), "lr": 3e-3},
            {"params": extractor.careful.parameters(), "lr": 1.5e-3},
            {"params": embedder.gain.parameters(), "lr": 1e-3},
            {"params": embedder.spectrum.parameters(), "lr": 5e-3, "weight_decay": 0.0},
        ]

    def forward(self, covers: Tensor, step: int, steps: int, rng: random.Random) -> dict[str, Tensor]:
        embedder, side = self.model.embedder, covers.shape[-1]
        canvas = resize(covers, PATCH)
        chips = torch.randn_like(canvas)
        response = embedder.spectrum(PATCH, PATCH)
        gain = embedder(analyse(canvas), side / PATCH)
        mark = to_rgb(apply_evenly(torch.fft.irfft2(torch.fft.rfft2(chips) * response), gain))
        residual = resize(mark, side)
        marked = (covers + straight_through(residual.round(), residual)).clamp(0, 255)

        zoom = rng.choice(ZOOMS)
        seen = analyse(resize(damage(marked, rng, min(1.0, step / RAMP_STEPS)), round(PATCH * zoom)))
        usable = CHIPS / max(zoom, 1) ** 2  # a zoom comes from a crop, which keeps only part of the map
        dtype = fast_dtype(covers.device)
        figures, loss = {}, covers.new_zeros(())
        for name, weight in (("careful", 1 - QUICK_WEIGHT), ("quick", QUICK_WEIGHT)):
            rho = _correlation(self.model.extractor(seen, name == "careful", dtype), chips, response)
            # The offset keeps a gradient, of bounded size, on images where nothing gets through.
            snr = usable * (F.softplus(rho, beta=200) + 0.008) ** 2
            shortfall = 0.4 * torch.log1p((SHARP_KNEE / snr) ** 2) + 0.2 * torch.log1p(GENTLE_KNEE / snr)
            loss = loss + weight * shortfall.mean()
            figures[f"{name}_db"] = 10 * (CHIPS * rho.detach() ** 2 + 50).log10().mean()

        mse, ssim_loss = residual.square().mean() + 1 / 12, _ssim_loss(covers, marked - covers)
        spent = torch.stack([mse / float(np.interp(side, BUDGET_SIDES, MSE_BUDGETS)), ssim_loss / SSIM_BUDGET])
        # The paper's second stage: the same residual from a marked image as from its cover, which removal needs.
        drift = (embedder(analyse(canvas + mark.detach()), side / PATCH) - gain).square().mean()
        loss = loss + (self.log_prices.exp() * spent).sum() + 10 * _smooth_area_loss(covers, residual) + 4 * drift
        self.log_prices = (self.log_prices + 0.02 * (spent.detach() - 1)).clamp(-6, 2)
        return {"loss": loss, **figures, "mse": mse, "ssim_loss": ssim_loss, "drift": drift}
