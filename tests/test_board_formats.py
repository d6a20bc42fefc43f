"""Board files in every format."""

import gzip
import json
import re
import zlib
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import graphs

import mark1
from mark1 import InputError
from mark1._utils.errors import InputWarning
from mark1.board.formats import BOARD_FORMATS

SUFFIXES = list(BOARD_FORMATS)
# Independent of mark1: each raises an exception unless its argument is well-formed.
SYNTAX_PARSERS = {
    ".graphml": ElementTree.fromstring,
    ".graphml.gz": gzip.decompress,
    ".gexf": ElementTree.fromstring,
    ".json": json.loads,
}


def get_contents(graph):
    edges = Counter((source, target, *sorted(data.items())) for source, target, data in graph.edges(data=True))
    return graph.graph, dict(graph.nodes(data=True)), edges


def count_cords(graph):
    return Counter(graph.edges(data="sign"))


def make_edge_case_board():
    graph = nx.MultiDiGraph(rows=2, columns=3, code='{"é;": "01",\n"<b>": "10"}', fitted_on="0012", note="", version=2)
    graph.add_nodes_from(["A0", "A7", "A30"], threshold=-1)
    graph.add_nodes_from(["S5", "R3"])
    graph.add_node("S1", color="red, 1", worn=True, age=1.5)
    graph.add_edges_from([("S0", "A7"), ("S0", "A7"), ("A7", "A0")], sign=-1)
    graph.add_edge("S0", "A7", sign=1, color="=blue")
    graph.add_edge("A0", "R1", note="007")
    return graph


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_write_board_is_lossless_and_deterministic(suffix):
    graph = make_edge_case_board()
    mark1.write_board(graph, f"a{suffix}")
    mark1.write_board(graph, f"B{suffix.upper()}")
    assert get_contents(mark1.read_board(f"a{suffix}")) == get_contents(graph) == get_contents(make_edge_case_board())
    assert Path(f"a{suffix}").read_bytes() == Path(f"B{suffix.upper()}").read_bytes()


@settings(max_examples=10)
@given(graphs(max_cords=5), st.permutations(SUFFIXES))
def test_write_board_round_trips_through_any_chain_of_formats(graph, suffixes):
    restored = graph
    for suffix in suffixes:
        mark1.write_board(restored, f"board{suffix}")
        restored = mark1.read_board(f"board{suffix}")
    assert get_contents(restored) == get_contents(graph)


def test_write_board_output_is_readable_by_networkx():
    for suffix in (".graphml.gz", ".gexf", ".json"):
        mark1.write_board(make_edge_case_board(), f"b{suffix}")
    node_link_graph = nx.node_link_graph(json.loads(Path("b.json").read_text()), edges="edges")
    for graph in (nx.read_graphml("b.graphml.gz"), nx.read_gexf("b.gexf"), node_link_graph):
        assert count_cords(graph) == count_cords(make_edge_case_board())


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_write_board_expands_default_attributes(suffix):
    graph = nx.DiGraph([("S0", "A0"), ("A0", "R0")], rows="1", columns=1.0)
    graph.graph.update(node_default={"threshold": 3}, edge_default={"sign": -1})
    mark1.write_board(graph, f"b{suffix}")
    restored = mark1.read_board(f"b{suffix}")
    assert dict(restored.nodes(data="threshold")) == {"S0": None, "A0": 3, "R0": None}
    assert set(restored.edges(data="sign")) == {("S0", "A0", -1), ("A0", "R0", None)}


@pytest.mark.parametrize(
    ("suffix", "attributes"),
    [(".gexf", {"label": 5}), (".graphml", {"age": "old"}), (".graphml", {"bell": "\a"}), (".json", {"id": 1})],
)
def test_write_board_rejects_attribute_that_format_cannot_store(suffix, attributes):
    graph = make_edge_case_board()
    graph.add_node("A0", **attributes)
    with pytest.raises(InputError, match="attribute"):
        mark1.write_board(graph, f"b{suffix}")
    mark1.write_board(graph, "b.csv")
    assert get_contents(mark1.read_board("b.csv")) == get_contents(graph)


@pytest.mark.parametrize("suffix", [".graphml", ".gexf"])
@pytest.mark.parametrize("name", ["worn", "threshold"])
def test_write_board_rejects_booleans_mixed_with_numbers_in_xml(suffix, name):
    graph = make_edge_case_board()
    graph.add_node("S5", **{name: 1 if name == "worn" else True})
    with pytest.raises(InputError, match=f"'{name}' has booleans and numbers"):
        mark1.write_board(graph, f"b{suffix}")


