"""Writing boards as GraphML and GEXF."""

import io
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, starmap
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.attributes import is_blank
from mark1.board.board import TRAINING_ATTRIBUTES
from mark1.board.column import Attributes, Column, Encoder, find_first_rows, list_value_types
from mark1.board.external_editors import add_attribute_backup
from mark1.board.graph import build_graph
from mark1.board.table import GraphTable

_DECLARATION = "<?xml version='1.0' encoding='utf-8'?>\n"
_STANDARD_ATTRIBUTES = ("rows", "columns", "threshold", "sign", "delay", "volts", *TRAINING_ATTRIBUTES)
# An attribute with several types is declared as the first of them.
_TYPE_NAMES = {str: "string", float: "double", int: "long", bool: "boolean"}
_XML_SPELLINGS = {"True": "true", "False": "false", "inf": "INF", "-inf": "-INF", "nan": "NaN"}
_TEXT_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_ATTRIBUTE_ESCAPES = _TEXT_ESCAPES | {'"': "&quot;", "\n": "&#10;", "\t": "&#9;"}


class _Key(NamedTuple):
    id: str
    type_name: str


def encode_graphml(table: GraphTable) -> Iterator[str]:
    _check_round_trip(table, _generate_graphml, "parse_graphml")
    return _generate_graphml(table)


def encode_gexf(table: GraphTable) -> Iterator[str]:
    if any("key" in attributes for attributes in table.edges.values):  # networkx could not read the file
        raise InputError("GEXF reserves the edge attribute 'key'; rename it, or write .csv")
    has_lists = list in list_value_types(table.nodes.values + table.edges.values)
    generate = _generate_dynamic_gexf if has_lists else _generate_gexf
    _check_round_trip(table, generate, "parse_gexf")
    return generate(table)


def _generate_graphml(table: GraphTable) -> Iterator[str]:
    table = add_attribute_backup(table)
    values_by_owner = {"graph": [table.attributes], "node": table.nodes.values, "edge": table.edges.values}
    keys = {owner: _declare_keys(values, owner[0], "GraphML") for owner, values in values_by_owner.items()}

    def format_data(owner: str, attributes: Attributes) -> str:
        text = ""
        for name, value in attributes.items():
            text += f'<data key="{keys[owner][name].id}">{_format_value(value, _TEXT_ESCAPES)}</data>'
        return text

    yield f'{_DECLARATION}<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for owner, owner_keys in keys.items():
        for name, key in owner_keys.items():
            yield f'<key id="{key.id}" for="{owner}" attr.name="{_format_value(name)}" attr.type="{key.type_name}"/>\n'
    yield f'<graph edgedefault="directed">\n{format_data("graph", table.attributes)}\n'
    nodes = zip(table.names, table.nodes.map_values(partial(format_data, "node")).to_list(), strict=True)
    yield "".join([f'<node id="{name}">{data}</node>\n' for name, data in nodes])
    for edges in table.iterate_edges(table.edges.map_values(partial(format_data, "edge"))):
        lines = [
            f'<edge source="{source}" target="{target}" id="{index}">{data}</edge>\n'
            for index, source, target, data in edges
        ]
        yield "".join(lines)
    yield "</graph>\n</graphml>\n"


def _generate_gexf(table: GraphTable) -> Iterator[str]:
    """GEXF has no graph attributes, so they are stored as JSON in its description."""
    description = _format_value(json.dumps(table.attributes, allow_nan=False), _TEXT_ESCAPES)
    table = add_attribute_backup(table)
    columns = {"node": table.nodes, "edge": table.edges}
    keys = {owner: _declare_keys(column.values, owner[0], "GEXF") for owner, column in columns.items()}

    def format_content(owner: str, attributes: Attributes) -> str:
        """Return an element from its label to its closing tag."""
        label = f' label="{_format_value(attributes["label"])}"' if "label" in attributes else ""
        values = "".join(
            f'<attvalue for="{keys[owner][name].id}" value="{_format_value(value)}"/>'
            for name, value in attributes.items()
            if name != "label"
        )
        return f"{label}><attvalues>{values}</attvalues></{owner}>\n" if values else f"{label}></{owner}>\n"

    yield f'{_DECLARATION}<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">\n'
    yield f'<meta><description>{description}</description></meta>\n<graph defaultedgetype="directed" mode="static">\n'
    for owner, owner_keys in keys.items():
        if declarations := [
            f'<attribute id="{key.id}" title="{_format_value(name)}" type="{key.type_name}"/>\n'
            for name, key in owner_keys.items()
            if name != "label"
        ]:
            yield f'<attributes mode="static" class="{owner}">\n{"".join(declarations)}</attributes>\n'
    yield "<nodes>\n"
    nodes = zip(table.names, table.nodes.map_values(partial(format_content, "node")).to_list(), strict=True)
    lines = [
        f'<node id="{name}" label="{name}"{content}' if content[0] == ">" else f'<node id="{name}"{content}'
        for name, content in nodes
    ]
    yield "".join(lines)
    yield "</nodes>\n<edges>\n"
    for edges in table.iterate_edges(table.edges.map_values(partial(format_content, "edge"))):
        lines = [
            f'<edge source="{source}" target="{target}" id="{index}"{content}'
            for index, source, target, content in edges
        ]
        yield "".join(lines)
    yield "</edges>\n</graph>\n</gexf>\n"


