"""What the buttons do. A visitor's key lives for the length of one call."""

from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageOps

from ..errors import InvalidKeyError
from ..evaluation import edits
from ..evaluation.metrics import psnr
from ..files import decode_file, embed_file, remove_file
from ..keyring import Keyring, parse_tenants, tenant_name
from ..keys import Key
from ..pipelines import attach
from ..reading.result import DecodeResult, Location
from ..watermarker import Watermarker
from ..wording import MEANINGS, describe_payload, result_fields
from .blocks import offer
from .pictures import amplify_residual, make_lossless, outline_mark, preview, read_upload, to_image, to_png

MAX_KEYS = 32  # each costs a search when no mark is found
EXAMPLE_PAYLOAD = "order 1842"
Comparison = tuple[str, str, tuple[str, str], str]  # file, verdict, before and after, residual


def _parse_key(text: str | None, tenant: str | None = None) -> Key:
    if not (text or "").strip():
        raise InvalidKeyError("Paste a key, or press “New key”.")
    key = Key.parse(text or "", "The key")
    name = tenant_name(tenant or "")
    return key.derive(name) if name else key


def _show(image: Image.Image) -> str:
    return offer(to_png(preview(image)), "preview.png")


def _lines(first: str, notes: Iterable[str]) -> str:
    return "\n".join([first, *(f"Note: {note}." for note in notes)])


def _verdict(result: DecodeResult) -> str:
    if result.status == "verified":
        return f"Marked. Payload: {describe_payload(result)}"
    return f"{'Marked' if result else 'Not marked'}: {MEANINGS[result.status]}."


def _describe_location(location: Location) -> str:
    mirrored = ", mirrored" if location.mirrored else ""
    return (
        f"Found turned by {location.rotation:z.1f}°, at {location.zoom:.2f} times the scale{mirrored}: the green frame."
    )


def _compare(source: BytesIO, written: BytesIO, name: str, headline: str, notes: Iterable[str]) -> Comparison:
    before, after = to_image(source), to_image(written)
    decibels = psnr(before.convert("RGB"), after.convert("RGB"))
    verdict = f"{headline}\nPSNR against the upload: {decibels:.1f} dB."
    residual = amplify_residual(before, after)
    return offer(written, name), _lines(verdict, notes), (_show(before), _show(after)), _show(residual)


def new_key() -> str:
    return Key.generate().reveal()


class Workbench:
    """For visitors who bring their own keys."""

    def __init__(self, marker: Watermarker) -> None:
        self._marker = marker

    def mark(self, image: str, key: str, payload: str, strength: str, tenant: str) -> Comparison:
        """Mark a picture. Returns a lossless file, a verdict, the picture before and after, and the residual."""
        secret, written = _parse_key(key, tenant), BytesIO()
        source, suffix, notes = make_lossless(read_upload(image))
        report = embed_file(self._marker, source, written, secret, payload or None, strength=strength, drop_c2pa=True)
        name = f"{Path(image).stem}-marked{suffix}"
        return _compare(source, written, name, _verdict(report.result), [*notes, *report.notes])

    def mark_example(self, image: str, key: str) -> str:
        """Examples are marked on demand with the visitor's key, so that choosing one never replaces that key."""
        return self.mark(image, key, EXAMPLE_PAYLOAD, "default", "")[0]

    def decode(self, image: str, key: str, more_keys: str, tenants: str) -> tuple[str, dict[str, Any]]:
        """Look for the mark of any of the keys, or of their tenants' keys. Returns a verdict and its details."""
        texts = [key, *(line for line in (more_keys or "").splitlines() if line.partition("#")[0].strip())]
        names = parse_tenants(tenants or "")
        if len(texts) * (len(names) + 1) > MAX_KEYS:
            raise InvalidKeyError(f"The demo tries up to {MAX_KEYS} keys, counting tenants. Use the filmcam command.")
        keyring = Keyring({f"key {number}": _parse_key(text) for number, text in enumerate(texts, 1)}, names)
        report = decode_file(self._marker, read_upload(image), keyring.keys)
        result, verdict = report.result, _verdict(report.result)
        name = keyring.name(result.key_fingerprint)
        if name and len(keyring.keys) > 1:
            verdict += f"\nFound with {name} (fingerprint {result.key_fingerprint})."
        return _lines(verdict, report.notes), {"status": result.status, **result_fields(result, name)}

    def remove(self, image: str, key: str, tenant: str) -> Comparison:
        """Remove the key's mark. Returns a lossless file, a verdict, the picture before and after, and the change."""
        secret, written = _parse_key(key, tenant), BytesIO()
        source, suffix, notes = make_lossless(read_upload(image))
        report = remove_file(self._marker, source, written, secret, drop_c2pa=True)
        name = f"{Path(image).stem.removesuffix('-marked')}-restored{suffix}"
        return _compare(source, written, name, "Removed. This key now finds nothing.", [*notes, *report.notes])

    def edit(
        self, image: str, key: str, quality: float, area: float, degrees: float, noise: float, tenant: str
    ) -> tuple[str, str]:
        """Turn, crop, add noise to and compress a marked picture, then decode it. Returns a verdict and the copy."""
        secret, edited = _parse_key(key, tenant), to_image(read_upload(image)).convert("RGB")
        edited = ImageOps.crop(edits.rotate(edited, degrees), _margins(edited.size, area / 100))
        if noise:
            edited = edits.add_noise(edited, noise / 100)
        if quality < 100:
            edited = edits.compress(edited, "JPEG", int(quality))
        result = self._marker.decode(edited, secret)
        found = [_describe_location(result.location)] if result and result.location else []
        return "\n".join([_verdict(result), *found]), _show(outline_mark(edited, result.location if result else None))


def _margins(size: tuple[int, int], area: float) -> tuple[int, int]:
    """Of a crop about the centre, where the outline is drawn."""
    return int(size[0] * (1 - area**0.5) / 2), int(size[1] * (1 - area**0.5) / 2)


class Studio:
    """Generates with an attached pipeline, under each visitor's key."""

    def __init__(self, marker: Watermarker, pipeline: Any) -> None:
        # Every call brings its own key, so nobody ever knows this one.
        self._marker, self._pipeline = marker, attach(pipeline, Key.generate(), marker=marker)

    def generate(self, prompt: str, key: str, payload: str, steps: float, seed: float) -> tuple[str, str, str]:
        """Generate a marked picture. Returns a PNG, the verdict on it, and a preview."""
        secret = _parse_key(key)
        image = self._pipeline(
            prompt=prompt or "",
            num_inference_steps=int(steps),
            generator=torch.Generator().manual_seed(int(seed or 0)),
            watermark_key=secret,
            watermark_payload=payload or None,
        ).images[0]
        verdict = _verdict(self._marker.decode(image, secret))
        return offer(to_png(image), "generated.png"), verdict, _show(image)


class Verifier:
    """For the public, with the operator's keys. It says yes or no: anything finer would guide an attacker's edits."""

    def __init__(self, marker: Watermarker, keys: list[Key], show_payloads: bool) -> None:
        self._marker, self._keys, self._show_payloads = marker, keys, show_payloads

    def verify(self, image: str) -> str:
        """Say whether a picture has this service's mark."""
        report = decode_file(self._marker, read_upload(image), self._keys)
        verdict = "Marked: this picture carries this service's mark." if report.result else "Not marked: no mark found."
        if self._show_payloads and report.result.payload is not None:
            verdict += f"\nPayload: {describe_payload(report.result)}"
        return _lines(verdict, report.notes)
