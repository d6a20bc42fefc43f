"""Frames: the state that the page renders, as JSON values. Arrays are base64, with one signed byte per element."""

import base64
import math
from functools import lru_cache
from typing import Any

import numpy as np

from mark1._utils.durations import SECOND, format_duration
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.unit_edits import DISABLED_THRESHOLD
from mark1.console.commands import MAX_DRAWING_POINTS, MAX_LABEL_LENGTH, MAX_PICTURE_BYTES
from mark1.console.explanation import IncrementalExplanation
from mark1.console.inspector import describe_unit
from mark1.console.scoring import SessionScorer
from mark1.console.session import PACES, Session
from mark1.facade.machine import Machine
from mark1.plotting.figure_inputs import find_panel_units, format_panel_units
from mark1.plotting.formatting import format_machine
from mark1.plotting.response import Response, capture_response, compute_response
from mark1.simulation.presentation import simulate_exposure

Frame = dict[str, Any]  # the keys are the WebSocket protocol

# A larger machine is simulated in full, but the panel shows only some of its units.
MAX_VISIBLE_A_UNITS = 2048
MAX_VISIBLE_R_UNITS = 12
_DISABLED_FLAG = 2  # in a relay's byte, whose lowest bit is set while it is closed
_TRAIL_FLAG = 4  # in the byte of an unlit cell that an earlier frame lit
_FAILED_FLAG = 8  # a dead or stuck cell, or a stuck relay
_SEIZED_FLAG = 16  # an A-unit with a seized motor
_REPLUGGED_FLAG = 32  # an A-unit that the replugging in progress has reached
_MAX_POTENTIOMETER_LEVEL = 127


class FrameBuilder:
    """Builds the frames of one session, and caches its test score between them."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._scorer = SessionScorer(session)
        self._explanation: IncrementalExplanation | str = ""  # or the reason why there is none
        self._explanation_key: object = None
        self._curves: Frame = {}
        self._curves_key: object = None

    def build_frame(self) -> Frame:
        session = self._session
        machine, picture, selected_unit = session.machine, session.picture, session.selected_unit
        training, page = machine.training_state, session.page
        live_trainer = session.trainer if session.is_live else None
        notice = session.notice
        session.curve_log.collect_events(machine)
        try:
            signals, predicted_label = _read_signals(session)
            test_score = self._scorer.describe_score()
        except InputError as error:  # an edit can make a board with loops run away; the page must still offer Undo
            signals, predicted_label, test_score, notice = _create_blank_response(machine), None, None, str(error)
            if not picture.is_moving:
                signals = signals._replace(cells=picture.cells.ravel())
        faults, cells = machine.state.association.faults, signals.cells
        assert faults
        is_lit = (cells & ~faults.stuck_cells if session.is_live else picture.cells).any()
        has_trail = picture.is_moving and not session.is_live and picture.frame_index is None
        trail = picture.cells.any(axis=0).ravel() & ~cells if has_trail else 0
        is_holding = machine.board.has_loops and signals.relays.any()  # an answer, even in the dark
        is_disabled = machine.board.thresholds == DISABLED_THRESHOLD
        units = find_panel_units(machine.board, MAX_VISIBLE_A_UNITS)
        visible_units = slice(units.start, units.stop)
        volts = machine.state.get_volts(np.s_[visible_units, :MAX_VISIBLE_R_UNITS])
        max_volts = float(abs(volts).max())
        is_seized = machine.state.find_seized_motors(slice(None))
        is_failed_cell = faults.dead_cells | faults.stuck_cells
        is_failed_relay = faults.open_relays | faults.closed_relays
        relays = signals.relays + _DISABLED_FLAG * is_disabled + _FAILED_FLAG * is_failed_relay
        if seized_count := int(np.count_nonzero(is_seized)):
            relays += _SEIZED_FLAG * is_seized.any(axis=1)
        seconds, replugging = machine.seconds, None
        if session.replugging and session.trainer:
            seconds = session.trainer.paced_time / SECOND
            progress = session.replugging.compute_progress(session.trainer.paced_time)
            changed_units = session.replugging.units
            relays[changed_units[: math.ceil(progress * len(changed_units))]] += _REPLUGGED_FLAG
            replugging = {
                "operation": session.replugging.operation,
                "cordCount": session.replugging.cord_count,
                "progress": progress,
                "remaining": format_duration(max(0, session.replugging.end_time / SECOND - seconds)),
            }
        unit = None
        if selected_unit is not None:
            unit = describe_unit(
                machine, selected_unit, signals, faults, is_seized[selected_unit, :MAX_VISIBLE_R_UNITS]
            )
        return {
            "about": _describe_machine(machine, session.source.name, units),
            "margin": session.source.training.margin,
            "words": list(machine.code.to_strings().items()) if machine.code else [],
            "cells": _encode_array(cells + _TRAIL_FLAG * trail + _FAILED_FLAG * is_failed_cell),
            "relays": _encode_array(relays[visible_units]),
            "closed": int(signals.relays.sum()),
            "knocked": int(is_disabled.sum()),
            "failed": {
                "cells": int(is_failed_cell.sum()),
                "relays": int(is_failed_relay.sum()),
                "motors": seized_count,
            },
            "replugging": replugging,
            "correction": live_trainer.correction if live_trainer else None,
            "motorsRunning": bool(live_trainer and machine.simulation.motors.pending_update),
            "potentiometers": _encode_array(np.rint(_MAX_POTENTIOMETER_LEVEL * volts.T / (max_volts or 1))),
            "reach": max_volts,
            "meters": signals.meters[:MAX_VISIBLE_R_UNITS].tolist(),
            "read": None if predicted_label is None else str(predicted_label),
            "dark": not (is_lit or is_holding),
            "label": picture.label
            if (live_trainer.is_slide_read if live_trainer else picture.frame_index is None)
            else None,
            "frameCount": len(picture.shades) if picture.is_moving else 1,
            "frameIndex": picture.frame_index,
            "explanation": self._describe_explanation(),
            "own": picture.is_user_input,
            "strokes": picture.strokes,
            "fit": session.fit_pictures,
            "page": page.description if page else None,
            "pageStale": session.is_page_stale,
            "character": page.find_index(picture.page_box) if page and not session.is_live else None,
            "events": live_trainer.latest_events if live_trainer else [],
            "running": session.is_running,
            "pace": session.pace_index,
            "clock": f"{seconds:,.3f} s" if live_trainer else format_duration(seconds),
            "presentations": training.presentation_count,
            **self._describe_curves(),
            "test": test_score,
            "examples": len(training.drawings),
            "hasSlides": session.has_slides,
            "sampleLabels": sorted(session.sample_labels),
            "undo": session.history.undo_description,
            "redo": session.history.redo_description,
            "unit": unit,
            "notice": notice,
        }

    def get_pending_explanation(self) -> IncrementalExplanation | None:
        """Return the explanation that the page shows, if its evidence map is incomplete."""
        explanation = self._get_explanation() if self._session.is_explaining else ""
        return explanation if not isinstance(explanation, str) and explanation.is_pending else None

    def _describe_curves(self) -> Frame:
        """The result is cached, so that a stroke's frame does not round every point again."""
        curve, log = self._session.machine.training_state.curve, self._session.curve_log
        if (key := (tuple(curve), log.score_points, log.marks)) != self._curves_key:
            self._curves_key = key
            self._curves = {
                "curve": [(count, round(accuracy, 3), round(exact, 3)) for count, _, accuracy, exact in curve],
                "testCurve": [(count, round(accuracy, 3)) for count, accuracy, _ in log.score_points],
                "marks": [(count, _format_time(time), name) for count, time, name, _ in log.marks],
                "curveStarts": sorted({0} | {mark.presentation_count for mark in log.marks if mark.restarts_curve}),
            }
        return self._curves

    def _describe_explanation(self) -> Frame | None:
        if not self._session.is_explaining:
            return None
        explanation = self._get_explanation()
        return {"reason": explanation} if isinstance(explanation, str) else explanation.describe_reading()

    def _get_explanation(self) -> IncrementalExplanation | str:
        session = self._session
        if session.is_running or session.is_live or session.picture.frame_index is not None:
            return "It explains a finished reading: pause, and then draw or click a class."
        if (key := (session.picture, session.machine_state)) != self._explanation_key:
            self._explanation_key = key
            try:
                self._explanation = IncrementalExplanation(session.machine, session.picture)
            except InputError as error:
                self._explanation = str(error)
        return self._explanation


