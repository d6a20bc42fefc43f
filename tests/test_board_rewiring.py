"""Rewirings, statistics and differences."""

import re
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from strategies import graphs, make_random_slides, seeds

import mark1
from mark1 import InputError, board_diff, board_stats, rewire
from mark1.board.diff import count_cord_changes
from mark1.board.graph import build_graph, from_graph, validate_board
from mark1.optimization.rewiring import RewiringConfig, RewiringKeywords


def count_differences(before, after):
    return {key: len(items) for key, items in board_diff(before, after).items() if items}


def count_signed_degrees(graph):
    return Counter((node, sign) for *ends, sign in graph.edges(data="sign") for node in ends)


@settings(max_examples=25)
@given(graphs(max_cords=6), st.sampled_from(["move", "swap", "flip", "spread", "remove", "recycle"]), seeds)
def test_rewire_is_deterministic_and_respects_outlet_limit(graph, operation, seed):
    graph.add_node("A999", threshold=1, note="custom")
    graph.add_edge("S0", "A999", sign=1)
    graph.graph["code"] = "kept"
    original = graph.copy()
    reversed_graph = nx.MultiDiGraph(**graph.graph)
    reversed_graph.add_nodes_from(list(graph.nodes(data=True))[::-1])
    reversed_graph.add_edges_from(list(graph.edges(data=True))[::-1])
    limit = board_stats(graph)["outlet_use"]["most"] + 1
    parameters = {"share": 0.4, "seed": seed, "outlets": limit}
    if operation == "recycle":
        parameters["slides"] = make_random_slides(graph, 50, 2, seed)
    try:
        changed = rewire(graph, operation, **parameters)
    except InputError as error:  # a small retina can run out of outlets, or of template units
        assume(not re.search("no outlet is free|none can be a template", str(error)))
        raise
    assert nx.utils.graphs_equal(graph, original)
    assert {key: value for key, value in changed.graph.items() if key != "fitted_on"} == graph.graph
    assert board_stats(changed)["outlet_use"]["most"] <= limit
    assert not count_differences(changed, rewire(reversed_graph, operation, **parameters))
    if operation == "swap":
        assert count_signed_degrees(changed) == count_signed_degrees(graph)


@pytest.mark.parametrize("operation", ["move", "swap", "flip"])
def test_rewire_changes_given_share_of_cords(board, operation):
    changed = rewire(board, operation, share=0.25)
    assert count_differences(board, changed) == pytest.approx({"cords_pulled": 768, "cords_plugged": 768}, abs=8)
    assert count_cord_changes(from_graph(board), from_graph(changed)) == sum(count_differences(board, changed).values())
    assert count_differences(changed, rewire(board, operation, share=0.25, seed=2))
    assert not count_differences(board, rewire(board, operation, share=0))


def test_rewire_swaps_but_cannot_move_on_full_board():
    full_board = mark1.random_board("anywhere", rows=4, columns=5, a_units=40)
    for operation in ("swap", "spread"):
        assert board_stats(rewire(full_board, operation))["outlet_use"]["least"] == 40
    with pytest.raises(InputError, match="no outlet is free"):
        rewire(full_board, "move")
    assert board_stats(rewire(full_board, "move", outlets=None))["outlet_use"]["most"] > 40


def test_rewire_spread_uses_given_window(board):
    windows = [board_stats(rewire(board, "spread", window=side))["window"]["most"] for side in (3, 11, None)]
    assert windows == [3, 11, 20]


def test_rewire_cuts_region_and_removes_units(board):
    region = {f"S{20 * row + column}" for row in (5, 6) for column in range(3, 10)}
    cut = rewire(board, "cut", rows="5-6", columns=[3, 9])
    assert set(cut.edges()) == {edge for edge in board.edges() if edge[0] not in region}
    assert cut.number_of_edges() < board.number_of_edges()
    assert board_diff(board, rewire(board, "remove", units="a3, A40"))["units_removed"] == ["A3", "A40"]
    assert count_differences(board, rewire(board, "remove", share=0.5)) == {"units_removed": 256, "cords_pulled": 1536}


def test_rewire_reallot_preserves_source_set_sizes(board):
    graph = mark1.Machine(board, preset="1960").graph()
    changed = rewire(graph, "reallot")
    difference_counts = count_differences(graph, changed)
    assert difference_counts["potentiometers_added"] == difference_counts["potentiometers_removed"] > 400
    assert count_cord_changes(from_graph(graph), mark1.Machine(changed, preset="1960").board) == sum(
        difference_counts.values()
    )
    assert board_stats(changed)["source_sets"] == {"least": 64, "mean": 64, "most": 64}
    with pytest.raises(InputError, match="same R-units"):
        rewire(mark1.Machine(board).graph(), "reallot")


