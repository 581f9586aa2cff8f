"""What `Watermarker.decode` returns."""

from dataclasses import dataclass
from typing import Literal
from uuid import UUID

Status = Literal["verified", "damaged", "transplanted", "none"]


@dataclass(frozen=True)
class Location:
    """How the image that was read lies relative to the image that was marked."""

    zoom: float  # above 1 after a crop, below 1 inside a border; a plain resize leaves it at 1
    stretch: float  # longer axis over shorter axis
    rotation: float  # degrees anticlockwise, after any mirroring
    mirrored: bool


@dataclass(frozen=True)
class DecodeResult:
    """The verdict on one image. It is true when the mark was detected."""

    status: Status = "none"
    p_value: float = 1.0  # bound on the chance of evidence this strong from an unmarked image or a wrong key
    payload: bytes | None = None  # only when verified, like `text` and `uuid`
    text: str | None = None
    uuid: UUID | None = None
    key_fingerprint: str | None = None  # which key's mark was found
    binding: Literal["confirmed", "unjudged"] | None = None  # whether a verified mark is known to belong here
    snr: float | None = None  # signal-to-noise ratio over all code symbols, when the tag held
    location: Location | None = None

    @property
    def detected(self) -> bool:
        return self.status in ("verified", "damaged")

    def __bool__(self) -> bool:
        return self.detected
