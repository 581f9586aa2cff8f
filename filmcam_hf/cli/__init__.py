"""The ``filmcam`` command. Each command imports what it needs when it runs, so that ``--help`` is instant."""

import io
import logging
import os
import signal
import sys
import traceback

import typer

from ..errors import FilmCamError
from .benchmark import benchmark
from .decode import decode
from .demo import demo
from .embed import embed
from .evaluate import evaluate
from .export import export
from .keygen import keygen
from .remove import remove
from .reporting import Exit, one_line, print_error
from .train import train

# The extra that brings each optional module.
_EXTRAS = {
    "accelerate": "train",
    "c2pa": "c2pa",
    "diffusers": "diffusers",
    "gradio": "demo",
    "matplotlib": "evaluate",
    "scipy": "evaluate",
    "skimage": "demo",
    "timm": "paper",
}

# A traceback's locals could hold a key.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _command in (keygen, embed, decode, remove, demo, train, evaluate, benchmark, export):
    app.command()(_command)


@app.callback()
def _commands() -> None:
    """Write, read and remove a keyed invisible watermark."""


def run(arguments: list[str] | None = None) -> int:
    """Run a command and return its exit code. No failure gives 1, which means that a mark was not found."""
    try:
        app(arguments, prog_name="filmcam")
    except SystemExit as stop:
        return int(stop.code or 0)
    except (FilmCamError, OSError) as error:
        print_error(one_line(error))
    except Exception as error:
        module = (error.name or "").partition(".")[0] if isinstance(error, ModuleNotFoundError) else None
        if module in _EXTRAS:
            print_error(f"This needs {module}. In a copy of the project, run: pip install '.[{_EXTRAS[module]}]'")
        else:
            traceback.print_exc()
    return Exit.ERROR


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # transformers' bar for loading weights obeys it too
    for decoder in ("imagecodecs", "tifffile"):  # they log remarks on files that they read well
        logging.getLogger(decoder).setLevel(logging.CRITICAL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    sys.exit(run())
