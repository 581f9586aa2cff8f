import pytest
from pictures import GRAPHICS, photograph
from PIL import Image

from filmcam_hf.evaluation import edits

PAYLOAD = bytes(range(16))
EDITS = edits.EVERYDAY | edits.ORDINARY | {name: edits.HARSH[name] for name in ("hue_half", "rotate30", "crop_stretch")}


@pytest.fixture(scope="module")
def marked(marker, key):
    return marker.embed(photograph("astronaut").resize((768, 768), Image.Resampling.LANCZOS), key, PAYLOAD)


@pytest.mark.parametrize("name", EDITS)
def test_the_payload_survives(marker, key, marked, name):
    assert marker.decode(EDITS[name](marked), key).payload == PAYLOAD


def test_the_result_says_how_the_picture_was_moved(marker, key, marked):
    moved = marked.transpose(Image.Transpose.FLIP_LEFT_RIGHT).rotate(20, Image.Resampling.BICUBIC)
    location = marker.decode(moved.crop((96, 96, 672, 672)), key).location
    assert location.mirrored
    assert (location.rotation, location.zoom, location.stretch) == pytest.approx((20, 4 / 3, 1), rel=0.02)


@pytest.mark.parametrize("name", GRAPHICS)
def test_graphics_carry_the_payload(marker, key, name):
    assert marker.decode(marker.embed(GRAPHICS[name](), key, PAYLOAD), key).payload == PAYLOAD


@pytest.mark.parametrize("name", ["text", "astronaut", "coffee", "chelsea", "rocket"])
def test_text_pages_and_small_photos_survive_jpeg(marker, key, name):
    cover = GRAPHICS[name]() if name in GRAPHICS else photograph(name).resize((256, 256), Image.Resampling.LANCZOS)
    assert marker.decode(edits.jpeg(80)(marker.embed(cover, key, PAYLOAD)), key).payload == PAYLOAD
