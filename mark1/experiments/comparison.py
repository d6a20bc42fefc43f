"""Comparing the Mark I with three textbook classifiers, all trained and tested on the same slides or rows."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.files import AnyPath
from mark1._utils.progress import ProgressCallback
from mark1._utils.typing import Array
from mark1.experiments.result import Experiment
from mark1.experiments.run import build_experiment, build_machine
from mark1.experiments.scenario import Changes, Scenario, load_scenario, normalize_changes
from mark1.experiments.tables import build_table_experiment, is_table
from mark1.facade.score import score
from mark1.machine.codes import find_class_indices
from mark1.stimuli.slides import Slides
from mark1.textbook.baselines import Decisions, NaiveBayes, NeuronLayer, choose_classes
from mark1.textbook.examples import Examples
from mark1.textbook.labels import find_class
from mark1.textbook.mlp_classifier import train_mlp
from mark1.textbook.splitting import TableSplit, load_table_split, measure_row_overlap
from mark1.training.fitted import get_fitted_on
from mark1.training.overlap import Overlap, measure_overlap


@dataclass(frozen=True)
class MethodScore:
    """One method's fractions of the test slides. The field names are the keys of `mark1 compare --json`."""

    method: str
    right: float
    wrong: float
    undecided: float
    best_guess: float  # right when the strongest class is taken
    weights: int
    seconds: float  # of wall time, to train and to test


@dataclass(frozen=True)
class Comparison:
    """The outcome of `compare`.

    Attributes
    ----------
    name, preset : str
        The scenario's or table's name, and the machine's preset.
    train, test : int
        The numbers of training and test slides, or rows.
    rows : list of MethodScore
        One for each method. `method` is its name; `right`, `wrong` and `undecided` are fractions of the test slides,
        which sum to 1; `best_guess` is the fraction right when the strongest class is always taken; `weights` counts
        its parameters; and `seconds` is the wall time to train and test.
    notes : list of str
        Caveats on the scores.
    qualifier : str
        As in `Score`.

    Examples
    --------
    >>> import mark1
    >>> comparison = mark1.compare("bars", hidden=8, mlp_epochs=1)
    >>> comparison.test, comparison.rows[0].right
    (40, 1.0)
    """

    name: str
    preset: str
    train: int
    test: int
    rows: list[MethodScore]
    notes: list[str]
    qualifier: str
    noun: str = "slides"  # or "rows"

    def summary(self) -> list[dict[str, Any]]:
        """Return the output of `mark1 compare --json`."""
        return [asdict(row) | {"count": self.test} for row in self.rows]


@dataclass
class _Evaluator:
    """Each method trains one classifier, and returns its decisions on the test slides and its number of weights."""

    experiment: Experiment
    # What the neurons and the multilayer perceptron see: the experiment's slides, or the rows that they encode.
    train: Slides | Examples
    test: Slides | Examples
    hidden: int | Sequence[int] | None
    mlp_epochs: int | None

    def evaluate_machine(self) -> tuple[Decisions, int]:
        machine = self.experiment.machine
        slides = self.experiment.slides
        self.experiment.create_trainer().run_to_end()
        reading = score(machine, slides.test).reading
        # The code may order the classes differently. The extra last element maps -1, undecided, to itself.
        class_indices = np.full(len(reading.code.classes) + 1, -1)
        class_indices[reading.code.find_indices(slides.train.classes)] = range(len(slides.train.classes))
        choices = class_indices[reading.choices]
        return Decisions(choices, choices), int(machine.board.links.sum())

    def evaluate_neurons(self) -> tuple[Decisions, int]:
        scenario = self.experiment.scenario
        layer = NeuronLayer(self.train, scenario.training.epochs, scenario.seed)
        return layer.classify_examples(self.test), layer.weights.size

    def evaluate_mlp(self) -> tuple[Decisions, int]:
        seed = self.experiment.scenario.seed
        network = train_mlp(self.train, hidden=self.hidden, epochs=self.mlp_epochs, seed=seed)
        sums = network.net.compute_sums(network.prepare_inputs(self.test))
        if sums.shape[1] == 1:  # two classes share one output
            sums = np.hstack([-sums, sums])
        return choose_classes(sums == sums.max(axis=1, keepdims=True), sums), network.weights

    def evaluate_bayes(self) -> tuple[Decisions, int]:
        slides = self.experiment.slides
        classifier = NaiveBayes(self.experiment.machine, slides.train)
        return classifier.classify_slides(slides.test), 2 * classifier.if_true.size + classifier.priors.size


