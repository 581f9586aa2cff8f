"""Embed, decode and remove for image files. Whatever is written is read back before it gets its name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .errors import EmbeddingError, RemovalError
from .format.frame import PayloadLike, pack_payload
from .images.files import open_image
from .images.formats.base import ImageFile
from .images.formats.large import change_pixels
from .images.limits import check_markable
from .images.quality import NO_LOSS
from .images.writing import PathOrStream, write_atomically
from .keys import Key
from .reading.result import DecodeResult

if TYPE_CHECKING:
    from .watermarker import Watermarker


@dataclass(frozen=True)
class FileReport:
    result: DecodeResult  # of the file that was read or written
    notes: tuple[str, ...] = ()  # what was left out, converted or not read


def holds_payload(result: DecodeResult, payload: PayloadLike) -> bool:
    return result.payload == pack_payload(payload).data


def decode_file(marker: "Watermarker", source: PathOrStream, keys: Key | Sequence[Key]) -> FileReport:
    """Decode a file as a viewer shows it."""
    with open_image(source) as file:
        notes = (f"only the first of {file.frames} frames or pages was read",) if file.frames > 1 else ()
        return FileReport(marker.decode(file.read(), keys), notes)


def embed_file(
    marker: "Watermarker",
    source: PathOrStream,
    destination: PathOrStream,
    key: Key,
    payload: PayloadLike | None = None,
    *,
    strength: str = "default",
    overwrite: bool = False,
    drop_c2pa: bool = False,
) -> FileReport:
    """Write a marked copy of a file, in its format and with its metadata. ``payload`` defaults to the picture's id."""
    with open_image(source) as file:
        file.check_rewritable(drop_c2pa=drop_c2pa)
        check_markable(file.width, file.height)

        def mark(pixels: np.ndarray) -> np.ndarray:
            nonlocal payload
            payload = marker.picture_id(pixels, key) if payload is None else payload
            return marker.embed(pixels, key, payload, strength=strength)

        def check(result: DecodeResult) -> None:
            if payload is None or not holds_payload(result, payload):
                raise EmbeddingError(
                    f"The payload does not read back from the {file.format} file, so none was written. "
                    "Try a higher strength, a shorter payload or a lossless format."
                )

        return _write_checked(marker, file, mark, destination, key, overwrite, check)


def remove_file(
    marker: "Watermarker",
    source: PathOrStream,
    destination: PathOrStream,
    key: Key,
    *,
    overwrite: bool = False,
    drop_c2pa: bool = False,
) -> FileReport:
    """Write a copy of a file without this key's mark."""
    with open_image(source) as file:
        file.check_rewritable(drop_c2pa=drop_c2pa)
        restore = partial(_remove_either_way_up, marker, file, key)

        def check(result: DecodeResult) -> None:
            if result.status != "none":
                raise RemovalError(f"The mark could still be found in the {file.format} file, so none was written.")

        return _write_checked(marker, file, restore, destination, key, overwrite, check)


def _lies_upright(result: DecodeResult) -> bool:
    place = result.location
    return result.status == "verified" and (place is None or (abs(place.rotation) < 45 and not place.mirrored))


def _remove_either_way_up(marker: "Watermarker", file: ImageFile, key: Key, pixels: np.ndarray) -> np.ndarray:
    """Remove the mark the way up that it was made, since only then is removal exact."""
    if file.orientation == 1 or _lies_upright(marker.decode(pixels, key)):
        return marker.remove(pixels, key)
    # `Watermarker.embed` marks a PIL image as it lies, and the EXIF that is saved with it then turns the mark.
    return file.as_shown(marker.remove(file.as_stored(pixels), key))


def _write_checked(
    marker: "Watermarker",
    file: ImageFile,
    verb: Callable[[np.ndarray], np.ndarray],
    destination: PathOrStream,
    key: Key,
    overwrite: bool,
    check: Callable[[DecodeResult], None],
) -> FileReport:
    """Write at the first quality whose result passes ``check``."""
    pixels: np.ndarray | None = change_pixels(file, verb)  # first, so that a refusal makes no folder
    with write_atomically(destination, overwrite=overwrite) as stream:
        for quality in file.qualities:
            stream.seek(0)
            stream.truncate()
            file.write(change_pixels(file, verb) if pixels is None else pixels, stream, quality)
            pixels = None  # reading back needs the memory, and a second try is rare
            result = decode_file(marker, stream, key).result
            try:
                check(result)
                break
            except (EmbeddingError, RemovalError):
                if quality == file.qualities[-1]:
                    raise
    manifest = ["its C2PA signature no longer applies, and any manifest inside was left out"] if file.signed else []
    lossless = ["written without loss, since no lossy copy passed the check"] if quality == NO_LOSS else []
    return FileReport(result, (*file.notes, *lossless, *manifest))
