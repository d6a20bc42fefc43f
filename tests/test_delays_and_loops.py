"""Delayed, cross-coupled and back-coupled boards, and moving slides."""

import copy

import networkx as nx
import numpy as np
import pytest
import simpy
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from strategies import seeds
from tick_reference import TickMachine

import mark1

LAG_KEYS = "cell_rise", "cell_fall", "relay_close", "relay_drop", "settle"
WARM_UP = 60  # milliseconds; longer than any path of a random board


def make_ring(forward="7ms", backward="11ms"):
    graph = nx.MultiDiGraph(rows=1, columns=2)
    graph.add_nodes_from([("A0", {"threshold": 0}), ("A1", {"threshold": 1})])
    graph.add_edge("A0", "A1", sign=1, delay=forward)
    graph.add_edge("A1", "A0", sign=-1, delay=backward)
    return graph


def make_delay_line(*delays):
    """A-unit n follows the only S-cell, after `delays[n]`."""
    graph = nx.MultiDiGraph(rows=1, columns=1)
    for number, delay in enumerate(delays):
        graph.add_node(f"A{number}", threshold=1)
        graph.add_edge("S0", f"A{number}", sign=1, delay=delay)
    return graph


def make_random_board(rng, coupling):
    """Six A-units on a 2×3 retina. A cord that could close a loop has a delay, so that any lags are valid."""
    graph = nx.MultiDiGraph(rows=2, columns=3)
    graph.add_nodes_from((f"A{unit}", {"threshold": int(rng.integers(3))}) for unit in range(6))
    for unit in range(6):
        forward = [f"S{cell}" for cell in range(6)] + [f"A{other}" for other in range(unit)] * (coupling != "none")
        backward = [f"A{other}" for other in range(unit, 6)] * (coupling in ("cross", "back"))
        backward += ["R0", "R1"] * (coupling == "back")
        for source in rng.choice(forward + backward, 4).tolist():
            delay = rng.choice([1, 2, 5] if source in backward else [0, 0, 1, 2, 5])
            graph.add_edge(source, f"A{unit}", sign=int(rng.choice([1, 1, -1])), delay=f"{delay}ms")
    return graph


@st.composite
def experiments(draw, couplings=("none", "forward", "cross", "back"), gaps=(0, 3, WARM_UP)):
    """A board, its timing in milliseconds, and four slides."""
    rng = np.random.default_rng(draw(seeds))
    graph = make_random_board(rng, draw(st.sampled_from(couplings)))
    frames, max_lag = draw(st.integers(1, 3)), draw(st.sampled_from([0, 1, 3]))
    timing = {key: int(rng.integers(max_lag + 1)) for key in LAG_KEYS}
    timing |= {"slide_change": 2, "frame": int(rng.choice([2, 7, 30])), "gap": draw(st.sampled_from(gaps))}
    timing["exposure"] = (frames - 1) * timing["frame"] + int(rng.choice([1, 4, 13, 29]))
    return graph, timing, mark1.Slides(rng.random((4, frames, 2, 3)) < 0.5, list("abab"))


def build_machine(graph, timing, **keywords):
    return mark1.Machine(graph, preset="ideal", r_units=2, **{key: f"{ms}ms" for key, ms in timing.items()}, **keywords)


def set_random_volts(machine, slides):
    mark1.train(machine, slides, epochs=0, code="one-lamp")
    machine.potentiometers = np.random.default_rng(1).integers(-3, 4, (6, 2))


def test_ring_oscillates_with_twice_the_sum_of_its_delays():
    env = simpy.Environment()
    probe = mark1.Machine(make_ring(), preset="ideal", env=env).probe("a_units")
    env.run(mark1.parse_duration("10s"))
    times = np.rint(probe.times * 1e6)
    assert times[:6].tolist() == [0, 0, 7000, 18_000, 25_000, 36_000]
    assert probe.values[:6].astype(int).tolist() == [[0, 0], [1, 0], [1, 1], [0, 1], [0, 0], [1, 0]]
    assert set(times[5:] - times[1:-4]) == {36_000}


def test_ring_period_includes_relay_lags():
    machine = mark1.Machine(make_ring())
    probe = machine.probe("a_units")
    mark1.train(machine, mark1.Slides([[[1, 0]], [[0, 1]]], "ab"), epochs=1)
    assert set(np.rint((probe.times[5:] - probe.times[1:-4]) * 1e3)) == {36 + 2 * (15 + 10)}


def test_delay_passes_a_pulse_shorter_than_itself_and_relay_lag_does_not():
    def list_change_times(**lags):
        machine = mark1.Machine(make_delay_line("300ms"), preset="ideal", exposure="1ms", pulse="0s", **lags)
        probe = machine.probe("a_units")
        mark1.train(machine, mark1.Slides([[[1]], [[0]]], "ab"), epochs=1, order="given")
        return probe.times[1:].tolist()

    assert list_change_times() == [0.3, 0.301]
    assert list_change_times(relay_close="2ms") == []


