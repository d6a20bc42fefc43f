"""Numbers in attributes, and rejection of a physical property that the machine would silently ignore."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from mark1._utils.errors import InputError
from mark1.io.tables.cells import is_missing


class _Rule(NamedTuple):
    neutral_value: int  # the value that has no effect
    reason: str  # why no other is supported


_WEIGHT_RULE = _Rule(1, "only a cord has a 'weight', and a potentiometer has 'volts'")
_DELAY_RULE = _Rule(0, "only a cord has a delay, and it is named 'delay'")
_BIAS_RULE = _Rule(0, "only an A-unit has a threshold, and it is named 'threshold'")
_ALWAYS_ENABLED = "every cord and unit of a board is in use"
# Keyed by the first word of the attribute's name.
_RULES = {
    **dict.fromkeys(("weight", "weights", "gain", "strength", "conductance", "multiplicity"), _WEIGHT_RULE),
    **dict.fromkeys(("delay", "lag", "latency"), _DELAY_RULE),
    **dict.fromkeys(("bias", "threshold"), _BIAS_RULE),
    "enabled": _Rule(1, _ALWAYS_ENABLED),
    "disabled": _Rule(0, _ALWAYS_ENABLED),
    "sign": _Rule(1, "only a cord into an A-unit has a sign"),
}
_VALUE_WITH_UNIT = re.compile(r"([-+]?[0-9]+(?:[.,][0-9]+)?(?:e[-+]?[0-9]+)?) ?(?:[mµu]?s)?")
_BOOLEANS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def check_attributes(attributes: Mapping[str, Any], owner: str, supported: str = "", sign: object = None) -> None:
    """Raise `InputError` if an attribute other than `supported` specifies an effect that the machine lacks.

    A weight under another name may repeat a cord's `sign`.
    """
    problems = []
    for name, value in attributes.items():
        rule = find_rule(name)
        if rule is None or name == supported or is_unspecified(value):
            continue
        number = _parse_value(value)
        if number is None and _is_note(name, value):
            continue
        repeats_sign = rule is _WEIGHT_RULE and number == parse_number(sign)
        if number != rule.neutral_value and not repeats_sign:
            problems.append(f"{name} {value!r:.40} (only {rule.neutral_value} is possible: {rule.reason})")
    if problems:
        raise InputError(f"{owner} has {' and '.join(problems)}; remove the attribute, or rename it if it is a note")


def is_blank(value: object) -> bool:
    """Return whether `value` is what graph libraries store for an absent attribute: None, "" or NaN."""
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or (isinstance(value, str) and not value)


def is_unspecified(value: object) -> bool:
    """Return whether a physical property is blank, or the text that igraph or a spreadsheet writes for a blank."""
    text = str(value).strip()
    is_unknown = text.startswith(("#", "?"))  # such as a spreadsheet's #DIV/0!
    return text == "None" or (is_missing(text) and not is_unknown)


def parse_number(value: Any) -> float:
    """Return a number that an editor may have saved as text, even with a decimal comma. Anything else gives NaN."""
    try:
        return float(value.replace("−", "-").replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def get_integer(attributes: Mapping[str, Any], key: str, owner: str, minimum: int, maximum: int, rule: str = "") -> int:
    """Return an integer attribute, which graph editors may have saved as a string or a float."""
    if key in attributes:
        value = attributes[key]
        may_be_thousands = isinstance(value, str) and value.endswith(",000")
        number = parse_number(value)
        if number.is_integer() and minimum <= number <= maximum and not may_be_thousands:
            return int(number)
    rule = rule or f"an integer from {minimum:,} to {maximum:,}"
    if key not in attributes:
        raise InputError(f"{owner} has no {key!r}; set it to {rule}")
    raise InputError(f"{owner} has {key} {attributes[key]!r:.40}; it must be {rule}")


def _is_note(name: object, value: object) -> bool:
    """Return whether an attribute is text about a property under a longer name, such as `weight_note`."""
    return str(name).strip().lower() not in _RULES and not re.match(r"\W*\d", str(value))


@lru_cache(maxsize=256)
def find_rule(name: object) -> _Rule | None:
    first_word = re.split(r"[\W_]", str(name).strip().lower())[0]
    return _RULES.get(first_word)


def _parse_value(value: object) -> float | None:
    text = str(value).strip().lower()
    match = _VALUE_WITH_UNIT.fullmatch(text)
    return float(match[1].replace(",", ".")) if match else _BOOLEANS.get(text)
