"""mark1 neuron."""

from functools import partial
from itertools import cycle, islice, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mark1._utils.errors import InputError, prefix_errors
from mark1.cli.options import AsJson, Force, ThemeOption, parse_theme_option
from mark1.cli.outputs import check_figure, check_film, print_result_on_exit
from mark1.cli.terminal import print_line
from mark1.cli.textbook_options import FigureFile, InputColumns, split_values

if TYPE_CHECKING:
    from mark1.textbook.neuron import Neuron

_STOP_REASONS_WORST_FIRST = ("not_separable", "epoch_limit", "tolerance", "converged")


def run_neuron(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A CSV file, or and, or, xor, parity or lecture.")],
    weights: Annotated[
        str | None, typer.Option(metavar="W0,W1,...", help="Initial weights, bias first; by default, random.")
    ] = None,
    rate: Annotated[str, typer.Option(metavar="R", help="Above 0 and at most 1.")] = "1",
    tolerance: Annotated[float, typer.Option(metavar="E", help="Stop when an epoch's summed error is under it.")] = 0,
    epochs: Annotated[int | None, typer.Option(metavar="N", help="The maximum number to run.")] = None,
    outputs: Annotated[
        list[str] | None,
        typer.Option(
            "--output", metavar="COLUMN", help="The classes, if not the last column; repeat for more neurons."
        ),
    ] = None,
    inputs: InputColumns = None,
    positives: Annotated[
        list[str] | None,
        typer.Option("--positive", metavar="CLASS", help="The class that becomes 1: once, or once for each output."),
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The seed of the initial weights.")] = None,
    steps: Annotated[int, typer.Option(min=0, max=10**9, metavar="N", help="Print at most N steps.")] = 200,
    figure: FigureFile = None,
    film: Annotated[Path | None, typer.Option(metavar="FILE", help="Animate the dividing line, as a .gif.")] = None,
    theme: ThemeOption = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Train a single neuron, showing each step."""
    from mark1.textbook.examples import read_examples
    from mark1.textbook.neuron import train_neuron

    check_figure(figure, force)
    check_film(film, force)
    theme_name = parse_theme_option(theme, bool(figure or film), "add --figure or --film")
    example_sets = read_examples(file, outputs or (), inputs or ())
    output_count = len(example_sets)
    if weights is not None and seed is not None:
        raise InputError("--seed determines the initial weights, so it cannot be used with --weights; remove one")
    if positives and len(positives) not in (1, output_count):
        raise InputError(
            f"--positive must be given once, or once for each --output ({output_count}), got {len(positives)} values"
        )
    if (figure or film) and output_count > 1:
        raise InputError(f"--figure and --film show one neuron, got {output_count} outputs; give --output once")
    train = partial(
        train_neuron,
        weights=None if weights is None else split_values(weights),
        rate=rate,
        tolerance=tolerance,
        epochs=epochs,
        seed=1 if seed is None else seed,
    )
    positive_classes = cycle(positives) if positives else repeat(None)
    with prefix_errors(file):
        neurons = [train(examples, positive=next(positive_classes)) for examples in example_sets]
    if figure or film:
        from mark1.plotting.decision_regions import dividing_line, write_neuron_film
        from mark1.plotting.style import save_figure

        line_figure = dividing_line(neurons[0], theme=theme_name)  # rejects more than two inputs, before any output
    get_summary = partial(_summarize_neurons, neurons)
    with print_result_on_exit(get_summary, partial(_print_neurons, neurons, steps), as_json, paths=[figure, film]):
        if film:
            write_neuron_film(neurons[0], film, theme=theme_name)
        if figure:
            save_figure(line_figure, figure)


def _summarize_neurons(neurons: list["Neuron"]) -> dict[str, Any]:
    summaries = [neuron.summary() for neuron in neurons]
    if len(summaries) == 1:
        return summaries[0]
    return {
        "weights": [summary["weights"] for summary in summaries],
        "epochs": max(neuron.epochs for neuron in neurons),
        "stop_reason": min((neuron.stop_reason for neuron in neurons), key=_STOP_REASONS_WORST_FIRST.index),
        "outputs": summaries,
    }


def _print_neurons(neurons: list["Neuron"], max_steps: int) -> None:
    for index, neuron in enumerate(neurons):
        if index > 0:
            print_line()
        _print_neuron(neuron, max_steps)


def _print_neuron(neuron: "Neuron", max_steps: int) -> None:
    from mark1.plotting.neuron_text import format_classes, format_number, format_step, format_stop_reason, format_vector

    point_count = len(neuron.examples.labels)
    input_names = ", ".join(neuron.examples.inputs)
    print_line(format_classes(neuron))
    print_line(f"x = (1, {input_names}), w = {format_vector(neuron.start)}, rate {format_number(neuron.rate)}")
    for step in islice(neuron.steps(), max_steps):
        if step.row == 0:
            print_line()
            print_line(f"Epoch {step.epoch}")
        for line in format_step(neuron, step):
            print_line(f"  {line}")
        if step.row == point_count - 1:
            print_line(f"  summed error {neuron.errors[step.epoch - 1]}, w = {format_vector(step.after)}")
    step_count = point_count * neuron.epochs
    if step_count > max_steps:
        print_line()
        print_line(f"{step_count - max_steps:,} steps are not shown; --steps {step_count} prints them all.")
    print_line()
    print_line(format_stop_reason(neuron))
    print_line(f"w = {format_vector(neuron.weights)}")
