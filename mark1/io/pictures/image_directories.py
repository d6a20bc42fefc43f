"""A directory of image files with a subdirectory for each class, or a zip of one."""

import unicodedata
import warnings
from dataclasses import replace

from mark1._utils.errors import InputError, InputWarning, format_list, prefix_errors
from mark1._utils.typing import Array
from mark1.io.pictures.containers import Container
from mark1.io.pictures.datasets import LazyImageDataset, Split, check_picture_count
from mark1.io.pictures.formats import get_suffix
from mark1.io.pictures.image_files import IMAGE_SUFFIXES, SUPPORTED_FORMATS, decode_image
from mark1.io.pictures.splits import SPLIT_BY_WORD, detect_split, pair_splits

UNSUPPORTED_SUFFIXES = frozenset(
    {"heic", "heif", "avif", "jxl", "jp2", "svg", "psd", "xcf", "tga", "pcx", "dng", "cr2", "cr3", "nef", "arw"}
)
_MAX_LISTED_FILES = 20  # unreadable files that one error names


def open_image_directory(container: Container, split: Split) -> LazyImageDataset:
    """The image files of a directory or zip, or those of one split if it has train/ and test/ subdirectories."""
    files = {}  # the NFC form of each name
    directories = set()
    for name in container.names:
        suffix = get_suffix(name)
        if suffix in IMAGE_SUFFIXES or (suffix in UNSUPPORTED_SUFFIXES and "/" in name):
            files[name] = unicodedata.normalize("NFC", name)
        else:  # a zip need not list its directories, so any other file implies one too
            directories.add(unicodedata.normalize("NFC", _get_parent(name)))
    with prefix_errors(container.path):
        root, has_test_split = _find_class_root(list(files.values()), directories, split)
        labels = {
            name: normalized[len(root) :].partition("/")[0]
            for normalized, name in sorted((normalized, name) for name, normalized in files.items())
            if normalized.startswith(root) and "/" in normalized[len(root) :]
        }
        check_picture_count(len(labels))
        empty_files = [name for name in labels if container.is_empty(name) and get_suffix(name) in IMAGE_SUFFIXES]
        empty_classes = {labels.pop(name) for name in empty_files} - set(labels.values())
        if empty_classes:
            raise InputError(
                f"the class {format_list(map(repr, sorted(empty_classes)))} has only empty image files; "
                f"replace or remove the files of 0 bytes: {format_list(empty_files, _MAX_LISTED_FILES)}"
            )
    if empty_files:
        message = f"{container.path}: skipped image files of 0 bytes: {', '.join(empty_files)}"
        warnings.warn(message, InputWarning, stacklevel=2)
    dataset = _build_dataset(container, labels)
    if any(get_suffix(name) in UNSUPPORTED_SUFFIXES for name in labels):
        check_image_files(dataset)
    return replace(dataset, has_test_split=has_test_split)


def check_image_files(dataset: LazyImageDataset) -> None:
    """Decode every file, and raise one InputError that names those that fail, grouped by cause."""
    failures = []
    for index, name in enumerate(dataset.names):
        try:
            dataset.load_image(index)
        except InputError as error:
            if len(dataset.names) == 1:
                raise
            failures.append((name, str(error).removeprefix(f"{name}: ")))
    if not failures:
        return
    names_by_cause: dict[str, list[str]] = {}
    for name, cause in failures[:_MAX_LISTED_FILES]:
        names_by_cause.setdefault(cause, []).append(name)
    details = ". ".join(f"{', '.join(names)}: {cause}" for cause, names in names_by_cause.items())
    if len(failures) > _MAX_LISTED_FILES:
        details += f". {len(failures) - _MAX_LISTED_FILES:,} more are not listed"
    raise InputError(
        f"{len(failures):,} of {len(dataset.names):,} image files cannot be read "
        f"({len(dataset.names) - len(failures):,} usable). {details}"
    ) from None


def _build_dataset(container: Container, labels: dict[str, str]) -> LazyImageDataset:
    """`labels` maps each file's name in the container to its label."""
    members = list(labels)
    names = [f"{container.path}/{unicodedata.normalize('NFC', member)}" for member in members]

    def read_member(index: int) -> bytes:
        with prefix_errors(names[index]):
            if (suffix := get_suffix(members[index])) in UNSUPPORTED_SUFFIXES:
                raise InputError(f"{suffix.upper()} images cannot be read; save it as {SUPPORTED_FORMATS}")
            return container.read_image(members[index])

    def load_image(index: int) -> Array:
        return decode_image(read_member(index), names[index])

    return LazyImageDataset(names, list(labels.values()), load_image, read_member)


def _find_class_root(files: list[str], directories: set[str], split: Split) -> tuple[str, bool]:
    """The parent directory of the classes, inside any that only wrap it, and whether it is one of two splits."""
    image_directories = set(map(_get_parent, files))

    def contains_classes(directory: str) -> bool:
        # A class may have one subdirectory beside its images, and a wrapper may have an image beside its classes.
        min_child_count = 2 if directory in image_directories else 1
        return len(_list_children(directory, image_directories)) >= min_child_count

    def skip_wrappers(root: str) -> tuple[str, list[str]]:
        while True:
            children = _list_children(root, image_directories | directories)
            if len(children) != 1 or not contains_classes(f"{root}{children[0]}/"):
                return root, children
            root += f"{children[0]}/"

    root, classes = skip_wrappers("")
    named_splits = [(name, detected) for name in classes if (detected := detect_split(name))]
    # One more directory may contain unlabelled images. Among many, "train" and "test tube" are classes.
    has_other_classes = len(set(_list_children(root, image_directories)) - dict(named_splits).keys()) > 1
    if has_other_classes:
        named_splits = [(name, detected) for name, detected in named_splits if name.lower() in SPLIT_BY_WORD]
    split_directories = [root + name for name, _ in named_splits]
    has_splits = len(split_directories) > 1 and any(
        _list_children(f"{directory}/", image_directories) for directory in split_directories
    )
    if has_splits:
        if has_other_classes or not (splits := pair_splits(named_splits)):
            raise InputError(
                f"{format_list(split_directories)} are splits of a data set, not classes; give each split's own "
                "directory (unpacked, if this is a zip), one as stimuli.train and one as stimuli.test"
            )
        root, classes = skip_wrappers(f"{root}{splits[split]}/")
        if not classes:
            raise InputError(
                f"{root} has no subdirectory for each class; add them, or give the other split's own directory"
            )
    if not classes:
        problem = "its pictures have no labels" if files else "there are no pictures in it"
        raise InputError(
            f"{problem}; give a directory with a subdirectory of {SUPPORTED_FORMATS} files for each class, "
            "or with one pixel table, IDX pair, .npz or .mat file; for sheets of writing, type the text of each "
            "NAME.png into NAME.gt.txt"
        )
    if empty_classes := sorted(set(classes) - set(_list_children(root, image_directories))):
        raise InputError(
            f"the class {format_list(map(repr, empty_classes))} is empty; "
            f"put {SUPPORTED_FORMATS} files in its directory, or remove the directory"
        )
    return root, has_splits


def _get_parent(name: str) -> str:
    """The directory part of a name in a container, with its final slash; empty at the top level."""
    return name[: name.rfind("/") + 1]


def _list_children(parent: str, directories: set[str]) -> list[str]:
    """The names of the immediate subdirectories of `parent` that are, or contain, one of `directories`."""
    descendants = (path for path in directories if path.startswith(parent) and path != parent)
    return sorted({path.removeprefix(parent).partition("/")[0] for path in descendants})
