"""Reinforcement: which lamps the operator corrects and for how long (the mode), and which motors turn (the system).

To add a mode, append its name to `MODES` and to `Mode` in training/config.py, and give it a branch in `_apply_mode`.
"""

from typing import Any, NamedTuple

import numpy as np

from mark1._numba.jit import inline, kernel, subroutine
from mark1._numba.simd import (
    broadcast8,
    compare_greater,
    count_ones,
    load8,
    load_scalar,
    mask_lanes,
    prefetch_element,
    store_vector,
    vector_max,
    vector_min,
)
from mark1._numba.streams import draw_bits, draw_integer, draw_uniform
from mark1._utils.typing import Array
from mark1.machine.kernels.lists import list_closed_units
from mark1.machine.kernels.memory import (
    CORRECTIONS,
    LATEST_TARGET,
    MOVED,
    PRESENTATIONS,
    WRONG_LAMPS,
    PotentiometerArrays,
    apply_due_decay,
    count_active,
    has_nonzero_lane,
    read_meters,
    turn_row,
    turn_rows,
)

# The first two are the delta rule, which has a vectorized path. Every later mode goes through `_apply_mode`.
MODES = ("error", "until-right", "proportional", "forced", "spontaneous")
_ERROR, _UNTIL_RIGHT, _PROPORTIONAL, _FORCED, _SPONTANEOUS = range(len(MODES))
# The modes that give each lamp its own pulse length. Only they have the number of closed relays computed.
_VARIABLE_PULSE_MODES = (_PROPORTIONAL,)
SYSTEMS = ("alpha", "beta", "gamma")
_ALPHA, _BETA, _GAMMA = range(len(SYSTEMS))
NO_PULSE = -1

# The rows of `TrainingBuffers.workspace`, each with one element for each lamp.
_DIRECTIONS = 0  # of its motors: 1, −1, or 0 for no correction
_STEPS = 1  # counts that they turn
SOURCE_SET_SIZES = 2
_ACTIVE_COUNTS = 3  # closed relays in its source set
_QUOTIENTS = 4  # of the total step that the beta or gamma system divides among A-units
_REMAINDERS = 5
WORKSPACE_ROWS = 6

# The indices of random draws. Another order would give other results.
_MISLABEL_DRAW, _OTHER_LABEL_DRAW, _JITTER_DRAW, _WIPER_DRAW, _TIE_DRAW = range(5)
_MAX_STEP = 2 * 10**8  # counts in one pulse, so that 32 bits hold it
_PREFETCH_DISTANCE = 8  # slides


class RuleParameters(NamedTuple):
    mode: int  # index in `MODES`
    system: int  # index in `SYSTEMS`
    margin: int  # counts
    proportion: float
    max_pulses: int  # in one presentation
    pulse: int  # microseconds
    settle: int  # microseconds from a pulse to the next reading
    speed: float  # counts per microsecond
    asymmetry: float
    jitter: float
    wrong_labels: float
    key: int  # of the operator's random stream


class TrainingBuffers(NamedTuple):
    memory: PotentiometerArrays
    rule: RuleParameters
    words: Array  # (classes, lanes): 1 for lit, −1 for dark, 0 for padding
    recent_meters: Array  # (2ⁿ + 1, lanes): a ring buffer of each slide's first reading, and a row for later ones
    recent_targets: Array  # (2ⁿ,) the class of each of those slides
    workspace: Array  # (WORKSPACE_ROWS, lanes) int32
    pulses: Array  # (lanes,) microseconds that each lamp's motors are to run, in `_VARIABLE_PULSE_MODES`
    counters: Array  # `TrainingState.counters`


