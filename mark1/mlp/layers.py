"""The layers of a multilayer perceptron. Arrays have a row for each unit and a column for each example.

In a discrete net, the factors of matrix products are quantized coarsely enough for float32 to add them
exactly, so that neither the order of the sums nor the number of BLAS threads can change a result.
"""

import math

import numpy as np
from numpy.typing import DTypeLike

from mark1._numba.streams import derive_stream_key, draw_uniforms
from mark1._utils.typing import Array
from mark1.mlp.pruning import (
    FREEZING_START,
    MIN_RELATIVE_MAGNITUDE,
    MIN_VARIANCE,
    OFFSET_RATE,
    PRUNED_WEIGHT_DECAY,
    SELECTION_HYSTERESIS,
    WEIGHT_DECAY,
    allocate_synapses,
    compute_hardness,
    compute_pruning,
    interpolate_limit,
)

MOMENTUM = 0.9
_SELECTION_INTERVAL = 8  # steps; with a longer interval, so many synapses change at once that the loss jumps


def quantize_in_place(values: Array, fraction_bits: int) -> Array:
    """Round float32 `values` to multiples of 2**-fraction_bits, by adding a number with that precision."""
    rounding_offset = np.float32(1.5 * 2 ** (23 - fraction_bits))
    values += rounding_offset
    values -= rounding_offset
    return values


def draw_initial_weights(shape: tuple[int, int], seed: int, layer_index: int, dtype: DTypeLike) -> Array:
    """Return weights from Glorot's uniform distribution."""
    uniforms = draw_uniforms(derive_stream_key(seed, f"layer {layer_index}"), math.prod(shape)).reshape(shape)
    return ((2 * uniforms - 1) * math.sqrt(6 / sum(shape))).astype(dtype)


def apply_cosine_decay(rate: float, step: int, step_count: int) -> float:
    return rate * (1 + math.cos(math.pi * step / step_count)) / 2


def apply_logistic(sums: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * sums)


def _average_row_products(first: Array, second: Array) -> Array:
    """Return the (units, 1) means of `first * second` along each row."""
    return np.einsum("ij,ij->i", first, second)[:, None] / first.shape[1]


class AdamRates:
    """Adam's step sizes, from one second moment for each unit."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self._second_moment = np.zeros(shape, dtype)
        self._step_count = 0

    def update_rates(self, mean_squares: Array, rate: float) -> Array:
        """Record the mean squares of a gradient, and return the factors for a first moment without its factor 0.1."""
        self._step_count += 1
        self._second_moment += 0.01 * (mean_squares - self._second_moment)
        gradient_rms = np.sqrt(self._second_moment / (1 - 0.99**self._step_count)) + 1e-8
        return rate * 0.1 / (1 - MOMENTUM**self._step_count) / gradient_rms


class Parameter:
    """Trainable (units, n) values, their latest gradient, and Adam's moments."""

    def __init__(self, values: Array) -> None:
        self.values = values
        self.gradient = np.zeros_like(values)
        self._first_moment = np.zeros_like(values)
        self._rates = AdamRates((len(values), 1), values.dtype)

    def apply_adam_step(self, rate: float) -> None:
        self._first_moment *= MOMENTUM
        self._first_moment += self.gradient
        mean_squares = _average_row_products(self.gradient, self.gradient)
        self.values -= self._first_moment * self._rates.update_rates(mean_squares, rate)


class AnalogueLayer:
    """Real weights and biases, and activities between 0 and 1."""

    def __init__(self, weights: Array) -> None:
        self.weights = weights
        self.biases = np.zeros((len(weights), 1), weights.dtype)
        self.parameters = [Parameter(self.weights), Parameter(self.biases)]

    def reset_schedule(self) -> None:
        """Prepare for a training run. Only a discrete layer has a schedule."""

    def compute_sums(self, inputs: Array, is_training: bool) -> Array:
        return self.weights @ inputs + self.biases

    def compute_activities(self, sums: Array) -> Array:
        return apply_logistic(sums)

    def compute_derivatives(self, sums: Array, activities: Array) -> Array:
        return activities * (1 - activities)

    def compute_gradients(self, inputs: Array, errors: Array) -> Array:
        """Set the parameters' gradients from `errors`, the gradient of the sums. Return that of `weights @ inputs`."""
        weights, biases = self.parameters
        np.matmul(errors, inputs.T, out=weights.gradient)
        biases.gradient = errors.sum(axis=1, keepdims=True)
        return errors

    def update_parameters(self, rate: float, completed_fraction: float) -> None:
        for parameter in self.parameters:
            parameter.apply_adam_step(rate)


