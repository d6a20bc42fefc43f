"""Random boards, generated from a recipe and a seed."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

import numpy as np
from pydantic import Field

from mark1._numba.jit import kernel
from mark1._numba.streams import derive_stream_key, draw_bits, draw_integer, draw_uniforms
from mark1._utils.config import Config, Duration, Seed, normalize_keys
from mark1._utils.durations import serialize_duration
from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.files import AnyPath, locate_file, read_toml
from mark1._utils.signatures import expand_keywords
from mark1._utils.typing import Array
from mark1.board.board import Board, check_cord_count
from mark1.board.graph import to_graph
from mark1.board.latches import add_latches
from mark1.board.limits import MAX_A_UNITS, MAX_DELAY, MAX_R_UNITS, MAX_SIDE, MAX_THRESHOLD, OUTLETS
from mark1.board.pooling import build_pooling_board

if TYPE_CHECKING:
    import networkx as nx

Layout = Literal["anywhere", "poisson", "local", "pooling"]
# The keys that apply to some layouts only.
_LAYOUTS_BY_KEY = {
    "a_units": ("anywhere", "poisson", "local"),
    "always_on": ("anywhere", "poisson", "local"),
    "window": ("local", "pooling"),
    "detectors": ("pooling",),
    "pools": ("pooling",),
}
_POOLING_R_UNITS = 8
_MAX_CORDS_PER_SIGN = 1000  # of one A-unit
_MAX_WINDOW_ATTEMPTS = 1000
_MAX_RANDOM_CELL_ATTEMPTS = 20


class Recipe(Config):
    """The parameters of a random board. `random_board` documents each key."""

    layout: Layout = "local"
    a_units: int = Field(512, ge=1, le=MAX_A_UNITS)
    excitatory: int = Field(5, ge=0, le=_MAX_CORDS_PER_SIGN)
    inhibitory: int = Field(5, ge=0, le=_MAX_CORDS_PER_SIGN)
    threshold: int = Field(2, ge=-MAX_THRESHOLD, le=MAX_THRESHOLD)
    window: int = Field(7, ge=1, le=MAX_SIDE)
    always_on: int = Field(0, ge=0)
    detectors: int = Field(128, ge=1, le=MAX_A_UNITS)
    pools: int = Field(1, ge=1, le=MAX_SIDE)
    delay: Duration = 0
    delay_levels: int = Field(2, ge=2, le=MAX_DELAY)
    hold: bool = False

    def check_consistency(self) -> None:
        """Reject keys that contradict each other. This is not a validator, since overrides may still follow."""
        if self.always_on > self.a_units:
            raise InputError(f"always_on must be at most a_units ({self.a_units}), got {self.always_on}")
        if self.layout != "poisson" and self.threshold > self.excitatory:
            raise InputError(
                f"no A-unit could reach threshold {self.threshold} on {self.excitatory} excitatory cords; "
                "lower the threshold or add cords"
            )
        if self.delay > MAX_DELAY:
            raise InputError(
                f"delay must be at most {serialize_duration(MAX_DELAY)}, got {serialize_duration(self.delay)}"
            )
        if self.layout == "pooling" and self.threshold < 1:
            raise InputError(f"threshold must be at least 1 in the 'pooling' layout, got {self.threshold}")
        if self.hold and self.threshold < 1:
            raise InputError(f"threshold must be at least 1 with hold = true, got {self.threshold}")
        unit_count = self.detectors if self.layout == "pooling" else self.a_units
        check_cord_count(unit_count * (self.excitatory + self.inhibitory))


class RecipeKeywords(TypedDict, total=False):
    """Overrides of the fields of `Recipe`. None keeps the recipe's value."""

    layout: Layout | None
    a_units: int | None
    excitatory: int | None
    inhibitory: int | None
    threshold: int | None
    window: int | None
    always_on: int | None
    detectors: int | None
    pools: int | None
    delay: str | None
    delay_levels: int | None
    hold: bool | None