def test_write_board_keeps_dynamic_attributes_and_parents_in_gexf():
    graph = make_edge_case_board()
    graph.add_node("A7", wear=[(1.5, 0, 5), (2.5, 5, 9)], parents=["A0"])
    graph.add_edge("S5", "A0", sign=1, spells=[(1, 2)])
    mark1.write_board(graph, "b.gexf")
    restored = mark1.read_board("b.gexf")
    assert (restored.graph, restored.nodes["A7"]) == (graph.graph, graph.nodes["A7"])
    assert list(restored["S5"]["A0"].values()) == [{"sign": 1, "spells": [(1, 2)]}]
    graph.add_node("A7", wear=[1, 2])
    with pytest.raises(InputError, match="attribute"):
        mark1.write_board(graph, "b.gexf")


@pytest.mark.parametrize("suffix", [".json", ".csv"])
@pytest.mark.parametrize("values", [[1, 1.0, True, "1", 0.0, -0.0, None], [[1], [True], "}, {", {}]])
def test_write_board_distinguishes_equal_values_of_different_types(suffix, values):
    graph = nx.MultiDiGraph(rows=1, columns=1)
    graph.add_node("A0", threshold=1)
    values = values + [float("nan")] * (suffix == ".csv")  # JSON has no NaN
    graph.add_edges_from([("S0", "A0", {"sign": 1, "tag": value}) for value in values])
    mark1.write_board(graph, f"b{suffix}")
    assert repr([value for _, _, value in mark1.read_board(f"b{suffix}").edges(data="tag")]) == repr(values)


def test_returned_boards_share_no_containers_between_edges_or_with_the_input():
    graph = nx.MultiDiGraph(rows=1, columns=1, tags=[])
    graph.add_node("A0", threshold=1, tags=[])
    graph.add_edge("S0", "A0", weight=2, tags={"colors": []})
    mark1.write_board(graph, "b.csv")
    for board in (mark1.read_board("b.csv"), mark1.rewire(graph, "flip", share=1)):
        first, second = board["S0"]["A0"].values()
        for tags in (board.graph["tags"], board.nodes["A0"]["tags"], first["tags"]["colors"]):
            tags.append("red")
        assert second["tags"] == graph["S0"]["A0"][0]["tags"] == {"colors": []}
        assert graph.graph["tags"] == graph.nodes["A0"]["tags"] == []


def test_read_board_accepts_a_comment_that_spans_many_chunks():
    mark1.write_board(make_edge_case_board(), "b.graphml")
    Path("b.graphml").write_text(Path("b.graphml").read_text().replace("<edge ", f"<!--{' ' * 300_000}--><edge ", 2))
    assert get_contents(mark1.read_board("b.graphml")) == get_contents(make_edge_case_board())


def test_read_board_keeps_duplicated_edges_and_accepts_links_key():
    data = nx.node_link_data(make_edge_case_board(), edges="links")
    data["links"].append(next(edge for edge in data["links"] if "sign" in edge))
    Path("b.json").write_text(json.dumps(data))
    mark1.write_board(make_edge_case_board(), "b.gexf")
    text = Path("b.gexf").read_text()
    Path("b.gexf").write_text(re.sub(r'<edge source="S0".*?</edge>', r"\g<0>\g<0>", text, count=1, flags=re.DOTALL))
    assert mark1.read_board("b.json").number_of_edges() == mark1.read_board("b.gexf").number_of_edges() == 6


def test_read_board_accepts_loosely_formatted_cord_list():
    text = "My board;;\r\n\r\n From ;TO;Sign;Threshold;Colour;\r\ns0;a 01;+;2,0;red;\r\n;;;;\r\nS399;A1;−1\r\nA1;R0\r\n"
    Path("b.csv").write_text(text, "utf-8-sig", newline="")
    assert get_contents(mark1.read_board("b.csv")) == (
        {"rows": 20, "columns": 20},
        {"S0": {}, "A1": {"threshold": 2}, "S399": {}, "R0": {}},
        Counter([("S0", "A1", ("Colour", "red"), ("sign", 1)), ("S399", "A1", ("sign", -1)), ("A1", "R0")]),
    )


@pytest.mark.parametrize(
    ("row", "expected_message"),
    [
        ("S1,A0,1,3", "line 3: A0 has threshold 3 here, but 2 above"),
        ("S1,A0", "line 3: the cord has no sign"),
        ("S1,A0,2", "line 3: sign must be 1 or -1, got '2'"),
        ("S1,,1", "line 3: the cord at S1 has only one end"),
        ("Total,,1", "line 3: a node name must be .* got 'Total'"),
        ("S1,A1,1,1.000", "line 3: threshold must be an integer .* got '1.000'"),
        ("S1,A0,1,2,5", "line 3: the cell '5' is in a column without a name"),
        ("S1,A1,1", "A1 has no 'threshold'"),
        ("rows,5", "no 'columns'"),
    ],
)
def test_read_board_names_invalid_cord_list_row(row, expected_message):
    Path("b.csv").write_text(f"source,target,sign,threshold\nS0,A0,1,2\n{row}\n")
    with pytest.raises(InputError, match=f"b.csv: .*{expected_message}"):
        mark1.read_board("b.csv")


