"""The differences between two boards."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, cast

import numpy as np

from mark1._utils.durations import serialize_duration
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.board import FITTING_ATTRIBUTES, Board
from mark1.board.column import sort_rows
from mark1.board.graph import as_board
from mark1.board.node_names import NODE_KINDS, format_node_name

if TYPE_CHECKING:
    import networkx as nx


class ThresholdChange(TypedDict):
    unit: str
    before: int
    after: int


class PotentiometerChange(TypedDict):
    source: str
    target: str


class CordChange(TypedDict):
    source: str
    target: str
    sign: int
    delay: NotRequired[str]


class BoardDiff(TypedDict):
    units_removed: list[str]
    units_added: list[str]
    thresholds: list[ThresholdChange]
    cords_pulled: list[CordChange]
    cords_plugged: list[CordChange]
    potentiometers_removed: list[PotentiometerChange]
    potentiometers_added: list[PotentiometerChange]
    attributes: list[str]


def board_diff(before: "nx.DiGraph | Board", after: "nx.DiGraph | Board") -> BoardDiff:
    """List the units, thresholds, cords and potentiometers that differ between two boards.

    Parameters
    ----------
    before, after : networkx.MultiDiGraph
        Boards with retinas of the same size.

    Returns
    -------
    dict
        Lists that are all empty for equal boards. `units_removed` and `units_added` hold node names. An item of
        `thresholds` has `unit`, `before` and `after`. An item of `cords_pulled` or `cords_plugged` has `source`,
        `target`, `sign` and any `delay`; a cord whose sign or delay differs is in both. An item of
        `potentiometers_removed` or `potentiometers_added` has `source` and `target`; `volts` are not compared.
        `attributes` names those of `code`, `optics`, `distortion` and `fitted_on` that differ.

    Raises
    ------
    InputError
        If a board is invalid, or the retinas differ in size.

    Examples
    --------
    >>> import mark1
    >>> board = mark1.random_board()
    >>> changes = mark1.board_diff(board, mark1.rewire(board, "remove", units="A7"))
    >>> changes["units_removed"], len(changes["cords_pulled"])
    (['A7'], 6)
    """
    differences = list_differences(as_board(before), as_board(after))
    return cast(BoardDiff, {key: list(items) for key, (_, items) in differences.items()})


def list_differences(old: Board, new: Board) -> dict[str, tuple[int, Iterable[Any]]]:
    """Return the length and the items of each list of `board_diff`. The items are built on demand."""
    if (old.rows, old.columns) != (new.rows, new.columns):
        raise InputError(
            f"the retinas must have the same size, got {old.rows}×{old.columns} and {new.rows}×{new.columns}"
        )
    pulled_cords, plugged_cords = _subtract_rows(_tabulate_cords(old), _tabulate_cords(new))
    removed_links, added_links = _subtract_rows(_tabulate_links(old), _tabulate_links(new))
    removed_units, added_units = _list_missing_units(old, new), _list_missing_units(new, old)
    thresholds = _tabulate_threshold_changes(old, new)
    attributes = [key for key in FITTING_ATTRIBUTES if old.fitting.get(key) != new.fitting.get(key)]
    return {
        "units_removed": (len(removed_units), removed_units),
        "units_added": (len(added_units), added_units),
        "thresholds": _describe_rows(thresholds, _describe_threshold),
        "cords_pulled": _describe_rows(pulled_cords, _describe_cord),
        "cords_plugged": _describe_rows(plugged_cords, _describe_cord),
        "potentiometers_removed": _describe_rows(removed_links, _describe_link),
        "potentiometers_added": _describe_rows(added_links, _describe_link),
        "attributes": (len(attributes), attributes),
    }


def count_cord_changes(before: Board, after: Board) -> int:
    """Count the cords pulled plus the cords plugged, so that a moved cord counts twice.

    The A→R links of a unit on both boards count too, if both boards have links.
    """
    change_count = sum(map(len, _subtract_rows(_tabulate_cords(before), _tabulate_cords(after))))
    if before.links.any() and after.links.any():
        links = np.concatenate(_subtract_rows(_tabulate_links(before), _tabulate_links(after)))
        change_count += int((np.isin(links[:, 0], before.numbers) & np.isin(links[:, 0], after.numbers)).sum())
    return change_count


def find_rewired_units(before: Board, after: Board) -> Array:
    """Return the numbers of the A-units on both boards whose incoming cords or threshold differ."""
    numbers, old_indices, new_indices = np.intersect1d(before.numbers, after.numbers, return_indices=True)
    cords = np.concatenate(_subtract_rows(_tabulate_cords(before), _tabulate_cords(after)))
    has_new_threshold = before.thresholds[old_indices] != after.thresholds[new_indices]
    return numbers[has_new_threshold | np.isin(numbers, cords[:, 0])]


def _list_missing_units(board: Board, other: Board) -> list[str]:
    """Return the names of the A-units and R-units of `board` that `other` lacks."""
    a_units = board.list_unit_names(~np.isin(board.numbers, other.numbers))
    r_units = [format_node_name("R", number) for number in range(other.r_units, board.r_units)]
    return a_units + r_units


def _tabulate_threshold_changes(old: Board, new: Board) -> Array:
    """Return (changes, 3): the A-unit's number, and its old and new threshold."""
    numbers, old_indices, new_indices = np.intersect1d(old.numbers, new.numbers, return_indices=True)
    rows = np.column_stack([numbers, old.thresholds[old_indices], new.thresholds[new_indices]])
    return rows[rows[:, 1] != rows[:, 2]]


