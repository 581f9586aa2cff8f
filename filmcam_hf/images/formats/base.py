"""What every file format offers."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image

from ...errors import FilmCamError, ImageError, ImageTooLargeError
from ..limits import MAX_PIXELS, check_pixels
from ..quality import BEST_QUALITY, LOSSY_QUALITY, NO_LOSS

REMOTE_MANIFEST = b"dcterms:provenance"  # the XMP property that points to a C2PA manifest kept elsewhere
PALETTE_NOTE = "written with 8 bits a channel, since a palette or a few grey levels cannot hold the mark"
EXTRAS_NOTE = "the previews, depth or gain maps or video stored beside the picture were left out"

# EXIF orientation: (transpose, then the row step, and the column step) that bring stored pixels upright.
_TURNS = {
    1: (False, 1, 1),
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


class ImageFileError(ImageError):
    """A file is missing, damaged, not an image, or of a kind that cannot be rewritten."""


class SignedFileError(ImageFileError):
    """A file has a C2PA manifest, which new pixels would invalidate."""


@contextmanager
def decoder_errors() -> Iterator[None]:
    """Decoders raise errors of every class at a damaged file. Give them this package's."""
    try:
        yield
    except (FilmCamError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise ImageTooLargeError(f"The image is past the limit of {MAX_PIXELS // 10**6} megapixels.") from None
    except Exception as error:
        raise ImageFileError(f"The file is truncated or damaged ({str(error).strip().rstrip('.')}).") from error


def read_exactly(stream: BinaryIO, count: int) -> bytes:
    data = stream.read(count)
    if len(data) != count:
        raise EOFError("it ends too early")
    return data


def exif_orientation(block: bytes | None) -> int:
    """The orientation in an EXIF block. Like a viewer, take a block that cannot be parsed as upright."""
    exif = Image.Exif()
    try:
        exif.load(block or b"")
        return exif.get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, struct.error):
        return 1


def widen(samples: np.ndarray, bits: int) -> np.ndarray:
    """Stretch samples of 9 to 16 bits over the range of uint16."""
    return samples if bits in (8, 16) else (samples << (16 - bits)) | (samples >> (2 * bits - 16))


def narrow(samples: np.ndarray, bits: int) -> np.ndarray:
    """Round uint16 samples to ``bits``: the inverse of `widen`."""
    return samples if bits in (8, 16) else (samples - (samples >> bits) + (1 << (15 - bits))) >> (16 - bits)


class ImageFile(ABC):
    """An open image file. Making one reads its header; pixels wait for `read`.

    Pixels are ``(height, width)`` or ``(height, width, 2 to 4)``, with any alpha last. CMYK is inverted, so that
    its first three channels act as RGB and black is left alone like alpha.
    """

    format: str
    width: int  # as stored, before any turn
    height: int
    orientation = 1
    frames = 1
    cmyk = False
    lossy = False
    can_turn_lossless = False
    signed = False
    profile: bytes | None = None  # ICC; set by the lossy formats, for converting them

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.notes: list[str] = []  # how a rewritten copy differs, apart from the mark
        stream.seek(0)
        with decoder_errors():
            self._read_header()

    @abstractmethod
    def _read_header(self) -> None: ...

    @abstractmethod
    def _decode(self) -> np.ndarray: ...

    @abstractmethod
    def _encode(self, pixels: np.ndarray, stream: BinaryIO, quality: int) -> None: ...

    def _set_size(self, width: int, height: int) -> None:
        check_pixels(width, height)
        self.width, self.height = width, height

    def _content(self) -> bytes:
        self._stream.seek(0)
        return self._stream.read()

    @property
    def qualities(self) -> tuple[int, ...]:
        """The qualities to try when writing, in order."""
        if not self.lossy:
            return (BEST_QUALITY,)
        # Even at its best quality, a lossy codec can undo enough of a removal to leave a trace of the mark.
        return (LOSSY_QUALITY[self.format], BEST_QUALITY, NO_LOSS)[: 2 + self.can_turn_lossless]

    def check_rewritable(self, *, drop_c2pa: bool = False) -> None:
        if self.frames > 1:
            raise ImageFileError(
                f"The file holds {self.frames} frames or pages, and only single pictures are rewritten. "
                "Split it, or pass its frames to Watermarker.embed_clip."
            )
        if self.signed and not drop_c2pa:
            raise SignedFileError(
                "The file has a signed C2PA manifest, which new pixels would invalidate. "
                "Mark before signing, or leave the manifest out with --drop-c2pa."
            )

    def read(self) -> np.ndarray:
        """The first picture, as a viewer shows it."""
        with decoder_errors():
            return np.ascontiguousarray(self.as_shown(self._decode()))

    def as_shown(self, pixels: np.ndarray) -> np.ndarray:
        """A view of stored pixels the right way up."""
        transpose, rows, columns = _TURNS.get(self.orientation, _TURNS[1])
        return (pixels.swapaxes(0, 1) if transpose else pixels)[::rows, ::columns]

    def as_stored(self, pixels: np.ndarray) -> np.ndarray:
        """A view of upright pixels the way the file stores them."""
        transpose, rows, columns = _TURNS.get(self.orientation, _TURNS[1])
        return pixels[::rows, ::columns].swapaxes(0, 1) if transpose else pixels[::rows, ::columns]

    def write(self, pixels: np.ndarray, stream: BinaryIO, quality: int | None = None) -> None:
        """Write this file to an empty stream, with new pixels of the shape that `read` gave."""
        try:
            self._encode(np.ascontiguousarray(self.as_stored(pixels)), stream, quality or self.qualities[0])
        except (RuntimeError, ValueError) as error:
            raise ImageFileError(f"Cannot write the picture as {self.format} ({error}).") from error
