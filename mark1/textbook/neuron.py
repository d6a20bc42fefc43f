"""A single neuron trained with the perceptron rule, in exact decimal arithmetic."""

import random
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from mark1._utils.config import Config, Seed
from mark1._utils.errors import InputError, format_list, prefix_errors, suggest_name
from mark1._utils.separability import is_separable
from mark1.textbook.decimals import (
    DecimalLike,
    format_decimal,
    from_fixed_point,
    parse_decimal,
)
from mark1.textbook.examples import Examples, ExampleSource, Points, load_examples
from mark1.textbook.labels import find_class, get_class_key
from mark1.textbook.neuron_rule import train_epoch
from mark1.textbook.neuron_state import FixedPointState

StopReason = Literal["converged", "tolerance", "epoch_limit", "not_separable"]

_EPOCHS_BEFORE_SEPARABILITY_TEST = 10
_MAX_EPOCHS_IF_NOT_SEPARABLE = 1000  # applies while a tolerance may still be met
# The default epoch limit allows so many multiplications, and at least so many epochs.
_DEFAULT_MULTIPLICATIONS = 10**8
_MIN_DEFAULT_EPOCHS = 1000
_MAX_RELATIVE_OFFSET = 100  # of an input from zero, to its range
_POSITIVE_WORDS = {"yes", "y", "true", "on", "positive", "+", "ja", "oui", "si", "sí", "да", "так"}


class _NeuronConfig(Config):
    tolerance: float = Field(ge=0)
    epochs: int | None = Field(ge=1, le=10**7)
    seed: Seed


class Step(NamedTuple):
    """The presentation of one point, with the weights `before` and `after` it."""

    epoch: int  # from 1
    row: int  # from 0
    before: tuple[Decimal, ...]
    sum: Decimal
    output: int
    target: int
    after: tuple[Decimal, ...]


@dataclass(frozen=True, repr=False)
class Neuron:
    """A trained neuron, as `train_neuron` returns it.

    Attributes
    ----------
    examples : Examples
        The training examples.
    positive : str
        The class whose target is 1.
    targets : list of int
        The target of each example, 1 or 0.
    rate : Decimal
        The learning rate.
    start, weights : tuple of Decimal
        The initial and the final weights, each with the bias first.
    epochs : int
        The number of epochs run.
    errors : list of int
        The number of wrong outputs in each epoch.
    stop_reason : {"converged", "tolerance", "epoch_limit", "not_separable"}
        Why training ended.
    separable : bool or None
        Whether some weights fit every example; None if the linear program failed.

    Examples
    --------
    >>> from mark1.textbook import train_neuron
    >>> neuron = train_neuron("xor")
    >>> neuron.stop_reason, neuron.separable, neuron.epochs
    ('not_separable', False, 10)
    """

    examples: Examples
    positive: str
    rate: Decimal
    start: tuple[Decimal, ...]
    weights: tuple[Decimal, ...]
    errors: list[int]
    stop_reason: StopReason
    separable: bool | None

    @property
    def epochs(self) -> int:
        return len(self.errors)

    @property
    def targets(self) -> list[int]:
        return _encode_targets(self.examples, self.positive)

    def steps(self) -> Iterator[Step]:
        """Iterate over the training steps. They are recomputed, since there may be too many to store.

        Returns
        -------
        iterator of Step
            Named tuples of `epoch` (from 1), `row` (from 0), the weights `before`, the weighted `sum`, the `output`,
            the `target` and the weights `after`.

        Examples
        --------
        >>> from mark1.textbook import train_neuron
        >>> step = next(train_neuron("lecture", weights=[0.3, -0.2, 0.3]).steps())
        >>> step.sum, step.output, step.target
        (Decimal('0.01'), 1, 0)
        """
        state = FixedPointState(self.examples.scale_points(), self.targets, self.start, self.rate)
        sums = [0]
        before = self.start
        for epoch in range(1, self.epochs + 1):
            for row, (point, target) in enumerate(zip(state.rows, state.targets, strict=True)):
                error_count = train_epoch([point], [target], state.weights, state.rate, sums)
                after = state.decode_weights() if error_count else before
                yield Step(epoch, row, before, state.decode_sum(sums[0]), int(sums[0] > 0), target, after)
                before = after

    def predict(self, points: Points) -> list[int]:
        """Compute the neuron's output for each point.

        Parameters
        ----------
        points : array_like, shape (points, inputs)
            Numbers or numeric strings, without the constant input of the bias.

        Returns
        -------
        list of int
            1 where the weighted sum is above zero, and otherwise 0.

        Raises
        ------
        InputError
            If a point has the wrong number of inputs, or a value is not a number.

        Examples
        --------
        >>> from mark1.textbook import train_neuron
        >>> train_neuron("and").predict([[0, 1], [1, 1]])
        [0, 1]
        """
        points = points if isinstance(points, Sized) else list(points)
        unused_targets = [0] * len(points)
        examples = Examples.from_points(points, unused_targets)
        if len(examples.inputs) != len(self.examples.inputs):
            raise InputError(f"each point must have {len(self.examples.inputs)} inputs, got {len(examples.inputs)}")
        state = FixedPointState(examples.scale_points(), unused_targets, self.weights, rate=Decimal(0))
        sums = [0] * len(points)
        train_epoch(state.rows, unused_targets, state.weights, state.rate, sums)
        return [int(total > 0) for total in sums]

    def summary(self) -> dict[str, Any]:
        """Return the result that `mark1 neuron --json` prints."""
        return {
            "weights": [float(weight) for weight in self.weights],
            "epochs": self.epochs,
            "stop_reason": self.stop_reason,
            "separable": self.separable,
            "errors": self.errors[-1],
            "inputs": self.examples.inputs,
            "output": self.examples.output,
            "positive": self.positive,
            "rate": float(self.rate),
            "start": [float(weight) for weight in self.start],
            "exact_weights": [format_decimal(weight) for weight in self.weights],
        }

    def __repr__(self) -> str:
        weights = format_list(map(format_decimal, self.weights))
        return f"<Neuron: {self.stop_reason} in epoch {self.epochs:,}, w = ({weights})>"


