"""The immutable description of a machine."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from mark1._numba.bits import from_ints
from mark1._utils.config import Seed
from mark1._utils.durations import SECOND
from mark1._utils.errors import InputError
from mark1.board.board import Board
from mark1.board.loops import find_loop
from mark1.machine.association import AssociationLayer
from mark1.machine.config import HardwareConfig, TimingConfig, install_board
from mark1.machine.imperfections import ImperfectionsConfig, Lags, compute_lags
from mark1.machine.retina import Sensitivity
from mark1.machine.taps import Taps
from mark1.machine.unrolling import FrameTiming, UnrolledBoard, unroll_board

_MAX_STEP_VOLTS = 1000
_MAX_NAMED_NODES = 12  # of a loop, in a message


class MachineConfig(HardwareConfig, TimingConfig, ImperfectionsConfig):
    """Every keyword of `Machine`."""

    seed: Seed = 1


@dataclass(frozen=True, eq=False)
class MachineModel:
    """A board and its hardware, free of faults. Nothing here changes while the clock runs."""

    seed: int
    board: Board
    hardware: HardwareConfig
    timing: TimingConfig
    imperfections: ImperfectionsConfig
    sensitivity: Sensitivity
    _unrolled_boards: dict[int, UnrolledBoard | None] = field(default_factory=dict, init=False)  # by frame count

    def __post_init__(self) -> None:
        if self.board.has_loops and (loop := self._find_instant_loop()):
            names = self.board.list_source_names()[self.board.cells :]
            path = [names[node] for node in loop[:_MAX_NAMED_NODES]] + ["..."] * (len(loop) > _MAX_NAMED_NODES)
            raise InputError(
                f"the cords {' → '.join([*path, path[0]])} make a loop with no lag or delay, whose behaviour is "
                'undefined; give one of them a delay such as "5ms", or set relay_close above 0'
            )

    @classmethod
    def from_settings(cls, board: Board, settings: Mapping[str, Any]) -> Self:
        config = MachineConfig.from_mapping(settings)
        hardware = HardwareConfig.extract_from(config)
        timing = TimingConfig.extract_from(config)
        imperfections = ImperfectionsConfig.extract_from(config)
        step_volts = hardware.motor_speed * timing.pulse / SECOND
        if step_volts > _MAX_STEP_VOLTS:
            raise InputError(
                f"motor_speed × pulse must be at most {_MAX_STEP_VOLTS:,} V, got {step_volts:,g} V; "
                "lower motor_speed or shorten the pulse"
            )
        board = install_board(board, hardware)
        sensitivity = Sensitivity(imperfections, board.cells, config.seed)
        return cls(config.seed, board, hardware, timing, imperfections, sensitivity)

    def to_settings(self) -> dict[str, Any]:
        """Return the settings from which `from_settings` builds an equal model."""
        sections = self.hardware.model_dump() | self.timing.model_dump() | self.imperfections.model_dump()
        return {"seed": self.seed, **sections}

    def replace_board(self, board: Board) -> Self:
        """Return the model with another board, which must have the same retina and number of R-units."""
        sizes = {"rows": self.board.rows, "columns": self.board.columns, "r_units": self.board.r_units}
        return replace(self, board=install_board(board, self.hardware.model_copy(update=sizes)))

    @property
    def lead_time(self) -> int:
        """The microseconds from the start of a presentation to its reading."""
        return self.hardware.slide_change + self.timing.exposure

    @cached_property
    def association(self) -> AssociationLayer:
        return AssociationLayer(self.board)

    @cached_property
    def lags(self) -> list[tuple[Lags, Lags]]:
        """The on and off lags of the cells, the relays and the R-units' inputs."""
        return compute_lags(self.board, self.hardware, self.imperfections, self.seed)

    @cached_property
    def taps(self) -> Taps:
        return Taps(self.board)

    @cached_property
    def settles(self) -> bool:
        """Whether every part comes to rest before the reading of a still slide, and again before the next slide."""
        return self.settles_in_exposure and self.settles_in_gap

    @cached_property
    def settles_in_exposure(self) -> bool:
        rise_time, _ = self._settling_times
        return not self.board.has_loops and self.timing.exposure >= rise_time + self.board.max_path_delay

    @cached_property
    def settles_in_gap(self) -> bool:
        """Whether every part comes to rest in the gap between two slides."""
        _, fall_time = self._settling_times
        return not self.board.has_loops and self.timing.gap >= fall_time + self.board.max_path_delay

    def is_read_unsettled(self, frames: int = 1) -> bool:
        """Whether lags outlast the exposure, a frame or the gap. A board with loops need not settle at all."""
        if self.board.has_loops:
            return False
        return not (self.settles if frames == 1 else self.settles_in_gap and self.unroll_board(frames))

    def unroll_board(self, frames: int) -> UnrolledBoard | None:
        """Return the board for slides of `frames` frames, or None if only simulating each event can read them."""
        if frames not in self._unrolled_boards:
            frame_duration, times = self.timing.compute_frame_duration(frames), self._settling_times
            timing = FrameTiming(frames, frame_duration, self.timing.exposure, times[0], max(times))
            self._unrolled_boards[frames] = unroll_board(self.board, timing)
        return self._unrolled_boards[frames]

    @cached_property
    def _settling_times(self) -> tuple[int, int]:
        """The longest time from light, and from darkness, to the meters' response, without the cords' delays."""
        cell_lags, relay_lags, _ = self.lags
        cell_rise, cell_fall = (max(lag for lag, _ in lags) for lags in cell_lags)
        relay_lag = max(lag for lags in relay_lags for lag, _ in lags)
        propagation = self.board.depth * relay_lag + self.hardware.settle
        return cell_rise + propagation, cell_fall + propagation

    def _find_instant_loop(self) -> list[int]:
        """Return a loop that a signal passes in no time, as indices into the A-units and then the R-units."""
        board = self.board
        close_mask, drop_mask = (sum(mask for lag, mask in lags if not lag) for lags in self.lags[1])
        (is_instant_unit,) = from_ints([close_mask & drop_mask], board.a_units)
        is_instant_cord = (board.sources >= board.cells) & (board.cord_delays == 0) & is_instant_unit[board.targets]
        sources, targets = board.sources[is_instant_cord] - board.cells, board.targets[is_instant_cord]
        if board.is_back_coupled and not self.hardware.settle:
            units, lamps = np.nonzero(board.links)
            sources, targets = np.concatenate([sources, units]), np.concatenate([targets, board.a_units + lamps])
        return find_loop(sources, targets, board.a_units + board.r_units)