_METHODS: dict[str, Callable[[_Evaluator], tuple[Decisions, int]]] = {
    "Mark I": _Evaluator.evaluate_machine,
    "single neurons": _Evaluator.evaluate_neurons,
    "multilayer perceptron": _Evaluator.evaluate_mlp,
    "Bayes": _Evaluator.evaluate_bayes,
}


def compare(
    scenario: AnyPath | Examples,
    changes: Mapping[str, Any] | None = None,
    *,
    seed: int | None = None,
    hidden: int | Sequence[int] | None = None,
    mlp_epochs: int | None = None,
    output: str | None = None,
    inputs: str | Sequence[str] = (),
    test: AnyPath | Examples | None = None,
    holdout: float | None = None,
    progress: ProgressCallback | None = None,
) -> Comparison:
    """Train and test the Mark I, single neurons, a multilayer perceptron and Bayes on a scenario or a table.

    All four see the same slides or rows, so fresh distortions are drawn only once. A table's encoding and scaling are
    fitted to its training rows.

    Parameters
    ----------
    scenario : str, path-like or Examples
        The name of a shipped scenario, or a TOML file; or a table, as `textbook.read_examples` takes or returns it.
    changes : mapping, optional
        Values by dotted key, as in `run`. For a table, those of the machine, its wiring and its training.
    seed : int, optional
        Replaces the scenario's seed. For a table it is 1 by default, and also selects the held-out rows.
    hidden : int or sequence of int, optional
        The number of units in each hidden layer of the multilayer perceptron; by default 512, or 16 for a table.
    mlp_epochs : int, optional
        The multilayer perceptron's epochs. By default, 5 or enough for 1,000 batches.
    output : str, optional
        A table's class column, by name or by number from 1.
    inputs : str or sequence of str, optional
        Its input columns; by default, as in `textbook.read_examples`.
    test : str, path-like or Examples, optional
        A second table to test on, instead of held-out rows.
    holdout : float, optional
        The fraction of a table's rows to test on, as in `textbook.split_examples`; 0 tests on the training rows. By
        default 0.2, or 0 for a small truth table or fewer than 10 distinct rows, which `notes` then reports.
    progress : callable, optional
        Called before each method as `progress(done, total)`, with numbers of methods.

    Returns
    -------
    Comparison

    Raises
    ------
    InputError
        If the scenario, the table, a change or a setting is invalid, or a setting does not apply.

    Examples
    --------
    >>> import mark1
    >>> comparison = mark1.compare("bars", hidden=8, mlp_epochs=1)
    >>> [row.method for row in comparison.rows]
    ['Mark I', 'single neurons', 'multilayer perceptron', 'Bayes']
    >>> [(row.method, row.right == 1) for row in mark1.compare("xor").rows[:2]]
    [('Mark I', True), ('single neurons', False)]
    """
    if isinstance(scenario, Examples) or is_table(scenario):
        changes = normalize_changes(changes, seed)
        split = load_table_split(scenario, test, output, inputs, holdout, changes.get("seed", 1))
        return _compare_on_table(scenario, split, changes, hidden, mlp_epochs, progress)
    if output or inputs or test is not None or holdout is not None:
        raise InputError(f"{scenario}: output, inputs, test and holdout apply to a table, but this is a scenario")
    config = load_scenario(scenario, changes, seed)
    notes = []
    if config.stimuli.fresh and config.stimuli.is_enabled:
        config = disable_fresh_distortions(config)
        notes.append("Distortions are drawn once, not afresh, so that all see the same slides; raise stimuli.copies.")
    with prefix_errors(scenario):
        experiment = build_experiment(config, Path(scenario).stem)
        slides = experiment.slides
        expected = find_class_indices(slides.test.classes, slides.train.classes)[slides.test.targets]
        rows = _score_methods(_Evaluator(experiment, slides.train, slides.test, hidden, mlp_epochs), expected, progress)
    machine = experiment.machine
    overlap = measure_overlap(slides.test, machine.training_state.learned, get_fitted_on(machine.board))
    return _build_comparison(experiment, rows, notes + overlap.list_notes(), overlap)


