"""Refusing a call before the slow generation, where its arguments show that the result could not be marked."""

import inspect
from collections.abc import Mapping
from typing import Any

from PIL import Image

from ..errors import ImageError
from ..images.limits import check_markable
from . import catalogue
from .errors import ON_PURPOSE, UnsupportedPipelineError

# With these, height and width describe an input or a crop, or are rescaled.
_SIZE_CHANGERS = ("padding_mask_crop", "max_area", "upsampling_strength")
_ENLARGERS = ("Upsampl", "Upscal", "SRPipeline")
_SIZED_INPUTS = ("image", "video", "latents", "control_image")


def check_pipeline(pipe: Any) -> None:
    name = type(pipe).__name__
    if not catalogue.is_among(pipe, {"DiffusionPipeline", "ModularPipeline"}) or not callable(pipe):
        raise UnsupportedPipelineError(f"attach needs a callable DiffusionPipeline or ModularPipeline, not {name}.")
    declared = catalogue.declared_fields(type(pipe))
    if (declared and declared.isdisjoint(catalogue.PICTURE_FIELDS)) or catalogue.is_among(
        pipe, catalogue.NOT_FOR_PICTURES
    ):
        raise UnsupportedPipelineError(
            f"{name} returns {', '.join(sorted(declared))}: no picture to mark. "
            "Attach the pipeline that makes the final pictures."
        )


def bind_arguments(call: Any, pipe: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The named parameters of this call, with their defaults."""
    bound = inspect.signature(call).bind(pipe, *args, **kwargs)
    bound.apply_defaults()
    return bound.arguments


def _default_side(pipe: Any) -> int | None:
    unet_config = getattr(vars(pipe).get("unet"), "config", None)
    cells = vars(pipe).get("default_sample_size") or getattr(unet_config, "sample_size", None)
    scale = 1 if catalogue.works_in_pixels(pipe) else vars(pipe).get("vae_scale_factor")
    return cells * scale if isinstance(cells, int) and isinstance(scale, int) else None


def _expected_size(pipe: Any, arguments: Mapping[str, Any]) -> tuple[int, int] | None:
    name = type(pipe).__name__
    if any(arguments.get(option) for option in _SIZE_CHANGERS) or any(word in name for word in _ENLARGERS):
        return None
    width, height, image = (arguments.get(option) for option in ("width", "height", "image"))
    if isinstance(width, int) and isinstance(height, int):
        return width, height
    if "height" not in arguments and "Img2Img" in name and isinstance(image, Image.Image):
        return image.size if "vae_scale_factor" in vars(pipe) else None
    # Only diffusers' own pipelines are known to take their default size from the model.
    if type(pipe).__module__.startswith("diffusers.") and all(arguments.get(item) is None for item in _SIZED_INPUTS):
        side = _default_side(pipe)
        if side and width is None and height is None:
            return side, side
    return None


def check_call(pipe: Any, arguments: Mapping[str, Any]) -> None:
    if arguments.get("output_type") == "latent" and not catalogue.works_in_pixels(pipe):
        return
    if catalogue.is_among(pipe, catalogue.HIGH_DYNAMIC_RANGE):
        raise UnsupportedPipelineError(
            f"{type(pipe).__name__} makes HDR video, and the mark needs a fixed white. "
            f"Tone-map the frames and pass them to Watermarker.embed_clip. {ON_PURPOSE}"
        )
    if size := _expected_size(pipe, arguments):
        try:
            check_markable(*size)
        except ImageError as error:
            raise type(error)(f"{error} {ON_PURPOSE}") from None
