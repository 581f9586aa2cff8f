"""Encoder settings that keep the mark, and the type of picture whose quality is measured."""

from typing import Any, TypeAlias

import numpy as np
from PIL import Image

Picture: TypeAlias = np.ndarray | Image.Image

# The mark is about one grey level strong. Encoding again at a file's own, lower quality would round most of it away.
LOSSY_QUALITY = {"JPEG": 95, "WEBP": 95, "AVIF": 90, "HEIF": 80}
BEST_QUALITY = 100
NO_LOSS = -1  # as libheif spells it


def save_options(file_format: str, quality: int | None = None) -> dict[str, Any]:
    """Options for ``PIL.Image.save`` in a format named as Pillow names it. A lossless format needs none."""
    if file_format not in LOSSY_QUALITY:
        return {}
    full_colour: dict[str, dict[str, Any]] = {
        "JPEG": {"subsampling": "4:4:4"},
        "WEBP": {"exact": True},  # lossy WebP always halves the colour; this keeps what lies under transparency
        "AVIF": {"subsampling": "4:4:4"},
        "HEIF": {"chroma": 444},
    }
    return {"quality": quality or LOSSY_QUALITY[file_format], **full_colour[file_format]}
