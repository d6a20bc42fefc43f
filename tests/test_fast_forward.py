"""Fast-forwarding on narrow integers, and for probes, against simulating every event."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from strategies import seeds

import mark1

PROBED_SIGNALS = "cells", "a_units", "meters", "lamps", "events"


def make_noisy_slides(count, seed, class_count=4, density=0.5):
    random = np.random.default_rng(seed)
    labels = np.arange(count) % class_count
    pictures = (random.random((class_count, 20, 20)) < density)[labels] ^ (random.random((count, 20, 20)) < 0.3)
    return mark1.Slides(pictures, labels)


def describe_training(machine, result):
    curve = result.curve
    counts = result.stop_reason, result.presentations, result.corrections, result.seconds
    return counts, machine.potentiometers.tolist(), curve.seconds.tolist(), curve.accuracy.tolist()


@settings(max_examples=12)
@given(
    seed=seeds,
    a_units=st.sampled_from([150, 256, 300]),
    r_units=st.sampled_from([3, 8, 11]),
    end_stop=st.sampled_from([0.05, 0.12, 0.3, 11]),
    margin=st.sampled_from([0, 0.07, 1, 1000]),
    event_time=st.none() | st.integers(1, 500),
)
@example(seed=1, a_units=150, r_units=3, end_stop=0.05, margin=1000, event_time=None)
def test_long_epochs_match_stepwise(seed, a_units, r_units, end_stop, margin, event_time):
    slides, board = make_noisy_slides(260, seed), mark1.random_board(a_units=a_units, seed=seed)

    def train_machine(stepwise):
        machine = mark1.Machine(board, r_units=r_units, end_stop=end_stop)
        probe = machine.probe("meters", every="1h" if seed % 2 else None)
        if event_time:  # potentiometers may then lie between two steps of the motors
            machine.at(f"{event_time}s", lambda machine: setattr(machine, "potentiometers", machine.potentiometers / 2))
        result = mark1.train(machine, slides, epochs=3, margin=margin, code="binary", stepwise=stepwise)
        return describe_training(machine, result), probe.times.tolist(), probe.values.tolist()

    assert train_machine(stepwise=False) == train_machine(stepwise=True)


@pytest.mark.parametrize("tolerance", [0, 12])
@pytest.mark.parametrize("slide_count", [20, 1030])
def test_run_ends_at_the_epoch_that_converges(board, slide_count, tolerance):
    slides = make_noisy_slides(slide_count, 3)

    def train_machine(stepwise):
        machine = mark1.Machine(board)
        probe = machine.probe("lamps")
        result = mark1.train(
            machine, slides, epochs=99, margin=9, tolerance=tolerance, code="binary", stepwise=stepwise
        )
        assert result.stop_reason == "converged"
        return describe_training(machine, result), probe.times.tolist()

    assert train_machine(stepwise=False) == train_machine(stepwise=True)


@pytest.mark.parametrize(("end_stop", "margin", "peak"), [(0.5, 1, 0.5), (11, 1000, 11), (10_000, 1e6, 1700)])
def test_weights_that_outgrow_8_or_16_bits_stay_exact(board, end_stop, margin, peak):
    slides = make_noisy_slides(2**15, 0, class_count=2)

    def train_machine(**imperfections):
        machine = mark1.Machine(board, end_stop=end_stop, **imperfections)
        result = mark1.train(machine, slides, epochs=2, margin=margin, code={0: "00001111", 1: "00110011"})
        assert abs(machine.potentiometers).max() >= peak
        return describe_training(machine, result)

    # A machine that expects random faults trains on the 32-bit potentiometers themselves.
    assert train_machine() == train_machine(mtbf="100000h")


def test_processor_without_avx2_trains_alike(tmp_path):
    """The pair products are the only instructions that are chosen by processor."""
    program = """
import numpy as np
from mark1.machine.kernels.dense import arrange_weights, train_group
random = np.random.default_rng(0)
closed, steps = random.random((1, 256)) < 0.5, random.integers(-120, 120, (256, 4))
relays, first = np.packbits(closed, axis=1, bitorder="little").view(np.uint64), np.zeros(1, np.int32)
meters, flags = np.empty((1, 1, 4), np.int32), np.empty(1, np.uint8)
train_group(arrange_weights(steps.astype(np.int8))[0], meters[0] * 0, meters, flags, relays, first, first, 0, 126)
assert (meters == closed @ steps).all()
"""
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", program], env=environment, check=False).returncode == 0


@settings(max_examples=25)
@given(
    seed=seeds,
    machine_settings=st.sampled_from(
        [
            {},
            {"preset": "ideal", "gap": "0s", "exposure": "0s"},
            {"preset": "1960", "feedback": True},
            {"exposure": "75ms", "gap": "435ms", "pulse": "0s"},
            {"dead_cells": 0.2, "open_relays": 0.2, "seized_motors": 0.3},
            {"wiper_noise": 0.1, "pulse_jitter": 0.5, "wrong_labels": 0.2, "backlash": 0.02},
        ]
    ),
    mode=st.sampled_from(["error", "proportional", "forced"]),
    keep=st.sampled_from([None, 1, 7]),
    fault=st.sampled_from([None, "stuck_cells", "closed_relays", "removed units"]),
)
def test_fast_forwarded_probes_match_stepwise(seed, machine_settings, mode, keep, fault):
    pictures = make_noisy_slides(8, seed).pictures
    pictures[0], pictures[1] = False, True  # no cell changes; no relay does
    slides, board = mark1.Slides(pictures, [0, 1] * 4), mark1.random_board(a_units=70, seed=seed)

    def record_signals(stepwise):
        machine = mark1.Machine(board, **machine_settings)
        probes = [machine.probe(signal, keep=keep) for signal in PROBED_SIGNALS]
        if fault == "removed units":
            machine.replug(board.subgraph(set(board) - {"A3", "A64"}).copy())
        elif fault:
            machine.fail(fault, "40s", share=0.02)
        result = mark1.train(machine, slides, epochs=6, mode=mode, code="one-lamp", stepwise=stepwise)
        assert stepwise or result.fast_forwarded
        return [(probe.times.tolist(), probe.values.tolist(), probe.dropped) for probe in probes]

    assert record_signals(stepwise=False) == record_signals(stepwise=True)


@pytest.mark.parametrize("stepwise", [False, True])
def test_curve_is_sampled_after_the_slide_that_a_fault_interrupts(board, stepwise):
    machine = mark1.Machine(board)
    machine.fail("dead-cells", "214.6s", share=0.02)  # before reading 196, since each presentation takes 1.1 s
    result = mark1.train(machine, make_noisy_slides(210, 0), epochs=1, mode="forced", stepwise=stepwise)
    assert result.curve.presentations[-4:].tolist() == [182, 196, 204, 210]


def test_probe_of_many_meters_uses_bounded_memory():
    machine = mark1.Machine(mark1.random_board(rows=4, columns=4, a_units=16), r_units=256)
    slides = mark1.Slides(np.random.default_rng(0).random((8000, 4, 4)) < 0.5, np.arange(8000) % 2)
    probe = machine.probe("meters", keep=10)
    mark1.train(machine, slides[:50], epochs=1, code="binary")  # loads the kernels
    tracemalloc.start()
    mark1.train(machine, slides, epochs=1)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert probe.values.shape == (10, 256)
    assert peak_bytes < 10 << 20
