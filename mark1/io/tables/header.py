"""Detection of the titles, the header and the units above the data in a table of numbers."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from mark1._utils.errors import InputError, format_list
from mark1.io.tables.cells import is_counting, is_missing, is_number, is_numeric, normalize_number
from mark1.io.tables.text import WHITESPACE, WIDE_GAP, is_comment, split_row, trim_cells

CLASS_NAMES = ("label", "labels", "class", "target")
NO_NUMBERS_MESSAGE = "it has no rows of numbers; add some, with , or ; or a tab or spaces between the cells"
_MIN_CERTAIN_SEQUENCE_LENGTH = 9  # a row of so many consecutive integers is not data
_MALFORMED_NUMBER = re.compile(r"\W*+\d[\W\d]*+")  # (0.5), 5%, $3


@dataclass
class Preamble:
    """The rows above the data."""

    header: list[str] | None
    row_count: int
    notes: list[str] = field(default_factory=list)


class HeaderFinder:
    """Classifies the first rows of a table against `sample`, the cells of some of its rows of data by line number."""

    def __init__(self, sample: dict[int, list[str]], separator: str, width: int) -> None:
        self._sample = sample
        self._separator = separator
        self._width = width
        columns = list(zip(*sample.values(), strict=False))[:width]
        self._numeric_columns = [index for index, cells in enumerate(columns) if _is_numeric_column(cells)]
        self._is_space_separated = separator in (WHITESPACE, WIDE_GAP)
        self._text_columns = sorted(set(range(width)).difference(self._numeric_columns))

    def find_preamble(self, records: dict[int, str]) -> Preamble:
        """A row that may be malformed data counts as data, so that reading it reports its line and column."""
        lines = list(records)
        rows = list(records.values())
        cells = []
        for row in rows:
            cells.append(split_row(row, self._separator))
            if has_hash_label(cells[-1], self._width) or (not is_comment(row) and self._is_data(cells[-1])):
                break
            cells[-1] = self._split_names(row)
        else:
            raise InputError(NO_NUMBERS_MESSAGE)
        start = len(cells) - 1
        candidates = [index for index in range(start) if self._is_header(cells[index], rows[index])]
        if not candidates:
            # In links,caps,spam the class column is named after one of its labels.
            candidates = [index for index in range(start) if self._names_numeric_columns(cells[index])][:1]
        if not candidates:
            return self._find_preamble_without_names(lines, rows, cells)
        # Units and group names are fewer, or repeat. Of equal candidates the last is chosen, since titles come first.
        best = max(reversed(candidates), key=lambda index: self._rank_header(cells[index], rows[index]))
        preamble = Preamble(cells[best], start)
        for index in range(best + 1, start):
            if is_comment(rows[index]):
                continue
            if self._resembles_data(cells[index]):
                preamble.row_count = index
                break
            preamble.notes.append(f"skipped line {lines[index]} below the header, which contains no numbers")
        return preamble

    def _find_preamble_without_names(self, lines: list[int], rows: list[str], cells: list[list[str]]) -> Preamble:
        start = len(cells) - 1
        notes: list[str] = []
        for index in range(start):
            if is_comment(rows[index]) or self._is_sentence(cells[index]):
                continue
            is_title = self._is_title(cells[index], lines[index])
            if not is_title and self._resembles_data(cells[index], min_label_length=1):
                return Preamble(None, index, notes)
            if 0 in self._text_columns:  # it may also be a label whose numbers are missing
                notes.append(f"skipped line {lines[index]} ({rows[index][:40]!r}) as a title")
        first = cells[start][: self._width]
        if not self._is_numeric_header(first, lines[start]):
            return Preamble(None, start, notes)
        if all(map(is_number, first)) and len(first) < _MIN_CERTAIN_SEQUENCE_LENGTH:
            notes.append(
                f"read line {lines[start]} ({format_list(first)}) as the header; if it is data, add a header above it"
            )
        return Preamble(first, start + 1, notes)

    def _split_names(self, row: str) -> list[str]:
        """The cells of a row that may be a header, whose spacing may differ from that of the data."""
        separators = [self._separator]
        if is_comment(row):  # numpy.savetxt writes the header as a comment, with any separator
            if self._is_space_separated or not row.lstrip(" #").startswith(self._separator):
                row = row.lstrip().lstrip("#").lstrip()
            separators += [",", WHITESPACE]
        elif self._is_space_separated:
            separators += [WIDE_GAP, WHITESPACE]
        splits = [split_row(row, separator) for separator in separators]
        return next((cells for cells in splits if len(trim_cells(cells)) == self._width), splits[0])

    def _is_data(self, cells: list[str]) -> bool:
        if self._is_sentence(cells):
            return False
        number_count = sum(is_numeric(cells[index]) for index in self._numeric_columns if index < len(cells))
        return 2 * number_count > len(self._numeric_columns)

    def _is_sentence(self, cells: list[str]) -> bool:
        """Whether a row of a space-separated table is a title such as `Lab 1`."""
        return (
            self._is_space_separated
            and 0 < len(cells) != self._width
            and _is_word(cells[0])
            and 0 in self._numeric_columns
        )

    def _omits_index_name(self, cells: list[str]) -> bool:
        """Whether `cells` are one short above a column of row numbers, as R and pandas write a header."""
        first_column = self._get_column(0)[:3]
        has_row_numbers = len(set(first_column)) == 3 and all(map(str.isdecimal, first_column))
        return len(cells) == self._width - 1 and has_row_numbers

    def _is_title(self, cells: list[str], line: int) -> bool:
        """Whether a row is a lone word in a first column of labels, and none of those labels."""
        return len(trim_cells(cells)) == 1 and _is_word(cells[0]) and cells[0] not in self._get_column(0, line)

    def _is_header(self, cells: list[str], row: str) -> bool:
        if sum(map(bool, cells)) <= self._width // 2 and not (self._width == 2 and cells[:1] == [""]):
            return False
        if self._has_class_name(cells) and not is_comment(row):
            return True
        if is_comment(row) and len(cells) != self._width:
            return False
        if self._is_space_separated and len(cells) != self._width and not self._omits_index_name(cells):
            return False
        return not self._resembles_data(cells)

    def _names_numeric_columns(self, cells: list[str]) -> bool:
        """Whether a full row has a different word above each of several columns of numbers."""
        if len(trim_cells(cells)) != self._width:
            return False
        names = {cells[index] for index in self._numeric_columns if _is_word(cells[index])}
        return len(names) == len(self._numeric_columns) > 1

    def _rank_header(self, cells: list[str], row: str) -> tuple[bool, int, bool]:
        names = {cell for cell in cells if not is_missing(cell)}
        name_count = len(names)
        if not cells[0] or self._omits_index_name(cells):
            name_count += 1  # a column of row names has no name
        return not is_comment(row), min(name_count, self._width), self._has_class_name(cells)

    def _has_class_name(self, cells: list[str]) -> bool:
        """Whether a cell names the class column, and is not a label of the rows below, as `target` may be."""
        indices = [index for index, cell in enumerate(cells[: self._width]) if cell.lower() in CLASS_NAMES]
        return any(cells[index] not in self._get_column(index)[1:] for index in indices)

    def _resembles_data(self, cells: list[str], min_label_length: int = 2) -> bool:
        """Whether a row contains a number, only missing values, or a label of the rows below.

        By default a one-letter label does not count, because columns have such names too.
        """
        if any(is_numeric(cell) or _MALFORMED_NUMBER.fullmatch(cell) for cell in cells):
            return True
        values = [cells[index] for index in self._numeric_columns if index < len(cells)]
        if set(cells) <= {"", "-"} and "-" in values:  # a row of units for columns that have none
            return False
        if all(map(is_missing, values)):
            return True
        labels = [index for index in self._text_columns if index < len(cells) and len(cells[index]) >= min_label_length]
        return any(cells[index] in self._get_column(index) for index in labels)

    def _is_numeric_header(self, cells: list[str], line: int) -> bool:
        """Whether a first row that is mostly numbers names the columns, as pandas' 0,1,2 does."""
        numbers = [cell for cell in cells if is_number(cell)]
        values = [float(normalize_number(cell, ".")) for cell in numbers]
        is_ascending = all(after - before >= 1 for before, after in pairwise(values))
        if self._has_class_name(cells) and is_ascending and all(map(str.isdecimal, numbers)):
            return True
        if len(cells) > 2 and self._omits_index_name(cells):
            return cells[0] == "0" and is_counting(cells) and is_counting(self._get_column(0)[:3])
        if len(cells) != self._width or len(numbers) < 2 or not is_ascending or not self._get_rows(line):
            return False
        if is_counting(numbers) and len(numbers) >= _MIN_CERTAIN_SEQUENCE_LENGTH and self._is_only_counting_row(line):
            return True
        if not cells[0] and is_counting(cells[1:]):
            return all(cell.isdecimal() for cell in self._get_column(0, line)) and len(numbers) > 2
        labels = self._get_column(self._width - 1, line)
        if _is_word(cells[-1]) and all(map(is_numeric, labels)):
            return True
        if is_counting(cells):
            has_outlier = any(_is_outlier(cell, self._get_column(index, line)) for index, cell in enumerate(cells))
            if not any(map(is_numeric, labels)) or (has_outlier and len(cells) > 2):
                return True
            is_uncertain = cells[0] == "0" and (len(cells) > 2 or _has_only_fractions(self._get_column(0, line)))
        else:  # years or wavelengths, above a class column that does not repeat its cell
            has_outlier_label = len(set(labels)) > 1 and _is_outlier(cells[-1], labels)
            is_uncertain = has_outlier_label and len(cells) > 2 and all(map(str.isdecimal, numbers))
        if is_uncertain:
            raise InputError(
                f"line {line} ({format_list(cells)}) may be the header or data; "
                "replace it with a row of names, such as x1,x2,class, or add such a row above it"
            )
        return False

    def _is_only_counting_row(self, line: int) -> bool:
        return not any(is_counting([cell for cell in row if is_number(cell)]) for row in self._get_rows(line))

    def _get_rows(self, after_line: int) -> list[list[str]]:
        return [cells for line, cells in self._sample.items() if line > after_line]

    def _get_column(self, index: int, after_line: int = 0) -> list[str]:
        return [cells[index] for cells in self._get_rows(after_line)]


def has_hash_label(cells: list[str], width: int) -> bool:
    """Whether a row that starts like a comment is data with the label #."""
    return cells[:1] == ["#"] and len(trim_cells(cells)) == width and all(map(is_numeric, cells[1:width]))


def _is_numeric_column(cells: tuple[str, ...]) -> bool:
    present = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(map(is_numeric, present)) >= max(1, len(present))


def _is_word(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not is_missing(cell) and not is_numeric(cell)


def _has_only_fractions(cells: list[str]) -> bool:
    return len(cells) >= 4 and all("." in cell or "," in cell for cell in cells)


def _is_outlier(cell: str, column: list[str]) -> bool:
    """Whether a whole number is unlike the rest of its column: fractions, or a few values that repeat."""
    return _has_only_fractions(column) or (cell not in column and 2 * len(set(column)) <= len(column))
