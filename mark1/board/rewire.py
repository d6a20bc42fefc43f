"""The rewiring operations that need no slides. Each records its changes in a `BoardEditor`."""

from collections.abc import Collection, Sequence
from functools import cache

import numpy as np

from mark1._utils.errors import InputError, format_list
from mark1._utils.typing import Array
from mark1.board.column import Attributes, sort_rows
from mark1.board.defaults import count_r_units
from mark1.board.edge_values import format_cord
from mark1.board.editor import BoardEditor
from mark1.board.limits import MAX_CORDS, MAX_GRAPH_EDGES
from mark1.board.node_names import NODE_KINDS
from mark1.board.statistics import compute_window_sides

Span = tuple[int, int]  # the first and the last index, both included
_MAX_WINDOW_ATTEMPTS = 100


def move_cords(editor: BoardEditor, fraction: float) -> None:
    """Move a fraction of the S→A cords to other S-cells."""
    for edge, cell, unit, value_index in _tabulate_cords(
        editor, editor.random.sample_items(editor.list_cords(), fraction)
    ):
        new_cell = editor.draw_free_cell(unit, excluded_cell=cell)
        editor.pull_cord(edge, cell, unit)
        editor.plug_cord(new_cell, unit, value_index)


def swap_cords(editor: BoardEditor, fraction: float) -> None:
    """Swap the S-cells of pairs of cords with the same sign, which preserves every degree."""
    cords = editor.random.sample_items(editor.list_cords(), 1)
    swap_count = 2 * round(fraction * len(cords) / 2)
    sources, targets = editor.sources, editor.targets
    unpaired_by_sign: dict[int, list[int]] = {1: [], -1: []}
    swapped: list[int] = []
    for cord in map(int, cords):
        if len(swapped) == swap_count:
            break
        unpaired = unpaired_by_sign[editor.signs.item(cord)]
        for other in unpaired:
            if targets.item(other) != targets.item(cord) and sources.item(other) != sources.item(cord):
                unpaired.remove(other)
                swapped += cord, other
                break
        else:
            unpaired.append(cord)
    edges = np.array(swapped, np.intp)
    editor.remove_edges(edges)
    editor.add_edges(sources[edges.reshape(-1, 2)[:, ::-1].ravel()], targets[edges], editor.value_indices[edges])


def flip_cords(editor: BoardEditor, fraction: float) -> None:
    """Reverse the sign of a fraction of all cords."""
    cords = editor.random.sample_items(editor.list_cords(NODE_KINDS), fraction)
    editor.update_edges(cords, lambda attributes, _: attributes | {"sign": -attributes["sign"]})


def spread_cords(editor: BoardEditor, fraction: float, window: int | None) -> None:
    """Redraw the cords of a fraction of the A-units, in a window around each unit's centroid or on the whole retina."""
    board = editor.board
    cords, starts = _group_by_unit(editor, editor.list_cords(), editor.targets)
    for index in editor.random.sample_items(np.flatnonzero(np.diff(starts)), fraction).tolist():
        unit_cords = _tabulate_cords(editor, cords[starts[index] : starts[index + 1]])
        positions = [divmod(cell, board.columns) for _, cell, _, _ in unit_cords]
        center = (sum(coordinates) / len(coordinates) for coordinates in zip(*positions, strict=True))
        cells = editor.select_window(window, center) if window else None
        for edge, cell, unit, _ in unit_cords:
            editor.pull_cord(edge, cell, unit)
        for _, _, unit, value_index in unit_cords:
            editor.plug_cord(editor.draw_free_cell(unit, cells), unit, value_index)


def cut_region(editor: BoardEditor, rows: Span | None, columns: Span | None) -> None:
    """Pull every cord from a rectangle of the retina."""
    board = editor.board
    row_slice = _convert_to_slice(rows, board.rows, "rows")
    column_slice = _convert_to_slice(columns, board.columns, "columns")
    region = np.arange(board.cells).reshape(board.rows, board.columns)[row_slice, column_slice]
    editor.remove_edges(np.flatnonzero(np.isin(editor.sources, region)))


