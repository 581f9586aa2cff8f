import re
from functools import partialmethod
from pathlib import Path

import torch

from filmcam_hf import Key


def test_the_readmes_python_runs(tiny, marker, tmp_path, monkeypatch, capsys):
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    pipe, _ = tiny("sd")
    # The tiny pipeline has no text encoder, and one step will do.
    embeds = torch.zeros(1, 2, 8)
    monkeypatch.setattr(pipe, "encode_prompt", lambda *_, **__: (embeds, embeds))
    monkeypatch.setattr(type(pipe), "__call__", partialmethod(type(pipe).__call__, num_inference_steps=1))
    monkeypatch.chdir(tmp_path)
    names = {"pipe": pipe}
    for block in re.findall(r"```python\n(.*?)```", readme, re.DOTALL):
        exec(block, names)
    assert capsys.readouterr().out == "verified order 1842\n"
    key = Key.load("secret.key")
    assert not marker.decode(names["original"], key)
    assert marker.decode(names["marked"], key).text == "any other picture, too"
