"""The ways in which a pipeline refuses to give out an unmarked picture."""

from ..errors import FilmCamError

ON_PURPOSE = "To get unmarked pictures on purpose, run it inside `with filmcam_hf.unmarked():`."


class UnsupportedPipelineError(FilmCamError, TypeError):
    """A pipeline, or what it returned, is of a kind that cannot be marked."""


class UnmarkedDecodeError(FilmCamError, RuntimeError):
    """Pictures were about to be made outside a call that would mark them."""
