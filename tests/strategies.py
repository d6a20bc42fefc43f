"""Random boards and slides for property tests."""

import networkx as nx
import numpy as np
from hypothesis import strategies as st

import mark1

seeds = st.integers(0, 2**32)


@st.composite
def graphs(draw, max_cords=45):
    """Single-layer boards of any size, with parallel cords, gaps in the numbering and any thresholds."""
    rows, columns = draw(st.integers(2, 12)), draw(st.integers(2, 12))
    rng = np.random.default_rng(draw(seeds))
    graph = nx.MultiDiGraph(rows=rows, columns=columns)
    for number in rng.choice(200, draw(st.integers(1, 140)), replace=False):
        cord_count = rng.integers(max_cords)
        excitatory_fraction = rng.random()
        signs = rng.choice([1, -1], cord_count, p=[excitatory_fraction, 1 - excitatory_fraction])
        graph.add_node(f"A{number}", threshold=int(signs.sum() // 2 + rng.integers(-2, 3)))
        for cell, sign in zip(rng.integers(rows * columns, size=cord_count), signs, strict=True):
            graph.add_edge(f"S{cell}", f"A{number}", sign=int(sign))
    return graph


def make_random_slides(graph, count, classes, seed):
    pictures = np.random.default_rng(seed).random((count, graph.graph["rows"], graph.graph["columns"])) < 0.5
    return mark1.Slides(pictures, np.arange(count) % classes)


@st.composite
def coupled_graphs(draw):
    """Small boards with delays, parallel cords, A→A cycles, R→A cords and volts."""
    rng = np.random.default_rng(draw(seeds))
    graph = nx.MultiDiGraph(rows=3, columns=4)
    units = [f"A{number}" for number in rng.choice(40, draw(st.integers(4, 16)), replace=False)]
    r_units = ["R0", "R1", "R2"]
    for index, unit in enumerate(units):
        graph.add_node(unit, threshold=1)
        graph.add_edge(f"S{rng.integers(12)}", unit, sign=1, delay="3ms")
        sources = [f"S{cell}" for cell in rng.integers(12, size=3)]
        if index < len(units) // 2:  # the others stay free to be recycled
            sources += rng.choice(units[: len(units) // 2] + r_units, 3).tolist()
        for source in sources:
            delay = rng.choice(["", "1us", "7ms", "1500us", "2s"]).item()
            graph.add_edge(source, unit, sign=rng.choice([1, -1]).item(), **({"delay": delay} if delay else {}))
        graph.add_edges_from((unit, r_unit, {"volts": round(rng.normal(), 5)}) for r_unit in r_units)
    return graph
