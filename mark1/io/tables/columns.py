"""The roles of a table's columns: row identifiers, labels and one-hot labels."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from mark1._utils.errors import InputError
from mark1.io.tables.cells import MISSING_MARKERS, is_consecutive, is_counting, is_number, is_numeric, normalize_number
from mark1.io.tables.table import Table

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|unnamed: 0(\.\d+)?|rowid)|.*[a-z](Id|ID)")
# An index if no value repeats.
_INDEX_NAME = re.compile(
    r"(.*\W)?(#|№|n°|nº|no|nr)|№ ?п/п|sno|index|idx|row ?(names?|index)|level 0|номер|序号|"
    r"(sample|case|obs|observation|example|instance|record|item|pattern|subject|student|patient|serial)"
    r"(\W(.*\W)?num(ber)?)?"
)
# Also the names of measurements, such as an atomic number, so an index only if its values are consecutive.
_SEQUENCE_NAME = re.compile(r"(.*\W)?num(ber)?|i|row|line|point")
_CLASS_OR_INDEX_NAMES = ("num", "number", "pattern", "subject", "item", "case")
_WIDTH_VARIANTS = re.compile("[\uff00-\uffef]+")
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
_BIT_BY_VALUE = {1.0: True, 0.0: False, -1.0: False}


def fold_text(text: str) -> str:
    """Equal for texts that differ in case, spacing, Unicode normalization, character width or a final period."""
    text = _WIDTH_VARIANTS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), _INVISIBLE.sub("", text))
    folded = unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())
    return re.sub(r"(?<=\w)\.$", "", " ".join(folded.split()))


def is_index_column(table: Table, index: int) -> bool:
    """Whether the header indicates that a column identifies the rows, and its values agree."""
    if not table.header:
        return False
    name = table.header[index]
    words = fold_text(name).replace("_", " ")
    is_id = _ID_NAME.fullmatch(name) is not None
    has_index_name = _INDEX_NAME.fullmatch(words) or (not name and index == 0)
    if not (is_id or has_index_name or _SEQUENCE_NAME.fullmatch(words)):
        return False
    cells = table.get_column(index)
    if len(cells) > 3 and is_counting(cells[:-1]) and not is_number(cells[-1]):
        raise InputError(
            f"{table.describe_cell(-1, index)}: the row has no number, like a row of totals; number or remove it"
        )
    if is_id:
        return True
    if not all(cell.isdecimal() or not is_numeric(cell) for cell in cells):
        return is_counting(cells)
    if not has_index_name and all(map(is_number, cells)):
        return len(cells) > 2 and is_consecutive(cells)
    # Concatenated pandas frames restart their index.
    return len(set(cells)) == len(cells) or (not name and cells[:3] == ["0", "1", "2"])


def may_name_class(name: str) -> bool:
    """Whether a name that `is_index_column` accepts also suits the classes of a table with one row for each."""
    return fold_text(name) in _CLASS_OR_INDEX_NAMES


def read_labels(table: Table, index: int, noun: str, markers: frozenset[str] = MISSING_MARKERS) -> list[str]:
    """A column's cells, unparsed. Raises InputError for the first that is among the missing-value `markers`."""
    cells = table.get_column(index)
    distinct_cells = set(cells)
    if sum(len(cell) == 2 and cell.isupper() for cell in distinct_cells) > 4:
        markers -= {"NA"}  # one of many codes, as among continents or syllables
    if invalid := {cell for cell in distinct_cells if cell in markers or "\n" in cell}:
        row, cell = next((row, cell) for row, cell in enumerate(cells) if cell in invalid)
        location = table.describe_cell(row, index)
        if "\n" in cell:
            raise InputError(f"{location}: the {noun} {cell[:40]!r} contains a line break; remove the line break")
        hint = f", or rename the {noun} if {cell!r} is one" if cell else ""
        description = repr(cell) if cell else "the cell is empty"
        raise InputError(f"{location}: the {noun} is missing ({description}); fill it in or remove the row{hint}")
    return cells


def find_one_hot_columns(table: Table, columns: Sequence[int]) -> list[int]:
    """The fewest leading `columns` in which every row has exactly one 1, and otherwise 0 or −1; or none."""
    column_count = 0
    for row in range(len(table.rows)):
        cells = table.get_cells(row)
        nonzero = (position for position, index in enumerate(columns) if _parse_bit(cells[index]) is not False)
        one_position = next(nonzero, None)
        if one_position is None or not _parse_bit(cells[columns[one_position]]):
            return []
        column_count = max(column_count, one_position + 1)
    leading = list(columns[:column_count])
    return leading if column_count > 1 and decode_one_hot(table, leading) else []


def decode_one_hot(table: Table, columns: Sequence[int]) -> list[int] | None:
    """Each row's position of the 1 among `columns`, or None unless they are one-hot."""
    positions = []
    for row in range(len(table.rows)):
        cells = table.get_cells(row)
        bits = [_parse_bit(cells[index]) for index in columns]
        if None in bits or bits.count(True) != 1:
            return None
        positions.append(bits.index(True))
    return positions


def name_one_hot_classes(table: Table, columns: Sequence[int]) -> list[str]:
    """The class of each one-hot column: its name without a shared prefix such as `label_`, or else its position."""
    header = table.header or [""] * table.width
    names = [header[index] for index in columns]
    # Names such as V257 only continue the numbering of the other columns.
    is_numbering = len({get_name_stem(name) for name in header if name}) == 1
    if is_numbering or len(set(names) - {""}) < len(names):
        return [str(position) for position in range(len(names))]
    prefix = re.match(r".*[_ .=]|\D+(?=\d+$)|", names[0])
    suffixes = [name.removeprefix(prefix[0]) for name in names if prefix and name.startswith(prefix[0])]
    return suffixes if len(suffixes) == len(names) and all(suffixes) else names


def get_name_stem(name: str) -> str:
    """Equal for column names that differ only in their numbers."""
    return re.sub(r"\d+", "0", name)


@lru_cache(maxsize=64)
def _parse_bit(cell: str) -> bool | None:
    return _BIT_BY_VALUE.get(float(normalize_number(cell, "."))) if is_numeric(cell) else None