def make_known_board_and_slides():
    """A0 is a bias, A2 repeats A1, A5 is dead, and A6 is fed by A1. S3 has no cord."""
    graph = nx.MultiDiGraph(rows=2, columns=2)
    graph.add_node("A0", threshold=0)
    graph.add_nodes_from(["A1", "A2", "A5", "A6"], threshold=1)
    graph.add_edges_from([("S0", "A1"), ("S0", "A2"), ("S1", "A6"), ("S2", "A6")], sign=1)
    graph.add_edge("A1", "A6", sign=-1)
    pictures = np.array([[1, 0, 0, 0], [1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 0, 0]]).reshape(-1, 2, 2)
    return graph, mark1.Slides(pictures, "abcd")


def test_board_stats_matches_known_values():
    stats = board_stats(*make_known_board_and_slides())
    assert [stats[key] for key in ("dead", "saturated", "duplicate")] == [["A5"], ["A0"], ["A2"]]
    assert stats["confused"] == [["a", "b"]]
    assert [stats[key] for key in ("layers", "cords", "cords_between_units", "coverage")] == [2, 5, 1, 0.75]
    assert stats["cord_length"] == pytest.approx({"least": 0, "mean": 0.5**0.5 / 2, "most": 0.5**0.5})
    assert stats["activity"] == 9 / 20


def test_board_stats_accepts_board_without_cords():
    stats = board_stats(rewire(make_known_board_and_slides()[0], "cut", rows="0-1"))
    assert (stats["coverage"], stats["cord_length"], stats["window"]) == (0, None, None)


def test_recycling_skips_bias_and_units_that_feed_others():
    graph, slides = make_known_board_and_slides()
    for parameters, names in (({"kinds": "dead"}, "A5"), ({"kinds": "duplicate"}, "A2"), ({"share": 1}, "A2 A5 A6")):
        rewiring = RewiringConfig.from_mapping({"rewire": "recycle", **parameters})
        assert (
            rewiring.apply_to(validate_board(from_graph(graph)), seed=1, outlets=40, slides=slides)[1] == names.split()
        )


def test_recycling_replaces_dead_and_duplicate_units(board, alphabet):
    damaged = rewire(board, "cut", rows="0-9")
    before, after = (board_stats(graph, alphabet) for graph in (damaged, rewire(damaged, "recycle", slides=alphabet)))
    assert len(before["dead"]) > 100
    assert len(after["dead"]) + len(after["duplicate"]) < 5


def test_recycling_selects_units_with_smallest_potentiometers(board, alphabet):
    volts = np.ones((512, 8))
    volts[[9, 300]] = -0.1
    rewiring = RewiringConfig.from_mapping({"rewire": "recycle", "kinds": ["useless"], "share": 2 / 512})
    original = validate_board(from_graph(board))
    table, names = rewiring.apply_to(original, seed=1, outlets=40, slides=alphabet, potentiometers=volts)
    graph = build_graph(table)
    assert names == ["A9", "A300"]
    assert {cord["target"] for cord in board_diff(board, graph)["cords_plugged"]} == set(names)


@pytest.mark.parametrize(
    ("operation", "parameters", "expected_message"),
    [
        ("mvoe", {}, "did you mean 'move'"),
        ("move", {"window": 3}, "'window' does not apply to 'move'"),
        ("move", {"share": 10}, "share: should be less than or equal to 1"),
        ("move", {"outlets": 2}, "at most outlets=2 cords"),
        ("cut", {}, "needs a region"),
        ("cut", {"rows": "9-5"}, "rows: must be the first and the last index.* got '9-5'"),
        ("cut", {"columns": 20}, "columns: 20 is off the retina"),
        ("remove", {"units": "A512"}, "no A-unit A512"),
        ("remove", {"share": 1}, "leave at least one A-unit, but selects all 512"),
        ("reallot", {}, "no A→R edges"),
        ("recycle", {}, "on slides"),
        ("recycle", {"kinds": "dead", "share": 0.1}, "add 'useless'"),
    ],
)
def test_rewire_rejects_invalid_parameters(board, operation, parameters, expected_message):
    with pytest.raises(InputError, match=expected_message):
        rewire(board, operation, **parameters)


def test_rewire_keywords_match_config_fields():
    assert RewiringKeywords.__annotations__.keys() == RewiringConfig.model_fields.keys() - {"rewire"}
