"""The README's code and commands, and the package as users install it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text()


def run(*command, cwd, **environment):
    done = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of the working tree, so that builds leave nothing in the checkout."""
    folder = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "filmcam_hf", folder / "filmcam_hf")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for command in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Copy"]):
        run("git", *command, cwd=folder)
    return folder


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_the_installed_package_runs_the_tour_offline(source, tmp_path, kind):
    requirement, site = f"git+{source.as_uri()}", tmp_path / "site"
    if kind == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, cwd=source)
        (requirement,) = tmp_path.glob("*.whl")
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--target", site]
    run(sys.executable, "-m", "pip", "install", *options, requirement, cwd=tmp_path)
    assert 0 < sum(path.stat().st_size for path in (site / "filmcam_hf/weights").iterdir()) < 8_000_000
    assert (site / "filmcam_hf/py.typed").exists() and (site / "filmcam_hf/hub/cards/model.md").exists()

    tour = ROOT / re.search(r"python (demo/\w+\.py)", README)[1]
    program = (
        f"import filmcam_hf, runpy; print(filmcam_hf.__file__); runpy.run_path({str(tour)!r}, run_name='__main__')"
    )
    output = run(sys.executable, "-c", program, cwd=tmp_path, PYTHONPATH=str(site), HF_HUB_OFFLINE="1")
    assert output.startswith(str(site))
    assert "verified, 'order 1842'" in output and "wrong key: none" in output and "With the key: none" in output
    assert Image.open(next(tmp_path.glob("*/tour.png"))).size == (2048, 512)
