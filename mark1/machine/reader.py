"""Reading a machine's meters without moving its clock."""

import itertools
import threading
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from mark1._numba.bits import as_bytes, count_words
from mark1._numba.jit import allocate_aligned, bind_kernel
from mark1._numba.parallel import run_in_chunks
from mark1._numba.streams import derive_stream_key
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.machine.association import AssociationLayer
from mark1.machine.codes import Code
from mark1.machine.kernels.lists import allocate_unit_lists
from mark1.machine.kernels.memory import PotentiometerArrays
from mark1.machine.kernels.reading import (
    ReadoutBuffers,
    build_class_masks,
    choose_classes,
    read_cells,
    read_picture,
    read_relays,
)
from mark1.machine.kernels.subtotals import ROWS_PER_WORD, read_by_subtotals, tabulate_subtotals
from mark1.machine.kernels.tiles import add_meters_by_tiles
from mark1.machine.kernels.wiring import BATCH_SIZE
from mark1.machine.model import MachineModel
from mark1.machine.reading import Reading
from mark1.stimuli.slides import PACK_CHUNK_SIZE, Slides, create_packer, pack_cells

_BYTE_DTYPES = np.dtype(bool), np.dtype(np.uint8)
_MIN_SLIDES_FOR_SUBTOTALS = 2**14  # fewer are read in milliseconds, without compiling two more kernels
_MAX_SUBTOTALS = 2**19  # elements
_MIN_UNITS_FOR_TILES = 2**12
_UNBOUND_PICTURE_COUNT = 16  # single pictures that are read without compiling or binding their own kernel