@settings(max_examples=settings().max_examples * 2)
@given(experiments())
def test_present_slide_matches_tick_reference(experiment):
    graph, timing, slides = experiment
    env = simpy.Environment()
    trained = build_machine(graph, timing)
    set_random_volts(trained, slides)
    machine = trained.clone(env=env)
    reference = TickMachine(graph, timing, machine.potentiometers)
    reference.wait_in_dark(WARM_UP)
    env.run(WARM_UP * 1000)
    probe = machine.probe("a_units")
    for frames in slides.pictures.reshape(len(slides), -1, 2, 3):
        expected_meters = reference.present_slide(frames.reshape(-1, 6))
        assert env.run(machine.present_slide(frames)).meters.tolist() == [expected_meters.tolist()]
    ticks = np.arange(WARM_UP, len(reference.history))
    relays = probe.values[np.searchsorted(np.rint(probe.times * 1000), ticks, side="right") - 1]
    assert relays.tolist() == [[reference.history[tick][f"A{unit}"] for unit in range(6)] for tick in ticks]


@given(experiments())
def test_read_and_activity_match_tick_reference_from_rest(experiment):
    graph, timing, slides = experiment
    machine = build_machine(graph, timing)
    assume(slides.frames > 1 or machine.board.has_loops)
    set_random_volts(machine, slides)
    meters, activity = machine.read(slides).meters, machine.activity(slides)
    for index, frames in enumerate(slides.pictures.reshape(len(slides), -1, 6)):
        reference = TickMachine(graph, timing | {"gap": 0}, machine.potentiometers)
        reference.wait_in_dark(0 if machine.board.has_loops else WARM_UP)
        assert meters[index].tolist() == reference.present_slide(frames).tolist()
        assert activity[index].tolist() == [relay.state for relay in reference.relays.values()]


@settings(max_examples=settings().max_examples * 2)
@given(
    experiments(couplings=("none", "forward"), gaps=[WARM_UP]),
    st.sampled_from(["error", "until-right"]),
    st.sampled_from([{}, {"cell_noise": 0.3}, {"stuck_cells": 0.2, "open_relays": 0.2}, {"mtbf": "1s"}]),
)
def test_fast_forward_matches_stepwise_on_delayed_boards(experiment, mode, imperfections):
    graph, timing, slides = experiment

    def train_and_score(stepwise):
        machine = build_machine(graph, timing, **imperfections)
        mark1.train(machine, slides, epochs=4, mode=mode, margin=0.1, stepwise=stepwise)
        meters = mark1.score(machine, slides, stepwise=stepwise).reading.meters
        return machine.seconds, machine.potentiometers.tolist(), meters.tolist()

    assert train_and_score(stepwise=False) == train_and_score(stepwise=True)


@given(experiments(), st.sampled_from([{}, {"decay": "1s"}, {"relay_lag_spread": 0.5, "mtbf": "1s", "repair": "1s"}]))
def test_resumed_training_matches_uninterrupted(experiment, imperfections):
    graph, timing, slides = experiment
    whole, first_part = (build_machine(graph, timing, **imperfections) for _ in range(2))
    mark1.train(whole, slides, epochs=4, stepwise=True)
    mark1.train(first_part, slides, epochs=2)
    mark1.save(first_part, "machine.npz")
    resumed = mark1.load("machine.npz")
    mark1.train(resumed, slides, epochs=4, resume=True)
    assert (resumed.seconds, resumed.potentiometers.tolist()) == (whole.seconds, whole.potentiometers.tolist())
    assert nx.utils.graphs_equal(resumed.graph(), whole.graph())


@pytest.mark.parametrize("relay", ["S0", "A0"])
def test_train_fast_forwards_moving_slides_through_delays(relay):
    graph = make_delay_line("0s")
    for number, delay in enumerate(["100ms", "200ms", "300ms"], 1):
        graph.add_node(f"A{number}", threshold=1)
        graph.add_edge(relay, f"A{number}", sign=1, delay=delay)
    slides = mark1.Slides(np.reshape([[1, 0, 0], [0, 1, 0], [0, 0, 1]], (3, 3, 1, 1)), ["first", "second", "last"])
    machine = mark1.Machine(graph, preset="ideal")
    result = mark1.train(machine, slides, epochs=30)
    assert machine.activity(slides).astype(int).tolist() == [[0, 0, 1, 0], [0, 1, 0, 0], [1, 0, 0, 0]]
    assert result.fast_forwarded == result.presentations
    assert mark1.score(machine, slides).exact == 1


@pytest.mark.parametrize("frame", ["126ms", "0s"])
def test_train_rejects_frames_that_miss_the_exposure(frame):
    machine = mark1.Machine(make_delay_line("0s"), frame=frame)
    with pytest.raises(mark1.InputError, match=f"within the exposure, 250ms, but 3 frames last {frame} each"):
        mark1.train(machine, mark1.Slides(np.ones((2, 3, 1, 1)), "ab"))
    assert machine.code is None


