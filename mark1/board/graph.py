"""Conversion between the networkx graph that users edit and the `Board` arrays that the machine runs."""

from typing import TYPE_CHECKING

import numpy as np

from mark1._utils.errors import InputError
from mark1.board.board import Board
from mark1.board.column import Attributes, Column, concatenate_columns, encode_numbers
from mark1.board.edge_values import format_cord
from mark1.board.limits import MAX_GRAPH_EDGES
from mark1.board.table import GraphTable, tabulate_graph
from mark1.board.validation import ValidTable, validate_table

if TYPE_CHECKING:
    import networkx as nx


def fits_graph(board: Board) -> bool:
    return count_edges(board) <= MAX_GRAPH_EDGES


def to_graph(board: Board) -> "nx.MultiDiGraph":
    check_edge_count(count_edges(board), MAX_GRAPH_EDGES)
    return build_graph(tabulate_board(board))


def build_graph(table: GraphTable) -> "nx.MultiDiGraph":
    from mark1.board.graph_class import BoardGraph  # imports networkx

    return BoardGraph.from_table(table)


def as_board(board: "nx.DiGraph | Board") -> Board:
    return board if isinstance(board, Board) else from_graph(board)


def from_graph(graph: "nx.DiGraph") -> Board:
    """Validate and convert a graph. An `InputError` names the first invalid node or edge."""
    return validate_table(tabulate_graph(graph)).board


def validate_board(board: Board) -> ValidTable:
    return validate_table(tabulate_board(board))


def tabulate_board(board: Board) -> GraphTable:
    """Return the normalized table of a board, with the nodes in the order of `Board.sources`."""
    thresholds = encode_numbers(board.thresholds, lambda threshold: {"threshold": threshold})
    node_indices = np.pad(thresholds.indices + 1, (board.cells, board.r_units))
    cord_codes = 2 * board.cord_delays + (board.signs > 0)
    cords = encode_numbers(cord_codes, lambda code: format_cord(1 if code % 2 else -1, code // 2))
    a_indices, r_indices = board.links.nonzero()
    if board.volts is None:
        links: Column[Attributes] = Column([{}], np.zeros(len(a_indices), np.int32))
    else:
        links = encode_numbers(board.volts[board.links], lambda volts: {"volts": volts})
    return GraphTable(
        board.graph_attributes,
        board.list_source_names(),
        Column([{}, *thresholds.values], node_indices),
        sources=np.concatenate([board.sources, a_indices + board.cells], dtype=np.int32),
        targets=np.concatenate([board.targets, r_indices + board.a_units], dtype=np.int32) + board.cells,
        edges=concatenate_columns(cords, links),
    )


def count_edges(board: Board) -> int:
    return len(board.sources) + int(np.count_nonzero(board.links))


def check_edge_count(edge_count: int, max_count: int) -> None:
    if edge_count > max_count:
        raise InputError(
            f"a board of {edge_count:,} edges is too large for a graph, which holds at most {max_count:,}; "
            "run it from a scenario"
        )
