"""WebP, lossy or lossless."""

import os
import struct
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import Image
from PIL.WebPImagePlugin import WebPImageFile

from ..quality import save_options
from .base import REMOTE_MANIFEST, ImageFile, exif_orientation

# Without loss, "quality" is effort. More of it buys little on a marked picture.
_LOSSLESS = {"lossless": True, "quality": 25, "method": 1, "exact": True}


class WebpFile(ImageFile):
    format = "WEBP"

    def _read_header(self) -> None:
        header = WebPImageFile(self._stream)
        self._set_size(*header.size)
        self.frames, self.profile = header.n_frames, header.info.get("icc_profile")
        self._metadata = {name: header.info[name] for name in ("icc_profile", "exif", "xmp") if name in header.info}
        self.orientation = exif_orientation(header.info.get("exif"))
        kinds = set()
        self._stream.seek(12)
        while len(head := self._stream.read(8)) == 8:
            kind, length = struct.unpack("<4sI", head)
            kinds.add(kind)
            self._stream.seek(length + length % 2, os.SEEK_CUR)
        self.lossy, self._animated = b"VP8 " in kinds, b"ANIM" in kinds
        self.signed = b"C2PA" in kinds or REMOTE_MANIFEST in header.info.get("xmp", b"")

    def _decode(self) -> np.ndarray:
        if self._animated:
            self._stream.seek(0)
            return np.array(WebPImageFile(self._stream))
        return imagecodecs.webp_decode(self._content())  # Pillow's decoder holds four copies

    def _encode(self, pixels: np.ndarray, stream: BinaryIO, quality: int) -> None:
        options = save_options(self.format, quality) if self.lossy else _LOSSLESS
        Image.fromarray(pixels).save(stream, self.format, **options, **self._metadata)
