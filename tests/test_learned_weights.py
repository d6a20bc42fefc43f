"""The volts on a machine's graph, and training that starts from them."""

import copy

import numpy as np
import pytest

import mark1
from mark1 import InputError
from mark1.board.formats import BOARD_FORMATS

SLIDES = mark1.Slides(np.random.default_rng(1).random((12, 8, 8)) < 0.4, [10, 2, 7] * 4)


def make_trained_machine(slides=SLIDES, **settings):
    machine = mark1.Machine(mark1.random_board(rows=slides.rows, columns=slides.columns, a_units=32), **settings)
    mark1.train(machine, slides, epochs=3, code="one-lamp")
    return machine


def start_from(graph, slides=SLIDES, **options):
    machine = mark1.Machine(graph)
    mark1.train(machine, slides, start="board", epochs=0, **options)
    return machine


@pytest.mark.parametrize("suffix", BOARD_FORMATS)
def test_train_from_board_reads_like_original(suffix):
    original = make_trained_machine(motor_spread=0.3)
    mark1.write_board(original.graph(), f"b{suffix}")
    machine = start_from(mark1.read_board(f"b{suffix}"), SLIDES[:1])
    assert np.array_equal(machine.potentiometers, original.potentiometers)
    assert np.array_equal(machine.read(SLIDES).meters, original.read(SLIDES).meters)
    assert list(machine.read(SLIDES).labels) == list(original.read(SLIDES).labels)
    assert mark1.score(machine, SLIDES).overlap.qualifier == "all seen in training"


def test_train_ignores_volts_by_default():
    graph = make_trained_machine().graph()
    machines = [mark1.Machine(graph), mark1.Machine(mark1.random_board(rows=8, columns=8, a_units=32))]
    for machine in machines:
        mark1.train(machine, SLIDES[:6], epochs=1)
    assert np.array_equal(machines[0].potentiometers, machines[1].potentiometers)
    assert mark1.score(machines[0], SLIDES[6:]).overlap.qualifier == ""


def test_train_from_board_keeps_optics_after_copy():
    original = make_trained_machine(mark1.letters("EX", size=0.6))
    machine = copy.deepcopy(mark1.Machine(original.graph()))
    mark1.train(machine, mark1.letters("EX"), start="board", epochs=0)
    assert machine.optics == original.optics
    assert np.array_equal(machine.potentiometers, original.potentiometers)


def test_rewire_keeps_volts_except_of_recycled_units():
    original = make_trained_machine()
    smaller = start_from(mark1.rewire(original.graph(), "remove", units="A0"))
    assert np.array_equal(smaller.potentiometers, original.potentiometers[1:])
    graph = mark1.rewire(original.graph(), "recycle", kinds="useless", share=0.9, slides=SLIDES)
    is_recycled = np.isin(
        [f"A{number}" for number in range(32)],
        [cord["target"] for cord in mark1.board_diff(original.graph(), graph)["cords_plugged"]],
    )
    assert original.potentiometers[is_recycled].any()
    assert np.array_equal(start_from(graph).potentiometers, original.potentiometers * ~is_recycled[:, None])


def test_run_from_board_matches_original_and_reports_unknown_overlap():
    changes = {"stimuli.letters": "EX", "wiring.a_units": 32, "stimuli.stroke": 2, "training.epochs": 2}
    original = mark1.run("e-vs-x", changes)
    graph = mark1.read_board(original.save() / "board.graphml")
    del graph.graph["trained_on"]
    mark1.write_board(graph, "b.csv")
    result = mark1.run("e-vs-x", {"wiring.board": "b.csv", "training.start": "board", "training.epochs": 0})
    assert np.array_equal(result.test.reading.meters, original.test.reading.meters)
    resumed = mark1.resume(result.save(), {"training.epochs": 1})
    assert "not fully known" in resumed.test.overlap.qualifier


@pytest.mark.parametrize(
    ("attributes", "volts", "slides", "options", "expected_message"),
    [
        ({}, 1, SLIDES, {"code": "binary"}, "learned for another code"),
        ({}, 1, mark1.Slides(SLIDES.pictures[:2], [2, 3]), {}, "never trained on 3"),
        ({}, 1e6, SLIDES, {}, "the board's volts: .* end stops"),
        ({}, "high", SLIDES, {}, "must be a finite number"),
        ({"trained_code": "[1]"}, 1, SLIDES, {}, "'trained_code' is damaged"),
        ({"trained_optics": "{"}, 1, SLIDES, {}, "'trained_optics' is damaged"),
        ({"trained_on": "abc"}, 1, SLIDES, {}, "'trained_on' is damaged"),
    ],
)
def test_train_from_board_rejects_inconsistent_input(attributes, volts, slides, options, expected_message):
    graph = make_trained_machine().graph()
    graph.graph.update(attributes)
    next(iter(graph["A0"]["R0"].values()))["volts"] = volts
    with pytest.raises(InputError, match=expected_message):
        start_from(graph, slides, **options)


def test_train_from_board_needs_volts():
    with pytest.raises(InputError, match="needs `volts`"):
        start_from(mark1.random_board(rows=8, columns=8, a_units=32))


@pytest.mark.parametrize("changes", [{}, {"stimuli.holdout_seed": 3}])
def test_run_from_board_holds_out_only_unlearned_slides(changes):
    slides = mark1.Slides(np.random.default_rng(2).random((40, 8, 8)) < 0.4, ["a", "b"] * 20)
    graph = make_trained_machine(slides[:32]).graph()
    start = {"wiring.board": graph, "training.start": "board", "training.epochs": 1}
    result = mark1.run("images", {"stimuli.train": slides, **start, **changes})
    assert set(result.slides.test.hashes) == set(slides[32:].hashes)
    resumed = mark1.resume(result.save(), {"training.epochs": 2})
    assert set(resumed.slides.test.hashes) == set(slides[32:].hashes)


def test_untrained_machine_says_how_to_take_volts():
    with pytest.raises(InputError, match='start="board", epochs=0'):
        mark1.Machine(make_trained_machine().graph()).read(SLIDES)


def test_train_from_board_reads_volts_with_unit_in_name():
    graph = make_trained_machine().graph()
    attributes = next(iter(graph["A0"]["R0"].values()))
    attributes.clear()
    attributes["Volts (V)"] = "2,5"
    assert start_from(graph).potentiometers[0, 0] == 2.5
