"""How strongly to mark each picture: a rule that costs next to nothing beside the embedder."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..errors import OptionError
from ..format.filters import erode, halve
from ..format.frame import LEVELS
from ..format.maps import TILE
from ..images.resample import full_scale
from ..models.features import Features

PRESETS = {"subtle": -3.0, "default": 0.0, "robust": 4.5}  # decibels of power, on top of the picture's own choice

# Part of the format: what a frame's level and colour flag do to the embedder's gain.
NOMINAL_LEVEL = 4  # the gain as it stands; levels are a decibel apart
TEXTURE_LEVELS = 4  # the first levels above it raise only luma, and only on texture, where nobody sees it
TEXTURE_ENERGY = 20.0  # of luma detail, at which an area counts as half textured
GREY_BOOST = 1.4  # of luma, when it must do the work of chroma too

# The rule, which later releases may change.
GREY_ENERGY = 1e-3
SIZES, SIZE_PSNR = (0.5, 1.0, 2.0, 4.0), (40.0, 43.0, 46.95, 48.65)  # target by pixels a cell: small images need more
SMALL_LEVELS = (7.0, 5.0, 0.0, 0.0)  # by which the same sizes may lift smooth areas
TYPICAL_SNR, SNR_SLOPE, SNR_REACH = 2700.0, 0.55, (-2.3, 1.2)  # decibels of PSNR for each one of SNR, and their limits
GREY_SHARE = 0.4  # of the SNR, that is left without chroma
KEPT_POWER = 0.9  # of the gain's, after scaling up
SAFE_SNR = 5500.0  # as predicted. The reader gets a fifth of it or more, and needs about 450


def preset_offset(strength: str) -> float:
    if not isinstance(strength, str) or strength not in PRESETS:
        raise OptionError(f"strength is one of {', '.join(PRESETS)}, not {strength!r}.")
    return PRESETS[strength]


def texture_share(features: Features) -> Tensor:
    """``(batch, 1, height / 4, width / 4)``, from 0 on and beside smooth areas to 1 inside texture."""
    texture = erode(halve(features.energy[:, :1]))
    return texture / (texture + TEXTURE_ENERGY)


def scale_gain(gain: Tensor, texture: Tensor, levels: Tensor, luma_only: Tensor) -> Tensor:
    """Apply levels and colour flags, which broadcast over the batch, to the embedder's gain."""
    decibels = (levels - NOMINAL_LEVEL).view(-1, 1, 1, 1)
    on_texture = decibels.clamp(0, TEXTURE_LEVELS)
    everywhere, grey = 10 ** ((decibels - on_texture) / 20), luma_only.view(-1, 1, 1, 1)
    luma = gain[:, :1] * (1 + (10 ** (on_texture / 20) - 1) * texture) * torch.where(grey, GREY_BOOST, 1.0)
    return torch.cat([luma * everywhere, gain[:, 1:] * (everywhere * ~grey)], 1)


@dataclass(frozen=True)
class Choice:
    level: int
    luma_only: bool
    safe: bool  # so far above what reading needs that the mark need not be read back


def are_grey(features: Features) -> Tensor:
    return (features.colour[:, 1:, ::2, ::2].square().mean((1, 2, 3)) < GREY_ENERGY).cpu()


def unclipped_share(pixels: Tensor) -> list[float]:
    """Of a grid of each picture's values. Pure black and white take only half of a mark."""
    sample = pixels[:, :: pixels.shape[1] // 32, :: pixels.shape[2] // 32].float()
    return ((sample > 0) & (sample < full_scale(pixels.dtype))).float().mean((1, 2, 3)).tolist()


def choose(pixels: Tensor, features: Features, gain: Tensor, cell_size: float, offset: float) -> list[Choice]:
    """Each picture's level: the one nearest to a PSNR that follows from its size and from how busy it is."""
    size = math.log2(cell_size)
    psnr, lift = (float(np.interp(size, np.log2(SIZES), values)) for values in (SIZE_PSNR, SMALL_LEVELS))
    levels = torch.arange(min(LEVELS, max(1, NOMINAL_LEVEL + TEXTURE_LEVELS + round(lift + offset) + 1)))
    # Every other cell each way is plenty for means.
    gain, texture = gain[..., ::2, ::2].cpu(), texture_share(features)[..., ::2, ::2].cpu()
    clarity = (halve(features.energy)[..., ::2, ::2].cpu() + 10).reciprocal()
    greys = are_grey(features)
    choices = []
    for index, (grey, unclipped) in enumerate(zip(greys, unclipped_share(pixels), strict=True)):
        powers = scale_gain(gain[index, None], texture[index, None], levels, grey).square()
        snr = TILE * TILE * 2 * float(clarity[index, 0].mean()) * (GREY_SHARE if grey else 1)
        target = psnr - offset + float(np.clip(SNR_SLOPE * 10 * math.log10(snr / TYPICAL_SNR), *SNR_REACH))
        reached = 10 * (255**2 / (KEPT_POWER * powers.mean((1, 2, 3)) + 1 / 12)).log10()
        level = int((reached - target).abs().argmin())
        expected = 3 * TILE * TILE * float((powers[level] * clarity[index]).mean()) * unclipped**2
        choices.append(Choice(level, bool(grey), expected > SAFE_SNR and cell_size >= 1))
    return choices
