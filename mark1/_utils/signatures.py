"""Signatures that show forwarded keywords to `help()` and notebooks."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, get_args, get_type_hints

from mark1._utils.config import Config, Duration
from mark1._utils.durations import serialize_duration

Function = TypeVar("Function", bound=Callable[..., Any])


def expand_keywords(config: type[Config], **defaults: Any) -> Callable[[Function], Function]:
    """Show a function's `**settings: Unpack[SomeTypedDict]` as keyword-only parameters.

    The function still receives only the keywords that the caller gave, which presets and validators rely on. Each
    default shown is that of the field of `config` with the same name, unless `defaults` has another.
    """

    def set_signature(function: Function) -> Function:
        signature = inspect.signature(function)
        *parameters, variadic = signature.parameters.values()
        (typed_dict,) = get_args(variadic.annotation)
        for name, annotation in get_type_hints(typed_dict).items():
            default = defaults[name] if name in defaults else _get_default(config, name)
            parameters.append(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            )
        vars(function)["__signature__"] = signature.replace(parameters=parameters)
        return function

    return set_signature


def _get_default(config: type[Config], name: str) -> Any:
    field = config.model_fields[name]
    default = field.get_default(call_default_factory=True)
    is_duration = get_args(Duration)[-1] in field.metadata
    return serialize_duration(default) if is_duration and default else default
