"""Every format keeps its pixels' kind and its metadata through marking and removal."""

import struct
import zlib
from io import BytesIO

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from filmcam_hf.files import decode_file, embed_file, remove_file
from filmcam_hf.images.files import open_image
from filmcam_hf.images.formats.base import narrow, widen

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = '<x:xmpmeta xmlns:x="adobe:ns:meta/"><title>café</title></x:xmpmeta>'.encode()
FORMATS = ["PNG", "JPEG", "WEBP", "AVIF", "TIFF", "HEIF"]


@pytest.fixture
def small(photo):
    return photo.crop((80, 0, 400, 256))


@pytest.fixture
def mark(marker, key):
    def marked(content):
        written = BytesIO()
        assert embed_file(marker, BytesIO(content), written, key, "order 7").result.text == "order 7"
        return written.getvalue()

    return marked


def save(image, file_format, **options):
    if file_format == "HEIF":
        pytest.importorskip("pillow_heif").register_heif_opener()
    stream = BytesIO()
    image.save(stream, file_format, **options)
    return stream.getvalue()


def read(content):
    with open_image(BytesIO(content)) as file:
        return file.read()


def rewrite(content):
    written = BytesIO()
    with open_image(BytesIO(content)) as file:
        file.write(file.read(), written)
        return written.getvalue(), file.notes


def shown(content):
    return np.asarray(ImageOps.exif_transpose(Image.open(BytesIO(content))).convert("RGB"))


def distance(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


def camera_exif(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.Base.Make] = "Pinhole"
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2020:02:02 20:20:20"
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] = "N"
    return exif.tobytes()


def deep(image, channels, bits=16):
    """Samples that use their low bits, with a ramp as any alpha."""
    colour = np.asarray(image.convert("RGB" if channels >= 3 else "L"), np.uint16).reshape(256, 320, -1)
    colour = colour << 8 | np.random.default_rng(0).integers(0, 256, colour.shape, np.uint16)
    ramp = np.linspace(0, 65535, 256 * 320).astype(np.uint16).reshape(256, 320, 1)
    return (np.concatenate([colour, ramp], 2) if channels % 2 == 0 else colour).squeeze() >> (16 - bits)


@pytest.mark.parametrize("file_format", FORMATS)
def test_a_turned_file_keeps_its_metadata_and_is_marked_upright(small, mark, marker, key, file_format):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP)
    exif = Image.Exif()
    exif.load(camera_exif(6))
    if file_format == "TIFF":
        exif[ExifTags.Base.XMLPacket] = XMP
    source = save(small, file_format, exif=exif.tobytes(), icc_profile=PROFILE, xmp=XMP, pnginfo=text)
    written = mark(source)
    before, after = Image.open(BytesIO(source)), Image.open(BytesIO(written))
    assert (after.format, after.size, after.mode) == (file_format, before.size, before.mode)
    assert (after.info["icc_profile"], after.info["xmp"]) == (PROFILE, XMP)
    exif = after.getexif()
    assert exif[ExifTags.Base.Make] == "Pinhole"
    assert exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] == "2020:02:02 20:20:20"
    assert exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] == "N"
    assert shown(written).shape == (320, 256, 3)
    assert 0 < distance(shown(written), shown(source)) < 4
    result = marker.decode(shown(written), key)
    assert (result.text, result.location.rotation) == ("order 7", 0)


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_reads_as_a_viewer_shows_it(small, file_format, orientation):
    source = save(small.resize((96, 64)), file_format, exif=camera_exif(orientation))
    assert distance(read(source), shown(source)) < 2
    assert distance(shown(rewrite(source)[0]), shown(source)) < 4


@pytest.mark.parametrize(
    ("file_format", "mode"),
    [
        *[("PNG", mode) for mode in ("RGBA", "L", "LA", "I;16")],
        *[("TIFF", mode) for mode in ("RGBA", "L", "LA", "CMYK", "I;16")],
        *[("JPEG", "L"), ("JPEG", "CMYK"), ("WEBP", "RGBA"), ("AVIF", "RGBA"), ("AVIF", "L"), ("HEIF", "L")],
        ("HEIF", "RGBA"),
    ],
)
def test_mode_and_alpha_are_kept(small, mark, file_format, mode):
    image = Image.fromarray(deep(small, 1)) if mode == "I;16" else small.convert(mode)
    if mode.endswith("A"):
        image.putalpha(Image.radial_gradient("L").resize(image.size))
    source = save(image, file_format)
    before, after = Image.open(BytesIO(source)), Image.open(BytesIO(mark(source)))
    assert after.mode == before.mode
    assert 0 < distance(after, before) < (4 * 257 if mode == "I;16" else 4)
    if mode.endswith("A"):
        assert distance(after.getchannel("A"), before.getchannel("A")) == 0


