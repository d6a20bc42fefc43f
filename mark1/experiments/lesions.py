"""Lesions of a trained machine: removing A-units by name or by importance, and the accuracy as they are removed."""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from mark1._numba.streams import derive_stream_key, draw_uniforms
from mark1._utils.config import Config, Seed, parse_choice, split_names
from mark1._utils.errors import InputError, check_type, format_list
from mark1._utils.progress import ProgressCallback
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.experiments.result import Experiment, Result
from mark1.facade.machine import Machine
from mark1.facade.score import score
from mark1.machine.imperfections import Share
from mark1.optimization.importance import MAX_SAMPLE_SIZE, compute_importance
from mark1.optimization.lesioning import copy_without_units, remove_board_units
from mark1.stimuli.distortion import Distorter
from mark1.stimuli.slides import Slides

ORDERS = ("random", "most-important", "least-important")
_DEFAULT_SHARES = (0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_MAX_REPEATS = 1000


class _LesionConfig(Config):
    share: Share | None
    seed: Seed | None


class _CurveConfig(Config):
    shares: list[Share] = Field(min_length=1)
    repeats: int = Field(ge=1, le=_MAX_REPEATS)
    seed: Seed


@dataclass(frozen=True, eq=False)
class LesionCurve:
    """The accuracy against the number of A-units removed, as `score_lesions` returns it.

    The keys of each dict are "random", "most-important" and "least-important".

    Attributes
    ----------
    removed : numpy.ndarray of int, shape (points,)
        The numbers of A-units removed, ascending.
    shares : numpy.ndarray of float, shape (points,)
        The same as fractions of the board's A-units.
    accuracy : dict of numpy.ndarray, shape (points,)
        As in `Score`; for "random", the mean over the repeats.
    random_accuracies : numpy.ndarray, shape (repeats, points)
        The accuracy in each random order.
    units : dict of list of str
        All A-units in their order of removal; for "random", that of the first repeat.
    count : int
        The number of test slides.
    qualifier : str
        As in `Score`.
    is_ranked_on_test : bool
        Whether importance was measured on test slides, because a class has no other training slides.

    Examples
    --------
    >>> import mark1
    >>> curve = mark1.score_lesions(mark1.run("bars"), shares=[0, 0.5], repeats=1)
    >>> curve.shares.tolist(), curve.accuracy["least-important"].tolist()
    ([0.0, 0.5], [1.0, 1.0])
    """

    removed: Array
    shares: Array
    accuracy: dict[str, Array]
    random_accuracies: Array
    units: dict[str, list[str]]
    count: int
    qualifier: str
    is_ranked_on_test: bool

    def summary(self) -> list[dict[str, Any]]:
        """Return a row for each order and point, ready for `pandas.DataFrame`.

        Returns
        -------
        list of dict
            With the keys `order`, `removed`, `share` and `accuracy`.

        Examples
        --------
        >>> import mark1
        >>> mark1.score_lesions(mark1.run("bars"), shares=[0]).summary()[0]
        {'order': 'random', 'removed': 0, 'share': 0.0, 'accuracy': 1.0}
        """
        return [
            {"order": order, "removed": int(removed), "share": float(share), "accuracy": float(accuracy)}
            for order, accuracies in self.accuracy.items()
            for removed, share, accuracy in zip(self.removed, self.shares, accuracies, strict=True)
        ]

    def __repr__(self) -> str:
        caveats = filter(None, [self.qualifier, "importance measured on them" if self.is_ranked_on_test else ""])
        qualifier = "".join(f", {caveat}" for caveat in caveats)
        return (
            f"<LesionCurve: {self.removed[0]:,} to {self.removed[-1]:,} of {len(self.units['random']):,} A-units "
            f"removed, on {self.count:,} slides{qualifier}>"
        )


def measure_importance(source: Result | Machine, training_slides: Slides | None = None) -> Array:
    """Measure how much a trained machine's answers change when each A-unit alone is removed.

    The change includes the unit's effect on others, through delays and loops too. docs/explain.md gives the method.

    Parameters
    ----------
    source : Result or Machine
        What `run` returns, or a trained machine. It is not changed.
    training_slides : Slides, optional
        The slides to measure on. Required for a machine; by default a result's, without its test slides.

    Returns
    -------
    numpy.ndarray of float, shape (A,)
        In nats, in the order of the rows of `Machine.potentiometers`; 0 for a unit that changes no answer.

    Raises
    ------
    InputError
        If the machine is untrained, or the slides are missing or do not fit its retina.

    Examples
    --------
    >>> import mark1
    >>> slides, machine = mark1.shapes(), mark1.Machine(mark1.random_board())
    >>> _ = mark1.train(machine, slides)
    >>> mark1.measure_importance(machine, slides).shape
    (512,)
    """
    return compute_importance(_get_machine(source), select_importance_slides(source, training_slides)[0])


def lesion_machine(
    source: Result | Machine,
    units: str | int | Iterable[str | int] | None = None,
    *,
    share: float | None = None,
    order: str | None = None,
    training_slides: Slides | None = None,
    seed: int | None = None,
) -> Machine:
    """Return a copy of a machine without some A-units, their cords and their potentiometers.

    The copy keeps the other potentiometers, and can be scored, saved and trained again.

    Parameters
    ----------
    source : Result or Machine
        What `run` returns, or a machine. It is not changed.
    units : str, int or iterable of them, optional
        The A-units to remove, such as ["A3", "A40"], [3, 40] or "A3,A40".
    share : float, optional
        Instead of `units`, the fraction of the A-units to remove.
    order : {"random", "most-important", "least-important"}, optional
        Which units `share` takes first; by default, "random".
    training_slides : Slides, optional
        The slides on which importance is measured, as in `measure_importance`.
    seed : int, optional
        Of the random order; by default, 1.

    Returns
    -------
    Machine

    Raises
    ------
    InputError
        If a unit is not on the board, no unit would remain, or an argument does not apply.

    Examples
    --------
    >>> import mark1
    >>> result = mark1.run("bars")
    >>> mark1.score(mark1.lesion_machine(result, share=0.5, order="least-important"), result.slides.test).accuracy
    1.0
    >>> "A3" in mark1.lesion_machine(result, ["A3", "A40"]).graph()
    False
    """
    machine = _get_machine(source)
    board = machine.board
    config = _LesionConfig.from_mapping({"share": share, "seed": seed})
    if order is not None:
        order = parse_choice(order, ORDERS, "order")
    if (units is None) == (share is None):
        raise InputError(f"give either `units` or `share`, got units={units!r:.60} and share={share!r}")
    is_by_importance = order not in (None, "random")
    for name, value, applies, condition in (
        ("order", order, units is None, "`share`"),
        ("seed", seed, units is None and not is_by_importance, "`share` in random order"),
        ("training_slides", training_slides, is_by_importance, "an order by importance"),
    ):
        if value is not None and not applies:
            raise InputError(f"`{name}` applies only to {condition}, got {value!r:.60}; omit it")
    if units is not None:
        removed = _find_unit_indices(board, units)
    else:
        if is_by_importance:
            ranking = _rank_by_importance(measure_importance(source, training_slides))[str(order)]
        else:
            ranking = _rank_at_random(board, 1 if config.seed is None else config.seed)
        removed = ranking[: round((config.share or 0) * board.a_units)]
    if len(removed) == board.a_units:
        raise InputError(f"a lesion must leave at least one A-unit, but removes all {board.a_units:,}")
    lesioned = copy.deepcopy(machine.copy_for_inference())
    lesioned.replug(remove_board_units(board, removed))
    lesioned.training_state.close_run()  # so that `resume` trains it, even if the original had converged
    return lesioned


def score_lesions(
    source: Result | Machine,
    slides: Slides | None = None,
    *,
    training_slides: Slides | None = None,
    shares: Sequence[float] | Array = _DEFAULT_SHARES,
    repeats: int = 5,
    seed: int = 1,
    progress: ProgressCallback | None = None,
) -> LesionCurve:
    """Score a trained machine as its A-units are removed: at random, most important first, and least important first.

    Each point is the `score` of the lesioned machine, without retraining.

    Parameters
    ----------
    source : Result or Machine
        What `run` returns, or a trained machine. It is not changed.
    slides : Slides, optional
        The test slides. Required for a machine; by default, a result's.
    training_slides : Slides, optional
        The slides on which importance is measured. Required for a machine; by default, a result's. Those that are also
        test slides are omitted, unless a class has no others, which `is_ranked_on_test` then reports.
    shares : sequence of float
        The fractions of the A-units to remove. With all removed, every slide is undecided.
    repeats : int
        The number of random orders.
    seed : int
        Of the first random order; each further one takes the next integer.
    progress : callable, optional
        Called as `progress(done, total)`, with numbers of orders.

    Returns
    -------
    LesionCurve

    Raises
    ------
    InputError
        If the machine is untrained, slides are missing or do not fit it, or a setting is out of range.

    Examples
    --------
    >>> import mark1
    >>> curve = mark1.score_lesions(mark1.run("e-vs-x"), shares=[0.25, 0.5])
    >>> (curve.accuracy["most-important"] < curve.accuracy["least-important"]).tolist()
    [True, True]
    """
    machine = _get_machine(source)
    board = machine.board
    config = _CurveConfig.from_mapping({"shares": shares, "repeats": repeats, "seed": seed})
    if slides is None:
        if not isinstance(source, Experiment):
            raise InputError("a Machine stores no slides; pass `slides` to test on, and `training_slides`")
        slides = source.slides.test
    intact = score(machine, slides)
    importance_slides, is_ranked_on_test = select_importance_slides(source, training_slides, slides)
    by_importance = _rank_by_importance(compute_importance(machine, importance_slides))
    rankings = [*by_importance.values(), *(_rank_at_random(board, config.seed + n) for n in range(config.repeats))]
    counts = np.unique([round(share * board.a_units) for share in config.shares])
    accuracies = np.zeros((len(rankings), len(counts)))
    accuracies[:, counts == 0] = intact.accuracy
    for row, ranking in enumerate(rankings):
        if progress:
            progress(row, len(rankings))
        for column, count in enumerate(counts):
            if 0 < count < board.a_units:
                accuracies[row, column] = score(copy_without_units(machine, ranking[:count]), slides).accuracy
    most, least, *random = accuracies
    return LesionCurve(
        removed=counts,
        shares=counts / board.a_units,
        accuracy={"random": np.mean(random, axis=0), "most-important": most, "least-important": least},
        random_accuracies=np.array(random),
        units={
            order: board.list_unit_names(ranking) for order, ranking in {"random": rankings[2], **by_importance}.items()
        },
        count=len(slides),
        qualifier=intact.qualifier,
        is_ranked_on_test=is_ranked_on_test,
    )


def select_importance_slides(
    source: Experiment | Machine, training_slides: Slides | None, test: Slides | None = None
) -> tuple[Slides, bool]:
    """Return the training slides without those in `test`, or else, if a class would have none, all and True."""
    if training_slides is None:
        if not isinstance(source, Experiment):
            raise InputError("a Machine stores no slides; pass `training_slides`, on which to measure importance")
        training_slides = source.training_slides
        test = test or source.slides.test
        if fresh := source.slides.fresh:
            distorter = Distorter(training_slides, fresh, derive_stream_key(source.scenario.seed, "importance"))
            training_slides = distorter.make_copies(math.ceil(MAX_SAMPLE_SIZE / len(training_slides)))
    check_type(training_slides, Slides, "make `training_slides` with mark1.Slides(pictures, labels)")
    if not len(training_slides):
        raise InputError("`training_slides` must contain at least 1 slide, got 0")
    is_test = np.isin(training_slides.hashes, test.hashes if test else [])
    if np.isin(training_slides.targets, training_slides.targets[~is_test]).all():
        return training_slides[~is_test], False
    return training_slides, True


def _get_machine(source: Experiment | Machine) -> Machine:
    machine = source.machine if isinstance(source, Experiment) else source
    return check_type(machine, Machine, "pass a machine, or what mark1.run returns")


def _rank_by_importance(importance: Array) -> dict[str, Array]:
    ascending = np.argsort(importance, kind="stable")
    return {"most-important": ascending[::-1], "least-important": ascending}


def _rank_at_random(board: Board, seed: int) -> Array:
    return np.argsort(draw_uniforms(derive_stream_key(seed % 2**63, "lesion"), board.a_units))


def _find_unit_indices(board: Board, units: str | int | Iterable[str | int]) -> Array:
    """Return the distinct indices of units that are given as "A7" or 7."""
    items = split_names(units)
    indices_by_number = {str(number): index for index, number in enumerate(board.numbers.tolist())}
    indices, unknown = set(), []
    for item in items if np.iterable(items) else [items]:
        index = indices_by_number.get(str(item).strip().upper().removeprefix("A"))
        if index is None:
            unknown.append(repr(item) if isinstance(item, str) else item)
        else:
            indices.add(index)
    if unknown:
        raise InputError(
            f"`units` must be A-units of the board, from A{board.numbers[0]} to A{board.numbers[-1]}, "
            f"got {format_list(unknown)}"
        )
    return np.array(sorted(indices), int)
