"""`score`: timed presentations with the motors off."""

from functools import partial

from mark1._utils.errors import InputError
from mark1.facade.machine import Machine
from mark1.simulation.operator import ScoringOperator
from mark1.stimuli.slides import Slides, pack_frames
from mark1.training.fitted import check_unseen, get_fitted_on
from mark1.training.overlap import measure_overlap
from mark1.training.scoring import Score


def score(machine: Machine, slides: Slides, *, stepwise: bool = False) -> Score:
    """Test a trained machine on slides, presented in order with its own timing.

    Parameters
    ----------
    machine : Machine
        Left unchanged, including its clock.
    slides : Slides
        Labelled with classes that the machine was trained on.
    stepwise : bool
        Simulate every event. This is slower, with the same result.

    Returns
    -------
    Score

    Raises
    ------
    InputError
        If the machine is untrained, a class is unknown to it, or its board was fitted on most of the slides.

    Examples
    --------
    >>> import mark1
    >>> slides, machine = mark1.shapes(["circle", "cross"]), mark1.Machine(mark1.random_board())
    >>> _ = mark1.train(machine, slides)
    >>> mark1.score(machine, slides)
    <Score: accuracy 100.0%, exact 100.0%, on 2 slides (all seen in training)>
    """
    if not isinstance(slides, Slides) or not len(slides):
        raise InputError("scoring needs some slides; make them with mark1.Slides(pictures, labels)")
    state = machine.state
    targets = state.require_code().find_indices(slides.classes)[slides.targets]
    check_unseen(machine.board, slides)
    learned = state.training.learned
    clock = machine.simulation.now
    machine.simulation.thread_guard.check_access()
    machine.simulation.apply_decay()
    machine.model.timing.compute_frame_duration(slides.frames)  # rejects frames that outlast the exposure
    bits = pack_frames(slides, machine.board.rows, machine.board.columns)
    sense_cells = machine.model.sensitivity.sense_cells
    can_fast_forward = not stepwise and state.get_fast_forward_association(slides.frames)
    if can_fast_forward and (association := state.get_timed_association(slides.frames)):
        reading = state.reader.read_cells(
            association, len(bits), lambda chunk: sense_cells(bits[chunk], "tests", chunk.start)
        )
    else:
        simulation = machine.copy_for_inference().simulation
        operator = ScoringOperator(simulation, slides.frames, stepwise)
        meters = state.allocate_meters(len(slides))
        simulation.operators.run_process(operator.record_meters(sense_cells(bits, "tests"), meters))
        reading = state.reader.interpret_meters(meters)
    if state.training.learned is not learned or machine.simulation.now != clock:
        raise InputError("the machine was trained in another thread during the test; score it after train returns")
    overlap_factory = partial(measure_overlap, slides, learned, get_fitted_on(machine.board))
    return Score.from_reading(state, reading, targets, overlap_factory)
