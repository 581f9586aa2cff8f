"""Many different images under one key, as someone who collects a generator's output would hold."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from PIL import Image, ImageOps
from torch import Tensor

from ...format.maps import TILE
from ...images.resample import to_canvas
from ...keys import KEY_BYTES, Key
from ...models.features import to_opponent
from ...watermarker import Watermarker
from ..internals import Internals
from ..metrics import difference
from ..samples import ImageSets, load_cover
from .adversary import Target, tile_spectrum

SIDE = 2 * TILE  # a common size for generated images, and square, so that the canvas is exactly one tile


def varied_covers(paths: Sequence[Path], count: int, rng: random.Random) -> Iterator[Image.Image]:
    """``count`` random square crops, shared out among the images."""
    for index, path in enumerate(paths[:count]):
        image = load_cover(path)
        for _ in range(index, count, len(paths)):
            side = min(image.size) * rng.uniform(0.6, 1.0)
            left, top = (rng.uniform(0, length - side) for length in image.size)
            cover = image.resize((SIDE, SIDE), Image.Resampling.BICUBIC, (left, top, left + side, top + side))
            yield ImageOps.mirror(cover) if rng.random() < 0.5 else cover


@dataclass(frozen=True, repr=False)
class Gallery:
    """One key and one payload for all, which is the collector's best case."""

    secret: bytes
    payload: bytes
    mean_residual: Tensor  # (3, TILE, TILE), from the true covers, which a real collector would not have
    spectra: list[Tensor]  # of each marked image's evidence

    @classmethod
    def collect(cls, marker: Watermarker, sets: ImageSets, count: int) -> "Gallery":
        settings, rng = sets.settings, sets.settings.rng("gallery")
        secret, payload = rng.randbytes(KEY_BYTES), rng.randbytes(settings.payload_bytes)
        total, spectra = torch.zeros(1, SIDE, SIDE, 3), []
        for cover in varied_covers(sets.all_paths, count, rng):
            marked = marker.embed(cover, Key(secret), payload, strength=settings.strength)
            total += torch.from_numpy(difference(marked, cover))
            spectra.append(tile_spectrum(Target(marked, Internals.of(marker)).view.quick))
        rng.shuffle(spectra)  # so that the first few are not crops of one picture
        return cls(secret, payload, to_opponent(to_canvas(total / (255 * count), (TILE, TILE)))[0], spectra)
