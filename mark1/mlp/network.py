"""The multilayer perceptron, analogue or discrete, trained by backpropagation."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from itertools import count, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from threadpoolctl import ThreadpoolController

from mark1._numba.streams import derive_stream_key, fill_permutation
from mark1._utils.errors import InputError
from mark1._utils.progress import ProgressCallback
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.mlp.layers import AnalogueLayer, DiscreteLayer, apply_cosine_decay, draw_initial_weights
from mark1.mlp.losses import Loss, compute_binary_cross_entropy, compute_softmax_cross_entropy

MAX_WEIGHTS = 2**25
_INFERENCE_BATCH_SIZE = 1024


class MLP:
    """A multilayer perceptron of fully connected layers, on arrays. `train_mlp` adds class names and input scaling.

    Parameters
    ----------
    sizes : sequence of int
        The number of inputs, of units in each hidden layer, and of outputs.
    discrete : bool
        Use synapses of −1, 0 or +1, and two-state units and inputs. By default the net is analogue: its weights are
        real, and its activities lie between 0 and 1.
    cords : int, optional
        The maximum number of synapses of a hidden unit in a discrete net.
    outlets : int, optional
        The maximum number of units that one input feeds in a discrete net.
    seed : int
        Determines the initial weights and the order of the examples.
    dtype : dtype
        The floating-point type of the weights. A discrete net requires float32.

    Raises
    ------
    InputError
        If a parameter is out of range or does not apply, or the net has more than 2²⁵ weights.

    Examples
    --------
    >>> from mark1.textbook import MLP
    >>> MLP([2, 8, 1]).sizes
    (2, 8, 1)
    """

    def __init__(
        self,
        sizes: Sequence[int],
        *,
        discrete: bool = False,
        cords: int | None = None,
        outlets: int | None = None,
        seed: int = 1,
        dtype: DTypeLike = np.float32,
    ) -> None:
        check_sizes(sizes)
        if discrete and np.dtype(dtype) != np.float32:
            raise InputError(f"dtype must be float32 for a discrete net, got {np.dtype(dtype)}")
        for name, value in {"cords": cords, "outlets": outlets}.items():
            if value is not None and not discrete:
                raise InputError(f"{name} applies only to a discrete net; add discrete=True")
        for name, limit in {"cords": cords, "outlets": outlets}.items():
            if limit is not None and limit < 1:
                raise InputError(f"{name} must be at least 1, or None for no limit, got {limit}")

        self.sizes = tuple(sizes)
        self.discrete = discrete
        self.seed = seed
        self.dtype = dtype
        self.layers: list[AnalogueLayer | DiscreteLayer] = []
        for index in range(len(sizes) - 1):
            weights = draw_initial_weights((sizes[index + 1], sizes[index]), seed, index, dtype)
            is_output_layer = index == len(sizes) - 2
            if discrete:
                max_cords = None if is_output_layer else cords
                max_outlets = outlets if index == 0 else None
                self.layers.append(DiscreteLayer(weights, max_cords, max_outlets))
            else:
                self.layers.append(AnalogueLayer(weights))

    def fit(
        self,
        inputs: ArrayLike,
        targets: ArrayLike,
        *,
        epochs: int = 20,
        batch: int = 128,
        rate: float = 0.02,
        progress: ProgressCallback | None = None,
    ) -> Array:
        """Train the net with Adam, starting from its current weights.

        Parameters
        ----------
        inputs : array_like, shape (examples, inputs)
            Finite numbers; only 0 and 1 for a discrete net.
        targets : array_like, shape (examples, outputs) or (examples,)
            The value of each output, from 0 to 1. With several outputs, a vector holds the index of the correct one.
        epochs : int
            The number of passes over the examples.
        batch : int
            The number of examples in each step.
        rate : float
            The initial learning rate, above 0 and at most 1. It decays to zero.
        progress : callable, optional
            Called after each step with the numbers of completed and total steps.

        Returns
        -------
        ndarray, shape (steps,)
            The mean loss of each batch.

        Raises
        ------
        InputError
            If an array has the wrong shape or values, or a setting is out of range.

        Examples
        --------
        >>> from mark1.textbook import MLP
        >>> inputs = [[0, 0], [0, 1], [1, 0], [1, 1]]
        >>> net = MLP([2, 8, 1])
        >>> losses = net.fit(inputs, [0, 1, 1, 0], epochs=500, rate=0.1)
        >>> net.predict(inputs).tolist()
        [0, 1, 1, 0]
        """
        input_array = self._validate_inputs(inputs)
        target_array = np.asarray(targets)
        example_count = len(input_array)
        loss = _select_loss(target_array, example_count, self.sizes[-1])
        for name, value in {"epochs": epochs, "batch": batch}.items():
            if not value >= 1:
                raise InputError(f"{name} must be at least 1, got {value}")
        if not 0 < rate <= 1:
            raise InputError(f"rate must be above 0 and at most 1, got {rate}")
        batch_size = min(batch, example_count)
        batches = (
            (input_array[indices], target_array[indices])
            for indices in generate_batches(example_count, batch_size, self.seed)
        )
        with self._limit_threads():
            return self._train_batches(batches, math.ceil(epochs * example_count / batch_size), loss, rate, progress)

    def _train_batches(
        self,
        batches: Iterator[tuple[Array, Array]],
        step_count: int,
        loss: Loss,
        rate: float,
        progress: ProgressCallback | None = None,
    ) -> Array:
        """Take an Adam step on each of `step_count` batches of (inputs, targets), with cosine decay of `rate`."""
        losses = np.empty(step_count)
        for layer in self.layers:
            layer.reset_schedule()
        for step, (inputs, targets) in zip(range(step_count), batches, strict=False):
            losses[step] = self.compute_gradients(inputs, targets, loss) / len(inputs)
            decayed_rate = apply_cosine_decay(rate, step, step_count)
            for layer in self.layers:
                layer.update_parameters(decayed_rate, (step + 1) / step_count)
            if progress:
                progress(step + 1, step_count)
        return losses

    def compute_gradients(self, inputs: Array, targets: Array, loss: Loss) -> float:
        """Backpropagate a batch, leaving the gradients in each layer's `parameters`. Return the total loss."""
        sums, activities = self._propagate_inputs(inputs, is_training=True)
        total_loss, errors = loss(sums[-1], targets)
        for index, layer in reversed(list(enumerate(self.layers))):
            errors = layer.compute_gradients(activities[index], errors)
            if index > 0:
                errors = layer.weights.T @ errors
                errors *= self.layers[index - 1].compute_derivatives(sums[index - 1], activities[index])
        return total_loss

    def activities(self, inputs: ArrayLike) -> list[Array]:
        """Compute the activity of every unit.

        Parameters
        ----------
        inputs : array_like, shape (examples, inputs)
            Finite numbers; only 0 and 1 for a discrete net.

        Returns
        -------
        list of ndarray
            An (examples, units) array for each hidden layer, and last for the outputs, from 0 to 1.

        Raises
        ------
        InputError
            If `inputs` has the wrong shape or values.

        Examples
        --------
        >>> from mark1.textbook import MLP
        >>> hidden, outputs = MLP([2, 8, 1]).activities([[0, 1]])
        >>> hidden.shape, outputs.shape
        ((1, 8), (1, 1))
        """
        with self._limit_threads():
            _, activities = self._propagate_inputs(self._validate_inputs(inputs), is_training=False)
        return [layer_activities.T for layer_activities in activities[1:]]

    def compute_sums(self, inputs: ArrayLike) -> Array:
        """Return the (examples, outputs) sums of the last layer, which are above zero where an output is on."""
        input_array = self._validate_inputs(inputs)
        output_sums = []
        with self._limit_threads():
            for start in range(0, len(input_array), _INFERENCE_BATCH_SIZE):
                sums, _ = self._propagate_inputs(input_array[start : start + _INFERENCE_BATCH_SIZE], is_training=False)
                output_sums.append(sums[-1].T)
        return np.vstack(output_sums)

    def predict(self, inputs: ArrayLike) -> Array:
        """Classify examples.

        Parameters
        ----------
        inputs : array_like of shape (examples, inputs)
            One example a row.

        Returns
        -------
        ndarray of shape (examples,)
            The index of the largest output, or the state, 0 or 1, of a single output.

        Examples
        --------
        >>> from mark1.textbook import MLP
        >>> MLP([2, 8, 3]).predict([[0, 1], [1, 1]]).shape
        (2,)
        """
        sums = self.compute_sums(inputs)
        return sums.argmax(axis=1) if sums.shape[1] > 1 else (sums[:, 0] > 0).astype(int)

    def to_board(self, rows: int, columns: int) -> Board:
        """Return the hidden layers as A-units, numbered layer by layer, on a retina with the inputs row by row."""
        hidden_layers = [layer for layer in self.layers[:-1] if isinstance(layer, DiscreteLayer)]
        if not hidden_layers:
            raise InputError(
                f"a board requires a discrete net with a hidden layer, got discrete={self.discrete}, sizes={self.sizes}"
            )
        if rows * columns != self.sizes[0]:
            raise InputError(f"rows × columns must equal the net's {self.sizes[0]:,} inputs, got {rows}×{columns}")
        source_offsets = np.cumsum([0, *self.sizes])  # of each layer, among S-cells followed by A-units
        cord_counts = np.concatenate([np.count_nonzero(layer.weights, axis=1) for layer in hidden_layers])
        sources = [np.nonzero(layer.weights)[1] + source_offsets[index] for index, layer in enumerate(hidden_layers)]
        return Board(
            rows,
            columns,
            numbers=np.arange(len(cord_counts), dtype=np.int32),
            thresholds=np.concatenate([layer.thresholds for layer in hidden_layers]),
            starts=np.concatenate([[0], cord_counts.cumsum()]),
            sources=np.concatenate(sources).astype(np.int32),
            signs=np.concatenate([layer.weights[layer.weights != 0] for layer in hidden_layers]).astype(np.int8),
            links=np.zeros((len(cord_counts), 0), bool),
        )

    def _limit_threads(self) -> AbstractContextManager[object]:
        """BLAS rounds differently for each thread count. A discrete net's products are exact, so it needs no limit."""
        return nullcontext() if self.discrete else _get_blas_controller().limit(limits=1)

    def _propagate_inputs(self, inputs: Array, is_training: bool) -> tuple[list[Array], list[Array]]:
        """Return each layer's sums, and the inputs followed by each layer's activities; all are (units, examples)."""
        sums = []
        activities = [inputs.astype(self.dtype, copy=False).T]
        for layer in self.layers:
            sums.append(layer.compute_sums(activities[-1], is_training))
            activities.append(layer.compute_activities(sums[-1]))
        return sums, activities

    def _validate_inputs(self, inputs: ArrayLike) -> Array:
        array = np.asarray(inputs)
        if array.ndim != 2 or array.shape[1] != self.sizes[0] or not len(array):
            raise InputError(f"inputs must have the shape (examples, {self.sizes[0]}), got {array.shape}")
        if array.dtype.kind not in "biuf":
            raise InputError(f"inputs must be finite numbers, got dtype {array.dtype}")
        if not np.isfinite(array).all():
            raise InputError(f"inputs must be finite numbers, got {array[~np.isfinite(array)][0]}")
        if self.discrete:
            is_binary = (array == 0) | (array == 1)
            if not is_binary.all():
                raise InputError(
                    f"inputs of a discrete net must be 0 and 1 only, got {array[~is_binary][0]:g}; use an analogue net"
                )
        return array


