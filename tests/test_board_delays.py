"""Delays, loops and weights in board files, differences, statistics and rewirings."""

import json
from collections import Counter
from pathlib import Path

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import coupled_graphs, make_random_slides, seeds

import mark1
from mark1 import InputError, board_diff, board_stats, rewire
from mark1.board import unit_edits
from mark1.board.diff import count_cord_changes
from mark1.board.formats import BOARD_FORMATS, write_table
from mark1.board.graph import from_graph, tabulate_board, to_graph


def count_edges(graph, source_kinds="SAR"):
    edges = graph.edges(data=True)
    return Counter(
        (source, target, *sorted(data.items())) for source, target, data in edges if source[0] in source_kinds
    )


def make_ring():
    graph = nx.MultiDiGraph(rows=1, columns=2)
    graph.add_nodes_from(["A0", "A5"], threshold=1)
    graph.add_edge("S0", "A0", sign=1)
    graph.add_edge("A0", "A5", sign=1, delay="7ms")
    graph.add_edge("A5", "A0", sign=-1, delay="11ms")
    graph.add_edge("R1", "A5", sign=-1)
    return graph


def read_cords(columns, cells):
    Path("b.csv").write_text(f"source;target;threshold;{columns}\nS0;A0;1;{cells}\n", "utf-8")
    return [data for *_, data in mark1.read_board("b.csv").edges(data=True)]


@settings(max_examples=6)
@given(coupled_graphs(), st.permutations(list(BOARD_FORMATS)))
def test_write_board_round_trips_delays_loops_and_volts(graph, suffixes):
    restored = to_graph(from_graph(graph))
    for suffix in suffixes:
        mark1.write_board(restored, f"board{suffix}")
        restored = mark1.read_board(f"board{suffix}")
        assert count_edges(restored) == count_edges(graph)


@settings(max_examples=6)
@given(coupled_graphs(), st.sampled_from([' <é> & "b" ', "two\nlines", ""]))
def test_write_table_of_arrays_matches_graph(graph, text):
    graph.graph["distortion"] = text
    write_table(tabulate_board(from_graph(graph)), Path("b.graphml"))
    restored = mark1.read_board("b.graphml")
    assert (restored.graph, count_edges(restored)) == (graph.graph, count_edges(graph))
    assert not any(board_diff(graph, restored).values())


@pytest.mark.parametrize(
    ("column", "cells", "expected_delay"),
    [
        ("delay", ["7ms", "7 ms", "7\N{NO-BREAK SPACE}MS", "0,007 s", "7.0ms", "7 msec", "7000 µs"], "7ms"),
        ("Delay", ["7,5 ms", "7.5ms"], "7500us"),
        ("delay", ["", "0", "0,0", "0.0", "0 ms", "-", "NA", "None"], None),
        ("Delay (ms)", ["7", "7,0", "7ms"], "7ms"),
        ("delay_s", ["0.007"], "7ms"),
    ],
)
def test_read_board_parses_typed_delays(column, cells, expected_delay):
    for cell in cells:
        assert [data.get("delay") for data in read_cords(f"sign;{column}", f"1;{cell}")] == [expected_delay]


@pytest.mark.parametrize(
    ("columns", "cells", "expected_message"),
    [
        ("sign;delay", "1;7", "7 has no unit"),
        ("sign;delay", "1;-7ms", "must not be negative"),
        ("sign;delay", "1;1,500 ms", "may be decimal"),
        ("sign;delay", "1;2h", "at most 1h"),
        ("sign;delay", "1;0.5us", "whole microseconds"),
        ("sign;delay", "1;#DIV/0!", "not a duration"),
        ("sign;delay;delay_ms", "1;7ms;7", "its delay twice"),
        ("sign;weight", "1;-2", "sign 1 but weight -2"),
        ("weight", "2.5", "weight must be an integer"),
        ("weight", "1000000000000", "at most 500,000"),
        ("weight", "", "no sign"),
    ],
)
def test_read_board_rejects_invalid_delay_or_weight(columns, cells, expected_message):
    with pytest.raises(InputError, match=f"line 2: .*{expected_message}"):
        read_cords(columns, cells)


