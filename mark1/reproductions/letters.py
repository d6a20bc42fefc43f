"""The letter tasks that the Mark I is reported to have learned, and the effect of removing A-units."""

from dataclasses import replace

import numpy as np

from mark1._utils.typing import Array
from mark1.board.recipes import Recipe, generate_board
from mark1.facade.machine import Machine
from mark1.facade.score import score
from mark1.facade.train import train
from mark1.machine.config import HardwareConfig, build_1960_links
from mark1.reproductions.findings import Criterion, Findings, Plot, Series
from mark1.reproductions.fixtures import FONT, RETINA_SIDE, build_machine
from mark1.reproductions.letter_tasks import (
    E_AND_X_A_UNITS,
    MARK_I_A_UNITS,
    build_anywhere_recipe,
    build_local_recipe,
    draw_e_and_x,
    measure_noisy_accuracy,
    train_on_alphabet,
)
from mark1.stimuli.distortion import distort
from mark1.stimuli.letters import letters
from mark1.stimuli.slides import Slides

_BOARD_COUNT = 20
_SHIFTED_BOARD_COUNT = 5
_MIN_ACCURACY = 0.8

_REPORTED = "reported second-hand from Principles of Neurodynamics (1962)"
_LEARNS_ALPHABET = Criterion(
    "at least", 0, _REPORTED, "One machine did it, so the assumed pass mark is nine boards in ten."
)
_LEARNS_TASK = Criterion("at least", 0, _REPORTED, "The pass mark for 'learned' is assumed: four test slides in five.")
_CAPACITY_EXPLANATION = (
    "With the assumed wiring, 64 potentiometers a lamp cannot hold 392 placed letters; twice as many pass. "
    "The record gives no wiring, range of positions or score."
)
_PREDICTED = "Rosenblatt 1958, p. 405: a prediction with no figure"
_STRENGTH_IS_PROPORTIONAL = Criterion(
    "within", 0.03, "derived: a meter is a sum over units", "Three standard errors, estimated at 0.01 for 20 boards."
)
_ALL_WEAKENED = Criterion("below", 0, _PREDICTED, "Every letter must lose strength, on average over the boards.")
_NONE_ERASED = Criterion("within", 0, _PREDICTED, "None means none, on any board.")


def reproduce_letter_tasks() -> Findings:
    alphabet = letters("latin", FONT)
    perfect_count = sum(score(train_on_alphabet(alphabet, seed), alphabet).exact == 1 for seed in range(_BOARD_COUNT))

    a_unit_counts = (MARK_I_A_UNITS, 1024, 2048, 4096)
    eight_letters = letters("ABCDEFGH", FONT, size=0.6)
    anywhere_accuracies = []
    local_accuracies = []
    for a_units in a_unit_counts:
        anywhere_accuracies.append(_measure_shifted_accuracy(eight_letters, build_anywhere_recipe(a_units)))
        local_accuracies.append(_measure_shifted_accuracy(eight_letters, build_local_recipe(a_units)))

    error_rates = (0, 0.1, 0.2, 0.3, 0.4)
    two_letters = draw_e_and_x()
    noisy_accuracies = [_measure_mislabelled_accuracy(two_letters, rate) for rate in error_rates]

    rows = [_LEARNS_ALPHABET.build_row("26 letters on five lamps, share of boards", 0.9, perfect_count / _BOARD_COUNT)]
    rows += [
        _LEARNS_TASK.build_row(name, _MIN_ACCURACY, accuracy, explanation)
        for name, accuracy, explanation in [
            ("Eight moved letters, cords from anywhere", anywhere_accuracies[0], _CAPACITY_EXPLANATION),
            ("Eight moved letters, local windows", local_accuracies[0], _CAPACITY_EXPLANATION),
            ("E against X with noise", noisy_accuracies[0], ""),
            ("E against X, a fifth of the labels wrong", noisy_accuracies[error_rates.index(0.2)], ""),
        ]
    ]
    shifted_series = [
        Series("from anywhere", a_unit_counts, anywhere_accuracies),
        Series("local windows", a_unit_counts, local_accuracies, color_index=1),
    ]
    noisy_series = [Series("error correction", error_rates, noisy_accuracies)]
    plots = [
        Plot("Eight letters at random positions", "A-units", "accuracy", shifted_series, log_x=True),
        Plot("E against X", "share of labels wrong", "accuracy", noisy_series),
    ]
    setup = (
        "The tasks and the 512 and 240 A-units are reported. All else is assumed: the face, the codes, the cords "
        "(x=10 y=10 θ=2 from anywhere, or x=3 y=3 θ=1 in a 7×7 window), the noise and the operator's errors. "
        f"The preset is 1960. The alphabet does not move ({_BOARD_COUNT} boards). A to H span 12 cells and move "
        f"±3, with a lamp each, for 20,000 slides ({_SHIFTED_BOARD_COUNT} boards; those above 512 A-units have no "
        f"outlet limit). E and X move ±1 with 5% noise for 2,000 slides ({_BOARD_COUNT} boards)."
    )
    return Findings(setup, rows, plots)


