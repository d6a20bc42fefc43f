"""The values on a board's edges, as graphs and files state them: sign, weight, delay and volts."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from mark1._utils.durations import parse_duration, serialize_duration
from mark1._utils.errors import InputError
from mark1.board.attributes import check_attributes, find_rule, get_integer, is_unspecified, parse_number
from mark1.board.limits import MAX_DELAY, MAX_GRAPH_EDGES
from mark1.io.tables.cells import is_ambiguous, is_number

# A name may state a unit, as "delay (ms)", "delay_ms" and "volts (V)" do.
_ATTRIBUTE_NAME = re.compile(r"(sign|weight|volts|delay)(?:(?<=volts)\W+v\W*)?|(delay)[\W_]+(?:in[ _])?(ms|us|μs|s)\W*")
_FORMATTED_DELAY = re.compile(r"([0-9]{1,6})([mu]s)")  # always within MAX_DELAY
_NUMBER_AND_UNIT = re.compile(r"(.*?)\s*([a-zμ]*)")
_UNIT_SYNONYMS = {"msec": "ms", "millisecond": "ms", "sec": "s", "second": "s", "usec": "us", "microsecond": "us"}
_CORD_KEYS = "sign", "weight", "delay"


def parse_cord(attributes: Mapping[str, Any], owner: str) -> tuple[int, int, int, dict[str, Any]]:
    """Validate the attributes of an edge into an A-unit. `owner` names it in an error.

    Return its number of parallel cords, their sign, their delay in microseconds, and the other attributes.
    """
    # A sign and a delay as `format_cord` writes them need no further checks.
    other_attributes = {**attributes}
    sign, delay = other_attributes.pop("sign", None), other_attributes.pop("delay", "0us")
    match = _FORMATTED_DELAY.fullmatch(str(delay))
    if match and type(sign) is int and abs(sign) == 1 and not any(map(_is_physical_name, other_attributes)):
        return 1, sign, int(match[1]) * (1000 if match[2] == "ms" else 1), other_attributes
    values, other_attributes = _extract_values(attributes, _CORD_KEYS, owner)
    check_attributes(other_attributes, owner, sign=values.get("sign"))
    weight = 1
    if "weight" in values:
        rule = f"a whole number of cords, at most {MAX_GRAPH_EDGES:,}, and negative for inhibitory ones"
        weight = get_integer(values, "weight", owner, -MAX_GRAPH_EDGES, MAX_GRAPH_EDGES, rule)
        values.setdefault("sign", -1 if weight < 0 else 1)
    sign = get_integer(values, "sign", owner, -1, 1, rule="1 or -1")
    if sign == 0:
        raise InputError(f"{owner} has sign 0; make it 1 or -1, or remove the cord")
    if weight < 0 < sign:
        raise InputError(f"{owner} has sign 1 but weight {weight}, which is inhibitory; change one of them")
    try:
        return abs(weight), sign, parse_delay(values.get("delay", 0)), other_attributes
    except InputError as error:
        raise InputError(f"the delay of {owner}: {error}") from None


def parse_potentiometer(attributes: Mapping[str, Any], owner: str) -> tuple[float | None, dict[str, Any]]:
    """Validate the attributes of an A→R edge, and return its volts, if any, and the others."""
    if len(attributes) == 1 and math.isfinite(volts := parse_number(attributes.get("volts", math.nan))):
        return volts, {}
    values, other_attributes = _extract_values(attributes, ("volts",), owner)
    check_attributes(other_attributes, owner)
    if not values:
        return None, other_attributes
    value = values["volts"]
    volts = parse_number(value.strip().rstrip("Vv") if isinstance(value, str) else value)
    if not math.isfinite(volts):
        raise InputError(f"{owner} has volts {value!r:.40}; it must be a finite number")
    return volts, other_attributes


def format_cord(sign: int, delay: int) -> dict[str, Any]:
    """Return the attributes of one cord. `delay` is in microseconds."""
    return {"sign": sign, "delay": serialize_duration(delay)} if delay else {"sign": sign}


def has_sign(attributes: Mapping[str, Any]) -> bool:
    """Return whether a cord's attributes state its sign, directly or by a weight."""
    return any(
        _split_name(name)[0] in ("sign", "weight") and not is_unspecified(attributes[name]) for name in attributes
    )


def has_delay(attributes: Mapping[str, Any]) -> bool:
    return any(_split_name(name)[0] == "delay" and not is_unspecified(attributes[name]) for name in attributes)


def split_edge_defaults(graph_attributes: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the attributes that GraphML states once, as those of every cord and those of every potentiometer."""
    defaults = graph_attributes.get("edge_default", {})
    return (
        {name: value for name, value in defaults.items() if _split_name(name)[0] != "volts"},
        {name: value for name, value in defaults.items() if _split_name(name)[0] not in _CORD_KEYS},
    )


def parse_delay(value: object) -> int:
    """Return the microseconds in a cord's delay, such as "7ms", "7,5 ms" or 0."""
    return _parse_delay_text(str(value).strip())


@lru_cache(maxsize=4096)
def _parse_delay_text(text: str) -> int:
    match = _NUMBER_AND_UNIT.fullmatch(text.casefold()) if len(text) < 40 else None
    if not (match and is_number(match[1])):
        raise InputError(f'{text!r:.40} is not a duration; write one like "7ms"')
    number, unit = match.groups()
    if parse_number(number) < 0:
        raise InputError(f"a delay must not be negative, got {text!r}")
    if not unit:
        if parse_number(number) == 0:
            return 0
        raise InputError(f'{text} has no unit; write one, as in "{text}ms" or "{text}s"')
    if "," in number and is_ambiguous(number):
        raise InputError(f"the comma in {text!r} may be decimal or separate thousands; write a point, or omit it")
    delay = parse_duration(number.lstrip("+").replace(",", ".") + _UNIT_SYNONYMS.get(unit.removesuffix("s"), unit))
    if delay > MAX_DELAY:
        raise InputError(f"a delay must be at most {serialize_duration(MAX_DELAY)}, got {text!r}")
    return delay


def _extract_values(
    attributes: Mapping[str, Any], keys: tuple[str, ...], owner: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the specified values of `keys`, whose names may have any letter case, and the other attributes."""
    values: dict[str, Any] = {}
    other_attributes = {}
    for name, value in attributes.items():
        key, unit = _split_name(name)
        if key not in keys:
            other_attributes[name] = value
        elif not is_unspecified(value):
            if key in values:
                raise InputError(f"{owner} states its {key} twice, once as {name!r}; remove one")
            values[key] = f"{value}{unit}" if unit and is_number(str(value)) else value
    return values, other_attributes


@lru_cache(maxsize=256)
def _is_physical_name(name: object) -> bool:
    return bool(_split_name(name)[0] or find_rule(name))


@lru_cache(maxsize=256)
def _split_name(name: object) -> tuple[str, str]:
    """Return the standard key that an attribute's name stands for and the unit that it states, or empty strings."""
    match = _ATTRIBUTE_NAME.fullmatch(str(name).strip().casefold())
    return (match[1] or match[2], match[3] or "") if match else ("", "")
