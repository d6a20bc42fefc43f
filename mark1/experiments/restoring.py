"""Rebuilding the scenario and the slides of a saved machine."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mark1._utils.errors import InputError
from mark1.experiments.drawings import convert_drawings, get_sheet_slide_count
from mark1.experiments.scenario import Changes, Scenario, build_scenario
from mark1.experiments.stimuli import SlideSets, SourceSlides, StimuliConfig, distort_sets, load_source, split_source
from mark1.facade.machine import Machine
from mark1.facade.storage import convert_origin_paths
from mark1.io.scenario_paths import make_relative
from mark1.machine.slide_record import SlideRecord
from mark1.stimuli.holdout import select_test_slides
from mark1.training.fitted import get_fitted_on, list_avoidable_hashes

# The keys of [stimuli] that select a user's training and test pictures.
SOURCE_KEYS = {"train", "test", "holdout", "holdout_seed"}


def restore_scenario(machine: Machine, changes: Changes) -> Scenario:
    """Rebuild the scenario that trained a machine, with `changes`. Its paths are relative to the working directory."""
    if not isinstance(machine.origin.get("scenario"), dict):
        raise InputError(
            "no scenario trained this machine, so it has no slides; "
            "give it some with `mark1 test MACHINE PATH`, `mark1 show --image`, `mark1 console` or mark1.train"
        )
    origin = convert_origin_paths(machine.origin, _make_relative_to_working_directory)
    return build_scenario(origin["scenario"], Path(), changes)


def restore_slides(machine: Machine, scenario: Scenario) -> tuple[SlideSets, bool]:
    """Rebuild a saved machine's slides. Also return whether the training slides are those of its latest run.

    If they are not, the new hold-out contains no slide that the machine or its board has learned from.
    """
    sheet_slide_count = get_sheet_slide_count(machine)
    if not sheet_slide_count or _get_source_keys(scenario) != _get_source_keys(restore_scenario(machine, {})):
        return _reload_slides(machine, scenario)
    # The machine stores the characters of its own sheets, so their files are needed for the test only.
    stored = convert_drawings(machine, machine.training_state.drawings[:sheet_slide_count])
    with suppress(InputError):
        sets, same_slides = _reload_slides(machine, scenario)
        if sets.originals.compute_digest() == stored.compute_digest():
            return sets, same_slides
    sets = distort_sets(SourceSlides(stored, None, is_sheet=True), scenario.stimuli, scenario.seed)
    return sets, _matches_origin(sets, machine.origin)


def _get_source_keys(scenario: Scenario) -> dict[str, Any]:
    return scenario.stimuli.model_dump(include=SOURCE_KEYS, exclude_unset=True)


def _reload_slides(machine: Machine, scenario: Scenario) -> tuple[SlideSets, bool]:
    stimuli = scenario.stimuli
    state = machine.training_state
    source = load_source(stimuli, machine.optics, scenario.seed, trained=True)
    fitted = SlideRecord((list_avoidable_hashes(get_fitted_on(machine.board)),))
    learned = state.learned.add_hashes(fitted.hashes)
    for split in _generate_earlier_splits(source, stimuli, (learned, fitted, SlideRecord())):
        sets = distort_sets(split, stimuli, scenario.seed)
        if _matches_origin(sets, machine.origin):
            # This fills in the record of a format 1 file, completely if nothing was learned before this run.
            complete = state.learned.complete or not (state.run_start or scenario.training.start == "board")
            state.learned = replace(state.learned.add_slides(sets.train), complete=complete)
            return sets, True
        if not source.is_holdout:
            return sets, False
    if not (state.learned.complete or len(state.learned.hashes)):
        raise InputError(
            "its training slides have changed and its file does not list them, so no picture is known to be unseen; "
            "restore them, or set stimuli.train and stimuli.test to separate sets"
        )
    return distort_sets(split_source(source, stimuli, learned), stimuli, scenario.seed), False


def restore_learned_slides(machine: Machine) -> None:
    """Recover the record of a machine from a format 1 file, if its scenario still gives the same slides."""
    if not machine.training_state.learned.complete:
        with suppress(InputError):
            restore_slides(machine, restore_scenario(machine, {}))


def _matches_origin(sets: SlideSets, origin: dict[str, Any]) -> bool:
    holdout_digest = origin.get("holdout")  # a format 1 file has none
    same_holdout = not sets.is_holdout or holdout_digest in (None, sets.test.compute_digest())
    return same_holdout and sets.train.compute_digest() == origin.get("slides")


def _generate_earlier_splits(
    source: SourceSlides, stimuli: StimuliConfig, records: tuple[SlideRecord, ...]
) -> Iterator[SourceSlides]:
    """Yield each way in which an earlier run may have split `source`."""
    if not source.is_holdout:
        yield source
        return
    for record in records:
        with suppress(InputError):  # every slide is in the record
            yield split_source(source, stimuli, record)
    # The run of a format 1 file may have put identical slides on both sides.
    slides = source.train
    indices = np.arange(len(slides))
    eligible = np.ones(len(slides), bool)
    is_test = select_test_slides(slides, stimuli.holdout, stimuli.holdout_seed, indices, eligible)
    yield replace(source, train=slides[~is_test], test=slides[is_test])


def _make_relative_to_working_directory(path: str) -> str:
    relative = make_relative(path, Path.cwd())
    return relative if "/" in relative else f"./{relative}"  # a bare name could be taken for a shipped board
