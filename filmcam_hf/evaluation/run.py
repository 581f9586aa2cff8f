"""From a folder and a checkpoint to the files of a report."""

from collections.abc import Sequence
from dataclasses import asdict
from types import ModuleType

from transformers import PreTrainedModel

from ..errors import CheckpointError
from ..watermarker import Watermarker
from . import plots, report
from .output import ReportFiles, Results
from .samples import ImageSets
from .security import experiments
from .security.scene import Campaign, Sizes
from .survival import Evaluation

PAPER_MODEL = "filmcam-paper"


def _about(model: PreTrainedModel, sets: ImageSets) -> Results:
    return {"model_type": model.config.model_type, "settings": asdict(sets.settings), "skipped": sets.skipped}


def measure_survival(model: PreTrainedModel, sets: ImageSets, groups: Sequence[str]) -> Results:
    """The paper's networks are also measured on raw bits, and only so when they cannot carry a frame."""
    results = _about(model, sets) | {"groups": list(groups), "sets": {}}
    if model.config.model_type == PAPER_MODEL:
        from .raw_bits import evaluate_raw_bits

        seed = sets.settings.seed
        results["raw_bits"] = {name: evaluate_raw_bits(model, paths, seed=seed) for name, paths in sets.paths.items()}
    try:
        marker = Watermarker(model)
    except CheckpointError:
        if "raw_bits" in results:
            return results
        raise
    return results | Evaluation(marker, sets, groups).run()


def measure_security(model: PreTrainedModel, sets: ImageSets, chosen: Sequence[str], sizes: Sizes) -> Results:
    results = experiments.run(Campaign(Watermarker(model), sets, sizes), chosen)
    return _about(model, sets) | {"experiments": list(chosen), "sizes": asdict(sizes)} | results


def publish(results: Results, files: ReportFiles, layout: ModuleType) -> str:
    """Write the three files, and return the overview. ``layout`` is one of the two report modules."""
    files.write_results(results)
    overview = layout.overview(results)
    parts = [f"# {files.stem.capitalize()}", report.describe_run(results), overview]
    if charts := layout.charts(results):
        files.write("svg", plots.draw(charts))
        parts.append(f"![Charts]({files.path('svg').name})")
    files.write("md", "\n\n".join([*parts, *layout.details(results)]))
    return overview
