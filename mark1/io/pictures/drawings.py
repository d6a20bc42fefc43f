"""Text drawings: rows of # (ink) and . (background) under a label line."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from mark1._utils.errors import InputError, prefix_errors
from mark1.io.pictures.datasets import ArrayImageDataset, check_picture_count, check_picture_size, check_unpacked_size
from mark1.io.tables.text import read_lines

_FORMAT_HINT = "put each label on a line of its own, with rows of # and . under it"
_DRAWING_ROW = re.compile(r"[#. \t-\r\x1c-\x1f]+")  # marks and the ASCII characters that satisfy str.isspace
_BRIGHTNESS_BY_BYTE = bytes(255 if byte == ord("#") else 0 for byte in range(256))


@dataclass
class _Drawing:
    """Consecutive rows of a file, which are ASCII."""

    label: str
    label_line: int | None  # None if it shares the label of the drawing before it
    first_line: int
    rows: list[str] = field(default_factory=list)

    @property
    def end_line(self) -> int:
        """The number of the line after the last row."""
        return self.first_line + len(self.rows)


def read_drawings(path: Path) -> ArrayImageDataset:
    """The drawings of a text file, padded on the right and at the bottom to one size."""
    with prefix_errors(path):
        parsed = _parse_drawings(read_lines(path))
        check_picture_count(len(parsed))
        _check_spurious_labels(parsed)
        labels = _resolve_labels(parsed)
        drawings = [_remove_spacing(drawing.rows) for drawing in parsed]
        height = max(map(len, drawings))
        width = max(map(len, chain.from_iterable(drawings)))
        if height == 1 and len(set(labels)) < len(labels):
            raise InputError("every drawing is one row high; remove the empty lines between the rows of a drawing")
        check_picture_size(height, width)
        check_unpacked_size(len(drawings) * height * width)
    images = np.zeros((len(drawings), height, width), np.uint8)
    for image, rows in zip(images, drawings, strict=True):
        pixels = "".join([row.ljust(width) for row in rows]).encode().translate(_BRIGHTNESS_BY_BYTE)
        image[: len(rows)] = np.frombuffer(pixels, np.uint8).reshape(-1, width)
    return ArrayImageDataset(images, labels, is_text_drawing=True)


def _parse_drawings(lines: list[str]) -> list[_Drawing]:
    """The drawings of a file. A label made of # and . is still the first row of its drawing."""
    drawings: list[_Drawing] = []
    label = ""
    label_line: int | None = None  # of a label that has no drawing yet
    is_in_drawing = False
    next_label_note = ""
    for line_number, line in enumerate(lines, 1):
        row = _normalize_row(line)
        if not row:
            is_in_drawing = False
        elif _DRAWING_ROW.fullmatch(row):
            if not is_in_drawing:
                drawings.append(_Drawing(label, label_line, line_number))
            drawings[-1].rows.append(row)
            label_line = None
            is_in_drawing = True
        elif _is_malformed_row(row, drawings[-1].rows[-1] if is_in_drawing else ""):
            raise InputError(
                f"line {line_number}: {row.strip()[:40]!r} is neither a label nor a row of a drawing; {_FORMAT_HINT}"
            )
        elif label_line:
            next_label_note = f" (line {line_number}, {row.strip()[:40]!r}, is another label)"
            break
        else:
            label = unicodedata.normalize("NFC", _strip_invisible(line).strip())
            label_line = line_number
            is_in_drawing = False
    if label_line:
        raise InputError(
            f"line {label_line}: {label[:40]!r} has no drawing under it{next_label_note}; "
            f"remove any title or note, and {_FORMAT_HINT}"
        )
    return drawings


def _normalize_row(line: str) -> str:
    if line.isascii():
        return line.expandtabs().rstrip()
    # Word processors replace three dots with an ellipsis, and some spaces with no-break spaces.
    return _strip_invisible(line.replace("…", "...").replace("\xa0", " ").expandtabs()).rstrip()


def _is_malformed_row(row: str, previous_row: str) -> bool:
    """Whether a line with other characters than marks is mostly marks, or has one and the width of `previous_row`."""
    mark_count = row.count("#") + row.count(".")
    other_count = len("".join(row.split())) - mark_count
    return mark_count > max(other_count, 1) or (mark_count > 0 and len(row) == len(previous_row) > 2)


def _strip_invisible(line: str) -> str:
    """Without zero-width spaces from web pages, and the byte-order marks of concatenated files."""
    return line.replace("\u200b", "").replace("\ufeff", "")


