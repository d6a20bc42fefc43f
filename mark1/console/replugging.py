"""A scenario's rewiring while the operator carries it out. The machine's board changes only at its end."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.board.diff import board_diff, count_cord_changes


@dataclass(frozen=True, eq=False)
class Replugging:
    operation: str  # as in `rewire`
    start_time: int  # microseconds
    end_time: int
    cord_count: int  # pulled plus plugged
    units: Array  # indices, on the old board, of the A-units whose cords change

    @classmethod
    def from_boards(cls, operation: str, old_board: Board, new_board: Board, start_time: int, duration: int) -> Self:
        diff = board_diff(old_board, new_board)
        names = {cord["target"] for cord in (*diff["cords_pulled"], *diff["cords_plugged"])}
        units = np.flatnonzero([f"A{number}" in names for number in old_board.numbers])
        return cls(operation, start_time, start_time + duration, count_cord_changes(old_board, new_board), units)

    def compute_progress(self, time: float) -> float:
        """Return the fraction that is done at `time`, in microseconds."""
        return min(1, max(0, (time - self.start_time) / max(1, self.end_time - self.start_time)))
