"""Tiny random pipelines of real diffusers classes, and a way to read whatever they return."""

import diffusers as d
import numpy as np
import pytest
import torch
from PIL import Image

SIDE = 192
CELLS = SIDE // 8


def _blocks(kind, count):
    return {
        "down_block_types": [f"Down{kind.format('Encoder')}2D"] * count,
        "up_block_types": [f"Up{kind.format('Decoder')}2D"] * count,
        "block_out_channels": [4] * count,
        "layers_per_block": 1,
        "norm_num_groups": 2,
    }


def _calmed(model, last_layer):
    """Random decoders paint loud noise. Scaled down, it has the contrast of a photograph's texture."""
    with torch.no_grad():
        last_layer.weight.mul_(0.2)
    return model.eval()


def _vae(kind=d.AutoencoderKL, **config):
    vae = kind(latent_channels=4, mid_block_add_attention=False, **_blocks("{}Block", 4), **config)
    return _calmed(vae, vae.decoder.conv_out)


def _unet(**config):
    config = {"sample_size": CELLS, "cross_attention_dim": 8, "attention_head_dim": 2, **config}
    return d.UNet2DConditionModel(**_blocks("Block", 2), **config).eval()


def _empty(*names):
    return dict.fromkeys(names)


def _text(**more):
    return {"prompt_embeds": torch.randn(1, 2, 8), "guidance_scale": 1, **more}


def _picture():
    return Image.linear_gradient("L").resize((SIDE, SIDE)).convert("RGB")


def _sd(kind=d.StableDiffusionPipeline, **parts):
    parts = {"vae": _vae(), "unet": _unet(), "scheduler": d.DDIMScheduler(steps_offset=1, clip_sample=False), **parts}
    return kind(**parts, **_empty("text_encoder", "tokenizer", "safety_checker", "feature_extractor"), **_quiet(kind))


def _quiet(kind):
    return {} if kind is d.StableDiffusionUpscalePipeline else {"requires_safety_checker": False}


def _xl_parts():
    unet = _unet(addition_embed_type="text_time", addition_time_embed_dim=2, projection_class_embeddings_input_dim=20)
    return {"vae": _vae(), "unet": unet, "scheduler": d.EulerDiscreteScheduler()}


def _xl(kind):
    absent = _empty("text_encoder", "text_encoder_2", "tokenizer", "tokenizer_2")
    return kind(**_xl_parts(), **absent, add_watermarker=False)


def _pooled(**more):
    return _text(pooled_prompt_embeds=torch.randn(1, 8), **more)


def _flow_parts():
    return {"vae": _vae(shift_factor=0.0), "scheduler": d.FlowMatchEulerDiscreteScheduler()}


def _movq():
    return _vae(d.VQModel, vq_embed_dim=4, num_vq_embeddings=8)


def _kandinsky_unet():
    image_conditioned = {"addition_embed_type": "image", "encoder_hid_dim_type": "image_proj", "encoder_hid_dim": 8}
    return _unet(out_channels=8, **image_conditioned)


