"""Tables of pictures, in the layouts of well-known data sets."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mark1 import InputError
from mark1._utils.errors import InputWarning
from mark1.io.pictures.pixel_tables import read_pixel_table

LABELS = np.arange(20) % 10


def make_images(rows, columns, maximum=1):
    images = np.random.default_rng(1).integers(0, maximum + 1, (len(LABELS), rows, columns))
    images[:, 0] = images[:, -1, -1] = 0
    return images


def save_columns(name, *columns, **options):
    np.savetxt(name, np.column_stack([np.reshape(column, (len(LABELS), -1)) for column in columns]), **options)
    return Path(name)


def assert_table_equals(path, expected_images, expected_labels=LABELS):
    images, labels = read_pixel_table(path)
    assert np.array_equal(images, expected_images)
    assert labels == list(map(str, expected_labels))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("zip.train", {"fmt": "%.4f", "newline": " \n"}),
        ("zip.test", {"fmt": "%g"}),
        ("saved.txt", {"header": "Twenty digits"}),
        ("aligned", {"fmt": "%6g"}),
    ],
)
def test_read_pixel_table_reads_whitespace_with_any_suffix(name, options):
    images = make_images(16, 16, 8) / 4 - 1
    assert_table_equals(save_columns(name, LABELS, images, **options), images)


def test_read_pixel_table_finds_last_label_column():
    images = make_images(8, 8, 16)
    assert_table_equals(save_columns("optdigits.tra", images, LABELS, fmt="%d", delimiter=","), images)


@pytest.mark.parametrize("labels", [LABELS, LABELS % 3 + 4])
@pytest.mark.parametrize("header", ["", " ".join(f"V{number}" for number in range(1, 267))])
def test_read_pixel_table_decodes_one_hot_labels(header, labels):
    images = make_images(16, 16)
    path = save_columns("semeion.data", images, np.eye(10)[labels], fmt="%.4f", header=header, comments="")
    assert_table_equals(path, images, labels)


def test_read_pixel_table_decodes_leading_one_hot_labels():
    images = make_images(5, 5)
    assert_table_equals(save_columns("a.csv", np.eye(10)[LABELS], images, fmt="%d", delimiter=","), images)


def test_read_pixel_table_requires_shape_beside_one_hot_labels():
    images = make_images(9, 7)
    one_hot = np.eye(2)[LABELS % 2]
    with pytest.raises(InputError, match=r"columns 64 to 65 look like one-hot labels.* 1x1, 1x2"):
        read_pixel_table(save_columns("font.csv", images, one_hot, fmt="%d", delimiter=","))
    names = [f"{row}x{column}" for row in range(9) for column in range(7)] + ["label_A", "label_C"]
    assert_table_equals(save_columns("font.csv", images, one_hot, fmt="%d", header=" ".join(names)), images, "AC" * 10)


@pytest.mark.parametrize("name", ["emnist-digits-train.csv", "EMNIST.txt"])
def test_read_pixel_table_transposes_emnist(name):
    images = make_images(28, 28, 255)
    assert_table_equals(save_columns(name, LABELS, images.swapaxes(1, 2), fmt="%d", delimiter=","), images)


@pytest.mark.parametrize("options", [{}, {"index_label": "ImageId"}, {"index_label": "No."}, {"header": False}])
def test_read_pixel_table_skips_index_column(options):
    images = make_images(4, 4, 255)
    pd.DataFrame(np.column_stack([LABELS, images.reshape(-1, 16)])).to_csv("a.csv", **options)
    with pytest.warns(InputWarning, match="skipped column"):
        assert_table_equals(Path("a.csv"), images)


@pytest.mark.parametrize(
    ("name", "labels"), [("number", np.arange(20)), ("pattern", np.arange(20)), ("person_id", LABELS)]
)
def test_read_pixel_table_reads_labels_named_like_index(name, labels):
    images = make_images(2, 2)
    assert_table_equals(save_columns("a.txt", labels, images, fmt="%d", header=f"{name} p1 p2 p3 p4"), images, labels)


def test_read_pixel_table_rejects_identifiers_as_only_labels():
    with pytest.raises(InputError, match="no label column"):
        read_pixel_table(save_columns("a.txt", np.arange(20), make_images(2, 2), fmt="%d", header="id p1 p2 p3 p4"))


def test_read_pixel_table_keeps_symbols_as_labels():
    Path("a.txt").write_text("# 0 1 1 0\n? 1 0 0 0\n# a comment\n- 0 0 1 0\n# 1 1 1 0\n")
    assert read_pixel_table(Path("a.txt"))[1] == ["#", "?", "-", "#"]


def test_read_pixel_table_warns_of_near_duplicate_labels():
    Path("a.csv").write_text("a,0,1,1,0\nA,1,0,0,0\ndog,0,0,1,0\nDog,1,1,1,0\n")
    with pytest.warns(InputWarning, match="line 4: 'Dog' and 'dog' are two classes"):
        assert read_pixel_table(Path("a.csv"))[1] == ["a", "A", "dog", "Dog"]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("b,,,,\na,0,1,1,0\nb,1,0,0,0\n", "line 1, column 2: the cell is empty"),
        ("7,0\n7,0,1,1,0\n2,1,0,0,0\n", "line 1 has 2 cells"),
        ("label,a,b,c,d\n7,0,1,1,0\nNA,1,0,0,0\n", "line 3, column 'label': the label is missing"),
        ("a;0;1.200;1;0\n", "thousands"),
    ],
)
def test_read_pixel_table_rejects_invalid_table(text, expected_message):
    Path("a.csv").write_text(text)
    with pytest.raises(InputError, match=expected_message):
        read_pixel_table(Path("a.csv"))


@pytest.mark.parametrize("cell", ["inf", "about 0", "O"])
def test_read_pixel_table_names_mistyped_corner_pixel(cell):
    path = save_columns("set.csv", make_images(4, 4), LABELS, fmt="%d", delimiter=",")
    lines = path.read_text().splitlines()
    lines[4] = cell + lines[4][1:]
    path.write_text("\n".join(lines))
    with pytest.raises(InputError, match=f"line 5, column 1: '{cell}' is not a number"):
        read_pixel_table(path)


def test_read_pixel_table_accepts_one_letter_among_numeric_labels():
    labels = [*map(str, LABELS[:-1]), "A"]
    path = save_columns("set.csv", labels, make_images(4, 4), fmt="%s", delimiter=",")
    assert_table_equals(path, make_images(4, 4), labels)
