"""Files written by the release (tests/fixtures/format1) load completely, and resume to the release's own digests."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import mark1

FIXTURES = Path(__file__).parent / "fixtures" / "format1"
# The clock as stored, and the digest after resuming to 8 epochs.
MACHINES = {
    "finished": (192.5, "c56e4f3dd1506a63dfe563fb0946bc3a2f0a8761376fff32b3f49bb92198c7d5"),
    "interrupted": (30.14, "d41378165f245cecf02c0fc587004568d20f458c9843f386edb85c95a0ec4e58"),
    "faults": (199.155688, "7d11a740a6846757abce3e32f79bee5766d97f7e079cfcf33624efe82ba5a49e"),
    "rewired": (250.7, "00091a7d36dff91c91aa918bb164794f0dcde8f674b8e0b007a64296f62f388e"),
    "optics": (48.096, "712b7493d89d76f3494660cd455be53f50e2e1ee1df42c496d8af6e418fa27a0"),
    "doubled": (96.192, "bf89ca37197e254a927658f7d1d4e218254576d9ef30c9b25b8a455b49b65c22"),
}
BOARD_DIGEST = "417a92af3f888126117e32975d30abfd00ab98036d23b8757a8a559336c0445e"
SWEEP_DIGEST = "c3224741d556e7807a862cef773bbdefcd6b87cb2f2237a6eae0327bf28806c9"


@pytest.fixture(autouse=True)
def _copy_fixtures(tmp_path):
    shutil.copytree(FIXTURES, tmp_path, dirs_exist_ok=True)


def read_arrays(path):
    arrays = dict(np.load(path))
    return json.loads(arrays.pop("header").item()), arrays


def edit_stimuli(path, **changes):
    header, arrays = read_arrays(path)
    header["origin"]["scenario"]["stimuli"] |= changes
    np.savez(path, header=json.dumps(header), **arrays)


@pytest.mark.parametrize("path", [*(f"{name}/machine.npz" for name in MACHINES), "taught.npz"])
def test_load_then_save_keeps_every_stored_value(path):
    copy = Path(path).with_name("copy.npz")
    mark1.save(mark1.load(path), copy)
    old_header, old_arrays = read_arrays(path)
    header, arrays = read_arrays(copy)
    assert (old_header.pop("format"), header.pop("format")) == (1, 2)
    assert (header.pop("learned_complete"), header["log"].pop("course_checksum")) == (False, None)
    assert (header.pop("cords"), header.pop("ready_time"), header.pop("single_presentations")) == (None, 0, 0)
    assert (header["settings"].pop("frame"), header["log"].pop("epoch_start")) == (None, None)
    assert (header["log"].pop("event_presentations"), header["log"].pop("repluggings")) == ([], [])
    assert header == old_header
    for name, old_array in old_arrays.items():
        np.testing.assert_array_equal(arrays[name], old_array, strict=True)


@pytest.mark.parametrize("stepwise", [False, True])
@pytest.mark.parametrize("name", MACHINES)
def test_resume_reaches_released_digest(name, stepwise):
    result = mark1.resume(name, {"training.epochs": 8}, stepwise=stepwise)
    assert (mark1.load(name).seconds, result.state_digest) == MACHINES[name]


@pytest.mark.parametrize("name", ["faults", "rewired"])
def test_resume_interpolates_presentations_of_stored_events(name):
    result = mark1.resume(name, {"training.epochs": 8})
    settings = result.scenario.dump_explicit()
    changes = {key: settings[key] for key in ("training", "timing", "imperfections", "events") if key in settings}
    repeated = mark1.run("scenario.toml", changes).training.curve
    assert result.training.curve.events == repeated.events != []
    np.testing.assert_allclose(result.training.curve.event_presentations, repeated.event_presentations, atol=4)


@pytest.mark.parametrize("name", MACHINES)
def test_resume_through_current_format_reaches_released_digest(name):
    mark1.resume(name, {"training.epochs": 4}).save("migrated")
    assert mark1.resume("migrated", {"training.epochs": 8}).state_digest == MACHINES[name][1]


def test_resume_notes_overlap_of_released_split():
    assert mark1.resume("optics").notes == [
        "This training run was finished already; raise training.epochs to continue."
    ]
    assert "of the 12 test slides are also training slides" in mark1.resume("doubled").notes[0]


def test_score_states_unknown_overlap():
    machine = mark1.load("optics")
    test = mark1.score(machine, mark1.images("pictures.npz", like=machine))
    assert test.qualifier == "overlap with training not fully known"


def test_test_command_recovers_training_slides(cli):
    assert "24 of the 30 test slides are also training slides" in cli("test", "optics", "pictures.npz").out


def test_resume_accepts_backslashes_in_stored_path():
    edit_stimuli("optics/machine.npz", train="..\\pictures.npz")
    assert mark1.resume("optics", {"training.epochs": 8}).state_digest == MACHINES["optics"][1]


def test_resume_on_extended_set_recovers_training_slides():
    original = mark1.resume("optics").slides
    pictures = np.load("pictures.npz")
    np.savez("reordered.npz", images=pictures["images"][::-1], labels=pictures["labels"][::-1])
    result = mark1.resume("optics", {"stimuli.train": "reordered.npz"})
    assert sorted(result.slides.test.hashes) == sorted(original.test.hashes)


def test_resume_refuses_holdout_when_training_slides_are_unknown():
    pictures = dict(np.load("pictures.npz"))
    np.savez("pictures.npz", images=pictures["images"][1:], labels=pictures["labels"][1:])
    with pytest.raises(mark1.InputError, match="no picture is known to be unseen"):
        mark1.resume("optics", {"stimuli.train": "pictures.npz"})
    result = mark1.resume("optics", {"stimuli.train": "pictures.npz", "stimuli.test": "doubled.npz"})
    assert result.test.qualifier.endswith("overlap with training not fully known")
    assert "does not list all its training slides" in result.notes[-1]


@pytest.mark.parametrize(
    ("stored", "expected"),
    [("cyrillic", "АБВГДЕЁЖЗИЙКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯ"), ("ukrainian", "ukrain"), ("A-C, digits", "ABC0123456789")],
)
def test_load_keeps_released_meaning_of_letters(stored, expected):
    edit_stimuli("finished/machine.npz", letters=stored)
    assert mark1.load("finished").origin["scenario"]["stimuli"]["letters"] == list(expected)


def test_run_of_released_scenario_repeats_its_result():
    expected = json.loads(Path("finished/result.json").read_text())
    summary = mark1.run("scenario.toml").summary()
    for key in expected.keys() - {"version", "wall_seconds"}:
        assert summary[key] == expected[key], key
    differences = mark1.board_diff(mark1.read_board("finished/board.graphml"), mark1.load("finished").graph())
    assert not any(differences.values())


@pytest.mark.parametrize("suffix", ["graphml", "graphml.gz", "gexf", "json", "csv", "tsv"])
def test_read_board_opens_released_format(suffix):
    graph = mark1.read_board(f"board.{suffix}")
    assert graph.graph == json.loads(Path("board.json").read_text())["graph"]
    assert mark1.run("scenario.toml", {"wiring.board": f"board.{suffix}"}).state_digest == BOARD_DIGEST


@pytest.mark.parametrize("version", ["0.1.0", "9.0.0"])
def test_sweep_finishes_released_journal(version, monkeypatch):
    monkeypatch.setattr("mark1.sweeps.plan.VERSION", version)
    result = mark1.sweep("scenario.toml", {"wiring.threshold": [1, 2]}, seeds=3, workers=1, out="sweep")
    assert (result.resumed, result.failed) == (3, [])
    assert hashlib.sha256("".join(row["state_digest"] for row in result.rows).encode()).hexdigest() == SWEEP_DIGEST
