"""Running a scenario: board and slides → machine → training → test → result."""

import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mark1._utils.cache import get_or_create
from mark1._utils.durations import serialize_duration
from mark1._utils.errors import InputError, format_list, prefix_errors
from mark1._utils.files import AnyPath, list_bundled_files, locate_file
from mark1._utils.progress import ProgressCallback
from mark1.board.board import Board
from mark1.board.recipes import Recipe, generate_board, read_recipe
from mark1.experiments.command_line import format_command
from mark1.experiments.drawings import list_classes_without_slides
from mark1.experiments.given_slides import is_given_slides, load_given_slides
from mark1.experiments.measures import Measures, compute_measures, name_measures
from mark1.experiments.objects import ObjectReference, draw_board, get_object, wrap_board
from mark1.experiments.result import Experiment, Result
from mark1.experiments.scenario import Changes, Scenario, WiringConfig, load_scenario, normalize_changes
from mark1.experiments.stimuli import SlideSets, make_slides
from mark1.facade.machine import Machine
from mark1.facade.score import score
from mark1.facade.storage import get_machine_file
from mark1.machine.learned_weights import parse_trained_optics, parse_trained_slides
from mark1.stimuli.holdout import is_holdout_reduced
from mark1.stimuli.optics import FramingConfig
from mark1.training.fitted import check_unseen, get_board_optics, get_fitted_on
from mark1.training.operator import CustomRule
from mark1.training.scoring import Score

# Among thousands of real pictures a few always coincide, which does not merit a note.
_AMBIGUITY_NOTE_SLIDE_LIMIT = 5000


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run. `trial.save()` writes its machine, ready for `resume`."""

    def __init__(self, experiment: Experiment) -> None:
        self.trial = experiment


def run(
    scenario: AnyPath,
    changes: Mapping[str, Any] | None = None,
    *,
    seed: int | None = None,
    rule: CustomRule | None = None,
    measures: Measures | None = None,
    stepwise: bool = False,
    progress: ProgressCallback | None = None,
) -> Result:
    """Build a scenario's machine and slides, train the machine and test it. No file is written.

    Parameters
    ----------
    scenario : str or path-like
        The name of a shipped scenario, or a TOML file.
    changes : mapping, optional
        Values by dotted key, as after `--set`, such as {"training.epochs": 5}. Paths are relative to the working
        directory. "wiring.board" also takes a networkx graph, or a function of the seed that returns one.
        "stimuli.train" and "stimuli.test" also take `Slides`, which replace the scenario's own.
    seed : int, optional
        Replaces the scenario's seed.
    rule : callable, optional
        A learning rule, as in `train`; the same as the change "training.rule". It replaces the scenario's `mode`,
        `system` and `margin`.
    measures : mapping of str to callable, optional
        Functions of the `Result` that each return a number, a boolean or a string, for `Result.measures`.
    stepwise : bool
        Simulate every event. This is slower, with the same result.
    progress : callable, optional
        Called during training as `progress(done, maximum)`, with numbers of presentations.

    Returns
    -------
    Result

    Raises
    ------
    InputError
        If the scenario, a change or a file that they name is invalid.
    KeyboardInterrupt
        After Ctrl-C. During training or testing, the exception's `trial.save()` writes the machine for `resume`.

    Examples
    --------
    >>> import mark1
    >>> result = mark1.run("bars", {"training.epochs": 1}, seed=2)
    >>> result.training.stop_reason, result.training.presentations
    ('epoch_limit', 40)
    >>> board = mark1.random_board(a_units=64)
    >>> measures = {"units": lambda result: len(result.machine.potentiometers)}
    >>> mark1.run("shapes", {"wiring.board": board, "training.epochs": 1}, measures=measures).measures
    {'units': 64}
    """
    start_time = time.perf_counter()
    changes = normalize_changes(changes, seed, rule)
    measure_functions = name_measures(measures)
    config = load_scenario(scenario, changes)
    command = format_command("run", scenario, normalize_changes(changes, config.seed))
    with prefix_errors(scenario):
        experiment = build_experiment(config, Path(scenario).stem, command)
        experiment.record_origin()
        result = run_experiment(experiment, start_time, stepwise, progress)
        return replace(result, measures=compute_measures(result, measure_functions))


def build_experiment(scenario: Scenario, name: str = "", command: str = "") -> Experiment:
    """Build a scenario's untrained machine and its slides."""
    scenario = resolve_board(scenario)
    machine = build_machine(scenario)
    return Experiment(name, command, scenario, machine, build_slides(scenario, machine.board))


