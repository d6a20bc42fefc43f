"""The machine and the slides of a `source` argument, which is a result or a machine."""

import os

import numpy as np
from numpy.typing import ArrayLike
from PIL.Image import Image

from mark1._utils.errors import InputError, check_type, suggest_name
from mark1.experiments.result import Result
from mark1.facade.machine import Machine
from mark1.facade.score import score
from mark1.stimuli.slides import Slides, normalize_label
from mark1.training.scoring import Score

Source = Result | Machine
SlideLike = Slides | ArrayLike | Image | os.PathLike[str] | None
_MAX_RELAY_STATES = 2**25  # slides × A-units
_MIN_SAMPLED_SLIDES = 64
_MAX_SAMPLED_SLIDES = 5000
_MAX_SIMULATED_SLIDES = 300  # where each must be read event by event


def check_result(source: object) -> Result:
    return check_type(source, Result, "pass what mark1.run returns")


def get_machine(source: Source) -> Machine:
    machine = source.machine if isinstance(source, Result) else source
    return check_type(machine, Machine, "pass a machine, or what mark1.run returns")


def get_slides(source: Source, slides: Slides | None) -> Slides:
    """Return `slides`, or by default the test slides of a result."""
    if slides is None:
        if not isinstance(source, Result):
            raise InputError(
                "`source` is a Machine, which stores no slides; pass slides after it, or pass what mark1.run returns"
            )
        return source.slides.test
    check_type(slides, Slides, "make slides with mark1.Slides(pictures, labels)")
    if not len(slides):
        raise InputError("`slides` must contain at least 1 slide, got 0")
    return slides


def get_score(source: Source, slides: Slides | None) -> Score:
    """Return the score on `get_slides`. That of a result's test slides is not computed again."""
    if slides is None and isinstance(source, Result):
        return source.test
    return score(get_machine(source), get_slides(source, slides))


def select_slide(slides: Slides, index: int, label: str | None = None) -> Slides:
    """Return the slide at `index`, counting only those with `label` if it is given."""
    return slides[find_slide_index(slides, index, label)]


def find_slide_index(slides: Slides, index: int, label: str | None = None) -> int:
    """Return the index in `slides` of the slide that `select_slide` returns."""
    indices = np.arange(len(slides))
    if label is not None:
        indices = indices[slides.targets == find_target(slides, label)]
    if not -len(indices) <= index < len(indices):
        raise InputError(f"`slide` must be from 0 to {len(indices) - 1}, got {index}")
    return int(indices[index])


def find_target(slides: Slides, label: object) -> int:
    """Return the index of `label` in `slides.classes`."""
    class_names = [normalize_label(name) for name in slides.classes]
    if (name := normalize_label(str(label))) not in class_names:
        raise InputError(f"no test slide is labelled {label!r}; {suggest_name(label, class_names[:60])}")
    return class_names.index(name)


def sample_stratified(slides: Slides, max_count: int) -> Slides:
    """Return a reproducible random sample that cycles through the classes."""
    shuffled = slides[np.random.default_rng(0).permutation(len(slides))]
    order = np.lexsort((shuffled.targets, shuffled.compute_class_ranks()))
    return shuffled[order[:max_count]]


def sample_for_activity(machine: Machine, slides: Slides) -> Slides:
    """Return a stratified sample that is small enough for `machine.activity` to be quick."""
    max_count = np.clip(_MAX_RELAY_STATES // machine.board.a_units, _MIN_SAMPLED_SLIDES, _MAX_SAMPLED_SLIDES)
    if (slides.frames > 1 or machine.board.has_loops) and not machine.state.get_timed_association(slides.frames):
        max_count = min(max_count, max(_MAX_SIMULATED_SLIDES, len(slides.classes)))
    return sample_stratified(slides, int(max_count))
