"""The networks. Importing this package registers them with ``AutoConfig`` and ``AutoModel``."""

from transformers import AutoConfig, AutoModel

from .configuration import FilmCamConfig
from .filmcam import FilmCamEmbedder, FilmCamExtractor, FilmCamModel

AutoConfig.register(FilmCamConfig.model_type, FilmCamConfig)
AutoModel.register(FilmCamConfig, FilmCamModel)

__all__ = ["FilmCamConfig", "FilmCamEmbedder", "FilmCamExtractor", "FilmCamModel"]
