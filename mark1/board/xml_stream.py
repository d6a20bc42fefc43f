"""Incremental parsing of a graph's XML, which keeps one element for all the nodes or edges with equal contents.

networkx then decodes the small tree that remains, with all that it knows about other editors' files.
"""

from collections.abc import Callable, Hashable, Iterable
from itertools import repeat
from operator import attrgetter
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser

import numpy as np

from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.column import Attributes, Column, Encoder
from mark1.board.node_names import is_node_name
from mark1.board.table import GraphTable, build_table, check_directed, check_unique_nodes, encode_ends

if TYPE_CHECKING:
    import networkx as nx

EdgeData = dict[Element, Attributes]
# The target of an edge that networkx adds to its graph. XML cannot contain this character, so no node has the name.
_PLACEHOLDER = "\0"
_MAX_FEED_BYTES = 1 << 26


class _Representatives:
    """The first element with each content, and the index of every element's representative."""

    def __init__(self) -> None:
        self.elements: list[Element] = []
        self._indices_by_content: dict[Hashable, int] = {}
        self._chunks = [np.zeros(0, np.int32)]

    def add_elements(self, elements: list[Element]) -> list[Element]:
        """Return those of `elements` that became representatives."""
        first_index = len(self.elements)
        indices = []
        indices_by_content = self._indices_by_content
        for element in elements:
            content: list[Hashable] = []
            for part in element.iter():
                content += part.tag, part.text, len(part)
                content += part.items()
            if (index := indices_by_content.get(key := tuple(content))) is None:
                index = indices_by_content[key] = len(self.elements)
                self.elements.append(element)
            indices.append(index)
        self._chunks.append(np.array(indices, np.int32))
        return self.elements[first_index:]

    def get_indices(self) -> Array:
        return np.concatenate(self._chunks)


