"""HEIC, through the optional ``pillow-heif``."""

from typing import BinaryIO

import numpy as np

from ..quality import NO_LOSS, save_options
from .base import EXTRAS_NOTE, REMOTE_MANIFEST, ImageFile, ImageFileError, narrow, widen
from .boxes import has_manifest

BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"}
_IDENTITY_MATRIX = 0
_EXTRAS = ("depth_images", "aux")
_NCLX = ("color_primaries", "transfer_characteristics", "matrix_coefficients", "full_range_flag")


class HeifFile(ImageFile):
    format = "HEIF"
    can_turn_lossless = True

    def _read_header(self) -> None:
        try:
            import pillow_heif
        except ModuleNotFoundError:
            raise ImageFileError("HEIC files need the 'heic' extra: pip install pillow-heif") from None
        content = self._content()
        file = pillow_heif.open_heif(content, convert_hdr_to_8bit=False, hdr_to_16bit=False)
        self._set_size(*file.size)
        self.frames, self.profile = len(file), file.info.get("icc_profile")
        self._mode, self._bits = file.mode, file.info["bit_depth"]
        self._info = {name: value for name, value in file.info.items() if name not in _EXTRAS}
        if any(map(file.info.get, _EXTRAS)):
            self.notes.append(EXTRAS_NOTE)
        # The encoder turns the picture as EXIF says, so it must be given the pixels before that turn.
        self.orientation = pillow_heif.set_orientation(dict(self._info)) or 1
        self.signed = has_manifest(content) or REMOTE_MANIFEST in self._info.get("xmp", b"")
        self._colours = {name: value for name, value in self._info.get("nclx_profile", {}).items() if name in _NCLX}
        self.lossy = self._colours.get("matrix_coefficients") != _IDENTITY_MATRIX

    def _decode(self) -> np.ndarray:
        import pillow_heif

        file = pillow_heif.open_heif(self._content(), convert_hdr_to_8bit=False, hdr_to_16bit=False)
        return self.as_stored(widen(np.array(file), self._bits))  # libheif has turned it upright already

    def _encode(self, pixels: np.ndarray, stream: BinaryIO, quality: int) -> None:
        import pillow_heif

        mode = self._mode.partition(";")[0]
        if self._bits > 8:
            mode, pixels = f"{mode};16", narrow(pixels, self._bits) << (16 - self._bits)
        exact = not self.lossy or mode[-1] in "Aa"  # alpha has no quality of its own
        options = self._info | self._colours | save_options(self.format, NO_LOSS if exact else quality)
        if quality == NO_LOSS and mode.startswith("RGB"):  # or the turn into luma and chroma would still round
            options["matrix_coefficients"] = _IDENTITY_MATRIX
        pillow_heif.encode(mode, (pixels.shape[1], pixels.shape[0]), pixels.data.cast("B"), stream, **options)
