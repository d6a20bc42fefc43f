"""mark1 board: generate, measure, rewire and compare patchboards."""

import json
import os
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mark1._utils.errors import InputError, format_list, prefix_errors
from mark1._utils.files import as_path, list_bundled_files, locate_file
from mark1.board.formats import format_board_suffixes, read_table, write_board, write_table
from mark1.board.limits import DEFAULT_SIDE, OUTLETS
from mark1.cli.options import AsJson, ChangesOption, Force, ScenarioName, SeedOption, parse_changes, print_json
from mark1.cli.outputs import check_board, print_written_paths
from mark1.cli.terminal import print_line

if TYPE_CHECKING:
    from mark1.board.board import Board
    from mark1.board.plugging import UnitEntry
    from mark1.board.table import GraphTable
    from mark1.board.validation import ValidTable
    from mark1.experiments.scenario import Scenario
    from mark1.facade.machine import Machine
    from mark1.stimuli.slides import Slides

_BOARD_HELP = "A board file, a run's directory or machine.npz, a shipped board, or a recipe (drawn with seed 1)."
_OUTPUT_HELP = f"The new board: {format_board_suffixes()}."
_OUTLETS_HELP = "The maximum number of cords per S-cell; 0 lifts the limit."
_UNITS_PER_CHUNK = 1000
_MAX_DIFF_LINES = 20  # of each kind

BoardArgument = Annotated[str, typer.Argument(metavar="BOARD", help=_BOARD_HELP)]
OutputOption = Annotated[Path, typer.Option("--out", metavar="FILE", help=_OUTPUT_HELP)]
BoardSeedOption = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same board.")]
OutletsOption = Annotated[int, typer.Option(metavar="N", min=0, help=_OUTLETS_HELP)]
SlidesOption = Annotated[
    str | None,
    typer.Option("--slides", metavar="SCENARIO", help="Evaluate the units on this scenario's training slides."),
]

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Make, measure, rewire and fit patchboards.")


@app.command("new")
def write_random_board(
    output_path: OutputOption,
    recipe: Annotated[str, typer.Argument(metavar="[RECIPE]", help="A shipped recipe or a TOML file.")] = "local",
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a recipe key, as in a_units=100.")
    ] = None,
    rows: Annotated[int, typer.Option(metavar="N", help="The retina's height.")] = 20,
    columns: Annotated[int, typer.Option(metavar="N", help="The retina's width.")] = 20,
    seed: BoardSeedOption = 1,
    outlets: Annotated[
        int | None, typer.Option(metavar="N", min=0, help=f"{_OUTLETS_HELP} By default {OUTLETS}, or 0 for pooling.")
    ] = None,
    force: Force = False,
) -> None:
    """Draw a random board from a recipe."""
    from mark1.board.graph import tabulate_board
    from mark1.board.recipes import draw_random_board

    check_board(output_path, force)
    overrides = parse_changes(changes, optional_prefix="wiring.")
    if option_keys := overrides.keys() & {"rows", "columns", "seed", "outlets", "recipe"}:
        key = min(option_keys)
        hint = "give it as the first argument" if key == "recipe" else f"use --{key}"
        raise InputError(f"--set {key}: this is not a recipe key; {hint}")
    if not _is_recipe(recipe):
        raise InputError(f"{recipe} is a finished board, not a recipe; copy it with: mark1 board convert")
    board = draw_random_board(
        recipe, rows, columns, "auto" if outlets is None else outlets or None, None, seed, overrides
    )
    _save_board(tabulate_board(board).sort_edges(), output_path)


@app.command("stats")
def print_statistics(
    board: BoardArgument, scenario: SlidesOption = None, changes: ChangesOption = None, as_json: AsJson = False
) -> None:
    """Measure a board, alone or on slides."""
    from mark1.board.statistics import compute_statistics

    arrays = _load_board(board).board
    config = _load_scenario(scenario, changes)
    statistics = compute_statistics(arrays)
    if config:
        from mark1.optimization.unit_statistics import board_stats  # imports numba

        slides = _build_slides(scenario, config, arrays)
        # The board's own counts prevail, since a machine adds potentiometers.
        statistics = board_stats(_build_timed_machine(config, arrays, slides) or arrays, slides) | statistics
    if as_json:
        print_json(statistics)
        return
    for key, value in statistics.items():
        if value is not None:
            decimals = 3 if key == "delay_ms" else 1
            print_line(f"{key.replace('_', ' '):21}{_format_statistic(value, decimals)}")