@pytest.mark.parametrize("file_format", ["WEBP", "JPEG", "PNG"])
def test_grey_stored_as_colour_stays_grey(small, mark, file_format):
    source = save(small.convert("L").convert("RGB"), file_format)
    assert np.ptp(shown(mark(source)), axis=2).max() == np.ptp(shown(source), axis=2).max() <= 1  # WebP's rounding


def write_tiff(pixels, **options):
    stream = BytesIO()
    tifffile.imwrite(stream, pixels, **options)
    return stream.getvalue()


LOSSLESS = {
    "PNG, 16-bit RGB": lambda image: imagecodecs.png_encode(deep(image, 3)),
    "PNG, 16-bit grey and alpha": lambda image: imagecodecs.png_encode(deep(image, 2)),
    "TIFF, 16-bit RGBA, LZW": lambda image: write_tiff(deep(image, 4), compression="lzw", extrasamples=["unassalpha"]),
    "TIFF, 16-bit big-endian BigTIFF": lambda image: write_tiff(
        deep(image, 3), bigtiff=True, byteorder=">", compression=8
    ),
    "TIFF, 16-bit planar tiles": lambda image: write_tiff(
        deep(image, 3).transpose(2, 0, 1), planarconfig="separate", photometric="rgb", tile=(64, 64)
    ),
    "TIFF, 16-bit CMYK": lambda image: write_tiff(deep(image, 4), photometric="separated"),
    "TIFF, white is zero": lambda image: write_tiff(np.asarray(image.convert("L")), photometric="miniswhite"),
    "TIFF, float": lambda image: write_tiff(np.asarray(image, np.float32) / 255, photometric="rgb"),
    "WebP": lambda image: save(image, "WEBP", lossless=True),
    "AVIF": lambda image: imagecodecs.avif_encode(np.asarray(image), 100, speed=10),
    "HEIC": lambda image: save(image, "HEIF", quality=-1, chroma=444, matrix_coefficients=0),
}


@pytest.mark.parametrize("kind", LOSSLESS)
def test_a_lossless_file_holds_exactly_the_marked_pixels_and_is_restored(small, mark, marker, key, kind):
    source = bytes(LOSSLESS[kind](small))
    cover, written, restored = read(source), mark(source), BytesIO()
    assert read(written).dtype == cover.dtype and (cover.dtype == np.uint16) == ("16-bit" in kind)
    assert np.array_equal(read(written), marker.embed(cover, key, "order 7"))
    assert remove_file(marker, BytesIO(written), restored, key).result.status == "none"
    assert distance(read(restored.getvalue()), cover) < distance(read(written), cover) / 10
    if kind.startswith("TIFF"):
        before, after = (tifffile.TiffFile(BytesIO(content)).pages.first for content in (source, rewrite(source)[0]))
        assert (after.photometric, after.compression) == (before.photometric, before.compression)
        assert np.array_equal(
            after.asarray(), np.moveaxis(before.asarray(), 0, -1) if "planar" in kind else before.asarray()
        )


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_large_deep_file_is_marked_like_any_other_and_restored(small, marker, key, monkeypatch, channels):
    monkeypatch.setattr("filmcam_hf.images.formats.large.LARGE_BYTES", 0)
    cover, written, restored = deep(small, channels), BytesIO(), BytesIO()
    report = embed_file(marker, BytesIO(imagecodecs.png_encode(cover)), written, key)
    marked = read(written.getvalue())
    assert report.result.uuid == marker.picture_id(cover, key) and marked.dtype == np.uint16
    assert channels % 2 or np.array_equal(marked[..., -1], cover[..., -1])
    assert np.mean((marked.astype(int) - cover) % 257 == 0) > 0.9  # the low bits are kept, except where clipped
    remove_file(marker, written, restored, key)
    assert distance(read(restored.getvalue()), cover) < distance(marked, cover) / 10


@pytest.mark.parametrize("bits", [10, 12])
def test_avif_keeps_its_depth_alpha_and_colour_space(small, mark, bits):
    pixels = deep(small, 4, bits)
    written = mark(imagecodecs.avif_encode(pixels, 90, speed=10, bitspersample=bits, primaries=12, transfer=13))
    after = imagecodecs.avif_decode(written)
    assert np.array_equal(after[..., 3], pixels[..., 3])
    assert distance(after, pixels) < 4 << (bits - 8)
    assert b"nclx\0\x0c\0\x0d" in written


def test_heic_keeps_ten_bits(small, mark):
    pillow_heif, source = pytest.importorskip("pillow_heif"), BytesIO()
    pillow_heif.encode("RGB;16", small.size, deep(small, 3).tobytes(), source, quality=90)
    after = pillow_heif.open_heif(mark(source.getvalue()), convert_hdr_to_8bit=False)
    assert after.info["bit_depth"] == 10
    assert distance(after, deep(small, 3)) < 4 * 257


