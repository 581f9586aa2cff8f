"""What is known of diffusers' pipelines. Classes are named, not imported, and subclasses inherit the facts."""

import inspect
from dataclasses import fields, is_dataclass
from typing import Any

from torch import nn

IMAGE_FIELDS = frozenset({"images", "image", "rgb", "unsafe_images"})
VIDEO_FIELDS = frozenset({"frames", "video", "videos"})
PICTURE_FIELDS = IMAGE_FIELDS | VIDEO_FIELDS
# Can have the shape of a picture without being one. LTX2's keyframes are latents.
LOOKALIKE_FIELDS = frozenset({"depth", "latent", "latents", "keyframes"})
STATE_FIELDS = frozenset({"images", "videos"})  # in a modular pipeline, `image` and `video` are inputs
# Decoded video that modular blocks leave in the state on their way to `videos`.
RAW_STATE_FIELDS = frozenset({"out_frames", "output_chunks", "previous_output", "segment_frames"})

# With output_type="pt" these return [-1, 1]. The values cannot tell: a bright picture has no negative ones.
SIGNED_TENSORS = frozenset(
    {
        "IFPipeline",
        "IFImg2ImgPipeline",
        "IFImg2ImgSuperResolutionPipeline",
        "IFInpaintingPipeline",
        "IFInpaintingSuperResolutionPipeline",
        "IFSuperResolutionPipeline",
        "KandinskyPipeline",
        "KandinskyCombinedPipeline",
        "KandinskyInpaintPipeline",
        "KandinskyInpaintCombinedPipeline",
        "KandinskyV22Pipeline",
        "KandinskyV22CombinedPipeline",
        "KandinskyV22ControlnetPipeline",
        "KandinskyV22InpaintPipeline",
        "KandinskyV22InpaintCombinedPipeline",
        "Kandinsky3Pipeline",
        "PRXPixelPipeline",
    }
)
# Given `vae=None` these denoise pixels. Any other pipeline then stops at latents.
PIXELS_WITHOUT_A_VAE = frozenset({"PRXPipeline"})
# Their `images` are the frames of a clip.
IMAGES_ARE_FRAMES = frozenset(
    {"ShapEPipeline", "ShapEImg2ImgPipeline", "TextToVideoZeroPipeline", "TextToVideoZeroSDXLPipeline"}
)
HIGH_DYNAMIC_RANGE = frozenset({"LTX2HDRPipeline"})
# Pipelines with pictures that are not the point: spectrograms, in an output that is no dataclass.
NOT_FOR_PICTURES = frozenset({"AudioDiffusionPipeline"})

_DECODERS = frozenset({"vae", "movq", "vqvae", "vqgan", "diffusion_decoder", "shap_e_renderer"})
_DENOISERS = frozenset({"unet", "transformer", "transformer_2", "super_res_last"})


def is_among(instance: object, names: frozenset[str] | set[str]) -> bool:
    return any(cls.__name__ in names for cls in type(instance).__mro__)


def is_modular(pipe: object) -> bool:
    return is_among(pipe, {"ModularPipeline"})


def works_in_pixels(pipe: object) -> bool:
    """Whether the pipeline needs no decoder, so that its "latents" are pictures."""
    if is_among(pipe, PIXELS_WITHOUT_A_VAE):
        return vars(pipe).get("vae") is None
    return not is_modular(pipe) and _DECODERS.isdisjoint(vars(pipe))


def returns_signed_tensors(pipe: object) -> bool:
    return is_among(pipe, SIGNED_TENSORS) or (is_among(pipe, PIXELS_WITHOUT_A_VAE) and works_in_pixels(pipe))


def picture_makers(pipe: object) -> dict[nn.Module, bool]:
    """The denoisers and decoders, and whether pixels come from each."""
    makers = {}
    for name in _DECODERS | _DENOISERS:
        if isinstance(model := vars(pipe).get(name), nn.Module):
            makers[model] = False  # a `torch.compile` wrapper, whose own hooks run outside the graph
            makers[getattr(model, "_orig_mod", model)] = name in _DECODERS or works_in_pixels(pipe)
    return makers


def declared_fields(pipeline_class: Any) -> frozenset[str]:
    """Fields of the output classes that ``__call__`` names: what it returns, known without running it."""
    for cls in pipeline_class.__mro__:
        call = inspect.unwrap(vars(cls).get("__call__"))
        if not inspect.isfunction(call):
            continue
        named = [call.__globals__.get(name) for name in call.__code__.co_names]
        outputs = [output for output in named if is_dataclass(output) and hasattr(output, "to_tuple")]
        if outputs:
            return frozenset(field.name for output in outputs for field in fields(output))
    return frozenset()
