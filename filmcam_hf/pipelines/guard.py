"""Keeping an attached pipeline's components from making pictures anywhere else.

``from_pipe`` and ``Pipeline(**pipe.components)`` build a pipeline that knows nothing of the mark, but shares
the decoder. So the decoder itself refuses to run without a permit, which a marked call or `unmarked` gives.
The denoiser stops such a pipeline too: at its first step, and even if it has been given another decoder.
"""

import inspect
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from .catalogue import is_among
from .errors import ON_PURPOSE, UnmarkedDecodeError

_DECODE_METHODS = ("decode", "tiled_decode", "decode_to_image")
_ATTRIBUTE = "_filmcam_guard"
_REFUSAL = (
    "This model belongs to a pipeline that marks its pictures, and here it would make an unmarked one. "
    "If another pipeline shares it, as after from_pipe, call attach() on that one too. "
    f"If you decode latents yourself, pass the result to Watermarker.embed. {ON_PURPOSE}"
)


@dataclass
class Permit:
    marked: bool  # whether its holder marks what is decoded
    open: bool = True  # a task started in the scope inherits the permit, and may outlive the scope
    used: bool = False


_permit: ContextVar[Permit | None] = ContextVar("filmcam_permit", default=None)


@contextmanager
def permit_decoding(marked: bool) -> Iterator[Permit]:
    permit = Permit(marked)
    token = _permit.set(permit)
    try:
        yield permit
    finally:
        permit.open = False
        _permit.reset(token)


@contextmanager
def unmarked() -> Iterator[None]:
    """In this block, and in this thread or task only, pipelines and decoders give unmarked pictures."""
    with permit_decoding(marked=False):
        yield


def _open_permit() -> Permit | None:
    permit = _permit.get()
    return permit if permit is not None and permit.open else None


def marking_is_suspended() -> bool:
    permit = _open_permit()
    return permit is not None and not permit.marked


class _GuardedMethod:
    """A class rather than a closure, so that a copy or pickle of the model gets its own."""

    def __init__(self, guard: "_Guard", method: Callable[..., Any], overridden: bool) -> None:
        self.guard = guard
        self.__wrapped__ = method
        self.overridden = overridden  # the instance had its own method already, such as a compiled one

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self.guard.check()
        return self.__wrapped__(*args, **kwargs)


class _Guard:
    def __init__(self, model: nn.Module) -> None:
        self.active = True
        methods = [name for name in _DECODE_METHODS if hasattr(model, name)]
        for name in methods:
            vars(model)[name] = _GuardedMethod(self, getattr(model, name), name in vars(model))
        # The methods cover decoders of any build; the hook covers `vae.decoder(latents)` and pixel-space denoisers.
        network = getattr(model, "decoder", None) if methods else model
        self.hook = network.register_forward_pre_hook(self.check) if isinstance(network, nn.Module) else None

    def check(self, *_: Any) -> None:
        if self.active:
            permit = _open_permit()
            if permit is None:
                raise UnmarkedDecodeError(_REFUSAL)
            permit.used = True

    def remove(self, model: nn.Module) -> None:
        self.active = False  # for a method that has since been wrapped by `torch.compile`, and cannot be taken out
        if self.hook is not None:
            self.hook.remove()
        for name in _DECODE_METHODS:
            method = vars(model).get(name)
            if isinstance(method, _GuardedMethod):
                if method.overridden:
                    vars(model)[name] = method.__wrapped__
                else:
                    del vars(model)[name]


def _refuse_unattached_pipeline(*_: Any) -> None:
    """Latents harm nobody, so a loop by hand or a pipeline that stops at them may run. Only the stack tells which."""
    if torch.compiler.is_compiling() or _open_permit() is not None:
        return
    for frame, _line in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_name == "__call__" and "output_type" in frame.f_code.co_varnames:
            names = frame.f_locals
            if is_among(names.get("self"), {"DiffusionPipeline"}):
                if names.get("output_type") != "latent":
                    raise UnmarkedDecodeError(_REFUSAL)
                return


class _DenoiserGuard:
    def __init__(self, model: nn.Module) -> None:
        self.hook = model.register_forward_pre_hook(_refuse_unattached_pipeline)

    def remove(self, model: nn.Module) -> None:
        self.hook.remove()


def guard(model: nn.Module, makes_pixels: bool) -> None:
    if _ATTRIBUTE not in vars(model):
        vars(model)[_ATTRIBUTE] = _Guard(model) if makes_pixels else _DenoiserGuard(model)


def release(model: nn.Module) -> None:
    if _ATTRIBUTE in vars(model):
        vars(model).pop(_ATTRIBUTE).remove(model)
