"""`explain_slide`: why a machine reads one slide as it does."""

import os
from dataclasses import dataclass
from functools import cached_property
from numbers import Number

import numpy as np
from PIL.Image import Image

from mark1._utils.arrays import as_array
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.experiments.sources import SlideLike, Source, find_slide_index, get_machine, get_score, get_slides
from mark1.explanation.flips import FlipReader
from mark1.explanation.units import compute_unit_weights, tabulate_units
from mark1.facade.machine import Machine
from mark1.machine.reading import Reading
from mark1.stimuli.images import images
from mark1.stimuli.optics import Optics
from mark1.stimuli.slides import Label, Slides, pack_frames
from mark1.training.fitted import get_fitted_on
from mark1.training.overlap import measure_overlap


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The outcome of `explain_slide`.

    A class's agreement is the sum of the meters that its word lights, less the sum of the others.

    Attributes
    ----------
    index : int or None
        The slide's number among the test slides, if it is one of them.
    picture : numpy.ndarray of bool, shape ([frames,] rows, columns)
        The slide.
    cells : numpy.ndarray of bool, shape of `picture`
        The S-cells that it turns on, which differ from `picture` on an imperfect retina.
    answer : str, int or None
        The class with the greatest agreement, or None on a tie.
    runner_up : str or int
        The class with the second greatest agreement; on a tie, the second of the tied classes.
    expected : str, int or None
        The slide's label, if it has one.
    pair : tuple of two labels
        The leading class and its rival: the expected class if that is another, and otherwise the runner-up.
    margin : float
        The agreement of `pair[0]` less that of `pair[1]`, in volts.
    meters : numpy.ndarray of float, shape (R,)
        In volts.
    agreements : dict
        The agreement of each class in volts, in descending order.
    words : dict
        The (R,) booleans of each class's word.
    units : dict
        The volts that each closed relay adds to `margin`, by A-unit name and descending magnitude, without zeros.
    residual : float
        The volts of `margin` that `units` do not account for, from wiper noise and the R-units' feedback.
    evidence : numpy.ndarray of float or None, shape of `picture`
        The volts by which `margin` falls when only that cell is flipped. Where it is positive, the cell as it is, lit
        or dark, supports `pair[0]`.
    flipped_answers : numpy.ndarray of object or None, shape of `picture`
        The answer when only that cell is flipped.
    qualifier : str
        What the slide shares with training, such as "seen in training"; empty for an unseen slide.

    Examples
    --------
    >>> import mark1
    >>> slides, machine = mark1.shapes(["circle", "cross"]), mark1.Machine(mark1.random_board())
    >>> _ = mark1.train(machine, slides)
    >>> explanation = mark1.explain_slide(machine, slides[1])
    >>> explanation.pair, explanation.qualifier
    (('cross', 'circle'), 'seen in training')
    """

    index: int | None
    picture: Array
    cells: Array
    expected: Label | None
    pair: tuple[Label, Label]
    margin: float
    evidence: Array | None
    flipped_answers: Array | None
    qualifier: str
    board: Board
    reading: Reading  # of this slide alone
    relays: Array  # (A,) true for those that the meters sum
    contributions: Array  # (A,) volts

    @property
    def answer(self) -> Label | None:
        label: Label | None = self.reading.labels[0]
        return label

    @property
    def runner_up(self) -> Label:
        return list(self.agreements)[1]

    @property
    def meters(self) -> Array:
        return self.reading.meters[0]

    @cached_property
    def agreements(self) -> dict[Label, float]:
        (volts,) = self.reading.compute_agreement()
        return {self.reading.code.classes[index]: float(volts[index]) for index in _rank_classes(self.reading)}

    @property
    def words(self) -> dict[Label, Array]:
        return dict(zip(self.reading.code.classes, self.reading.code.lamps.copy(), strict=True))

    @cached_property
    def units(self) -> dict[str, float]:
        return tabulate_units(self.board, self.contributions)

    @property
    def residual(self) -> float:
        return round(self.margin - float(self.contributions.sum()), 5) or 0.0

    def __repr__(self) -> str:
        subject = "" if self.index is None else f" of slide {self.index}"
        outcome = "undecided" if self.answer is None else f"read as {self.answer!r}"
        expected = "" if self.expected is None else f", expected {self.expected!r}"
        return f"<Explanation{subject}: {outcome}{expected}; margin {self.margin:g} V over {self.pair[1]!r}>"


def explain_slide(
    source: Source, slide: SlideLike = None, slides: Slides | None = None, *, evidence: bool = True
) -> Explanation:
    """Find the meters, A-units and S-cells that decide how a trained machine reads one slide.

    A slide that is given by number or label is read as `score` reads it: with the same noise, and after the same
    earlier slides. Any other is read as `Machine.read` reads it alone.

    Parameters
    ----------
    source : Result or Machine
        What `run` returns, or a machine, which is left unchanged.
    slide : int, str, Slides, array_like, PIL.Image.Image or pathlib.Path, optional
        A test slide's number, or the label of the first to take; or a picture, of which a set gives its first. By
        default, the first misread test slide, or slide 0 if there is none.
    slides : Slides, optional
        The test slides; by default, those of a result.
    evidence : bool
        Whether to read the slide again with each cell of each frame flipped, for `evidence` and `flipped_answers`.

    Returns
    -------
    Explanation

    Raises
    ------
    InputError
        If the machine is untrained, or the slide is missing, does not fit the retina or has an unknown class.

    Examples
    --------
    >>> import mark1
    >>> result = mark1.run("bars", {"training.epochs": 2})
    >>> explanation = mark1.explain_slide(result, 0)
    >>> explanation.answer == result.test.reading.labels[0], explanation.evidence.shape
    (True, (20, 20))
    """
    machine = get_machine(source)
    code = machine.state.require_code()
    slides, index = _resolve_slide(source, slide, slides)
    flip_reader = FlipReader(machine, slides, index)
    reading, relays = flip_reader.read_slide()
    selected = slides[index or 0]
    picture, (label,) = selected.pictures[0], selected.classes
    target = None if label == "" and label not in code.classes else int(code.find_indices([label])[0])
    first, runner_up = _rank_classes(reading)[:2].tolist()
    second = runner_up if target is None or target == first else target
    (margin,) = reading.compute_margins(first, second)
    evidence_map = flipped_answers = None
    if evidence:
        is_flipped = flip_reader.find_effective_flips()
        flipped = flip_reader.read_flips(is_flipped)
        evidence_map, flipped_answers = np.zeros(picture.shape), np.full(picture.shape, reading.labels[0], object)
        evidence_map[is_flipped.reshape(picture.shape)] = margin - flipped.compute_margins(first, second)
        flipped_answers[is_flipped.reshape(picture.shape)] = flipped.labels
    return Explanation(
        index=index,
        picture=picture,
        cells=flip_reader.unpack_cells().reshape(picture.shape),
        expected=None if target is None else code.classes[target],
        pair=(code.classes[first], code.classes[second]),
        margin=float(margin),
        evidence=evidence_map,
        flipped_answers=flipped_answers,
        qualifier=_describe_overlap(machine, selected),
        board=machine.board,
        reading=reading,
        relays=relays,
        contributions=compute_unit_weights(machine, first, second) * relays,
    )


def _rank_classes(reading: Reading) -> Array:
    return np.argsort(-reading.compute_agreement()[0], kind="stable")


def _resolve_slide(source: Source, slide: SlideLike, slides: Slides | None) -> tuple[Slides, int | None]:
    """Return the test slides and the index of `slide` among them, or else a set that starts with it, and None."""
    machine = get_machine(source)
    if slide is None:
        test = get_score(source, slides)
        slide = int((test.reading.choices != test.targets).argmax())
    if isinstance(slide, int | np.integer | str):
        slides = get_slides(source, slides)
        position, label = (0, slide) if isinstance(slide, str) else (int(slide), None)
        return slides, find_slide_index(slides, position, label)
    if isinstance(slide, Number):
        raise InputError(f"`slide` must be an integer index, a label or a picture, got {slide!r}")
    if slides is not None:
        raise InputError(f"with `slides`, `slide` must be a number or a label, got {type(slide).__name__}")
    if isinstance(slide, os.PathLike | Image):
        slide = images([slide], [""], like=machine)
    if not isinstance(slide, Slides):
        slide = _wrap_cells(as_array(slide), machine.board)
    if not len(slide):
        raise InputError("`slide` must hold at least one picture, got an empty set")
    return slide, None


def _wrap_cells(cells: Array, board: Board) -> Slides:
    """Return unlabelled slides. As in `Machine.present_slide`, three dimensions are the frames of one slide."""
    bits = pack_frames(cells[None] if cells.ndim == 3 else cells, board.rows, board.columns)
    return Slides.from_bits(bits, Optics.create_identity(board.rows, board.columns), ("",), np.zeros(len(bits)))


def _describe_overlap(machine: Machine, slide: Slides) -> str:
    overlap = measure_overlap(slide, machine.training_state.learned, get_fitted_on(machine.board))
    if overlap.count:
        return "seen in training"
    return "a distorted copy of a training slide" if overlap.copy_count else overlap.qualifier
