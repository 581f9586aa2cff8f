"""The frame: a payload and how it was marked, encrypted and authenticated under the key."""

import hmac
import re
from dataclasses import dataclass
from enum import IntEnum
from uuid import UUID

from ..errors import PayloadError
from ..keys import Key
from . import LABEL

PayloadLike = str | bytes | UUID

CAPACITIES = (8, 16, 32)  # payload bytes of each length class; a smaller class has a stronger code
TAG_BYTES, NONCE_BYTES = 6, 3
OVERHEAD = TAG_BYTES + NONCE_BYTES + 1
LEVELS = 16
_CANONICAL_UUID = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Kind(IntEnum):
    BYTES = 0
    TEXT = 1
    UUID = 2
    UPPER_UUID = 3  # a UUID's string in capitals, which comes back in capitals


@dataclass(frozen=True)
class Payload:
    data: bytes
    kind: Kind

    @property
    def uuid(self) -> UUID | None:
        return UUID(bytes=self.data) if self.kind >= Kind.UUID else None

    @property
    def text(self) -> str | None:
        if self.kind >= Kind.UUID:
            return str(self.uuid).upper() if self.kind == Kind.UPPER_UUID else str(self.uuid)
        return self.data.decode() if self.kind == Kind.TEXT else None


def pack_payload(payload: PayloadLike) -> Payload:
    """Check a payload and turn it into bytes. It is never cut short."""
    if isinstance(payload, UUID):
        return Payload(payload.bytes, Kind.UUID)
    if isinstance(payload, str):
        if _CANONICAL_UUID.fullmatch(payload.lower()) and payload in (payload.lower(), payload.upper()):
            return Payload(UUID(payload).bytes, Kind.UUID if payload == payload.lower() else Kind.UPPER_UUID)
        try:
            packed = Payload(payload.encode(), Kind.TEXT)
        except UnicodeEncodeError:
            raise PayloadError("The payload is not valid Unicode text. Pass it as bytes.") from None
    elif isinstance(payload, bytes | bytearray):
        packed = Payload(bytes(payload), Kind.BYTES)
    else:
        raise PayloadError(f"A payload is text, bytes or a UUID, not {type(payload).__name__}.")
    if len(packed.data) > CAPACITIES[-1]:
        raise PayloadError(
            f"The payload takes {len(packed.data)} bytes and the limit is {CAPACITIES[-1]}. "
            "Mark an id, and keep the rest in your own records."
        )
    return packed


@dataclass(frozen=True)
class Frame:
    """Everything that removal needs to make the same residual again."""

    payload: Payload
    nonce: bytes
    level: int
    luma_only: bool

    def seal(self, key: Key, embedder_id: bytes) -> bytes:
        """The tag, then the rest masked by a stream that the tag selects."""
        data = self.payload.data
        capacity = next(size for size in CAPACITIES if len(data) <= size)
        short = len(data) < capacity
        header = self.payload.kind << 6 | short << 5 | self.luma_only << 4 | self.level
        padded = data.ljust(capacity - 1, b"\0") + bytes([len(data)]) if short else data
        body = bytes([header]) + self.nonce + padded
        tag = _tag(key, embedder_id, body)
        return tag + _mask(key, tag, body)

    @classmethod
    def open(cls, sealed: bytes, key: Key, embedder_id: bytes) -> "Frame | None":
        """The frame, or ``None`` unless this key sealed it for this embedder."""
        tag = sealed[:TAG_BYTES]
        body = _mask(key, tag, sealed[TAG_BYTES:])
        if not hmac.compare_digest(tag, _tag(key, embedder_id, body)):
            return None
        header, nonce, padded = body[0], body[1 : 1 + NONCE_BYTES], body[1 + NONCE_BYTES :]
        data = padded[: padded[-1]] if header >> 5 & 1 else padded
        return cls(Payload(data, Kind(header >> 6)), nonce, header % LEVELS, bool(header >> 4 & 1))


def _tag(key: Key, embedder_id: bytes, body: bytes) -> bytes:
    return key.stream(TAG_BYTES, LABEL, "tag", embedder_id, body)


def _mask(key: Key, tag: bytes, body: bytes) -> bytes:
    stream = key.stream(len(body), LABEL, "mask", bytes([len(body)]), tag)
    return (int.from_bytes(body) ^ int.from_bytes(stream)).to_bytes(len(body))