@pytest.mark.parametrize(
    ("cells", "expected_signs"),
    [(";3", [1] * 3), (";-2", [-1] * 2), ("-1;2", [-1] * 2), ("-1;-2,0", [-1] * 2), ("-1;", [-1]), (";0", [])],
)
def test_read_board_expands_weight_column(cells, expected_signs):
    assert read_cords("delay;sign;Weight", f"1s;{cells}") == [{"sign": sign, "delay": "1s"} for sign in expected_signs]


def test_weight_is_expanded_in_graphs_and_files():
    graph = nx.DiGraph(rows=1, columns=2)
    graph.add_node("A0", threshold=1)
    graph.add_weighted_edges_from([("S0", "A0", 2.0), ("S1", "A0", -3.0)])
    nx.write_graphml(graph, "b.graphml")
    Path("b.json").write_text(json.dumps(nx.node_link_data(graph, edges="edges")))
    mark1.write_board(graph, "b.gexf")
    for board in (graph, *map(mark1.read_board, ("b.graphml", "b.json", "b.gexf"))):
        assert [cord["sign"] for cord in mark1.plugging_list(board)[0]["cords"]] == [1, 1, -1, -1, -1]
    nx.set_edge_attributes(graph, 400_000, "weight")
    with pytest.raises(InputError, match="at most 500,000 cords, got 800,000"):
        mark1.Machine(graph)


def test_write_board_applies_default_delay_to_cords_only():
    graph = nx.DiGraph([("S0", "A0"), ("A0", "R0")], rows=1, columns=1, node_default={"threshold": 1})
    graph.graph["edge_default"] = {"sign": 1, "delay": "7 ms", "volts": 2}
    mark1.write_board(graph, "b.csv")
    assert Path("b.csv").read_text().splitlines()[-2:] == ["S0,A0,1,,7ms,,", "A0,R0,,,,2.0,"]


def test_board_diff_lists_changed_delay_and_back_coupling():
    changed = make_ring()
    changed.edges["A0", "A5", 0]["delay"] = "8ms"
    changed.edges["A5", "A0", 0]["delay"] = "0.011 s"
    changed.remove_edge("R1", "A5")
    differences = board_diff(make_ring(), changed)
    assert differences["cords_plugged"] == [{"source": "A0", "target": "A5", "sign": 1, "delay": "8ms"}]
    assert differences["cords_pulled"] == [
        {"source": "A0", "target": "A5", "sign": 1, "delay": "7ms"},
        {"source": "R1", "target": "A5", "sign": -1},
    ]
    assert count_cord_changes(from_graph(make_ring()), from_graph(changed)) == 3


def test_plugging_list_and_board_stats_report_delays_and_loops():
    cords = mark1.plugging_list(make_ring())[1]["cords"]
    assert [(cord["source"], cord.get("delay")) for cord in cords] == [("A0", "7ms"), ("R1", None)]
    statistics = board_stats(make_ring())
    keys = "cords_between_units", "cords_from_r_units", "loop_cords", "delayed_cords", "delay_ms"
    assert [statistics[key] for key in keys] == [2, 1, 3, 2, {"least": 0, "mean": 4.5, "most": 11}]


def test_unit_edits_keep_delays_aligned():
    board = unit_edits.plug_cord(from_graph(make_ring()), 0, 1, -1)
    assert board.cord_delays.tolist() == [0, 0, 11_000, 7000, 0]
    assert unit_edits.pull_cord(board, 0, 3, -1, 11_000).cord_delays.tolist() == [0, 0, 7000, 0]
    with pytest.raises(InputError, match="no such cord"):
        unit_edits.flip_cord(board, 0, 3, -1, 7000)


