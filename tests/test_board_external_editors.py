"""Boards that passed through a spreadsheet or a graph editor."""

import csv
import json
import re
from collections import Counter
from pathlib import Path

import networkx as nx
import pytest

import mark1
from mark1 import InputError
from mark1._utils.errors import InputWarning
from mark1.board.formats import BOARD_FORMATS

HEADER = "source,target,sign,threshold"


def make_board(**graph_attributes):
    graph = nx.MultiDiGraph(rows=1, columns=4, **graph_attributes)
    graph.add_nodes_from(["S0", "S1", "S2", "S3"])
    graph.add_node("A0", threshold=2)
    graph.add_edges_from([("S0", "A0"), ("S0", "A0")], sign=1)
    graph.add_edge("S3", "A0", sign=-1)
    graph.add_edge("A0", "R0")
    return graph


def assert_same_board(graph, expected):
    assert graph.graph == expected.graph
    assert dict(graph.nodes(data="threshold")) == dict(expected.nodes(data="threshold"))
    assert Counter(graph.edges(data="sign")) == Counter(expected.edges(data="sign"))


def read_cord_list(text, name="b.csv"):
    Path(name).write_text(text, "utf-8")
    return mark1.read_board(name)


@pytest.mark.parametrize("name_attribute", ["id", "name", "label", "_nx_name"])
def test_read_board_restores_names_moved_by_igraph(name_attribute):
    graph = nx.convert_node_labels_to_integers(make_board(), label_attribute=name_attribute)
    nx.set_node_attributes(graph, "", "colour")
    nx.set_edge_attributes(graph, "A0", "id")
    nx.write_graphml(nx.relabel_nodes(graph, "n{}".format), "b.graphml")
    restored = mark1.read_board("b.graphml")
    assert_same_board(restored, make_board())
    assert (restored.nodes["S0"], restored.edges["A0", "R0", 3]) == ({}, {})


def test_read_board_restores_graph_attributes_dropped_by_gephi():
    expected = make_board(fitted_on="0012 ab", code='{"A": "1"}')
    mark1.write_board(expected, "b.graphml")
    graph = nx.read_graphml("b.graphml")
    graph.graph.clear()
    nx.set_edge_attributes(graph, 1.0, "weight")
    nx.write_graphml(graph, "b.graphml")
    nx.write_gexf(graph, "b.gexf")
    text = Path("b.gexf").read_text().replace("www.gexf.net/1.2draft", "gexf.net/1.3")
    Path("b.gexf").write_text(text.replace('version="1.2"', 'version="1.3"'))
    for name in ("b.graphml", "b.gexf"):
        assert_same_board(mark1.read_board(name), expected)


def test_read_board_infers_only_a_complete_square_retina():
    graph = make_board()
    graph.graph.clear()
    nx.write_graphml(graph, "b.graphml")
    with pytest.warns(InputWarning, match="2×2 retina"):
        assert mark1.read_board("b.graphml").graph == {"rows": 2, "columns": 2}
    graph.remove_node("S1")
    nx.write_graphml(graph, "b.graphml")
    with pytest.raises(InputError, match="no 'rows' and 'columns'"):
        mark1.read_board("b.graphml")


@pytest.mark.parametrize(
    ("edge", "attributes", "expected_message"),
    [
        (("S3", "A0", 0), {"gain": 5, "lag": "100ms"}, "cord S3 → A0 has gain 5 .* and lag '100ms'"),
        (("S0", "A0", 0), {"Weight": -1}, "cord S0 → A0 has sign 1 but weight -1"),
        (("S0", "A0", 0), {"delay_frames": 3}, "delay_frames 3"),
        (("A0", "R0", 0), {"weight": 0.5}, "edge A0 → R0 has weight 0.5"),
        (("A0", "R0", 0), {"sign": -1}, "edge A0 → R0 has sign -1"),
    ],
)
def test_validation_rejects_edge_attributes_without_effect(edge, attributes, expected_message):
    graph = make_board()
    graph.edges[edge].update(attributes)
    with pytest.raises(InputError, match=expected_message):
        mark1.board_stats(graph)
    nx.write_graphml(graph, "b.graphml")
    Path("b.json").write_text(json.dumps(nx.node_link_data(graph, edges="edges")))
    for name in ("b.graphml", "b.json"):
        with pytest.raises(InputError, match=expected_message):
            mark1.read_board(name)


