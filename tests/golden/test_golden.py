from pathlib import Path
from uuid import UUID

import pytest
from pictures import psnr
from PIL import Image

from filmcam_hf import Key

HERE = Path(__file__).parent
KEY = Key.load(HERE / "key.txt")
MARKS = {
    "text.png": (KEY, "text", "注文 1842"),
    "bytes.png": (KEY, "payload", bytes(range(32))),
    "grey.png": (KEY.derive("tenant"), "text", "grey"),
    "edited.jpg": (KEY, "uuid", UUID("0b9f4c2e-7d11-4a6b-9c55-3e2f8a1d6c70")),
}


def test_the_key_file_keeps_its_fingerprint():
    assert KEY.fingerprint == "faac291ff564cac3"


@pytest.mark.parametrize("name", MARKS)
def test_a_stored_mark_decodes_and_is_removed(marker, name):
    key, field, value = MARKS[name]
    result = marker.decode(image := Image.open(HERE / name), key)
    assert (getattr(result, field), result.binding) == (value, "confirmed")
    assert marker.decode(marker.remove(image, key), key).status == "none"


def test_removal_gives_back_the_stored_cover(marker):
    assert psnr(Image.open(HERE / "cover.png"), marker.remove(Image.open(HERE / "text.png"), KEY)) > 60