def train_neuron(
    source: ExampleSource,
    classes: Iterable[object] | None = None,
    *,
    weights: Iterable[DecimalLike] | None = None,
    rate: DecimalLike = 1,
    tolerance: float = 0,
    epochs: int | None = None,
    positive: object = None,
    seed: int = 1,
) -> Neuron:
    """Train a single neuron with the perceptron rule, in exact decimal arithmetic.

    Parameters
    ----------
    source : str, path, Examples or array_like of shape (points, inputs)
        A CSV file; "and", "or", "xor", "parity" or "lecture"; examples from `read_examples`; or points.
    classes : iterable, optional
        The class of each point. Required if `source` holds points, and not allowed otherwise.
    weights : iterable of float, str or Decimal, optional
        The initial weights, with the bias first. By default, random multiples of 0.01 between −1 and 1.
    rate : float, str or Decimal
        The learning rate, above 0 and at most 1.
    tolerance : float
        Stop after an epoch with fewer wrong outputs than this, or none.
    epochs : int, optional
        The maximum number to run. By default, enough for about 10⁸ multiplications, and at least 1,000.
    positive : str or number, optional
        The class whose target is 1, against all the others. By default a word such as "yes", or else the second of
        two classes in sorted order.
    seed : int
        Determines the default `weights`.

    Returns
    -------
    Neuron

    Raises
    ------
    InputError
        If the examples cannot be read, a setting is out of range, or the positive class is ambiguous.

    Examples
    --------
    >>> from mark1.textbook import train_neuron
    >>> train_neuron("lecture", weights=[0.3, -0.2, 0.3])
    <Neuron: converged in epoch 3, w = (0.3, 0.3, 1.9)>
    """
    examples = load_examples(source, classes)
    config = _NeuronConfig.from_mapping({"tolerance": tolerance, "epochs": epochs, "seed": seed})
    with prefix_errors("rate"):
        rate = parse_decimal(rate)
        if not 0 < rate <= 1:
            raise InputError(f"must be above 0 and at most 1, got {format_decimal(rate)}")
    with prefix_errors("weights"):
        initial_weights = _initialize_weights(weights, examples.inputs, config.seed)
    with prefix_errors(examples.output):
        positive_class = _select_positive_class(examples.classes, positive)
    state = FixedPointState(examples.scale_points(), _encode_targets(examples, positive_class), initial_weights, rate)
    errors, stop_reason, separable = _run_epochs(state, config)
    final_weights = state.decode_weights()
    return Neuron(examples, positive_class, rate, initial_weights, final_weights, errors, stop_reason, separable)


