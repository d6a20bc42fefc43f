"""Formatted terminal output with Rich. Markup is off throughout, and users' text goes through `make_text`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from mark1._utils.durations import format_duration
from mark1._utils.progress import ProgressCallback
from mark1._utils.typing import Array
from mark1.cli.terminal import format_qualifier, make_text

if TYPE_CHECKING:
    from mark1.experiments.result import Result
    from mark1.stimuli.slides import Slides
    from mark1.training.scoring import Score

_AMBER = "#ffc845"
_MAX_RETINA_WIDTH = 40  # characters


def create_console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def report_compilation(stderr_console: Console | None = None) -> AbstractContextManager[None]:
    """Print a notice on stderr if a kernel is compiled inside the block."""
    from mark1._numba.jit import notify_on_compile  # imports numba, which `mark1 list` does not need

    def print_notice() -> None:
        console = stderr_console or create_console(stderr=True)
        console.print("Compiling the kernels, to be stored in the cache directory.")

    return notify_on_compile(print_notice)


@contextmanager
def show_progress(description: str) -> Iterator[ProgressCallback]:
    """Show a progress bar on stderr, and a notice if a kernel is compiled."""
    stderr_console = create_console(stderr=True)
    columns = description, BarColumn(complete_style=_AMBER), MofNCompleteColumn(), TimeElapsedColumn()
    progress_bar = Progress(*columns, console=stderr_console, transient=True, disable=not stderr_console.is_terminal)
    with progress_bar, report_compilation(stderr_console):
        task = progress_bar.add_task(description, total=None)
        yield lambda completed, total: progress_bar.update(task, completed=completed, total=total)


def _render_retina(picture: Array) -> Text:
    """Render two rows of cells in each line of text."""
    stride = math.ceil(picture.shape[1] / _MAX_RETINA_WIDTH)
    rows = picture[::stride, ::stride].tolist()
    glyphs = " ▄▀█" if create_console().encoding.startswith("utf") else ' ,"#'
    lines = []
    for upper_row, lower_row in zip_longest(rows[::2], rows[1::2], fillvalue=()):
        cell_pairs = zip_longest(upper_row, lower_row, fillvalue=0)
        lines.append("".join(glyphs[2 * upper + lower] for upper, lower in cell_pairs))
    return Text("\n".join(lines), style=_AMBER, no_wrap=True)


def _render_lamps(lamps: list[bool]) -> Text:
    glyphs = "○●" if create_console().encoding.startswith("utf") else "o*"
    return Text(" ".join(glyphs[is_lit] for is_lit in lamps), style=_AMBER)


def _render_score(score: "Score", separator: str = " ") -> Text:
    scores = Text(f"accuracy {score.accuracy:.1%}, exact {score.exact:.1%}", style="bold")
    return Text.assemble(scores, f" ({score.count:,} slides{format_qualifier(score.qualifier, separator)})")


def print_score(score: "Score") -> None:
    create_console().print(_render_score(score), soft_wrap=True)


def print_readings(rows: list[dict[str, Any]]) -> None:
    stdout_console = create_console()
    for row in rows:
        line = make_text(f"{row['file']}: ")
        if row["blank"]:
            line.append("blank", "bold").append("  no ink stands out from plain paper", "dim")
        else:
            line.append(make_text("undecided" if row["label"] is None else row["label"], "bold"))
            line.append("  ").append(_render_lamps(row["lamps"]))
            line.append("  " + " ".join(f"{meter:+.2f}" for meter in row["meters"]) + " V", "dim")
        stdout_console.print(line, soft_wrap=True)


def print_slides(slides: "Slides", total: int) -> None:
    from rich.columns import Columns
    from rich.panel import Panel

    stdout_console = create_console()
    panels = []
    for picture, label in zip(slides.pictures, slides.labels, strict=True):
        for index, frame in enumerate(picture.reshape(-1, slides.rows, slides.columns)):
            subtitle = f"frame {index + 1} of {slides.frames}" if slides.frames > 1 else None
            subtitle = subtitle if picture.any() else "blank"
            panels.append(
                Panel(_render_retina(frame), title=make_text(label), subtitle=subtitle, padding=0, expand=False)
            )
    stdout_console.print(Columns(panels))
    if total > len(slides):
        stdout_console.print(f"{len(slides)} of {total:,} slides")


def print_result(result: "Result") -> None:
    from mark1.plotting.formatting import format_machine, format_reading, format_training

    slides = result.slides.test
    reading = result.test.reading
    details = Table.grid(padding=(0, 2))
    details.add_column(style="dim")
    details.add_row("Slide", make_text(format_reading(slides.labels[0], reading.labels[0])))
    details.add_row("Lamps", _render_lamps(reading.lamps[0].tolist()))
    details.add_row()
    for name, score in result.scores_by_title.items():
        details.add_row(name, _render_score(score, separator="\n"))
    details.add_row()
    details.add_row("Training", format_training(result.training))
    details.add_row(
        "Time", f"{format_duration(result.training.seconds)} simulated, in {format_duration(result.wall_seconds)}"
    )
    layout = Table.grid(padding=(0, 2))
    frames = slides[0].pictures.reshape(-1, slides.rows, slides.columns)
    layout.add_row(_render_retina(frames[frames.sum(axis=(1, 2)).argmax()]), details)  # the brightest
    stdout_console = create_console()
    stdout_console.print(Text.assemble(make_text(result.name, "bold"), f": {format_machine(result.machine)}"))
    stdout_console.print(layout)
    for note in result.notes:
        stdout_console.print(make_text(f"Note: {note}", "yellow"), soft_wrap=True)


def print_lists(lists: Mapping[str, Mapping[str, str]]) -> None:
    stdout_console = create_console()
    for heading, entries in lists.items():
        table = Table.grid(padding=(0, 2))
        table.add_column(style=_AMBER, min_width=16, no_wrap=True)
        for name, description in entries.items():
            table.add_row(f"  {name}", make_text(description))
        stdout_console.print(Text(heading, style="bold"), table, "", sep="\n")


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a table whose first column is left-aligned, and the others right-aligned."""
    columns = [Column(heading, justify="right", overflow="fold") for heading in headings]
    columns[0].justify = "left"
    table = Table(*columns, box=None, header_style="dim", pad_edge=False)
    for row in rows:
        table.add_row(*map(make_text, row))
    create_console().print(table)
