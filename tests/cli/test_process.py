"""What only a real process shows: its imports, its streams, and an interruption."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = [sys.executable, "-m", "filmcam_hf"]


def run_and_list_imports(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, text=True
    )
    timings = [line for line in done.stderr.splitlines() if line.startswith("import time:")]
    rest = [line for line in done.stderr.splitlines() if not line.startswith("import time:")]
    return done, {line.rpartition("|")[2].strip() for line in timings}, rest


def test_help_imports_nothing_heavy():
    done, modules, _ = run_and_list_imports("--help")
    assert done.returncode == 0 and "decode" in done.stdout
    assert "typer" in modules and not modules & {"torch", "numpy", "PIL", "transformers", "gradio"}


def test_decoding_is_quiet_and_leaves_diffusers_alone(filmcam):
    done, modules, complaints = run_and_list_imports("decode", "in", "-k", "a.key")
    assert (done.returncode, done.stdout, complaints) == (1, "in/one.png: none: no mark found\n", [])
    assert "torch" in modules and not modules & {"diffusers", "gradio"}


def test_a_bad_file_is_refused_before_torch_loads(filmcam):
    done, modules, complaints = run_and_list_imports("decode", "b.key", "-k", "a.key")
    assert (done.returncode, len(complaints)) == (2, 1) and "torch" not in modules


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_an_interrupted_run_leaves_whole_files_and_resumes(filmcam):
    for number in range(39):
        shutil.copy("in/one.png", f"in/{number}.png")
    line = "embed in -k a.key -p x -o out --json -j 2"
    with subprocess.Popen([*COMMAND, *line.split()], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        process.communicate()
    finished = list(Path("out").iterdir())
    assert process.returncode == 130 and 0 < len(finished) < 40
    resumed = filmcam(line, "--resume")
    assert (resumed.code, resumed.column("status").count("skipped")) == (0, len(finished))
    assert len(list(Path("out").iterdir())) == 40


def test_a_missing_extra_is_named(filmcam, monkeypatch):
    monkeypatch.setattr("filmcam_hf.cli.tasks.find_files", lambda paths: __import__("accelerate"))
    monkeypatch.setitem(sys.modules, "accelerate", None)
    refused = filmcam("decode in -k a.key")
    assert (refused.code, refused.err.count("\n")) == (2, 1) and "[train]" in refused.err


def test_a_crash_is_not_mistaken_for_an_unmarked_file(filmcam, monkeypatch):
    monkeypatch.setattr("filmcam_hf.cli.tasks.find_files", lambda paths: 1 / 0)
    crashed = filmcam("decode in -k a.key")
    assert crashed.code == 2 and "ZeroDivisionError" in crashed.err
