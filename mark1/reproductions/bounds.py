"""Novikoff's bound on corrections, and Cover's on capacity."""

import numpy as np

from mark1._utils.separability import find_separating_weights
from mark1._utils.typing import Array
from mark1.facade.train import train
from mark1.reproductions.findings import Criterion, Findings, Plot, Series
from mark1.reproductions.fixtures import (
    RETINA_SIDE,
    build_machine,
    build_recipe,
    build_single_lamp_machine,
    draw_uniform_array,
)
from mark1.stimuli.shapes import bars
from mark1.theory.formulas import separable_share
from mark1.theory.separability import most_corrections

_BOARD_COUNT = 100
_NOVIKOFF_A_UNITS = (100, 200, 400, 800)
_COVER_A_UNITS = 20
_SLIDE_COUNTS = range(16, 65, 8)
_SIGNIFICANCE_LEVEL = 0.005
_NOVIKOFF = Criterion("at most", 0, "Novikoff's theorem", "A theorem allows no exception.")
_COVER = Criterion(
    "at most",
    0,
    "Cover 1965; a ceiling, since relays need not be in general position",
    "Each of seven shares is taken at its exact lower 99.5% limit, so luck fails under 4% of suites.",
)


def reproduce_bounds() -> Findings:
    bounds, corrections = _measure_corrections()
    separable_counts = _count_separable_sets()
    predicted = [separable_share(count, _COVER_A_UNITS) for count in _SLIDE_COUNTS]
    excess = _compute_clopper_pearson_limit(separable_counts, _BOARD_COUNT) - predicted

    rows = [
        _NOVIKOFF.build_row("Most corrections, as a share of the bound", 1, (corrections / bounds).max()),
        _COVER.build_row("Largest sure excess over Cover's curve", 0, excess.max()),
    ]
    correction_series = [
        Series("one board", bounds, corrections / bounds, "scattered"),
        Series("bound", bounds, np.ones_like(bounds), "theory", color_index=1),
    ]
    curve_x = range(_SLIDE_COUNTS[0], _SLIDE_COUNTS[-1] + 1)
    curve_y = [separable_share(count, _COVER_A_UNITS) for count in curve_x]
    capacity_series = [
        Series("boards", _SLIDE_COUNTS, separable_counts / _BOARD_COUNT),
        Series("Cover's curve", curve_x, curve_y, "theory", color_index=1),
    ]
    plots = [
        Plot("Novikoff's bound", "corrections allowed", "share of them made", correction_series, log_x=True),
        Plot(f"Capacity of {_COVER_A_UNITS} A-units", "slides", "share of sets learnable", capacity_series),
    ]
    setup = (
        f"Corrections: the {len(bounds)} solvable boards of {_BOARD_COUNT}, with 100 to 800 A-units, learn the bars "
        f"from zero at margin 0; the bound uses each board's widest margin. Capacity: {_BOARD_COUNT} boards "
        "(x=5 y=5 θ=1) see random pictures with random labels, and linear programming on their relays says which sets "
        "can be learned."
    )
    return Findings(setup, rows, plots)


def _measure_corrections() -> tuple[Array, Array]:
    """Return Novikoff's bound and the corrections made, for each board that can learn the bars, sorted by bound."""
    slides = bars()
    results = []
    for seed in range(_BOARD_COUNT):
        a_units = _NOVIKOFF_A_UNITS[seed % len(_NOVIKOFF_A_UNITS)]
        machine = build_single_lamp_machine(build_recipe(a_units), seed, slides)
        (bound,) = most_corrections(machine, slides)
        if np.isfinite(bound):
            # Each epoch before the last makes a correction, so this many epochs can exceed the bound.
            results.append((bound, train(machine, slides, epochs=int(bound) + 2, margin=0).corrections))
    bounds, corrections = np.array(sorted(results)).T
    return bounds, corrections


def _count_separable_sets() -> Array:
    """Return, for each of `_SLIDE_COUNTS`, the number of boards that can learn so many randomly labelled pictures."""
    separable_counts = np.zeros(len(_SLIDE_COUNTS))
    for seed in range(_BOARD_COUNT):
        bits = draw_uniform_array(seed, "pictures and labels", (_SLIDE_COUNTS[-1], 1 + RETINA_SIDE**2)) < 0.5
        labels, pictures = bits[:, 0], bits[:, 1:]
        activity = build_machine(build_recipe(_COVER_A_UNITS, 5, 5, 1), seed).activity(pictures)
        separable_counts += [
            find_separating_weights(activity[:count], labels[:count]) is not None for count in _SLIDE_COUNTS
        ]
    return separable_counts


def _compute_clopper_pearson_limit(successes: Array, total: int) -> Array:
    """Return the exact one-sided lower confidence limit of each binomial proportion."""
    from scipy.special import betaincinv

    return np.where(successes, betaincinv(np.maximum(successes, 1), total - successes + 1, _SIGNIFICANCE_LEVEL), 0)
