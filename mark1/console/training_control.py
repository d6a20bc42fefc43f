"""Starting, pausing, stepping and pacing a session's training run."""

from functools import partial

import numpy as np

from mark1._utils.errors import InputError
from mark1.console.interactive_trainer import InteractiveTrainer
from mark1.console.pictures import Picture
from mark1.console.session import Session
from mark1.console.teaching import check_every_class_has_slides
from mark1.experiments.drawings import mix_drawings
from mark1.stimuli.slides import Slides
from mark1.training.trainer import can_resume

_MAX_LIVE_PACE = 3  # above this, the dark interval between slides would only make the panel flicker


def set_running(session: Session, is_running: bool) -> None:
    if is_running:
        _get_or_start_trainer(session)
        session.notice = ""
    session.is_running = is_running


def set_pace(session: Session, pace_index: int) -> None:
    if session.pace is None:
        session.finish_trainer()  # a chunk of many slides may be in progress
    session.pace_index = pace_index


def step_training(session: Session, whole_slide: bool) -> None:
    """Advance by one phase or, if `whole_slide` is true, to the operator's next reading."""
    if session.pace is None and not session.is_live:
        session.finish_trainer()  # a chunk of many slides may be in progress
    trainer = _get_or_start_trainer(session)
    session.is_running = False
    session.is_live = True
    session.notice = ""
    with session.stop_on_error():
        if whole_slide:
            trainer.advance_to_reading()
        else:
            trainer.advance_by_phase()
        _sync_with_trainer(session, trainer)


def skip_replugging(session: Session) -> None:
    """Advance the clock to the end of the replugging, if there is one."""
    if trainer := session.trainer:
        with session.stop_on_error():
            trainer.finish_jobs()
            _sync_with_trainer(session, trainer)


def advance_training(session: Session, elapsed_seconds: float, timeout: float) -> None:
    """Simulate `elapsed_seconds` of wall-clock time at the session's pace, computing for at most `timeout` seconds."""
    pace = session.pace
    with session.stop_on_error():
        trainer = _get_or_start_trainer(session)
        trainer.advance_clock(None if pace is None else pace * elapsed_seconds, timeout)
        session.is_live = pace is not None and pace <= _MAX_LIVE_PACE
        _sync_with_trainer(session, trainer)


def _get_or_start_trainer(session: Session) -> InteractiveTrainer:
    """Return the active trainer. If there is none, resume the machine's training run or start another."""
    if session.trainer:
        return session.trainer
    machine, slide_sets = session.machine, session.slide_sets
    slides = _get_training_slides(session)
    check_every_class_has_slides(session, "training")
    fresh = slide_sets.fresh if slide_sets else None
    create_trainer = partial(InteractiveTrainer, machine, slides, session.source.training, fresh)
    trainer = create_trainer(resume=can_resume(machine.training_state, slides))
    if trainer.get_stop_reason():
        trainer = create_trainer(resume=False)
    session.trainer = trainer
    session.has_finished_training = False
    trainer.start_training()
    session.history.record_training()
    return trainer


def _get_training_slides(session: Session) -> Slides:
    if session.machine.training_state.drawings:
        if session.mixed_slides is None:
            session.mixed_slides = mix_drawings(session.machine, session.slide_sets)
        return session.mixed_slides
    if session.slide_sets and session.slide_sets.train:
        return session.slide_sets.train
    raise InputError("there are no slides to train on yet; draw something, name it and press Teach")


def _sync_with_trainer(session: Session, trainer: InteractiveTrainer) -> None:
    """Show the trainer's latest slide, and discard the trainer if its run has ended."""
    if latest_slide := trainer.get_latest_slide():
        cells, class_index = latest_slide
        label = session.machine.state.require_code().classes[class_index]
        session.picture = Picture(cells * np.uint8(255), str(label))
    if session.is_live:
        trainer.measure_correction()
    if session.replugging and not session.machine.simulation.operators.jobs:
        session.notice = (
            f"The rewiring “{session.replugging.operation}” has changed {len(session.replugging.units):,} A-units. "
            "Whatever the machine learned through their old cords, it must now learn again."
        )
        session.replugging = None
    if trainer.is_finished:
        session.finish_trainer()
