"""What the meters say about a set of slides."""

import numpy as np

from mark1._utils.typing import Array
from mark1.machine.codes import Code
from mark1.machine.kernels.memory import COUNTS_PER_VOLT


class Reading:
    """The meters, lamps and labels for n slides, as `Machine.read` returns them.

    Attributes
    ----------
    labels : numpy.ndarray of object, shape (n,)
        The class whose word agrees best with the meters, or None on a tie.
    meters : numpy.ndarray of float, shape (n, R)
        In volts.
    lamps : numpy.ndarray of bool, shape (n, R)
        True where a meter is above zero.

    Examples
    --------
    >>> import mark1
    >>> slides, machine = mark1.shapes(["circle", "cross"]), mark1.Machine(mark1.random_board())
    >>> _ = mark1.train(machine, slides)
    >>> reading = machine.read(slides)
    >>> reading.labels.tolist(), reading.meters.shape
    (['circle', 'cross'], (2, 8))
    """

    __slots__ = "_labels", "choices", "code", "padded_counts"

    def __init__(self, code: Code, padded_counts: Array, choices: Array) -> None:
        self.code = code
        self.padded_counts = padded_counts  # (n, lanes), for the kernels
        self.choices = choices  # (n,) indices of classes, or −1 where undecided
        self._labels: Array | None = None

    def __repr__(self) -> str:
        return f"<Reading: {np.array2string(self.labels, separator=', ', threshold=10)}>"

    @property
    def labels(self) -> Array:
        if self._labels is None:  # cached_property's lock would add a tenth to reading one slide
            self._labels = self.code.choice_labels[self.choices]
        return self._labels

    @property
    def meter_counts(self) -> Array:
        """(n, R) integers, in units of 10 µV."""
        return self.padded_counts[:, : self.code.lamps.shape[1]]

    @property
    def meters(self) -> Array:
        return self.meter_counts / COUNTS_PER_VOLT

    @property
    def lamps(self) -> Array:
        return self.meters > 0

    def compute_agreement(self) -> Array:
        """Return the (n, classes) volts by which the meters agree with each class's word."""
        # Integer sums are exact, so neither a tie nor a last bit depends on the batch.
        return self.meter_counts.astype(np.int64) @ np.where(self.code.lamps, 1, -1).T / COUNTS_PER_VOLT

    def compute_margins(self, first: int, second: int) -> Array:
        """Return the (n,) volts by which the agreement of the class at index `first` exceeds that of `second`."""
        return self.meter_counts.astype(np.int64) @ self.code.subtract_words(first, second) / COUNTS_PER_VOLT