class CondensedDocument:
    """`container_paths` lead from the root to the parents of the nodes and of the edges."""

    def __init__(self, chunks: Iterable[bytes], container_paths: Iterable[tuple[str, ...]]) -> None:
        self._names: list[str | None] = []
        self._nodes, self._edges = _Representatives(), _Representatives()
        self._end_encoder = Encoder()
        self._end_chunks = [np.zeros(0, np.int32)]
        self._kept_counts: dict[Element, int] = {}
        builder = TreeBuilder()
        document = builder.start("document", {})  # gives access to the tree while it grows
        parser = XMLParser(target=builder)
        pending, idle_byte_count = bytearray(), 0
        for chunk in chunks:
            pending += chunk
            # expat rescans an unfinished token at each feed, so feeds double until a node or an edge ends.
            if len(pending) >= idle_byte_count:
                parser.feed(pending)
                element_count = sum(self._condense_children(document, path, False) for path in container_paths)
                idle_byte_count = 0 if element_count else min(idle_byte_count + len(pending), _MAX_FEED_BYTES)
                pending.clear()
        parser.feed(pending)
        parser.close()
        for path in container_paths:
            self._condense_children(document, path, is_complete=True)
        self.root = document[0]

    def decode_table(self, read_graph: Callable[[Element, EdgeData], "nx.Graph"]) -> GraphTable:
        """Return the whole graph, given a function that makes networkx read the root.

        The function decodes an edge without XML attributes into its `EdgeData` instead of the graph, which is faster.
        """
        self._check_remaining_elements()
        for index, edge in enumerate(self._edges.elements):
            if edge.attrib or [child for child in edge if not child.tag.endswith(("data", "attvalues"))]:
                edge.attrib.update(source=f"{_PLACEHOLDER}{index}", target=_PLACEHOLDER)
        edge_data: EdgeData = {edge: {} for edge in self._edges.elements}
        graph = read_graph(self.root, edge_data)
        check_directed(graph)
        node_names = [str(node.get("id")) for node in self._nodes.elements]
        node_values = [graph._node[name] for name in node_names]
        known_names = set(node_names)
        nested_names = [name for name in graph if name not in known_names and not name.startswith(_PLACEHOLDER)]
        if nested_names:  # the end of a nested edge may also be declared outside
            known_names = set(map(str, self._names))
            nested_names = [name for name in nested_names if name not in known_names]
        node_indices = np.append(self._nodes.get_indices(), np.arange(len(nested_names)) + len(node_values))
        nodes = Column(node_values + [graph._node[name] for name in nested_names], node_indices)

        ends, edge_indices = np.concatenate(self._end_chunks).reshape(-1, 2), self._edges.get_indices()
        edge_values = list(edge_data.values())
        mutual_indices = []
        nested_ends: list[str] = []
        for source, target, attributes in graph.edges(data=True):
            if target == _PLACEHOLDER:
                edge_values[int(source[1:])] = attributes
            elif source == _PLACEHOLDER:  # GEXF's type="mutual" stands for an edge in each direction
                mutual_indices.append(int(target[1:]))
            else:
                nested_ends += source, target
                edge_values.append(attributes)
        if mutual_indices or nested_ends:
            is_mutual = np.isin(edge_indices, mutual_indices)
            ends = np.concatenate([ends, ends[is_mutual, ::-1], self._end_encoder.encode_keys(nested_ends)], axis=None)
            nested_indices = np.arange(len(self._edges.elements), len(edge_values))
            edge_indices = np.concatenate([edge_indices, edge_indices[is_mutual], nested_indices])
        names = [*map(str, self._names), *nested_names]
        end_names = Column(list(self._end_encoder.indices), ends.ravel())
        return build_table(graph.graph, names, nodes, end_names, Column(edge_values, edge_indices))

    def _condense_children(self, document: Element, path: tuple[str, ...], is_complete: bool) -> int:
        """Return the number of children that were processed."""
        if not len(document):
            return 0
        container = document[0]
        namespace = container.tag[: container.tag.find("}") + 1]
        for name in path:
            if (child := container.find(namespace + name)) is None:
                return 0
            container = child
        start = self._kept_counts.get(container, 0)
        span = slice(start, None if is_complete else max(start, len(container) - 1))  # the last may be unfinished
        children = container[span]
        node_tag, edge_tag = namespace + "node", namespace + "edge"
        nodes = [child for child in children if child.tag == node_tag] if path[-1] != "edges" else []
        edges = [child for child in children if child.tag == edge_tag] if path[-1] != "nodes" else []
        kept = self._add_nodes(nodes) + self._add_edges(edges)
        if len(nodes) + len(edges) < len(children):
            condensed = {*nodes, *edges}
            kept += [child for child in children if child not in condensed]
        container[span] = kept
        self._kept_counts[container] = start + len(kept)
        return len(children)

    def _add_nodes(self, nodes: list[Element]) -> list[Element]:
        names = {}
        for node in nodes:
            attributes = node.attrib
            name = names[node] = attributes.pop("id", None)
            if attributes.get("label", "") == name and is_node_name(name):  # GEXF's default
                del attributes["label"]
        self._names += names.values()
        representatives = self._nodes.add_elements(nodes)
        for node in representatives:
            node.set("id", str(names[node]))
        return representatives

    def _add_edges(self, edges: list[Element]) -> list[Element]:
        sources, targets = (list(map(Element.get, edges, repeat(key))) for key in ("source", "target"))
        if not (all(sources) and all(targets)):
            _check_ends(edges)
        self._end_chunks.append(encode_ends(sources, targets, self._end_encoder))
        for edge in edges:
            attributes = edge.attrib
            del attributes["source"], attributes["target"]
            attributes.pop("id", None)
        return self._edges.add_elements(edges)

    def _check_remaining_elements(self) -> None:
        """Check the nodes and edges of nested graphs too."""
        representatives = {*self._nodes.elements, *self._edges.elements}
        nodes, edges = (
            [element for element in find_elements(self.root, name) if element not in representatives]
            for name in ("node", "edge")
        )
        check_unique_nodes(self._names + [node.get("id") for node in nodes])
        _check_ends(edges)
        for edge in edges:  # networkx merges parallel edges that share an id, as copied edges do
            edge.attrib.pop("id", None)


def find_elements(root: Element, name: str) -> list[Element]:
    """Return the elements with a local `name` in any namespace, several times as fast as the path ".//{*}name"."""
    tags = dict.fromkeys(map(attrgetter("tag"), root.iter()))
    return [element for tag in tags if tag.rpartition("}")[2] == name for element in root.iter(tag)]


def _check_ends(edges: list[Element]) -> None:
    for edge in edges:
        if not (edge.get("source") and edge.get("target")):
            raise InputError(f"an edge lacks its source or target: {edge.attrib}")