def read_corrupted_copies(path):
    """Yield each corruption of a file, with the contents that `read_board` returns, or None if it rejects it."""
    original = path.read_bytes()
    for offset in range(0, len(original), 7):
        prefix = original[:offset]
        for corrupted in (prefix, prefix + original[offset + 5 :], prefix + b"9" + original[offset + 1 :]):
            path.write_bytes(corrupted)
            try:
                contents = get_contents(mark1.read_board(path))
            except InputError:
                contents = None
            yield corrupted, contents


@pytest.mark.parametrize("suffix", SYNTAX_PARSERS)
@pytest.mark.filterwarnings("ignore:No key type")
def test_read_board_rejects_every_malformed_file(suffix):
    path = Path(f"b{suffix}")
    mark1.write_board(make_edge_case_board(), path)
    for corrupted, contents in read_corrupted_copies(path):
        try:
            SYNTAX_PARSERS[suffix](corrupted)
        except (ElementTree.ParseError, ValueError, EOFError, gzip.BadGzipFile, zlib.error):
            assert contents is None, corrupted
        else:
            if suffix == ".graphml.gz" and corrupted:  # the checksum matches, so only the header differs
                assert contents == get_contents(make_edge_case_board())


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
def test_read_board_rejects_most_corrupted_cord_lists(suffix):
    path = Path(f"b{suffix}")
    mark1.write_board(make_edge_case_board(), path)
    # A table has no closing syntax, so some corruptions are other valid boards.
    counts = Counter("rejected" if contents is None else "read" for _, contents in read_corrupted_copies(path))
    assert counts == {"rejected": 156, "read": 30}


@pytest.mark.parametrize(
    ("suffix", "old", "new", "expected_message"),
    [
        (".graphml", ">-1<", ">-l<", "not valid GraphML"),
        (".graphml", ">-1<", ">-9999999<", "A0 has threshold -9999999"),
        (".graphml", ' target="R1"', "", "an edge lacks its source or target"),
        (".gexf", 'value="-1"', 'value="-l"', "not valid GEXF"),
        (".gexf", 'id="A30"', 'id="A7"', "node A7 occurs 2 times"),
        (".json", '"target": "R1"', '"targe": "R1"', "an edge lacks its 'target'"),
        (".json", '"id": "S5"', '"id": "S9"', "S9 is off the 2×3 retina"),
        (".json", '"directed": true', '"directed": false', '"directed" must be true'),
        (".csv", "source,", "sourc,", "a cord list needs a header"),
        (".tsv", '""007""}', '""007""', "attributes must be a JSON object"),
    ],
)
def test_read_board_names_corrupted_value(suffix, old, new, expected_message):
    path = Path(f"b{suffix}")
    mark1.write_board(make_edge_case_board(), path)
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode(), 1))
    with pytest.raises(InputError, match=expected_message):
        mark1.read_board(path)


def test_read_board_rejects_unknown_suffix_oversized_file_and_recipe():
    Path("b.xlsx").touch()
    for access_file in (mark1.read_board, lambda path: mark1.write_board(make_edge_case_board(), path)):
        with pytest.raises(InputError, match=r"b\.xlsx: the suffix .*\.gexf"):
            access_file("b.xlsx")
    Path("b.graphml.gz").write_bytes(gzip.compress(b" " * 2**20) * 129)
    with pytest.raises(InputError, match="decompresses to more than the limit of 128 MB"):
        mark1.read_board("b.graphml.gz")
    with pytest.raises(InputError, match="a recipe"):
        mark1.read_board("local")


@given(graphs(max_cords=6))
def test_graphml_round_trips_with_unique_edge_ids(graph):
    graph.graph["note"] = "<custom>"
    mark1.write_board(graph, "board.graphml")
    restored = mark1.read_board("board.graphml")
    assert isinstance(restored, nx.MultiDiGraph)
    assert count_cords(restored) == count_cords(graph) == count_cords(nx.MultiDiGraph(nx.read_graphml("board.graphml")))
    assert dict(restored.nodes(data=True)) == dict(graph.nodes(data=True))
    assert restored.graph["note"] == "<custom>"
    ids = re.findall(r'<edge [^>]*id="([^"]+)"', Path("board.graphml").read_text())
    assert len(set(ids)) == graph.number_of_edges()


def test_write_board_accepts_numpy_values_and_digraph():
    graph = nx.DiGraph(rows=np.int64(1), columns=np.int64(1))
    graph.add_node("A0", threshold=np.float32(1))
    graph.add_edge("S0", "A0", sign=np.int8(1))
    mark1.write_board(graph, "board.graphml")
    assert mark1.Machine(mark1.read_board("board.graphml")).activity([[1]]).all()