def _run_epochs(state: FixedPointState, config: _NeuronConfig) -> tuple[list[int], StopReason, bool | None]:
    """Train `state`. Return each epoch's error count, the stop reason, and whether the points are separable."""
    epoch_cost = state.points.size + 100  # multiplications, plus the overhead of a call
    max_epochs = config.epochs or max(_MIN_DEFAULT_EPOCHS, _DEFAULT_MULTIPLICATIONS // epoch_cost)
    errors = [state.train_epoch()]

    def train_until(last_epoch: int) -> None:
        while errors[-1] >= max(1, config.tolerance) and len(errors) < min(last_epoch, max_epochs):
            errors.append(state.train_epoch())

    train_until(_EPOCHS_BEFORE_SEPARABILITY_TEST)
    separable = errors[-1] == 0 or _is_separable(state)
    if separable is not False:
        train_until(max_epochs)
    elif config.tolerance > 1:
        train_until(_MAX_EPOCHS_IF_NOT_SEPARABLE)

    if errors[-1] == 0:
        return errors, "converged", True
    if errors[-1] < config.tolerance:
        return errors, "tolerance", separable
    return errors, "not_separable" if separable is False else "epoch_limit", separable


def _is_separable(state: FixedPointState) -> bool | None:
    """Return None if the linear program fails."""
    # A translation to the first point preserves the digits in which the points differ. It is exact where floats would
    # lose many of those.
    origin = np.array([0, *state.points[0, 1:]], state.points.dtype)
    translated = np.subtract(state.float_points, origin.astype(float), order="F")
    is_inexact = abs(translated).max(axis=0) < abs(origin) / _MAX_RELATIVE_OFFSET
    translated[:, is_inexact] = state.points[:, is_inexact] - origin[is_inexact]
    try:
        return is_separable(translated, state.target_array)
    except ArithmeticError:
        return None


def _encode_targets(examples: Examples, positive_class: str) -> list[int]:
    return [1 if label == positive_class else 0 for label in examples.labels]


def _initialize_weights(
    weights: Iterable[DecimalLike] | None, input_names: list[str], seed: int
) -> tuple[Decimal, ...]:
    weight_count = len(input_names) + 1
    if weights is None:
        # Multiples of 0.01 suit calculation by hand. Only `random()` is stable across Python versions.
        generator = random.Random(seed)
        return tuple(from_fixed_point(int(199 * generator.random()) - 99, 2) for _ in range(weight_count))
    parsed = tuple(map(parse_decimal, weights)) if isinstance(weights, Iterable) else ()
    if len(parsed) != weight_count:
        raise InputError(
            f"must be {weight_count} numbers, got {len(parsed)}; "
            f"give the bias, then one each for {format_list(input_names)}"
        )
    return parsed


def _select_positive_class(classes: list[str], requested: object) -> str:
    if requested is not None:
        label = find_class(str(requested).strip(), classes)
        if label is None:
            raise InputError(f"no row has the class {requested!r}; {suggest_name(requested, classes[:20])}")
        return label
    if len(classes) > 2:
        raise InputError(
            f"a neuron separates two classes, got {len(classes):,} ({format_list(map(repr, classes))}); "
            "correct them, name the column of classes with --output, or set one against the rest with --positive"
        )
    if classes in (["0"], ["-1"], ["1"]):
        return "1"
    if len(classes) < 2:
        raise InputError(f"every row has the class {classes[0]!r}; add rows of another class")
    return next((label for label in classes if get_class_key(label) in _POSITIVE_WORDS), classes[-1])
