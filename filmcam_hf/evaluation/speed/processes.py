"""The interfaces that are processes of their own: starting Python, and the command line."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from .bench import PAYLOAD, Bench
from .interfaces import Jobs
from .timing import Job

FILMCAM = ("-m", "filmcam_hf")
_LOAD = "import sys, filmcam_hf; filmcam_hf.Watermarker.from_pretrained(*sys.argv[2:], device=sys.argv[1])"


def _python(*arguments: str | Path, images: int = 1) -> Job:
    call = partial(subprocess.run, capture_output=True)
    return Job(call, [[sys.executable, *arguments]], lambda process: process.returncode == 0, images)


def marker_options(bench: Bench) -> Sequence[str]:
    return ["--device", str(bench.device), *(["--model", bench.model] if bench.model else [])]


def startup(bench: Bench, side: int) -> Jobs:
    yield "python alone", _python("-c", "")
    yield "import", _python("-c", "import filmcam_hf")
    yield "--help", _python(*FILMCAM, "--help")
    yield "import torch alone", _python("-c", "import torch")
    yield "import and load", _python("-c", _LOAD, str(bench.device), *filter(None, [bench.model]))


def command_line(bench: Bench, side: int, files: int = 1) -> Jobs:
    """On PNG files, with the start of the process counted."""
    with TemporaryDirectory() as name:
        covers, marked, restored, key = (Path(name, each) for each in ("covers", "marked", "restored", "key"))
        covers.mkdir()
        bench.key.save(key)
        pictures = bench.covers(side, min(files, len(bench.pictures)))
        for index in range(files):
            if index < len(pictures):
                pictures[index].save(covers / f"{index}.png", compress_level=1)
            else:
                shutil.copyfile(covers / f"{index % len(pictures)}.png", covers / f"{index}.png")
        for verb, *arguments in (
            ("embed", str(covers), "--payload", PAYLOAD, "--output", str(marked), "--overwrite"),
            ("decode", str(marked)),
            ("remove", str(marked), "--output", str(restored), "--overwrite"),
        ):
            yield verb, _python(*FILMCAM, verb, *arguments, "--key", key, *marker_options(bench), images=files)


def command_line_many(bench: Bench, side: int) -> Jobs:
    return command_line(bench, side, bench.files)
