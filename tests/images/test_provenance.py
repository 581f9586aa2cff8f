"""save_image keeps the mark, and declares a picture generated only when it is."""

from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from diffusers import DiffusionPipeline
from PIL import Image, ImageCms

from filmcam_hf.errors import ImageError, MarkNotFoundError, OptionError
from filmcam_hf.images.provenance import save_image
from filmcam_hf.images.writing import OutputExistsError
from filmcam_hf.pipelines import attach

GENERATED = "http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia"
PROPERTY = "{http://iptc.org/std/Iptc4xmpExt/2008-02-29/}DigitalSourceType"
SUFFIXES = ["png", "jpg", "webp", "avif", "tif"]
CAMERA_XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:e="http://iptc.org/std/Iptc4xmpExt/2008-02-29/" xmlns:dc="http://purl.org/dc/elements/1.1/"'
    ' dc:format="façade"><e:DigitalSourceType>digitalCapture</e:DigitalSourceType></rdf:Description>'
    "</rdf:RDF></x:xmpmeta>"
).encode()


def source_types(file):
    with Image.open(file) as image:
        xmp = image.info.get("xmp")
    nodes = list(ElementTree.fromstring(xmp).iter()) if xmp else []
    return [
        node.text if node.tag == PROPERTY else node.get(PROPERTY)
        for node in nodes
        if PROPERTY in (node.tag, *node.attrib)
    ]


@pytest.fixture
def small(photo):
    return photo.resize((256, 256))


@pytest.fixture
def generate(marker, key, small):
    class Painter(DiffusionPipeline):
        def __call__(self, output_type="pil"):
            array = np.asarray(small, np.float32)[None] / 255
            return {"pil": [small], "np": array, "pt": torch.from_numpy(array).permute(0, 3, 1, 2)}[output_type]

    pipe = attach(Painter(), key, "order 1842", marker=marker)
    return lambda output_type="pil": pipe(output_type)[0]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_generated_picture_is_declared_and_keeps_its_mark(suffix, generate, marker, key, tmp_path):
    path = tmp_path / f"picture.{suffix}"
    save_image(generate(), path)
    assert source_types(path) == [GENERATED]
    assert marker.decode(Image.open(path), key).text == "order 1842"


@pytest.mark.parametrize("output_type", ["np", "pt"])
def test_arrays_and_tensors_are_known_too(output_type, generate, marker, key):
    picture, stream, other = generate(output_type), BytesIO(), BytesIO()
    save_image(picture, stream)
    save_image(picture * 0, other)
    assert (source_types(stream), source_types(other)) == ([GENERATED], [])
    assert marker.decode(Image.open(stream), key).text == "order 1842"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_photograph_is_not_declared_even_when_marked(suffix, generate, small, marker, key, tmp_path):
    generate()
    path = tmp_path / f"photo.{suffix}"
    save_image(marker.embed(small, key, "photo"), path)
    assert source_types(path) == []


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_claim_follows_a_reopened_file_and_can_be_withheld(suffix, small, tmp_path):
    first, kept, withheld = (tmp_path / f"{name}.{suffix}" for name in "abc")
    save_image(small, first, generated=True)
    save_image(Image.open(first), kept)
    save_image(Image.open(first), withheld, generated=False)
    assert [source_types(path) for path in (first, kept, withheld)] == [[GENERATED], [GENERATED], []]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_other_metadata_is_kept(suffix, small, tmp_path):
    exif = Image.Exif()
    exif[0x010F] = "Maker"
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    small.info = {"xmp": CAMERA_XMP, "exif": exif.tobytes(), "icc_profile": profile}
    for generated, expected in (None, "digitalCapture"), (True, GENERATED):
        path = tmp_path / f"{generated}.{suffix}"
        save_image(small, path, generated=generated)
        saved = Image.open(path)
        assert source_types(path) == [expected]
        assert "façade".encode() in saved.info["xmp"]
        assert (saved.getexif()[0x010F], saved.info["icc_profile"]) == ("Maker", profile)
    assert small.info["xmp"] == CAMERA_XMP


def test_existing_file_is_replaced_only_when_asked(small, tmp_path):
    path = tmp_path / "picture.png"
    path.write_text("mine")
    with pytest.raises(OutputExistsError):
        save_image(small, path)
    assert path.read_text() == "mine"
    save_image(small, path, overwrite=True)
    assert Image.open(path).tobytes() == small.tobytes()


def test_with_a_key_a_file_that_lost_the_mark_is_not_written(generate, marker, key, tmp_path):
    save_image(generate(), tmp_path / "good.jpg", key=key, marker=marker)
    with pytest.raises(MarkNotFoundError):
        save_image(generate(), tmp_path / "crushed.jpg", quality=1, key=key, marker=marker)
    assert [path.name for path in tmp_path.iterdir()] == ["good.jpg"]


@pytest.mark.parametrize(
    ("image", "name", "options", "error"),
    [
        (Image.new("RGB", (8, 8)), "a.gif", {}, OptionError),
        (Image.new("RGB", (8, 8)), "a", {}, OptionError),
        (Image.new("RGB", (8, 8)), "a.jpg", {"quality": 0}, OptionError),
        (Image.new("RGB", (8, 8)), "a.png", {"signer": object()}, OptionError),
        (Image.new("RGBA", (8, 8)), "a.jpg", {}, ImageError),
        (np.zeros((2, 8, 8, 3), np.uint8), "a.png", {}, ImageError),
        (np.zeros((8, 8, 3), np.uint16), "a.png", {}, ImageError),
        (torch.full((3, 8, 8), -1.0), "a.png", {}, ImageError),
        ([Image.new("RGB", (8, 8))], "a.png", {}, ImageError),
    ],
)
def test_bad_input_writes_nothing(image, name, options, error, tmp_path):
    with pytest.raises(error):
        save_image(image, tmp_path / name, **options)
    assert not any(tmp_path.iterdir())
