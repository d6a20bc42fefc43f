"""From a text file to rows and cells: records, separators and quotes."""

import csv
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from operator import itemgetter
from pathlib import Path

from mark1._utils.errors import InputError
from mark1._utils.files import check_size
from mark1.io.tables.cells import is_number

MAX_TEXT_BYTES = 1 << 30
SAMPLE_ROWS = 50  # rows that decide the layout
WHITESPACE = " "  # the separator that stands for any run of spaces and tabs
WIDE_GAP = "  "  # the separator of aligned columns whose cells contain single spaces
SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)  # by priority: a comma may be decimal, and a space part of a cell

_CHUNK_CHARACTERS = 1 << 20  # a large file is never in memory twice
_CHUNK_ROWS = 500
_NOT_TEXT_MESSAGE = "not UTF-8 text; save it as UTF-8 (in a spreadsheet, as CSV UTF-8)"
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_SPREADSHEET_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml", "Index/Document.iwa"}
_SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
# An empty row, a horizontal rule or a Markdown code fence.
_NO_CONTENT = re.compile(r'[\s,;"]*+|(?=[\s+|:]*+[-=]{3})[-=+|:\s]*+|```\w*+\s*+')
_OPEN_QUOTE = re.compile(r'(?:^|[,;\t]) *+"(?:[^"]|"")*+$')
_COMMENT = re.compile(r"\s*#+(\s|$)")
_GAP = re.compile(r"\s{2,}|\t")


def check_not_spreadsheet(path: Path) -> None:
    """Raise InputError for a workbook, whatever its suffix. Text that is named .xls passes."""
    with path.open("rb") as file:
        signature = file.read(4)
    is_archive = signature == b"PK\3\4"
    is_workbook = signature == _OLE_SIGNATURE or (is_archive and path.suffix.lower() in _SPREADSHEET_SUFFIXES)
    if is_archive and not is_workbook:
        with suppress(zipfile.BadZipFile, NotImplementedError, ValueError), zipfile.ZipFile(path) as archive:
            is_workbook = not _SPREADSHEET_MEMBERS.isdisjoint(archive.namelist())
    if is_workbook:
        raise InputError(
            "this is a spreadsheet (Excel, OpenDocument or Numbers), not a text table; "
            "export the sheet as CSV (File > Save As > CSV UTF-8) and give that file"
        )


def read_lines(path: Path) -> list[str]:
    """The lines of a text file, without their line terminators."""
    check_size(path, MAX_TEXT_BYTES)
    check_not_spreadsheet(path)
    lines: list[str] = []
    try:
        with path.open(encoding="utf-8-sig") as file:
            while text := file.read(_CHUNK_CHARACTERS) + file.readline():
                if "\0" in text:
                    line_number = len(lines) + text.count("\n", 0, text.index("\0")) + 1
                    raise InputError(f"line {line_number} contains a NUL character, so it is {_NOT_TEXT_MESSAGE}")
                lines += text.removesuffix("\n").split("\n")
    except UnicodeDecodeError:
        raise InputError(_NOT_TEXT_MESSAGE) from None
    return lines


def read_records(path: Path) -> dict[int, str]:
    """The non-empty rows by line number, from 1. A row spans several lines if a quoted cell does."""
    lines = read_lines(path)
    numbered = enumerate(lines, 1)
    if _are_plain(lines):
        return dict(numbered)
    records = {}
    for line_number, line in numbered:
        if '"' in line and line.count('"') % 2 and not is_comment(line) and _OPEN_QUOTE.search(line):
            line = _join_quoted_lines(line_number, line, numbered)
        if not _NO_CONTENT.fullmatch(line):
            records[line_number] = line
    if not records:
        raise InputError("the file is empty")
    return records


def has_any_character(rows: list[str], characters: str) -> bool:
    """Whether any row contains one of `characters`. Searching joined rows is faster than searching each."""
    chunks = ("".join(rows[start : start + _CHUNK_ROWS]) for start in range(0, len(rows), _CHUNK_ROWS))
    return any(character in chunk for chunk in chunks for character in characters)


def is_comment(row: str) -> bool:
    return _COMMENT.match(row) is not None


def detect_separator(rows: list[str]) -> str:
    """The separator of a sample of data rows."""
    rows = [re.sub(r'"[^"]*"', "x", row).strip() for row in rows]
    delimiters = SEPARATORS[:-1]
    common = [delimiter for delimiter in delimiters if 2 * sum(delimiter in row for row in rows) > len(rows)]
    candidates = common or [delimiter for delimiter in delimiters if delimiter in rows[-1]]
    separator = candidates[0] if candidates else WHITESPACE
    if separator == "," and all(map(_has_only_decimal_commas, rows)):
        separator = WHITESPACE
    if separator == "\t":
        tab_counts = {row.count("\t") for row in rows}
        word_counts = {len(row.split()) for row in rows}
        if len(tab_counts) > 1 and len(word_counts) == 1:
            return WHITESPACE  # aligned with a varying number of tabs
    if separator == WHITESPACE and _GAP.search(rows[-1]):
        phrases = [cell for row in rows if _GAP.search(row) for cell in _GAP.split(row) if " " in cell]
        if phrases and not any(is_number(word) for phrase in phrases for word in phrase.split()):
            return WIDE_GAP
    return separator


def split_row(row: str, separator: str) -> list[str]:
    """The cells of a row, without the spaces and quotes around them."""
    if separator == WIDE_GAP:
        row = _GAP.sub("\t", row.strip())
        separator = "\t"
    elif separator == WHITESPACE:
        if '"' not in row:
            return row.split()
        row = row.replace("\t", " ").strip()
    elif separator == "|" and row.startswith("|") and row.rstrip().endswith("|"):
        row = row.strip()[1:-1]
    if '"' not in row:
        return list(map(str.strip, row.split(separator)))
    try:
        cells = next(csv.reader([row], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"not a table ({error}); save it as CSV") from None
    return [cell.strip() for cell in cells]


def trim_cells(cells: list[str]) -> list[str]:
    """Without the empty cells that a spreadsheet adds at the end of a row."""
    length = len(cells)
    while length and not cells[length - 1]:
        length -= 1
    return cells[:length]


def _are_plain(lines: list[str]) -> bool:
    """Whether each line is certainly a whole record. This is several times faster than examining them in turn."""
    ends_in_word = all(lines) and "".join(map(itemgetter(-1), lines)).isalnum()
    return ends_in_word and not has_any_character(lines, '"`')


def _join_quoted_lines(line_number: int, first_line: str, following: Iterator[tuple[int, str]]) -> str:
    lines = [first_line]
    for _, line in islice(following, SAMPLE_ROWS):
        lines.append(line)
        if line.count('"') % 2:
            return "\n".join(lines)
    raise InputError(f'line {line_number}: a quoted cell is not closed; add the closing " or remove the opening one')


def _has_only_decimal_commas(row: str) -> bool:
    """Whether a row is like `0,7 -0,5 cat`, where spaces separate the cells."""
    words = row.split()
    return len(words) > 1 and all(is_number(word) and word.strip(",") == word for word in words if "," in word)
