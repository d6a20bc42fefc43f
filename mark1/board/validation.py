"""Validation of a graph's table, and one normalized form for the many tables that represent the same board."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.attributes import check_attributes, get_integer, parse_number
from mark1.board.board import BACKUP_ATTRIBUTE, FITTING_ATTRIBUTES, TRAINING_ATTRIBUTES, Board, check_cord_count
from mark1.board.column import Attributes, Column, sort_rows
from mark1.board.edge_values import format_cord, parse_cord, parse_potentiometer, split_edge_defaults
from mark1.board.limits import MAX_A_UNITS, MAX_GRAPH_EDGES, MAX_R_UNITS, MAX_SIDE, MAX_THRESHOLD
from mark1.board.node_names import A_KIND, R_KIND, S_KIND, format_node_name, parse_node_name, parse_node_names
from mark1.board.table import GraphTable, pause_garbage_collection

_CORD, _POTENTIOMETER, _UNPLUGGABLE, _REPEATED = range(4)


@dataclass(frozen=True)
class ValidTable:
    """A board as a normalized table: Python values, explicit defaults, and one edge for each cord."""

    table: GraphTable
    units: Board  # the board without its cords
    node_indices: Array  # (nodes,) as in `Board.sources`
    signs: Array  # of each of `table.edges.values`; 0 for a potentiometer
    delays: Array  # likewise, in microseconds

    @cached_property
    def board(self) -> Board:
        """The arrays, with each unit's cords sorted by source, sign and delay."""
        table, units = self.table, self.units
        cords = self.sort_cords(np.flatnonzero(self.signs[table.edges.indices]), self.node_indices)
        value_indices = table.edges.indices[cords]
        delays = self.delays[value_indices]
        return replace(
            units,
            starts=np.searchsorted(self.node_indices[table.targets[cords]], np.arange(units.a_units + 1) + units.cells),
            sources=self.node_indices[table.sources[cords]],
            signs=self.signs[value_indices],
            delays=delays if delays.any() else None,
        )

    def sort_cords(self, edges: Array, source_ranks: Array) -> Array:
        """Sort the indices `edges` by A-unit, then by the (nodes,) `source_ranks`, sign and delay."""
        table = self.table
        _, value_ranks = np.unique(self.signs.astype(np.int64) * 2**40 + self.delays, return_inverse=True)
        targets, sources = self.node_indices[table.targets[edges]], source_ranks[table.sources[edges]]
        return edges[sort_rows(targets, sources, value_ranks[table.edges.indices[edges]])]


@pause_garbage_collection()
def validate_table(table: GraphTable) -> ValidTable:
    """An `InputError` names the first invalid node or edge."""
    attributes = table.attributes
    rows = get_integer(attributes, "rows", "the graph", 1, MAX_SIDE)
    columns = get_integer(attributes, "columns", "the graph", 1, MAX_SIDE)
    kinds, numbers = _parse_nodes(table.names, rows, columns)
    a_nodes = np.flatnonzero(kinds == A_KIND)
    a_nodes = a_nodes[numbers[a_nodes].argsort(kind="stable")]
    if not 0 < len(a_nodes) <= MAX_A_UNITS:
        raise InputError(f"a board must have 1 to {MAX_A_UNITS:,} A-units (A0, A1, ...), got {len(a_nodes):,}")
    check_cord_count(int(np.count_nonzero(kinds[table.targets] != R_KIND)))
    thresholds = _read_thresholds(table, a_nodes)
    nodes = _read_nodes(table, kinds)
    first_r_index = rows * columns + len(a_nodes)
    node_indices = numbers + np.int32(first_r_index) * (kinds == R_KIND)
    node_indices[a_nodes] = np.arange(rows * columns, first_r_index)

    links = np.zeros((len(a_nodes), numbers[kinds == R_KIND].max(initial=-1) + 1), bool)
    link_edges = np.flatnonzero((kinds[table.sources] == A_KIND) & (kinds[table.targets] == R_KIND))
    link_units = node_indices[table.sources[link_edges]] - rows * columns
    link_indices = link_units.astype(np.intp) * links.shape[1] + numbers[table.targets[link_edges]]
    links.ravel()[link_indices] = True
    roles = np.where(kinds[table.targets] == A_KIND, np.int8(_CORD), np.int8(_UNPLUGGABLE))
    roles[link_edges] = _POTENTIOMETER
    if np.count_nonzero(links) < len(link_edges):
        roles[np.delete(link_edges, np.unique(link_indices, return_index=True)[1])] = _REPEATED
    edges, (edge_counts, signs, delays, edge_volts) = _read_edges(table, roles)
    volts = None
    if not np.isnan(edge_volts).all():
        volts = np.zeros(links.shape)
        volts.ravel()[link_indices] = np.nan_to_num(edge_volts)[edges.indices[link_edges]]

    graph_attributes = _convert_values(attributes) | {"rows": rows, "columns": columns}
    for key in ("node_default", "edge_default"):
        graph_attributes.pop(key, None)
    table = GraphTable(graph_attributes, list(map(str, table.names)), nodes, table.sources, table.targets, edges)
    if (edge_counts != 1).any():
        repeat_counts = edge_counts.astype(int)[edges.indices]
        if (cord_count := repeat_counts.sum() - len(link_edges)) > len(roles) - len(link_edges):
            check_weight_sum(cord_count)
        table = table.select_edges(np.arange(len(roles)).repeat(repeat_counts))

    states_r_units = "r_units" in attributes and not len(link_edges) and bool((kinds[table.sources] == R_KIND).any())
    if states_r_units:
        r_unit_count = get_integer(attributes, "r_units", "the graph", links.shape[1], MAX_R_UNITS)
        links = np.zeros((len(a_nodes), r_unit_count), bool)
    units = Board(
        rows,
        columns,
        numbers=numbers[a_nodes],
        thresholds=thresholds,
        starts=np.zeros(len(a_nodes) + 1, np.int64),
        sources=np.zeros(0, np.int32),
        signs=np.zeros(0, np.int8),
        links=links,
        fitting={key: str(attributes[key]) for key in FITTING_ATTRIBUTES if key in attributes},
        volts=volts,
        training={key: str(attributes[key]) for key in TRAINING_ATTRIBUTES if key in attributes},
        states_r_units=states_r_units,
    )
    return ValidTable(table, units, node_indices, signs.astype(np.int8), delays.astype(np.int64))


