import re
import shutil
import tempfile
from pathlib import Path

import pytest
from PIL import Image, ImageDraw
from sheet_files import write_sheet

import mark1
from mark1 import InputError
from mark1._utils.errors import InputWarning
from mark1.sweeps.inputs import InputFile

TEXT = "BÄR HOME\nWAKE UP"
LABELS = list("BÄRHOMEWAKEUP")


def get_diagnostic_path(error):
    return Path(re.search(r"drawn in (.*)$", str(error.value))[1])


@pytest.mark.parametrize(
    "transcription",
    [
        TEXT,
        "\ufeffBÄR HOME\r\nWAKE UP\r\n",
        "\n\n  BÄR   HOME \n \t\nWAKE\u00a0UP\n\n",
        "BÄRHOME\rW A K E U P",
        "BA\u0308R HOME\nWAKE\u200b UP",
        "“BÄR”, HOME.\n---\nWAKE-UP!",
    ],
    ids=["clean", "windows", "blank lines", "other spaces", "decomposed", "punctuation"],
)
def test_images_labels_sheet_from_typed_transcription(transcription):
    expected = mark1.images(write_sheet("clean.png", TEXT))
    slides = mark1.images(write_sheet("sheet.png", TEXT, transcription))
    assert slides.labels.tolist() == LABELS
    assert slides.compute_digest() == expected.compute_digest()


@pytest.mark.parametrize("transcription", ["BÄR, HOME.\nWAKE UP!", "BÄR HOME\nWAKE UP!"])
def test_images_omits_punctuation_on_page(transcription):
    assert mark1.images(write_sheet("sheet.png", "BÄR, HOME.\nWAKE UP!", transcription)).labels.tolist() == LABELS


def test_images_reverses_right_to_left_transcription():
    assert mark1.images(write_sheet("sheet.png", "12 םשא", "אשם 12")).labels.tolist() == list("12םשא")


@pytest.mark.parametrize("path", ["set/a.JPG", "set/a.GT.TXT", "set", "set.zip"])
def test_images_opens_sheet_by_any_path(path):
    write_sheet("set/a.JPG", TEXT)
    Path("set/a.gt.txt").rename("set/a.GT.TXT")
    shutil.make_archive("set", "zip", ".", "set")
    assert mark1.images(path).labels.tolist() == LABELS


def test_images_selects_split_of_sheet_directory():
    for path, text in {"set/train/a.png": "HOME", "set/train/more/b.png": "WAKE", "set/test/a.png": "MAKE"}.items():
        write_sheet(path, text)
    assert "".join(mark1.images("set").labels) == "HOMEWAKE"
    assert "".join(mark1.images("set", split="test").labels) == "MAKE"


@pytest.mark.parametrize(
    ("transcription", "expected_phrase"),
    [
        ("BÄR HOME\n\nWAKE P", "line 3 of sheet.gt.txt ('WAKE P') has 5 characters, but 6 were found"),
        ("BÄR HOMME\nWAKE UP", "line 1 of sheet.gt.txt ('BÄR HOMME') has 8 characters, but 7 were found"),
        ("BÄR HOME\nWWAKE UP", "has 7 characters, but 6 were found"),
        ("ÄR HOMES\nWAKE UP", "has 7 characters and 7 were found on the page, but they do not correspond"),
        ("BÄR HOME", "2 lines of writing, but sheet.gt.txt has 1; line 2 of the page is not transcribed"),
        ("WAKE UP", "the first difference is that line 1 of sheet.gt.txt"),
        (f"{TEXT}\nNOW", "2 lines of writing, but sheet.gt.txt has 3; line 3 of sheet.gt.txt is not on the page"),
    ],
)
def test_images_rejects_transcription_that_would_shift_labels(transcription, expected_phrase):
    with pytest.raises(InputError, match=re.escape(expected_phrase)) as error:
        mark1.images(write_sheet("sheet.png", TEXT, transcription))
    assert Image.open(get_diagnostic_path(error)).mode == "RGB"


def test_images_warns_of_swapped_lines():
    with pytest.warns(InputWarning, match="does not resemble line 1, 2"):
        mark1.images(write_sheet("sheet.png", "HOME\nCULT", "CULT\nHOME"))


def test_images_warns_of_mistyped_character():
    with pytest.warns(InputWarning, match="typing errors: 'O' in line 3 resembles 'E'$"):
        mark1.images(write_sheet("sheet.png", "HOME\nWAKE", "HOME\n\nWAKO"))


@pytest.mark.parametrize("name", ["sheet.txt", "sheet.gt.txt.txt", "sheet.png.gt.txt"])
def test_images_names_misnamed_transcription(name):
    path = write_sheet("sheet.png", "HOME")
    Path("sheet.gt.txt").rename(name)
    with pytest.raises(InputError, match=f"if {name} is one, rename it to sheet.gt.txt"):
        mark1.images(path)


def test_images_cuts_touching_letters():
    slides = mark1.images(write_sheet("sheet.png", "OXEN TAKE", tracking=-5))
    expected = mark1.images(write_sheet("apart.png", "OXEN TAKE"))
    nearest_indices = (slides.pictures[:, None] != expected.pictures).sum(axis=(2, 3)).argmin(axis=1)
    assert "".join(expected.labels[nearest_indices]) == "".join(slides.labels) == "OXENTAKE"


