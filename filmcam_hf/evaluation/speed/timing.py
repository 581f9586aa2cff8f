"""Timing calls, checking what they return, and watching their memory."""

import ctypes
import platform
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import torch

from ...errors import FilmCamError
from ..output import Results

PATIENCE = 2.0  # seconds, after which the repeats of one job stop


@dataclass(frozen=True)
class Job:
    """A call to time on each of some inputs. ``check`` runs off the clock, so that a quick failure is not a success."""

    call: Callable[[Any], Any]
    inputs: Sequence[Any]
    check: Callable[[Any], bool] | None = None
    images: int = 1  # in each input


def _clock(device: torch.device) -> float:
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
    return time.perf_counter()


def _once(job: Job, device: torch.device) -> tuple[float, list[Any]]:
    """Mean seconds a call, and what each call returned or refused with."""
    results: list[Any] = []
    start = _clock(device)
    for each in job.inputs:
        try:
            results.append(job.call(each))
        except FilmCamError as error:
            results.append(error)
    return (_clock(device) - start) / len(results), results


def _are_right(job: Job, results: Sequence[Any]) -> bool:
    return all(not isinstance(each, FilmCamError) and (job.check is None or job.check(each)) for each in results)


def _summary(job: Job, seconds: Sequence[float], right: bool) -> Results:
    each = [1000 * value / job.images for value in seconds]
    return {"ms": median(each), "least_ms": min(each), "most_ms": max(each), "rounds": len(each), "right": right}


def time_in_turns(jobs: Mapping[str, Job], device: torch.device, rounds: int) -> dict[str, Results]:
    """The jobs take turns after a round to warm up, so that a busy spell of the machine slows them all alike."""
    right = {name: _are_right(job, _once(job, device)[1]) for name, job in jobs.items()}
    turns = [{name: _once(job, device)[0] for name, job in jobs.items()} for _ in range(rounds)]
    return {name: _summary(job, [turn[name] for turn in turns], right[name]) for name, job in jobs.items()}


def _resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _watch_memory(device: torch.device) -> Callable[[], float | None]:
    """Gives a function for the most megabytes held since now, over what is held now: on CUDA, or else on Linux."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        return lambda: (torch.cuda.max_memory_allocated(device) - before) / 1e6
    if platform.libc_ver()[0] != "glibc":
        return lambda: None
    ctypes.CDLL(None).malloc_trim(0)  # or freed memory that is used again would not show
    try:
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    except OSError:  # some containers forbid it
        return lambda: None
    before = _resident_bytes("VmRSS")
    return lambda: max(0, _resident_bytes("VmHWM") - before) / 1e6


def time_alone(job: Job, device: torch.device, rounds: int, in_process: bool = True) -> Results:
    """The first call warms up. Another process gains nothing by that, so there a slow first call counts."""
    watch = _watch_memory(device) if in_process else lambda: None
    first, results = _once(job, device)
    peak, right = watch(), _are_right(job, results)
    seconds = [first] if first > PATIENCE and not in_process else []
    while len(seconds) < rounds and sum(seconds) < PATIENCE:
        seconds.append(_once(job, device)[0])
    return _summary(job, seconds, right) | {"peak_mb": peak}
