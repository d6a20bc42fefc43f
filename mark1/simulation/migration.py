"""Upgrading the contents of older machine.npz formats to the current one."""

import string
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np

from mark1._utils.typing import Array

_FORMAT_1_ALPHABETS = {
    "latin": string.ascii_uppercase,
    "greek": "ΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩ",
    "cyrillic": "АБВГДЕЁЖЗИЙКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯ",
    "digits": string.digits,
}


def migrate_format_1(header: dict[str, Any], arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Update `header` in place to format 2, and return the arrays of format 2.

    Format 1 has no record of the training slides and no console drawings.
    """
    header["format"] = 2
    header["log"]["course_checksum"] = None
    header["learned_complete"] = not header["classes"]
    stimuli = header["origin"].get("scenario", {}).get("stimuli", {})
    if isinstance(letters := stimuli.get("letters"), str) and letters.lower() not in ("latin", "greek", "digits"):
        stimuli["letters"] = _list_format_1_letters(letters)
    return {
        **arrays,
        "learned_hashes": np.empty(0, np.uint64),
        "drawing_shades": np.empty((0, header["optics"]["rows"], header["optics"]["columns"]), np.uint8),
        "drawing_classes": np.empty(0, np.int32),
    }


def _list_format_1_letters(text: str) -> list[str]:
    """The classes that `stimuli.letters` denotes in format 1, where any word but four names is its own letters."""
    characters = ""
    for word in text.replace(",", " ").split():
        if len(word) == 3 and word[1] in "-–" and word[0] < word[2]:
            characters += "".join(map(chr, range(ord(word[0]), ord(word[2]) + 1)))
        else:
            characters += _FORMAT_1_ALPHABETS.get(word.lower(), word)
    return list(dict.fromkeys(unicodedata.normalize("NFC", characters)))
