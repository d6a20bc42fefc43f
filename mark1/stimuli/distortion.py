"""Seeded distortions of slides, in this order: rotation, scale and bend; shift; occlusion; noise."""

import math
from typing import NamedTuple, TypedDict, Unpack

import numpy as np
from pydantic import Field

from mark1._numba.bits import pack_bits
from mark1._numba.jit import inline, kernel
from mark1._numba.parallel import run_in_chunks
from mark1._numba.simd import load_scalar
from mark1._numba.streams import derive_stream_key, draw_bits, draw_integer, draw_uniform
from mark1._utils.config import Config, Seed
from mark1._utils.errors import InputError, check_type
from mark1._utils.signatures import expand_keywords
from mark1._utils.typing import Array
from mark1.board.limits import MAX_SIDE
from mark1.stimuli.slides import Slides, check_slide_count
from mark1.stimuli.warp import Mesh, allocate_mesh, draw_signed_uniform, warp_slide

# Indices of the draws in one slide's stream. Seeded results depend on these values.
_BEND_DRAW = -1
_ANGLE_DRAW = 0
_SCALE_DRAW = 1
_ROW_SHIFT_DRAW = 2
_COLUMN_SHIFT_DRAW = 3
_OCCLUSION_TOP_DRAW = 4
_OCCLUSION_LEFT_DRAW = 5
_FIRST_NOISE_DRAW = 6
_NOISE_DRAWS_PER_FRAME = MAX_SIDE**2 + 1

_UNUSED_MESH = allocate_mesh(1, 1)
_MAX_REPEATABLE_FLIPS = 4  # mean flipped cells per slide; at 4, under 2% of slides have no flip
_GAP_TABLE_SIZE = 4096


class DistortionConfig(Config):
    """The distortions of a set of slides. `distort` documents each field."""

    shift: int = Field(0, ge=0)
    rotation: float = Field(0, ge=0, le=180)
    scale: float = Field(0, ge=0, le=0.9)
    bend: float = Field(0, ge=0, le=MAX_SIDE)
    occlusion: int = Field(0, ge=0)
    noise: float = Field(0, ge=0, le=1)

    @property
    def is_enabled(self) -> bool:
        return any(getattr(self, name) for name in DistortionConfig.model_fields)

    @property
    def needs_warp(self) -> bool:
        return bool(self.rotation or self.scale or self.bend)

    def repeats_slides(self, cell_count: int) -> bool:
        """Return whether two draws on a retina of `cell_count` cells often give the same slide."""
        return not self.needs_warp and self.noise * cell_count < _MAX_REPEATABLE_FLIPS


class DistortionKeywords(TypedDict, total=False):
    """The fields of `DistortionConfig`, as keywords."""

    shift: int
    rotation: float
    scale: float
    bend: float
    occlusion: int
    noise: float


class _DistortArguments(DistortionConfig):
    copies: int = Field(ge=1)
    seed: Seed


@expand_keywords(DistortionConfig)
def distort(slides: Slides, *, copies: int = 1, seed: int = 1, **distortion: Unpack[DistortionKeywords]) -> Slides:
    """Make randomly distorted copies of slides.

    Each copy is rotated, scaled and bent, then shifted, then occluded, and then gets noise. Amounts are drawn
    uniformly, up to the given maximum in either direction. All frames of a moving slide get the same amounts and the
    same occlusion, but each gets its own noise.

    Parameters
    ----------
    slides : Slides
        The n originals.
    copies : int
        The number of copies of each slide.
    seed : int
        Of every random draw.
    shift : int
        The maximum translation along each axis, in cells.
    rotation : float
        The maximum angle, in degrees, up to 180.
    scale : float
        The maximum change of size, as a fraction up to 0.9.
    bend : float
        The maximum displacement of each knot of a 4×4 mesh over the slide, in cells.
    occlusion : int
        The side of a square that goes dark, in cells.
    noise : float
        The probability that a cell is inverted.

    Returns
    -------
    Slides
        `copies` × n slides; slide i is a copy of original i mod n.

    Raises
    ------
    InputError
        If a setting is out of range, or `shift`, `bend` or `occlusion` is not smaller than the retina.

    Examples
    --------
    >>> import mark1
    >>> mark1.distort(mark1.shapes(), copies=10, shift=2, noise=0.02)
    <Slides: 70 of 20×20 cells in 7 classes>
    """
    check_type(slides, Slides, "make them with mark1.Slides(pictures, labels)")
    arguments = _DistortArguments.from_mapping({"copies": copies, "seed": seed, **distortion})
    return Distorter(slides, arguments, derive_stream_key(arguments.seed, "slides")).make_copies(arguments.copies)


