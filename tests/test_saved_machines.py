"""Training on pictures, saving the machine, and reading or resuming with it."""

import copy
import itertools
import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

import mark1
from mark1 import InputError

QUIET = ("--no-report", "--json")
LABELS = {"E": "007", "O": "Ω <b>$x$", "X": "[red]икс"}


@pytest.fixture
def scans():
    slides = mark1.letters("EOX", ["dejavu-sans", "dejavu-mono", "stix"], rows=48, columns=48)
    for index, (picture, letter) in enumerate(zip(slides.pictures, slides.labels, strict=True)):
        directory = Path("scans", LABELS[letter])
        directory.mkdir(parents=True, exist_ok=True)
        Image.fromarray(~picture).save(directory / f"{index}.png")


@pytest.fixture
def saved_summary(scans, cli):
    return cli("run", "images", "--set", "stimuli.train=scans", "--out", "out", *QUIET).json


def test_read_command_classifies_new_pictures(saved_summary, cli):
    assert saved_summary["test"] == {"count": 6, "accuracy": 1, "exact": 1}
    ImageOps.invert(Image.open("scans/007/0.png").convert("L").resize((300, 300))).save("new.jpg")
    Image.new("RGB", (50, 50), "white").save("empty.png")
    new, empty = cli("read", "out/machine.npz", "new.jpg", "empty.png", "--json").json
    assert (new["file"], new["label"], new["blank"]) == ("new.jpg", "007", False)
    expected_lamps = [bit == "1" for bit in saved_summary["code"]["007"]]
    assert new["lamps"] == [meter > 0 for meter in new["meters"]] == expected_lamps
    assert (empty["label"], empty["blank"]) == (None, True)
    output = cli("read", "out", "empty.png", "scans/[red]икс/2.png").out
    assert "empty.png: blank" in output
    assert ": [red]икс" in output
    assert cli("test", "out/machine.npz", "scans", "--json").json["accuracy"] == 1


def test_preview_command_shows_training_slides(saved_summary, cli):
    assert "[red]икс" in cli("preview", "scans").out
    previews = cli("preview", "scans", "--count", 3, "--json").json
    assert [slide["label"] for slide in previews] == sorted(LABELS.values())
    single_preview = cli("preview", "scans/007/0.png", "--machine", "out", "--json").json
    cells = [[cell == "#" for cell in row] for row in single_preview[0]["cells"]]
    assert cells == mark1.images(["scans/007/0.png"]).pictures[0].tolist()
    cli("preview", "scans", "--set", "training.epochs=1").assert_rejected("would not change")


def test_holdout_is_stratified_and_has_own_seed(scans):
    def get_holdout(seed, changes):
        return mark1.run("images", {"stimuli.train": "scans"} | changes, seed=seed).slides.test

    digest = get_holdout(1, {}).compute_digest()
    assert get_holdout(2, {}).compute_digest() == digest
    assert get_holdout(1, {"stimuli.holdout_seed": 1}).compute_digest() != digest
    assert np.bincount(get_holdout(1, {"stimuli.holdout": 0.5}).targets).tolist() == [6, 6, 6]


def test_run_distorts_only_training_pictures(scans):
    changes = {"stimuli.train": "scans", "stimuli.test": "scans", "stimuli.noise": 0.1, "stimuli.copies": 2}
    slides = mark1.run("images", changes).slides
    assert slides.test.compute_digest() == mark1.images("scans").compute_digest()
    assert (slides.train.pictures[:36] ^ slides.test.pictures).mean() == pytest.approx(0.1, abs=0.02)


def test_run_refuses_unlearnable_sets(scans, cli):
    shutil.copytree("scans/007", "one/007")
    shutil.copytree("scans/007", "other/new")
    run = "run", "images", "--set"
    cli("run", "images").assert_rejected("stimuli.train=PATH")
    cli(*run, "stimuli.train=one").assert_rejected("one", "two classes")
    cli(*run, "stimuli.train=scans", "--set", "stimuli.test=other").assert_rejected("other", "never trained on 'new'")
    cli(*run, "stimuli.train=scans", "--set", "machine.r_units=1").assert_rejected("machine.r_units to 2")


@given(
    interrupt_call=st.integers(1, 25),
    changes=st.fixed_dictionaries(
        {
            "stimuli.fresh": st.booleans(),
            "timing.gap": st.sampled_from(["700ms", "20ms", "405ms"]),
            "machine.preset": st.sampled_from(["1960", "ideal"]),
            "training.start": st.sampled_from(["zero", "random"]),
        }
    ),
    stepwise=st.booleans(),
)
def test_resume_after_interrupt_matches_uninterrupted_run(tmp_path_factory, interrupt_call, changes, stepwise):
    changes |= {"stimuli.copies": 9, "stimuli.test_copies": 2, "training.epochs": 4, "wiring.a_units": 40}
    calls = itertools.count(1)

    def raise_sigint_once(*_):
        if next(calls) == interrupt_call:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt) as interrupted:
        mark1.run("shapes", changes, stepwise=stepwise, progress=raise_sigint_once)
    directory = interrupted.value.trial.save(tmp_path_factory.mktemp("run"))
    expected = mark1.run("shapes", changes)
    resumed = mark1.resume(directory)
    assert 0 < mark1.load(directory).seconds < expected.machine.seconds
    assert resumed.state_digest == expected.state_digest
    assert resumed.training.corrections == expected.training.corrections
    assert np.array_equal(resumed.training.curve.accuracy, expected.training.curve.accuracy)


