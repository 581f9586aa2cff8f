"""PNG, at any depth. Pillow would cut 16-bit colour to 8 bits."""

import os
import struct
from typing import BinaryIO

import imagecodecs
import numpy as np

from .base import PALETTE_NOTE, REMOTE_MANIFEST, ImageFile, exif_orientation, read_exactly

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER_BYTES = 33  # the signature and IHDR
_PALETTE_TYPE = 3
_MANIFEST = b"caBX"
# Chunks that hold the old pixels, or describe how those were coded.
_REPLACED = {b"IDAT", b"fdAT", b"fcTL", b"iDOT", b"PLTE", b"tRNS", b"hIST", b"sBIT", b"acTL", b"dSIG", _MANIFEST}


class PngFile(ImageFile):
    format = "PNG"

    def _read_header(self) -> None:
        stream = self._stream
        width, height, depth, colour_type = struct.unpack_from(">IIBB", read_exactly(stream, _HEADER_BYTES), 16)
        self._set_size(width, height)
        expanded = depth < 8 or colour_type == _PALETTE_TYPE
        if expanded:
            self.notes.append(PALETTE_NOTE)
        self._before: list[bytes] = []
        self._after: list[bytes] = []
        kept, kind = self._before, b""
        while kind != b"IEND":
            head = read_exactly(stream, 8)
            length, kind = struct.unpack(">I4s", head)
            if kind == b"IDAT":
                kept = self._after
            self.frames += kind == b"fcTL" and kept is self._after  # one before IDAT describes the first picture
            self.signed |= kind == _MANIFEST
            if kind in _REPLACED or (kind == b"bKGD" and expanded):
                stream.seek(length + 4, os.SEEK_CUR)
                continue
            body = read_exactly(stream, length + 4)
            kept.append(head + body)
            self.signed |= body.startswith(b"XML:com.adobe.xmp\0") and REMOTE_MANIFEST in body
            if kind == b"eXIf":
                self.orientation = exif_orientation(body[:-4])

    def _decode(self) -> np.ndarray:
        return imagecodecs.png_decode(self._content())

    def _encode(self, pixels: np.ndarray, stream: BinaryIO, quality: int) -> None:
        # The mark leaves no long repeats to search for, so run lengths compress as well as zlib's default, much faster.
        options = imagecodecs.PNG
        coded = memoryview(
            imagecodecs.png_encode(pixels, 1, strategy=options.STRATEGY.RLE, filter=options.FILTER.PAETH)
        )
        stream.writelines([coded[:_HEADER_BYTES], *self._before, coded[_HEADER_BYTES:-12], *self._after])
