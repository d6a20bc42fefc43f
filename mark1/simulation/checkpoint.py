"""The state of a machine in mid-presentation, as an interrupt would leave it."""

import copy

from mark1._utils.typing import Array
from mark1.simulation.simulation import Simulation


def compute_checkpoint(simulation: Simulation) -> tuple[int, dict[str, Array]]:
    """Return the `ready_time` and the state's arrays that an interrupt would leave, without causing one."""
    simulation.apply_decay()
    operators, motors, now = simulation.operators, simulation.motors, simulation.now
    arrays = {key: array.values for key, array in simulation.state.list_arrays().items()}
    gap = simulation.state.model.timing.gap
    if not operators.active_process:
        return operators.ready_time, arrays
    if not motors.pending_update:
        return operators.wait_end_time if operators.wait_end_time >= now else now + gap, arrays
    # The kernels are bound to these arrays, so the running pulse is applied in place and then undone.
    originals = copy.deepcopy(arrays)
    motors.pending_update(motors.end_time - motors.start_time, motors.end_time)
    updated = copy.deepcopy(arrays)
    for key, values in arrays.items():
        values[:] = originals[key]
    return motors.end_time + gap, updated
