"""Units and ticks for an axis of simulated time."""

import numpy as np

from mark1._utils.durations import format_duration

_UNIT_SECONDS = {"days": 86_400, "hours": 3600, "minutes": 60}
_TICK_SECONDS = {
    "1 ms": 0.001,
    "10 ms": 0.01,
    "0.1 s": 0.1,
    "1 s": 1,
    "10 s": 10,
    "1 min": 60,
    "10 min": 600,
    "1 h": 3600,
    "6 h": 21_600,
    "1 day": 86_400,
    "1 week": 604_800,
    "1 month": 2.63e6,
    "1 year": 3.156e7,
}


def select_time_unit(end_seconds: float) -> tuple[str, int]:
    """Return the name and seconds of the largest unit that fits at least 3 times in `end_seconds`."""
    for name, seconds in _UNIT_SECONDS.items():
        if end_seconds >= 3 * seconds:
            return name, seconds
    return "seconds", 1


def select_log_ticks(start_seconds: float, end_seconds: float) -> dict[str, float]:
    """Map tick labels to seconds for a log scale: round durations, if at least two are in range."""
    ticks = {label: seconds for label, seconds in _TICK_SECONDS.items() if start_seconds <= seconds <= end_seconds}
    if len(ticks) > 1:
        return ticks
    return {format_duration(seconds): seconds for seconds in np.geomspace(start_seconds, end_seconds, 4)}
