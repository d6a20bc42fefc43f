"""Boards from any networkx graph."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np
from pydantic import Field

from mark1._numba.streams import derive_stream_key, draw_uniforms
from mark1._utils.config import Config, Seed
from mark1._utils.durations import serialize_duration
from mark1._utils.errors import InputError, check_type
from mark1._utils.files import AnyPath
from mark1.board.attributes import is_unspecified
from mark1.board.column import (
    Attributes,
    Column,
    Encoder,
    concatenate_columns,
    encode_numbers,
    find_first_rows,
    sort_rows,
)
from mark1.board.defaults import compute_thresholds, infer_retina
from mark1.board.edge_values import has_delay, has_sign, split_edge_defaults
from mark1.board.graph import build_graph, tabulate_board
from mark1.board.limits import (
    COUPLING_DELAY,
    DEFAULT_SIDE,
    INHIBITORY_SHARE,
    MAX_GRAPH_EDGES,
    MAX_SIDE,
    MAX_THRESHOLD,
    OUTLETS,
)
from mark1.board.node_names import (
    A_KIND,
    R_KIND,
    S_KIND,
    NodeKind,
    format_node_name,
    is_node_name,
    parse_node_name,
    parse_node_names,
)
from mark1.board.recipes import Recipe, generate_board, read_recipe
from mark1.board.table import GraphTable, pause_garbage_collection, tabulate_adjacency
from mark1.board.validation import ValidTable, validate_table

_Names = dict[Hashable, str]
_BIPARTITE_RULE = "the nodes with bipartite=0 are the S-cells, and those with bipartite=1 the A-units"


class _Arguments(Config):
    rows: int | None = Field(ge=1, le=MAX_SIDE)
    columns: int | None = Field(ge=1, le=MAX_SIDE)
    seed: Seed
    inhibitory_share: float = Field(ge=0, le=1)
    threshold: int | None = Field(ge=-MAX_THRESHOLD, le=MAX_THRESHOLD)


def board_from_networkx(
    graph: nx.Graph,
    *,
    seed: int = 1,
    rows: int | None = None,
    columns: int | None = None,
    inhibitory_share: float = INHIBITORY_SHARE,
    threshold: int | None = None,
    recipe: AnyPath | None = None,
) -> nx.MultiDiGraph:
    """Build a board from any networkx graph, with signs and thresholds where it has none.

    The nodes decide how the graph is read. They are numbered in ascending order, in which "n2" precedes "n10".

    - If they have the attribute `bipartite`, as from `networkx.bipartite`'s generators, those with 0 are the S-cells,
      row by row, and those with 1 the A-units. An edge between the sets is a cord to the A-unit, in any direction.
    - If they are named as on a board (S0, A7, R1), they keep their names. A-units alone, in a graph without `rows`,
      also get the cords of the next case.
    - Otherwise every node is an A-unit, and an edge is an A→A cord, with a delay of 10 ms unless it states one.
      `recipe` draws each unit's cords from the retina.

    An undirected edge between A-units is a cord in each direction.

    Parameters
    ----------
    graph : networkx.Graph, DiGraph, MultiGraph or MultiDiGraph
        It is not modified. An edge may have `sign`, `delay` and a whole-number `weight`, which becomes that many
        cords, inhibitory if it is negative. An A-unit may have `threshold`.
    seed : int
        The same graph and seed give the same board.
    rows, columns : int, optional
        The size of the retina. The default is the graph's own, else a square of a bipartite graph's S-cells, else 20.
    inhibitory_share : float
        The fraction of each A-unit's cords without `sign` or `weight` that are drawn as inhibitory, rounded down.
    threshold : int, optional
        For the A-units that have none. By default, the least whole number above a quarter of the unit's excitatory
        minus inhibitory cords; for a graph of A-units alone, at least the recipe's threshold plus 1.
    recipe : str or path-like, optional
        For a graph of A-units alone, the recipe of the cords from the retina; by default "local".

    Returns
    -------
    networkx.MultiDiGraph

    Raises
    ------
    InputError
        If the S-cells do not fill the retina, an edge cannot be a cord, or an attribute is invalid.

    Examples
    --------
    >>> import networkx as nx
    >>> import mark1
    >>> board = mark1.board_from_networkx(nx.bipartite.random_graph(400, 512, 0.015, seed=1))
    >>> mark1.Machine(board)
    <Machine 'shared': 20×20 cells, 512 A-units, 8 R-units, at 0 ms>
    >>> mark1.board_stats(mark1.board_from_networkx(nx.cycle_graph(100)))["loop_cords"]
    200
    """
    return build_graph(complete_graph(graph, seed, rows, columns, inhibitory_share, threshold, recipe).table)


@pause_garbage_collection()
def complete_graph(
    graph: nx.Graph,
    seed: int,
    rows: int | None,
    columns: int | None,
    inhibitory_share: float = INHIBITORY_SHARE,
    threshold: int | None = None,
    recipe: AnyPath | None = None,
) -> ValidTable:
    """Return the board of `board_from_networkx` as a table."""
    check_type(graph, nx.Graph, "for a matrix, use mark1.board_from_matrix")
    table = tabulate_adjacency(graph)
    edge_count = len(table.sources) if graph.is_directed() else np.count_nonzero(table.sources <= table.targets)
    if not 0 < len(graph) <= MAX_GRAPH_EDGES or edge_count > MAX_GRAPH_EDGES:
        raise InputError(
            f"the graph must have nodes, and at most {MAX_GRAPH_EDGES:,} nodes and edges, "
            f"got {len(graph):,} and {edge_count:,}"
        )
    arguments = _Arguments.from_mapping(
        {
            "rows": graph.graph.get("rows") if rows is None else rows,
            "columns": graph.graph.get("columns") if columns is None else columns,
            "seed": seed,
            "inhibitory_share": inhibitory_share,
            "threshold": threshold,
        }
    )
    size = arguments.rows or DEFAULT_SIDE, arguments.columns or DEFAULT_SIDE
    board_nodes = [node for node in graph if isinstance(node, str) and is_node_name(node)]
    is_named = any(node[0] != "A" or "rows" in graph.graph for node in board_nodes)
    keeps_names = is_named or len(board_nodes) == len(graph)
    is_bipartite = not keeps_names and any("bipartite" in attributes for attributes in table.nodes.values)
    is_coupling = not (is_named or is_bipartite)
    if recipe is not None and not is_coupling:
        raise InputError(f"recipe applies only to a graph of A-units alone, got {recipe!r} for one with S-cells")
    if keeps_names:
        names: _Names = {node: format_node_name(*parse_node_name(node)) for node in graph}
    elif is_bipartite:
        cells, units = _split_bipartite_nodes(graph)
        size = infer_retina(len(cells), arguments.rows, arguments.columns, _BIPARTITE_RULE)
        names = _name_nodes(cells, "S") | _name_nodes(units, "A")
    else:
        names = _name_nodes(list(graph), "A")

    table = _direct_edges(table, names, graph.is_directed(), is_named)
    table = _draw_signs(_select_attributes(table, keeps_names), arguments.inhibitory_share, arguments.seed)
    minimum_threshold = -MAX_THRESHOLD
    if is_coupling:
        default_delay = {"delay": serialize_duration(COUPLING_DELAY)}
        edges = table.edges.map_values(lambda values: values if has_delay(values) else values | default_delay)
        retinal_recipe = read_recipe(recipe or "local", {"a_units": len(names)})
        table = _add_retinal_cords(replace(table, edges=edges), retinal_recipe, size, arguments.seed)
        # At the recipe's own threshold, one neighbour can close a relay, and the activity outlasts the slide.
        minimum_threshold = retinal_recipe.threshold + 1
    table = replace(table, attributes=_select_storable(graph.graph) | {"rows": size[0], "columns": size[1]})
    return _fill_thresholds(table, arguments.threshold, minimum_threshold)


def _split_bipartite_nodes(graph: nx.Graph) -> tuple[list[Hashable], list[Hashable]]:
    node_sets: tuple[list[Hashable], list[Hashable]] = [], []
    for node, attributes in graph._node.items():
        if (value := attributes.get("bipartite")) not in (0, 1, "0", "1"):
            raise InputError(f"node {node!r:.40} has bipartite={value!r:.40}; {_BIPARTITE_RULE}")
        node_sets[int(value)].append(node)
    return node_sets


def _name_nodes(nodes: list[Hashable], kind: NodeKind) -> _Names:
    nodes = sorted(nodes, key=_compute_sort_key)
    return {node: f"{kind}{number}" for number, node in enumerate(nodes)}


def _compute_sort_key(node: Hashable) -> tuple[Any, ...]:
    """Order any nodes by value, since the order of a graph may come from an edge list or from the hash seed."""
    if isinstance(node, (int, Real)):  # `int` is the quicker check
        return 0, node
    if isinstance(node, str):
        return 1, re.sub("[0-9]+", lambda digits: digits[0].zfill(20), node), node
    if isinstance(node, tuple):
        return 2, list(map(_compute_sort_key, node))
    if isinstance(node, frozenset):
        return 3, sorted(map(_compute_sort_key, node))
    return (4,)  # other objects keep the graph's order


def _select_attributes(table: GraphTable, keeps_names: bool) -> GraphTable:
    """Apply the graph's defaults to its nodes and edges, and keep the attributes that a file can store."""
    is_unit = parse_node_names(table.names)[0] == A_KIND
    unit_defaults = table.attributes.get("node_default", {})
    other_defaults = {key: value for key, value in unit_defaults.items() if key != "threshold"}
    cord_defaults, link_defaults = split_edge_defaults(table.attributes)

    def select_for_node(attributes: Attributes, node: int) -> Attributes:
        selected = _select_storable((unit_defaults if is_unit[node] else other_defaults) | attributes)
        if not keeps_names:
            selected.pop("weight", None)  # a parameter of generators such as `geographical_threshold_graph`
        return selected

    def select_for_edge(attributes: Attributes, edge: int) -> Attributes:
        return _select_storable((cord_defaults if is_unit[table.targets[edge]] else link_defaults) | attributes)

    nodes = table.nodes.map_rows(select_for_node, is_unit)
    return replace(table, nodes=nodes, edges=table.edges.map_rows(select_for_edge, is_unit[table.targets]))


