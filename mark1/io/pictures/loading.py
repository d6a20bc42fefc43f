"""Choosing the reader for a path."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.files import AnyPath, as_path
from mark1._utils.typing import Array
from mark1.io.pictures.archives import decompress_gzip
from mark1.io.pictures.arrays import decode_labels, select_arrays
from mark1.io.pictures.containers import Container, Directory, ZipArchive
from mark1.io.pictures.data_files import find_data_files, select_data_files
from mark1.io.pictures.datasets import MAX_UNPACKED_BYTES, ArrayImageDataset, LazyImageDataset, Split
from mark1.io.pictures.drawings import read_drawings
from mark1.io.pictures.formats import HEAD_BYTES, Format, choose_format, decompress_head
from mark1.io.pictures.frame_arrays import as_still_or_moving
from mark1.io.pictures.idx import GZIP_SIGNATURE, read_idx
from mark1.io.pictures.image_directories import open_image_directory
from mark1.io.pictures.mat import read_mat
from mark1.io.pictures.npz import read_npz, read_npz_shapes
from mark1.io.pictures.pixel_tables import read_pixel_table
from mark1.io.pictures.sheets import (
    SheetDataset,
    contains_sheets,
    is_sheet_file,
    open_sheet_directory,
    open_sheet_file,
)
from mark1.io.tables.text import MAX_TEXT_BYTES

AnyDataset = ArrayImageDataset | LazyImageDataset | SheetDataset
_SOURCES_HINT = (
    "give a directory or .zip with a subdirectory for each class, an IDX images file, an .npz, a .mat, "
    "a table of pixels, a .txt of drawings, or an image with its transcription in NAME.gt.txt"
)


def open_pictures(path: AnyPath, split: Split = "train", frames: int | None = None) -> AnyDataset:
    """One split of a source that has a training and a test split, or else all of it. See docs/formats.md.

    `frames` is the expected number in each picture, if known, which tells an array's frames from its colour channels.
    """
    path = as_path(path)
    if container := _find_container(path):
        return _open_container(container, split, frames)
    if is_sheet_file(path.name):
        return open_sheet_file(path)
    return _open_file(path, split, frames)


def is_sheet_source(path: AnyPath) -> bool:
    """Whether `open_pictures` would read `path` as sheets. That function reports any error."""
    path = as_path(path)
    with suppress(InputError):
        container = _find_container(path)
        return contains_sheets(container) if container else is_sheet_file(path.name)
    return False


def _find_container(path: Path) -> Container | None:
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        return Directory(path)
    return ZipArchive(path) if path.suffix.lower() == ".zip" else None


def _open_container(container: Container, split: Split, frames: int | None) -> AnyDataset:
    if contains_sheets(container):
        return open_sheet_directory(container, split)
    if not (files := find_data_files(container)):
        return open_image_directory(container, split)
    with prefix_errors(container.path):
        splits = select_data_files(files)
    file = splits.get(split, splits["train"])
    with container.extract_files(file.names, _get_max_bytes(file.file_format)) as path:
        dataset = _open_file(path, split, frames)
    return replace(dataset, has_test_split=True) if "test" in splits else dataset


def _open_file(path: Path, split: Split, frames: int | None) -> ArrayImageDataset:
    with prefix_errors(path), path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    content = decompress_head(head)
    if content[257:262] == b"ustar":
        raise InputError(f"{path}: a tar archive cannot be read; unpack it and give the directory")
    if not (file_format := choose_format(path.name, content)):
        raise InputError(f"{path}: this {path.suffix} file cannot be read as pictures; {_SOURCES_HINT}")
    if file_format == "idx" or not head.startswith(GZIP_SIGNATURE):  # the IDX reader decompresses as it reads
        return _read_dataset(path, file_format, split, frames)
    with decompress_gzip(path, _get_max_bytes(file_format)) as unpacked_path:
        return _read_dataset(unpacked_path, file_format, split, frames)


def _get_max_bytes(file_format: Format) -> int:
    return MAX_TEXT_BYTES if file_format in ("table", "drawings") else MAX_UNPACKED_BYTES


def _read_dataset(path: Path, file_format: Format, split: Split, frames: int | None) -> ArrayImageDataset:
    match file_format:
        case "drawings":
            return read_drawings(path)
        case "table":
            return _build_dataset(path, frames, *read_pixel_table(path))
        case "idx":
            return _build_dataset(path, frames, *read_idx(path))
        case "mat":
            return _build_dataset(path, frames, *read_mat(path, split))
        case "npz":
            shapes = read_npz_shapes(path)
            with prefix_errors(path):
                splits = select_arrays(shapes)
            names = splits.get(split, splits["train"])
            arrays = read_npz(path, (names.images, names.labels))
            return _build_dataset(path, frames, arrays[names.images], arrays[names.labels], "test" in splits)


def _build_dataset(
    path: Path, frames: int | None, images: Array, labels: list[str] | Array, has_test_split: bool = False
) -> ArrayImageDataset:
    with prefix_errors(path):
        labels = labels if isinstance(labels, list) else decode_labels(labels)
    images = as_still_or_moving(images, str(path), frames)
    if len(images) != len(labels):
        raise InputError(
            f"{path}: each image must have one label, got {len(images):,} images and {len(labels):,} labels"
        )
    return ArrayImageDataset(images, labels, has_test_split=has_test_split)
