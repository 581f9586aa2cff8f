"""Modular pipelines, the block, and the post-processor for SDXL's slot."""

import pickle

import pytest
import torch
from diffusers.modular_pipelines import ModularPipelineBlocks, OutputParam

from filmcam_hf.errors import ImageTooSmallError, InvalidKeyError
from filmcam_hf.pipelines import (
    FilmCamPostProcessor,
    UnmarkedDecodeError,
    UnsupportedPipelineError,
    attach,
    detach,
    unmarked,
)
from filmcam_hf.pipelines.modular import FilmCamBlock


def block_making(make, *names):
    class Custom(ModularPipelineBlocks):
        description = "Sets values of the state"
        intermediate_outputs = tuple(OutputParam(name) for name in names)

        def __call__(self, components, state):
            for name in names:
                state.set(name, make(components))
            return components, state

    return Custom()


def test_attached_modular_pipeline_marks_each_form_of_output(tiny, marker, key, other_key, read):
    pipe, run = tiny("modular")
    attach(pipe, key, "modular", marker=marker)
    assert read(run(output="images")) == ["modular"]
    assert read(run(output=["images", "latents"], output_type="np")["images"]) == ["modular"]
    state = run(output_type="pt", watermark_key=other_key, watermark_payload="tenant")
    assert read(state.get("images"), other_key) == ["tenant"]
    assert "Key" not in repr(state)
    assert run(output="images", output_type="latent").shape == (1, 4, 24, 24)
    with pytest.raises(ImageTooSmallError, match="unmarked"):
        run(height=64, width=64)


def test_a_decoder_split_off_is_guarded_and_can_be_attached(tiny, marker, key, read):
    pipe, run = tiny("modular")
    latents = run(attach(pipe, key, marker=marker), output="latents")
    decoder = pipe.blocks.sub_blocks["decode"].init_pipeline()
    attach(decoder, key, "decoder", marker=marker).update_components(vae=pipe.vae)
    assert read(decoder(latents=latents, output="images")) == ["decoder"]
    with pytest.raises(UnmarkedDecodeError):
        detach(decoder)(latents=latents)


def test_raw_video_does_not_leave_in_the_state(marker, key, photo, read):
    blocks = block_making(lambda _: [[photo.resize((192, 192))]], "videos", "output_chunks")
    pipe = attach(blocks.init_pipeline(), key, "video", marker=marker)
    state = pipe()
    assert (read(state.get("videos")[0]), state.get("output_chunks")) == (["video"], None)
    with pytest.raises(UnsupportedPipelineError, match="output_chunks"):
        pipe(output="output_chunks")


def test_blocks_that_decode_under_another_name_are_refused(tiny, marker, key):
    pipe = block_making(lambda parts: parts.vae.decode(torch.zeros(1, 4, 24, 24)).sample, "render").init_pipeline()
    pipe.vae = tiny("sd")[0].vae
    with pytest.raises(UnsupportedPipelineError, match="render"):
        attach(pipe, key, marker=marker)()


def test_block(tiny, marker, key, read):
    _, run = tiny("modular", FilmCamBlock(key, "block", marker=marker))
    assert read(run(output="images")) == ["block"]
    state = run(watermark_payload="this call", output_type="np")
    assert read(state.get("images")) == ["this call"]
    assert "Key" not in repr(state)
    assert run(output="images", output_type="latent").shape == (1, 4, 24, 24)


def test_block_with_nothing_before_it_raises(marker, key):
    with pytest.raises(UnsupportedPipelineError, match="after the decoder"):
        FilmCamBlock(key, marker=marker).init_pipeline()()


def test_post_processor(tiny, marker, key, read):
    pipe, run = tiny("sdxl")
    pipe.watermark = FilmCamPostProcessor(key, "slot", marker=marker)
    assert read(run(num_images_per_prompt=2).images) == ["slot", "slot"]
    with pytest.raises(ImageTooSmallError):
        run(height=64, width=64)
    with unmarked():
        assert not marker.decode(run().images[0], key)
    with pytest.raises(InvalidKeyError, match="unpickled"):
        run(pickle.loads(pickle.dumps(pipe)))


@pytest.mark.parametrize("name", ["sdxl", "modular"])
def test_attach_takes_over_from_block_and_post_processor(name, tiny, marker, key):
    records = []
    options = {"marker": marker, "on_mark": lambda payload, _: records.append(payload)}
    if name == "modular":
        pipe, run = tiny(name, FilmCamBlock(key, "own", **options))
    else:
        pipe, run = tiny(name)
        pipe.watermark = FilmCamPostProcessor(key, "own", **options)
    run(attach(pipe, key, "attached", **options))
    run(detach(pipe))
    assert records == ["attached", "own"]
