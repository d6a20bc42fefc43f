"""Changes to a board's table, in which cords are moved within the outlet limit."""

from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from mark1._numba.splitmix import convert_to_uniform, derive_stream_key, draw_bits
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.board.column import Attributes, Column, concatenate_columns, find_first_rows
from mark1.board.node_names import NODE_KINDS, format_node_name
from mark1.board.table import GraphTable
from mark1.board.validation import ValidTable

Item = TypeVar("Item")
MAX_OUTLETS = 2**40  # also stands for no limit
_DRAWS_PER_BLOCK = 4096


class RandomStream:
    """Consecutive draws."""

    def __init__(self, seed: int, label: str) -> None:
        self._seed, self._label = seed, label
        self._uniforms = np.zeros(0)
        self._position = 0
        self._block_count = 0

    def draw_uniforms(self, count: int) -> Array:
        self._reserve_draws(count)
        self._position += count
        return self._uniforms[self._position - count : self._position]

    def draw_integer(self, bound: int) -> int:
        if self._position == len(self._uniforms):
            self._reserve_draws(1)
        self._position += 1
        return int(self._uniforms.item(self._position - 1) * bound)

    def draw_item(self, items: Sequence[Item]) -> Item:
        return items[self.draw_integer(len(items))]

    def sample_items(self, items: Array, fraction: float) -> Array:
        """Return a fraction of `items`, in random order."""
        uniforms = self.draw_uniforms(len(items))
        order = uniforms.argsort()
        if not np.diff(uniforms[order]).all():  # only the slower sort orders ties alike on every processor
            order = uniforms.argsort(kind="stable")
        return items[order[: round(fraction * len(items))]]

    def _reserve_draws(self, count: int) -> None:
        blocks = [self._uniforms[self._position :]]
        for _ in range(len(blocks[0]), count, _DRAWS_PER_BLOCK):
            key = derive_stream_key(self._seed, f"{self._label}/{self._block_count}")
            blocks.append(convert_to_uniform(draw_bits(np.int64(key), np.arange(_DRAWS_PER_BLOCK))))
            self._block_count += 1
        self._uniforms, self._position = np.concatenate(blocks), 0


class _CellsByUnit(dict[int, list[int]]):
    """The S-cells of each A-unit's cords, listed on first use."""

    def __init__(self, board: Board) -> None:
        self._cell_count, self._starts, self._sources = board.cells, board.starts.data, board.sources.data

    def __missing__(self, unit: int) -> list[int]:
        index = unit - self._cell_count
        cells = self[unit] = self._sources[self._starts[index] : self._starts[index + 1]].tolist()
        del cells[bisect_left(cells, self._cell_count) :]
        return cells


