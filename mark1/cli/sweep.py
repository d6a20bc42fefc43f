"""mark1 sweep."""

from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mark1._utils.errors import InputError
from mark1.cli.options import (
    AsJson,
    ChangesOption,
    OutputDirectory,
    ScenarioName,
    ThemeOption,
    parse_changes,
    parse_theme_option,
    print_json,
)
from mark1.cli.stopping import exit_on_signal
from mark1.cli.terminal import make_text, print_line, print_notes

if TYPE_CHECKING:
    from mark1.sweeps.plan import Plan
    from mark1.sweeps.result import SweepResult


def run_sweep(
    scenario: ScenarioName,
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=V1,V2", help="Try each value. Repeat for a grid; by default, the scenario's own."),
    ] = None,
    seeds: Annotated[int | None, typer.Option(metavar="N", help="Run each setting on N seeds.")] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="The number of concurrent runs; by default, one per core.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    changes: ChangesOption = None,
    out: OutputDirectory = None,
    theme: ThemeOption = None,
    as_json: AsJson = False,
) -> None:
    """Compare settings over several seeds. The same command resumes a stopped sweep."""
    from mark1.sweeps.axes import parse_vary
    from mark1.sweeps.journal import FIGURE_FILE, RESULTS_FILE, SUMMARY_FILE, find_output_directory
    from mark1.sweeps.plan import make_plan
    from mark1.sweeps.sweep import write_tables

    theme_name = parse_theme_option(theme)
    plan = make_plan(scenario, parse_vary(vary) if vary else None, parse_changes(changes), seeds)
    directory = out or find_output_directory(plan)
    with exit_on_signal(f"Stopped. The finished runs are kept in {directory}; the same command resumes the sweep."):
        result = _execute_plan(plan, workers, scheduler, directory)
        if len(result.failed) == len(plan):
            write_tables(result)
            first_error = result.failed[0]["error"]
            raise InputError(f"{scenario}: every run failed (see {directory / RESULTS_FILE}): {first_error}")
        from mark1.reports.sweep_table import list_errors, list_notes  # after the runs, since it loads matplotlib

        for line in list_errors(result):
            print_line(line, stderr=True)
        try:
            from mark1.plotting.style import save_figure
            from mark1.plotting.sweeps import sweep_figure

            write_tables(result)
            save_figure(sweep_figure(result, theme=theme_name), directory / FIGURE_FILE)
        finally:
            if as_json:
                counts = {"runs": len(plan), "resumed": result.resumed, "failed": len(result.failed)}
                print_json({"folder": str(directory), **counts, "summary": result.summary})
            else:
                _print_result(result)
            print_notes(list_notes(result), stderr=as_json)
    if not as_json:
        print_line(f"Wrote {RESULTS_FILE}, {SUMMARY_FILE} and {FIGURE_FILE} in {directory}")


def _execute_plan(plan: "Plan", workers: int | None, scheduler: str | None, directory: Path) -> "SweepResult":
    from mark1._utils.preloading import preload_matplotlib
    from mark1.cli.printing import show_progress
    from mark1.sweeps.forking import fork_workers
    from mark1.sweeps.sweep import run_plan
    from mark1.sweeps.workers import count_workers

    with ExitStack() as preloading:
        # Forking comes first, since the progress bar starts a thread.
        local_worker_count = count_workers(workers, len(plan)) if scheduler is None else 0
        with fork_workers(plan, local_worker_count) as pool, show_progress("Sweeping") as progress:
            start_preloading = cache(lambda: preloading.enter_context(preload_matplotlib("scipy.special")))

            def report_progress(done: int, total: int) -> None:
                progress(done, total)
                if pool:  # its workers have runs queued by now, and this process only waits
                    start_preloading()

            return run_plan(plan, workers, scheduler, directory, report_progress, pool)


def _print_result(result: "SweepResult") -> None:
    from rich.table import Column, Table
    from rich.text import Text

    from mark1.cli.printing import create_console
    from mark1.plotting.sweeps import format_sweep_size
    from mark1.reports.sweep_table import MAX_TABLE_ROWS, format_columns, list_footnotes

    plan = result.plan
    columns = format_columns(result)
    axis_headings = (Text(make_text(axis.name).plain.replace(".", ".\n", 1)) for axis in plan.axes)
    table = Table(
        *(Column(heading, overflow="fold") for heading in axis_headings),
        *(Column(name, justify="right", no_wrap=True) for name in columns),
        box=None,
        header_style="dim",
    )
    for setting, *cells in zip(plan.settings[:MAX_TABLE_ROWS], *columns.values(), strict=False):
        table.add_row(*map(make_text, [*setting.labels.values(), *cells]))
    title = Text.assemble(make_text(plan.name, "bold"), make_text(f": {format_sweep_size(result)}"))
    terminal = create_console()
    terminal.print(title, soft_wrap=True)
    terminal.print(table)
    for line in list_footnotes(result):
        print_line(line)
