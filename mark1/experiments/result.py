"""An experiment, and the result of running it: scores and the trained machine."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from mark1._utils.display import render_in_notebook
from mark1._utils.errors import InputError
from mark1._utils.files import AnyPath, write_text
from mark1._utils.version import VERSION
from mark1.board.board import Board
from mark1.board.formats import write_table
from mark1.board.graph import fits_graph, tabulate_board
from mark1.experiments.drawings import mix_drawings, replace_sheet_slides
from mark1.experiments.events import schedule_events
from mark1.experiments.objects import get_object, list_references
from mark1.experiments.output_directory import (
    BOARD_FILE,
    INITIAL_BOARD_FILE,
    MACHINE_FILE,
    RESULT_FILE,
    SLIDES_FILES,
    create_output_directory,
)
from mark1.experiments.scenario import Scenario
from mark1.experiments.slide_files import write_slides
from mark1.experiments.stimuli import SlideSets
from mark1.facade import storage
from mark1.facade.machine import Machine
from mark1.io.scenario_paths import make_absolute, make_relative, map_paths
from mark1.machine.learned_weights import attach_learning
from mark1.machine.training_state import SHEET_SLIDE_COUNT_KEY
from mark1.simulation.serialization import get_board_arrays
from mark1.stimuli.slides import Slides
from mark1.training.result import TrainingResult
from mark1.training.scoring import Score
from mark1.training.trainer import Trainer

MeasureValue = bool | int | float | str | None
_FORMAT_VERSION = 1  # of result.json
_DIGEST_CHUNK_ROWS = 2**14


@dataclass(frozen=True, eq=False, repr=False)
class Experiment:
    """A scenario with its machine and its slides."""

    name: str
    command: str  # that repeats the run, from the same working directory
    scenario: Scenario
    machine: Machine
    slides: SlideSets

    @property
    def training_slides(self) -> Slides:
        """The scenario's training slides, and any drawings that the machine was taught in the console or by sheets."""
        return mix_drawings(self.machine, self.slides)

    def create_trainer(self, stepwise: bool = False, resume: bool = False) -> Trainer:
        """Create the scenario's trainer, and schedule its events."""
        was_trained = self.machine.code is not None  # read first, since a new trainer gives the machine a code
        config = self.scenario.training
        rule = get_object("training.rule", config.rule)
        trainer = Trainer(
            self.machine.simulation, self.training_slides, config, self.slides.fresh, stepwise, resume, rule
        )
        schedule_events(self.scenario.events, self.machine, self.slides, was_trained)
        return trainer

    def record_origin(self) -> None:
        """Store in the machine what `mark1 resume` needs to rebuild the slides."""
        settings = self.scenario.dump_explicit()
        map_paths(settings, make_absolute)
        origin: dict[str, Any] = {"name": self.name, "scenario": settings, "slides": self.slides.train.compute_digest()}
        if self.slides.is_holdout:
            origin["holdout"] = self.slides.test.compute_digest()
        if self.slides.is_sheet or SHEET_SLIDE_COUNT_KEY in self.machine.origin:
            origin[SHEET_SLIDE_COUNT_KEY] = replace_sheet_slides(self.machine, self.slides)
        self.machine.origin = origin

    def save(self, folder: AnyPath | None = None) -> Path:
        """Write machine.npz to a directory without results: by default, a new one under runs/."""
        path = create_output_directory(folder, self.name)
        self._write_machine(path)
        return path

    def _write_machine(self, directory: Path) -> None:
        """Write machine.npz, and a file for each board or `Slides` object, to which its scenario then refers."""
        absolute_directory = directory.resolve()
        origin = storage.convert_origin_paths(self.machine.origin, lambda path: make_relative(path, absolute_directory))
        for key, reference in list_references(self.scenario).items():
            section_name, _, name = key.partition(".")
            section = origin.get("scenario", {}).get(section_name, {})
            if section.get(name) == reference and (file_name := _write_object(reference.value, name, directory)):
                section[name] = file_name
        storage.write_machine(self.machine, directory / MACHINE_FILE, origin)


