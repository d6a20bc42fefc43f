"""Finding sheets: page images NAME.png, in any image format, with their transcriptions in NAME.gt.txt."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mark1._utils.errors import InputError, format_list, prefix_errors
from mark1.io.pictures.containers import Container
from mark1.io.pictures.datasets import ImageDataset, Split
from mark1.io.pictures.formats import get_suffix
from mark1.io.pictures.image_directories import UNSUPPORTED_SUFFIXES
from mark1.io.pictures.image_files import IMAGE_SUFFIXES, SUPPORTED_FORMATS, read_image_file
from mark1.io.pictures.splits import detect_split, pair_splits
from mark1.io.pictures.transcriptions import MAX_TRANSCRIPTION_BYTES, TranscribedLine, read_transcription

TRANSCRIPTION_SUFFIX = ".gt.txt"
# The picture of a failed alignment is written beside its sheet, and is not a sheet itself.
_DIAGNOSTIC_NAME = re.compile(r".*\.found(-\d+)?\.png")


@dataclass(frozen=True)
class Sheet:
    path: Path  # of the image; it may lead into a zip file
    transcription_name: str
    lines: list[TranscribedLine]
    read_image: Callable[[], bytes]


@dataclass(frozen=True)
class SheetDataset(ImageDataset):
    """Sheets that are not yet decoded or segmented."""

    sheets: list[Sheet]


def is_transcription(name: str) -> bool:
    return name.lower().endswith(TRANSCRIPTION_SUFFIX)


def is_sheet_file(name: str) -> bool:
    """Whether `name` is that of an image or of a transcription."""
    return is_transcription(name) or _is_image(name)


def format_diagnostic_name(image_path: Path, index: int) -> str:
    return f"{image_path.stem}.found{f'-{index + 1}' if index else ''}.png"


def list_sheet_files(path: Path) -> list[Path]:
    """The image or transcription at `path`, followed by the files of the other kind that have its stem."""
    partners = []
    with suppress(OSError):  # a directory that cannot be listed
        partners = [
            sibling
            for sibling in sorted(path.parent.iterdir())
            if is_sheet_file(sibling.name)
            and is_transcription(sibling.name) != is_transcription(path.name)
            and _get_stem(sibling.name) == _get_stem(path.name)
        ]
    return [path, *partners]


def open_sheet_file(path: Path) -> SheetDataset:
    """The sheet whose image or transcription is at `path`."""
    with prefix_errors(path):
        path.stat()  # reports a missing file as such
        files = list_sheet_files(path)
        if len(files) == 1 and not is_transcription(path.name):
            _check_misnamed_transcription(path)
        [(image_name, transcription_name)] = _pair_files(file.name for file in files)
    image_path = path.with_name(image_name)
    lines = read_transcription(path.with_name(transcription_name))
    return SheetDataset([Sheet(image_path, transcription_name, lines, partial(read_image_file, image_path))])


def _check_misnamed_transcription(image_path: Path) -> None:
    """An editor that hides suffixes appends a second .txt."""
    expected_name = image_path.stem + TRANSCRIPTION_SUFFIX
    for name in (f"{expected_name}.txt", image_path.name + TRANSCRIPTION_SUFFIX, f"{image_path.stem}.txt"):
        if image_path.with_name(name).is_file():
            raise InputError(f"{image_path.name} has no transcription; if {name} is one, rename it to {expected_name}")


def contains_sheets(container: Container) -> bool:
    """Whether a container has transcriptions, other than stray ones among class directories or data files."""
    transcription_stems = {_get_stem(name) for name in container.names if is_transcription(name)}
    if not transcription_stems:
        return False
    images = [name for name in container.names if _is_image(name)]
    has_pair = any(_get_stem(name) in transcription_stems for name in images)
    return has_pair or len({name.rpartition("/")[0] for name in container.names if is_sheet_file(name)}) == 1


def open_sheet_directory(container: Container, split: Split) -> SheetDataset:
    """The sheets at any depth of a directory or zip, or those of one split if it has train/ and test/."""
    names = [name for name in container.names if is_sheet_file(name) and not _DIAGNOSTIC_NAME.fullmatch(name)]
    splits = _find_split_directories(names)
    prefix = splits[split] if splits else ""
    with prefix_errors(container.path):
        pairs = _pair_files(name for name in names if name.startswith(prefix))
    sheets = []
    for image_name, transcription_name in pairs:
        with container.extract_files([transcription_name], MAX_TRANSCRIPTION_BYTES) as path:
            lines = read_transcription(path)
        sheets.append(Sheet(container.path / image_name, path.name, lines, partial(container.read_image, image_name)))
    return SheetDataset(sheets, has_test_split=bool(splits))


def _find_split_directories(names: list[str]) -> dict[str, str] | None:
    """The "train" and "test" directories, inside any that only wrap them, if every file lies in a split."""
    root = posixpath.commonpath([posixpath.dirname(name) for name in names] or [""])
    children = {posixpath.dirname(name).removeprefix(root).lstrip("/").partition("/")[0] for name in names}
    return pair_splits((posixpath.join(root, child, ""), detect_split(child)) for child in children)


def _is_image(name: str) -> bool:
    suffix = get_suffix(name)
    return suffix in IMAGE_SUFFIXES or suffix in UNSUPPORTED_SUFFIXES


def _get_stem(name: str) -> str:
    stem = name[: -len(TRANSCRIPTION_SUFFIX)] if is_transcription(name) else name.rpartition(".")[0]
    return unicodedata.normalize("NFC", stem)


def _pair_files(names: Iterable[str]) -> list[tuple[str, str]]:
    """The (image, transcription) pairs in sorted order. Raises InputError for a file that has no single partner."""
    names_by_stem = defaultdict(list)
    for name in sorted(names):
        names_by_stem[_get_stem(name)].append(name)
    if missing := [stem for stem, group in names_by_stem.items() if not any(map(is_transcription, group))]:
        images = [names_by_stem[stem][0] for stem in missing]
        raise InputError(
            f"{format_list(images)} {'has' if len(images) == 1 else 'have'} no transcription; type the text, one line "
            f"for each line of writing, into {format_list(stem + TRANSCRIPTION_SUFFIX for stem in missing)}"
        )
    pairs = []
    for stem, group in sorted(names_by_stem.items()):
        transcriptions = [name for name in group if is_transcription(name)]
        # A converted copy takes precedence over an original that cannot be decoded.
        images = [name for name in group if get_suffix(name) in IMAGE_SUFFIXES]
        if not images:
            raise InputError(
                f"{transcriptions[0]} has no image that can be read; save the sheet beside it as {SUPPORTED_FORMATS}, "
                f"with a name such as {stem}.png"
            )
        if len(images) > 1 or len(transcriptions) > 1:
            raise InputError(f"a sheet must be one image and one transcription, got {format_list(group)}; rename one")
        pairs.append((images[0], transcriptions[0]))
    return pairs
