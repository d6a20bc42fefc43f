"""The effects of timing on training, and the probes that record them."""

import numpy as np
import pytest

import mark1


def test_presentation_events_occur_at_expected_times(board, alphabet):
    machine = mark1.Machine(board)
    events = machine.probe("events")
    mark1.train(machine, alphabet[:2], epochs=1)
    milliseconds = (events.times * 1000).round().tolist()
    assert list(zip(milliseconds, events.values.tolist(), strict=True))[:13] == [
        (0, "slide changes"),
        (50, "shutter opens"),
        (90, "cells change"),
        (105, "relays change"),
        (125, "R-units settle"),
        (300, "operator reads"),
        (300, "motors start"),
        (400, "motors stop"),
        (400, "shutter closes"),
        (800, "cells change"),
        (810, "relays change"),
        (830, "R-units settle"),
        (1100, "slide changes"),
    ]


@pytest.mark.parametrize(("exposure", "accuracy"), [("75ms", 1), ("74ms", 0), ("1ms", 0)])
def test_exposure_below_total_lag_lowers_accuracy(exposure, accuracy):
    result = mark1.run("alphabet-1960", {"timing.exposure": exposure, "training.epochs": 60})
    assert result.test.accuracy == accuracy
    assert bool(result.training.fast_forwarded) == bool(accuracy)


@pytest.mark.parametrize(("gap", "afterimage"), [("700ms", False), ("20ms", True)])
def test_gap_below_cell_fall_leaves_afterimage(board, alphabet, gap, afterimage):
    machine = mark1.Machine(board, gap=gap)
    cells, events = machine.probe("cells"), machine.probe("events")
    mark1.train(machine, alphabet[:2], epochs=1, order="given")
    second_reading = events.times[events.values == "operator reads"][1]
    first, second = alphabet.pictures[:2]
    assert np.array_equal(cells.values[cells.times <= second_reading][-1], second | (first & afterimage))


def test_gap_below_cell_fall_lowers_exact_score(board, alphabet):
    normal_gap, short_gap = mark1.Machine(board), mark1.Machine(board, gap="20ms")
    for machine in (normal_gap, short_gap):
        mark1.train(machine, alphabet, epochs=10)
    assert mark1.score(short_gap, alphabet).exact < 0.8 < mark1.score(normal_gap, alphabet).exact


def test_pulse_length_scales_step(board, alphabet):
    short, long = mark1.Machine(board, pulse="70ms"), mark1.Machine(board, pulse="140ms")
    for machine in (short, long):
        mark1.train(machine, alphabet, epochs=1, margin=1000)
    assert short.potentiometers.any()
    assert np.array_equal(long.potentiometers, 2 * short.potentiometers)


def test_clock_advances_one_pulse_for_each_correction(board, alphabet):
    machine = mark1.Machine(board)
    result = mark1.train(machine, alphabet, epochs=50)
    assert 0 < result.corrections < result.presentations
    assert machine.seconds == pytest.approx(result.presentations + 0.1 * result.corrections)
    mark1.score(machine, alphabet, stepwise=True)
    assert machine.seconds == result.seconds


@pytest.mark.parametrize("every", [None, "7s"])
@pytest.mark.parametrize(
    ("signal", "shape"),
    [("cells", (20, 20)), ("a_units", (512,)), ("meters", (8,)), ("lamps", (8,)), ("potentiometers", (512, 8))],
)
def test_probe_does_not_change_training(board, alphabet, signal, shape, every):
    unprobed, probed = mark1.Machine(board), mark1.Machine(board)
    probe = probed.probe(signal, every=every)
    _, result = (mark1.train(machine, alphabet, epochs=3, code="binary") for machine in (unprobed, probed))
    assert np.array_equal(unprobed.potentiometers, probed.potentiometers)
    assert unprobed.seconds == probed.seconds
    assert probe.values.shape == (len(probe.times), *shape)
    assert probe.values.any()
    assert bool(result.fast_forwarded) == bool(every or signal != "potentiometers")


def test_probe_samples_match_settled_machine(board, alphabet):
    machine = mark1.Machine(board)
    mark1.train(machine, alphabet, epochs=100)
    relays, meters = machine.probe("a_units"), machine.probe("meters")
    mark1.train(machine, alphabet, epochs=1, order="given")
    assert np.array_equal(relays.values[1::2], machine.activity(alphabet))
    assert np.array_equal(meters.values[1::2], machine.read(alphabet).meters)


def test_probe_drops_samples_beyond_keep_limit(board, alphabet):
    machine = mark1.Machine(board)
    probe = machine.probe("cells", keep=5)
    mark1.train(machine, alphabet, epochs=1)
    # One initial sample, then a rise and a fall for each slide.
    expected_sample_count = 1 + 2 * len(alphabet)
    assert len(probe) == 5
    assert probe.dropped == expected_sample_count - 5
