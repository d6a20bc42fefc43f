"""The test score that the page shows: on the whole test set where that is affordable, and otherwise on a sample."""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np

from mark1.console.curve_log import compute_recovery_checkpoint
from mark1.console.session import Session
from mark1.experiments.run import list_notes
from mark1.experiments.stimuli import SlideSets
from mark1.facade.score import score
from mark1.stimuli.slides import Slides

_MAX_SAMPLE_SIZE = 1000
_MAX_SIMULATED_SAMPLE_SIZE = 100  # on a board with loops, where each slide is read event by event
_MAX_RELAYS_PER_EDIT = 2**23  # slides × A-units up to which every edit is scored on the whole test set
_MAX_SIMULATED_SCORING_SECONDS = 5  # expected, for the whole test set on a board with loops; the page waits
_MAX_SCORING_TIME_FRACTION = 0.1  # of the wall clock, while training


class SessionScorer:
    """Scores a session's machine when it has changed. While training runs, scoring is rate-limited."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._description: dict[str, Any] = {}
        self._cache_key: object = None
        self._next_scoring_time = 0.0
        self._scored_count = 0  # presentations
        self._sample_seconds_per_slide = 0.0
        self._scored_board = session.machine.board
        self._samples: dict[int, Slides] = {}  # by size

    def describe_score(self) -> dict[str, Any] | None:
        """Return the frame's `test`, or None if the session has no test slides."""
        session = self._session
        if not (session.slide_sets and session.slide_sets.test):
            return None
        start_time, board = time.perf_counter(), session.machine.board
        is_sample = self._needs_sample(session.slide_sets)
        cache_key = session.machine_state, is_sample, session.has_finished_training
        training = session.machine.training_state
        checkpoint = None if board.has_loops else compute_recovery_checkpoint(training, self._scored_count)
        is_due = board is not self._scored_board or training.presentation_count >= (checkpoint or math.inf)
        is_rate_limited = session.is_running and start_time < self._next_scoring_time and not is_due
        if cache_key != self._cache_key and not is_rate_limited:
            self._description = self._compute_description(session.slide_sets, is_sample)
            self._cache_key, self._scored_board = cache_key, board
            self._scored_count = training.presentation_count
            session.curve_log.record_score(session.machine, self._description["accuracy"], session.revision)
            scoring_seconds = time.perf_counter() - start_time
            if is_sample:
                self._next_scoring_time = start_time + scoring_seconds / _MAX_SCORING_TIME_FRACTION
                self._sample_seconds_per_slide = scoring_seconds / self._description["count"]
        return self._description

    def _needs_sample(self, slide_sets: SlideSets) -> bool:
        session, board = self._session, self._session.machine.board
        slide_count = len(slide_sets.test)
        if session.is_running or session.trainer:
            return True
        if session.has_finished_training:
            return board.has_loops and slide_count * self._sample_seconds_per_slide > _MAX_SIMULATED_SCORING_SECONDS
        return board.has_loops or slide_count * board.a_units > _MAX_RELAYS_PER_EDIT

    def _get_sample(self, slides: Slides) -> Slides:
        size = _MAX_SIMULATED_SAMPLE_SIZE if self._session.machine.board.has_loops else _MAX_SAMPLE_SIZE
        if size not in self._samples:
            self._samples[size] = slides[np.linspace(0, len(slides) - 1, min(len(slides), size)).astype(int)]
        return self._samples[size]

    def _compute_description(self, slide_sets: SlideSets, is_sample: bool) -> dict[str, Any]:
        machine, experiment = self._session.machine, self._session.source.experiment
        test = score(machine, self._get_sample(slide_sets.test) if is_sample else slide_sets.test)
        notes = []
        if experiment and self._session.has_finished_training:
            notes = list_notes(replace(experiment, machine=machine), test)
            if slide_sets.unseen_faces and not is_sample:
                faces = score(machine, slide_sets.unseen_faces)
                qualifier = f", {faces.qualifier}" if faces.qualifier else ""
                notes.append(
                    f"Unseen faces: {faces.accuracy:.1%}, exact {faces.exact:.1%} ({faces.count:,} slides{qualifier})."
                )
        return {**test.summary(), "total": len(slide_sets.test), "qualifier": test.qualifier, "notes": notes}
