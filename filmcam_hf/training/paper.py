"""The paper's two stages.

Stage 1 asks for the message under the right key, zeros under a wrong one, and a faint residual. Stage 2 adds that a
marked image must give the same residual as its cover, which makes re-encoding and subtracting a remover.
"""

import math
import random
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..errors import OptionError
from ..models import FilmCamPaperModel
from ..models.filmcam import fast_dtype
from .compression import straight_through
from .paper_noise import RAMP_STEPS, paper_noise
from .recipe import Recipe

NOISES = ("none", "paper", "remover")
# Asked for everything at once, both networks stay at chance. So the task starts with flat covers, no wrong keys and a
# loud residual, and each step that reads well makes it harder: first the covers and keys, then the residual.
EASING_RATE, EASING_ACCURACY = 0.004, 0.85
FIRST_PSNR, PSNR_RATE = 22.0, 0.01  # decibels, and decibels a step
QUALITY_WEIGHT = 2.0
WRONG_KEY_WEIGHT = 0.5  # at 1, a key that the extractor doubts would leave every set bit undecided
NEAR_KEY_SHARE, NEAREST_KEY = 0.25, 0.2  # some wrong keys differ from the right one in as few as a fifth of their bits


@dataclass(frozen=True)
class PaperTraining:
    """What the paper leaves open about training."""

    steps: int = 200_000
    batch_size: int = 32
    learning_rate: float = 1e-4
    pretrained: bool = True  # start the backbone from timm's weights
    noise: str = "none"  # "paper" is Table 6, and "remover" is Table 18
    target_psnr: float = 48.0
    target_accuracy: float = 0.99  # the residual is only made fainter while right-key accuracy is above this
    stage_two_share: float = 0.25  # of the steps, at the end
    stage_two_weight: float = 1.0

    def __post_init__(self) -> None:
        if self.noise not in NOISES:
            raise OptionError(f"noise is one of {', '.join(NOISES)}, not {self.noise!r}.")
        for name in ("target_accuracy", "stage_two_share"):
            if not 0 <= getattr(self, name) <= 1:
                raise OptionError(f"{name} lies between 0 and 1, not {getattr(self, name)}.")
        for name in ("steps", "batch_size", "learning_rate", "target_psnr", "stage_two_weight"):
            if not 0 < getattr(self, name) < math.inf:
                raise OptionError(f"{name} must be above 0, not {getattr(self, name)}.")


def wrong_keys(key: Tensor) -> Tensor:
    """Unrelated keys, and some near ones, so that a key that is mostly right does not open the mark. Never ``key``."""
    chance = torch.rand(len(key), 1, device=key.device) / NEAR_KEY_SHARE
    draws = torch.rand(key.shape, device=key.device)
    flips = draws < (NEAREST_KEY + chance * (0.5 - NEAREST_KEY)).clamp(max=0.5)
    return key ^ (flips | (draws == draws.amin(1, keepdim=True)))


def _decibels(mse: Tensor) -> Tensor:
    return -10 * (mse.detach() + 1e-12).log10()


