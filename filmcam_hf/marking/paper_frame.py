"""The short frame that fits the paper's raw bits: a tag, a header and the payload, then parity."""

import hmac
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import CheckpointError, PayloadError
from ..format import LABEL
from ..format.frame import CAPACITIES, Kind, Payload
from ..keys import Key
from . import paper_code

TAG_BYTES = 4  # the default's is longer because its reader tries many candidates. This one tries one for each key
OVERHEAD = TAG_BYTES + 1
MIN_BITS = 64  # at least a quarter are parity, which leaves one byte of payload
LEVELS = 32  # five bits of the header


@dataclass(frozen=True)
class ShortFrame:
    payload: Payload
    level: int


def _masked(key: Key, tag: bytes, body: bytes) -> bytes:
    """Besides hiding the payload, this makes the bits as evenly random as those that the networks trained on."""
    return bytes(a ^ b for a, b in zip(body, key.stream(len(body), LABEL, "paper mask", tag), strict=True))


def _tag(key: Key, body: bytes) -> bytes:
    return key.stream(TAG_BYTES, LABEL, "paper tag", body)


class Framing:
    """Between frames and messages of ``length`` bits."""

    def __init__(self, length: int) -> None:
        if length < MIN_BITS:
            raise CheckpointError(
                f"This checkpoint carries {length} bits, and a payload with its tag and error-correcting code needs "
                f"{MIN_BITS}. Use the model's own embed, extract and remove on raw bits, or train with more bits."
            )
        self.length = length
        self.capacity = min(3 * length // 32 - OVERHEAD, CAPACITIES[-1])

    def seal(self, frame: ShortFrame, key: Key) -> paper_code.Bits:
        data = frame.payload.data
        if len(data) > self.capacity:
            raise PayloadError(
                f"The payload takes {len(data)} bytes, and this checkpoint's {self.length} bits hold {self.capacity}. "
                "Give a shorter one. Without a payload, a picture's id is marked, which takes 16."
            )
        short = len(data) < self.capacity
        body = bytes([frame.payload.kind << 6 | short << 5 | frame.level]) + data
        body += bytes([len(data)]) * (self.capacity - len(data))
        tag = _tag(key, body)
        return paper_code.encode(tag + _masked(key, tag, body), self.length)

    def open(self, logits: NDArray[np.floating], key: Key) -> ShortFrame | None:
        """The frame, or ``None`` unless this key sealed it."""
        sealed = paper_code.decode(logits, OVERHEAD + self.capacity)
        tag = sealed[:TAG_BYTES]
        body = _masked(key, tag, sealed[TAG_BYTES:])
        if not hmac.compare_digest(tag, _tag(key, body)):
            return None
        header, data = body[0], body[1:]
        return ShortFrame(Payload(data[: data[-1]] if header & LEVELS else data, Kind(header >> 6)), header % LEVELS)
