"""What the console draws over the machine's learning curve: test scores, and marks for events and edits."""

from dataclasses import dataclass, field
from typing import NamedTuple

from mark1.facade.machine import Machine
from mark1.machine.training_state import TrainingState

_MAX_MARKS = 200
_MAX_SCORE_POINTS = 600
_FIRST_CHECKPOINT = 16
_INTERVAL_DIVISOR = 8  # points are at least this fraction of the presentations since `curve_start` apart


def compute_recovery_checkpoint(training: TrainingState, presentation_count: int) -> int | None:
    """Return the next count after `presentation_count` at which a recovery is scored, even at unlimited pace.

    These lie 16, 32, 64, ... presentations after the latest event or edit. Without one, return None.
    """
    if not training.curve_start:
        return None
    elapsed_count = max(_FIRST_CHECKPOINT - 1, presentation_count - training.curve_start)
    return training.curve_start + (1 << elapsed_count.bit_length())


class CurveMark(NamedTuple):
    presentation_count: int
    time: int  # microseconds
    name: str
    restarts_curve: bool = True  # whether the curve is sampled closely after it


class ScorePoint(NamedTuple):
    presentation_count: int
    accuracy: float
    revision: tuple[int, int]  # differs on the two sides of an edit or a scenario's event


@dataclass(eq=False)
class CurveLog:
    """Its tuples are replaced and never mutated, so a shallow copy is a snapshot."""

    marks: tuple[CurveMark, ...] = ()
    score_points: tuple[ScorePoint, ...] = ()
    _known_events: list[tuple[int, str]] = field(default_factory=list)

    def collect_events(self, machine: Machine) -> None:
        """Add a mark for each new event. Those in a format 1 file have no presentation count, and get none."""
        training = machine.training_state
        if training.events == self._known_events:
            return
        known_events = set(self._known_events)
        counted_events = training.events[len(training.events) - len(training.event_presentations) :]
        for count, event in zip(training.event_presentations, counted_events, strict=True):
            if event not in known_events:
                self._add_mark(CurveMark(count, *event, restarts_curve=not machine.model.imperfections.mtbf))
        self._known_events = list(training.events)

    def record_edit(self, machine: Machine, description: str) -> None:
        """Mark an edit of a trained machine, and sample the curve closely after it."""
        training = machine.training_state
        mark = CurveMark(training.presentation_count, machine.simulation.now, description)
        if mark.presentation_count and self.marks[-1:] != (mark,):
            training.curve_start = mark.presentation_count
            self._add_mark(mark)

    def record_score(self, machine: Machine, accuracy: float, edit_count: int) -> None:
        """Add a point. It replaces the latest one, unless that is distant enough or borders an edit or event."""
        training, points = machine.training_state, self.score_points
        point = ScorePoint(training.presentation_count, accuracy, (edit_count, training.curve_start))
        if len(points) > 1:
            previous, latest = points[-2:]
            min_interval = (point.presentation_count - training.curve_start) / _INTERVAL_DIVISOR
            is_close = latest.presentation_count - previous.presentation_count < min_interval
            is_same_machine = previous.revision == point.revision
            if previous.presentation_count == point.presentation_count or (is_close and is_same_machine):
                points = points[:-1]
        self.score_points = (*(points[::2] if len(points) >= _MAX_SCORE_POINTS else points), point)

    def _add_mark(self, mark: CurveMark) -> None:
        self.marks = (*self.marks[1 - _MAX_MARKS :], mark)
