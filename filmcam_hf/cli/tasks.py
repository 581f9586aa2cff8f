"""From the paths on a command line to the files to work on."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import OptionError
from ..images.files import SUFFIXES
from ..images.formats.base import ImageFileError
from ..images.writing import OutputError


@dataclass(frozen=True)
class Task:
    source: Path
    target: Path  # relative until `plan_copies` places it
    error: Exception | None = None  # known before the file is opened


def _walk(folder: Path, skipped: Path | None) -> Iterator[Task]:
    failures: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=failures.append):
        # Hidden names are caches, half-written files and the "._" companions that macOS leaves.
        folders[:] = sorted(name for name in folders if name[0] != "." and Path(parent, name).resolve() != skipped)
        for path in (Path(parent, name) for name in sorted(names)):
            if path.name[0] != "." and path.suffix.lower() in SUFFIXES:
                yield Task(path, path.relative_to(folder))
    for failure in failures:
        yield Task(Path(failure.filename), Path(), ImageFileError(f"Cannot list the folder: {failure.strerror}."))


def find_files(paths: list[Path], skipped: Path | None = None) -> list[Task]:
    """Every image file, once and in a fixed order. The folder ``skipped`` is not entered."""
    found: dict[str, Task] = {}
    for path in paths:
        tasks = list(_walk(path, skipped)) if os.path.isdir(path) else [Task(path, Path(path.name))]
        for task in tasks or [Task(path, Path(), ImageFileError("The folder holds no image files."))]:
            found.setdefault(os.path.abspath(task.source), task)
    return list(found.values())


def plan_copies(paths: list[Path], output: Path) -> list[Task]:
    """Give each file its place under ``output``: a folder's tree is kept, and a lone file keeps its name."""
    if output.exists() and not output.is_dir():
        raise OptionError(f"--output takes a folder, and {output} is a file.")
    tasks = [replace(task, target=output / task.target) for task in find_files(paths, output.resolve())]
    sources = {_identity(task.source) for task in tasks} - {None}
    claimed: dict[Path, Path] = {}
    for index, task in enumerate(tasks):
        if task.error:
            continue
        if _identity(task.target) in sources:
            problem = f"{task.target} is an input, and inputs are never replaced. Choose another --output."
        elif claimed.setdefault(task.target, task.source) != task.source:
            problem = f"{task.target} is the place of {claimed[task.target]}. Pass a folder that holds both."
        else:
            continue
        tasks[index] = replace(task, error=OutputError(problem))
    return tasks


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for one file under any link or letter case."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
