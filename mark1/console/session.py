"""The state that all connected pages share: one machine, the picture on its retina, and the undo history."""

import copy
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from mark1._utils.errors import InputError
from mark1.board.board import Board
from mark1.board.formats import write_board
from mark1.console.curve_log import CurveLog
from mark1.console.history import HistoryEntry, MachineSnapshot, UndoHistory
from mark1.console.interactive_trainer import InteractiveTrainer
from mark1.console.original_board import OriginalBoard
from mark1.console.page import UploadedPage
from mark1.console.pictures import Picture, list_labels, project_image, select_sample
from mark1.console.replugging import Replugging
from mark1.console.session_source import SessionSource
from mark1.experiments.events import schedule_events
from mark1.facade.storage import write_machine
from mark1.ocr.defaults import is_text_machine
from mark1.ocr.text import TextReading, read_image, read_text
from mark1.stimuli.slides import Slides
from mark1.stimuli.strokes import Strokes, project_strokes

PACES = (0.1, 0.3, 1, 3, 10, 30, 100, 1000, None)  # simulated seconds per wall-clock second; None is unlimited
_DEFAULT_PACE = 30
_UPLOAD_NAME = "the picture"  # in error messages
_STOP_NOTICES = {
    "converged": "Training has converged: a whole epoch went by without a correction.",
    "stalled": "Training has stalled: lamps are wrong, but no potentiometer can move.",
    "epoch_limit": "Training has reached its last epoch. Train again for as many more.",
}


