"""The recipes that ``filmcam train --preset`` names, and the settings that ``--set`` changes."""

import inspect
import json
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..errors import OptionError
from ..models import FilmCamModel, FilmCamPaperConfig, FilmCamPaperModel
from ..models.loading import load_model
from .compact import CompactRecipe
from .paper import PaperRecipe, PaperTraining
from .recipe import Recipe

# Each is a set of changes to the defaults of `FilmCamPaperConfig` and `PaperTraining`.
PAPER_PRESETS: dict[str, dict[str, Any]] = {
    "paper-clean": {},
    "paper-noise": {"noise": "paper", "target_psnr": 40.0},
    "paper-remover": {"noise": "remover", "target_psnr": 45.0, "stage_two_share": 1.0, "steps": 20_000},
    "paper-reduced": {
        "image_size": 32,
        "extractor_size": 32,
        "secret_size": 32,
        "widths": [16, 32],
        "backbone": "convnext_atto",
        "backbone_options": {"depths": [1, 1, 1, 1]},
        "head_width": 512,
        "pretrained": False,
        "learning_rate": 1e-3,
        "target_psnr": 35.0,
        "target_accuracy": 0.94,
        "steps": 7_000,
    },
}
PRESETS = ("compact", *PAPER_PRESETS)
_MODEL_DEFAULTS = {name: getattr(FilmCamPaperConfig(), name) for name in inspect.get_annotations(FilmCamPaperConfig)}
_TRAINING_DEFAULTS = {field.name: field.default for field in fields(PaperTraining)}


def _fits(value: Any, default: Any) -> bool:
    if isinstance(default, list | tuple):
        return isinstance(value, list) and all(type(each) is int for each in value)
    if default is None:
        return isinstance(value, dict)
    return type(value) is type(default) or (type(default) is float and type(value) is int)


def parse_settings(assignments: Sequence[str]) -> dict[str, Any]:
    """Read ``name=value`` pairs, in order of name. A value is JSON, except that text needs no quotes."""
    defaults, settings = _MODEL_DEFAULTS | _TRAINING_DEFAULTS, {}
    for assignment in assignments:
        name, _, text = assignment.partition("=")
        if name not in defaults:
            raise OptionError(f"There is no setting {name!r}. Choose from {', '.join(defaults)}.")
        try:
            settings[name] = text if isinstance(defaults[name], str) else json.loads(text)
        except ValueError:
            settings[name] = None
        if not _fits(settings[name], defaults[name]):
            example = json.dumps({} if defaults[name] is None else defaults[name])
            raise OptionError(f"{name} takes a value like {example}, not {text!r}.")
    return dict(sorted(settings.items()))


def _start(folder: Path, kind: type, preset: str) -> Any:
    model = load_model(folder)
    if not isinstance(model, kind):
        raise OptionError(f"{folder} holds a {model.config.model_type} model, which the preset {preset} cannot train.")
    return model


def _paper_recipe(preset: str, start_from: Path | None, settings: Mapping[str, Any]) -> PaperRecipe:
    chosen = PAPER_PRESETS[preset] | dict(settings)
    if "backbone" in settings and "backbone_options" not in settings:
        chosen["backbone_options"] = None  # they belong to the preset's backbone
    training = PaperTraining(**{name: value for name, value in chosen.items() if name not in _MODEL_DEFAULTS})
    if start_from:
        if fixed := [name for name in settings if name in _MODEL_DEFAULTS]:
            raise OptionError(f"{fixed[0]} is fixed by the checkpoint that --start-from names.")
        return PaperRecipe(_start(start_from, FilmCamPaperModel, preset), training, trained=True)
    if training.noise == "remover":
        raise OptionError("Training against the remover fine-tunes a clean model. Name one with --start-from.")
    model = FilmCamPaperModel(FilmCamPaperConfig(**{name: chosen[name] for name in chosen if name in _MODEL_DEFAULTS}))
    if training.pretrained:
        model.load_pretrained_backbone()
    return PaperRecipe(model, training)


def make_recipe(preset: str, start_from: Path | None = None, settings: Mapping[str, Any] | None = None) -> Recipe:
    """A preset's recipe, with new weights or those of the checkpoint ``start_from``."""
    if preset in PAPER_PRESETS:
        return _paper_recipe(preset, start_from, settings or {})
    if preset != "compact":
        raise OptionError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
    if settings:
        raise OptionError("--set is for the paper's presets. The preset compact has no settings.")
    return CompactRecipe(_start(start_from, FilmCamModel, preset) if start_from else None)
