"""Output directories: an earlier run's files are never overwritten."""

from contextlib import suppress
from itertools import count
from pathlib import Path

from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.files import AnyPath, as_path, check_writable
from mark1.experiments.slide_files import SLIDES_SUFFIX

RESULT_FILE = "result.json"
MACHINE_FILE = "machine.npz"
BOARD_FILE = "board.graphml"
INITIAL_BOARD_FILE = "initial-board.graphml"
REPORT_FILE = "report.html"
SLIDES_FILES = {key: f"{key}{SLIDES_SUFFIX}" for key in ("train", "test")}  # by key of [stimuli]


def check_output_directory(directory: AnyPath) -> Path:
    """Check that `directory` contains no results, and that it or its nearest existing parent is writable."""
    path = as_path(directory)
    with prefix_errors(directory):
        for name in (RESULT_FILE, MACHINE_FILE, BOARD_FILE, REPORT_FILE, INITIAL_BOARD_FILE, *SLIDES_FILES.values()):
            if (path / name).exists():
                raise InputError(f"contains {name} from an earlier run; choose a new directory")
        check_writable(next(candidate for candidate in (path, *path.absolute().parents) if candidate.exists()))
    return path


def create_output_directory(directory: AnyPath | None, name: str) -> Path:
    """Create `directory`, which may exist without results, or by default the first free runs/NAME-NUMBER."""
    if directory is not None:
        path = check_output_directory(directory)
        with prefix_errors(directory):
            path.mkdir(parents=True, exist_ok=True)
        return path
    numbers = count(1)
    with prefix_errors("runs"):
        while True:
            path = Path("runs", f"{Path(name).name}-{next(numbers)}")
            with suppress(FileExistsError):
                path.mkdir(parents=True)
                return path