class _RandomBoardArguments(Config):
    rows: int = Field(ge=1, le=MAX_SIDE)
    columns: int = Field(ge=1, le=MAX_SIDE)
    outlets: int | None = Field(ge=1)
    r_units: int | None = Field(ge=1, le=MAX_R_UNITS)
    seed: Seed


@expand_keywords(Recipe, **dict.fromkeys(Recipe.model_fields))
def random_board(
    recipe: AnyPath = "local",
    *,
    rows: int = 20,
    columns: int = 20,
    outlets: int | Literal["auto"] | None = "auto",
    r_units: int | None = None,
    seed: int = 1,
    **changes: Unpack[RecipeKeywords],
) -> "nx.MultiDiGraph":
    """Generate a random board from a recipe.

    The keywords from `layout` on override the recipe; each defaults to the recipe's value.

    Parameters
    ----------
    recipe : str or path-like
        The name of a shipped recipe, such as "local", "anywhere", "delayed" or "pooling", or a TOML file.
    rows, columns : int
        The size of the retina, in S-cells.
    outlets : int, None or "auto"
        The maximum number of cords from one S-cell, or None for no limit. "auto" is the Mark I's 40, except in the
        pooling layout, which has no limit.
    r_units : int, optional
        In the pooling layout, the number of R-units; by default, 8.
    seed : int
        The same seed gives the same board.
    layout : {"local", "anywhere", "poisson", "pooling"}, optional
        An A-unit's cords come from distinct cells of one random window, or independently from the whole retina, or
        likewise with Poisson-distributed cord counts. "pooling" repeats local detectors at every position, and ORs
        their copies in a second layer, which alone feeds the R-units; it needs a machine's "ideal" preset.
    a_units : int, optional
        The number of A-units.
    excitatory, inhibitory : int, optional
        The number of cords of each sign per A-unit; in the Poisson layout, its mean.
    threshold : int, optional
        A relay closes when its excitatory minus its inhibitory input is at least this.
    window : int, optional
        The side of the window, in S-cells, in the local and pooling layouts.
    always_on : int, optional
        The number of leading A-units that have no cords and stay closed, as a bias.
    detectors : int, optional
        The number of distinct detectors in the pooling layout, in place of `a_units`.
    pools : int, optional
        The number of pools along each side of the retina, which overlap by half. One pool ignores position entirely.
    delay : str, optional
        The longest delay of a cord from an S-cell, such as "200ms".
    delay_levels : int, optional
        Each such cord draws one of this many evenly spaced delays, from 0 to `delay`.
    hold : bool, optional
        Each relay that feeds the R-units excites itself, and so stays closed in the dark. Two further A-units release
        the relays when a dark retina is lit.

    Returns
    -------
    networkx.MultiDiGraph
        A board without A→R edges, so that a machine's preset assigns the potentiometers. A pooling board has them.

    Raises
    ------
    InputError
        If the recipe is not found, a value is out of range, or the cords do not fit the window or the outlets.

    Examples
    --------
    >>> import mark1
    >>> board = mark1.random_board("anywhere", a_units=100, excitatory=6, inhibitory=4, seed=5)
    >>> board.number_of_edges(), board.in_degree("A0")
    (1000, 10)
    """
    return to_graph(draw_random_board(recipe, rows, columns, outlets, r_units, seed, changes))


def draw_random_board(
    recipe: AnyPath,
    rows: int,
    columns: int,
    outlets: int | Literal["auto"] | None,
    r_units: int | None,
    seed: int,
    changes: Mapping[str, Any],
) -> Board:
    """Return the arrays of `random_board`."""
    # An unknown key is kept whatever its value, so that validation reports it.
    overrides = {key: value for key, value in changes.items() if value is not None or key not in Recipe.model_fields}
    settings = read_recipe(recipe, overrides)
    if settings.layout != "pooling" and r_units is not None:
        raise InputError(f"the {settings.layout!r} layout has no R-units; give r_units to Machine")
    if outlets == "auto":
        outlets = None if settings.layout == "pooling" else OUTLETS
    arguments = _RandomBoardArguments.from_mapping(
        {"rows": rows, "columns": columns, "outlets": outlets, "r_units": r_units, "seed": seed}
    )
    return generate_board(settings, **dict(arguments))


