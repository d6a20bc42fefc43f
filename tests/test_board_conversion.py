"""Boards from networkx graphs and from matrices."""

from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mark1
from mark1 import InputError, board_from_matrix, board_from_networkx, board_stats

MATRIX = [[2, 0, 0], [0, -1, 0], [0, 0, 0], [1, -3, 0]]
MATRIX_CORDS = {("S0", "A0", 1): 2, ("S3", "A0", 1): 1, ("S1", "A1", -1): 1, ("S3", "A1", -1): 3}


def count_cords(graph, attribute="sign"):
    return Counter(graph.edges(data=attribute))


def test_board_from_networkx_learns_letters():
    graph = nx.bipartite.random_graph(400, 512, 0.015, seed=3)
    original = graph.copy()
    board = board_from_networkx(graph)
    assert nx.utils.graphs_equal(graph, original)
    assert set(board.edges()) == {(f"S{cell}", f"A{unit - 400}") for cell, unit in graph.edges}
    assert (
        count_cords(board) == count_cords(board_from_networkx(graph)) != count_cords(board_from_networkx(graph, seed=2))
    )
    machine, slides = mark1.Machine(board), mark1.letters("ABCDEFGH")
    mark1.train(machine, slides, epochs=20)
    assert mark1.score(machine, mark1.distort(slides, noise=0.01)).accuracy > 0.9


def test_board_from_networkx_orients_bipartite_edges():
    graph = nx.MultiDiGraph()
    graph.add_nodes_from([11, 10], bipartite=0, position=(0, 1))
    graph.add_node("unit", bipartite=1, threshold=5)
    graph.add_edges_from([(10, "unit"), (10, "unit"), ("unit", 10)], sign=1)
    graph.add_edge("unit", 11, weight=-3, delay="7ms")
    board = board_from_networkx(graph, rows=1)
    assert count_cords(board) == {("S0", "A0", 1): 2, ("S1", "A0", -1): 3}
    assert count_cords(board, "delay")["S1", "A0", "7ms"] == 3
    assert (board.nodes["A0"]["threshold"], board.graph["columns"]) == (5, 2)
    mark1.write_board(board, "b.graphml")


@pytest.mark.parametrize(
    ("options", "expected"), [({}, (4, 1)), ({"inhibitory_share": 0}, (0, 3)), ({"threshold": 0}, (4, 0))]
)
def test_board_from_networkx_draws_signs_and_thresholds(options, expected):
    statistics = board_stats(board_from_networkx(nx.complete_bipartite_graph(9, 5), **options))
    assert (statistics["inhibitory"]["mean"], statistics["threshold"]["mean"]) == expected


def test_board_from_networkx_keeps_named_nodes():
    board = mark1.rewire(mark1.random_board(a_units=20, rows=8, columns=9), "couple", sources="A,R", share=1)
    assert not any(mark1.board_diff(board, board_from_networkx(board)).values())
    completed = board_from_networkx(nx.Graph([("R0", "A3"), ("A3", "S7")]))
    assert count_cords(completed) == {("S7", "A3", 1): 1, ("A3", "R0", None): 1}


@pytest.mark.parametrize(
    "rename", [str, "A{}".format, "unit {}".format, lambda node: divmod(node, 5), lambda node: frozenset({node, 99})]
)
def test_board_from_networkx_numbers_nodes_by_value(rename):
    graph = nx.watts_strogatz_graph(12, 4, 0.5, seed=1)
    reordered = nx.relabel_nodes(nx.Graph(list(graph.edges)[::-1]), rename)
    assert not any(mark1.board_diff(board_from_networkx(graph), board_from_networkx(reordered)).values())


def test_board_from_networkx_keeps_skipped_unit_numbers():
    board = board_from_networkx(nx.DiGraph([("A10", "A2")]))
    assert {unit["unit"]: len(unit["cords"]) for unit in mark1.plugging_list(board)} == {"A2": 7, "A10": 6}


@pytest.mark.parametrize("graph", [nx.geographical_threshold_graph(9, 20, seed=1), nx.prefix_tree(["ab", "ac"])])
def test_board_from_networkx_drops_attributes_of_generators(graph):
    mark1.write_board(board_from_networkx(graph), "b.graphml")
    assert board_stats(mark1.read_board("b.graphml"))["a_units"] == len(graph)


def test_board_graph_matches_one_built_by_networkx():
    board = board_from_networkx(nx.DiGraph([(0, 1, {"weight": 2}), (1, 1, {})]))
    expected = nx.MultiDiGraph(board)
    for graph in board, expected:
        graph.pred["A1"]["A0"][0]["note"] = "one cord"
        graph.remove_edge("A0", "A1")
    assert (board.succ, board.pred, board.nodes) == (expected.succ, expected.pred, expected.nodes)
    assert count_cords(board, "note")["A0", "A1", "one cord"] == 1


@pytest.mark.parametrize("preset", ["shared", "ideal"])
def test_board_from_networkx_couples_units_of_other_graphs(preset):
    graph = nx.watts_strogatz_graph(100, 4, 0.1, seed=1)
    board = board_from_networkx(graph, recipe="local")
    coupling = {(source, target, delay) for source, target, delay in board.edges(data="delay") if source[0] == "A"}
    assert coupling == {(f"A{source}", f"A{target}", "10ms") for source, target in graph.to_directed().edges}
    machine, slides = mark1.Machine(board, preset=preset), mark1.shapes(["circle", "cross"])
    mark1.train(machine, slides)
    assert mark1.score(machine, slides).accuracy == 1


