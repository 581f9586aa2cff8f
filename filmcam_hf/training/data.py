"""Seeded batches of square covers from a folder of images."""

import math
import random
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageEnhance
from torch import Tensor
from torch.utils.data import Dataset

from ..errors import TrainingError
from .drawings import draw_cover

DRAWN_SHARE = 0.08
SMALLEST_SIDE = 128
LARGEST_SIDE = 2048  # larger files are shrunk on loading: no cover needs more, and the cache stays small


def find_images(folder: Path) -> list[Path]:
    """Every image under ``folder`` that is large enough to crop."""
    readable = {suffix for suffix, name in Image.registered_extensions().items() if name in Image.OPEN}
    found = []
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in readable and path.is_file():
            try:
                with Image.open(path) as image:
                    if min(image.size) >= SMALLEST_SIDE:
                        found.append(path)
            except OSError as error:
                raise TrainingError(f"Cannot read the training image {path}: {error}.") from None
    if not found:
        raise TrainingError(f"{folder} holds no image of at least {SMALLEST_SIDE} pixels a side.")
    return found


@lru_cache(maxsize=256)
def _load(path: Path) -> Image.Image:
    with Image.open(path) as file:
        file.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
        return file.convert("RGB")


def _crop(image: Image.Image, side: int, coverage: float, rng: random.Random) -> Image.Image:
    span = math.sqrt(image.width * image.height) * coverage * rng.uniform(0.65, 1.6)
    # Half of the crops keep the file's own pixels, with their grain and compression marks.
    span = min(side if rng.random() < 0.5 and span < 2 * side else round(span), *image.size)
    left, top = rng.randint(0, image.width - span), rng.randint(0, image.height - span)
    cover = image.resize((side, side), Image.Resampling.BICUBIC, box=(left, top, left + span, top + span))
    if rng.random() < 0.75:
        cover = cover.transpose(rng.choice(list(Image.Transpose)))
    if rng.random() < 0.3:
        cover = Image.merge("RGB", rng.sample(cover.split(), 3))
    for enhancer in (ImageEnhance.Color, ImageEnhance.Contrast, ImageEnhance.Brightness):
        if rng.random() < 0.2:
            cover = enhancer(cover).enhance(rng.uniform(0.6, 1.5))
    return cover


class Covers(Dataset[Tensor]):
    """Item ``i`` is a whole ``(batch, 3, side, side)`` batch of bytes that depends only on the seed and ``i``.

    A cover spans about ``coverage`` of its image's side, and each batch takes one of ``sides``.
    """

    def __init__(self, paths: Sequence[Path], batch_size: int, sides: Sequence[int], coverage: float, seed: int):
        self.paths, self.batch_size, self.sides, self.coverage, self.seed = paths, batch_size, sides, coverage, seed

    def __getitem__(self, index: int) -> Tensor:
        rng = random.Random(f"covers {self.seed} {index}")
        side = rng.choice(self.sides)
        covers = [
            draw_cover(side, rng)
            if rng.random() < DRAWN_SHARE
            else _crop(_load(rng.choice(self.paths)), side, self.coverage, rng)
            for _ in range(self.batch_size)
        ]
        return torch.from_numpy(np.array(covers)).permute(0, 3, 1, 2)
