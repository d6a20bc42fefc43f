"""`compare_machines`: what changed in activity and confusions between two machines."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.typing import Array
from mark1.board.diff import find_rewired_units
from mark1.board.node_names import format_node_name
from mark1.experiments.result import Result
from mark1.experiments.sources import Source, get_machine, get_slides, sample_for_activity
from mark1.facade.score import score
from mark1.stimuli.slides import Label, Slides
from mark1.training.scoring import Score

Confusion = tuple[Label, Label | None]  # the expected class, and the answer or None for a tie


@dataclass(frozen=True, eq=False, repr=False)
class MachineChanges:
    """The outcome of `compare_machines`. A-units are matched by name, and classes by label.

    Attributes
    ----------
    before, after : Score
        Of each machine, on the same slides.
    corrected, regressed : numpy.ndarray of int
        The numbers of the slides that only `after` reads correctly, and that only `before` does.
    confusions : dict
        From (expected class, wrong answer) to its counts of slides (before, after), by descending change. The answer
        is None for a tie.
    unit_names : list of str
        The U A-units of either board.
    activity : numpy.ndarray of float, shape (2, U)
        The fraction of `sample_count` slides that close each relay, before and after; NaN where a board lacks it.
    units_removed, units_added, units_rewired : list of str
        The A-units only in `before`, only in `after`, and in both with other cords or another threshold.
    sample_count : int
        The number of slides on which `activity` is measured.

    Examples
    --------
    >>> import mark1
    >>> result = mark1.run("bars", {"training.epochs": 2})
    >>> changes = mark1.compare_machines(result, result)
    >>> len(changes.corrected), len(changes.regressed), changes.units_rewired
    (0, 0, [])
    """

    before: Score
    after: Score
    activity: Array
    sample_count: int
    unit_numbers: Array  # (U,) ascending
    is_rewired: Array  # (U,)

    @property
    def corrected(self) -> Array:
        return np.flatnonzero(_mark_errors(self.before) & ~_mark_errors(self.after))

    @property
    def regressed(self) -> Array:
        return np.flatnonzero(~_mark_errors(self.before) & _mark_errors(self.after))

    @cached_property
    def confusions(self) -> dict[Confusion, tuple[int, int]]:
        # The label 7 of one machine is the label "7" of the other.
        labels = {str(label): label for test in (self.before, self.after) for label in test.reading.code.classes}
        before, after = (_count_confusions(test, labels) for test in (self.before, self.after))
        keys = sorted(before | after, key=lambda key: -abs(after[key] - before[key]))
        return {key: (before[key], after[key]) for key in keys}

    @property
    def unit_names(self) -> list[str]:
        return self._list_names(slice(None))

    @property
    def units_removed(self) -> list[str]:
        return self._list_names(np.isnan(self.activity[1]))

    @property
    def units_added(self) -> list[str]:
        return self._list_names(np.isnan(self.activity[0]))

    @property
    def units_rewired(self) -> list[str]:
        return self._list_names(self.is_rewired)

    def _list_names(self, selection: Array | slice) -> list[str]:
        return [format_node_name("A", number) for number in self.unit_numbers[selection].tolist()]

    def __repr__(self) -> str:
        before, after = (
            f"{test.accuracy:.1%}" + (f" ({test.qualifier})" if test.qualifier else "")
            for test in (self.before, self.after)
        )
        return f"<MachineChanges: accuracy {before} before, {after} after, on {self.after.count:,} slides>"


def compare_machines(before: Source, after: Source, slides: Slides | None = None) -> MachineChanges:
    """Score two trained machines on the same slides, and find what changed in their activity and confusions.

    Parameters
    ----------
    before, after : Result or Machine
        What `run` returns, or machines, which are left unchanged. Their boards and codes may differ.
    slides : Slides, optional
        By default, the test slides of `after`, or of `before` if only that is a result.

    Returns
    -------
    MachineChanges

    Raises
    ------
    InputError
        If a machine is untrained, or the slides are missing or do not fit both. Without `slides`, also if the
        machines' optics differ.

    Examples
    --------
    >>> import mark1
    >>> result = mark1.run("bars", {"training.epochs": 2})
    >>> rewired = result.machine.clone()
    >>> rewired.replug(mark1.rewire(rewired.graph(), "remove", units="A7"))
    >>> mark1.compare_machines(result, rewired).units_removed
    ['A7']
    """
    machines = {"before": get_machine(before), "after": get_machine(after)}
    old, new = machines.values()
    for name, machine in machines.items():
        with prefix_errors(name):
            machine.state.require_code()
    if slides is None:
        check_same_optics(before, after)
    slides = get_slides(after if isinstance(after, Result) else before, slides)
    scores = []
    for name, machine in machines.items():
        with prefix_errors(name):
            scores.append(score(machine, slides))
    sample = sample_for_activity(new, sample_for_activity(old, slides))
    numbers = np.union1d(old.board.numbers, new.board.numbers)
    activity = np.full((2, len(numbers)), np.nan)
    for row, machine in zip(activity, (old, new), strict=True):
        row[np.searchsorted(numbers, machine.board.numbers)] = machine.activity(sample).mean(axis=0)
    is_rewired = np.isin(numbers, find_rewired_units(old.board, new.board))
    return MachineChanges(scores[0], scores[1], activity, len(sample), numbers, is_rewired)


def check_same_optics(before: Source, after: Source) -> None:
    """Raise `InputError` if slides that are framed for one machine would put the other at a disadvantage."""
    old, new = (dict(get_machine(source).optics) for source in (before, after))
    for key in old:
        if old[key] != new[key] and key != "usual_ink":
            raise InputError(
                f"both machines must have the same optics to share slides, got {key} = {old[key]!r} before and "
                f"{new[key]!r} after; test each on its own slides"
            )


def _mark_errors(test: Score) -> Array:
    return np.not_equal(test.reading.choices, test.targets)


def _count_confusions(test: Score, labels: dict[str, Label]) -> Counter[Confusion]:
    classes = [labels[str(label)] for label in test.reading.code.classes]
    answers, counts = [*classes, None], test.confusion
    return Counter(
        {
            (classes[row], answers[column]): int(counts[row, column])
            for row, column in np.argwhere(counts)
            if row != column
        }
    )
