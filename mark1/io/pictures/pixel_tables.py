"""A text table with one column per pixel, and a label column or one-hot label columns."""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from mark1._utils.errors import InputError, format_list, prefix_errors
from mark1._utils.typing import Array
from mark1.io.pictures.arrays import get_square_side
from mark1.io.pictures.datasets import check_picture_count
from mark1.io.pictures.idx import is_emnist
from mark1.io.tables.cells import is_counting, is_missing, is_number, is_numeric, normalize_number
from mark1.io.tables.columns import (
    decode_one_hot,
    find_one_hot_columns,
    fold_text,
    get_name_stem,
    is_index_column,
    may_name_class,
    name_one_hot_classes,
    read_labels,
)
from mark1.io.tables.header import CLASS_NAMES
from mark1.io.tables.table import Table, read_table
from mark1.io.tables.text import WHITESPACE

_LABEL_NAMES = (*CLASS_NAMES, "category", "letter", "digit", "character", "y")  # by priority
_LABEL_HINT = "add a header row that names it 'label'"
_SHAPE_HINT = "name each pixel by row and column in the header: 1x1, 1x2 and so on"


def read_pixel_table(path: Path) -> tuple[Array, list[str]]:
    """The (n, rows, columns) numbers of a table with any suffix, and its labels."""
    with prefix_errors(path):
        table = read_table(path)
        check_picture_count(len(table.rows))
        names = [name.lower() for name in table.header or [""] * table.width]
        columns = _select_content_columns(table, names)
        if len(columns) < 2:
            raise InputError(
                f"expected a label column and one column per pixel, got {len(columns)} in all; "
                "separate them with , or ; or a tab or spaces"
            )
        label_columns = _find_label_columns(table, names, columns)
        labels = _read_picture_labels(table, label_columns)
        pixels = _select_pixel_columns(names, sorted(set(columns).difference(label_columns)))
        pixel_names = [names[index] for index in pixels]
        named_shape = _parse_named_shape(pixel_names)
        values = table.parse_numbers(pixels, np.float32)
        shape = named_shape or _get_square_shape(pixel_names)
        images = values.reshape(-1, *shape)
    if skipped := sorted(set(range(table.width)).difference(pixels, label_columns)):
        table.emit_warning(f"skipped {format_list(map(table.describe_column, skipped))}: neither a pixel nor the label")
    if is_emnist(path) and not named_shape:
        images = images.swapaxes(1, 2)
    return images, labels


def _select_content_columns(table: Table, names: list[str]) -> list[int]:
    """All columns but those that identify the rows, and empty ones without a name."""
    first_row = table.get_cells(0)
    columns = [index for index, name in enumerate(names) if first_row[index] or name or any(table.get_column(index))]
    # A letter may name a pixel, and a class_id is the label.
    identifiers = [
        index
        for index in columns
        if names[index] == "index" or (_may_name_index(names[index]) and is_index_column(table, index))
    ]
    if get_square_side(len(columns) - len(identifiers)):  # only pixels would remain, so one may be the label
        identifiers = [index for index in identifiers if not _may_contain_labels(names[index], table.get_column(index))]
    columns = [index for index in columns if index not in identifiers]
    if columns[:1] == [0] and not names[0]:
        has_extra_column = not get_square_side(len(columns) - 1)
        if table.header:  # pandas and R write row names under an empty cell
            is_index = is_counting(table.get_column(0)) or (has_extra_column and len(set(names[1:])) > 1)
        else:
            is_index = has_extra_column and len(table.rows) > 2 and is_counting(table.get_column(0))
        return columns[1:] if is_index else columns
    return columns


def _may_name_index(name: str) -> bool:
    return bool(name) and not (len(name) == 1 and name.isalpha()) and not name.startswith(_LABEL_NAMES[:-1])


def _may_contain_labels(name: str, cells: list[str]) -> bool:
    return may_name_class(name) or len(set(cells)) < len(cells)


