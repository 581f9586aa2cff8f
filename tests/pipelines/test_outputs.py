"""Every output of the installed diffusers is marked or knowingly refused."""

import ast
import re
from collections import namedtuple
from dataclasses import make_dataclass
from functools import cache
from pathlib import Path

import diffusers
import numpy as np
import pytest
import torch
from diffusers.utils import BaseOutput
from PIL import Image

from filmcam_hf.errors import ImageError
from filmcam_hf.pipelines import UnsupportedPipelineError, attach, catalogue

# What a field of that name holds, from its docstring in diffusers. A new name must be looked up and listed.
NOT_PICTURES = {
    "verdicts": "nsfw_content_detected nsfw_detected watermark_detected applied_safety_concept",
    "sound": "audio audios sound",
    "text": "text texts sequences revised_prompts",
    "latents": "latent latents keyframes keyframe_positions",
    "embeddings": "image_embeds negative_image_embeds image_embeddings prompt_embeds pooled_prompt_embeds "
    "prompt_embeds_pooled negative_prompt_embeds negative_prompt_embeds_pooled",
    "measurements": "depth prediction uncertainty action c2w",
    "proteins": "coords_nm residue_type emit_mask atom_mask bb_ca local_latents clean_bb_ca clean_local_latents "
    "sequence_logits insertion_logits",
    "parts of models": "verts faces vertex_channels density signed_distance channels ts",
}
KNOWN = {name for names in NOT_PICTURES.values() for name in names.split()}
REFUSED_PICTURES = {"vae_reconstruction_images"}  # of `invert`, which the guard stops


@cache
def classes():
    """Every class under diffusers' pipelines, from the source, since importing all of them needs many packages."""
    found = []
    for path in sorted((Path(diffusers.__file__).parent / "pipelines").rglob("*.py")):
        for source in re.findall(r"^class .*?(?=^[^\s)]|\Z)", path.read_text("utf-8"), re.M | re.S):
            found.append((re.match(r"class (\w+)", source)[1], source))
    return found


def output_layouts():
    """The field names of each output class, inherited ones included."""
    nodes = [ast.parse(source).body[0] for _, source in classes() if re.match(r"class \w+\([^)]*Output", source)]
    layouts = {"BaseOutput": ()}
    for node in nodes:
        if parents := [layouts[base.id] for base in node.bases if getattr(base, "id", None) in layouts]:
            own = [line.target.id for line in node.body if isinstance(line, ast.AnnAssign)]
            layouts[node.name] = (*parents[0], *own)
        else:
            assert ast.unparse(node.bases[0]) == "ModelOutput", f"{node.name} has an unknown base"
    return {name: fields for name, fields in layouts.items() if fields}


@pytest.fixture
def small(photo):
    return photo.resize((192, 192))


def test_every_output_class_is_marked_or_refused(returning, marker, key, small, read):
    layouts = output_layouts()
    assert len(layouts) > 80
    for fields, name in {fields: name for name, fields in layouts.items()}.items():
        unknown = set(fields) - KNOWN - catalogue.PICTURE_FIELDS - REFUSED_PICTURES
        assert not unknown, f"{name} has fields that are neither marked nor known to hold no picture"
        pictures = [field for field in fields if field not in KNOWN]
        values = {field: [small] if field in pictures else "other" for field in fields}
        pipe = attach(returning(make_dataclass(name, fields, bases=(BaseOutput,))(**values)), key, "x", marker=marker)
        if pictures and REFUSED_PICTURES.isdisjoint(fields):
            output = pipe()
            assert [read(getattr(output, field)) for field in pictures] == [["x"]] * len(pictures), name
        else:
            with pytest.raises(UnsupportedPipelineError):
                pipe()


def test_catalogue_names_real_classes():
    named = catalogue.SIGNED_TENSORS | catalogue.IMAGES_ARE_FRAMES | catalogue.HIGH_DYNAMIC_RANGE
    assert named | catalogue.NOT_FOR_PICTURES | catalogue.PIXELS_WITHOUT_A_VAE <= {name for name, _ in classes()}