class _KernelParameters(NamedTuple):
    """A `DistortionConfig` for one retina, with its lookup tables."""

    rows: int
    columns: int
    frames: int
    shift: int
    rotation_radians: float
    scale: float
    bend: float
    occlusion: int
    gap_factor: float  # the gap between flipped cells is log(uniform) × gap_factor; infinite without noise
    gap_table: Array  # that gap for each bin of uniform numbers, or −1 if it varies within the bin
    shift_masks: Array  # (2 × shift + 1, words) for each column shift, the cells that do not wrap to another row


def _build_kernel_parameters(distortion: DistortionConfig, rows: int, columns: int, frames: int) -> _KernelParameters:
    with np.errstate(divide="ignore", invalid="ignore"):
        gap_factor = float(1 / np.log1p(-np.float64(distortion.noise)))
        bin_edges = np.arange(_GAP_TABLE_SIZE + 1) / _GAP_TABLE_SIZE
        edge_gaps = np.floor(np.fmin(np.log(1 - bin_edges) * gap_factor, rows * columns))
    column_shifts = np.arange(-distortion.shift, distortion.shift + 1)
    source_columns = np.tile(np.arange(columns), rows) - column_shifts[:, None]
    return _KernelParameters(
        rows=rows,
        columns=columns,
        frames=frames,
        shift=distortion.shift,
        rotation_radians=math.radians(distortion.rotation),
        scale=float(distortion.scale),
        bend=float(distortion.bend),
        occlusion=distortion.occlusion,
        gap_factor=gap_factor,
        gap_table=np.where(edge_gaps[:-1] == edge_gaps[1:], edge_gaps[1:], -1).astype(np.int32),
        shift_masks=pack_bits((source_columns >= 0) & (source_columns < columns)),
    )


class Distorter:
    """Draws distortions of a set of slides. The same draw index always gives the same distortion."""

    def __init__(self, slides: Slides, distortion: DistortionConfig, key: int) -> None:
        rows, columns = slides.rows, slides.columns
        for name in ("shift", "bend", "occlusion"):
            value = getattr(distortion, name)
            if value >= max(rows, columns):
                raise InputError(f"{name} must be smaller than the {rows}×{columns} retina, got {value}")
        self._slides = slides
        self._key = key
        self._parameters = _build_kernel_parameters(distortion, rows, columns, slides.frames)
        self._needs_warp = distortion.needs_warp
        # The kernel skips the warp if this is empty.
        self._shades = (slides.shades if self._needs_warp else np.zeros(0, np.uint8)).reshape(-1, rows, columns)

    def distort_cells(self, indices: Array, first_draw: int) -> Array:
        """Return the (n, frames × words) packed slides at `indices`, under consecutive draws from `first_draw`."""
        bits = self._slides.bits
        parameters = self._parameters
        word_count = bits.shape[1] // parameters.frames
        output = np.empty((len(indices), bits.shape[1]), np.uint64)

        def distort_chunk(chunk: slice) -> None:
            padded = np.zeros(3 * word_count + 3, np.uint64)
            mesh = allocate_mesh(parameters.rows, parameters.columns) if self._needs_warp else _UNUSED_MESH
            draw = first_draw + chunk.start
            frames = output[chunk].reshape(-1, word_count)
            _distort_slides(parameters, bits, self._shades, indices[chunk], self._key, draw, padded, mesh, frames)

        run_in_chunks(distort_chunk, len(indices), 512 if self._needs_warp else 4096)
        return output

    def make_copies(self, count: int) -> Slides:
        """Return `count` distorted copies of the whole set, one after another."""
        slides = self._slides
        check_slide_count(len(slides) * count, slides.frames * slides.rows * slides.columns)
        indices = np.tile(np.arange(len(slides), dtype=np.int32), count)
        bits = self.distort_cells(indices, 0)
        copies = Slides.from_bits(bits, slides.optics, slides.classes, slides.targets[indices])
        copies.source_hashes = slides.source_hashes[indices]
        return copies