@inline
def _apply_mode(
    rule: RuleParameters,
    feedback: bool,
    lane: int,
    expected: int,
    meter: int,
    error: int,
    active_counts: Array,
    reading_key: int,
) -> tuple[int, float, bool]:
    """Return one lamp's motor direction (1, −1 or 0), its pulse in microseconds, and whether it counts as wrong.

    `expected` is 1 for lit, −1 for dark, or 0 in a padding lane, whose direction must be 0. `meter` is in counts.
    `error` is the delta rule's direction. The pulse must not exceed `rule.pulse`. A mode that shortens it, or reads
    `active_counts`, must be in `_VARIABLE_PULSE_MODES`.
    """
    direction = error
    pulse = float(rule.pulse)
    is_wrong = error != 0
    if rule.mode == _FORCED:
        direction = max(expected, 0) if feedback else expected
    elif rule.mode == _PROPORTIONAL:
        residual = expected * rule.margin - meter
        direction = max(-1, min(residual, 1))
        pulse = min(pulse, rule.proportion * abs(residual) / (max(1, active_counts[lane]) * rule.speed))
        is_wrong &= expected * meter <= 0
    elif rule.mode == _SPONTANEOUS:
        if meter > 0 or (meter == 0 and not feedback and draw_uniform(reading_key, _TIE_DRAW + lane) < 0.5):
            direction = abs(expected)
        else:
            direction = 0 if feedback else -abs(expected)
    return direction, pulse, is_wrong


@subroutine
def _plan_pulses(
    rule: RuleParameters, feedback: bool, word: Array, meters: Array, workspace: Array, pulses: Array, reading_key: int
) -> tuple[int, int]:
    """Apply feedback, the mode and jitter to each lamp. Return the longest pulse and the number of wrong lamps."""
    max_pulse = NO_PULSE
    wrong_count = 0
    jitter_factor = 1.0
    if rule.jitter:
        jitter_factor += rule.jitter * (2 * draw_uniform(reading_key, _JITTER_DRAW) - 1)
    for lane in range(len(word)):
        expected = word[lane]
        meter = meters[lane]
        error = workspace[_DIRECTIONS, lane]
        if feedback and expected < 0 and meter <= 0:  # an inhibited meter reads zero, inside any margin
            error = 0
        direction, pulse, is_wrong = _apply_mode(
            rule, feedback, lane, expected, meter, error, workspace[_ACTIVE_COUNTS], reading_key
        )
        wrong_count += is_wrong
        workspace[_DIRECTIONS, lane] = direction
        pulses[lane] = int(pulse * jitter_factor + 0.5)
        if direction:
            max_pulse = max(max_pulse, pulses[lane])
    return max_pulse, wrong_count


@inline
def _compute_errors(
    buffers: TrainingBuffers, units: Array, start: int, end: int, target: int, now: int, attempt: int, lane_count: int
) -> int:
    """Read the meters for the closed relays `units[start:end]`, and return the pulse in microseconds or `NO_PULSE`.

    `attempt` is the number of earlier readings in this presentation.
    """
    memory, rule, words = buffers.memory, buffers.rule, buffers.words
    meters, workspace, counters = buffers.recent_meters, buffers.workspace, buffers.counters
    apply_due_decay(memory, now, counters)
    presentation = counters[PRESENTATIONS] - (attempt > 0)  # the first reading has already counted it
    ring_size = len(buffers.recent_targets)
    row = ring_size if attempt else presentation & (ring_size - 1)
    presentation_key = draw_bits(rule.key, presentation)
    reading_key = draw_bits(presentation_key, _TIE_DRAW + 1 + attempt)
    noise_key = draw_bits(reading_key, _WIPER_DRAW)
    read_meters(memory, units, start, end, meters, row, workspace[_ACTIVE_COUNTS], noise_key, lane_count)

    noisy_target = target
    if rule.wrong_labels and draw_uniform(presentation_key, _MISLABEL_DRAW) < rule.wrong_labels:
        noisy_target = (target + 1 + draw_integer(presentation_key, _OTHER_LABEL_DRAW, len(words) - 1)) % len(words)

    # The delta rule: a lamp is wrong unless expected × meter exceeds the margin.
    wrong_count = 0
    margin = min(rule.margin, np.iinfo(meters.dtype).max)
    for lane in range(0, lane_count, 8):
        expected = load8(words, noisy_target * lane_count + lane)
        errors = mask_lanes(expected, ~compare_greater(load8(meters, row * lane_count + lane) * expected, margin))
        store_vector(workspace, _DIRECTIONS * lane_count + lane, errors)
        wrong_count += count_ones(compare_greater(errors & 1, 0))
    pulse = rule.pulse if wrong_count else NO_PULSE

    if rule.mode > _UNTIL_RIGHT or memory.feedback or (rule.jitter and wrong_count):
        if rule.mode in _VARIABLE_PULSE_MODES:
            count_active(memory.links, memory.dense_r_units, units, start, end, workspace[_ACTIVE_COUNTS])
        pulse, wrong_count = _plan_pulses(
            rule, memory.feedback, words[noisy_target], meters[row], workspace, buffers.pulses, reading_key
        )
    if not attempt:
        buffers.recent_targets[row] = target
        counters[LATEST_TARGET] = noisy_target
        counters[PRESENTATIONS] += 1
        counters[CORRECTIONS] += pulse != NO_PULSE
        counters[WRONG_LAMPS] += wrong_count
    return pulse


