"""Each imperfection has its documented effect, identically in stepwise and fast-forward training."""

import itertools
import signal
from statistics import NormalDist
from typing import get_args

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import seeds

import mark1
from mark1.training.config import Mode, System

IMPERFECTIONS = {
    "brightness": 0.9,
    "sensitivity_spread": 0.3,
    "cell_lag_spread": 0.3,
    "cell_noise": 0.15,
    "dead_cells": 0.02,
    "stuck_cells": 0.01,
    "relay_lag_spread": 0.4,
    "open_relays": 0.03,
    "closed_relays": 0.03,
    "motor_spread": 0.3,
    "asymmetry": 0.1,
    "backlash": 0.01,
    "pulse_jitter": 0.3,
    "wiper_noise": 0.02,
    "seized_motors": 0.05,
    "decay": "10min",
    "wrong_labels": 0.05,
    "mtbf": "20s",
    "repair": "15s",
}
SMALL_RUN = {"stimuli.copies": 6, "stimuli.test_copies": 3, "training.epochs": 3, "wiring.a_units": 60}
LIT = np.ones((1, 20, 20), bool)
DARK = np.zeros((1, 20, 20), bool)


def build_identity_machine(**settings):
    """Return a machine whose A-unit n copies S-cell n."""
    graph = nx.MultiDiGraph(rows=20, columns=20)
    graph.add_nodes_from((f"A{n}" for n in range(400)), threshold=1)
    graph.add_edges_from(((f"S{n}", f"A{n}") for n in range(400)), sign=1)
    return mark1.Machine(graph, r_units=1, **settings)


def force_pulses(machine, labels):
    """Force one pulse on every potentiometer for each label, "u" for up and "d" for down. Return the volts."""
    if machine.code is None:
        mark1.train(machine, mark1.Slides(LIT.repeat(2, 0), "ud"), epochs=0, code={"u": "1", "d": "0"})
    mark1.train(machine, mark1.Slides(LIT.repeat(len(labels), 0), labels), epochs=1, mode="forced", order="given")
    return machine.potentiometers[:, 0]


@pytest.mark.parametrize(
    ("setting", "expected_lit", "expected_dark"),
    [
        ({}, 400, 0),
        ({"brightness": 0.4}, 0, 0),
        ({"dead_cells": 0.1}, 360, 0),
        ({"stuck_cells": 0.1}, 400, 40),
        ({"open_relays": 0.25}, 300, 0),
        ({"closed_relays": 0.25}, 400, 100),
        ({"brightness": 0.6, "sensitivity_spread": 1 / 3}, pytest.approx(300, abs=30), 0),
    ],
)
def test_activity_reflects_failed_cells_and_relays(setting, expected_lit, expected_dark):
    machine = build_identity_machine(**setting)
    assert (machine.activity(LIT).sum(), machine.activity(DARK).sum()) == (expected_lit, expected_dark)


def test_cell_noise_follows_normal_distribution():
    machine = build_identity_machine(cell_noise=0.3, brightness=0.8)
    for slide, excess in ((LIT, 0.3), (DARK, -0.5)):
        assert machine.activity(slide.repeat(500, 0)).mean() == pytest.approx(NormalDist(0, 0.3).cdf(excess), abs=0.003)


@pytest.mark.parametrize(
    ("spread", "signal_name", "first", "last"),
    [("cell_lag_spread", "cells", 0.07, 0.11), ("relay_lag_spread", "a_units", 0.0975, 0.1125)],
)
def test_lag_spread_staggers_switching_times(spread, signal_name, first, last):
    machine = build_identity_machine(**{spread: 0.5})
    probe = machine.probe(signal_name)
    force_pulses(machine, "u")
    assert (probe.times[1], probe.times[4]) == (first, last)
    assert 0 < probe.values[2].sum() < probe.values[4].sum() == 400


def test_lag_spread_with_short_exposure_closes_only_some_relays():
    assert 100 < np.count_nonzero(force_pulses(build_identity_machine(cell_lag_spread=0.5, exposure="55ms"), "u")) < 300


def test_motor_spread_gives_each_motor_constant_speed():
    machine = build_identity_machine(motor_spread=0.5)
    once, twice = force_pulses(machine, "u"), force_pulses(machine, "u")
    assert (once.min(), once.mean(), once.max()) == pytest.approx((0.025, 0.05, 0.075), abs=0.002)
    assert np.array_equal(twice, 2 * once)


def test_asymmetry_makes_upward_steps_larger():
    assert set(force_pulses(build_identity_machine(asymmetry=0.2), "u")) == {0.06}
    assert set(force_pulses(build_identity_machine(asymmetry=0.2), "d")) == {-0.04}


def test_backlash_is_lost_on_each_reversal():
    machine = build_identity_machine(backlash=0.02)
    assert [force_pulses(machine, direction)[0] for direction in "uudd"] == [0.04, 0.09, 0.06, 0.01]


def test_pulse_jitter_changes_step_and_duration():
    machine = build_identity_machine(pulse_jitter=0.5)
    steps = np.diff([0, *(force_pulses(machine, "u")[0] for _ in range(40))])
    assert 0.025 <= steps.min() < 0.035 < 0.065 < steps.max() <= 0.075
    assert machine.seconds == pytest.approx(40 + steps.sum() / 0.5, abs=0.001)


