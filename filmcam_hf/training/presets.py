"""The recipes that ``filmcam train --preset`` names."""

from pathlib import Path

from ..errors import OptionError
from ..models.loading import load_model
from .compact import CompactRecipe
from .recipe import Recipe


def make_recipe(preset: str, start_from: Path | None = None) -> Recipe:
    """A preset's recipe, with new weights or those of the checkpoint ``start_from``."""
    if preset != "compact":
        raise OptionError(f"There is no preset {preset!r}. Choose compact.")
    return CompactRecipe(load_model(start_from) if start_from else None)
