"""Slides from numeric features, by thermometer coding: a cell is lit where its feature exceeds its level."""

import math
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from mark1._numba.bits import pack_bits
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.limits import MAX_SIDE
from mark1.stimuli.optics import Optics
from mark1.stimuli.slides import Slides, check_slide_count

MAX_RETINA_CELLS = MAX_SIDE**2
_DEFAULT_LEVEL_COUNT = 16
_MAX_BATCH_CELLS = 2**22  # unpacked at one time, a byte each


def fit_levels(samples: Array, levels: ArrayLike | None, default_count: int) -> Array:
    """Return (features, levels) values for (n, features) `samples`.

    `levels` is a count of quantiles, a list of values for all features, or one such list for each feature.
    """
    feature_count = samples.shape[1]
    if levels is None:
        levels = default_count
    if isinstance(levels, Integral) and int(levels) > 0:
        _check_cell_count(feature_count, int(levels))
        return np.array([_compute_quantile_levels(feature, int(levels)) for feature in samples.T])
    try:
        values = np.array(levels, float)
        values = np.broadcast_to(values, (feature_count, values.shape[-1]))
    except (TypeError, ValueError, IndexError):
        values = np.empty(0)
    if not values.size or not np.isfinite(values).all():
        raise InputError(
            f"levels must be a positive integer, a list of finite values, or {feature_count:,} such lists, "
            f"got {levels!r:.60}"
        )
    _check_cell_count(feature_count, values.shape[1])
    return values.copy()


def fit_retina(samples: Array, levels: ArrayLike | None) -> tuple[Array, int, int]:
    """Return the result of `fit_levels`, and the rows and columns of a retina with a cell for each level."""
    values = fit_levels(samples, levels, max(1, min(_DEFAULT_LEVEL_COUNT, MAX_RETINA_CELLS // samples.shape[1])))
    rows = math.ceil(values.size / MAX_SIDE)
    return values, rows, math.ceil(values.size / rows)


def _check_cell_count(feature_count: int, level_count: int) -> None:
    if feature_count * level_count > MAX_RETINA_CELLS:
        raise InputError(
            f"features × levels must be at most {MAX_RETINA_CELLS:,}, got {feature_count:,} × {level_count:,}; "
            "use fewer"
        )


def _compute_quantile_levels(feature: Array, count: int) -> Array:
    """Return `count` levels that divide the values of `feature` evenly, each halfway between two observed values."""
    values = np.sort(feature.astype(float))
    # The minimum is excluded, since a background of zeros would take nearly every level.
    above_minimum = values[values > values[0]]
    if count == 1 or not len(above_minimum):
        return np.full(count, values[0] / 2 + values[-1] / 2)
    upper = above_minimum[((np.arange(count) + 0.5) * len(above_minimum) / count).astype(int)]
    lower = values[np.searchsorted(values, upper) - 1]
    return upper / 2 + lower / 2


def encode_features(samples: Array, levels: Array, rows: int, columns: int) -> Slides:
    """Return unlabelled slides, with cell `feature × levels + level` lit where the feature exceeds that level.

    Any further cells of the retina are dark.
    """
    cell_count = rows * columns
    check_slide_count(len(samples), cell_count)
    batch_size = _MAX_BATCH_CELLS // cell_count
    packed_batches = []
    for start in range(0, len(samples), batch_size):
        batch = samples[start : start + batch_size]
        cells = np.zeros((len(batch), cell_count), np.uint8)
        cells[:, : levels.size] = (batch[:, :, None] > levels).reshape(len(batch), -1)
        packed_batches.append(pack_bits(cells, 0))
    optics = Optics.create_identity(rows, columns)
    return Slides.from_bits(np.concatenate(packed_batches), optics, ("",), np.zeros(len(samples)))