def check_weight_sum(cord_count: float) -> None:
    """Raise `InputError` if weights stand for more cords than a graph holds. Call it before expanding them."""
    if cord_count > MAX_GRAPH_EDGES:
        raise InputError(
            f"the weights must add up to at most {MAX_GRAPH_EDGES:,} cords, got {cord_count:,.0f}; use smaller weights"
        )


def _parse_nodes(names: list[Any], rows: int, columns: int) -> tuple[Array, Array]:
    kinds, numbers = parse_node_names(names)
    is_invalid = ((kinds == S_KIND) & (numbers >= rows * columns)) | ((kinds == R_KIND) & (numbers >= MAX_R_UNITS))
    if is_invalid.any():
        node = names[is_invalid.argmax()]
        if parse_node_name(node).kind == "R":
            raise InputError(f"a board must have at most {MAX_R_UNITS} R-units, got the node {node}")
        last_cell = format_node_name("S", rows * columns - 1)
        raise InputError(f"{node} is off the {rows}×{columns} retina, which ends at {last_cell}")
    return kinds, numbers


def _read_thresholds(table: GraphTable, a_nodes: Array) -> Array:
    defaults = table.attributes.get("node_default", {})  # GraphML may state a value once, as the default of its key

    def read_threshold(attributes: Attributes, unit: int) -> int:
        name = table.names[a_nodes[unit]]
        return get_integer(defaults | attributes, "threshold", name, -MAX_THRESHOLD, MAX_THRESHOLD)

    thresholds = table.nodes.select_rows(a_nodes).map_rows(read_threshold)
    return np.array(thresholds.values, np.int32)[thresholds.indices]


def _read_nodes(table: GraphTable, kinds: Array) -> Column[Attributes]:
    defaults = table.attributes.get("node_default", {})
    other_defaults = {key: value for key, value in defaults.items() if key != "threshold"}

    def read_node(attributes: Attributes, node: int) -> Attributes:
        kind = kinds.item(node)
        check_attributes(attributes, table.names[node], supported="" if kind == R_KIND else "threshold")
        values = _convert_values((defaults if kind == A_KIND else other_defaults) | attributes)
        if kind == A_KIND:
            values["threshold"] = int(parse_number(values["threshold"]))
        return values

    nodes = table.nodes.map_rows(read_node, kinds)
    check_attributes(defaults, "every node, by default,", supported="threshold")
    return nodes


def _read_edges(table: GraphTable, roles: Array) -> tuple[Column[Attributes], Array]:
    """Return the normalized attributes, and the (4, values) number of edges, sign, delay and volts of each value."""
    cord_defaults, link_defaults = split_edge_defaults(table.attributes)
    numbers: list[float] = []

    def parse_edge(attributes: Attributes, role: int, edge: str) -> Attributes:
        if role == _CORD:
            cord_count, sign, delay, others = parse_cord(cord_defaults | attributes, f"cord {edge}")
            values = format_cord(sign, delay)
            numbers.extend((cord_count, sign, delay, math.nan))
        elif role == _POTENTIOMETER:
            volts, others = parse_potentiometer(link_defaults | attributes, f"edge {edge}")
            values = {} if volts is None else {"volts": volts}
            numbers.extend((1, 0, 0, math.nan if volts is None else volts))
        elif role == _UNPLUGGABLE:
            raise InputError(f"edge {edge} cannot be plugged; edges run from S, A or R to A, or from A to R")
        else:
            raise InputError(f"edge {edge} occurs twice; one potentiometer joins the pair, so remove one")
        return values | _convert_values(others) if others else values

    def read_edge(attributes: Attributes, index: int) -> Attributes:
        try:
            return parse_edge(attributes, roles.item(index), "")
        except InputError:
            pass  # repeated with the edge's name, which is too slow to format for every edge
        return parse_edge(attributes, roles.item(index), table.describe_edge(index))

    return table.edges.map_rows(read_edge, roles), np.array(numbers, float).reshape(-1, 4).T


def _convert_values(attributes: Mapping[str, Any]) -> Attributes:
    """Convert NumPy scalars to Python values."""
    values = {key: value.item() if isinstance(value, np.generic) else value for key, value in attributes.items()}
    values.pop(BACKUP_ATTRIBUTE, None)  # networkx's own readers keep it
    return values
