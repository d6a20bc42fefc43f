"""`train`, the public entry point."""

from collections.abc import Mapping
from typing import Any, Unpack

from mark1._utils.errors import check_type
from mark1._utils.signatures import expand_keywords
from mark1.facade.machine import Machine
from mark1.stimuli.slides import Slides
from mark1.training.config import TrainingConfig, TrainingKeywords
from mark1.training.operator import CustomRule
from mark1.training.result import TrainingResult
from mark1.training.trainer import create_trainer


@expand_keywords(TrainingConfig)
def train(
    machine: Machine,
    slides: Slides,
    *,
    fresh: Mapping[str, Any] | None = None,
    stepwise: bool = False,
    resume: bool = False,
    rule: CustomRule | None = None,
    **settings: Unpack[TrainingKeywords],
) -> TrainingResult:
    """Train a machine on timed presentations of slides, by default with the delta rule.

    Training a machine again continues from its potentiometers, code and clock. On a machine built with `env`, this
    runs that environment until training ends; `Machine.start_training` does not block.

    Parameters
    ----------
    machine : Machine
        Changed in place.
    slides : Slides
        One epoch.
    fresh : mapping, optional
        Distortions to draw anew for each presentation, with the keywords of `distort`.
    stepwise : bool
        Simulate every event. This is slower, with the same result.
    resume : bool
        Continue the machine's latest training run on the same slides; `epochs` then counts from its start.
    rule : callable, optional
        A function of the closed relays (A,), the meters (R,) in volts and the expected lamps (R,) as ±1, which returns
        the (A, R) volts to turn, or None. It replaces `mode`, `system` and `margin`.
    epochs : int
        The maximum number to run.
    margin : float
        A meter within this voltage of zero counts as wrong.
    tolerance : int
        An epoch with fewer wrong lamps than this, or none, has converged.
    mode : {"error", "until-right", "proportional", "forced", "spontaneous"}
        The built-in learning rule: when the motors run, and for how long. "error" is the delta rule;
        docs/imperfections.md describes the others.
    system : {"alpha", "beta", "gamma"}
        How a correction is shared among the A-units.
    proportion : float
        The fraction of a meter's error that one pulse removes. Only with `mode="proportional"`.
    order : {"shuffled", "given"}
        Of the slides in each epoch.
    start : {"zero", "random", "board"}
        The potentiometers of an untrained machine. "board" takes the `volts` of the board's A→R edges, with the
        response code and optics of the machine whose `graph()` it is.
    start_spread : float
        The range of a random start on each side of zero, in volts. Only with `start="random"`.
    code : {"fitted", "one-lamp", "binary"} or mapping
        The lamps of each class on an untrained machine, such as {"E": "10", "X": "01"}.

    Returns
    -------
    TrainingResult

    Raises
    ------
    InputError
        If a setting is out of range, the slides do not fit the machine, or it is already being trained.
    KeyboardInterrupt
        After Ctrl-C, between two presentations; `resume=True` finishes the run.

    Examples
    --------
    >>> import mark1
    >>> machine = mark1.Machine(mark1.random_board())
    >>> mark1.train(machine, mark1.shapes(), epochs=50, code="one-lamp").stop_reason
    'converged'
    """
    check_type(machine, Machine, "call train(machine, slides)")
    machine.simulation.operators.check_outside_process()
    with machine.simulation.thread_guard.acquire_exclusively():
        return create_trainer(machine.simulation, slides, fresh, stepwise, resume, rule, settings).run_to_end()
