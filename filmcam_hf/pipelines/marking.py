"""The key, payload and callback with which a pipeline's pictures are marked."""

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from ..errors import OptionError, PayloadError
from ..format.frame import PayloadLike, pack_payload
from ..keys import Key, require_key
from ..marking.strength import preset_offset
from ..watermarker import Watermarker
from .layouts import Item, is_black

PayloadSource = PayloadLike | Sequence[PayloadLike] | Callable[[], PayloadLike] | Callable[[int], PayloadLike] | None
OnMark = Callable[[PayloadLike, int], object]


def _accepts(function: Callable[..., Any], count: int) -> bool:
    """Whether calling it with ``count`` arguments would run it. Nothing would await an async function."""
    if inspect.iscoroutinefunction(function):
        return False
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # a built-in function with no signature
        pass
    return True


@dataclass(frozen=True)
class Marking:
    """Checked when made, so that a bad option fails before the generation and not after it."""

    marker: Watermarker = field(repr=False)
    key: Key
    payload: PayloadSource = field(repr=False)
    strength: str
    on_mark: OnMark | None

    def __post_init__(self) -> None:
        require_key(self.key)
        preset_offset(self.strength)
        if not isinstance(self.marker, Watermarker):
            raise OptionError(f"The marker must be a Watermarker, not {type(self.marker).__name__}.")
        if callable(self.payload):
            if not (_accepts(self.payload, 0) or _accepts(self.payload, 1)):
                raise PayloadError("A payload function must take no argument or the batch index, and not be async.")
        elif self.payload is not None:
            for payload in self.payload if isinstance(self.payload, list | tuple) else [self.payload]:
                pack_payload(payload)  # type: ignore[arg-type]
        if self.on_mark is not None and not _accepts(self.on_mark, 2):
            raise OptionError("on_mark must be a function of (payload, index), and not async.")

    @classmethod
    def of(
        cls, key: Key, payload: PayloadSource, marker: Watermarker | None, strength: str, on_mark: OnMark | None
    ) -> "Marking":
        return cls(Watermarker.from_pretrained() if marker is None else marker, key, payload, strength, on_mark)

    def __deepcopy__(self, memo: object) -> "Marking":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickle as ``None``: the key stays behind, and so does a payload that may be secret."""
        return type(None), ()

    def _payload_for(self, item: Item, index: int) -> PayloadLike:
        source: Any = self.payload
        if source is None:
            # A clip's first and last frames are often given by the caller, and then shared by many clips.
            picture = item.pixels[len(item.pixels) // 2] if item.is_clip else item.pixels
            return self.marker.picture_id(picture, self.key)
        if isinstance(source, list | tuple):
            return source[index]
        payload = (source() if _accepts(source, 0) else source(index)) if callable(source) else source
        pack_payload(payload)  # to `embed`, a None would mean the default payload
        return payload

    def apply(self, items: list[Item], flagged: Collection[int] = ()) -> list[Any]:
        """Mark every item, but for those that a safety checker has ``flagged`` and blackened."""
        if isinstance(self.payload, list | tuple) and len(self.payload) != len(items):
            raise PayloadError(f"There are {len(self.payload)} payloads for {len(items)} pictures or clips.")
        results = [item.pixels for item in items]
        payloads = {
            index: self._payload_for(item, index)
            for index, item in enumerate(items)
            if not (index in flagged and not item.is_clip and is_black(item.pixels))
        }
        for index, payload in payloads.items():
            embed = self.marker.embed_clip if items[index].is_clip else self.marker.embed
            results[index] = embed(results[index], self.key, payload, strength=self.strength)
        # Only now, so that the operator's records hold no picture from a batch that failed.
        if self.on_mark is not None:
            for index, payload in payloads.items():
                self.on_mark(payload, index)
        return results


def to_unit_range(pixels: Tensor) -> Tensor:
    """From a decoder's [-1, 1], which it can overshoot. In float32, so that the way back loses nothing."""
    return pixels.float().mul(0.5).add_(0.5).clamp_(0, 1)


def to_signed_range(pixels: Tensor, like: Tensor) -> Tensor:
    return pixels.mul(2).sub_(1).to(like.dtype)
