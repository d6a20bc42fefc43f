"""The content of one cell of a table: a number in some locale's notation, a missing value or text."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

# What R, pandas, databases and spreadsheets write. Case matters, because "na" and "None" are plausible classes.
MISSING_MARKERS = frozenset(
    {"", "NA", "N/A", "n/a", "N.A.", "n.a.", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "\\N"}
    | {"#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
# Missing values in a column of numbers, but possible labels of characters.
MISSING_SYMBOLS = frozenset({"?", "-", "--", "–", "—", "."})

_NUMBER = re.compile(r"[-+−]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_GROUPED_NUMBER = re.compile(
    r"[-+−]?[1-9][0-9]{0,2}(?P<group>[.,'’ \u00a0\u2009\u202f])[0-9]{3}((?P=group)[0-9]{3})*"
    r"((?!(?P=group))(?P<decimal>[.,])[0-9]+)?"
)
_AMBIGUOUS_NUMBER = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_BOOLEANS = {"true": "1", "false": "0"}
_OTHER_MARK = {".": ",", ",": "."}


def is_number(cell: str) -> bool:
    """Whether `cell` is a number without thousands separators, with a decimal point or comma."""
    return _NUMBER.fullmatch(cell) is not None


@lru_cache(maxsize=1024)
def is_numeric(cell: str) -> bool:
    """Whether `normalize_number` accepts `cell`."""
    return is_number(cell) or _GROUPED_NUMBER.fullmatch(cell) is not None or cell.lower() in _BOOLEANS


def is_missing(cell: str) -> bool:
    return cell in MISSING_MARKERS or cell in MISSING_SYMBOLS


def is_ambiguous(cell: str) -> bool:
    """Whether the mark in `cell` may be decimal or separate thousands, as in 1.200 and 1,200."""
    return _AMBIGUOUS_NUMBER.fullmatch(cell) is not None


def find_decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that the unambiguous numbers among `cells` imply."""
    marks: set[str | None] = set()
    for cell in cells:
        if is_ambiguous(cell):
            continue
        if grouped := _GROUPED_NUMBER.fullmatch(cell):
            marks.add(grouped["decimal"] or _OTHER_MARK.get(grouped["group"]))
        elif is_number(cell):
            marks.update(mark for mark in ".," if mark in cell)
    return {mark for mark in marks if mark}


def normalize_number(cell: str, decimal_mark: str) -> str:
    """A numeric cell in the notation of `float`. `decimal_mark` only decides an ambiguous one."""
    if (grouped := _GROUPED_NUMBER.fullmatch(cell)) and not (is_ambiguous(cell) and decimal_mark in cell):
        cell = cell.replace(grouped["group"], "")
    return _BOOLEANS.get(cell.lower(), cell).replace(",", ".").replace("−", "-")


def is_consecutive(cells: Iterable[str]) -> bool:
    """Whether numeric `cells`, in some order, ascend in steps of 1."""
    numbers = sorted(float(normalize_number(cell, ".")) for cell in cells)
    return all(after - before == 1 for before, after in pairwise(numbers))


def is_counting(cells: Sequence[str]) -> bool:
    """Whether `cells` are 0, 1, 2, ... or 1, 2, 3, ..."""
    return bool(cells) and (_is_counting_from(cells, 0) or _is_counting_from(cells, 1))


def _is_counting_from(cells: Sequence[str], start: int) -> bool:
    return all(
        is_number(cell) and float(normalize_number(cell, ".")) == expected for expected, cell in enumerate(cells, start)
    )


def escape_formula(text: str) -> str:
    """Prefix an apostrophe to a CSV cell that a spreadsheet would evaluate as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not is_number(text) else text