def _generate_dynamic_gexf(table: GraphTable) -> Iterator[str]:
    """networkx writes the lists that GEXF can hold: values with time intervals, `spells` and `parents`."""
    from networkx.readwrite.gexf import GEXFWriter

    from mark1.board.xml_readers import remove_edge_keys

    writer = GEXFWriter(build_graph(replace(add_attribute_backup(table), attributes={}, keys=None)))
    meta = writer.xml.find("meta")
    meta.clear()  # removes the date, so that equal boards give equal files
    ElementTree.SubElement(meta, "description").text = json.dumps(table.attributes, allow_nan=False)
    remove_edge_keys(writer.xml)
    buffer = io.BytesIO()
    writer.write(buffer)
    yield buffer.getvalue().decode()


def _declare_keys(rows: Iterable[Attributes], id_prefix: str, format_name: str) -> dict[str, _Key]:
    types_by_name = defaultdict(set)
    for attributes in rows:
        for name, value in attributes.items():
            if type(value) not in _TYPE_NAMES:
                raise TypeError(f"{format_name} does not support type {type(value)} as data values")
            types_by_name[name].add(type(value))
    for name, types in types_by_name.items():
        if bool in types and len(types) > 1 and str not in types:
            raise InputError(
                f"{format_name} gives an attribute one type, but {name!r} has booleans and numbers; "
                "convert them, or write .csv"
            )
    return {
        name: _Key(f"{id_prefix}{index}", next(text for kind, text in _TYPE_NAMES.items() if kind in types))
        for index, (name, types) in enumerate(types_by_name.items())
    }


def _format_value(value: Any, escapes: dict[str, str] = _ATTRIBUTE_ESCAPES) -> str:
    text = str(value)
    if type(value) is not str:
        text = _XML_SPELLINGS.get(text, text)
    if type(value) is float or text.isalnum():
        return text
    for character, escape in escapes.items():
        text = text.replace(character, escape)
    return text


def _check_round_trip(table: GraphTable, generate: Callable[[GraphTable], Iterator[str]], parser_name: str) -> None:
    """Raise `InputError` if a user-defined attribute would not be read back.

    XML formats reserve some names, give each attribute one type, and cannot hold every character.
    """
    rows = [table.attributes, *table.nodes.values, *table.edges.values]
    if all(starmap(_is_standard, chain.from_iterable(map(dict.items, rows)))):
        return
    from mark1.board import xml_readers  # imports networkx

    sample = table.select_edges(_find_sample_rows(table.edges))
    is_sampled = np.array(["label" in attributes for attributes in table.nodes.values])[table.nodes.indices]
    is_sampled[np.concatenate([_find_sample_rows(table.nodes), sample.sources, sample.targets])] = True
    sample = sample.select_nodes(is_sampled)
    restored = getattr(xml_readers, parser_name)(["".join(generate(sample)).encode()])
    if lost_attributes := _count_user_attributes(sample) - _count_user_attributes(restored):
        owner, key, _ = next(iter(lost_attributes))
        raise InputError(f"this format would change the attribute {key!r} of {owner}; remove it, or write .csv")


def _find_sample_rows(column: Column[Attributes]) -> Array:
    """Return one row for all whose attributes differ only in floats, which every format writes exactly."""
    signatures = (
        repr([key if type(value) is float else (key, value) for key, value in attributes.items()])
        for attributes in column.values
    )
    return find_first_rows(Encoder().encode_keys(signatures)[column.indices])


def _is_standard(key: str, value: object) -> bool:
    return key in _STANDARD_ATTRIBUTES and (value.isprintable() if isinstance(value, str) else type(value) is not list)


def _count_user_attributes(table: GraphTable) -> Counter[tuple[str, str, object]]:
    """Return the multiset of (owner, key, value). Numbers compare by value, and NaN and other types by `repr`."""
    owners = ["the graph", *table.names, *map(table.describe_edge, range(len(table.sources)))]
    rows = [table.attributes, *table.nodes.to_list(), *table.edges.to_list()]
    counts: Counter[tuple[str, str, object]] = Counter()
    for owner, attributes in zip(owners, rows, strict=True):
        for key, value in attributes.items():
            if not _is_standard(key, value):
                is_number = isinstance(value, int | float) and not is_blank(value)
                counts[owner, key, value if is_number else repr(value)] += 1
    return counts
