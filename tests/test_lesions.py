"""Lesions, the importance of A-units, and distorted tests of a trained machine."""

import copy
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.special import rel_entr, softmax

import mark1
from mark1 import InputError
from mark1.optimization.importance import _sample_slides

CHANGES = {"stimuli.copies": 300, "stimuli.test_copies": 100, "stimuli.fresh": False, "training.epochs": 10}
UNIT_COUNT = 14


@pytest.fixture(scope="module")
def result():
    return mark1.run("e-vs-x", CHANGES)


@pytest.fixture(scope="module")
def run_directory(result, tmp_path_factory):
    return result.save(tmp_path_factory.mktemp("run"))


@cache
def build_trained_machine(kind, **settings):
    """Return a small trained machine, its training slides and its test slides. Tests must not change them."""
    rng = np.random.default_rng(5)
    board = mark1.random_board(rows=4, columns=4, a_units=UNIT_COUNT, excitatory=2, inhibitory=1, threshold=1)
    if kind != "flat":
        for source, target in [(0, 5), (1, 5), (2, 6), (3, 7), (5, 9), (6, 10), (7, 10)]:
            delay = {} if kind == "layered" else {"delay": f"{30 + 11 * source}ms"}
            board.add_edge(f"A{source}", f"A{target}", sign=1 if source % 2 else -1, **delay)
    if kind == "cyclic":
        board.add_edge("A9", "A1", sign=1, delay="41ms")
        board.add_edge("A4", "A4", sign=1)  # holds its relay closed into the next slide
    if kind == "back-coupled":
        board = mark1.Machine(board, r_units=3).graph()
        board.add_edge("R1", "A12", sign=-1, delay="20ms")
    frames = (3,) if kind in ("delayed", "cyclic") else ()
    labels = np.arange(48) % 3
    pictures = (rng.random((3, *frames, 4, 4)) < 0.5)[labels] ^ (rng.random((48, *frames, 4, 4)) < 0.15)
    slides = mark1.Slides(pictures, labels)
    machine = mark1.Machine(board, r_units=3, **settings)
    mark1.train(machine, slides[:24], epochs=3, code="one-lamp")
    return machine, slides[:24], slides[24:]


def remove_by_rewiring(machine, units):
    lesioned = copy.deepcopy(machine)
    lesioned.replug(mark1.rewire(machine.graph(), "remove", units=units))
    return lesioned


KINDS = ["flat", "layered", "delayed", "cyclic", "back-coupled"]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        *((kind, {}) for kind in KINDS),
        ("flat", {"wiper_noise": 0.2, "cell_noise": 0.3, "closed_relays": 0.2}),
        ("flat", {"preset": "1960", "feedback": True}),
        ("layered", {"exposure": "80ms", "gap": "100ms", "relay_lag_spread": 0.5}),
    ],
)
def test_score_lesions_matches_rewired_machine(kind, settings):
    machine, training, test = build_trained_machine(kind, **settings)
    curve = mark1.score_lesions(machine, test, training_slides=training, shares=[0, 0.3, 0.7], repeats=1)
    assert curve.removed.tolist() == [0, 4, 10]
    intact = mark1.score(machine, test).accuracy
    for order, units in curve.units.items():
        expected = [mark1.score(remove_by_rewiring(machine, units[:count]), test).accuracy for count in (4, 10)]
        assert curve.accuracy[order].tolist() == [intact, *expected]
    assert len({row["accuracy"] for row in curve.summary()}) > 2


@pytest.mark.parametrize("kind", KINDS)
def test_measure_importance_matches_removal_of_each_unit(kind):
    machine, slides, _ = build_trained_machine(kind)
    training = _sample_slides(slides, len(slides))  # in the order of the measurement, which matters with loops
    agreement = mark1.score(machine, training).reading.compute_agreement()
    temperature = np.diff(np.sort(agreement)[:, -2:]).mean() / 2
    expected = []
    for unit in range(UNIT_COUNT):
        lesioned = mark1.score(remove_by_rewiring(machine, [f"A{unit}"]), training).reading.compute_agreement()
        divergences = rel_entr(softmax(agreement / temperature, axis=1), softmax(lesioned / temperature, axis=1))
        expected.append(divergences.sum(axis=1).mean())
    assert mark1.measure_importance(machine, slides) == pytest.approx(expected, abs=1e-9)
    assert np.count_nonzero(expected) > UNIT_COUNT / 2


def test_score_lesions_ranks_orders_and_leaves_machine_unchanged(result):
    curve = mark1.score_lesions(result, shares=np.linspace(0, 1, 5))
    most, random, least = (curve.accuracy[order] for order in ("most-important", "random", "least-important"))
    assert most[1:4].mean() < random[1:4].mean() < least[1:4].mean()
    assert (most[0], most[-1]) == (result.test.accuracy, 0)
    assert not result.machine_changed
    for order, options in (("most-important", {}), ("least-important", {}), ("random", {"seed": 3})):
        lesioned = mark1.lesion_machine(result, share=0.5, order=order, **options)
        expected = curve.random_accuracies[2] if options else curve.accuracy[order]
        assert mark1.score(lesioned, result.slides.test).accuracy == expected[2]


def test_score_lesions_measures_importance_without_test_slides():
    machine, training, test = build_trained_machine("flat")
    mixed = mark1.Slides(np.concatenate([training.pictures, test.pictures[:20]]), np.arange(44) % 3)
    clean, overlapping, leaked = (
        mark1.score_lesions(machine, test, training_slides=slides, shares=[0]) for slides in (training, mixed, test)
    )
    assert clean.units == overlapping.units != leaked.units
    assert (overlapping.is_ranked_on_test, leaked.is_ranked_on_test) == (False, True)
    assert "importance measured on the test slides" in mark1.figures.lesion_curve(leaked).axes[0].get_xlabel()


