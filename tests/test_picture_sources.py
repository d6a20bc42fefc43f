"""Routing a path to its reader, splits, array files and unreadable image files."""

import gzip
import io
import shutil
import struct
import tarfile
import warnings
import zlib
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import mark1
from mark1._utils.errors import InputError, InputWarning
from mark1.io.pictures.loading import open_pictures
from mark1.sweeps.inputs import InputFile, pack_inputs, unpack_inputs

# Six different asymmetric pictures, taller than wide.
IMAGES = np.zeros((6, 8, 8), np.uint8)
IMAGES[:, 1:7, 2] = 255
IMAGES[range(6), range(1, 7), 3] = 255
LABELS = np.array([0, 1, 2, 0, 1, 2])
BY_ROWS = IMAGES.reshape(6, 64)
BY_COLUMNS = IMAGES.swapaxes(1, 2).reshape(6, 64)
PICTURES_LAST = np.moveaxis(IMAGES, 0, -1)
TRAIN, TEST = slice(4), slice(4, None)


def write_files(files, directory="."):
    for name, content in files.items():
        path = Path(directory, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)


def encode_table(selection=slice(None), separator=","):
    rows = np.column_stack([LABELS, BY_ROWS])[selection]
    return "".join(separator.join(map(str, row)) + "\n" for row in rows).encode()


def encode_idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()


def encode_idx_pair(prefix, selection=slice(None), suffix=""):
    return {
        f"{prefix}images-idx3-ubyte{suffix}": encode_idx(IMAGES[selection]),
        f"{prefix}labels-idx1-ubyte{suffix}": encode_idx(LABELS[selection]),
    }


def encode_npz(*unnamed, **arrays):
    file = io.BytesIO()
    np.savez(file, *unnamed, **arrays)
    return file.getvalue()


def encode_mat(compress=True, **variables):
    file = io.BytesIO()
    scipy.io.savemat(file, variables, do_compression=compress)
    return b"MATLAB 5.0 MAT-file, Platform: GLNXA64".ljust(116) + file.getvalue()[116:]


def encode_png(index=0):
    file = io.BytesIO()
    Image.fromarray(IMAGES[index]).save(file, "PNG")
    return file.getvalue()


def make_cells(items):
    cells = np.empty(len(items), object)
    cells[:] = list(items)
    return cells


def assert_dataset_equals(pictures, selection=slice(None), has_test_split=False):
    assert np.array_equal(pictures.images, IMAGES[selection])
    assert [float(label) for label in pictures.labels] == LABELS[selection].tolist()
    assert pictures.has_test_split == has_test_split


def assert_has_both_splits(path):
    assert_dataset_equals(open_pictures(path), TRAIN, has_test_split=True)
    assert_dataset_equals(open_pictures(path, "test"), TEST, has_test_split=True)


@pytest.mark.parametrize("separator", [",", " "])
@pytest.mark.parametrize("name", ["a.txt", "a.tra", "a.data", "a.test", "a.train", "a", "a.x1", "zip.train.gz"])
def test_open_pictures_reads_a_table_with_any_suffix(name, separator):
    write_files({name: encode_table(separator=separator)})
    assert_dataset_equals(open_pictures(name))
    assert_dataset_equals(open_pictures(name, "test"))


@pytest.mark.parametrize("name", ["a.txt", "a.dat", "a.txt.gz"])
def test_open_pictures_reads_drawings_with_numeric_labels(name):
    write_files({name: b"1 2 3 4\n#.\n\n5\n.#\n"})
    assert open_pictures(name).labels == ["1 2 3 4", "5"]


SINGLE_SPLIT_SOURCES = {
    "table": {"digits.csv": encode_table(), "README.txt": b"Six digits\n1 2 3\n", "sample.png": encode_png()},
    "wrapped table": {"uci/digits.data": encode_table(), "uci/digits.names": b"64 pixels and a class\n"},
    "idx": encode_idx_pair(""),
    "idx with gzipped copy": encode_idx_pair("raw/") | encode_idx_pair("raw/", suffix=".gz"),
    "npz": {"a.npz": encode_npz(images=IMAGES, labels=LABELS)},
    "mat": {"a.mat": encode_mat(images=PICTURES_LAST, labels=LABELS)},
}
TWO_SPLIT_SOURCES = {
    "idx": encode_idx_pair("train-", TRAIN, ".gz") | encode_idx_pair("t10k-", TEST, ".gz"),
    "tables": {"test_data/zip.train.gz": encode_table(TRAIN), "test_data/zip.test.gz": encode_table(TEST)},
    "uci": {"optdigits.tra": encode_table(TRAIN), "optdigits.tes": encode_table(TEST)},
    "subdirectories": {"train/a.csv": encode_table(TRAIN), "test/a.csv": encode_table(TEST), "val/a": encode_table()},
    "keras": {"a.npz": encode_npz(x_train=IMAGES[:4], y_train=LABELS[:4], x_test=IMAGES[4:], y_test=LABELS[4:])},
}


