"""A sweep's output directory: the plan's identity, and a journal with a line for each finished run."""

import json
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mark1._utils.errors import InputError, InputWarning, prefix_errors
from mark1._utils.files import AnyPath, check_size, write_text
from mark1.experiments.output_directory import check_output_directory, create_output_directory
from mark1.sweeps.board_checks import check_recorded_boards
from mark1.sweeps.plan import Plan
from mark1.sweeps.revisions import UNMARKED_REVISION
from mark1.sweeps.runs import Row

IDENTITY_FILE = "sweep.json"
JOURNAL_FILE = "journal.jsonl"
RESULTS_FILE = "results.csv"
SUMMARY_FILE = "summary.csv"
FIGURE_FILE = "sweep.png"
_MAX_FILE_BYTES = 256 << 20


def find_output_directory(plan: Plan) -> Path:
    """Return the directory under runs/ that has this sweep unfinished, or else create a new one."""
    for file in sorted(Path("runs").glob(f"*/{IDENTITY_FILE}")):
        with suppress(InputError):
            if not file.with_name(RESULTS_FILE).exists() and not _describe_change(_read_identity(file), plan):
                return file.parent
    return create_output_directory(None, f"{plan.name}-sweep")


def read_journal(plan: Plan, out: AnyPath) -> dict[str, dict[int, Row]]:
    """Return the successful runs by revision and run index. A directory that contains any other work is refused."""
    directory = check_output_directory(out)
    with prefix_errors(out):
        if not (directory / IDENTITY_FILE).exists():
            for name in (JOURNAL_FILE, RESULTS_FILE, SUMMARY_FILE, FIGURE_FILE):
                if (directory / name).exists():
                    raise InputError(f"contains {name} from other work; choose a new directory")
            return {}
        if change := _describe_change(_read_identity(directory / IDENTITY_FILE), plan):
            raise InputError(f"{change} since this sweep began; undo that to resume it, or choose a new directory")
        if not (directory / JOURNAL_FILE).exists():
            return {}
        check_size(directory / JOURNAL_FILE, _MAX_FILE_BYTES)
        rows: dict[str, dict[int, Row]] = {}
        for line in (directory / JOURNAL_FILE).read_bytes().splitlines():
            # A kill can truncate a line, and then its run is repeated.
            with suppress(ValueError, TypeError, LookupError):
                index, row, *revision = json.loads(line)
                if index in range(len(plan)) and row["status"] == "ok":
                    rows.setdefault(revision[0] if revision else UNMARKED_REVISION, {})[index] = row
        check_recorded_boards(plan, rows.values())
        return rows


@contextmanager
def open_journal(plan: Plan, directory: Path, revision: str) -> Iterator[Callable[[int, Row], None]]:
    """Yield a function that appends a run's index and row to the journal.

    Each line is one write, so two sweeps in one directory cannot interleave their lines. A failed write does not stop
    the sweep, whose scores are still in memory.
    """
    path = directory / JOURNAL_FILE
    may_be_truncated = False  # the last line, by a kill or a full disk

    def append_row(index: int, row: Row) -> None:
        nonlocal may_be_truncated
        line = json.dumps([index, row, revision]).encode() + b"\n"
        if may_be_truncated:
            line = b"\n" + line
        try:
            may_be_truncated = os.write(descriptor, line) < len(line)
        except OSError as error:
            message = f"{path}: {error.strerror}; if this sweep is stopped, unrecorded runs are repeated."
            warnings.warn(message, InputWarning, stacklevel=1)

    with prefix_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
        if not (directory / IDENTITY_FILE).exists():
            write_text(directory / IDENTITY_FILE, json.dumps(plan.identity | plan.function_digests) + "\n")
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    try:
        may_be_truncated = os.fstat(descriptor).st_size > 0
        yield append_row
    finally:
        os.close(descriptor)


def _read_identity(file: Path) -> dict[str, Any]:
    with prefix_errors(file.name), suppress(json.JSONDecodeError, UnicodeDecodeError):
        check_size(file, _MAX_FILE_BYTES)
        identity = json.loads(file.read_bytes())
        if isinstance(identity, dict) and isinstance(identity.get("inputs"), list):
            return identity
    raise InputError(f"{file.name} is damaged, or not a sweep's; choose a new directory")


def _describe_change(old: dict[str, Any], plan: Plan) -> str | None:
    """Describe how `plan` differs from the identity `old`, or return None if it does not."""
    new = plan.identity | plan.function_digests
    for key, change in (
        ("vary", "the varied keys or values have changed"),
        ("scenario", "the scenario or its objects have changed" if plan.objects else "the scenario has changed"),
        ("seeds", "the seeds have changed"),
        ("rules", "a learning rule, or a value that it uses, has changed"),
        ("measures", "a measure, or a value that it uses, has changed"),
    ):
        if old.get(key) != new.get(key):
            return change
    for index, item in enumerate(plan.inputs):
        if old["inputs"][index : index + 1] != [new["inputs"][index]]:
            return f"the input {item.path} has changed"
    return None
