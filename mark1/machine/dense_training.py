"""Fast-forwarding the plain delta rule with the kernels on narrow integers, wherever they give the exact result."""

from typing import NamedTuple

import numpy as np

from mark1._numba.bits import unpack_bits
from mark1._numba.parallel import run_in_chunks
from mark1._utils.typing import Array
from mark1.machine.association import Batch
from mark1.machine.kernels.dense import (
    BLOCK_SIZE,
    GROUP_SIZE,
    arrange_weights,
    count_presentations,
    restore_weights,
    train_group,
)
from mark1.machine.kernels.reinforcement import TrainingBuffers, compute_step, is_plain_delta_rule

_MIN_DENSITY = 0.1  # the share of closed relays below which lists of them are faster
_MIN_CLOSED_RELAYS = 40  # the same on a small board, which is padded to a whole block
_SAMPLE_SIZE = 32  # slides
_MAX_8_BIT_UNITS = 4096  # whose 8-bit weights cannot overflow the 16-bit sums
_MIN_8_BIT_RELAYS = 2**24  # slides × A-units; fewer do not repay the compilation of a second kernel
_MIN_PARALLEL_RELAYS = 2**21  # slides × A-units
_MAX_RECORDED_METERS = 2**20


class DenseBatch(NamedTuple):
    """Presentations that have turned the potentiometers, but that the machine has yet to count."""

    meters: Array  # (groups, n, readings, GROUP_SIZE) steps
    flags: Array  # (groups, n), nonzero where a lamp was corrected
    targets: Array
    indices: Array
    step: int  # counts

    def count_range(self, buffers: TrainingBuffers, start: int, end: int) -> int:
        """Count the presentations from `start` to `end`, once and in order. Return how many had a pulse."""
        return count_presentations(buffers.counters, buffers.recent_meters, buffers.recent_targets, *self, start, end)

    def compute_meter_counts(self) -> Array:
        """Return the (n, readings, lanes) meters in counts."""
        groups = self.meters.view(f"V{self.meters.strides[2]}")[..., 0]  # which NumPy transposes as single elements
        return np.ascontiguousarray(groups.transpose(1, 2, 0)).view(np.int32) * np.int64(self.step)


class DenseTrainer:
    """Trains a copy of the potentiometers, and installs it unless a weight has outgrown its type."""

    def __init__(self, buffers: TrainingBuffers) -> None:
        self._buffers = buffers
        self._a_units, lane_count = buffers.memory.potentiometers[:-1].shape
        self._step = compute_step(buffers.rule, 1, buffers.rule.pulse)
        self.max_slide_count = _MAX_RECORDED_METERS // lane_count
        self._is_dense: bool | None = None  # estimated from the first batch
        # A type that has failed once is not tried again.
        self._dtypes: list[type[np.signedinteger]] = []
        if self._step and is_plain_delta_rule(buffers):
            self._dtypes = [np.int8, np.int16] if self._a_units <= _MAX_8_BIT_UNITS else [np.int16]

    def can_train(self, batch: Batch) -> bool:
        if not (self._dtypes and self._buffers.memory.all_motors_work[0]):
            return False
        if self._is_dense is None:
            relays = batch.association.compute_relays(batch.cells[:: -(-len(batch.cells) // _SAMPLE_SIZE)].copy())
            closed_count = np.count_nonzero(unpack_bits(relays, self._a_units)) / len(relays)
            self._is_dense = bool(closed_count >= max(_MIN_CLOSED_RELAYS, _MIN_DENSITY * self._a_units))
        return self._is_dense

    def train_slides(self, batch: Batch, indices: Array, reading_count: int) -> DenseBatch | None:
        """Turn the potentiometers for the slides at `indices`, or return None and change nothing.

        With a `reading_count` of 2, the meters are also read after each correction.
        """
        potentiometers = self._buffers.memory.potentiometers[:-1]
        steps = potentiometers // self._step
        if (steps * self._step != potentiometers).any():
            self._dtypes = []
        group_count = steps.shape[1] // GROUP_SIZE
        meters = np.empty((group_count, len(indices), reading_count, GROUP_SIZE), np.int32)
        flags = np.empty((group_count, len(indices)), np.uint8)
        for dtype in self._dtypes[:]:
            if dtype is np.int8 and len(indices) * self._a_units < _MIN_8_BIT_RELAYS:
                continue
            if self._train_groups(steps, dtype, batch, indices, meters, flags):
                return DenseBatch(meters, flags, batch.targets, indices, self._step)
            self._dtypes.remove(dtype)
        return None

    def _train_groups(
        self, steps: Array, dtype: type[np.signedinteger], batch: Batch, indices: Array, meters: Array, flags: Array
    ) -> bool:
        """Train with weights of `dtype`, and return whether the result is exact and has been installed."""
        memory, step = self._buffers.memory, self._step
        limit = min(memory.end_stop // step, np.iinfo(dtype).max - 1, (2**31 - 1) // self._a_units)
        if abs(steps).max() > limit:
            return False
        padded = np.zeros((-(-self._a_units // BLOCK_SIZE) * BLOCK_SIZE, steps.shape[1]), dtype)
        padded[: self._a_units] = steps
        weights = arrange_weights(padded)
        words = self._buffers.words.reshape(-1, len(weights), GROUP_SIZE).transpose(1, 0, 2).copy()
        margin = min(self._buffers.rule.margin // step, 2**31 - 1)
        shared_arguments = batch.relays, batch.targets, indices, margin, limit
        held = []

        def train_chunk(groups: slice) -> None:
            for group in range(groups.start, groups.stop):
                held.append(train_group(weights[group], words[group], meters[group], flags[group], *shared_arguments))

        is_large = len(indices) * self._a_units >= _MIN_PARALLEL_RELAYS
        group_count = -(-memory.dense_r_units // GROUP_SIZE)
        meters[group_count:] = flags[group_count:] = 0  # a group of padding alone
        run_in_chunks(train_chunk, group_count, 1 if is_large else group_count)
        if any(held) and limit * step != memory.end_stop:
            return False
        np.multiply(restore_weights(weights)[: self._a_units], np.int32(step), out=memory.potentiometers[:-1])
        return True
