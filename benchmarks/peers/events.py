"""Timed training with SimPy and NumPy."""

import numpy as np
import simpy

from peers import matrices
from peers.pictures import shift_and_add_noise

RATE = 0.05
MARGIN = 1
VOLTAGE_LIMIT = 11
PHASES = 50, 40, 15, 195  # ms: projector, retina, relays, R-units
EXPOSURE = sum(PHASES)
PULSE = 100
GAP = 700
RELAYS_CLOSE, METERS_RISE = 105, 125  # ms after a presentation starts
RELAYS_DROP, METERS_FALL = 410, 430  # ms after its shutter closes


def train_weights(board, pictures, lamps, epochs, fresh=False, stepwise=False, record=None):
    """One process that applies the delta rule with a margin. It computes the A-layer once for each distinct slide.

    A presentation is one timeout, or with `stepwise` one for each phase. `fresh` shifts each slide by up to a cell
    and flips 2% of its cells, anew in each epoch. `record` gets each change of relays and meters.
    """
    weights = np.zeros((lamps.shape[1], len(board.thresholds)), np.float32)
    rows = list(weights)
    targets = np.where(lamps, 1, -1).tolist()
    upper = np.full_like(weights[0], VOLTAGE_LIMIT)
    lower = np.full_like(weights[0], -VOLTAGE_LIMIT)
    rate = np.float32(RATE)
    random = np.random.default_rng(0)

    def record_changes(start, active, meters, is_corrected):
        end = start + EXPOSURE + PULSE * is_corrected
        record.append((start + RELAYS_CLOSE, active))
        record.append((start + METERS_RISE, meters))
        if is_corrected:
            record.append((end, weights.dot(active)))
        record.append((end + RELAYS_DROP, 0))
        record.append((end + METERS_FALL, 0))

    def present_slides(env):
        for epoch in range(epochs):
            if fresh or epoch == 0:
                slides = shift_and_add_noise(pictures.reshape(-1, 20, 20), 1, 1, 0.02, random) if fresh else pictures
                activity = list(matrices.compute_activity(board, slides.reshape(pictures.shape), np.float32))
            for slide in random.permutation(len(pictures)).tolist():
                if stepwise:
                    for duration in PHASES:
                        yield env.timeout(duration)
                active = activity[slide]
                step = None
                meters = weights.dot(active)
                for row, meter, target in zip(rows, meters.tolist(), targets[slide], strict=True):
                    if meter * target <= MARGIN:
                        step = rate * active if step is None else step
                        if target > 0:
                            np.minimum(np.add(row, step, row), upper, out=row)
                        else:
                            np.maximum(np.subtract(row, step, row), lower, out=row)
                if record is not None:
                    record_changes(env.now, active, meters, step is not None)
                yield env.timeout((0 if stepwise else EXPOSURE) + (0 if step is None else PULSE) + GAP)

    env = simpy.Environment()
    env.run(env.process(present_slides(env)))
    return weights.T