@cache
def _get_blas_controller() -> Any:
    return ThreadpoolController().select(user_api="blas")  # discovering the libraries takes milliseconds


def generate_batches(example_count: int, batch_size: int, seed: int) -> Iterator[Array]:
    """Yield full batches of indices indefinitely, from one shuffled epoch after another."""
    key = derive_stream_key(seed, "batches")
    permutation = np.empty(example_count, np.int32)
    pending = np.empty(0, np.int32)
    for epoch in count():
        fill_permutation(key, epoch, permutation)
        pending = np.concatenate([pending, permutation])
        while len(pending) >= batch_size:
            yield pending[:batch_size]
            pending = pending[batch_size:]


def check_sizes(sizes: Sequence[int]) -> None:
    if len(sizes) < 2 or min(sizes) < 1:
        raise InputError(
            f"sizes must count the inputs, any hidden layers and the outputs, each at least 1, got {list(sizes)}"
        )
    weight_count = sum(input_count * unit_count for input_count, unit_count in pairwise(sizes))
    if weight_count > MAX_WEIGHTS:
        raise InputError(f"weight count must be at most {MAX_WEIGHTS:,}, got {weight_count:,}; use fewer units")


def _select_loss(targets: Array, example_count: int, output_count: int) -> Loss:
    """Validate `targets`, and return the loss for their form: output indices or output values."""
    shapes = (example_count, output_count), (example_count,)
    if targets.shape not in shapes:
        raise InputError(f"targets must have the shape {shapes[0]} or {shapes[1]}, got {targets.shape}")
    if targets.ndim == 1 and output_count > 1:
        _check_targets(targets, "integer output indices", dtype_kinds="iu", maximum=output_count - 1)
        return compute_softmax_cross_entropy
    _check_targets(targets, "numbers", dtype_kinds="biuf", maximum=1)
    return compute_binary_cross_entropy


def _check_targets(targets: Array, description: str, dtype_kinds: str, maximum: int) -> None:
    rule = f"targets must be {description} from 0 to {maximum}"
    if targets.dtype.kind not in dtype_kinds:
        raise InputError(f"{rule}, got dtype {targets.dtype}")
    is_valid = (targets >= 0) & (targets <= maximum)
    if not is_valid.all():
        raise InputError(f"{rule}, got {targets[~is_valid][0]}")
