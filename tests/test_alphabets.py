"""Named alphabets, and names that must not be taken as letters."""

import unicodedata

import pytest

import mark1
from mark1 import InputError
from mark1.stimuli.alphabets import ALPHABETS, parse_alphabet

# The number of letters, without digraphs, and those beyond A–Z or the Russian alphabet.
EXPECTED_LETTERS = {
    "LATIN": {
        "azerbaijani": (32, "ÇƏĞİÖŞÜ"),
        "croatian": (27, "ČĆĐŠŽ"),
        "czech": (41, "ÁČĎÉĚÍŇÓŘŠŤÚŮÝŽ"),
        "danish": (29, "ÆØÅ"),
        "english": (26, ""),
        "estonian": (27, "ŠŽÕÄÖÜ"),
        "faroese": (29, "ÁÐÍÓÚÝÆØ"),
        "finnish": (29, "ÅÄÖ"),
        "french": (42, "ÀÂÆÇÉÈÊËÎÏÔŒÙÛÜŸ"),
        "german": (30, "ÄÖÜß"),
        "hungarian": (35, "ÁÉÍÓÖŐÚÜŰ"),
        "icelandic": (32, "ÁÐÉÍÓÚÝÞÆÖ"),
        "italian": (21, ""),
        "latvian": (33, "ĀČĒĢĪĶĻŅŠŪŽ"),
        "lithuanian": (32, "ĄČĘĖĮŠŲŪŽ"),
        "norwegian": (29, "ÆØÅ"),
        "polish": (32, "ĄĆĘŁŃÓŚŹŻ"),
        "romanian": (31, "ĂÂÎȘȚ"),
        "slovak": (43, "ÁÄČĎÉÍĹĽŇÓÔŔŠŤÚÝŽ"),
        "slovene": (25, "ČŠŽ"),
        "spanish": (27, "Ñ"),
        "swedish": (29, "ÅÄÖ"),
        "turkish": (29, "ÇĞİÖŞÜ"),
        "vietnamese": (29, "ĂÂĐÊÔƠƯ"),
    },
    "CYRILLIC": {
        "belarusian": (32, "ІЎ"),
        "bulgarian": (30, ""),
        "cyrillic": (37, "ҐЄІЇ"),
        "kazakh": (42, "ӘҒҚҢӨҰҮҺІ"),
        "macedonian": (31, "ЃЅЈЉЊЌЏ"),
        "russian": (33, ""),
        "serbian": (30, "ЂЈЉЊЋЏ"),
        "ukrainian": (33, "ҐЄІЇ"),
    },
}


@pytest.mark.parametrize("script", EXPECTED_LETTERS)
def test_parse_alphabet_gives_letters_of_each_language(script):
    base_letters = parse_alphabet("A-Z А-Я Ё")
    for name, (letter_count, extra_letters) in EXPECTED_LETTERS[script].items():
        letters = parse_alphabet(name)
        assert len(letters) == letter_count, name
        assert "".join(letter for letter in letters if letter not in base_letters) == extra_letters, name
        assert {unicodedata.name(letter).split()[0] for letter in letters} == {script}, name


@pytest.mark.parametrize(
    ("name", "characters", "omitted"),
    [
        ("latin", "A-Z", ""),
        ("digits", "0-9", ""),
        ("greek", "Α-Ω", "\u03a2"),
        ("russian", "А-Е Ё Ж-Я", ""),
        ("armenian", "Ա-Ֆ", ""),
        ("georgian", "ა-ჰ", ""),
        ("hebrew", "א-ת", "ךםןףץ"),
        ("arabic", "ا-غ ف-ي", "ةى"),
    ],
)
def test_parse_alphabet_follows_unicode_order(name, characters, omitted):
    assert list(parse_alphabet(name)) == [letter for letter in parse_alphabet(characters) if letter not in omitted]


def test_letters_draws_every_named_alphabet():
    for name, letters in ALPHABETS.items():
        slides = mark1.letters(name, "dejavu-sans-regular")
        assert slides.classes == tuple(letters), name
        assert not slides.blank.any(), name
        assert slides.find_ambiguous_classes() == [], name


@pytest.mark.parametrize(
    "name", ["ukrainian", "Ukrainian", "UKRAINIAN", "українська", "Украі\u0308нська", ["ukrainian"]]
)
def test_parse_alphabet_accepts_any_case_and_native_name(name):
    assert "".join(parse_alphabet(name)) == "АБВГҐДЕЄЖЗИІЇЙКЛМНОПРСТУФХЦЧШЩЬЮЯ"


def test_parse_alphabet_rejects_names_without_an_alphabet():
    names = """thai Hindi JAPANESE chinese korean tamil swahili wolof lao welsh albanian maltese mongolian devanagari
    glagolitic cherokee hiragana kanji tagalog yiddish klingon ukranian ukraine rusian germn cyrilic grek latn hindy
    japaneese swahilli sundanese luxembourgish russisch polonais польский українською 日本語 한국어 हिन्दी ไทย cymraeg
    serbian-latin greek+digits 'polish' lowercase numbers ukr hebru thia"""
    for name in [*names.split(), "ancient greek", "ukrainian alphabet", "latin and digits", "old norse"]:
        with pytest.raises(InputError, match=r"unknown alphabet .* put spaces between them"):
            parse_alphabet(name)


def test_parse_alphabet_keeps_literal_letters():
    texts = "AEIOU aeiou EX abc ABCDEF abcdefgh xyz XO ÅÄÖ bdpq qwerty HELLO hello MARK PERCEPTRON AaBbCc 0O1lI +-×÷"
    for text in [*texts.split(), "αβγδε", "абвгд", "ІЇЄҐ", "TLHC", "ACGT", "IVXLCDM", "一二三四五六", "QWERTYUIOP"]:
        assert parse_alphabet(text) == tuple(dict.fromkeys(text))
    assert "".join(parse_alphabet("digits abcdef, X-Z äöü")) == "0123456789abcdefXYZäöü"
    assert parse_alphabet("t h a i") == ("t", "h", "a", "i")
    assert parse_alphabet(["CH", "A"]) == ("CH", "A")
