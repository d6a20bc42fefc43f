"""Round trips through graph editors: igraph and yEd rename the nodes, and Gephi drops the graph's attributes."""

import json
import math
import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from mark1._utils.errors import InputError, InputWarning
from mark1.board.attributes import is_blank
from mark1.board.board import BACKUP_ATTRIBUTE
from mark1.board.column import Attributes, Column, encode_attributes
from mark1.board.node_names import format_node_name, is_node_name
from mark1.board.table import GraphTable, check_unique_nodes

_NAME_ATTRIBUTES = ("id", "name", "_nx_name", "label")
_EDGE_KEY_ATTRIBUTES = ("id", "_nx_multiedge_key")


def add_attribute_backup(table: GraphTable) -> GraphTable:
    """Copy the graph's attributes onto its first node, unless the S-cells imply all of them."""
    side = _infer_side(table)
    if table.attributes == {"rows": side, "columns": side}:
        return table
    values, indices = table.nodes.values, table.nodes.indices.copy()
    first_node = values[indices[0]] | {BACKUP_ATTRIBUTE: json.dumps(table.attributes)}
    indices[0] = len(values)
    return replace(table, nodes=Column([*values, first_node], indices))


def restore_board(table: GraphTable, size_hint: str) -> GraphTable:
    """Restore the node names and graph attributes that an editor moved or dropped.

    `size_hint` tells the user how to state the retina's size in this file format.
    """
    table = _restore_names(table)
    if table.attributes.keys() & {"rows", "columns"}:
        return table
    for attributes in table.nodes.values:
        if BACKUP_ATTRIBUTE in attributes:
            with suppress(TypeError, ValueError):
                return replace(table, attributes={**table.attributes, **json.loads(attributes[BACKUP_ATTRIBUTE])})
    side = _infer_side(table)
    if not side:
        raise InputError(f"the graph has no 'rows' and 'columns', which Gephi drops; {size_hint}")
    message = f"the board states no size, so its {side * side:,} S-cells are read as a {side}×{side} retina"
    warnings.warn(message, InputWarning, stacklevel=2)
    return replace(table, attributes=table.attributes | {"rows": side, "columns": side})


def _restore_names(table: GraphTable) -> GraphTable:
    if all(attributes.keys().isdisjoint(_NAME_ATTRIBUTES) for attributes in table.nodes.values):
        return table
    names, nodes = [], []
    for name, attributes in zip(table.names, table.nodes.to_list(), strict=True):
        keys = [] if is_node_name(name) else [key for key in _NAME_ATTRIBUTES if is_node_name(attributes.get(key))]
        names.append(attributes[keys[0]] if keys else name)
        # igraph gives every node and edge every attribute, and stores the edge ids as an attribute.
        nodes.append(_omit_blank_attributes(attributes, keys[:1]))
    if names == table.names:
        return table
    check_unique_nodes(names)
    edges = table.edges.map_values(lambda attributes: _omit_blank_attributes(attributes, _EDGE_KEY_ATTRIBUTES))
    return replace(table, names=names, nodes=encode_attributes(nodes), edges=edges)


def _omit_blank_attributes(attributes: Attributes, extra_keys: Collection[str]) -> Attributes:
    return {key: value for key, value in attributes.items() if not (is_blank(value) or key in extra_keys)}


def _infer_side(table: GraphTable) -> int:
    """Return the side of the square retina whose S-cells are exactly those of `table`, or 0."""
    cells = {name for name in table.names if name.startswith("S")}  # the names are not validated yet
    side = math.isqrt(len(cells))
    expected_cells = {format_node_name("S", index) for index in range(side * side)}
    return side if cells == expected_cells else 0
