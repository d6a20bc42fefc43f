"""Fast-forwarding for probes, with the meters and the clock of every presentation."""

from typing import NamedTuple

from mark1._numba.jit import kernel
from mark1._utils.typing import Array
from mark1.machine.kernels.memory import CORRECTIONS, NOISELESS, read_meters
from mark1.machine.kernels.reinforcement import TrainingBuffers, train_batch


class Recording(NamedTuple):
    end_times: Array  # (n,) microseconds at which each presentation's gap ends
    is_corrected: Array  # (n,) booleans
    meters: Array  # (n, 2, lanes) int64 counts before and after the correction, free of noise


@kernel
def record_batch(
    recording: Recording,
    buffers: TrainingBuffers,
    spans: Array,
    units: Array,
    targets: Array,
    indices: Array,
    lead_time: int,
    gap: int,
    last_start: int,
    first: int,
    last: int,
    now: int,
) -> tuple[int, int]:
    """Do what `train_batch` does, and fill those rows of `recording`."""
    lane_count, meters = len(buffers.pulses), recording.meters
    for position in range(first, last):
        if now > last_start:
            return position, now
        start, end = spans[indices[position], 0], spans[indices[position], 1]
        read_meters(buffers.memory, units, start, end, meters[position], 0, buffers.workspace[0], NOISELESS, lane_count)
        correction_count = buffers.counters[CORRECTIONS]
        times = lead_time, gap, last_start
        _, now = train_batch(buffers, spans, units, targets, indices, *times, position, position + 1, now)
        recording.end_times[position] = now
        recording.is_corrected[position] = buffers.counters[CORRECTIONS] > correction_count
        if recording.is_corrected[position]:
            read_meters(
                buffers.memory, units, start, end, meters[position], 1, buffers.workspace[0], NOISELESS, lane_count
            )
        else:
            for lane in range(lane_count):
                meters[position, 1, lane] = meters[position, 0, lane]
    return last, now