@dataclass(frozen=True)
class ScoreChange:
    """The accuracy on one set of slides before and after adaptation. The field names are keys of result.json."""

    before: float
    after: float
    count: int
    qualifier: str  # of the score after

    def __str__(self) -> str:
        qualifier = f", {self.qualifier}" if self.qualifier else ""
        return f"accuracy {self.before:.1%} before, {self.after:.1%} after ({self.count:,} slides{qualifier})"


@dataclass(frozen=True, eq=False, repr=False)
class Result(Experiment):
    """The outcome of `run` or `resume`.

    Attributes
    ----------
    name : str
        The scenario's name.
    command : str
        The shell command that repeats the run, from the same working directory. A Python object is a placeholder.
    scenario : Scenario
        The validated settings, with the changes applied.
    machine : Machine
        The trained machine.
    slides : SlideSets
        `slides.train` and `slides.test` are the `Slides` that it was trained and tested on.
    training : TrainingResult
        The stop reason, the counts and the learning curve.
    test : Score
        On the test slides: with `stimuli.writers` and no `stimuli.test`, those of other generated writers.
    unseen_faces : Score or None
        On the typefaces of `stimuli.unseen_faces`, if there are any.
    notes : list of str
        Caveats on the scores, such as test slides that are also training slides.
    wall_seconds : float
        Wall-clock time to build, train and test, in seconds.
    state_digest : str
        The SHA-256 of the potentiometers, the clock and the test's meter readings, taken when the machine was scored.
    adaptation : dict
        Empty unless `resume` added a sheet. Then "original_test", "sheet" and, if the writer has test slides,
        "sheet_test" each give the accuracies `before` and `after`, the `count` of slides and their `qualifier`.
    measures : dict
        The value of each of the `measures` that `run` was given, by name.

    Examples
    --------
    >>> import mark1
    >>> result = mark1.run("bars")
    >>> result.training.stop_reason, result.test.accuracy
    ('converged', 1.0)
    """

    training: TrainingResult
    test: Score
    unseen_faces: Score | None
    notes: list[str]
    wall_seconds: float
    state_digest: str
    _scored_board: Board
    adaptation: dict[str, ScoreChange] = field(default_factory=dict)
    measures: dict[str, MeasureValue] = field(default_factory=dict)

    @classmethod
    def from_experiment(
        cls,
        experiment: Experiment,
        training: TrainingResult,
        test: Score,
        *,
        unseen_faces: Score | None,
        notes: list[str],
        wall_seconds: float,
    ) -> Self:
        """Record the digest and the board now, since the user may change the machine afterwards."""
        return cls(
            name=experiment.name,
            command=experiment.command,
            scenario=experiment.scenario,
            machine=experiment.machine,
            slides=experiment.slides,
            training=training,
            test=test,
            unseen_faces=unseen_faces,
            notes=notes,
            wall_seconds=wall_seconds,
            state_digest=_compute_state_digest(experiment.machine, test),
            _scored_board=experiment.machine.board,
        )

    def __repr__(self) -> str:
        return f"<Result of {self.name}: {self.training.stop_reason}, {self.test!r}>"

    def _repr_html_(self) -> str:
        return render_in_notebook("render_result_html", self)

    @property
    def scores_by_title(self) -> dict[str, Score]:
        stimuli = self.scenario.stimuli
        has_generated_test = stimuli.writers and not stimuli.test and "sheet_test" not in self.adaptation
        scores = {"Unseen writers" if has_generated_test else "Test": self.test}
        return scores | ({"Unseen faces": self.unseen_faces} if self.unseen_faces else {})

    @property
    def machine_changed(self) -> bool:
        """Whether `machine` has been trained or replugged, or had its potentiometers set, since it was scored."""
        # A pickled or copied machine has an equal board, not the same object.
        arrays = get_board_arrays(self.machine.board)
        scored_arrays = get_board_arrays(self._scored_board)
        same_board = all(np.array_equal(arrays[key], scored_arrays[key]) for key in arrays)
        return not same_board or _compute_state_digest(self.machine, self.test) != self.state_digest

    def summary(self) -> dict[str, Any]:
        """Return the contents of result.json.

        Returns
        -------
        dict
            The scores, counts and settings, under the keys that docs/scenarios.md lists.

        Examples
        --------
        >>> import mark1
        >>> summary = mark1.run("bars", seed=2).summary()
        >>> summary["command"]
        'mark1 run bars --seed 2'
        """
        training = self.training
        board = self._scored_board
        adaptation = {key: asdict(change) for key, change in self.adaptation.items()}
        return {
            "format": _FORMAT_VERSION,
            "version": VERSION,
            "scenario": self.name,
            "command": self.command,
            "seed": self.scenario.seed,
            "preset": self.machine.model.hardware.preset,
            "a_units": board.a_units,
            "r_units": board.r_units,
            "potentiometers": int(board.links.sum()),
            "epochs": training.epochs,
            "presentations": training.presentations,
            "fast_forwarded": training.fast_forwarded,
            "corrections": training.corrections,
            "stop_reason": training.stop_reason,
            "simulated_seconds": training.seconds,
            "wall_seconds": round(self.wall_seconds, 3),
            "test": _summarize_score(self.test),
            "test_overlap": self.test.overlap.count,
            "test_qualifier": self.test.qualifier,
            **({"unseen_faces": _summarize_score(self.unseen_faces)} if self.unseen_faces else {}),
            **({"adaptation": adaptation} if adaptation else {}),
            **({"measures": self.measures} if self.measures else {}),
            "state_digest": self.state_digest,
            "notes": self.notes,
            "code": self.test.reading.code.to_strings(),
            "settings": self.scenario.dump_explicit(),
        }

    def save(self, folder: AnyPath | None = None) -> Path:
        """Write result.json, machine.npz and, unless the board is too large for a graph, board.graphml.

        A board or slides that were Python objects go to initial-board.graphml, train.slides.npz and test.slides.npz.

        Parameters
        ----------
        folder : str or path-like, optional
            A directory without results, created if necessary. By default, a new one under runs/.

        Returns
        -------
        pathlib.Path
            The directory, which `resume` and `load` accept.

        Raises
        ------
        InputError
            If the directory contains results or cannot be written, or `machine` has changed since it was scored.

        Examples
        --------
        >>> import mark1
        >>> directory = mark1.run("bars").save()
        >>> sorted(path.name for path in directory.iterdir())
        ['board.graphml', 'machine.npz', 'result.json']
        """

        if self.machine_changed:
            raise InputError(
                "result.machine has changed since it was scored, so the scores would not describe it; "
                "store it alone with mark1.save(result.machine, path), or save the result before changing the machine"
            )
        path = create_output_directory(folder, self.name)
        # The smallest file comes first, so that a disk that fills up keeps the scores.
        write_text(path / RESULT_FILE, json.dumps(self.summary(), indent=2, ensure_ascii=False) + "\n")
        self._write_machine(path)
        if fits_graph(self.machine.board):
            write_table(tabulate_board(attach_learning(self.machine.state)), path / BOARD_FILE)
        return path


def _write_object(value: object, key: str, directory: Path) -> str | None:
    """Write the object of `key` and return the file's name, or return None if no file can hold it."""

    if isinstance(value, Slides):
        write_slides(value, directory / SLIDES_FILES[key])
        return SLIDES_FILES[key]
    if isinstance(value, Board) and fits_graph(value):
        write_table(tabulate_board(value), directory / INITIAL_BOARD_FILE)
        return INITIAL_BOARD_FILE
    return None


def _compute_state_digest(machine: Machine, test: Score) -> str:
    digest = hashlib.sha256()
    clock = np.array([machine.simulation.now])
    for values in (machine.state.potentiometer_counts, clock, test.reading.meter_counts):
        # In chunks, since a whole copy of the largest machine's potentiometers would take a gigabyte.
        for start in range(0, len(values), _DIGEST_CHUNK_ROWS):
            digest.update(values[start : start + _DIGEST_CHUNK_ROWS].astype("<i8", order="C").data)
    return digest.hexdigest()


def _summarize_score(score: Score) -> dict[str, float]:
    return {"count": score.count, "accuracy": score.accuracy, "exact": score.exact}
