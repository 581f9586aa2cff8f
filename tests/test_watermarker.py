import pickle
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

import numpy as np
import pytest
import torch
from pictures import psnr
from PIL import Image
from safetensors.torch import load_file, save_file

from filmcam_hf import Key, Watermarker, errors

ID = UUID("0b9f4c2e-7d11-4a6b-9c55-3e2f8a1d6c70")


@pytest.mark.parametrize(
    ("payload", "data", "text", "uuid"),
    [
        ("", b"", "", None),
        ("注文 1842 ✓", "注文 1842 ✓".encode(), "注文 1842 ✓", None),
        (bytes(32), bytes(32), None, None),
        (ID, ID.bytes, str(ID), ID),
        (str(ID), ID.bytes, str(ID), ID),
    ],
)
def test_a_payload_comes_back_as_it_went_in(marker, key, photo, payload, data, text, uuid):
    marked = marker.embed(photo, key, payload)
    result = marker.decode(marked, key)
    assert (result.status, result.payload, result.text, result.uuid) == ("verified", data, text, uuid)
    assert result.detected and result.binding == "confirmed" and result.p_value < 1e-8
    assert psnr(photo, marked) > 45


def test_a_key_that_is_one_bit_off_finds_nothing(marker, key, photo):
    marked, near = marker.embed(photo, key, "a"), Key(bytes([1, *range(1, 32)]))
    result = marker.decode(marked, near)
    assert (result.status, result.detected, result.payload) == ("none", False, None)
    with pytest.raises(errors.MarkNotFoundError):
        marker.remove(marked, near)


def test_the_same_input_gives_the_same_output_and_id(marker, key, photo):
    marked = marker.embed(photo, key)
    assert marked == marker.embed(photo, key)
    assert marker.decode(marked, key).uuid == marker.picture_id(photo, key) != marker.picture_id(marked, key)


def as_tensor(pixels, dtype):
    return (torch.tensor(pixels).movedim(-1, -3) / 255).to(dtype)


FORMS = {
    "uint8": lambda pixels: pixels,
    "mirrored view": lambda pixels: pixels[:, ::-1],
    "uint16": lambda pixels: pixels.astype(np.uint16) * 257,
    "float64": lambda pixels: pixels / 255,
    "grey": lambda pixels: pixels[..., 1],
    "alpha": lambda pixels: np.dstack([pixels, pixels[..., 0]]),
    "float32 tensor": lambda pixels: as_tensor(pixels, torch.float32),
    "float16 tensor": lambda pixels: as_tensor(pixels, torch.float16),
    "bfloat16 tensor": lambda pixels: as_tensor(pixels, torch.bfloat16),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_comes_back_as_itself_and_is_not_modified(marker, key, photo, form):
    image, untouched = (FORMS[form](np.array(photo)) for _ in range(2))
    marked = marker.embed(image, key, "a")
    restored = marker.remove(marked, key)
    for result in (marked, restored):
        assert (type(result), result.shape, result.dtype) == (type(image), image.shape, image.dtype)
    assert (image == untouched).all()
    assert marker.decode(marked, key).text == "a" and not marker.decode(restored, key)


def test_batches_and_lists_take_a_payload_for_each_image(marker, key, photo):
    batch = np.stack([photo, photo.rotate(90)])
    marked = marker.embed([batch, photo.resize((300, 400))], key, ["a", "b", "c"])
    assert [result.text for result in marker.decode(marked, key)] == ["a", "b", "c"]
    with pytest.raises(errors.PayloadError, match="1 payloads for 2 images"):
        marker.embed(batch, key, ["a"])


@pytest.mark.parametrize("size", [(128, 128), (257, 131), (2000, 128), (130, 1500), (2500, 1700)])
def test_any_size_and_aspect(marker, key, photo, size):
    cover = photo.resize(size)
    marked = marker.embed(cover, key, bytes(32))
    assert marked.size == size and marker.decode(marked, key).payload == bytes(32)
    assert psnr(cover, marker.remove(marked, key)) > 58


def test_grey_stays_grey_and_alpha_stays_as_it_is(marker, key, photo):
    cover = photo.convert("L").convert("RGB")
    cover.putalpha(Image.linear_gradient("L").resize(cover.size))
    red, green, blue, alpha = marker.embed(cover, key, "a").split()
    assert red == green == blue != cover.getchannel("R") and alpha == cover.getchannel("A")


def test_presets_are_in_order_and_removal_need_not_be_told(marker, key, photo):
    marked = [marker.embed(photo, key, "a", strength=name) for name in ("subtle", "default", "robust")]
    subtle, default, robust = (psnr(photo, each) for each in marked)
    assert subtle > default + 1.5 > robust + 3
    assert min(psnr(photo, each) for each in marker.remove(marked, key)) > 62


@pytest.mark.parametrize(
    ("image", "error", "cause"),
    [
        (Image.new("RGB", (127, 500)), errors.ImageTooSmallError, "128"),
        (Image.new("1", (13000, 13000)), errors.ImageTooLargeError, "150 megapixels"),
        (np.zeros((3, 256, 256), np.uint8), errors.ImageError, "shape"),
        (torch.zeros(256, 256, 3), errors.ImageError, "shape"),
        (np.full((256, 256, 3), 200.0), errors.ImageError, r"\[0, 1\]"),
        (torch.full((3, 256, 256), -1.0), errors.ImageError, r"\[0, 1\]"),
        (torch.full((3, 256, 256), torch.nan), errors.ImageError, "NaN"),
        (np.zeros((256, 256, 3), np.int64), errors.ImageError, "int64"),
        (np.random.default_rng(0).integers(0, 256, (256, 256), np.uint8), errors.EmbeddingError, "any strength"),
        ("photo.png", errors.ImageError, "not str"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_is_refused_with_its_cause(marker, key, image, error, cause):
    with pytest.raises(error, match=cause):
        marker.embed(image, key, "a")


def test_bad_arguments_are_refused(marker, key, photo):
    with pytest.raises(errors.OptionError, match="subtle"):
        marker.embed(photo, key, "a", strength="strong")
    with pytest.raises(errors.InvalidKeyError) as error:
        marker.decode(photo, key.reveal())
    assert key.reveal() not in str(error.value)


def test_a_checkpoint_with_a_missing_weight_is_refused(marker, tmp_path):
    marker.save_pretrained(tmp_path)
    weights = load_file(path := tmp_path / "model.safetensors")
    del weights["embedder.spectrum.log_gain"]
    save_file(weights, path)
    with pytest.raises(errors.CheckpointError, match="log_gain"):
        Watermarker.from_pretrained(tmp_path)


def test_a_pickled_marker_serves_threads_with_their_own_keys(marker, key, photo):
    shared = pickle.loads(pickle.dumps(marker))
    with ThreadPoolExecutor(4) as pool:
        marked = list(pool.map(lambda name: shared.embed(photo, key.derive(name), name), "abcd"))
    for image, name in zip(marked, "abcd", strict=True):
        assert marker.decode(image, key.derive(name)).text == name
