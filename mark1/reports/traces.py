"""`write_trace`: signals from probes or from a replay, as a file."""

import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mark1._utils.config import parse_choice
from mark1._utils.durations import SECOND
from mark1._utils.errors import InputError, check_type
from mark1._utils.files import AnyPath, open_atomic
from mark1.board.board import Board
from mark1.experiments.replay import record_trace
from mark1.experiments.result import Result
from mark1.experiments.sources import Source, get_machine
from mark1.reports.trace_formats import TRACE_WRITERS, Waveform
from mark1.simulation.probes import Probe
from mark1.simulation.signals import SIGNALS

_DEFAULT_SIGNALS = ("events", "cells", "a_units", "meters", "lamps")
_MAX_WIRES = 70_000  # of one signal


def write_trace(
    source: Source,
    path: AnyPath,
    signals: Iterable[Probe | str] | Probe | str | None = None,
    *,
    start: str | None = None,
    length: str | None = None,
    every: str | None = None,
) -> None:
    """Write a machine's probes, or named signals from a replay of a result's training, as VCD or CSV.

    Parameters
    ----------
    source : Result or Machine
        What `run` returns, or a machine.
    path : str or Path
        The .vcd or .csv file to write or replace.
    signals : Probe, str or iterable of them, optional
        Probes of the machine, which are written whole; or, for a result, names from "events", "cells", "a_units",
        "meters", "lamps" and "potentiometers". By default, all but "potentiometers", without "events" if `every` is
        given and without "a_units" past 70,000 A-units.
    start : str, optional
        The simulated time at which the trace of a replay begins, such as "20min"; by default, 0.
    length : str, optional
        The duration of the trace of a replay; by default "10s", or the rest of the run if `every` is given.
    every : str, optional
        The sampling interval in a replay; by default, every change is recorded.

    Raises
    ------
    InputError
        If an argument is invalid, a probe is empty or of another board, a signal has over 70,000 wires, or the replay
        does not reproduce the machine.

    Examples
    --------
    >>> import mark1
    >>> result = mark1.run("bars", {"training.epochs": 2})
    >>> mark1.write_trace(result, "lamps.csv", ["events", "lamps"], length="2s")
    >>> from pathlib import Path
    >>> Path("lamps.csv").read_text().splitlines()[0]
    'seconds,events,lamps.R0'
    """
    board = get_machine(source).board
    write_waveforms = TRACE_WRITERS.get(Path(path).suffix.lower())
    if not write_waveforms:
        raise InputError(f"{path}: a trace is VCD or CSV; the file name must end with .vcd or .csv")
    items = _list_signals(signals, board, is_sampled=bool(every))
    if isinstance(source, Result) and all(isinstance(item, str) for item in items):
        names = list(dict.fromkeys(parse_choice(name, SIGNALS, "signal") for name in items))
        for name in names:
            _check_wire_count(board, name)
        board, probes = record_trace(source, names, start or "0", length, every)
    else:
        probes = [check_type(item, Probe, "pass what machine.probe returned, or a result to replay") for item in items]
        if start or length or every:
            raise InputError("`start`, `length` and `every` apply only to a replay; probes are written whole")
        _check_distinct_signals(probes)
    waveforms = [_create_waveform(board, probe) for probe in probes]
    with open_atomic(path) as file:
        text_file = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
        try:
            write_waveforms(waveforms, text_file)
        finally:
            text_file.detach()


def _list_signals(
    signals: Iterable[Probe | str] | Probe | str | None, board: Board, is_sampled: bool
) -> list[Probe | str]:
    """Normalize the `signals` argument to a non-empty list."""
    items: list[Probe | str]
    if signals is None:
        items = list(_DEFAULT_SIGNALS)
        if is_sampled:
            items.remove("events")
        if board.a_units > _MAX_WIRES:
            items.remove("a_units")
    elif isinstance(signals, str) or not isinstance(signals, Iterable):
        items = [signals]
    else:
        items = list(signals)
    if not items:
        raise InputError(f"`signals` must not be empty; choose from {', '.join(SIGNALS)}")
    return items


def _check_distinct_signals(probes: list[Probe]) -> None:
    names = [probe.signal for probe in probes]
    for name in names:
        if names.count(name) > 1:
            raise InputError(
                f"`signals` must have 1 probe of each signal, got {names.count(name)} of {name}; "
                "write them to separate files"
            )


def _check_wire_count(board: Board, signal: str) -> None:
    wire_count = {"a_units": board.a_units, "potentiometers": int(board.links.sum())}.get(signal, 0)
    if wire_count > _MAX_WIRES:
        raise InputError(
            f"a traced signal must have at most {_MAX_WIRES:,} wires, got {wire_count:,} {signal}; "
            "trace the meters or lamps"
        )


def _list_wire_names(board: Board, signal: str) -> list[str]:
    if signal == "events":
        return ["event"]
    if signal == "cells":
        return [f"S{cell}" for cell in range(board.cells)]
    if signal == "a_units":
        return [f"A{number}" for number in board.numbers]
    if signal == "potentiometers":
        return [f"A{board.numbers[unit_index]}_R{r_unit}" for unit_index, r_unit in np.argwhere(board.links)]
    return [f"R{r_unit}" for r_unit in range(board.r_units)]


def _create_waveform(board: Board, probe: Probe) -> Waveform:
    if not len(probe) and probe.signal != "events":
        raise InputError(f"the probe of {probe.signal} has no samples; train the machine first")
    _check_wire_count(board, probe.signal)
    wire_names = _list_wire_names(board, probe.signal)
    values = probe.values
    if probe.signal == "potentiometers" and values.shape[1:] == board.links.shape:
        values = values[:, board.links]
    if values.size != len(probe) * len(wire_names):
        raise InputError(
            f"the probe of {probe.signal} must have {len(wire_names):,} values in a sample, "
            f"got {values.size // len(probe):,}; pass the machine that it recorded"
        )
    values = values.reshape(len(probe), len(wire_names))
    if values.dtype == bool:
        values = values.astype(np.uint8)
    timestamps = np.rint(probe.times * SECOND).astype(np.int64)
    return Waveform(probe.signal, wire_names, timestamps, values)
