"""FiLM-CAM as its paper describes it: an embedder and an extractor of raw bits, each behind a learned key module.

Images are ``(batch, 3, height, width)`` floats in [0, 1], of any size. A message or a key is ``(batch, bits)`` zeros
and ones, or one row for the whole batch.
"""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel

from ..errors import CheckpointError, ImageError, InvalidKeyError, OptionError, PayloadError
from .paper_configuration import FilmCamPaperConfig
from .paper_embedder import BODIES, PaperEmbedder
from .paper_extractor import PaperExtractor, create_backbone

MARGIN = 0.5 / 256  # half a level at each end keeps the logit of black and of white finite


def _resized(images: Tensor, size: tuple[int, ...]) -> Tensor:
    return images if images.shape[-2:] == size else F.interpolate(images, size=size, mode="bicubic", antialias=True)


def _check_config(config: FilmCamPaperConfig) -> None:
    if config.embedder not in BODIES:
        raise CheckpointError(f"embedder is one of {', '.join(BODIES)}, not {config.embedder!r}.")
    sizes = {name: getattr(config, name) for name, kind in type(config).__annotations__.items() if kind is int}
    for name, size in {**sizes, "each of widths": min(config.widths, default=0)}.items():
        if size < 1:
            raise CheckpointError(f"{name} must be at least 1, not {size}.")
    if config.image_size % (stride := 2 ** (len(config.widths) - 1)):
        raise CheckpointError(f"With {len(config.widths)} widths, image_size must be a multiple of {stride}.")


def _rows(bits: Tensor, name: str, width: int, images: Tensor, error: type[Exception]) -> Tensor:
    """Check a message or a key without echoing it."""
    if not isinstance(bits, Tensor):
        raise error(f"The {name} is a tensor of {width} zeros and ones, not {type(bits).__name__}.")
    if bits.shape not in ((width,), (1, width), (len(images), width)):
        raise error(f"The {name} takes {width} bits, in one row or one for each image, not {tuple(bits.shape)}.")
    if not ((bits == 0) | (bits == 1)).all():
        raise error(f"The {name} must hold only zeros and ones.")
    return bits.to(images.device).expand(len(images), width)


class FilmCamPaperModel(PreTrainedModel):
    config_class = FilmCamPaperConfig
    base_model_prefix = "filmcam"
    main_input_name = "images"

    def __init__(self, config: FilmCamPaperConfig) -> None:
        super().__init__(config)
        _check_config(config)
        self.embedder = PaperEmbedder(config)
        self.extractor = PaperExtractor(config)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        """Each layer keeps its own start. Loading leaves empty the tables that timm computes instead of saving."""
        if fill := getattr(module, "init_non_persistent_buffers", None):
            fill()

    def load_pretrained_backbone(self) -> None:
        """Download the backbone's weights from timm, as the start of a new training run."""
        self.extractor.backbone.load_state_dict(create_backbone(self.config, pretrained=True).state_dict())

    def canvas(self, images: Tensor) -> Tensor:
        """Images at the size at which the networks work."""
        return _resized(images, (self.config.image_size,) * 2)

    def compose(self, images: Tensor, residual: Tensor) -> Tensor:
        """Add a residual, scaled to the images' size. In logit space nothing clips, so its negative undoes it."""
        residual = _resized(residual, images.shape[-2:])
        if not self.config.logit_space:
            return (images + residual).clamp(0, 1)
        span = 1 - 2 * MARGIN
        return ((torch.sigmoid(torch.logit(images * span + MARGIN) + residual) - MARGIN) / span).clamp(0, 1)

    def embed(self, images: Tensor, message: Tensor, key: Tensor, strength: float = 1.0) -> Tensor:
        """Marked images, not yet rounded. ``strength`` is the paper's alpha."""
        images, key = self._checked(images, key)
        message = _rows(message, "message", self.config.message_bits, images, PayloadError)
        return self.compose(images, self._residual(images, message, key, strength))

    def forward(self, images: Tensor, key: Tensor) -> Tensor:
        """The message's logits, ``(batch, message_bits)``."""
        images, key = self._checked(images, key)
        return self.extractor(self.canvas(images), key)

    def extract(self, images: Tensor, key: Tensor) -> Tensor:
        """The message as booleans. Nothing vouches for them: a wrong key is only trained to give zeros."""
        return self(images, key) > 0

    def removal_steps(self, marked: Tensor, message: Tensor, key: Tensor, strength: float = 1.0) -> Iterator[Tensor]:
        """Ever better estimates of the covers: re-encode the last one, and subtract that from the marked images."""
        marked, key = self._checked(marked, key)
        message = _rows(message, "message", self.config.message_bits, marked, PayloadError)
        estimate = marked
        while True:
            estimate = self.compose(marked, -self._residual(estimate, message, key, strength))
            yield estimate

    def remove(
        self,
        marked: Tensor,
        key: Tensor,
        message: Tensor | None = None,
        strength: float = 1.0,
        iterations: int | None = None,
    ) -> Tensor:
        """The covers, given the ``strength`` that marked them. Without a ``message``, the extracted one is used."""
        iterations = self.config.removal_iterations if iterations is None else iterations
        if iterations < 1:
            raise OptionError(f"Removal takes at least one iteration, not {iterations}.")
        steps = self.removal_steps(marked, self.extract(marked, key) if message is None else message, key, strength)
        for _ in range(iterations):
            estimate = next(steps)
        return estimate

    def _residual(self, images: Tensor, message: Tensor, key: Tensor, strength: float) -> Tensor:
        if not 0 < strength < math.inf:
            raise OptionError(f"strength must be above 0, not {strength}.")
        return strength * self.embedder(self.canvas(images), message, key)

    def _checked(self, images: Tensor, key: Tensor) -> tuple[Tensor, Tensor]:
        if not isinstance(images, Tensor) or images.ndim != 4 or images.shape[1] != 3 or not images.numel():
            raise ImageError("Expected a tensor of (batch, 3, height, width).")
        if not images.is_floating_point() or not (images.min() >= 0 and images.max() <= 1):
            raise ImageError("Expected images as floats in [0, 1].")
        return images.float(), _rows(key, "key", self.config.key_bits, images, InvalidKeyError)