class PaperRecipe(Recipe):
    coverage = 0.9  # the embedder sees whole pictures
    difficulty: Tensor  # from 0, flat grey covers and no wrong keys, to 1, the real task
    psnr_floor: Tensor  # below which the residual is penalised

    def __init__(self, model: FilmCamPaperModel, settings: PaperTraining, trained: bool = False) -> None:
        """A ``trained`` model skips the easy start, which would undo what it has learned."""
        super().__init__()
        self.model, self.settings = model, settings
        self.steps, self.batch_size = settings.steps, settings.batch_size
        # A larger picture's residual is scaled up and down again, which costs it its finest detail.
        self.sides = (model.config.image_size, 2 * model.config.image_size)
        self.register_buffer("difficulty", torch.tensor(float(trained)))
        floor = settings.target_psnr if trained else min(FIRST_PSNR, settings.target_psnr)
        self.register_buffer("psnr_floor", torch.tensor(float(floor)))

    def parameter_groups(self) -> list[dict[str, Any]]:
        rate, weights = self.settings.learning_rate, list(self.model.parameters())
        return [
            {"params": [weight for weight in weights if weight.ndim > 1], "lr": rate},
            {"params": [weight for weight in weights if weight.ndim <= 1], "lr": rate, "weight_decay": 0.0},
        ]

    def _residual(self, canvas: Tensor, message: Tensor, key: Tensor, exact: bool) -> Tensor:
        """Stage 2 needs ``exact``: it compares residuals more finely than bfloat16 holds them."""
        dtype = torch.float32 if exact else fast_dtype(canvas.device)
        with torch.autocast(canvas.device.type, dtype, enabled=dtype != torch.float32):
            return self.model.embedder(canvas, message, key)

    def _channel(self, marked: Tensor, message: Tensor, key: Tensor, step: int, rng: random.Random) -> Tensor:
        """What reaches the extractor from the marked canvas."""
        if self.settings.noise == "paper":
            return paper_noise(255 * marked, rng, self.model.config.extractor_size, min(1, step / RAMP_STEPS)) / 255
        if self.settings.noise == "remover" and rng.random() < 0.5:
            return self.model.compose(marked, -self._residual(marked, message, wrong_keys(key), exact=False))
        return marked

    def _tighten(self, accuracy: Tensor, stage_two: bool) -> None:
        """Stage 2 keeps the quality that stage 1 reached."""
        self.difficulty = (self.difficulty + EASING_RATE * (accuracy > EASING_ACCURACY)).clamp(max=1)
        if not stage_two:
            ready = (self.difficulty == 1) & (accuracy > self.settings.target_accuracy)
            self.psnr_floor = (self.psnr_floor + PSNR_RATE * ready).clamp(max=self.settings.target_psnr)

    def forward(self, covers: Tensor, step: int, steps: int, rng: random.Random) -> dict[str, Tensor]:
        model, settings, config = self.model, self.settings, self.model.config
        if len(covers) < 2:
            raise OptionError("The paper's extractor normalises over the batch, so it needs a batch size of 2 or more.")
        stage_two = step >= round(steps * (1 - settings.stage_two_share))
        covers = 0.5 + self.difficulty * (covers / 255 - 0.5)
        message, key = (
            torch.rand(len(covers), bits, device=covers.device) < 0.5 for bits in (config.message_bits, config.key_bits)
        )
        residual = self._residual(model.canvas(covers), message, key, stage_two)
        marked = model.compose(covers, residual)
        mse = F.mse_loss(marked, covers)
        canvas = model.canvas(straight_through((255 * marked).round() / 255, marked)).clamp(0, 1)

        features = model.extractor.features(self._channel(canvas, message, key, step, rng))
        logits = model.extractor.read(features.repeat(2, 1), torch.cat([key, wrong_keys(key)]))
        right, wrong = logits.chunk(2)
        loss = (
            F.binary_cross_entropy_with_logits(right, message.float())
            + WRONG_KEY_WEIGHT * self.difficulty * F.softplus(wrong).mean()
        )
        accuracy, wrong_accuracy = (((each > 0) == message).float().mean() for each in (right, wrong))

        excess = (mse + 1e-12).log() + self.psnr_floor * math.log(10) / 10
        loss = loss + QUALITY_WEIGHT * excess.relu().square()
        self._tighten(accuracy, stage_two)

        drift = torch.zeros_like(loss)
        if stage_two:
            # Relative to the residual, which would otherwise meet this by fading away.
            again = self._residual(canvas, message, key, exact=True)
            drift = F.mse_loss(again, residual) / (residual.square().mean() + 1e-12)
            loss = loss + settings.stage_two_weight * (drift + 1e-8).sqrt()
        figures = {"accuracy": accuracy, "wrong_key_accuracy": wrong_accuracy, "psnr": _decibels(mse), "drift": drift}
        return {"loss": loss, **figures, "difficulty": self.difficulty, "psnr_floor": self.psnr_floor}