@lru_cache(maxsize=512)
def _format_time(microseconds: int) -> str:
    return format_duration(microseconds / SECOND)


def _read_signals(session: Session) -> tuple[Response, object]:
    """Return the signals at this instant if the session is live, or else at its picture's frame or reading.

    The second value is the label that is read, or None if the machine has no code or is undecided.
    """
    machine, cells, frame_index = session.machine, session.picture.cells, session.picture.frame_index
    if session.is_live or frame_index is not None:
        simulation = machine.simulation
        if frame_index is not None and not session.is_live:
            timing = machine.model.timing
            frame_end = (frame_index + 1) * timing.compute_frame_duration(len(cells)) - 1
            earlier_by = max(0, timing.exposure - frame_end) if frame_index < len(cells) - 1 else 0
            simulation = simulate_exposure(machine.state, cells, earlier_by)
        return capture_response(simulation), machine.state.reader.interpret_meters(simulation.read_meters()).labels[0]
    return compute_response(machine, cells), machine.read(cells[None]).labels[0] if machine.code else None


def _create_blank_response(machine: Machine) -> Response:
    board = machine.board
    cells, relays, cords = (np.zeros(count, bool) for count in (board.cells, board.a_units, len(board.sources)))
    return Response(cells, relays, np.zeros(board.r_units), cords.__getitem__)


def _describe_machine(machine: Machine, name: str, visible_units: range) -> Frame:
    board = machine.board
    return {
        "name": name,
        "line": format_machine(machine),
        "rows": board.rows,
        "columns": board.columns,
        "frames": machine.optics.frames,
        "aUnits": board.a_units,
        "rUnits": board.r_units,
        "aFirst": visible_units.start,
        "aShown": len(visible_units),
        "aShownNote": format_panel_units(board, visible_units),
        "rShown": min(board.r_units, MAX_VISIBLE_R_UNITS),
        "endStop": machine.model.hardware.end_stop,
        "exposure": machine.model.timing.exposure,
        "paces": PACES,
        "limits": {"picture": MAX_PICTURE_BYTES, "points": MAX_DRAWING_POINTS, "label": MAX_LABEL_LENGTH},
    }


def _encode_array(values: Array) -> str:
    return base64.b64encode(values.astype(np.int8).tobytes()).decode()