@pytest.mark.parametrize(
    "name", ["KandinskyV22PriorPipeline", "MarigoldDepthPipeline", "StableAudio3Pipeline", "FluxPriorReduxPipeline"]
)
def test_attach_refuses_a_pipeline_without_pictures(name, marker, key):
    with pytest.raises(UnsupportedPipelineError, match="no picture to mark"):
        attach(object.__new__(getattr(diffusers, name)), key, marker=marker)


def test_attach_refuses_what_is_no_pipeline(marker, key):
    with pytest.raises(UnsupportedPipelineError, match="not Linear"):
        attach(torch.nn.Linear(1, 1), key, marker=marker)


def test_hdr_is_refused_before_generating(marker, key):
    pipe = attach(object.__new__(diffusers.LTX2HDRPipeline), key, marker=marker)
    with pytest.raises(UnsupportedPipelineError, match="HDR"):
        pipe(prompt="a sunrise")


def as_array(image):
    return np.asarray(image, np.float32) / 255


def as_tensor(image):
    return torch.from_numpy(as_array(image)).permute(2, 0, 1)


Pair = namedtuple("Pair", "images flags")
LAYOUTS = {
    "bare list": (lambda image: [image], lambda out: out),
    "bare array": (lambda image: as_array(image)[None], lambda out: out),
    "named tuple": (lambda image: Pair([image], None), lambda out: out.images),
    "tuple in a tuple": (lambda image: (([image], None), None), lambda out: out[0][0]),
    "one image": (lambda image: {"image": image}, lambda out: [out["image"]]),
    "layers": (lambda image: {"images": [[image.convert("RGBA")] * 2]}, lambda out: out["images"][0]),
    "list of batches": (lambda image: {"images": [as_tensor(image)[None]]}, lambda out: out["images"][0]),
    "clip with no batch": (lambda image: {"video": np.stack([as_array(image)] * 2)}, lambda out: out["video"]),
    "frames with no batch": (lambda image: {"frames": [image, image]}, lambda out: out["frames"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout(layout, returning, marker, key, small, read):
    build, pictures_of = LAYOUTS[layout]
    marked = attach(returning(build(small)), key, "layout", marker=marker)()
    assert type(marked) is type(build(small))
    assert read(pictures_of(marked)) == ["layout"] * len(pictures_of(build(small)))


REFUSED = {
    "mesh": (lambda image: {"images": [object()]}, "pil", UnsupportedPipelineError),
    "empty tuple": (lambda image: (), "pil", UnsupportedPipelineError),
    "nothing": (lambda image: None, "pil", UnsupportedPipelineError),
    "unknown field": (lambda image: {"pictures": [image]}, "pil", UnsupportedPipelineError),
    "second field": (lambda image: {"images": [image], "draft": as_tensor(image)}, "pil", UnsupportedPipelineError),
    "second in a tuple": (lambda image: ([image], [image]), "pil", UnsupportedPipelineError),
    "pixels as latents": (lambda image: {"images": as_tensor(image)[None]}, "latent", UnsupportedPipelineError),
    "unknown range": (lambda image: {"images": as_tensor(image)[None] * 2 - 1}, "pt", ImageError),
    "NaN": (lambda image: {"images": as_array(image)[None] * np.nan}, "np", ImageError),
}


@pytest.mark.parametrize("case", REFUSED)
def test_output_is_refused(case, returning, marker, key, small):
    build, output_type, error = REFUSED[case]
    with pytest.raises(error):
        attach(returning(build(small)), key, marker=marker)(output_type)


@pytest.mark.parametrize("name", ["IFPipeline", "PRXPipeline"])
def test_range_goes_by_class_even_for_a_bright_picture(name, returning, marker, key, small, read):
    bright = as_tensor(small)[None]
    marked = attach(returning((bright,), name), key, "bright", marker=marker)("pt")[0]
    assert read(marked / 2 + 0.5) == ["bright"]
    assert torch.allclose(marked / 2 + 0.5, marker.embed(bright / 2 + 0.5, key, "bright"), atol=1e-5)


def test_only_a_picture_both_flagged_and_black_is_left(returning, marker, key, small, read):
    black = Image.new("RGB", small.size)
    indices = []
    pipe = returning(([black, small, black], [True, True, False]))
    images, _ = attach(pipe, key, "safe", marker=marker, on_mark=lambda _, index: indices.append(index))()
    assert images[0].getbbox() is None
    assert (read(images[1:]), indices) == (["safe", "safe"], [1, 2])
