"""Boards as CSV and TSV tables, with a row for each cord, unit and potentiometer."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice, takewhile, zip_longest
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from mark1._utils.errors import InputError, prefix_errors
from mark1.board.column import Attributes, Column, concatenate_columns, encode_attributes, sort_rows
from mark1.board.edge_values import has_sign, parse_cord
from mark1.board.limits import DEFAULT_SIDE
from mark1.board.node_names import A_KIND, format_node_name, is_node_name, parse_node_name, parse_node_names
from mark1.board.table import GraphTable
from mark1.io.tables.cells import is_number
from mark1.io.tables.text import SAMPLE_ROWS, SEPARATORS, WHITESPACE, is_comment, read_records, split_row

_COLUMNS = ("source", "target", "sign", "threshold", "weight", "delay", "volts", "attributes")
_COLUMN_SYNONYMS = {"from": "source", "to": "target"}
_DIMENSIONS = ("rows", "columns")
_SIGNS = {"+": 1, "excitatory": 1, "-": -1, "−": -1, "–": -1, "inhibitory": -1}
_MAX_CELL_LENGTH = 32_767  # characters; Excel truncates longer cells
_PART_LABEL = re.compile(r"([0-9]{1,9}) of ([0-9]{1,9})")
_DIMENSION_PATTERN = r"(rows|columns)\W+?(-?[0-9][0-9.]*+)"
_SIZE_ROW = re.compile(rf"\W*+(?:{_DIMENSION_PATTERN}\W*+)+", re.IGNORECASE)
_SIZE_IN_TITLE = re.compile(r"\b([0-9]{1,3}) ?[x×] ?([0-9]{1,3})\b")

# The parts of one long graph attribute, keyed by (part number, part count).
_Parts = dict[tuple[int, int], str]


class _RowValues(NamedTuple):
    """What a row states, apart from the names of its nodes."""

    node_attributes: tuple[Attributes, ...]  # of its last node
    edge_index: int | None  # into the attributes of the edges, if the row is an edge


class _NodeIndex(dict[str, tuple[int, str]]):
    """The index and the kind of the node that a cell names. The kind is "" if it is empty, or "?" for other text."""

    def __init__(self) -> None:
        super().__init__({"": (-1, "")})
        self.indices_by_name: dict[str, int] = {}

    def __missing__(self, cell: str) -> tuple[int, str]:
        try:
            name = cell if is_node_name(cell) else _normalize_node_name(cell)
        except InputError:
            return -1, "?"
        node = self[cell] = self.indices_by_name.setdefault(name, len(self.indices_by_name)), name[0]
        return node


class _CordList:
    """The board in the rows that were added so far."""

    def __init__(self, header: list[str], attributes: Attributes) -> None:
        self.header = header
        self.attributes = attributes
        self.parts_by_key: dict[str, _Parts] = {}
        self.node_index = _NodeIndex()
        self.node_attributes: dict[int, Attributes] = {}
        self.edge_attributes: list[Attributes] = []
        self.edges: list[int] = []  # of each: its source, its target and its index in `edge_attributes`

    def add_records(self, records: Iterable[tuple[int, str]], separator: str) -> None:
        """Rows that differ only in the numbers of their nodes are parsed once."""
        source_column, target_column = self.header.index("source"), self.header.index("target")
        min_length = max(source_column, target_column) + 1
        values_by_cells: dict[tuple[str, ...], _RowValues] = {}
        node_index, edges = self.node_index, self.edges
        for line, record in records:
            if "#" in record and is_comment(record):
                continue
            try:
                cells = split_row(record, separator)
                if len(cells) < min_length:
                    cells += [""] * (min_length - len(cells))
                source_cell, target_cell = cells[source_column], cells[target_column]
                source, cells[source_column] = node_index[source_cell]
                target, cells[target_column] = node_index[target_cell]
                if (values := values_by_cells.get(key := tuple(cells))) is None:
                    cells[source_column], cells[target_column] = source_cell, target_cell
                    if (values := self._parse_row(cells)) is None:
                        continue
                    values_by_cells[key] = values
                node_attributes, edge_index = values
                for attributes in node_attributes:
                    self._merge_node(target if target_cell else source, attributes, target_cell or source_cell)
                if edge_index is not None:
                    edges += source, target, edge_index
            except InputError as error:
                raise InputError(f"line {line}: {error}") from None

    def build_table(self) -> GraphTable:
        names = list(self.node_index.indices_by_name)
        nodes = encode_attributes([self.node_attributes.get(node, {}) for node in range(len(names))])
        sources, targets, edge_indices = np.array(self.edges, np.int32).reshape(-1, 3).T
        return GraphTable(self.attributes, names, nodes, sources, targets, Column(self.edge_attributes, edge_indices))

    def _merge_node(self, node: int, attributes: Attributes, cell: str) -> None:
        previous = self.node_attributes.setdefault(node, attributes)
        if previous is not attributes:
            merged = self.node_attributes[node] = previous.copy()
            _merge_attributes(merged, attributes, _normalize_node_name(cell))

    def _parse_row(self, cells: list[str]) -> _RowValues | None:
        """Return the values of a node or an edge. Apply a row about the whole board, and return None."""
        if not (row := _map_cells_to_columns(cells, self.header)):
            return None
        endpoints = [row.pop(column) for column in ("source", "target") if column in row]
        sign = row.pop("sign", "")
        threshold = row.pop("threshold", "")
        json_attributes = _parse_attributes(row.pop("attributes")) if "attributes" in row else {}
        attributes = json_attributes | row  # the remaining columns are user-defined, and become string attributes
        if not endpoints:
            raise InputError("the row has no source or target; complete or remove it")
        keyword = endpoints[0].lower()
        if keyword == "board" and (label := _PART_LABEL.fullmatch(endpoints[-1])):
            _add_parts(self.parts_by_key, label, json_attributes)
        elif keyword == "board" or keyword in _DIMENSIONS:
            expected_endpoint_count = 1 if keyword == "board" else 2
            if sign or threshold or len(endpoints) != expected_endpoint_count:
                raise InputError(
                    "write the retina's size as rows,20 and columns,20, and the board's attributes as JSON"
                )
            if keyword in _DIMENSIONS:
                attributes = {keyword: _parse_integer(endpoints[1], keyword)}
            _merge_attributes(self.attributes, attributes, "the board")
        else:
            return self._parse_node_or_edge(endpoints, sign, threshold, attributes)
        return None

    def _parse_node_or_edge(
        self, endpoints: list[str], sign: str, threshold: str, attributes: Attributes
    ) -> _RowValues:
        nodes = list(map(_normalize_node_name, endpoints))
        target = nodes[-1]
        target_is_a_unit = target[0] == "A"
        if threshold and not target_is_a_unit:
            raise InputError(f"{target} can have no threshold; give it in a row whose target is the A-unit")
        node_attributes = ({"threshold": _parse_integer(threshold, "threshold")},) if threshold else ()
        if len(nodes) == 1:
            if sign:
                raise InputError(f"the cord at {target} has only one end; give its source and its target")
            return _RowValues((*node_attributes, attributes) if attributes else node_attributes, None)
        if target_is_a_unit:
            if sign:
                attributes["sign"] = _parse_sign(sign)
            elif not has_sign(attributes):
                raise InputError("the cord has no sign; give 1 or -1")
            if isinstance(weight := attributes.get("weight"), str) and is_number(weight):
                attributes["weight"] = _parse_integer(weight, "weight")
            parse_cord(attributes, "the cord")  # validates it here, where an error has the line number
        elif sign and _parse_sign(sign) < 0:
            raise InputError(f"an edge to {target} has no sign, got {sign!r}; leave that cell empty")
        self.edge_attributes.append(attributes)
        return _RowValues(node_attributes, len(self.edge_attributes) - 1)


def read_cord_list(path: Path) -> GraphTable:
    """Read a table with any separator."""
    records = read_records(path)
    header_line, separator, header = _find_header(records)
    titles = dict(takewhile(lambda item: item[0] < header_line, records.items()))
    attributes: Attributes = {}
    for line, record in titles.items():
        with prefix_errors(f"line {line}"):
            _read_title(attributes, record, separator)
    cord_list = _CordList(header, attributes)
    cord_list.add_records(islice(records.items(), len(titles), None), separator)
    long_attributes = {key: _join_parts(key, parts) for key, parts in cord_list.parts_by_key.items()}
    _merge_attributes(attributes, long_attributes, "the board")
    if attributes.keys().isdisjoint(_DIMENSIONS):
        _check_default_size(titles)
        attributes.update(rows=DEFAULT_SIDE, columns=DEFAULT_SIDE)
    return cord_list.build_table()


def encode_csv(table: GraphTable) -> Iterator[str]:
    return _encode_table(table, ",")


def encode_tsv(table: GraphTable) -> Iterator[str]:
    return _encode_table(table, "\t")


def _encode_table(table: GraphTable, separator: str) -> Iterator[str]:
    """Yield the graph's attributes, then each node's row followed by those of the edges into it."""
    names = table.names
    is_a_unit = parse_node_names(names)[0] == A_KIND
    is_cord = is_a_unit[table.targets]

    def build_node_row(attributes: Attributes, node: int) -> Attributes:
        return _build_row(names[node], attributes, {"threshold"} if is_a_unit.item(node) else set())

    def build_edge_row(attributes: Attributes, edge: int) -> Attributes:
        column_keys = {"sign", "delay"} if is_cord.item(edge) else {"volts"}
        return _build_row(names[table.sources.item(edge)], attributes, column_keys)

    graph_rows = list(_generate_graph_rows(table.attributes))
    has_row = np.ones(len(names), bool)
    has_row[table.sources] = has_row[table.targets] = False
    has_row |= np.array(list(map(bool, table.nodes.values)))[table.nodes.indices]
    node_rows = table.nodes.map_rows(build_node_row, is_a_unit).select_rows(has_row)
    rows = concatenate_columns(node_rows, table.edges.map_rows(build_edge_row, is_cord))
    optional_columns = sorted(set[str]().union(*rows.values) & {"delay", "volts"})
    columns = ["source", "target", "sign", "threshold", *optional_columns, "attributes"]
    yield from _format_rows([dict(zip(columns, columns, strict=True)), *graph_rows], columns, separator)
    texts = Column(_format_rows(rows.values, columns[2:], separator), rows.indices)

    # A node's row is an edge from a node without a name.
    nodes = np.flatnonzero(has_row)
    sources, targets = np.append(np.full(len(nodes), len(names)), table.sources), np.append(nodes, table.targets)
    lines = replace(table, names=[*names, ""], sources=sources, targets=targets, edges=rows, keys=None)
    order = sort_rows(targets)
    for chunk in lines.select_edges(order).iterate_edges(texts.select_rows(order)):
        yield "".join([f"{source}{separator}{target}{separator}{values}" for _, source, target, values in chunk])


def _format_rows(rows: list[Attributes], columns: list[str], separator: str) -> list[str]:
    lines: list[str] = []
    writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=separator, lineterminator="\n")
    writer.writerows(zip(*([row.get(column) for row in rows] for column in columns), strict=True))
    return lines


def _generate_graph_rows(attributes: Attributes) -> Iterator[Attributes]:
    for key, value in attributes.items():
        if key in _DIMENSIONS:
            yield {"source": key, "target": value}
            continue
        parts = _split_long_text(value)
        for number, part in enumerate(parts, 1):
            label = f"{number} of {len(parts)}" if len(parts) > 1 else ""
            yield {"source": "board", "target": label} | _build_row("board", {key: part}, set())


def _build_row(owner: str, attributes: Attributes, column_keys: set[str]) -> Attributes:
    """Return the cells by column name. Each of `column_keys` has its own column, and other attributes are JSON."""
    if column_keys.issuperset(attributes):
        return attributes
    json_text = json.dumps({key: value for key, value in attributes.items() if key not in column_keys})
    if len(json_text) > _MAX_CELL_LENGTH:
        raise InputError(
            f"the attributes of {owner} must fit a cell of {_MAX_CELL_LENGTH:,} characters, "
            f"got {len(json_text):,}; write .graphml"
        )
    return {key: attributes[key] for key in column_keys if key in attributes} | {"attributes": json_text}


def _split_long_text(value: Any) -> list[Any]:
    """Split a graph attribute into parts whose JSON fits a cell."""
    if not isinstance(value, str):
        return [value]
    max_length = _MAX_CELL_LENGTH - 1000  # the rest is reserved for the key
    json_length = len(json.dumps(value))
    if json_length <= max_length:
        return [value]
    has_escapes = json_length > len(value) + 2
    # JSON takes up to 12 characters to escape one.
    part_length = max_length // 12 if has_escapes else max_length
    return [value[start : start + part_length] for start in range(0, len(value), part_length)]


def _join_parts(key: str, parts: _Parts) -> str:
    """Join parts by their numbers, since a spreadsheet may have sorted the rows."""
    part_count = len(parts)
    if parts.keys() != {(number, part_count) for number in range(1, part_count + 1)}:
        expected_count = max(count for _, count in parts)
        raise InputError(
            f"the board's {key!r} has {part_count} parts, not those from 1 to {expected_count}; restore its rows"
        )
    return "".join(parts[label] for label in sorted(parts))


def _find_header(records: dict[int, str]) -> tuple[int, str, list[str]]:
    """Return the header's line number, separator and column names."""
    for line, record in islice(records.items(), SAMPLE_ROWS):
        text = record.lstrip("# ") if is_comment(record) else record
        for separator in SEPARATORS:
            header = [_normalize_column_name(cell) for cell in split_row(text, separator)]
            # A title such as "Cords from S to A" contains both names, but no "sign" or "weight".
            if {"source", "target"} <= set(header) and (separator != WHITESPACE or {"sign", "weight"} & set(header)):
                duplicates = [name for name in header if name and header.count(name) > 1]
                if duplicates:
                    raise InputError(f"line {line}: the column {duplicates[0]!r} occurs twice; remove one")
                return line, separator, header
    raise InputError("a cord list needs a header; put source,target,sign,threshold above the cords")


