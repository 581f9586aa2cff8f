"""How the command and the launcher set the demo up."""

import os
import runpy
from pathlib import Path

import gradio
import pytest

from filmcam_hf.cli import run


@pytest.fixture
def served(monkeypatch):
    """What would have been served. Nothing listens."""
    seen = {}

    def record(page, **options):
        seen.update(options, folder=Path(os.environ["GRADIO_TEMP_DIR"]))
        seen.update(
            mode=seen["folder"].stat().st_mode, names={event.api_name for event in page.fns.values() if event.fn}
        )
        return None, "address", None

    for name in ("FILMCAM_KEY", "FILMCAM_MODEL", "FILMCAM_PIPELINE", "SPACE_ID"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GRADIO_TEMP_DIR", "")
    monkeypatch.setattr(gradio.Blocks, "launch", record)
    monkeypatch.setattr(gradio.Blocks, "block_thread", lambda page: None)
    return seen


def test_the_command_serves_a_workbench_from_a_private_folder_that_goes(served):
    assert run(["demo"]) == 0
    assert served["server_name"] == "127.0.0.1" and {"mark", "decode", "remove", "edit"} <= served["names"]
    assert served["mode"] & 0o077 == 0 and not served["folder"].exists()


def test_a_key_makes_the_command_a_verifier(served, key, tmp_path):
    key.save(tmp_path / "a.key")
    assert run(["demo", "--key", str(tmp_path / "a.key"), "--pipeline", str(tmp_path)]) == 2 and not served
    assert run(["demo", "--key", str(tmp_path / "a.key"), "--tenant", "acme"]) == 0
    assert served["names"] == {"verify"}


def test_a_space_with_a_secret_is_a_verifier(served, key, monkeypatch):
    launcher = str(Path(__file__).parents[2] / "demo" / "app.py")
    runpy.run_path(launcher, run_name="__main__")
    assert served["server_name"] == "127.0.0.1" and "mark" in served["names"]
    monkeypatch.setenv("SPACE_ID", "owner/space")
    monkeypatch.setenv("FILMCAM_KEY", key.reveal())
    runpy.run_path(launcher, run_name="__main__")
    assert (served["server_name"], served["names"]) == ("0.0.0.0", {"verify"})
