"""`attach` and `detach`.

The mark goes on what ``__call__`` returns, since pipelines paste over, crop and check pictures after their image
processor has run. Python looks ``__call__`` up on the class, so the pipeline gets a subclass. That has the same
name, which is what ``save_pretrained`` and the auto pipelines go by.
"""

import functools
import threading
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakSet

from torch import nn

from ..keys import Key
from ..watermarker import Watermarker
from . import calls, catalogue, guard, preflight
from .errors import UnmarkedDecodeError
from .marking import Marking, OnMark, PayloadSource

Pipeline = TypeVar("Pipeline")

_MARKING = "_filmcam_marking"
_OTHER_MARKS = {"StableDiffusionXLWatermarker", "FilmCamPostProcessor"}

# Every attached pipeline, with the components guarded for it, among them any that it has since replaced.
_attached: WeakKeyDictionary[Any, WeakSet[nn.Module]] = WeakKeyDictionary()
_lock = threading.RLock()


class _Attached:
    """Stands before the pipeline's own class."""

    _unattached_class: type

    @property
    def watermark(self) -> Any:
        """SDXL's slot reads as empty while it holds a second invisible mark."""
        if "watermark" not in vars(self):
            return super().watermark  # type: ignore[misc]
        occupant = vars(self)["watermark"]
        return None if catalogue.is_among(occupant, _OTHER_MARKS) else occupant

    @watermark.setter
    def watermark(self, occupant: Any) -> None:
        vars(self)["watermark"] = occupant

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if isinstance(value, nn.Module) and _MARKING in vars(self):
            _guard_components(self)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        # By name, pickle would find the original class.
        return _new_attached, (self._unattached_class,), vars(self)


@functools.cache
def _attached_class(base: Any) -> Any:
    @functools.wraps(base.__call__)
    def __call__(self: Any, *args: Any, **kwargs: Any) -> Any:
        options = calls.take_options(kwargs)
        if guard.marking_is_suspended():
            return base.__call__(self, *args, **kwargs)
        marking = vars(self).get(_MARKING)
        if marking is None:
            raise UnmarkedDecodeError(
                "This pipeline was unpickled or built from one that marks its pictures, and the key did not come "
                "along. Call attach() on it, or detach() to have it make unmarked pictures."
            )
        return calls.call_and_mark(base.__call__, self, marking, options, args, kwargs)

    members = {"__call__": __call__, "__module__": base.__module__, "__doc__": base.__doc__, "_unattached_class": base}
    return type(base)(base.__name__, (_Attached, base), members)


def _new_attached(base: type) -> Any:
    pipe = object.__new__(_attached_class(base))
    with _lock:
        _attached[pipe] = WeakSet()
    return pipe


def _guard_components(pipe: Any) -> None:
    with _lock:
        for model, makes_pixels in catalogue.picture_makers(pipe).items():
            guard.guard(model, makes_pixels)
            _attached.setdefault(pipe, WeakSet()).add(model)


def _guarded_for(pipe: Any) -> set[nn.Module]:
    return {*_attached.get(pipe, ()), *catalogue.picture_makers(pipe)}


def is_attached(pipe: object) -> bool:
    """Whether calling the pipeline gives marked pictures."""
    return isinstance(pipe, _Attached) and vars(pipe).get(_MARKING) is not None


def attach(
    pipe: Pipeline,
    key: Key,
    payload: PayloadSource = None,
    *,
    marker: Watermarker | None = None,
    strength: str = "default",
    on_mark: OnMark | None = None,
) -> Pipeline:
    """Make a diffusers pipeline mark every picture and clip that it returns, or raise. Returns the same pipeline.

    ``payload`` is a constant, a function called for each picture (with the batch index, if it needs an argument),
    or ``None`` for an id derived from the key and the picture. ``on_mark(payload, index)`` is called for each
    marked picture. A call overrides them with ``watermark_key``, ``watermark_payload``, ``watermark_strength``
    and ``watermark_on_mark``. Attaching again replaces the settings.
    """
    preflight.check_pipeline(pipe)
    marking = Marking.of(key, payload, marker, strength, on_mark)
    with _lock:
        vars(pipe)[_MARKING] = marking
        if not isinstance(pipe, _Attached):
            pipe.__class__ = _attached_class(type(pipe))  # type: ignore[arg-type]
        _guard_components(pipe)
    return pipe


def detach(pipe: Pipeline) -> Pipeline:
    """Undo `attach`. A model that another attached pipeline shares stays guarded. Returns the same pipeline."""
    with _lock:
        models = _guarded_for(pipe)
        _attached.pop(pipe, None)
        for model in models.difference(*map(_guarded_for, list(_attached))):
            guard.release(model)
        if isinstance(pipe, _Attached):
            pipe.__class__ = pipe._unattached_class
        vars(pipe).pop(_MARKING, None)
    return pipe
