"""Reading boards from GraphML and GEXF."""

import gzip
import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import networkx as nx

from mark1._utils.errors import InputError
from mark1.board.column import Attributes, encode_attributes
from mark1.board.external_editors import restore_board
from mark1.board.formats import compute_unpacked_limit
from mark1.board.table import GraphTable
from mark1.board.xml_stream import CondensedDocument, EdgeData, find_elements

_CHUNK_BYTES = 1 << 14  # its elements stay in the processor's cache


def read_graphml(path: Path) -> GraphTable:
    return parse_graphml(_read_chunks(path))


def read_gzipped_graphml(path: Path) -> GraphTable:
    return parse_graphml(_decompress_chunks(path))


def read_gexf(path: Path) -> GraphTable:
    return parse_gexf(_read_chunks(path))


def parse_graphml(chunks: Iterable[bytes]) -> GraphTable:
    table = CondensedDocument(chunks, [("graph",)]).decode_table(_decode_graphml)
    return restore_board(table, 'add both as <data> of the <graph>, with keys declared for="graph"')


def parse_gexf(chunks: Iterable[bytes]) -> GraphTable:
    table = CondensedDocument(chunks, [("graph", "nodes"), ("graph", "edges")]).decode_table(_decode_gexf)
    table = restore_board(table, 'put {"rows": 20, "columns": 20} in the <description> of <meta>')
    if any("label" in attributes for attributes in table.nodes.values):
        nodes = map(_omit_default_label, table.names, table.nodes.to_list())
        table = replace(table, nodes=encode_attributes(list(nodes)))
    return table


def _read_chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


def _decompress_chunks(path: Path) -> Iterator[bytes]:
    max_bytes = compute_unpacked_limit(path.stat().st_size)
    try:
        with gzip.open(path) as file:
            # The first pass reports a damaged or oversized file as such, before any of it is parsed.
            if file.seek(max_bytes + 1) > max_bytes:
                raise InputError(f"decompresses to more than the limit of {max_bytes >> 20:,} MB for a board")
            file.seek(0)
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"not a complete gzip file ({error}); copy it again, or remove .gz from its name") from None


def _decode_graphml(root: Element, edge_data: EdgeData) -> nx.Graph:
    reader = nx.GraphMLReader(force_multigraph=True)
    _redirect_plain_edges(reader, reader.decode_data_elements, edge_data)
    namespace = f"{{{reader.NS_GRAPHML}}}"
    if root.tag == "graphml":
        for element in root.iter():
            element.tag = element.tag if element.tag.startswith("{") else namespace + element.tag
    keys, defaults = reader.find_graphml_keys(root)
    if (graph_element := root.find(namespace + "graph")) is None:
        raise nx.NetworkXError("file not successfully read as graphml")
    return reader.make_graph(graph_element, keys, defaults)


def _decode_gexf(root: Element, edge_data: EdgeData) -> nx.Graph:
    remove_edge_keys(root)
    for element in root.iter():  # Gephi writes GEXF 1.3, whose namespace networkx 3.4 does not support
        element.tag = element.tag.replace("{http://gexf.net/1.3", "{http://www.gexf.net/1.2draft")
    reader = nx.readwrite.gexf.GEXFReader()
    _redirect_plain_edges(reader, reader.decode_attr_elements, edge_data)
    for version in reader.versions:
        reader.set_version(version)
        if (graph_element := root.find(f"{{{reader.NS_GEXF}}}graph")) is not None:
            break
    else:
        raise nx.NetworkXError("No <graph> element in GEXF file.")
    reader.simple_graph = graph_element.get("defaultedgetype") != "directed"  # if true, it copies the graph
    graph = reader.make_graph(graph_element)
    if any(None in attributes for attributes in edge_data.values()):
        raise nx.NetworkXError("an <attribute> has no title")
    del graph.graph["mode"]
    with suppress(TypeError, ValueError):
        graph.graph.update(json.loads(root.findtext("{*}meta/{*}description", "")))
    for attributes in graph.nodes.values():
        if attributes.get("label") is None:
            attributes.pop("label", None)
        # Gephi's layout, under the names that it has in Gephi's GraphML.
        for key, value in attributes.pop("viz", {}).items():
            attributes.update(value if isinstance(value, dict) else {key: value})
    return graph


def _redirect_plain_edges(reader: Any, decode: Callable[[Any, Element], Attributes], edge_data: EdgeData) -> None:
    """Make a networkx reader `decode` each edge without XML attributes into `edge_data`."""
    add_graph_edge = reader.add_edge

    def add_edge(graph: nx.Graph, edge: Element, keys: Any) -> None:
        if edge.attrib:
            add_graph_edge(graph, edge, keys)
        else:
            edge_data[edge] = decode(keys, edge)

    reader.add_edge = add_edge


def _omit_default_label(name: str, attributes: Attributes) -> Attributes:
    return {key: value for key, value in attributes.items() if (key, value) != ("label", name)}


def remove_edge_keys(root: Element) -> None:
    """In GEXF, networkx also stores an edge's key as an attribute, by which it would merge edges."""
    for attributes in find_elements(root, "attributes"):
        for key in attributes.findall(".[@class='edge']/*[@title='networkx_key']"):
            attributes.remove(key)
            for values in root.iterfind(".//{*}edge/{*}attvalues"):
                values[:] = [value for value in values if value.get("for") != key.get("id")]
