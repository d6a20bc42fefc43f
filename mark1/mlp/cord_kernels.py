"""The kernels of `CordLayer`. The last axis of an array is the A-unit, so that every inner loop is vectorized.

Both large matrix products have a binary factor, and so are sums of selected rows. These are taken in 16-bit integers,
which is exact and several times faster than BLAS.
"""

import numpy as np

from mark1._numba.jit import allocate_aligned, inline, kernel
from mark1._numba.simd import load64, load_scalar, store_vector
from mark1._utils.typing import Array
from mark1.mlp.layers import MOMENTUM

_BLOCK_WIDTH = 64  # columns, as in `load64`
MAX_SUM = 2**15 - 1
_ZERO = np.float32(0)
_ONE = np.float32(1)
_MOMENTUM = np.float32(MOMENTUM)
_MIN_MAGNITUDE = np.float32(1e-20)  # smaller values are set to zero, since subnormal numbers are slow


def multiply_binary(selector: Array, matrix: Array) -> Array:
    """Return `selector` @ `matrix`, for a boolean and an int16 matrix. No sum may exceed ±`MAX_SUM`."""
    starts = np.empty(len(selector) + 1, np.int64)
    indices = np.empty(np.count_nonzero(selector) + 1, np.uint32)
    _fill_index_lists(selector.view(np.uint8), starts, indices)
    sums = np.empty((len(selector), matrix.shape[1]), np.int16)
    _sum_rows(starts, indices, matrix, allocate_aligned((len(matrix), _BLOCK_WIDTH), np.int16), sums)
    return sums


@kernel
def _fill_index_lists(matrix: Array, starts: Array, indices: Array) -> None:
    """List the nonzero columns of row i of `matrix` in `indices[starts[i] : starts[i + 1]]`."""
    count = np.uint64(0)
    starts[0] = 0
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            indices[count] = column  # overwritten if the element is false, which avoids a branch
            count += np.uint64(matrix[row, column])
        starts[row + 1] = count


@kernel
def _sum_rows(starts: Array, indices: Array, matrix: Array, block: Array, sums: Array) -> None:
    """Fill row i of `sums` with the sum of the rows of `matrix` in index list i.

    Each 64 columns are first copied to the buffer `block`, where they are contiguous and stay in the CPU cache.
    """
    row_count, width = matrix.shape
    tail_start = width - width % _BLOCK_WIDTH
    for column in range(0, tail_start, _BLOCK_WIDTH):
        for row in range(row_count):
            store_vector(block, row * _BLOCK_WIDTH, load64(matrix, row * width + column))
        for output in range(len(sums)):
            total = load64(block, 0) & 0
            for position in range(starts[output], starts[output + 1]):
                total += load64(block, np.int64(load_scalar(indices, position)) * _BLOCK_WIDTH)
            store_vector(sums, output * width + column, total)
    if tail_start < width:
        for output in range(len(sums)):
            tail = sums[output, tail_start:]
            tail[:] = 0
            for position in range(starts[output], starts[output + 1]):
                offset = np.int64(indices[position]) * width + tail_start
                for column in range(len(tail)):
                    tail[column] += load_scalar(matrix, offset + column)


@kernel
def fill_column_moments(values: Array, means: Array, mean_squares: Array) -> None:
    means[:] = 0
    mean_squares[:] = 0
    weight = np.float32(1 / len(values))
    for row in range(values.shape[0]):
        for unit in range(values.shape[1]):
            value = np.float32(values[row, unit])
            means[unit] += weight * value
            mean_squares[unit] += weight * value * value


@kernel
def fill_activities(sums: Array, thresholds: Array, activities: Array) -> None:
    for row in range(sums.shape[0]):
        for unit in range(sums.shape[1]):
            activities[row, unit] = _ONE if np.float32(sums[row, unit]) > thresholds[unit] else _ZERO


