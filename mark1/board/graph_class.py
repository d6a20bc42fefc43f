"""The graph class that public functions return."""

from collections.abc import Iterator
from typing import Any

import networkx as nx
import numpy as np

from mark1._utils.display import render_in_notebook
from mark1.board.column import Attributes, Column, list_value_types
from mark1.board.table import GraphTable, pause_garbage_collection


class BoardGraph(nx.MultiDiGraph):  # type: ignore[misc]
    """A MultiDiGraph that draws itself in a notebook."""

    @classmethod
    @pause_garbage_collection()
    def from_table(cls, table: GraphTable) -> "BoardGraph":
        """Build a graph with its own attribute dictionaries.

        Edge keys are unique in the whole graph: they become edge ids, and yEd draws one edge for each id in a file.
        """
        graph = cls()
        graph.graph.update(_copy_containers(table.attributes))
        # Filling the adjacency dictionaries directly is five times as fast as `add_edge`.
        graph._node.update(zip(table.names, _copy_rows(table.nodes), strict=True))
        successors, predecessors = graph._succ, graph._pred
        for name in table.names:
            successors[name] = {}
            predecessors[name] = {}
        keys = range(len(table.sources)) if table.keys is None else table.keys.tolist()
        sources, targets = (Column(table.names, ends).to_list() for ends in (table.sources, table.targets))
        edges = _copy_rows(table.edges)
        for key, source, target, attributes in zip(keys, sources, targets, edges, strict=True):
            neighbors = successors[source]
            if target in neighbors:
                neighbors[target][key] = attributes
            else:
                neighbors[target] = predecessors[target][source] = {key: attributes}
        return graph

    def _repr_png_(self) -> bytes | None:
        return render_in_notebook("render_board_png", self)


def _copy_rows(column: Column[Attributes]) -> Iterator[Attributes]:
    has_containers = list_value_types(column.values) & {dict, list, set, np.ndarray}
    return map(_copy_containers if has_containers else dict.copy, column.to_list())


def _copy_containers(value: Any) -> Any:
    """Copy nested containers, which rows may share. Unlike `deepcopy`, keep the identity of other objects."""
    if type(value) is dict:
        return {key: _copy_containers(item) for key, item in value.items()}
    if type(value) is list:
        return list(map(_copy_containers, value))
    return value.copy() if type(value) in (set, np.ndarray) else value
