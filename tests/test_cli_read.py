"""`mark1 read` on pages, and the annotated page."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import mark1
from mark1.io.pages.annotation import Annotation, draw_annotations
from mark1.stimuli.fonts import find_fonts

FACE = "dejavu-sans-bold"
TEXT = "HOT TO\nOH"
BOX_COLORS = {(11, 99, 182), (245, 155, 0)}


def draw_page(text, size=(420, 220)):
    page = Image.new("L", size, 235)
    font = ImageFont.truetype(find_fonts([FACE])[0].path, 60)
    ImageDraw.Draw(page).multiline_text((40, 30), text, 20, font, spacing=30)
    return page


@pytest.fixture(scope="module")
def machine(board):
    machine = mark1.Machine(board)
    mark1.train(machine, mark1.distort(mark1.letters("HOT", FACE), copies=60, shift=1, scale=0.1, rotation=4))
    return machine


@pytest.fixture(autouse=True)
def _write_inputs(machine, _chdir_to_tmp_path):
    mark1.save(machine, "machine.npz")
    draw_page(TEXT).save("page.png")
    draw_page("T", (130, 130)).save("letter.png")
    draw_page("").save("blank.png")


def test_read_json_has_text_and_characters(cli):
    page, letter, blank = cli("read", "machine.npz", "page.png", "letter.png", "blank.png", "--json").json
    rows = [(row["text"], row["label"], row["blank"]) for row in (page, letter, blank)]
    assert rows == [(TEXT, None, False), ("T", "T", False), ("", None, True)]
    assert (page["lamps"], page["meters"], blank["characters"]) == (None, None, [])
    positions = [(character["line_index"], character["word_index"]) for character in page["characters"]]
    assert positions == [(0, 0)] * 3 + [(0, 1)] * 2 + [(1, 0)] * 2
    (character,) = letter["characters"]
    assert character["box"] == pytest.approx(draw_page("T").point(lambda level: level < 128).getbbox(), abs=2)
    assert character["runner_up"] in ("H", "O")
    assert 0 <= character["doubt"] < 0.8


def test_read_prints_only_text_for_pages(cli):
    assert cli("read", "machine.npz", "page.png").out == "HOT TO\nOH\n"
    assert cli("read", "machine.npz", "blank.png", "--text").out == ""
    output = cli("read", "machine.npz", "page.png", "blank.png", "letter.png", "--text").out
    assert output == "page.png: HOT TO\npage.png: OH\nletter.png: T\n"


@pytest.mark.parametrize("file", ["letter.png", "blank.png"])
def test_read_gives_clean_letter_the_meters_of_whole_picture(cli, machine, file):
    (row,) = cli("read", "machine.npz", file, "--json").json
    assert row["meters"] == machine.read(mark1.images([file], like=machine)).meters[0].tolist()
    assert cli("read", "machine.npz", file).out == cli("read", "machine.npz", file, "--no-text").out


def test_read_segments_for_machine_trained_on_pictures_only_with_text_option(cli):
    for letter in "HOT":
        Path("scans", letter).mkdir(parents=True)
        draw_page(letter, (130, 130)).save(f"scans/{letter}/1.png")
    settings = {"train": "scans", "test": "scans", "copies": 40, "shift": 1, "scale": 0.1}
    machine = mark1.run("images", {f"stimuli.{key}": value for key, value in settings.items()}).machine
    mark1.save(machine, "scans.npz")
    (row,) = cli("read", "scans.npz", "page.png", "--json").json
    assert (row["text"], row["characters"], len(row["meters"])) == (row["label"], None, 8)
    assert cli("read", "scans.npz", "page.png", "--text").out == f"{TEXT}\n"


def test_read_gives_batch_the_rows_of_its_images_in_order(cli):
    files = ["page.png", "letter.png", "blank.png"]
    rows = cli("read", "machine.npz", *files, "--json").json
    assert cli("read", "machine.npz", *files * 3, "--json").json == rows * 3
    cli("read", "machine.npz", *files * 3, "missing.png").assert_rejected("1 of 10", "missing.png: No such file")


def test_read_names_every_unreadable_file(cli):
    Path("cut.png").write_bytes(Path("page.png").read_bytes()[:200])
    result = cli("read", "machine.npz", "page.png", "cut.png", "letter.png", "missing.png")
    result.assert_rejected("2 of 4", "cut.png: the image is truncated", "missing.png: No such file")


def test_annotate_writes_what_python_draws_and_keeps_stdout_clean(cli, machine):
    assert cli("read", "machine.npz", "page.png", "--annotate", "read.png").out == f"{TEXT}\n"
    reading = mark1.read_text(machine, "page.png")
    pixels = np.asarray(Image.open("read.png"))
    assert np.array_equal(pixels, reading.annotate())
    assert np.array_equal(pixels, Image.open(io.BytesIO(reading._repr_png_())))
    assert BOX_COLORS & set(map(tuple, pixels.reshape(-1, 3).tolist()))


def test_annotate_gives_each_image_its_own_file_in_directory(cli):
    draw_page("OH").save("page.jpg")
    command = "read", "machine.npz", "page.png", "page.jpg", "blank.png", "--annotate", "read"
    assert cli(*command).code == 0
    names = {path.name for path in Path("read").iterdir()}
    assert names == {"page.annotated.png", "page.annotated-2.png", "blank.annotated.png"}
    cli(*command).assert_rejected("page.annotated.png: exists already")
    assert cli(*command, "--force").code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--annotate", "letter.png"], "exists already"),
        (["--annotate", "./page.png", "--force"], "must not replace an image that is read"),
        (["letter.png", "--annotate", "read.png"], "must name a directory for 2 images"),
        (["--annotate", "read.svg"], "got '.svg'"),
        (["--annotate", "missing/read.png"], "not a writable directory"),
        (["--annotate", "letter.png/", "--force"], "is not a directory"),
        (["--annotate", "read.png", "--no-text"], "give one of them"),
        (["--force"], "--annotate"),
    ],
)
def test_annotate_rejects_destination_and_changes_no_file(cli, arguments, message):
    contents = {path: path.read_bytes() for path in Path().iterdir()}
    cli("read", "machine.npz", "page.png", *arguments).assert_rejected(message)
    assert {path: path.read_bytes() for path in Path().iterdir()} == contents


@pytest.mark.parametrize("side", [8, 800])
def test_draw_annotations_shows_caption_and_doubt_at_any_size(side):
    def draw_pixels(caption, doubt):
        annotation = Annotation((0, 0, side // 2, side // 2), caption, doubt)
        return np.asarray(draw_annotations(np.full((side, side), 255, np.uint8), 1, [annotation]).image)

    def count_changed_pixels(caption, doubt):
        return (draw_pixels(caption, doubt) != draw_pixels("Ж", 0)).any(axis=2).sum()

    assert count_changed_pixels("Ω", 0) > 100
    assert count_changed_pixels("Ж", 1) == pytest.approx(2 * count_changed_pixels("Ж", 0.5), rel=0.05)
    assert count_changed_pixels("Ж", 1) > 100