@settings(max_examples=20)
@given(coupled_graphs(), st.sampled_from(["move", "swap", "spread", "recycle"]), seeds)
def test_rewire_keeps_delays_and_coupling(graph, operation, seed):
    parameters = {"share": 0.5, "seed": seed, "outlets": None}
    if operation == "recycle":
        parameters["slides"] = make_random_slides(graph, 8, 2, seed)
    changed = rewire(graph, operation, **parameters)
    cords, changed_cords = (
        Counter(
            (target, data["sign"], data.get("delay")) for _, target, data in board.edges(data=True) if "sign" in data
        )
        for board in (graph, changed)
    )
    assert changed_cords == cords
    for edge, count in count_edges(graph, "AR").items():
        assert count_edges(changed)[edge] == count or (operation == "recycle" and edge[1][0] == "R")
    reversed_graph = nx.MultiDiGraph(**graph.graph)
    reversed_graph.add_nodes_from(list(graph.nodes(data=True))[::-1])
    reversed_graph.add_edges_from(list(graph.edges(data=True))[::-1])
    assert count_edges(rewire(reversed_graph, operation, **parameters)) == count_edges(changed)


def test_rewire_flip_and_cut_keep_delays():
    flipped = rewire(rewire(make_ring(), "cut", rows=0), "flip", share=1)
    assert sorted((source, *data.values()) for source, _, data in flipped.edges(data=True)) == [
        ("A0", -1, "7ms"),
        ("A5", 1, "11ms"),
        ("R1", 1),
    ]


def test_rewire_delay_sets_and_removes_delays():
    board = mark1.random_board(a_units=50)
    delayed = rewire(board, "delay", delays="100ms, 200 ms", share=0.5)
    counts = Counter(delay for *_, delay in delayed.edges(data="delay"))
    assert (set(counts), counts[None]) == ({None, "100ms", "200ms"}, 150)
    assert count_edges(rewire(delayed, "delay", delays=0)) == count_edges(board)
    ring = rewire(make_ring(), "delay", delays=["1s"], sources="r")
    assert {source: delay for source, _, delay in ring.edges(data="delay") if delay} == {
        "A0": "7ms",
        "A5": "11ms",
        "R1": "1s",
    }


@pytest.mark.parametrize(("source_kind", "options", "r_unit_count"), [("A", {}, 0), ("R", {"r_units": 4}, 4)])
def test_rewire_couple_adds_cords(source_kind, options, r_unit_count):
    board = mark1.random_board(a_units=21, always_on=1)
    coupled = rewire(board, "couple", sources=source_kind, share=0.5, cords=4, inhibitory_share=0.25, **options)
    differences = board_diff(board, coupled)
    cords = differences["cords_plugged"]
    assert Counter((cord["source"][0], cord["sign"], cord["delay"]) for cord in cords) == {
        (source_kind, 1, "10ms"): 30,
        (source_kind, -1, "10ms"): 10,
    }
    assert len({(cord["source"], cord["target"]) for cord in cords if cord["source"] != cord["target"]}) == 40
    assert (differences["cords_pulled"], coupled.in_degree("A0")) == ([], 0)
    assert board_stats(coupled)["r_units"] == r_unit_count


@pytest.mark.parametrize(
    ("operation", "parameters", "expected_message"),
    [
        ("delay", {}, "needs 'delays'"),
        ("delay", {"delays": 7}, "7 has no unit"),
        ("delay", {"delays": "0", "sources": "A5"}, "from S, A and R"),
        ("couple", {"sources": "S"}, "must be A, R or both"),
        ("couple", {"cords": 2}, "cords must be at most 1"),
        ("couple", {"r_units": 2}, "only to cords from R-units"),
        ("couple", {"sources": "R", "r_units": 1}, "the board has 2"),
    ],
)
def test_rewire_rejects_invalid_delay_or_coupling(operation, parameters, expected_message):
    with pytest.raises(InputError, match=expected_message):
        rewire(make_ring(), operation, **parameters)


def test_scenario_events_couple_delay_and_recycle():
    events = [
        {"at": "0s", "rewire": "couple", "sources": "R", "share": 0.25},
        {"at": "1s", "rewire": "delay", "sources": "R", "delays": ["3ms"]},
        {"at": "2s", "rewire": "recycle"},
    ]
    result = mark1.run("bars", {"events": events, "wiring.a_units": 40, "timing.replug": "1ms", "training.epochs": 1})
    graph = mark1.load(result.save()).graph()
    assert [delay for source, _, delay in graph.edges(data="delay") if source[0] == "R"] == ["3ms"] * 10