def test_write_board_keeps_previous_file_on_failure():
    graph = mark1.random_board(rows=2, columns=2, a_units=1, excitatory=1, inhibitory=0)
    mark1.write_board(graph, "board.graphml")
    graph.nodes["A0"]["extra"] = [1, 2]
    with pytest.raises(InputError, match="plain numbers"):
        mark1.write_board(graph, "board.graphml")
    assert count_cords(mark1.read_board("board.graphml")) == count_cords(graph)
    assert [path.name for path in Path().iterdir()] == ["board.graphml"]


def test_read_board_does_not_merge_duplicated_graphml_elements():
    mark1.write_board(mark1.random_board(rows=2, columns=2, a_units=1, excitatory=1, inhibitory=0), "board.graphml")
    text = Path("board.graphml").read_text()
    for tag in ("edge", "node"):
        line = re.search(rf'<{tag} [^>]*"A0".*?</{tag}>', text, re.DOTALL)[0]
        Path(f"{tag}.graphml").write_text(text.replace(line, 2 * line))
    assert mark1.read_board("edge.graphml").number_of_edges() == 2
    with pytest.raises(InputError, match="A0 occurs 2 times"):
        mark1.read_board("node.graphml")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_write_board_round_trips_file_of_many_chunks(suffix, monkeypatch):
    monkeypatch.setattr("mark1.board.table._EDGES_PER_CHUNK", 100)
    graph = mark1.random_board("delayed", a_units=100)
    mark1.write_board(graph, f"b{suffix}")
    assert get_contents(mark1.read_board(f"b{suffix}")) == get_contents(graph)


def test_rewire_keeps_equal_values_of_different_types_apart():
    values = [1, True, 1.0, "1", 0.0, -0.0]
    for extra_values in ([], [np.int64(0), np.float64(0)], [[1], (1,)]):
        graph = nx.MultiDiGraph(rows=1, columns=1)
        graph.add_node("A0", threshold=1)
        graph.add_edges_from(("S0", "A0", {"sign": 1, "note": value}) for value in values + extra_values)
        notes = [note for *_, note in mark1.rewire(graph, "flip", share=1).edges(data="note")]
        expected = [value.item() if isinstance(value, np.generic) else value for value in values + extra_values]
        assert repr(notes) == repr(expected)


def test_read_board_gives_each_edge_its_own_attributes():
    mark1.write_board(make_edge_case_board(), "b.graphml")
    graph = mark1.read_board("b.graphml")
    next(iter(graph["A7"]["A0"].values()))["sign"] = graph.nodes["A0"]["threshold"] = 1
    assert count_cords(graph)["S0", "A7", -1] == 2
    assert graph.nodes["A7"]["threshold"] == -1


def test_write_board_rejects_file_that_read_board_would_reject(monkeypatch):
    monkeypatch.setitem(BOARD_FORMATS, ".csv", BOARD_FORMATS[".csv"]._replace(max_bytes=100))
    with pytest.raises(InputError, match=r"b\.csv: a CSV board must be at most .* write \.graphml"):
        mark1.write_board(make_edge_case_board(), "b.csv")
    assert not list(Path().iterdir())


def test_read_board_reads_nested_graph_without_namespace():
    Path("b.graphml").write_text(
        """<graphml>
        <key id="t" for="node" attr.name="threshold" attr.type="int"><default>2</default></key>
        <key id="s" for="edge" attr.name="sign" attr.type="int"><default>-1</default></key>
        <graph edgedefault="directed">
        <edge source="S0" target="A1"><data key="s">1</data></edge>
        <node id="A0" yfiles.foldertype="group"><graph edgedefault="directed">
        <node id="A1"><data key="t">5</data></node><edge source="S0" target="A0"/>
        </graph></node><node id="S0"/></graph></graphml>"""
    )
    with pytest.warns(InputWarning, match="1×1 retina"):
        graph = mark1.read_board("b.graphml")
    assert dict(graph.nodes(data="threshold")) == {"A0": 2, "A1": 5, "S0": None}
    assert count_cords(graph) == {("S0", "A1", 1): 1, ("S0", "A0", -1): 1}


def test_read_board_does_not_load_external_entity():
    mark1.write_board(make_edge_case_board(), "b.graphml")
    Path("note.txt").write_text("text")
    text = Path("b.graphml").read_text().replace("=blue", "&note;")
    Path("b.graphml").write_text(text.replace("<graphml", '<!DOCTYPE g [<!ENTITY note SYSTEM "note.txt">]><graphml'))
    with pytest.raises(InputError, match="undefined entity"):
        mark1.read_board("b.graphml")
