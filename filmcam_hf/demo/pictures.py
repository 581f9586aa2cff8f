"""Uploads as pixels, and the pictures that the page shows."""

from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ..errors import ImageError, ImageTooLargeError
from ..images.files import open_image
from ..images.formats.base import ImageFile
from ..reading.result import Location

MAX_MEGAPIXELS = 25  # visitors share one machine; the command line takes larger files
PREVIEW_SIDE = 1024
RESIDUAL_GAIN = 20
_EXACT_FORMATS = {"PNG", "TIFF", "WEBP", "AVIF"}  # unless the file itself is lossy
_OUTLINE = "#10b981"


def read_upload(path: str | None) -> BytesIO:
    """An upload's bytes, once its header has passed."""
    if not path:
        raise ImageError("Upload a picture, or choose an example.")
    with open_image(path) as file:
        if file.width * file.height > MAX_MEGAPIXELS * 10**6:
            raise ImageTooLargeError(f"The demo takes up to {MAX_MEGAPIXELS} megapixels. Use the filmcam command.")
    return BytesIO(Path(path).read_bytes())


def _to_image(file: ImageFile) -> Image.Image:
    pixels = file.read()
    if pixels.dtype != np.uint8:
        white = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
        pixels = np.rint(pixels * np.float32(255 / white)).clip(0, 255).astype(np.uint8)
    if file.cmyk:
        return Image.frombytes("CMYK", pixels.shape[1::-1], np.invert(pixels).tobytes()).convert("RGB")
    return Image.fromarray(pixels.squeeze(2) if pixels.shape[2:] == (1,) else pixels)


def to_image(source: BytesIO) -> Image.Image:
    """A file's picture, upright and in 8 bits."""
    with open_image(source) as file:
        return _to_image(file)


def to_png(image: Image.Image, profile: bytes | None = None) -> BytesIO:
    stream = BytesIO()
    image.save(stream, "PNG", compress_level=1, icc_profile=profile)
    return stream


def make_lossless(source: BytesIO) -> tuple[BytesIO, str, list[str]]:
    """The file itself or, if writing it would lose detail, a PNG of it; with its suffix, and notes on the change."""
    with open_image(source) as file:
        ImageFile.check_rewritable(file, drop_c2pa=True)  # the general rule, since any format can become a PNG
        if file.format in _EXACT_FORMATS and not file.lossy:
            return source, f".{file.format.lower()}", []
        dropped = "its C2PA signature and other metadata were" if file.signed else "other metadata was"
        note = f"the {file.format} file became a PNG with its colours; {dropped} left out"
        return to_png(_to_image(file), None if file.cmyk else file.profile), ".png", [note]


def preview(image: Image.Image) -> Image.Image:
    small = image.copy()
    small.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
    return small


def amplify_residual(before: Image.Image, after: Image.Image) -> Image.Image:
    difference = np.asarray(after.convert("RGB"), np.int16) - np.asarray(before.convert("RGB"))
    return Image.fromarray((128 + RESIDUAL_GAIN * difference).clip(0, 255).astype(np.uint8))


def outline_mark(edited: Image.Image, location: Location | None) -> Image.Image:
    """The edited copy, within the frame of the marked picture at the turn and scale that the decoder found."""
    shown = preview(edited)
    if location is None:
        return shown
    width, height = shown.size
    corners = np.array([-width - height * 1j, width - height * 1j, width + height * 1j, -width + height * 1j]) / 2
    corners *= location.zoom * np.exp(-1j * np.radians(location.rotation))  # the y axis points down
    line = max(2, round(np.abs(corners).max() / 100))
    size = (
        int(max(width, 2 * np.abs(corners.real).max())) + 4 * line,
        int(max(height, 2 * np.abs(corners.imag).max())) + 4 * line,
    )
    canvas = Image.new("RGBA", size)
    canvas.paste(shown, ((size[0] - width) // 2, (size[1] - height) // 2))
    points = [(corner.real + size[0] / 2, corner.imag + size[1] / 2) for corner in corners]
    ImageDraw.Draw(canvas).line([*points, *points[:2]], _OUTLINE, line, joint="curve")
    return canvas
