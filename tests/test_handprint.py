"""Generated writers, and the scenarios that learn from them."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from sheet_files import write_sheet

import mark1
from mark1 import InputError
from mark1.board.graph import from_graph

FEW_WRITERS = {"stimuli.letters": "A-F", "stimuli.writers": 30, "stimuli.test_writers": 10, "training.epochs": 2}
# Drawn apart from the generator's skeletons, on a grid of 100.
TRAJECTORIES = {
    "A": [[(12, 90), (44, 8), (80, 93)], [(20, 62), (76, 55)]],
    "E": [[(25, 10), (20, 90), (75, 88)], [(24, 12), (78, 8)], [(22, 50), (64, 47)]],
    "K": [[(22, 8), (25, 92)], [(70, 12), (27, 55), (78, 90)]],
    "N": [[(15, 90), (22, 12), (72, 88), (80, 6)]],
    "T": [[(10, 16), (90, 9)], [(52, 14), (47, 92)]],
    "W": [[(5, 15), (27, 88), (50, 40), (70, 90), (95, 10)]],
    "Y": [[(18, 10), (48, 50)], [(80, 8), (35, 93)]],
}


@pytest.fixture(scope="module")
def results():
    return {name: mark1.run(name) for name in ("letters", "handprint")}


def draw_trajectory(strokes, pen_width):
    image = Image.new("L", (100, 100), 255)
    for stroke in strokes:
        ImageDraw.Draw(image).line(stroke, fill=0, width=pen_width)
    return image


@pytest.mark.parametrize(("name", "minimum"), [("letters", 0.88), ("handprint", 0.97)])
def test_scenario_reads_unseen_writers(results, name, minimum):
    result = results[name]
    assert 26 * 199 < result.test.count <= 26 * 200
    assert result.test.accuracy > minimum
    assert not result.test.qualifier
    assert (result.machine.board.a_units, result.machine.board.r_units) == (512, 8)


def test_letters_scenario_reads_unseen_faces(results):
    assert results["letters"].unseen_faces.accuracy > 0.95


@pytest.mark.parametrize("name", ["letters", "handprint"])
@pytest.mark.parametrize("pen_width", [2, 9])
def test_scenario_reads_pen_drawings(results, name, pen_width):
    machine = results[name].machine
    pictures = [draw_trajectory(strokes, pen_width) for strokes in TRAJECTORIES.values()]
    assert machine.read(mark1.images(pictures, like=machine)).labels.tolist() == list(TRAJECTORIES)


def test_handprint_scenario_reads_example_page(results):
    text = mark1.read_text(results["handprint"].machine, Path(__file__).parents[1] / "docs" / "note.jpg").text
    assert text == "BACK AT FIVE\nTHE KEY IS UNDER\nTHE PERCEPTRON"


def test_handprint_board_is_within_cabinet_limits():
    board = from_graph(mark1.read_board("handprint-fitted"))
    assert np.diff(board.starts).max() <= 20
    assert board.outlet_use.max() <= 40


def test_handprint_slides_are_pinned():
    """Stored scenarios rebuild their slides, so the generator must not change."""
    expected = "30c5d6cf351fe02d22bc8db78ea149ea03a72dfca2b3a1d6c4e05102ae33fbe7"
    assert mark1.handprint("latin digits greek cyrillic ÄÇ", 20).compute_digest() == expected


@given(st.integers(0, 2**32), st.floats(0, 3), st.integers(1, 4))
def test_handprint_slide_depends_only_on_seed_writer_and_letter(seed, sloppiness, writer_count):
    few = mark1.handprint("R", writer_count, sloppiness=sloppiness, seed=seed, faces="stix-bold")
    many = mark1.handprint("IR", 5, sloppiness=sloppiness, seed=seed, faces="stix-bold")
    assert np.array_equal(few.pictures, many.pictures[1::2][:writer_count])
    assert not many.blank.any()


def test_handprint_seed_selects_other_writers():
    first, second = (mark1.handprint("GRS", 20, seed=seed) for seed in (1, 2))
    assert len({*first.hashes, *second.hashes}) == 120


def test_handprint_sloppiness_lowers_accuracy(results):
    machine = results["letters"].machine
    neat, sloppy = (
        mark1.score(machine, mark1.handprint(writers=20, sloppiness=s, seed=9, like=machine)) for s in (0, 3)
    )
    assert neat.accuracy > 0.95
    assert sloppy.accuracy < 0.8


@pytest.mark.parametrize("alphabet", ["Α-Ω", "ukrainian", "digits", "AÄÅOÖ", "hebrew", "a-h"])
def test_letters_scenario_learns_other_alphabet(alphabet):
    changes = {"stimuli.letters": alphabet, "stimuli.writers": 150, "stimuli.test_writers": 20}
    result = mark1.run("letters", changes | {"stimuli.unseen_faces": [], "timing.pulse": "10ms"})
    assert result.test.accuracy > 0.7


def test_handprint_traces_glyph_without_skeleton(results):
    """The Roman numerals have no skeletons, and look like the capitals."""
    machine = results["handprint"].machine
    slides = mark1.handprint("Ⅴ Ⅹ Ⅼ Ⅽ Ⅾ Ⅿ", 10, sloppiness=0.5, like=machine)
    assert np.mean(machine.read(slides).labels == list("VXLCDM") * 10) > 0.9


@pytest.mark.parametrize(
    "change", [{"stimuli.sloppiness": 2}, {"stimuli.writers": 31}, {"stimuli.frame": "ink"}, {"seed": 2}]
)
def test_scenario_key_changes_training_slides(change):
    first, second = (mark1.run("letters", FEW_WRITERS | changes).slides for changes in ({}, change))
    assert first.train.compute_digest() != second.train.compute_digest()
    assert len(first.test) == 60


def test_resume_rebuilds_writers():
    directory = mark1.run("letters", FEW_WRITERS, seed=3).save()
    expected = mark1.run("letters", FEW_WRITERS | {"training.epochs": 4}, seed=3)
    assert mark1.resume(directory, {"training.epochs": 4}).state_digest == expected.state_digest


def test_sweep_draws_writers_for_each_seed():
    rows = mark1.sweep("letters", changes=FEW_WRITERS, seeds=2, workers=1).rows
    assert [row["accuracy"] for row in rows] == [
        mark1.run("letters", FEW_WRITERS, seed=s).test.accuracy for s in (1, 2)
    ]


def test_run_command_titles_score_of_unseen_writers(cli):
    settings = [argument for key, value in FEW_WRITERS.items() for argument in ("--set", f"{key}={value}")]
    output = cli("run", "letters", *settings, "--no-report").out
    assert "Unseen writers" in output
    assert "Unseen faces" in output


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"stimuli.test": "sheet.png", "stimuli.test_writers": 2}, "remove `test_writers` or `test`"),
        ({"stimuli.letters": "Z-A"}, "ascending Unicode order, got 'Z-A'"),
        ({"stimuli.sloppiness": 4}, "sloppiness"),
        ({"stimuli.writers": 10**9}, "stimuli.writers: a set must have at most"),
        ({"stimuli.writers": 300_000}, "stimuli.writers: a set must have at most"),
    ],
)
def test_scenario_rejects_invalid_writer_settings(changes, message):
    with pytest.raises(InputError, match=message):
        mark1.run("letters", changes)


def test_run_sloppiness_needs_writers_unless_they_are_disabled():
    with pytest.raises(InputError, match="'sloppiness' applies only with `writers`"):
        mark1.run("letters-printed", {"stimuli.sloppiness": 2})
    changes = {"stimuli.letters": "EX", "stimuli.writers": 0, "stimuli.sloppiness": 2}
    assert list(mark1.run("letters", changes).scores_by_title) == ["Test", "Unseen faces"]


def test_run_letters_omits_unseen_faces_that_lack_letters():
    result = mark1.run("letters", {"stimuli.letters": "Ա-Գ", "stimuli.writers": 20, "stimuli.test_writers": 5})
    assert result.unseen_faces is None
    assert any("not scored: stix-regular" in note for note in result.notes)


def test_run_and_resume_test_letters_on_sheet():
    changes = {"stimuli.letters": "HOT", "stimuli.writers": 50}
    test_change = {"stimuli.test": write_sheet("sheet.png", "HOT TOOTH")}
    generated = mark1.run("letters", changes)
    for result in (mark1.run("letters", changes | test_change), mark1.resume(generated.save(), test_change)):
        assert (result.scores_by_title["Test"].count, result.test.accuracy) == (8, 1)
        assert result.training.presentations == generated.training.presentations
    with pytest.raises(InputError, match=r"stimuli\.test: other\.png: .* never trained on 'A'"):
        mark1.run("letters", changes | {"stimuli.test": write_sheet("other.png", "HAT")})


def test_handprint_whole_frame_centres_letters():
    whole, framed = (mark1.handprint("OX", 5, frame=frame) for frame in ("whole", "ink"))
    assert whole.hashes.tolist() == framed.hashes.tolist()
