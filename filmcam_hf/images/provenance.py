"""Saving a picture so that its mark survives, with metadata that says where it came from."""

import os
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from PIL import Image, PngImagePlugin, TiffImagePlugin

from ..errors import ImageError, MarkNotFoundError, OptionError
from ..keys import Key
from .convert import ImageLike, to_pictures
from .provenance_xmp import is_generated, with_claim, without_claim, xmp_of
from .quality import BEST_QUALITY, save_options
from .writing import PathOrStream, write_atomically

if TYPE_CHECKING:
    from ..watermarker import Watermarker
    from .provenance_c2pa import Signer

# The formats that hold XMP and the mark, and the modes that each stores without dropping a channel or bits.
_MODES = {
    "PNG": {"L", "LA", "RGB", "RGBA", "I;16", "P", "1"},
    "JPEG": {"L", "RGB", "CMYK"},
    "WEBP": {"L", "LA", "RGB", "RGBA"},
    "AVIF": {"L", "RGB", "RGBA"},
    "TIFF": {"L", "LA", "RGB", "RGBA", "CMYK", "I;16"},
}
_KEPT = ("icc_profile", "exif", "dpi")


def _choose_format(destination: PathOrStream, name: str | None) -> str:
    if name is None and not isinstance(destination, str | os.PathLike):
        return "PNG"
    suffix = Path(destination).suffix if name is None else f".{name}"  # type: ignore[arg-type]
    file_format = Image.registered_extensions().get(suffix.lower())
    if file_format not in _MODES:
        raise OptionError(f"save_image writes {', '.join(_MODES)}, and {name or suffix!r} names none of them.")
    return file_format


def _to_pil(image: ImageLike) -> Image.Image:
    if isinstance(image, Image.Image):
        return image
    if to_pictures(image).batched:
        raise ImageError(f"save_image takes one picture, not a batch of shape {tuple(image.shape)}.")
    if isinstance(image, torch.Tensor):
        pixels = image.detach().cpu().movedim(0, -1 if image.ndim == 3 else 0)
        image = (pixels.float() if pixels.is_floating_point() else pixels).numpy()
    if image.dtype.kind == "f":
        image = np.rint(image.astype(np.float32).clip(0, 1) * 255).astype(np.uint8)
    if image.ndim == 3 and image.shape[2] == 1:
        image = image[..., 0]
    if image.ndim == 3 and image.itemsize > 1:
        raise ImageError("save_image writes colour with 8 bits a channel. Convert this 16-bit picture first.")
    return Image.fromarray(image)


def _metadata(image: Image.Image, file_format: str, xmp: bytes | None) -> dict[str, Any]:
    options = {name: image.info[name] for name in _KEPT if image.info.get(name)}
    if file_format == "PNG":
        options["pnginfo"] = chunks = PngImagePlugin.PngInfo()
        if xmp:
            chunks.add_itxt("XML:com.adobe.xmp", xmp)
    elif file_format == "TIFF":
        tags = Image.Exif()
        tags.load(options.pop("exif", b""))
        if xmp:
            tags[TiffImagePlugin.XMP] = xmp
        options["tiffinfo"] = tags
    else:
        options["xmp"] = xmp or b""
    return options


def _encode(image: Image.Image, file_format: str, quality: int | None, xmp: bytes | None) -> BytesIO:
    if image.mode not in _MODES[file_format]:
        raise ImageError(
            f"{file_format} cannot hold a picture of mode {image.mode}. Convert it, or use another format."
        )
    encoded = BytesIO()
    try:
        # A copy has no file of its own, whose tags Pillow would write over these.
        source = image.copy() if image.format else image
        source.save(encoded, file_format, **save_options(file_format, quality), **_metadata(image, file_format, xmp))
    except (OSError, ValueError) as error:
        raise ImageError(f"Cannot encode the picture as {file_format}: {error}.") from error
    return encoded


def save_image(
    image: ImageLike,
    destination: PathOrStream,
    *,
    format: str | None = None,
    quality: int | None = None,
    generated: bool | None = None,
    key: Key | None = None,
    marker: "Watermarker | None" = None,
    signer: "Signer | None" = None,
    overwrite: bool = False,
) -> None:
    """Write one picture to a path or a binary stream, whole or not at all.

    ``format`` defaults to the path's suffix, or PNG for a stream. ``generated`` says whether the XMP declares the
    picture AI-generated; by default it does for a picture from an attached pipeline. With ``key`` and ``marker``,
    the file is written only if its mark verifies. ``signer`` needs both, and adds a signed C2PA manifest.
    """
    file_format = _choose_format(destination, format)
    if quality is not None and not (isinstance(quality, int) and 1 <= quality <= BEST_QUALITY):
        raise OptionError(f"quality is a whole number from 1 to {BEST_QUALITY}, not {quality!r}.")
    if (key is None) != (marker is None) or (signer is not None and key is None):
        raise OptionError("Checking the mark, which signing includes, needs both key= and marker=.")
    picture = _to_pil(image)
    generated = is_generated(image) if generated is None else generated
    xmp = with_claim(xmp_of(picture)) if generated else without_claim(xmp_of(picture) or b"")

    with write_atomically(destination, overwrite=overwrite) as stream:
        encoded = _encode(picture, file_format, quality, xmp)
        if key is not None and marker is not None:
            result = marker.decode(Image.open(encoded), key)
            if result.payload is None:
                raise MarkNotFoundError(
                    f"This key's mark does not verify in the {file_format} file (status: {result.status}). "
                    "Mark the picture first, or save it at a higher quality."
                )
            if signer is not None:
                encoded = signer.sign(encoded, Image.MIME[file_format], key, result.payload, generated)
        stream.write(encoded.getbuffer())
