"""Decompression of zip and gzip files, with size limits and error messages."""

import errno
import gzip
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from mark1._utils.errors import InputError, prefix_errors

CHUNK_BYTES = 1 << 20
_WRITE_ERRORS = (errno.ENOSPC, errno.EFBIG)


@contextmanager
def translate_archive_errors(expected_format: str) -> Iterator[None]:
    """Convert the exceptions of a damaged archive to InputError. `expected_format` reads like "a zip file"."""
    try:
        yield
    except InputError:
        raise
    except NotImplementedError:
        raise InputError("damaged, or an unsupported compression method; create the zip again with Deflate") from None
    except RuntimeError:
        raise InputError("encrypted with a password; create the archive again without one") from None
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, OSError) as error:
        if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError):
            raise
        if isinstance(error, OSError) and error.errno in _WRITE_ERRORS:
            raise InputError(f"cannot be unpacked into {tempfile.gettempdir()}: {error.strerror}") from None
        raise InputError(f"truncated, damaged or not {expected_format}; copy or save it again") from None


@contextmanager
def create_temporary_directory(display_path: Path) -> Iterator[Path]:
    """A directory for unpacked files. Error messages show `display_path` instead of it."""
    with tempfile.TemporaryDirectory(prefix="mark1-") as directory:
        try:
            yield Path(directory)
        except InputError as error:
            raise InputError(str(error).replace(directory, str(display_path))) from None


@contextmanager
def decompress_gzip(path: Path, max_bytes: int) -> Iterator[Path]:
    """A temporary decompressed copy of a file, under the same name."""
    with create_temporary_directory(path.parent) as directory:
        with prefix_errors(path), translate_archive_errors("a gzip file"), gzip.open(path) as file:
            copy_limited(file, directory / path.name, max_bytes)
        yield directory / path.name


def copy_limited(source: IO[bytes] | gzip.GzipFile, target: Path, max_bytes: int) -> None:
    """Copy a stream to `target`, and raise InputError before that exceeds `max_bytes`."""
    with target.open("wb") as file:
        while chunk := source.read(CHUNK_BYTES):
            if file.tell() + len(chunk) > max_bytes:
                raise InputError(f"the unpacked size must be at most {max_bytes >> 20:,} MB; use a smaller file")
            file.write(chunk)
