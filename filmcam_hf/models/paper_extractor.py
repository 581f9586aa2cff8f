"""The paper's extractor (Table 13), on any timm backbone."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

from ..errors import CheckpointError
from .conditional_access import ConditionalAccess
from .film import modulate
from .paper_configuration import FilmCamPaperConfig


def create_backbone(config: FilmCamPaperConfig, pretrained: bool = False) -> Any:
    """A timm model that ends at its pooled features. Only ``pretrained`` downloads anything."""
    try:
        import timm
    except ImportError:
        raise CheckpointError("The paper's architecture needs timm. Install filmcam-hf[paper].") from None
    # timm would take a name with a prefix, and some options, as places to load from. A config may not name any.
    if ":" in config.backbone or not timm.is_model(config.backbone):
        raise CheckpointError(f"timm has no model {config.backbone!r}. See timm.list_models().")
    fixed = {"pretrained_cfg": None, "pretrained_cfg_overlay": None, "checkpoint_path": None, "num_classes": 0}
    try:
        return timm.create_model(config.backbone, pretrained=pretrained, **fixed, **(config.backbone_options or {}))
    except (TypeError, RuntimeError, OSError) as error:
        source = "with its pretrained weights" if pretrained else f"with the options {config.backbone_options}"
        raise CheckpointError(f"Cannot create the backbone {config.backbone} {source}: {error}") from error


class PaperExtractor(nn.Module):
    """The key enters after pooling, so one pass of the backbone serves any number of keys."""

    def __init__(self, config: FilmCamPaperConfig) -> None:
        super().__init__()
        self.size = config.extractor_size
        self.backbone = create_backbone(config)
        width = getattr(self.backbone, "head_hidden_size", None) or self.backbone.num_features
        self.norm = nn.BatchNorm1d(width)
        self.access = ConditionalAccess(config.key_bits, config.key_embedding_size, [width], config.film)
        self.head = nn.Sequential(
            nn.Linear(width, config.head_width), nn.SiLU(), nn.Linear(config.head_width, config.message_bits)
        )

    def features(self, images: Tensor) -> Tensor:
        """``(batch, width)`` for images in [0, 1]."""
        if images.shape[-2:] != (self.size, self.size):
            images = F.interpolate(images, size=self.size, mode="bilinear")
        mean, spread = (
            images.new_tensor(self.backbone.pretrained_cfg[name])[:, None, None] for name in ("mean", "std")
        )
        return self.norm(self.backbone((images - mean) / spread).float())

    def read(self, features: Tensor, key: Tensor) -> Tensor:
        """The message's logits. One image's features broadcast over many keys, and one key over many images."""
        (film,) = self.access(key)
        return self.head(modulate(features, film)).float()

    def forward(self, images: Tensor, key: Tensor) -> Tensor:
        return self.read(self.features(images), key)