def _read_title(attributes: Attributes, record: str, separator: str) -> None:
    """Read the retina's size from a row above the header, and reject any other board data there."""
    if _SIZE_ROW.fullmatch(record):
        for name, cell in re.findall(_DIMENSION_PATTERN, record, re.IGNORECASE):
            dimension = name.lower()
            _merge_attributes(attributes, {dimension: _parse_integer(cell, dimension)}, "the board")
        return
    cells = [cell for cell in split_row(record, separator) if cell]
    if len(cells) < 2:
        return
    is_size_row = cells[0].lower() in _DIMENSIONS and separator != WHITESPACE
    is_attribute_row = cells[0].lower() == "board" and cells[-1].startswith("{")
    if is_size_row or is_attribute_row or is_node_name(cells[0], lenient=True):
        raise InputError(f"{record[:40]!r} is above the header; move it below")


def _check_default_size(titles: dict[int, str]) -> None:
    for line, title in titles.items():
        size = _SIZE_IN_TITLE.search(title)
        if size and any(int(side) != DEFAULT_SIDE for side in size.groups()):
            raise InputError(
                f"line {line} mentions {size[0]}, but no row states the retina's size; "
                f"add two rows such as rows,{size[1]} and columns,{size[2]}"
            )


def _map_cells_to_columns(cells: list[str], header: list[str]) -> dict[str, str]:
    """Return the non-empty cells of a row by column name; none for the header or a repeat of it."""
    if _normalize_column_name(cells[0]) == header[0] and list(map(_normalize_column_name, cells)) == header:
        return {}
    row = {}
    for cell, name in zip_longest(cells, header):
        if cell and not name:
            raise InputError(f"the cell {cell[:40]!r} is in a column without a name; name the column, or remove it")
        if cell:
            row[name] = cell
    return row


