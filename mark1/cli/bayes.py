"""mark1 bayes."""

import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from mark1._utils.errors import InputError, prefix_errors
from mark1.cli.options import AsJson, Force, ThemeOption, parse_theme_option
from mark1.cli.outputs import check_figure, print_result_on_exit
from mark1.cli.terminal import print_line
from mark1.cli.textbook_options import FigureFile, split_values

if TYPE_CHECKING:
    from mark1.textbook.bayes import Consultation

_GAUGE_WIDTH = 40  # characters


def run_consultation(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A TOML file, or the example: misconceptions.")],
    answers: Annotated[
        str | None, typer.Option(metavar="A1,A2,...", help="From -5 to 5, or yes, no or unknown; by default, it asks.")
    ] = None,
    scale: Annotated[float | None, typer.Option(metavar="N", help="The answer that means yes, instead of 5.")] = None,
    accept: Annotated[
        float | None, typer.Option(metavar="F", help="Accept above this fraction of the highest probability (0.8).")
    ] = None,
    reject: Annotated[float | None, typer.Option(metavar="F", help="Reject below this fraction of it (0.2).")] = None,
    figure: FigureFile = None,
    theme: ThemeOption = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Evaluate hypotheses by Bayes' rule, one question at a time."""
    from mark1.textbook.bayes import Consultation

    check_figure(figure, force)
    theme_name = parse_theme_option(theme, bool(figure))
    consultation = Consultation(file, scale=scale, accept=accept, reject=reject)
    with prefix_errors(file):
        if answers is None:
            _ask_questions(consultation)
        for answer in split_values(answers or ""):
            consultation.answer(answer)
    print_text = partial(_print_consultation, consultation)
    with print_result_on_exit(consultation.summary, print_text, as_json, paths=[figure]):
        if figure:
            from mark1.plotting.style import save_figure
            from mark1.plotting.textbook import trajectories

            save_figure(trajectories(consultation, theme=theme_name), figure)


def _ask_questions(consultation: "Consultation") -> None:
    """Prompt on stderr, so that stdout holds only the result."""
    scale = f"{consultation.settings.scale:g}"
    if consultation.title:
        _print_prompt(consultation.title)
    _print_prompt(f"Answer from -{scale} (no) through 0 to {scale} (yes), or yes, no or unknown.")
    while symptom := consultation.next_symptom:
        question = symptom.question or f"{symptom.name}?"
        _print_prompt(f"{question} ", end="")
        line = sys.stdin.readline()
        if not line:
            _print_prompt("")
            raise InputError(f"the answers ended before {symptom.name!r}; give more, or use --answers")
        if not sys.stdin.isatty():
            _print_prompt(line.strip())
        try:
            consultation.answer(line.strip())
        except InputError as error:
            if not sys.stdin.isatty():  # the next line is meant for the next question
                raise
            _print_prompt(f"  {error}")
    skipped_count = len(consultation.symptoms) - len(consultation.answers)
    if skipped_count:
        verb = "is" if skipped_count == 1 else "are"
        _print_prompt(f"No verdict can change now, so {skipped_count:,} of the questions {verb} not asked.")
    _print_prompt("")


def _print_prompt(text: str, end: str = "\n") -> None:
    # A title or question may be a multi-line TOML string.
    print_line(text.replace("\n", " "), stderr=True, end=end)


def _print_consultation(consultation: "Consultation") -> None:
    answered = zip(consultation.symptoms, consultation.answers, strict=False)
    step_labels = ["prior", *(f"{symptom.name} = {answer:g}" for symptom, answer in answered)]
    label_width = max(map(len, step_labels))
    for index, row in enumerate(consultation.summary()):
        if index > 0:
            print_line()
        print_line(f"{row['hypothesis']}: {row['verdict']}, with probability {row['probability']:.4g}")
        print_line(
            f"  reachable from {row['lowest']:.4g} to {row['highest']:.4g}; "
            f"rejected below {row['reject_below']:.4g}, accepted above {row['accept_above']:.4g}"
        )
        for label, probability in zip(step_labels, [row["prior"], *row["trajectory"]], strict=True):
            print_line(f"  {label:{label_width}}  {probability:<10.4g} {_format_gauge(probability, row)}")
    if not consultation.settled:
        print_line()
        print_line(
            f"Only {len(consultation.answers):,} of {len(consultation.symptoms):,} are answered; "
            "the rest could change a verdict."
        )


def _format_gauge(probability: float, row: dict[str, float]) -> str:
    """Mark `probability` and both thresholds on a scale from 0 to the highest reachable probability."""
    characters = ["."] * (_GAUGE_WIDTH + 1)
    for value, marker in ((row["reject_below"], "|"), (row["accept_above"], "|"), (probability, "*")):
        index = round(_GAUGE_WIDTH * value / (row["highest"] or 1))
        characters[min(_GAUGE_WIDTH, index)] = marker
    return "".join(characters)