def _compare_on_table(
    source: AnyPath | Examples,
    split: TableSplit,
    changes: Changes,
    hidden: int | Sequence[int] | None,
    mlp_epochs: int | None,
    progress: ProgressCallback | None,
) -> Comparison:
    train, test = split.train, split.test or split.train
    name = "table" if isinstance(source, Examples) else Path(source).stem
    indices_by_class: dict[str | None, int] = {label: index for index, label in enumerate(train.classes)}
    # A class that no training row has gets an index that no method chooses.
    indices = {
        label: indices_by_class.get(find_class(label, train.classes), len(train.classes)) for label in test.classes
    }
    expected = np.array([indices[label] for label in test.labels])
    with prefix_errors(source):
        experiment = build_table_experiment(name, train, test, changes)
        rows = _score_methods(_Evaluator(experiment, train, test, hidden, mlp_epochs), expected, progress)
    overlap = measure_row_overlap(train, test)
    is_explained = split.notes and not split.test
    return _build_comparison(experiment, rows, split.notes + ([] if is_explained else overlap.list_notes()), overlap)


def _build_comparison(
    experiment: Experiment, rows: list[MethodScore], notes: list[str], overlap: Overlap
) -> Comparison:
    return Comparison(
        name=experiment.name,
        preset=experiment.scenario.machine.preset,
        train=len(experiment.slides.train),
        test=len(experiment.slides.test),
        rows=rows,
        notes=notes,
        qualifier=overlap.qualifier,
        noun=overlap.noun,
    )


def disable_fresh_distortions(scenario: Scenario) -> Scenario:
    """Return a copy whose distortions are drawn once. Only the Mark I's trainer can draw them at each presentation."""
    return scenario.model_copy(update={"stimuli": scenario.stimuli.model_copy(update={"fresh": False})})


def _score_methods(evaluator: _Evaluator, expected: Array, progress: ProgressCallback | None) -> list[MethodScore]:
    _warm_up(evaluator)
    rows: list[MethodScore] = []
    for method in _METHODS:
        if progress:
            progress(len(rows), len(_METHODS))
        rows.append(_score_method(method, evaluator, expected))
    return rows


def _score_method(method: str, evaluator: _Evaluator, expected: Array) -> MethodScore:
    start_time = time.perf_counter()
    (choices, guesses), weight_count = _METHODS[method](evaluator)
    return MethodScore(
        method=method,
        right=float(np.mean(choices == expected)),
        wrong=float(np.mean((choices != expected) & (choices >= 0))),
        undecided=float(np.mean(choices < 0)),
        best_guess=float(np.mean(guesses == expected)),
        weights=weight_count,
        seconds=time.perf_counter() - start_time,
    )


def _warm_up(evaluator: _Evaluator) -> None:
    """Run one epoch on a few slides, so that no method's time includes loading or compiling kernels."""
    scenario = evaluator.experiment.scenario
    slides = evaluator.experiment.slides
    training = scenario.training.model_copy(update={"epochs": 1})
    short_scenario = scenario.model_copy(update={"events": [], "training": training})
    is_selected = slides.train.compute_class_ranks() < 2
    subset = replace(slides, train=slides.train[is_selected], test=slides.test[:8])
    train = evaluator.train.select_rows(is_selected) if isinstance(evaluator.train, Examples) else subset.train
    experiment = Experiment("", "", short_scenario, build_machine(scenario), subset)
    for evaluate in _METHODS.values():
        evaluate(_Evaluator(experiment, train, train, evaluator.hidden, mlp_epochs=1))