@pytest.mark.parametrize(
    ("graph", "options", "expected_message"),
    [
        (nx.complete_bipartite_graph(5, 4), {}, "5 S-cells do not fill a square"),
        (nx.complete_bipartite_graph(4, 4), {"rows": 3}, "do not fill rows=3"),
        (nx.complete_bipartite_graph(4, 4), {"recipe": "local"}, "recipe applies only"),
        (nx.compose(nx.complete_bipartite_graph(4, 4), nx.path_graph(2)), {}, "joins two S-cells"),
        (nx.compose(nx.complete_bipartite_graph(4, 4), nx.empty_graph(9)), {}, "node 8 has bipartite=None"),
        (nx.Graph([(0, 1, {"weight": 0.5})]), {}, "weight 0.5; it must be a whole number"),
        (nx.Graph(), {}, "must have nodes"),
        (MATRIX, {}, "board_from_matrix"),
    ],
)
def test_board_from_networkx_rejects_invalid_input(graph, options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        board_from_networkx(graph, **options)


@pytest.mark.parametrize("convert", [list, np.float16, np.int8, sparse.csr_matrix, sparse.dok_array, sparse.dia_array])
def test_board_from_matrix_expands_entries(convert):
    board = board_from_matrix(convert(MATRIX))
    assert count_cords(board) == MATRIX_CORDS
    assert [board.nodes[unit]["threshold"] for unit in ("A0", "A1", "A2")] == [1, 0, 1]


def test_board_from_matrix_checks_labels_of_table():
    table = pd.DataFrame(MATRIX, index=["S0", "S1", "S2", "S3"], columns=["A0", "A1", "A2"])
    assert count_cords(board_from_matrix(table)) == MATRIX_CORDS
    with pytest.raises(InputError, match="matrix: S3 is at the position of S0"):
        board_from_matrix(table[::-1])
    with pytest.raises(InputError, match="delays: A0 is at the position of S0"):
        board_from_matrix(table, delays=table.T, delay_unit="1ms")


@pytest.mark.parametrize("suffix", [".graphml", ".gexf", ".json", ".csv"])
def test_machine_has_stated_number_of_r_units(suffix):
    plain = board_from_matrix(MATRIX)
    unstated = nx.compose(plain, nx.MultiDiGraph([("R1", "A0", {"sign": 1})]))
    for board, expected_count in [
        (board_from_matrix(MATRIX, back_coupling=np.eye(3)), 3),
        (mark1.rewire(plain, "couple", sources="R", share=1, cords=2, r_units=2), 2),
        (unstated, 8),
        (mark1.rewire(unstated, "couple", sources="R", share=1), 8),
    ]:
        mark1.write_board(board, f"b{suffix}")
        assert mark1.Machine(mark1.read_board(f"b{suffix}")).potentiometers.shape == (3, expected_count)


def test_board_from_matrix_computes_matrix_product():
    rng = np.random.default_rng(1)
    matrix, thresholds = rng.integers(-3, 4, (12, 20)), rng.integers(-2, 3, 20)
    cells = rng.integers(2, size=(30, 12))
    machine = mark1.Machine(board_from_matrix(matrix, columns=4, thresholds=thresholds), preset="ideal")
    assert np.array_equal(machine.activity(cells), cells @ matrix >= thresholds)


def test_board_from_matrix_adds_coupling_and_delays():
    board = board_from_matrix(
        [[1, 0]],
        delays=[[0.5, np.nan]],
        cross_coupling=[[0, 1], [-1, 0]],
        cross_delays=sparse.coo_matrix([[0, 7], [11, 0]]),
        back_coupling=[[0, 0], [0, 1], [0, 0]],
        back_delays="2s",
        delay_unit="1ms",
    )
    assert set(board.edges(data="delay")) == {
        ("S0", "A0", "500us"),
        ("A0", "A1", "7ms"),
        ("A1", "A0", "11ms"),
        ("R1", "A1", "2s"),
    }
    assert board_stats(board)["r_units"] == 3


@pytest.mark.parametrize(
    ("matrix", "options", "expected_message"),
    [
        ([[1, np.nan]], {}, r"entry \[0, 1\] must be a whole number"),
        (sparse.csr_array([[0.5]]), {}, "got 0.5"),
        ([[1], [1, 2]], {}, "rows of equal length"),
        ([1, 2], {}, "2-dimensional"),
        ([[1j]], {}, "real numbers"),
        (np.transpose(MATRIX), {}, "may need transposing"),
        ([[10**15]], {}, "at most 500,000 cords"),
        (MATRIX, {"thresholds": [1, 2]}, "one for each of 3"),
        (MATRIX, {"thresholds": 1.5}, "whole numbers"),
        (MATRIX, {"delays": 7}, "give delay_unit"),
        (MATRIX, {"delays": np.full((4, 3), 7, "m8[ns]"), "delay_unit": "1ms"}, "got timedelta64"),
        (MATRIX, {"delays": -7, "delay_unit": "1ms"}, "from 0 to 1h"),
        (MATRIX, {"delay_unit": "1ms"}, "delay_unit applies only"),
        (MATRIX, {"cross_delays": "1ms"}, "needs its coupling matrix"),
        (MATRIX, {"cross_coupling": [[1]]}, r"shape \(3, 3\)"),
    ],
)
def test_board_from_matrix_rejects_invalid_input(matrix, options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        board_from_matrix(matrix, **options)
