"""Heuristics that select the input columns and the class columns of a table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mark1._utils.errors import InputError, format_list, suggest_name
from mark1.io.tables.cells import is_consecutive, is_counting, is_missing, is_numeric
from mark1.io.tables.columns import (
    decode_one_hot,
    find_one_hot_columns,
    fold_text,
    get_name_stem,
    is_index_column,
    may_name_class,
)
from mark1.io.tables.header import CLASS_NAMES
from mark1.io.tables.table import Table

ColumnNames = str | Sequence[str]

_CLASS_NAME = re.compile(rf"({'|'.join(CLASS_NAMES)}|classes|output|klasse|classe|clase|класс?)([ _]?(id|name|label))?")
_CLASS_PREFIX = re.compile(r"(class|label|target|output|out|y)(?=$|[\W\d_])")
_NOTE_NAME = re.compile(r"(remark|note|comment|description)s?")
_VARIABLE_NAME = re.compile(r"[a-z]|.*\d")
_COUNTER_NAME = re.compile(r"|n|k|.*id")  # an index only if its values are consecutive
_MIN_COUNTED_ROWS = 4  # fewer rows may hold 1, 2, 3 by chance


@dataclass(frozen=True)
class ColumnRoles:
    inputs: list[int]
    outputs: list[list[int]]  # for each output its column, or its one-hot columns
    notes: list[str]  # messages that explain the selection to the user


def assign_roles(table: Table, outputs: ColumnNames, inputs: ColumnNames) -> ColumnRoles:
    """Select the columns that `outputs` and `inputs` name, with defaults for whichever is empty."""
    names = [fold_text(name) for name in table.header or [""] * table.width]
    columns = table.list_columns()
    input_columns = _find_columns(table, names, inputs)
    output_groups = [[index] for index in _find_columns(table, names, outputs)]
    notes: list[str] = []
    if not output_groups:
        output_groups = [_choose_class_columns(table, names, columns, input_columns, notes)]
    class_columns = [index for group in output_groups for index in group]
    if not input_columns:
        input_columns = _choose_input_columns(table, names, columns, class_columns, notes)
    if not input_columns or set(input_columns) & set(class_columns):
        details = f" ({'; '.join(notes)})" if notes else ""
        raise InputError(
            "the table must have input columns and a separate class column, "
            f"separated by commas, semicolons, tabs or spaces{details}"
        )
    for index in input_columns:
        if _is_text(columns[index]):
            raise InputError(
                f"{table.describe_column(index)} holds no numbers; "
                "if it is the class, name it with --output, or else choose the inputs with --input"
            )
    return ColumnRoles(input_columns, output_groups, notes)


def _find_columns(table: Table, names: list[str], requested: ColumnNames) -> list[int]:
    numbers = [str(index + 1) for index in range(table.width)]
    indices = []
    for name in map(str, [requested] if isinstance(requested, str) else requested):
        key = fold_text(name)
        if key and names.count(key) > 1:
            raise InputError(f"several columns are named {name!r}; give its number, from 1")
        if key not in numbers and not (key and key in names):
            hint = suggest_name(name, table.header) if table.header else f"with no header, give 1 to {table.width}"
            raise InputError(f"there is no column {name!r}; {hint}")
        indices.append(names.index(key) if key in names else numbers.index(key))
    return list(dict.fromkeys(indices))


def _choose_class_columns(
    table: Table, names: list[str], columns: list[Sequence[str]], inputs: list[int], notes: list[str]
) -> list[int]:
    last = table.width - 1
    while last and (
        _is_remark(names[last], columns[last]) or _is_trailing_index(table, last, names[last], columns[last])
    ):
        last -= 1
    named = [index for index, name in enumerate(names) if _CLASS_NAME.fullmatch(name)]
    if not named and {"y", "x0"} <= set(map(get_name_stem, names)):
        named = [names.index("y")]  # beside x1, y is not a coordinate
    if last in named:
        return [last]
    named = [index for index in named if index not in inputs and _may_hold_classes(names[index], columns[index])]
    # In class,age,survived the class may be an input.
    is_last_binary = len(set(columns[last])) == 2 and len(table.rows) > 2
    is_last_candidate = not _VARIABLE_NAME.fullmatch(names[last]) and (is_last_binary or _is_text(columns[last]))
    candidates = [*named, last] if named and is_last_candidate and last not in inputs else named
    if len(candidates) > 1:
        raise InputError(
            f"{format_list(map(table.describe_column, candidates))} may each be the class; name one with --output"
        )
    if not named and last and 0 not in inputs and _is_class_first(columns[0], columns[last]):
        named = [0]
    if named:
        notes.append(f"{table.describe_column(named[0])} is the class; --output chooses another")
        return named
    one_hot_columns = sorted(find_one_hot_columns(table, range(last, 0, -1)))
    if (
        one_hot_columns
        and set(one_hot_columns).isdisjoint(inputs)
        and _is_one_hot_class(table, names, columns, one_hot_columns)
    ):
        notes.append(
            f"read columns {one_hot_columns[0] + 1} to {last + 1} as one-hot classes; --output chooses one column"
        )
        return one_hot_columns
    return [last]


def _is_class_first(first: Sequence[str], last: Sequence[str]) -> bool:
    """Whether the first column holds a few repeated labels and the last a measurement, as in UCI's wine.data."""
    values = set(last)
    if not all(map(is_numeric, values)) or is_consecutive(values):
        return False
    labels = set(first)
    if not 1 < len(labels) <= len(first) // 2:
        return False
    if _is_text(first):
        return len(values) > len(last) // 2
    return len(labels) <= 10 and all(map(str.isdecimal, labels)) and len(values) > max(20, len(last) // 10)


def _is_one_hot_class(table: Table, names: list[str], columns: list[Sequence[str]], one_hot_columns: list[int]) -> bool:
    """Whether one-hot columns are the class, rather than inputs that complement it by chance."""
    if all(_CLASS_PREFIX.match(names[index]) for index in one_hot_columns):
        return True
    # pandas.get_dummies writes species_benign and species_malignant.
    prefixes = {names[index].rpartition("_")[0] for index in one_hot_columns}
    if len(prefixes) == 1 and not names[0].startswith(prefixes.pop()):
        return True
    class_count = len(set(decode_one_hot(table, one_hot_columns) or []))
    if len(table.rows) < 2 * class_count or 2 * class_count <= len(one_hot_columns):
        return False
    is_truth_table = len(table.rows) <= 16 and all(len(set(cells)) <= 2 for cells in columns)
    return class_count > 2 or not (table.header or is_truth_table)


def _choose_input_columns(
    table: Table, names: list[str], columns: list[Sequence[str]], classes: list[int], notes: list[str]
) -> list[int]:
    prefixes = {match[0] for index in classes if (match := _CLASS_PREFIX.match(names[index]))}
    reasons = {}
    for index in sorted(set(range(table.width)).difference(classes)):
        prefix = _CLASS_PREFIX.match(names[index])
        has_class_name = _CLASS_NAME.fullmatch(names[index]) or (prefix and prefix[0] in prefixes)
        if not any(columns[index]):
            reasons[index] = "is empty"
        elif has_class_name and _may_hold_classes(names[index], columns[index]):
            reasons[index] = "holds classes"
        elif _is_annotation(names[index], columns[index]):
            reasons[index] = "holds names or notes"
    inputs = sorted(set(range(table.width)).difference(classes, reasons))
    for index in list(inputs):
        # The only input is never an index, whatever its values, unless it is named as one.
        if len(inputs) == 1 and names[index] not in ("id", "index"):
            break
        is_counter = index == 0 and len(table.rows) >= _MIN_COUNTED_ROWS and is_counting(columns[index])
        if is_index_column(table, index) or (is_counter and _COUNTER_NAME.fullmatch(names[index])):
            reasons[index] = "identifies the rows"
            inputs.remove(index)
        elif is_counter and not _VARIABLE_NAME.fullmatch(names[index]):
            notes.append(f"{table.describe_column(index)} counts the rows but is an input; --input chooses the inputs")
    if reasons:
        skipped = format_list(f"{table.describe_column(index)}, which {reasons[index]}" for index in sorted(reasons))
        notes.append(f"skipped {skipped}; --input chooses the inputs")
    return inputs


def _may_hold_classes(name: str, cells: Sequence[str]) -> bool:
    """A column named `target` or `output` may be a measurement, whose values seldom repeat."""
    return name in ("class", "label") or _is_text(cells) or len(set(cells)) <= max(2, len(cells) // 2)


def _is_trailing_index(table: Table, index: int, name: str, cells: Sequence[str]) -> bool:
    """A last column may be the class if it is named `pattern`, or is an id whose values repeat, such as species_id."""
    return len(set(cells)) == len(cells) > 2 and not may_name_class(name) and is_index_column(table, index)


def _is_remark(name: str, cells: Sequence[str]) -> bool:
    """A column named `note` may hold grades or musical notes, which fill it and repeat."""
    if not _NOTE_NAME.fullmatch(name) or all(map(is_numeric, cells)):
        return False
    return name != "note" or any(map(is_missing, cells)) or not 1 < len(set(cells)) <= len(cells) // 2


def _is_text(cells: Sequence[str]) -> bool:
    """Whether no cell is a number, even one with a unit or a currency sign."""
    return any(cells) and not any(is_numeric(cell) or re.match(r"\W*\d", cell) for cell in cells)


def _is_annotation(name: str, cells: Sequence[str]) -> bool:
    """Whether a text column can be skipped. Categories are inputs that the user must encode."""
    if _is_remark(name, cells):
        return True
    if not _is_text(cells) or all(map(is_missing, cells)):
        return False
    return len(set(cells)) == 1 or len(set(cells)) == len(cells) >= _MIN_COUNTED_ROWS
