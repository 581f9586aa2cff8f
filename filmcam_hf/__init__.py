"""A keyed, invisible, removable watermark for Hugging Face diffusers.

Names load on first use, so that importing the package does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import FilmCamError as FilmCamError
    from .keys import Key as Key
    from .pipelines import attach as attach
    from .reading.result import DecodeResult as DecodeResult
    from .watermarker import Watermarker as Watermarker

_HOMES = {
    "DecodeResult": "reading.result",
    "FilmCamError": "errors",
    "Key": "keys",
    "Watermarker": "watermarker",
    "attach": "pipelines",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