class DiscreteLayer:
    """Synapses of −1, 0 or +1, and units that fire when their sum reaches an integer threshold.

    Each synapse has a latent real weight, trained with the straight-through estimator. A unit starts with all its
    weights. Pruning removes the smallest until `max_cords` are left, and hardening interpolates those to their signs.
    No input feeds more than `max_outlets` units. In training, each sum is standardized over the batch.
    """

    def __init__(self, weights: Array, max_cords: int | None, max_outlets: int | None) -> None:
        unit_count, input_count = weights.shape
        self._max_cords = min(max_cords or input_count, input_count)
        self._max_outlets = min(max_outlets or unit_count, unit_count)
        self._latent = Parameter(weights)
        self._offsets = Parameter(np.zeros((unit_count, 1), np.float32))
        self.parameters = [self._latent, self._offsets]
        self._running_mean = np.zeros((unit_count, 1), np.float32)
        self._running_std = np.ones((unit_count, 1), np.float32)
        self._step_count = 0
        self._is_frozen = False  # once true, only the thresholds are trained
        self._synapse_indices = np.empty(0, np.intp)  # into the flattened weights
        self._select_synapses(pruning=1)
        self._harden_synapses(hardness=1)

    def reset_schedule(self) -> None:
        self._step_count = 0
        self._is_frozen = False
        self._select_synapses(pruning=0)
        self._harden_synapses(hardness=0)

    @property
    def thresholds(self) -> Array:
        """(units,) the minimum sum at which each unit fires."""
        return np.floor(self._running_mean - self._offsets.values * self._running_std).astype(np.int32).ravel() + 1

    def compute_sums(self, inputs: Array, is_training: bool) -> Array:
        """Return how far each sum is above its threshold, in standard deviations."""
        sums = self.weights @ inputs
        if not is_training or self._is_frozen:
            sums -= (self.thresholds[:, None] - 0.5).astype(np.float32)
            sums /= self._running_std
            return sums
        batch_mean = sums.mean(axis=1, keepdims=True)
        sums -= batch_mean
        self._batch_std = np.sqrt(_average_row_products(sums, sums) + MIN_VARIANCE)
        self._running_mean += 0.1 * (batch_mean - self._running_mean)
        self._running_std += 0.1 * (self._batch_std - self._running_std)
        sums /= self._batch_std
        self._standardized_sums = sums
        return sums + self._offsets.values

    def compute_activities(self, sums: Array) -> Array:
        return (sums > 0).astype(np.float32)

    def compute_derivatives(self, sums: Array, activities: Array) -> Array:
        """Return a surrogate for the step function's derivative: a triangle centred on the threshold."""
        return np.clip(1 - abs(sums), 0, 1)

    def compute_gradients(self, inputs: Array, errors: Array) -> Array:
        self._offsets.gradient = errors.sum(axis=1, keepdims=True)
        if self._is_frozen:
            return quantize_in_place(errors / self._running_std, 12)
        errors -= self._standardized_sums * _average_row_products(errors, self._standardized_sums)
        errors -= self._offsets.gradient / errors.shape[1]
        errors /= self._batch_std
        np.matmul(quantize_in_place(errors, 12), inputs.T, out=self._latent.gradient)
        return errors

    def update_parameters(self, rate: float, completed_fraction: float) -> None:
        self._offsets.apply_adam_step(rate * OFFSET_RATE)
        if self._is_frozen:
            return
        self._latent.apply_adam_step(rate)
        latent = self._latent.values.ravel()
        selected = latent[self._synapse_indices]
        latent *= 1 - rate * PRUNED_WEIGHT_DECAY
        latent[self._synapse_indices] = selected * (1 - rate * WEIGHT_DECAY)
        self._is_frozen = completed_fraction >= FREEZING_START
        if self._step_count % _SELECTION_INTERVAL == 0 or self._is_frozen:
            self._select_synapses(compute_pruning(completed_fraction))
        self._harden_synapses(compute_hardness(completed_fraction))
        self._step_count += 1

    def _select_synapses(self, pruning: float) -> None:
        """Select each unit's largest latent weights. The cord and outlet limits apply fully at `pruning` 1."""
        magnitudes = abs(self._latent.values)
        unit_count, input_count = magnitudes.shape
        magnitudes.ravel()[self._synapse_indices] *= SELECTION_HYSTERESIS
        cord_limit = interpolate_limit(input_count, self._max_cords, pruning)
        outlet_limit = interpolate_limit(unit_count, self._max_outlets, pruning)
        magnitudes /= np.partition(magnitudes, -cord_limit, axis=1)[:, -cord_limit:].mean(axis=1, keepdims=True) + 1e-12
        candidates = np.flatnonzero(magnitudes > MIN_RELATIVE_MAGNITUDE * pruning)
        candidates = candidates[np.argsort(-magnitudes.ravel()[candidates])]
        is_selected = np.zeros(magnitudes.size, bool)
        allocate_synapses(candidates, np.full(unit_count, cord_limit), np.full(input_count, outlet_limit), is_selected)
        self._synapse_indices = np.flatnonzero(is_selected)
        self._synapse_counts = is_selected.reshape(magnitudes.shape).sum(axis=1)
        self._synapse_units = self._synapse_indices // input_count
        self.weights = np.zeros_like(magnitudes)

    def _harden_synapses(self, hardness: float) -> None:
        """Interpolate the weights from the normalized latent weights (`hardness` 0) to their signs (1)."""
        latent = self._latent.values.ravel()[self._synapse_indices]
        synapses = np.sign(latent)
        if hardness < 1:
            totals = np.bincount(self._synapse_units, abs(latent), len(self._synapse_counts)) + 1e-12
            scales = np.repeat((self._synapse_counts / totals).astype(np.float32), self._synapse_counts)
            synapses = quantize_in_place(hardness * synapses + (1 - hardness) * scales * latent, 6)
        self.weights.ravel()[self._synapse_indices] = synapses
