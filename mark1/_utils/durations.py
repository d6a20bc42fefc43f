"""Simulated time: whole microseconds inside, text such as "250ms" outside."""

import re
from decimal import Decimal

from mark1._utils.errors import InputError

SECOND = 1_000_000
_UNITS = {"h": 3600 * SECOND, "min": 60 * SECOND, "s": SECOND, "ms": 1000, "us": 1}
_MAX_DURATION = 100_000 * _UNITS["h"]
_PATTERN = re.compile(r"(\d+\.?\d*|\.\d+)\s*(h|min|s|ms|us)")


def parse_duration(text: object) -> int:
    """Convert a duration to microseconds, the unit of time in a machine's SimPy environment.

    Parameters
    ----------
    text : str
        A number and one of the units h, min, s, ms and us. Only 0 needs no unit.

    Returns
    -------
    int

    Raises
    ------
    InputError
        If `text` has no unit, is not whole microseconds, or exceeds 100,000 hours.

    Examples
    --------
    >>> import mark1
    >>> mark1.parse_duration("2s"), mark1.parse_duration("0.5 ms")
    (2000000, 500)
    """
    normalized = str(text).strip().casefold().replace("μ", "u")
    if normalized == "0":
        return 0
    match = _PATTERN.fullmatch(normalized)
    if not match:
        raise InputError(f'{text!r} is not a duration; write one like "250ms" (units: {", ".join(_UNITS)})')
    value = Decimal(match[1]) * _UNITS[match[2]]
    if value > _MAX_DURATION or value % 1:
        raise InputError(f"{text!r} must be whole microseconds, and at most {serialize_duration(_MAX_DURATION)}")
    return int(value)


def serialize_duration(duration: int) -> str:
    """Return `duration`, in microseconds, as exact text for `parse_duration`."""
    if duration == 0:
        return "0s"
    for unit, size in _UNITS.items():
        if duration % size == 0:
            return f"{duration // size}{unit}"
    raise ValueError(f"duration must be whole microseconds, got {duration!r}")


def format_duration(seconds: float) -> str:
    """Return `seconds` as rounded text for display, such as "9 h 12 min"."""
    if seconds < 0.9995:
        return f"{seconds * 1000:.3g} ms"
    if seconds < 59.95:
        return f"{seconds:.3g} s"
    minutes, whole_seconds = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {whole_seconds} s" if whole_seconds else f"{minutes} min"
    hours, minutes = divmod(minutes, 60)
    return f"{hours:,} h {minutes} min" if minutes else f"{hours:,} h"
