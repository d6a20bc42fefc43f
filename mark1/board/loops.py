"""Loops in a board's wiring: cross-coupling among A-units, and back-coupling through the R-units."""

import numpy as np

from mark1._utils.typing import Array


def mark_loop_edges(sources: Array, targets: Array, node_count: int) -> Array:
    """Return (edges,) booleans, true for each edge of a directed graph that lies on a cycle."""
    if (sources < targets).all():  # as in generated boards, which then need not import SciPy
        return np.zeros(len(sources), bool)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    adjacency = coo_array((np.ones(len(sources), bool), (sources, targets)), (node_count, node_count))
    _, components = connected_components(adjacency, connection="strong")
    return components[sources] == components[targets]


def find_loop(sources: Array, targets: Array, node_count: int) -> list[int]:
    """Return the nodes of one cycle in order, or an empty list if the graph has none."""
    on_loop = mark_loop_edges(sources, targets, node_count)
    if not on_loop.any():
        return []
    successors = dict(zip(sources[on_loop].tolist(), targets[on_loop].tolist(), strict=True))
    visit_order: dict[int, int] = {}
    node = min(successors)
    while node not in visit_order:
        visit_order[node] = len(visit_order)
        node = successors[node]
    return list(visit_order)[visit_order[node] :]
