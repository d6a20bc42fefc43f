"""Saving and loading machine.npz."""

import copy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mark1._utils.errors import prefix_errors
from mark1._utils.files import AnyPath, as_path, open_atomic
from mark1.facade.machine import Machine, deserialize_machine
from mark1.io.scenario_paths import make_relative, map_paths, resolve_stored_path
from mark1.simulation.serialization import serialize_simulation


def save(machine: Machine, path: AnyPath) -> None:
    """Write a machine to an .npz file, with its scenario if it has one.

    Parameters
    ----------
    machine : Machine
        Trained or not. Its probes are not stored.
    path : str or os.PathLike
        An existing file is replaced only once the new one is complete.

    Raises
    ------
    InputError
        If a Python function is still scheduled on the machine, or the file cannot be written.

    Examples
    --------
    >>> import mark1
    >>> mark1.save(mark1.Machine(mark1.random_board()), "machine.npz")
    """
    with prefix_errors(path):
        # Relative paths still hold when a whole project moves, and reveal less about its owner.
        directory = as_path(path).parent.resolve()
        origin = convert_origin_paths(machine.origin, lambda absolute: make_relative(absolute, directory))
    write_machine(machine, path, origin)


def write_machine(machine: Machine, path: AnyPath, origin: Mapping[str, Any]) -> None:
    with prefix_errors(path):
        arrays = serialize_simulation(machine.simulation, origin)
    with open_atomic(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def load(path: AnyPath) -> Machine:
    """Read a machine that `save` or `mark1 run` wrote.

    Parameters
    ----------
    path : str or os.PathLike
        The .npz file, or the directory of a run.

    Returns
    -------
    Machine
        With its potentiometers, code, optics, clock and faults as they were saved.

    Raises
    ------
    InputError
        If the file is damaged, is not a machine, or has a newer format.

    Examples
    --------
    >>> import mark1
    >>> mark1.save(mark1.Machine(mark1.random_board(a_units=100)), "machine.npz")
    >>> mark1.load("machine.npz").potentiometers.shape
    (100, 8)
    """
    from mark1.io.pictures.npz import read_npz

    path = get_machine_file(path)
    arrays = read_npz(path)
    with prefix_errors(path):
        machine = deserialize_machine(arrays)
        machine.origin = convert_origin_paths(machine.origin, lambda stored: resolve_stored_path(stored, path))
    return machine


def convert_origin_paths(origin: Mapping[str, Any], convert: Callable[[str], str]) -> dict[str, Any]:
    """Return a copy of `Machine.origin` in which each path of the scenario is `convert(path)`."""
    converted = copy.deepcopy(dict(origin))
    if isinstance(scenario := converted.get("scenario"), dict):
        map_paths(scenario, convert)
    return converted


def get_machine_file(path: AnyPath) -> Path:
    path = as_path(path)
    with prefix_errors(path):
        return path / "machine.npz" if path.is_dir() else path