@lru_cache(maxsize=4096)
def _normalize_node_name(cell: str) -> str:
    return format_node_name(*parse_node_name(cell, lenient=True))


def _normalize_column_name(cell: str) -> str:
    name = _COLUMN_SYNONYMS.get(cell.lower(), cell.lower())
    return name if name in _COLUMNS else cell


def _add_parts(parts_by_key: dict[str, _Parts], label: re.Match[str], attributes: dict[str, Any]) -> None:
    number, part_count = map(int, label.groups())
    for key, text in attributes.items():
        parts = parts_by_key.setdefault(key, {})
        if parts.setdefault((number, part_count), str(text)) != text:
            raise InputError(f"part {label[0]} of the board's {key!r} must be one string; restore the row")


def _merge_attributes(attributes: dict[str, Any], new_attributes: dict[str, Any], owner: str) -> None:
    """Add `new_attributes`, rejecting a value that contradicts an earlier row."""
    for key, value in new_attributes.items():
        previous = attributes.setdefault(key, value)
        if previous is not value and previous != value:  # NaN is unequal to itself
            raise InputError(f"{owner} has {key} {value!r:.40} here, but {previous!r:.40} above; keep one")


@lru_cache(maxsize=16)
def _parse_sign(cell: str) -> int:
    sign = _parse_integer(cell, "sign") if is_number(cell) else _SIGNS.get(cell.lower())
    if sign not in (1, -1):
        raise InputError(f"sign must be 1 or -1, got {cell[:40]!r}")
    return sign


def _parse_integer(cell: str, name: str) -> int:
    may_be_thousands = cell.endswith((".000", ",000"))
    if is_number(cell) and not may_be_thousands:
        value = float(cell.replace("−", "-").replace(",", "."))
        if value.is_integer():
            return int(value)
    raise InputError(f"{name} must be an integer without separators, such as 1, got {cell[:40]!r}")


def _parse_attributes(cell: str) -> dict[str, Any]:
    try:
        return {**json.loads(cell)}
    except (TypeError, ValueError):
        raise InputError(f'attributes must be a JSON object, such as {{"note": "new"}}, got {cell[:40]!r}') from None
