"""Arguments that several commands share."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mark1._utils.errors import InputError
from mark1.cli.parsing import check_repeated_values

if TYPE_CHECKING:
    from mark1.plotting.themes import ThemeName

ScenarioName = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A shipped name (see 'mark1 list') or a TOML file.")
]
ChangesOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a scenario key, as in timing.exposure=100ms."),
]
SeedOption = Annotated[int | None, typer.Option(metavar="N", help="Use this seed, not the scenario's.")]
MachineFile = Annotated[Path, typer.Argument(metavar="MACHINE", help="A machine.npz, or the directory of its run.")]
OutputDirectory = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The output directory; by default, a new one under runs/.")
]
Stepwise = Annotated[bool, typer.Option("--stepwise", help="Simulate every event. Slower, with the same result.")]
NoReport = Annotated[bool, typer.Option("--no-report", help="Do not write report.html.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an output file that exists.")]
ThemeOption = Annotated[
    str | None, typer.Option(metavar="light|dark", help="The colours of figures: light for print; by default, dark.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print only the result, as JSON.")]


def parse_changes(texts: list[str] | None, seed: int | None = None, optional_prefix: str = "") -> dict[str, Any]:
    """Parse the values of --set and --seed. `optional_prefix` is removed from each key."""
    from mark1.experiments.scenario import normalize_dotted_key, parse_change

    assignments = [parse_change(text) for text in texts or []]
    if seed is not None:
        assignments.append(("seed", seed))
    values_by_key: dict[str, list[Any]] = {}
    for key, value in assignments:
        values_by_key.setdefault(normalize_dotted_key(key).removeprefix(optional_prefix), []).append(value)
    for key, values in values_by_key.items():
        check_repeated_values(key, values, may_override=True)
    return {key: values[-1] for key, values in values_by_key.items()}


def parse_theme_option(text: str | None, has_output: bool = True, remedy: str = "add --figure") -> "ThemeName":
    """Parse the value of --theme, which is an error unless the command `has_output` with figures."""
    if text is None:
        return "dark"
    from mark1.plotting.themes import parse_theme

    if not has_output:
        raise InputError(f"--theme applies to figures, but none is written; {remedy}")
    return parse_theme(text).name


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))