def test_wiper_noise_scales_with_square_root_of_closed_relays():
    machine = build_identity_machine(wiper_noise=0.01)
    force_pulses(machine, "ud")
    assert machine.read(LIT.repeat(4000, 0)).meters.std() == pytest.approx(0.01 * 400**0.5, rel=0.04)
    assert not machine.potentiometers.any()


def test_seized_motors_do_not_turn():
    assert sorted(force_pulses(build_identity_machine(seized_motors=0.25), "u")) == [0] * 100 + [0.05] * 300


def test_decay_is_exponential_in_simulated_time():
    machine = build_identity_machine(decay="100s", pulse="0")
    machine.potentiometers = 10
    assert force_pulses(machine, "u" * 200) == pytest.approx(10 * np.exp(-2), rel=0.001)


def test_wrong_labels_occur_at_given_rate():
    machine = build_identity_machine(wrong_labels=0.2, pulse="2ms")
    assert force_pulses(machine, "u" * 5000)[0] == pytest.approx(5 * (0.8 - 0.2), abs=0.2)


def test_fail_interrupts_pulse_and_repairs_after_delay():
    machine = build_identity_machine()
    events = machine.probe("events")
    machine.fail("seized-motors", "340ms", share=0.5, repair="1500ms")
    assert sorted(force_pulses(machine, "uuu")) == [0.07] * 200 + [0.12] * 200
    times = dict(zip(events.values[::-1].tolist(), events.times[::-1].tolist(), strict=True))
    assert times["motors stop"] == times["shutter closes"] == times["fault: seized motors (200)"] == 0.34
    assert times["repair: seized motors"] == 1.84
    assert machine.seconds == 3.24


def test_fail_before_reading_repeats_slide():
    machine = build_identity_machine()
    machine.fail("dead-cells", "20ms", share=0.5)
    assert sorted(force_pulses(machine, "u")) == [0] * 200 + [0.05] * 200
    assert machine.seconds == 0.72 + 1.1


def test_mtbf_sets_mean_fault_rate():
    machine = build_identity_machine(mtbf="30s", repair="1min")
    force_pulses(machine, "ud" * 1000)
    faults = [time for time, event in machine.training_state.events if event.startswith("fault")]
    assert len(faults) == pytest.approx(machine.seconds / 30, rel=0.3)
    assert machine.activity(LIT).sum() > 394


def test_at_with_interrupt_stops_pulse():
    machine = build_identity_machine()
    machine.at("320ms", lambda machine: setattr(machine, "potentiometers", -machine.potentiometers), interrupt=True)
    assert set(force_pulses(machine, "u")) == {-0.01}


@pytest.mark.parametrize("fault", ["closed-relays", "stuck-cells"])
def test_fail_changes_dark_relay_state_until_repair(fault):
    machine = build_identity_machine()
    relays = machine.probe("a_units", every="1100ms")  # as each presentation starts, in the dark
    machine.fail(fault, "1s", share=0.25, repair="2s")
    force_pulses(machine, "uuuu")
    assert relays.values.sum(axis=1).tolist()[:4] == [0, 100, 100, 0]


@st.composite
def imperfect_scenario_changes(draw):
    keys = draw(st.one_of(st.just(list(IMPERFECTIONS)), st.lists(st.sampled_from(list(IMPERFECTIONS)), unique=True)))
    feedback = draw(st.booleans())
    return SMALL_RUN | {
        **{f"imperfections.{key}": IMPERFECTIONS[key] for key in keys},
        "machine.feedback": feedback,
        "machine.preset": "1960" if feedback else draw(st.sampled_from(["shared", "ideal"])),
        "training.mode": draw(st.sampled_from(get_args(Mode))),
        "training.system": draw(st.sampled_from(get_args(System))),
        "stimuli.fresh": draw(st.booleans()),
        "events": [
            {"at": f"{50 * draw(st.integers(0, 2000))}ms", "fault": "open-relays", "share": 0.2, "repair": "30s"},
            {"at": f"{50 * draw(st.integers(0, 2000))}ms", "rewire": draw(st.sampled_from(["move", "remove"]))},
        ],
    }


@given(imperfect_scenario_changes(), seeds)
def test_fast_forward_matches_stepwise_with_imperfections(changes, seed):
    fast, stepwise = (mark1.run("shapes", changes, seed=seed, stepwise=mode) for mode in (False, True))
    assert fast.state_digest == stepwise.state_digest
    assert np.array_equal(fast.training.curve.exact, stepwise.training.curve.exact)
    assert fast.training.fast_forwarded > 0 or changes["training.mode"] == "until-right"


@settings(max_examples=25)
@given(imperfect_scenario_changes(), st.integers(1, 14))
def test_resume_matches_uninterrupted_run_with_imperfections(tmp_path_factory, changes, interrupt_at):
    call_numbers = itertools.count(1)

    def send_sigint(*_):
        if next(call_numbers) == interrupt_at:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt) as interrupt:
        mark1.run("shapes", changes, progress=send_sigint)
    resumed = mark1.resume(interrupt.value.trial.save(tmp_path_factory.mktemp("run")))
    assert resumed.state_digest == mark1.run("shapes", changes).state_digest
