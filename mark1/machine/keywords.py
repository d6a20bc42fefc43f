"""The keywords of `Machine`, with the types that callers give. A test compares them with `MachineConfig`."""

from typing import Literal, TypedDict

from mark1.machine.config import Preset


class MachineKeywords(TypedDict, total=False):
    seed: int
    preset: Preset
    rows: int | None
    columns: int | None
    r_units: int | None
    slide_change: str
    cell_rise: str
    cell_fall: str
    relay_close: str
    relay_drop: str
    settle: str
    motor_speed: float
    end_stop: float
    feedback: bool
    exposure: str
    frame: str | None
    pulse: str
    gap: str
    replug: str
    brightness: float
    sensitivity_spread: float
    cell_lag_spread: float
    cell_noise: float
    dead_cells: float
    stuck_cells: float
    relay_lag_spread: float
    open_relays: float
    closed_relays: float
    motor_spread: float
    asymmetry: float
    backlash: float
    pulse_jitter: float
    wiper_noise: float
    seized_motors: float
    decay: str | Literal[0]
    wrong_labels: float
    mtbf: str | Literal[0]
    repair: str | None