@pytest.mark.parametrize("source", SINGLE_SPLIT_SOURCES)
def test_open_pictures_reads_the_one_set_in_a_directory_or_zip(source):
    write_files(SINGLE_SPLIT_SOURCES[source], "set")
    assert_dataset_equals(open_pictures("set"))
    assert_dataset_equals(open_pictures(shutil.make_archive("set", "zip", "set"), "test"))


@pytest.mark.parametrize("source", TWO_SPLIT_SOURCES)
def test_open_pictures_reads_both_splits_in_a_directory_or_zip(source):
    write_files(TWO_SPLIT_SOURCES[source], "set")
    assert_has_both_splits("set")
    assert_has_both_splits(shutil.make_archive("set", "zip", "set"))


def test_open_pictures_reads_train_and_test_directories_of_classes():
    names = ["train/a/1.png", "train/b/1.png", "val/a/1.png", "test/b/1.png", "train/a/2.png"]
    write_files({name: encode_png() for name in names} | {"labels.csv": encode_table()}, "set")
    train, test = open_pictures("set"), open_pictures("set", "test")
    assert (train.labels, test.names, train.has_test_split) == (["a", "a", "b"], ["set/test/b/1.png"], True)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"a.csv": encode_table(), "b.csv": encode_table(TEST)},
            r": expected one data file, .* got 2 \(a.csv, b.csv\)",
        ),
        ({"in/a.csv": encode_table() + b"1,2\n" + encode_table()}, "/in/a.csv: line 7"),
        ({"images-idx3-ubyte": encode_idx(IMAGES)}, "/images-idx3-ubyte: its labels file is missing"),
        ({"a.xlsx": b"PK\3\4"}, "/a.xlsx: this is a spreadsheet"),
        ({"notes.txt": b"nothing"}, ": there are no pictures in it"),
    ],
)
def test_open_pictures_names_invalid_member(files, message):
    write_files(files, "set")
    shutil.make_archive("set", "zip", "set")
    for path in ("set", "set.zip"):
        with pytest.raises(InputError, match=f"^{path}{message}"):
            open_pictures(path)


def test_open_pictures_rejects_tar_and_oversized_or_truncated_archives(monkeypatch):
    write_files({"a.csv.gz": encode_table()})
    with tarfile.open("set.tar.gz", "w:gz") as archive:
        archive.add("a.csv.gz")
    with pytest.raises(InputError, match="tar archive"):
        open_pictures("set.tar.gz")
    Path("b.csv.gz").write_bytes(Path("a.csv.gz").read_bytes()[:-9])
    with pytest.raises(InputError, match=r"^b\.csv\.gz: truncated"):
        open_pictures("b.csv.gz")
    monkeypatch.setattr("mark1.io.pictures.loading.MAX_TEXT_BYTES", 100)
    with pytest.raises(InputError, match="unpacked size must be at most 0 MB; "):
        open_pictures("a.csv.gz")
    write_files({"a.csv": encode_table()}, "set")
    with pytest.raises(InputError, match=r"set.zip/a.csv: the unpacked size must be at most 0 MB, got"):
        open_pictures(shutil.make_archive("set", "zip", "set"))


@pytest.mark.parametrize(
    "names",
    [
        "x_train y_train x_test y_test",
        "X_train Y_train X_val Y_val",
        "train_images train_labels test_images test_labels",
        "trainX trainY testX testY",
        "Xtr ytr Xte yte",
        "X y Xtest ytest",
        "train_set_x train_set_y test_set_x test_set_y",
        "mnist_train train_digit mnist_test test_digit",
    ],
)
def test_open_pictures_reads_npz_splits_by_usual_names(names):
    np.savez("a.npz", **dict(zip(names.split(), (IMAGES[:4], LABELS[:4], BY_ROWS[4:], LABELS[4:]), strict=True)))
    assert_has_both_splits("a.npz")


@pytest.mark.parametrize(
    "content",
    [
        encode_npz(LABELS, IMAGES),
        encode_npz(X=BY_ROWS, y=np.eye(3)[LABELS]),
        encode_npz(x_train=IMAGES, y_train=LABELS[:, None], x_test=IMAGES),
        encode_npz(data=BY_COLUMNS, images=IMAGES, target=LABELS, target_names=np.arange(3)),
    ],
    ids=["unnamed", "one-hot", "unlabelled test", "scikit-learn"],
)
def test_open_pictures_reads_npz_without_splits(content):
    write_files({"a.npz": content})
    assert_dataset_equals(open_pictures("a.npz"))


