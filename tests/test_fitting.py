"""fit_board and `mark1 board fit`."""

import json
from concurrent.futures import CancelledError
from pathlib import Path

import numba
import numpy as np
import pytest
from PIL import Image
from sheet_files import write_sheet

import mark1
from mark1.board.graph import from_graph
from mark1.optimization.pilots import PilotFitter
from mark1.stimuli.holdout import select_holdout

FAST_FIT = {"fitting.steps": 40, "wiring.a_units": 64}


def list_cords(graph):
    return sorted(graph.edges(data="sign"))


def fit_and_run(scenario, changes, **fitting):
    graph = mark1.fit_board(scenario, changes | {f"fitting.{key}": value for key, value in fitting.items()})
    mark1.write_board(graph, "fitted.graphml")
    run_changes = {key: value for key, value in changes.items() if not key.startswith("wiring.")}
    return graph, mark1.run(scenario, run_changes | {"wiring.board": "fitted.graphml"})


def save_slides(name, slides):
    np.savez(name, images=np.pad(slides.pictures, ((0, 0), (2, 2), (2, 2))), labels=slides.labels.astype(str))


@pytest.fixture
def picture_changes():
    """Scenario changes that select a training set and a test set of user pictures."""
    for seed, name in enumerate(["train.npz", "test.npz"]):
        save_slides(
            name, mark1.distort(mark1.letters("bdpq", "dejavu-sans"), copies=12, seed=seed, rotation=20, scale=0.2)
        )
    return {"stimuli.train": "train.npz", "stimuli.test": "test.npz"}


@pytest.mark.parametrize("steps", [1, 60])
def test_fit_board_respects_hardware_limits(steps):
    graph = mark1.fit_board("letters-printed", {"fitting.steps": steps})
    board = from_graph(graph)
    assert (board.a_units, board.r_units, board.depth) == (512, 8, 1)
    assert np.diff(board.starts).max() == 20
    assert board.outlet_use.max() == 40
    assert not board.links.any()
    assert len(set(json.loads(graph.graph["code"]).values())) == 26


@pytest.mark.parametrize("preset", ["shared", "1960"])
def test_fit_board_outperforms_random_board(preset):
    changes = {"stimuli.letters": "A-H", "stimuli.shift": 1, "wiring.a_units": 64, "machine.preset": preset}
    graph, result = fit_and_run("letters-printed", changes, steps=400)
    assert result.test.accuracy > max(0.9, mark1.run("letters-printed", changes).test.accuracy + 0.1)
    assert result.machine.code.to_strings() == json.loads(graph.graph["code"])


def test_fit_board_depends_only_on_seed():
    first, repeated, other = (mark1.fit_board("e-vs-x", FAST_FIT, seed=seed) for seed in (4, 4, 5))
    assert list_cords(first) == list_cords(repeated)
    assert list_cords(first) != list_cords(other)


def test_fit_board_keeps_dimensions_and_given_code():
    sizes = {"machine.rows": 12, "machine.columns": 10, "machine.r_units": 3, "fitting.cords": 4}
    graph = mark1.fit_board(
        "letters-printed", FAST_FIT | sizes | {"stimuli.letters": "ABC", "training.code": "one-lamp"}
    )
    board = from_graph(graph)
    assert (board.rows, board.columns, board.a_units, board.r_units) == (12, 10, 64, 3)
    assert np.diff(board.starts).max() == 4
    assert json.loads(graph.graph["code"]) == {"A": "100", "B": "010", "C": "001"}


@pytest.mark.parametrize("key", ["steps", "rotation", "scale", "shift", "occlusion", "noise"])
def test_fit_board_depends_on_each_fitting_key(key, picture_changes):
    changed = {f"fitting.{key}": 0.2 if key in ("scale", "noise") else 3}
    default_board = mark1.fit_board("images", picture_changes | FAST_FIT)
    changed_board = mark1.fit_board("images", picture_changes | FAST_FIT | changed)
    assert list_cords(changed_board) != list_cords(default_board)


