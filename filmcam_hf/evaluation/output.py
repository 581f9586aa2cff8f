"""Markdown tables, and writing a report's files."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..images.writing import OutputError, write_atomically

Results = dict[str, Any]


def plain(text: str) -> str:
    """A file or folder name, as text that neither Markdown nor a terminal acts on."""
    visible = "".join(character if character.isprintable() else "?" for character in text)
    return re.sub(r"([\\`*\[\]<>|&])", r"\\\1", visible)


def number(value: float | None, digits: int = 1) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def rate(hits: int, trials: int, interval: Sequence[float] | None = None) -> str:
    bounds = f", {100 * interval[0]:.1f} to {100 * interval[1]:.1f}" if interval else ""
    return f"{hits}/{trials} ({hits / trials:.1%}{bounds})" if trials else "-"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])


def sweep_table(variable: str, points: Results) -> str:
    """A row for each point, with its figures in the order in which it holds them."""
    columns = [column.replace("_", " ") for column in next(iter(points.values()))]
    rows = (
        [point, *(value if isinstance(value, int) else number(value, 3) for value in row.values())]
        for point, row in points.items()
    )
    return table((variable, *columns), rows)


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _rounded(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(each) for each in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value


class ReportFiles:
    """``STEM.json``, ``STEM.md`` and ``STEM.svg``. Made before the run, so that a clash costs no measuring."""

    def __init__(self, folder: Path, stem: str, overwrite: bool) -> None:
        self.folder, self.stem, self.overwrite = folder, stem, overwrite
        for path in map(self.path, ("json", "md", "svg")):
            if not overwrite and os.path.lexists(path):
                raise OutputError(f"{path} exists. Choose another --output, or pass --overwrite.")
        if not os.access(parent := next(each for each in (folder, *folder.parents) if each.exists()), os.W_OK):
            raise OutputError(f"Cannot write to {parent}.")
        if not parent.is_dir():
            raise OutputError(f"{parent} is not a folder.")

    def path(self, suffix: str) -> Path:
        return self.folder / f"{self.stem}.{suffix}"

    def write(self, suffix: str, text: str) -> None:
        with write_atomically(self.path(suffix), overwrite=self.overwrite) as stream:
            stream.write(text.encode() + b"\n")

    def write_results(self, results: Results) -> None:
        self.write("json", json.dumps(_rounded(results), indent=1, allow_nan=False))
