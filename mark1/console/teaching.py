"""Adding a user's drawing to the training slides, and a code word for a new label."""

import math
import time
from dataclasses import replace

import numpy as np

from mark1._utils.errors import InputError, format_list
from mark1._utils.typing import Array
from mark1.console.session import Session
from mark1.experiments.drawings import MAX_DRAWINGS, list_classes_without_slides, mix_drawings
from mark1.facade.machine import Machine
from mark1.machine.association import Batch
from mark1.machine.training_state import Drawing
from mark1.plotting.formatting import format_count
from mark1.simulation.parts import Process
from mark1.stimuli.slides import normalize_label
from mark1.training.code_extension import add_class
from mark1.training.operator import TrainingOperator
from mark1.training.result import StopReason
from mark1.training.trainer import Trainer

_MAX_SLIDES_PER_CLASS = 200
_EPOCHS_PER_ROUND = 4
_MAX_ROUNDS = 5
_STEPWISE_TIMEOUT_SECONDS = 2.0  # the server answers no client during Teach


class _TimeoutTrainer(Trainer):
    """A trainer that stops at its first stepwise presentation after `deadline`. Fast-forward has no timeout."""

    deadline = math.inf  # by time.perf_counter
    has_timed_out = False

    def get_stop_reason(self) -> StopReason | None:
        return "interrupted" if self.has_timed_out else super().get_stop_reason()

    def _train_slides(self, operator: TrainingOperator, batch: Batch, indices: Array) -> Process:
        if not operator.can_fast_forward:
            indices = indices[:1]
            self.has_timed_out = time.perf_counter() > self.deadline
        return super()._train_slides(operator, batch, indices)


def teach_picture(session: Session, label: str) -> None:
    """Store the picture on the retina as a drawing of class `label`, and train on it among the other slides."""
    machine, picture = session.machine, session.picture
    if picture.is_moving or machine.optics.frames > 1:
        raise InputError(
            "Teach takes still pictures, which cannot join moving slides; press Start blank to teach only drawings"
        )
    if not picture.cells.any():
        raise InputError("the retina is dark; draw something to teach")
    if len(machine.training_state.drawings) >= MAX_DRAWINGS:
        raise InputError(f"the console keeps {MAX_DRAWINGS:,} drawings; for more, use `mark1 run images`")
    known_labels = [str(name) for name in machine.code.classes] if machine.code else []
    label = next((name for name in known_labels if normalize_label(name) == label), label)
    drawings = machine.training_state.drawings
    if (
        drawings
        and picture.label == label == drawings[-1].label
        and np.array_equal(picture.shades, drawings[-1].shades)
    ):
        session.notice = session.notice or f"It has this drawing of “{label}” already."  # as after a double click
        return
    is_new_label = label not in known_labels
    if is_new_label:
        check_every_class_has_slides(session, "teaching a new label")

    with session.record_edit(f"teaching “{label}”"):
        label_notice = _add_class(machine, label) if is_new_label else f"Added a drawing of “{label}”."
        machine.training_state.drawings += (Drawing(picture.shades, label),)
        if missing_labels := list_classes_without_slides(machine, session.slide_sets):
            training_notice = f"It practises once it also has a drawing of {_quote_labels(missing_labels)}."
        else:
            training_notice = _train_on_drawings(session, label)
    session.mixed_slides = None
    session.is_running = False
    session.picture = replace(picture, label=label)
    session.notice = f"{label_notice} {training_notice}"


def check_every_class_has_slides(session: Session, action: str) -> None:
    """Raise `InputError` if `action` would train without any slide or drawing of one of the machine's classes."""
    if missing_labels := list_classes_without_slides(session.machine, session.slide_sets):
        raise InputError(
            f"{action} would erase {_quote_labels(missing_labels)}, of which this machine has no slides; "
            "first draw and teach each of them once, or press Start blank"
        )


def _quote_labels(labels: list[str]) -> str:
    return format_list(f"“{label}”" for label in labels)


def _train_on_drawings(session: Session, label: str) -> str:
    """Train on the drawings and other slides until the session's picture reads as `label`. Return the notice."""
    machine, slide_sets = session.machine, session.slide_sets
    slides = mix_drawings(machine, slide_sets, _MAX_SLIDES_PER_CLASS)
    config = session.source.training.model_copy(update={"epochs": _EPOCHS_PER_ROUND})
    fresh = slide_sets.fresh if slide_sets else None
    presentation_count = 0
    deadline = time.perf_counter() + _STEPWISE_TIMEOUT_SECONDS
    for _ in range(_MAX_ROUNDS):
        trainer = _TimeoutTrainer(machine.simulation, slides, config, fresh, stepwise=False)
        trainer.deadline = deadline
        presentation_count += trainer.run_to_end().presentations
        is_correct = str(machine.read(session.picture.cells).labels[0]) == label
        if is_correct or trainer.has_timed_out:
            break
    machine.training_state.close_run()  # these short runs must not be resumed

    slides_description = "among the other slides" if slide_sets else "with your other drawings only"
    notice = f"It practised {slides_description}, {format_count(presentation_count, 'presentation')} in all."
    if not is_correct:
        notice += " It still misreads it: train on, or teach more drawings."
    return notice


def _add_class(machine: Machine, label: str) -> str:
    """Extend the machine's code with a word for `label`. Return the notice."""
    word = add_class(machine.state, label)
    lamp_names = ", ".join(f"R{lamp}" for lamp in np.flatnonzero(word))
    return f"“{label}” is new, and will light {lamp_names or 'no lamp'}; the other labels keep their lamps."
