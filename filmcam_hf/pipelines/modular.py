"""A block that marks the pictures of a modular pipeline."""

from dataclasses import replace
from typing import Any

from diffusers.modular_pipelines import InputParam, ModularPipelineBlocks, PipelineState

from . import catalogue, outputs
from .attachment import is_attached
from .errors import UnsupportedPipelineError
from .guard import marking_is_suspended
from .slot import StandaloneMarking


class FilmCamBlock(StandaloneMarking, ModularPipelineBlocks):
    """Put it last. It holds the key itself, because a pipeline's inputs end up in the state that it returns."""

    @property
    def description(self) -> str:
        return "Step that writes a keyed invisible watermark into `images` or `videos`"

    @property
    def inputs(self) -> list[InputParam]:
        return [
            InputParam("images", description="Post-processed images"),
            InputParam("videos", description="Post-processed videos"),
            InputParam("output_type", default="pil"),
            InputParam("watermark_payload", description="The payload for this call"),
        ]

    def __call__(self, components: Any, state: PipelineState) -> tuple[Any, PipelineState]:
        payload = state.values.pop("watermark_payload", None)
        if is_attached(components) or marking_is_suspended():
            return components, state
        if all(state.get(name) is None for name in catalogue.STATE_FIELDS):
            raise UnsupportedPipelineError("FilmCamBlock found no `images` or `videos`. Put it after the decoder.")
        marking = self.marking if payload is None else replace(self.marking, payload=payload)
        outputs.mark_state(components, state, marking, catalogue.STATE_FIELDS)
        return components, state
