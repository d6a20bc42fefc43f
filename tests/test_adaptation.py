import shutil
from pathlib import Path

import numpy as np
import pytest
from sheet_files import write_sheet

import mark1
from mark1 import InputError

SMALL = {"stimuli.letters": "A-H", "stimuli.writers": 40, "stimuli.test_writers": 30, "training.epochs": 15}


@pytest.fixture(scope="module")
def machine_path(tmp_path_factory):
    return mark1.run("letters", SMALL).save(tmp_path_factory.mktemp("adaptation")) / "machine.npz"


def read_page(machine, text):
    return mark1.read_text(machine, write_sheet("page.png", text, size=56, angle=2)).text


def test_resume_command_learns_writers_own_form_and_keeps_other_classes(cli, machine_path):
    content = machine_path.read_bytes()
    write_sheet("sheet.png", "AИC", "ABC")  # this writer's B
    write_sheet("other.png", "CИИA", "CBBA", size=60, angle=3)
    settings = "--set=stimuli.train=sheet.png", "--set=stimuli.test=other.png"
    summary = cli("resume", machine_path, *settings, "--out", "mine", "--no-report", "--json").json
    scores = summary["adaptation"]
    assert (scores["sheet_test"]["before"], scores["sheet_test"]["after"]) == (0.5, 1)
    assert summary["test"]["count"] == 4
    assert scores["sheet"]["qualifier"] == "all seen in training"
    original_score = mark1.resume(machine_path).test
    assert scores["original_test"]["before"] == original_score.accuracy
    assert scores["original_test"]["after"] > original_score.accuracy - 0.05
    assert read_page(mark1.load("mine"), "FИDGEH") == "FBDGEH"
    assert machine_path.read_bytes() == content


def test_resume_adds_classes_from_two_sheets_that_are_then_deleted(machine_path):
    first = mark1.resume(machine_path, {"stimuli.train": write_sheet("first/sheet.png", "7 7")})
    assert first.adaptation["sheet"].before == 0
    directory = first.save()
    shutil.rmtree("first")
    second = mark1.resume(directory, {"stimuli.train": write_sheet("second/sheet.png", "XA")}).save()
    shutil.rmtree("second")
    machine = mark1.resume(second, {"training.epochs": 16}).machine
    assert machine.code.classes == (*"ABCDEFGH", "7", "X")
    assert machine.code.to_strings().items() > mark1.load(machine_path).code.to_strings().items()
    assert read_page(machine, "BAD7XE") == "BAD7XE"


def test_resume_continues_unfinished_adaptation(machine_path):
    changes = {"stimuli.train": write_sheet("sheet.png", "AX"), "training.epochs": 2}
    directory = mark1.resume(machine_path, changes | {"training.epochs": 1}).save()
    expected = mark1.resume(machine_path, changes)
    assert mark1.resume(directory, {"training.epochs": 2}).state_digest == expected.state_digest


def test_resume_replaces_label_of_corrected_sheet(machine_path):
    changes = {"stimuli.train": "sheet.png", "training.epochs": 1}
    write_sheet("sheet.png", "ABCD", "ABGD")
    directory = mark1.resume(machine_path, changes).save()
    write_sheet("sheet.png", "ABCD")
    drawings = mark1.resume(directory, changes).machine.training_state.drawings
    assert [drawing.label for drawing in drawings] == list("ABCD")


def test_resume_adapts_machine_whose_own_sheet_is_deleted():
    directory = mark1.run("images", {"stimuli.train": write_sheet("own.png", "HOME"), "training.epochs": 5}).save()
    Path("own.png").unlink()
    machine = mark1.resume(directory, {"stimuli.train": write_sheet("sheet.png", "TAX")}).machine
    assert read_page(machine, "METHOX") == "METHOX"


def test_resume_rehearses_generated_letters_for_machine_without_scenario():
    machine = mark1.Machine(mark1.random_board("contrast"))
    mark1.train(machine, mark1.handprint("HOE", writers=20))
    mark1.save(machine, "machine.npz")
    result = mark1.resume("machine.npz", {"stimuli.train": write_sheet("sheet.png", "XE")})
    assert any(note.startswith("Generated letters replace") for note in result.notes)
    assert read_page(result.machine, "HOXE") == "HOXE"


def test_resume_rejects_sheet_if_classes_cannot_be_rehearsed():
    machine = mark1.Machine(mark1.random_board())
    mark1.train(machine, mark1.shapes())
    mark1.save(machine, "machine.npz")
    with pytest.raises(InputError, match="would erase its classes"):
        mark1.resume("machine.npz", {"stimuli.train": write_sheet("sheet.png", "XE")})


def test_resume_rejects_new_class_if_code_is_full():
    directory = mark1.run("letters", SMALL | {"stimuli.letters": "AB", "machine.r_units": 1}).save()
    with pytest.raises(InputError, match="every word of the lamps is taken, so 'X' cannot be added"):
        mark1.resume(directory, {"stimuli.train": write_sheet("sheet.png", "AX")})


@pytest.mark.filterwarnings("ignore:.*does not resemble")
@pytest.mark.parametrize(
    ("changes", "expected_phrase"),
    [
        ({"stimuli.train": "lower.png"}, "the other case"),
        ({"stimuli.train": "set.npz"}, "takes only sheets"),
        ({"stimuli.train": "sheet.png", "stimuli.test": "unknown.png"}, "stimuli.test: .* never trained on 'X'"),
        ({"stimuli.train": "sheet.png", "stimuli.stroke": 2}, "built into the machine"),
    ],
)
def test_resume_rejects_invalid_adaptation(machine_path, changes, expected_phrase):
    write_sheet("sheet.png", "BEAD")
    write_sheet("lower.png", "BEAD", "bead")
    write_sheet("unknown.png", "AXE")
    np.savez("set.npz", images=mark1.letters("AB").pictures[:2], labels=["A", "B"])
    with pytest.raises(InputError, match=expected_phrase):
        mark1.resume(machine_path, changes)
