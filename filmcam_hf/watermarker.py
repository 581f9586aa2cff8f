"""The facade: embed, decode and remove, for any kind of image."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar, overload
from uuid import UUID

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from transformers import PreTrainedModel

from .errors import ImageError, InvalidKeyError, MarkNotFoundError, PayloadError
from .format import LABEL
from .format.frame import PayloadLike, pack_payload
from .images.convert import ImageLike, Pictures, to_pictures
from .images.digest import pixel_digest
from .images.limits import check_markable, is_readable
from .keys import Key, require_key
from .marking.scheme import Scheme, scheme_for
from .models.loading import load_model
from .reading.result import DecodeResult

Images = TypeVar("Images", bound=ImageLike | Sequence[ImageLike])
# Images taken at once. A CPU is quickest on what fits its cache, and a GPU on few, large launches.
CPU_BATCH, GPU_BATCH = 1, 32


@contextmanager
def _exact(device: torch.device) -> Iterator[None]:
    """No gradients, and none of the caller's autocast: removal needs the embedder in float32."""
    with torch.no_grad(), torch.autocast(device.type, enabled=False):
        yield


def _parts(images: ImageLike | Sequence[ImageLike]) -> list[Pictures]:
    return [to_pictures(part) for part in images] if isinstance(images, list | tuple) else [to_pictures(images)]  # type: ignore[arg-type]


def _like(images: Any, parts: list[Pictures], pixels: list[Tensor]) -> Any:
    rebuilt = [part.rebuild(each) for part, each in zip(parts, pixels, strict=True)]
    return tuple(rebuilt) if isinstance(images, tuple) else rebuilt if isinstance(images, list) else rebuilt[0]


def _join(chunks: list[Tensor]) -> Tensor:
    return chunks[0] if len(chunks) == 1 else torch.cat(chunks)


def _picture_id(image: Tensor, key: Key) -> UUID:
    return UUID(bytes=key.stream(16, LABEL, "picture id", pixel_digest(image)), version=4)


