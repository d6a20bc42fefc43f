"""Following a board from one instant to the next, at a cost in proportion to what has changed."""

from typing import NamedTuple

import numpy as np

from mark1._numba.jit import kernel
from mark1._numba.simd import count_trailing_zeros
from mark1._utils.typing import Array


class FanOut(NamedTuple):
    """What each input leads to, in compressed sparse row form."""

    cord_starts: Array  # (inputs + 1,)
    cord_targets: Array  # A-units
    cord_signs: Array
    tap_starts: Array  # (inputs + 1,)
    taps: Array


@kernel
def propagate_changes(
    fan_out: FanOut, inputs: Array, previous_inputs: Array, margins: Array, driven: Array, changed_taps: Array
) -> None:
    """Apply the difference between two packed states of the inputs, and update `previous_inputs`.

    `margins` is each A-unit's input minus its threshold, and the packed `driven` is set where that is at least 0. The
    packed `changed_taps` receives the taps of the inputs that have changed.
    """
    one = np.uint64(1)
    changed_taps[:] = 0
    for word in range(len(inputs)):
        changed = inputs[word] ^ previous_inputs[word]
        previous_inputs[word] = inputs[word]
        while changed:
            bit = count_trailing_zeros(changed)
            changed &= changed - one
            direction = 1 if inputs[word] >> np.uint64(bit) & one else -1
            index = 64 * word + bit
            for cord in range(fan_out.cord_starts[index], fan_out.cord_starts[index + 1]):
                unit = fan_out.cord_targets[cord]
                was_driven = margins[unit] >= 0
                margins[unit] += direction * fan_out.cord_signs[cord]
                driven[unit >> 6] ^= np.uint64(was_driven != (margins[unit] >= 0)) << np.uint64(unit & 63)
            for tap in fan_out.taps[fan_out.tap_starts[index] : fan_out.tap_starts[index + 1]]:
                changed_taps[tap >> 6] |= one << np.uint64(tap & 63)
