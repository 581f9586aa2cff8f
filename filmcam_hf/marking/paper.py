"""The three verbs for the paper's architecture. Its networks carry raw bits, and a short frame vouches for them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..errors import EmbeddingError, MarkNotFoundError, RemovalError
from ..format import LABEL
from ..format.frame import Payload
from ..images.resample import full_scale
from ..keys import Key
from ..models import FilmCamPaperModel
from ..reading.result import DecodeResult
from .paper_code import to_bits
from .paper_frame import TAG_BYTES, Framing, ShortFrame
from .strength import preset_offset

NOMINAL_LEVEL = 12  # the residual as trained; levels are a decibel apart
BOOSTS = (0, 2, 4, 6)  # decibels tried in turn until the mark reads back. More would be plain to see


def _alpha(frame: ShortFrame) -> float:
    return 10 ** ((frame.level - NOMINAL_LEVEL) / 20)


def _images(pixels: Tensor) -> Tensor:
    return (pixels.float() / full_scale(pixels.dtype)).permute(0, 3, 1, 2).expand(-1, 3, -1, -1)


def _moved(pixels: Tensor, change: Tensor) -> Tensor:
    """Add a change of `_images`, in whole 8-bit levels, which survive a later conversion to 8 bits."""
    if pixels.shape[3] == 1:
        change = change.mean(1, keepdim=True)
    white = full_scale(pixels.dtype)
    change = change.permute(0, 2, 3, 1).mul_(255).round_().mul_(white / 255)
    return change.add_(pixels.float()).clamp_(0, white).to(pixels.dtype).contiguous()


class PaperScheme:
    """It takes one image at a time, since composing in logit space needs each as floats at its full size."""

    def __init__(self, model: FilmCamPaperModel) -> None:
        self.model, self.framing = model, Framing(model.config.message_bits)

    def _key_bits(self, key: Key) -> Tensor:
        count = self.model.config.key_bits
        return torch.from_numpy(to_bits(key.stream(-(-count // 8), LABEL, "paper key bits"))[:count])

    def _message(self, frame: ShortFrame, key: Key) -> Tensor:
        return torch.from_numpy(self.framing.seal(frame, key))

    def _logits(self, image: Tensor, keys: Sequence[Key]) -> np.ndarray:
        extractor = self.model.extractor
        features = extractor.features(self.model.canvas(_images(image)))
        return (
            extractor.read(features, torch.stack([self._key_bits(key) for key in keys]).to(image.device)).cpu().numpy()
        )

    def _read(self, image: Tensor, key: Key) -> ShortFrame | None:
        return self.framing.open(self._logits(image, [key])[0], key)

    def _verdict(self, image: Tensor, keys: Sequence[Key]) -> DecodeResult:
        for key, logits in zip(keys, self._logits(image, keys), strict=True):
            if frame := self.framing.open(logits, key):
                found, p_value = frame.payload, len(keys) / 256**TAG_BYTES
                return DecodeResult(
                    "verified", p_value, found.data, found.text, found.uuid, key.fingerprint, "unjudged"
                )
        return DecodeResult()

    def decode(self, pixels: Tensor, keys: Sequence[Key]) -> list[DecodeResult]:
        return [self._verdict(image, keys) for image in pixels.split(1)]

    def soft_symbols(self, pixels: Tensor, key: Key) -> tuple[np.ndarray, np.ndarray | None]:
        (logits,) = self._logits(pixels, [key])
        frame = self.framing.open(logits, key)
        return logits, 2.0 * self.framing.seal(frame, key) - 1 if frame else None

    def embed(self, pixels: Tensor, key: Key, payloads: Sequence[Payload], strength: str) -> Tensor:
        pairs = zip(pixels.split(1), payloads, strict=True)
        return torch.cat([self.embed_clip(image, key, payload, strength) for image, payload in pairs])

    def embed_clip(self, pixels: Tensor, key: Key, payload: Payload, strength: str) -> Tensor:
        """At the first level at which every frame reads back."""
        level = NOMINAL_LEVEL + round(preset_offset(strength))
        covers = [self._without(image, key, self._read(image, key)) for image in pixels.split(1)]
        for boost in BOOSTS:
            frame = ShortFrame(payload, level + boost)
            marked = [self._with(cover, key, frame) for cover in covers]
            if all(self._read(image, key) == frame for image in marked):
                return torch.cat(marked)
        raise EmbeddingError(
            f"The payload does not read back from this image, even {BOOSTS[-1]} dB stronger. "
            "The checkpoint needs more training, or training on images like this one."
        )

    def _with(self, pixels: Tensor, key: Key, frame: ShortFrame) -> Tensor:
        images = _images(pixels)
        marked = self.model.embed(images, self._message(frame, key), self._key_bits(key), _alpha(frame))
        return _moved(pixels, marked - images)

    def _without(self, pixels: Tensor, key: Key, frame: ShortFrame | None) -> Tensor:
        if frame is None:
            return pixels
        images = _images(pixels)
        restored = self.model.remove(images, self._key_bits(key), self._message(frame, key), _alpha(frame))
        return _moved(pixels, restored - images)

    def remove(self, pixels: Tensor, key: Key) -> Tensor:
        restored = []
        for image in pixels.split(1):
            if (frame := self._read(image, key)) is None:
                raise MarkNotFoundError("An image has no verified mark under this key.")
            restored.append(self._without(image, key, frame))
            if self._read(restored[-1], key):
                raise RemovalError("A mark of this key still verifies after removal.")
        return torch.cat(restored)
