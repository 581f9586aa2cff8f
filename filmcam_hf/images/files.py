"""Opening an image file by what it holds, whatever its name."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from .formats import avif, heif, jpeg, png, readonly, tiff, webp
from .formats.base import ImageFile, ImageFileError
from .writing import PathOrStream

SUFFIXES = frozenset(
    [
        ".png",
        ".apng",
        ".jpg",
        ".jpeg",
        ".jpe",
        ".jfif",
        ".mpo",
        ".webp",
        ".avif",
        ".tif",
        ".tiff",
        ".heic",
        ".heif",
        ".hif",
        ".gif",
        ".bmp",
    ]
)


def _identify(stream: BinaryIO) -> ImageFile:
    stream.seek(0)
    head = stream.read(64)
    brands = {head[start : start + 4] for start in range(8, 64, 4)} if head[4:8] == b"ftyp" else set()
    for matches, reader in (
        (head.startswith(png.SIGNATURE), png.PngFile),
        (head.startswith(jpeg.SIGNATURE), jpeg.JpegFile),
        (head.startswith(b"RIFF") and head[8:12] == b"WEBP", webp.WebpFile),
        (head.startswith(tiff.SIGNATURES), tiff.TiffFile),
        (brands & avif.BRANDS, avif.AvifFile),
        (brands & heif.BRANDS, heif.HeifFile),
        (head.startswith(readonly.SIGNATURES), readonly.ReadOnlyFile),
    ):
        if matches:
            return reader(stream)
    if not head:
        raise ImageFileError("The file is empty.")
    raise ImageFileError("The file is not a PNG, JPEG, WebP, AVIF, TIFF, HEIC, GIF or BMP image.")


@contextmanager
def open_image(source: PathOrStream) -> Iterator[ImageFile]:
    """Open a path or a seekable stream, and read its header. A file past the limit on pixels is refused here."""
    if not isinstance(source, str | os.PathLike):
        yield _identify(source)
        return
    if os.path.exists(source) and not os.path.isfile(source):  # opening a pipe would wait for ever
        raise ImageFileError("This is not a regular file.")
    try:
        stream = open(source, "rb")  # noqa: SIM115 - errors of the caller's block are not this file's
    except OSError as error:
        raise ImageFileError(f"Cannot read the file: {error.strerror}.") from None
    with stream:
        yield _identify(stream)
