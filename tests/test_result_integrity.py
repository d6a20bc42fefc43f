"""Stop reasons, scores and saved results describe the machine that they come with."""

import hashlib
import json
import os
import pickle
import threading
import tracemalloc
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import mark1
from mark1 import InputError

SHAPES = {"wiring.a_units": 32, "stimuli.copies": 2, "stimuli.test_copies": 1}


@pytest.fixture
def slides():
    return mark1.shapes(["circle", "cross"])


@pytest.fixture
def machine(board):
    return mark1.Machine(board)


@pytest.mark.parametrize("result", [None, 0])
def test_train_stalls_when_rule_ignores_errors(machine, slides, result):
    assert mark1.train(machine, slides, rule=lambda *_: result).stop_reason == "stalled"


def test_train_converges_when_rule_has_no_errors_left(machine, slides):
    def apply_perceptron_rule(closed, meters, expected):
        return 0.01 * np.outer(closed, expected * (meters * expected <= 0))

    assert mark1.train(machine, slides, rule=apply_perceptron_rule).stop_reason == "converged"
    assert mark1.score(machine, slides).exact == 1


def test_undecided_slide_is_not_exact(board, slides):
    machine = mark1.Machine(board, r_units=1)
    training = mark1.train(machine, slides, epochs=1, code={"circle": "0", "cross": "1"}, rule=lambda *_: None)
    test = mark1.score(machine, slides)
    assert (test.accuracy, test.exact, training.curve.exact.tolist()) == (0, 0, [0])


@pytest.mark.parametrize(
    "change",
    [
        lambda result: setattr(result.machine, "potentiometers", 0),
        lambda result: mark1.train(result.machine, result.slides.train, epochs=1),
        lambda result: result.machine.replug(mark1.random_board(a_units=32, seed=9)),
    ],
)
def test_result_refuses_to_save_changed_machine(change):
    result = mark1.run("shapes", SHAPES)
    summary = result.summary()
    change(result)
    with pytest.raises(InputError, match="has changed since it was scored"):
        result.save("out")
    assert (result.summary(), list(Path().iterdir())) == (summary, [])


def test_pickled_result_can_be_saved():
    result = mark1.run("shapes", SHAPES)
    assert mark1.resume(pickle.loads(pickle.dumps(result)).save()).state_digest == result.state_digest


def test_result_save_writes_scores_before_disk_fills(monkeypatch):
    def fsync_small_file(descriptor):
        if os.fstat(descriptor).st_size > 10_000:
            raise OSError(28, "No space left on device")

    result = mark1.run("shapes", SHAPES)
    monkeypatch.setattr(os, "fsync", fsync_small_file)
    with pytest.raises(InputError, match="No space"):
        result.save("out")
    assert json.loads(Path("out/result.json").read_text())["state_digest"] == result.state_digest


def test_state_digest_does_not_copy_potentiometers():
    changes = {"machine.preset": "ideal", "machine.r_units": 8, "wiring.a_units": 100_000, "training.epochs": 0}
    result = mark1.run("bars", changes | {"training.start": "random"})
    values = np.rint(result.machine.potentiometers * 100_000), [0], np.rint(result.test.reading.meters * 100_000)
    assert result.state_digest == hashlib.sha256(b"".join(np.array(part, "<i8").data for part in values)).hexdigest()
    tracemalloc.start()
    assert not result.machine_changed
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < values[0].nbytes / 4


@pytest.mark.parametrize("epochs", [0, 1])
@pytest.mark.parametrize("replug", ["0s", "1s"])
@pytest.mark.parametrize("event", [{"rewire": "move"}, {"fault": "dead-cells", "share": 0.2, "repair": "0s"}])
def test_resume_applies_event_at_zero_once(event, replug, epochs):
    changes = SHAPES | {"timing.replug": replug, "events": [{"at": "0s", **event}]}
    expected = mark1.run("shapes", changes | {"training.epochs": 4})
    resumed = mark1.resume(mark1.run("shapes", changes | {"training.epochs": epochs}).save(), {"training.epochs": 4})
    assert resumed.state_digest == expected.state_digest
    assert resumed.training.curve.events == expected.training.curve.events


def test_train_refuses_to_resume_on_other_slides(machine, slides):
    mark1.train(machine, slides, epochs=1)
    with pytest.raises(InputError, match="pass the same slides"):
        mark1.train(machine, slides[::-1], epochs=2, resume=True)


def test_second_thread_is_refused_during_training(machine, slides):
    started, released = threading.Event(), threading.Event()
    machine.at("1s", lambda _: (started.set(), released.wait(60)))
    with ThreadPoolExecutor(1) as executor:
        training = executor.submit(mark1.train, machine, slides, epochs=3, mode="forced")
        assert started.wait(60)
        try:
            for operation in (
                lambda: mark1.train(machine, slides),
                lambda: mark1.score(machine, slides),
                lambda: mark1.save(machine, "machine.npz"),
                lambda: machine.read(slides),
                lambda: machine.replug(mark1.random_board()),
                lambda: machine.fail("dead-cells", "1h"),
                lambda: setattr(machine, "potentiometers", 0),
            ):
                with pytest.raises(InputError, match="being trained"):
                    operation()
        finally:
            released.set()
    assert training.result().presentations == 6
    assert mark1.train(machine, slides, epochs=1).presentations == 2


