"""`Slides` as `stimuli.train` or `stimuli.test`. They are on the retina already, and bypass the optics."""

import os

from mark1._utils.cache import get_or_create
from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.files import AnyPath, as_path
from mark1.experiments.objects import get_object
from mark1.experiments.slide_files import is_slides_file, read_slides
from mark1.facade.machine import Machine
from mark1.io.scenario_paths import is_placeholder
from mark1.stimuli.images import images
from mark1.stimuli.slides import Slides


def is_given_slides(source: object) -> bool:
    """Return whether a value of `stimuli.train` or `stimuli.test` stands for `Slides`, rather than for pictures."""
    return isinstance(source, str | os.PathLike) and (is_placeholder(str(source)) or is_slides_file(source))


def load_given_slides(key: str, source: str) -> Slides:
    if (slides := get_object(key, source)) is not None:
        assert isinstance(slides, Slides)
        return slides
    with prefix_errors(key):
        return get_or_create(("slides", source), lambda: read_slides(as_path(source)))


def load_checked_slides(key: str, source: str, rows: int, columns: int) -> Slides:
    """Load the slides of `key`, and check them against a retina of `rows` × `columns` cells."""
    return _check_retina(key, load_given_slides(key, source), rows, columns)


def load_machine_slides(path: AnyPath, machine: Machine) -> Slides:
    """Load a NAME.slides.npz as it is, or a set of pictures through the optics of `machine`."""
    if not is_slides_file(path):
        return images(path, like=machine)
    return _check_retina(path, read_slides(as_path(path)), machine.board.rows, machine.board.columns)


def _check_retina(name: object, slides: Slides, rows: int, columns: int) -> Slides:
    if (slides.rows, slides.columns) != (rows, columns):
        raise InputError(
            f"{name}: the retina has {rows}×{columns} cells, got slides of {slides.rows}×{slides.columns}; "
            "use a board and slides of one size"
        )
    return slides
