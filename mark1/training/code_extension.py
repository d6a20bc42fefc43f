"""Adding a class to a machine's response code, without changing the words of the others."""

import numpy as np

from mark1._numba.streams import derive_stream_key, draw_uniforms
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.machine.codes import Code
from mark1.machine.state import MachineState

_MAX_CANDIDATE_WORDS = 4096


def add_class(state: MachineState, label: str, meters: Array | None = None) -> Array:
    """Extend the machine's code with a word for `label`, and return that (R,) word.

    `meters` are the (R,) mean volts on samples of the class. Of equally distinct words, the one that agrees best with
    them is chosen, since it needs the least retraining.
    """
    code = state.code or Code((), np.zeros((0, state.model.board.r_units), bool))
    candidates = _list_free_words(code.lamps, state)
    if not len(candidates):
        raise InputError(
            f"every word of the lamps is taken, so {label!r} cannot be added to the machine's {len(code.classes)} "
            "classes; use a known label, or a machine with more R-units"
        )
    word = candidates[0 if meters is None else (candidates @ meters).argmax()]
    state.set_code(Code((*code.classes, label), np.vstack([code.lamps, word])))
    return word


def _list_free_words(used_words: Array, state: MachineState) -> Array:
    """Return the unused lamps if the (classes, R) `used_words` are one-hot, or else the words farthest from them."""
    lamp_count = used_words.shape[1]
    is_unused = ~used_words.any(axis=0)
    is_one_hot = (used_words.sum(axis=1) == 1).all()
    if state.model.hardware.feedback or (is_one_hot and is_unused.any()):
        return np.eye(lamp_count, dtype=bool)[is_unused]

    candidates = _generate_candidate_words(lamp_count, state.model.seed)
    dot_products = (2.0 * candidates - 1) @ (2.0 * used_words - 1).T
    nearest_distances = ((lamp_count - dot_products) / 2).min(axis=1)
    return candidates[nearest_distances == max(1, nearest_distances.max())]


def _generate_candidate_words(lamp_count: int, seed: int) -> Array:
    """Return (n, `lamp_count`) booleans: every word if there are few, or else a random sample."""
    word_count = 2**lamp_count
    if word_count <= _MAX_CANDIDATE_WORDS:
        bits = (np.arange(word_count)[:, None] >> np.arange(lamp_count)) & 1
        return bits.astype(bool)
    draws = draw_uniforms(derive_stream_key(seed, "new word"), _MAX_CANDIDATE_WORDS * lamp_count)
    return draws.reshape(-1, lamp_count) < 0.5