@kernel
def _distort_slides(
    parameters: _KernelParameters,
    bits: Array,
    shades: Array,
    indices: Array,
    key: int,
    first_draw: int,
    padded: Array,
    mesh: Mesh,
    output: Array,
) -> None:
    """Fill (n × frames, words) `output`. One flat loop is a fifth faster on still slides than a loop over frames."""
    word_count = output.shape[1]
    unshifted = padded[word_count + 1 : 2 * word_count + 1]
    position = frame = 0
    for row in range(len(output)):
        slide_key = draw_bits(key, first_draw + position)
        source = indices[position] * parameters.frames + frame
        cells = output[row]
        if len(shades):
            angle = parameters.rotation_radians * draw_signed_uniform(slide_key, _ANGLE_DRAW)
            scale = 1 + parameters.scale * draw_signed_uniform(slide_key, _SCALE_DRAW)
            bend_key = draw_bits(slide_key, _BEND_DRAW)
            warp_slide(shades[source], angle, scale, parameters.bend, bend_key, mesh, unshifted[None, :])
        else:
            for word in range(word_count):
                unshifted[word] = load_scalar(bits, source * word_count + word)
        _shift_cells(parameters, slide_key, padded, cells)
        if parameters.occlusion:
            _occlude_cells(parameters, slide_key, cells)
        _add_noise(parameters, slide_key, _FIRST_NOISE_DRAW + frame * _NOISE_DRAWS_PER_FRAME, cells)
        frame += 1
        if frame == parameters.frames:
            position, frame = position + 1, 0


@inline
def _shift_cells(parameters: _KernelParameters, key: int, padded: Array, cells: Array) -> None:
    """Translate the slide in the middle of `padded` by one multiword bit shift, and clear the cells that wrap."""
    word_count = len(cells)
    shift_count = 2 * parameters.shift + 1
    row_shift = draw_integer(key, _ROW_SHIFT_DRAW, shift_count) - parameters.shift
    mask_index = draw_integer(key, _COLUMN_SHIFT_DRAW, shift_count)
    column_shift = mask_index - parameters.shift
    first_bit = 64 * (word_count + 1) - row_shift * parameters.columns - column_shift
    first_bit = min(max(first_bit, 0), 64 * (2 * word_count + 1))
    first_word = first_bit >> 6
    bit_offset = np.uint64(first_bit & 63)
    for word in range(word_count):
        low = load_scalar(padded, first_word + word)
        high = load_scalar(padded, first_word + word + 1)
        # Two left shifts, since a single one by 64 bits is undefined.
        shifted = (low >> bit_offset) | (high << np.uint64(1) << (np.uint64(63) - bit_offset))
        cells[word] = shifted & load_scalar(parameters.shift_masks, mask_index * word_count + word)


@inline
def _occlude_cells(parameters: _KernelParameters, key: int, cells: Array) -> None:
    height = min(parameters.occlusion, parameters.rows)
    width = min(parameters.occlusion, parameters.columns)
    top = draw_integer(key, _OCCLUSION_TOP_DRAW, parameters.rows - height + 1)
    left = draw_integer(key, _OCCLUSION_LEFT_DRAW, parameters.columns - width + 1)
    for row in range(top, top + height):
        first_cell = row * parameters.columns + left
        for cell in range(first_cell, first_cell + width):
            cells[cell >> 6] &= ~(np.uint64(1) << np.uint64(cell & 63))


@inline
def _add_noise(parameters: _KernelParameters, key: int, first_draw: int, cells: Array) -> None:
    """Flip cells by drawing the geometrically distributed gaps between them, which needs fewer draws than cells."""
    cell = -1
    draw = first_draw
    while True:
        uniform = draw_uniform(key, draw)
        gap = float(load_scalar(parameters.gap_table, int(uniform * _GAP_TABLE_SIZE)))
        if gap < 0:
            gap = math.log(1 - uniform) * parameters.gap_factor
        if not gap < parameters.rows * parameters.columns - 1 - cell:  # also true for NaN
            return
        cell += 1 + int(gap)
        draw += 1
        cells[np.uint64(cell >> 6)] ^= np.uint64(1) << np.uint64(cell & 63)