class Watermarker:
    """Writes, reads and removes marks. It holds no key, and can be shared between threads.

    Each verb takes a PIL image, an array (channels last), a tensor (channels first), a batch, or a list of them.
    Floats lie in [0, 1]. Inputs are never modified, and a tensor on a GPU is worked on there.
    """

    def __init__(self, model: PreTrainedModel) -> None:
        # glibc keeps freed memory for reuse up to the size of the largest block that it has freed. Without this one,
        # which is never touched, page faults take a third of every call.
        np.empty(31 * 2**20, np.uint8)
        self.model = model.float().eval().requires_grad_(False)
        self._schemes = {self.model.device: scheme_for(self.model)}

    @classmethod
    def from_pretrained(
        cls,
        source: str | os.PathLike[str] | None = None,
        *,
        device: str | torch.device | None = None,
        **hub_options: Any,
    ) -> "Watermarker":
        """Load the shipped weights, a folder, or a Hub id with options such as ``revision`` and ``token``."""
        model = load_model(source, **hub_options)
        return cls(model if device is None else model.to(device))

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        self.model.save_pretrained(folder)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        return self.model.push_to_hub(repo_id, **options)

    def to(self, device: str | torch.device) -> "Watermarker":
        """Work on ``device`` for PIL images, arrays and CPU tensors."""
        self.model = copy.deepcopy(self.model).to(device)
        self._schemes[self.model.device] = scheme_for(self.model)
        return self

    def __reduce__(self) -> tuple[type["Watermarker"], tuple[PreTrainedModel]]:
        return type(self), (self.model,)

    def _run(self, pixels: Tensor, verb: Callable[[Scheme, Tensor], Any], whole: bool = False) -> list[Any]:
        """Apply ``verb`` to a batch, a chunk at a time, on the device that suits it."""
        device = self.model.device if pixels.is_cpu else pixels.device
        if device not in self._schemes:
            self._schemes[device] = scheme_for(copy.deepcopy(self.model).to(device))
        chunks = pixels.split(len(pixels) if whole else CPU_BATCH if device.type == "cpu" else GPU_BATCH)
        with _exact(device):
            return [verb(self._schemes[device], chunk.to(device)) for chunk in chunks]

    def picture_id(self, image: ImageLike, key: Key) -> UUID:
        """The default payload: an id that follows from the key and the unmarked picture."""
        pixels = to_pictures(image).pixels
        if len(pixels) != 1:
            raise ImageError(f"picture_id takes one image, not a batch of {len(pixels)}.")
        return _picture_id(pixels[0], require_key(key))

    def embed(
        self,
        images: Images,
        key: Key,
        payload: PayloadLike | Sequence[PayloadLike] | None = None,
        *,
        strength: str = "default",
    ) -> Images:
        """Mark images with up to 32 bytes, replacing any older mark of this key.

        ``payload`` is one for all, a list with one for each image, or ``None`` for each image's `picture_id`.
        ``strength`` is ``"subtle"``, ``"default"`` or ``"robust"``.
        """
        require_key(key)
        parts = self._markable(images)
        count = sum(len(part.pixels) for part in parts)
        if payload is None:
            payload = [_picture_id(image, key) for part in parts for image in part.pixels]
        given: Sequence[Any] = payload if isinstance(payload, list | tuple) else [payload] * count
        if len(given) != count:
            raise PayloadError(f"There are {len(given)} payloads for {count} images. Give one, or one for each.")
        waiting = iter([pack_payload(each) for each in given])

        def write(scheme: Scheme, chunk: Tensor) -> Tensor:
            return scheme.embed(chunk, key, [next(waiting) for _ in chunk], strength)

        return _like(images, parts, [_join(self._run(part.pixels, write)) for part in parts])

    def embed_clip(
        self, frames: Images, key: Key, payload: PayloadLike | None = None, *, strength: str = "default"
    ) -> Images:
        """Mark the frames of one video with the same pattern and strength, so that the mark does not flicker."""
        require_key(key)
        parts = self._markable(frames)
        if len({(part.pixels.shape[1:], part.pixels.dtype) for part in parts}) != 1:
            raise ImageError("A clip needs at least one frame, and all of one size and type.")
        pixels = _join([part.pixels for part in parts])
        packed = pack_payload(_picture_id(pixels[0], key) if payload is None else payload)
        (marked,) = self._run(pixels, lambda scheme, clip: scheme.embed_clip(clip, key, packed, strength), whole=True)
        return _like(frames, parts, list(marked.split([len(part.pixels) for part in parts])))

    @staticmethod
    def _markable(images: ImageLike | Sequence[ImageLike]) -> list[Pictures]:
        parts = _parts(images)
        for part in parts:
            check_markable(part.pixels.shape[2], part.pixels.shape[1])
        return parts

    @overload
    def decode(self, images: Image.Image, key: Key | Iterable[Key]) -> DecodeResult: ...
    @overload
    def decode(self, images: Sequence[ImageLike], key: Key | Iterable[Key]) -> list[DecodeResult]: ...
    @overload
    def decode(self, images: np.ndarray | Tensor, key: Key | Iterable[Key]) -> Any: ...

    def decode(self, images: Any, key: Key | Iterable[Key]) -> DecodeResult | list[DecodeResult]:
        """Look for the mark of a key, or of any of several. A batch or a list gives a list of results."""
        several = isinstance(key, Iterable) and not isinstance(key, str | bytes)
        keys = [require_key(each) for each in (key if several else [key])]  # type: ignore[union-attr]
        if not keys:
            raise InvalidKeyError("The list of keys is empty.")
        parts, results = _parts(images), []
        for part in parts:
            if is_readable(part.pixels.shape[2], part.pixels.shape[1]):
                for found in self._run(part.pixels, lambda scheme, chunk: scheme.decode(chunk, keys)):
                    results += found
            else:
                results += [DecodeResult()] * len(part.pixels)
        return results if isinstance(images, list | tuple) or parts[0].batched else results[0]

    def remove(self, images: Images, key: Key) -> Images:
        """Take this key's mark out. It raises if the mark does not verify, or if a trace would stay detectable."""
        require_key(key)
        parts = _parts(images)
        if not all(is_readable(part.pixels.shape[2], part.pixels.shape[1]) for part in parts):
            raise MarkNotFoundError("The image is too small or narrow to hold a mark.")
        restored = [_join(self._run(part.pixels, lambda scheme, chunk: scheme.remove(chunk, key))) for part in parts]
        return _like(images, parts, restored)

    def soft_symbols(self, image: ImageLike, key: Key) -> tuple[np.ndarray, np.ndarray | None]:
        """For measuring: one image's raw symbols, and the true ones (+1, -1) if its frame authenticates."""
        require_key(key)
        return self._run(to_pictures(image).pixels[:1], lambda scheme, chunk: scheme.soft_symbols(chunk, key))[0]
