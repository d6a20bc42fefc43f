"""The A-layer of one board, applied to any number of slides in parallel."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from mark1._numba.bits import count_words, from_int, to_int, to_ints
from mark1._numba.jit import allocate_aligned, bind_kernel
from mark1._numba.parallel import prefetch_results, run_in_chunks
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.machine.kernels.lists import allocate_unit_lists, list_slides
from mark1.machine.kernels.relays import allocate_workspace, close_relays
from mark1.machine.kernels.wiring import BATCH_SIZE, Wiring, build_faulty_wiring, build_wiring

MIN_BATCH_SIZE = BATCH_SIZE  # slides that the kernel processes at once
_MIN_RELAYS_PER_JOB = 2**22  # slides × A-units that justify the overhead of another thread
_MAX_UNBOUND_CALLS = 16  # binding a kernel costs about as many, and with random faults few layers last that long
_MAX_LISTED_RELAYS = 2**24  # closed relays that one thread lists at a time
_INITIAL_LIST_CAPACITY = 4096
_LIST_SAMPLE_SIZE = 64  # slides
_REGISTER_WORDS = 4


class RelayLists(NamedTuple):
    """The closed relays of slide `n` are `units[spans[n, 0]:spans[n, 1]]`."""

    spans: Array
    units: Array


class FaultMasks(NamedTuple):
    """Booleans that are true for the failed S-cells and relays. The fields are values of `FaultKind`."""

    dead_cells: Array
    stuck_cells: Array
    open_relays: Array
    closed_relays: Array


class AssociationLayer:
    """Computes relays from cells. Its results never change: a fault or a repair needs a new instance."""

    def __init__(
        self,
        board: Board,
        faults: FaultMasks | None = None,
        fault_free_wiring: Wiring | None = None,
        output_count: int | None = None,
    ) -> None:
        """With `output_count`, only that many leading A-units are reported."""
        self.cells = board.cells
        self.a_units = output_count or board.a_units
        self.faults = faults
        self._board = board
        self._fault_free_wiring = fault_free_wiring or build_wiring(board, self.a_units)
        self.wiring = build_faulty_wiring(self._fault_free_wiring, *faults) if faults else self._fault_free_wiring
        self._alive_cells, self._stuck_cells = to_ints(self.wiring.cell_masks)
        self._thread_local = threading.local()
        self._bound_kernels = threading.local()  # unlike the workspaces, these belong to one wiring
        self._unbound_calls = itertools.count()
        self._list_capacity = min(self.a_units, _INITIAL_LIST_CAPACITY)  # of one slide's list; it grows on demand

    @property
    def batch_size(self) -> int:
        """The number of slides to give to one thread at a time."""
        kernel_batch_count = max(1, _MIN_RELAYS_PER_JOB // (BATCH_SIZE * self.a_units))
        return min(BATCH_SIZE * kernel_batch_count, _MAX_LISTED_RELAYS // self._list_capacity)

    @cached_property
    def dark_relay_state(self) -> int:
        """The relays that are closed while no light falls on the retina."""
        _, closed_relays = self._failed_relays
        if not (self._stuck_cells or closed_relays) and (self._board.thresholds > 0).all():
            return 0  # without a kernel, which a new machine would otherwise wait for
        return self.compute_relay_state(0)

    @property
    def workspace(self) -> Array:
        """This thread's scratch buffer."""
        try:
            return self._thread_local.workspace
        except AttributeError:
            self._thread_local.workspace = allocate_workspace(self.wiring)
            return self._thread_local.workspace

    def apply_faults(self, faults: FaultMasks) -> "AssociationLayer":
        """Return a layer for the same board with only these faults. It shares this one's workspaces."""
        layer = AssociationLayer(self._board, faults, self._fault_free_wiring)
        layer._thread_local = self._thread_local
        layer._list_capacity = self._list_capacity
        return layer

    def mask_cell_faults(self, cells: int) -> int:
        """Return a state of the retina with the dead cells off and the stuck cells on."""
        return cells & self._alive_cells | self._stuck_cells

    def mask_relay_faults(self, relays: int) -> int:
        """Return a state of the relays with the failed ones open or closed."""
        open_relays, closed_relays = self._failed_relays
        return relays & ~open_relays | closed_relays

    @cached_property
    def _failed_relays(self) -> tuple[int, int]:
        return (to_int(self.faults.open_relays), to_int(self.faults.closed_relays)) if self.faults else (0, 0)

    def pad_cells(self, cells: Array) -> Array:
        """Extend packed `cells` to the whole retina, which on an unrolled board may end in a dark frame."""
        missing_words = count_words(self.cells) - cells.shape[1]
        # np.pad raises for a negative width, where the kernels would write out of bounds.
        return np.pad(cells, ((0, 0), (0, missing_words))) if missing_words else cells

    def compute_relays(self, cells: Array, word_multiple: int = 1) -> Array:
        """Return the (n, words) packed relays for (n, words) packed `cells`, padded to a multiple of words."""
        shape = len(cells), -(-count_words(self.a_units) // word_multiple) * word_multiple
        relays = np.empty(shape, np.uint64) if word_multiple == 1 else allocate_aligned(shape, np.uint64)
        run_in_chunks(
            lambda chunk: close_relays(self.wiring, self.pad_cells(cells[chunk]), self.workspace, relays[chunk]),
            len(cells),
            self.batch_size,
        )
        return relays

    def compute_relay_state(self, cells: int) -> int:
        """Return the relays that one state of the retina closes, once they have settled."""
        try:
            cell_bytes, run_kernel, relay_bytes = self._bound_kernels.single_slide
        except AttributeError:
            if next(self._unbound_calls) < _MAX_UNBOUND_CALLS:
                return next(to_ints(self.compute_relays(from_int(cells, self.cells)[None])))
            cell_bytes, run_kernel, relay_bytes = self._bound_kernels.single_slide = self._bind_single_slide()
        cell_bytes[:] = cells.to_bytes(len(cell_bytes), "little")
        run_kernel()
        return int.from_bytes(relay_bytes, "little")

    def _bind_single_slide(self) -> tuple[memoryview, Callable[[], None], memoryview]:
        cells, relays = (np.empty((1, count_words(count)), np.uint64) for count in (self.cells, self.a_units))
        run_kernel = bind_kernel(close_relays, self.wiring, cells, self.workspace, relays)
        return cells.data.cast("B"), run_kernel, relays.data.cast("B")

    def estimate_list_length(self, cells: Array) -> None:
        """Set the list capacity from the first few slides, so that `batch_size` is accurate from the start."""
        if self._list_capacity < self.a_units:
            self.list_closed_relays(cells[:_LIST_SAMPLE_SIZE])

    def list_closed_relays(self, cells: Array) -> RelayLists:
        batch_size = self.batch_size
        if len(cells) <= batch_size:
            return self._list_batch(cells)
        starts = range(0, len(cells), batch_size)
        batches = prefetch_results(partial(self._list_batch, cells[start : start + batch_size]) for start in starts)
        spans = np.empty((len(cells), 2), np.int64)
        units = np.empty(0)
        length = 0
        for start, batch in zip(starts, batches, strict=True):
            end = start + len(batch.spans)
            new_length = length + batch.spans[-1, 1]
            if new_length >= len(units):  # grow to the extrapolated final length, plus a tenth
                grown = np.empty(int(1.1 * new_length * len(cells) / end) + 1, batch.units.dtype)
                grown[:length] = units[:length]
                units = grown
            units[length:new_length] = batch.units[: new_length - length]
            spans[start:end] = batch.spans + length
            length = new_length
        return RelayLists(spans, units)

    def _list_batch(self, cells: Array) -> RelayLists:
        spans = np.empty((len(cells), 2), np.int64)
        fill = partial(list_slides, self.wiring, self.pad_cells(cells), self.workspace, spans)
        return RelayLists(spans, self.fill_with_retry(fill, lambda: len(cells)))

    def fill_with_retry(self, fill: Callable[[int, Array], int], get_list_count: Callable[[], int]) -> Array:
        """Call `fill(capacity, units)` with a growing capacity until it returns 0, and return `units`.

        Any other result of `fill` is the length of a list that did not fit.
        """
        while True:
            capacity = self._list_capacity
            units = allocate_unit_lists(self.a_units, capacity, get_list_count())
            required_length = fill(capacity, units)
            if not required_length:
                return units
            self._list_capacity = max(self._list_capacity, min(self.a_units, required_length * 3 // 2))


@dataclass(eq=False)
class Batch:
    """Slides, and the relays that each closes."""

    association: AssociationLayer
    cells: Array
    targets: Array
    # Before Python 3.12, cached_property would admit only one thread at a time.
    _lists: RelayLists | None = None
    _relays: Array | None = None

    @property
    def lists(self) -> RelayLists:
        if self._lists is None:
            self._lists = self.association.list_closed_relays(self.cells)
        return self._lists

    @property
    def relays(self) -> Array:
        """(n, words) packed relays, with each row padded to whole registers."""
        if self._relays is None:
            self._relays = self.association.compute_relays(self.cells, _REGISTER_WORDS)
        return self._relays
