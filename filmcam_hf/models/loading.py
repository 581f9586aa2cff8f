"""Loading a checkpoint, and refusing one that is not whole."""

import os
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, PreTrainedModel

from ..errors import CheckpointError
from .configuration import KeylessConfig

SHIPPED = Path(__file__).parent.parent / "weights"


def load_model(source: str | os.PathLike[str] | None = None, **hub_options: Any) -> PreTrainedModel:
    """Load the shipped weights, a folder or a Hub id, in float32. ``hub_options`` are ``revision``, ``token``..."""
    source = SHIPPED if source is None else source
    try:
        config = AutoConfig.from_pretrained(source, trust_remote_code=False, **hub_options)
        if not isinstance(config, KeylessConfig):
            raise ValueError(f"it holds a {config.model_type} model, not a watermark")
        model, report = AutoModel.from_pretrained(
            source, config=config, dtype=torch.float32, use_safetensors=True, output_loading_info=True, **hub_options
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise CheckpointError(f"Cannot load the checkpoint {source}: {error}") from error
    # transformers fills missing weights with random ones, and only warns.
    if missing := sorted(report["missing_keys"]):
        raise CheckpointError(f"The checkpoint {source} lacks {len(missing)} weights, among them {missing[0]}.")
    if not all(weight.isfinite().all() for weight in model.parameters()):
        raise CheckpointError(f"The checkpoint {source} holds weights that are NaN or infinite.")
    for tensor in model.state_dict(keep_vars=True).values():
        tensor.data = tensor.data.clone()  # or it stays mapped to the file, and changes when the file does
    return model