@pytest.mark.parametrize(("letters", "mirrored"), [("bdpq", False), ("OX", True)])
def test_fit_board_uses_only_class_preserving_mirrors(letters, mirrored):
    save_slides("train.npz", mark1.distort(mark1.letters(letters, "dejavu-sans"), copies=12, rotation=20))
    changes = FAST_FIT | {"stimuli.train": "train.npz", "fitting.steps": 200}
    boards = [list_cords(mark1.fit_board("images", changes | {"fitting.mirror": mirror})) for mirror in (True, False)]
    assert (boards[0] != boards[1]) == mirrored


def test_fit_board_ignores_test_pictures(picture_changes):
    other = picture_changes | {"stimuli.test": "train.npz"}
    first, second = (mark1.fit_board("images", changes | FAST_FIT) for changes in (picture_changes, other))
    assert (list_cords(first), first.graph) == (list_cords(second), second.graph)


@pytest.mark.parametrize("extra_changes", [{}, {"stimuli.noise": 0.05, "stimuli.copies": 2}])
def test_run_rejects_fitted_pictures_as_test_set(picture_changes, extra_changes):
    fit_and_run("images", picture_changes | {"wiring.a_units": 64} | extra_changes, steps=10)
    with pytest.raises(mark1.InputError, match="fitted on these slides"):
        mark1.run("images", picture_changes | {"stimuli.test": "train.npz", "wiring.board": "fitted.graphml"})


@pytest.mark.parametrize(("explicit_changes", "stroke"), [({}, 3), ({"stimuli.stroke": 1}, 1)])
def test_run_uses_optics_of_fitted_board(picture_changes, explicit_changes, stroke):
    _, result = fit_and_run("images", picture_changes | {"wiring.a_units": 64} | explicit_changes, steps=10)
    assert result.machine.optics.stroke == stroke


def save_textures(count=160):
    """Save noisy, low-contrast photographs that are brighter on the left (class 0) or at the top (class 1)."""
    labels = np.arange(count) % 2
    ramp = np.tile(np.linspace(8, -8, 12), (12, 1))
    pictures = np.random.default_rng(0).normal(120, 12, (count, 12, 12)) + np.array([ramp, ramp.T])[labels]
    np.savez("train.npz", images=pictures.astype(np.uint8), labels=labels)


def save_positions(count=160):
    """Save random patches whose class is their position, which only frame "whole" preserves."""
    rng = np.random.default_rng(0)
    labels = np.arange(count) % 2
    pictures = np.zeros((count, 16, 16), np.uint8)
    for picture, label in zip(pictures, labels, strict=True):
        picture[4:12, 1 + 8 * label : 7 + 8 * label] = 255 * (rng.random((8, 6)) < 0.6)
    np.savez("train.npz", images=pictures, labels=labels)
    return pictures, labels


SEARCH = {"stimuli.train": "train.npz", "wiring.a_units": 64, "machine.rows": 10, "machine.columns": 10}


def test_fit_board_chooses_frame_that_separates_classes():
    save_positions()
    _, result = fit_and_run("images", SEARCH, steps=400, mirror=False)
    assert result.machine.optics.frame == "whole"
    assert result.test.accuracy == 1
    assert (len(result.slides.test), result.notes) == (32, [])


def test_fit_board_search_keeps_stated_keys():
    save_positions()
    stated = {"stimuli.frame": "ink", "stimuli.ink": "light", "fitting.rotation": 3, "fitting.bend": 0}
    graph = mark1.fit_board("images", SEARCH | stated | {"fitting.steps": 400, "fitting.mirror": False})
    optics, distortion = json.loads(graph.graph["optics"]), json.loads(graph.graph["distortion"])
    assert (optics["frame"], optics["ink"], distortion["rotation"], distortion.get("bend")) == ("ink", "light", 3, None)


