"""The statistics of a board that need no slides."""

from typing import NotRequired, TypedDict

import numpy as np

from mark1._utils.typing import Array
from mark1.board.board import Board


class ValueSummary(TypedDict):
    least: float
    mean: float
    most: float


class BoardStatistics(TypedDict):
    """`board_stats` documents each key, and adds the optional ones when it has slides."""

    rows: int
    columns: int
    a_units: int
    r_units: int
    layers: int
    cords: int
    cords_between_units: int
    cords_from_r_units: int
    loop_cords: int
    delayed_cords: int
    potentiometers: int
    cords_a_unit: ValueSummary | None
    excitatory: ValueSummary | None
    inhibitory: ValueSummary | None
    threshold: ValueSummary | None
    outlet_use: ValueSummary | None
    coverage: float
    cord_length: ValueSummary | None
    window: ValueSummary | None
    source_sets: ValueSummary | None
    delay_ms: ValueSummary | None
    slides: NotRequired[int]
    activity: NotRequired[float]
    dead: NotRequired[list[str]]
    saturated: NotRequired[list[str]]
    duplicate: NotRequired[list[str]]
    confused: NotRequired[list[list[str | int]]]


def compute_statistics(board: Board) -> BoardStatistics:
    outlet_use = board.outlet_use
    targets = board.targets
    back_cord_count = len(board.back_cords)
    return {
        "rows": board.rows,
        "columns": board.columns,
        "a_units": board.a_units,
        "r_units": board.r_units,
        "layers": board.depth,
        "cords": len(board.sources),
        "cords_between_units": int((board.sources >= board.cells).sum()) - back_cord_count,
        "cords_from_r_units": back_cord_count,
        "loop_cords": len(board.loop_cords),
        "delayed_cords": int(np.count_nonzero(board.cord_delays)),
        "potentiometers": int(board.links.sum()),
        "cords_a_unit": _summarize_values(np.diff(board.starts)),
        "excitatory": _summarize_values(np.bincount(targets[board.signs > 0], minlength=board.a_units)),
        "inhibitory": _summarize_values(np.bincount(targets[board.signs < 0], minlength=board.a_units)),
        "threshold": _summarize_values(board.thresholds),
        "outlet_use": _summarize_values(outlet_use),
        "coverage": float((outlet_use > 0).mean()),
        "cord_length": _summarize_values(_compute_cord_lengths(board)),
        "window": _summarize_values(compute_window_sides(board)),
        "source_sets": _summarize_values(board.links.sum(axis=0)) if board.links.any() else None,
        "delay_ms": _summarize_values(board.cord_delays / 1000) if board.has_delays else None,
    }


def compute_window_sides(board: Board) -> Array:
    """Return, for each A-unit with cords from the retina, the side of the smallest square that contains their cells."""
    units, coordinates = _locate_retinal_cords(board)
    _, starts = np.unique(units, return_index=True)
    extents = np.maximum.reduceat(coordinates, starts) - np.minimum.reduceat(coordinates, starts)
    return extents.max(axis=1) + 1


def _compute_cord_lengths(board: Board) -> Array:
    """Return, for each S→A cord, the distance in cells from its S-cell to the centroid of its A-unit's S-cells."""
    units, coordinates = _locate_retinal_cords(board)
    cord_counts = np.bincount(units, minlength=board.a_units)
    sums = np.stack([np.bincount(units, weights=axis, minlength=board.a_units) for axis in coordinates.T], axis=1)
    offsets = coordinates - sums[units] / cord_counts[units, None]
    return np.hypot(offsets[:, 0], offsets[:, 1])


def _locate_retinal_cords(board: Board) -> tuple[Array, Array]:
    """Return the A-unit's index (n,) and the S-cell's row and column (n, 2) of each S→A cord."""
    from_retina = board.sources < board.cells
    return board.targets[from_retina], np.column_stack(np.divmod(board.sources[from_retina], board.columns))


def _summarize_values(values: Array) -> ValueSummary | None:
    if not len(values):
        return None
    return {"least": values.min().item(), "mean": float(values.mean()), "most": values.max().item()}
