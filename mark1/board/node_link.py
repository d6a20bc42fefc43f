"""Boards as networkx's node-link JSON."""

import json
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

from mark1._utils.errors import InputError
from mark1.board.column import Attributes, Column, Encoder, encode_attributes
from mark1.board.table import GraphTable, build_table, check_unique_nodes, encode_ends

_encode_json = json.JSONEncoder(allow_nan=False).encode


def read_node_link(path: Path) -> GraphTable:
    document = json.loads(path.read_bytes())
    # The key is "edges" since networkx 3.6, and "links" before.
    if not (isinstance(document, dict) and "nodes" in document and len(document.keys() & {"edges", "links"}) == 1):
        raise InputError('not a board in node-link JSON, which is one object with "graph", "nodes" and "edges"')
    if document.get("directed") is False:
        raise InputError('"directed" must be true, got false; cords have a direction')
    nodes = _list_objects(document["nodes"], ("id",), "a node")
    edges = _list_objects(document["edges" if "edges" in document else "links"], ("source", "target"), "an edge")
    names = _pop_values(nodes, "id")
    check_unique_nodes(names)
    encoder = Encoder()
    end_indices = encode_ends(_pop_values(edges, "source"), _pop_values(edges, "target"), encoder)
    _pop_values(edges, "key")  # an edge that was copied in a text editor repeats its key
    ends = Column(list(encoder.indices), end_indices)
    return build_table(dict(document.get("graph", {})), names, encode_attributes(nodes), ends, encode_attributes(edges))


def encode_node_link(table: GraphTable) -> Iterator[str]:
    """Yield JSON with a line for each node and edge."""
    node_keys, edge_keys = (set[str]().union(*column.values) for column in (table.nodes, table.edges))
    reserved_keys = (node_keys & {"id"}) | (edge_keys & {"source", "target", "key"})
    if reserved_keys:
        raise InputError(f"node-link JSON reserves the attribute {min(reserved_keys)!r}; rename it, or write .csv")
    yield f'{{"directed": true, "multigraph": true, "graph": {_encode_json(table.attributes)},\n"nodes": [\n'
    nodes = zip(table.names, _format_members(table.nodes).to_list(), strict=True)
    yield ",\n".join([f'{{{members}"id": "{name}"}}' for name, members in nodes])
    yield '\n],\n"edges": ['
    for chunk_index, edges in enumerate(table.iterate_edges(_format_members(table.edges))):
        lines = [
            f'{{{members}"source": "{source}", "target": "{target}", "key": {index}}}'
            for index, source, target, members in edges
        ]
        yield (",\n" if chunk_index else "\n") + ",\n".join(lines)
    yield "\n]}\n"


def _format_members(column: Column[Attributes]) -> Column[str]:
    """Return each row's JSON without its braces, and with a comma unless it is empty."""
    texts = _encode_json(column.values)[2:-2].split("}, {")  # one call is three times as fast
    if len(texts) != len(column.values):  # a value contains the separator
        texts = [_encode_json(attributes)[1:-1] for attributes in column.values]
    return Column([text and f"{text}, " for text in texts], column.indices)


def _list_objects(items: Any, required_keys: tuple[str, ...], description: str) -> list[Attributes]:
    objects = [item if type(item) is dict else dict(item) for item in items]
    if not all(all(map(dict.__contains__, objects, repeat(key))) for key in required_keys):
        item, key = next((item, key) for item in objects for key in required_keys if key not in item)
        raise InputError(f"{description} lacks its {key!r}: {item!r:.80}")
    return objects


def _pop_values(objects: list[Attributes], key: str) -> list[Any]:
    return [item.pop(key, None) for item in objects]
