"""mark1 run, resume, list and new."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated

import typer

from mark1._utils.errors import prefix_errors
from mark1._utils.shell import join_command
from mark1.cli.options import (
    AsJson,
    ChangesOption,
    Force,
    MachineFile,
    NoReport,
    OutputDirectory,
    ScenarioName,
    SeedOption,
    Stepwise,
    ThemeOption,
    parse_changes,
    parse_theme_option,
)
from mark1.cli.outputs import check_file, print_result_on_exit, print_written_paths
from mark1.cli.stopping import exit_on_signal
from mark1.cli.terminal import print_line

if TYPE_CHECKING:
    from mark1.experiments.result import Result


def run_scenario(
    scenario: ScenarioName,
    changes: ChangesOption = None,
    seed: SeedOption = None,
    out: OutputDirectory = None,
    stepwise: Stepwise = False,
    no_report: NoReport = False,
    theme: ThemeOption = None,
    as_json: AsJson = False,
) -> None:
    """Train and test a machine, and write a report."""
    from mark1.experiments.run import run

    _run_and_save(
        partial(run, scenario, parse_changes(changes, seed), stepwise=stepwise), out, no_report, theme, as_json
    )


def resume_training(
    machine_file: MachineFile,
    changes: ChangesOption = None,
    out: OutputDirectory = None,
    stepwise: Stepwise = False,
    no_report: NoReport = False,
    theme: ThemeOption = None,
    as_json: AsJson = False,
) -> None:
    """Continue training a saved machine, or teach it your hand with --set stimuli.train=SHEET."""
    from mark1.experiments.resuming import resume

    _run_and_save(
        partial(resume, machine_file, parse_changes(changes), stepwise=stepwise), out, no_report, theme, as_json
    )


def _run_and_save(
    run_experiment: Callable[..., "Result"], out: Path | None, no_report: bool, theme: str | None, as_json: bool
) -> None:
    from mark1._utils.files import write_text
    from mark1._utils.interrupts import defer_interrupts
    from mark1._utils.preloading import preload_matplotlib
    from mark1.cli import printing
    from mark1.cli.precompilation import precompile_kernels
    from mark1.experiments.output_directory import MACHINE_FILE, REPORT_FILE, check_output_directory
    from mark1.experiments.run import Interrupted

    theme_name = parse_theme_option(theme, not no_report, "remove --no-report")
    check_output_directory(out or "runs")
    stages = ["reading", "training"] if no_report else ["reading", "training", "stepwise"]
    with exit_on_signal() as notice, precompile_kernels(stages), ExitStack() as preloading:
        if not no_report:
            preloading.enter_context(preload_matplotlib())
        with printing.show_progress("Training") as progress:
            try:
                result = run_experiment(progress=progress)
            except Interrupted as interrupted:
                # Saved before the progress bar closes, which fails if the terminal has hung up.
                with defer_interrupts(lambda: None):
                    machine_path = interrupted.trial.save(out) / MACHINE_FILE
                resume_command = join_command(["mark1", "resume", str(machine_path)])
                notice.message = f"Interrupted; the machine is saved. To resume: {resume_command}"
                raise
        with print_result_on_exit(result.summary, partial(printing.print_result, result), as_json):
            stop_requested = Event()
            with defer_interrupts(stop_requested.set):
                output_directory = result.save(out)
            if not no_report:
                notice.message = f"Interrupted; the run is saved in {output_directory}, without its report."
                if stop_requested.is_set():
                    raise KeyboardInterrupt
                preloading.close()  # after saving, since matplotlib's first import can take many seconds
                from mark1.reports.report import render_report

                write_text(output_directory / REPORT_FILE, render_report(result, theme_name, in_processes=True))
    if not as_json:
        print_written_paths(output_directory if no_report else output_directory / REPORT_FILE)


def list_bundled_names() -> None:
    """List the shipped scenarios, boards, typefaces and classroom examples."""
    from mark1._utils.files import list_bundled_files
    from mark1.cli.printing import print_lists
    from mark1.stimuli.fonts import FAMILIES
    from mark1.textbook.bayes_file import EXAMPLE_FILE
    from mark1.textbook.examples import BUILT_IN_TABLES

    print_lists(
        {
            "Scenarios (mark1 run NAME)": _read_descriptions(list_bundled_files("scenarios")),
            "Boards (wiring.board)": _read_descriptions(list_bundled_files("wiring")),
            "Type families (stimuli.faces; one face is FAMILY-STYLE; installed fonts work too)": {
                family: ", ".join(styles) for family, styles in FAMILIES.items()
            },
            "Points (mark1 neuron NAME, mark1 mlp NAME)": {
                name: table.description for name, table in BUILT_IN_TABLES.items()
            },
            "Hypotheses (mark1 bayes NAME)": _read_descriptions({EXAMPLE_FILE.stem: EXAMPLE_FILE}),
        }
    )


def _read_descriptions(files: dict[str, Path]) -> dict[str, str]:
    """Describe each bundled file: a TOML file by the comment on its first line."""
    descriptions = {}
    for name, path in files.items():
        if path.suffix == ".toml":
            descriptions[name] = path.read_text("utf-8").partition("\n")[0].lstrip("# ")
        else:
            descriptions[name] = "A fitted board, with its response code."
    return descriptions


def copy_scenario(
    scenario: Annotated[str, typer.Argument(metavar="SCENARIO", help="The shipped scenario to start from.")],
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="The copy; by default, my-SCENARIO.toml.")
    ] = None,
    force: Force = False,
) -> None:
    """Copy a shipped scenario, to edit."""
    from mark1._utils.config import parse_choice
    from mark1._utils.files import list_bundled_files, write_text

    files = list_bundled_files("scenarios")
    name = parse_choice(scenario, tuple(files), "scenario")
    file = file or Path(f"my-{name}.toml")
    with prefix_errors(file):
        if file.is_dir():
            file /= f"my-{name}.toml"
    if not file.suffix:  # a name without a suffix could be mistaken for a bundled scenario
        file = file.with_suffix(".toml")
    check_file(file, force)
    write_text(file, files[name].read_text("utf-8"))
    print_line(f"Wrote {file}. Edit it, then: {join_command(['mark1', 'run', str(file)])}")
