"""Rewrite the cards in this folder, as `filmcam export` makes them for the shipped weights."""

import shutil
import tempfile
from pathlib import Path

from filmcam_hf.hub.export import export

with tempfile.TemporaryDirectory() as scratch:
    for folder in export(scratch):
        shutil.copyfile(folder / "README.md", Path(__file__).with_name(f"{folder.name}.md"))
