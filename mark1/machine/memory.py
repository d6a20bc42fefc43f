"""Building a board's potentiometers, each with its own motor and gears."""

import numpy as np

from mark1._numba.jit import allocate_aligned
from mark1._numba.simd import FIXED_POINT_ONE
from mark1.board.board import Board
from mark1.machine.config import HardwareConfig
from mark1.machine.faults import compute_motor_numbers
from mark1.machine.imperfections import ImperfectionsConfig, draw_tolerances
from mark1.machine.kernels.memory import COUNTS_PER_VOLT, TICKS_PER_TIME_CONSTANT, PotentiometerArrays


def build_memory(
    board: Board, hardware: HardwareConfig, imperfections: ImperfectionsConfig, seed: int
) -> PotentiometerArrays:
    """Return potentiometers at zero, with each gear in the middle of its backlash. The caller sets `motors`."""
    lane_count = -(-board.r_units // 8) * 8
    shape = board.a_units + 1, lane_count
    empty_shape = 0, lane_count

    links = allocate_aligned(shape, np.int32)
    links[:-1, : board.r_units] = -board.links.astype(np.int32)

    backlash = round(imperfections.backlash * COUNTS_PER_VOLT)
    slack = allocate_aligned(shape if backlash else empty_shape, np.int32)
    slack[:] = backlash // 2

    speeds = allocate_aligned(shape if imperfections.motor_spread else empty_shape, np.int32)
    if imperfections.motor_spread:
        factors = draw_tolerances(seed, "motor speed", compute_motor_numbers(board), imperfections.motor_spread)
        speeds[:-1, : board.r_units] = np.rint(factors * FIXED_POINT_ONE)

    return PotentiometerArrays(
        potentiometers=allocate_aligned(shape, np.int32),
        links=links,
        motors=allocate_aligned(shape, np.int32),
        all_motors_work=np.zeros(1, bool),
        speeds=speeds,
        slack=slack,
        dense_r_units=board.r_units if board.links.all() else 0,
        backlash=backlash,
        end_stop=round(hardware.end_stop * COUNTS_PER_VOLT),
        tick_duration=imperfections.decay // TICKS_PER_TIME_CONSTANT,
        wiper_noise=float(imperfections.wiper_noise * COUNTS_PER_VOLT),
        feedback=hardware.feedback,
    )
