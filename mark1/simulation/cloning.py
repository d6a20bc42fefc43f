"""A new machine that has learned what another has."""

from collections.abc import Mapping
from typing import Any

from mark1._utils.config import normalize_keys
from mark1._utils.errors import InputError
from mark1.machine.model import MachineModel
from mark1.machine.state import MachineState

_STRUCTURAL_KEYS = "preset", "rows", "columns", "r_units"


def clone_model(model: MachineModel, changes: Mapping[str, Any]) -> MachineModel:
    changes = normalize_keys(changes)
    settings = model.to_settings()
    for key in _STRUCTURAL_KEYS:
        if changes.get(key, settings[key]) != settings[key]:
            raise InputError(f"a clone keeps its original's {key}, got {changes[key]!r}; build a new Machine")
    return MachineModel.from_settings(model.board, settings | changes)


def copy_learning(source: MachineState, target: MachineState) -> None:
    """Copy everything but the potentiometers that gives them their meaning."""
    target.set_code(source.code)
    target.optics = source.optics
    target.training.learned = source.training.learned
    target.training.drawings = source.training.drawings