def remove_units(editor: BoardEditor, fraction: float, names: Sequence[str] | None) -> None:
    """Remove the named A-units, or else a fraction of all, with their cords and potentiometers."""
    if names:
        units_by_name = dict(zip(editor.board.list_unit_names(), editor.units.tolist(), strict=True))
        if unknown_units := set(names) - units_by_name.keys():
            raise InputError(
                f"units: the board has no A-unit {format_list(sorted(unknown_units))}; "
                f"it has {format_list(units_by_name)}"
            )
        units = np.array([units_by_name[name] for name in set(names)])
    else:
        units = editor.random.sample_items(editor.units, fraction)
    if len(units) == len(editor.units):
        raise InputError(f"'remove' must leave at least one A-unit, but selects all {len(units):,}")
    editor.remove_nodes(units)


def reassign_r_units(editor: BoardEditor, fraction: float) -> None:
    """Permute the R-units of a fraction of the A-units, which preserves the size of every source set."""
    links = editor.board.links
    if not links.any():
        raise InputError("the board has no A→R edges to re-allot; use the board.graphml of a run in preset '1960'")
    if (links == links[0]).all():
        raise InputError("every A-unit feeds the same R-units, so there is nothing to re-allot; use preset '1960'")
    units = _sample_connected_units(editor, fraction)
    # Each unit takes the potentiometers of the next.
    receivers = np.full(editor.board.source_count, -1)
    receivers[np.roll(units, -1)] = np.arange(len(units))
    edges = np.flatnonzero((editor.signs == 0) & (receivers[editor.sources] >= 0))
    edges = edges[sort_rows(receivers[editor.sources[edges]])]
    editor.remove_edges(edges)
    editor.add_edges(units[receivers[editor.sources[edges]]], editor.targets[edges], editor.value_indices[edges])


def set_delays(editor: BoardEditor, fraction: float, delays: Sequence[int], source_kinds: Collection[str]) -> None:
    """Give a fraction of the cords from `source_kinds` a random one of `delays`, in microseconds."""
    cords = editor.random.sample_items(editor.list_cords(source_kinds), fraction)
    choices = (editor.random.draw_uniforms(len(cords)) * len(delays)).astype(int)

    def replace_delay(attributes: Attributes, index: int) -> Attributes:
        others = {key: value for key, value in attributes.items() if key != "delay"}
        return others | format_cord(attributes["sign"], delays[choices[index]])

    editor.update_edges(cords, replace_delay, choices)


def add_r_units(editor: BoardEditor, r_unit_count: int | None) -> None:
    """Make the board state its number of R-units, which a machine would otherwise infer from the R→A cords."""
    board = editor.board
    default_count = count_r_units(board)
    is_stated = default_count == board.r_units
    r_unit_count = r_unit_count or default_count
    if r_unit_count < board.r_units or (is_stated and r_unit_count > board.r_units):
        raise InputError(f"r_units is {r_unit_count}, but the board has {board.r_units}; omit it")
    editor.add_r_units(r_unit_count)
    if not board.links.any():
        editor.attributes["r_units"] = r_unit_count


def couple_units(
    editor: BoardEditor,
    fraction: float,
    source_kinds: Collection[str],
    cord_count: int,
    inhibitory_share: float,
    delays: Sequence[int],
) -> None:
    """Plug `cord_count` cords into each of a fraction of the A-units, from distinct other nodes of `source_kinds`."""
    random = editor.random
    # The kind is drawn first, since the few R-units would otherwise seldom be chosen.
    nodes_by_kind = [editor.list_nodes([kind]).tolist() for kind in sorted(set(source_kinds))]
    max_cord_count = sum(map(len, nodes_by_kind)) - ("A" in source_kinds)
    if cord_count > max_cord_count:
        raise InputError(
            f"cords must be at most {max_cord_count:,}, the number of possible sources, got {cord_count:,}"
        )
    units = _sample_connected_units(editor, fraction)
    edge_count = len(editor.sources) + len(units) * cord_count
    owner, limit = ("graph", MAX_GRAPH_EDGES) if len(editor.sources) <= MAX_GRAPH_EDGES else ("board", MAX_CORDS)
    if edge_count > limit:
        raise InputError(f"a {owner} holds at most {limit:,} edges, got {edge_count:,}; reduce cords or share")
    sources = []
    for unit in units.tolist():
        used_sources = {unit}
        while len(used_sources) <= cord_count:
            if (source := random.draw_item(random.draw_item(nodes_by_kind))) not in used_sources:
                used_sources.add(source)
                sources.append(source)
    is_inhibitory = np.zeros(len(sources), int)
    is_inhibitory[random.sample_items(np.arange(len(sources)), inhibitory_share)] = 1
    choices = (random.draw_uniforms(len(sources)) * len(delays)).astype(int)
    value_indices = np.array([[editor.add_value(format_cord(sign, delay)) for delay in delays] for sign in (1, -1)])
    editor.add_edges(np.array(sources, int), units.repeat(cord_count), value_indices[is_inhibitory, choices])


