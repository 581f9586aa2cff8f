"""What `Watermarker` needs from an architecture."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from torch import Tensor
from transformers import PreTrainedModel

from ..errors import CheckpointError
from ..format.frame import Payload
from ..keys import Key
from ..models import FilmCamModel, FilmCamPaperModel
from ..reading.result import DecodeResult
from .compact import CompactScheme
from .paper import PaperScheme


class Scheme(Protocol):
    """The three verbs on checked ``(batch, height, width, 1 or 3)`` pixels that lie on the model's device.

    Pixels are uint8, uint16, or floats in [0, 1]. They are never written to, and come back in the same dtype.
    """

    def embed(self, pixels: Tensor, key: Key, payloads: Sequence[Payload], strength: str) -> Tensor: ...

    def embed_clip(self, pixels: Tensor, key: Key, payload: Payload, strength: str) -> Tensor: ...

    def decode(self, pixels: Tensor, keys: Sequence[Key]) -> list[DecodeResult]: ...

    def remove(self, pixels: Tensor, key: Key) -> Tensor: ...

    def soft_symbols(self, pixels: Tensor, key: Key) -> tuple[np.ndarray, np.ndarray | None]:
        """One image's raw symbols before error correction, and the true ones (+1, -1) if its frame authenticates."""
        ...


def scheme_for(model: PreTrainedModel) -> Scheme:
    if isinstance(model, FilmCamModel):
        return CompactScheme(model)
    if isinstance(model, FilmCamPaperModel):
        return PaperScheme(model)
    raise CheckpointError(f"A {type(model).__name__} is not a whole watermark model.")