def test_open_pictures_lists_unrecognised_arrays():
    np.savez("a.npz", IMAGES, LABELS, IMAGES, LABELS)
    with pytest.raises(InputError, match=r"a.npz: cannot determine .* arr_0 \(6, 8, 8\), arr_1 \(6,\)"):
        open_pictures("a.npz")


def test_images_selects_the_split():
    write_files(TWO_SPLIT_SOURCES["keras"])
    train = mark1.images("a.npz")
    assert (len(train), len(mark1.images("a.npz", like=train))) == (4, 2)
    assert (len(mark1.images("a.npz", split="test")), len(mark1.images("a.npz", like=train, split="train"))) == (2, 4)
    with pytest.raises(InputError, match="split must be 'train', 'test' or None, not 'val'"):
        mark1.images("a.npz", split="val")
    with pytest.raises(InputError, match="no test split"):
        mark1.images(IMAGES, split="test")


MAT_LAYOUTS = {
    "pictures first": {"images": IMAGES, "labels": LABELS},
    "pictures last": {"X": PICTURES_LAST / 255, "y": LABELS[:, None] * 1.0},
    "colour": {"X": np.stack([PICTURES_LAST] * 3, axis=2), "y": LABELS},
    "one-hot columns": {"train_patterns": PICTURES_LAST, "train_labels": 2 * np.eye(3)[LABELS].T - 1},
    "cells": {"imgs": make_cells(IMAGES), "labels": make_cells(LABELS.astype(str))},
    "characters": {"X": PICTURES_LAST, "labels": "012012", "version": 2},
    "struct": {"set": {"data": PICTURES_LAST, "label": LABELS}},
}


@pytest.mark.parametrize("layout", MAT_LAYOUTS)
@pytest.mark.parametrize("compress", [False, True])
def test_open_pictures_reads_mat_layouts(layout, compress):
    write_files({"a.mat": encode_mat(compress, **MAT_LAYOUTS[layout])})
    assert_dataset_equals(open_pictures("a.mat"))


def test_open_pictures_reads_mat_text_labels_of_different_lengths():
    for labels in (["T", "tee"], make_cells(["T", "tee"])):
        write_files({"a.mat": encode_mat(images=IMAGES[:2], labels=labels)})
        assert list(open_pictures("a.mat").labels) == ["T", "tee"]


@pytest.mark.parametrize(
    ("flattened", "order"),
    [(BY_COLUMNS, "column"), (BY_COLUMNS.T, "column"), (BY_ROWS, "row"), (scipy.sparse.csc_array(BY_ROWS.T), "row")],
)
def test_open_pictures_detects_pixel_order_of_flattened_mat_pictures(flattened, order):
    write_files({"a.mat": encode_mat(X=flattened * 1.0, y=LABELS)})
    with pytest.warns(InputWarning, match=f"'X' .* {order} by {order}"):
        assert_dataset_equals(open_pictures("a.mat"))


@pytest.mark.filterwarnings("ignore::mark1._utils.errors.InputWarning")
def test_open_pictures_takes_ambiguous_pixel_order_from_mat_header():
    corner = np.array([[0, 255], [0, 0]], np.uint8)
    write_files({"matlab.mat": encode_mat(X=[corner.ravel("F")] * 2, y=[0, 1])})
    scipy.io.savemat("scipy.mat", {"X": [corner.ravel()] * 2, "y": [0, 1]})
    for path in ("matlab.mat", "scipy.mat"):
        assert np.array_equal(open_pictures(path).images[0], corner)


@pytest.mark.filterwarnings("ignore::mark1._utils.errors.InputWarning")
def test_open_pictures_reads_mat_splits():
    selections = {"train": TRAIN, "test": TEST}
    dataset = {
        split: {"images": BY_COLUMNS[selection], "labels": LABELS[selection]} for split, selection in selections.items()
    }
    write_files({"a.mat": encode_mat(dataset=dataset | {"mapping": np.eye(3)})})
    assert_has_both_splits("a.mat")
    write_files({"b.mat": encode_mat(train0=BY_ROWS[:2], train7=BY_ROWS[2:4], test7=BY_ROWS[4:])})
    train, test = open_pictures("b.mat"), open_pictures("b.mat", "test")
    assert (list(train.labels), list(test.labels)) == ([0, 0, 7, 7], [7, 7])
    assert np.array_equal(np.concatenate([train.images, test.images]), IMAGES)


