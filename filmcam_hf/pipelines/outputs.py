"""Finding the pictures in what a pipeline returns, and refusing an output that might hide some."""

from collections.abc import Collection, Mapping, MutableMapping
from typing import Any

import numpy as np
from torch import Tensor

from ..images.provenance_xmp import tag_generated
from . import catalogue, layouts
from .errors import ON_PURPOSE, UnsupportedPipelineError
from .marking import Marking, to_signed_range, to_unit_range


def _flagged(others: Collection[Any]) -> set[int]:
    """Batch indices that a safety checker flagged. Its verdicts are the only lists of booleans in an output."""
    lists = [other for other in others if isinstance(other, list)]
    return {index for flags in lists for index, flag in enumerate(flags) if flag is True or flag is np.True_}


def _mark_fields(
    pipe: Any, pictures: Mapping[str, Any], marking: Marking, output_type: Any, others: Collection[Any] = ()
) -> dict[str, Any]:
    """Marked replacements for those of the named values that are not latents."""
    if output_type == "latent":
        in_pixels = catalogue.works_in_pixels(pipe)
        pictures = {name: value for name, value in pictures.items() if not layouts.are_latents(value, in_pixels)}
    if not pictures:
        return {}
    all_video = catalogue.is_among(pipe, catalogue.IMAGES_ARE_FRAMES)
    video = {name: all_video or name in catalogue.VIDEO_FIELDS for name in pictures}
    signed = {
        name for name, value in pictures.items() if isinstance(value, Tensor) and catalogue.returns_signed_tensors(pipe)
    }
    covers = {name: to_unit_range(value) if name in signed else value for name, value in pictures.items()}
    items = [item for name, value in covers.items() for item in layouts.split(value, video[name])]
    replacements = iter(marking.apply(items, _flagged(others)))
    marked = {}
    for name, value in covers.items():
        joined = layouts.join(value, video[name], replacements)
        marked[name] = to_signed_range(joined, pictures[name]) if name in signed else joined
        tag_generated(marked[name])
    return marked


def _mark_named(pipe: Any, output: MutableMapping[str, Any], marking: Marking, output_type: Any) -> Any:
    present = {name: value for name, value in output.items() if value is not None}
    pictures = {name: value for name, value in present.items() if name in catalogue.PICTURE_FIELDS}
    others = {name: value for name, value in present.items() if name not in pictures}
    # A None in a picture field is UniDiffuser's way to return text alone.
    if not pictures and not any(hasattr(output, name) for name in catalogue.PICTURE_FIELDS):
        raise UnsupportedPipelineError(
            f"The pipeline's output has no field known to hold pictures, only {sorted(others)}. {ON_PURPOSE}"
        )
    for name, value in others.items():
        if name not in catalogue.LOOKALIKE_FIELDS and layouts.resembles_pictures(value):
            raise UnsupportedPipelineError(
                f"The output's field {name!r} seems to hold pictures, and is not one that gets marked. {ON_PURPOSE}"
            )
    for name, value in _mark_fields(pipe, pictures, marking, output_type, others.values()).items():
        output[name] = value
    return output


def _mark_unnamed(pipe: Any, output: Any, marking: Marking, output_type: Any) -> Any:
    """With ``return_dict=False`` the pictures come first in a tuple, or bare."""
    declared = catalogue.declared_fields(type(pipe))
    name = "frames" if declared & catalogue.VIDEO_FIELDS else "images"
    first, *others = output if isinstance(output, tuple) and output else (output,)
    if declared.isdisjoint(catalogue.LOOKALIKE_FIELDS) and any(map(layouts.resembles_pictures, others)):
        raise UnsupportedPipelineError(
            "The pipeline returned several sets of pictures with no names. Call it with return_dict=True."
        )
    if isinstance(first, tuple) and first:  # LDM3D's colour and depth
        marked = _mark_unnamed(pipe, first, marking, output_type)
    else:
        marked = _mark_fields(pipe, {name: first}, marking, output_type, others).get(name, first)
    if not isinstance(output, tuple):
        return marked
    return getattr(output, "_make", tuple)([marked, *others])


def mark_output(pipe: Any, output: Any, marking: Marking, output_type: Any) -> Any:
    """Mark what a ``DiffusionPipeline`` returned."""
    mark = _mark_named if isinstance(output, MutableMapping) else _mark_unnamed
    return mark(pipe, output, marking, output_type)


def mark_state(pipe: Any, state: Any, marking: Marking, names: Collection[str]) -> bool:
    """Mark the named values of a ``ModularPipeline``'s state in place, and say whether there were any."""
    pictures = {name: state.get(name) for name in names if state.get(name) is not None}
    marked = _mark_fields(pipe, pictures, marking, state.get("output_type"))
    state.values.update(marked)
    if marked:
        for name in catalogue.RAW_STATE_FIELDS:
            state.values.pop(name, None)
    return bool(marked)
