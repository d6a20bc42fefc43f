"""The files that `mark1 read --annotate` writes. Each path is checked before any image is read."""

import os
from pathlib import Path

from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.files import as_path, check_writable
from mark1.cli.outputs import check_file


def plan_output_paths(destination: str, files: list[str], force: bool) -> list[Path]:
    """Return the checked path of each image's annotated page. A `destination` with no suffix is a directory."""
    from mark1.io.pages.annotation import get_image_format

    if not destination:
        raise InputError("--annotate must name a file or a directory, got ''")
    path = as_path(destination)
    with prefix_errors(destination):
        is_existing_directory = path.is_dir()
        is_directory = is_existing_directory or not path.suffix or destination.endswith(("/", os.sep))
        if is_directory and not is_existing_directory:
            if os.path.lexists(path):
                raise InputError("is not a directory; --annotate takes a directory, or a .png or .jpg file")
            check_writable(path.parent)
    if not is_directory:
        if len(files) > 1:
            raise InputError(f"--annotate must name a directory for {len(files):,} images, got the file {destination}")
        get_image_format(path)
    output_paths = [path / name for name in _name_output_files(files)] if is_directory else [path]
    if is_existing_directory or not is_directory:
        input_ids = {_get_file_id(as_path(file)) for file in files} - {None}
        for output_path in output_paths:
            if _get_file_id(output_path) in input_ids:
                raise InputError(f"{output_path}: --annotate must not replace an image that is read; name another file")
            check_file(output_path, force)
    return output_paths


def _name_output_files(files: list[str]) -> list[str]:
    """Return a distinct name for each image, even on a file system that ignores case."""
    counts: dict[str, int] = {}
    names = []
    for file in files:
        stem = Path(file).stem
        count = counts[stem.casefold()] = counts.get(stem.casefold(), 0) + 1
        names.append(f"{stem}.annotated{f'-{count}' if count > 1 else ''}.png")
    return names


def _get_file_id(path: Path) -> tuple[int, int] | None:
    """Return what a file shares with its links, or None if it does not exist."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
