"""Distillation: a network beyond the cabinet's limits is trained first, and its probabilities are the fit's targets."""

from collections.abc import Callable

import numpy as np

from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.mlp.board_network import BoardNetwork
from mark1.mlp.losses import compute_log_softmax, compute_softmax_cross_entropy
from mark1.mlp.network import MAX_WEIGHTS
from mark1.optimization.augmentation import Augmentation, Relabeler
from mark1.stimuli.slides import Slides

_UNIT_FACTOR = 3  # the teacher's A-units for each of the board's
_MAX_TEACHER_UNITS = 3072
_TEACHER_CORDS = 100
_TEACHER_STEP_FRACTION = 1 / 8
_MIN_TEACHER_STEPS = 1000  # with fewer, the teacher is no better than the board
_TEMPERATURE = 1.5
_LABEL_WEIGHT = 0.1  # of the true class in a target; the rest is the teacher's


def count_teacher_steps(board: Board, step_count: int) -> int:
    """Return the teacher's steps for a fit of `step_count` steps, or 0 if the fit is too short or `board` too large."""
    teacher_steps = int(_TEACHER_STEP_FRACTION * step_count)
    max_units = min(_MAX_TEACHER_UNITS, MAX_WEIGHTS // board.cells)
    return teacher_steps if teacher_steps >= _MIN_TEACHER_STEPS and _UNIT_FACTOR * board.a_units <= max_units else 0


def train_teacher(
    board: Board, slides: Slides, augmentation: Augmentation, step_count: int, seed: int, on_step: Callable[[], None]
) -> Relabeler:
    """Train a teacher for a board of the size of `board`, and return a function that gives (n, classes) targets."""
    links = np.ones((_UNIT_FACTOR * board.a_units, len(slides.classes)), bool)
    teacher = BoardNetwork(board.cells, links, _TEACHER_CORDS, None, seed)
    batches = augmentation.generate_batches(slides, step_count, seed)
    teacher.train_batches(batches, step_count, compute_softmax_cross_entropy, on_step)

    def compute_soft_targets(pictures: Array, targets: Array) -> Array:
        log_probabilities = compute_log_softmax(teacher.compute_meters(pictures) / _TEMPERATURE)
        soft_targets = (1 - _LABEL_WEIGHT) * np.exp(log_probabilities.T)
        soft_targets[np.arange(len(targets)), targets] += _LABEL_WEIGHT
        return soft_targets

    return compute_soft_targets
