"""Reading TOML, locating bundled files, and atomic writes."""

import os
import shutil
import stat
import sys
import tempfile
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any, BinaryIO, Literal

from mark1._utils.errors import InputError, prefix_errors, suggest_name

Library = Literal["scenarios", "wiring"]
AnyPath = str | os.PathLike[str]
_MAX_TOML_BYTES = 1 << 20


def as_path(path: AnyPath) -> Path:
    """Return `path` with ~ expanded to the home directory."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on a file named ~draft.csv)


@cache
def list_bundled_files(library: Library) -> dict[str, Path]:
    """Return the bundled files of `library`, by name without suffix."""
    files = (Path(str(file)) for file in resources.files(f"mark1.{library}").iterdir())
    return {file.name.partition(".")[0]: file for file in sorted(files) if file.name.endswith((".toml", ".graphml.gz"))}


def locate_file(library: Library, name: AnyPath) -> Path:
    """Return the bundled file called `name`, or else the existing file at that path."""
    names = list_bundled_files(library)
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"expected a file's path or one of {', '.join(names)}, got {name!r:.60}")
    if isinstance(name, str) and name.lower() in names:
        return names[name.lower()]
    path = as_path(name)
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return path
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"{name}: no such file; give a file's path or one of {', '.join(names)}")
    raise InputError(f"{str(name)!r} is neither a file nor a shipped name; {suggest_name(name, names)}")


def check_size(path: Path, max_bytes: int) -> None:
    """Raise `InputError` if the file has more than `max_bytes` bytes."""
    size = path.stat().st_size
    if size > max_bytes:
        raise InputError(f"larger than the limit of {max_bytes >> 20:,} MB for this kind of file, at {size:,} bytes")


def check_writable(directory: Path) -> None:
    if not (directory.is_dir() and os.access(directory, os.W_OK)):
        raise InputError(f"{directory} is not a writable directory; create it, or choose another")


def read_toml(path: Path) -> dict[str, Any]:
    with prefix_errors(path):
        check_size(path, _MAX_TOML_BYTES)
        try:
            return tomllib.loads(path.read_text("utf-8-sig"))
        except UnicodeDecodeError:
            raise InputError("not UTF-8 text; save it as UTF-8") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(
                f'not valid TOML: {error}. Lines read key = value, with text in "straight quotes", '
                "a point in decimals, / in paths, and no no-break spaces"
            ) from None


def check_output_file(path: AnyPath) -> None:
    """Raise `InputError` if `open_atomic` could not write `path`. Call this before computing the contents."""
    path = as_path(path)
    if path.is_dir():
        raise InputError("is a directory; name a file")
    if path.is_file() or not path.exists():
        target = Path(os.path.realpath(path)) if path.is_symlink() else path
        check_writable(target.parent)


@contextmanager
def open_atomic(path: AnyPath) -> Iterator[BinaryIO]:
    """Open a file whose contents reach `path` only once they are complete.

    A regular file is replaced atomically and keeps its permissions. A symbolic link is followed. A device, a pipe or
    the target of stdout or stderr is written in place.
    """
    path = as_path(path)
    with prefix_errors(path):
        try:
            status = path.stat()
        except FileNotFoundError:
            status = None
        descriptor = _find_standard_stream(status) if status else None
        if descriptor or (status and not stat.S_ISREG(status.st_mode)):
            with tempfile.TemporaryFile() as buffer:  # zip writers need a file that can seek
                yield buffer
                buffer.seek(0)
                with open(descriptor or path, "wb", closefd=not descriptor) as stream:
                    shutil.copyfileobj(buffer, stream)
        else:
            yield from _replace_file(Path(os.path.realpath(path)), status)


def _find_standard_stream(status: os.stat_result) -> int | None:
    """Return the descriptor of stdout or stderr if it is open on the file, as when /dev/stdout is redirected."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if status.st_ino and os.path.samestat(status, os.fstat(descriptor)):
                return descriptor
    return None


def _replace_file(path: Path, status: os.stat_result | None) -> Iterator[BinaryIO]:
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with temporary_path.open("xb") as file:
            if status:
                _copy_permissions(status, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _copy_permissions(status: os.stat_result, path: Path) -> None:
    """Copy the group, owner and mode, as far as the user's privileges and the file system allow."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(path, -1, status.st_gid)
            os.chown(path, status.st_uid, -1)
    with suppress(OSError):
        path.chmod(stat.S_IMODE(status.st_mode))


def write_text(path: AnyPath, text: str) -> None:
    with open_atomic(path) as file:
        file.write(text.encode())
