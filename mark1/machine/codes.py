"""Response codes: the word of lamps that stands for each class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mark1._utils.errors import InputError, format_list, suggest_name
from mark1._utils.typing import Array
from mark1.stimuli.slides import Label, normalize_label


@dataclass(frozen=True, eq=False)
class Code:
    classes: tuple[Label, ...]
    lamps: Array  # (classes, R) true where the lamp should be lit

    @cached_property
    def choice_labels(self) -> Array:
        """The label of each choice: the classes, followed by None for the undecided choice −1."""
        return np.array([*self.classes, None], object)

    def to_strings(self) -> dict[str, str]:
        """Return each class's word in the form that `parse_code` reads, R0 first."""
        words = ("".join("01"[lit] for lit in word) for word in self.lamps.tolist())
        return dict(zip(map(str, self.classes), words, strict=True))

    def subtract_words(self, first: int, second: int) -> Array:
        """Return the (R,) difference of the words at two indices, with 1 for a lit lamp and −1 for a dark one."""
        return 2 * (self.lamps[first].astype(np.int64) - self.lamps[second])

    def find_indices(self, classes: Sequence[Label]) -> Array:
        return find_class_indices(classes, self.classes)


def find_class_indices(classes: Sequence[Label], trained: Sequence[Label]) -> Array:
    """Return the index in `trained` of each of `classes`. The number 7 and the text "7" are one class."""
    known = {str(label): index for index, label in enumerate(trained)}
    normalized = {normalize_label(label): index for label, index in known.items()}
    indices = [known.get(str(label), normalized.get(normalize_label(label))) for label in classes]
    unknown = [repr(label) for label, index in zip(classes, indices, strict=True) if index is None]
    if unknown:
        raise InputError(
            f"the machine was never trained on {format_list(unknown)}; "
            f"use only its classes: {format_list(map(repr, known), max_items=30)}"
        )
    return np.array(indices, np.int32)


def check_classes(classes: Sequence[Label]) -> None:
    if len(classes) < 2:
        raise InputError(f"every slide is of class {classes[0]!r}; training needs at least two classes")


def check_code_capacity(classes: Sequence[Label], r_units: int) -> None:
    check_classes(classes)
    if len(classes) > 2**r_units:
        raise InputError(
            f"{r_units} lamps can code {2**r_units} classes, not {len(classes)}; "
            f"set machine.r_units to {(len(classes) - 1).bit_length()} or more"
        )


def build_one_lamp_code(classes: tuple[Label, ...], r_units: int) -> Code:
    if len(classes) > r_units:
        raise InputError(
            f"one lamp a class takes {len(classes)} lamps, and the machine has {r_units}; "
            "raise machine.r_units or use the 'fitted' code"
        )
    return Code(classes, np.eye(len(classes), r_units, dtype=bool))


def build_binary_code(classes: tuple[Label, ...], r_units: int) -> Code:
    """Return the code in which the word of class n is n in binary, with R0 as the least significant bit."""
    lamps = [[index >> lamp & 1 for lamp in range(r_units)] for index in range(len(classes))]
    return Code(classes, np.array(lamps, bool))


def parse_code(classes: tuple[Label, ...], r_units: int, words: Mapping[str, str]) -> Code:
    """Validate `words`, which maps each class to a string of 0s and 1s. Lamps past the end of a word stay dark."""
    names = [str(label) for label in classes]
    names_by_label = {normalize_label(name): name for name in names}
    words = {
        key if key in names else names_by_label.get(normalize_label(key), key): word for key, word in words.items()
    }
    for name in words:
        if name not in names:
            raise InputError(f"there is a word for {name!r}, which is not a class; {suggest_name(name, names)}")
    missing = [repr(name) for name in names if name not in words]
    if missing:
        raise InputError(f"there is no word for {format_list(missing)}; give one for each class")
    word_length = len(words[names[0]])
    names_by_word: dict[str, str] = {}
    for name in names:
        word = words[name]
        if not word or word.strip("01") or len(word) > r_units or len(word) != word_length:
            raise InputError(
                f"{name!r} has the word {word!r}; words are 0s and 1s, all of one length, {r_units} at most"
            )
        if names_by_word.setdefault(word, name) != name:
            raise InputError(f"{names_by_word[word]!r} and {name!r} share the word {word}; change one")
    lamps = [[bit == "1" for bit in word.ljust(r_units, "0")] for word in names_by_word]
    return Code(classes, np.array(lamps))