def test_run_command_saves_resumable_machine_on_sigint(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("rich.progress.Progress.update", lambda *_, **__: signal.raise_signal(signal.SIGINT))
        interrupted = cli("run", "e-vs-x", "--out", "out")
    assert interrupted.code == 130
    assert "mark1 resume out/machine.npz" in interrupted.err
    assert cli("resume", "out/machine.npz", *QUIET).json["state_digest"] == mark1.run("e-vs-x").state_digest


def test_resume_adds_epochs_after_directories_move(scans, cli):
    run = "run", "images", "--set", "stimuli.train=scans", *QUIET
    cli(*run, "--set", "training.epochs=1", "--out", "out")
    expected = cli(*run).json
    Path("moved").mkdir()
    for name in ("scans", "out"):
        shutil.move(name, "moved")
    resumed = cli("resume", "moved/out", "--set", "training.epochs=50", *QUIET).json
    assert resumed["state_digest"] == expected["state_digest"]
    cli("resume", "moved/out", "--set", "timing.gap=1s").assert_rejected("built into the machine")
    Path("moved/scans/007/0.png").unlink()
    cli("resume", "moved/out").assert_rejected("have changed")
    resumed = cli("resume", "moved/out", "--set", "stimuli.train=moved/scans", *QUIET).json
    assert (resumed["presentations"], resumed["test"]["count"]) == (30, 5)  # the deleted picture was held out


def test_resume_keeps_name_of_symbolic_link(cli):
    Path("blob").write_text("label,a,b,c,d\nx,1,0,0,0\ny,0,1,1,0\n")
    Path("set.csv").symlink_to("blob")
    mark1.run("images", {"stimuli.train": "set.csv", "stimuli.test": "set.csv"}).save("out")
    assert cli("resume", "out", "--no-report").code == 0


def test_images_accepts_glob_iterator():
    for name in "ab":
        Image.new("L", (9, 9)).save(f"{name}.png")
    assert len(mark1.images(Path().glob("*.png"))) == 2
    with pytest.raises(mark1.InputError, match="a list of images"):
        mark1.images(Image.new("L", (9, 9)))


def test_machine_trains_identically_after_load_or_deepcopy(board, alphabet):
    machine = mark1.Machine(board, preset="1960", r_units=6, pulse="30ms", seed=9)
    mark1.save(machine, "new.npz")
    loaded = mark1.load("new.npz")
    for instance in (machine, loaded):
        mark1.train(instance, alphabet, epochs=2)
    machines = [machine, loaded, copy.deepcopy(machine)]
    for instance in machines:
        mark1.train(instance, alphabet, epochs=2)
    states = {(instance.simulation.now, instance.potentiometers.tobytes(), instance.optics) for instance in machines}
    assert len(states) == 1


@pytest.mark.parametrize(
    ("name", "corrupt", "message"),
    [
        ("header", lambda array: np.array(json.dumps(json.loads(array.item()) | {"format": 99})), "upgrade mark1"),
        ("header", lambda array: np.array("{"), "not a machine"),
        ("header", lambda array: np.array([{}], object), "never loaded"),
        ("sources", lambda array: array + 400, "damaged"),
        ("starts", lambda array: array[::-1], "damaged"),
        ("potentiometers", lambda array: array[1:], "damaged"),
        ("recent_classes", lambda array: array + 9, "damaged"),
    ],
)
def test_resume_refuses_corrupt_machine_file(cli, name, corrupt, message):
    arrays = dict(np.load(mark1.run("bars").save("out") / "machine.npz"))
    np.savez("bad.npz", **arrays | {name: corrupt(arrays[name])})
    cli("resume", "bad.npz").assert_rejected("bad.npz", message)


def test_read_command_refuses_truncated_machine_file(cli):
    contents = (mark1.run("bars").save("out") / "machine.npz").read_bytes()
    for length in (0, 100, len(contents) // 2, len(contents) - 5):
        Path("truncated.npz").write_bytes(contents[:length])
        cli("read", "truncated.npz", "any.png").assert_rejected("truncated.npz")


def test_save_keeps_earlier_file_when_disk_is_full(board, monkeypatch):
    mark1.save(mark1.Machine(board, seed=5), "machine.npz")

    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(InputError, match="No space"):
        mark1.save(mark1.Machine(board, seed=6), "machine.npz")
    assert mark1.load("machine.npz").model.seed == 5
    assert len(list(Path().iterdir())) == 1