def test_lesion_machine_can_be_saved_and_retrained():
    result = mark1.run("bars")
    lesioned = mark1.lesion_machine(result, share=0.5, order="most-important")
    mark1.save(lesioned, "lesioned.npz")
    assert mark1.score(mark1.load("lesioned.npz"), result.slides.test).accuracy < 1
    assert mark1.resume("lesioned.npz").test.accuracy == 1
    mark1.train(lesioned, result.slides.train, **result.scenario.training.model_dump(include={"epochs", "margin"}))
    assert mark1.score(lesioned, result.slides.test).accuracy == 1
    assert not result.machine_changed


@pytest.mark.parametrize("units", ["A3, a40", ["A40", "A3", "A3"], np.array([3, 40])])
def test_lesion_machine_keeps_other_potentiometers(result, units):
    expected = np.delete(result.machine.potentiometers, [3, 40], axis=0)
    assert np.array_equal(mark1.lesion_machine(result.machine, units).potentiometers, expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either `units` or `share`"),
        ({"units": [240, "S1"]}, "from A0 to A239, got 240, 'S1'"),
        ({"share": 1}, "removes all 240"),
        ({"share": 0.5, "order": "most-important"}, "pass `training_slides`"),
        ({"share": 0.5, "order": "least-important", "seed": 2}, "`seed` applies only"),
        ({"units": 3, "order": "random"}, "`order` applies only"),
    ],
)
def test_lesion_machine_rejects_invalid_arguments(result, arguments, message):
    with pytest.raises(InputError, match=message):
        mark1.lesion_machine(result.machine, **arguments)


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("--remove-units A3,A40", {"units": [3, 40]}),
        ("--remove-share 0.5 --seed 4", {"share": 0.5, "seed": 4}),
        ("--remove-share 0.25 --remove-order most-important", {"share": 0.25, "order": "most-important"}),
    ],
)
def test_test_command_scores_lesioned_machine(cli, result, run_directory, options, arguments):
    lesioned = mark1.lesion_machine(result, **arguments)
    summary = cli("test", run_directory, *options.split(), "--json").json
    assert set(summary["removed"]) == set(result.machine.graph()) - set(lesioned.graph())
    assert summary["accuracy"] == mark1.score(lesioned, result.slides.test).accuracy


def test_test_command_replaces_distortion_of_scenario(cli, result, run_directory):
    stored = (run_directory / "machine.npz").read_bytes()
    assert cli("test", run_directory, "--json").json["accuracy"] == result.test.accuracy
    summary = cli("test", run_directory, "--set", "stimuli.shift=4", "--set", "stimuli.noise=0", "--json").json
    slides = mark1.run("e-vs-x", CHANGES | {"stimuli.shift": 4, "stimuli.noise": 0}).slides.test
    assert summary["accuracy"] == mark1.score(result.machine, slides).accuracy < result.test.accuracy
    assert summary["distortion"] == {"shift": 4, "occlusion": 5}
    assert (run_directory / "machine.npz").read_bytes() == stored


def test_commands_distort_pictures_of_user(cli, alphabet):
    slides = mark1.distort(alphabet[:3], copies=10, noise=0.02)
    np.savez("set.npz", images=slides.pictures, labels=slides.labels.astype(str))
    mark1.run("images", {"stimuli.train": "set.npz"}).save("run")
    noise = "--set", "stimuli.noise=0.45", "--set", "stimuli.test_copies=10"
    held_out = cli("test", "run", *noise, "--json").json
    assert (held_out["count"], "qualifier" in held_out) == (60, False)
    assert held_out["accuracy"] < 0.9 < cli("test", "run", "--json").json["accuracy"]
    assert cli("test", "run", *noise, "--seed", 2, "--json").json != held_out
    output = cli("test", "run", "set.npz", *noise).out
    assert "Slides distorted: noise=0.45" in output
    assert "300 slides, 240 of them distorted copies of training slides" in output
    for name, options in (("a.svg", ()), ("b.svg", ("--slides", "set.npz"))):
        assert "Slides distorted" in cli("show", "run", "confusion", *noise, *options, "--out", name).out
        assert "Slides distorted: noise=0.45" in Path(name).read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("test --set training.epochs=2", "training.epochs does not apply"),
        ("test --set stimuli.shif=2", "did you mean 'shift'"),
        ("test --set stimuli.shift=20", "smaller than the 20×20 retina"),
        ("test --remove-units A3 --seed 2", "apply only to distortions"),
        ("test --remove-order random", "applies to --remove-share"),
        ("show board --set stimuli.shift=2", "board shows none"),
    ],
)
def test_commands_reject_options_that_cannot_apply(cli, run_directory, arguments, message):
    command, *options = arguments.split()
    cli(command, run_directory, *options).assert_rejected(message)


@pytest.mark.parametrize("kind", ["delayed", "cyclic", "back-coupled"])
def test_board_stats_matches_activity_of_machine(kind):
    machine, slides, _ = build_trained_machine(kind, exposure="330ms")
    assert mark1.board_stats(machine, slides)["activity"] == pytest.approx(machine.activity(slides).mean())
    if kind == "back-coupled":
        with pytest.raises(InputError, match="depends on the potentiometers"):
            mark1.board_stats(machine.graph(), slides)
    else:
        expected = mark1.Machine(machine.graph()).activity(slides).mean()
        assert mark1.board_stats(machine.graph(), slides)["activity"] == pytest.approx(expected)