def resolve_board(scenario: Scenario) -> Scenario:
    """Replace a function or a raw graph by the board for the scenario's seed, so that a replay gets the same board."""
    reference = scenario.wiring.board
    if not isinstance(reference, ObjectReference) or isinstance(reference.value, Board):
        return scenario
    wiring = scenario.wiring.model_copy(update={"board": wrap_board(build_board(scenario), reference.name)})
    return scenario.model_copy(update={"wiring": wiring})


def find_machine_file(source: str, changes: Changes) -> Path | None:
    """Return the machine file that `source` names, or None if it names a scenario."""
    with prefix_errors(source):
        path = get_machine_file(source)
        if path.suffix.lower() != ".npz" or (source.lower() in list_bundled_files("scenarios") and not path.exists()):
            return None
        if changes:
            raise InputError("--set and --seed change a scenario, but this machine is trained; omit them")
    return path


def run_experiment(
    experiment: Experiment,
    start_time: float,
    stepwise: bool = False,
    progress: ProgressCallback | None = None,
    resume: bool = False,
) -> Result:
    """Train and test. `start_time` is the `time.perf_counter()` from which wall time counts."""
    machine = experiment.machine
    slides = experiment.slides
    trainer = experiment.create_trainer(stepwise, resume)
    was_finished = resume and trainer.get_stop_reason() == "epoch_limit"
    try:
        training = trainer.run_to_end(progress)
        test = score(machine, slides.test, stepwise=stepwise)
        unseen_faces = score(machine, slides.unseen_faces, stepwise=stepwise) if slides.unseen_faces else None
        notes = list_notes(experiment, test)
    except KeyboardInterrupt:
        raise Interrupted(experiment) from None
    if was_finished:
        notes.append("This training run was finished already; raise training.epochs to continue.")
    wall_seconds = time.perf_counter() - start_time
    return Result.from_experiment(
        experiment, training, test, unseen_faces=unseen_faces, notes=notes, wall_seconds=wall_seconds
    )


def build_machine(scenario: Scenario) -> Machine:
    board = build_board(scenario)
    return Machine(
        board,
        seed=scenario.seed,
        **scenario.machine.dump_explicit(),
        **scenario.timing.dump_explicit(),
        **scenario.imperfections.dump_explicit(),
    )


def build_slides(scenario: Scenario, board: Board) -> SlideSets:
    """Build a scenario's slides. Users' pictures pass through the optics that a board was fitted with.

    A start from the board's volts takes the optics that they were learned through, for letters too.
    """
    stimuli = scenario.stimuli
    optics = stimuli.build_optics(board.rows, board.columns)
    board_optics = get_board_optics(board) if stimuli.train else None
    if scenario.training.start == "board" and (stimuli.train or stimuli.letters):
        board_optics = parse_trained_optics(board) or board_optics
    if board_optics:
        for key in sorted(stimuli.model_fields_set & FramingConfig.model_fields.keys()):
            given, expected = getattr(stimuli, key), getattr(board_optics, key)
            if given != expected:
                raise InputError(
                    f"the board was fitted or trained with stimuli.{key} = {expected!r}, got {given!r}; omit the key"
                )
        optics = board_optics
    learned = parse_trained_slides(board) if scenario.training.start == "board" else None
    slides = make_slides(stimuli, optics, scenario.seed, get_fitted_on(board), learned)
    check_unseen(board, slides.test)
    return slides