class BoardEditor:
    """Records changes to `board`, which stays as it is.

    A node is an index as in `Board.sources`. An edge is an index into `sources`, `targets`, `signs` and `delays`, or a
    higher one if it was added. `edge_values` has the distinct attributes of edges, and `value_indices` indexes it.
    """

    def __init__(self, original: ValidTable, outlets: int | None, seed: int, stream_label: str) -> None:
        self._original = original
        self._table = table = original.table
        self.board = board = original.board
        board.check_outlets(outlets, "raise or lift the limit")
        self.random = RandomStream(seed, f"rewire/{stream_label}")
        self.attributes = dict(table.attributes)
        self.units = np.arange(board.a_units) + board.cells
        self.sources, self.targets = original.node_indices[table.sources], original.node_indices[table.targets]
        self.signs = original.signs[table.edges.indices]  # 0 for a potentiometer
        self.edge_values, self.value_indices = list(table.edges.values), table.edges.indices.copy()
        self.free_outlets: list[int] = ((outlets or MAX_OUTLETS) - board.outlet_use).tolist()
        self._free_cells = [cell for cell, count in enumerate(self.free_outlets) if count]
        self._nodes = original.node_indices  # in the order of the graph
        self._removed_nodes: list[int] = []
        self._thresholds: dict[int, int] = {}  # the changed ones
        self._removed_edges: list[int] = []
        self._added_edges: list[int] = []  # of each: its source, its target and its index in `edge_values`
        self._cells_by_unit = _CellsByUnit(board)

    @cached_property
    def delays(self) -> Array:
        return self._original.delays[self._table.edges.indices]

    def format_name(self, node: int) -> str:
        unit = node - self.board.cells
        if unit < 0:
            return format_node_name("S", node)
        if unit < self.board.a_units:
            return format_node_name("A", self.board.numbers[unit])
        return format_node_name("R", unit - self.board.a_units)

    def list_nodes(self, kinds: Collection[str]) -> Array:
        """Return the graph's nodes of `kinds`, sorted by name."""
        return self._nodes[self._list_node_rows(kinds)]

    def list_cords(self, source_kinds: Collection[str] = ("S",)) -> Array:
        """Return the original cords from nodes of `source_kinds`, by unit, in an order that no format changes."""
        rows = self._list_node_rows(source_kinds)
        ranks = np.full(len(self._nodes), -1, np.int32)
        ranks[rows] = np.arange(len(rows))
        return self._original.sort_cords(np.flatnonzero((self.signs != 0) & (ranks[self._table.sources] >= 0)), ranks)

    def add_r_units(self, count: int) -> None:
        r_units = np.arange(count) + self.board.cells + self.board.a_units
        self._nodes = np.append(self._nodes, np.setdiff1d(r_units, self._nodes))

    def remove_nodes(self, nodes: Array) -> None:
        self._removed_nodes += nodes.tolist()

    def set_threshold(self, unit: int, threshold: int) -> None:
        self._thresholds[unit] = threshold

    def add_value(self, attributes: Attributes) -> int:
        """Return the index of new attributes in `edge_values`."""
        self.edge_values.append(attributes)
        return len(self.edge_values) - 1

    def update_edges(
        self, edges: Array, update: Callable[[Attributes, int], Attributes], groups: Array | int = 0
    ) -> None:
        """Replace the attributes of original edges, as `Column.map_rows` does."""
        updated = Column(self.edge_values, self.value_indices[edges]).map_rows(update, groups)
        self.value_indices[edges] = updated.indices + len(self.edge_values)
        self.edge_values += updated.values

    def add_edges(self, sources: Array, targets: Array, value_indices: Array) -> None:
        """Add edges, without regard to outlets."""
        self._added_edges += np.column_stack([sources, targets, value_indices]).ravel().tolist()

    def remove_edges(self, edges: Array) -> None:
        """Remove edges, without regard to outlets."""
        self._removed_edges += edges.tolist()

    def pull_cord(self, edge: int, cell: int, unit: int) -> None:
        self._cells_by_unit[unit].remove(cell)
        self._removed_edges.append(edge)
        if not self.free_outlets[cell]:
            insort(self._free_cells, cell)
        self.free_outlets[cell] += 1

    def plug_cord(self, cell: int, unit: int, value_index: int) -> int:
        """Return the new edge."""
        self._cells_by_unit[unit].append(cell)
        self._added_edges += cell, unit, value_index
        self.free_outlets[cell] -= 1
        if not self.free_outlets[cell]:
            self._free_cells.remove(cell)
        return len(self.sources) + len(self._added_edges) // 3 - 1

    def draw_free_cell(self, unit: int, window: list[int] | None = None, excluded_cell: int = -1) -> int:
        """Draw a cell with a free outlet, and if possible without a cord to `unit`, which might cancel.

        `window` has the ascending cells to draw from; None stands for all. `excluded_cell` must have a cord to `unit`.
        """
        free_outlets = self.free_outlets
        candidates = self._free_cells if window is None else [cell for cell in window if free_outlets[cell]]
        skipped_cells = set(self._cells_by_unit[unit])
        if len(candidates) < len(free_outlets):
            skipped_cells = {cell for cell in skipped_cells if free_outlets[cell] and (not window or cell in window)}
        if len(skipped_cells) == len(candidates):
            skipped_cells &= {excluded_cell}
            if len(skipped_cells) == len(candidates):
                name = self.format_name(unit)
                raise InputError(f"no outlet is free for a cord to {name}; 'swap' needs none, or lift the outlet limit")
        index = self.random.draw_integer(len(candidates) - len(skipped_cells))
        for cell in sorted(skipped_cells):
            if cell > candidates[index]:
                break
            index += 1
        return candidates[index]

    def select_window(self, side: int, center: Iterable[float] | None = None) -> list[int] | None:
        """Return the cells of a square, shifted to lie on the retina, or None if it covers the retina.

        Without `center`, its position is random.
        """
        rows, columns = self.board.rows, self.board.columns
        max_offsets = max(0, rows - side), max(0, columns - side)
        if center is None:
            top, left = (self.random.draw_integer(max_offset + 1) for max_offset in max_offsets)
        else:
            offsets = (round(coordinate - (side - 1) / 2) for coordinate in center)
            top, left = (min(max(offset, 0), limit) for offset, limit in zip(offsets, max_offsets, strict=True))
        if not any(max_offsets):
            return None
        column_range = range(left, min(left + side, columns))
        return [row * columns + column for row in range(top, min(top + side, rows)) for column in column_range]

    def build_table(self) -> GraphTable:
        """Return the edited board. The original edges keep their keys."""
        table = self._table
        sources, targets, value_indices = np.array(self._added_edges, np.int32).reshape(-1, 3).T
        nodes = np.append(self._nodes, sources)
        nodes = nodes[find_first_rows(nodes)]  # the graph may have lacked an S-cell
        rows_by_node = np.zeros(nodes.max() + 1, np.int32)
        rows_by_node[nodes] = np.arange(len(nodes))
        new_names = [self.format_name(node) for node in nodes[len(table.names) :].tolist()]
        node_values = concatenate_columns(table.nodes, Column[Attributes]([{}], np.zeros(len(new_names), np.int32)))
        for unit, threshold in self._thresholds.items():
            row = rows_by_node[unit]
            node_values.values.append(node_values.values[node_values.indices[row]] | {"threshold": threshold})
            node_values.indices[row] = len(node_values.values) - 1
        table = GraphTable(
            dict(self.attributes),
            table.names + new_names,
            node_values,
            np.append(table.sources, rows_by_node[sources]),
            np.append(table.targets, rows_by_node[targets]),
            Column(self.edge_values, np.append(self.value_indices, value_indices)),
            keys=np.arange(len(self.sources) + len(sources)),
        )
        table = table.select_edges(np.delete(np.arange(len(table.sources)), self._removed_edges))
        if self._removed_nodes:
            table = table.select_nodes(~np.isin(nodes, self._removed_nodes))
        return table

    def _list_node_rows(self, kinds: Collection[str]) -> list[int]:
        board = self.board
        kind_indices = np.searchsorted([board.cells, board.cells + board.a_units], self._nodes, side="right")
        rows = np.flatnonzero(np.array([kind in kinds for kind in NODE_KINDS])[kind_indices])
        names = self._table.names + [self.format_name(node) for node in self._nodes[len(self._table.names) :]]
        return sorted(rows.tolist(), key=names.__getitem__)
