"""What one decode says about an image whose mark is known, and the sum of many such readings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from ..models import FilmCamModel
from ..watermarker import Watermarker
from .internals import Internals
from .metrics import channel, interval, mean_of, median_of
from .samples import Sample


@dataclass(frozen=True)
class Reading:
    status: str = "none"
    exact: bool = False
    bit_accuracy: float | None = None
    snr: float | None = None
    capacity_bits: float | None = None

    @property
    def detected(self) -> bool:
        return self.status in ("verified", "damaged")


class Probe:
    """A sample, its marked image, and the true code symbols, which come from that untouched image."""

    def __init__(self, marker: Watermarker, sample: Sample, marked: Image.Image) -> None:
        self.marker, self.sample, self.marked = marker, sample, marked
        self.internals = Internals.of(marker) if isinstance(marker.model, FilmCamModel) else None
        self.truth = marker.soft_symbols(marked, sample.key)[1]
        self._readings: dict[tuple[int, int], Reading] = {}

    @classmethod
    def mark(cls, marker: Watermarker, sample: Sample, strength: str) -> "Probe":
        return cls(marker, sample, marker.embed(sample.cover, sample.key, sample.payload, strength=strength))

    def read(self, image: Image.Image) -> Reading:
        """Edits that give the same pixels share one decode."""
        identity = (image.width, hash(image.tobytes()))
        if identity not in self._readings:
            self._readings[identity] = self._decode(image)
        return self._readings[identity]

    def _decode(self, image: Image.Image) -> Reading:
        key = self.sample.key
        soft: np.ndarray | None
        if self.internals is None:
            result, soft = self.marker.decode(image, key), self.marker.soft_symbols(image, key)[0]
        else:
            result, soft = self.internals.decode(image, key)
        raw = {} if self.truth is None else channel(np.zeros(len(self.truth)) if soft is None else soft, self.truth)
        return Reading(result.status, result.payload == self.sample.payload, **raw)


def tally(readings: Sequence[Reading]) -> dict[str, Any]:
    exact, detected = sum(each.exact for each in readings), sum(each.detected for each in readings)
    return {
        "trials": len(readings),
        "exact": exact,
        "exact_interval": interval(exact, len(readings)),
        "detected": detected,
        "detected_interval": interval(detected, len(readings)),
        "transplanted": sum(each.status == "transplanted" for each in readings),
        "wrong_payloads": sum(each.status == "verified" and not each.exact for each in readings),
        "bit_accuracy": mean_of(each.bit_accuracy for each in readings),
        "snr_median": median_of(each.snr for each in readings),
        "capacity_bits_median": median_of(each.capacity_bits for each in readings),
    }
