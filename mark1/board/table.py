"""A directed multigraph as columns: the form in which boards are read, validated, rewired and written."""

import gc
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np

from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.column import Attributes, Column, Encoder, encode_attributes, sort_rows

if TYPE_CHECKING:
    import networkx as nx

_EDGES_PER_CHUNK = 1 << 14


@dataclass(frozen=True)
class GraphTable:
    attributes: Attributes
    names: list[Any]  # of the nodes
    nodes: Column[Attributes]
    sources: Array  # (edges,) indices into `names`
    targets: Array
    edges: Column[Attributes]
    keys: Array | None = None  # (edges,) their keys in a graph; None stands for their indices

    def select_edges(self, selection: Array) -> "GraphTable":
        return replace(
            self,
            sources=self.sources[selection],
            targets=self.targets[selection],
            edges=self.edges.select_rows(selection),
            keys=None if self.keys is None else self.keys[selection],
        )

    def select_nodes(self, mask: Array) -> "GraphTable":
        """Return the subgraph of the nodes where `mask` is true."""
        table = self.select_edges(mask[self.sources] & mask[self.targets])
        new_indices = mask.cumsum(dtype=np.int32) - 1
        return replace(
            table,
            names=Column(self.names, np.flatnonzero(mask)).to_list(),
            nodes=self.nodes.select_rows(mask),
            sources=new_indices[table.sources],
            targets=new_indices[table.targets],
        )

    def sort_edges(self) -> "GraphTable":
        """Order the edges as networkx iterates them: by source, and parallel ones at the first of them."""
        order = sort_rows(self.sources, self.targets)
        is_first = (np.diff(self.sources[order], prepend=-1) | np.diff(self.targets[order], prepend=-1)) != 0
        first_parallel_edges = np.empty_like(order)
        first_parallel_edges[order] = order[is_first][is_first.cumsum() - 1]
        return self.select_edges(sort_rows(self.sources, first_parallel_edges))

    def describe_edge(self, index: int) -> str:
        return f"{self.names[self.sources.item(index)]} → {self.names[self.targets.item(index)]}"

    def iterate_edges(self, texts: Column[str]) -> Iterator[Iterator[tuple[int, str, str, str]]]:
        """Yield the index, source, target and row of `texts` of each edge, in chunks of a bounded size."""
        columns = Column(self.names, self.sources), Column(self.names, self.targets), texts
        for start in range(0, len(self.sources), _EDGES_PER_CHUNK):
            rows = slice(start, start + _EDGES_PER_CHUNK)
            sources, targets, contents = (column.select_rows(rows).to_list() for column in columns)
            yield zip(range(start, start + len(sources)), sources, targets, contents, strict=True)


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """A graph has several containers per edge and no garbage, so collecting while it grows only doubles the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def build_table(
    attributes: Attributes,
    names: Sequence[Hashable],
    nodes: Column[Attributes],
    ends: Column[Any],
    edges: Column[Attributes],
) -> GraphTable:
    """`ends` has the source and then the target of each edge. Those that are not in `names` become further nodes."""
    encoder = Encoder(names)
    indices = encoder.encode_keys(ends.values)[ends.indices]
    if extra_count := len(encoder.indices) - len(names):
        nodes = Column([*nodes.values, {}], np.pad(nodes.indices, (0, extra_count), constant_values=len(nodes.values)))
    return GraphTable(attributes, list(encoder.indices), nodes, indices[::2], indices[1::2], edges)


def encode_ends(sources: Sequence[Hashable], targets: Sequence[Hashable], encoder: Encoder) -> Array:
    """Return the indices for the `ends` of `build_table`."""
    ends: list[Hashable] = [None] * (2 * len(sources))
    ends[::2], ends[1::2] = sources, targets
    return encoder.encode_keys(ends)


def tabulate_graph(graph: "nx.DiGraph") -> GraphTable:
    """Return the table of a directed graph, which shares its attribute dictionaries."""
    check_directed(graph)
    return tabulate_adjacency(graph)


@pause_garbage_collection()
def tabulate_adjacency(graph: "nx.Graph") -> GraphTable:
    """Return the table of any graph. An undirected edge between two nodes occurs in each direction."""
    # Chaining the adjacency dictionaries is several times as fast as `graph.edges`.
    encoder = Encoder(graph)
    adjacency = graph._adj
    get_values = dict.values if type(adjacency) is dict else methodcaller("values")  # a view has other mappings
    sources = encoder.encode_keys(adjacency).repeat(list(map(len, adjacency.values())))
    targets = encoder.encode_keys(chain.from_iterable(adjacency.values()))
    edges = pairs = list(chain.from_iterable(map(get_values, adjacency.values())))
    if graph.is_multigraph():
        edges = list(chain.from_iterable(map(get_values, pairs)))
        if len(edges) > len(pairs):
            edge_counts = np.fromiter(map(len, pairs), np.intp, len(pairs))
            sources, targets = sources.repeat(edge_counts), targets.repeat(edge_counts)
    nodes = encode_attributes(list(graph._node.values()))
    return GraphTable(graph.graph, list(graph), nodes, sources, targets, encode_attributes(edges))


def check_directed(graph: object) -> None:
    import networkx as nx

    if not isinstance(graph, nx.DiGraph):
        raise InputError(
            f'a board must be a networkx.MultiDiGraph (edgedefault="directed" in GraphML), got {type(graph).__name__}; '
            "mark1.board_from_networkx converts any graph"
        )


def check_unique_nodes(nodes: Iterable[object]) -> None:
    """Reject duplicate node names, which networkx would silently merge."""
    counts = Counter(nodes)
    if len(counts) < counts.total():
        name, occurrences = counts.most_common(1)[0]
        raise InputError(f"node {name} occurs {occurrences} times; remove or rename the others")
