"""One run of a sweep, as a worker executes it."""

import copy
import pickle
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from threadpoolctl import ThreadpoolController

from mark1._utils.cache import enable_cache, get_or_create
from mark1._utils.durations import SECOND
from mark1._utils.errors import InputError, InputWarning
from mark1.board.board import Board
from mark1.experiments.measures import compute_measures
from mark1.experiments.result import Result
from mark1.experiments.run import build_experiment, run_experiment
from mark1.experiments.scenario import Scenario
from mark1.io.scenario_paths import map_paths

Row = dict[str, Any]
FinishedRun = tuple[int, Row]  # a run's index, and its outcome
# No wall-clock time: a row is the same wherever and whenever it is computed.
COLUMNS = (
    "status",
    "accuracy",
    "exact",
    "count",
    "unseen_accuracy",
    "unseen_exact",
    "epochs",
    "presentations",
    "corrections",
    "simulated_seconds",
    "stop_reason",
    "preset",
    "a_units",
    "potentiometers",
    "state_digest",
    "notes",
    "error",
    "test_overlap",
    "test_qualifier",
)
# A varied name or a user's measure replaces the one of these columns that has its name.
BOARD_COLUMNS = (
    "r_units",
    "layers",
    "cords",
    "inhibitory_cords",
    "cords_between_units",
    "loop_cords",
    "max_delay_seconds",
    "mean_threshold",
    "max_outlet_use",
    "coverage",
)
MEASURES_KEY = "measures"


@dataclass(frozen=True)
class Job:
    """What a worker needs for one run."""

    index: int
    name: str  # of the scenario
    values: dict[str, Any]  # as in a `Setting`, with the seed
    paths: tuple[str, ...]  # of the inputs, on the computer that planned the sweep
    fingerprint: str
    objects: dict[str, Any]  # by dotted key or `MEASURES_KEY`; each as it is, or as the bytes of `pickle_object`


def run_job(job: Job, input_directory: Path | None = None) -> FinishedRun:
    """Execute a run, with the original inputs or their copies in `input_directory`. An error gives a failed row."""
    original_paths = {}  # by local path

    def resolve_input(name: str) -> str:
        original_path = job.paths[int(name.partition("/")[0])]
        local_path = str(input_directory / name) if input_directory else original_path
        original_paths[local_path] = original_path
        return local_path

    def restore_paths(message: str) -> str:
        for local_path, original_path in original_paths.items():
            message = message.replace(str(Path(local_path).parent), str(Path(original_path).parent))
        return message

    values = copy.deepcopy(job.values)
    map_paths(values, resolve_input)
    with warnings.catch_warnings(record=True, action="always", category=InputWarning) as caught:
        try:
            with limit_to_one_thread(), enable_cache(job.fingerprint):
                row = _compute_row(job.name, values, job.objects)
        except Exception as error:
            message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            row = build_failed_row(restore_paths(", ".join([message, *getattr(error, "__notes__", ())])))
    for warning in caught or ():
        if issubclass(warning.category, InputWarning):  # raised again by the process that runs the sweep
            row.setdefault("warnings", []).append(restore_paths(str(warning.message)))
        else:
            warnings.showwarning(warning.message, warning.category, warning.filename, warning.lineno)
    return job.index, row


def build_failed_row(message: str) -> Row:
    return {"status": "failed", "error": message}


def _compute_row(scenario_name: str, values: dict[str, Any], objects: dict[str, Any]) -> Row:
    objects = {key: pickle.loads(item) if isinstance(item, bytes) else item for key, item in objects.items()}
    measures = objects.pop(MEASURES_KEY, {})
    for key, reference in objects.items():
        section_name, _, name = key.partition(".")
        values[section_name][name] = reference
    scenario = Scenario.from_mapping(values) if objects else _get_scenario(values)
    experiment = build_experiment(scenario, scenario_name)
    if measures:
        experiment.record_origin()  # so that a measure can save the run
    result = run_experiment(experiment, time.perf_counter())
    row = _build_row(result)
    if "wiring.board" in objects:
        row["board"] = str(experiment.scenario.wiring.board)  # with the digest of the board that was drawn
    if measures:
        row[MEASURES_KEY] = compute_measures(result, measures)
    return row


def _get_scenario(values: dict[str, Any]) -> Scenario:
    """Return the scenario of `values`, which is validated once for all the seeds of a setting."""
    key = "scenario", repr(values | {"seed": None})
    scenario = get_or_create(key, lambda: Scenario.from_mapping(values), is_small=True)
    return scenario.model_copy(update={"seed": values["seed"]})


def _compute_board_columns(board: Board) -> Row:
    """Return `BOARD_COLUMNS`: statistics that cost much less than the shortest run."""
    outlet_use = board.outlet_use
    unit_sources = board.sources[board.sources >= board.cells] - board.cells
    return {
        "r_units": board.r_units,
        "layers": board.depth if len(unit_sources) else 1,
        "cords": len(board.sources),
        "inhibitory_cords": int(np.count_nonzero(board.signs < 0)),
        "cords_between_units": int(np.count_nonzero(unit_sources < board.a_units)),
        "loop_cords": len(board.loop_cords),
        "max_delay_seconds": int(board.cord_delays.max()) / SECOND if board.has_delays else 0.0,
        "mean_threshold": int(board.thresholds.sum()) / board.a_units,
        "max_outlet_use": int(outlet_use.max()),
        "coverage": int(np.count_nonzero(outlet_use)) / board.cells,
    }


def _build_row(result: Result) -> Row:
    summary = result.summary()
    unseen = {f"unseen_{name}": value for name, value in summary.get("unseen_faces", {}).items()}
    fields = summary | summary["test"] | unseen | {"status": "ok", "notes": " ".join(result.notes)}
    row = {column: fields[column] for column in COLUMNS if fields.get(column) not in (None, "")}
    row |= _compute_board_columns(result.machine.board)
    # These keys are for the printed table and the figure, and are not columns of results.csv.
    if result.test.overlap.significant:
        row["overlap"] = result.test.overlap.count
    elif result.test.qualifier:
        row["qualifier"] = result.test.qualifier
    return row


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """The workers already use every core, so threads within a run would only cause contention."""
    previous_thread_count = numba.config.NUMBA_NUM_THREADS
    numba.config.NUMBA_NUM_THREADS = 1
    try:
        controller = _get_threadpool_controller()
        is_limited = all(library.num_threads == 1 for library in controller.lib_controllers)
        with nullcontext() if is_limited else controller.limit(limits=1):
            yield
    finally:
        numba.config.NUMBA_NUM_THREADS = previous_thread_count


@cache
def _get_threadpool_controller() -> Any:
    return ThreadpoolController()  # discovering the libraries takes longer than a short run
