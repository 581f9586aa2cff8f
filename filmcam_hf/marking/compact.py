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
from ..format.maps import TILE, Placement, canvas_size, keyed_maps
from ..images.digest import pixel_digest
from ..images.resample import add_residual, to_canvas
from ..keys import Key
from ..models import FilmCamModel
from ..models.features import Features, analyse
from ..reading.pilot import Pilot
from ..reading.reader import HOPELESS, Mark, Reader, read
from ..reading.result import DecodeResult
from ..reading.view import View
from . import strength as strengths
from .removal import adaptive_attempts, exact_attempts
from .residual import Carrier, Spectra, cell_size

CLIP_CHUNK = 8  # frames marked at once, and sampled to choose a clip's strength
MAX_MARKS = 8  # under one key, that removal peels off one image


@dataclass(frozen=True)
class Covers:
    """A batch that is ready to mark, with one entry for each image in the lists."""

    pixels: Tensor
    features: Features
    gain: Tensor
    greys: list[bool]
    snrs: list[float]
    levels: list[int]
    used: list[bool]  # showed this key's pilot, and may keep a trace of it


def _nonce(image: Tensor, key: Key) -> bytes:
    return key.stream(NONCE_BYTES, LABEL, "nonce", pixel_digest(image))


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
        nonces = [_nonce(image, key) for image in covers.pixels]
        fields = zip(payloads, nonces, covers.levels, covers.greys, strict=True)
        return self._write_checked(covers, key, [Frame(*each) for each in fields])

    def embed_clip(self, pixels: Tensor, key: Key, payload: Payload, strength: str) -> Tensor:
        sample = self._prepare(pixels[:: -(-len(pixels) // CLIP_CHUNK)], key, strength)
        frame = Frame(payload, _nonce(sample.pixels[0], key), max(sample.levels), all(sample.greys))
        marked = torch.empty_like(pixels)
        for source, target in zip(pixels.split(CLIP_CHUNK), marked.split(CLIP_CHUNK), strict=True):
            target[:] = self._write_checked(self._prepare(source, key, strength), key, [frame] * len(source))
        return marked

    def _prepare(self, pixels: Tensor, key: Key, strength: str) -> Covers:
        offset, size = strengths.preset_offset(strength), canvas_size(*pixels.shape[1:3])
        features = analyse(to_canvas(pixels, size))
        used = self._shows_pilot(features, size, key)
        if any(used):
            images = zip(pixels.split(1), used, strict=True)
            pixels = torch.cat([self._cleared(image, key) if marked else image for image, marked in images])
            features = analyse(to_canvas(pixels, size))
        gain, greys = self.embedder(features, cell_size(pixels)), strengths.is_grey(features)
        snrs = strengths.expected_snr(features, gain, greys)
        levels = [strengths.choose_level(snr, cell_size(pixels), offset) for snr in snrs]
        return Covers(pixels, features, gain, greys, snrs, levels, used)

    def _write_checked(self, covers: Covers, key: Key, frames: Sequence[Frame]) -> Tensor:
        """Mark a batch. Where there is any doubt, read the mark back, and strengthen it until it reads."""
        marked = self._write(covers.pixels, key, frames, covers.features, covers.gain)
        for index, frame in enumerate(frames):
            one = slice(index, index + 1)
            if covers.used[index] or not strengths.is_safe(covers.snrs[index], frame.level):
                while not self._reads_back(marked[one], key, frame):
                    if frame.level == LEVELS - 1:
                        raise EmbeddingError("The payload does not read back from this image at any strength.")
                    frame = replace(frame, level=min(frame.level + 2, LEVELS - 1))
                    marked[one] = self._write(covers.pixels[one], key, [frame], covers.features[one], covers.gain[one])
        return marked

    def _write(self, pixels: Tensor, key: Key, frames: Sequence[Frame], features: Features, gain: Tensor) -> Tensor:
        carrier = Carrier(key, frames, self.embedder_id, canvas_size(*pixels.shape[1:3]), pixels.device)
        return add_residual(pixels, carrier.residual(features, gain, self.spectra))

    def _reads_back(self, pixels: Tensor, key: Key, frame: Frame) -> bool:
        """By the quick network and the plain decoder, which leaves a margin for edits."""
        reader = Reader(key, self.embedder_id, self.spectra.full)
        found = reader.read_direct(View.of_batch(self.extractor, pixels)[0])
        return found and reader.mark is not None and reader.mark.frame == frame

    def _shows_pilot(self, features: Features, size: tuple[int, int], key: Key) -> list[bool]:
        """Whether each image may already have this key's mark, judged without a network."""
        pilot = Pilot(keyed_maps(key), self.spectra.full(TILE, TILE))
        trust = (features.energy + 1).reciprocal().repeat_interleave(2, dim=3)
        evidence = (features.detail.unflatten(2, (-1, 2)) * trust[:, :, :, None]).flatten(2, 3)
        return [pilot.lock(plane).score > HOPELESS for plane in evidence[..., : size[0], : size[1]].cpu()]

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
        shift = Placement.of(key, mark.sealed).shift
        moved = max(abs((found - laid + 0.5) % TILE - 0.5) for found, laid in zip(mark.lock.shift, shift, strict=True))
        same_colours = pixels.shape[3] == 3 or mark.frame.luma_only
        if mark.geometry.homography is None and mark.view.pixels.shape == pixels.shape and moved < 0.5 and same_colours:
            carrier = Carrier(key, [mark.frame], self.embedder_id, mark.view.size, pixels.device)
            yield from exact_attempts(self.embedder, self.spectra, carrier, mark)
        yield from adaptive_attempts(self.embedder, self.spectra, key, mark, pixels)