@inline
def _update_weights(
    buffers: TrainingBuffers, units: Array, start: int, end: int, elapsed: int, now: int, lane_count: int
) -> None:
    """Apply Δw = rate × error × activity, for motors that have run for `elapsed` microseconds until `now`."""
    memory, rule, workspace = buffers.memory, buffers.rule, buffers.workspace
    apply_due_decay(memory, now, buffers.counters)
    if rule.mode in _VARIABLE_PULSE_MODES:
        for lane in range(lane_count):
            direction = workspace[_DIRECTIONS, lane]
            workspace[_STEPS, lane] = direction * _compute_step(rule, direction, min(buffers.pulses[lane], elapsed))
    else:
        step_up = _compute_step(rule, 1, elapsed)
        step_down = _compute_step(rule, -1, elapsed)
        for lane in range(0, lane_count, 8):
            directions = load8(workspace, _DIRECTIONS * lane_count + lane)
            steps = vector_max(directions, 0) * step_up + vector_min(directions, 0) * step_down
            store_vector(workspace, _STEPS * lane_count + lane, steps)
    # Only the general path detects movement, which needs to be seen just once in an epoch.
    if rule.system != _ALPHA or not buffers.counters[MOVED]:
        buffers.counters[MOVED] |= _apply_system(memory, rule.system, workspace, units, start, end)
        return
    for lane in range(0, lane_count, 8):
        steps = load8(workspace, _STEPS * lane_count + lane)
        if lane_count == 8 or has_nonzero_lane(steps):
            turn_rows(memory, units, start, end, steps, lane, lane_count)


def compute_step(rule: RuleParameters, direction: int, elapsed: int) -> int:
    """Return the unsigned counts that a motor turns in `elapsed` microseconds."""
    return int(rule.speed * elapsed * (1 + direction * rule.asymmetry) + 0.5)


_compute_step = inline(compute_step)


