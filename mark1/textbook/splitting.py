"""Splitting a table into training rows and test rows."""

import warnings
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from pydantic import Field

from mark1._utils.config import Config, Seed
from mark1._utils.errors import InputError, InputWarning, format_list, prefix_errors
from mark1._utils.files import AnyPath
from mark1._utils.typing import Array
from mark1.stimuli.holdout import select_holdout
from mark1.stimuli.optics import Optics
from mark1.stimuli.slides import Slides, encode_labels
from mark1.textbook.column_roles import ColumnNames
from mark1.textbook.examples import Examples, load_examples, read_examples
from mark1.textbook.labels import find_class
from mark1.training.overlap import Overlap

_DEFAULT_HOLDOUT = 0.2
# By default, nothing is held out of a smaller table, or of a complete truth table with so few inputs.
_MIN_DISTINCT_ROWS = 10
_MAX_TRUTH_TABLE_INPUTS = 5


class _SplitConfig(Config):
    holdout: float = Field(gt=0, lt=1)
    seed: Seed


class TableSplit(NamedTuple):
    train: Examples
    test: Examples | None
    notes: list[str]


def split_examples(
    source: AnyPath | Examples, holdout: float = _DEFAULT_HOLDOUT, *, seed: int = 1
) -> tuple[Examples, Examples]:
    """Hold out a fraction of each class's rows, as `mark1 mlp` and `compare` do with the same seed.

    Rows with the same inputs stay on the same side, and every class keeps a training row.

    Parameters
    ----------
    source : str, path or Examples
        A table, as `read_examples` takes or returns it.
    holdout : float
        The fraction of the distinct rows to test on, between 0 and 1.
    seed : int
        Selects the rows.

    Returns
    -------
    tuple of Examples
        The training rows and the test rows, each in the table's order.

    Raises
    ------
    InputError
        If the table cannot be read, `holdout` is out of range, or no class has two distinct rows.

    Examples
    --------
    >>> from mark1.textbook import split_examples, train_mlp
    >>> training, test = split_examples("parity", 0.25)
    >>> len(training.points), len(test.points)
    (12, 4)
    >>> accuracy = train_mlp(training, epochs=20).accuracy(test)
    """
    config = _SplitConfig.from_mapping({"holdout": holdout, "seed": seed})
    examples = load_examples(source)
    # Each row stands in as a slide whose bits are the index of its inputs.
    bits = _index_points(examples.points).astype(np.uint64)[:, None]
    slides = Slides.from_bits(bits, Optics.create_identity(1, 64), *encode_labels(examples.labels, len(bits)))
    try:
        is_test = select_holdout(slides, config.holdout, config.seed)
    except InputError:
        raise InputError("no class has two rows with inputs of their own, so none can be held out") from None
    return examples.select_rows(~is_test), examples.select_rows(is_test)


def load_table_split(
    source: AnyPath | Examples,
    test: AnyPath | Examples | None,
    output: str | None,
    inputs: ColumnNames,
    holdout: float | None,
    seed: int,
) -> TableSplit:
    """Read a table, and a test table or else its held-out rows. With `holdout` None, a tiny table stays whole."""
    examples = _load_table(source, output, inputs)
    class_count, row_count = len(examples.classes), len(examples.labels)
    if _MIN_DISTINCT_ROWS <= row_count < 2 * class_count:
        message = f"{examples.output} has {class_count:,} classes in {row_count:,} rows; --output chooses another"
        warnings.warn(message, InputWarning, stacklevel=3)
    if test is not None:
        if holdout is not None:
            raise InputError(f"nothing is held out when there is a test table, got holdout={holdout!r}; omit one")
        return _add_test_table(examples, _load_table(test, output, inputs), source, test)
    if holdout == 0:
        return TableSplit(examples, None, [])
    if holdout is None and (reason := _explain_no_holdout(examples)):
        return TableSplit(examples, None, [f"No rows are held out, since {reason}; the score is on the training rows."])
    with prefix_errors(source):
        train, held_out = split_examples(examples, _DEFAULT_HOLDOUT if holdout is None else holdout, seed=seed)
    note = f"{len(held_out.points):,} of the {len(examples.points):,} rows are held out of training, for the test."
    return TableSplit(train, held_out, [note])


def measure_row_overlap(train: Examples, test: Examples) -> Overlap:
    """Find the test rows whose inputs are those of a training row."""
    indices = _index_points(train.points + test.points)
    is_in_training = np.isin(indices[len(train.points) :], indices[: len(train.points)])
    return Overlap(is_in_training, int(is_in_training.sum()), noun="rows")


def _load_table(source: AnyPath | Examples, output: str | None, inputs: ColumnNames) -> Examples:
    if not isinstance(source, Examples):
        return read_examples(source, output or (), inputs)[0]
    if output or inputs:
        raise InputError(f"`output` and `inputs` select columns of a file, but got {source}; omit them")
    return source


def _add_test_table(train: Examples, test: Examples, train_name: object, test_name: object) -> TableSplit:
    if [name.casefold() for name in test.inputs] != [name.casefold() for name in train.inputs]:
        raise InputError(
            f"{test_name}: its inputs must be those of {train_name} ({format_list(train.inputs)}), "
            f"got {format_list(test.inputs)}; give it the same columns and header"
        )
    classes = train.classes
    unknown = [repr(label) for label in test.classes if find_class(label, classes) is None]
    notes = [f"No training row has the class {format_list(unknown)}, so its test rows cannot be right."]
    return TableSplit(train, test, notes if unknown else [])


def _explain_no_holdout(examples: Examples) -> str:
    """Return why a table is too small to hold out rows of, or an empty string."""
    _, first_rows = np.unique(_index_points(examples.points), return_index=True)
    input_count = len(examples.inputs)
    is_complete = input_count <= _MAX_TRUTH_TABLE_INPUTS and len(first_rows) == 2**input_count
    if is_complete and all(len(set(column)) == 2 for column in zip(*examples.points, strict=True)):
        return "this is a complete truth table, which needs every row"
    if len(first_rows) < _MIN_DISTINCT_ROWS:
        return f"the table has fewer than {_MIN_DISTINCT_ROWS} distinct rows"
    if len({examples.labels[row] for row in first_rows}) == len(first_rows):
        return "each class has only one distinct row"
    return ""


def _index_points(points: list[list[Decimal]]) -> Array:
    """Number the distinct points in the order of their first occurrence, and return (n,) each one's number."""
    indices: dict[tuple[float, ...], int] = {}
    # As floats, since the classifiers see no further digits.
    return np.array([indices.setdefault(tuple(map(float, point)), len(indices)) for point in points])
