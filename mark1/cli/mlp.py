"""mark1 mlp."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mark1._utils.errors import InputError, prefix_errors
from mark1.cli.options import AsJson, ChangesOption, Force, ThemeOption, parse_changes, parse_theme_option
from mark1.cli.outputs import check_board, check_figure, print_result_on_exit
from mark1.cli.terminal import format_qualifier, print_line
from mark1.cli.textbook_options import (
    FigureFile,
    HiddenSizes,
    Holdout,
    InputColumns,
    OutputColumn,
    TestTable,
    parse_hidden_sizes,
)

if TYPE_CHECKING:
    from mark1.experiments.scenario import Scenario
    from mark1.experiments.stimuli import SlideSets
    from mark1.plotting.themes import ThemeName
    from mark1.stimuli.slides import Slides
    from mark1.textbook.examples import Examples
    from mark1.textbook.mlp_classifier import Network

_MAX_PRINTED_EXAMPLES = 16


def run_mlp(
    source: Annotated[
        str, typer.Argument(metavar="[SOURCE]", help="A CSV file; and, or, xor, parity or lecture; or a scenario.")
    ] = "xor",
    hidden: HiddenSizes = None,
    discrete: Annotated[bool, typer.Option("--discrete", help="Synapses of -1, 0 or +1, and two-state units.")] = False,
    cords: Annotated[int | None, typer.Option(metavar="N", help="Maximum synapses of a discrete hidden unit.")] = None,
    epochs: Annotated[int | None, typer.Option(metavar="N", help="By default, 5 or enough for 1,000 batches.")] = None,
    rate: Annotated[float, typer.Option(metavar="R", help="Adam's initial learning rate.")] = 0.01,
    batch: Annotated[int, typer.Option(metavar="N", help="Examples in each step.")] = 128,
    output: OutputColumn = None,
    inputs: InputColumns = None,
    test: TestTable = None,
    holdout: Holdout = None,
    changes: ChangesOption = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The seed of the weights and held-out rows.")] = None,
    board: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a discrete net's hidden layers as a board.")
    ] = None,
    figure: FigureFile = None,
    theme: ThemeOption = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Train a multilayer perceptron by backpropagation."""
    from mark1.board.formats import write_board
    from mark1.cli.printing import show_progress
    from mark1.experiments.tables import is_table
    from mark1.textbook.mlp_classifier import train_mlp
    from mark1.textbook.splitting import load_table_split

    check_figure(figure, force)
    theme_name = parse_theme_option(theme, bool(figure))
    if (board or cords is not None) and not discrete:
        raise InputError("--board and --cords apply to a discrete net; add --discrete")
    if board:
        check_board(board, force)
    hidden_sizes = None if hidden is None else parse_hidden_sizes(hidden)
    training_set: Examples | Slides
    test_set: Examples | Slides | None
    outlets = None
    notes: list[str] = []
    with show_progress("Training") as progress:
        if not is_table(source):
            if output or inputs or test or holdout is not None:
                raise InputError(f"{source}: --output, --input, --test and --holdout apply to a CSV file; use --set")
            scenario = _load_scenario(source, parse_changes(changes, seed))
            with prefix_errors(source):
                slides = _make_slides(scenario)
            training_set, test_set = slides.train, slides.test
            seed = scenario.seed
            if discrete:
                cords = scenario.fitting.cords if cords is None else cords
                outlets = scenario.machine.outlets
        else:
            if changes:
                raise InputError(f"{source}: --set applies to a scenario, but this is a table; remove it")
            seed = 1 if seed is None else seed
            training_set, test_set, notes = load_table_split(source, test, output, inputs or (), holdout, seed)
        with prefix_errors(source):
            network = train_mlp(
                training_set,
                hidden=hidden_sizes,
                discrete=discrete,
                cords=cords,
                outlets=outlets,
                epochs=epochs,
                batch=batch,
                rate=rate,
                seed=seed,
                progress=progress,
            )
    summary = network.summary()
    overlap = None
    if test_set:
        summary["test"] = network.summarize_test(test_set)
        overlap = network.measure_overlap(test_set)
    print_text = partial(_print_network, network, summary, overlap.qualifier if overlap else "")
    notes += overlap.list_notes() if overlap else []
    with print_result_on_exit(lambda: summary, print_text, as_json, notes=notes, paths=[board, figure]):
        if board:
            write_board(network.board(), board)
        if figure:
            _save_network_figure(network, figure, theme_name)


def _load_scenario(source: str, changes: dict[str, Any]) -> "Scenario":
    from mark1.experiments.comparison import disable_fresh_distortions
    from mark1.experiments.scenario import load_scenario

    return disable_fresh_distortions(load_scenario(source, changes))


def _make_slides(scenario: "Scenario") -> "SlideSets":
    """Make the slides of `scenario`. Its board's cords are unused: a board file gives only the retina and optics."""
    from mark1._utils.files import locate_file
    from mark1.experiments.run import build_board, build_slides
    from mark1.experiments.stimuli import make_slides

    with prefix_errors("wiring.board"):
        is_recipe = locate_file("wiring", scenario.wiring.board).suffix.lower() == ".toml"
    if is_recipe:
        optics = scenario.stimuli.build_optics(scenario.machine.rows or 20, scenario.machine.columns or 20)
        return make_slides(scenario.stimuli, optics, scenario.seed)
    board = build_board(scenario)
    return build_slides(scenario, replace(board, fitting={**board.fitting, "fitted_on": ""}))


def _save_network_figure(network: "Network", path: Path, theme: "ThemeName") -> None:
    from mark1.plotting.decision_regions import has_regions, mlp_regions
    from mark1.plotting.style import save_figure
    from mark1.plotting.textbook import mlp_loss

    draw_figure = mlp_regions if has_regions(network) else mlp_loss
    save_figure(draw_figure(network, theme=theme), path)


def _print_network(network: "Network", summary: dict[str, Any], test_qualifier: str) -> None:
    from mark1.cli.printing import print_table
    from mark1.plotting.neuron_text import format_vector
    from mark1.textbook.examples import Examples

    sizes = "-".join(map(str, summary["sizes"]))
    print_line(
        f"{summary['form'].capitalize()} {sizes} net: {summary['weights']:,} weights, {summary['epochs']:,} epochs"
    )
    examples = network.examples
    if isinstance(examples, Examples) and len(examples.points) <= _MAX_PRINTED_EXAMPLES:
        rows = zip(map(format_vector, examples.points), examples.labels, network.predict(examples), strict=True)
        print_table(("inputs", "class", "read as"), list(rows))
    print_line(f"Training: {_format_score(summary['train'])}")
    if "test" in summary:
        print_line(f"Test: {_format_score(summary['test'])}{format_qualifier(test_qualifier)}")


def _format_score(score: dict[str, Any]) -> str:
    return f"{score['accuracy']:.1%} right of {score['count']:,}"
