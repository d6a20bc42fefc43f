"""What `train` returns."""

from dataclasses import dataclass
from typing import Literal

from mark1._utils.typing import Array

StopReason = Literal["converged", "stalled", "epoch_limit", "interrupted"]


@dataclass(frozen=True, eq=False)
class Curve:
    """The learning curve: scores on the latest training slides, each read before its correction.

    Attributes
    ----------
    presentations : numpy.ndarray of int, shape (points,)
        The machine's presentations so far.
    seconds : numpy.ndarray of float, shape (points,)
        The clock, in simulated seconds.
    accuracy, exact : numpy.ndarray of float, shape (points,)
        As in `Score`.
    events : list of (float, str)
        The seconds and names of the latest 200 faults, repairs, rewirings and scheduled functions.
    event_presentations : numpy.ndarray of int, shape (events,)
        The presentations before each event. They are interpolated for events that mark1 0.1.0 stored.
    repluggings : list of (float, float, int)
        The latest 200 pauses in which the operator moved cords: the seconds at the start and at the end, when the new
        board takes effect, and the presentations before the pause.

    Examples
    --------
    >>> import mark1
    >>> curve = mark1.train(mark1.Machine(mark1.random_board()), mark1.shapes(), epochs=2).curve
    >>> curve.presentations.tolist()
    [8, 14]
    """

    presentations: Array
    seconds: Array
    accuracy: Array
    exact: Array
    events: list[tuple[float, str]]
    event_presentations: Array
    repluggings: list[tuple[float, float, int]]


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """The outcome of `train`. Its counts include the earlier calls that it resumed.

    Attributes
    ----------
    stop_reason : {"converged", "stalled", "epoch_limit", "interrupted"}
        An epoch had no errors; it had errors but no potentiometer moved; all epochs were run; or the caller
        interrupted the process of `Machine.start_training`.
    epochs : int
        Complete epochs.
    presentations, fast_forwarded, corrections : int
        All presentations, those not simulated event by event, and those followed by a pulse.
    seconds : float
        The clock at the end, in simulated seconds.
    curve : Curve
        Over all of the machine's training.

    Examples
    --------
    >>> import mark1
    >>> result = mark1.train(mark1.Machine(mark1.random_board()), mark1.shapes(), epochs=1)
    >>> result.stop_reason, result.presentations
    ('epoch_limit', 7)
    """

    stop_reason: StopReason
    epochs: int
    presentations: int
    fast_forwarded: int
    corrections: int
    seconds: float
    curve: Curve
