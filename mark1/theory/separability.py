"""What a machine can learn from a set of slides, computed without training it."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from mark1._utils.errors import InputError, check_type
from mark1._utils.separability import find_separating_weights
from mark1._utils.typing import Array
from mark1.facade.machine import Machine
from mark1.stimuli.slides import Slides
from mark1.training.code_search import choose_code
from mark1.training.config import TrainingConfig

_MAX_MATRIX_SIZE = 2**24  # entries
_CodeSetting = str | Mapping[str, str] | None


def overlaps(machine: Machine, slides: Slides) -> Array:
    """Count the relays that both slides of each pair close.

    Parameters
    ----------
    machine : Machine
        It need not be trained. Its failed cells and relays count.
    slides : Slides
        Up to 4,096.

    Returns
    -------
    numpy.ndarray of int, shape (n, n)
        A row divided by its diagonal entry is a measured Pc.

    Raises
    ------
    InputError
        If there are too many slides, or n × A exceeds 2²⁴.

    Examples
    --------
    >>> import mark1
    >>> mark1.theory.overlaps(mark1.Machine(mark1.random_board()), mark1.bars()).shape
    (40, 40)
    """
    activity = _compute_activity(machine, slides)
    max_slide_count = math.isqrt(_MAX_MATRIX_SIZE)
    if len(slides) > max_slide_count:
        raise InputError(f"the number of slides must be at most {max_slide_count:,}, got {len(slides):,}")
    return (activity @ activity.T).astype(np.int64)


def can_learn(machine: Machine, slides: Slides, code: _CodeSetting = None) -> bool:
    """Decide, by linear programming, whether any setting of the potentiometers makes every lamp correct on every slide.

    Source sets and failed cells and relays count; the motors, margin and end stops do not.

    Parameters
    ----------
    machine : Machine
        It is not changed.
    slides : Slides
        The training set.
    code : {"fitted", "one-lamp", "binary"} or mapping, optional
        As in `train`. By default the machine's own, or else the one that `train` would choose.

    Returns
    -------
    bool

    Raises
    ------
    InputError
        If the machine has feedback or loops, its delays or frames are read unsettled, or n × A exceeds 2²⁴.

    Examples
    --------
    >>> import mark1
    >>> mark1.theory.can_learn(mark1.Machine(mark1.random_board()), mark1.shapes())
    True
    """
    problems = _build_lamp_problems(machine, slides, code)
    return all(find_separating_weights(points, is_lit) is not None for points, is_lit in problems)


def most_corrections(machine: Machine, slides: Slides, code: _CodeSetting = None) -> Array:
    """Compute Novikoff's bound on the number of corrections of each lamp.

    It holds for the alpha system, starting from zero, at margin 0 and away from the end stops.

    Parameters
    ----------
    machine : Machine
        It is not changed.
    slides : Slides
        The training set.
    code : {"fitted", "one-lamp", "binary"} or mapping, optional
        As in `can_learn`.

    Returns
    -------
    numpy.ndarray of float, shape (R,)
        Infinite for a lamp that cannot learn the slides.

    Raises
    ------
    InputError
        If the machine has feedback or loops, its delays or frames are read unsettled, or n × A exceeds 2²⁴.

    Examples
    --------
    >>> import mark1
    >>> machine, bars = mark1.Machine(mark1.random_board(), preset="ideal", r_units=1), mark1.bars()
    >>> bound = mark1.theory.most_corrections(machine, bars)[0]
    >>> bool(mark1.train(machine, bars, margin=0).corrections <= bound < float("inf"))
    True
    """
    problems = _build_lamp_problems(machine, slides, code)
    return np.array([_compute_novikoff_bound(points, is_lit) for points, is_lit in problems])


def _compute_activity(machine: Machine, slides: Slides) -> Array:
    """Validate the arguments, and return the (n, A) closed relays as floats."""
    check_type(machine, Machine, "plug the board in with mark1.Machine(board)")
    check_type(slides, Slides, "make them with mark1.Slides(pictures, labels)")
    a_units = machine.board.a_units
    if not 0 < len(slides) * a_units <= _MAX_MATRIX_SIZE:
        raise InputError(
            f"slides × A-units must be 1 to {_MAX_MATRIX_SIZE:,}, got {len(slides):,} × {a_units:,}; "
            "change the number of slides"
        )
    return machine.activity(slides).astype(float)


def _build_lamp_problems(machine: Machine, slides: Slides, setting: _CodeSetting) -> Iterator[tuple[Array, Array]]:
    """For each lamp, yield the (n, units) relays of its source set, and (n,) whether it should be lit."""
    activity = _compute_activity(machine, slides)
    if machine.model.hardware.feedback:
        raise InputError("feedback makes each lamp depend on the others; build the machine with feedback=False")
    board = machine.board
    if board.has_loops:
        raise InputError(
            "a board with loops can carry its state from one slide to the next, so its relays are not a function of "
            "the slide; train the machine to find out"
        )
    if (board.has_delays or slides.frames > 1) and machine.model.is_read_unsettled(slides.frames):
        raise InputError("the lags and delays outlast the exposure, a frame or the gap; lengthen those")
    if setting is None and machine.code:
        code = machine.code
    else:
        config = TrainingConfig.from_mapping({} if setting is None else {"code": setting})
        code = choose_code(machine.state, slides, config.code, None)
    expected_lamps = code.lamps[code.find_indices(slides.classes)[slides.targets]]
    for source_set, is_lit in zip(machine.board.links.T, expected_lamps.T, strict=True):
        yield activity[:, source_set], is_lit


def _compute_novikoff_bound(points: Array, is_lit: Array) -> float:
    """Return (radius / maximum margin)² for binary `points`, or infinity if they are not separable."""
    from scipy.optimize import nnls

    if find_separating_weights(points, is_lit) is None:
        return math.inf
    signed_points = np.where(is_lit, 1, -1)[:, None] * points
    point_count, dimensions = points.shape
    # The maximum margin is a least-distance problem, whose dual is non-negative least squares.
    dual_matrix = np.vstack([signed_points.T, np.ones(point_count)])
    dual_target = np.append(np.zeros(dimensions), 1)
    multipliers, _ = nnls(dual_matrix, dual_target, maxiter=30 * point_count)
    weights = signed_points.T @ multipliers
    squared_radius = points.sum(axis=1).max()
    return float(squared_radius * (weights @ weights) / (signed_points @ weights).min() ** 2)