class Session:
    """The functions in `training_control`, `teaching`, `editing` and `resetting` operate on this."""

    def __init__(self, source: SessionSource) -> None:
        self.source = source
        self.machine = copy.deepcopy(source.machine)  # drops the scheduled rewirings, which lack a listener
        self.slide_sets = source.slide_sets
        # A-units are identified by number here, because indices shift when a scenario event removes units.
        self.saved_thresholds: dict[int, int] = {}  # of disabled A-units
        self._selected_unit_number: int | None = None

        self.original_board = source.original_board  # None until a scenario's rewiring starts
        self.replugging: Replugging | None = None
        self.curve_log = CurveLog()
        self.has_finished_training = False  # whether the machine is as the end of a training run left it

        self.history = UndoHistory(self.machine)
        self.revision = 0  # counts edits and undos

        self.trainer: InteractiveTrainer | None = None
        self.mixed_slides: Slides | None = None  # cache of the scenario's slides mixed with the drawings
        self.is_running = False
        self.pace_index = PACES.index(_DEFAULT_PACE)
        self.is_live = False  # if true the panel shows the instantaneous signals, otherwise `picture`

        board = self.machine.board
        self.picture = Picture(np.zeros((board.rows, board.columns), np.uint8), is_user_input=True)
        self.page: UploadedPage | None = None
        self.fit_pictures = True
        self.is_explaining = False
        slide_sets = self.slide_sets
        self._test_labels = list_labels(slide_sets.test) if slide_sets else set()
        self._scenario_labels = self._test_labels | (list_labels(slide_sets.train) if slide_sets else set())
        self._sample_count = 0
        if self.has_slides:
            self.show_sample(None)
        self.notice = source.notice
        self.schedule_scenario_events(include_faults=False)

    @property
    def has_slides(self) -> bool:
        return bool(self.slide_sets or self.machine.training_state.drawings)

    @property
    def sample_labels(self) -> set[str]:
        """The classes that `show_sample` can show."""
        drawn_labels = {drawing.label for drawing in self.machine.training_state.drawings}
        return drawn_labels | self._scenario_labels if self.slide_sets else drawn_labels

    @property
    def machine_state(self) -> tuple[int, int]:
        """A key that changes with every edit and every step of training."""
        return self.revision, self.machine.simulation.now

    @property
    def pace(self) -> float | None:
        return PACES[self.pace_index]

    # The picture on the retina

    def show_drawing(self, strokes: Strokes, fit: bool) -> None:
        """Each stroke is one entry of the undo history, however many messages extend it."""
        if strokes or self.picture.cells.any():
            merge_key = (len(strokes), strokes[-1][0]) if strokes else None
            self._record_picture("a stroke" if strokes else "clearing the retina", merge_key)
        self.fit_pictures = fit
        shades = project_strokes(strokes, self.machine.optics, fit)
        self._show_picture(Picture(shades, strokes=strokes, is_user_input=True))

    def show_image(self, file_content: bytes) -> None:
        """Show an image as `mark1 read` takes it by default. One with several characters also opens as a page."""
        machine, optics = self.machine, self.machine.optics
        reading = read_image(machine, file_content, _UPLOAD_NAME) if self._can_read_pages else None
        characters = reading.characters if reading and is_text_machine(machine) else None
        if reading and characters:
            picture = Picture(reading.slides.shades[0], is_user_input=True, page_box=characters[0].box)
        elif characters is None:
            picture = Picture(project_image(file_content, _UPLOAD_NAME, optics), is_user_input=True)
        else:
            picture = Picture(np.zeros((optics.rows, optics.columns), np.uint8), is_user_input=True)
        if characters is None or len(characters) == 1:
            whole_optics = optics.model_copy(update={"frame": "whole", "size": 1})
            picture = replace(
                picture, framings=(project_image(file_content, _UPLOAD_NAME, whole_optics), picture.shades)
            )
        self._record_picture("opening a picture")
        self._show_picture(picture)
        self.set_framing(self.fit_pictures)
        if characters is not None and not characters:
            self.notice = "No characters were found in the picture."
        self._open_page(reading)

    def set_framing(self, fit: bool) -> None:
        """Centre the drawing or uploaded image, or show it as it is. A slide or a page's character stays."""
        self.fit_pictures = fit
        picture = self.picture
        if picture.strokes:
            self._show_picture(replace(picture, shades=project_strokes(picture.strokes, self.machine.optics, fit)))
        elif picture.framings:
            self._show_picture(replace(picture, shades=picture.framings[fit]))

    def show_character(self, index: int) -> None:
        character_count = len(self.page.reading.characters) if self.page else 0
        if not self.page or index >= character_count:
            raise InputError(f"index must be less than the page's character count, {character_count:,}, got {index:,}")
        self._show_picture(self.page.get_picture(index))

    def show_frame(self, index: int | None) -> None:
        """Show the machine at the end of one frame of the moving slide or, if `index` is None, at the reading."""
        frame_count = len(self.picture.shades) if self.picture.is_moving else 0
        if index is not None and index >= frame_count:
            raise InputError(f"index must be less than the moving slide's frame count, {frame_count:,}, got {index:,}")
        self._show_picture(replace(self.picture, frame_index=index))

    def show_sample(self, label: str | None) -> None:
        """Show the next test slide or taught drawing of class `label`, or of any class if `label` is None.

        A class without test slides shows its training slides.
        """
        slides = None
        if self.slide_sets:
            slides = self.slide_sets.test if label is None or label in self._test_labels else self.slide_sets.train
        picture = select_sample(slides, self.machine.training_state.drawings, label, self._sample_count)
        if self.picture.is_user_input and self.picture.cells.any():
            self._record_picture("showing a slide")
        self._show_picture(picture)
        self._sample_count += 1

    def _record_picture(self, description: str, merge_key: Hashable = None) -> None:
        self.history.push_entry(self._capture_entry(description, includes_machine=False), merge_key)

    def _show_picture(self, picture: Picture) -> None:
        self.picture = picture
        self.notice = ""
        self.is_running = False
        self.is_live = False

    # The uploaded page

    @property
    def is_page_stale(self) -> bool:
        return self.page is not None and self.page.machine_state != self.machine_state

    @property
    def _can_read_pages(self) -> bool:
        """Cuts and doubts are judged against the runner-up, so they need two classes. A page cannot move."""
        code = self.machine.code
        return code is not None and len(code.classes) > 1 and self.machine.optics.frames == 1

    def reread_page(self) -> None:
        """Read the page again, if the machine has changed since."""
        if self.page and self.is_page_stale:
            self._open_page(read_text(self.machine, self.page.reading.page) if self._can_read_pages else None)

    def _open_page(self, reading: TextReading | None) -> None:
        self.page = UploadedPage(reading, self.machine_state) if reading and len(reading.characters) > 1 else None

    # The selected A-unit

    @property
    def selected_unit(self) -> int | None:
        """The index of the selected A-unit; None if there is none or it has been removed."""
        if self._selected_unit_number is None:
            return None
        indices = np.flatnonzero(self.machine.board.numbers == self._selected_unit_number)
        return int(indices[0]) if len(indices) else None

    def select_unit(self, unit: int | None) -> None:
        if unit is None:
            self._selected_unit_number = None
        else:
            self._selected_unit_number = self.get_unit_number(unit)
            self.notice = ""

    def get_unit_number(self, unit: int) -> int:
        unit_count = self.machine.board.a_units
        if unit >= unit_count:
            raise InputError(f"unit must be less than the number of A-units, {unit_count:,}, got {unit:,}")
        return int(self.machine.board.numbers[unit])

    # The scenario's events

    def schedule_scenario_events(self, include_faults: bool) -> None:
        """Schedule the pending rewirings. A machine keeps its scheduled faults, so only a new one needs them."""
        if self.slide_sets:
            schedule_events(
                self.source.events, self.machine, self.slide_sets, not include_faults, self._start_replugging
            )

    def _start_replugging(self, operation: str, new_board: Board, duration: int) -> None:
        machine = self.machine
        self.original_board = self.original_board or OriginalBoard(machine.board)
        self.replugging = Replugging.from_boards(operation, machine.board, new_board, machine.simulation.now, duration)
        self.curve_log.collect_events(machine)
        self.notice = ""

    # Edits and files

    def finish_trainer(self) -> None:
        """Complete the current presentation and discard the trainer. A running session resumes with a new one."""
        if self.trainer:
            with self.stop_on_error():
                self.trainer.finish_presentation()
                if stop_reason := self.trainer.get_stop_reason():
                    self.is_running = False
                    self.has_finished_training = True
                    self.notice = _STOP_NOTICES[stop_reason]
        self.trainer = None
        self.replugging = None
        self.is_live = False

    @contextmanager
    def stop_on_error(self) -> Iterator[None]:
        """Run the clock in this block. An `InputError`, such as a runaway's, ends training and becomes the notice."""
        try:
            with self.machine.simulation.recover_on_error():
                yield
        except InputError as error:
            if self.trainer:
                self.trainer.detach_probe()
            self.trainer = None
            self.replugging = None
            self.is_running = False
            self.is_live = False
            self.notice = str(error)

    @contextmanager
    def record_edit(self, description: str, merge_key: Hashable = None) -> Iterator[None]:
        """Make the changes in this block one entry of the undo history, or roll them back on an `InputError`."""
        self.finish_trainer()
        self.curve_log.collect_events(self.machine)
        entry = self._capture_entry(description, includes_machine=True)
        try:
            yield
        except InputError:
            self._restore_entry(entry)
            raise
        self.history.push_entry(entry, merge_key)
        self.curve_log.record_edit(self.machine, description)
        self.revision += 1
        self.has_finished_training = False
        self.replugging = None
        self.notice = ""

    def revert_change(self, is_redo: bool) -> None:
        """Undo the latest change, or redo the latest undone one."""
        entry = self.history.swap_entry(is_redo, self._capture_entry)
        self._restore_entry(entry)
        self.is_running = False
        self.is_live = False
        if is_redo:
            self.notice = f"Redone: {entry.description}."
        else:
            self.notice = f"The {'machine' if entry.snapshot else 'retina'} is as it was before {entry.description}."

    def _capture_entry(self, description: str, includes_machine: bool) -> HistoryEntry:
        snapshot = None
        if includes_machine:
            self.finish_trainer()
            snapshot = MachineSnapshot(
                copy.deepcopy(self.machine),
                self.slide_sets,
                dict(self.saved_thresholds),
                self.original_board,
                copy.copy(self.curve_log),
                self.has_finished_training,
            )
        return HistoryEntry(description, self.picture, self.fit_pictures, snapshot)

    def _restore_entry(self, entry: HistoryEntry) -> None:
        self.picture = entry.picture
        self.fit_pictures = entry.fit_pictures
        if snapshot := entry.snapshot:
            self.machine = snapshot.machine
            self.slide_sets = snapshot.slide_sets
            self.saved_thresholds = dict(snapshot.saved_thresholds)
            self.original_board = snapshot.original_board
            self.curve_log = snapshot.curve_log
            self.has_finished_training = snapshot.has_finished_training
            self.mixed_slides = None
            self.revision += 1
            self.schedule_scenario_events(include_faults=False)  # a copy of a machine has no rewirings scheduled

    def save_machine(self, path: Path) -> None:
        self.finish_trainer()
        # The paths in `origin` stay absolute, because the browser chooses the file's directory.
        write_machine(self.machine, path, self.machine.origin)

    def save_board(self, path: Path) -> None:
        write_board(self.machine.graph(), path)
