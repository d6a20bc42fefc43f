"""Undoable edits of a session's cords, thresholds and potentiometers. A `unit` is the index of an A-unit."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from mark1._numba.streams import derive_stream_key, draw_uniforms
from mark1._utils.durations import SECOND, format_duration
from mark1._utils.errors import InputError
from mark1.board.board import Board
from mark1.board.limits import COUPLING_DELAY
from mark1.board.node_names import parse_node_name
from mark1.board.unit_edits import DISABLED_THRESHOLD, delay_cord, flip_cord, plug_cord, pull_cord, replace_thresholds
from mark1.console.original_board import BoardEdit
from mark1.console.session import Session
from mark1.plotting.formatting import format_source

_FALLBACK_THRESHOLD = 1  # a file does not record the earlier threshold of a disabled A-unit


def find_source(board: Board, name: str) -> int:
    """Return the index of the S-cell, A-unit or R-unit called `name`, as in `Board.sources`."""
    kind, number = parse_node_name(name.strip(), lenient=True)
    if kind == "A":
        return board.cells + _find_unit(board, number)
    start, count = (0, board.cells) if kind == "S" else (board.cells + board.a_units, board.r_units)
    if number >= count:
        raise InputError(f"the board has {kind}0 to {kind}{count - 1}, got {kind}{number}")
    return start + number


def edit_cord(session: Session, operation: str, unit: int, source: int, sign: int, delay: int) -> None:
    """`delay`, in microseconds, distinguishes parallel cords. A new cord from a unit always gets one."""
    if operation == "pull":
        _edit_cord(session, unit, source, partial(pull_cord, sign=sign, delay=delay), "pulling a cord")
    elif operation == "flip":
        _edit_cord(session, unit, source, partial(flip_cord, sign=sign, delay=delay), "flipping a cord")
    else:
        delay = delay or (COUPLING_DELAY if source >= session.machine.board.cells else 0)
        _edit_cord(session, unit, source, partial(plug_cord, sign=sign, delay=delay), "plugging a cord", delay)


def set_delay(session: Session, unit: int, source: int, sign: int, delay: int, new_delay: int) -> None:
    edit = partial(delay_cord, sign=sign, delay=delay, new_delay=new_delay)
    _edit_cord(session, unit, source, edit, "setting a delay", new_delay)


def set_threshold(session: Session, unit: int, threshold: int) -> None:
    _set_thresholds(session, {session.get_unit_number(unit): threshold}, "turning a threshold")


def disable_units(session: Session, unit: int | None) -> None:
    """Disable one A-unit or, if `unit` is None, a seeded random tenth of the board."""
    board = session.machine.board
    enabled_units = np.flatnonzero(board.thresholds != DISABLED_THRESHOLD)
    if unit is None:
        draws = draw_uniforms(derive_stream_key(session.machine.model.seed, "knock out"), board.a_units)
        shuffled_units = enabled_units[np.argsort(draws[enabled_units])]
        units = shuffled_units[: max(1, round(board.a_units / 10))]
    else:
        units = enabled_units[board.numbers[enabled_units] == session.get_unit_number(unit)]
    if thresholds := dict(zip(board.numbers[units].tolist(), board.thresholds[units].tolist(), strict=True)):
        _set_thresholds(session, dict.fromkeys(thresholds, DISABLED_THRESHOLD), "knocking out")
        session.saved_thresholds.update(thresholds)


def enable_units(session: Session, unit: int | None) -> None:
    """Restore the threshold of one disabled A-unit or, if `unit` is None, of all."""
    board = session.machine.board
    thresholds = {
        int(board.numbers[index]): session.saved_thresholds.get(board.numbers[index], _FALLBACK_THRESHOLD)
        for index in np.flatnonzero(board.thresholds == DISABLED_THRESHOLD).tolist()
        if unit in (None, index)
    }
    if thresholds:
        _set_thresholds(session, thresholds, "repairing")


def set_potentiometer(session: Session, unit: int, r_unit: int, volts: float) -> None:
    number, board = session.get_unit_number(unit), session.machine.board
    if r_unit >= board.r_units or not board.links[unit, r_unit]:
        raise InputError(f"lamp must be an R-unit that A{number} has a potentiometer for, got {r_unit}")
    with session.record_edit("turning a potentiometer", merge_key=(number, r_unit)):
        potentiometers = session.machine.potentiometers.copy()
        potentiometers[_find_unit(session.machine.board, number), r_unit] = volts
        session.machine.potentiometers = potentiometers


def _find_unit(board: Board, number: int) -> int:
    indices = np.flatnonzero(board.numbers == number)
    if not len(indices):
        raise InputError(f"the board has no A-unit A{number}")
    return int(indices[0])


def _edit_cord(
    session: Session,
    unit: int,
    source: int,
    edit: Callable[[Board, int, int], Board],
    description: str,
    new_delay: int = 0,
) -> None:
    """Apply `edit(board, unit, source)`, and warn if `new_delay`, in microseconds, makes a signal miss the reading."""
    number, name = session.get_unit_number(unit), format_source(session.machine.board, source)
    was_settling = session.machine.model.settles_in_exposure
    _edit_board(session, lambda board: edit(board, _find_unit(board, number), find_source(board, name)), description)
    model = session.machine.model
    delay, exposure = (format_duration(duration / SECOND) for duration in (new_delay, model.timing.exposure))
    if new_delay > model.timing.exposure:
        session.notice = (
            f"The delay, {delay}, is longer than the exposure, {exposure}: "
            "in training and tests, this cord never carries the slide that is being read."
        )
    elif new_delay and was_settling and not (model.settles_in_exposure or model.board.has_loops):
        session.notice = (
            f"With the lags, the delay of {delay} outlasts the exposure, {exposure}: "
            "in training and tests, the lamps may be read before its signal arrives."
        )


def _set_thresholds(session: Session, thresholds: Mapping[int, int], description: str) -> None:
    """`thresholds` is by A-unit number. A board that has only some of the units gets those."""

    def edit_thresholds(board: Board) -> Board:
        indices = np.flatnonzero(np.isin(board.numbers, list(thresholds))).tolist()
        if not indices:
            raise InputError(f"the board has no A-unit A{min(thresholds)}")
        return replace_thresholds(board, {index: thresholds[board.numbers[index]] for index in indices})

    _edit_board(session, edit_thresholds, description)


def _edit_board(session: Session, edit: BoardEdit, description: str) -> None:
    edit(session.machine.board)  # raises for a missing cord or unit, before training is interrupted
    with session.record_edit(description):  # completes a replugging in progress, which replaces the board
        session.machine.replug(edit(session.machine.board))
        if session.original_board:
            session.original_board = session.original_board.apply_edit(edit, session.machine.model)
