"""Parsing the transcription of a sheet."""

import unicodedata
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.files import check_size
from mark1.io.tables.text import read_lines

MAX_TRANSCRIPTION_BYTES = 1 << 20
_LETTER_SIZED_PUNCTUATION = frozenset("#%&@§")
_QUOTE_SUBSTITUTES = frozenset("`´ʼ")


@dataclass(frozen=True)
class TranscribedLine:
    number: int  # in the file, from 1
    words: tuple[tuple[str, ...], ...]  # the characters of each word, from left to right

    @property
    def characters(self) -> list[str]:
        return [character for word in self.words for character in word]


def is_punctuation(character: str) -> bool:
    """Whether `character` is a mark that yields no slide."""
    if character[0] in _LETTER_SIZED_PUNCTUATION:
        return False
    return unicodedata.category(character[0]).startswith("P") or character[0] in _QUOTE_SUBSTITUTES


def read_transcription(path: Path) -> list[TranscribedLine]:
    """The lines that contain more than spaces and punctuation."""
    with prefix_errors(path):
        check_size(path, MAX_TRANSCRIPTION_BYTES)
        texts = read_lines(path)
        if texts and texts[0].startswith("{\\rtf"):
            raise InputError("this is rich text (RTF); save it as plain text")
        lines = [TranscribedLine(number, _split_words(text)) for number, text in enumerate(texts, 1)]
        lines = [line for line in lines if not all(map(is_punctuation, line.characters))]
        if not lines:
            raise InputError("the transcription is empty; type the sheet's text, one line for each line of writing")
    return lines


def _split_words(text: str) -> tuple[tuple[str, ...], ...]:
    words = [_split_characters(word) for word in unicodedata.normalize("NFC", text).split()]
    words = [word for word in words if word]
    if any(_is_right_to_left(character) for word in words for character in word):
        words = [_reverse_word(word) for word in reversed(words)]
    return tuple(map(tuple, words))


def _split_characters(word: str) -> list[str]:
    """Each base character with its combining marks. Control and zero-width characters are dropped."""
    characters: list[str] = []
    for code_point in word:
        category = unicodedata.category(code_point)
        if category.startswith("M") and characters:
            characters[-1] += code_point
        elif category not in ("Cc", "Cf"):
            characters.append(code_point)
    return characters


def _is_right_to_left(character: str) -> bool:
    return unicodedata.bidirectional(character[0]) in ("R", "AL")


def _reverse_word(word: list[str]) -> list[str]:
    """The visual order of a word in a right-to-left line, where numbers still run from left to right."""
    runs = groupby(word, lambda character: _is_right_to_left(character) or is_punctuation(character))
    ordered_runs = [list(run)[::-1] if is_reversed else list(run) for is_reversed, run in runs]
    return [character for run in reversed(ordered_runs) for character in run]