def _describe_rows(rows: Array, describe: Callable[..., Any]) -> tuple[int, Iterable[Any]]:
    return len(rows), (describe(*row.tolist()) for row in rows)


def _describe_threshold(number: int, before: int, after: int) -> ThresholdChange:
    return {"unit": format_node_name("A", number), "before": before, "after": after}


def _describe_cord(target: int, kind: int, source: int, sign: int, delay: int) -> CordChange:
    change = CordChange(
        source=format_node_name(NODE_KINDS[kind], source), target=format_node_name("A", target), sign=sign
    )
    if delay:
        change["delay"] = serialize_duration(delay)
    return change


def _describe_link(a_unit: int, r_unit: int) -> PotentiometerChange:
    return {"source": format_node_name("A", a_unit), "target": format_node_name("R", r_unit)}


def _tabulate_cords(board: Board) -> list[Array]:
    """Return five columns: the target's number, the source's index in `NODE_KINDS` and its number, sign and delay."""
    kinds = np.arange(3, dtype=np.int8).repeat([board.cells, board.a_units, board.r_units])
    numbers = np.concatenate([np.arange(board.cells), board.numbers, np.arange(board.r_units)], dtype=np.int32)
    return [board.numbers[board.targets], kinds[board.sources], numbers[board.sources], board.signs, board.cord_delays]


def _tabulate_links(board: Board) -> list[Array]:
    """Return two columns: the numbers of the A-unit and the R-unit."""
    a_indices, r_numbers = board.links.nonzero()
    return [board.numbers[a_indices], r_numbers.astype(np.int16)]


def _subtract_rows(before: list[Array], after: list[Array]) -> tuple[Array, Array]:
    """Given two multisets of rows as columns, return the sorted rows that only `before` has, and only `after`."""
    columns = [np.concatenate(pair) for pair in zip(before, after, strict=True)]
    order = sort_rows(*columns)
    is_first = np.arange(len(order)) == 0
    for column in columns:
        is_first[1:] |= np.diff(column[order]) != 0
    starts = np.flatnonzero(is_first)
    deltas = np.add.reduceat(np.where(order < len(before[0]), -1, 1), starts)
    starts, deltas = starts[deltas != 0], deltas[deltas != 0]
    rows = np.column_stack([column[order[starts]] for column in columns])
    return rows.repeat(np.maximum(-deltas, 0), axis=0), rows.repeat(np.maximum(deltas, 0), axis=0)
