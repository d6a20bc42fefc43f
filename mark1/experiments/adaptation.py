"""Adapting a trained machine to one writer: the characters of a sheet join its drawings, beside its own slides."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mark1._utils.errors import InputError, format_list, prefix_errors
from mark1.experiments.drawings import add_drawings, get_sheet_slide_count
from mark1.experiments.given_slides import is_given_slides
from mark1.experiments.restoring import SOURCE_KEYS, restore_scenario, restore_slides
from mark1.experiments.result import Experiment, Result, ScoreChange
from mark1.experiments.scenario import Changes, Scenario, build_scenario
from mark1.experiments.stimuli import SlideSets, StimuliConfig, load_pictures, split_source
from mark1.facade.machine import Machine
from mark1.facade.score import score
from mark1.io.pictures.loading import is_sheet_source
from mark1.machine.training_state import SHEET_SLIDE_COUNT_KEY
from mark1.stimuli.slides import Slides, normalize_label
from mark1.training.code_extension import add_class

_SUBSTITUTE_WRITER_COUNT = 300
_MAX_CASE_CONFUSION = 0.75  # the fraction of new characters that may be read as their other case
_TITLES = {"original_test": "The original test", "sheet": "The sheet", "sheet_test": "The writer's test"}


@dataclass(frozen=True, eq=False)
class Adaptation:
    """A machine that is ready to be trained with a sheet, and its scores before that."""

    experiment: Experiment
    scored_slides: dict[str, Slides]  # by the keys of `_TITLES`
    accuracies_before: dict[str, float]
    notes: list[str]

    def add_scores(self, result: Result) -> Result:
        """Return the `result` of training `experiment`, with the scores before and after."""
        changes, notes = {}, []
        for key, slides in self.scored_slides.items():
            after = score(result.machine, slides)
            changes[key] = ScoreChange(self.accuracies_before[key], after.accuracy, after.count, after.qualifier)
            notes.append(f"{_TITLES[key]}: {changes[key]}.")
        if "sheet_test" not in changes:
            notes.append("To measure the gain on unseen writing, set stimuli.test to another sheet by this writer.")
        return replace(result, adaptation=changes, notes=[*notes, *self.notes, *result.notes])


def is_adaptation(machine: Machine, changes: Changes) -> bool:
    """Return whether `changes` add pictures to what `machine` knows, rather than replace its training pictures."""
    if not isinstance(path := changes.get("stimuli.train"), str | Path) or is_given_slides(path):
        return False
    scenario = machine.origin.get("scenario")
    stimuli = scenario.get("stimuli") if isinstance(scenario, dict) else None
    return not (isinstance(stimuli, dict) and stimuli.get("train")) or is_sheet_source(path)


def prepare_adaptation(machine: Machine, changes: Changes, command: str) -> Adaptation:
    """Score `machine`, and then store in it the sheet's characters and any new classes."""
    machine.state.require_code()
    sheet_changes = {key: value for key, value in changes.items() if key.removeprefix("stimuli.") in SOURCE_KEYS}
    sheet, sheet_test = _load_sheets(machine, build_scenario({}, Path(), sheet_changes).stimuli)
    new_labels = _list_new_labels(machine, sheet)
    _check_letter_case(machine, sheet, new_labels)
    other_changes = {key: value for key, value in changes.items() if key not in sheet_changes}
    scenario, sets, notes = _restore_rehearsal(machine, other_changes)

    scored_slides = {"original_test": sets.test, "sheet": sheet} | ({"sheet_test": sheet_test} if sheet_test else {})
    accuracies = {key: _measure_accuracy(machine, slides) for key, slides in scored_slides.items()}
    with prefix_errors("stimuli.train"):
        for label in new_labels:
            add_class(machine.state, label, machine.read(sheet[sheet.labels == label]).meters.mean(axis=0))
    if new_labels:
        notes.append(f"New classes: {format_list(map(repr, new_labels), 40)}.")

    experiment = Experiment(str(machine.origin.get("name", "machine")), command, scenario, machine, sets)
    experiment.record_origin()
    machine.origin[SHEET_SLIDE_COUNT_KEY] = get_sheet_slide_count(machine)
    with prefix_errors("stimuli.train"):
        add_drawings(machine, sheet)
    if sheet_test:
        with prefix_errors("stimuli.test"):
            machine.state.require_code().find_indices(sheet_test.classes)
        # The origin keeps the original test, so that the machine does not depend on the sheets' files.
        experiment = replace(experiment, slides=replace(sets, test=sheet_test, is_holdout=False))
    return Adaptation(experiment, scored_slides, accuracies, notes)


