"""TIFF directories, copied as raw bytes. No library writes an EXIF directory beside 16-bit colour."""

import struct
from dataclasses import dataclass
from typing import BinaryIO, Literal

from .base import read_exactly

SHORT, LONG, LONG8 = 3, 4, 16
_TYPE_BYTES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 16: 8, 17: 8, 129: 1}
_TYPE_CODES = {SHORT: "H", LONG: "I", LONG8: "Q"}
_NESTED = {34665, 34853, 40965}  # EXIF, GPS and interoperability directories
_MAX_DEPTH = 2


@dataclass(frozen=True)
class Field:
    kind: int
    data: bytes


Directory = dict[int, "Field | Directory"]


class Layout:
    """A file's byte order, and its width of offsets: 4 bytes, or 8 in BigTIFF."""

    def __init__(self, header: bytes) -> None:
        self.order: Literal["<", ">"] = "<" if header.startswith(b"II") else ">"
        big = b"+" in header[2:4]
        self.prefix = header[: 8 if big else 4]  # what precedes the offset of the first directory
        self.offset_kind = LONG8 if big else LONG
        self.offset = struct.Struct(self.order + _TYPE_CODES[self.offset_kind])
        self._count = struct.Struct(self.order + ("Q" if big else "H"))
        self._entry = struct.Struct(self.order + ("HHQ8s" if big else "HHI4s"))

    def field(self, kind: int, *values: int) -> Field:
        return Field(kind, struct.pack(f"{self.order}{len(values)}{_TYPE_CODES[kind]}", *values))

    def read(self, stream: BinaryIO, position: int, skipped: set[int], depth: int = 0) -> Directory:
        stream.seek(position)
        (count,) = self._count.unpack(read_exactly(stream, self._count.size))
        directory: Directory = {}
        for tag, kind, length, value in self._entry.iter_unpack(read_exactly(stream, count * self._entry.size)):
            (target,) = self.offset.unpack(value)
            if tag in _NESTED:
                if depth < _MAX_DEPTH:
                    directory[tag] = self.read(stream, target, set(), depth + 1)
            elif tag not in skipped and kind in _TYPE_BYTES:
                size = length * _TYPE_BYTES[kind]
                if size > len(value):
                    stream.seek(target)
                    value = read_exactly(stream, size)
                directory[tag] = Field(kind, value[:size])
        return directory

    def write(self, stream: BinaryIO, directory: Directory) -> int:
        """Append a directory and all that it points to. Return its position."""
        entries = []
        for tag, field in sorted(directory.items()):
            if not isinstance(field, Field):
                field = self.field(self.offset_kind, self.write(stream, field))
            value = field.data if len(field.data) <= self.offset.size else self.offset.pack(_append(stream, field.data))
            entries.append(self._entry.pack(tag, field.kind, len(field.data) // _TYPE_BYTES[field.kind], value))
        return _append(stream, self._count.pack(len(entries)) + b"".join(entries) + self.offset.pack(0))


def _append(stream: BinaryIO, data: bytes) -> int:
    stream.write(bytes(stream.tell() % 2))  # offsets must be even
    position = stream.tell()
    stream.write(data)
    return position
