"""Finding the tables, IDX, .npz and .mat files of a directory or zip that has no class directories of images."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from mark1._utils.errors import InputError, format_list, prefix_errors
from mark1.io.pictures.containers import Container
from mark1.io.pictures.formats import HEAD_BYTES, TABLE_SUFFIXES, Format, decompress_head, detect_format, get_suffix
from mark1.io.pictures.idx import find_labels_name, normalize_idx_name
from mark1.io.pictures.image_files import IMAGE_SUFFIXES
from mark1.io.pictures.splits import detect_split, pair_splits

_MAX_EXTRA_IMAGES = 4  # image files that may accompany the data files


@dataclass(frozen=True)
class DataFile:
    name: str
    file_format: Format
    labels_name: str | None = None  # of an IDX images file

    @property
    def names(self) -> list[str]:
        return [self.name, self.labels_name] if self.labels_name else [self.name]


def find_data_files(container: Container) -> list[DataFile]:
    """The data files in sorted order, or none if the container is a set of image files."""
    images = [name for name in container.names if get_suffix(name) in IMAGE_SUFFIXES]
    if len(images) > _MAX_EXTRA_IMAGES or len({PurePosixPath(name).parent for name in images}) > 1:
        return []
    files = list(_scan_files(container, sorted(set(container.names) - set(images))))
    if not files and not images:  # a spreadsheet or a malformed table, whose reader reports the error
        return [DataFile(name, "table") for name in sorted(container.names) if get_suffix(name) in TABLE_SUFFIXES]
    directories = {PurePosixPath(file.name).parent for file in files}
    # Images in a subdirectory of their own are a class.
    return files if all(PurePosixPath(name).parent in directories for name in images) else []


def select_data_files(files: list[DataFile]) -> dict[str, DataFile]:
    """The file of the "train" split, and that of the "test" split if there is one."""
    if len(files) == 1:
        return {"train": files[0]}
    by_name = {file.name: file for file in files}
    if splits := pair_splits((name, detect_split(name)) for name in by_name):
        return {split: by_name[name] for split, name in splits.items()}
    raise InputError(
        f"expected one data file, or a pair with 'train' and 'test' in their names, got {len(files):,} "
        f"({format_list(by_name)}); give the path of one file (unpacked, if this is a zip)"
    )


def _scan_files(container: Container, names: list[str]) -> Iterator[DataFile]:
    seen = set()
    for name in names:
        if name.endswith("/"):
            continue
        with prefix_errors(f"{container.path}/{name}"):
            head = decompress_head(container.read_head(name, HEAD_BYTES))
        file_format = detect_format(name, head)
        if not file_format or (file_format == "idx" and head[3] == 1):  # one dimension: a labels file
            continue
        # A gzipped file and its unpacked copy count once.
        path = PurePosixPath(name)
        identity = (normalize_idx_name(path.name), detect_split(name), hash(head[: HEAD_BYTES // 2]))
        if identity in seen:
            continue
        seen.add(identity)
        if file_format != "idx":
            yield DataFile(name, file_format)
            continue
        prefix = name.removesuffix(path.name)
        siblings = [other.removeprefix(prefix) for other in names if other.startswith(prefix)]
        labels_name = find_labels_name(path.name, [sibling for sibling in siblings if "/" not in sibling])
        yield DataFile(name, file_format, prefix + labels_name if labels_name else None)
