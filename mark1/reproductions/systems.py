"""Systems and modes of reinforcement: the bars, the gamma system, and unsupervised sorting."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mark1._utils.typing import Array
from mark1.facade.train import train
from mark1.reproductions.findings import Criterion, Findings, Plot, Series
from mark1.reproductions.fixtures import (
    FONT,
    RETINA_SIDE,
    build_gain_criterion,
    build_machine,
    build_recipe,
    build_single_lamp_machine,
    compute_lower_confidence_limit,
    measure_learning_curve,
    sample_slides,
)
from mark1.stimuli.letters import letters
from mark1.stimuli.shapes import bars
from mark1.stimuli.slides import Slides
from mark1.theory.formulas import pa
from mark1.theory.separability import can_learn
from mark1.training.config import System

_SYSTEMS: tuple[System, ...] = ("alpha", "gamma")

_COMPUTED = "this project's separate computation over 300 boards; not a published figure"
_MATCHES_PA = Criterion("within", 0.005, "the formula for Pa", "Three standard errors of 30,000 A-units.")
_MATCHES_FORCED_ACCURACY = Criterion(
    "within",
    0.03,
    _COMPUTED,
    "Three standard errors between two means of 300 boards that spread by 0.1, and rounding.",
)
_MATCHES_SOLVED_COUNT = Criterion(
    "at least", 4, _COMPUTED, "Three standard errors between two counts of about one failure."
)
_CONVERGES = Criterion("within", 0, "the convergence theorem", "A theorem allows no exception.")
_FORCED_GAMMA_GAIN = build_gain_criterion("derived: gamma cancels the chance surplus of one class")

_CONSERVES_TOTAL = Criterion(
    "within", 0, "Rosenblatt 1958, Table 1", "Potentiometers are whole numbers, so a total is exact."
)
_IMBALANCE_GAIN = build_gain_criterion("derived from Rosenblatt 1958, Table 1")

_SORTS_CLASSES = Criterion(
    "at least",
    0,
    "Rosenblatt 1958, p. 404: shown in simulation on an IBM 704, with no task or score given",
    "The pass mark is assumed: 0.9, where 0.5 is no sorting at all.",
)
_DECAY_GAIN = build_gain_criterion("this project's reading of p. 404, which credits the sorting to decay")
_DECAY_EXPLANATION = "Gamma sorts these classes almost perfectly without decay, so the gain cannot be told from zero."


def reproduce_bars() -> Findings:
    slides = bars()
    board_count = 300
    checkpoints = (10, 40, 100, 1000)
    conditions: dict[str, dict[str, Any]] = {
        "forced alpha": {"mode": "forced"},
        "forced gamma": {"mode": "forced", "system": "gamma"},
        "error correction": {},
    }
    accuracies = np.empty((len(conditions), board_count, len(checkpoints)))
    closed_fractions = np.empty(board_count)
    is_solved = np.empty(board_count, bool)
    is_solvable = np.empty(board_count, bool)
    for seed in range(board_count):
        sequence = sample_slides(slides, checkpoints[-1], seed)
        for index, settings in enumerate(conditions.values()):
            machine = build_single_lamp_machine(build_recipe(100), seed, slides)
            accuracies[index, seed] = measure_learning_curve(machine, sequence, checkpoints, slides, **settings)
        # The machine of the last condition, error correction, trains on.
        is_solved[seed] = train(machine, slides, epochs=2000, margin=0).stop_reason == "converged"
        is_solvable[seed] = can_learn(machine, slides)
        closed_fractions[seed] = machine.activity(slides).mean()

    expected_accuracies = {40: 0.79, 100: 0.88, 1000: 0.96}  # of forced alpha, by checkpoint
    mean_accuracies = accuracies.mean(axis=1)
    rows = [_MATCHES_PA.build_row("Pa on the bars", pa(3, 1, threshold=2, lit=0.2), closed_fractions.mean())]
    for count, expected in expected_accuracies.items():
        measured = mean_accuracies[0, checkpoints.index(count)]
        rows.append(_MATCHES_FORCED_ACCURACY.build_row(f"Forced alpha after {count:,} slides", expected, measured))
    alpha_accuracies, gamma_accuracies, _ = accuracies[:, :, checkpoints.index(100)]
    gain = compute_lower_confidence_limit(gamma_accuracies - alpha_accuracies)
    rows += [
        _FORCED_GAMMA_GAIN.build_row("Sure gain of forced gamma after 100 slides", 0, gain),
        _MATCHES_SOLVED_COUNT.build_row("Boards solved by error correction", 299, is_solved.sum()),
        _CONVERGES.build_row("Boards where solved and solvable differ", 0, (is_solved != is_solvable).sum()),
    ]
    series = [
        *_build_series(conditions, checkpoints, mean_accuracies),
        Series("separate computation", list(expected_accuracies), list(expected_accuracies.values()), "expected"),
    ]
    setup = (
        f"{board_count} boards of 100 A-units (x=3 y=1 θ=2) see 4×20 bars on a retina whose edges meet, drawn at "
        "random with replacement, and are tested on all 40. A meter at zero counts half. Error correction then gets up "
        "to 2,000 epochs, and linear programming says which boards are solvable."
    )
    return Findings(setup, rows, [Plot("Bars", "slides shown", "share right", series, log_x=True)])


def reproduce_gamma_system() -> Findings:
    epochs = range(1, 11)
    totals = _measure_source_set_totals(len(epochs), board_count=10)
    probabilities = (0.5, 0.6, 0.7, 0.8, 0.9)
    accuracies = _measure_imbalanced_accuracies(probabilities, board_count=40)

    alpha_accuracies, gamma_accuracies = accuracies[:, probabilities.index(0.7)]
    gain = compute_lower_confidence_limit(gamma_accuracies - alpha_accuracies)
    rows = [
        _CONSERVES_TOTAL.build_row("Largest total of a source set, volts", 0, totals[_SYSTEMS.index("gamma")].max()),
        _IMBALANCE_GAIN.build_row("Sure gain over alpha, one class shown 70%", 0, gain),
    ]
    total_series = _build_series(_SYSTEMS, epochs, totals.max(axis=1))
    accuracy_series = _build_series(_SYSTEMS, probabilities, accuracies.mean(axis=2))
    plots = [
        Plot("Largest total of a source set", "epochs", "volts", total_series),
        Plot("One class shown more often", "its share of the slides", "share right", accuracy_series),
    ]
    setup = (
        "Totals: 10 boards with five source sets get forced training on 26 letters, with the end stops out of reach. "
        "Unequal classes: 40 boards get forced training on 1,000 bars, and are tested on both classes alike."
    )
    return Findings(setup, rows, plots)


def _measure_source_set_totals(epoch_count: int, board_count: int) -> Array:
    """Return (systems, boards, epochs) the maximum absolute sum of a source set's potentiometers, in volts."""
    alphabet = letters("latin", FONT)
    totals = np.empty((len(_SYSTEMS), board_count, epoch_count))
    for system_index, seed in np.ndindex(totals.shape[:2]):
        machine = build_machine(build_recipe(512), seed, preset="1960", r_units=5, end_stop=1000)
        train(machine, alphabet, epochs=0, code="binary")
        for epoch in range(epoch_count):
            train(machine, alphabet, epochs=1, mode="forced", system=_SYSTEMS[system_index])
            # Summed as integers, so that a conserved total is exactly zero.
            sums = machine.state.potentiometer_counts.sum(axis=0)
            totals[system_index, seed, epoch] = abs(machine.state.convert_to_volts(sums)).max()
    return totals


