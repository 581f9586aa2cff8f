"""The paper's own measures, on raw bits: no frame, no error correction, and a fresh key and message for each image."""

import random
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from tqdm import tqdm

from ..models import FilmCamPaperModel
from .edits import EVERYDAY, from_levels
from .metrics import psnr, ssim
from .output import Results
from .samples import load_cover
from .sweeps import Rows, mean_rows

WRONG_KEYS = 16  # for each image and each share of right bits: they cost no pass of the backbone
KEY_CORRECTNESS = (0.6, 0.7, 0.8, 0.9, 0.95)


class _Trial:
    """One cover, marked at its own size. Every picture that is measured has been rounded to 8 bits."""

    def __init__(self, model: FilmCamPaperModel, cover: Image.Image, rng: random.Random) -> None:
        self.model, self.cover, self.rng = model, cover, rng
        self.message, self.key = self._bits(model.config.message_bits), self._bits(model.config.key_bits)
        self.marked = self._picture(model.embed(self._tensor(cover), self.message, self.key))

    def _bits(self, count: int) -> Tensor:
        return torch.tensor([self.rng.random() < 0.5 for _ in range(count)], device=self.model.device)

    def _near_key(self, correctness: float) -> Tensor:
        near = self.key.clone()
        near[self.rng.sample(range(len(near)), max(1, round(len(near) * (1 - correctness))))] ^= True
        return near

    def _tensor(self, picture: Image.Image) -> Tensor:
        return torch.from_numpy(np.array(picture)).to(self.model.device).permute(2, 0, 1)[None] / 255

    @staticmethod
    def _picture(images: Tensor) -> Image.Image:
        return from_levels(255 * images[0].permute(1, 2, 0).cpu().numpy())

    def _features(self, picture: Image.Image) -> Tensor:
        return self.model.extractor.features(self.model.canvas(self._tensor(picture)))

    def _accuracy(self, features: Tensor, keys: Sequence[Tensor]) -> float:
        return float(
            ((self.model.extractor.read(features, torch.stack(list(keys))) > 0) == self.message).float().mean()
        )

    def _own_accuracy(self, picture: Image.Image) -> float:
        return self._accuracy(self._features(picture), [self.key])

    def _removal(self, restored: Tensor) -> dict[str, float | None]:
        picture = self._picture(restored)
        return {"psnr": psnr(self.cover, picture), "bit_accuracy": self._own_accuracy(picture)}

    def measure(self) -> Rows:
        model, marked, features = self.model, self._tensor(self.marked), self._features(self.marked)
        wrong = [self._bits(len(self.key)) for _ in range(WRONG_KEYS)]
        steps = islice(model.removal_steps(marked, self.message, self.key), model.config.removal_iterations)
        rounds = [self._removal(estimate) for estimate in steps]
        return {
            "marked": {"psnr": psnr(self.cover, self.marked), "ssim": ssim(self.cover, self.marked)},
            "bit_accuracy": {
                "right_key": self._accuracy(features, [self.key]),
                "wrong_key": self._accuracy(features, wrong),
                "unmarked": self._own_accuracy(self.cover),
            },
            "bit_accuracy_by_key_correctness": {
                f"{share:.0%}": self._accuracy(features, [self._near_key(share) for _ in wrong])
                for share in KEY_CORRECTNESS
            },
            "bit_accuracy_after_edit": {name: self._own_accuracy(edit(self.marked)) for name, edit in EVERYDAY.items()},
            "removal": rounds[-1],
            "removal_psnr_by_iteration": {str(count): row["psnr"] for count, row in enumerate(rounds, 1)},
            "removal_with_extracted_message": self._removal(model.remove(marked, self.key)),
            "removal_with_wrong_key": self._removal(model.remove(marked, wrong[0], self.message)),
        }


@torch.no_grad()
def evaluate_raw_bits(model: FilmCamPaperModel, paths: Sequence[Path], seed: int = 0) -> Results:
    """Means over the images, by topic. Removal is given the true message unless its name says otherwise."""
    model.eval()
    rows = [
        _Trial(model, load_cover(path), random.Random(f"raw bits {seed} {path.parent.name} {path.name}")).measure()
        for path in tqdm(paths, "raw bits", disable=None, leave=False)
    ]
    return {"images": len(rows), **mean_rows(rows)}
