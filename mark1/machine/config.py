"""The settings of a machine's hardware and timing. docs/hardware.md gives the source of each default."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator

from mark1._utils.config import Config, Duration
from mark1._utils.durations import serialize_duration
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.board.defaults import count_r_units
from mark1.board.limits import MAX_R_UNITS, MAX_SIDE, OUTLETS

MAX_POTENTIOMETERS = 2**27
_MAX_END_STOP = 10_000.0  # volts; a step beyond it must still fit 32 bits
_LAG_KEYS = ("slide_change", "cell_rise", "cell_fall", "relay_close", "relay_drop", "settle")
Preset = Literal["shared", "1960", "ideal"]


class HardwareConfig(Config):
    """The machine without its board. A size that is None comes from the board, or else is the Mark I's."""

    preset: Preset = "shared"
    rows: int | None = Field(None, ge=1, le=MAX_SIDE)
    columns: int | None = Field(None, ge=1, le=MAX_SIDE)
    r_units: int | None = Field(None, ge=1, le=MAX_R_UNITS)
    slide_change: Duration = 50_000
    cell_rise: Duration = 40_000
    cell_fall: Duration = 400_000
    relay_close: Duration = 15_000
    relay_drop: Duration = 10_000
    settle: Duration = 20_000
    motor_speed: float = Field(0.5, gt=0, le=_MAX_END_STOP)  # volts a second
    end_stop: float = Field(11.0, ge=0.001, le=_MAX_END_STOP)  # volts
    feedback: bool = False

    @model_validator(mode="before")
    @classmethod
    def _apply_ideal_preset(cls, settings: Any) -> Any:
        if isinstance(settings, dict):
            settings = cls.normalize_settings(settings)
            if settings.get("preset") == "ideal":
                return dict.fromkeys(_LAG_KEYS, 0) | {"end_stop": _MAX_END_STOP} | settings
        return settings

    @property
    def outlets(self) -> int | None:
        return None if self.preset == "ideal" else OUTLETS


class TimingConfig(Config):
    """The durations that the operator chooses, in microseconds."""

    exposure: Duration = 250_000  # from the shutter's opening to the reading
    frame: Duration | None = None  # of a moving slide; by default, the reading falls in the middle of the last
    pulse: Duration = 100_000  # the motors' run, when a lamp is wrong
    gap: Duration = 700_000  # from the shutter's closing to the next slide change
    replug: Duration = 5_000_000  # for each cord pulled or plugged in mid-training

    def compute_frame_duration(self, frames: int) -> int:
        """Return how long each of a slide's `frames` is shown; the last stays until the shutter closes."""
        duration = 2 * self.exposure // (2 * frames - 1) if self.frame is None else self.frame
        if frames > 1 and not 0 < (frames - 1) * duration <= self.exposure:
            raise InputError(
                f"a slide's last frame must appear within the exposure, {serialize_duration(self.exposure)}, but "
                f"{frames:,} frames last {serialize_duration(duration)} each; lengthen `exposure`, or set `frame`"
            )
        return max(1, duration)


def install_board(board: Board, hardware: HardwareConfig) -> Board:
    """Validate `board` against `hardware`, and return it with the preset's potentiometers if it has none."""
    _check_size("rows", hardware.rows, board.rows)
    _check_size("columns", hardware.columns, board.columns)
    board.check_outlets(hardware.outlets, f"unplug some, or use the 'ideal' preset instead of {hardware.preset!r}")
    has_links = board.links.any()
    r_units = board.r_units if has_links else _count_r_units(board, hardware)
    padded_r_units = max(r_units, 8)
    if board.a_units * padded_r_units > MAX_POTENTIOMETERS:
        raise InputError(
            f"A-units × R-units must be at most {MAX_POTENTIOMETERS:,}, got {board.a_units:,} × {padded_r_units}; "
            "reduce a_units or r_units"
        )
    if has_links:
        _check_size("r_units", hardware.r_units, board.r_units)
        _check_links(board, hardware.preset)
    elif hardware.preset == "1960":
        board = replace(board, links=build_1960_links(board.numbers, r_units))
    else:
        board = replace(board, links=np.ones((board.a_units, r_units), bool))
    if hardware.feedback and (fan_out := board.links.sum(axis=1).max()) > 1:
        raise InputError(
            f"feedback needs disjoint source sets, but an A-unit feeds {fan_out} R-units; use preset '1960'"
        )
    return board


def _count_r_units(board: Board, hardware: HardwareConfig) -> int:
    """Return the number of R-units for a board without A→R edges."""
    if not hardware.r_units:
        return count_r_units(board)
    needed_count = int(board.sources.max(initial=0)) + 1 - board.cells - board.a_units  # by the R→A cords
    if hardware.r_units < needed_count:
        raise InputError(f"machine.r_units is {hardware.r_units}, but a cord leads from R{needed_count - 1}")
    return hardware.r_units


def build_1960_links(unit_numbers: Array, r_units: int) -> Array:
    """Return the (A, R) links of preset "1960", in which A-unit n feeds only R-unit n mod R."""
    return (unit_numbers % r_units)[:, None] == np.arange(r_units)


def _check_size(key: str, expected: int | None, actual: int) -> None:
    if expected not in (None, actual):
        raise InputError(f"machine.{key} is {expected}, but the board has {actual}; change one of them")


def _check_links(board: Board, preset: Preset) -> None:
    hint = "remove every A→R edge to get the preset's, or use the 'ideal' preset"
    fan_outs = board.links.sum(axis=1)
    if preset == "1960" and fan_outs.max() > 1:
        unit = f"A{board.numbers[fan_outs.argmax()]}"
        raise InputError(f"{unit} feeds {fan_outs.max()} R-units, but in preset '1960' an A-unit feeds one; {hint}")
    if preset == "shared" and fan_outs.min() < board.r_units:
        unit = f"A{board.numbers[fan_outs.argmin()]}"
        raise InputError(
            f"{unit} feeds {fan_outs.min()} of {board.r_units} R-units, but in preset 'shared' it feeds all; {hint}"
        )
