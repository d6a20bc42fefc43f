"""Records of faults, and the numbering of the parts that can fail."""

from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from mark1._numba.streams import draw_uniforms
from mark1._utils.config import Config, Duration
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.board.limits import MAX_R_UNITS
from mark1.machine.imperfections import Share

FaultKind = Literal["dead_cells", "stuck_cells", "open_relays", "closed_relays", "seized_motors"]
FAULT_KINDS: tuple[FaultKind, ...] = get_args(FaultKind)
# Random faults draw an index into these, so a further kind would change the runs that set `mtbf`.
RANDOM_FAULT_KINDS = FAULT_KINDS[:5]


class FaultConfig(Config):
    """The arguments of `Machine.fail`."""

    fault: FaultKind
    at: Duration
    share: Share = 0
    repair: Duration | None = None


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    parts: list[int]  # numbered as by `list_part_numbers`
    at: int  # microseconds
    until: int | None  # the time of the repair, if any


@dataclass
class FaultSchedule:
    active: list[Fault] = field(default_factory=list)
    scheduled: list[Fault] = field(default_factory=list)
    random_count: int = 0
    latest_random_time: int = 0

    @property
    def has_pending_changes(self) -> bool:
        """Whether a scheduled fault or a repair is still to come."""
        return bool(self.scheduled) or any(fault.until is not None for fault in self.active)


def list_part_numbers(board: Board, kind: FaultKind) -> Array:
    """Return the numbers of the parts that a fault of this `kind` applies to. They survive a change of board."""
    if kind.endswith("cells"):
        return np.arange(board.cells)
    if kind.endswith("relays"):
        return board.numbers.astype(np.int64)
    return compute_motor_numbers(board)[board.links]


def compute_motor_numbers(board: Board) -> Array:
    return board.numbers.astype(np.int64)[:, None] * MAX_R_UNITS + np.arange(board.r_units)


def select_parts(board: Board, kind: FaultKind, share: float, key: int) -> list[int]:
    """Return the sorted numbers of a random `share` of the parts, and of at least one."""
    parts = list_part_numbers(board, kind)
    count = max(1, round(share * len(parts)))
    indices = np.argsort(draw_uniforms(key, parts))[:count]
    return np.sort(parts[indices]).tolist()
