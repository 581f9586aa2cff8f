import numpy as np
import pytest
import torch
from pictures import UNMARKED, photograph, psnr
from PIL import Image

from filmcam_hf.evaluation import edits
from filmcam_hf.evaluation.internals import Internals
from filmcam_hf.evaluation.security.adversary import Target
from filmcam_hf.format.maps import keyed_maps
from filmcam_hf.reading.pilot import pilot_of


@pytest.mark.parametrize("name", ["white", "stripes", "text", "photo"])
def test_the_bound_on_a_lock_holds_over_many_keys(marker, key, photo, name):
    """Each p-value is a multiple of this bound, which is tight enough here for a wrong one to show."""
    internals = Internals.of(marker)
    with torch.no_grad():
        evidence = internals.view(UNMARKED[name]() if name in UNMARKED else photo).quick
    pilots = (pilot_of(keyed_maps(key.derive(str(n))), internals.scheme.spectra.full) for n in range(150))
    chances = np.array([pilot.lock(evidence, 0).chance for pilot in pilots])
    for level in (0.001, 0.1, 0.5):
        assert (chances <= level).mean() <= level
    assert np.isfinite(chances).all()


@pytest.mark.parametrize("name", ["white", "black", "stripes", "text"])
def test_an_unmarked_graphic_is_not_detected(marker, key, name):
    result = marker.decode(UNMARKED[name](), key)
    assert result.status == "none" and 1e-3 < result.p_value <= 1


@pytest.mark.parametrize("host", ["coffee", "chelsea", "immunohistochemistry"])
def test_a_transplanted_mark_gives_no_payload(marker, key, photo, host):
    residual = np.subtract(marker.embed(photo, key, "a"), photo, dtype=float)
    result = marker.decode(edits.from_levels(photograph(host).resize(photo.size) + residual), key)
    assert (result.status, result.detected, result.payload) == ("transplanted", False, None)


def test_a_fading_mark_is_detected_after_its_payload_is_lost(marker, key, photo):
    marked = marker.embed(photo, key, bytes(32))
    results = [marker.decode(edits.add_noise(marked, sigma), key) for sigma in (0, 0.07, 0.08, 0.09, 0.1, 0.12, 0.9)]
    assert list(dict.fromkeys(result.status for result in results)) == ["verified", "damaged", "none"]
    assert all(result.payload is None for result in results if result.status != "verified")


def test_one_of_several_keys_is_named_by_its_fingerprint(marker, key, photo):
    keys = [key.derive(name) for name in "abcde"]
    marked = marker.embed(photo, keys[3], "d")
    for copy in (marked, marked.transpose(Image.Transpose.ROTATE_90)):
        result = marker.decode(copy, keys)
        assert (result.text, result.key_fingerprint) == ("d", keys[3].fingerprint)
    assert not marker.decode(marked, [key, *keys[:3]])


def test_marks_under_different_keys_coexist(marker, key, other_key, photo):
    both = marker.embed(marker.embed(photo, key, "first"), other_key, "second")
    assert [marker.decode(both, each).text for each in (key, other_key)] == ["first", "second"]


def test_marking_again_replaces_the_mark(marker, key, photo):
    marked = once = marker.embed(photo, key, "0")
    for count in range(1, 11):
        marked = marker.embed(marked, key, str(count))
    assert marker.decode(marked, key).text == "10"
    assert psnr(photo, marked) > psnr(photo, once) - 0.5


@pytest.mark.parametrize("name", ["jpeg80", "crop75", "mirror", "noise.04"])
def test_the_newest_mark_is_read_over_the_trace_of_an_older_one(marker, key, photo, name):
    again = marker.embed(edits.EVERYDAY[name](marker.embed(photo, key, "old", strength="robust")), key, "new")
    for later in ("none", "jpeg80", "mirror", "crop75"):
        assert marker.decode(edits.EVERYDAY[later](again), key).text == "new"


@pytest.mark.parametrize("level", [48, 46, 45, 44, 43, 42])
def test_the_payload_survives_subtracting_the_public_extractors_estimate(marker, key, photo, level):
    with torch.no_grad():
        target = Target(marker.embed(photo, key, "a"), Internals.of(marker))
        attacked = target.plus_at(target.enlarged(-target.view.careful()), level)
    assert marker.decode(attacked, key).text == "a"
