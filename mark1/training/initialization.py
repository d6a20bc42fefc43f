"""The start of an untrained machine: its response code, potentiometers and optics."""

from mark1._numba.streams import derive_stream_key, draw_uniforms
from mark1._utils.errors import InputError, prefix_errors
from mark1.board.board import Board
from mark1.machine.codes import Code
from mark1.machine.learned_weights import parse_trained_code, parse_trained_optics, parse_trained_slides
from mark1.simulation.simulation import Simulation
from mark1.stimuli.distortion import DistortionConfig
from mark1.stimuli.slides import Slides
from mark1.training.code_search import build_code, choose_code
from mark1.training.config import TrainingConfig


def initialize_machine(
    simulation: Simulation, slides: Slides, config: TrainingConfig, fresh: DistortionConfig | None
) -> None:
    """Apply `config.start` and `config.code`. After an `InputError`, the machine is unchanged."""
    if config.start != "random" and "start_spread" in config.model_fields_set:
        raise InputError('training.start_spread needs training.start = "random"; set that, or remove it')
    state = simulation.state
    board, feedback = state.model.board, state.model.hardware.feedback
    code = _get_trained_code(board, slides, config) if config.start == "board" else None
    if code is None:
        code = choose_code(state, slides, "one-lamp" if feedback and config.code == "fitted" else config.code, fresh)
    if feedback and code.lamps.sum(axis=1).max() > 1:
        raise InputError("with feedback only one lamp can be lit; use the 'one-lamp' code")
    optics = slides.optics
    if config.start == "random":
        draws = draw_uniforms(derive_stream_key(state.model.seed, "potentiometers"), board.links.size)
        with prefix_errors("training.start_spread"):
            simulation.set_potentiometers((2 * draws.reshape(board.links.shape) - 1) * config.start_spread)
    elif config.start == "board":
        if board.volts is None:
            raise InputError(
                'training.start = "board" needs `volts` on the A→R edges, and this board has none; '
                "use machine.graph() of a trained machine, or the board.graphml of a run"
            )
        optics = parse_trained_optics(board) or optics
        learned = parse_trained_slides(board)
        with prefix_errors("the board's volts"):
            simulation.set_potentiometers(board.volts)
        state.training.learned = learned
    state.set_code(code)
    state.optics = optics


def _get_trained_code(board: Board, slides: Slides, config: TrainingConfig) -> Code | None:
    """Return the code for which the board's volts were learned, if any. The slides and `config` must agree."""
    code = parse_trained_code(board)
    if code is None:
        return None
    with prefix_errors('training.start = "board"'):
        code.find_indices(slides.classes)
    if config.code != "fitted":
        requested = build_code(code.classes, board.r_units, config.code)
        if requested.to_strings() != code.to_strings():
            raise InputError(
                f"the board's volts were learned for another code than training.code = {config.code!r:.60}; "
                'set it to "fitted", which keeps the board\'s'
            )
    return code
