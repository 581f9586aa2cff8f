"""Every frame is marked, steadily, and the mark survives H.264."""

import av
import numpy as np
import pytest
from diffusers import DiffusionPipeline
from diffusers.pipelines.wan.pipeline_output import WanPipelineOutput

from filmcam_hf.pipelines import attach


@pytest.mark.parametrize(("output_type", "return_dict"), [("pil", True), ("np", False), ("pt", True)])
def test_every_frame_carries_its_clips_payload(output_type, return_dict, tiny, marker, key, read):
    pipe, run = tiny("wan")
    records = []
    attach(pipe, key, lambda index: f"clip {index}", marker=marker, on_mark=lambda *record: records.append(record))
    clips = run(output_type=output_type, return_dict=return_dict, num_videos_per_prompt=2)[0]
    assert [read(clip) for clip in clips] == [["clip 0"] * 5, ["clip 1"] * 5]
    assert records == [("clip 0", 0), ("clip 1", 1)]


def test_a_clip_without_a_batch_axis_in_a_tuple_gets_one_payload(marker, key, photo):
    class ClipPipeline(DiffusionPipeline):
        def __call__(self):
            return WanPipelineOutput([photo.resize((192, 192)).rotate(angle) for angle in (0, 2)]).to_tuple()

    first, second = marker.decode(attach(ClipPipeline(), key, marker=marker)()[0], key)
    assert first.uuid == second.uuid is not None


@pytest.fixture
def pan(photo):
    """A slow pan over a photograph, with fresh grain in each frame."""
    scene = np.asarray(photo, np.float32) / 255
    frames = np.stack([scene[:496, step : step + 496] for step in range(0, 16, 2)])
    return (frames + np.random.default_rng(0).normal(0, 0.003, frames.shape)).clip(0, 1).astype(np.float32)


def test_mark_does_not_flicker(returning, marker, key, pan):
    residuals = attach(returning({"frames": pan[None]}), key, marker=marker)("np")["frames"][0] - pan
    flat = residuals.reshape(len(pan), -1)
    assert np.diagonal(np.corrcoef(flat), 1).min() > 0.8
    assert flat.std(1).max() < 1.1 * flat.std(1).min()


def test_payload_reads_back_from_h264(returning, marker, key, pan, tmp_path):
    (clip,) = attach(returning({"frames": pan[None]}), key, "order 1842", marker=marker)("np")["frames"]
    with av.open(tmp_path / "clip.mp4", "w") as file:
        stream = file.add_stream("libx264", 24, {"crf": "23", "threads": "1"}, width=496, height=496, pix_fmt="yuv420p")
        for frame in (clip * 255).astype(np.uint8):  # truncated, as diffusers' export_to_video does
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        file.mux(stream.encode())
    with av.open(tmp_path / "clip.mp4") as file:
        frames = [frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)]
    texts = [result.text for result in marker.decode(frames, key)]
    assert set(texts) <= {"order 1842", None}
    assert texts.count("order 1842") > len(pan) / 2  # the codec spends few bits on predicted frames
