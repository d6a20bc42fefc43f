"""Options that the neuron, mlp, bayes and compare commands share."""

from pathlib import Path
from typing import Annotated

import typer

from mark1._utils.errors import InputError

_MAX_SIZE_DIGITS = 9

FigureFile = Annotated[
    Path | None, typer.Option("--figure", metavar="FILE", help="Save a figure, as .png, .svg or .pdf.")
]
InputColumns = Annotated[
    list[str] | None, typer.Option("--input", metavar="COLUMN", help="Use only this input; repeat it for more.")
]
OutputColumn = Annotated[str | None, typer.Option(metavar="COLUMN", help="The classes, if not the last column.")]
TestTable = Annotated[Path | None, typer.Option(metavar="FILE", help="Test on this CSV file, not on held-out rows.")]
Holdout = Annotated[
    float | None,
    typer.Option(metavar="F", help="The fraction of a table's rows to test on; 0 for none. By default, 0.2."),
]
HiddenSizes = Annotated[
    str | None, typer.Option(metavar="N1,N2", help="The units in each hidden layer of the multilayer perceptron.")
]


def split_values(text: str) -> list[str]:
    """Split `text` at commas, or at semicolons if it has any, which allows decimal commas."""
    text = text.strip().strip("()[]")
    separator = ";" if ";" in text else ","
    return [part.strip() for part in text.split(separator)] if text else []


def parse_hidden_sizes(text: str) -> list[int]:
    parts = split_values(text)
    if not all(part.isdecimal() and len(part) <= _MAX_SIZE_DIGITS and int(part) > 0 for part in parts):
        raise InputError(
            f"--hidden must be positive integers of at most {_MAX_SIZE_DIGITS} digits, got {text!r}; "
            "give the units in each hidden layer, as in --hidden 32,16"
        )
    return [int(part) for part in parts]
