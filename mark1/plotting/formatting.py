"""Text formatting that the terminal, the figures and the report share."""

import numpy as np
from numpy.typing import ArrayLike

from mark1._utils.durations import SECOND, format_duration
from mark1.board.board import Board
from mark1.facade.machine import Machine
from mark1.training.result import TrainingResult

_STOP_REASONS = {
    "converged": "converged",
    "stalled": "stalled (errors, but nothing can move)",
    "epoch_limit": "reached the epoch limit",
}
# The events at the rising and the falling edge of each two-state signal.
LEVEL_EVENTS = {"shutter": ("shutter opens", "shutter closes"), "motors": ("motors start", "motors stop")}


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_subset(shown_count: int, total_count: int, noun: str, prefix: str = "the first ") -> str:
    """Format "the first 26 of 40 R-units", or just "40 R-units" if all are shown."""
    total = format_count(total_count, noun)
    return total if shown_count >= total_count else f"{prefix}{shown_count:,} of {total}"


def format_signed(value: float, decimals: int = 2) -> str:
    return f"{value:+,.{decimals}f}".replace("-", "−")


def format_delays(delays: ArrayLike) -> str:
    """Format the range of some delays in microseconds, as "7 ms", "7–11 ms" or "7 ms–2 s"."""
    shortest, longest = (format_duration(delay / SECOND) for delay in (np.min(delays), np.max(delays)))
    if shortest == longest:
        return longest
    return f"{shortest.removesuffix(longest[longest.rindex(' ') :])}–{longest}"


def format_source(board: Board, source: int) -> str:
    """Return the name of one of `Board.sources`."""
    if source < board.cells:
        return f"S{source}"
    unit = source - board.cells
    return f"A{board.numbers[unit]}" if unit < board.a_units else f"R{unit - board.a_units}"


def list_wiring_features(board: Board) -> list[str]:
    """Describe delays, loops and layers, to follow a count of cords. The list is empty for a plain board."""
    features = []
    if board.has_delays:
        delays = board.cord_delays[board.cord_delays > 0]
        features.append(f"{len(delays):,} delayed by {format_delays(delays)}")
    lamp_cord_count = np.count_nonzero(board.sources[board.loop_cords] >= board.cells + board.a_units)
    if loop_cord_count := len(board.loop_cords) - lamp_cord_count:
        features.append(f"{loop_cord_count:,} on loops")
    if lamp_cord_count:
        features.append(f"{lamp_cord_count:,} from lamps")
    if board.depth > 1:
        features.append(f"{board.depth} layers")
    return features


def format_machine(machine: Machine) -> str:
    board = machine.board
    parts = [
        f"preset {machine.model.hardware.preset}",
        format_count(board.a_units, "A-unit"),
        format_count(board.r_units, "R-unit"),
        format_count(int(board.links.sum()), "potentiometer"),
    ]
    return ", ".join(parts)


def format_training(training: TrainingResult) -> str:
    presentations = format_count(training.presentations, "presentation")
    return f"{presentations} in {format_count(training.epochs, 'epoch')}; {_STOP_REASONS[training.stop_reason]}"


def format_reading(expected: object, predicted: object) -> str:
    return f"{expected}, undecided" if predicted is None else f"{expected}, read as {predicted}"
