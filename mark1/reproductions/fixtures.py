"""The machines, slides and statistics that the experiments share."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mark1._numba.streams import derive_stream_key, draw_uniforms
from mark1._utils.typing import Array
from mark1.board.limits import OUTLETS
from mark1.board.recipes import Recipe, generate_board
from mark1.facade.machine import Machine
from mark1.facade.train import train
from mark1.machine.codes import build_binary_code
from mark1.machine.config import Preset
from mark1.reproductions.findings import Criterion
from mark1.stimuli.slides import Slides
from mark1.sweeps.statistics import compute_confidence_interval

FONT = "dejavu-sans-bold"
RETINA_SIDE = 20


def build_recipe(a_units: int, excitatory: int = 3, inhibitory: int = 1, threshold: int = 2) -> Recipe:
    """Return the wiring that Rosenblatt's formulas assume; by default, with the cord counts of the bar experiments."""
    return Recipe(layout="anywhere", a_units=a_units, excitatory=excitatory, inhibitory=inhibitory, threshold=threshold)


def build_machine(recipe: Recipe, seed: int, preset: Preset = "ideal", r_units: int = 1, **settings: Any) -> Machine:
    outlets = None if preset == "ideal" else OUTLETS
    board = generate_board(recipe, RETINA_SIDE, RETINA_SIDE, outlets, seed)
    return Machine(board, preset=preset, r_units=r_units, seed=seed, **settings)


def build_single_lamp_machine(recipe: Recipe, seed: int, slides: Slides, **settings: Any) -> Machine:
    """Return a machine whose only lamp is lit for the second of two classes."""
    machine = build_machine(recipe, seed, **settings)
    machine.state.set_code(build_binary_code(slides.classes, 1))
    return machine


def draw_uniform_array(seed: int, stream_label: str, shape: tuple[int, ...]) -> Array:
    return draw_uniforms(derive_stream_key(seed, stream_label), math.prod(shape)).reshape(shape)


def sample_slides(slides: Slides, count: int, seed: int, first_class_probability: float = 0.5) -> Slides:
    """Draw `count` slides with replacement from two classes of equal size."""
    class_draws, member_draws = draw_uniform_array(seed, "showings", (2, count))
    indices_by_class = np.argsort(slides.targets, kind="stable").reshape(2, -1)
    targets = (class_draws >= first_class_probability).astype(int)
    members = (member_draws * indices_by_class.shape[1]).astype(int)
    return slides[indices_by_class[targets, members]]


def measure_lamp_accuracy(machine: Machine, slides: Slides) -> float:
    """Return the fraction of slides on which the only lamp is correct. A meter at zero counts as half correct."""
    signs = np.sign(machine.read(slides).meters[:, 0])
    expected_signs = 2 * slides.targets - 1
    return float((1 + signs * expected_signs).mean() / 2)


def measure_learning_curve(
    machine: Machine, sequence: Slides, checkpoints: Sequence[int], test: Slides, **settings: Any
) -> list[float]:
    """Train on `sequence` in order, and return the accuracy on `test` after each number of slides in `checkpoints`."""
    accuracies = []
    for start, stop in pairwise((0, *checkpoints)):
        train(machine, sequence[start:stop], epochs=1, order="given", margin=0, **settings)
        accuracies.append(measure_lamp_accuracy(machine, test))
    return accuracies


def build_gain_criterion(source: str) -> Criterion:
    """Return the criterion that a value from `compute_lower_confidence_limit` exceeds the expected value."""
    reason = "A sure gain is the lower end of a 95% interval, paired by seed, so luck seldom passes."
    return Criterion("above", 0, source, reason)


def compute_lower_confidence_limit(differences: ArrayLike) -> float:
    """Return the lower end of the 95% confidence interval of the mean of `differences`."""
    _, lower_limit, _ = compute_confidence_interval(np.asarray(differences).tolist())
    assert lower_limit is not None
    return lower_limit