def test_fit_board_search_ignores_held_out_pictures_and_thread_count(monkeypatch):
    pictures, labels = save_positions()
    changes = SEARCH | {"fitting.steps": 400, "fitting.mirror": False}
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    expected = mark1.fit_board("images", changes)
    is_held_out = select_holdout(mark1.images("train.npz", rows=10, columns=10, size=0.9, stroke=1), 0.2, 0)
    pictures[is_held_out] = pictures[is_held_out][:, ::-1, ::-1]
    np.savez("train.npz", images=pictures, labels=labels)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    graph = mark1.fit_board("images", changes)
    assert (list_cords(graph), graph.graph) == (list_cords(expected), expected.graph)


def test_fit_board_reads_photographs_without_paper():
    save_textures()
    _, result = fit_and_run("images", SEARCH, steps=150, mirror=False)
    assert result.machine.optics.ink == "none"
    assert result.test.accuracy > 0.85


@pytest.mark.parametrize("is_sample_reduced", [False, True])
def test_fit_board_reads_large_noisy_photographs(monkeypatch, is_sample_reduced):
    rng = np.random.default_rng(0)
    stripes = np.tile(30 * np.sign(np.sin(np.arange(256) / 16)), (256, 1))
    for label, pattern in {"vertical": stripes, "horizontal": stripes.T}.items():
        Path("train", label).mkdir(parents=True)
        for index in range(5):
            picture = 128 + np.roll(pattern, 3 * index, (0, 1)) + rng.normal(0, 20, pattern.shape)
            Image.fromarray(picture.clip(0, 255).astype(np.uint8)).save(f"train/{label}/{index}.png")
    if is_sample_reduced:  # where `ink` "auto" finds the stripes, as it does not at full size
        monkeypatch.setattr("mark1.experiments.fitting_pictures._MAX_SAMPLE_PIXELS", 8 * 128**2)
        monkeypatch.setattr(
            "mark1.optimization.settings_search.SettingsSearch.choose_optics",
            lambda _, optics, augmentation: optics.model_copy(update={"ink": "dark"}),
        )
    _, result = fit_and_run("images", SEARCH | {"stimuli.train": "train"}, steps=50, mirror=False)
    assert (result.machine.optics.ink, result.test.accuracy) == ("none", 1)


def test_fit_board_learns_exactly_the_training_part_of_stated_holdout_seed():
    pictures, labels = save_positions()
    pictures[1::2] = np.roll(pictures[::2], 8, axis=2)  # identical pairs, unless the frame is "whole"
    np.savez("train.npz", images=pictures, labels=labels)
    graph, result = fit_and_run("images", SEARCH | {"stimuli.holdout_seed": 3}, steps=400, mirror=False)
    assert result.machine.optics.frame == "whole"
    assert {int(value, 16) for value in graph.graph["fitted_on"].split()} == set(result.slides.train.hashes.tolist())


