"""The files that a sweep reads: fingerprinted for resuming, and packed for workers with no shared disk."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mark1._utils.errors import InputError, prefix_errors
from mark1.io.pictures.containers import Directory
from mark1.io.pictures.data_files import find_data_files
from mark1.io.pictures.formats import get_suffix
from mark1.io.pictures.idx import find_labels_file
from mark1.io.pictures.image_files import IMAGE_SUFFIXES
from mark1.io.pictures.sheets import is_sheet_file, is_transcription, list_sheet_files

MAX_ARCHIVE_BYTES = 1 << 30
InputArchive = dict[str, bytes]  # contents by relative name; a directory's name ends in /


@dataclass(frozen=True)
class InputFile:
    """A file or directory that a scenario names, with every file that is read along with it."""

    path: Path
    entries: dict[str, Path | None]  # by name from `path.parent`; None where only the name matters

    @classmethod
    def from_path(cls, path: Path) -> Self:
        entries: dict[str, Path | None] = {}
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
            directory = Directory(path)
            data_names = {name for file in find_data_files(directory) for name in file.names}
            entries[f"{path.name}/"] = None
            for name in sorted(directory.names):
                is_input = get_suffix(name) in IMAGE_SUFFIXES or is_transcription(name)
                is_read = name in data_names or (is_input and (path / name).is_file())
                entries[f"{path.name}/{name}"] = path / name if is_read else None
        elif os.path.isfile(path):  # noqa: PTH113
            files = list_sheet_files(path) if is_sheet_file(path.name) else [path]
            entries |= {file.name: file for file in files}
            with suppress(InputError):  # only IDX files have one, and their reader says if it is missing
                labels_file = find_labels_file(path)
                entries[labels_file.name] = labels_file
        else:
            raise InputError(f"{path}: no such file or directory; correct the path")
        return cls(path, entries)

    def compute_digest(self) -> str:
        digest = hashlib.sha256()
        for name, path in self.entries.items():
            if path:
                with prefix_errors(path), path.open("rb") as file:
                    digest.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()


def pack_inputs(inputs: Iterable[InputFile]) -> InputArchive:
    """Archive each input in a directory named by its index, since two may have the same name."""
    files = {f"{index}/{name}": path for index, item in enumerate(inputs) for name, path in item.entries.items()}
    with prefix_errors("the input files"):
        byte_count = sum(path.stat().st_size for path in files.values() if path)
        if byte_count > MAX_ARCHIVE_BYTES:
            raise InputError(
                f"their size must be at most {MAX_ARCHIVE_BYTES >> 20:,} MB for a cluster, "
                f"got {byte_count >> 20:,} MB; use smaller pictures, or omit --scheduler"
            )
        return {name: path.read_bytes() if path else b"" for name, path in files.items()}


def unpack_inputs(archive: InputArchive, directory: Path) -> None:
    for name, contents in archive.items():
        path = directory / name
        if name.endswith("/"):
            path.mkdir(parents=True, exist_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents)