def _load_sheets(machine: Machine, stimuli: StimuliConfig) -> tuple[Slides, Slides | None]:
    """Return the slides to learn, and the writer's test slides if there are any."""
    source = load_pictures(stimuli, machine.optics, trained=True)
    if not source.is_sheet:
        raise InputError(
            f"stimuli.train: {stimuli.train}: this machine was not trained on a set of pictures, so it takes only "
            "sheets (NAME.png with NAME.gt.txt); train a new machine on this set with `mark1 run images`"
        )
    source = split_source(source, stimuli, machine.training_state.learned)
    return source.train, source.test


def _restore_rehearsal(machine: Machine, changes: Changes) -> tuple[Scenario, SlideSets, list[str]]:
    """Return the scenario and the slides that preserve what the machine knows, and notes on them."""
    settings = machine.origin.get("scenario")
    if isinstance(settings, dict):
        scenario = restore_scenario(machine, changes)
        try:
            sets, same_slides = restore_slides(machine, scenario)
            machine.state.require_code().find_indices([*sets.train.classes, *sets.test.classes])
        except InputError as error:
            cause = f"its own slides did not load ({error})"
        else:
            is_expected = same_slides or any(key.startswith("stimuli.") for key in changes)
            return scenario, sets, [] if is_expected else ["The machine's own slides have changed since its last run."]
    else:
        settings = {"seed": machine.model.seed}
        cause = "no scenario trained it"

    classes = [str(label) for label in machine.state.require_code().classes]
    if any(len(normalize_label(label)) != 1 for label in classes):
        raise InputError(f"{cause}, so adaptation would erase its classes; restore its slides, or train a new machine")
    machine.origin["scenario"] = settings | {"stimuli": {"letters": classes, "writers": _SUBSTITUTE_WRITER_COUNT}}
    scenario = restore_scenario(machine, changes)
    with prefix_errors(f"{cause}, and its classes cannot be generated"):
        sets, _ = restore_slides(machine, scenario)
    return scenario, sets, [f"Generated letters replace the machine's own slides and test, since {cause}."]


def _list_new_labels(machine: Machine, slides: Slides) -> list[str]:
    known_labels = set(map(normalize_label, machine.state.require_code().classes))
    return [label for label in map(normalize_label, slides.classes) if label not in known_labels]


def _check_letter_case(machine: Machine, sheet: Slides, new_labels: list[str]) -> None:
    """Capitals that are transcribed in lower case would become new classes that compete with the known ones."""
    known_labels = set(map(normalize_label, machine.state.require_code().classes))
    suspect_labels = [label for label in new_labels if label.swapcase() in known_labels]
    if not suspect_labels:
        return
    slides = sheet[np.isin(sheet.labels, suspect_labels)]
    pairs = zip(slides.labels, machine.read(slides).labels, strict=True)
    confusion = np.mean([label.swapcase() == answer for label, answer in pairs])
    if confusion > _MAX_CASE_CONFUSION:
        raise InputError(
            f"stimuli.train: {format_list(map(repr, suspect_labels))} would be new classes, but the machine reads "
            f"{confusion:.0%} of them as the same letter in the other case; transcribe them in that case"
        )


def _measure_accuracy(machine: Machine, slides: Slides) -> float:
    """Return the accuracy on `slides`, where a class that the machine lacks counts as wrong."""
    known = slides[~np.isin(slides.labels, _list_new_labels(machine, slides))]
    return score(machine, known).accuracy * len(known) / len(slides) if len(known) else 0.0
