import diffusers
import numpy as np
import pytest
import torch
from PIL import Image

from filmcam_hf import Watermarker, attach
from filmcam_hf.errors import CheckpointError, EmbeddingError, MarkNotFoundError, PayloadError, RemovalError
from filmcam_hf.format.frame import pack_payload
from filmcam_hf.marking.paper_frame import Framing, ShortFrame


def distance(first, second):
    return np.subtract(first, second, dtype=float).std()


@pytest.mark.parametrize(("length", "capacity"), [(64, 1), (100, 4), (224, 16), (512, 32)])
def test_a_frame_holds_every_payload_up_to_its_capacity(length, capacity, key, other_key):
    framing = Framing(length)
    for size in {0, capacity - 1, capacity}:
        frame = ShortFrame(pack_payload(bytes(size)), 31)
        logits = 2.0 * framing.seal(frame, key) - 1
        assert framing.open(logits, key) == frame
        assert framing.open(logits, other_key) is None
    assert framing.capacity == capacity


def test_the_code_corrects_errors_and_the_tag_refuses_noise(key):
    framing, frame, rng = Framing(100), ShortFrame(pack_payload("id42"), 12), np.random.default_rng(0)
    signs = 2.0 * framing.seal(frame, key) - 1
    noisy = signs + rng.normal(0, 0.53, (50, 100))
    assert (np.sign(noisy) != signs).sum(1).mean() > 2.5
    assert sum(framing.open(logits, key) == frame for logits in noisy) >= 48
    for logits in (*rng.normal(size=(50, 100)), np.zeros(100), -np.ones(100)):
        assert framing.open(logits, key) is None


def test_embed_decode_and_remove_after_a_reload(paper_marker, cover, key, other_key, tmp_path):
    paper_marker.save_pretrained(tmp_path)
    marker = Watermarker.from_pretrained(tmp_path)
    marked = marker.embed(cover, key, "é1")
    result = marker.decode(marked, [other_key, key])
    assert (result.status, result.text, result.key_fingerprint) == ("verified", "é1", key.fingerprint)
    assert result.p_value == 2 / 2**32
    assert marker.decode(marked, other_key).status == marker.decode(cover, key).status == "none"
    restored = marker.remove(marked, key)
    assert not marker.decode(restored, key)
    assert distance(restored, cover) < 0.1 * distance(marked, cover)
    with pytest.raises(MarkNotFoundError):
        marker.remove(marked, other_key)


def test_removal_learns_the_strength_from_the_frame(paper_marker, cover, key):
    subtle, robust = (paper_marker.embed(cover, key, b"\0", strength=name) for name in ("subtle", "robust"))
    assert distance(robust, cover) > 1.5 * distance(subtle, cover)
    assert distance(paper_marker.remove(robust, key), cover) < 0.1 * distance(robust, cover)


def test_a_new_mark_replaces_the_old(paper_marker, cover, key):
    again = paper_marker.embed(paper_marker.embed(cover, key, "old"), key, "new")
    assert distance(again, paper_marker.embed(cover, key, "new")) < 0.5


@pytest.mark.parametrize(("dtype", "white"), [(np.uint16, 65535), (np.float32, 1)])
def test_batches_and_clips_keep_their_type(paper_marker, cover, key, dtype, white):
    batch = (np.stack([cover, cover.rotate(180)]) / 255 * white).astype(dtype)
    marked = paper_marker.embed(batch, key, ["a", "b"])
    assert (marked.dtype, marked.shape) == (batch.dtype, batch.shape)
    assert [result.text for result in paper_marker.decode(marked, key)] == ["a", "b"]
    assert [result.text for result in paper_marker.decode(paper_marker.embed_clip(batch, key, "c"), key)] == ["c", "c"]


def test_attach_marks_a_pipelines_pictures(paper_marker, cover, key):
    class Pipeline(diffusers.DiffusionPipeline):
        def __init__(self):
            self.vae = None

        def __call__(self, output_type="pil"):
            return diffusers.ImagePipelineOutput([cover])

    pipe = Pipeline()
    attach(pipe, key, payload="1842", marker=paper_marker)
    assert paper_marker.decode(pipe().images[0], key).text == "1842"


def test_what_cannot_be_carried_is_refused_with_the_reason(wire, paper_marker, cover, key):
    with pytest.raises(CheckpointError, match=r"carries 63 bits.* needs 64"):
        Watermarker(wire(63))
    for payload in ("12345", None):
        with pytest.raises(PayloadError, match="100 bits hold 4"):
            paper_marker.embed(cover, key, payload)
    with pytest.raises(EmbeddingError, match="does not read back"):  # these weights write in colour alone
        paper_marker.embed(Image.new("L", (128, 128), 90), key, "a")


def test_a_mark_that_outlasts_removal_is_an_error(paper_marker, cover, key):
    marked = paper_marker.embed(cover, key, "a")
    paper_marker.model.embedder.log_gain.copy_(torch.tensor(-5.0))
    with pytest.raises(RemovalError):
        paper_marker.remove(marked, key)
