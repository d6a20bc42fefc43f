"""Deviations of real parts from ideal ones, all off by default. docs/imperfections.md explains each key."""

from functools import partial
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from mark1._numba.bits import pack_bits, to_ints
from mark1._numba.streams import derive_stream_key, draw_uniforms
from mark1._utils.config import Config, Duration
from mark1._utils.durations import SECOND, serialize_duration
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.machine.config import HardwareConfig

Share = Annotated[float, Field(ge=0, le=1)]
Lags = tuple[tuple[int, int], ...]  # each lag in microseconds, and the bit mask of the elements that have it
_LAG_LEVELS = 4  # lags are quantized, so that all elements of one level switch in one event


class ImperfectionsConfig(Config):
    brightness: float = Field(1.0, ge=0, le=100)
    sensitivity_spread: Share = 0.0
    cell_lag_spread: Share = 0.0
    cell_noise: float = Field(0.0, ge=0, le=100)
    dead_cells: Share = 0.0
    stuck_cells: Share = 0.0
    relay_lag_spread: Share = 0.0
    open_relays: Share = 0.0
    closed_relays: Share = 0.0
    motor_spread: Share = 0.0
    asymmetry: float = Field(0.0, ge=-1, le=1)
    backlash: float = Field(0.0, ge=0, le=10)  # volts
    pulse_jitter: Share = 0.0
    wiper_noise: float = Field(0.0, ge=0, le=10)  # volts
    seized_motors: Share = 0.0
    decay: Duration = 0  # the time constant
    wrong_labels: Share = 0.0
    mtbf: Duration = 0
    repair: Duration | None = None  # of the random faults that `mtbf` causes

    @model_validator(mode="after")
    def _check_time_scales(self) -> Self:
        for name in ("decay", "mtbf"):
            duration = getattr(self, name)
            if 0 < duration < SECOND:
                raise InputError(f'{name} must be at least "1s", or 0 for none, got "{serialize_duration(duration)}"')
        return self

    @property
    def is_stochastic(self) -> bool:
        """Whether an epoch without errors can be followed by one with errors."""
        return bool(self.cell_noise or self.wiper_noise or self.wrong_labels or self.decay or self.mtbf)


def draw_tolerances(seed: int, label: str, part_numbers: Array, spread: float) -> Array:
    """Return a factor for each part, uniform within 1 ± `spread`, that depends only on its number and the stream."""
    if not spread:
        return np.ones(part_numbers.shape)
    return 1 + spread * (2 * draw_uniforms(derive_stream_key(seed, label), part_numbers) - 1)


def compute_lags(
    board: Board, hardware: HardwareConfig, imperfections: ImperfectionsConfig, seed: int
) -> list[tuple[Lags, Lags]]:
    """Return the on and off lags of the cells, the relays and the R-units' inputs."""
    draw_cell_lags = partial(_draw_lags, seed, np.arange(board.cells), imperfections.cell_lag_spread)
    draw_relay_lags = partial(_draw_lags, seed, board.numbers, imperfections.relay_lag_spread)
    settle_lags = _draw_lags(seed, board.numbers, 0, "settle", hardware.settle)
    return [
        (draw_cell_lags("cell_rise", hardware.cell_rise), draw_cell_lags("cell_fall", hardware.cell_fall)),
        (draw_relay_lags("relay_close", hardware.relay_close), draw_relay_lags("relay_drop", hardware.relay_drop)),
        (settle_lags, settle_lags),
    ]


def _draw_lags(seed: int, part_numbers: Array, spread: float, label: str, mean_lag: int) -> Lags:
    if not (spread and mean_lag):
        all_parts = (1 << len(part_numbers)) - 1
        return ((mean_lag, all_parts),)
    levels = (draw_uniforms(derive_stream_key(seed, label), part_numbers) * _LAG_LEVELS).astype(int)
    lags = np.rint(mean_lag * (1 + spread * np.linspace(-1, 1, _LAG_LEVELS))).astype(int).tolist()
    masks = to_ints(pack_bits(levels == np.arange(_LAG_LEVELS)[:, None]))
    return tuple(zip(lags, masks, strict=True))
