"""A decoder for unedited pictures, written from docs/format.md. It imports nothing of the package."""

import hashlib
import hmac
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file
from scipy.ndimage import gaussian_filter

ROOT = Path(__file__).parents[2]
GOLDEN, LABEL = ROOT / "tests/golden", b"filmcam format 1"


def stream(key, length, *labels):
    message = b"".join(len(label).to_bytes(4) + label for label in labels)
    return hashlib.shake_256(hmac.digest(key, message, "sha256")).digest(length)


def folded_evidence(image):
    ratio = (image.width / image.height) ** 0.5
    size = round(256 * ratio), round(256 / ratio)
    rgb = np.array([band.convert("F").resize(size, Image.Resampling.BICUBIC) for band in image.convert("RGB").split()])
    axes = np.array([[1, 1, 1], [1, -1, 0], [1, 1, -2]]) / np.sqrt([[3], [2], [6]])
    colours = np.tensordot(axes, rgb, 1)
    detail = colours - gaussian_filter(colours, 1, axes=(1, 2))
    evidence = detail / (gaussian_filter(detail**2, 1, axes=(1, 2)) + 2)
    padded = np.pad(evidence, ((0, 0), (0, -size[1] % 256), (0, -size[0] % 256)))
    return padded.reshape(3, -1, 256, padded.shape[2] // 256, 256).sum((1, 3))


def soft_symbols(evidence, key):
    seed = stream(key, 32, LABEL, b"maps")
    words = np.frombuffer(stream(seed, 393216, b"chips"), "<u2").reshape(3, 256, 256).astype(int)
    phases = 1j ** (np.frombuffer(stream(seed, 131072, b"phases"), np.uint8).reshape(2, 256, 256) % 4)
    phases[0, :, 0] = phases[0, :, 128:] = 0
    luma, chroma = np.fft.ifft2(phases * np.sqrt([[[4]], [[2]]]), norm="ortho")
    beta = np.array([luma.real, chroma.real, chroma.imag])
    match = np.fft.ifft2(np.fft.fft2(evidence) * np.fft.fft2(beta).conj()).real.sum(0)
    y, x = np.unravel_index(match.argmax(), match.shape)
    chips = np.roll(evidence, (-y, -x), (1, 2)) * (1 - 2 * (words >> 15))
    return np.bincount((words % 2048).ravel(), chips.ravel())


def cancel_successively(soft, free):
    """The input bits, and the codeword that they give."""
    if len(soft) == 1:
        bit = free & (soft < 0)
        return bit, bit
    (a, b), (first, second) = np.split(soft, 2), np.split(free, 2)
    left_bits, left = cancel_successively(np.sign(a * b) * np.minimum(abs(a), abs(b)), first)
    right_bits, right = cancel_successively(b + np.where(left, -a, a), second)
    return np.concatenate([left_bits, right_bits]), np.concatenate([left ^ right, right])


def read(image, key):
    weights = sorted(load_file(ROOT / "filmcam_hf/weights/model.safetensors").items())
    embedder = b"".join(value.astype("<f4").tobytes() for name, value in weights if name.startswith("embedder."))
    values = [13 << 124]
    for _ in range(11):
        values = [each for z in values for each in (2 * z - (z * z >> 128), z * z >> 128)]
    ranking = sorted(range(2048), key=lambda position: (values[position], -position))
    soft = soft_symbols(folded_evidence(image), key)
    for size in (18, 26, 42):
        free = np.isin(np.arange(2048), ranking[: 8 * size])
        sealed = np.packbits(cancel_successively(soft, free)[0][free]).tobytes()
        tag = sealed[:6]
        mask = stream(key, size - 6, LABEL, b"mask", bytes([size - 6]), tag)
        body = bytes(a ^ b for a, b in zip(sealed[6:], mask, strict=True))
        if tag == stream(key, 6, LABEL, b"tag", hashlib.sha256(embedder).digest(), body):
            return body[0] >> 6, body[4 : 4 + body[-1]] if body[0] & 32 else body[4:]
    return None


@pytest.mark.parametrize(
    ("name", "kind", "payload"), [("text.png", 1, "注文 1842".encode()), ("bytes.png", 0, bytes(range(32)))]
)
def test_the_specification_is_enough_to_read_a_mark(name, kind, payload):
    key = bytes.fromhex((GOLDEN / "key.txt").read_text().split("-")[-2])
    assert read(Image.open(GOLDEN / name), key) == (kind, payload)
    assert read(Image.open(GOLDEN / name), key[::-1]) is None
