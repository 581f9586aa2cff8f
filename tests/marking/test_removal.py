import pytest
from pictures import GRAPHICS, photograph, psnr
from PIL import ImageOps

from filmcam_hf.errors import MarkNotFoundError
from filmcam_hf.evaluation import edits


@pytest.mark.parametrize("name", ["astronaut", "coffee", "camera", *GRAPHICS])
def test_removal_restores_the_cover_and_leaves_no_negative_mark(marker, key, name):
    cover = GRAPHICS[name]() if name in GRAPHICS else photograph(name)
    marked = marker.embed(cover, key, "a")
    restored = marker.remove(marked, key)
    assert psnr(cover, restored) > (psnr(cover, marked) + 3 if name in GRAPHICS else 65)
    assert [result.status for result in marker.decode([restored, ImageOps.invert(restored)], key)] == ["none"] * 2


@pytest.mark.parametrize("name", ["jpeg80", "half_size", "crop75", "rotate5", "screenshot", "grey"])
def test_removal_from_an_edited_copy(marker, key, photo, name):
    copy = edits.EVERYDAY[name](marker.embed(photo, key, "a"))
    restored = marker.remove(copy, key)
    assert marker.decode(restored, key).status == "none"
    assert psnr(copy, restored) > 43


def test_a_batch_with_an_unmarked_image_raises(marker, key, photo):
    with pytest.raises(MarkNotFoundError, match="status: none"):
        marker.remove([marker.embed(photo, key, "a"), photo], key)