@app.command("rewire")
def write_rewired_board(
    board: BoardArgument,
    operation: Annotated[
        str,
        typer.Argument(
            metavar="OPERATION", help="move, swap, flip, spread, cut, remove, reallot, recycle, delay or couple."
        ),
    ],
    output_path: OutputOption,
    share: Annotated[
        float | None,
        typer.Option(
            metavar="0..1", help="The fraction of the cords or units; 0.1, or 1 for spread, reallot and delay."
        ),
    ] = None,
    window: Annotated[int | None, typer.Option(metavar="N", help="spread, recycle: the new window's side.")] = None,
    rows: Annotated[str | None, typer.Option(metavar="FIRST-LAST", help="cut: these rows, from 0.")] = None,
    columns: Annotated[str | None, typer.Option(metavar="FIRST-LAST", help="cut: these columns, from 0.")] = None,
    units: Annotated[str | None, typer.Option(metavar="A1,A2", help="remove: these units.")] = None,
    kinds: Annotated[str | None, typer.Option(metavar="LIST", help="recycle: any of dead,duplicate,useless.")] = None,
    delays: Annotated[
        str | None, typer.Option(metavar="LIST", help="delay, couple: the durations to draw from, as in 0,100ms.")
    ] = None,
    sources: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="delay: the cords from any of S,A,R; couple: from A (default) or R."),
    ] = None,
    cords: Annotated[int | None, typer.Option(metavar="N", help="couple: new cords for each selected unit; 1.")] = None,
    inhibitory_share: Annotated[
        float | None, typer.Option(metavar="0..1", help="couple: the fraction of new cords that inhibit; 0.5.")
    ] = None,
    r_units: Annotated[
        int | None, typer.Option(metavar="N", help="couple: the number of R-units, if the board has none; 8.")
    ] = None,
    scenario: SlidesOption = None,
    changes: ChangesOption = None,
    seed: BoardSeedOption = 1,
    outlets: OutletsOption = OUTLETS,
    force: Force = False,
) -> None:
    """Write a rewired copy of a board."""
    from mark1.board.diff import list_differences
    from mark1.board.validation import validate_table
    from mark1.optimization.rewiring import RewireArguments, RewiringConfig, apply_rewiring

    check_board(output_path, force)
    parameters = {
        "share": share,
        "window": window,
        "rows": rows,
        "columns": columns,
        "units": units,
        "kinds": kinds,
        "delays": delays,
        "sources": sources,
        "cords": cords,
        "inhibitory_share": inhibitory_share,
        "r_units": r_units,
    }
    rewiring = RewiringConfig.from_mapping({**parameters, "rewire": operation})
    is_recycling = rewiring.rewire == "recycle"
    if is_recycling != bool(scenario):
        action = "add" if is_recycling else "remove"
        raise InputError(f"only 'recycle' evaluates units on slides; {action} --slides SCENARIO")
    original = _load_board(board)
    config = _load_scenario(scenario, changes)
    slides = _build_slides(scenario, config, original.board) if config else None
    with prefix_errors(board):
        machine = _build_timed_machine(config, original.board, slides) if config and slides else None
        arguments = RewireArguments.from_mapping({"seed": seed, "outlets": outlets or None})
        rewired = validate_table(apply_rewiring(rewiring, original, arguments, slides, machine=machine))
    differences = list_differences(original.board, rewired.board)
    _save_board(rewired.table.sort_edges(), output_path)
    summary = ", ".join(_format_count(key, count) for key, (count, _) in differences.items() if count)
    print_line(summary.capitalize() or "Nothing changed.")


@app.command("diff")
def print_differences(
    before: Annotated[str, typer.Argument(metavar="BEFORE", help=_BOARD_HELP)],
    after: Annotated[str, typer.Argument(metavar="AFTER", help="The board to compare it with.")],
    as_json: AsJson = False,
) -> None:
    """List the differences between two boards."""
    from mark1.board.diff import board_diff, list_differences

    boards = _load_board(before).board, _load_board(after).board
    if as_json:
        print_json(board_diff(*boards))
        return
    differences = list_differences(*boards)
    if not any(count for count, _ in differences.values()):
        print_line("The boards are the same.")
    for key, (count, items) in differences.items():
        if count:
            print_line(_format_count(key, count).capitalize())
        for item in islice(items, _MAX_DIFF_LINES):
            print_line(f"  {_format_difference(item)}")
        if count > _MAX_DIFF_LINES:
            print_line(f"  and {count - _MAX_DIFF_LINES:,} more, which --json lists")


@app.command("convert")
def convert_board(
    board: BoardArgument,
    output_path: Annotated[Path, typer.Argument(metavar="FILE", help=_OUTPUT_HELP)],
    force: Force = False,
) -> None:
    """Write a board in another format."""
    check_board(output_path, force)
    _save_board(_load_board(board).table, output_path)


@app.command("cords")
def print_plugging_list(board: BoardArgument, as_json: AsJson = False) -> None:
    """Print the plugging list that a technician would follow."""
    from mark1.board.plugging import generate_unit_entries

    units = generate_unit_entries(_load_board(board).board)
    # In chunks, since the whole list of a large board takes gigabytes. The text is ASCII, and needs no escaping.
    chunks = iter(lambda: list(islice(units, _UNITS_PER_CHUNK)), [])
    for index, chunk in enumerate(chunks):
        if as_json:
            print(("," if index else "[") + json.dumps(chunk, indent=2)[1:-2], end="")
        else:
            print("\n".join(map(_format_unit_entry, chunk)))
    if as_json:
        print("\n]")


