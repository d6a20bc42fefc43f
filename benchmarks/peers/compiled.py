"""Training as a plain numba loop over dense float32, with no clock."""

import numba
import numpy as np

from peers import matrices
from peers.events import MARGIN, RATE, VOLTAGE_LIMIT


def train_weights(board, pictures, lamps, epochs):
    """The A-layer once, then the delta rule with a margin, in a new order each epoch."""
    activity = matrices.compute_activity(board, pictures, np.float32)
    weights = np.zeros((lamps.shape[1], activity.shape[1]), np.float32)
    targets = np.where(lamps, 1, -1).astype(np.float32)
    random = np.random.default_rng(0)
    for _ in range(epochs):
        _train_epoch(activity, targets, random.permutation(len(pictures)), weights)
    return weights.T


@numba.njit(fastmath=True)  # lets LLVM vectorise the sums
def _train_epoch(activity, targets, order, weights):
    limit = np.float32(VOLTAGE_LIMIT)
    for slide in order:
        active = activity[slide]
        for lamp in range(len(weights)):
            row = weights[lamp]
            meter = np.float32(0)
            for unit in range(len(row)):
                meter += row[unit] * active[unit]
            if meter * targets[slide, lamp] <= MARGIN:
                step = np.float32(RATE) * targets[slide, lamp]
                for unit in range(len(row)):
                    row[unit] = min(max(row[unit] + step * active[unit], -limit), limit)
