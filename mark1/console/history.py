"""The undo and redo history of a session."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from mark1._utils.errors import InputError
from mark1.console.curve_log import CurveLog
from mark1.console.original_board import OriginalBoard
from mark1.console.pictures import Picture
from mark1.experiments.stimuli import SlideSets
from mark1.facade.machine import Machine

_MAX_MACHINE_ENTRIES = 50
_MAX_PICTURE_ENTRIES = 200
_MAX_TOTAL_BYTES = 256 << 20
_BYTES_PER_CORD = 16


@dataclass(frozen=True, eq=False)
class MachineSnapshot:
    """A copy of the machine, and what a session records about it."""

    machine: Machine
    slide_sets: SlideSets | None
    saved_thresholds: Mapping[int, int]
    original_board: OriginalBoard | None
    curve_log: CurveLog
    has_finished_training: bool


class HistoryEntry(NamedTuple):
    """The state on the other side of one change."""

    description: str
    picture: Picture
    fit_pictures: bool
    snapshot: MachineSnapshot | None  # None if only the picture changed, so that its undo keeps any training


class UndoHistory:
    """Two stacks of entries. Pictures have their own limit, so that strokes never evict a machine."""

    def __init__(self, machine: Machine) -> None:
        snapshot_bytes = 2 * machine.state.potentiometer_counts.nbytes + _BYTES_PER_CORD * len(machine.board.sources)
        self._max_machine_entries = min(_MAX_MACHINE_ENTRIES, max(1, _MAX_TOTAL_BYTES // snapshot_bytes))
        self._undo_entries: list[HistoryEntry] = []
        self._redo_entries: list[HistoryEntry] = []
        self._merge_key: Hashable = None

    @property
    def undo_description(self) -> str | None:
        return self._undo_entries[-1].description if self._undo_entries else None

    @property
    def redo_description(self) -> str | None:
        return self._redo_entries[-1].description if self._redo_entries else None

    def push_entry(self, entry: HistoryEntry, merge_key: Hashable) -> None:
        """Consecutive changes with the same `merge_key`, such as one drag of a slider, share the first one's entry."""
        entries, is_picture = self._undo_entries, entry.snapshot is None
        if merge_key is None or merge_key != self._merge_key:
            entries.append(entry)
            indices = [index for index, other in enumerate(entries) if (other.snapshot is None) == is_picture]
            if len(indices) > (_MAX_PICTURE_ENTRIES if is_picture else self._max_machine_entries):
                del entries[indices[0]]
        self._merge_key = merge_key
        # A stray stroke must not discard an undone machine.
        self._redo_entries = [other for other in self._redo_entries if is_picture and other.snapshot]

    def swap_entry(self, is_redo: bool, capture_entry: Callable[[str, bool], HistoryEntry]) -> HistoryEntry:
        """Pop from one stack, and push `capture_entry(description, includes_machine)` on the other."""
        stacks = self._undo_entries, self._redo_entries
        source, target = reversed(stacks) if is_redo else stacks
        if not source:
            raise InputError(f"there is nothing to {'redo' if is_redo else 'undo'}")
        self._merge_key = None
        target.append(capture_entry(source[-1].description, source[-1].snapshot is not None))
        return source.pop()

    def record_training(self) -> None:
        """Give the next change its own entry, and drop the redo entries, which would discard the training."""
        self._merge_key = None
        self._redo_entries.clear()
