import pytest
import skimage.data
from PIL import Image

from filmcam_hf.cli import run


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One set of two photographs, and a file that is no image."""
    root = tmp_path_factory.mktemp("images")
    (root / "photos").mkdir()
    for name in ("astronaut", "coffee"):
        Image.fromarray(getattr(skimage.data, name)()).save(root / "photos" / f"{name}.png")
    (root / "photos" / "a-broken.png").write_text("no picture")
    return root


@pytest.fixture
def refusal(capsys):
    """Runs a command that must fail, and gives its message."""

    def refused(*arguments):
        assert run([str(argument) for argument in arguments]) == 2
        message = capsys.readouterr().err
        assert "Traceback" not in message
        return message

    return refused