def _check_spurious_labels(drawings: list[_Drawing]) -> None:
    """Reject a label directly under a row if it is more likely a typing error that splits one drawing in two."""
    heights = Counter(len(drawing.rows) for drawing in drawings)
    labelled = [(above, below) for above, below in pairwise(drawings) if below.label_line]
    attached = [(above, below) for above, below in labelled if below.label_line == above.end_line]
    uses_empty_lines = len(attached) < len(labelled)
    for above, below in attached:
        part_heights = (len(above.rows), len(below.rows))
        other_heights = heights - Counter(part_heights)
        usual_height = max(other_heights, key=lambda height: (other_heights[height], height), default=0)
        if uses_empty_lines:
            is_spurious = min(part_heights) < usual_height or below.first_line > above.end_line + 1
        else:
            # The spurious line was either inserted or substituted for a row.
            if other_heights:
                is_one_drawing = usual_height - sum(part_heights) in (0, 1)
            else:
                is_one_drawing = min(part_heights) == 1 < max(part_heights)
            is_spurious = is_one_drawing and len(above.rows[-1]) == len(below.rows[0])
        if is_spurious:
            raise InputError(
                f"line {below.label_line}: {below.label[:40]!r} interrupts the drawing that starts on line "
                f"{above.first_line}; remove it or, if it is a label, put an empty line above it"
            )


def _resolve_labels(drawings: list[_Drawing]) -> list[str]:
    """The label of each drawing. A first row that is a label, # or ., is removed from its drawing."""
    labels: list[str] = []
    previous_rows: list[str] = []
    for drawing in drawings:
        if drawing.label_line:
            labels.append(drawing.label)
        elif _starts_with_label(drawing, previous_rows):
            labels.append(drawing.rows.pop(0).strip())
            drawing.first_line += 1
        elif labels:
            labels.append(labels[-1])
        else:
            raise InputError(f"line {drawing.first_line}: this drawing has no label; {_FORMAT_HINT}")
        _check_inner_rows(drawing)
        previous_rows = drawing.rows
    return labels


def _starts_with_label(drawing: _Drawing, previous_rows: list[str]) -> bool:
    """Whether the first line of a drawing with no other label is its label. Raises if it could be a row too."""
    first, *rest = drawing.rows
    if previous_rows[:1] == [first] or (rest and len(first) >= len(rest[0])):
        return False
    is_single_mark = len(first.strip()) == 1 and not any(len(first) > _get_indent(row) + 1 for row in rest)
    if _is_padded(rest):
        # With the size of the drawing before it, the first row may only lack its trailing dots.
        has_previous_size = len(previous_rows) == len(drawing.rows) and len(previous_rows[-1]) == len(rest[0])
        if is_single_mark and not has_previous_size:
            return True
        if has_previous_size and not is_single_mark:
            return False
    elif not is_single_mark or (not previous_rows and not rest):
        return False
    elif not previous_rows:
        return first.strip() == "." or _get_indent(rest[0]) > 0
    raise _build_ambiguity_error(drawing.first_line, first)


def _check_inner_rows(drawing: _Drawing) -> None:
    """Reject a single mark between two padded blocks of rows: it may be a label with no empty line above it."""
    rows = drawing.rows
    index = next((index for index, row in enumerate(rows) if len(row) != len(rows[0])), 0)
    if index > 1 and len(rows[index].strip()) == 1 and _is_padded(rows[:index]) and _is_padded(rows[index + 1 :][:2]):
        raise _build_ambiguity_error(drawing.first_line + index, rows[index])


def _is_padded(rows: list[str]) -> bool:
    """Whether there are several rows, which dots fill to one width."""
    return len(rows) > 1 and len(set(map(len, rows))) == 1 and any("." in row for row in rows)


def _build_ambiguity_error(line_number: int, row: str) -> InputError:
    return InputError(
        f"line {line_number}: {row.strip()[:40]!r} could be a label or a row of a drawing; if it is a row, fill it "
        "with . to the drawing's width, and if it is a label, spell it in letters, such as 'hash' or 'dot'"
    )


def _get_indent(row: str) -> int:
    return len(row) - len(row.lstrip())


def _remove_spacing(rows: list[str]) -> list[str]:
    """Rows without their common indent, and without spaces that only separate the marks."""
    indent = min(map(_get_indent, rows))
    rows = [row[indent:] for row in rows]
    is_spaced = any("." in row for row in rows) and not any(row[1::2].strip() for row in rows)
    return [row[::2] for row in rows] if is_spaced else rows
