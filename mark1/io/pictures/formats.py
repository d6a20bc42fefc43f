"""Detection of the format of a data file from its name and its first bytes."""

import re
import zlib
from contextlib import suppress
from typing import Literal

from mark1.io.pictures.idx import GZIP_SIGNATURE, is_idx

Format = Literal["idx", "npz", "mat", "table", "drawings"]
HEAD_BYTES = 1 << 18  # enough for a header and several rows of the usual tables
_SAMPLE_LINE_COUNT = 200
_FORMAT_BY_SUFFIX: dict[str, Format] = {"npz": "npz", "mat": "mat"}
TABLE_SUFFIXES = frozenset({"csv", "tsv", "tab", "xlsx", "xlsm", "xlsb", "xls", "ods", "numbers"})
_DRAWING_SUFFIXES = frozenset({"txt", "text", ""})
_TEXT_SUFFIXES = frozenset({"data", "dat", "tra", "tes", "train", "test", "asc", "prn"})
_NUMBER = re.compile(r"[-+−]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_DRAWING_ROW = re.compile(r"\s*[#.…][#.…\s]*")


def get_suffix(name: str) -> str:
    """The lower-case suffix of a path with / between its components, without the dot."""
    stem, _, suffix = name.rpartition("/")[2].rpartition(".")
    return suffix.lower() if stem else ""


def decompress_head(head: bytes) -> bytes:
    """The start of a file's content, given the start of the file, which may be gzipped."""
    if head.startswith(GZIP_SIGNATURE):
        with suppress(zlib.error):
            return zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(head, HEAD_BYTES)
    return head


def detect_format(name: str, head: bytes) -> Format | None:
    """The format that a file's content clearly has, or None for a README and the like. `head` is decompressed."""
    if not head:
        return None
    if is_idx(head):
        return "idx"
    if head.startswith(b"MATLAB ") and b"MAT-file" in head[:20]:
        return "mat"
    suffix = _get_content_suffix(name)
    if suffix in _FORMAT_BY_SUFFIX:
        return _FORMAT_BY_SUFFIX[suffix]
    if b"\0" in head:
        return None
    lines = _split_lines(head)
    table_row_count = sum(_is_table_row(line, minimum_count=4) for line in lines)  # the pixels of a 2×2 picture
    drawing_row_count = sum(_DRAWING_ROW.fullmatch(line) is not None for line in lines)
    if 2 * drawing_row_count >= len(lines) > 0:
        return "drawings"
    return "table" if 4 * table_row_count >= len(lines) > 0 else None


def choose_format(name: str, head: bytes) -> Format | None:
    """The format to read a file as. If its content is unclear, that is the one whose reader can report the error."""
    suffix = _get_content_suffix(name)
    if suffix in TABLE_SUFFIXES:
        return "table"
    if detected := detect_format(name, head) or _FORMAT_BY_SUFFIX.get(suffix):
        return detected
    if "ubyte" in name or suffix == "idx":
        return "idx"
    if suffix in _DRAWING_SUFFIXES:
        lines = _split_lines(head)
        row_count = sum(_is_table_row(line, minimum_count=2) or len(re.findall("[,;\t]", line)) > 3 for line in lines)
        return "table" if 2 * row_count > len(lines) else "drawings"
    return "table" if suffix in _TEXT_SUFFIXES else None


def _get_content_suffix(name: str) -> str:
    return get_suffix(name.lower().removesuffix(".gz"))


def _split_lines(head: bytes) -> list[str]:
    return [line for line in head.decode("utf-8-sig", "replace").splitlines() if line.strip()][:_SAMPLE_LINE_COUNT]


def _is_table_row(line: str, minimum_count: int) -> bool:
    """Whether a line starts with mostly numbers, and at least `minimum_count` of them."""
    cells = re.findall(r'[^\s,;|"]+', line[:1000])[:20]
    number_count = sum(_NUMBER.fullmatch(cell) is not None for cell in cells)
    return number_count >= minimum_count and 3 * number_count >= 2 * len(cells)
