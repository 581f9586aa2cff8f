"""A keyed, invisible, removable watermark for Hugging Face diffusers.

Names load on first use, so that importing the package does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import FilmCamError as FilmCamError
    from .images.provenance import save_image as save_image
    from .images.provenance_c2pa import Signer as Signer
    from .keys import Key as Key
    from .pipelines import attach as attach
    from .pipelines import detach as detach
    from .pipelines import unmarked as unmarked
    from .reading.result import DecodeResult as DecodeResult
    from .watermarker import Watermarker as Watermarker

_HOMES = {
    "DecodeResult": "reading.result",
    "FilmCamError": "errors",
    "Key": "keys",
    "Signer": "images.provenance_c2pa",
    "Watermarker": "watermarker",
    "attach": "pipelines",
    "detach": "pipelines",
    "save_image": "images.provenance",
    "unmarked": "pipelines",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
