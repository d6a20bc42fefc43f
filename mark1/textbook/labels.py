"""Normalization of class labels, so that different spellings name one class."""

import re
from collections.abc import Iterable
from decimal import Decimal
from functools import cache

from mark1._utils.errors import InputError
from mark1.io.tables.cells import is_number
from mark1.io.tables.columns import fold_text
from mark1.textbook.decimals import format_decimal, parse_decimal


def get_class_key(label: str) -> str:
    """Return a key that is equal for 1, +1 and 1,0, and for Cat and cat. 01 and 1 differ, as do 1.10 and 1.1."""
    folded = fold_text(label)
    return _normalize_numeric_label(folded) if is_number(folded) else folded


def get_sort_key(label: str) -> tuple[bool, Decimal, str]:
    """Return a key that sorts numbers by value, then words alphabetically."""
    if is_number(label):
        return False, parse_decimal(label), get_class_key(label)
    return True, Decimal(0), get_class_key(label)


def find_class(label: str, classes: Iterable[str]) -> str | None:
    """Return the class that `label` spells, or else the only one with its numeric value."""
    classes = list(classes)
    matches = [name for name in classes if get_class_key(name) == get_class_key(label)]
    if not matches and is_number(label):
        matches = [name for name in classes if is_number(name) and parse_decimal(name) == parse_decimal(label)]
    return matches[0] if len(matches) == 1 else None


def unify_spellings(labels: Iterable[object]) -> list[str]:
    """Return each label in the first spelling of its class."""
    spellings: dict[str, str] = {}

    @cache
    def get_spelling(text: str) -> str:
        key = get_class_key(text)
        return spellings.setdefault(key, key if is_number(key) else text)

    labels = list(labels)
    for index, label in enumerate(labels):
        if label is None or label != label:  # only NaN differs from itself
            raise InputError(f"a class is missing: classes[{index}] is {label}; give one for each point")
    return [get_spelling(str(label).strip()) for label in labels]


def _normalize_numeric_label(label: str) -> str:
    """Keep leading zeros and a fraction's trailing zeros, which distinguish codes and versions."""
    value = parse_decimal(label)
    text = label.removeprefix("+").replace("−", "-").replace(",", ".")
    is_padded = re.fullmatch(r"-?0[0-9]+(\.[0-9]*)?|-?[0-9]+\.[0-9]*[1-9]0+", text)
    return text if is_padded else format_decimal(value)