@subroutine
def _apply_system(
    memory: PotentiometerArrays, system: int, workspace: Array, units: Array, start: int, end: int
) -> bool:
    """Turn the potentiometers by the steps in `workspace`, and return whether anything moved.

    Alpha gives each closed relay the step. Beta divides among them one step for each A-unit of the source set.
    Gamma gives each the step, and subtracts their total from the open relays.
    """
    lane_count = workspace.shape[1]
    moved = broadcast8(workspace, 0)
    if system != _ALPHA:
        count_active(memory.links, memory.dense_r_units, units, start, end, workspace[_ACTIVE_COUNTS])
        for lane in range(lane_count):
            step = abs(workspace[_STEPS, lane])
            source_set_size = workspace[SOURCE_SET_SIZES, lane]
            active_count = workspace[_ACTIVE_COUNTS, lane]
            if system == _BETA:
                total = step * source_set_size
                divisor = active_count
            else:
                total = step * active_count
                divisor = source_set_size - active_count
            if not divisor:  # no A-unit can take the total, so this lamp is not corrected
                workspace[_STEPS, lane] = total = 0
            workspace[_QUOTIENTS, lane] = min(total // max(divisor, 1), _MAX_STEP)
            workspace[_REMAINDERS, lane] = total % max(divisor, 1)
    for lane in range(0, lane_count, 8):
        steps = load8(workspace, _STEPS * lane_count + lane)
        directions = load8(workspace, _DIRECTIONS * lane_count + lane)
        quotients = load8(workspace, _QUOTIENTS * lane_count + lane)
        remainders = load8(workspace, _REMAINDERS * lane_count + lane)
        for index in range(start, end):
            offset = load_scalar(units, index) * lane_count + lane
            if system == _BETA:
                steps, remainders = _divide_steps(quotients, remainders, directions, load8(memory.links, offset))
            moved = moved | turn_row(memory, offset, steps)
        if system == _GAMMA:
            index = start
            for unit in range(len(memory.links) - 1):
                if index < end and load_scalar(units, index) == unit:  # a closed relay
                    index += 1
                    continue
                offset = unit * lane_count + lane
                steps, remainders = _divide_steps(quotients, remainders, directions * -1, load8(memory.links, offset))
                moved = moved | turn_row(memory, offset, steps)
    return has_nonzero_lane(moved)


@inline
def _divide_steps(quotients: Any, remainders: Any, directions: Any, links: Any) -> tuple[Any, Any]:
    """Return one A-unit's steps and the new remainders. The first few get one count more, so that the sum is exact."""
    extra = vector_min(remainders, links & 1)
    return (quotients + extra) * directions, remainders - extra


@kernel
def compute_errors(buffers: TrainingBuffers, relays: Array, units: Array, target: int, now: int, attempt: int) -> int:
    """Take one stepwise reading from packed `relays`, and return the pulse in microseconds or `NO_PULSE`."""
    end = list_closed_units(relays, len(buffers.memory.links) - 1, units)
    return _compute_errors(buffers, units, 0, end, target, now, attempt, len(buffers.pulses))


@kernel
def update_weights(buffers: TrainingBuffers, relays: Array, units: Array, elapsed: int, now: int) -> None:
    """Apply the latest stepwise reading's correction through packed `relays`."""
    end = list_closed_units(relays, len(buffers.memory.links) - 1, units)
    _update_weights(buffers, units, 0, end, elapsed, now, len(buffers.pulses))


@kernel
def train_batch(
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
    """Fast-forward the slides at `indices[first:last]`, starting none after `last_start`.

    `lead_time` is the microseconds from the start of a presentation to its reading. Return the position reached in
    `indices`, and the clock.
    """
    lane_count = len(buffers.pulses)
    for position in range(first, last):
        if now > last_start:
            return position, now
        if position + 2 * _PREFETCH_DISTANCE < len(indices):  # a list's address is in its span, so spans go first
            far_slide = load_scalar(indices, position + 2 * _PREFETCH_DISTANCE)
            near_slide = load_scalar(indices, position + _PREFETCH_DISTANCE)
            prefetch_element(spans, 2 * far_slide)
            prefetch_element(targets, far_slide)
            for cache_line in range(6):
                prefetch_element(units, load_scalar(spans, 2 * near_slide) + 32 * cache_line)
        slide = load_scalar(indices, position)
        start = load_scalar(spans, 2 * slide)
        end = load_scalar(spans, 2 * slide + 1)
        target = load_scalar(targets, slide)
        if lane_count == 8:  # the usual count, as a constant for which the compiler specializes
            now = _train_slide(buffers, units, start, end, target, now + lead_time, 8) + gap
        else:
            now = _train_slide(buffers, units, start, end, target, now + lead_time, lane_count) + gap
    return last, now


@inline
def _train_slide(
    buffers: TrainingBuffers, units: Array, start: int, end: int, target: int, now: int, lane_count: int
) -> int:
    """Read and correct one slide from its first reading at `now`, and return the time at which the shutter closes."""
    for attempt in range(buffers.rule.max_pulses):
        now += buffers.rule.settle if attempt else 0
        pulse = _compute_errors(buffers, units, start, end, target, now, attempt, lane_count)
        if pulse == NO_PULSE:
            break
        now += pulse
        _update_weights(buffers, units, start, end, pulse, now, lane_count)
    return now


def is_plain_delta_rule(buffers: TrainingBuffers) -> bool:
    """Return whether this is the alpha system's delta rule, with no imperfection of training."""
    memory, rule = buffers.memory, buffers.rule
    if len(memory.speeds) or memory.backlash or memory.tick_duration or memory.wiper_noise or memory.feedback:
        return False
    return rule.mode == _ERROR and rule.system == _ALPHA and not (rule.asymmetry or rule.jitter or rule.wrong_labels)
