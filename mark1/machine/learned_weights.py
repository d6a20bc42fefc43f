"""A machine's learning as attributes of its board: the volts, and the code, optics and slides behind them."""

import base64
import json
from dataclasses import replace

import numpy as np

from mark1._utils.errors import InputError, prefix_errors
from mark1.board.board import Board
from mark1.machine.codes import Code, parse_code
from mark1.machine.slide_record import SlideRecord
from mark1.machine.state import MachineState
from mark1.stimuli.optics import Optics

_MAX_HASHES = 2**17  # 1.4 MB of text; a larger training set is not listed
_DAMAGED = "the board's {!r} is damaged; take the board from the trained machine again"


def attach_learning(state: MachineState) -> Board:
    """Return the machine's board with its present volts, and its attributes as a trained machine if it has a code."""
    attributes = {}
    if state.code:
        # Pairs, since the keys of a JSON object cannot be integers.
        pairs = zip(state.code.classes, state.code.to_strings().values(), strict=True)
        attributes = {"trained_code": json.dumps(list(pairs)), "trained_optics": state.optics.model_dump_json()}
        record = state.training.learned
        if record.complete and 0 < len(record.hashes) <= _MAX_HASHES:
            attributes["trained_on"] = base64.b64encode(record.hashes.astype("<u8").tobytes()).decode()
    return replace(state.model.board, volts=state.get_volts(), training=attributes)


def parse_trained_code(board: Board) -> Code | None:
    if "trained_code" not in board.training:
        return None
    try:
        words = dict(json.loads(board.training["trained_code"]))
    except (TypeError, ValueError, RecursionError):
        words = {}
    if not words or not all(isinstance(label, int | str) and isinstance(words[label], str) for label in words):
        raise InputError(_DAMAGED.format("trained_code"))
    with prefix_errors("the board's 'trained_code'"):
        return parse_code(tuple(words), board.r_units, {str(label): word for label, word in words.items()})


def parse_trained_optics(board: Board) -> Optics | None:
    if "trained_optics" not in board.training:
        return None
    try:
        settings = dict(json.loads(board.training["trained_optics"]))
        return Optics.from_mapping(settings | {"rows": board.rows, "columns": board.columns})
    except (TypeError, ValueError, RecursionError):
        raise InputError(_DAMAGED.format("trained_optics")) from None


def parse_trained_slides(board: Board) -> SlideRecord:
    """Return the slides that the volts were learned from. Volts that list none may come from any slides."""
    if not board.training.get("trained_on"):
        return SlideRecord(complete=board.volts is None or not board.volts.any())
    try:
        hashes = np.frombuffer(base64.b64decode(board.training["trained_on"], validate=True), "<u8")
    except ValueError:
        raise InputError(_DAMAGED.format("trained_on")) from None
    return SlideRecord((hashes.astype(np.uint64),))
