"""The Typer application, and the name of each command."""

from typing import Annotated

import typer

from mark1._utils.version import VERSION
from mark1.cli import (
    bayes,
    board,
    compare,
    console,
    images,
    mlp,
    neuron,
    read,
    reproduce,
    scenarios,
    scoring,
    show,
    sweep,
)
from mark1.cli.parsing import CheckedCommand

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"mark1 {VERSION}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Simulate Rosenblatt's Mark I Perceptron. Start with: mark1 run letters"""


app.command("run")(scenarios.run_scenario)
app.command("list")(scenarios.list_bundled_names)
app.command("new")(scenarios.copy_scenario)
app.command("resume")(scenarios.resume_training)
app.command("read")(read.read_images)
app.command("test")(scoring.score_machine)
app.command("preview")(images.preview_images)
app.add_typer(board.app, name="board")
app.command("show")(show.show_figure)
app.command("trace")(show.trace_signals)
app.command("console")(console.serve_console)
app.command("sweep")(sweep.run_sweep)
app.command("reproduce")(reproduce.reproduce_experiments)
app.command("neuron")(neuron.run_neuron)
app.command("mlp")(mlp.run_mlp)
app.command("bayes")(bayes.run_consultation)
app.command("compare")(compare.compare_classifiers)
for _command in (*app.registered_commands, *board.app.registered_commands):
    _command.cls = CheckedCommand
