"""Working through files on several threads, so that one file's coding overlaps another's marking."""

import os
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, NoReturn

import typer
from tqdm import tqdm

from ..errors import CheckpointError, FilmCamError, InvalidKeyError, OptionError
from ..images.files import open_image
from ..images.writing import OutputError
from .options import load_marker
from .reporting import Exit, Outcome
from .tasks import Task

if TYPE_CHECKING:
    from ..watermarker import Watermarker

Work = Callable[["Watermarker", Task], Outcome]
_PIXELS_IN_FLIGHT = 100_000_000  # a batch needs no more memory than one picture of this size
_MAX_DEFAULT_JOBS = 8  # beyond this, threads mostly wait for the interpreter
_FATAL = (CheckpointError, InvalidKeyError, OptionError)  # these would fail every file alike


def is_done(task: Task, check: Callable[[], bool], *, resume: bool, overwrite: bool) -> bool:
    """Whether to skip a task whose output exists. Raise if it may neither be skipped nor replaced."""
    if not os.path.lexists(task.target):
        return False
    try:
        if resume and check():
            return True
    except FilmCamError:
        pass  # an output that cannot be read is not done
    if overwrite:
        return False
    if resume:
        raise OutputError(f"{task.target} exists, and is not this command's result. Add --overwrite to replace it.")
    raise OutputError(f"{task.target} exists. Add --resume to skip finished files, or --overwrite to replace them.")


def _attempt(work: Work, marker: "Watermarker", task: Task) -> Outcome:
    try:
        return work(marker, task)
    except _FATAL:
        raise
    except Exception as error:  # one bad file does not stop a batch
        return Outcome.failed(task.source, error)


def _count_pixels(task: Task) -> int:
    if task.error:
        raise task.error
    with open_image(task.source) as file:
        return file.width * file.height


def _start(model: str | None, device: str | None, threads: int) -> "Watermarker":
    import torch

    torch.set_num_threads(max(1, torch.get_num_threads() // threads))
    return load_marker(model, device)


def _outcomes(tasks: list[Task], work: Work, model: str | None, device: str | None, threads: int) -> Iterator[Outcome]:
    """In the tasks' order. The model is loaded only once a file's header has passed."""
    marker = None
    pending: deque[tuple[int, Future[Outcome]]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for task in tasks:
            try:
                pixels = _count_pixels(task)
            except (FilmCamError, OSError) as error:
                pending.append((0, Future()))
                pending[-1][1].set_result(Outcome.failed(task.source, error))
                continue
            while pending and (
                pending[0][1].done()
                or len(pending) >= 4 * threads
                or pixels + sum(count for count, _ in pending) > _PIXELS_IN_FLIGHT
            ):
                yield pending.popleft()[1].result()
            marker = marker or _start(model, device, threads)
            pending.append((pixels, pool.submit(_attempt, work, marker, task)))
        while pending:
            yield pending.popleft()[1].result()
    finally:
        pool.shutdown(cancel_futures=True)  # files under way are finished, so none is left half written


def run_batch(
    tasks: list[Task],
    work: Work,
    columns: list[str],
    *,
    model: str | None,
    device: str | None,
    jobs: int | None,
    as_json: bool,
) -> NoReturn:
    """Print a line for each file, then exit with the worst code. ``columns`` names the outcomes' fields."""
    threads = min(len(tasks), jobs or min(os.cpu_count() or 1, _MAX_DEFAULT_JOBS))
    code, counts = Exit.OK, Counter[str]()
    with tqdm(total=len(tasks), unit="file", leave=False, disable=True if len(tasks) == 1 else None) as bar:
        for outcome in _outcomes(tasks, work, model, device, threads):
            stream = sys.stderr if outcome.code == Exit.ERROR and not as_json else sys.stdout
            bar.write(outcome.to_json(columns) if as_json else outcome.to_text(), file=stream)
            stream.flush()
            bar.update()
            code = max(code, outcome.code)
            counts[outcome.status] += 1
    if len(tasks) > 1 and not as_json:
        print(
            f"{len(tasks)} files:", ", ".join(f"{count} {status}" for status, count in counts.items()), file=sys.stderr
        )
    raise typer.Exit(code)