def _measure_shifted_accuracy(slides: Slides, recipe: Recipe) -> float:
    """Return the mean accuracy, over boards, on letters that are shifted at random and have a lamp each."""
    r_units = len(slides.classes)
    accuracies = []
    for seed in range(_SHIFTED_BOARD_COUNT):
        if recipe.a_units == MARK_I_A_UNITS:
            machine = build_machine(recipe, seed, preset="1960", r_units=r_units)
        else:
            machine = _build_enlarged_machine(recipe, seed, r_units)
        train(machine, slides, epochs=2500, code="one-lamp", fresh={"shift": 3})
        accuracies.append(score(machine, distort(slides, copies=100, seed=seed, shift=3)).accuracy)
    return float(np.mean(accuracies))


def _build_enlarged_machine(recipe: Recipe, seed: int, r_units: int) -> Machine:
    """Return a machine with the source sets and end stops of 1960, but no limit on outlets."""
    board = generate_board(recipe, RETINA_SIDE, RETINA_SIDE, None, seed)
    board = replace(board, links=build_1960_links(board.numbers, r_units))
    return Machine(board, preset="ideal", seed=seed, end_stop=HardwareConfig().end_stop)


def _measure_mislabelled_accuracy(slides: Slides, wrong_labels: float) -> float:
    """Return the mean accuracy, over boards, on two noisy letters after training with some wrong labels."""
    recipe = build_anywhere_recipe(E_AND_X_A_UNITS)
    accuracies = [measure_noisy_accuracy(slides, recipe, seed, 0.05, wrong_labels) for seed in range(_BOARD_COUNT)]
    return float(np.mean(accuracies))


def reproduce_unit_removal() -> Findings:
    fractions = (0, 0.1, 0.25, 0.5, 0.75, 0.9)
    strengths, accuracies = _measure_removal(fractions)
    relative_strengths = strengths / strengths[0]
    at_quarter = relative_strengths[fractions.index(0.25)]
    rows = [
        _STRENGTH_IS_PROPORTIONAL.build_row("Strength left with a quarter removed", 0.75, at_quarter.mean()),
        _ALL_WEAKENED.build_row("Strength left in the least harmed letter", 1, at_quarter.mean(axis=0).max()),
        _NONE_ERASED.build_row("Responses erased", 0, (at_quarter <= 0).sum()),
    ]
    series = [
        Series("mean strength", fractions, relative_strengths.mean(axis=(1, 2))),
        Series("", fractions, 1 - np.array(fractions), "theory"),
        Series("letters still read", fractions, accuracies.mean(axis=1), color_index=1),
        Series("responses not erased", fractions, (relative_strengths > 0).mean(axis=(1, 2)), color_index=2),
    ]
    setup = (
        f"{_BOARD_COUNT} machines learn 26 letters on five lamps; then random relays stick open. A response's strength "
        "is the mean of its five meters, each counted towards its right side, and it is erased at zero or below. "
        "A weakened letter can be misread without being erased."
    )
    return Findings(setup, rows, [Plot("Removing A-units", "share removed", "share of the whole machine's", series)])


def _measure_removal(fractions: tuple[float, ...]) -> tuple[Array, Array]:
    """Return (fractions, boards, letters) response strengths in volts, and (fractions, boards) accuracies."""
    alphabet = letters("latin", FONT)
    strengths = np.empty((len(fractions), _BOARD_COUNT, len(alphabet)))
    accuracies = np.empty((len(fractions), _BOARD_COUNT))
    for seed in range(_BOARD_COUNT):
        intact = train_on_alphabet(alphabet, seed)
        code = intact.state.require_code()
        expected_signs = np.where(code.lamps, 1, -1)
        for index, fraction in enumerate(fractions):
            damaged = Machine(intact.board, preset="1960", seed=seed, open_relays=fraction)
            damaged.state.set_code(code)
            damaged.potentiometers = intact.potentiometers
            result = score(damaged, alphabet)
            strengths[index, seed] = (result.reading.meters * expected_signs).mean(axis=1)
            accuracies[index, seed] = result.accuracy
    return strengths, accuracies
