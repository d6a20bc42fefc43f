"""mark1 compare."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from mark1._utils.durations import format_duration
from mark1.cli.options import AsJson, ChangesOption, Force, SeedOption, ThemeOption, parse_changes, parse_theme_option
from mark1.cli.outputs import check_figure, print_result_on_exit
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
    from mark1.experiments.comparison import Comparison


def compare_classifiers(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A scenario; a CSV file; or xor, parity and so on.")],
    changes: ChangesOption = None,
    seed: SeedOption = None,
    hidden: HiddenSizes = None,
    mlp_epochs: Annotated[int | None, typer.Option(metavar="N", help="By default, as in 'mark1 mlp'.")] = None,
    output: OutputColumn = None,
    inputs: InputColumns = None,
    test: TestTable = None,
    holdout: Holdout = None,
    figure: FigureFile = None,
    theme: ThemeOption = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Compare the Mark I with single neurons, a multilayer perceptron and Bayes."""
    from mark1.cli.printing import show_progress
    from mark1.experiments.comparison import compare

    check_figure(figure, force)
    theme_name = parse_theme_option(theme, bool(figure))
    overrides = parse_changes(changes, seed)
    hidden_sizes = None if hidden is None else parse_hidden_sizes(hidden)
    with show_progress("Comparing") as progress:
        comparison = compare(
            source,
            overrides,
            hidden=hidden_sizes,
            mlp_epochs=mlp_epochs,
            output=output,
            inputs=inputs or (),
            test=test,
            holdout=holdout,
            progress=progress,
        )
    print_text = partial(_print_comparison, comparison)
    with print_result_on_exit(comparison.summary, print_text, as_json, notes=comparison.notes, paths=[figure]):
        if figure:
            from mark1.plotting.style import save_figure
            from mark1.plotting.textbook import side_by_side

            save_figure(side_by_side(comparison, theme=theme_name), figure)


def _print_comparison(comparison: "Comparison") -> None:
    from mark1.cli.printing import print_table

    slide_counts = f"{comparison.train:,} training and {comparison.test:,} test {comparison.noun}"
    print_line(f"{comparison.name}: preset {comparison.preset}, {slide_counts}{format_qualifier(comparison.qualifier)}")
    rows = [
        [
            row.method,
            *(f"{fraction:.1%}" for fraction in (row.right, row.wrong, row.undecided, row.best_guess)),
            f"{row.weights:,}",
            format_duration(row.seconds),
        ]
        for row in comparison.rows
    ]
    print_table(("method", "right", "wrong", "undecided", "best guess", "weights", "time"), rows)
