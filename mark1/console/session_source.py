"""The input of a session: a scenario, or a saved machine and the scenario that trained it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mark1._numba.streams import derive_stream_key
from mark1._utils.errors import InputError, prefix_errors
from mark1.board.board import Board
from mark1.board.diff import count_cord_changes
from mark1.board.graph import validate_board
from mark1.board.unit_edits import replace_thresholds
from mark1.board.validation import validate_table
from mark1.console.original_board import OriginalBoard
from mark1.experiments.events import Event, TimedRewiring
from mark1.experiments.result import Experiment
from mark1.experiments.resuming import load_experiment
from mark1.experiments.run import build_experiment, build_machine, find_machine_file
from mark1.experiments.scenario import Changes, load_scenario
from mark1.experiments.stimuli import SlideSets
from mark1.facade.machine import Machine
from mark1.facade.storage import load
from mark1.training.config import TrainingConfig
from mark1.training.initialization import initialize_machine

DEFAULT_SCENARIO = Path(__file__).with_name("welcome.toml")
_PYTHON_RULE_NOTICE = "A Python rule trained this machine. Files do not store it, so Train uses the delta rule."


@dataclass(frozen=True, eq=False)
class SessionSource:
    name: str
    machine: Machine
    slide_sets: SlideSets | None = None
    training: TrainingConfig = field(default_factory=TrainingConfig)
    notice: str = ""  # the page's first status message
    events: list[Event] = field(default_factory=list)
    experiment: Experiment | None = None
    original_board: OriginalBoard | None = None  # if the scenario has rewired a saved machine
    initial_machine: Machine | None = None  # as `training.start` leaves it; None stands for all potentiometers at 0 V
    start_error: str = ""  # why those two could not be rebuilt for a saved machine
    start_warning: str = ""  # if they were rebuilt from a board file that may have changed


def load_session_source(source: str | None, changes: Changes) -> SessionSource:
    """`source` is a scenario, a machine.npz or the directory of a run; None is `DEFAULT_SCENARIO`."""
    if source and (machine_path := find_machine_file(source, changes)):
        return _load_saved_machine(machine_path)
    scenario = load_scenario(source or DEFAULT_SCENARIO, changes)
    name = Path(source or DEFAULT_SCENARIO).stem
    with prefix_errors(source or name):
        prepared = _prepare_experiment(build_experiment(scenario, name))
    return prepared if scenario.training.start == "zero" else replace(prepared, initial_machine=prepared.machine)


def _load_saved_machine(path: Path) -> SessionSource:
    machine = load(path)
    if "scenario" not in machine.origin:
        if machine.training_state.drawings:
            return SessionSource(path.stem, machine)
        notice = "This machine comes without slides. Draw, and it reads what you draw."
        return SessionSource(path.stem, machine, notice=notice)
    try:
        experiment, has_same_slides = load_experiment(path)
        source = _prepare_experiment(experiment)
    except InputError as error:
        return SessionSource(path.stem, machine, notice=f"It reads drawings, but its slides did not load: {error}")
    if not has_same_slides:
        experiment.machine.training_state.close_run()  # a training run cannot be resumed on other slides
    try:
        return _rebuild_start(source, experiment)
    except InputError as error:  # the board's file may have been moved or replaced
        return replace(source, start_error=str(error))


def _rebuild_start(source: SessionSource, experiment: Experiment) -> SessionSource:
    """Add the board and the potentiometers with which the run of a saved machine began."""
    machine, start = source.machine, source.training.start
    board, now = machine.board, machine.simulation.now
    is_rewired = any(isinstance(event, TimedRewiring) and event.at <= now for event in source.events)
    if is_rewired or start == "board":
        initial_machine = build_machine(experiment.scenario)
        old_board = machine.model.replace_board(initial_machine.board).board  # raises if their sizes differ
    elif start == "random":
        initial_machine = Machine(board, **machine.model.to_settings())
    if is_rewired:
        _, old_indices, indices = np.intersect1d(old_board.numbers, board.numbers, return_indices=True)
        old_board = replace_thresholds(old_board, dict(zip(old_indices, board.thresholds[indices], strict=True)))
        source = replace(source, original_board=OriginalBoard(old_board, is_rebuilt=True))
    if is_rewired or start == "board":
        file_name = Path(experiment.scenario.wiring.board).name
        if not _is_rewiring_of(machine, old_board, source.events):
            warning = (
                f"{file_name} does not reproduce the saved cords: it has changed, or they were edited or recycled."
            )
            source = replace(source, start_warning=warning)
        elif start == "board":  # a saved machine does not record its initial volts
            source = replace(source, start_warning=f"The volts are those in {file_name} now, which may have changed.")
    if start != "zero":
        initialize_machine(initial_machine.simulation, experiment.slides.train, source.training, None)
        source = replace(source, initial_machine=initial_machine)
    return source


def _is_rewiring_of(machine: Machine, board: Board, events: list[Event]) -> bool:
    """Return whether `board` has the cords of `machine` at some point of the scenario's past rewirings."""
    model = machine.model
    rewirings = [(event.at, index, event) for index, event in enumerate(events) if isinstance(event, TimedRewiring)]
    for event_time, index, event in sorted(rewirings):
        if event_time > machine.simulation.now or not count_cord_changes(board, machine.board):
            break
        seed = derive_stream_key(model.seed, f"event {index}") % 2**63  # as in `schedule_events`
        try:
            table, _ = event.apply_to(validate_board(board), seed=seed, outlets=model.hardware.outlets)
            board = model.replace_board(validate_table(table).board).board
        except InputError:  # "recycle" needs the volts of its time, and another board may lack an event's units
            return False
    return not count_cord_changes(board, machine.board)


def _prepare_experiment(experiment: Experiment) -> SessionSource:
    machine, scenario, slide_sets = experiment.machine, experiment.scenario, experiment.slides
    if machine.code is None:
        experiment.create_trainer()  # assigns the code, so that the lamps are labelled before training
    for slides in (slide_sets.train, slide_sets.test):
        machine.state.require_code().find_indices(slides.classes)  # raises for a class that the code lacks
    experiment.record_origin()
    notice = _PYTHON_RULE_NOTICE if scenario.training.rule else ""
    return SessionSource(experiment.name, machine, slide_sets, scenario.training, notice, scenario.events, experiment)