class UnitRedrawer:
    """Replaces all cords of A-units by new ones from the retina."""

    def __init__(self, editor: BoardEditor, window: int | None) -> None:
        """`window` is a side in S-cells; by default the median side of the smallest square around a unit's cells."""
        self._editor = editor
        board = editor.board
        if not window:
            sides = compute_window_sides(board)
            window = int(np.ceil(np.median(sides))) if len(sides) else max(board.rows, board.columns)
        self._window = window
        self._cords, self._cord_starts = _group_by_unit(editor, editor.list_cords(NODE_KINDS), editor.targets)
        self._links, self._link_starts = _group_by_unit(editor, np.flatnonzero(editor.signs == 0), editor.sources)
        self._new_cords: dict[int, list[tuple[int, int]]] = {}  # the edges and cells of each redrawn unit
        self._get_value_index = cache(lambda sign, delay: editor.add_value(format_cord(sign, delay)))

    def redraw_unit(self, index: int, template_index: int) -> None:
        """Give a unit the threshold, signs and delays of a template, which may be itself, on a random window.

        Its volts were learned for the old cords, and return to zero.
        """
        editor = self._editor
        unit = index + editor.board.cells
        cords = self._get_cords(template_index)
        cords = cords[editor.sources[cords] < editor.board.cells]
        cord_values = sorted(zip(editor.signs[cords].tolist(), editor.delays[cords].tolist(), strict=True))
        editor.set_threshold(unit, editor.board.thresholds.item(template_index))
        if index not in self._new_cords:
            cords = self._get_cords(index)
            from_retina = editor.sources[cords] < editor.board.cells
            editor.remove_edges(cords[~from_retina])
            self._new_cords[index] = [cord[:2] for cord in _tabulate_cords(editor, cords[from_retina])]
            for link in self._links[self._link_starts[index] : self._link_starts[index + 1]]:
                if "volts" in (attributes := editor.edge_values[editor.value_indices[link]]):
                    editor.value_indices[link] = editor.add_value(attributes | {"volts": 0.0})
        for edge, cell in self._new_cords[index]:
            editor.pull_cord(edge, cell, unit)
        self._new_cords[index] = []
        cells = self._draw_free_window(len(cord_values))
        for sign, delay in cord_values:
            cell = editor.draw_free_cell(unit, cells)
            self._new_cords[index].append((editor.plug_cord(cell, unit, self._get_value_index(sign, delay)), cell))

    def _get_cords(self, index: int) -> Array:
        return self._cords[self._cord_starts[index] : self._cord_starts[index + 1]]

    def _draw_free_window(self, cord_count: int) -> list[int] | None:
        """Return the cells of a random window with `cord_count` free outlets, or None if none is found."""
        free_outlets = self._editor.free_outlets
        for _ in range(_MAX_WINDOW_ATTEMPTS):
            cells = self._editor.select_window(self._window)
            if sum(free_outlets if cells is None else map(free_outlets.__getitem__, cells)) >= cord_count:
                return cells
        return None


def _tabulate_cords(editor: BoardEditor, cords: Array) -> list[tuple[int, int, int, int]]:
    """Return the edge, source, target and index in `edge_values` of each of the original `cords`."""
    columns = cords, editor.sources[cords], editor.targets[cords], editor.value_indices[cords]
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _group_by_unit(editor: BoardEditor, edges: Array, ends: Array) -> tuple[Array, Array]:
    """Return `edges` sorted by their A-unit in `ends`, and the (A + 1,) indices at which each unit's edges start."""
    edges = edges[sort_rows(ends[edges])]
    return edges, np.searchsorted(ends[edges], np.arange(editor.board.a_units + 1) + editor.board.cells)


def _sample_connected_units(editor: BoardEditor, fraction: float) -> Array:
    """A unit without cords is a bias, and stays as it is."""
    return editor.random.sample_items(editor.units[np.diff(editor.board.starts) > 0], fraction)


def _convert_to_slice(span: Span | None, length: int, name: str) -> slice:
    first, last = span or (0, length - 1)
    if last >= length:
        raise InputError(f"{name}: {last} is off the retina, whose {name} are 0-{length - 1}")
    return slice(first, last + 1)
