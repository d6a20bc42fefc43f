"""Picture sets in MATLAB's .mat files, whose axes may come in either order."""

import math
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mark1._utils.errors import InputError, InputWarning, prefix_errors
from mark1._utils.typing import Array
from mark1.io.pictures.arrays import ArrayNames, decode_labels, get_square_side, is_one_hot, select_arrays
from mark1.io.pictures.datasets import Split, check_unpacked_size
from mark1.io.pictures.mat_format import HEADER_BYTES, load_mat_variables

_SCIPY_HEADER = re.compile(rb"MATLAB 5.0 MAT-file,? Platform: (posix|nt),")
_CLASS_MATRIX = re.compile(r"(train|test)_?(\d+)")
_UPRIGHT_RATIO = 1.1  # of the ink's height to its width, from which characters count as upright; MNIST has 1.3
_SAMPLE_COUNT = 500


def read_mat(path: Path, split: Split) -> tuple[Array, Array, bool]:
    """The images (pictures first) and labels of a split, and whether the file has a test split."""
    with prefix_errors(path):
        with path.open("rb") as file:
            # NumPy's users put the pictures on the first axis and flatten by rows; MATLAB's do the opposite.
            is_from_scipy = bool(_SCIPY_HEADER.match(file.read(HEADER_BYTES)))
        picture_axis = 0 if is_from_scipy else -1
        arrays: dict[str, Array] = {}
        for name, value in load_mat_variables(path).items():
            arrays.update(_flatten_variable(name, value, picture_axis))
        arrays = _join_class_matrices(arrays) or arrays
        splits = select_arrays({name: array.shape for name, array in arrays.items()})
        names = splits.get(split, splits["train"])
        images, labels = _align_axes(arrays, names, picture_axis)
        if images.ndim == 2 and (side := get_square_side(images.shape[1])):
            # The training split decides, so that both splits are read alike.
            train_images, _ = _align_axes(arrays, splits["train"], picture_axis)
            is_column_major = _is_column_major(train_images, default=not is_from_scipy)
            images = images.reshape(-1, side, side)
            if is_column_major:
                images = images.swapaxes(1, 2)
            warnings.warn(
                f"{path.name}: {names.images!r} contains flattened pictures, which were read "
                f"{'column by column' if is_column_major else 'row by row'}; if `mark1 preview` shows them transposed, "
                "save them as an array of rows × columns × pictures",
                InputWarning,
                stacklevel=2,
            )
    return images, labels, "test" in splits


def _flatten_variable(name: str, value: Any, picture_axis: int) -> Iterator[tuple[str, Array]]:
    """The plain arrays in a variable. Fields get dotted names, and cells of one shape become one array."""
    from scipy.io.matlab import MatlabFunction, MatlabOpaque
    from scipy.sparse import issparse

    if issparse(value):
        check_unpacked_size(math.prod(value.shape) * value.dtype.itemsize)
        try:
            value.check_format()
        except ValueError:
            raise InputError(f"the sparse matrix {name!r} is damaged; copy or save the file again") from None
        yield name, value.toarray()
    elif not isinstance(value, np.ndarray) or isinstance(value, MatlabFunction | MatlabOpaque):
        return
    elif value.dtype.names:
        for field in value.dtype.names:
            yield from _flatten_variable(f"{name}.{field}", value[field], picture_axis)
    elif value.dtype.kind == "U":
        yield name, np.strings.rstrip(value, " ")  # the rows of a char matrix are padded
    elif value.dtype.kind != "O":
        yield name, value
    elif value.size == 1:
        yield from _flatten_variable(name, value.item(), picture_axis)
    elif len({(type(cell), np.shape(cell)) for cell in value.flat}) == 1 and type(value.flat[0]) is np.ndarray:
        cells = list(value.flat)
        if all(cell.dtype.kind in "biuf" for cell in cells) or all(cell.dtype.kind == "U" for cell in cells):
            yield name, np.stack([cell.squeeze() for cell in cells], picture_axis)


def _join_class_matrices(arrays: dict[str, Array]) -> dict[str, Array]:
    """Images and labels from one matrix per class and split, named train0, train1, test0 and so on."""
    matches = [match for name in arrays if (match := _CLASS_MATRIX.fullmatch(name))]
    if len(matches) < len(arrays) or len({array.shape[1:] for array in arrays.values()}) != 1:
        return {}
    joined = {}
    for split in {match[1] for match in matches}:
        matrices = {match[2]: arrays[match[0]] for match in matches if match[1] == split}
        joined[f"{split}_images"] = np.concatenate(list(matrices.values()))
        joined[f"{split}_labels"] = np.repeat(list(map(int, matrices)), list(map(len, matrices.values())))
    return joined


def _align_axes(arrays: dict[str, Array], names: ArrayNames, picture_axis: int) -> tuple[Array, Array]:
    """The images with the pictures on the first axis, and their (n,) labels."""
    images, labels = arrays[names.images], arrays[names.labels]
    counts = (images.shape[0], images.shape[-1])
    if labels.dtype.kind == "U" and labels.size == 1 and len(labels.item()) in counts:
        labels = np.array(list(labels.item()))  # a row of characters, one per picture
    elif is_one_hot(labels.T) and not (is_one_hot(labels) and len(labels) in counts):
        labels = labels.T
    labels = decode_labels(labels)
    if len(labels) not in counts:
        raise InputError(
            f"{names.labels!r} has {len(labels):,} labels, but {names.images!r} has the shape {images.shape}; "
            "its first or last axis must have one picture per label"
        )
    if counts[0] != counts[1]:
        picture_axis = 0 if counts[0] == len(labels) else -1
    elif images.ndim == 2:
        picture_axis = 0
    return np.moveaxis(images, picture_axis, 0), labels


def _is_column_major(flattened: Array, default: bool) -> bool:
    """Whether (n, side²) pictures run column by column. Published sets use both orders, and no file records which.

    Characters are taller than wide on average, so that decides where it is clear, and `default` elsewhere.
    """
    sample = flattened[:: max(1, len(flattened) // _SAMPLE_COUNT)]
    side = get_square_side(sample.shape[1])
    if sample.dtype.kind not in "biuf" or not sample.size or not side:
        return default
    sample = sample.astype(np.float64).reshape(-1, side, side)
    contrast = abs(sample - np.median(sample))
    ink = contrast > contrast.max() / 2
    height = ink.any(axis=2).sum()
    width = ink.any(axis=1).sum()
    return bool(width > height) if max(height, width) > _UPRIGHT_RATIO * min(height, width) else default
