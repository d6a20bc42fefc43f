"""Square against circle: the limits of Fig. 11, and the simulator's own curve."""

import numpy as np

from mark1._utils.typing import Array
from mark1.facade.train import train
from mark1.reproductions.findings import Criterion, Findings, Plot, Series
from mark1.reproductions.fixtures import (
    build_gain_criterion,
    build_recipe,
    build_single_lamp_machine,
    compute_lower_confidence_limit,
    measure_lamp_accuracy,
)
from mark1.stimuli.distortion import distort
from mark1.stimuli.shapes import shapes
from mark1.theory.formulas import learning_limit

_PUBLISHED_LIMITS = {100: 0.887, 200: 0.964, 500: 0.998}  # by the number of A-units
_A_UNIT_COUNTS = (25, 50, 100, 200, 500)
_BOARD_COUNT = 20
_MATCHES_LIMIT = Criterion(
    "within", 0.001, "Rosenblatt 1958, Fig. 11, a theoretical curve", "One in the last printed digit.", is_theory=True
)
_LIMIT_EXPLANATION = (
    "The paper's formula and constants give its other two limits, but not this one; the cause is unknown."
)
_MATCHES_TREND = build_gain_criterion("Rosenblatt 1958, Fig. 11: the trend alone")


def reproduce_square_and_circle() -> Findings:
    accuracies = _measure_accuracies()
    rows = [
        _MATCHES_LIMIT.build_row(f"Limit with {a_units} A-units", limit, _predict_limit(a_units), _LIMIT_EXPLANATION)
        for a_units, limit in _PUBLISHED_LIMITS.items()
    ]
    minimum_gain = min(compute_lower_confidence_limit(gains) for gains in np.diff(accuracies).T)
    rows.append(_MATCHES_TREND.build_row("Least sure gain from more A-units", 0, minimum_gain))
    curve_x = np.geomspace(_A_UNIT_COUNTS[0], _A_UNIT_COUNTS[-1], 40).round().astype(int).tolist()
    curve_y = [_predict_limit(a_units) for a_units in curve_x]
    series = [
        Series("error correction", _A_UNIT_COUNTS, accuracies.mean(axis=0)),
        Series("Fig. 11 by formula", curve_x, curve_y, "theory", color_index=1),
        Series(
            "Fig. 11 as printed", list(_PUBLISHED_LIMITS), list(_PUBLISHED_LIMITS.values()), "expected", color_index=1
        ),
    ]
    setup = (
        "Fig. 11 is theory, with Pa = 0.05, Pc = 0.09 within and 0.06 between classes, and σ = 0.045 and 0.030. "
        f"The simulated task is assumed, so only its trend compares: {_BOARD_COUNT} boards of each size (x=3 y=1 θ=2) "
        "learn 12-cell shapes, moved ±3 cells with 2% noise, by error correction, and are tested on 1,000 new slides."
    )
    return Findings(setup, rows, [Plot("Square against circle", "A-units", "share right", series, log_x=True)])


def _measure_accuracies() -> Array:
    """Return the test accuracy for each board (rows) and number of A-units (columns)."""
    originals = shapes(["circle", "square"], size=0.6)
    accuracies = np.empty((_BOARD_COUNT, len(_A_UNIT_COUNTS)))
    for seed in range(_BOARD_COUNT):
        training_slides = distort(originals, copies=500, seed=2 * seed, shift=3, noise=0.02)
        test_slides = distort(originals, copies=500, seed=2 * seed + 1, shift=3, noise=0.02)
        for index, a_units in enumerate(_A_UNIT_COUNTS):
            machine = build_single_lamp_machine(build_recipe(a_units), seed, originals)
            train(machine, training_slides, epochs=20)
            accuracies[seed, index] = measure_lamp_accuracy(machine, test_slides)
    return accuracies


def _predict_limit(a_units: int) -> float:
    return learning_limit(a_units, pa=0.05, pc_same=0.09, pc_other=0.06, spreads=(0.045, 0.030))