def test_fit_board_cancels_pilots_after_interrupt(monkeypatch):
    save_positions()
    calls = []
    measure_errors = PilotFitter.measure_errors

    def raise_interrupt(*arguments):
        calls.append(arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(PilotFitter, "measure_errors", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        mark1.fit_board("images", SEARCH | {"fitting.steps": 400})
    with pytest.raises(CancelledError):
        measure_errors(*calls[0])


def test_fit_board_accepts_retina_with_few_spare_outlets():
    save_positions()
    changes = {"stimuli.train": "train.npz", "fitting.steps": 5, "machine.rows": 6, "machine.columns": 6}
    graph = mark1.fit_board("images", changes)
    assert from_graph(graph).outlet_use.max() == 40


def test_fit_board_rejects_too_many_cords_before_fitting():
    changes = {"machine.preset": "ideal", "wiring.a_units": 30_000, "stimuli.train": "missing.npz"}
    with pytest.raises(mark1.InputError, match="at most 500,000 cords, got up to 600,000"):
        mark1.fit_board("images", changes)


def test_fit_board_accepts_one_picture_per_class():
    save_positions(count=2)
    progress = []
    changes = SEARCH | {"stimuli.test": "train.npz", "fitting.steps": 200, "fitting.mirror": False}
    graph = mark1.fit_board("images", changes, progress=lambda *counts: progress.append(counts))
    assert json.loads(graph.graph["optics"])["frame"] == "ink"
    assert progress[-1][0] == progress[-1][1]


def test_fit_board_distills_unless_disabled(monkeypatch):
    monkeypatch.setattr("mark1.optimization.distillation._MIN_TEACHER_STEPS", 20)
    save_positions()
    changes = SEARCH | {"stimuli.frame": "whole"}
    graph, result = fit_and_run("images", changes, steps=190, mirror=False)
    plain = mark1.fit_board(
        "images", changes | {"fitting.steps": 190, "fitting.mirror": False, "fitting.distill": False}
    )
    assert list_cords(graph) != list_cords(plain)
    assert result.test.accuracy > 0.9


def test_fit_board_learns_distinct_words_for_full_code():
    changes = {"stimuli.letters": "A-H", "machine.r_units": 3, "wiring.a_units": 64, "fitting.steps": 150}
    words = json.loads(mark1.fit_board("letters-moved", changes | {"wiring.board": "contrast"}).graph["code"])
    assert sorted(words.values()) == [f"{number:03b}" for number in range(8)]


def test_fit_board_accepts_sheet():
    changes = SEARCH | {"stimuli.train": write_sheet("sheet.png", "HOME"), "fitting.steps": 200}
    graph = mark1.fit_board("images", changes | {"fitting.mirror": False})
    assert sorted(json.loads(graph.graph["code"])) == list("EHMO")
    assert len(graph.graph["fitted_on"].split()) == 4


def test_board_fit_command_prints_optics_and_distortions(cli):
    save_textures()
    settings = ["--set", "stimuli.train=train.npz", "--set", "fitting.steps=5", "--set", "fitting.mirror=false"]
    output = cli("board", "fit", "images", *settings, "--out", "new.graphml").out
    assert "Optics: frame whole, size 1, stroke 1, threshold 0.5, ink none." in output
    assert "Distortions: rotation 8, scale 0.08, bend 1. Mirrors: none." in output


def test_shipped_fitted_board_reads_moved_letters():
    result = mark1.run("letters-moved")
    assert len(result.slides.originals) == 26 * 20
    assert result.test.accuracy >= 0.99


def test_board_fit_command_writes_board_and_prints_run_command(cli):
    result = cli("board", "fit", "letters-printed", "--set", "fitting.steps=10", "--seed", "2", "--out", "new.graphml")
    assert result.code == 0, result.err
    assert list_cords(mark1.read_board("new.graphml")) == list_cords(
        mark1.fit_board("letters-printed", {"fitting.steps": 10}, seed=2)
    )
    assert cli(*result.out.partition(": mark1 ")[2].split(), "--set", "training.epochs=1", "--no-report").code == 0


@pytest.mark.parametrize(
    ("output_name", "setting", "expected_phrase"),
    [
        ("existing.graphml", "fitting.steps=9999999", "exists already"),
        ("missing/new.graphml", "fitting.steps=9999999", "not a writable directory"),
        ("new.png", "fitting.steps=9999999", "suffix"),
        ("new.graphml", "fitting.steps=0", "fitting.steps"),
        ("new.graphml", "fitting.shift=20", "fitting: shift"),
        ("new.graphml", "machine.r_units=2", "lamps can code"),
    ],
)
def test_board_fit_command_validates_before_fitting(cli, output_name, setting, expected_phrase):
    Path("existing.graphml").write_text("existing")
    cli("board", "fit", "letters-printed", "--set", setting, "--out", output_name).assert_rejected(expected_phrase)
    assert Path("existing.graphml").read_text() == "existing"
    assert not Path("new.graphml").exists()
