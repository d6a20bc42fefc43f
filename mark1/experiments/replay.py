"""Inspecting a finished run: loading its result, and replaying its training up to any simulated time."""

import copy
from collections.abc import Sequence

import numpy as np

from mark1._utils.durations import SECOND, format_duration, parse_duration
from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.files import AnyPath
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.experiments.objects import ObjectReference
from mark1.experiments.result import Experiment, Result
from mark1.experiments.resuming import load_experiment
from mark1.experiments.run import build_machine
from mark1.facade.machine import Machine
from mark1.facade.score import score
from mark1.machine.association import Batch
from mark1.simulation.operator import Operator
from mark1.simulation.probes import Probe
from mark1.stimuli.slides import count_frames, pack_frames
from mark1.training.config import TrainingConfig
from mark1.training.operator import CustomRuleOperator, TrainingOperator
from mark1.training.trainer import Trainer, can_resume

_DEFAULT_TRACE_LENGTH = 10 * SECOND
_TRACE_STEP_COUNT = 100


class ReplayError(InputError):
    """A machine's scenario does not reproduce its state."""


def load_result(path: AnyPath) -> Result:
    """Load a machine, rebuild its slides and score it again, without training."""
    experiment, same_slides = load_experiment(path)
    machine = experiment.machine
    with prefix_errors(path):
        if not same_slides:
            raise InputError("its training slides have changed; restore them, or run the scenario again")
        config = experiment.scenario.training.model_copy(update={"epochs": 0})
        slides = experiment.training_slides
        resume = can_resume(machine.training_state, slides)
        trainer = Trainer(machine.simulation, slides, config, experiment.slides.fresh, stepwise=False, resume=resume)
        training = trainer.run_to_end()
        test = score(machine, experiment.slides.test)
    return Result.from_experiment(experiment, training, test, unseen_faces=None, notes=test.notes, wall_seconds=0)


class Replay:
    """A run's training from its start, on a new machine."""

    def __init__(self, result: Result) -> None:
        self._original = result.machine
        if self._original.training_state.run_start:
            raise ReplayError("this machine has had more than one training run, so its scenario cannot replay it")
        self.end = round(result.training.seconds * SECOND)  # microseconds
        try:
            self.machine = build_machine(result.scenario)
        except InputError as error:
            raise ReplayError(f"{error}; a replay needs the board that the run began with") from None
        code = result.machine.state.require_code().to_strings()  # reused, to avoid fitting it again
        training = result.scenario.training.model_copy(update={"code": code})
        scenario = result.scenario.model_copy(update={"training": training})
        Experiment(result.name, result.command, scenario, self.machine, result.slides).create_trainer().start_process()

    def run_until(self, clock: int) -> None:
        """Process every event up to `clock`, in microseconds, or to the end of the run."""
        self.machine.simulation.run_until(min(int(clock), self.end))

    def run_to_end(self) -> None:
        """Finish the replay, and check that it reproduces the original potentiometers."""
        self.run_until(self.end)
        if not np.array_equal(self.machine.potentiometers, self._original.potentiometers):
            raise ReplayError("this machine differs from its scenario's, so it cannot be replayed; run it again")


def record_trace(
    result: Result, signals: Sequence[str], start: str, length: str | None, every: str | None
) -> tuple[Board, list[Probe]]:
    """Probe a run's training from `start`. `length` defaults to 10 s, or to the rest of the run if `every` is given.

    Return the board as it was at `start`, and the probes.
    """
    replay = Replay(result)
    with prefix_errors("start"):
        start_clock = parse_duration(start)
        if start_clock > replay.end:
            end = format_duration(replay.end / SECOND)
            raise InputError(f"training ends at {end}, got {start}; choose an earlier time")
    if length is None:
        duration = replay.end if every else _DEFAULT_TRACE_LENGTH
    else:
        with prefix_errors("length"):
            duration = parse_duration(length)
    stop_clock = min(start_clock + duration, replay.end)
    if start_clock:
        replay.run_until(start_clock)
    board = replay.machine.board
    probes = [replay.machine.probe(signal, every=every) for signal in signals]
    # In steps, so that a trace that is too long is refused early.
    for clock in np.linspace(start_clock, stop_clock, _TRACE_STEP_COUNT + 1).round():
        replay.run_until(clock)
        for probe in probes:
            if probe.dropped:
                raise InputError(f"{probe.signal} has over {len(probe):,} samples; shorten `length` or raise `every`")
    Replay(result).run_to_end()  # checks a second replay, since the probes would slow the first
    return board, probes


def probe_presentations(
    machine: Machine, pictures: Array, signals: Sequence[str], correction: tuple[int, TrainingConfig] | None = None
) -> tuple[list[Probe], float]:
    """Present `pictures` to a copy of a machine. Return the probes, and the clock at the end in seconds.

    With `correction`, a class index in the code and the training settings, the operator also trains the copy, unless
    the settings name a user's rule that is not in memory.
    """
    machine = copy.deepcopy(machine.copy_for_inference())
    probes = [machine.probe(signal) for signal in signals]
    target, training = correction or (0, None)
    packed_cells = pack_frames(pictures, machine.board.rows, machine.board.columns)
    cells = machine.model.sensitivity.sense_cells(packed_cells, "tests")
    batch = Batch(machine.state.association, cells, np.full(len(cells), target, np.int32))
    indices, frames = np.arange(len(cells)), count_frames(cells, machine.board.cells)
    rule = getattr(training, "rule", None)
    if training and isinstance(rule, ObjectReference):
        operator: Operator = CustomRuleOperator(machine.simulation, training, frames, rule.value)
    elif training and rule is None:
        operator = TrainingOperator(machine.simulation, training, frames, stepwise=True)
    else:
        operator = Operator(machine.simulation, frames)
    machine.simulation.operators.run_process(operator.present_slides(batch, indices))
    return probes, machine.seconds