def read_recipe(name: AnyPath, changes: Mapping[str, Any]) -> Recipe:
    """Read a shipped recipe or a recipe file, and override its keys with `changes`."""
    path = locate_file("wiring", name)
    if path.suffix.lower() != ".toml":
        raise InputError(f"{name} is a finished board, not a recipe; open it with read_board")
    settings = read_toml(path)
    with prefix_errors(path):
        explicit_settings = Recipe.from_mapping(settings).dump_explicit()
    overrides = normalize_keys(changes)
    recipe = Recipe.from_mapping(explicit_settings | overrides)
    recipe.check_consistency()
    # A recipe file may keep a window that its layout does not use, and the keys of a layout that `changes` replace.
    stated_keys = overrides.keys() | (set() if "layout" in overrides else explicit_settings.keys() - {"window"})
    for key, layouts in _LAYOUTS_BY_KEY.items():
        if key in stated_keys and recipe.layout not in layouts:
            hint = "set detectors instead" if key == "a_units" else f"remove it, or use the {layouts[0]!r} layout"
            raise InputError(f"the {recipe.layout!r} layout has no {key}; {hint}")
    if "delay_levels" in overrides and "delay" not in recipe.model_fields_set:
        raise InputError("delay_levels applies only with a delay; set delay, or remove it")
    return recipe


def generate_board(
    recipe: Recipe, rows: int, columns: int, outlets: int | None, seed: int, r_units: int | None = None
) -> Board:
    """Draw a board. Only the pooling layout has A→R links, and uses `r_units`."""
    if recipe.layout == "pooling":
        detector_recipe = recipe.model_copy(update={"layout": "local", "a_units": recipe.detectors, "always_on": 0})
        detectors = _generate_layer(detector_recipe, recipe.window, recipe.window, None, seed)
        board = build_pooling_board(detectors, rows, columns, recipe.pools, r_units or _POOLING_R_UNITS)
        output_units = np.flatnonzero(board.links[:, 0])
    else:
        # The latches take one outlet of each cell.
        board = _generate_layer(recipe, rows, columns, outlets and max(1, outlets - recipe.hold), seed)
        output_units = np.arange(recipe.always_on, recipe.a_units)
    if recipe.hold:
        board = add_latches(board, output_units)
    if recipe.hold or recipe.layout == "pooling":
        board.check_outlets(outlets, "use the 'ideal' preset, which has no limit on outlets")
    return board


def _generate_layer(recipe: Recipe, rows: int, columns: int, outlets: int | None, seed: int) -> Board:
    excitatory_counts = _draw_cord_counts(recipe, recipe.excitatory, derive_stream_key(seed, "excitatory cords"))
    inhibitory_counts = _draw_cord_counts(recipe, recipe.inhibitory, derive_stream_key(seed, "inhibitory cords"))
    cord_counts = np.stack([excitatory_counts, inhibitory_counts], axis=1)
    cord_counts[: recipe.always_on] = 0
    thresholds = np.full(recipe.a_units, recipe.threshold, np.int32)
    thresholds[: recipe.always_on] = 0
    starts = np.concatenate([[0], cord_counts.sum(axis=1).cumsum()])
    board = Board(
        rows,
        columns,
        numbers=np.arange(recipe.a_units, dtype=np.int32),
        thresholds=thresholds,
        starts=starts,
        sources=_draw_sources(recipe, starts, rows, columns, outlets, derive_stream_key(seed, "board")),
        signs=np.repeat(np.tile(np.array([1, -1], np.int8), recipe.a_units), cord_counts.ravel()),
        links=np.zeros((recipe.a_units, 0), bool),
    )
    if not recipe.delay:
        return board
    levels = np.floor(draw_uniforms(derive_stream_key(seed, "cord delays"), len(board.sources)) * recipe.delay_levels)
    return replace(board, delays=np.rint(levels * recipe.delay / (recipe.delay_levels - 1)).astype(np.int64))


