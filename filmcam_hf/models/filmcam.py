"""The default architecture: a compact FiLM-CAM whose FiLM parameters come from a cryptographic function.

The embedder shapes a white keyed map and sets its local gain. The extractor suppresses the picture and returns
evidence for each cell of the canvas. Neither learns, or sees, the key or the payload.
"""

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel

from ..format.filters import blur, erode, halve
from .configuration import FilmCamConfig
from .features import Features

KNOTS, KNOT_SPACING = 19, 0.04  # cycles a cell; the last knot lies past the spectrum's corner
LOWEST_FREQUENCY = 0.03  # below it the mark would look like blotches, and disturb the binding feature

# Largest gain of luma and of chroma, in 8-bit levels, on a smooth area and on any area.
SMOOTH_CEILING, TEXTURED_CEILING = (0.9, 0.62), (6.0, 2.0)
MASKING = (0.25, 0.04)  # how far texture lifts each: it hides grain well, and coloured specks badly


@lru_cache(maxsize=16)
def _knot_weights(height: int, width: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Linear interpolation from the knots to an ``rfft2`` grid, and the mask of the frequencies in use."""
    with torch.inference_mode(False):
        radius = torch.hypot(torch.fft.fftfreq(height)[:, None], torch.fft.rfftfreq(width))
        weights = (1 - (radius / KNOT_SPACING - torch.arange(KNOTS)[:, None, None]).abs()).clamp(min=0)
        return weights.to(device), (radius > LOWEST_FREQUENCY).to(device)


def _conv(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def _per_colour(pair: Tensor) -> Tensor:
    """Give both chroma planes the same value, so that a hue shift only turns the mark."""
    return torch.cat([pair, pair[..., 1:, :, :]], dim=-3)


class QuietConv(nn.Conv2d):
    """A 3 x 3 convolution that starts small, so that a new network starts near its skip connections."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=0.1 * self.weight[0].numel() ** -0.5)
        if self.bias is not None:
            nn.init.zeros_(self.bias)


class RadialFilter(nn.Module):
    """A learned spectrum for luma and one for chroma, each of unit power. Being radial, it commutes with rotation."""

    def __init__(self) -> None:
        super().__init__()
        self.log_gain = nn.Parameter(torch.empty(2, KNOTS))

    def reset_parameters(self) -> None:
        frequency = torch.arange(KNOTS, device=self.log_gain.device) * KNOT_SPACING
        self.log_gain.data.copy_((-(((frequency - 0.18) / 0.16) ** 2)).clamp(min=-4))

    def forward(self, height: int, width: int) -> Tensor:
        """The ``(3, height, width // 2 + 1)`` response, for ``rfft2``."""
        weights, in_use = _knot_weights(height, width, self.log_gain.device)
        response = torch.tensordot(self.log_gain, weights, 1).exp() * in_use
        return _per_colour(response * response.square().mean((1, 2), keepdim=True).rsqrt())


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = QuietConv(width, width)

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + self.conv(F.silu(hidden))


class Stage(nn.Module):
    """One resolution of a U-Net, holding the coarser ones."""

    def __init__(self, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()
        width, depth = widths[0], depths[0]
        self.before = nn.Sequential(*(Block(width) for _ in range(depth)))
        self.coarser = None
        if len(widths) > 1:
            self.coarser = nn.Sequential(
                nn.SiLU(),
                nn.Conv2d(width, widths[1], 2, stride=2),
                Stage(widths[1:], depths[1:]),
                nn.SiLU(),
                nn.Conv2d(widths[1], 4 * width, 1),
                nn.PixelShuffle(2),
            )
            self.after = nn.Sequential(*(Block(width) for _ in range(depth)))

    def forward(self, hidden: Tensor) -> Tensor:
        hidden = self.before(hidden)
        return hidden if self.coarser is None else self.after(hidden + self.coarser(hidden))


class FilmCamPreTrainedModel(PreTrainedModel):
    config_class = FilmCamConfig
    base_model_prefix = "filmcam"
    main_input_name = "features"

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Conv2d | RadialFilter):
            module.reset_parameters()


class FilmCamEmbedder(FilmCamPreTrainedModel):
    """The mark's spectrum, and its local gain under a ceiling that only texture lifts."""

    def __init__(self, config: FilmCamConfig) -> None:
        super().__init__(config)
        width = config.gain_width
        self.spectrum = RadialFilter()
        self.gain = nn.Sequential(_conv(8, width), Block(width), Block(width), nn.SiLU(), QuietConv(width, 2))
        self.post_init()

    def forward(self, features: Features, scale: float) -> Tensor:
        """Gain in 8-bit levels, ``(batch, 3, height / 4, width / 4)``, for an image of ``scale`` pixels a cell."""
        energy = halve(features.energy)
        # Eroded, so that an edge does not lift its smooth neighbours.
        texture = erode(energy[:, :1])
        # The offset is well over the mark's own energy: removal needs a gain that the mark barely moves.
        busy = (torch.cat([energy, texture], 1) + 6).log() / 2 - 2
        size = torch.full_like(texture, min(max(scale, 1.0), 4.0)).log() - 0.7
        inputs = torch.cat([halve(features.colour) / 128, busy, size], 1).contiguous(memory_format=torch.channels_last)
        share = torch.sigmoid(self.gain(inputs).contiguous() + 1)
        limits = zip(SMOOTH_CEILING, MASKING, TEXTURED_CEILING, strict=True)
        ceiling = torch.cat([(low**2 + lift * texture).sqrt().clamp(max=high) for low, lift, high in limits], 1)
        return _per_colour(share * ceiling)


class FilmCamExtractor(FilmCamPreTrainedModel):
    """Evidence for each cell of the canvas, from a quick network or, for damaged marks, a careful one."""

    def __init__(self, config: FilmCamConfig) -> None:
        super().__init__(config)
        self.quick = self._network(config.quick_widths, config.quick_depths)
        self.careful = self._network(config.careful_widths, config.careful_depths)
        self.post_init()

    @staticmethod
    def _network(widths: Sequence[int], depths: Sequence[int]) -> nn.Sequential:
        return nn.Sequential(_conv(21, widths[0]), Stage(widths, depths), nn.SiLU(), QuietConv(widths[0], 24))

    def forward(self, features: Features, careful: bool = False, dtype: torch.dtype = torch.float32) -> Tensor:
        """``(batch, 3, height, width)`` evidence in opponent colours. The convolutions run in ``dtype``."""
        spread = (blur(features.energy, 1) + 0.5).sqrt()
        cell_spread = spread.repeat_interleave(4, dim=1)
        detail = F.pixel_unshuffle(features.detail, 2) / cell_spread
        coarse = (features.colour - blur(features.colour, 3)) / (2 * spread)
        inputs = torch.cat([detail, coarse, spread.log() - 1, features.colour / 128], 1)
        with torch.autocast(inputs.device.type, dtype, enabled=dtype != torch.float32):
            network = self.careful if careful else self.quick
            outputs = network(inputs.to(dtype, memory_format=torch.channels_last))
        correction, trust = outputs.to(torch.float32, memory_format=torch.contiguous_format).chunk(2, dim=1)
        return F.pixel_shuffle((detail + correction) * torch.sigmoid(trust) / cell_spread, 2)


class FilmCamModel(FilmCamPreTrainedModel):
    """An embedder and the extractor that was trained with it: one checkpoint."""

    def __init__(self, config: FilmCamConfig) -> None:
        super().__init__(config)
        self.embedder = FilmCamEmbedder(config)
        self.extractor = FilmCamExtractor(config)
        self.post_init()

    def forward(self, features: Features, careful: bool = False) -> Tensor:
        return self.extractor(features, careful)


def apply_gain(carrier: Tensor, gain: Tensor) -> Tensor:
    """Scale a ``(batch, 3, height, width)`` carrier by the embedder's quarter-size gain."""
    return carrier * F.interpolate(gain, scale_factor=4, mode="bilinear")


def apply_evenly(carrier: Tensor, gain: Tensor) -> Tensor:
    """`apply_gain`, with the carrier's chance swells and lulls flattened: on a smooth area they show as mottling."""
    wanted = gain.square()
    found = wanted * blur(halve(halve(carrier.square())), 1)
    return apply_gain(carrier, gain * ((wanted.sum(1, True) + 1e-6) / (found.sum(1, True) + 1e-6)).sqrt())


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Where it is emulated, float32 is many times faster."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32
