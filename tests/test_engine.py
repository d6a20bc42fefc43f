"""The kernels against a reference implementation, and fast-forward against stepwise."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from reference import compute_activity, list_a_units, train_delta_rule
from strategies import graphs, make_random_slides, seeds

import mark1


@given(graphs(), seeds, st.sampled_from([1, 5, 513]))
def test_activity_matches_reference(graph, seed, count):
    slides = make_random_slides(graph, count, 1, seed)
    activity = mark1.Machine(graph, preset="ideal").activity(slides)
    for index in {0, count // 2, count - 1}:
        assert activity[index].tolist() == compute_activity(graph, slides.pictures[index])


@given(
    graphs(max_cords=8),
    seeds,
    st.sampled_from([2, 8, 11]),
    st.sampled_from([0, 0.05, 1.3]),
    st.sampled_from([0.12, 11, 10_000]),
    st.booleans(),
)
def test_train_matches_reference_delta_rule(graph, seed, r_units, margin, end_stop, stepwise):
    units = list_a_units(graph)
    links = np.random.default_rng(seed).random((len(units), r_units)) < 0.7
    links[0] = True
    graph.add_edges_from((units[unit], f"R{lamp}") for unit, lamp in np.argwhere(links))
    slides = make_random_slides(graph, 9, 3, seed)
    machine = mark1.Machine(graph, preset="ideal", end_stop=end_stop)
    result = mark1.train(machine, slides, epochs=4, margin=margin, order="given", stepwise=stepwise)
    words = [machine.code.to_strings()[str(label)] for label in slides.labels]
    expected_volts, expected_corrections = train_delta_rule(
        graph, slides.pictures, words, links, result.epochs, 0.05, margin, end_stop
    )
    assert machine.potentiometers.tolist() == expected_volts
    assert result.corrections == expected_corrections


@given(
    seed=seeds,
    recipe=st.sampled_from(["local", "anywhere", "poisson"]),
    a_units=st.integers(20, 200),
    preset=st.sampled_from(["shared", "1960", "ideal"]),
    exposure=st.integers(75, 400),
    gap=st.integers(435, 900),
    pulse=st.integers(1, 300),
    fresh=st.booleans(),
    order=st.sampled_from(["shuffled", "given"]),
    start=st.sampled_from(["zero", "random"]),
)
def test_fast_forward_matches_stepwise(seed, recipe, a_units, preset, exposure, gap, pulse, fresh, order, start):
    changes = {
        "wiring.board": recipe,
        "wiring.a_units": a_units,
        "machine.preset": preset,
        "timing.exposure": f"{exposure}ms",
        "timing.gap": f"{gap}ms",
        "timing.pulse": f"{pulse}ms",
        "stimuli.fresh": fresh,
        "stimuli.copies": 7,
        "stimuli.test_copies": 3,
        "training.epochs": 3,
        "training.order": order,
        "training.start": start,
    }
    fast, stepwise = (mark1.run("shapes", changes, seed=seed, stepwise=mode) for mode in (False, True))
    assert fast.state_digest == stepwise.state_digest
    assert fast.training.fast_forwarded == fast.training.presentations > 0
    assert stepwise.training.fast_forwarded == 0
    assert np.array_equal(fast.training.curve.seconds, stepwise.training.curve.seconds)
    assert np.array_equal(fast.training.curve.accuracy, stepwise.training.curve.accuracy)


@given(st.lists(st.integers(0, 1200), min_size=1, max_size=4))
def test_at_calls_action_on_time_in_fast_forward_and_stepwise(board, alphabet, time_steps):
    def train_with_events(stepwise):
        machine = mark1.Machine(board)
        call_times = []

        def halve_potentiometers(machine):
            call_times.append(machine.simulation.now)
            machine.potentiometers = machine.potentiometers / 2

        for step in time_steps:
            machine.at(f"{50 * step}ms", halve_potentiometers)
        result = mark1.train(machine, alphabet, epochs=4, code="binary", stepwise=stepwise)
        assert call_times == sorted(50_000 * step for step in time_steps)
        assert stepwise or 0 < result.fast_forwarded <= result.presentations - any(time_steps)
        return machine.simulation.now, machine.potentiometers.tolist()

    assert train_with_events(stepwise=False) == train_with_events(stepwise=True)


def test_state_digest_depends_on_seed_and_timing():
    digests = [
        mark1.run("bars", changes, seed=seed).state_digest
        for changes, seed in (({}, 1), ({}, 1), ({}, 2), ({"timing.gap": "1s"}, 1))
    ]
    assert digests[0] == digests[1]
    assert len(set(digests)) == 3