def test_images_merges_separate_strokes():
    image = Image.open(write_sheet("sheet.png", "   EAT", "K EAT", size=60))
    draw = ImageDraw.Draw(image)
    draw.line([(70, 72), (70, 116)], 30, 5)
    draw.line([(108, 72), (82, 94), (108, 116)], 30, 5)
    image.save("sheet.png")
    slides = mark1.images("sheet.png")
    assert slides.labels.tolist() == list("KEAT")
    assert slides.pictures[0].any(axis=0).sum() > 10  # wider than the stem alone


def test_diagnostic_picture_keeps_existing_files_and_is_not_a_sheet():
    write_sheet("set/sheet.png", "HOME", "HOM")
    Path("set/sheet.found.png").write_text("mine")
    for _ in range(2):
        with pytest.raises(InputError) as error:
            mark1.images("set")
        assert get_diagnostic_path(error) == Path("set/sheet.found-2.png")
    assert Path("set/sheet.found.png").read_text() == "mine"
    Path("set/sheet.gt.txt").write_text("HOME")
    assert len(mark1.images("set")) == 4


def test_diagnostic_picture_falls_back_to_temporary_directory(monkeypatch, tmp_path):
    write_sheet("set/sheet.png", "HOME", "HOM")
    open_path = Path.open

    def open_read_only(path, mode="r", *arguments, **keywords):  # permissions do not bind the superuser
        if path.parent.name == "set" and "r" not in mode:
            raise PermissionError
        return open_path(path, mode, *arguments, **keywords)

    monkeypatch.setattr(Path, "open", open_read_only)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(InputError) as error:
        mark1.images("set/sheet.png")
    assert get_diagnostic_path(error).parent.name.startswith("mark1-")
    assert get_diagnostic_path(error).is_file()


@pytest.mark.parametrize(
    ("transcription", "expected_phrase"),
    [("HOME".encode("utf-16"), "save it as UTF-8"), (" \n", "is empty"), ("{\\rtf1 HOME}", "rich text")],
)
def test_images_rejects_unreadable_transcription(transcription, expected_phrase):
    with pytest.raises(InputError, match=f"sheet.gt.txt: .*{expected_phrase}"):
        mark1.images(write_sheet("sheet.png", "HOME", transcription))


@pytest.mark.parametrize(
    ("removed_name", "path", "expected_phrase"),
    [
        ("b.gt.txt", "set/b.png", "one line for each line of writing, into b.gt.txt"),
        ("b.gt.txt", "set", "b.png has no transcription"),
        ("b.png", "set/b.gt.txt", "b.gt.txt has no image"),
        ("b.png", "set/b.png", "No such file"),
    ],
)
def test_images_rejects_incomplete_sheet(removed_name, path, expected_phrase):
    for name in "ab":
        write_sheet(f"set/{name}.png", "HOME")
    Path("set", removed_name).unlink()
    with pytest.raises(InputError, match=expected_phrase):
        mark1.images(path)


def test_preview_command_shows_characters_of_sheet(cli):
    assert [row["label"] for row in cli("preview", write_sheet("a.png", "HOME"), "--json").json] == list("HOME")


@pytest.mark.parametrize("path", ["set", "set/a.png", "set/a.gt.txt"])
def test_sweep_input_includes_image_and_transcription(path):
    write_sheet("set/a.png", "HOME")
    assert {file.name for file in InputFile.from_path(Path(path)).entries.values() if file} == {"a.png", "a.gt.txt"}


def test_run_on_single_samples_reads_another_page(cli):
    write_sheet("sheet.jpg", "ABCDEFGHI\nJKLMNOPQR\nSTUVWXYZ")
    result = mark1.run("images", {"stimuli.train": "sheet.jpg"})
    assert len(result.slides.originals) == 26
    assert "distorted copies of training slides" in result.test.qualifier
    assert "may overstate" in result.notes[-1]
    page = write_sheet("page.jpg", "QUICK BROWN\nFOX JUMPS", size=60, tracking=4, angle=2)
    directory = result.save()
    assert cli("read", directory, page, "--json").json[0]["text"].endswith("\nFOX JUMPS")
    assert cli("test", directory, page, "--json").json["accuracy"] > 0.9


def test_run_holds_out_characters_of_large_sheet():
    for index in range(5):
        write_sheet(f"set/{index}.png", "RAKES", size=40 + 7 * index, angle=index)
    result = mark1.run("images", {"stimuli.train": "set", "training.epochs": 1})
    assert (len(result.slides.originals), result.test.count, result.test.qualifier) == (20, 5, "")


def test_resume_continues_run_after_its_sheet_is_deleted():
    changes = {"stimuli.train": write_sheet("sheet.png", "HOME"), "training.epochs": 2}
    expected = mark1.run("images", changes)
    directory = mark1.run("images", changes | {"training.epochs": 1}).save()
    Path("sheet.png").unlink()
    assert mark1.resume(directory, {"training.epochs": 2}).state_digest == expected.state_digest