class Reader(threading.local):
    """Caches each thread's buffers and bound kernels, so another board, code or fault needs a new instance."""

    def __init__(
        self,
        model: MachineModel,
        association: AssociationLayer,
        arrays: PotentiometerArrays,
        code: Code | None,
        words: Array,
        meter_type: DTypeLike,
    ) -> None:
        self._board = model.board
        self._sensitivity = model.sensitivity
        self._association = association
        self._arrays = arrays
        self._optional_code = code
        self._words = words
        self._lane_count = arrays.links.shape[1]
        self._meter_type = meter_type
        self._has_plain_sums = not (arrays.wiper_noise or arrays.feedback)
        self._noise_key = derive_stream_key(model.seed, "wiper noise in tests")

    @property
    def _code(self) -> Code:
        if self._optional_code is None:
            raise InputError(format_untrained_message(self._board))
        return self._optional_code

    def read_slides(self, pictures: Slides | ArrayLike) -> Reading:
        if type(pictures) is np.ndarray and (reading := self._read_single_picture(pictures)):
            return reading
        count, pack_chunk = create_packer(pictures, self._board.rows, self._board.columns)
        sense_cells = self._sensitivity.sense_cells
        return self.read_cells(
            self._association, count, lambda chunk: sense_cells(pack_chunk(chunk), "tests", chunk.start)
        )

    def read_cells(self, association: AssociationLayer, count: int, get_cells: Callable[[slice], Array]) -> Reading:
        """Read `count` slides through `association`. `get_cells` returns the packed cells of a slice of them."""
        code = self._code
        meters = np.empty((count, self._lane_count), self._meter_type)
        choices = np.empty(count, np.int64)
        subtotals = self._tabulate_subtotals() if count >= _MIN_SLIDES_FOR_SUBTOTALS else None
        uses_tiles = self._has_plain_sums and count > 1 and self._board.a_units >= _MIN_UNITS_FOR_TILES

        def read_chunk(chunk: slice) -> None:
            cells = association.pad_cells(get_cells(chunk))
            buffers = self._buffers._replace(workspace=association.workspace)
            if subtotals is not None:
                read_by_subtotals(association.wiring, subtotals, buffers, cells, meters[chunk], choices[chunk])
                return
            if uses_tiles:
                meters[chunk] = 0
                add_meters_by_tiles(
                    association.wiring, self._arrays.potentiometers, buffers.workspace, cells, meters[chunk]
                )
                choose_classes(meters[chunk], buffers.class_masks, choices[chunk])
                return
            arguments = association.wiring, self._arrays, buffers, self._noise_key, chunk.start
            fill = partial(read_cells, *arguments, cells, meters[chunk], choices[chunk])
            association.fill_with_retry(fill, lambda: min(BATCH_SIZE, association.batch_size, len(cells)))

        run_in_chunks(read_chunk, count, association.batch_size, PACK_CHUNK_SIZE)
        return Reading(code, meters, choices)

    def _tabulate_subtotals(self) -> Array | None:
        """Return None unless the meters are plain sums, and their subtotals would stay in the cache."""
        shape = ROWS_PER_WORD * count_words(self._board.a_units), self._lane_count
        if not self._has_plain_sums or shape[0] * shape[1] > _MAX_SUBTOTALS:
            return None
        subtotals = allocate_aligned(shape, self._meter_type)
        tabulate_subtotals(self._arrays, self._unit_list, subtotals)
        return subtotals

    def sense_cells(self, pictures: Slides | ArrayLike) -> Array:
        """Return the (n, words) packed cells that `pictures` turn on in a test."""
        return self._sensitivity.sense_cells(pack_cells(pictures, self._board.rows, self._board.columns), "tests")

    def interpret_meters(self, meters: Array) -> Reading:
        """Return the reading for (n, lanes) `meters`."""
        code, choices = self._code, np.empty(len(meters), np.int64)
        choose_classes(meters, self._buffers.class_masks, choices)
        return Reading(code, meters, choices)

    @cached_property
    def compute_meters(self) -> Callable[[int, int], Array]:
        """A function from closed relays, as one integer, to (lanes,) counts that its next call overwrites.

        Its second argument is the index of the reading within a test, or −1 for one free of noise.
        """
        byte_count = 8 * count_words(self._board.a_units)
        relay_bytes = memoryview(bytearray(byte_count))
        meters = np.empty((1, self._lane_count), np.int64)
        buffers = np.frombuffer(relay_bytes, np.uint64), self._unit_list, np.empty(self._lane_count, np.int32), meters
        run_kernel = bind_kernel(read_relays, self._arrays, *buffers, self._noise_key, example_arguments=(0,))
        meter_row = meters[0]

        def compute_meter_row(relays: int, reading_index: int) -> Array:
            relay_bytes[:] = relays.to_bytes(byte_count, "little")
            run_kernel(reading_index)
            return meter_row

        return compute_meter_row

    @cached_property
    def _read_single_picture(self) -> Callable[[Array], Reading | None]:
        """A function that reads one binary picture in one kernel call, or else returns None."""
        if not self._sensitivity.is_ideal:
            return lambda _: None
        board, code = self._board, self._code
        picture_bytes = memoryview(bytearray(board.cells))
        meters = np.empty((1, self._lane_count), self._meter_type)
        choices = np.empty(1, np.int64)
        arguments = (
            self._association.wiring,
            self._arrays,
            self._buffers,
            self._noise_key,
            as_bytes(np.frombuffer(picture_bytes, np.uint8)[None]),
            np.empty((1, count_words(board.cells)), np.uint64),
        )
        run_kernel: Any = None
        picture_indices = itertools.count()
        shapes = {(board.rows, board.columns), (board.cells,), (1, board.rows, board.columns), (1, board.cells)}

        def read_single_picture(picture: Array) -> Reading | None:
            nonlocal run_kernel
            if picture.shape not in shapes:
                return None
            if picture.dtype not in _BYTE_DTYPES:
                if picture.dtype.kind not in "iuf":
                    return None
                binary = picture.astype(bool)
                if binary.astype(picture.dtype).tobytes() != picture.tobytes():
                    return None
                picture = binary
            picture_bytes[:] = picture.tobytes()
            if run_kernel is None:
                if next(picture_indices) < _UNBOUND_PICTURE_COUNT:
                    return None
                run_kernel = bind_kernel(read_picture, *arguments, self._unit_list, meters, choices)
            return Reading(code, meters.copy(), choices.copy()) if run_kernel() else None

        return read_single_picture

    @cached_property
    def _unit_list(self) -> Array:
        return allocate_unit_lists(self._board.a_units, self._board.a_units)

    @cached_property
    def _buffers(self) -> ReadoutBuffers:
        spans = np.empty((BATCH_SIZE, 2), np.int64)
        active_counts = np.empty(self._lane_count, np.int32)
        return ReadoutBuffers(self._association.workspace, spans, active_counts, build_class_masks(self._words))


def format_untrained_message(board: Board) -> str:
    hint = '; mark1.train(machine, slides, start="board", epochs=0) takes the volts of its board'
    return "this machine knows no classes yet; train it first" + (hint if "trained_code" in board.training else "")
