"""Writing a model repository and a Space, each ready for ``hf upload``."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HFValidationError
from huggingface_hub.utils import validate_repo_id
from transformers import PreTrainedModel

from ..errors import CheckpointError, OptionError
from ..evaluation.output import Results
from ..images.writing import OutputError, OutputExistsError
from ..models.loading import SHIPPED, load_model
from . import card
from .requirements import licence_text, requirements

RESULTS_FILE = "evaluation.json"
_PACKAGE = Path(__file__).parent.parent
_SPACE_EXTRAS = ("demo", "diffusers", "heic")
_APP = '''"""The demo, set up by the environment variables that README.md lists."""

from filmcam_hf.demo import main

if __name__ == "__main__":
    main()
'''


def _read_results(source: str | os.PathLike[str], revision: str | None) -> Results | None:
    """The evaluation that lies beside a checkpoint, if there is one."""
    try:
        is_local = os.path.isdir(source)
        path = Path(source, RESULTS_FILE) if is_local else hf_hub_download(str(source), RESULTS_FILE, revision=revision)
        results = json.loads(Path(path).read_bytes())
        card.describe_results({**results})
    except (FileNotFoundError, EntryNotFoundError):
        return None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise CheckpointError(f"The {RESULTS_FILE} of {source} is not from `filmcam evaluate`: {error!r}.") from None
    return results | {"skipped": {}}  # these are names of the evaluator's own files


def _is_shipped(model: PreTrainedModel) -> bool:
    ours, theirs = load_model().state_dict(), model.state_dict()
    return ours.keys() == theirs.keys() and all(torch.equal(ours[name], theirs[name]) for name in ours)


def _write(folder: Path, texts: dict[str, str]) -> None:
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8", newline="\n")


def _write_model(folder: Path, model: PreTrainedModel, results: Results | None, repo_id: str) -> None:
    model.save_pretrained(folder)
    shipped = _is_shipped(model)
    texts = {"README.md": card.model_card(model.config.model_type, results, shipped=shipped, repo_id=repo_id)}
    if results is not None:
        texts[RESULTS_FILE] = json.dumps(results, indent=1) + "\n"
    if shipped:
        texts["LICENSE"] = licence_text()
    _write(folder, texts)


def _write_space(folder: Path, model: PreTrainedModel) -> None:
    """The package is not on PyPI, so its source lies beside ``app.py``, with this checkpoint as its default."""
    package = folder / _PACKAGE.name
    left_out = shutil.ignore_patterns(".*", "__pycache__", SHIPPED.name)
    shutil.copytree(_PACKAGE, package, ignore=left_out, copy_function=shutil.copyfile)
    model.save_pretrained(package / SHIPPED.name)
    extras = _SPACE_EXTRAS + (("paper",) if model.config.model_type == "filmcam-paper" else ())
    lines = "".join(f"{requirement}\n" for requirement in requirements(*extras))
    texts = {"README.md": card.space_card(), "app.py": _APP, "requirements.txt": lines, "LICENSE": licence_text()}
    _write(folder, texts)


def export(
    output: str | os.PathLike[str],
    source: str | os.PathLike[str] | None = None,
    *,
    revision: str | None = None,
    repo_id: str | None = None,
) -> tuple[Path, Path]:
    """Write ``output/model`` and ``output/space``, which must not exist, and return them.

    ``source`` is a folder or a Hub id, and by default the shipped weights. ``repo_id`` is the id that the model
    will have on the Hub, for the example in its card.
    """
    folders = Path(output, "model"), Path(output, "space")
    for folder in folders:
        if os.path.lexists(folder):
            raise OutputExistsError(folder)
    if repo_id is not None:
        try:
            validate_repo_id(repo_id)
        except HFValidationError as error:
            raise OptionError(f"Cannot use that repository id. {error}") from None
    model = load_model(source, revision=revision)
    results = _read_results(SHIPPED if source is None else source, revision)
    try:
        os.makedirs(output, exist_ok=True)
        # Built aside, so that a failure leaves no half of a repository to be uploaded.
        with tempfile.TemporaryDirectory(prefix=".filmcam-", dir=output) as draft:
            _write_model(Path(draft, "model"), model, results, repo_id or card.PLACEHOLDER_ID)
            _write_space(Path(draft, "space"), model)
            for folder in folders:
                Path(draft, folder.name).rename(folder)
    except OSError as error:
        raise OutputError(f"Cannot write to {output}: {error.strerror or error}.") from error
    return folders
