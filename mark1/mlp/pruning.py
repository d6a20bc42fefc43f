"""The schedule and the selection rule by which real latent weights become a few synapses of ±1."""

from mark1._numba.jit import kernel
from mark1._utils.typing import Array

# In fractions of the training run.
_PRUNING_END = 0.5
_HARDENING_START = 0.3
_HARDENING_END = 0.7
FREEZING_START = 0.92  # from here on, the synapses are fixed

# Multiples of the learning rate.
WEIGHT_DECAY = 0.04
PRUNED_WEIGHT_DECAY = 0.34  # of a latent weight that has no synapse
OFFSET_RATE = 0.02

SELECTION_HYSTERESIS = 1.2  # a synapse is replaced only by a latent weight that is larger by this factor
MIN_RELATIVE_MAGNITUDE = 0.3  # a weight below this fraction of its unit's mean magnitude is 0 rather than ±1
MIN_VARIANCE = 0.25  # of a unit's sum; a constant sum must not make the derivative infinite


def compute_pruning(completed_fraction: float) -> float:
    """Return 0 while every weight is a synapse, rising to 1 where the cord and outlet limits apply fully."""
    return min(completed_fraction / _PRUNING_END, 1)


def compute_hardness(completed_fraction: float) -> float:
    """Return 0 while the synapses are normalized latent weights, rising to 1 where they are the signs of those."""
    return min(max((completed_fraction - _HARDENING_START) / (_HARDENING_END - _HARDENING_START), 0), 1)


def interpolate_limit(initial_limit: int, final_limit: int, pruning: float) -> int:
    return round(final_limit + (1 - pruning) ** 3 * (initial_limit - final_limit))


@kernel
def allocate_synapses(candidates: Array, row_quotas: Array, column_quotas: Array, is_selected: Array) -> None:
    """Select each flat index in `candidates` in turn while its row and its column have quota, and decrement both."""
    for synapse in candidates:
        row, column = divmod(synapse, len(column_quotas))
        if row_quotas[row] and column_quotas[column]:
            row_quotas[row] -= 1
            column_quotas[column] -= 1
            is_selected[synapse] = True
