"""The progress of training. It holds no process, so that it can be stored with the machine."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mark1._utils.typing import Array
from mark1.machine.kernels.memory import CORRECTIONS, MOVED, PRESENTATIONS, WRONG_LAMPS
from mark1.machine.slide_record import SlideRecord

RECENT_READINGS = 1024  # a power of two
# In `Machine.origin` if the machine has learned from a sheet: how many of its first drawings are the scenario's own.
SHEET_SLIDE_COUNT_KEY = "sheet_slide_count"
_MAX_EVENTS = 200
_MIN_CURVE_INTERVAL = 8  # presentations
_MIN_WINDOW_AFTER_EVENT = 32  # readings behind one point of the curve


class Drawing(NamedTuple):
    """A picture taught in the console or by a sheet. No other file need hold it, so the machine does."""

    shades: Array  # (rows, columns) uint8
    label: str


@dataclass(eq=False)
class TrainingState:
    """A *training run* is one call of `train`, together with the calls that resume it."""

    # The kernels write these three.
    recent_meters: Array  # (RECENT_READINGS + 1, lanes) a ring buffer of readings, and a scratch row
    recent_targets: Array = field(default_factory=lambda: np.zeros(RECENT_READINGS, np.int32))
    counters: Array = field(default_factory=lambda: np.zeros(MOVED + 1, np.int64))
    # Presentations, microseconds, accuracy and exact, at growing intervals.
    curve: list[tuple[int, int, float, float]] = field(default_factory=list)
    curve_start: int = 0  # the intervals start small again at this presentation, to show a loss and its recovery
    events: list[tuple[int, str]] = field(default_factory=list)  # microseconds and name; the latest only
    # The presentations before each of the latest `events`; a format 1 file has none.
    event_presentations: list[int] = field(default_factory=list)
    # The start and end in microseconds, and the presentations before it; the latest only.
    repluggings: list[tuple[int, int, int]] = field(default_factory=list)
    learned: SlideRecord = field(default_factory=SlideRecord)  # the slides of all training runs
    drawings: tuple[Drawing, ...] = ()
    # The latest training run.
    run_start: int = 0  # presentations before it
    epoch_size: int = 0  # 0 if there is no run to resume
    slides_checksum: int | None = None  # of its slides and labels, in order; unknown in a format 1 file
    epoch_start: int | None = None  # the position at which its current epoch began; unknown in a format 1 file
    epoch_errors: int = -1  # wrong lamps in its last complete epoch; −1 if unknown
    epoch_moves: int = -1  # nonzero if a potentiometer moved in that epoch; −1 if unknown
    event_in_epoch: bool = False  # whether a scheduled event has occurred in the current epoch
    fast_forwarded: int = 0

    @property
    def presentation_count(self) -> int:
        """The presentations of all training runs."""
        return int(self.counters[PRESENTATIONS])

    @property
    def position(self) -> int:
        """The presentations of the latest training run."""
        return int(self.counters[PRESENTATIONS]) - self.run_start

    @property
    def correction_count(self) -> int:
        """The presentations of the latest training run that were followed by a pulse."""
        return int(self.counters[CORRECTIONS])

    @property
    def next_curve_point(self) -> int:
        """The presentation count at which to sample the curve. Intervals grow by an eighth, to keep it short."""
        latest = self.curve[-1][0] if self.curve else 0
        return latest + max(_MIN_CURVE_INTERVAL, (latest - self.curve_start) // 8)

    def start_run(self, epoch_size: int) -> None:
        self.run_start = self.presentation_count
        self.epoch_size = epoch_size
        self.epoch_start = 0
        self.epoch_errors = self.epoch_moves = -1
        self.counters[CORRECTIONS:] = 0
        self.fast_forwarded = 0

    def close_run(self) -> None:
        """Make the next training start a new run, even if it asks to resume."""
        self.epoch_size = 0

    def end_epoch(self) -> None:
        self.epoch_start = self.position
        if self.event_in_epoch:  # its counts describe the machine before the event too
            self.epoch_errors = self.epoch_moves = -1
        else:
            self.epoch_errors, self.epoch_moves = self.counters[WRONG_LAMPS:].tolist()
        self.event_in_epoch = False
        self.counters[WRONG_LAMPS:] = 0

    def record_event(self, time: int, name: str, restart_curve: bool) -> None:
        self.events = [*self.events[1 - _MAX_EVENTS :], (time, name)]
        self.event_presentations = [*self.event_presentations[1 - _MAX_EVENTS :], self.presentation_count]
        self.event_in_epoch = True
        if restart_curve and len(self.events) < _MAX_EVENTS:
            self.curve_start = self.presentation_count

    def record_replugging(self, start_time: int, end_time: int) -> None:
        self.repluggings = [*self.repluggings[1 - _MAX_EVENTS :], (start_time, end_time, self.presentation_count)]

    def get_recent_readings(self) -> tuple[Array, Array]:
        """Return the (n, lanes) meters and (n,) targets of the readings behind a point of the curve."""
        count = self.presentation_count
        minimum = _MIN_WINDOW_AFTER_EVENT if self.curve_start else _MIN_CURVE_INTERVAL
        window = min(RECENT_READINGS, count, max(minimum, (count - self.curve_start) // 3))
        start = (count - window) % RECENT_READINGS
        if start + window <= RECENT_READINGS:
            return self.recent_meters[start : start + window], self.recent_targets[start : start + window]
        rows = np.arange(start, start + window) & (RECENT_READINGS - 1)
        return self.recent_meters.take(rows, axis=0), self.recent_targets.take(rows)
