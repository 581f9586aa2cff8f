"""One call of an attached pipeline: its own options, the checks, the generation, the mark."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..errors import OptionError
from ..keys import Key
from . import catalogue, layouts, outputs, preflight
from .errors import ON_PURPOSE, UnsupportedPipelineError
from .guard import permit_decoding
from .marking import Marking

_PREFIX = "watermark_"
_OPTIONS = ("key", "payload", "strength", "on_mark")


def take_options(kwargs: dict[str, Any]) -> dict[str, Any]:
    """Move this call's ``watermark_*`` arguments out of ``kwargs``."""
    return {name: kwargs.pop(_PREFIX + name) for name in _OPTIONS if _PREFIX + name in kwargs}


def _refuse_strays(kwargs: dict[str, Any], parameters: dict[str, Any]) -> None:
    """Many pipelines swallow unknown arguments, so a slip would mark with the wrong key or payload."""
    for name, value in kwargs.items():
        is_ours = name in ("payload", "on_mark") or name.startswith(_PREFIX)
        if isinstance(value, Key) or (is_ours and name not in parameters):
            choices = ", ".join(_PREFIX + option for option in _OPTIONS)
            raise OptionError(f"The pipeline would ignore the argument {name!r}. The mark's are {choices}.")


def _call_standard(
    call: Callable[..., Any], pipe: Any, marking: Marking, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    arguments = preflight.bind_arguments(call, pipe, args, kwargs)
    _refuse_strays(kwargs, arguments)
    output_type = arguments.setdefault("output_type", kwargs.get("output_type"))
    preflight.check_call(pipe, arguments)
    with permit_decoding(marked=True):
        output = call(pipe, *args, **kwargs)
    return outputs.mark_output(pipe, output, marking, output_type)


def _call_modular(
    call: Callable[..., Any], pipe: Any, marking: Marking, state: Any = None, output: Any = None, **kwargs: Any
) -> Any:
    defaults = pipe.default_call_parameters
    _refuse_strays(kwargs, defaults)
    made = {parameter.name for parameter in pipe._blocks.intermediate_outputs}
    given = {**(state.values if state is not None else {}), **kwargs}
    if made & catalogue.STATE_FIELDS:
        preflight.check_call(pipe, {**defaults, **given})
    wanted = [output] if isinstance(output, str) else output or []
    if raw := catalogue.RAW_STATE_FIELDS.intersection(wanted):
        raise UnsupportedPipelineError(f"{min(raw)!r} holds unmarked video. Ask for 'videos'. {ON_PURPOSE}")
    with permit_decoding(marked=True) as permit:
        state = call(pipe, state, None, **kwargs)
    if not outputs.mark_state(pipe, state, marking, made & catalogue.STATE_FIELDS) and permit.used:
        for name in sorted(made - given.keys() - catalogue.LOOKALIKE_FIELDS):
            if layouts.resembles_pictures(state.get(name)):
                raise UnsupportedPipelineError(
                    f"The blocks decoded into {name!r}, and only 'images' and 'videos' get marked. {ON_PURPOSE}"
                )
    return state if output is None else state.get(output)


def call_and_mark(
    call: Callable[..., Any],
    pipe: Any,
    marking: Marking,
    options: dict[str, Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """Run the pipeline's own ``call``. The options live on this stack alone, so concurrent calls cannot mix them."""
    marking = replace(marking, **options) if options else marking
    if catalogue.is_modular(pipe):
        return _call_modular(call, pipe, marking, *args, **kwargs)
    return _call_standard(call, pipe, marking, args, kwargs)
