"""TIFF and BigTIFF: grey, RGB, palette or CMYK, in integers or floats. Always written without loss."""

from typing import BinaryIO

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PREDICTOR, TIFF, TiffPage
from tifffile import TiffFile as TiffReader

from .base import EXTRAS_NOTE, PALETTE_NOTE, REMOTE_MANIFEST, ImageFile, ImageFileError, read_exactly, widen
from .tiff_tags import LONG, SHORT, Field, Layout

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_STRIP_BYTES = 2**18
_XMP, _LAYERS, _MANIFEST = 700, 37724, 52545
# Tags on how the old pixels were coded: depth, strips, tiles, palette, JPEG tables and YCbCr; and reduced copies.
_CODING_TAGS = {258, 259, 262, 266, 273, 277, 278, 279, 280, 281, 284, 288, 289, 292, 293, 317, 320, 330, 339, 347}
_CODING_TAGS |= {*range(322, 329), *range(512, 522), *range(529, 533)}
_KEPT_COMPRESSIONS = {COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.ZSTD}
_INVERTED = {PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.SEPARATED}
_GREY = {PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK}
_COLOUR = {PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE, PHOTOMETRIC.SEPARATED}


class TiffFile(ImageFile):
    format = "TIFF"

    def _read_header(self) -> None:
        self._layout = Layout(read_exactly(self._stream, 8))
        self._stream.seek(0)
        pages = TiffReader(self._stream, name="image").pages
        page = self._page = pages.first
        self._set_size(page.imagewidth, page.imagelength)
        self._check_supported(page)
        self.frames = sum(not (other.aspage().is_reduced or other.aspage().is_mask) for other in pages)
        self.orientation = page.tags.valueof("Orientation", 1)
        self.cmyk = page.photometric == PHOTOMETRIC.SEPARATED
        self._tags = self._layout.read(self._stream, page.offset, _CODING_TAGS | {_LAYERS, _MANIFEST})
        xmp = self._tags.get(_XMP)
        self.signed = _MANIFEST in page.tags or (isinstance(xmp, Field) and REMOTE_MANIFEST in xmp.data)
        if page.photometric == PHOTOMETRIC.PALETTE or page.bitspersample < 8:
            self.notes.append(PALETTE_NOTE)
        if page.subifds or len(pages) > self.frames:
            self.notes.append(EXTRAS_NOTE)
        if _LAYERS in page.tags:
            self.notes.append("Photoshop's layers were left out, since they hold the picture unchanged")

    @staticmethod
    def _check_supported(page: TiffPage) -> None:
        if page.is_reduced or page.is_dng:
            raise ImageFileError("This is a camera's raw file, or starts with a preview. Export the picture first.")
        decodes_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
        if page.photometric not in _GREY | _COLOUR and not decodes_to_rgb:
            raise ImageFileError(f"A TIFF in {PHOTOMETRIC(page.photometric).name} is not read. Convert it to RGB.")
        if page.dtype not in (bool, np.uint8, np.uint16, np.float16, np.float32) or page.imagedepth > 1:
            raise ImageFileError(f"A TIFF of {page.dtype} in {page.axes} is not read. Convert it to 8 or 16 bits.")
        if page.samplesperpixel > 8:
            raise ImageFileError(f"A TIFF with {page.samplesperpixel} channels is not read. Export a picture from it.")

    def _decode(self) -> np.ndarray:
        page, bits = self._page, self._page.bitspersample
        pixels = page.asarray(squeeze=False, maxworkers=1)[:, 0].transpose(1, 2, 0, 3)
        pixels = pixels.reshape(self.height, self.width, -1)
        if page.photometric == PHOTOMETRIC.PALETTE:
            palette = (np.asarray(page.colormap).T >> 8).astype(np.uint8)
            pixels = np.concatenate([palette[pixels[..., 0].astype(np.uint16)], pixels[..., 1:]], 2, dtype=np.uint8)
        elif bits < 8:
            pixels = pixels * np.uint8(255 // (2**bits - 1))
        elif pixels.dtype == np.uint16:
            pixels = widen(pixels, bits)
        channels = 2 if page.photometric in _GREY else 4
        self._spare = pixels[..., channels:].copy()  # spot colours and masks
        return self._flip_polarity(pixels[..., :channels])

    def _flip_polarity(self, pixels: np.ndarray) -> np.ndarray:
        if self._page.photometric not in _INVERTED:
            return pixels
        flipped = (1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max) - pixels
        if not self.cmyk:
            flipped[..., 1:] = pixels[..., 1:]
        return flipped

    def _pack_strip(self, pixels: np.ndarray, spare: np.ndarray, compression: int, predictor: int) -> bytes:
        strip = np.concatenate([self._flip_polarity(pixels), spare], axis=2)
        if tuple(self._page.extrasamples[:1]) == (EXTRASAMPLE.ASSOCALPHA,):  # premultiplied colour cannot exceed alpha
            colours = strip.shape[2] - len(self._page.extrasamples)
            np.minimum(strip[..., :colours], strip[..., colours, None], out=strip[..., :colours])
        if predictor == PREDICTOR.HORIZONTAL:
            strip = imagecodecs.delta_encode(strip, axis=1)
        data = strip.astype(strip.dtype.newbyteorder(self._layout.order), copy=False).tobytes()
        return TIFF.COMPRESSORS[compression](data)

    def _encode(self, pixels: np.ndarray, stream: BinaryIO, quality: int) -> None:
        page, layout = self._page, self._layout
        compression = page.compression if page.compression in _KEPT_COMPRESSIONS else COMPRESSION.ADOBE_DEFLATE
        integers = pixels.dtype.kind == "u"
        predictor = PREDICTOR.HORIZONTAL if integers and compression != COMPRESSION.NONE else PREDICTOR.NONE
        rows, channels = max(1, _STRIP_BYTES // pixels[0].nbytes), pixels.shape[2] + self._spare.shape[2]
        stream.write(layout.prefix + layout.offset.pack(0))
        offsets, sizes = [], []
        for top in range(0, self.height, rows):
            offsets.append(stream.tell())
            strip = self._pack_strip(pixels[top : top + rows], self._spare[top : top + rows], compression, predictor)
            sizes.append(stream.write(strip))
        coding = {
            "BitsPerSample": layout.field(SHORT, *[8 * pixels.itemsize] * channels),
            "Compression": layout.field(SHORT, compression),
            "PhotometricInterpretation": layout.field(
                SHORT, page.photometric if page.photometric in _GREY | _INVERTED else PHOTOMETRIC.RGB
            ),
            "StripOffsets": layout.field(layout.offset_kind, *offsets),
            "SamplesPerPixel": layout.field(SHORT, channels),
            "RowsPerStrip": layout.field(LONG, rows),
            "StripByteCounts": layout.field(layout.offset_kind, *sizes),
            "PlanarConfiguration": layout.field(SHORT, 1),
            "SampleFormat": layout.field(SHORT, *[1 if integers else 3] * channels),
        }
        if predictor != PREDICTOR.NONE:
            coding["Predictor"] = layout.field(SHORT, predictor)
        position = layout.write(stream, self._tags | {TIFF.TAGS[name]: field for name, field in coding.items()})
        stream.seek(len(layout.prefix))
        stream.write(layout.offset.pack(position))
