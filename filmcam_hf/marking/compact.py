"""The three verbs for the default architecture."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..errors import EmbeddingError, MarkNotFoundError, RemovalError
from ..format import LABEL, polar
from ..format.frame import LEVELS, NONCE_BYTES, Frame, Payload
from ..format.maps import Variant, canvas_size, keyed_maps
from ..images.digest import pixel_digest
from ..images.resample import add_residual, to_canvas
from ..keys import Key
from ..models import FilmCamModel
from ..models.features import Features, analyse, plain_evidence
from ..reading.pilot import pilot_of
from ..reading.reader import Mark, Reader, read
from ..reading.refine import refine
from ..reading.result import DecodeResult
from ..reading.view import View
from . import strength as strengths
from .removal import adaptive_attempts, exact_attempts
from .residual import Carrier, Pattern, Spectra, cell_size, gain_for
from .traces import may_hold_mark

CLIP_CHUNK = 8  # frames marked at once, and sampled to choose a clip's strength
MAX_MARKS = 8  # under one key, that removal peels off one image


@dataclass(frozen=True)
class Covers:
    """A batch that is ready to mark."""

    pixels: Tensor
    features: Features
    gain: Tensor
    evidence: Tensor  # what a reader would see before marking
    choices: list[strengths.Choice]


def _nonce(image: Tensor, key: Key) -> bytes:
    return key.stream(NONCE_BYTES, LABEL, "nonce", pixel_digest(image))


def _stronger(frame: Frame) -> Frame:
    if frame.level == LEVELS - 1:
        raise EmbeddingError("The payload does not read back from this image at any strength.")
    return replace(frame, level=min(frame.level + 2, LEVELS - 1))


class CompactScheme:
    def __init__(self, model: FilmCamModel) -> None:
        self.embedder, self.extractor = model.embedder, model.extractor
        self.spectra = Spectra(self.embedder)
        # Removal needs the very embedder that marked, so the tag vouches for it.
        weights = (weight.cpu().numpy().astype("<f4") for _, weight in sorted(self.embedder.state_dict().items()))
        self.embedder_id = hashlib.sha256(b"".join(weight.tobytes() for weight in weights)).digest()

    def read(self, pixels: Tensor, keys: Sequence[Key]) -> list[Reader]:
        views = View.of_batch(self.extractor, pixels)
        return [read(view, keys, self.embedder_id, self.spectra.full) for view in views]

    def decode(self, pixels: Tensor, keys: Sequence[Key]) -> list[DecodeResult]:
        return [reader.result(len(keys)) for reader in self.read(pixels, keys)]

    def soft_symbols(self, pixels: Tensor, key: Key) -> tuple[np.ndarray, np.ndarray | None]:
        (reader,) = self.read(pixels, [key])
        if reader.soft is None:
            reader.read_direct(View.of_batch(self.extractor, pixels)[0], force=True)
        assert reader.soft is not None
        return reader.soft, polar.encode(reader.mark.sealed) if reader.mark else None

    def embed(self, pixels: Tensor, key: Key, payloads: Sequence[Payload], strength: str) -> Tensor:
        covers = self._prepare(pixels, key, strength)
        frames = [
            Frame(payload, _nonce(image, key), choice.level, choice.luma_only)
            for payload, image, choice in zip(payloads, covers.pixels, covers.choices, strict=True)
        ]
        marked = self._write(covers, slice(None), key, frames)
        for index, (frame, choice) in enumerate(zip(frames, covers.choices, strict=True)):
            one = slice(index, index + 1)
            while not self._holds(marked[one], choice, key, frame):
                frame = _stronger(frame)
                marked[one] = self._write(covers, one, key, [frame])
        return marked

    def embed_clip(self, pixels: Tensor, key: Key, payload: Payload, strength: str) -> Tensor:
        sample = self._prepare(pixels[:: -(-len(pixels) // CLIP_CHUNK)], key, strength)
        level, luma_only = max(c.level for c in sample.choices), all(c.luma_only for c in sample.choices)
        frame = Frame(payload, _nonce(sample.pixels[0], key), level, luma_only)
        marked = torch.empty_like(pixels)
        while True:
            pattern = Pattern.of(key, frame.seal(key, self.embedder_id))
            shift = pattern.best_shift(sample.evidence[0], sample.gain[0], self.spectra)
            for source, target in zip(pixels.split(CLIP_CHUNK), marked.split(CLIP_CHUNK), strict=True):
                covers = self._prepare(source, key, strength)
                target[:] = self._write(covers, slice(None), key, [frame] * len(source), shift)
                checks = zip(target.split(1), covers.choices, strict=True)
                if not all(self._holds(image, choice, key, frame) for image, choice in checks):
                    break
            else:
                return marked
            frame = _stronger(frame)  # for the whole clip: one frame that differed would flicker

    def _prepare(self, pixels: Tensor, key: Key, strength: str) -> Covers:
        offset, size = strengths.preset_offset(strength), canvas_size(*pixels.shape[1:3])
        features = analyse(to_canvas(pixels, size))
        evidence = plain_evidence(features)
        pilot = pilot_of(keyed_maps(key), self.spectra.full)
        used = [may_hold_mark(plane, pilot) for plane in evidence[..., : size[0], : size[1]].cpu()]
        if any(used):
            images = zip(pixels.split(1), used, strict=True)
            pixels = torch.cat([self._cleared(image, key) if marked else image for image, marked in images])
            features = analyse(to_canvas(pixels, size))
            evidence = plain_evidence(features)
        gain = self.embedder(features, cell_size(pixels))
        choices = strengths.choose(pixels, features, gain, cell_size(pixels), offset)
        choices = [replace(choice, safe=choice.safe and not old) for choice, old in zip(choices, used, strict=True)]
        return Covers(pixels, features, gain, evidence, choices)

    def _write(
        self, covers: Covers, images: slice, key: Key, frames: Sequence[Frame], shift: tuple[int, int] | None = None
    ) -> Tensor:
        pixels, features = covers.pixels[images], covers.features[images]
        gain = gain_for(frames, covers.gain[images], features)
        made = {frame: Pattern.of(key, frame.seal(key, self.embedder_id)) for frame in set(frames)}
        patterns = [made[frame] for frame in frames]
        shifts = [
            shift or pattern.best_shift(evidence, own_gain, self.spectra)
            for pattern, evidence, own_gain in zip(patterns, covers.evidence[images], gain, strict=True)
        ]
        carrier = Carrier(patterns, shifts, canvas_size(*pixels.shape[1:3]), pixels.device)
        return add_residual(pixels, carrier.residual(features, gain, self.spectra))

    def _holds(self, pixels: Tensor, choice: strengths.Choice, key: Key, frame: Frame) -> bool:
        """Where there is any doubt, read the mark back. The quick network alone leaves a margin for edits."""
        if choice.safe and frame.level >= choice.level:
            return True
        reader = Reader(key, self.embedder_id, self.spectra.full)
        found = reader.read_direct(View.of_batch(self.extractor, pixels)[0])
        return found and reader.mark is not None and reader.mark.frame == frame

    def _cleared(self, pixels: Tensor, key: Key) -> Tensor:
        """Without its older mark. One too damaged to remove stays, and the new one must then be read over it."""
        try:
            return self.remove(pixels, key)
        except (MarkNotFoundError, RemovalError):
            return pixels

    def remove(self, pixels: Tensor, key: Key) -> Tensor:
        readers = self.read(pixels, [key])
        for index, reader in enumerate(readers):
            if not reader.settled:
                which = f"Image {index} of the batch" if len(pixels) > 1 else "The image"
                raise MarkNotFoundError(
                    f"{which} has no verified mark under this key (status: {reader.result().status})."
                )
        restored = [self._peel(image, reader) for image, reader in zip(pixels.split(1), readers, strict=True)]
        return restored[0] if len(restored) == 1 else torch.cat(restored)

    def _peel(self, pixels: Tensor, reader: Reader) -> Tensor:
        """Take off marks until a full decode finds nothing."""
        key = reader.key
        for _ in range(MAX_MARKS):
            mark = reader.mark
            assert mark is not None
            for attempt in self._attempts(pixels, key, mark):
                (reader,) = self.read(attempt, [key])
                if reader.result().status == "none":
                    return attempt
                if reader.mark is not None and reader.mark.sealed != mark.sealed:
                    pixels = attempt
                    break
            else:
                break
        raise RemovalError("The mark was read, but it could not be removed from this copy without a detectable trace.")

    def _attempts(self, pixels: Tensor, key: Key, mark: Mark) -> Iterator[Tensor]:
        pattern = Pattern.of(key, mark.sealed)
        if mark.geometry.homography is None and mark.view.pixels.shape == pixels.shape:
            yield from exact_attempts(self.embedder, self.spectra, pattern, mark)
        if mark.geometry.homography is not None:  # an alignment that is close enough to read can be too rough here
            pilot, line_set = pilot_of(keyed_maps(key), self.spectra.full), Variant.of(key, mark.sealed).line_set
            evidence = mark.view.careful(mark.geometry.location.zoom)
            lock = pilot.lock(mark.geometry.to_plane(evidence), line_set)
            geometry, _, lock = refine(mark.geometry, evidence, pilot, line_set, lock)
            mark = replace(mark, geometry=geometry, lock=lock)
        yield from adaptive_attempts(self.embedder, self.spectra, pattern, mark, pixels)
