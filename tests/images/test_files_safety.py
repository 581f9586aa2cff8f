"""Bad files are refused in a line, and nothing is lost or left half written."""

import os
import struct
import zlib
from contextlib import suppress
from io import BytesIO

import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin

from filmcam_hf.errors import EmbeddingError, ImageError, ImageTooLargeError, ImageTooSmallError
from filmcam_hf.files import decode_file, embed_file, remove_file
from filmcam_hf.images import quality
from filmcam_hf.images.files import open_image
from filmcam_hf.images.formats.base import ImageFileError, SignedFileError
from filmcam_hf.images.writing import OutputError, OutputExistsError, write_atomically

FORMATS = ["PNG", "JPEG", "WEBP", "AVIF", "TIFF", "HEIF"]
MANIFEST = b"\0\0\0\x26jumb\0\0\0\x1ejumdc2pa\0\x11\0\x10\x80\0\0\xaa\0\x38\x9b\x71\3c2pa\0"


@pytest.fixture
def encode(photo):
    def encoded(file_format, side=256, **options):
        if file_format == "HEIF":
            pytest.importorskip("pillow_heif").register_heif_opener()
        stream = BytesIO()
        photo.resize((side, side)).save(stream, file_format, **options)
        return stream.getvalue()

    return encoded


def read(source):
    with open_image(BytesIO(source) if isinstance(source, bytes) else source) as file:
        return file.read()


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("share", [0.01, 0.5, 0.98])
def test_a_truncated_file_is_refused(encode, file_format, share):
    content = encode(file_format)
    with pytest.raises(ImageFileError, match="truncated or damaged"):
        read(content[: int(share * len(content))])


@pytest.mark.parametrize("file_format", FORMATS)
def test_damaged_bytes_give_pixels_or_an_image_error(encode, file_format):
    content, random, refused = encode(file_format, 32), np.random.default_rng(0), 0
    for _ in range(60):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[random.integers(0, min(400, len(content)), 3)] = random.integers(0, 256, 3)
        try:
            assert read(damaged.tobytes()).ndim in (2, 3)
        except ImageError:
            refused += 1
    assert refused


@pytest.mark.parametrize(("content", "message"), [(b"", "empty"), (b"<html>404</html>", "not a PNG, JPEG")])
def test_what_is_not_an_image_is_named(content, message):
    with pytest.raises(ImageFileError, match=message):
        read(content)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(ImageFileError, match="No such file"):
        read(tmp_path / "absent.png")
    with pytest.raises(ImageFileError, match="not a regular file"):
        read(tmp_path)


def test_a_huge_image_is_refused_from_its_header_alone(encode):
    header = b"IHDR" + struct.pack(">IIBBBBB", 20000, 20000, 8, 2, 0, 0, 0)
    png = encode("PNG")[:12] + header + struct.pack(">I", zlib.crc32(header))
    jpeg = encode("JPEG").replace(b"\x08\1\0\1\0\3", struct.pack(">BHHB", 8, 20000, 20000, 3), 1)
    tiff = encode("TIFF")
    for tag in (256, 257):
        tiff = tiff.replace(struct.pack("<HHII", tag, 4, 1, 256), struct.pack("<HHII", tag, 4, 1, 20000))
    webp = encode("WEBP").replace(b"\x9d\1\x2a\0\1\0\1", b"\x9d\1\x2a" + struct.pack("<HH", 16000, 16000))
    avif = encode("AVIF").replace(
        b"ispe" + struct.pack(">4xII", 256, 256), b"ispe" + struct.pack(">4xII", 16000, 16000)
    )
    for content in (png, jpeg, tiff, webp, avif):
        with pytest.raises(ImageTooLargeError, match="150 megapixels"), open_image(BytesIO(content)):
            pass


@pytest.mark.parametrize("file_format", ["PNG", "WEBP", "AVIF", "TIFF", "HEIF", "GIF", "MPO"])
def test_several_frames_are_refused_for_marking_and_noted_when_decoding(encode, marker, key, tmp_path, file_format):
    source = BytesIO(encode(file_format, 128, save_all=True, append_images=[Image.new("RGB", (128, 128), "red")]))
    with pytest.raises(ImageFileError, match="2 frames or pages"):
        embed_file(marker, source, tmp_path / "out", key, "x")
    assert not list(tmp_path.iterdir())
    assert "first of 2" in decode_file(marker, source, key).notes[0]


def sign(encode, file_format):
    """A file with a manifest where the C2PA specification puts one."""
    if file_format == "PNG":
        chunks = PngImagePlugin.PngInfo()
        chunks.add(b"caBX", MANIFEST)
        return encode("PNG", pnginfo=chunks)
    if file_format == "JPEG":
        return encode("JPEG", extra=b"\xff\xeb" + struct.pack(">H2sHI", len(MANIFEST) + 10, b"JP", 1, 1) + MANIFEST)
    if file_format == "TIFF":
        return encode("TIFF", tiffinfo={52545: MANIFEST})
    if file_format == "WEBP":
        body = encode("WEBP", xmp=b"<x/>")[8:] + b"C2PA" + struct.pack("<I", len(MANIFEST)) + MANIFEST
        return b"RIFF" + struct.pack("<I", len(body)) + body
    box = b"uuid" + bytes.fromhex("d8fec3d61b0e483c92975828877ec481") + MANIFEST
    return encode(file_format) + struct.pack(">I", len(box) + 4) + box