@app.command("fit")
def write_fitted_board(
    scenario: ScenarioName,
    output_path: OutputOption,
    changes: ChangesOption = None,
    seed: SeedOption = None,
    force: Force = False,
) -> None:
    """Fit cords, thresholds and a response code to a scenario's training slides."""
    from mark1.cli.printing import show_progress
    from mark1.experiments.command_line import format_command
    from mark1.experiments.fitting import describe_choices, fit_board

    check_board(output_path, force)
    overrides = parse_changes(changes, seed)
    with show_progress("Fitting") as progress:
        graph = fit_board(scenario, overrides, progress=progress)
    write_board(graph, output_path)
    print_written_paths(output_path)
    for line in describe_choices(graph):
        print_line(line)
    run_overrides = {key: value for key, value in overrides.items() if not key.startswith(("wiring.", "fitting."))}
    command = format_command("run", scenario, run_overrides | {"wiring.board": str(output_path)})
    print_line(f"It has {graph.number_of_edges():,} cords. To score it: {command}")


def _is_recipe(name: str) -> bool:
    return locate_file("wiring", name).suffix.lower() == ".toml"


def _load_board(name: str) -> "ValidTable":
    from mark1.board.graph import validate_board

    path = as_path(name)
    is_directory = os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
    if name.lower() not in list_bundled_files("wiring") and (is_directory or path.suffix.lower() == ".npz"):
        from mark1.facade.storage import load
        from mark1.machine.learned_weights import attach_learning

        return validate_board(attach_learning(load(path).state))
    if not _is_recipe(name):
        return read_table(name)
    from mark1.board.recipes import draw_random_board  # imports numba

    return validate_board(draw_random_board(name, DEFAULT_SIDE, DEFAULT_SIDE, "auto", None, 1, {}))


def _load_scenario(scenario: str | None, changes: list[str] | None) -> "Scenario | None":
    """Return the scenario of --slides, or None without that option."""
    if not scenario:
        if changes:
            raise InputError("--set changes the scenario of --slides; add --slides SCENARIO, or remove --set")
        return None
    from mark1.experiments.scenario import load_scenario

    overrides = parse_changes(changes)
    config = load_scenario(scenario, overrides)
    for key in overrides:
        if key.partition(".")[0] not in ("stimuli", "seed"):
            raise InputError(f"--set {key}: only the scenario's slides are used, so set stimuli keys or its seed")
    return config


def _build_slides(name: str | None, config: "Scenario", board: "Board") -> "Slides":
    """Return the scenario's training slides for the retina of `board`."""
    from mark1.experiments.run import build_slides

    with prefix_errors(name):
        return build_slides(config, board).train


def _build_timed_machine(config: "Scenario", board: "Board", slides: "Slides") -> "Machine | None":
    """Return a machine with the scenario's lags and timing and the board's volts, if the relays depend on time."""
    from mark1.facade.machine import Machine

    if slides.frames == 1 and not board.has_loops:
        return None
    lags = config.machine.model_dump(exclude={"preset", "rows", "columns", "r_units", "feedback", "end_stop"})
    machine = Machine(board, preset="ideal", **lags, **config.timing.dump_explicit())
    machine.potentiometers = 0 if board.volts is None else board.volts
    return machine


def _save_board(table: "GraphTable", output_path: Path) -> None:
    write_table(table, output_path)
    print_written_paths(output_path)


def _format_statistic(value: object, decimals: int) -> str:
    if isinstance(value, dict):
        minimum, mean, maximum = (f"{round(value[key], decimals):,.10g}" for key in ("least", "mean", "most"))
        return minimum if minimum == maximum else f"{minimum} to {maximum}, mean {mean}"
    if isinstance(value, list):
        names = (" = ".join(map(str, item)) if isinstance(item, list) else item for item in value)
        return f"{len(value):,}: {format_list(names)}" if value else "none"
    return f"{value:.1%}" if isinstance(value, float) else f"{value:,}"


def _format_unit_entry(unit: "UnitEntry") -> str:
    r_units = f", feeds {' '.join(unit['feeds'])}" if unit["feeds"] else ""
    lines = [f"{unit['unit']}: threshold {unit['threshold']}{r_units}"]
    for cord in unit["cords"]:
        position = "" if cord["row"] is None else f"row {cord['row']:2}, column {cord['column']:2}, "
        kind = "excitatory" if cord["sign"] > 0 else "inhibitory"
        delay = f", delay {cord['delay']}" if "delay" in cord else ""
        lines.append(f"  {kind} from {cord['source']:5} {position}outlet {cord['outlet']:2}{delay}")
    return "\n".join(lines)


def _format_count(key: str, count: int) -> str:
    return f"{key.replace('_', ' ')}: {count:,}"


def _format_difference(item: str | Mapping[str, object]) -> str:
    if isinstance(item, str):
        return item
    if "unit" in item:
        return f"{item['unit']}: {item['before']} → {item['after']}"
    edge = f"{item['source']} → {item['target']}"
    delay = f", {item['delay']}" if "delay" in item else ""
    return f"{edge} ({item['sign']:+}{delay})" if "sign" in item else edge
