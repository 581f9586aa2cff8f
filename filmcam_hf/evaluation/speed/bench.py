"""What every part of the benchmark works with."""

import platform
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageOps

from ...keys import Key
from ...models.filmcam import fast_dtype
from ...watermarker import Watermarker
from ..output import Results
from ..samples import ImageSets, Settings, load_cover, random_key

PAYLOAD = "sixteen letters!"
_SAMPLES = ("astronaut", "coffee", "chelsea", "rocket")  # installed with scikit-image


def load_pictures(folder: Path | None, limit: int) -> list[Image.Image]:
    if folder is not None:
        return [load_cover(path) for path in ImageSets(folder, Settings(limit=limit)).all_paths[:limit]]
    import skimage.data

    return [Image.fromarray(getattr(skimage.data, name)()) for name in _SAMPLES[:limit]]


@dataclass
class Bench:
    marker: Watermarker
    pictures: Sequence[Image.Image]
    rounds: int
    batch: int  # pictures of a batch, and frames of a clip
    files: int  # for the command line's long run
    model: str | None = None  # from which another process loads the same marker
    key: Key = field(default_factory=lambda: random_key(Settings().rng("benchmark")))
    _serials: Iterator[int] = field(default_factory=count)

    @property
    def device(self) -> torch.device:
        return self.marker.model.device

    def covers(self, side: int, number: int | None = None) -> list[Image.Image]:
        """Squares of the pictures: one of each, or ``number`` in rotation."""
        squares = [ImageOps.fit(picture, (side, side)) for picture in self.pictures[:number]]
        return [squares[index % len(squares)] for index in range(number or len(squares))]

    def embed(self, images: Any) -> Any:
        return self.marker.embed(images, self.key, PAYLOAD)

    def embed_anew(self, images: Any) -> Any:
        """With a payload never used before, so that no cache can know the answer."""
        return self.marker.embed(images, self.key, f"{next(self._serials):016}")

    def decode(self, images: Any) -> Any:
        return self.marker.decode(images, self.key)

    def remove(self, images: Any) -> Any:
        return self.marker.remove(images, self.key)

    def is_marked(self, images: Any) -> bool:
        return all(result.status == "verified" for result in _listed(self.decode(images)))

    def is_clean(self, images: Any) -> bool:
        return found_nothing(self.decode(images))

    def describe(self) -> Results:
        device = self.device
        return {
            "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
            "processor": torch.cpu.get_capabilities().get("cpu_name") or platform.machine(),
            "threads": torch.get_num_threads(),
            "extractor_dtype": str(fast_dtype(device)).removeprefix("torch."),
            "torch": str(torch.__version__),
            "pictures": len(self.pictures),
            "batch": self.batch,
            "files": self.files,
        }


def _listed(results: Any) -> list[Any]:
    return results if isinstance(results, list) else [results]


def found_payload(results: Any) -> bool:
    return all(result.text == PAYLOAD for result in _listed(results))


def found_nothing(results: Any) -> bool:
    return not any(_listed(results))
