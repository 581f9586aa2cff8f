import json
from dataclasses import dataclass

import pytest

from filmcam_hf.cli import run


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def column(self, name):
        return [record.get(name) for record in self.records]


@pytest.fixture
def filmcam(tmp_path, monkeypatch, capsys, marker, key, other_key, photo):
    """Runs the command in a folder with ``a.key``, ``b.key`` and ``in/one.png``."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FILMCAM_KEY", raising=False)
    monkeypatch.setattr("torch.set_num_threads", lambda count: None)  # it would outlast the test
    key.save("a.key")
    other_key.save("b.key")
    (tmp_path / "in").mkdir()
    photo.resize((256, 256)).save("in/one.png")

    def command(line, *more):
        code = run([*line.split(), *more])
        return Run(code, *capsys.readouterr())

    return command