@pytest.mark.parametrize("file_format", FORMATS)
def test_a_manifest_is_dropped_only_on_request(encode, marker, key, file_format):
    source, written = BytesIO(sign(encode, file_format)), BytesIO()
    with pytest.raises(SignedFileError, match="C2PA"):
        embed_file(marker, source, written, key, "x")
    with pytest.raises(SignedFileError):
        remove_file(marker, source, written, key)
    assert not written.getvalue()
    assert "C2PA" in embed_file(marker, source, written, key, "x", drop_c2pa=True).notes[-1]
    assert b"c2pa" not in written.getvalue()


def test_a_manifest_kept_elsewhere_counts_as_a_signature(encode, marker, key):
    source = BytesIO(encode("JPEG", xmp=b'<rdf:Description dcterms:provenance="manifest.c2pa"/>'))
    with pytest.raises(SignedFileError):
        embed_file(marker, source, BytesIO(), key, "x")


def test_a_small_image_is_refused(encode, marker, key):
    with pytest.raises(ImageTooSmallError):
        embed_file(marker, BytesIO(encode("PNG", 32)), BytesIO(), key, "x")


def test_quality_rises_until_the_payload_reads_back(encode, marker, key, tmp_path, monkeypatch):
    source = BytesIO(encode("JPEG"))
    monkeypatch.setitem(quality.LOSSY_QUALITY, "JPEG", 1)
    embed_file(marker, source, tmp_path / "kept.jpg", key, "x")
    assert marker.decode(Image.open(tmp_path / "kept.jpg"), key).text == "x"
    monkeypatch.setattr("filmcam_hf.images.formats.base.BEST_QUALITY", 2)
    with pytest.raises(EmbeddingError, match="does not read back"):
        embed_file(marker, source, tmp_path / "lost.jpg", key, "x")
    assert os.listdir(tmp_path) == ["kept.jpg"]


@pytest.mark.parametrize("file_format", ["JPEG", "WEBP", "AVIF", "HEIF"])
def test_the_mark_is_removed_from_a_lossy_file(encode, marker, key, file_format):
    marked, restored = BytesIO(), BytesIO()
    embed_file(marker, BytesIO(encode(file_format, 384)), marked, key, "x")
    remove_file(marker, marked, restored, key)
    image = Image.open(restored)
    assert (image.format, marker.decode(image, key).status) == (file_format, "none")


def test_a_webp_turns_lossless_as_a_last_resort_and_says_so(encode, marker, key, monkeypatch):
    source, written = encode("WEBP", xmp=b"<x/>"), BytesIO()
    monkeypatch.setitem(quality.LOSSY_QUALITY, "WEBP", 1)
    monkeypatch.setattr("filmcam_hf.images.formats.base.BEST_QUALITY", 2)
    (note,) = embed_file(marker, BytesIO(source), written, key, "x").notes
    assert "without loss" in note and Image.open(written).info["xmp"] == b"<x/>"
    assert np.array_equal(read(written.getvalue()), marker.embed(read(source), key, "x"))


@pytest.mark.parametrize("orientation", [2, 3, 6])
@pytest.mark.parametrize("marked_upright", [False, True])
def test_a_mark_under_an_exif_turn_is_removed(photo, marker, key, tmp_path, orientation, marked_upright):
    cover, exif = photo.crop((0, 0, 384, 256)), Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    if marked_upright:
        cover.save(tmp_path / "cover.png", exif=exif)
        embed_file(marker, tmp_path / "cover.png", tmp_path / "marked.png", key, "x")
    else:
        marker.embed(cover, key, "x").save(tmp_path / "marked.png", exif=exif)
    remove_file(marker, tmp_path / "marked.png", tmp_path / "restored.png", key)
    assert np.mean(np.asarray(Image.open(tmp_path / "restored.png")) == np.asarray(cover)) > 0.95


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "picture"
    path.write_bytes(b"old")
    with suppress(KeyboardInterrupt), write_atomically(path, overwrite=True) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert (path.read_bytes(), os.listdir(tmp_path)) == (b"old", ["picture"])


@pytest.mark.parametrize("hard_links", [True, False])
def test_a_file_that_appears_during_a_write_is_kept(tmp_path, monkeypatch, hard_links):
    def refuse(*_):
        raise PermissionError

    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    with write_atomically(tmp_path / "new") as stream:
        stream.write(b"mine")
    with pytest.raises(OutputExistsError), write_atomically(tmp_path / "raced"):
        (tmp_path / "raced").write_bytes(b"theirs")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"new": b"mine", "raced": b"theirs"}


def test_an_impossible_destination_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OutputError, match="Cannot write"), write_atomically(tmp_path / "file" / "picture"):
        pass
