"""Rosenblatt's and Cover's formulas, which need no board."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Annotated

import numpy as np
from pydantic import Field

from mark1._utils.config import Config
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.limits import MAX_A_UNITS, MAX_THRESHOLD
from mark1.machine.imperfections import Share

_CordCount = Annotated[int, Field(ge=0, le=200)]
_MAX_POINTS = 20_000


class _UnitArguments(Config):
    excitatory: _CordCount
    inhibitory: _CordCount
    lit: Share
    threshold: int = Field(0, ge=-MAX_THRESHOLD, le=MAX_THRESHOLD)
    overlap: Share = 1
    activity: Share = 0


class _LearningLimitArguments(Config):
    a_units: int = Field(ge=2, le=MAX_A_UNITS)
    pa: float = Field(gt=0, lt=1)
    pc_same: Share
    pc_other: Share
    spreads: list[Annotated[float, Field(ge=1e-9, le=1)]] = Field(min_length=1)


class _SeparableShareArguments(Config):
    points: int = Field(ge=1, le=_MAX_POINTS)
    dimensions: int = Field(ge=1)


def pa(excitatory: int, inhibitory: int, threshold: int, lit: float) -> float:
    """Compute Rosenblatt's Pa, the probability that an A-unit closes, for the "anywhere" layout.

    Parameters
    ----------
    excitatory, inhibitory : int
        The A-unit's numbers of cords, each up to 200.
    threshold : int
        The relay closes when excitatory minus inhibitory input is at least this.
    lit : float
        The fraction of the S-cells that are on.

    Returns
    -------
    float

    Raises
    ------
    InputError
        If an argument is out of range.

    Examples
    --------
    >>> from mark1 import theory
    >>> round(theory.pa(3, 1, threshold=2, lit=0.2), 4)
    0.0848
    """
    unit = _UnitArguments.from_mapping(
        {"excitatory": excitatory, "inhibitory": inhibitory, "threshold": threshold, "lit": lit}
    )
    probabilities, net_inputs = _compute_input_distribution(unit)
    return min(1.0, float(probabilities[net_inputs >= unit.threshold].sum()))


def pc(excitatory: int, inhibitory: int, threshold: int, lit: float, overlap: float) -> float:
    """Compute Rosenblatt's Pc, the probability that an A-unit that one slide closes is closed by another.

    It holds for the "anywhere" layout and two slides of equal area.

    Parameters
    ----------
    excitatory, inhibitory : int
        The A-unit's numbers of cords, each up to 200.
    threshold : int
        The relay closes when excitatory minus inhibitory input is at least this.
    lit : float
        The fraction of the S-cells that each slide turns on.
    overlap : float
        The fraction of a slide's lit cells that the other slide shares.

    Returns
    -------
    float

    Raises
    ------
    InputError
        If an argument is out of range, `overlap` is impossible for `lit`, or the A-unit never closes.

    Examples
    --------
    >>> from mark1 import theory
    >>> round(theory.pc(7, 3, threshold=1, lit=0.2, overlap=0), 4)
    0.5149
    """
    unit = _UnitArguments.from_mapping(
        {"excitatory": excitatory, "inhibitory": inhibitory, "threshold": threshold, "lit": lit, "overlap": overlap}
    )
    newly_lit_fraction = unit.lit * (1 - unit.overlap)
    dark_fraction = 1 - unit.lit
    if newly_lit_fraction > dark_fraction + 1e-12:
        raise InputError(f"overlap must be at least {2 - 1 / unit.lit:.6g} when lit is {lit}, got {overlap}")
    probabilities, net_inputs = _compute_input_distribution(unit)
    is_closed = net_inputs >= unit.threshold
    if not probabilities[is_closed].any():
        raise InputError(f"with threshold {threshold} the A-unit never closes, so Pc is undefined; lower the threshold")
    turn_on_probability = min(1, newly_lit_fraction / dark_fraction) if dark_fraction else 0
    excitatory_transitions = _compute_transition_matrix(unit.excitatory, unit.overlap, turn_on_probability)
    inhibitory_transitions = _compute_transition_matrix(unit.inhibitory, unit.overlap, turn_on_probability)
    # The probability that the second slide closes the unit, for each input from the first.
    conditional = excitatory_transitions @ is_closed @ inhibitory_transitions.T
    return min(1.0, float(np.average(conditional[is_closed], weights=probabilities[is_closed])))


def threshold_for(activity: float, excitatory: int, inhibitory: int, lit: float) -> int:
    """Find the threshold whose Pa is nearest to `activity`.

    Parameters
    ----------
    activity : float
        The target fraction of closed relays.
    excitatory, inhibitory : int
        The A-unit's numbers of cords, each up to 200.
    lit : float
        The fraction of the S-cells that are on.

    Returns
    -------
    int
        From −`inhibitory` to `excitatory`.

    Raises
    ------
    InputError
        If an argument is out of range.

    Examples
    --------
    >>> from mark1 import theory
    >>> theory.threshold_for(0.1, excitatory=3, inhibitory=1, lit=0.2)
    2
    """
    unit = _UnitArguments.from_mapping(
        {"activity": activity, "excitatory": excitatory, "inhibitory": inhibitory, "lit": lit}
    )
    probabilities, net_inputs = _compute_input_distribution(unit)
    thresholds = range(unit.excitatory, -unit.inhibitory - 1, -1)
    return min(thresholds, key=lambda threshold: abs(probabilities[net_inputs >= threshold].sum() - unit.activity))


def learning_limit(a_units: int, pa: float, pc_same: float, pc_other: float, spreads: Sequence[float]) -> float:
    """Compute the accuracy to which forced training converges (Rosenblatt 1958, Eqs. 9 and 11).

    Parameters
    ----------
    a_units : int
        The number in each source set, at least 2.
    pa : float
        The probability that an A-unit closes, strictly between 0 and 1.
    pc_same, pc_other : float
        The mean Pc within a class, and between classes.
    spreads : sequence of float
        The standard deviations σj of those Pc.

    Returns
    -------
    float

    Raises
    ------
    InputError
        If an argument is out of range.

    Examples
    --------
    >>> from mark1 import theory
    >>> round(theory.learning_limit(200, 0.05, 0.09, 0.06, [0.045, 0.030]), 3)
    0.964
    """
    arguments = _LearningLimitArguments.from_mapping(
        {"a_units": a_units, "pa": pa, "pc_same": pc_same, "pc_other": pc_other, "spreads": spreads}
    )
    variance = (1 / arguments.pa - 1) * sum(spread**2 for spread in arguments.spreads) / (arguments.a_units - 1)
    z_score = (arguments.pc_same - arguments.pc_other) / math.sqrt(variance)
    any_closed_probability = 1 - (1 - arguments.pa) ** arguments.a_units
    return any_closed_probability * NormalDist().cdf(z_score)


def separable_share(points: int, dimensions: int) -> float:
    """Compute Cover's fraction of the labellings of points that a hyperplane through the origin separates.

    Parameters
    ----------
    points : int
        The number of points, in general position; up to 20,000.
    dimensions : int
        Of the space, such as the number of A-units.

    Returns
    -------
    float

    Raises
    ------
    InputError
        If an argument is out of range.

    Examples
    --------
    >>> from mark1 import theory
    >>> theory.separable_share(40, dimensions=20)
    0.5
    """
    arguments = _SeparableShareArguments.from_mapping({"points": points, "dimensions": dimensions})
    # The exact sum of comb(points − 1, k). The recurrence is far faster than math.comb for each term.
    total = 0
    coefficient = 1
    for k in range(min(arguments.dimensions, arguments.points)):
        total += coefficient
        coefficient = coefficient * (arguments.points - 1 - k) // (k + 1)
    return total / 2 ** (arguments.points - 1)


def _compute_input_distribution(unit: _UnitArguments) -> tuple[Array, Array]:
    """Return, at [e, i], the probability that e excitatory and i inhibitory cords are on, and the net input e − i."""
    probabilities = np.outer(
        _compute_binomial_pmf(unit.excitatory, unit.lit), _compute_binomial_pmf(unit.inhibitory, unit.lit)
    )
    net_inputs = np.subtract.outer(np.arange(unit.excitatory + 1), np.arange(unit.inhibitory + 1))
    return probabilities, net_inputs


def _compute_transition_matrix(cord_count: int, stay_on_probability: float, turn_on_probability: float) -> Array:
    """Return, at [j, k], the probability that k cords are on for the second slide if j are for the first."""
    matrix = np.empty((cord_count + 1, cord_count + 1))
    for on_count in range(cord_count + 1):
        staying_on = _compute_binomial_pmf(on_count, stay_on_probability)
        turning_on = _compute_binomial_pmf(cord_count - on_count, turn_on_probability)
        matrix[on_count] = np.convolve(staying_on, turning_on)
    return matrix


def _compute_binomial_pmf(count: int, probability: float) -> Array:
    """Return the probabilities of 0 to `count` successes."""
    # SciPy's binomial rounds its coefficients, which changes `threshold_for` on ties, and is slow to import.
    terms = [math.comb(count, k) * probability**k * (1 - probability) ** (count - k) for k in range(count + 1)]
    return np.array(terms, float)
