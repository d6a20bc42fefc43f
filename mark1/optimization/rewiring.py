"""Validation and dispatch of one rewiring, given in a scenario, on the command line or in Python."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal, Self, TypedDict, Unpack

from pydantic import BeforeValidator, Field, PlainSerializer, field_validator, model_validator

from mark1._utils.config import Config, Names, Seed, parse_choice, split_names
from mark1._utils.durations import serialize_duration
from mark1._utils.errors import InputError
from mark1._utils.signatures import expand_keywords
from mark1._utils.typing import Array
from mark1.board.edge_values import parse_delay
from mark1.board.graph import build_graph
from mark1.board.limits import COUPLING_DELAY, INHIBITORY_SHARE, MAX_R_UNITS, MAX_SIDE, OUTLETS
from mark1.board.node_names import NODE_KINDS
from mark1.board.table import GraphTable, pause_garbage_collection, tabulate_graph
from mark1.board.validation import ValidTable, validate_table

if TYPE_CHECKING:
    import networkx as nx

    from mark1.facade.machine import Machine
    from mark1.stimuli.slides import Slides

Operation = Literal["move", "swap", "flip", "spread", "cut", "remove", "reallot", "recycle", "delay", "couple"]
_RECYCLING_KINDS = ("dead", "duplicate", "useless")
_DEFAULT_SHARE = 0.1
_PARAMETERS_BY_OPERATION = {
    "move": ("share",),
    "swap": ("share",),
    "flip": ("share",),
    "spread": ("share", "window"),
    "cut": ("rows", "columns"),
    "remove": ("share", "units"),
    "reallot": ("share",),
    "recycle": ("kinds", "share", "window"),
    "delay": ("delays", "share", "sources"),
    "couple": ("sources", "share", "cords", "inhibitory_share", "delays", "r_units"),
}


def _parse_span(value: object) -> tuple[int, int]:
    text = "-".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:[-–]\s*([0-9]{1,9})\s*)?", text)
    if match:
        first = int(match[1])
        last = int(match[2] or match[1])
        if first <= last:
            return first, last
    raise InputError(f'must be the first and the last index, counted from 0, as in "5-9", got {value!r:.60}')


def _split_delays(value: object) -> object:
    return [value] if isinstance(value, int | float) else split_names(value)


Span = Annotated[tuple[int, int], BeforeValidator(_parse_span)]
Delay = Annotated[int, BeforeValidator(parse_delay), PlainSerializer(serialize_duration)]
Delays = Annotated[list[Delay], BeforeValidator(_split_delays)]


class RewiringConfig(Config):
    """An operation and its parameters. `rewire` documents each."""

    rewire: Operation
    share: float | None = Field(None, ge=0, le=1)
    window: int | None = Field(None, ge=1, le=MAX_SIDE)
    rows: Span | None = None
    columns: Span | None = None
    units: Names | None = Field(None, min_length=1)
    kinds: Names | None = Field(None, min_length=1)
    delays: Delays | None = Field(None, min_length=1)
    sources: Names | None = Field(None, min_length=1)
    cords: int | None = Field(None, ge=1)
    inhibitory_share: float | None = Field(None, ge=0, le=1)
    r_units: int | None = Field(None, ge=1, le=MAX_R_UNITS)

    @field_validator("sources")
    @classmethod
    def _parse_sources(cls, sources: list[str] | None) -> list[str] | None:
        if sources is None:
            return None
        if any(kind.upper() not in NODE_KINDS for kind in sources):
            raise InputError(f"must be kinds of node, from S, A and R, got {','.join(sources)!r:.60}")
        return [kind.upper() for kind in sources]

    @field_validator("kinds")
    @classmethod
    def _parse_kinds(cls, kinds: list[str] | None) -> list[str] | None:
        if kinds is None:
            return None
        return [parse_choice(kind, _RECYCLING_KINDS, "kind") for kind in kinds]

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        parameters = _PARAMETERS_BY_OPERATION[self.rewire]
        for key in RewiringConfig.model_fields:
            if key not in ("rewire", *parameters) and getattr(self, key) is not None:
                raise InputError(f"{key!r} does not apply to {self.rewire!r}, which takes {', '.join(parameters)}")
        if self.rewire == "cut" and not (self.rows or self.columns):
            raise InputError("'cut' needs a region; give 'rows', 'columns' or both, as in \"0-9\"")
        if self.rewire == "delay" and not self.delays:
            raise InputError(
                "'delay' needs 'delays', the durations to draw from, as in \"0,100ms\"; \"0\" removes them"
            )
        if self.rewire == "couple" and "S" in (self.sources or ()):
            raise InputError("'couple' adds cords from A-units or R-units, so 'sources' must be A, R or both, got S")
        if self.r_units and "R" not in (self.sources or ()):
            raise InputError("'r_units' applies only to cords from R-units; remove it, or add R to 'sources'")
        if self.share is not None and self.units:
            raise InputError("give either 'share' or 'units', not both")
        if self.share is not None and "useless" not in (self.kinds or _RECYCLING_KINDS):
            raise InputError("'share' is the fraction of useless units; remove it, or add 'useless' to 'kinds'")
        return self

    @pause_garbage_collection()
    def apply_to(
        self,
        board: ValidTable,
        *,
        seed: int,
        outlets: int | None,
        slides: "Slides | None" = None,
        potentiometers: Array | None = None,
        machine: "Machine | None" = None,
    ) -> tuple[GraphTable, list[str]]:
        """Return a new table and the names of the recycled A-units. Only "recycle" uses the last three arguments."""
        from mark1.board import rewire as operations
        from mark1.board.editor import BoardEditor

        editor = BoardEditor(board, outlets, seed, stream_label=self.rewire)
        share = self.share
        if share is None:
            share = 1 if self.rewire in ("spread", "reallot", "delay") else _DEFAULT_SHARE
        recycled_units = []
        match self.rewire:
            case "move":
                operations.move_cords(editor, share)
            case "swap":
                operations.swap_cords(editor, share)
            case "flip":
                operations.flip_cords(editor, share)
            case "spread":
                operations.spread_cords(editor, share, self.window)
            case "cut":
                operations.cut_region(editor, self.rows, self.columns)
            case "remove":
                operations.remove_units(editor, share, [unit.upper() for unit in self.units or []])
            case "reallot":
                operations.reassign_r_units(editor, share)
            case "delay":
                operations.set_delays(editor, share, self.delays or [], self.sources or NODE_KINDS)
            case "couple":
                sources = self.sources or ["A"]
                if "R" in sources:
                    operations.add_r_units(editor, self.r_units)
                inhibitory_share = INHIBITORY_SHARE if self.inhibitory_share is None else self.inhibitory_share
                delays = self.delays or [COUPLING_DELAY]
                operations.couple_units(editor, share, sources, self.cords or 1, inhibitory_share, delays)
            case "recycle":
                from mark1.optimization.recycling import recycle_units  # imports the whole machine

                if slides is None:
                    raise InputError("'recycle' evaluates the units on slides, got slides=None")
                kinds = self.kinds or _RECYCLING_KINDS
                recycled_units = recycle_units(editor, slides, kinds, share, self.window, potentiometers, machine)
        return editor.build_table(), recycled_units


class RewiringKeywords(TypedDict, total=False):
    """The parameters in `RewiringConfig`, as `rewire` accepts them."""

    share: float | None
    window: int | None
    rows: str | int | Sequence[int] | None
    columns: str | int | Sequence[int] | None
    units: str | Sequence[str] | None
    kinds: str | Sequence[str] | None
    delays: str | Sequence[str] | None
    sources: str | Sequence[str] | None
    cords: int | None
    inhibitory_share: float | None
    r_units: int | None


class RewireArguments(Config):
    seed: Seed
    outlets: int | None = Field(ge=1, le=2**40)


@expand_keywords(RewiringConfig)
def rewire(
    board: "nx.DiGraph",
    operation: str,
    *,
    seed: int = 1,
    outlets: int | None = OUTLETS,
    slides: "Slides | None" = None,
    potentiometers: Array | None = None,
    **parameters: Unpack[RewiringKeywords],
) -> "nx.MultiDiGraph":
    """Return a rewired copy of a board.

    Parameters
    ----------
    board : networkx.MultiDiGraph
        The original, which is not modified.
    operation : {"move", "swap", "flip", "spread", "cut", "remove", "reallot", "recycle", "delay", "couple"}
        "move" moves S→A cords to other S-cells. "swap" exchanges the S-cells of pairs of cords with the same sign.
        "flip" reverses signs. "spread" redraws the cords of A-units around their centres. "cut" pulls every cord from
        a region. "remove" removes A-units. "reallot" permutes the A-units' R-units. "recycle" draws new cords for
        dead, duplicate and useless A-units. "delay" sets the delays of cords. "couple" adds random A→A or R→A cords.
        A cord keeps its delay when it moves, and a potentiometer its `volts`, unless its A-unit is recycled.
    seed : int
        The same board and seed give the same result.
    outlets : int or None
        The maximum number of cords from one S-cell, or None for no limit.
    slides : Slides, optional
        The slides on which "recycle" evaluates the A-units. They are added to the graph's `fitted_on`.
    potentiometers : ndarray of shape (A, R), optional
        A machine's potentiometers in volts. With them, the useless units of "recycle" are those with the smallest
        magnitudes; without, those whose activity varies least between classes.
    share : float, optional
        The fraction of the cords or A-units to change, from 0 to 1; for "recycle", the fraction that is useless. The
        default is 1 for "spread", "reallot" and "delay", and otherwise 0.1. "cut" takes none.
    window : int, optional
        The side of the square for new cords, in S-cells. The default is the whole retina for "spread", and the
        median over the A-units for "recycle".
    rows, columns : str, int or pair of int, optional
        The region of "cut", such as "5-9" or (5, 9), counted from 0 with both ends included. One may be omitted.
    units : str or sequence of str, optional
        The A-units for "remove", such as "A3,A40", instead of `share`.
    kinds : str or sequence of str, optional
        Which of "dead", "duplicate" and "useless" to recycle; by default, all.
    delays : str or sequence of str, optional
        The durations from which each cord's delay is drawn, such as "0,100ms,200ms". "delay" needs them, and "0"
        removes delays. The default for "couple" is "10ms".
    sources : str or sequence of str, optional
        Any of "S", "A" and "R": the kinds of node whose cords "delay" changes (by default, all), or from which
        "couple" adds cords (by default, "A").
    cords : int, optional
        The number of cords that "couple" adds to each selected A-unit; by default, 1.
    inhibitory_share : float, optional
        The fraction of those cords that inhibit; by default, 0.5.
    r_units : int, optional
        For R→A cords on a board without R-units, the number of R-units; by default, 8.

    Returns
    -------
    networkx.MultiDiGraph

    Raises
    ------
    InputError
        If the board is invalid, a parameter is out of range or does not apply to `operation`, or no outlet is free.

    Examples
    --------
    >>> import mark1
    >>> board = mark1.random_board()
    >>> mark1.board_stats(mark1.rewire(board, "cut", rows="0-9"))["coverage"] <= 0.5
    True
    >>> mark1.board_stats(mark1.rewire(board, "remove", share=0.25))["a_units"]
    384
    >>> mark1.board_stats(mark1.rewire(board, "couple", sources="R", share=0.25, delays="7ms"))["delayed_cords"]
    128
    """
    config = RewiringConfig.from_mapping({**parameters, "rewire": operation})
    if config.rewire != "recycle" and (slides is not None or potentiometers is not None):
        raise InputError(f"`slides` and `potentiometers` apply only to 'recycle', got {config.rewire!r}; omit them")
    arguments = RewireArguments.from_mapping({"seed": seed, "outlets": outlets})
    return build_graph(apply_rewiring(config, validate_table(tabulate_graph(board)), arguments, slides, potentiometers))


def apply_rewiring(
    config: RewiringConfig,
    board: ValidTable,
    arguments: RewireArguments,
    slides: "Slides | None",
    potentiometers: Array | None = None,
    machine: "Machine | None" = None,
) -> GraphTable:
    """Return the board of `rewire`. `machine` gives the timing with which "recycle" evaluates the units."""
    table, recycled_units = config.apply_to(
        board,
        seed=arguments.seed,
        outlets=arguments.outlets,
        slides=slides,
        potentiometers=potentiometers,
        machine=machine,
    )
    if slides and recycled_units:
        record_recycling_slides(table, slides)
    return table


def record_recycling_slides(table: GraphTable, slides: "Slides") -> None:
    """Add the `slides` on which units were selected for recycling to the board's `fitted_on`."""
    from mark1.training.fitted import build_fitting_attributes, parse_fitted_slides

    record = parse_fitted_slides(str(table.attributes.get("fitted_on", "")))
    if record.complete:  # a sample of one set cannot be extended by another
        table.attributes.update(build_fitting_attributes(record.add_hashes(slides.source_hashes)))
