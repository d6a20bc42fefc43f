"""The scores that are reported for the Mark I: on the alphabet, and on E against X.

The set-ups and criteria were fixed before measuring. A row that disagrees is a result, and no reason to change them.
"""

import numpy as np

from mark1._utils.typing import Array
from mark1.facade.score import score
from mark1.facade.train import train
from mark1.reproductions.findings import Criterion, Findings, Plot, Series
from mark1.reproductions.fixtures import FONT
from mark1.reproductions.letter_tasks import (
    E_AND_X_A_UNITS,
    build_anywhere_recipe,
    build_local_recipe,
    draw_e_and_x,
    measure_noisy_accuracy,
    train_on_alphabet,
)
from mark1.stimuli.letters import letters
from mark1.stimuli.slides import Slides

_BOARD_COUNT = 50
_SECOND_FONT = "stix-bold"
_REPORTED_EXPOSURES = 40
_MAX_EXPOSURES = 1000
_EXPOSURE_COUNTS = (10, 20, _REPORTED_EXPOSURES, 80, 160, 400, _MAX_EXPOSURES)

_PAIR_COUNT = 20
_ASSUMED_NOISE = 0.2
_NOISE_LEVELS = (0, 0.1, _ASSUMED_NOISE, 0.3, 0.4)
_REPORTED_NOISY_ACCURACY = 0.75

_REPORTED = "reported second-hand"
_TYPICAL_FRACTION = 0.5
_TYPICAL_REASON = "One outcome is reported, so the assumed pass mark is that most boards share it."
_TYPICALLY_SUCCEEDS = Criterion("above", 0, _REPORTED, _TYPICAL_REASON)
_TYPICALLY_FAILS = Criterion("below", 0, f"{_REPORTED}, with no length of training", _TYPICAL_REASON)
_MATCHES_NOISY_ACCURACY = Criterion(
    "within",
    0.05,
    f"{_REPORTED}, with no wiring or amount of noise",
    "'About 75%' is taken as 70% to 80%.",
)
_TWO_FONTS_EXPLANATION = (
    "Likely cause: the assumed machine is better than the real one. Its parts are exact, and 52 fixed slides are few "
    "for 102 potentiometers a lamp; with 64, most boards fail at 40 exposures, though not at 1,000. The real "
    "typefaces, wiring and source sets are unknown."
)
_NOISE_EXPLANATION = (
    "Likely cause: the amount of noise is unknown, and the assumed 20% is a guess. Both assumed wirings fall to 75% "
    "between 30% and 40% noise; in the record, one of the two fell."
)


def reproduce_alphabet_scores() -> Findings:
    one_font = _measure_perfect_fractions(letters("latin", FONT))
    two_fonts = _measure_perfect_fractions(letters("latin", [FONT, _SECOND_FONT]))
    rows = [
        _TYPICALLY_SUCCEEDS.build_row(
            f"One typeface, {_REPORTED_EXPOSURES} epochs, share perfect",
            _TYPICAL_FRACTION,
            one_font[_EXPOSURE_COUNTS.index(_REPORTED_EXPOSURES)],
        )
    ]
    rows += [
        _TYPICALLY_FAILS.build_row(
            f"Two typefaces, {count:,} epochs, share perfect",
            _TYPICAL_FRACTION,
            two_fonts[_EXPOSURE_COUNTS.index(count)],
            _TWO_FONTS_EXPLANATION,
        )
        for count in (_REPORTED_EXPOSURES, _MAX_EXPOSURES)
    ]
    series = [
        Series("one typeface", _EXPOSURE_COUNTS, one_font),
        Series("two typefaces", _EXPOSURE_COUNTS, two_fonts, color_index=1),
    ]
    setup = (
        f"Reported: 26 letters on five lamps were read without error after {_REPORTED_EXPOSURES} exposures a letter, "
        f"and 26 letters in two typefaces were not learned. Assumed: the typefaces ({FONT}, then {_SECOND_FONT} too), "
        "the cords (x=10 y=10 θ=2 from anywhere), the binary code, equal source sets, and error correction in steps "
        f"of 0.05 V with a margin of 1 V. {_BOARD_COUNT} boards of 512 A-units, on the 1960 preset, are tested on the "
        "slides that they learned from. An epoch is one exposure of each slide, and a board is perfect if every lamp "
        "is right on every slide."
    )
    plot = Plot("26 letters on five lamps", "epochs", "share of boards perfect", series, log_x=True)
    return Findings(setup, rows, [plot])


def _measure_perfect_fractions(alphabet: Slides) -> Array:
    """Return, for each of `_EXPOSURE_COUNTS`, the fraction of boards with every lamp correct on every slide."""
    is_perfect = np.empty((_BOARD_COUNT, len(_EXPOSURE_COUNTS)), bool)
    for seed in range(_BOARD_COUNT):
        machine = train_on_alphabet(alphabet, seed, epochs=0)
        for index, count in enumerate(_EXPOSURE_COUNTS):
            train(machine, alphabet, epochs=count, code="binary", resume=True)
            is_perfect[seed, index] = score(machine, alphabet).exact == 1
    return np.asarray(is_perfect.mean(axis=0))


def reproduce_e_and_x_scores() -> Findings:
    slides = draw_e_and_x()
    recipes = (build_anywhere_recipe(E_AND_X_A_UNITS), build_local_recipe(E_AND_X_A_UNITS))
    accuracies = np.empty((len(recipes), len(_NOISE_LEVELS), _PAIR_COUNT))
    for recipe_index, noise_index, seed in np.ndindex(accuracies.shape):
        accuracy = measure_noisy_accuracy(slides, recipes[recipe_index], seed, _NOISE_LEVELS[noise_index])
        accuracies[recipe_index, noise_index, seed] = accuracy

    pair_minimums = dict(zip(_NOISE_LEVELS, accuracies.min(axis=0), strict=True))
    rows = [
        _TYPICALLY_SUCCEEDS.build_row(
            "No noise, share of pairs perfect", _TYPICAL_FRACTION, (pair_minimums[0] == 1).mean()
        ),
        _MATCHES_NOISY_ACCURACY.build_row(
            f"{_ASSUMED_NOISE:.0%} noise, accuracy of the worse of a pair",
            _REPORTED_NOISY_ACCURACY,
            pair_minimums[_ASSUMED_NOISE].mean(),
            _NOISE_EXPLANATION,
        ),
    ]
    anywhere_accuracies, local_accuracies = accuracies.mean(axis=2)
    series = [
        Series("from anywhere", _NOISE_LEVELS, anywhere_accuracies),
        Series("local windows", _NOISE_LEVELS, local_accuracies, color_index=1),
        Series("reported, at the assumed noise", [_ASSUMED_NOISE], [_REPORTED_NOISY_ACCURACY], "expected", 2),
    ]
    setup = (
        f"Reported: two perceptrons of {E_AND_X_A_UNITS} A-units told E from X perfectly without noise, and one of "
        "them fell to about 75% with noise. Assumed: the two wirings (x=10 y=10 θ=2 from anywhere, and x=3 y=3 θ=1 in "
        f"a 7×7 window), letters of 14 cells that move ±1, and noise that inverts {_ASSUMED_NOISE:.0%} of the cells "
        f"in training and test. {_PAIR_COUNT} pairs of boards, on the 1960 preset, get error correction on up to 2,000 "
        "slides and are tested on 500. Without noise, the test repeats the 18 slides of training."
    )
    return Findings(setup, rows, [Plot("E against X", "share of cells inverted", "accuracy", series)])
