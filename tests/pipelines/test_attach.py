"""Attached pipelines of each family return pictures whose payload reads back."""

import inspect
import json

import accelerate
import diffusers
import numpy as np
import pytest
import torch
from diffusers.pipelines.stable_diffusion_xl.watermark import StableDiffusionXLWatermarker

from filmcam_hf.pipelines import attach, detach, is_attached


@pytest.mark.parametrize(
    "name", ["sd", "sdxl", "sd3", "flux", "img2img", "inpaint", "controlnet", "upscaler", "ddpm", "combined"]
)
def test_family_is_marked(name, tiny, marker, key, read):
    pipe, run = tiny(name)
    assert attach(pipe, key, "order 1842", marker=marker) is pipe
    assert read(run().images) == ["order 1842"]


def test_real_decoder(tiny, marker, key, other_key, photo):
    pipe, run = tiny("sd")
    pipe.vae = diffusers.AutoencoderKL.from_pretrained("stabilityai/sd-vae-ft-mse")
    cover = photo.resize((192, 192))
    with torch.no_grad():
        latents = pipe.vae.encode(pipe.image_processor.preprocess(cover)).latent_dist.mode()

    def as_if_denoised(*_):
        return {"latents": latents * pipe.vae.config.scaling_factor}

    attach(pipe, key, "灯台 1842")
    (image,) = run(callback_on_step_end=as_if_denoised).images
    assert np.abs(np.asarray(image, float) - np.asarray(cover)).mean() < 12
    assert marker.decode(image, key).text == "灯台 1842"
    assert not marker.decode(image, other_key)


@pytest.mark.parametrize("output_type", ["pil", "np", "pt"])
@pytest.mark.parametrize("return_dict", [True, False])
def test_output_keeps_its_form(output_type, return_dict, tiny, marker, key, read):
    pipe, run = tiny("sd")
    options = {"output_type": output_type, "return_dict": return_dict, "num_images_per_prompt": 2}
    plain = run(**options)
    attach(pipe, key, "form", marker=marker)
    marked = run(**options)
    assert (type(marked), len(marked), type(marked[0])) == (type(plain), len(plain), type(plain[0]))
    before, after = np.asarray(plain[0]), np.asarray(marked[0])
    assert (after.shape, after.dtype) == (before.shape, before.dtype)
    assert np.abs(after.astype(float) - before).mean() < 4 * (1 if output_type == "pil" else 1 / 255)
    assert read(marked[0]) == ["form", "form"]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision(dtype, tiny, marker, key, read):
    pipe, run = tiny("sd")
    attach(pipe.to(dtype=dtype), key, "half", marker=marker)
    images = run(output_type="pt").images
    assert images.dtype == dtype
    assert read(images) == ["half"]


def test_signed_tensors_stay_signed(tiny, marker, key, read):
    pipe, run = tiny("kandinsky")
    plain = run(output_type="pt").images
    attach(pipe, key, "signed", marker=marker)
    marked = run(output_type="pt").images
    assert plain.min() < 0
    assert (marked - plain).abs().mean() < 8 / 255
    assert read(marked / 2 + 0.5) == ["signed"]


def test_base_hands_latents_to_a_refiner(tiny, marker, key, read):
    base, run = tiny("sdxl")
    plain = run(output_type="latent").images
    refiner = diffusers.StableDiffusionXLImg2ImgPipeline(**base.components)
    records = []
    for pipe in (base, refiner):
        attach(pipe, key, "refined", marker=marker, on_mark=lambda *record: records.append(record))
    latents = run(output_type="latent").images
    assert torch.equal(latents, plain)
    assert read(run(refiner, image=latents, strength=1).images) == ["refined"]
    assert records == [("refined", 0)]


def test_pixels_returned_as_latent_are_marked(tiny, marker, key, read):
    pipe, run = tiny("ddpm")
    attach(pipe, key, "pixels", marker=marker)
    assert read(run(output_type="latent").images) == ["pixels"]


def offload_models(pipe):
    pipe.enable_model_cpu_offload(device="cpu")


def offload_layers(pipe):
    """What enable_sequential_cpu_offload does. That itself needs an accelerator."""
    for model in (pipe.unet, pipe.vae):
        accelerate.cpu_offload(model, torch.device("cpu"))


def offload_groups(pipe):
    pipe.enable_group_offload(torch.device("cpu"), offload_type="leaf_level")


@pytest.mark.parametrize("offload", [offload_models, offload_layers, offload_groups])
@pytest.mark.parametrize("attach_first", [True, False])
def test_offloading(offload, attach_first, tiny, marker, key, read):
    pipe, run = tiny("sd")
    steps = [lambda: attach(pipe, key, "offloaded", marker=marker), lambda: offload(pipe)]
    for step in steps if attach_first else reversed(steps):
        step()
    assert read([run().images[0], run().images[0]]) == ["offloaded"] * 2


def test_attaching_twice_marks_once_with_the_later_settings(tiny, marker, key, other_key):
    pipe, run = tiny("sd")
    cover = run().images[0]
    attach(attach(pipe, other_key, "first", marker=marker), key, "second", marker=marker)
    assert run().images[0].tobytes() == marker.embed(cover, key, "second").tobytes()


def test_detach_undoes_everything(tiny, marker, key):
    pipe, run = tiny("sd")
    cover = run().images[0]

    def anatomy():
        hooks = [len(model._forward_pre_hooks) for model in (pipe.unet, pipe.vae.decoder)]
        return type(pipe), [set(vars(part)) for part in (pipe, pipe.unet, pipe.vae)], hooks

    before = anatomy()
    assert is_attached(attach(pipe, key, marker=marker))
    assert not is_attached(detach(pipe))
    assert anatomy() == before
    assert run().images[0] == cover


def test_pipeline_looks_the_same_to_diffusers(tiny, marker, key, tmp_path):
    pipe, _ = tiny("sd")
    signature, components = inspect.signature(pipe.__call__), pipe.components
    attach(pipe, key, marker=marker)
    assert (inspect.signature(pipe.__call__), pipe.components) == (signature, components)
    assert type(diffusers.AutoPipelineForImage2Image.from_pipe(pipe)) is diffusers.StableDiffusionImg2ImgPipeline
    pipe.save_pretrained(tmp_path)
    assert json.loads((tmp_path / "model_index.json").read_text())["_class_name"] == "StableDiffusionPipeline"


def test_sdxl_does_not_add_its_own_mark(tiny, marker, key):
    class Counting(StableDiffusionXLWatermarker):
        def __init__(self):  # the real one needs the invisible-watermark package
            self.calls = 0

        def apply_watermark(self, images):
            self.calls += 1
            return images

    pipe, run = tiny("sdxl")
    pipe.watermark = own = Counting()
    run(attach(pipe, key, marker=marker))
    assert own.calls == 0
    run(detach(pipe))
    assert own.calls == 1


def test_a_logo_in_the_slot_is_kept_under_the_mark(tiny, marker, key, read):
    class Logo:
        def apply_watermark(self, images):
            images[..., :16, :16] = 1
            return images

    pipe, run = tiny("sdxl")
    attach(pipe, key, "logo", marker=marker).watermark = Logo()
    images = run().images
    assert min(images[0].getpixel((8, 8))) > 240
    assert read(images) == ["logo"]
