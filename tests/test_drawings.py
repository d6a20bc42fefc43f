"""Classification of lines as labels or rows in text drawings."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mark1 import InputError
from mark1.io.pictures.loading import open_pictures

T = "###\n.#.\n.#.\n"
L = "#..\n#..\n###\n"
HASH = ".#.#.\n#####\n.#.#.\n#####\n.#.#.\n"
DOT = "...\n...\n.#.\n"


def count_ink_by_drawing(text, path=Path("set.txt")):
    """Each drawing's label and number of ink cells."""
    path.write_text(text, "utf-8")
    dataset = open_pictures(path)
    return list(zip(dataset.labels, (dataset.images // 255).sum(axis=(1, 2)).tolist(), strict=True))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"T\n{T}\nL\n{L}\n#\n{HASH}\n.\n{DOT}", [("T", 5), ("L", 5), ("#", 16), (".", 1)]),
        (f"#\n{HASH}\n{HASH}\n#\n{HASH}\nT\n{T}", [("#", 16), ("#", 16), ("#", 16), ("T", 5)]),
        (f".\n{DOT}\n#\n#.#\n###\n#.#\n", [(".", 1), ("#", 7)]),
        ("T\n  ###\n  .#.\n\n#\n  .#.#\n  ####\n  #.#.\n", [("T", 4), ("#", 8)]),
        (f"1.\n{T}\nC#\n{L}\nNo. 2\n{T}", [("1.", 5), ("C#", 5), ("No. 2", 5)]),
        (f"e\u0301\n{T}\n\ufeffé\u200b\n{L}", [("é", 5), ("é", 5)]),
    ],
)
def test_read_drawings_recognises_labels(text, expected):
    assert count_ink_by_drawing(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("L\n#\n#\n###\n\n#\n#\n##\n", [("L", 5), ("L", 4)]),
        ("b\n#\n###\n###\n\n#\n##\n##\n", [("b", 7), ("b", 5)]),
        (f"A\n{T}\n  #\n # #\n#####\n", [("A", 5), ("A", 8)]),
        (f"1\n{T}2\n{L}3\n{HASH}-\n###\n", [("1", 5), ("2", 5), ("3", 16), ("-", 3)]),
        (f"T\n{T}1\n{L}\nL\n{L}", [("T", 5), ("1", 5), ("L", 5)]),
    ],
)
def test_read_drawings_keeps_ragged_rows_and_attached_labels(text, expected):
    assert count_ink_by_drawing(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"T\n###\n.#.\n1\n.#.\n\nL\n{L}", "line 4: '1' interrupts the drawing that starts on line 2"),
        (f"T\n###\n.#.\n1\n.#.\nL\n{L}", "line 4: '1' interrupts"),
        ("T\n###\n.#.\nx\n.#.\n", "line 4: 'x' interrupts"),
        (f"T\n###\n010\n.#.\n\nL\n{L}", "line 3: '010' interrupts"),
        (f"T\n{T}1\n\n{T}\nL\n{L}", "line 5: '1' interrupts"),
        (f"T\n1\n{T}", r"line 1: 'T' has no drawing under it \(line 2, '1'"),
        (f"T\n{T}\n#\n\n{HASH}", "line 6: '#' could be a label or a row"),
        (f"T\n{T}#\n{HASH}", "line 5: '#' could be a label or a row"),
        (f"T\n{T}\n#\n # #\n#####\n # #\n", "line 6: '#' could be a label or a row"),
        (f"T\n{T}\n...\n{HASH}", r"line 6: '\.\.\.' could be a label or a row"),
        (f"L\n{L}\n#\n#..\n###\n", "line 6: '#' could be a label or a row"),
    ],
)
def test_read_drawings_names_an_ambiguous_line(text, message):
    with pytest.raises(InputError, match=f"set.txt: {message}"):
        count_ink_by_drawing(text)


ROWS = st.lists(st.text("#.", min_size=3, max_size=3), min_size=3, max_size=3).map(lambda rows: ["#..", *rows])


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["#", ".", "1", "T", "C#"]), ROWS), min_size=1, max_size=5))
def test_read_drawings_round_trips_padded_drawings(tmp_path_factory, drawings):
    text = "\n\n".join("\n".join([label, *rows]) for label, rows in drawings)
    expected = [(label, "".join(rows).count("#")) for label, rows in drawings]
    assert count_ink_by_drawing(text, tmp_path_factory.getbasetemp() / "drawings.txt") == expected
