"""A user's own measures: functions of a result, whose values become columns."""

import copy
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mark1._utils.errors import InputError, prefix_errors
from mark1.experiments.result import MeasureValue, Result

MeasureFunction = Callable[[Result], Any]
Measures = Mapping[str, MeasureFunction] | Iterable[MeasureFunction]


def name_measures(measures: Measures | None) -> dict[str, MeasureFunction]:
    """Return the functions by column name. Those in a list are named by their `__name__`."""
    rule = 'measures must map names to functions of a result, as in {"peak": lambda result: ...}'
    if measures is None:
        return {}
    if isinstance(measures, Mapping):
        items = list(measures.items())
    elif isinstance(measures, list | tuple):
        items = [(getattr(function, "__name__", None), function) for function in measures]
    else:
        raise InputError(f"{rule}, got {measures!r:.60}")
    named: dict[str, MeasureFunction] = {}
    for name, function in items:
        if not (isinstance(name, str) and name not in ("", "<lambda>") and callable(function)):
            raise InputError(f"{rule}, got the name {name!r:.40} for {function!r:.60}")
        if name in named:
            raise InputError(f"measures has two functions named {name!r}; give a mapping with distinct names")
        named[name] = function
    return named


def compute_measures(result: Result, measures: Mapping[str, MeasureFunction]) -> dict[str, MeasureValue]:
    """Call each function with its own copy of the machine, which it may damage or train further."""
    values = {}
    for name, function in measures.items():
        with prefix_errors(f"measure {name!r}"):
            try:
                value = function(replace(result, machine=copy.deepcopy(result.machine)))
            except Exception as error:
                error.add_note(f"in the measure {name!r}")
                raise
            values[name] = _convert_value(value)
    return values


def _convert_value(value: Any) -> MeasureValue:
    """Return a value that is the same after a round trip through JSON."""
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, int | float | str | None):
        raise InputError(f"must return one number, boolean, string or None, got {type(value).__name__}")
    return None if isinstance(value, float) and not math.isfinite(value) else value
