"""How strongly to mark each picture."""

from torch import Tensor

from ..errors import OptionError
from ..format.filters import halve
from ..format.frame import LEVELS, Frame
from ..models.features import Features

PRESETS = {"subtle": -3, "default": 0, "robust": 4}  # decibels on top of the picture's own level
NOMINAL_LEVEL = 5  # the embedder's gain as it stands; levels are a decibel apart
GREY_BOOST = 1.25  # of luma, which must do the work of chroma too
GREY_ENERGY = 1e-3


def preset_offset(strength: str) -> int:
    if not isinstance(strength, str) or strength not in PRESETS:
        raise OptionError(f"strength is one of {', '.join(PRESETS)}, not {strength!r}.")
    return PRESETS[strength]


def scale_gain(gain: Tensor, frame: Frame) -> Tensor:
    """Apply a frame's level and colour choice to one ``(3, height, width)`` gain."""
    colours = [GREY_BOOST, 0, 0] if frame.luma_only else [1, 1, 1]
    return gain * (gain.new_tensor(colours) * 10 ** ((frame.level - NOMINAL_LEVEL) / 20)).view(3, 1, 1)


def is_grey(features: Features) -> list[bool]:
    return (features.colour[:, 1:].square().mean((1, 2, 3)) < GREY_ENERGY).tolist()


def expected_snr(features: Features, gain: Tensor, greys: list[bool]) -> list[float]:
    noise = halve(features.energy) + 2
    return (16 * (gain.square() / noise).sum((1, 2, 3))).tolist()


def choose_level(snr: float, scale: float, offset: int) -> int:
    return min(max(NOMINAL_LEVEL + offset, 0), LEVELS - 1)


def is_safe(snr: float, level: int) -> bool:
    return snr * 10 ** ((level - NOMINAL_LEVEL) / 10) > 8000