def test_train_refuses_reentrant_call(machine, slides):
    machine.at("1s", lambda machine: mark1.train(machine, slides))
    with pytest.raises(InputError, match="already being trained"):
        mark1.train(machine, slides)


def raise_once(*_, raised):
    if not raised:
        raised.append(True)
        raise ZeroDivisionError


@pytest.mark.parametrize("source", ["callback", "rule"])
def test_probes_and_events_survive_exception(machine, slides, source):
    lamps = machine.probe("lamps")
    sampled = machine.probe("cells", every="3s")
    times = []
    raised = []
    settings = {"mode": "forced"}
    if source == "callback":
        machine.at("5s", lambda _: raise_once(raised=raised))
    else:
        settings = {"rule": lambda *_: raise_once(raised=raised)}
    machine.at("10s", lambda machine: times.append(machine.seconds))
    machine.fail("dead-cells", "11s")
    with pytest.raises(ZeroDivisionError):
        mark1.train(machine, slides, **settings)
    training = mark1.train(machine, slides, epochs=10, mode="forced")
    assert times == [10]
    assert training.curve.events == [(10, "scheduled event"), (11, "fault: dead cells (1)")]
    assert lamps.times[-1] > machine.seconds - 1
    assert sampled.times.tolist() == np.arange(0, machine.seconds, 3).tolist()


def test_replugging_survives_exception(board, slides):
    machine = mark1.Machine(board, replug="1s")
    new_board = mark1.rewire(board, "move", share=0.01)
    machine.at("2s", lambda machine: machine.replug(new_board))
    machine.at("9s", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        mark1.train(machine, slides)
    mark1.train(machine, slides, epochs=1)
    assert not any(mark1.board_diff(mark1.Machine(new_board).graph(), machine.graph()).values())


def test_overlapping_faults_end_with_last_repair(machine, slides):
    machine.fail("dead-cells", "1s", share=1, repair="10s")
    machine.fail("dead-cells", "2s", share=1, repair="2s")
    cells = machine.probe("cells")
    mark1.train(machine, slides, epochs=10)
    lit_times = cells.times[cells.values.any(axis=(1, 2))]
    assert 11 <= lit_times[lit_times > 1].min() < 12.2


@pytest.fixture
def saved_run():
    Path("data").mkdir()
    noisy = mark1.distort(mark1.shapes(["circle", "cross"]), copies=5, noise=0.05)
    np.savez("data/set.npz", images=noisy.pictures, labels=noisy.labels.astype(str))
    return mark1.run("images", {"stimuli.train": "data/set.npz", "wiring.a_units": 32, "training.epochs": 1})


def read_stored_path(path):
    return json.loads(np.load(path)["header"].item())["origin"]["scenario"]["stimuli"]["train"]


def test_load_then_save_keeps_scenario(saved_run):
    expected = mark1.resume(saved_run.save("runs/first"), {"training.epochs": 3}).state_digest
    mark1.save(mark1.load("runs/first"), "copy.npz")
    mark1.save(saved_run.machine, "data/direct.npz")
    Path("runs").rename("elsewhere")
    assert (read_stored_path("copy.npz"), read_stored_path("data/direct.npz")) == ("data/set.npz", "set.npz")
    for path in ("copy.npz", "data/direct.npz"):
        assert mark1.resume(path, {"training.epochs": 3}).state_digest == expected


def test_resume_starts_new_training_run_after_training_on_other_slides(saved_run):
    mark1.train(saved_run.machine, saved_run.slides.train[::-1], epochs=1)
    mark1.save(saved_run.machine, "machine.npz")
    result = mark1.resume("machine.npz")
    assert (result.machine.seconds > saved_run.machine.seconds, result.notes) == (True, [])


def test_resume_finds_pictures_through_symbolic_link(saved_run):
    path = saved_run.save("run") / "machine.npz"
    Path("link.npz").symlink_to(path)
    assert mark1.resume("link.npz").state_digest == saved_run.state_digest
    Path("store/deep").mkdir(parents=True)
    path.symlink_to(path.rename("store/deep/blob").resolve())
    assert mark1.resume("run").state_digest == saved_run.state_digest


def test_save_stores_absolute_path_across_drives(saved_run, monkeypatch):
    def refuse_relative_path(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    monkeypatch.setattr(os.path, "relpath", refuse_relative_path)
    assert read_stored_path(saved_run.save("out") / "machine.npz") == Path("data/set.npz").resolve().as_posix()
    assert mark1.resume("out").state_digest == saved_run.state_digest


def test_slides_merge_canonically_equivalent_labels(machine):
    composed, decomposed = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))
    pictures = mark1.shapes(["circle", "cross"]).pictures
    slides = mark1.Slides(pictures[[0, 0, 1]], [decomposed, composed, "tea"])
    assert slides.labels.tolist() == [composed, composed, "tea"]
    mark1.train(machine, slides, code={decomposed: "01", "tea": "10"})
    assert mark1.score(machine, mark1.Slides(pictures, [decomposed, "tea"])).accuracy == 1