def _select_storable(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Omit None and the containers that generators add, such as positions, which GraphML cannot store."""
    return {
        key: value
        for key, value in attributes.items()
        if key in ("threshold", "sign", "weight", "delay", "volts")
        or isinstance(value, str)
        or not (value is None or hasattr(value, "__len__"))
    }


def _direct_edges(table: GraphTable, names: _Names, is_directed: bool, is_named: bool) -> GraphTable:
    """Rename and reorder the nodes as in `names`, and give the edges a board's directions, sorted by their ends."""
    new_names = list(names.values())
    new_indices = Encoder(names).encode_keys(table.names)
    kinds = parse_node_names(new_names)[0][new_indices]
    firsts, seconds = table.sources, table.targets
    first_kinds, second_kinds = kinds[firsts], kinds[seconds]
    if (joins_cells := (first_kinds == S_KIND) & (second_kinds == S_KIND)).any():
        first, second = (table.names[ends[joins_cells.argmax()]] for ends in (firsts, seconds))
        raise InputError(f"the edge {first!r:.40} – {second!r:.40} joins two S-cells; a cord must end at an A-unit")
    is_reversed = (first_kinds == A_KIND) & (second_kinds == S_KIND) & (not (is_directed and is_named))
    if is_directed:  # two opposite edges stand for one undirected edge
        pairs = np.ravel_multi_index(np.array([[firsts, seconds], [seconds, firsts]]), (len(kinds), len(kinds)))
        is_kept = ~is_reversed
        is_kept[is_reversed] = ~np.isin(pairs[1, is_reversed], pairs[0])
    else:
        is_reversed |= (first_kinds == R_KIND) & (second_kinds == A_KIND)
        is_kept = ~is_reversed & ((firsts <= seconds) | (first_kinds == A_KIND) | (second_kinds == A_KIND))
    sources, targets = new_indices[np.where(is_reversed, [seconds, firsts], [firsts, seconds])]
    nodes = table.nodes.select_rows(new_indices.argsort())
    table = replace(table, names=new_names, nodes=nodes, sources=sources, targets=targets).select_edges(is_kept)
    ranks = np.argsort(sorted(range(len(new_names)), key=new_names.__getitem__))
    return table.select_edges(sort_rows(ranks[table.sources], ranks[table.targets]))


def _draw_signs(table: GraphTable, inhibitory_share: float, seed: int) -> GraphTable:
    """Give a sign to each cord that has none. Each unit gets the same share, since an unbalanced one seldom changes."""
    is_cord = parse_node_names(table.names)[0][table.targets] == A_KIND
    is_signed = np.array(list(map(has_sign, table.edges.values)), bool)[table.edges.indices]
    cords = np.flatnonzero(is_cord & ~is_signed)
    cords = cords[draw_uniforms(derive_stream_key(seed, "signs"), len(cords)).argsort()]
    cords = cords[sort_rows(table.targets[cords])]
    cord_counts = np.bincount(table.targets[cords])
    # Rounded first, since 0.58 × 50 is below 29 in floats.
    inhibitory_counts = encode_numbers(cord_counts, lambda count: int(round(inhibitory_share * count, 6))).to_list()
    first_excitatory = (cord_counts.cumsum() - cord_counts + inhibitory_counts).repeat(cord_counts)
    signs = np.zeros(len(is_cord), int)
    signs[cords] = np.where(np.arange(len(cords)) < first_excitatory, -1, 1)

    def add_sign(attributes: Attributes, edge: int) -> Attributes:
        return attributes | {"sign": signs.item(edge)} if signs[edge] else attributes

    return replace(table, edges=table.edges.map_rows(add_sign, signs + 1))


def _add_retinal_cords(table: GraphTable, recipe: Recipe, size: tuple[int, int], seed: int) -> GraphTable:
    """Add a recipe's cords to a table of A-units, within the outlet limit unless there are too many for that."""
    try:
        board = generate_board(recipe, *size, OUTLETS, seed)
    except InputError:
        board = generate_board(recipe, *size, None, seed)
    if board.a_units != len(table.names) or board.links.size or (board.sources >= board.cells).any():
        raise InputError('recipe must draw only cords from the retina, as "local" does, but this one adds others')
    cells = board.sources[find_first_rows(board.sources)]
    cell_indices = np.zeros(board.cells, np.int32)
    cell_indices[cells] = np.arange(len(cells))
    unit_indices = parse_node_names(table.names)[1].argsort() + len(cells)
    return GraphTable(
        table.attributes,
        [format_node_name("S", cell) for cell in cells.tolist()] + table.names,
        concatenate_columns(Column[Attributes]([{}], np.zeros(len(cells), np.int32)), table.nodes),
        np.append(table.sources + len(cells), cell_indices[board.sources]),
        np.append(table.targets + len(cells), unit_indices[board.targets]),
        concatenate_columns(table.edges, tabulate_board(board).edges),
    )


def _fill_thresholds(table: GraphTable, threshold: int | None, minimum: int) -> ValidTable:
    """Give a threshold to each A-unit that has none, and validate the board. `minimum` bounds the default."""
    is_unit = parse_node_names(table.names)[0] == A_KIND
    is_missing = is_unit & table.nodes.map_values(lambda values: is_unspecified(values.get("threshold"))).to_list()

    def fill_threshold(attributes: Attributes, node: int) -> Attributes:
        return attributes | {"threshold": threshold or 0} if is_missing[node] else attributes

    valid = validate_table(replace(table, nodes=table.nodes.map_rows(fill_threshold, is_missing)))
    if threshold is not None or not is_missing.any():
        return valid
    unit_indices = valid.node_indices[is_missing] - valid.units.cells
    defaults = np.zeros(len(is_missing), np.int32)
    defaults[is_missing] = np.maximum(compute_thresholds(valid.board), minimum)[unit_indices]
    thresholds = valid.units.thresholds.copy()
    thresholds[unit_indices] = defaults[is_missing]

    def replace_threshold(attributes: Attributes, node: int) -> Attributes:
        return attributes | {"threshold": defaults.item(node)} if is_missing[node] else attributes

    nodes = valid.table.nodes.map_rows(
        replace_threshold, is_missing * (np.unique(defaults, return_inverse=True)[1] + 1)
    )
    return replace(valid, table=replace(valid.table, nodes=nodes), units=replace(valid.units, thresholds=thresholds))
