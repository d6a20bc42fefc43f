"""Choosing a response code, and fitting one to the training set.

A lamp splits the classes in two, and some splits are far easier for a board than others. A ridge
regression from A-units to classes is solved once. Since it is linear, any lamp's meter then has a
known mean for each class and a known covariance, from which the error rate of a code is estimated.
Simulated annealing minimizes that estimate by flipping lamps and swapping words.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mark1._numba.bits import unpack_bits
from mark1._numba.jit import inline, kernel, subroutine
from mark1._numba.streams import (
    derive_stream_key,
    draw_bits,
    draw_integer,
    draw_uniform,
    draw_uniforms,
    fill_permutation,
)
from mark1._utils.errors import prefix_errors
from mark1._utils.typing import Array
from mark1.machine import codes
from mark1.machine.association import AssociationLayer
from mark1.machine.state import MachineState
from mark1.simulation.presentation import compute_timed_relays
from mark1.stimuli.distortion import Distorter, DistortionConfig
from mark1.stimuli.slides import Label, Slides
from mark1.training.fitted import get_board_code

_MAX_SAMPLE_SIZE = 8192  # slides
_MIN_FRESH_SAMPLE_SIZE = 2048
_MAX_UNITS = 1024  # of each source set in the regression
_MAX_OUTPUTS = 4096  # source sets × classes; with more, the initial code is used
_RIDGE_PENALTY = 0.003  # for each slide
_WEIGHT_SCALE = 4096  # the regression's weights are integer multiples of its inverse
_MIN_VARIANCE = 0.02
_MAX_OPERATIONS = 4 * 10**8  # iterations × the cost of one
_ITERATIONS_PER_BIT = 80  # of the code
_WRONG_LAMP_COST = 0.05  # relative to a misread slide
_CONSTANT_LAMP_COST = 1000
_SEPARATION_GAIN = 2.5  # the delta rule separates words better than the regression that approximates it


def choose_code(
    state: MachineState, slides: Slides, setting: str | Mapping[str, str], fresh: DistortionConfig | None
) -> codes.Code:
    """Return the code for `setting`, which is a value of `TrainingConfig.code`."""
    classes = slides.classes
    r_units = state.model.board.r_units
    codes.check_code_capacity(classes, r_units)
    if setting != "fitted":
        return build_code(classes, r_units, setting)
    return get_board_code(state.model.board, classes) or codes.Code(classes, _fit_words(state, slides, fresh) > 0)


def build_code(classes: tuple[Label, ...], r_units: int, setting: str | Mapping[str, str]) -> codes.Code:
    """Return the code for a `setting` other than "fitted"."""
    with prefix_errors("training.code"):
        if not isinstance(setting, str):
            return codes.parse_code(classes, r_units, setting)
        if setting == "binary":
            return codes.build_binary_code(classes, r_units)
        return codes.build_one_lamp_code(classes, r_units)


class _Regression(NamedTuple):
    source_sets: Array  # (R,) the index of each lamp's source set; lamps with the same A-units share one
    means: Array  # (classes, source sets × classes) the mean outputs on each class
    covariance: Array  # (source sets × classes, source sets × classes) of the outputs within a class
    priors: Array  # (classes,) the fraction of the slides in each class


def _fit_words(state: MachineState, slides: Slides, fresh: DistortionConfig | None) -> Array:
    """Return (classes, R) words of ±1."""
    board = state.model.board
    class_count = len(slides.classes)
    key = derive_stream_key(state.model.seed, "code")
    words = _draw_initial_words(class_count, board.r_units, key)
    set_indices: dict[bytes, int] = {}
    source_sets = np.array([set_indices.setdefault(links.tobytes(), len(set_indices)) for links in board.links.T])
    if class_count == 2 or len(set_indices) * class_count > _MAX_OUTPUTS:
        return words
    iteration_cost = class_count**2 * (board.r_units + 8)
    iteration_count = min(_ITERATIONS_PER_BIT * words.size, _MAX_OPERATIONS // iteration_cost)
    regression = _fit_regression(state, _sample_slides(slides, fresh, key), source_sets)
    means = np.zeros((class_count, board.r_units))
    covariance = np.zeros((board.r_units, board.r_units))
    workspace = np.zeros((class_count + 1, board.r_units))
    _anneal_words(regression, key, iteration_count, words, means, covariance, workspace)
    return words


def _draw_initial_words(class_count: int, r_units: int, key: int) -> Array:
    """Return (classes, R) distinct words of ±1. The first two are opposite, so that no lamp is constant."""
    words = np.where(draw_uniforms(key, class_count * r_units).reshape(class_count, r_units) < 0.5, 1.0, -1.0)
    prefix_length = min(r_units, (class_count - 1).bit_length() + 3)
    permutation = np.empty(2**prefix_length - 2, np.int32)
    fill_permutation(key, 0, permutation)
    prefixes = np.concatenate([[0, 2**prefix_length - 1], permutation + 1])[:class_count]
    words[:, :prefix_length] = 2.0 * (prefixes[:, None] >> np.arange(prefix_length) & 1) - 1
    words[1] = -words[0]
    return words


def _sample_slides(slides: Slides, fresh: DistortionConfig | None, key: int) -> Slides:
    order = np.empty(len(slides), np.int32)
    fill_permutation(key, 1, order)
    sample_size = min(len(slides), _MAX_SAMPLE_SIZE)
    if fresh:
        indices = np.resize(order, max(sample_size, _MIN_FRESH_SAMPLE_SIZE))
        bits = Distorter(slides, fresh, key).distort_cells(indices, 2)
    else:
        indices = order[:sample_size]
        bits = slides.bits[indices]
    return Slides.from_bits(bits, slides.optics, slides.classes, slides.targets[indices])


def _fit_regression(state: MachineState, slides: Slides, source_sets: Array) -> _Regression:
    """Regress the one-hot classes on the relays of each source set."""
    board = state.model.board
    _, first_lamps = np.unique(source_sets, return_index=True)
    units_by_set = [np.flatnonzero(board.links[:, lamp])[:_MAX_UNITS] for lamp in first_lamps]
    unit_count = int(np.concatenate(units_by_set).max()) + 1
    if slides.frames > 1 or board.has_loops or board.has_delays:
        relays = compute_timed_relays(state, slides.bits)
    else:
        relays = AssociationLayer(board.truncate_units(unit_count)).compute_relays(slides.bits)
    activity = unpack_bits(relays, unit_count)
    one_hot = np.zeros((len(slides), len(slides.classes)), np.float32)
    one_hot[np.arange(len(slides)), slides.targets] = 1
    outputs_by_set = []
    for units in units_by_set:
        inputs = activity[:, units].astype(np.float32)  # their products are counts, and so exact
        gram = (inputs.T @ inputs).astype(float) + _RIDGE_PENALTY * len(slides) * np.eye(len(units))
        # Integer weights keep the sums exact, so that the number of BLAS threads cannot matter.
        weights = np.rint(np.linalg.solve(gram, inputs.T @ one_hot) * _WEIGHT_SCALE).astype(np.float32)
        outputs_by_set.append((inputs @ weights).astype(float))
    outputs = np.hstack(outputs_by_set)
    class_sizes = np.maximum(one_hot.sum(axis=0, dtype=float), 1)
    means = np.rint(one_hot.T @ outputs / class_sizes[:, None])
    deviations = outputs - means[slides.targets]
    covariance = deviations.T @ deviations / len(slides)
    return _Regression(source_sets, means / _WEIGHT_SCALE, covariance / _WEIGHT_SCALE**2, class_sizes / len(slides))


@kernel
def _anneal_words(
    regression: _Regression,
    key: int,
    iteration_count: int,
    words: Array,
    means: Array,
    covariance: Array,
    workspace: Array,
) -> None:
    """Anneal `words` in place. A move flips one lamp of one word, or swaps two words that differ only in that lamp.

    `means` (classes, R) and `covariance` (R, R) are buffers for the meters' moments under the current words.
    """
    class_count, lamp_count = words.shape
    for lamp in range(lamp_count):
        _update_moments(regression, words, lamp, means, covariance)
    cost = _estimate_cost(regression, words, means, covariance, workspace)
    for iteration in range(iteration_count):
        iteration_key = draw_bits(key, iteration + 2)
        target = draw_integer(iteration_key, 0, class_count)
        lamp = draw_integer(iteration_key, 1, lamp_count)
        neighbor = _find_neighbor(words, target, lamp)
        _flip_lamp(regression, words, target, neighbor, lamp, means, covariance)
        remaining = 1 - iteration / iteration_count
        temperature = 0.15 * (remaining * remaining) * cost / class_count
        new_cost = _estimate_cost(regression, words, means, covariance, workspace)
        if new_cost < cost - temperature * math.log(1 - draw_uniform(iteration_key, 2)):
            cost = new_cost
        else:
            _flip_lamp(regression, words, target, neighbor, lamp, means, covariance)


@inline
def _find_neighbor(words: Array, target: int, lamp: int) -> int:
    """Return the class whose word differs from that of `target` only in `lamp`, or else `target`."""
    for other in range(len(words)):
        is_neighbor = True
        for index in range(words.shape[1]):
            is_neighbor &= (words[other, index] == words[target, index]) != (index == lamp)
        if is_neighbor:
            return other
    return target


@subroutine
def _flip_lamp(
    regression: _Regression, words: Array, target: int, neighbor: int, lamp: int, means: Array, covariance: Array
) -> None:
    words[target, lamp] *= -1
    if neighbor != target:
        words[neighbor, lamp] *= -1
    _update_moments(regression, words, lamp, means, covariance)


@subroutine
def _update_moments(regression: _Regression, words: Array, lamp: int, means: Array, covariance: Array) -> None:
    """Compute the mean meter of `lamp` on each class, and its covariance with every lamp."""
    class_count, lamp_count = words.shape
    offset = regression.source_sets[lamp] * class_count
    covariance[lamp] = 0
    for row in range(class_count):
        means[row, lamp] = _dot_column(regression.means[row, offset:], words, lamp)
        source_set = -1
        product = 0.0
        for other in range(lamp_count):
            if regression.source_sets[other] != source_set:
                source_set = regression.source_sets[other]
                product = _dot_column(regression.covariance[source_set * class_count + row, offset:], words, lamp)
            covariance[lamp, other] += words[row, other] * product
    covariance[lamp, lamp] += _MIN_VARIANCE
    for other in range(lamp_count):
        covariance[other, lamp] = covariance[lamp, other]


@inline
def _dot_column(values: Array, words: Array, lamp: int) -> float:
    total = 0.0
    for row in range(len(words)):
        total += values[row] * words[row, lamp]
    return total


@subroutine
def _estimate_cost(regression: _Regression, words: Array, means: Array, covariance: Array, workspace: Array) -> float:
    """Return the expected fraction of misread slides, plus penalties for wrong and constant lamps."""
    class_count, lamp_count = words.shape
    priors = regression.priors
    gains = workspace[class_count]
    for lamp in range(lamp_count):
        correlation = 0.0
        for row in range(class_count):
            correlation += priors[row] * words[row, lamp] * means[row, lamp]
        gains[lamp] = 1 / math.sqrt(1.02 - min(correlation, 1))  # the delta rule gives an easy lamp a larger meter
    cost = 0.0
    for lamp in range(lamp_count):
        lit_count = 0
        deviation = math.sqrt(covariance[lamp, lamp])
        for row in range(class_count):
            lit_count += words[row, lamp] > 0
            cost += _WRONG_LAMP_COST * priors[row] * _compute_tail(words[row, lamp] * means[row, lamp] / deviation)
            workspace[row, lamp] = 0
            for other in range(lamp_count):
                workspace[row, lamp] += covariance[lamp, other] * words[row, other] * gains[other]
        if lit_count == 0 or lit_count == class_count:  # a constant lamp is never wrong, but carries no information
            cost += _CONSTANT_LAMP_COST
    for first in range(class_count):
        for second in range(first):
            variance = first_margin = second_margin = 0.0
            for lamp in range(lamp_count):
                difference = (words[first, lamp] - words[second, lamp]) * gains[lamp]
                variance += difference * (workspace[first, lamp] - workspace[second, lamp])
                first_margin += difference * means[first, lamp]
                second_margin -= difference * means[second, lamp]
            scale = _SEPARATION_GAIN / math.sqrt(variance)
            first_errors = priors[first] * _compute_tail(first_margin * scale)
            second_errors = priors[second] * _compute_tail(second_margin * scale)
            cost += first_errors + second_errors
    return cost


@inline
def _compute_tail(z_score: float) -> float:
    """Return P(T < −`z_score`) for Student's t with 4 degrees of freedom, whose heavy tails allow for outliers."""
    ratio = z_score / math.sqrt(4 + z_score * z_score)
    return 0.5 - 0.25 * ratio * (3 - ratio * ratio)
