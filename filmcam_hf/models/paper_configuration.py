"""Configuration of the paper's architecture."""

from typing import Any

from .configuration import KeylessConfig


class FilmCamPaperConfig(KeylessConfig):
    """The defaults are the paper's (Tables 12 and 13) where it gives them."""

    model_type = "filmcam-paper"

    image_size: int = 256  # side at which the embedder works
    message_bits: int = 100
    key_bits: int = 100
    key_embedding_size: int = 64
    secret_size: int = 16  # side of the three planes that the message is projected to
    embedder: str = "unet"  # or "munit"
    widths: list[int] | tuple[int, ...] = (32, 64, 128, 256)  # one for each resolution, from the full one down
    backbone: str = "convnext_base"  # any timm model
    backbone_options: dict[str, Any] | None = None  # for its constructor
    extractor_size: int = 224
    head_width: int = 1024
    film: bool = True
    learned_gain: bool = True
    logit_space: bool = True
    removal_iterations: int = 5
