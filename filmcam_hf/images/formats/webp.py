"""WebP, lossy or lossless."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import Image
from PIL.WebPImagePlugin import WebPImageFile

from ..quality import NO_LOSS
from .base import REMOTE_MANIFEST, ImageFile, exif_orientation

# Without loss, "quality" is effort. More of it buys little on a marked picture.
_LOSSLESS = {"lossless": True, "quality": 25, "method": 1, "exact": True}
_HEADER_BYTES = 12  # "RIFF", the length of the rest, and "WEBP"
_LOSSY_COLOUR, _MANIFEST = b"VP8 ", b"C2PA"


def _chunks(content: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """The kind and whole bytes of each chunk."""
    position, end = _HEADER_BYTES, 8 + int.from_bytes(content[4:8], "little")
    while position + 8 <= end:
        kind, length = struct.unpack_from("<4sI", content, position)
        start, position = position, position + 8 + length + length % 2
        yield kind, memoryview(content)[start:position]


class WebpFile(ImageFile):
    format = "WEBP"
    can_turn_lossless = True

    def _read_header(self) -> None:
        header = WebPImageFile(self._stream)
        self._set_size(*header.size)
        self.frames, self.profile = header.n_frames, header.info.get("icc_profile")
        self._metadata = {name: header.info[name] for name in ("icc_profile", "exif", "xmp") if name in header.info}
        self.orientation = exif_orientation(header.info.get("exif"))
        kinds = {kind for kind, _ in _chunks(self._content())}
        self.lossy, self._animated = _LOSSY_COLOUR in kinds, b"ANIM" in kinds
        self.signed = _MANIFEST in kinds or REMOTE_MANIFEST in header.info.get("xmp", b"")

    def _decode(self) -> np.ndarray:
        if self._animated:
            self._stream.seek(0)
            return np.array(WebPImageFile(self._stream))
        return imagecodecs.webp_decode(self._content())  # Pillow's decoder holds four copies

    def _encode(self, pixels: np.ndarray, stream: BinaryIO, quality: int) -> None:
        if not self.lossy or quality == NO_LOSS:
            Image.fromarray(pixels).save(stream, self.format, **_LOSSLESS, **self._metadata)
            return
        # Pillow's encoder holds two more copies. Alpha and metadata have chunks of their own, which stay as they are.
        coded = bytes(imagecodecs.webp_encode(np.ascontiguousarray(pixels[..., :3]), quality, lossless=False))
        colour = dict(_chunks(coded))[_LOSSY_COLOUR]
        kept = (chunk for chunk in _chunks(self._content()) if chunk[0] != _MANIFEST)
        body = b"".join([b"WEBP", *(colour if kind == _LOSSY_COLOUR else whole for kind, whole in kept)])
        stream.writelines([b"RIFF", len(body).to_bytes(4, "little"), body])
