"""mark1 reproduce."""

from typing import TYPE_CHECKING, Annotated

import typer

from mark1._utils.errors import InputError
from mark1.cli.options import AsJson, NoReport, OutputDirectory, ThemeOption, parse_theme_option, print_json
from mark1.cli.terminal import make_text, print_line

if TYPE_CHECKING:
    from mark1.reproductions.suite import Reproduction


def reproduce_experiments(
    numbers: Annotated[
        list[int] | None, typer.Argument(metavar="[NUMBER]...", help="Run only these experiments, 1 to 11.")
    ] = None,
    out: OutputDirectory = None,
    no_report: NoReport = False,
    theme: ThemeOption = None,
    as_json: AsJson = False,
) -> None:
    """Run the published experiments, and print expected against measured."""
    from mark1.cli.printing import create_console, show_progress
    from mark1.experiments.output_directory import REPORT_FILE, check_output_directory, create_output_directory
    from mark1.reproductions import suite

    if no_report and out:
        raise InputError("--no-report leaves nothing to write to --out; remove one of them")
    theme_name = parse_theme_option(theme, not no_report, "remove --no-report")
    if not no_report:
        check_output_directory(out or "runs")
    with show_progress("Reproducing") as progress:
        reproductions = suite.run_reproductions(numbers or (), progress)
    if as_json:
        print_json([row for reproduction in reproductions for row in reproduction.summary()])
    else:
        _print_reproductions(reproductions)
        create_console().print(f"{suite.format_totals(reproductions)}.")
    if not no_report:
        from mark1.reports.reproductions import write_reproductions

        report_path = create_output_directory(out, "reproduce") / REPORT_FILE
        write_reproductions(reproductions, report_path, theme=theme_name)
        print_line(f"Set-ups, sources and figures: {report_path}", stderr=as_json)


def _print_reproductions(reproductions: "list[Reproduction]") -> None:
    from rich.table import Column, Table

    from mark1.cli.printing import create_console

    value_columns = (Column(name, justify="right", no_wrap=True) for name in ("expected", "measured"))
    table = Table("", *value_columns, Column(no_wrap=True), box=None, header_style="dim", pad_edge=False)
    for reproduction in reproductions:
        table.add_row(make_text(f"{reproduction.number}. {reproduction.title}", "bold"))
        for row in reproduction.findings.rows:
            verdict = make_text(row.verdict, "dim" if row.holds else "bold")
            table.add_row(*map(make_text, (row.title, row.expected_text, row.measured_text)), verdict)
    create_console().print(table)
    for reproduction in reproductions:
        explanations = [row.explanation for row in reproduction.findings.rows if row.explanation and not row.holds]
        for explanation in dict.fromkeys(explanations):
            create_console().print(make_text(f"{reproduction.number}. {explanation}"))
