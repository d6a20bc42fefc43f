"""Labelled points with exact decimal coordinates, from a text table or from Python."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import compress, product
from operator import attrgetter
from typing import NamedTuple, Self

from mark1._utils.errors import InputError, format_list, prefix_errors
from mark1._utils.files import AnyPath, as_path, check_size
from mark1.io.tables.cells import MISSING_MARKERS, MISSING_SYMBOLS, is_number
from mark1.io.tables.columns import decode_one_hot, name_one_hot_classes, read_labels
from mark1.io.tables.table import Table, read_table
from mark1.textbook.column_roles import ColumnNames, assign_roles
from mark1.textbook.decimals import DecimalLike, parse_decimal
from mark1.textbook.labels import get_sort_key, unify_spellings
from mark1.textbook.points import DecimalPoints, LazyPoints, ScaledPoints, convert_points, read_points, scale_decimals

Points = Iterable[Iterable[DecimalLike]]

_MAX_FILE_BYTES = 8 << 20


class BuiltInTable(NamedTuple):
    description: str
    points: Sequence[Sequence[float]]
    labels: Sequence[int]


_TWO_BITS = list(product((0, 1), repeat=2))
_FOUR_BITS = list(product((0, 1), repeat=4))
BUILT_IN_TABLES = {
    "and": BuiltInTable("Both of two bits are 1.", _TWO_BITS, [0, 0, 0, 1]),
    "or": BuiltInTable("Either of two bits is 1.", _TWO_BITS, [0, 1, 1, 1]),
    "xor": BuiltInTable("Two bits differ, which no single neuron can learn.", _TWO_BITS, [0, 1, 1, 0]),
    "parity": BuiltInTable("An odd number of four bits are 1.", _FOUR_BITS, [sum(bits) % 2 for bits in _FOUR_BITS]),
    "lecture": BuiltInTable(
        "Four points to work by hand.", [(0.7, -0.5), (-0.5, -0.2), (0.8, 0.6), (-0.1, 0.3)], [0, 0, 1, 1]
    ),
}


@dataclass(frozen=True, repr=False, eq=False)
class Examples:
    """Points and their classes, as `read_examples` returns them.

    Attributes
    ----------
    points : list of list of Decimal
        The input values of each example, exactly as written.
    labels : list of str
        The class of each example, with one spelling for each class.
    classes : list of str
        The distinct labels: numbers by value, then words alphabetically.
    inputs : list of str
        The names of the input columns.
    output : str
        The name of the class column.

    Examples
    --------
    >>> from mark1.textbook import read_examples
    >>> (examples,) = read_examples("xor")
    >>> examples.labels, examples.classes
    (['0', '1', '1', '0'], ['0', '1'])
    """

    _points: DecimalPoints | LazyPoints
    labels: list[str]
    inputs: list[str]
    output: str

    @classmethod
    def from_points(cls, points: Points, classes: Iterable[object]) -> Self:
        try:
            converted = convert_points(points)
        except TypeError:
            raise InputError(f"points must be a list of points, as in [[0, 0], [0, 1]], got {points!r:.60}") from None
        try:
            labels = unify_spellings(classes)
        except TypeError:
            raise InputError(f"classes must be a list with one class for each point, got {classes!r:.60}") from None
        rows = converted.scaled.integers if isinstance(converted, LazyPoints) else converted
        if not len(rows):
            raise InputError("points must have at least one point, got none")
        input_counts = sorted({len(row) for row in rows})
        if len(input_counts) > 1 or input_counts == [0]:
            raise InputError(
                f"points must all have the same number of inputs, at least 1, got {format_list(input_counts)}"
            )
        if len(labels) != len(rows):
            raise InputError(f"classes must have one class for each of the {len(rows):,} points, got {len(labels):,}")
        return cls(converted, labels, _make_input_names(len(rows[0])), "class")

    @cached_property
    def points(self) -> DecimalPoints:
        return self._points.parse_decimals() if isinstance(self._points, LazyPoints) else self._points

    def scale_points(self) -> ScaledPoints:
        return self._points.scaled if isinstance(self._points, LazyPoints) else scale_decimals(self._points)

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.labels), key=get_sort_key)

    def select_rows(self, mask: Iterable[object]) -> Self:
        flags = list(mask)
        return replace(self, _points=list(compress(self.points, flags)), labels=list(compress(self.labels, flags)))

    def __eq__(self, other: object) -> bool:
        get_fields = attrgetter("labels", "inputs", "output", "points")
        return isinstance(other, Examples) and get_fields(self) == get_fields(other)

    __hash__ = None  # type: ignore[assignment]  # the fields are lists

    def __repr__(self) -> str:
        return f"<Examples: {len(self.labels):,} of {format_list(self.inputs)} → {self.output}>"


ExampleSource = AnyPath | Examples | Points


def load_examples(source: ExampleSource, classes: Iterable[object] | None = None) -> Examples:
    """Convert a file, a built-in name, or points with their `classes`. `Examples` are returned unchanged."""
    if not isinstance(source, Examples | str | os.PathLike):
        return Examples.from_points(source, classes)  # type: ignore[arg-type]  # None raises InputError
    if classes is not None:
        raise InputError(f"classes applies only to a list of points, but the source {source!r:.60} has its own classes")
    return source if isinstance(source, Examples) else read_examples(source)[0]


def read_examples(source: AnyPath, outputs: ColumnNames = (), inputs: ColumnNames = ()) -> list[Examples]:
    """Read labelled points from a text table.

    Parameters
    ----------
    source : str or path
        A CSV file or other text table of up to 8 MB, or "and", "or", "xor", "parity" or "lecture".
    outputs : str or sequence of str, optional
        The class columns, by name or by number from 1. By default the column named `class`, `label` or `target`, or
        else the last.
    inputs : str or sequence of str, optional
        The input columns, by name or by number from 1. By default all the others, except identifiers, notes and empty
        columns, which an `InputWarning` lists.

    Returns
    -------
    list of Examples
        One for each output, all with the same points.

    Raises
    ------
    InputError
        If the file cannot be read, a cell is missing or not a number, or a column is unknown or ambiguous.

    Examples
    --------
    >>> from mark1.textbook import read_examples
    >>> read_examples("parity", inputs=["x1", "x3"])
    [<Examples: 16 of x1, x3 → class>]
    """
    with prefix_errors(source):
        table = _load_table(source)
        roles = assign_roles(table, outputs, inputs)
        points = read_points(table, roles.inputs)
        input_names = [_get_column_name(table, index) or f"x{index + 1}" for index in roles.inputs]
        examples = [
            Examples(points, _read_classes(table, columns), input_names, _get_output_name(table, columns))
            for columns in roles.outputs
        ]
    for note in roles.notes:
        table.emit_warning(note)
    return examples


def _load_table(source: AnyPath) -> Table:
    if isinstance(source, str) and source.lower() in BUILT_IN_TABLES:
        _, points, labels = BUILT_IN_TABLES[source.lower()]
        rows = [",".join(map(str, [*point, label])) for point, label in zip(points, labels, strict=True)]
        header = [*_make_input_names(len(points[0])), "class"]
        line_numbers = list(range(2, len(rows) + 2))
        return Table(source, header, rows, line_numbers, ",", len(header))
    path = as_path(source)
    if not path.exists():
        raise InputError(f"no such file; give a CSV file's path or one of {', '.join(BUILT_IN_TABLES)}")
    check_size(path, _MAX_FILE_BYTES)
    return read_table(path).cache_columns()


def _make_input_names(count: int) -> list[str]:
    return [f"x{index + 1}" for index in range(count)]


def _get_column_name(table: Table, index: int) -> str:
    return " ".join(table.header[index].split()) if table.header else ""


def _get_output_name(table: Table, columns: list[int]) -> str:
    if len(columns) > 1:
        return f"columns {columns[0] + 1} to {columns[-1] + 1}"
    return _get_column_name(table, columns[0]) or f"column {columns[0] + 1}"


def _read_classes(table: Table, columns: list[int]) -> list[str]:
    if len(columns) > 1:
        names = name_one_hot_classes(table, columns)
        return unify_spellings(names[index] for index in decode_one_hot(table, columns) or [])
    distinct_cells = list(dict.fromkeys(table.get_column(columns[0])))
    # A dash is a class when it is one of two, or the opposite of +.
    missing_symbols = {"?"} if "+" in distinct_cells or len(distinct_cells) <= 2 else MISSING_SYMBOLS
    cells = read_labels(table, columns[0], "class", MISSING_MARKERS | missing_symbols)
    spellings = dict(zip(distinct_cells, unify_spellings(distinct_cells), strict=True))
    labels_by_value: dict[Decimal, str] = {}
    for label in filter(is_number, dict.fromkeys(spellings.values())):
        first = labels_by_value.setdefault(parse_decimal(label), label)
        if first != label:
            table.emit_warning(f"{first!r} and {label!r} are two classes; if they are one, spell them alike")
            break
    return list(cells if list(spellings.values()) == distinct_cells else map(spellings.__getitem__, cells))
