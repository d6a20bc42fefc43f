"""Writers of the trace formats: VCD, for a waveform viewer, and CSV."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TextIO

import numpy as np
from vcd import VCDWriter
from vcd.writer import Variable

from mark1._utils.durations import SECOND
from mark1._utils.errors import InputError
from mark1._utils.escaping import escape_controls
from mark1._utils.typing import Array
from mark1._utils.version import VERSION
from mark1.io.tables.cells import escape_formula
from mark1.plotting.formatting import LEVEL_EVENTS

_MAX_CSV_VALUES = 10**8
_Change = tuple[int, Variable[Any], float]  # timestamp, variable, value
_CHANGE_DTYPE = np.dtype([("timestamp", np.int64), ("variable", object), ("value", object)])


class Waveform(NamedTuple):
    signal: str
    wire_names: list[str]
    timestamps: Array  # (samples,) microseconds
    values: Array  # (samples, wires)


def write_vcd(waveforms: Sequence[Waveform], file: TextIO) -> None:
    start = min((int(waveform.timestamps[0]) for waveform in waveforms if len(waveform.timestamps)), default=0)
    parts = [np.empty(0, _CHANGE_DTYPE)]
    with VCDWriter(file, "1 us", date="", version=f"mark1 {VERSION}", init_timestamp=start) as writer:
        for waveform in waveforms:
            register_variables = _register_events if waveform.signal == "events" else _register_wires
            parts.append(register_variables(writer, waveform))
        changes = np.concatenate(parts)
        changes = changes[np.argsort(changes["timestamp"], kind="stable")]
        for variable, timestamp, value in zip(
            changes["variable"], changes["timestamp"].tolist(), changes["value"], strict=True
        ):
            writer.change(variable, timestamp, value)


def _register_wires(writer: VCDWriter, waveform: Waveform) -> Array:
    """Register a variable for each wire, and return their initial values and changes."""
    values = waveform.values
    variable_type, size = ("real", 64) if values.dtype.kind == "f" else ("wire", 1)
    scope = ("mark1", waveform.signal)
    variables = [writer.register_var(scope, name, variable_type, size) for name in waveform.wire_names]
    is_change = np.ones(values.shape, bool)
    is_change[1:] = values[1:] != values[:-1]
    rows, columns = np.nonzero(is_change)
    changes = np.empty(len(rows), _CHANGE_DTYPE)
    changes["timestamp"] = waveform.timestamps[rows]
    changes["variable"] = np.array(variables, object)[columns]
    changes["value"] = values[is_change]
    return changes


def _register_events(writer: VCDWriter, waveform: Waveform) -> Array:
    """Register a wire for each two-state signal and a VCD event for each event name, and return their changes."""
    scope = ("mark1", waveform.signal)
    events = list(zip(waveform.timestamps.tolist(), waveform.values[:, 0].tolist(), strict=True))
    changes: list[_Change] = []
    for name, (rising_event, falling_event) in LEVEL_EVENTS.items():
        levels = {rising_event: 1, falling_event: 0}
        edges = [(timestamp, levels[event]) for timestamp, event in events if event in levels]
        initial_level = 1 - edges[0][1] if edges else "x"
        wire = writer.register_var(scope, name, "wire", 1, initial_level)
        changes += [(timestamp, wire, level) for timestamp, level in edges]
    identifiers = _make_identifiers(event for _, event in events)
    variables = {event: writer.register_var(scope, name, "event") for event, name in identifiers.items()}
    changes += [(timestamp, variables[event], 1) for timestamp, event in events]
    return np.array(changes, _CHANGE_DTYPE)


def _make_identifiers(events: Iterable[str]) -> dict[str, str]:
    """Map each distinct event name to a distinct ASCII identifier, which cannot be read as VCD syntax."""
    identifiers = {}
    counts: Counter[str] = Counter()
    for event in dict.fromkeys(events):
        stem = "_".join(re.findall(r"[A-Za-z0-9]+", event)) or "event"
        counts[stem] += 1
        # No stem ends in an underscore or has two in a row, so the suffixes cannot collide.
        if counts[stem] > 1:
            identifiers[event] = f"{stem}__{counts[stem]}"
        elif stem in LEVEL_EVENTS:
            identifiers[event] = f"{stem}_"
        else:
            identifiers[event] = stem
    return identifiers


def write_csv(waveforms: Sequence[Waveform], file: TextIO) -> None:
    """Write a row for each timestamp of any waveform. A signal holds its latest value."""
    all_timestamps = np.unique(np.concatenate([waveform.timestamps for waveform in waveforms]))
    columns = []
    events = defaultdict(list)
    for signal, wire_names, timestamps, values in waveforms:
        if signal == "events":
            columns.append(signal)
            for timestamp, event in zip(timestamps, values[:, 0], strict=True):
                events[timestamp].append(escape_formula(escape_controls(str(event))))
        else:
            columns += [f"{signal}.{name}" for name in wire_names]
    value_count = len(all_timestamps) * len(columns)
    if value_count > _MAX_CSV_VALUES:
        raise InputError(
            f"a CSV trace must have at most {_MAX_CSV_VALUES:,} values, got {value_count:,}; "
            "write fewer signals, or VCD"
        )
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["seconds", *columns])
    for timestamp in all_timestamps:
        row = [f"{timestamp / SECOND:.6f}"]
        for signal, wire_names, timestamps, values in waveforms:
            if signal == "events":
                row.append("; ".join(events[timestamp]))
            else:
                latest = np.searchsorted(timestamps, timestamp, "right") - 1
                row += values[latest].tolist() if latest >= 0 else [""] * len(wire_names)
        writer.writerow(row)


TRACE_WRITERS: dict[str, Callable[[Sequence[Waveform], TextIO], None]] = {".vcd": write_vcd, ".csv": write_csv}
