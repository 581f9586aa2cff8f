"""GIF and BMP, in which a copy of a marked picture may turn up. They are read and never written."""

from typing import BinaryIO, NoReturn

import numpy as np
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile

from .base import ImageFile, ImageFileError

SIGNATURES = (b"GIF87a", b"GIF89a", b"BM")


class ReadOnlyFile(ImageFile):
    def _read_header(self) -> None:
        reader = BmpImageFile if self._stream.read(2) == b"BM" else GifImageFile
        self._stream.seek(0)
        self._image = reader(self._stream)
        self._set_size(*self._image.size)
        self.format, self.frames = reader.format, getattr(self._image, "n_frames", 1)

    def _decode(self) -> np.ndarray:
        return np.array(self._image.convert("RGB"))

    def _refuse(self) -> NoReturn:
        raise ImageFileError(f"{self.format} files are decoded, but not rewritten. Convert this one to PNG.")

    def check_rewritable(self, *, drop_c2pa: bool = False) -> None:
        super().check_rewritable(drop_c2pa=drop_c2pa)
        self._refuse()

    def _encode(self, pixels: np.ndarray, stream: BinaryIO, quality: int) -> None:
        self._refuse()
