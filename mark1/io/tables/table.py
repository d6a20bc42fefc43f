"""Text tables in any common layout. Callers name the file in errors, with `prefix_errors`."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from mark1._utils.errors import InputError, InputWarning
from mark1.io.tables.cells import (
    find_decimal_marks,
    is_ambiguous,
    is_counting,
    is_missing,
    is_numeric,
    normalize_number,
)
from mark1.io.tables.header import NO_NUMBERS_MESSAGE, HeaderFinder, has_hash_label
from mark1.io.tables.text import (
    SAMPLE_ROWS,
    WHITESPACE,
    detect_separator,
    has_any_character,
    is_comment,
    read_records,
    split_row,
    trim_cells,
)

_DELIMITERS = ("\t", ";", ",")
_MAX_SINGLY_SPLIT_COLUMNS = 2  # so that time stays linear in the width
_PLAIN_SEPARATORS = (*_DELIMITERS, WHITESPACE)  # those that str.split and numpy.loadtxt handle
_SUMMARY_WORDS = ("total", "totals", "grand total", "sum", "mean", "average")
_VALUE = re.compile(r"[0-9]|\b(true|false)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """Rows of `width` cells. They stay unsplit, because a set of pictures has tens of millions of cells."""

    name: str
    header: list[str] | None
    rows: list[str]
    lines: list[int]  # each row's line in the file, from 1
    separator: str
    width: int
    is_rectangular: bool = False  # whether every row is known to have `width` − 1 separators, and no quotes
    column_cache: dict[int, list[str]] | None = None  # by index

    def cache_columns(self) -> Self:
        """The table that keeps the columns that it has split, for one that is small and read several times."""
        return replace(self, column_cache={})

    def get_cells(self, row: int) -> list[str]:
        return split_row(self.rows[row], self.separator)[: self.width]

    def get_column(self, index: int) -> list[str]:
        """A column's cells, without the spaces and quotes around them."""
        cache = self.column_cache
        if cache is None:
            return self._split_column(index)
        if index not in cache and len(cache) < _MAX_SINGLY_SPLIT_COLUMNS:
            cache[index] = self._split_column(index)
        elif index not in cache:
            cache.update(enumerate(map(list, zip(*map(self.get_cells, range(len(self.rows))), strict=True))))
        return cache[index]

    def list_columns(self) -> list[Sequence[str]]:
        """Every column, split only if more than its first cells are read."""
        first_rows = map(self.get_cells, range(min(len(self.rows), SAMPLE_ROWS)))
        return [_LazyColumn(self, index, cells) for index, cells in enumerate(zip(*first_rows, strict=True))]

    def _split_column(self, index: int) -> list[str]:
        if self.is_rectangular and index == self.width - 1:
            return [row.rpartition(self.separator)[2].strip() for row in self.rows]
        is_plain = self.separator in _PLAIN_SEPARATORS
        delimiter = self._get_delimiter()
        return [
            row.split(delimiter, index + 1)[index].strip()
            if is_plain and '"' not in row
            else split_row(row, self.separator)[index]
            for row in self.rows
        ]

    def describe_column(self, index: int) -> str:
        name = self.header[index] if self.header else ""
        return f"column {name!r}" if name else f"column {index + 1}"

    def describe_cell(self, row: int, index: int) -> str:
        return f"line {self.lines[row]}, {self.describe_column(index)}"

    def emit_warning(self, message: str) -> None:
        warnings.warn(f"{self.name}: {message}", InputWarning, stacklevel=2)

    def sample_rows(self, count: int) -> Self:
        """About `count` evenly spaced rows, or all."""
        step = max(1, len(self.rows) // count)
        return replace(self, rows=self.rows[::step], lines=self.lines[::step], column_cache=None)

    def parse_numbers(self, columns: Sequence[int], dtype: DTypeLike = np.float64) -> NDArray[Any]:
        """(rows, columns) finite numbers. Raises InputError for the first cell that is not one."""
        values = self.load_plain_numbers(columns, dtype)
        if values is not None:
            return values
        values = np.empty((len(self.rows), len(columns)), dtype)
        normalized = self.normalize_numbers(columns, float(np.finfo(values.dtype).max))
        numbers = {cell: float(text) for cell, text in normalized.items()}
        for row in range(len(self.rows)):
            cells = self.get_cells(row)
            values[row] = [numbers[cells[index]] for index in columns]
        return values

    def normalize_numbers(self, columns: Sequence[int], maximum: float = np.inf) -> dict[str, str]:
        """Each distinct cell of `columns` in the notation of `float`, with every digit kept."""
        positions: dict[str, tuple[int, int]] = {}
        for row in range(len(self.rows)):
            cells = self.get_cells(row)
            for index in columns:
                if (cell := cells[index]) in positions:
                    continue
                positions[cell] = row, index
                if not is_numeric(cell):
                    problem = f"{cell[:40]!r} is not a number" if cell else "the cell is empty"
                    hint = "fill it in or remove the row" if is_missing(cell) else "give a plain one, such as 0 or 0.5"
                    raise InputError(f"{self.describe_cell(row, index)}: {problem}; {hint}")
        decimal_mark = self._choose_decimal_mark(positions)
        normalized = {cell: normalize_number(cell, decimal_mark) for cell in positions}
        for cell, text in normalized.items():
            if abs(float(text)) > maximum:
                location = self.describe_cell(*positions[cell])
                raise InputError(f"{location}: a number must be within ±{maximum:.3g}, got {cell[:40]}; rescale it")
        return normalized

    def _choose_decimal_mark(self, positions: dict[str, tuple[int, int]]) -> str:
        """The mark that decides 1.200 and 1,200: the one that the other numbers use, or else the separator's."""
        ambiguous = list(filter(is_ambiguous, positions))
        marks = find_decimal_marks(positions) if ambiguous else {"."}
        if len(marks) == 1:
            return marks.pop()
        default_mark = "," if self.separator == ";" else "."
        # Beside 900 in the same column, 1.200 may well be 1200.
        has_hundreds = {
            index: any(re.fullmatch(r"[-+−]?[1-9][0-9]{2}", cell) for cell in self.get_column(index))
            for index in {positions[cell][1] for cell in ambiguous}
        }
        for cell in ambiguous:
            if marks or default_mark not in cell or has_hundreds[positions[cell][1]]:
                raise InputError(
                    f"{self.describe_cell(*positions[cell])}: the {'comma' if ',' in cell else 'point'} in {cell} may "
                    f"mark decimals or thousands; write {normalize_number(cell, ' ')} or {cell}0"
                )
        return default_mark

    def load_plain_numbers(self, columns: Sequence[int], dtype: DTypeLike) -> NDArray[Any] | None:
        """As `parse_numbers`, for integers or one evident decimal mark without thousands separators; otherwise None."""
        sample = self.sample_rows(SAMPLE_ROWS)
        sampled = {cells[index] for cells in map(sample.get_cells, range(len(sample.rows))) for index in columns}
        marks = find_decimal_marks(islice((cell for cell in sampled if not cell.isdecimal()), 1000))
        has_decimal_comma = marks == {","} and self.separator != ","
        # Integers parse several times faster.
        parsed_dtypes: list[DTypeLike] = [dtype] if marks else [np.int16, np.int64]
        for parsed_dtype in parsed_dtypes:
            rows = (row.replace(".", "?").replace(",", ".") for row in self.rows) if has_decimal_comma else self.rows
            values = self.load_array(rows, columns, parsed_dtype)
            if values is not None and np.isfinite(values).all():
                return values.astype(dtype, copy=False)
        return None

    def load_array(self, rows: Iterable[str], columns: Sequence[int], dtype: DTypeLike) -> NDArray[Any] | None:
        """The `columns` of `rows`, which have this table's layout, or None if NumPy cannot read them as `dtype`."""
        if self.separator not in _PLAIN_SEPARATORS:
            return None
        if (
            not self.is_rectangular
            and self.separator != WHITESPACE
            and any(' "' in row for row in self.rows if '"' in row)
        ):
            return None  # NumPy would split a quoted cell that follows a space
        # Older NumPy truncates a fraction that is read as an integer, and only warns.
        with (
            suppress(ValueError, DeprecationWarning),
            warnings.catch_warnings(action="error", category=DeprecationWarning),
        ):
            delimiter = self._get_delimiter()
            values = np.loadtxt(
                rows, dtype, comments=None, delimiter=delimiter, usecols=columns, ndmin=2, quotechar='"'
            )
            return values if len(values) == len(self.rows) else None
        return None

    def _get_delimiter(self) -> str | None:
        return None if self.separator == WHITESPACE else self.separator


@dataclass(frozen=True)
class _LazyColumn(Sequence[str]):
    table: Table
    column_index: int
    first_cells: Sequence[str]

    def __len__(self) -> int:
        return len(self.table.rows)

    def __getitem__(self, key: Any) -> Any:
        return self.table.get_column(self.column_index)[key]

    def __iter__(self) -> Iterator[str]:
        if self.column_index in (self.table.column_cache or ()):
            return iter(self.table.get_column(self.column_index))
        other_cells = map(self.__getitem__, [slice(len(self.first_cells), None)])
        return chain(self.first_cells, chain.from_iterable(other_cells))


def read_table(path: Path) -> Table:
    """A table with at least one column of numbers, without its titles, comments and empty rows."""
    records = read_records(path)
    sampled = _sample_records(records)
    last_rows = list(sampled.values())[-SAMPLE_ROWS:]
    separator = detect_separator(last_rows)
    sample = {line: split_row(row, separator) for line, row in sampled.items()}
    sample = {line: cells for line, cells in sample.items() if any(map(is_numeric, cells))} or sample
    # The last of equally common lengths is chosen, since titles come first.
    cell_count = Counter(map(len, reversed(sample.values()))).most_common(1)[0][0]
    sample = {line: cells for line, cells in sample.items() if len(cells) == cell_count}
    width = max(len(trim_cells(cells)) for cells in sample.values())
    preamble = HeaderFinder(sample, separator, width).find_preamble(dict(islice(records.items(), 20 * SAMPLE_ROWS)))
    for line in list(islice(records, preamble.row_count)):
        del records[line]
    if has_any_character(list(records.values()), "#"):
        records = {
            line: row
            for line, row in records.items()
            if not is_comment(row) or has_hash_label(split_row(row, separator), width)
        }
    if not records:
        raise InputError("it has a header but no rows of numbers; add some")
    header_width = len(trim_cells(preamble.header or []))
    if width < header_width <= cell_count:
        width = header_width  # the last columns are named but empty
    rows = list(records.values())
    has_equal_rows = separator in _DELIMITERS and set(map(str.count, rows, repeat(separator))) == {width - 1}
    is_rectangular = has_equal_rows and not has_any_character(rows, '"')
    table = Table(path.name, None, rows, list(records), separator, width, is_rectangular)
    if not is_rectangular:
        _check_row_lengths(table)
    _check_no_summary_row(table)
    if preamble.header:
        table = replace(table, header=_align_header(table, preamble.header))
    for note in preamble.notes:
        table.emit_warning(note)
    return table


def _sample_records(records: dict[int, str]) -> dict[int, str]:
    """Some rows that may be data: the first, the last, and evenly spaced ones."""
    lines = list(records)
    count = SAMPLE_ROWS // 2
    stride = max(1, len(lines) // count)
    sampled_lines = sorted({*lines[:count], *lines[::stride], *lines[-count:]})
    sample = {line: records[line] for line in sampled_lines if _VALUE.search(records[line])}
    if not sample:
        raise InputError(NO_NUMBERS_MESSAGE)
    return {line: row for line, row in sample.items() if not is_comment(row)} or sample


def _align_header(table: Table, cells: list[str]) -> list[str]:
    names = trim_cells(cells)
    if len(names) <= table.width <= len(cells):
        return cells[: table.width]
    if len(names) == table.width - 1:
        # R's write.table and pandas' to_string give the column of row names no header cell.
        first_column = table.get_column(0)
        is_quoted = table.rows[0].startswith('"') and len(set(first_column)) == len(first_column)
        has_split_label = not any(map(is_numeric, table.get_cells(0)[-2:]))
        if is_quoted or (len(first_column) > 2 and is_counting(first_column) and not has_split_label):
            return ["", *names]
    raise InputError(f"the header names {len(names)} columns, but line {table.lines[0]} has {table.width}; match them")


def _check_row_lengths(table: Table) -> None:
    separator, width = table.separator, table.width
    for line, row in zip(table.lines, table.rows, strict=True):
        if separator in _DELIMITERS and '"' not in row and row.count(separator) == width - 1:
            continue
        cells = split_row(row, separator)
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"line {line} has {len(trim_cells(cells))} cells where the others have {width}; "
                "complete or remove it, and put quotes around a cell that contains the separator"
            )


def _check_no_summary_row(table: Table) -> None:
    if len(table.rows) <= 2:
        return
    for cell in table.get_cells(-1):
        if cell.lower().rstrip(":") in _SUMMARY_WORDS and not any(cell in row for row in table.rows[:-1]):
            raise InputError(f"line {table.lines[-1]}: {cell!r} looks like a row of totals, not of data; remove it")
