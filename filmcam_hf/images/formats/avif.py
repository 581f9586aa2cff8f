"""AVIF. Pillow's coder has 8 bits, lossy alpha and no lossless mode; the one used here writes no metadata."""

import struct
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL.AvifImagePlugin import AvifImageFile

from .base import EXTRAS_NOTE, REMOTE_MANIFEST, ImageFile, exif_orientation, narrow, widen
from .boxes import (
    FULL_BOX,
    has_manifest,
    pack_box,
    pack_properties,
    primary_item,
    read_boxes,
    read_meta,
    read_properties,
)

BRANDS = {b"avif", b"avis"}
_SPEED = 8  # of 10; slower settings save few bytes at a quality this high
_CODING_PROPERTIES = {b"ispe", b"pixi", b"av1C", b"a1op", b"a1lx", b"lsel"}
_TRANSFORMS = {b"clap", b"irot", b"imir"}
_LOSSLESS_MATRICES = {0, 16, 17}  # identity and reversible YCgCo: of no use to a lossy file
_UNSPECIFIED = 2
_LOCATION = struct.Struct(">H2xHII")  # item, count of extents, offset, length: the form that libavif writes


class AvifFile(ImageFile):
    format = "AVIF"

    def _read_header(self) -> None:
        header = AvifImageFile(self._stream)
        self._set_size(*header.size)
        self.frames, self.profile = header.n_frames, header.info.get("icc_profile")
        self._exif, self._xmp = header.info.get("exif", b""), header.info.get("xmp", b"")
        self.orientation = exif_orientation(self._exif)
        content = self._content()
        self.signed = has_manifest(content) or REMOTE_MANIFEST in self._xmp
        meta = read_meta(content)
        items = read_properties(meta)
        if b"tmap" in meta[b"iinf"] or b"thmb" in meta.get(b"iref", b"") or b"auxiliary:depth" in meta[b"iprp"]:
            self.notes.append(EXTRAS_NOTE)
        own = items[primary_item(meta)]
        # A grid has no coding parameters of its own, and its tiles do.
        flags = next(
            body[2] for properties in (own, *items.values()) for kind, body, _ in properties if kind == b"av1C"
        )
        self._bits = 12 if flags & 0x20 else 10 if flags & 0x40 else 8
        self._primaries = self._transfer = matrix = _UNSPECIFIED
        self._properties = []
        for kind, body, essential in own:
            if kind == b"colr" and body.startswith(b"nclx"):
                self._primaries, self._transfer, matrix = struct.unpack_from(">HHH", body, 4)
            elif kind not in _CODING_PROPERTIES:
                self._properties.append((kind, body, essential))
        self.lossy = matrix not in _LOSSLESS_MATRICES

    def _decode(self) -> np.ndarray:
        if self.frames > 1:  # asked for one frame of several, imagecodecs writes past its buffer
            self._stream.seek(0)
            return np.array(AvifImageFile(self._stream))
        return widen(imagecodecs.avif_decode(self._content()), self._bits)

    def _encode(self, pixels: np.ndarray, stream: BinaryIO, quality: int) -> None:
        coded = imagecodecs.avif_encode(
            narrow(pixels, self._bits),
            quality,
            speed=_SPEED,
            bitspersample=self._bits,
            primaries=self._primaries,
            transfer=self._transfer,
        )
        stream.writelines(self._add_metadata(bytes(coded)))

    def _add_metadata(self, coded: bytes) -> list[bytes]:
        """Rebuild a fresh file around its coded pictures, with this file's properties, EXIF and XMP."""
        meta = read_meta(coded)
        primary, items = primary_item(meta), read_properties(meta)
        for item, properties in items.items():
            properties += [each for each in self._properties if item == primary or each[0] in _TRANSFORMS]
        meta[b"iprp"] = pack_properties(items)
        contents = {
            item: coded[offset : offset + length]
            for item, _, offset, length in _LOCATION.iter_unpack(meta[b"iloc"][FULL_BOX + 4 :])
        }
        entries = meta[b"iinf"][FULL_BOX + 2 :]
        exif = self._exif and bytes(4) + self._exif.removeprefix(b"Exif\0\0")
        for description, data in ((b"ExifExif\0", exif), (b"mimeXMP\0application/rdf+xml\0", self._xmp)):
            if data:
                item = max(contents) + 1
                contents[item] = data
                entries += pack_box(b"infe", struct.pack(">B3xHH", 2, item, 0), description)
                link = pack_box(b"cdsc", struct.pack(">HHH", item, 1, primary))
                meta[b"iref"] = meta.get(b"iref", bytes(FULL_BOX)) + link
        meta[b"iinf"] = struct.pack(">4xH", len(contents)) + entries

        def pack_head(offset: int) -> bytes:
            meta[b"iloc"] = struct.pack(">4xBxH", 0x44, len(contents))
            for item, data in contents.items():
                meta[b"iloc"] += _LOCATION.pack(item, 1, offset, len(data))
                offset += len(data)
            children = (pack_box(kind, body) for kind, body in meta.items())
            return pack_box(*next(read_boxes(coded))) + pack_box(b"meta", bytes(FULL_BOX), *children)

        return [pack_head(len(pack_head(0)) + 8), pack_box(b"mdat", *contents.values())]