@pytest.mark.parametrize("bits", range(9, 17))
def test_widening_spans_the_range_and_is_undone(bits):
    samples = np.arange(2**bits, dtype=np.uint16)
    assert widen(samples, bits)[-1] == 65535
    assert np.array_equal(narrow(widen(samples, bits), bits), samples)


@pytest.mark.parametrize(("file_format", "mode"), [("PNG", "P"), ("PNG", "1"), ("TIFF", "P"), ("TIFF", "1")])
def test_a_palette_becomes_true_colour_with_a_note(small, mark, file_format, mode):
    source = save(small.quantize(64) if mode == "P" else small.convert("1", dither=Image.Dither.NONE), file_format)
    assert distance(shown(mark(source)), shown(source)) < 4
    assert "palette" in rewrite(source)[1][0]


def test_a_transparent_palette_entry_becomes_alpha(small, mark):
    source = save(small.quantize(64), "PNG", transparency=3)
    alpha = Image.open(BytesIO(source)).convert("RGBA").getchannel("A")
    assert alpha.getextrema() == (0, 255)
    assert distance(Image.open(BytesIO(mark(source))).getchannel("A"), alpha) == 0


def test_png_chunks_are_kept_on_both_sides_of_the_pixels(small):
    text = PngImagePlugin.PngInfo()
    text.add_text("prompt", '{"seed": 4}')
    text.add_itxt("workflow", "灯台" * 1000, zip=True)
    text.add(b"gAMA", struct.pack(">I", 45455))
    late = b"tEXtparameters\0Steps: 20"
    late = struct.pack(">I", len(late) - 4) + late + struct.pack(">I", zlib.crc32(late))
    source = save(small, "PNG", pnginfo=text, dpi=(300, 300))
    source = source[:-12] + late + source[-12:]
    before, after = Image.open(BytesIO(source)), Image.open(BytesIO(rewrite(source)[0]))
    assert after.text == before.text and len(after.text) == 3
    assert after.info == before.info and "gamma" in after.info and "dpi" in after.info


def test_jpeg_segments_are_kept_byte_for_byte(small):
    caption = b"Photoshop 3.0\08BIM\4\4\0\0\0\0\0\x08\x1c\2\x78\0\3owl"
    extra = b"\xff\xed" + struct.pack(">H", len(caption) + 2) + caption
    source = save(small, "JPEG", exif=camera_exif(1), comment="a comment", dpi=(72, 72), extra=extra, progressive=True)
    before, after = Image.open(BytesIO(source)), Image.open(BytesIO(rewrite(source)[0]))
    assert after.applist == before.applist and len(after.applist) == 4


def test_a_jpeg_keeps_its_gain_map_and_loses_a_trailing_video(small):
    gain = small.convert("L").resize((80, 64))
    gain.encoderinfo = {"xmp": b'<rdf:Description hdrgm:Version="1.0"/>'}
    source = save(small, "MPO", save_all=True, append_images=[gain])
    written, notes = rewrite(source + b"ftypmp42" * 1000)
    before, after = Image.open(BytesIO(source)), Image.open(BytesIO(written))
    before.seek(1)
    after.seek(1)
    assert after.size == (80, 64) and after.tobytes() == before.tobytes()
    assert b"ftypmp42" not in written and "left out" in notes[0]
    assert rewrite(source)[1] == []


def test_tiff_text_that_is_not_ascii_is_kept(small):
    owner = "© Åsa".encode()
    source = write_tiff(deep(small, 3), extratags=[(33432, "s", 0, owner, True)], resolution=(300, 300))
    tags = tifffile.TiffFile(BytesIO(rewrite(source)[0])).pages.first.tags
    assert (tags["Copyright"].value, tags["XResolution"].value) == ("© Åsa", (300, 1))


@pytest.mark.parametrize("file_format", ["BMP", "GIF"])
def test_a_copy_in_a_read_only_format_decodes(small, marker, key, file_format):
    source = save(marker.embed(small.convert("L"), key, "order 7"), file_format)
    assert decode_file(marker, BytesIO(source), key).result.text == "order 7"


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_lossy_webp_stays_lossy_and_gains_from_each_quality(small, mode):
    image = small.convert(mode)
    if mode == "RGBA":
        image.putalpha(Image.radial_gradient("L").resize(image.size))
    sizes = []
    with open_image(BytesIO(save(image, "WEBP", xmp=XMP) + b"a download's leftovers")) as file:
        for quality in file.qualities[:2]:
            written = BytesIO()
            file.write(file.read(), written, quality)
            after = Image.open(written)
            assert (after.mode, after.info["xmp"]) == (mode, XMP) and distance(after, file.read()) < 2
            assert b"VP8 " in written.getvalue() and b"leftovers" not in written.getvalue()
            sizes.append(len(written.getvalue()))
    assert sizes[0] < sizes[1]
