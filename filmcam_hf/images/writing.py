"""Writing a file whole or not at all, and never over another unasked."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from ..errors import FilmCamError

PathOrStream = str | os.PathLike[str] | BinaryIO


class OutputError(FilmCamError, OSError):
    """An output file cannot be written."""


class OutputExistsError(OutputError, FileExistsError):
    """An output file exists, and replacing it was not asked for."""

    def __str__(self) -> str:
        return f"{self.args[0]} exists, and is not overwritten unasked."


@contextmanager
def write_atomically(destination: PathOrStream, *, overwrite: bool = False) -> Iterator[BinaryIO]:
    """Yield a stream that can be read back, whose content reaches ``destination`` only if the block succeeds."""
    if not isinstance(destination, str | os.PathLike):
        buffer = BytesIO()
        yield buffer
        destination.write(buffer.getbuffer())
        return
    path = Path(destination)
    if not overwrite and os.path.lexists(path):
        raise OutputExistsError(path)
    partial = path.parent / f".filmcam-{secrets.token_hex(8)}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(partial, "x+b") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if overwrite:
                partial.replace(path)
            else:
                _publish_new(partial, path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        if isinstance(error, FilmCamError):
            raise
        raise OutputError(f"Cannot write {path}: {error.strerror or error}.") from error


def _publish_new(partial: Path, path: Path) -> None:
    try:
        os.link(partial, path)  # unlike a rename, this fails if another process took the name meanwhile
    except OSError:
        if os.path.lexists(path):
            raise OutputExistsError(path) from None
        partial.rename(path)  # memory cards and some network drives have no hard links