def _measure_imbalanced_accuracies(probabilities: Sequence[float], board_count: int) -> Array:
    """Return (systems, probabilities, boards) accuracies after forced training with one class more probable."""
    slides = bars()
    accuracies = np.empty((len(_SYSTEMS), len(probabilities), board_count))
    for system_index, probability_index, seed in np.ndindex(accuracies.shape):
        machine = build_single_lamp_machine(build_recipe(100), seed, slides)
        sequence = sample_slides(slides, 1000, seed, probabilities[probability_index])
        curve = measure_learning_curve(
            machine, sequence, [len(sequence)], slides, mode="forced", system=_SYSTEMS[system_index]
        )
        accuracies[system_index, probability_index, seed] = curve[-1]
    return accuracies


def reproduce_sorting() -> Findings:
    slides = _draw_left_and_right_squares(side=8)
    board_count = 30
    checkpoints = (30, 100, 300, 1000, 3000, 10_000)
    conditions = {  # the system and the decay
        "gamma with decay": ("gamma", "100s"),
        "gamma": ("gamma", "0s"),
        "alpha with decay": ("alpha", "100s"),
    }
    accuracies = np.empty((len(conditions), board_count, len(checkpoints)))
    for seed in range(board_count):
        sequence = sample_slides(slides, checkpoints[-1], seed)
        for index, (system, decay) in enumerate(conditions.values()):
            machine = build_single_lamp_machine(build_recipe(500), seed, slides, decay=decay)
            accuracies[index, seed] = measure_learning_curve(
                machine, sequence, checkpoints, slides, mode="spontaneous", system=system
            )
    accuracies = np.maximum(accuracies, 1 - accuracies)  # without labels, the lamp may come to mean either class

    with_decay, without_decay, _ = accuracies[:, :, -1]
    gain = compute_lower_confidence_limit(with_decay - without_decay)
    rows = [
        _SORTS_CLASSES.build_row("Share sorted, gamma with decay", 0.9, with_decay.mean()),
        _DECAY_GAIN.build_row("Sure gain from decay", 0, gain, _DECAY_EXPLANATION),
    ]
    series = _build_series(conditions, checkpoints, accuracies.mean(axis=1))
    setup = (
        "The paper says that values which decay in proportion to their size sort two unlike classes with no teacher, "
        "and that an IBM 704 simulation had shown it. All else is assumed: "
        f"{board_count} boards of 500 A-units (x=3 y=1 θ=2) see {checkpoints[-1]:,} squares of 8 cells a "
        "side, anywhere in the left or the right half, and reinforce their own answers. Decay has a time constant of "
        "100 s, about 95 slides. Whether the Mark I had decay is unknown."
    )
    return Findings(setup, rows, [Plot("Sorting with no teacher", "slides shown", "share sorted", series, log_x=True)])


def _draw_left_and_right_squares(side: int) -> Slides:
    """Return a square at every position in the retina's left half, and the mirror images."""
    top_left_square = np.pad(np.ones((side, side), bool), (0, RETINA_SIDE - side))
    offsets = np.ndindex(RETINA_SIDE - side + 1, RETINA_SIDE // 2 - side + 1)
    left = np.array([np.roll(top_left_square, offset, axis=(0, 1)) for offset in offsets])
    right = left[:, :, ::-1]
    return Slides(np.concatenate([left, right]), ["left"] * len(left) + ["right"] * len(right))


def _build_series(labels: Iterable[str], x: ArrayLike, curves: Array) -> list[Series]:
    """Return a series for each label and row of `curves`, each in its own colour."""
    return [Series(label, x, curves[index], color_index=index) for index, label in enumerate(labels)]
