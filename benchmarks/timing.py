"""The rows of the benchmark table, and their timing."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

_MIN_TOTAL_SECONDS = 0.2  # fast jobs get further rounds, until they have taken this long
_path_counter = count()


class Measurement(NamedTuple):
    seconds: float
    check: float | str  # an accuracy, or a short description of the output


class Job(NamedTuple):
    """One implementation in a row. Only `work` is timed: `setup` returns its arguments, and `check` gets its result."""

    work: Callable[..., Any]
    check: Callable[[Any], float | str]
    setup: Callable[[], tuple[Any, ...]] = tuple

    def run_timed(self) -> tuple[float, Any]:
        """The seconds that `work` takes, and its result."""
        arguments = self.setup()
        start_time = time.perf_counter()
        result = self.work(*arguments)
        seconds = time.perf_counter() - start_time
        time.sleep(min(seconds / 10, 0.1))  # idle BLAS threads spin for a while, which would slow the next job
        return seconds, result


# From an input size to mark1's job followed by those of any peers, or to a measurement made in another process.
JobBuilder = Callable[[Any], list[Job] | Measurement]


@dataclass(frozen=True)
class Row:
    name: str
    build_jobs: JobBuilder
    description: str
    input_template: str  # with {} for the sizes
    sizes: tuple[int | str, ...]
    peer: str = ""
    rounds: int = 3
    target_ratio: float | None = None
    target_seconds: float | None = None

    @property
    def group(self) -> str:
        function = getattr(self.build_jobs, "func", self.build_jobs)  # that of a partial
        return function.__module__.removeprefix("rows.")

    @property
    def interface(self) -> str:
        return "command line" if self.description.startswith("`mark1 ") else "Python"

    def measure_sizes(self) -> list[list[Measurement]]:
        """For each size, the measurements of mark1 and of the fastest peer."""
        measurements = []
        for index, size in enumerate(self.sizes):
            jobs = self.build_jobs(size)
            # The first round of the first size may include compilation.
            rounds = max(self.rounds, 2) if index == 0 else self.rounds
            measurements.append([jobs] if isinstance(jobs, Measurement) else measure_jobs(jobs, rounds))
        return measurements


ROWS: list[Row] = []


def register_row(
    name: str, description: str, input_template: str, *sizes: int | str, **options: Any
) -> Callable[[JobBuilder], JobBuilder]:
    """A decorator that adds a row to the table. `options` are the optional fields of `Row`."""

    def append_row(build_jobs: JobBuilder) -> JobBuilder:
        ROWS.append(Row(name, build_jobs, description, input_template, sizes, **options))
        return build_jobs

    return append_row


def measure_jobs(jobs: list[Job], rounds: int) -> list[Measurement]:
    """The best time of the first job, and of the fastest other one.

    The jobs are interleaved, so that a change in the computer's load affects all alike.
    """
    round_times = []
    start_time = time.perf_counter()
    while len(round_times) < rounds or time.perf_counter() - start_time < _MIN_TOTAL_SECONDS:
        times, results = zip(*(job.run_timed() for job in jobs), strict=True)
        round_times.append(times)
    best_times = map(min, zip(*round_times, strict=True))
    measurement, *peer_measurements = (
        Measurement(seconds, job.check(result)) for job, seconds, result in zip(jobs, best_times, results, strict=True)
    )
    return [measurement, *sorted(peer_measurements)[:1]]


def make_unique_path(suffix: str = "") -> Path:
    """An unused path in the working directory."""
    return Path(f"output-{next(_path_counter)}{suffix}")


def run_mark1(*arguments: object) -> Any:
    """Run `mark1` in a new process, and return its standard output, parsed if that is JSON."""
    output = _run_python("-m", "mark1", *arguments)
    return json.loads(output) if "--json" in arguments else output


def run_mark1_with_output(suffix: str, *arguments: object) -> Path:
    """Run `mark1` in a new process, and return the path given as its `--out`."""
    output_path = make_unique_path(suffix)
    run_mark1(*arguments, "--out", output_path)
    return output_path


def run_peer_script(peer: Callable[..., Any], *arguments: object) -> Any:
    """Call a peer in a new process that imports only the peer's module. Arguments and result are passed as JSON."""
    source = (
        f"import json, sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
        f"from {peer.__module__} import {peer.__name__} as peer\n"
        "print(json.dumps(peer(*map(json.loads, sys.argv[1:]))))"
    )
    return json.loads(_run_python("-c", source, *(json.dumps(argument, default=str) for argument in arguments)))


def _run_python(*arguments: object) -> str:
    return subprocess.check_output([sys.executable, *map(str, arguments)], text=True)
