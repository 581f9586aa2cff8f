"""JPEG, with the extra pictures that phones and cameras append to it."""

import re
import struct
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import Image

from .base import EXTRAS_NOTE, REMOTE_MANIFEST, ImageFile, exif_orientation, narrow, read_exactly, widen

SIGNATURE = b"\xff\xd8\xff"
_START, _END = b"\xff\xd8", b"\xff\xd9"
_SCAN, _APP0, _APP1, _APP2, _APP11, _APP14, _COMMENT = 0xDA, 0xE0, 0xE1, 0xE2, 0xEB, 0xEE, 0xFE
_FRAME_HEADERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PROFILE = b"ICC_PROFILE\0"
_LOSSLESS_FRAME = 0xC3
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")  # the others occur inside coded data

# The Multi-Picture Format (CIPA DC-007) indexes the appended pictures, 16 bytes each.
_INDEX_PREFIX = 8  # marker, length and "MPF\0"; offsets count from here
_INDEX_TAG = 0xB002
_PREVIEW_CLASS = 1
_AUXILIARY = re.compile(rb"hdrgm|HDRGainMap|urn:iso:std:iso:ts:21496|urn:com:apple:photo")
_CAMERA_TRAILER_BYTES = 4096  # more than this after the last picture is a video or another picture


def _segments(stream: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """The marker and whole bytes of each segment before the first scan."""
    stream.seek(len(_START))
    while True:
        if read_exactly(stream, 1) != b"\xff":
            continue
        while (marker := read_exactly(stream, 1)[0]) == 0xFF:
            pass
        if marker == _SCAN:
            return
        length = read_exactly(stream, 2)
        yield marker, bytes([0xFF, marker]) + length + read_exactly(stream, max(0, int.from_bytes(length) - 2))


def _find_end(content: bytes) -> int:
    """Where the first picture ends. libjpeg would fill the rest of a truncated one with grey."""
    position = len(_START)
    while match := _MARKER.search(content, position):
        position = match.end()
        if match[0] == _END:
            return position
        position += int.from_bytes(content[position : position + 2])
    raise EOFError("it ends before its last row")


class _PictureIndex:
    """A file's multi-picture segment, and the pictures that it lists after the first."""

    def __init__(self, segment: bytes, content: bytes) -> None:
        directory = Image.Exif()
        directory.load(segment[_INDEX_PREFIX:])
        self._table = directory.get(_INDEX_TAG, b"")
        self._entry = struct.Struct(f"{directory.endian}IIII")
        self.segment = segment
        origin = content.index(segment) + _INDEX_PREFIX
        listed = [
            (attributes >> 16 & 0xFF == _PREVIEW_CLASS, content[origin + offset : origin + offset + size])
            for attributes, size, offset, _ in self._entry.iter_unpack(self._table[self._entry.size :])
        ]
        # Editors often keep the index and drop the pictures.
        present = [picture for preview, picture in listed if not preview and picture.startswith(_START)]
        auxiliary = [picture for picture in present if _AUXILIARY.search(picture)]
        self.more_frames = len(present) - len(auxiliary)
        # A gain map or a matte only modifies the first picture. A preview is an unmarked copy of it.
        self.kept = auxiliary if len(auxiliary) == len(listed) else []

    def moved(self, position: int, first_size: int) -> bytes:
        """The segment for its place in a file whose first picture has a new size."""
        table, end = b"", 0
        sizes = [first_size, *map(len, self.kept)]
        for size, (attributes, _, _, links) in zip(sizes, self._entry.iter_unpack(self._table), strict=True):
            table += self._entry.pack(attributes, size, end and end - position - _INDEX_PREFIX, links)
            end += size
        return self.segment.replace(self._table, table)


class JpegFile(ImageFile):
    format = "JPEG"

    def _read_header(self) -> None:
        self._metadata: list[bytes] = []
        index = None
        for marker, segment in _segments(self._stream):
            body = segment[4:]
            if marker in _FRAME_HEADERS:
                self._bits, height, width, channels = struct.unpack_from(">BHHB", body)
                self._set_size(width, height)
                self.cmyk, self.lossy = channels == 4, marker != _LOSSLESS_FRAME
            elif marker == _APP11 and body.startswith(b"JP") and (self.signed or b"c2pa" in body):
                self.signed = True
            elif marker == _APP2 and body.startswith(b"MPF\0"):
                index = segment
            elif marker == _APP14 and body.startswith(b"Adobe"):
                continue  # it names the old colour transform
            elif _APP0 <= marker <= _COMMENT:
                self._metadata.append(segment)
                self.signed |= marker == _APP1 and REMOTE_MANIFEST in body
                if marker == _APP1 and body.startswith(b"Exif\0\0"):
                    self.orientation = exif_orientation(body)
                elif marker == _APP2 and body.startswith(_PROFILE):
                    self.profile = (self.profile or b"") + body[len(_PROFILE) + 2 :]
        if not hasattr(self, "width"):
            raise ValueError("it has no frame header")
        content = self._content()
        trailing = len(content) - _find_end(content)
        self._index = _PictureIndex(index, content) if index else None
        if self._index:
            self.frames += self._index.more_frames
            trailing -= sum(map(len, self._index.kept))
        if trailing > _CAMERA_TRAILER_BYTES:
            self.notes.append(EXTRAS_NOTE)

    def _decode(self) -> np.ndarray:
        # CMYK JPEG stores its inks inverted already.
        return widen(imagecodecs.jpeg8_decode(self._content(), outcolorspace="CMYK" if self.cmyk else None), self._bits)

    def _encode(self, pixels: np.ndarray, stream: BinaryIO, quality: int) -> None:
        inks = "CMYK" if self.cmyk else None
        coded = imagecodecs.jpeg8_encode(
            narrow(pixels, self._bits),
            quality,
            colorspace=inks,
            outcolorspace=inks,
            subsampling="444",
            bitspersample=self._bits,
            lossless=not self.lossy,
        )
        marker, first = next(_segments(BytesIO(coded)))
        parts = [_START, *self._metadata, memoryview(coded)[len(_START) + (len(first) if marker == _APP0 else 0) :]]
        if self._index and self._index.kept:
            size = sum(map(len, parts)) + len(self._index.segment)
            parts.insert(-1, self._index.moved(sum(map(len, parts[:-1])), size))
            parts += self._index.kept
        stream.writelines(parts)  # type: ignore[arg-type]
