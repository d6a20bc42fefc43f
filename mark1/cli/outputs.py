"""Output files of commands. Each path is checked before the computation starts."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.files import as_path, check_output_file
from mark1.cli.options import print_json
from mark1.cli.terminal import print_line, print_notes


def check_file(path: Path, force: bool) -> None:
    """Reject a `path` that cannot be written, or that exists unless `force` is set."""
    with prefix_errors(path):
        check_output_file(path)
        if not force and os.path.lexists(as_path(path)):
            raise InputError("exists already; name another file, or add --force")


def check_board(path: Path, force: bool) -> None:
    from mark1.board.formats import get_board_format

    with prefix_errors(path):
        get_board_format(path)
    check_file(path, force)


def check_figure(path: Path | None, force: bool) -> None:
    if path:
        from mark1.plotting.style import get_figure_format

        get_figure_format(path)
        check_file(path, force)


def check_film(path: Path | None, force: bool) -> None:
    if path:
        from mark1.plotting.gif import check_gif_suffix

        check_gif_suffix(path)
        check_file(path, force)


def find_unused_path(stem: str, suffix: str) -> Path:
    """Return the first of STEM-1.SUFFIX, STEM-2.SUFFIX, ... that does not exist."""
    paths = (Path(f"{stem}-{number}.{suffix}") for number in itertools.count(1))
    return next(path for path in paths if not os.path.lexists(path))


def print_written_paths(*paths: Path | None) -> None:
    for path in filter(None, paths):
        print_line(f"Wrote {path}")


@contextmanager
def print_result_on_exit(
    get_summary: Callable[[], object],
    print_text: Callable[[], None],
    as_json: bool,
    *,
    notes: Iterable[str] = (),
    paths: Iterable[Path | None] = (),
) -> Iterator[None]:
    """Print a result and its `notes` after the block that writes its files, even if writing fails.

    `paths` are listed only if the block succeeds. The files are written first, so a closed stdout cannot lose them.
    """
    try:
        yield
    finally:
        if as_json:
            print_json(get_summary())
        else:
            print_text()
        print_notes(notes, stderr=as_json)
    if not as_json:
        print_written_paths(*paths)
