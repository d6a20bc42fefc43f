"""Means over seeds, and differences seed by seed, each with its 95% confidence interval."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import TypedDict

_CONFIDENCE = 0.95


class Summary(TypedDict):
    """The columns of summary.csv that follow the varied values."""

    measure: str
    runs: int
    mean: float | None
    low: float | None
    high: float | None
    pairs: int | None  # seeds that this setting and the first both finished
    difference: float | None
    difference_low: float | None
    difference_high: float | None


def summarize_measure(measure: str, values: Mapping[int, float], baseline: Mapping[int, float] | None) -> Summary:
    """Summarize a setting's `values` by seed. `baseline` has those of the first setting, or is None for that one."""
    differences = [value - baseline[seed] for seed, value in values.items() if baseline and seed in baseline]
    mean, low, high = compute_confidence_interval(list(values.values()))
    difference, difference_low, difference_high = compute_confidence_interval(differences)
    return Summary(
        measure=measure,
        runs=len(values),
        mean=mean,
        low=low,
        high=high,
        pairs=None if baseline is None else len(differences),
        difference=difference,
        difference_low=difference_low,
        difference_high=difference_high,
    )


def compute_confidence_interval(values: Sequence[float]) -> tuple[float | None, float | None, float | None]:
    """Return the mean and the bounds of its Student's t interval. The mean needs one value, and the bounds two."""
    if not values:
        return None, None, None
    if len(values) == 1:
        return float(values[0]), None, None
    from scipy.special import stdtrit

    mean = statistics.fmean(values)
    critical_value = float(stdtrit(len(values) - 1, (1 + _CONFIDENCE) / 2))
    half_width = critical_value * statistics.stdev(values) / math.sqrt(len(values))
    return mean, mean - half_width, mean + half_width
