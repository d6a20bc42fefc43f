"""No score counts a slide that the machine or its board has learned from, unless it says so."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import mark1
from mark1.textbook import train_mlp

SMALL = {"wiring.a_units": 32, "training.epochs": 2}
TRAIN = SMALL | {"stimuli.train": "set"}
TEST_ON_TRAIN = TRAIN | {"stimuli.test": "set"}
FULL_OVERLAP_NOTE = "20 of the 20 test slides are also training slides."


def make_pictures(count, seed=0):
    """Distinct pictures of dark speckles on white paper."""
    ink = np.random.default_rng(seed).random((count, 6, 6)) < 0.5
    ink[:, [0, -1], [0, -1]] = True
    pictures = np.where(ink, 0, 255).astype(np.uint8).repeat(4, axis=1).repeat(4, axis=2)
    return np.pad(pictures, [(0,), (6,), (6,)], constant_values=255)


def write_pictures(directory, count, seed=0):
    for index, picture in enumerate(make_pictures(count, seed)):
        class_directory = Path(directory, "ab"[index % 2])
        class_directory.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(class_directory / f"{index}-{seed}.png")


def collect_cells(slides):
    return {picture.tobytes() for picture in slides.pictures}


@pytest.fixture(autouse=True)
def _write_set(tmp_path):
    write_pictures(tmp_path / "set", 20)


@pytest.mark.parametrize("distortion", [{}, {"stimuli.noise": 0.02}, {"stimuli.shift": 1, "stimuli.fresh": True}])
def test_resume_never_holds_out_trained_slide(distortion):
    result = mark1.run("images", TRAIN | distortion)
    trained = collect_cells(result.slides.originals)
    for seed in (1, 2, 3):
        write_pictures("set", seed, seed)
        result = mark1.resume(result.save(), {"stimuli.train": "set", "stimuli.holdout_seed": seed})
        trained |= collect_cells(result.slides.originals)
        assert len(result.slides.test) >= 4
        assert not trained & collect_cells(result.slides.test)
        assert (result.notes, result.test.qualifier) == ([], "")
    assert mark1.resume(result.save()).state_digest == result.state_digest


def test_resume_refuses_holdout_of_fully_trained_set():
    mark1.run("images", TRAIN | {"stimuli.holdout": 0.5}).save("first")
    result = mark1.run("images", TEST_ON_TRAIN)
    machine = mark1.load("first")
    mark1.train(machine, result.slides.train)
    mark1.save(machine, "all.npz")
    Path("set/a/0-0.png").unlink()
    with pytest.raises(mark1.InputError, match="none can be held out"):
        mark1.resume("all.npz", {"stimuli.train": "set"})


@given(indices=st.lists(st.integers(0, 11), max_size=30), seed=st.integers(0, 99))
def test_holdout_keeps_identical_pictures_together(tmp_path_factory, indices, seed):
    indices = np.array([*range(12), *indices])
    path = tmp_path_factory.mktemp("set") / "set.npz"
    np.savez(path, images=make_pictures(12)[indices], labels=indices % 2)
    slides = mark1.run("images", SMALL | {"stimuli.train": path, "stimuli.holdout_seed": seed}).slides
    assert len(slides.train) + len(slides.test) == len(indices)
    assert (len(collect_cells(slides.train)), len(collect_cells(slides.test))) == (10, 2)


@pytest.mark.parametrize(
    "distortion",
    [{}, {"stimuli.noise": 0.02}, {"stimuli.noise": 0.02, "stimuli.fresh": True}, {"stimuli.rotation": 20}],
)
def test_overlap_is_noted_under_distortion(distortion):
    result = mark1.run("images", TEST_ON_TRAIN | distortion)
    assert result.notes == [FULL_OVERLAP_NOTE]
    assert (result.summary()["test_overlap"], result.summary()["test_qualifier"]) == (20, "all seen in training")
    assert repr(result.test).endswith("on 20 slides (all seen in training)>")


def test_overlap_counts_repeated_fresh_slides():
    changes = {"stimuli.shift": 1, "stimuli.noise": 0, "stimuli.occlusion": 0, "stimuli.fresh": True}
    result = mark1.run("e-vs-x", changes | {"training.epochs": 1})
    assert result.notes == ["1,000 of the 1,000 test slides are also training slides."]


def test_score_names_distorted_copies_of_training_slides():
    originals = mark1.shapes()
    machine = mark1.Machine(mark1.random_board(a_units=32))
    mark1.train(machine, mark1.distort(originals[:4], noise=0.1, seed=1), epochs=1)
    test = mark1.score(machine, mark1.distort(originals[:4], noise=0.1, seed=2))
    assert (test.qualifier, test.notes) == ("distorted copies of training slides", [])
    assert mark1.score(machine, mark1.shapes(styles="outlined")[:4]).qualifier == ""


def test_score_gives_accuracy_without_overlap():
    result = mark1.run("images", TRAIN)
    test = mark1.score(mark1.load(result.save()), mark1.images("set"))
    assert (test.qualifier, test.summary()["overlap"]) == ("16 of them seen in training", 16)
    assert test.notes == [
        f"16 of the 20 test slides are also training slides. Accuracy on the other 4 is {result.test.accuracy:.1%}."
    ]


def test_score_overlap_covers_every_training_run():
    slides = mark1.images("set")
    machine = mark1.Machine(mark1.random_board(a_units=32))
    for index in range(9):
        mark1.train(machine, slides[[index, 10 + index]], epochs=1)
    assert np.flatnonzero(~mark1.score(machine, slides).overlap.learned).tolist() == [9, 19]


def test_compare_notes_overlap():
    comparison = mark1.compare("images", TEST_ON_TRAIN, hidden=4, mlp_epochs=1)
    assert (comparison.notes, comparison.qualifier) == ([FULL_OVERLAP_NOTE], "all seen in training")


def test_report_shows_qualifier_beside_score():
    assert "on 20 slides (all seen in training)" in mark1.run("images", TEST_ON_TRAIN)._repr_html_()


def test_mlp_board_refuses_its_training_slides():
    network = train_mlp(mark1.distort(mark1.images("set"), noise=0.01), hidden=8, discrete=True, cords=4, epochs=1)
    mark1.write_board(network.board(), "mlp.graphml")
    write_pictures("other", 10, seed=1)
    changes = {"stimuli.train": "other", "wiring.board": "mlp.graphml"}
    assert mark1.run("images", changes).notes == []
    with pytest.raises(mark1.InputError, match="fitted on these slides"):
        mark1.run("images", changes | {"stimuli.test": "set"})


def test_fitted_board_slides_are_never_held_out():
    """The set is larger than the 1,024 hashes that a released board records."""
    pictures = make_pictures(3000)
    labels = np.arange(3000) % 2
    np.savez("first.npz", images=pictures[:1500], labels=labels[:1500])
    np.savez("extended.npz", images=pictures, labels=labels)
    changes = SMALL | {"stimuli.train": "first.npz", "fitting.steps": 2, "fitting.mirror": False}
    mark1.write_board(mark1.fit_board("images", changes), "fitted.graphml")
    changes = {"wiring.board": "fitted.graphml", "training.epochs": 1}
    fitted = mark1.run("images", changes | {"stimuli.train": "first.npz"}).slides.train
    result = mark1.run("images", changes | {"stimuli.train": "extended.npz"})
    assert len(result.slides.test) == 600
    assert not collect_cells(fitted) & collect_cells(result.slides.test)


@pytest.mark.parametrize("fitted_count", [2000, 1200])
def test_board_with_sampled_record_estimates_overlap(fitted_count):
    """A released board records the lowest 1,024 hashes."""
    pictures = make_pictures(3000)
    board = mark1.random_board(a_units=32)
    np.savez("set.npz", images=pictures, labels=np.arange(3000) % 2)
    slides = mark1.images("set.npz")
    fitted_on = " ".join(f"{value:x}" for value in np.sort(slides.hashes[:fitted_count])[:1024])
    board.graph |= {"fitted_on": fitted_on, "optics": slides.optics.model_dump_json()}
    mark1.write_board(board, "fitted.graphml")
    changes = {"stimuli.train": "set.npz", "wiring.board": "fitted.graphml", "training.epochs": 1}
    if fitted_count > 1500:
        with pytest.raises(mark1.InputError, match="fitted on these slides"):
            mark1.run("images", changes)
    else:
        result = mark1.run("images", changes)
        assert result.test.overlap.count == pytest.approx(0.4 * 600, rel=0.15)
        assert mark1.resume(result.save()).test.qualifier == result.test.qualifier


def test_resume_notes_reduced_holdout():
    result = mark1.resume(mark1.run("images", TRAIN).save(), {"stimuli.holdout": 0.5})
    assert result.notes[0].startswith("Only 4 of the 20 pictures are held out")


def test_recycling_event_marks_board():
    result = mark1.run("images", TRAIN | {"events": [{"at": "1s", "rewire": "recycle"}]})
    assert len(result.machine.graph().graph["fitted_on"].split()) == 16


def test_recycled_board_slides_are_noted():
    board = mark1.rewire(mark1.random_board(a_units=32), "recycle", slides=mark1.images("set"))
    mark1.write_board(board, "recycled.graphml")
    shutil.move("set", "test")
    write_pictures("set", 10, seed=1)
    changes = {"stimuli.train": "set", "stimuli.test": "test", "wiring.board": "recycled.graphml"}
    assert mark1.run("images", changes).notes == [FULL_OVERLAP_NOTE]
