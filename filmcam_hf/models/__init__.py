"""The networks. Importing this package registers them with ``AutoConfig`` and ``AutoModel``."""

from transformers import AutoConfig, AutoModel

from .configuration import FilmCamConfig
from .filmcam import FilmCamEmbedder, FilmCamExtractor, FilmCamModel
from .paper import FilmCamPaperModel
from .paper_configuration import FilmCamPaperConfig

AutoConfig.register(FilmCamConfig.model_type, FilmCamConfig)
AutoModel.register(FilmCamConfig, FilmCamModel)
AutoConfig.register(FilmCamPaperConfig.model_type, FilmCamPaperConfig)
AutoModel.register(FilmCamPaperConfig, FilmCamPaperModel)

__all__ = [
    "FilmCamConfig",
    "FilmCamEmbedder",
    "FilmCamExtractor",
    "FilmCamModel",
    "FilmCamPaperConfig",
    "FilmCamPaperModel",
]
