"""What `score` returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mark1._utils.display import render_in_notebook
from mark1._utils.typing import Array
from mark1.machine.reading import Reading
from mark1.machine.state import MachineState
from mark1.training.overlap import Overlap


@dataclass(frozen=True, eq=False)
class Score:
    """The outcome of `score`.

    Attributes
    ----------
    accuracy : float
        The fraction of slides whose best-agreeing word is the correct one; a tie is not correct.
    exact : float
        The fraction that is correct and has every lamp correct.
    count : int
        The number of slides.
    confusion : numpy.ndarray of int, shape (classes, classes + 1)
        The slides of each class by the class that they were read as; the last column is undecided.
    reading : Reading
        The meters, lamps and labels for each slide.
    qualifier : str
        What the slides share with training, such as "48 of them seen in training"; empty for unseen slides.
    notes : list of str
        The same in sentences, where the overlap exceeds 1%.

    Examples
    --------
    >>> import mark1
    >>> slides, machine = mark1.shapes(["circle", "cross"]), mark1.Machine(mark1.random_board())
    >>> _ = mark1.train(machine, slides)
    >>> mark1.score(machine, slides).confusion.tolist()
    [[1, 0, 0], [0, 1, 0]]
    """

    accuracy: float
    exact: float
    reading: Reading
    targets: Array  # (count,) indices of the code's classes
    overlap_factory: Callable[[], Overlap] | None = None  # deferred, since it costs as much as reading the slides

    @classmethod
    def from_reading(
        cls, state: MachineState, reading: Reading, targets: Array, overlap_factory: Callable[[], Overlap] | None = None
    ) -> Self:
        correct_count, exact_count = state.count_correct(reading, targets)
        return cls(correct_count / len(targets), exact_count / len(targets), reading, targets, overlap_factory)

    @property
    def count(self) -> int:
        return len(self.targets)

    @cached_property
    def overlap(self) -> Overlap:
        """The test slides that the machine or its board has learned from."""
        return self.overlap_factory() if self.overlap_factory else Overlap(np.zeros(self.count, bool), 0)

    @property
    def qualifier(self) -> str:
        return self.overlap.qualifier

    @property
    def notes(self) -> list[str]:
        return self.overlap.list_notes(self.reading.choices == self.targets)

    @property
    def confusion(self) -> Array:
        class_count = len(self.reading.code.classes)
        column_count = class_count + 1
        cells = self.targets * column_count + self.reading.choices % column_count
        return np.bincount(cells, minlength=class_count * column_count).reshape(class_count, column_count)

    def summary(self) -> dict[str, float]:
        """Return the JSON of `mark1 test`."""
        overlap = {"overlap": self.overlap.count} if self.overlap.count else {}
        return {"count": self.count, "accuracy": self.accuracy, "exact": self.exact, **overlap}

    def __repr__(self) -> str:
        qualifier = f" ({self.qualifier})" if self.qualifier else ""
        return f"<Score: accuracy {self.accuracy:.1%}, exact {self.exact:.1%}, on {self.count:,} slides{qualifier}>"

    def _repr_html_(self) -> str:
        return render_in_notebook("render_score_html", self)
