"""Recycling: new cords for the A-units that contribute nothing to classification."""

from collections.abc import Collection

import numpy as np

from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.board.editor import BoardEditor
from mark1.board.rewire import UnitRedrawer
from mark1.board.validation import validate_table
from mark1.facade.machine import Machine
from mark1.optimization.unit_statistics import UnitStatistics
from mark1.stimuli.slides import Slides

_MAX_REDRAWS = 8


def recycle_units(
    editor: BoardEditor,
    slides: Slides,
    kinds: Collection[str],
    fraction: float,
    window: int | None,
    potentiometers: Array | None,
    machine: Machine | None,
) -> list[str]:
    """Redraw the A-units of `kinds`, again while they are dead, saturated or duplicate, and return their names.

    `machine` gives the timing and the lamps with which the units are evaluated.
    """
    board = editor.board
    selected = _select_units(board, _measure_units(board, slides, machine), kinds, fraction, potentiometers)
    is_template = _find_template_units(board)
    templates = np.flatnonzero(is_template)
    if selected.any() and not len(templates):
        raise InputError(
            "no A-unit can both close and open on its cords, so none can be a template; change the thresholds"
        )
    redrawer = UnitRedrawer(editor, window)
    pending = selected
    for _ in range(_MAX_REDRAWS):
        if not pending.any():
            break
        for index in np.flatnonzero(pending).tolist():
            template = index if is_template[index] else templates[editor.random.draw_integer(len(templates))]
            redrawer.redraw_unit(index, template)
        statistics = _measure_units(validate_table(editor.build_table()).board, slides, machine)
        duplicates_final_unit = np.isin(statistics.groups, statistics.groups[~pending])
        pending = pending & (statistics.dead | statistics.saturated | statistics.duplicate | duplicates_final_unit)
    return board.list_unit_names(selected)


def _measure_units(board: Board, slides: Slides, machine: Machine | None) -> UnitStatistics:
    if machine is None and board.is_back_coupled:  # the lamps are taken as dark
        board = board.remove_cords(board.back_cords)
    return UnitStatistics(board, slides, machine)


def _select_units(
    board: Board, statistics: UnitStatistics, kinds: Collection[str], fraction: float, potentiometers: Array | None
) -> Array:
    """Return the (A,) mask of the units to recycle."""
    # A bias is meant to have no cords, and new cords on a unit that feeds others would change those too.
    eligible = (np.diff(board.starts) > 0) | (board.thresholds > 0)
    eligible &= ~np.isin(np.arange(board.a_units) + board.cells, board.sources)
    eligible[board.targets[board.back_cords]] = False  # their activity changes as the machine learns
    selected = np.zeros(board.a_units, bool)
    if "dead" in kinds:
        selected |= eligible & statistics.dead
    if "duplicate" in kinds:
        selected |= eligible & statistics.duplicate
    if "useless" in kinds:
        candidates = np.flatnonzero(eligible & ~selected)
        magnitudes = _compute_magnitudes(potentiometers, board.a_units)
        # By magnitude, with ties broken by contrast.
        ranking = candidates[np.lexsort((statistics.contrast[candidates], magnitudes[candidates]))]
        selected[ranking[: round(fraction * board.a_units)]] = True
    return selected


def _find_template_units(board: Board) -> Array:
    """Return the (A,) mask of the first-layer units whose threshold and S→A cords let them both close and open."""
    from_retina = board.sources < board.cells
    excitatory_counts = np.bincount(board.targets[from_retina & (board.signs > 0)], minlength=board.a_units)
    inhibitory_counts = np.bincount(board.targets[from_retina & (board.signs < 0)], minlength=board.a_units)
    return (board.layers == 1) & (board.thresholds <= excitatory_counts) & (board.thresholds > -inhibitory_counts)


def _compute_magnitudes(potentiometers: Array | None, a_unit_count: int) -> Array:
    """Return the (A,) L1 norm of each unit's potentiometers, in volts."""
    if potentiometers is None:
        return np.zeros(a_unit_count)
    if np.ndim(potentiometers) != 2 or len(potentiometers) != a_unit_count:
        raise InputError(
            f"potentiometers must have shape (A, R) with A = {a_unit_count}, got {np.shape(potentiometers)}"
        )
    return np.abs(potentiometers).sum(axis=1)
