"""`compare_classes`: the A-units and S-cells that separate two classes."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.experiments.sources import Source, find_target, get_machine, get_slides, sample_for_activity
from mark1.explanation.flips import FlipReader
from mark1.explanation.units import compute_unit_weights, tabulate_units
from mark1.facade.machine import Machine
from mark1.facade.score import score
from mark1.stimuli.slides import Label, Slides

_MAX_FLIPPED_SLIDES = 64
_MAX_CORD_EVALUATIONS = 2**32  # flipped slides × cords
_MAX_SIMULATED_FLIPS = 2000


@dataclass(frozen=True, eq=False, repr=False)
class ClassDifference:
    """The outcome of `compare_classes`. A margin is the agreement of `pair[0]` less that of `pair[1]`, in volts.

    Attributes
    ----------
    pair : tuple of two labels
        The classes.
    margins : tuple of two numpy.ndarray of float
        The margin on each slide of each class, in a test of these two classes alone.
    pictures : numpy.ndarray of float, shape (2, [frames,] rows, columns)
        The fraction of each class's slides that light each cell.
    activity : numpy.ndarray of float, shape (2, A)
        The fraction of each class's slides that close each relay, on a sample of `sample_count`.
    units : dict
        The volts that each A-unit adds to the difference between the classes' mean margins, by name and descending
        magnitude, without zeros. A negative one works against the separation.
    regions : numpy.ndarray of float or None, shape ([frames,] rows, columns)
        The mean volts by which light on a cell raises the margin, found by flipping it on `flipped_count` slides,
        times the absolute difference of `pictures` there. Positive where light counts for `pair[0]`.
        None if the flips exceed a limit of the simulation.
    sample_count, flipped_count : int
        The numbers of slides, of both classes together.
    qualifier : str
        What the slides of both classes share with training, as in `Score`.

    Examples
    --------
    >>> import mark1
    >>> slides, machine = mark1.shapes(), mark1.Machine(mark1.random_board())
    >>> _ = mark1.train(machine, slides)
    >>> mark1.compare_classes(machine, "circle", "cross", slides).activity.shape
    (2, 512)
    """

    pair: tuple[Label, Label]
    margins: tuple[Array, Array]
    pictures: Array
    activity: Array
    regions: Array | None
    sample_count: int
    flipped_count: int
    qualifier: str
    board: Board
    contributions: Array  # (A,) volts

    @cached_property
    def units(self) -> dict[str, float]:
        return tabulate_units(self.board, self.contributions)

    def __repr__(self) -> str:
        first, second = (
            f"{margins.mean():+.3g} V on {label!r}" for margins, label in zip(self.margins, self.pair, strict=True)
        )
        return f"<ClassDifference: mean margin {first}, {second}>"


def compare_classes(source: Source, first: Label, second: Label, slides: Slides | None = None) -> ClassDifference:
    """Find the A-units and the regions of the retina by which a trained machine separates two classes.

    Parameters
    ----------
    source : Result or Machine
        What `run` returns, or a machine, which is left unchanged.
    first, second : str or int
        The classes.
    slides : Slides, optional
        Slides that include both classes; by default, the test slides of a result.

    Returns
    -------
    ClassDifference

    Raises
    ------
    InputError
        If the machine is untrained, the classes are equal, or one is unknown to the machine or has no slide.

    Examples
    --------
    >>> import mark1
    >>> slides, machine = mark1.letters("EFL", "dejavu-sans"), mark1.Machine(mark1.random_board())
    >>> _ = mark1.train(machine, slides)
    >>> difference = mark1.compare_classes(machine, "E", "F", slides)
    >>> [bool(margins.mean() > 0) for margins in difference.margins]
    [True, False]
    """
    machine = get_machine(source)
    code = machine.state.require_code()
    slides = get_slides(source, slides)
    targets = [find_target(slides, label) for label in (first, second)]
    if targets[0] == targets[1]:
        raise InputError(f"the two classes must differ, got {first!r} twice")
    first_index, second_index = code.find_indices([slides.classes[target] for target in targets]).tolist()
    pair_slides = slides[np.isin(slides.targets, targets)]
    test = score(machine, pair_slides)
    margins, is_first = test.reading.compute_margins(first_index, second_index), test.targets == first_index
    pictures = np.array([pair_slides[mask].pictures.mean(axis=0) for mask in (is_first, ~is_first)])
    sample = sample_for_activity(machine, pair_slides)
    relays, is_first_in_sample = machine.activity(sample), sample.labels == slides.classes[targets[0]]
    activity = np.array([relays[mask].mean(axis=0) for mask in (is_first_in_sample, ~is_first_in_sample)])
    contrast = abs(pictures[0] - pictures[1])
    regions, flipped_count = None, 0
    with suppress(InputError):  # the flips exceed a limit
        light_effects, flipped_count = _measure_light_effects(machine, sample, contrast > 0, first_index, second_index)
        regions = light_effects * contrast
    return ClassDifference(
        pair=(code.classes[first_index], code.classes[second_index]),
        margins=(margins[is_first], margins[~is_first]),
        pictures=pictures,
        activity=activity,
        regions=regions,
        sample_count=len(sample),
        flipped_count=flipped_count,
        qualifier=test.qualifier,
        board=machine.board,
        contributions=compute_unit_weights(machine, first_index, second_index) * (activity[0] - activity[1]),
    )


def _measure_light_effects(
    machine: Machine, sample: Slides, is_measured: Array, first: int, second: int
) -> tuple[Array, int]:
    """Return the mean margin with each measured cell lit less that with it dark, and the number of slides used.

    The classes alternate in `sample`, so its first slides represent both.
    """
    flip_budget = _MAX_CORD_EVALUATIONS // max(1, len(machine.board.sources))
    if FlipReader(machine, sample).is_simulated:
        flip_budget = _MAX_SIMULATED_FLIPS
    pair_count = np.clip(flip_budget // max(1, 2 * is_measured.sum()), 1, _MAX_FLIPPED_SLIDES // 2)
    slide_count = 2 * int(min(pair_count, np.bincount(sample.targets).min()))
    totals = np.zeros(is_measured.shape)
    for index in range(slide_count):
        slide = sample[index]
        reader = FlipReader(machine, slide)
        is_flipped = reader.find_effective_flips() & is_measured.reshape(slide.frames, -1)
        readings = reader.read_flips(is_flipped), reader.read_slide()[0]
        flipped_margins, margin = (reading.compute_margins(first, second) for reading in readings)
        mask = is_flipped.reshape(totals.shape)
        totals[mask] += np.where(slide.pictures[0][mask], -1, 1) * (flipped_margins - margin)
    return totals / slide_count, slide_count
