"""Recognising the splits of a data set by the names of its files, directories and arrays."""

import re
from collections.abc import Iterable

_WORDS_BY_SPLIT = {
    "train": ("training", "train", "trn", "tra"),
    "test": ("testing", "test", "t10k", "tst", "tes"),
    "validation": ("validation", "valid", "val"),
}
SPLIT_BY_WORD = {word: split for split, words in _WORDS_BY_SPLIT.items() for word in words}


def detect_split(path: str) -> str | None:
    """The split that the last such word of `path` names: "test" for zip.test.gz and train_set/mnistTest.csv."""
    words = re.findall(r"t10k|[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path).lower())
    stems = (re.sub("(set|data)$", "", word) for word in reversed(words))
    return next((SPLIT_BY_WORD[stem] for stem in stems if stem in SPLIT_BY_WORD), None)


def pair_splits(named_splits: Iterable[tuple[str, str | None]]) -> dict[str, str] | None:
    """The names of the "train" and "test" splits among (name, split) pairs, or None if they are not one of each.

    A validation split is the test split only where there is no other.
    """
    pairs = list(named_splits)
    names = {split: name for name, split in pairs}
    if len(names) != len(pairs) or len(names) < 2 or None in names or "train" not in names:
        return None
    return {"train": names["train"], "test": names.get("test") or names["validation"]}
