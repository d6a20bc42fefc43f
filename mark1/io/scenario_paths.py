"""The file paths inside a scenario's settings, and their portable form in a stored machine."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mark1._utils.config import split_names
from mark1._utils.files import as_path, list_bundled_files

_FONT_SUFFIXES = (".ttf", ".otf", ".ttc")
_PLACEHOLDER_PREFIX = "<Python "


def is_font_file(name: str) -> bool:
    return name.lower().endswith(_FONT_SUFFIXES)


def format_placeholder(description: str) -> str:
    """Return the text that stands for a Python object in a scenario's settings."""
    return f"{_PLACEHOLDER_PREFIX}{description}>"


def is_placeholder(text: str) -> bool:
    return text.startswith(_PLACEHOLDER_PREFIX) and text.endswith(">")


def _is_board_file(name: str) -> bool:
    return name.lower() not in list_bundled_files("wiring")


def map_paths(settings: dict[str, Any], convert: Callable[[str], str]) -> None:
    """Replace each path in a scenario's `settings` by `convert(path)`."""

    def convert_value(value: Any, is_path: Callable[[str], bool]) -> Any:
        if isinstance(value, list):
            return [convert_value(item, is_path) for item in value]
        return convert(value) if isinstance(value, str) and not is_placeholder(value) and is_path(value) else value

    for section_name, key, is_path in (
        ("wiring", "board", _is_board_file),
        ("stimuli", "train", bool),
        ("stimuli", "test", bool),
        ("stimuli", "faces", is_font_file),
        ("stimuli", "unseen_faces", is_font_file),
    ):
        section = settings.get(section_name)
        if isinstance(section, dict) and key in section:
            value = split_names(section[key]) if is_path is is_font_file else section[key]
            section[key] = convert_value(value, is_path)


def make_absolute(path: str | Path) -> str:
    """Resolve the directory only: a symbolic link keeps its name, which determines the file's format."""
    file = as_path(path)
    return (file.parent.resolve() / file.name).as_posix()


def make_relative(path: str, directory: Path) -> str:
    """An absolute `path` relative to `directory`, with forward slashes; unchanged if it is on another drive."""
    try:
        return os.path.relpath(path, directory).replace(os.sep, "/")
    except ValueError:
        return path


def resolve_stored_path(path: str, file: Path) -> str:
    """The absolute form of a `path` that is stored in `file`, which may be a symbolic link.

    Format 1 has backslashes if it was written on Windows.
    """
    candidates = [
        directory / variant
        for variant in (path.replace("\\", "/"), path)
        for directory in (file.parent, file.resolve().parent)
    ]
    return make_absolute(next(filter(os.path.lexists, candidates), candidates[0]))
