"""A validated patchboard as arrays, the form that the machine runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.limits import MAX_A_UNITS, MAX_CORDS, MAX_DELAY, MAX_LAYERS, MAX_R_UNITS, MAX_THRESHOLD
from mark1.board.loops import mark_loop_edges
from mark1.board.node_names import format_node_name

BACKUP_ATTRIBUTE = "mark1_graph"  # on one node of an XML file: the graph's attributes as JSON
FITTING_ATTRIBUTES = ("code", "optics", "distortion", "fitted_on")  # graph attributes of a fitted board; strings
TRAINING_ATTRIBUTES = ("trained_code", "trained_optics", "trained_on")  # likewise, of the machine that had the volts


@dataclass(frozen=True, eq=False)
class Board:
    """Cords in compressed sparse row form: the A-unit at index `a` has the cords `starts[a]` to `starts[a + 1]`."""

    rows: int
    columns: int
    numbers: Array  # (A,) the n of each unit's name "An", ascending; a user's graph may skip some
    thresholds: Array  # (A,)
    starts: Array  # (A + 1,)
    sources: Array  # (cords,) indices into the S-cells in row-major order, then the A-units, then the R-units
    signs: Array  # (cords,) 1 or −1
    links: Array  # (A, R) true where a potentiometer joins the pair; if all are false, the preset assigns them
    fitting: Mapping[str, str] = field(default_factory=dict)  # those of FITTING_ATTRIBUTES that the graph has
    delays: Array | None = None  # (cords,) int64 microseconds; None stands for zeros, and saves their memory
    # What a graph states about a trained machine. Only training with start="board" uses these two.
    volts: Array | None = None  # (A, R) floats
    training: Mapping[str, str] = field(default_factory=dict)  # those of TRAINING_ATTRIBUTES that the graph has
    # Without potentiometers, R→A cords show only the least number of R-units, unless the graph has `r_units`.
    states_r_units: bool = False

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    @property
    def a_units(self) -> int:
        return len(self.thresholds)

    @property
    def r_units(self) -> int:
        return int(self.links.shape[1])

    @property
    def graph_attributes(self) -> dict[str, int | str]:
        r_units = {"r_units": self.r_units} if self.states_r_units and not self.links.any() else {}
        return {"rows": self.rows, "columns": self.columns, **r_units, **self.fitting, **self.training}

    @property
    def targets(self) -> Array:
        """(cords,) the index of the A-unit that each cord leads to."""
        return np.repeat(np.arange(self.a_units, dtype=np.int32), np.diff(self.starts))

    @property
    def outlet_use(self) -> Array:
        """(cells,) the number of cords that leave each S-cell."""
        return np.bincount(self.sources, minlength=self.cells)[: self.cells]

    @property
    def source_count(self) -> int:
        """The number of nodes that a cord can lead from."""
        return self.cells + self.a_units + self.r_units

    @property
    def cord_delays(self) -> Array:
        """(cords,) read-only microseconds."""
        return np.broadcast_to(np.int64(0) if self.delays is None else self.delays, self.sources.shape)

    @cached_property
    def has_delays(self) -> bool:
        return self.delays is not None and bool(self.delays.any())

    @cached_property
    def loop_cords(self) -> Array:
        """The indices of the A→A cords that lie on a cycle, and of the R→A cords."""
        cords = np.flatnonzero(self.sources >= self.cells)
        if not len(cords):
            return cords
        units = self.sources[cords] - self.cells
        is_on_loop = units >= self.a_units
        from_a_unit = ~is_on_loop
        is_on_loop[from_a_unit] = mark_loop_edges(units[from_a_unit], self.targets[cords[from_a_unit]], self.a_units)
        return cords[is_on_loop]

    @cached_property
    def has_loops(self) -> bool:
        return bool(len(self.loop_cords))

    @cached_property
    def is_back_coupled(self) -> bool:
        return bool(len(self.back_cords))

    @property
    def back_cords(self) -> Array:
        """The indices of the R→A cords."""
        return np.flatnonzero(self.sources >= self.cells + self.a_units)

    def remove_loops(self) -> "Board":
        """Return the acyclic board that remains without `loop_cords`."""
        return self.remove_cords(self.loop_cords) if self.has_loops else self

    def remove_cords(self, indices: Array) -> "Board":
        """Return the board without the cords at `indices`, which must be ascending."""
        return replace(
            self,
            starts=self.starts - np.searchsorted(indices, self.starts),
            sources=np.delete(self.sources, indices),
            signs=np.delete(self.signs, indices),
            delays=None if self.delays is None else np.delete(self.delays, indices),
        )

    @cached_property
    def layers(self) -> Array:
        """(A,) 1 for a unit fed by S-cells alone, else one more than the deepest that feeds it, ignoring loops."""
        layers = np.ones(self.a_units, np.int32)
        from_a_unit = self.sources >= self.cells
        from_a_unit[self.loop_cords] = False
        if not from_a_unit.any():
            return layers
        sources = self.sources[from_a_unit] - self.cells
        targets = self.targets[from_a_unit]
        for _ in range(MAX_LAYERS):
            out_of_order = layers[targets] <= layers[sources]
            if not out_of_order.any():
                return layers
            np.maximum.at(layers, targets[out_of_order], layers[sources[out_of_order]] + 1)
        deepest_unit = format_node_name("A", self.numbers[layers.argmax()])
        raise InputError(f"a board must have at most {MAX_LAYERS} layers, but {deepest_unit} is deeper; use fewer")

    @cached_property
    def depth(self) -> int:
        return int(self.layers.max())

    @cached_property
    def max_path_delay(self) -> int:
        """The greatest sum of delays along a path of cords, in microseconds, ignoring loops."""
        if not self.has_delays:
            return 0
        board = self.remove_loops()
        arrival_times, targets = np.zeros(board.source_count, np.int64), board.cells + board.targets
        for _ in range(board.depth):
            np.maximum.at(arrival_times, targets, arrival_times[board.sources] + board.cord_delays)
        return int(arrival_times.max())

    def list_unit_names(self, selection: Array | slice = slice(None)) -> list[str]:
        """Return the names of all A-units, or of those that a mask or an index array selects."""
        return [f"A{number}" for number in self.numbers[selection].tolist()]

    def list_source_names(self) -> list[str]:
        """Return the name of the node for each value of `sources`."""
        cells = [format_node_name("S", number) for number in range(self.cells)]
        return cells + self.list_unit_names() + [format_node_name("R", number) for number in range(self.r_units)]

    def fits_outlets(self, outlets: int | None) -> bool:
        """Return whether no S-cell has more than `outlets` cords. None or 0 means no limit."""
        return not outlets or int(self.outlet_use.max()) <= outlets

    def check_outlets(self, outlets: int | None, hint: str) -> None:
        """Raise `InputError`, ending in `hint`, if an S-cell has more than `outlets` cords."""
        if not self.fits_outlets(outlets):
            outlet_use = self.outlet_use
            cell = format_node_name("S", int(outlet_use.argmax()))
            raise InputError(f"{cell} must have at most outlets={outlets} cords, got {outlet_use.max()}; {hint}")

    def check_arrays(self) -> None:
        """Raise `InputError` if arrays that were read from a file are inconsistent."""
        check_cord_count(len(self.sources))
        is_consistent = (
            0 < self.a_units <= MAX_A_UNITS
            and self.r_units <= MAX_R_UNITS
            and (np.diff(self.numbers) > 0).all()
            and (abs(self.thresholds.astype(int)) <= MAX_THRESHOLD).all()
            and self.starts[0] == 0
            and self.starts[-1] == len(self.sources)
            and (self.starts[1:] >= self.starts[:-1]).all()
            and ((self.sources >= 0) & (self.sources < self.source_count)).all()
            and (self.delays is None or ((self.delays >= 0) & (self.delays <= MAX_DELAY)).all())
            and (abs(self.signs) == 1).all()
        )
        if not is_consistent:
            raise InputError("the arrays of its cords and units do not make a board")

    def truncate_units(self, unit_count: int) -> "Board":
        """Return the board with its first `unit_count` A-units, or all of them if some feed others."""
        if self.depth > 1 or self.has_loops:
            return self
        cord_count = self.starts[unit_count]
        return Board(
            self.rows,
            self.columns,
            numbers=self.numbers[:unit_count],
            thresholds=self.thresholds[:unit_count],
            starts=self.starts[: unit_count + 1],
            sources=self.sources[:cord_count],
            signs=self.signs[:cord_count],
            links=self.links[:unit_count],
            delays=None if self.delays is None else self.delays[:cord_count],
        )


def check_cord_count(cord_count: int) -> None:
    if cord_count > MAX_CORDS:
        raise InputError(
            f"a board must have at most {MAX_CORDS:,} cords, got {cord_count:,}; "
            "reduce a_units, excitatory or inhibitory"
        )
