"""The graph attributes of a fitted board: its response code, its optics, and the hashes of its slides."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.machine import codes
from mark1.machine.slide_record import SlideRecord
from mark1.stimuli.optics import Optics
from mark1.stimuli.slides import Label, Slides, normalize_label

# A larger set is recorded by its lowest hashes, which are a uniform sample of it. Boards of format 1 record 1,024.
_MAX_HASHES = 2**18
_SAMPLE_SIZES = (1024, _MAX_HASHES)


def build_fitting_attributes(record: SlideRecord, optics: Optics | None = None) -> dict[str, str]:
    """Return the graph attributes of a board that has learned from the slides in `record`, through `optics`."""
    attributes = {"optics": optics.model_dump_json()} if optics else {}
    attributes["fitted_on"] = " ".join(f"{value:x}" for value in record.hashes[:_MAX_HASHES].tolist())
    return attributes


@lru_cache(2)
def parse_fitted_slides(fitted_on: str) -> SlideRecord:
    try:
        hashes = np.array([int(value, 16) for value in fitted_on.split()], np.uint64)
    except (ValueError, OverflowError):
        raise InputError(
            "the board's 'fitted_on' is damaged: it must be 64-bit hexadecimal numbers; fit it again"
        ) from None
    return SlideRecord((hashes,), complete=len(hashes) not in _SAMPLE_SIZES)


def get_fitted_on(board: Board) -> str:
    return board.fitting.get("fitted_on", "")


def list_avoidable_hashes(fitted_on: str) -> Array:
    """Return the hashes that a holdout may exclude. Excluding a sample would bias the estimated overlap."""
    fitted = parse_fitted_slides(fitted_on)
    return fitted.hashes if fitted.complete else fitted.hashes[:0]


def estimate_fitted_share(fitted: SlideRecord, slides: Slides) -> float:
    """Return the fraction of `slides` that a board was fitted on, which is exact if its record is complete."""
    if not len(fitted.hashes):
        return 0
    hashes: Array = slides.hashes if fitted.complete else slides.hashes[slides.hashes <= fitted.hashes[-1]]
    return float(fitted.contains_hashes(hashes).mean()) if len(hashes) else 0


def get_board_code(board: Board, classes: Sequence[Label]) -> codes.Code | None:
    """Return the board's own code, if it was fitted to these classes and lamps."""
    words = _parse_json_attribute(board, "code")
    if not words or set(map(normalize_label, words)) != set(map(normalize_label, classes)):
        return None
    if any(len(str(word)) != board.r_units for word in words.values()):
        return None
    with prefix_errors("the board's code"):
        return codes.parse_code(tuple(classes), board.r_units, {label: str(word) for label, word in words.items()})


def get_board_optics(board: Board) -> Optics | None:
    settings = _parse_json_attribute(board, "optics")
    if not settings:
        return None
    with prefix_errors("the board's optics"):
        return Optics.from_mapping(settings | {"rows": board.rows, "columns": board.columns})


def check_unseen(board: Board, slides: Slides) -> None:
    """Raise `InputError` if the board was fitted on more than half of the test `slides`."""
    # A board with `fitted_on` alone, such as a recycled one, was not optimised for its slides; its scores get a note.
    fitted_on = get_fitted_on(board) if "optics" in board.fitting else ""
    if estimate_fitted_share(parse_fitted_slides(fitted_on), slides) > 0.5:
        raise InputError("the board was fitted on these slides, so they cannot test it; test on others")


def _parse_json_attribute(board: Board, name: str) -> dict[str, Any]:
    try:
        return dict(json.loads(board.fitting.get(name, "{}")))
    except (TypeError, ValueError):
        raise InputError(
            f"the board's {name!r} is damaged: it must be a JSON object; fit it again, or remove that attribute"
        ) from None
