"""Forget and Start blank: a new machine at 0 s, with the same hardware."""

import numpy as np

from mark1._utils.errors import InputError
from mark1.board.diff import count_cord_changes
from mark1.console.curve_log import CurveLog
from mark1.console.pictures import Picture
from mark1.console.session import Session
from mark1.facade.machine import Machine
from mark1.plotting.formatting import format_count
from mark1.simulation.cloning import copy_learning


def reset_machine(session: Session, remove_classes: bool) -> None:
    """Start again at 0 s from the scenario's `training.start`, so that its training and events recur.

    With `remove_classes`, zero every potentiometer and drop the classes, slides and drawings.
    """
    if session.source.start_error and session.slide_sets and not remove_classes:
        raise InputError(
            f"Forget needs the scenario's board; restore it and restart the console. {session.source.start_error}"
        )
    with session.record_edit("starting blank" if remove_classes else "forgetting"):
        old_machine, original = session.machine, session.original_board
        machine = Machine(original.board if original else old_machine.board, **old_machine.model.to_settings())
        if remove_classes:
            machine.state.optics = old_machine.optics.replace_frames(1)  # drawings are still
            session.slide_sets = None
            session.mixed_slides = None
            session.picture = Picture(
                np.zeros((machine.board.rows, machine.board.columns), np.uint8), is_user_input=True
            )
            notice = "A blank machine: draw, name and teach two things or more."
        else:
            copy_learning(old_machine.state, machine.state)
            machine.state.reset_training()
            machine.origin = old_machine.origin
            notice = "The potentiometers are at 0 V."
            if session.slide_sets and session.source.initial_machine:
                _copy_potentiometers(session.source.initial_machine, machine)
                notice = f'The potentiometers are back at training.start = "{session.source.training.start}".'
        notice += _describe_cords(session)
        if session.source.start_warning and session.slide_sets:
            notice = f"{session.source.start_warning} {notice}"
        session.machine = machine
        session.original_board = None
        session.curve_log = CurveLog()
        session.schedule_scenario_events(include_faults=True)
    session.is_running = False
    session.notice = notice


def _describe_cords(session: Session) -> str:
    """Return the sentences, each with a leading space, that say which cords and edits a reset reverts."""
    original = session.original_board
    initial_machine = session.source.initial_machine if session.slide_sets else None
    if original is None:
        if initial_machine and count_cord_changes(initial_machine.board, session.machine.board):
            return " The cords stay as they are, and differ from those of the scenario's board."
        return ""
    text = " The cords are back as they were before the scenario's rewiring"
    if original.is_rebuilt:
        text = " The cords are those of the scenario's board, without its rewiring or an earlier console's edits"
    if original.dropped_edit_count:
        edits = format_count(original.dropped_edit_count, "edit")
        return f"{text}. This drops {edits} that needed the rewired board; Undo takes it all back."
    return f"{text}."


def _copy_potentiometers(source: Machine, target: Machine) -> None:
    """Copy the volts of the A-units that both machines have, and the record of the slides behind them."""
    _, source_indices, indices = np.intersect1d(source.board.numbers, target.board.numbers, return_indices=True)
    volts = np.zeros(target.board.links.shape)
    volts[indices] = source.potentiometers[source_indices]
    target.potentiometers = volts * target.board.links
    target.training_state.learned = source.training_state.learned