@pytest.mark.parametrize(
    ("cords", "loop"),
    [([("A0", "A1"), ("A1", "A0")], "A0 → A1 → A0"), ([("A1", "A1")], "A1 → A1"), ([("R3", "A1")], "A1 → R3 → A1")],
)
def test_machine_rejects_loop_without_lag_or_delay(cords, loop):
    graph = make_delay_line("1ms", "1ms")
    graph.add_edges_from(cords, sign=1)
    with pytest.raises(mark1.InputError, match=f"the cords {loop} make a loop with no lag or delay"):
        mark1.Machine(graph, preset="ideal")
    assert mark1.Machine(graph, preset="ideal", relay_close="1ms").potentiometers.shape == (2, 8)


def test_machine_rejects_cord_from_missing_r_unit():
    graph = make_delay_line("1ms")
    graph.add_edge("R3", "A0", sign=1)
    with pytest.raises(mark1.InputError, match="r_units is 2, but a cord leads from R3"):
        mark1.Machine(graph, r_units=2)


def test_back_coupled_lamp_holds_its_relay_until_the_potentiometers_change():
    graph = make_delay_line("0s")
    graph.add_edge("R0", "A0", sign=1)
    env = simpy.Environment()
    machine = mark1.Machine(graph, env=env)
    mark1.train(machine, mark1.Slides([[[1]], [[0]]], "ab"), epochs=0)
    machine.potentiometers = 1
    probe = machine.probe("a_units")
    machine.present_slide([[1]])
    env.run(mark1.parse_duration("1min"))
    machine.potentiometers = -1
    env.run()
    assert probe.times.tolist() == [0, 0.105, 60.01]


def test_runaway_board_is_stopped_and_can_be_replugged(monkeypatch):
    monkeypatch.setattr("mark1.simulation.cords.MAX_EVENT_RATE", 1000)
    slides = mark1.Slides([[[1, 0]], [[0, 1]]], "ab")
    for env in None, simpy.Environment():
        machine = mark1.Machine(make_ring("1us", "1us"), preset="ideal", env=env)
        with pytest.raises(mark1.InputError, match=r"runs away.* had them in 0.4.* ms, most recently at A.; lengthen"):
            mark1.train(machine, slides)
        with pytest.raises(mark1.InputError, match="runs away"):
            machine.read(slides)
        machine.replug(make_ring())
        assert mark1.train(machine, slides, epochs=1).presentations == 2


def test_acyclic_board_that_doubles_its_pulses_in_each_layer_runs_away(monkeypatch):
    monkeypatch.setattr("mark1.simulation.cords.MAX_EVENT_RATE", 1000)
    graph = make_delay_line("0s")
    for layer in range(20):  # each is the XOR of its input and a delayed copy
        source, rising, falling, output = (f"A{3 * layer + offset}" for offset in range(4))
        graph.add_nodes_from([rising, falling, output], threshold=1)
        for unit, sign in (rising, 1), (falling, -1):
            graph.add_edge(source, unit, sign=sign)
            graph.add_edge(source, unit, sign=-sign, delay=f"{2**layer}us")
            graph.add_edge(unit, output, sign=1)
    with pytest.raises(mark1.InputError, match="runs away"):
        mark1.train(mark1.Machine(graph, preset="ideal"), mark1.Slides([[[1]], [[0]]], "ab"), code="binary")


def test_board_runs_away_by_deliveries_although_its_relays_are_slow(monkeypatch):
    monkeypatch.setattr("mark1.simulation.cords.MAX_EVENT_RATE", 1000)
    graph, env = make_ring(), simpy.Environment()
    graph.add_node("A2", threshold=100)
    graph.add_edges_from(("A0", "A2", {"sign": 1, "delay": f"{delay}us"}) for delay in range(1, 50))
    mark1.Machine(graph, preset="ideal", env=env)
    with pytest.raises(mark1.InputError, match="runs away"):
        env.run(mark1.parse_duration("1s"))


def test_probes_record_replugging_and_new_potentiometers_on_an_idle_machine():
    env = simpy.Environment()
    machine = mark1.Machine(make_ring(), env=env)
    relays, potentiometers = machine.probe("a_units"), machine.probe("potentiometers")
    env.run(mark1.parse_duration("20ms"))
    machine.potentiometers = 1
    machine.replug(make_ring())
    assert (relays.times.tolist(), relays.values[:, 0].tolist()) == ([0, 0.015, 0.02], [False, True, False])
    assert potentiometers.times.tolist() == [0, 0.02]


def test_deepcopy_keeps_changes_that_are_on_their_way():
    machine = mark1.Machine(make_ring(), preset="ideal")
    slides = mark1.Slides([[[1, 0]], [[0, 1]]], "ab")
    mark1.train(machine, slides, epochs=1)
    machines = machine, copy.deepcopy(machine)
    probes = [instance.probe("a_units") for instance in machines]
    for instance in machines:
        mark1.train(instance, slides, epochs=1)
    assert probes[0].times.tolist() == probes[1].times.tolist()
    assert set(np.rint(probes[1].times[1:] * 1000) % 18) == {0, 7}
