"""`write_trace` with a machine's probes."""

import csv
from pathlib import Path

import numpy as np
import pytest
from vcdvcd import VCDVCD

import mark1
from mark1 import InputError

WIRE_NAMES = {
    "cells": [f"S{cell}" for cell in range(400)],
    "a_units": [f"A{a_unit}" for a_unit in range(512)],
    "meters": [f"R{r_unit}" for r_unit in range(8)],
    "lamps": [f"R{r_unit}" for r_unit in range(8)],
    "potentiometers": [f"A{a_unit}_R{r_unit}" for a_unit in range(512) for r_unit in range(8)],
}


@pytest.fixture
def machine(board):
    return mark1.Machine(board)


@pytest.fixture
def probes(machine, alphabet):
    """A probe of each signal, after a short training run."""
    probes = {signal: machine.probe(signal) for signal in ["events", *WIRE_NAMES]}
    mark1.train(machine, alphabet[:4], epochs=2)
    return probes


def test_write_trace_vcd_round_trips_through_independent_parser(machine, probes):
    mark1.write_trace(machine, "a.vcd", probes.values())
    vcd = VCDVCD("a.vcd")
    assert (vcd.timescale["magnitude"], vcd.timescale["unit"]) == (1, "us")
    for signal, names in WIRE_NAMES.items():
        probe = probes[signal]
        wires = [vcd[f"mark1.{signal}.{name}"] for name in names]
        values = [[float(wire[round(time * 1e6)]) for wire in wires] for time in probe.times]
        assert np.any(values)
        np.testing.assert_allclose(values, probe.values.reshape(len(probe), -1))
    assert vcd["mark1.events.shutter"].tv[:3] == [(0, "0"), (50_000, "1"), (400_000, "0")]
    assert vcd["mark1.events.motors"].tv[1:3] == [(300_000, "1"), (400_000, "0")]
    assert next(time for time, _ in vcd["mark1.events.operator_reads"].tv if time) == 300_000


def test_write_trace_csv_contains_every_sample(machine, probes):
    meters = probes["meters"]
    mark1.write_trace(machine, "a.csv", [probes["events"], meters])
    rows = {float(row["seconds"]): row for row in csv.DictReader(Path("a.csv").read_text().splitlines())}
    assert [float(rows[time]["meters.R3"]) for time in meters.times] == meters.values[:, 3].tolist()
    assert rows[0.3]["events"] == "operator reads; motors start"


def test_write_trace_rejects_replay_arguments_for_machine(machine, probes):
    with pytest.raises(InputError, match="replay"):
        mark1.write_trace(machine, "a.vcd", probes["lamps"], every="1s")
    with pytest.raises(InputError, match=r"machine\.probe"):
        mark1.write_trace(machine, "a.vcd", "lamps")


def test_write_trace_rejects_empty_duplicate_or_mismatched_probes(machine, probes, board):
    with pytest.raises(InputError, match="must not be empty"):
        mark1.write_trace(machine, "a.vcd", [])
    with pytest.raises(InputError, match="got 2 of lamps"):
        mark1.write_trace(machine, "a.vcd", [probes["lamps"]] * 2)
    with pytest.raises(InputError, match="3 values in a sample, got 8"):
        mark1.write_trace(mark1.Machine(board, r_units=3), "a.vcd", probes["lamps"])