def build_board(scenario: Scenario) -> Board:
    wiring = scenario.wiring
    rows, columns = _choose_retina(scenario)
    if (source := get_object("wiring.board", wiring.board)) is not None:
        with prefix_errors("wiring.board"):
            return draw_board(source, scenario.seed, rows, columns)
    key = "wiring", repr(wiring.dump_explicit())
    path, recipe = get_or_create(key, lambda: _locate_board(wiring), is_small=True)
    if recipe:
        hardware = scenario.machine
        with prefix_errors("wiring"):
            return generate_board(recipe, rows or 20, columns or 20, hardware.outlets, scenario.seed, hardware.r_units)
    from mark1.board.formats import read_table

    return get_or_create(("board", path), lambda: read_table(path).board)


def _locate_board(wiring: WiringConfig) -> tuple[Path, Recipe | None]:
    """Return the file that `wiring` names, and its changed recipe unless it is a finished board."""
    with prefix_errors("wiring.board"):
        path = locate_file("wiring", wiring.board)
    with prefix_errors("wiring"):
        if path.suffix.lower() == ".toml":
            return path, read_recipe(path, wiring.changes)
        if wiring.changes:
            key = next(iter(wiring.changes))
            raise InputError(f"{key!r} changes a recipe, but {wiring.board} is a finished board; remove it")
    return path, None


def _choose_retina(scenario: Scenario) -> tuple[int | None, int | None]:
    """Return the rows and columns that [machine] states, or else those of the `Slides` to train on."""
    hardware, source = scenario.machine, scenario.stimuli.train
    if source and is_given_slides(source):
        slides = load_given_slides("stimuli.train", source)
        return hardware.rows or slides.rows, hardware.columns or slides.columns
    return hardware.rows, hardware.columns


def list_notes(experiment: Experiment, test: Score) -> list[str]:
    """List the caveats on the scores."""
    machine = experiment.machine
    slides = experiment.slides
    notes = []
    if len(slides.originals) < _AMBIGUITY_NOTE_SLIDE_LIMIT and (ambiguous := slides.originals.find_ambiguous_classes()):
        groups = format_list(" = ".join(map(_format_label, group)) for group in ambiguous)
        notes.append(f"Some classes have identical slides, which no machine can tell apart: {groups}.")
    if blank_count := int(slides.originals.blank.sum()):
        notes.append(f"{blank_count:,} of the training pictures are blank on the retina.")
    notes += test.notes
    if slides.omitted_faces:
        notes.append(f"These unseen faces lack some letters, and are not scored: {format_list(slides.omitted_faces)}.")
    if slides.is_sheet and test.overlap.copy_count:
        notes.append(
            "No unseen characters are available, so this score may overstate the accuracy on other pages; "
            "set stimuli.test to another sheet, or write each character five times."
        )
    if slides.is_holdout and is_holdout_reduced(slides.originals, slides.test, experiment.scenario.stimuli.holdout):
        notes.append(
            f"Only {len(slides.test):,} of the {len(slides.test) + len(slides.originals):,} pictures are held out, "
            "since pictures that were learned earlier, and copies of training pictures, cannot be."
        )
    if missing := list_classes_without_slides(machine, slides):
        notes.append(
            f"There are no training slides of {format_list(map(repr, missing))}, which may have been unlearned."
        )
    pending_events = [event for event in experiment.scenario.events if event.at > machine.simulation.now]
    if pending_events:
        times = format_list(serialize_duration(event.at) for event in pending_events)
        notes.append(f"Training ended before the events at {times}; raise training.epochs to reach them.")
    if slides.test.frames > 1 and not (machine.board.has_delays or machine.board.has_loops):
        notes.append(
            "The board has no delays or loops, so it hardly sees earlier frames; see wiring.delay and wiring.hold."
        )
    if machine.model.is_read_unsettled(slides.test.frames):
        notes.append("The exposure or the gap is shorter than the machine's lags, so it is read unsettled.")
    return notes


def _format_label(label: object) -> str:
    """Append the code point to a non-ASCII character, to distinguish it from its homoglyphs."""
    text = str(label)
    return f"{text} (U+{ord(text):04X})" if len(text) == 1 and not text.isascii() else text
