"""The A-units of a board that is being fitted. Arrays have a row for each slide or cell, and a column for each unit."""

import numpy as np

from mark1._utils.typing import Array
from mark1.mlp import cord_kernels as kernels
from mark1.mlp.cord_kernels import MAX_SUM
from mark1.mlp.layers import AdamRates, Parameter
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

_MAX_INITIAL_CORDS = 512  # of a unit; more would leave its 16-bit weights too little precision
_MAX_WEIGHT_SCALE = 32
_PRIORITY_SCALE = 4096  # the priority of a cord of its unit's mean magnitude
_SELECTION_INTERVAL = 16  # steps
_MIN_SELECTIONS = 16  # in a short fit, which would otherwise lose most of its cords at once
_SURROGATE_HALF_WIDTH = 0.7  # standard deviations of a unit's sum


class CordLayer:
    """The method of `DiscreteLayer`, in fixed-point kernels that require the inputs to be S-cells.

    `latent_weights` is (cells, units). The thresholds start `initial_offset` standard deviations above the mean sum.
    """

    def __init__(self, latent_weights: Array, max_cords: int, max_outlets: int | None, initial_offset: float) -> None:
        cell_count, unit_count = latent_weights.shape
        self._max_cords = min(max_cords, cell_count, MAX_SUM // 2)
        self._initial_cords = max(min(cell_count, _MAX_INITIAL_CORDS), self._max_cords)
        self._max_outlets = min(max_outlets or unit_count, unit_count)
        self._weight_scale = min(_MAX_WEIGHT_SCALE, MAX_SUM // self._initial_cords - 1)  # the integer weight of a cord
        self._weights = np.zeros(latent_weights.shape, np.int16)
        self._latent = latent_weights
        self._first_moment = np.zeros_like(latent_weights)
        self._rates = AdamRates((unit_count,), np.float32)
        self._is_selected = np.ones(latent_weights.shape, np.uint8)
        self._cord_counts = np.full(unit_count, cell_count)
        self._offsets = Parameter(np.full((unit_count, 1), initial_offset, np.float32))
        self._running_mean = np.zeros(unit_count, np.float32)
        self._running_std = np.ones(unit_count, np.float32)
        self._is_frozen = False  # once true, only the thresholds are trained
        self._select_cords(pruning=0)
        self._harden_cords(hardness=0)

    @property
    def signs(self) -> Array:
        """(units, cells) 1 or −1 for a cord, and 0 elsewhere."""
        return np.sign(self._weights.T).astype(np.int8)

    @property
    def thresholds(self) -> Array:
        """(units,) the minimum sum at which each unit fires."""
        return np.floor(self._running_mean + self._offsets.values[:, 0] * self._running_std).astype(np.int32) + 1

    def compute_activities(self, pictures: Array, is_training: bool) -> Array:
        """Return the (n, units) float32 states for (n, cells) booleans, and keep the sums for `apply_errors`."""
        scale = self._weight_scale
        self._sums = kernels.multiply_binary(pictures, self._weights)
        if is_training and not self._is_frozen:
            self._mean, mean_squares = _compute_column_moments(self._sums)
            self._std = np.sqrt(np.maximum(mean_squares - self._mean**2, 0) + MIN_VARIANCE * scale**2)
            self._running_mean += 0.1 * (self._mean / scale - self._running_mean)
            self._running_std += 0.1 * (self._std / scale - self._running_std)
            self._boundaries = self._mean + self._offsets.values[:, 0] * self._std
        else:
            self._std = self._running_std * scale
            self._boundaries = (self.thresholds.astype(np.float32) - 0.5) * scale
        activities = np.empty(self._sums.shape, np.float32)
        kernels.fill_activities(self._sums, self._boundaries, activities)
        return activities

    def apply_errors(self, pictures: Array, errors: Array, rate: float) -> None:
        """Take an Adam step. `errors`, the gradient of the latest activities, is overwritten."""
        totals, moments, magnitudes = np.empty((3, errors.shape[1]), np.float32)
        gains = 1 / (_SURROGATE_HALF_WIDTH * self._std)
        kernels.apply_surrogate_derivative(self._sums, self._boundaries, gains, errors, totals, moments, magnitudes)
        if not self._is_frozen:
            # The gradient of standardization removes the errors' regression on the sums.
            moments = moments * _SURROGATE_HALF_WIDTH + totals * self._offsets.values[:, 0]
            slopes = moments / (len(errors) * self._std)
            intercepts = totals / len(errors) - slopes * self._mean
            # The denominator bounds the sum of the residuals' magnitudes, and rounding adds under 1 to each.
            scales = (MAX_SUM - len(errors)) / (magnitudes + abs(totals) + abs(moments) + 1e-6)
            residuals = np.empty_like(self._sums)
            kernels.quantize_errors(errors, self._sums, slopes, intercepts, scales, residuals)
            gradient = kernels.multiply_binary(pictures.T, residuals)
            self._update_latent_weights(gradient, self._weight_scale / (scales * self._std), rate)
        self._offsets.gradient = -totals[:, None]
        self._offsets.apply_adam_step(rate * OFFSET_RATE)

    def advance_schedule(self, step: int, step_count: int) -> None:
        """Prune and harden the cords after `step`, which counts from 0."""
        if self._is_frozen:
            return
        completed_fraction = (step + 1) / step_count
        self._is_frozen = completed_fraction >= FREEZING_START
        hardness = compute_hardness(completed_fraction)
        is_selection_due = self._is_frozen or step % min(_SELECTION_INTERVAL, 1 + step_count // _MIN_SELECTIONS) == 0
        if is_selection_due:
            self._select_cords(compute_pruning(completed_fraction))
        if is_selection_due or hardness < 1:
            self._harden_cords(hardness)

    def _update_latent_weights(self, gradient: Array, gradient_scales: Array, rate: float) -> None:
        _, mean_squares = _compute_column_moments(gradient)
        kernels.update_latent_weights(
            gradient,
            gradient_scales,
            self._rates.update_rates(mean_squares * gradient_scales**2, rate),
            self._is_selected,
            np.float32(1 - rate * WEIGHT_DECAY),
            np.float32(1 - rate * PRUNED_WEIGHT_DECAY),
            self._first_moment,
            self._latent,
        )

    def _compute_mean_magnitudes(self) -> Array:
        means = np.empty_like(self._running_mean)
        kernels.fill_selected_means(self._latent, self._is_selected, self._cord_counts, means)
        return means

    def _select_cords(self, pruning: float) -> None:
        """Select the latent weights that are largest relative to their unit's, within the limits for `pruning`."""
        cell_count, unit_count = self._latent.shape
        priorities = np.empty_like(self._weights)
        gains = _PRIORITY_SCALE / SELECTION_HYSTERESIS / self._compute_mean_magnitudes()
        kernels.fill_priorities(self._latent, self._is_selected, gains, np.float32(SELECTION_HYSTERESIS), priorities)
        candidates = np.flatnonzero(priorities > int(_PRIORITY_SCALE * MIN_RELATIVE_MAGNITUDE * pruning))
        candidates = candidates[np.argsort(-priorities.ravel()[candidates], kind="stable")]
        cord_limit = interpolate_limit(self._initial_cords, self._max_cords, pruning)
        free_cords = np.full(unit_count, cord_limit)
        free_outlets = np.full(cell_count, interpolate_limit(unit_count, self._max_outlets, pruning))
        self._is_selected[:] = 0
        allocate_synapses(candidates, free_outlets, free_cords, self._is_selected.ravel().view(bool))
        self._cord_counts = cord_limit - free_cords

    def _harden_cords(self, hardness: float) -> None:
        gains = self._weight_scale * (1 - hardness) / self._compute_mean_magnitudes()
        sign_weight = np.float32(self._weight_scale * hardness)
        kernels.fill_weights(self._latent, self._is_selected, gains, sign_weight, self._weights)


def _compute_column_moments(values: Array) -> tuple[Array, Array]:
    """Return the mean and the mean square of each column."""
    means, mean_squares = np.empty((2, values.shape[1]), np.float32)
    kernels.fill_column_moments(values, means, mean_squares)
    return means, mean_squares
