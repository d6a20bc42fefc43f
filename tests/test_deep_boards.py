"""Boards with A→A cords."""

import networkx as nx
import numpy as np
from hypothesis import given
from strategies import graphs, make_random_slides, seeds

import mark1


def make_chain_board(length):
    graph = nx.MultiDiGraph(rows=1, columns=1)
    graph.add_nodes_from((f"A{n}" for n in range(length)), threshold=1)
    nx.add_path(graph, ["S0", *(f"A{n}" for n in reversed(range(length)))], sign=1)
    return graph


def test_deep_board_adds_relay_lag_per_layer():
    machine = mark1.Machine(make_chain_board(3))
    relays = machine.probe("a_units")
    mark1.train(machine, mark1.Slides([[[1]], [[0]]], "ab"), epochs=1, order="given")
    assert relays.times[1:4].tolist() == [0.105, 0.12, 0.135]
    assert relays.values[1:4].tolist() == [[0, 0, 1], [0, 1, 1], [1, 1, 1]]


@given(graphs(max_cords=6), seeds)
def test_deep_board_matches_graph_in_stepwise_and_fast_forward_modes(graph, seed):
    generator = np.random.default_rng(seed)
    units = [node for node in graph if node[0] == "A"]
    for pair in np.sort(generator.integers(len(units), size=(len(units), 2))):
        if pair[0] != pair[1]:
            graph.add_edge(units[pair[0]], units[pair[1]], sign=int(generator.choice([1, -1])))
    slides = make_random_slides(graph, 6, 2, seed)
    is_active = {f"S{cell}": lit for cell, lit in enumerate(slides.pictures[0].ravel().tolist())}
    for unit in units:
        total = sum(sign * is_active[source] for source, _, sign in graph.in_edges(unit, data="sign"))
        is_active[unit] = total >= graph.nodes[unit]["threshold"]
    expected = [is_active[unit] for unit in sorted(units, key=lambda unit: int(unit[1:]))]
    assert mark1.Machine(graph, preset="ideal").activity(slides)[0].tolist() == expected
    settings = {"preset": "ideal", "relay_close": "9ms", "relay_drop": "4ms", "relay_lag_spread": 0.5}
    fast_forwarded, stepwise = (mark1.Machine(graph, closed_relays=0.1, dead_cells=0.1, **settings) for _ in range(2))
    assert mark1.train(fast_forwarded, slides, epochs=2).fast_forwarded
    mark1.train(stepwise, slides, epochs=2, stepwise=True)
    assert np.array_equal(fast_forwarded.potentiometers, stepwise.potentiometers)