@kernel
def apply_surrogate_derivative(
    sums: Array, thresholds: Array, gains: Array, errors: Array, totals: Array, moments: Array, magnitudes: Array
) -> None:
    """Multiply `errors` by a triangle of half-width 1 / `gains` around the threshold.

    Fill the last three (units,) arrays with the sums of the new errors, of their products with the distance from the
    threshold in half-widths, and of their absolute values.
    """
    totals[:] = 0
    moments[:] = 0
    magnitudes[:] = 0
    for row in range(sums.shape[0]):
        for unit in range(sums.shape[1]):
            distance = (np.float32(sums[row, unit]) - thresholds[unit]) * gains[unit]
            error = errors[row, unit] * _clip_negative(_ONE - abs(distance))
            errors[row, unit] = error
            totals[unit] += error
            moments[unit] += error * distance
            magnitudes[unit] += abs(error)


@inline
def _clip_negative(value: np.float32) -> np.float32:
    return value if value > _ZERO else _ZERO


@kernel
def quantize_errors(errors: Array, sums: Array, slopes: Array, intercepts: Array, scales: Array, output: Array) -> None:
    """Fill int16 `output` with `scales` × (`errors` − `slopes` × `sums` − `intercepts`), rounded."""
    for row in range(sums.shape[0]):
        for unit in range(sums.shape[1]):
            residual = errors[row, unit] - slopes[unit] * np.float32(sums[row, unit]) - intercepts[unit]
            output[row, unit] = np.int32(np.rint(residual * scales[unit]))


@kernel
def update_latent_weights(
    gradient: Array,
    gradient_scales: Array,
    rates: Array,
    is_selected: Array,
    selected_decay: np.float32,
    pruned_decay: np.float32,
    momentum: Array,
    latent: Array,
) -> None:
    """Take a momentum step with (units,) `rates`, and multiply each latent weight by its decay factor."""
    for cell in range(latent.shape[0]):
        for unit in range(latent.shape[1]):
            velocity = _MOMENTUM * momentum[cell, unit] + np.float32(gradient[cell, unit]) * gradient_scales[unit]
            velocity = velocity if abs(velocity) > _MIN_MAGNITUDE else _ZERO
            momentum[cell, unit] = velocity
            value = latent[cell, unit] - rates[unit] * velocity
            value *= selected_decay if is_selected[cell, unit] else pruned_decay
            latent[cell, unit] = value if abs(value) > _MIN_MAGNITUDE else _ZERO


@kernel
def fill_selected_means(latent: Array, is_selected: Array, counts: Array, means: Array) -> None:
    """Fill (units,) `means` with the mean magnitude of the selected weights, of which there are `counts`."""
    means[:] = 0
    for cell in range(latent.shape[0]):
        for unit in range(latent.shape[1]):
            means[unit] += abs(latent[cell, unit]) * np.float32(is_selected[cell, unit])
    for unit in range(len(means)):
        means[unit] = means[unit] / max(counts[unit], 1) + 1e-12


@kernel
def fill_weights(latent: Array, is_selected: Array, gains: Array, sign_weight: np.float32, weights: Array) -> None:
    """Fill int16 `weights` with `gains` × `latent` + `sign_weight` × its sign where selected, and 0 elsewhere."""
    for cell in range(latent.shape[0]):
        for unit in range(latent.shape[1]):
            value = latent[cell, unit]
            weight = gains[unit] * value + (sign_weight if value > _ZERO else -sign_weight)
            weights[cell, unit] = np.int32(np.rint(weight * np.float32(is_selected[cell, unit])))


@kernel
def fill_priorities(latent: Array, is_selected: Array, gains: Array, hysteresis: np.float32, priorities: Array) -> None:
    """Fill int16 `priorities` with `gains` × the magnitudes, times `hysteresis` where selected."""
    for cell in range(latent.shape[0]):
        for unit in range(latent.shape[1]):
            priority = abs(latent[cell, unit]) * gains[unit] * (hysteresis if is_selected[cell, unit] else _ONE)
            priorities[cell, unit] = np.int32(priority if priority < np.float32(MAX_SUM) else np.float32(MAX_SUM))