def test_read_board_keeps_text_about_unsupported_property():
    graph = read_cord_list(f"{HEADER},weight_note,sign colour\nS0,A0,1,1,doubled later,red\n")
    assert graph.edges["S0", "A0", 0] == {"sign": 1, "weight_note": "doubled later", "sign colour": "red"}


def test_validation_rejects_node_attributes_and_defaults_without_effect():
    graph = make_board(edge_default={"delay": 2})
    with pytest.raises(InputError, match="2 has no unit"):
        mark1.board_stats(graph)
    graph = make_board()
    graph.add_node("A0", bias=1)
    with pytest.raises(InputError, match="A0 has bias 1"):
        mark1.board_stats(graph)


def test_read_board_accepts_neutral_weight_and_delay_columns():
    graph = read_cord_list(f"{HEADER},weight,delay\nS0,A0,1,2,1.0,0ms\nS1,A0,-1,,1,\nS2,A0,-1,,-1,0\n")
    assert sorted(graph.edges(data="sign")) == [("S0", "A0", 1), ("S1", "A0", -1), ("S2", "A0", -1)]


@pytest.mark.parametrize("title", ["rows,2\ncolumns,3", "Rows,2,,\nColumns,3,,", "# rows: 2, columns: 3"])
def test_read_board_reads_size_above_header(title):
    assert read_cord_list(f"{title}\n{HEADER}\nS0,A0,1,1\n").graph == {"rows": 2, "columns": 3}


@pytest.mark.parametrize(
    ("title", "expected_message"),
    [("S1,A0,1", "line 1: 'S1,A0,1' is above the header"), ("A 2x2 retina", "line 1 mentions 2x2")],
)
def test_read_board_rejects_board_data_above_header(title, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_cord_list(f"{title}\n{HEADER}\nS0,A0,1,1\n")


def test_read_board_reads_aligned_cord_list():
    text = "Cords from S to A\nfrom  to  sign  threshold\nS0    A0   1    2\n# inhibitory\nS1    A0  -1\n"
    assert sorted(read_cord_list(text, "b.txt").edges(data="sign")) == [("S0", "A0", 1), ("S1", "A0", -1)]


def test_read_board_keeps_line_break_in_quoted_cell():
    assert read_cord_list(f'{HEADER},note\nS0,A0,1,1,"a\nb"\n').edges["S0", "A0", 0]["note"] == "a\nb"


@pytest.mark.parametrize("suffix", BOARD_FORMATS)
def test_write_board_round_trips_long_graph_attributes(suffix):
    expected = make_board(fitted_on=" ".join(f"{value:016x}" for value in range(20_000)), code='"é😀' * 9000)
    mark1.write_board(expected, f"b{suffix}")
    assert_same_board(mark1.read_board(f"b{suffix}"), expected)


def test_cord_list_parts_fit_cells_and_survive_sorting():
    expected = make_board(fitted_on=" ".join(f"{value:016x}" for value in range(20_000)))
    mark1.write_board(expected, "b.csv")
    header, *rows = Path("b.csv").read_text().splitlines()
    assert max(len(cell) for cells in csv.reader(rows) for cell in cells) <= 32_767
    assert_same_board(read_cord_list("\n".join([header, *sorted(rows)])), expected)
    with pytest.raises(InputError, match="'fitted_on' has 10 parts, not those from 1 to 11"):
        read_cord_list("\n".join([header, *(row for row in rows if not re.match("board,2 of", row))]))
