"""Marking what diffusers pipelines generate. Only `modular` imports diffusers."""

from .attachment import attach, detach, is_attached
from .errors import UnmarkedDecodeError, UnsupportedPipelineError
from .guard import unmarked
from .slot import FilmCamPostProcessor

__all__ = [
    "FilmCamPostProcessor",
    "UnmarkedDecodeError",
    "UnsupportedPipelineError",
    "attach",
    "detach",
    "is_attached",
    "unmarked",
]
