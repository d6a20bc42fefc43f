"""mark1 preview."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mark1.cli.options import AsJson, ChangesOption, parse_changes, print_json


def preview_images(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="An image, or a set of pictures.")],
    changes: ChangesOption = None,
    machine_file: Annotated[
        Path | None, typer.Option("--machine", metavar="MACHINE", help="Use this machine's optics.")
    ] = None,
    count: Annotated[int, typer.Option(min=1, metavar="N", help="Slides to show, taking the classes in turn.")] = 12,
    as_json: AsJson = False,
) -> None:
    """Show what the retina sees of your pictures."""
    from mark1.cli import printing
    from mark1.experiments.preview import preview_slides

    with printing.report_compilation():
        slides, total = preview_slides(path, parse_changes(changes), machine_file, count)
    if as_json:
        labelled_pictures = zip(slides.labels, slides.pictures.tolist(), strict=True)
        print_json([{"label": label, "cells": _format_cells(picture)} for label, picture in labelled_pictures])
    else:
        printing.print_slides(slides, total)


def _format_cells(picture: list[Any]) -> list[Any]:
    """Return a string for each row, or a list of them for each frame of a moving slide."""
    if isinstance(picture[0][0], list):
        return [_format_cells(frame) for frame in picture]
    return ["".join("#" if cell else "." for cell in row) for row in picture]
