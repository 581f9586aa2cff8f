"""The paper's embedder (Table 12), and the MUNIT-style one that Table 5 compares it with."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .conditional_access import ConditionalAccess, signs
from .film import FilmParameters, modulate
from .paper_configuration import FilmCamPaperConfig

INPUTS = 6  # the image and the secret's planes
FIRST_GAIN = 0.5  # in logits. A loud start gives the extractor something to find
LOGIT_SLOPE = 0.25  # of the sigmoid at mid-grey, so that both compositions start equally loud
MUNIT_BLOCKS = 4


class ResNetBlock(nn.Module):
    """Two convolutions with FiLM between them."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(inputs, outputs, 3, padding=1)
        self.second = nn.Conv2d(outputs, outputs, 3, padding=1)
        self.skip = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, hidden: Tensor, film: FilmParameters) -> Tensor:
        per_channel = FilmParameters(film.gamma[..., None, None], film.beta[..., None, None])
        return self.skip(hidden) + self.second(F.silu(modulate(self.first(hidden), per_channel)))


class UNet(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        steps = list(pairwise(widths))
        self.film_widths = [*widths, *widths[-2::-1]]
        self.initial = ResNetBlock(INPUTS, widths[0])
        self.halve = nn.ModuleList(nn.Conv2d(fine, coarse, 2, stride=2) for fine, coarse in steps)
        self.down = nn.ModuleList(ResNetBlock(coarse, coarse) for _, coarse in steps)
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, stride=2) for fine, coarse in steps[::-1])
        self.up = nn.ModuleList(ResNetBlock(fine, fine) for fine, _ in steps[::-1])
        self.final = nn.Conv2d(widths[0], 3, 1)

    def forward(self, inputs: Tensor, films: Sequence[FilmParameters]) -> Tensor:
        film, skips = iter(films), []
        hidden = self.initial(inputs, next(film))
        for halve, block in zip(self.halve, self.down, strict=True):
            skips.append(hidden)
            hidden = block(halve(hidden), next(film))
        for enlarge, block in zip(self.enlarge, self.up, strict=True):
            hidden = block(enlarge(hidden) + skips.pop(), next(film))
        return self.final(hidden)


def _normalised(conv: nn.Conv2d, groups: int) -> nn.Sequential:
    return nn.Sequential(conv, nn.GroupNorm(groups, conv.out_channels), nn.ReLU())


class Munit(nn.Module):
    """An autoencoder without skips: instance norm going down, keyed residual blocks, layer norm going up."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        steps = list(pairwise(widths))
        self.film_widths = [widths[-1]] * MUNIT_BLOCKS
        self.down = nn.Sequential(
            _normalised(nn.Conv2d(INPUTS, widths[0], 7, padding=3), widths[0]),
            *(_normalised(nn.Conv2d(fine, coarse, 4, stride=2, padding=1), coarse) for fine, coarse in steps),
        )
        self.blocks = nn.ModuleList(ResNetBlock(width, width) for width in self.film_widths)
        self.up = nn.Sequential()
        for fine, coarse in steps[::-1]:
            self.up.extend([nn.Upsample(scale_factor=2), _normalised(nn.Conv2d(coarse, fine, 5, padding=2), 1)])
        self.final = nn.Conv2d(widths[0], 3, 7, padding=3)

    def forward(self, inputs: Tensor, films: Sequence[FilmParameters]) -> Tensor:
        hidden = self.down(inputs)
        for block, film in zip(self.blocks, films, strict=True):
            hidden = block(hidden, film)
        return self.final(self.up(hidden))


BODIES: dict[str, type[UNet | Munit]] = {"unet": UNet, "munit": Munit}


class PaperEmbedder(nn.Module):
    """The key modulates the projected message, element by element, and then every ResNet block, by channel."""

    def __init__(self, config: FilmCamPaperConfig) -> None:
        super().__init__()
        self.secret_shape = (3, config.secret_size, config.secret_size)
        self.secret = nn.Linear(config.message_bits, 3 * config.secret_size**2)
        self.body = BODIES[config.embedder](config.widths)
        widths = [self.secret.out_features, *self.body.film_widths]
        self.access = ConditionalAccess(config.key_bits, config.key_embedding_size, widths, config.film)
        self.unit = FIRST_GAIN * (1 if config.logit_space else LOGIT_SLOPE)
        self.log_gain = nn.Parameter(torch.zeros(())) if config.learned_gain else None

    def forward(self, images: Tensor, message: Tensor, key: Tensor) -> Tensor:
        """The residual, in float32, for ``(batch, 3, image_size, image_size)`` images in [0, 1]."""
        secret_film, *films = self.access(key)
        secret = modulate(self.secret(signs(message)), secret_film).unflatten(1, self.secret_shape)
        planes = F.interpolate(secret, size=images.shape[-2:]).expand(len(images), -1, -1, -1)
        inputs = torch.cat([2 * images - 1, planes], 1).contiguous(memory_format=torch.channels_last)
        residual = self.body(inputs, films).to(torch.float32, memory_format=torch.contiguous_format).tanh()
        return residual * (self.unit if self.log_gain is None else self.unit * self.log_gain.exp())
