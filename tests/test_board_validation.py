"""Node names, and the validation of graphs."""

import networkx as nx
import pytest

import mark1
from mark1 import InputError
from mark1.board.graph import from_graph
from mark1.board.node_names import format_node_name, is_node_name, parse_node_name


def make_small_board():
    graph = nx.MultiDiGraph(rows=2, columns=2)
    graph.add_nodes_from(["A0", "A1"], threshold=1)
    graph.add_edge("S0", "A0", sign=1)
    return graph


@pytest.mark.parametrize(
    ("corrupt_graph", "expected_message"),
    [
        (lambda graph: graph.graph.pop("rows"), "no 'rows'"),
        (lambda graph: graph.add_node("A2"), "A2 has no 'threshold'"),
        (lambda graph: graph.add_node("A0", threshold=1.5), "A0 has threshold 1.5"),
        (lambda graph: graph.add_node("relay"), "a node name must be .* got 'relay'"),
        (lambda graph: graph.add_edge("S4", "A0", sign=1), "S4 is off the 2×2 retina"),
        (lambda graph: graph.add_edge("S1", "A0"), "S1 → A0 has no 'sign'"),
        (lambda graph: graph.add_edge("S1", "A0", sign=2), "S1 → A0 has sign 2"),
        (lambda graph: graph.add_edge("S1", "R0"), "S1 → R0 cannot be plugged"),
        (lambda graph: graph.add_edges_from([("A0", "R0")] * 2), "twice"),
        (lambda graph: graph.add_edges_from([("S1", "A0")] * 41, sign=1), "S1 must .* cords, got 41"),
        (lambda graph: graph.add_edge("A0", "R0"), "A1 feeds 0 of 1"),
    ],
)
def test_machine_rejects_invalid_graph_naming_node_or_edge(corrupt_graph, expected_message):
    graph = make_small_board()
    corrupt_graph(graph)
    with pytest.raises(InputError, match=expected_message):
        mark1.Machine(graph)


def test_machine_assigns_potentiometers_by_preset(board):
    for preset, expected_count in (("1960", 512), ("shared", 4096), ("ideal", 4096)):
        graph = mark1.Machine(board, preset=preset).graph()
        assert sum(target[0] == "R" for _, target in graph.edges()) == expected_count
    with pytest.raises(InputError, match="A0 feeds 8"):
        mark1.Machine(graph, preset="1960")


def test_check_outlets_accepts_limit_and_rejects_one_more():
    graph = make_small_board()
    graph.add_edges_from([("S2", "A1")] * 3, sign=1)
    board = from_graph(graph)
    assert [board.fits_outlets(limit) for limit in (2, 3, None)] == [False, True, True]
    board.check_outlets(3, "pull one")
    with pytest.raises(InputError, match="S2 must have at most outlets=2 cords, got 3; pull one"):
        board.check_outlets(2, "pull one")


@pytest.mark.parametrize(("name", "expected"), [("S0", ("S", 0)), ("A70", ("A", 70)), ("R1", ("R", 1))])
def test_parse_node_name_inverts_format_node_name(name, expected):
    assert parse_node_name(name) == expected
    assert format_node_name(*expected) == name


@pytest.mark.parametrize("name", ["a7", "A07", "A 7"])
def test_parse_node_name_accepts_variants_only_if_lenient(name):
    assert parse_node_name(name, lenient=True) == ("A", 7)
    assert not is_node_name(name)
