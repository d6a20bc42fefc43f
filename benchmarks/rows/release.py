"""Whole commands against version 0.1.0, which is extracted from this repository's history."""

import csv
import json
import os
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

from rows.lab import BOARD_SIZES, SWEEP_ARGUMENTS, compute_mean_accuracy, read_results
from timing import Job, make_unique_path, register_row

RELEASE_COMMIT = "e65883e3cc0c3f9240930a092969317e7adbd374"
PEER = "version 0.1.0"


@cache
def extract_release():
    """Return a directory from which the release can be imported."""
    directory = make_unique_path().resolve()
    directory.mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE_COMMIT], cwd=Path(__file__).parents[2])
    subprocess.run(["tar", "-x"], input=archive, cwd=directory, check=True)
    for name in ("scenarios", "wiring"):
        (directory / "mark1" / name).symlink_to(directory / name)
    return directory


def run_command(import_directory, arguments, is_cold):
    """Run `mark1` in a new process, and return its output directory."""
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    if import_directory:
        environment["PYTHONPATH"] = str(import_directory)
    if is_cold:
        environment["NUMBA_CACHE_DIR"] = str(make_unique_path().resolve())
    output_directory = make_unique_path()
    command = [sys.executable, "-m", "mark1", *map(str, arguments), "--out", output_directory]
    subprocess.run(command, env=environment, capture_output=True, check=True)
    return output_directory


def read_accuracy(directory):
    return json.loads((directory / "result.json").read_text())["test"]["accuracy"]


def build_jobs(*arguments, is_cold=False, check=read_accuracy):
    return [Job(partial(run_command, directory, arguments, is_cold), check) for directory in (None, extract_release())]


@register_row(
    "first-run", "`mark1 run` with an empty kernel cache", "{} slides", 9360, peer=PEER, rounds=2, target_ratio=2.5
)
def build_first_run_jobs(_):
    return build_jobs("run", extract_release() / "scenarios/letters.toml", is_cold=True)


@register_row("run-and-report", "`mark1 run` with its report", "{} slides", 9360, peer=PEER, rounds=4, target_ratio=1.5)
def build_run_and_report_jobs(_):
    return build_jobs("run", extract_release() / "scenarios/letters.toml")


@register_row(
    "large-run",
    "`mark1 run e-vs-x` on `ideal`, with its files",
    "{} A-units",
    51_200,
    peer=PEER,
    rounds=2,
    target_ratio=4,
)
def build_large_run_jobs(a_units):
    return build_jobs("run", "e-vs-x", "--set", "machine.preset=ideal", "--set", f"wiring.a_units={a_units}")


@register_row("sweep-release", "`mark1 sweep bars` on two workers", "{} runs", 1000, peer=PEER, target_ratio=2)
def build_sweep_jobs(runs):
    arguments = "sweep", *SWEEP_ARGUMENTS, "--seeds", runs // len(BOARD_SIZES), "--workers", 2
    return build_jobs(
        *arguments, check=lambda directory: compute_mean_accuracy(csv.DictReader(read_results(directory).splitlines()))
    )