def _draw_cord_counts(recipe: Recipe, mean: int, key: int) -> Array:
    """Return the (A,) number of cords of one sign."""
    if recipe.layout != "poisson" or mean == 0:
        return np.full(recipe.a_units, mean)
    # Inverse transform sampling, so that a seed's board does not depend on the version of NumPy or SciPy.
    probabilities = [math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in range(2 * mean + 40)]
    return np.searchsorted(np.cumsum(probabilities), draw_uniforms(key, recipe.a_units))


def _draw_sources(recipe: Recipe, starts: Array, rows: int, columns: int, outlets: int | None, key: int) -> Array:
    """Return the (cords,) S-cell of each cord."""
    cord_count = int(starts[-1])
    is_local = recipe.layout == "local"
    height = min(recipe.window, rows) if is_local else rows
    width = min(recipe.window, columns) if is_local else columns
    if is_local and recipe.excitatory + recipe.inhibitory > height * width:
        raise InputError(
            f"a {height}×{width} window has too few cells for {recipe.excitatory + recipe.inhibitory} cords; "
            "widen the window or use fewer cords"
        )
    free_outlets = np.full((rows, columns), min(outlets or cord_count, cord_count))
    last_attempts = np.empty_like(free_outlets)
    sources = np.empty(cord_count, np.int32)
    has_enough_outlets = cord_count <= free_outlets.sum()
    if has_enough_outlets and _plug_cords(key, starts, height, width, is_local, free_outlets, last_attempts, sources):
        return sources
    layout_hint = "the 'anywhere' layout, " if is_local and outlets and has_enough_outlets else ""
    raise InputError(
        f"{cord_count:,} cords do not fit {rows * columns} S-cells of {outlets} outlets each; "
        f"use fewer A-units or cords, {layout_hint}or the 'ideal' preset"
    )


@kernel
def _plug_cords(
    key: int,
    starts: Array,
    height: int,
    width: int,
    distinct: bool,
    free_outlets: Array,
    last_attempts: Array,
    sources: Array,
) -> bool:
    """Fill `sources` with free outlets of a random window per A-unit, and return whether every cord has one.

    Cords are drawn independently, as Rosenblatt's formulas assume, unless `distinct`: in a small window they would
    often share a cell and cancel. `last_attempts` is scratch space for the id of the attempt that last used each cell.
    """
    rows, columns = free_outlets.shape
    area = height * width
    last_attempts[:] = -1
    for unit in range(len(starts) - 1):
        cord = starts[unit]
        for attempt in range(_MAX_WINDOW_ATTEMPTS):
            attempt_id = unit * _MAX_WINDOW_ATTEMPTS + attempt
            window_key = draw_bits(key, attempt_id)
            top = draw_integer(window_key, 0, rows - height + 1)
            left = draw_integer(window_key, 1, columns - width + 1)
            miss_count = 0
            offset = 0
            while cord < starts[unit + 1] and miss_count < _MAX_RANDOM_CELL_ATTEMPTS + area:
                cord_key = draw_bits(window_key, 2 + cord - starts[unit])
                if miss_count < _MAX_RANDOM_CELL_ATTEMPTS:
                    offset = draw_integer(cord_key, miss_count, area)
                else:  # few outlets are left, so scan the window
                    offset = (offset + 1) % area
                row = top + offset // width
                column = left + offset % width
                if free_outlets[row, column] == 0 or (distinct and last_attempts[row, column] == attempt_id):
                    miss_count += 1
                    continue
                free_outlets[row, column] -= 1
                last_attempts[row, column] = attempt_id
                sources[cord] = row * columns + column
                cord += 1
                miss_count = 0
            if cord == starts[unit + 1]:
                break
            while cord > starts[unit]:  # release the outlets of the failed attempt
                cord -= 1
                free_outlets[sources[cord] // columns, sources[cord] % columns] += 1
        if cord < starts[unit + 1]:
            return False
    return True
