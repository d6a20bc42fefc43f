"""Slides of letters, and the fonts that they are drawn in."""

import shutil
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import mark1
from mark1 import InputError


@pytest.mark.parametrize(
    ("alphabet", "class_count", "font_count"), [("latin", 26, 22), ("Greek", 24, 16), ("cyrillic", 37, 16)]
)
def test_letters_draws_distinct_slides_in_every_font(alphabet, class_count, font_count):
    slides = mark1.letters(alphabet)
    assert len(slides.classes) == class_count
    assert len(slides) == class_count * font_count
    assert slides.pictures.sum(axis=(1, 2)).min() > 15
    assert not slides.find_ambiguous_classes()


def test_letters_expands_ranges():
    assert mark1.letters("a-d, 7", "stix-bold").classes == ("a", "b", "c", "d", "7")


@pytest.mark.parametrize(
    ("alphabet", "expected"),
    [("Π-Τ", "ΠΡΣΤ"), ("A-C0-2", "ABC012"), ("А–Г", "АБВГ"), ("A-CÄÖ", "ABCÄÖ"), ("0-2+-", "012+-")],
)
def test_letters_expands_ranges_of_any_script(alphabet, expected):
    assert mark1.letters(alphabet, "stix-bold").classes == tuple(expected)


@pytest.mark.parametrize(
    ("name", "bundled_name"),
    [("STIXGeneral", "stix"), ("stixgeneral bold italic", "stix-bold-italic"), ("STIXGeneral-Regular", "stix-regular")],
)
def test_letters_finds_installed_font_by_name(monkeypatch, name, bundled_name):
    Path("damaged.ttf").write_text("not a font")
    paths = [Path("damaged.ttf"), *Path(matplotlib.get_data_path(), "fonts", "ttf").glob("STIX*.ttf")]
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", lambda: list(map(str, paths)))
    assert sorted(mark1.letters("AG", name).hashes) == sorted(mark1.letters("AG", bundled_name).hashes)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("AЖ", "cm-regular"), r"cm-regular has no glyph for 'Ж' \(U\+0416\)"),
        (("A字",), "no bundled font has '字'"),
        (("A-Ω",), "one script, got LATIN CAPITAL LETTER A and GREEK"),
        (("greak",), "did you mean 'greek'"),
        (("",), "at least one letter, got ''"),
        (("AB", "stix-blod"), "did you mean 'stix-bold'"),
        (("AB", "missing.ttf"), "missing.ttf"),
        (("AB", []), "faces must name at least one font"),
    ],
)
def test_letters_rejects_invalid_alphabet_or_font(arguments, message):
    with pytest.raises(InputError, match=message):
        mark1.letters(*arguments)


def test_run_notes_letters_with_identical_glyphs():
    result = mark1.run("alphabet-1960", {"stimuli.letters": "AΑB", "training.epochs": 2})
    assert "A = Α (U+0391)" in result.notes[0]


def test_run_resolves_font_file_relative_to_scenario():
    Path("project").mkdir()
    shutil.copy(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSerif.ttf"), "project/Custom.TTF")
    Path("project/custom.toml").write_text('[stimuli]\nletters = "AB"\nfaces = ["Custom.TTF"]')
    slides = mark1.run("project/custom.toml").slides.train
    assert np.array_equal(slides.pictures, mark1.letters("AB", "dejavu-serif-regular").pictures)
