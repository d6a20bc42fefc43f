"""Finding the images and labels among the named arrays of an .npz or .mat file."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mark1._utils.errors import InputError, format_list
from mark1._utils.typing import Array
from mark1.io.pictures.splits import SPLIT_BY_WORD, detect_split, pair_splits

Shapes = Mapping[str, tuple[int, ...]]
# Both in order of preference. scikit-learn's digits have `images` beside the flattened `data`.
_IMAGE_NAMES = ("images", "image", "imgs", "img", "pictures", "x", "data", "pixels", "patterns", "features", "fea")
_LABEL_NAMES = ("labels", "label", "y", "targets", "target", "gnd", "classes", "class")
_SPLIT_AFFIX = "training|train|trn|testing|test|tst|validation|valid|val"
_NAME = re.compile(rf"({_SPLIT_AFFIX})?(?:set)?(.*?)({_SPLIT_AFFIX})?")
_ABBREVIATIONS = {"xtr": "xtrain", "ytr": "ytrain", "xte": "xtest", "yte": "ytest"}


@dataclass(frozen=True)
class ArrayNames:
    """The arrays that contain one split."""

    images: str
    labels: str


def select_arrays(shapes: Shapes) -> dict[str, ArrayNames]:
    """The arrays of the "train" split, and of the "test" split if there is one. Nested names contain dots."""
    if "images" in shapes and "labels" in shapes:
        return {"train": ArrayNames("images", "labels")}
    groups: defaultdict[str | None, dict[str, str]] = defaultdict(dict)
    for name in shapes:
        split, stem = _parse_name(name)
        groups[split][name] = stem
    if "test" in groups and "train" not in groups and _select_pair(groups.get(None, {}), shapes):
        groups["train"] = groups.pop(None)  # X and y beside Xtest and ytest
    pairs = {split: pair for split, stems in groups.items() if (pair := _select_pair(stems, shapes))}
    if splits := pair_splits((split, split) for split in pairs if split):
        return {split: pairs[key] for split, key in splits.items()}
    for key in ("train", None, "test", "validation"):
        if key in pairs:
            return {"train": pairs[key]}
    contents = format_list(f"{name} {shape}" for name, shape in shapes.items()) or "none"
    raise InputError(
        f"cannot determine which arrays are the images and the labels (it contains {contents}); "
        "name them images and labels, or x_train, y_train, x_test and y_test"
    )


def decode_labels(labels: Array) -> Array:
    """(n,) labels from a vector, a single row or column, or (n, classes) one-hot rows."""
    if labels.ndim == 2 and 1 in labels.shape:
        labels = labels.ravel()
    if is_one_hot(labels):
        return labels.argmax(axis=1)
    if labels.ndim != 1:
        raise InputError(f"labels must be a vector or one-hot rows, got another array of shape {labels.shape}")
    return np.strings.decode(labels, "utf-8", "backslashreplace") if labels.dtype.kind == "S" else labels


def is_one_hot(labels: Array) -> bool:
    """Whether each row has a single 1 among zeros or among -1s."""
    if labels.ndim != 2 or labels.dtype.kind not in "biuf" or not labels.size:
        return False
    is_one = labels == 1
    return bool((is_one.sum(axis=1) == 1).all() and np.isin(labels[~is_one], (0, -1)).all())


def get_square_side(pixel_count: int) -> int:
    """The side of a square of `pixel_count` pixels, or 0 if there is no such square."""
    side = math.isqrt(max(pixel_count, 0))
    return side if side * side == pixel_count else 0


def _parse_name(name: str) -> tuple[str | None, str]:
    """The split that an array's name mentions, and the rest of its last component: ("test", "x") for X_test."""
    compact = re.sub(r"[\W_]", "", name.rpartition(".")[2].lower())
    match = _NAME.fullmatch(_ABBREVIATIONS.get(compact, compact))
    assert match  # every group may be empty
    word = match[1] or match[3]
    return SPLIT_BY_WORD[word] if word else detect_split(name), match[2]


def _select_pair(stems: dict[str, str], shapes: Shapes) -> ArrayNames | None:
    """Images and labels by their usual names, or else as the larger and the smaller of just two arrays."""
    images = [name for stem in _IMAGE_NAMES for name in stems if stems[name] == stem and len(shapes[name]) > 1]
    labels = [name for stem in _LABEL_NAMES for name in stems if stems[name] == stem]
    if images and labels:
        is_repeated = any(list(stems.values()).count(stems[names[0]]) > 1 for names in (images, labels))
        return None if is_repeated else ArrayNames(images[0], labels[0])
    sizes = {name: size for name in stems if (size := math.prod(shapes[name])) > 1}
    if len(sizes) != 2:
        return None
    smaller, larger = sorted(sizes, key=sizes.__getitem__)
    is_pair = len(shapes[larger]) > 1 and len(shapes[smaller]) <= 2 and max(shapes[smaller]) in shapes[larger]
    return ArrayNames(larger, smaller) if is_pair else None
