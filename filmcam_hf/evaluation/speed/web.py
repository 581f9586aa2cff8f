"""The demo as a visitor meets it: a server of its own on loopback, with the upload and the download counted."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...errors import FilmCamError
from ...keys import ENVIRONMENT_VARIABLE
from .bench import PAYLOAD, Bench
from .interfaces import Jobs
from .processes import FILMCAM, marker_options
from .timing import Job

MAX_SIDE = 4096  # a larger PNG is past the demo's limits on uploads


@contextmanager
def _serving(bench: Bench) -> Iterator[str]:
    """The address of a demo that runs meanwhile. Given a key, it would only verify."""
    environment = {name: value for name, value in os.environ.items() if name != ENVIRONMENT_VARIABLE}
    command = [sys.executable, *FILMCAM, "demo", *marker_options(bench)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            announced = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stdout or ())
            if (address := next(filter(None, announced), None)) is None:
                raise FilmCamError("The demo did not start.")
            yield address[0]
        finally:
            server.terminate()


def demo(bench: Bench, side: int) -> Jobs:
    if side > MAX_SIDE:
        return
    from gradio_client import Client, handle_file
    from gradio_client.exceptions import AppError

    with (
        TemporaryDirectory() as folder,
        _serving(bench) as address,
        closing(Client(address, verbose=False, analytics_enabled=False, download_files=folder)) as client,
    ):

        def press(button: str, path: Path, **inputs: str) -> Any:
            try:
                return client.predict(image=handle_file(path), key=bench.key.reveal(), **inputs, api_name=f"/{button}")
            except AppError as error:
                raise FilmCamError(str(error)) from None

        cover, marked, (picture,) = Path(folder, "cover.png"), Path(folder, "marked.png"), bench.covers(side, 1)
        picture.save(cover)
        bench.embed(picture).save(marked)
        yield "embed", Job(partial(press, "mark", payload=PAYLOAD), [cover], lambda reply: PAYLOAD in reply[1])
        yield "decode", Job(partial(press, "decode"), [marked], lambda reply: reply[1]["text"] == PAYLOAD)
        yield "remove", Job(partial(press, "remove"), [marked])