HUGE_VARIABLE = zlib.compress(struct.pack("<2I", 14, 2**32 - 8))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM", r"v7.3 .* save\('set.mat', '-v7'\)"),
        (b"# Created by Octave 8\n# name: X\n", "not a MATLAB file of version 5 to 7"),
        (encode_mat(X=IMAGES, y=LABELS)[:-9], "truncated"),
        (encode_mat(X=IMAGES, y=LABELS[:5]), r"'y' has 5 labels, but 'X' has the shape \(6, 8, 8\)"),
        (encode_mat(X=IMAGES), "cannot determine which arrays"),
        (
            encode_mat() + (struct.pack("<2I", 15, len(HUGE_VARIABLE)) + HUGE_VARIABLE) * 2,
            "unpacked size must be at most 4,096 MB, got 8,191 MB",
        ),
    ],
    ids=["v7.3", "Octave text", "truncated", "count", "no labels", "size"],
)
def test_open_pictures_rejects_invalid_mat_file(content, message):
    write_files({"a.mat": content})
    with pytest.raises(InputError, match=f"^a.mat: .*{message}"):
        open_pictures("a.mat")


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(sorted(MAT_LAYOUTS)), st.integers(128, 700), st.integers(0, 255))
def test_open_pictures_raises_only_input_errors_for_damaged_mat_file(tmp_path_factory, layout, offset, value):
    content = bytearray(encode_mat(False, **MAT_LAYOUTS[layout]))
    content[offset % len(content)] = value
    path = tmp_path_factory.getbasetemp() / "damaged.mat"
    path.write_bytes(content)
    try:
        with warnings.catch_warnings(action="ignore"):
            dataset = open_pictures(path)
    except InputError:
        return
    assert (dataset.images.ndim, len(dataset.images)) == (3, len(dataset.labels))


def test_open_pictures_skips_empty_image_files():
    write_files({"a/1.png": encode_png(), "a/x.png": b"", "b/1.png": encode_png(1), "b/y.jpg": b""}, "set")
    shutil.make_archive("set", "zip", "set")
    for path in ("set", "set.zip"):
        with pytest.warns(InputWarning, match="0 bytes: a/x.png, b/y.jpg") as caught:
            dataset = open_pictures(path)
        assert (dataset.labels, len(caught)) == (["a", "b"], 1)
    write_files({"c/1.png": b""}, "set")
    with pytest.raises(InputError, match="the class 'c' has only empty image files"):
        open_pictures("set")


def test_images_names_every_unreadable_file():
    write_files({"a/1.png": encode_png(), "a/2.png": b"x", "b/1.png": encode_png()[:50], "b/2.png": b"y"}, "set")
    with pytest.raises(InputError, match=r"3 of 4 .*\(1 usable\). set/a/2.png, set/b/2.png: not an .* set/b/1.png: "):
        mark1.images("set")
    write_files({"b/3.heic": b"z"} | {f"c/{number}.png": b"x" for number in range(30)}, "set")
    with pytest.raises(InputError, match=r"34 of 35 .* set/b/3.heic: HEIC .* 14 more are not listed"):
        mark1.images("set")


def test_images_skips_no_file_of_a_list():
    write_files({"1.png": encode_png(), "empty.png": b""})
    with pytest.raises(InputError, match=r"2 of 3 .* empty.png: .* missing.png: No such file"):
        mark1.images(["empty.png", "1.png", "missing.png"])


@pytest.mark.parametrize("source", TWO_SPLIT_SOURCES)
def test_sweep_input_packs_and_hashes_every_data_file(source):
    write_files(TWO_SPLIT_SOURCES[source] | {"README": b"Digits"}, "set")
    unpack_inputs(pack_inputs([InputFile.from_path(Path("set"))]), Path("worker"))
    assert_has_both_splits("worker/0/set")
    digests = {InputFile.from_path(Path("set")).compute_digest()}
    for name, content in TWO_SPLIT_SOURCES[source].items():
        write_files({name: content + b"\n"}, "set")
        digests.add(InputFile.from_path(Path("set")).compute_digest())
    assert len(digests) == len(TWO_SPLIT_SOURCES[source]) + 1


def test_sweep_input_digest_ignores_tables_beside_image_classes():
    write_files({"a/1.png": b"one", "b/1.png": b"", "digits.csv": encode_table()}, "set")
    expected_digest = "83f3534d80f52bb89f0cc8cb225dd5f48404789604d8b3790db37fbddb3cf94d"
    assert InputFile.from_path(Path("set")).compute_digest() == expected_digest