class Recipes:
    """Each gives a pipeline and the arguments for one call."""

    def sd():
        return _sd(), _text()

    def img2img():
        return _sd(d.StableDiffusionImg2ImgPipeline), _text(image=_picture(), strength=1)

    def inpaint():
        mask = Image.new("L", (SIDE, SIDE))
        mask.paste(255, (60, 60, 100, 100))
        arguments = _text(image=_picture(), mask_image=mask, padding_mask_crop=4, height=64, width=64)
        return _sd(d.StableDiffusionInpaintPipeline), arguments

    def controlnet():
        unet = _unet()
        controlnet = d.ControlNetModel.from_unet(unet, conditioning_embedding_out_channels=(4, 4, 4, 4))
        return _sd(d.StableDiffusionControlNetPipeline, unet=unet, controlnet=controlnet), _text(image=_picture())

    def upscaler():
        parts = {"unet": _unet(in_channels=7, num_class_embeds=400), "low_res_scheduler": d.DDPMScheduler()}
        vae = _vae(scaling_factor=0.08333)
        return _sd(d.StableDiffusionUpscalePipeline, vae=vae, **parts), _text(image=_picture().reduce(8))

    def sdxl():
        return _xl(d.StableDiffusionXLPipeline), _pooled()

    def sd3():
        sizes = {"joint_attention_dim": 8, "caption_projection_dim": 8, "pooled_projection_dim": 8}
        transformer = d.SD3Transformer2DModel(CELLS, 2, 4, 1, 4, 2, out_channels=4, **sizes)
        absent = [name + suffix for name in ("text_encoder", "tokenizer") for suffix in ("", "_2", "_3")]
        return d.StableDiffusion3Pipeline(transformer=transformer, **_flow_parts(), **_empty(*absent)), _pooled()

    def flux():
        transformer = d.FluxTransformer2DModel(1, 16, None, 1, 1, 8, 1, 8, 8, axes_dims_rope=(2, 2, 4))
        absent = _empty("text_encoder", "text_encoder_2", "tokenizer", "tokenizer_2")
        return d.FluxPipeline(transformer=transformer, **_flow_parts(), **absent), _pooled(height=SIDE, width=SIDE)

    def ddpm(side=SIDE):
        unet = d.UNet2DModel(sample_size=side, add_attention=False, **_blocks("Block", 1))
        scheduler = d.DDPMScheduler(clip_sample_range=0.1)
        return d.DDPMPipeline(unet, scheduler), {}

    def kandinsky():
        pipe = d.KandinskyV22Pipeline(_kandinsky_unet(), d.DDIMScheduler(), _movq())
        embeds = {"image_embeds": torch.randn(1, 8), "negative_image_embeds": torch.randn(1, 8)}
        return pipe, {"height": SIDE, "width": SIDE, "guidance_scale": 1, **embeds}

    def combined():
        prior = _empty(*(f"prior_{name}" for name in ("prior", "image_encoder", "text_encoder", "tokenizer")))
        prior |= _empty("prior_scheduler", "prior_image_processor")
        pipe = d.KandinskyV22CombinedPipeline(_kandinsky_unet(), d.DDIMScheduler(), _movq(), **prior)
        embeds = torch.randn(2, 1, 8)
        pipe.prior_pipe = _FixedPrior(embeds)
        return pipe, {"prompt": "a lighthouse", "height": SIDE, "width": SIDE, "guidance_scale": 1}

    def wan():
        vae = d.AutoencoderKLWan(base_dim=3, dim_mult=[1, 1, 1, 1], num_res_blocks=1)
        transformer = d.WanTransformer3DModel((1, 2, 2), 1, 12, text_dim=8, freq_dim=8, ffn_dim=8, num_layers=1)
        scheduler = d.FlowMatchEulerDiscreteScheduler()
        pipe = d.WanPipeline(None, None, _calmed(vae, vae.decoder.conv_out), scheduler, transformer)
        return pipe, _text(height=SIDE, width=SIDE, num_frames=5)

    def modular(last_block=None):
        blocks = d.StableDiffusionXLAutoBlocks()
        for name in ("text_encoder", "ip_adapter", "vae_encoder"):
            blocks.sub_blocks.pop(name)
        if last_block is not None:
            blocks.sub_blocks["watermark"] = last_block
        pipe = blocks.init_pipeline()
        pipe.update_components(**_xl_parts())
        embeds = {"prompt_embeds": torch.randn(1, 2, 8), "pooled_prompt_embeds": torch.randn(1, 8)}
        return pipe, embeds | {f"negative_{name}": -value for name, value in embeds.items()}


class _FixedPrior:
    """Stands in for a prior, whose tokenizer cannot be made without a download."""

    def __init__(self, embeds):
        self.embeds = embeds

    def __call__(self, **_):
        return self.embeds

    def set_progress_bar_config(self, **_):
        pass


@pytest.fixture
def tiny():
    """``pipe, run = tiny("sd")``. ``run(**more)`` makes one seeded step; ``run(other)`` calls another pipeline."""

    def build(name, *options):
        with torch.random.fork_rng():
            torch.manual_seed(0)
            pipe, arguments = getattr(Recipes, name)(*options)
        pipe.set_progress_bar_config(disable=True)

        def run(target=pipe, /, seed=0, **more):
            generator = torch.Generator().manual_seed(seed)
            return target(**{"num_inference_steps": 1, "generator": generator, **arguments, **more})

        return pipe, run

    return build


@pytest.fixture
def returning():
    """A pipeline, of a class with the given name, that returns a given output."""

    def build(output, name="CustomPipeline"):
        def call(self, output_type="pil"):
            return output

        pipe = type(name, (d.DiffusionPipeline,), {"__call__": call, "__init__": lambda self: None})()
        pipe.vae = None
        return pipe

    return build


@pytest.fixture
def read(marker, key):
    """The text of each picture, after the usual conversion to 8 bits."""

    def to_bytes(picture):
        if isinstance(picture, torch.Tensor):
            picture = picture.float().permute(1, 2, 0).numpy()
        return (picture * 255).round().astype(np.uint8) if isinstance(picture, np.ndarray) else picture

    return lambda pictures, key=key: [marker.decode(to_bytes(picture), key).text for picture in pictures]
