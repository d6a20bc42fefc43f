"""The activity of a board's A-units on a set of slides."""

from typing import TYPE_CHECKING

import numpy as np

from mark1._numba.bits import unpack_bits
from mark1._utils.errors import InputError, check_type
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.board.graph import as_board
from mark1.board.statistics import BoardStatistics, compute_statistics
from mark1.facade.machine import Machine
from mark1.machine.association import AssociationLayer
from mark1.machine.config import HardwareConfig
from mark1.machine.faults import FaultSchedule
from mark1.machine.model import MachineModel
from mark1.machine.state import MachineState
from mark1.simulation.presentation import compute_timed_relays
from mark1.stimuli.slides import Label, Slides, pack_frames

if TYPE_CHECKING:
    import networkx as nx

_MAX_CHUNK_ELEMENTS = 1 << 24  # slides × A-units


class UnitStatistics:
    """Per-unit statistics, each an (A,) array.

    Attributes
    ----------
    activity : ndarray of float
        The fraction of the slides on which the relay closes.
    dead, saturated : ndarray of bool
        Whether it closes on no slide, and on every slide.
    groups : ndarray of int
        Equal for units that close on the same slides and feed the same R-units.
    duplicate : ndarray of bool
        Whether the unit is not dead and an earlier one is in its group.
    contrast : ndarray of float
        The between-class variance of the activity: zero if the unit carries no information about the class.
    """

    def __init__(self, board: Board, slides: Slides, machine: Machine | None = None) -> None:
        """`machine` gives the timing for loops and moving slides, and the potentiometers for R→A cords."""
        self._slides = check_type(slides, Slides, "make them with mark1.letters, mark1.images or mark1.Slides")
        self._relays = _compute_relays(board, slides, machine)
        # Units that close together are not redundant if they feed different R-units.
        self.groups = _refine_groups(np.zeros(board.a_units, np.int64), board.links)
        closed_counts = np.zeros(board.a_units)
        weighted_squares = np.zeros(board.a_units)
        chunk_size = max(1, _MAX_CHUNK_ELEMENTS // board.a_units)
        for start in range(0, len(slides), chunk_size):
            closed = unpack_bits(self._relays[start : start + chunk_size], board.a_units)
            self.groups = _refine_groups(self.groups, np.ascontiguousarray(closed.T))
        for class_indices in _split_by_class(slides.targets):
            class_closed_counts = np.zeros(board.a_units)
            for start in range(0, len(class_indices), chunk_size):
                closed = unpack_bits(self._relays[class_indices[start : start + chunk_size]], board.a_units)
                class_closed_counts += closed.sum(axis=0, dtype=np.int32)
            closed_counts += class_closed_counts
            weighted_squares += class_closed_counts**2 / len(class_indices)
        self.activity = closed_counts / len(slides)
        self.dead = closed_counts == 0
        self.saturated = closed_counts == len(slides)
        _, first_in_group = np.unique(self.groups, return_index=True)
        self.duplicate = ~self.dead
        self.duplicate[first_in_group] = False
        self.contrast = weighted_squares / len(slides) - self.activity**2

    def find_confused_classes(self) -> list[tuple[Label, ...]]:
        """Return the groups of classes that have slides which close the same relays."""
        slides = self._slides
        return Slides.from_bits(self._relays, slides.optics, slides.classes, slides.targets).find_ambiguous_classes()


def board_stats(board: "nx.DiGraph | Board | Machine", slides: Slides | None = None) -> BoardStatistics:
    """Measure a board's degrees, outlet use, coverage and cord lengths, and optionally its activity on slides.

    Parameters
    ----------
    board : networkx.MultiDiGraph or Machine
        The board to measure, or the machine that it is plugged into. Faults are ignored.
    slides : Slides, optional
        Slides of the retina's size. Moving slides, and any on a board with loops, are read from rest at the end of
        the exposure: with the machine's timing, or else with the default timing of preset "shared".

    Returns
    -------
    dict
        `rows`, `columns`, `a_units`, `r_units`, `layers`, `cords`, `cords_between_units`, `cords_from_r_units`,
        `loop_cords`, `delayed_cords` and `potentiometers` are counts, and `coverage` is the fraction of S-cells with a
        cord. These are dicts of `least`, `mean` and `most`, or None if there are no values: `cords_a_unit`,
        `excitatory`, `inhibitory`, `threshold` and `window` (in cells) over the A-units, `outlet_use` over the S-cells,
        `source_sets` over the R-units, and `cord_length` (in cells) over the S→A cords; and `delay_ms` over all cords,
        if any has a delay. With slides there are also `slides` (their count), `activity` (the mean fraction of closed
        relays), `dead`, `saturated` and `duplicate` (lists of A-units), and `confused` (groups of classes with slides
        that close the same relays).

    Raises
    ------
    InputError
        If the board is invalid, the slides do not fit its retina, or they are given for a bare board with R→A cords,
        whose activity depends on what a machine has learned.

    Examples
    --------
    >>> import mark1
    >>> board = mark1.random_board(always_on=1)
    >>> mark1.board_stats(board)["excitatory"]["most"]
    3
    >>> "A0" in mark1.board_stats(board, mark1.bars())["saturated"]
    True
    """
    machine = board if isinstance(board, Machine) else None
    board = board.board if isinstance(board, Machine) else as_board(board)
    statistics = compute_statistics(board)
    if slides is not None:
        unit_statistics = UnitStatistics(board, slides, machine)
        statistics["slides"] = len(slides)
        statistics["activity"] = float(unit_statistics.activity.mean())
        statistics["dead"] = board.list_unit_names(unit_statistics.dead)
        statistics["saturated"] = board.list_unit_names(unit_statistics.saturated)
        statistics["duplicate"] = board.list_unit_names(unit_statistics.duplicate)
        statistics["confused"] = [list(group) for group in unit_statistics.find_confused_classes()]
    return statistics


def _compute_relays(board: Board, slides: Slides, machine: Machine | None) -> Array:
    """Return the (n, words) packed relays of `board`, free of faults and noise."""
    cells = pack_frames(slides, board.rows, board.columns)
    if slides.frames == 1 and not board.has_loops:
        return AssociationLayer(board).compute_relays(cells)
    if machine:
        state = MachineState(machine.model, FaultSchedule())
        state.set_volts(machine.potentiometers)
        state.replace_model(machine.model.replace_board(board))
    elif board.is_back_coupled:
        raise InputError(
            "the board has R→A cords, so its activity on slides depends on the potentiometers; "
            "measure a trained machine, with mark1.board_stats(machine, slides)"
        )
    else:
        # The lags of preset "shared", without its limits on the board.
        lags = HardwareConfig().model_dump(exclude={"preset"})
        state = MachineState(MachineModel.from_settings(board, lags | {"preset": "ideal"}))
    return compute_timed_relays(state, cells)


def _split_by_class(targets: Array) -> list[Array]:
    """Return the slide indices of each class that occurs in `targets`."""
    order = np.argsort(targets)
    return np.split(order, np.flatnonzero(np.diff(targets[order])) + 1)


def _refine_groups(groups: Array, states: Array) -> Array:
    """Split the (A,) groups of units wherever their (A, n) Boolean states differ."""
    rows = np.ascontiguousarray(np.hstack([groups[:, None].view(np.uint8), np.packbits(states, axis=1)]))
    # As one opaque value each, the rows sort faster than with `axis=0`.
    _, refined_groups = np.unique(rows.view(f"V{rows.shape[1]}").ravel(), return_inverse=True)
    return refined_groups
