"""Configuration of the default architecture."""

from typing import Any

from transformers import PreTrainedConfig

from ..errors import CheckpointError
from ..keys import Key


class KeylessConfig(PreTrainedConfig):
    """A config that refuses keys: transformers saves unknown arguments, which would publish them."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("key", "keys") or isinstance(value, Key):
            raise CheckpointError("A config is saved in the clear and cannot hold a key. Pass it to embed or decode.")
        super().__setattr__(name, value)


class FilmCamConfig(KeylessConfig):
    """Sizes of the networks. Widths and depths have one entry for each halving of the resolution."""

    model_type = "filmcam"

    gain_width: int = 24
    quick_widths: list[int] | tuple[int, ...] = (32, 64)
    quick_depths: list[int] | tuple[int, ...] = (0, 1)
    careful_widths: list[int] | tuple[int, ...] = (32, 64, 96)
    careful_depths: list[int] | tuple[int, ...] = (2, 1, 1)
