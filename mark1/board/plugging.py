"""The order in which a technician would plug a board."""

from collections.abc import Iterator
from itertools import compress
from typing import TYPE_CHECKING, NotRequired, TypedDict

from mark1._utils.durations import serialize_duration
from mark1.board.board import Board
from mark1.board.graph import as_board

if TYPE_CHECKING:
    import networkx as nx


class CordEntry(TypedDict):
    source: str
    row: int | None
    column: int | None
    outlet: int
    sign: int
    delay: NotRequired[str]


class UnitEntry(TypedDict):
    unit: str
    threshold: int
    cords: list[CordEntry]
    feeds: list[str]


def plugging_list(board: "nx.DiGraph | Board") -> list[UnitEntry]:
    """List the A-units in order, each with its cords and the outlet that each cord takes.

    Parameters
    ----------
    board : networkx.MultiDiGraph
        The board to plug.

    Returns
    -------
    list of dict
        For each A-unit, `unit` (its name), `threshold`, `feeds` (the names of its R-units) and `cords`. A cord has
        `source`, `row` and `column` (from 0, or None unless it is an S-cell), `outlet` (from 1), `sign` and any
        `delay`.

    Raises
    ------
    InputError
        If the board is invalid.

    Examples
    --------
    >>> import networkx as nx
    >>> import mark1
    >>> board = nx.MultiDiGraph(rows=2, columns=3)
    >>> board.add_node("A0", threshold=1)
    >>> board.add_edges_from([("S5", "A0")], sign=1)
    [0]
    >>> mark1.plugging_list(board)[0]["cords"]
    [{'source': 'S5', 'row': 1, 'column': 2, 'outlet': 1, 'sign': 1}]
    """
    return list(generate_unit_entries(as_board(board)))


def generate_unit_entries(board: Board) -> Iterator[UnitEntry]:
    """Yield the items of `plugging_list`."""
    names = board.list_source_names()
    used_outlets = [0] * board.source_count
    starts, delays, cell_count = board.starts.tolist(), board.cord_delays, board.cells
    r_names = names[cell_count + board.a_units :]
    for index, threshold in enumerate(board.thresholds.tolist()):
        span = slice(starts[index], starts[index + 1])
        entries = []
        for source, sign, delay in zip(
            board.sources[span].tolist(), board.signs[span].tolist(), delays[span].tolist(), strict=True
        ):
            used_outlets[source] += 1
            row, column = divmod(source, board.columns) if source < cell_count else (None, None)
            entry = CordEntry(source=names[source], row=row, column=column, outlet=used_outlets[source], sign=sign)
            if delay:
                entry["delay"] = serialize_duration(delay)
            entries.append(entry)
        feeds = list(compress(r_names, board.links[index].tolist()))
        yield {"unit": names[cell_count + index], "threshold": threshold, "cords": entries, "feeds": feeds}
