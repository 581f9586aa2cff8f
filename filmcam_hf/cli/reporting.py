"""What the commands print, and the exit codes."""

import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any

from ..wording import printable


class Exit(IntEnum):
    """A run exits with the highest of its files' codes."""

    OK = 0
    NOT_FOUND = 1
    ERROR = 2


@dataclass(frozen=True)
class Outcome:
    """What became of one file."""

    path: Path
    status: str
    detail: str = ""  # for a person
    fields: dict[str, Any] = field(default_factory=dict)  # for --json
    notes: tuple[str, ...] = ()
    code: Exit = Exit.OK

    @classmethod
    def failed(cls, path: Path, error: Exception) -> "Outcome":
        return cls(path, "error", one_line(error), {"error": one_line(error)}, code=Exit.ERROR)

    def to_json(self, columns: Iterable[str]) -> str:
        """With all of ``columns``, so that a script can read a failed file's line like any other."""
        fields = dict.fromkeys([*columns, "error"]) | self.fields
        return json.dumps({"path": str(self.path), "status": self.status, **fields, "notes": self.notes})

    def to_text(self) -> str:
        head = f"{self.path}: {self.status}" + (f": {self.detail}" if self.detail else "")
        return printable(head + "".join(f" [{note}]" for note in self.notes))


def one_line(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__


def print_error(message: str) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)
