"""The A-units' contributions to the margin between two classes."""

import numpy as np

from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.facade.machine import Machine


def compute_unit_weights(machine: Machine, first: int, second: int) -> Array:
    """Return the (A,) volts that each closed relay adds to the margin of the class at index `first` over `second`."""
    word_difference = machine.state.require_code().subtract_words(first, second)
    # Rounding to a potentiometer's resolution keeps a sum that cancels at exactly zero.
    return np.round(machine.potentiometers @ word_difference, 5)


def rank_units(contributions: Array) -> Array:
    """Return the indices of the nonzero `contributions`, by descending magnitude."""
    indices = np.flatnonzero(contributions)
    return indices[np.argsort(-abs(contributions[indices]), kind="stable")]


def tabulate_units(board: Board, contributions: Array) -> dict[str, float]:
    """Map the name of each A-unit to its nonzero contribution, by descending magnitude."""
    indices = rank_units(contributions)
    return dict(zip(board.list_unit_names(indices), contributions[indices].tolist(), strict=True))
