"""Running a sweep: plan → pending runs → workers → rows."""

import warnings
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing, nullcontext
from functools import partial
from typing import Any

from mark1._utils.errors import InputError, InputWarning, check_type
from mark1._utils.files import AnyPath, as_path
from mark1._utils.progress import ProgressCallback
from mark1.experiments.measures import Measures
from mark1.experiments.scenario import normalize_changes
from mark1.sweeps.board_checks import check_board_functions
from mark1.sweeps.forking import ForkedPool
from mark1.sweeps.journal import RESULTS_FILE, SUMMARY_FILE, open_journal, read_journal
from mark1.sweeps.plan import Plan, make_plan
from mark1.sweeps.result import SweepResult, write_csv
from mark1.sweeps.revisions import UNMARKED_REVISION, get_revision, rows_agree, select_checks
from mark1.sweeps.runs import FinishedRun, build_failed_row
from mark1.sweeps.workers import check_workers, run_locally
from mark1.training.operator import CustomRule


def sweep(
    scenario: AnyPath,
    vary: Mapping[str, Any] | None = None,
    changes: Mapping[str, Any] | None = None,
    *,
    seeds: int | None = None,
    rule: CustomRule | None = None,
    measures: Measures | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    out: AnyPath | None = None,
    progress: ProgressCallback | None = None,
) -> SweepResult:
    """Run a scenario with each combination of some values, on the same seeds.

    A run that fails gives a row with its error, and the others continue.

    Parameters
    ----------
    scenario : str or path-like
        The name of a shipped scenario, or a TOML file.
    vary : dict, optional
        Lists of values by dotted key, such as {"wiring.threshold": [1, 2, 3]}, or named choices, in the form of
        [sweep.vary]. By default, the scenario's own. The values may be the Python objects that `run` takes, and a
        mapping in place of a list gives them labels, as in {"wiring.board": {"sparse": sparse, "dense": dense}}.
    changes : mapping, optional
        Values by dotted key for every run, as in `run`.
    seeds : int, optional
        The number of consecutive seeds, from the scenario's seed. By default its `sweep.seeds`, or 5.
    rule : callable, optional
        A learning rule for every run, as in `train`. To compare rules, vary "training.rule"; None is the built-in one.
    measures : mapping of str to callable, optional
        Functions of a run's `Result` that each return a number, a boolean or a string, and become columns.
    workers : int, optional
        The maximum number of concurrent runs. By default, one for each core, or the cluster's capacity.
    scheduler : str, optional
        The address of a Dask scheduler, such as "tcp://HOST:PORT". By default, the runs use local processes.
    out : str or path-like, optional
        A directory for results.csv, summary.csv and a journal, from which the same call resumes a stopped sweep.
        Without it, nothing is written.
    progress : callable, optional
        Called after each run as `progress(done, total)`, with numbers of runs.

    Returns
    -------
    SweepResult

    Raises
    ------
    InputError
        If an argument is invalid, a varied value gives no valid scenario, `out` contains other work, or the cluster
        fails.

    Examples
    --------
    >>> import mark1
    >>> mark1.sweep("bars", {"wiring.a_units": [20, 40]}, seeds=3, workers=1)
    <Sweep of bars: 6 runs, 0 failed>
    >>> boards = {"small": lambda seed: mark1.random_board(a_units=20, seed=seed), "shipped": "anywhere"}
    >>> measures = {"peak": lambda result: result.machine.potentiometers.max()}
    >>> result = mark1.sweep("bars", {"wiring.board": boards}, seeds=1, measures=measures, workers=1)
    >>> [(row["wiring.board"], row["a_units"], row["peak"] > 0) for row in result.rows]
    [('small', 20, True), ('shipped', 100, True)]
    """
    if vary is not None:
        check_type(vary, dict, 'give vary as {"wiring.threshold": [1, 2, 3]}')
    plan = make_plan(scenario, vary, normalize_changes(changes, rule=rule), seeds, measures)
    result = run_plan(plan, workers, scheduler, out, progress)
    write_tables(result)
    return result


def run_plan(
    plan: Plan,
    workers: int | None,
    scheduler: str | None,
    out: AnyPath | None,
    progress: ProgressCallback | None,
    pool: ForkedPool | None = None,
) -> SweepResult:
    """Execute the runs of `plan` that the journal in `out` lacks. `write_tables` saves the result."""
    check_workers(workers)
    if scheduler is not None and not check_type(scheduler, str, "give the scheduler's address").strip():
        raise InputError(f"scheduler must be an address such as tcp://HOST:PORT, got {scheduler!r}")
    directory = None if out is None else as_path(out)
    check_board_functions(plan)
    rows_by_revision = read_journal(plan, directory) if directory else {}
    current_revision = get_revision(plan)
    outcomes = rows_by_revision.pop(current_revision, {})
    resumed = set(outcomes)
    for index in range(len(plan)):
        if error := plan.get_setting(index).error:
            outcomes[index] = build_failed_row(error)
    issued_warnings: set[str] = set()

    def compute_runs(requested: Iterable[int]) -> None:
        indices = sorted(set(requested) - outcomes.keys())
        if not indices:
            return
        with (
            closing(_start_runs(plan, indices, workers, scheduler, pool)) as runs,
            open_journal(plan, directory, current_revision) if directory else nullcontext() as append_row,
        ):
            for index, row in runs:
                for message in row.pop("warnings", ()):
                    if message not in issued_warnings:
                        issued_warnings.add(message)
                        warnings.warn(message, InputWarning, stacklevel=1)
                outcomes[index] = row
                if append_row:
                    append_row(index, row)
                if progress:
                    progress(len(outcomes), len(plan))

    # The journal is append-only, so a sweep that is stopped during these checks makes the same decision again.
    for revision, rows in rows_by_revision.items():
        compute_runs(select_checks(plan, rows))
        agree = partial(rows_agree, compare_descriptions=revision != UNMARKED_REVISION)  # 0.1.0 stored few of them
        if all(agree(row, outcomes[index]) for index, row in rows.items() if index in outcomes):
            outcomes.update({index: row for index, row in rows.items() if index not in outcomes})
    compute_runs(range(len(plan)))
    outdated = set()
    for rows in rows_by_revision.values():
        for index, row in rows.items():
            if rows_agree(row, outcomes[index], compare_descriptions=False):
                resumed.add(index)
            else:
                outdated.add(index)
    return SweepResult(
        plan=plan,
        outcomes=[outcomes[index] for index in range(len(plan))],
        resumed=len(resumed),
        outdated=len(outdated - resumed),
        output_directory=directory,
    )


def write_tables(result: SweepResult) -> None:
    """Write summary.csv and results.csv, if the sweep has an output directory."""
    if result.output_directory:
        write_csv(result.output_directory / SUMMARY_FILE, result.label_rows(result.summary))
        write_csv(result.output_directory / RESULTS_FILE, result.label_rows(result.rows))


def _start_runs(
    plan: Plan, indices: list[int], workers: int | None, scheduler: str | None, pool: ForkedPool | None
) -> Generator[FinishedRun]:
    if scheduler:
        from mark1.sweeps.cluster import run_on_cluster

        return run_on_cluster(plan, indices, scheduler, workers)
    return run_locally(plan, indices, workers, pool)