def _find_label_columns(table: Table, names: list[str], columns: list[int]) -> list[int]:
    """One column of labels, or several one-hot columns."""
    unnumbered = sorted(set(columns).difference(_select_pixel_columns(names, columns)))
    if len(unnumbered) > 1 and decode_one_hot(table, unnumbered):
        return unnumbered
    for name in _LABEL_NAMES:
        if names.count(name) > 1:
            raise InputError(f"{names.count(name)} columns are named {name!r}; keep one")
        if name in names:
            return [names.index(name)]
    ends = [columns[0], columns[-1]]
    candidates = [index for index in ends if _has_text(table.get_column(index))]
    if table.header and len(candidates) != 1:
        pixel_stem = get_name_stem(names[columns[len(columns) // 2]])
        candidates = [index for index in ends if get_name_stem(names[index]) != pixel_stem]
    if len(candidates) == 1:
        return candidates if table.header else [_confirm_label_end(table, columns, candidates[0])]
    blocks = [block for order in (columns[::-1], columns) if (block := _find_one_hot_block(table, order))]
    square_blocks = [block for block in blocks if get_square_side(len(columns) - len(block)) > 1]
    if len(square_blocks) == 1:
        return sorted(square_blocks[0])
    if get_square_side(len(columns)):
        raise InputError(
            f"its {len(columns)} columns make a square picture with no label column; add one, and {_LABEL_HINT}"
        )
    label_ends = _find_non_pixel_ends(table, columns) if not candidates and len(columns) > 2 else ends
    if len(label_ends) == 1 and not any(label_ends[0] in block for block in blocks):
        return label_ends
    problem = f"either the first or the last column could contain the labels; {_LABEL_HINT}"
    if blocks:
        raise InputError(
            f"columns {min(blocks[0]) + 1} to {max(blocks[0]) + 1} look like one-hot labels, and the shape of the "
            f"other {len(columns) - len(blocks[0])} is unknown; {_SHAPE_HINT}. If they are not one-hot, {problem}"
        )
    raise InputError(problem)


def _has_text(cells: list[str]) -> bool:
    return not all(is_numeric(cell) or is_missing(cell) for cell in set(cells))


def _confirm_label_end(table: Table, columns: list[int], text_column: int) -> int:
    """`text_column`, or the other end column if the numeric rows show that its text is a mistyped pixel."""
    rows = [row for row, cell in enumerate(table.get_column(text_column)) if is_numeric(cell)]
    if 2 * len(rows) <= len(table.rows) or len(columns) <= 2:
        return text_column
    numeric = replace(table, rows=[table.rows[row] for row in rows], lines=[table.lines[row] for row in rows])
    label_ends = _find_non_pixel_ends(numeric, columns)
    return label_ends[0] if len(label_ends) == 1 else text_column


def _find_one_hot_block(table: Table, columns: list[int]) -> list[int]:
    """The leading `columns` that are one-hot, with those of absent classes if the rest then make a square."""
    block = find_one_hot_columns(table, columns)
    if not block:
        return []
    padded = columns[: len(columns) - math.isqrt(len(columns) - len(block)) ** 2]
    # Where one label column also leaves a square, blank pixels would pass for absent classes.
    if not get_square_side(len(columns) - 1) and decode_one_hot(table, padded):
        return padded
    return block if len(set(decode_one_hot(table, block) or [])) == len(block) else []


def _find_non_pixel_ends(table: Table, columns: list[int]) -> list[int]:
    """Which end columns cannot be a corner of the pictures."""
    values = table.sample_rows(2000).parse_numbers(columns)
    ends = {columns[0]: values[:, 0], columns[-1]: values[:, -1]}
    ends = {index: end for index, end in ends.items() if (end % 1 == 0).all()}
    pixel_values, counts = np.unique(values[:, 1:-1], return_counts=True)
    if len(pixel_values) <= 2:
        non_binary_ends = [index for index, end in ends.items() if not np.isin(end, pixel_values).all()]
        if non_binary_ends:
            return non_binary_ends
    background_fractions = {index: (end == pixel_values[counts.argmax()]).mean() for index, end in ends.items()}
    if len(ends) == 2 and max(background_fractions.values()) >= 0.95:
        return [index for index, fraction in background_fractions.items() if fraction <= 0.7]
    return list(ends)


def _read_picture_labels(table: Table, columns: list[int]) -> list[str]:
    if len(columns) > 1:
        classes = name_one_hot_classes(table, columns)
        return [classes[position] for position in decode_one_hot(table, columns) or []]
    labels = read_labels(table, columns[0], "label")
    distinct = list(dict.fromkeys(labels))
    if table.separator == WHITESPACE and all(is_number(label) and "." in label for label in distinct):
        # numpy.savetxt and USPS write the class 6 as 6.0000.
        values = {label: float(normalize_number(label, ".")) for label in distinct}
        if all(value.is_integer() for value in values.values()):
            return [str(int(values[label])) for label in labels]
    spellings: dict[str, str] = {}
    for label in distinct:
        first = spellings.setdefault(fold_text(label), label)
        if len(first) > 2 and unicodedata.normalize("NFC", first) != unicodedata.normalize("NFC", label):
            line = table.lines[labels.index(label)]
            table.emit_warning(
                f"line {line}: {label!r} and {first!r} are two classes; if they are one, spell them alike"
            )
    return labels


def _select_pixel_columns(names: list[str], columns: list[int]) -> list[int]:
    """Where the header numbers the pixels, those columns alone and in the order of their numbers."""
    stems = {index: get_name_stem(names[index]) for index in columns}
    stem, count = Counter(stems.values()).most_common(1)[0]
    if count < 4 or 2 * count <= len(columns):
        return columns
    numbered = [index for index in columns if stems[index] == stem]
    return sorted(numbered, key=lambda index: _parse_coordinates(names[index]))


def _parse_coordinates(name: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d{1,9}", name)]


def _parse_named_shape(names: list[str]) -> tuple[int, int] | None:
    coordinates = [_parse_coordinates(name) for name in names]
    if any(len(pair) != 2 for pair in coordinates):
        return None
    rows, columns = (len(set(numbers)) for numbers in zip(*coordinates, strict=True))
    return (rows, columns) if rows * columns == len(names) else None


def _get_square_shape(names: list[str]) -> tuple[int, int]:
    if side := get_square_side(len(names)):
        return side, side
    examples = f" ({format_list(map(repr, names), 3)})" if any(names) else ""
    raise InputError(
        f"{len(names):,} pixel columns{examples} do not make a square; remove any other columns, or {_SHAPE_HINT}"
    )
