"""The frame's `explanation`: why the machine reads the picture on its retina as it does."""

import math
import time
from typing import Any

import numpy as np

from mark1._utils.errors import InputError
from mark1.console.pictures import Picture
from mark1.explanation.flips import FlipReader
from mark1.explanation.slide import explain_slide
from mark1.explanation.units import rank_units
from mark1.facade.machine import Machine
from mark1.stimuli.slides import Slides

_MAX_LISTED_UNITS = 6
_MAX_CORD_EVALUATIONS = 2**27  # flipped slides × (cells + cords), so that an evidence map keeps up with a stroke


class IncrementalExplanation:
    """The explanation of one picture. A costly evidence map is left to `advance_evidence`.

    It is valid until the machine changes. The constructor raises `InputError` if there is nothing to explain.
    """

    def __init__(self, machine: Machine, picture: Picture) -> None:
        code, board, cells = machine.code, machine.board, picture.cells
        if code is None or len(code.classes) < 2 or not machine.state.potentiometer_counts.any():
            raise InputError("Train the machine, or teach it two things, to see why it reads what it does.")
        if not cells.any():
            raise InputError("Draw, or show a slide, to see why the machine reads it as it does.")
        label = next((name for name in code.classes if str(name) == picture.label), "")
        slide = Slides.from_shades(picture.shades[None], machine.optics, (label,), np.zeros(1))
        self._explanation = explain_slide(machine, slide, evidence=False)
        self._class_indices = code.find_indices(self._explanation.pair).tolist()
        self._reader = FlipReader(machine, slide)
        is_effective = self._reader.find_effective_flips()
        self._flips = np.flatnonzero(is_effective)
        self._evidence = np.zeros(is_effective.shape)  # (frames, cells) volts
        self._read_count = 0
        self._decisive_count = 0
        self._error = ""
        self._batch_size = 1
        if not self._reader.is_simulated and cells.size * (cells.size + len(board.sources)) <= _MAX_CORD_EVALUATIONS:
            self._batch_size = cells.size
            self.advance_evidence(timeout=math.inf)

    @property
    def is_pending(self) -> bool:
        return self._read_count < len(self._flips) and not self._error

    def advance_evidence(self, timeout: float) -> None:
        """Read the next batch of flipped slides, and size the one after it to take about `timeout` seconds."""
        start_time = time.perf_counter()
        flips = self._flips[self._read_count : self._read_count + self._batch_size]
        is_flipped = np.zeros(self._evidence.shape, bool)
        is_flipped.flat[flips] = True
        try:
            reading = self._reader.read_flips(is_flipped)
        except InputError as error:  # a flip can make a board with loops run away
            self._error = str(error)
            return
        self._evidence[is_flipped] = self._explanation.margin - reading.compute_margins(*self._class_indices)
        self._decisive_count += sum(answer != self._explanation.answer for answer in reading.labels)
        self._read_count += len(flips)
        is_quick = time.perf_counter() - start_time < timeout
        self._batch_size = 2 * self._batch_size if is_quick else max(1, self._batch_size // 2)

    def describe_reading(self) -> dict[str, Any]:
        """`evidence` is (frames, cells) volts, or None while it is pending or after `evidenceError`."""
        explanation = self._explanation
        numbers, contributions = explanation.board.numbers, explanation.contributions
        units = rank_units(contributions)[:_MAX_LISTED_UNITS].tolist()
        is_complete = self._read_count == len(self._flips)
        return {
            "pair": [str(name) for name in explanation.pair],
            "runnerUp": str(explanation.runner_up),
            "agreements": [explanation.agreements[name] for name in explanation.pair],
            "margin": explanation.margin,
            "units": [(unit, f"A{numbers[unit]}", float(contributions[unit])) for unit in units],
            "evidence": self._evidence.round(3).tolist() if is_complete else None,
            "evidenceProgress": (self._read_count, len(self._flips)),
            "evidenceError": self._error,
            "decisiveCount": self._decisive_count,
        }
