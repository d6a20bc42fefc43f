"""Validation and lookup of the arguments that figures share: one slide, A-units and probes."""

import os
from numbers import Number

import numpy as np
from PIL.Image import Image

from mark1._numba.bits import count_words, unpack_bits
from mark1._utils.errors import InputError, check_type
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.experiments.sources import SlideLike, Source, get_machine, get_slides, select_slide
from mark1.plotting.formatting import format_subset
from mark1.simulation.probes import Probe
from mark1.stimuli.images import images
from mark1.stimuli.slides import Label, Slides, pack_frames


def resolve_slide(source: Source, slide: SlideLike) -> tuple[Array, Label | None]:
    """Return the picture and label of a slide, an array or an image, or of a test slide given by index or label.

    The picture is (rows, columns), or (frames, rows, columns) if it moves.
    """
    machine = get_machine(source)
    if isinstance(slide, os.PathLike | Image):
        slide = images([slide], like=machine)
    elif slide is None or isinstance(slide, int | np.integer):
        slide = select_slide(get_slides(source, None), int(slide or 0))
    elif isinstance(slide, str):
        slide = select_slide(get_slides(source, None), 0, slide)
    elif isinstance(slide, Number):
        raise InputError(f"`slide` must be an integer index, a label or a picture, got {slide!r}")
    rows, columns = machine.board.rows, machine.board.columns
    bits = pack_frames(slide, rows, columns)
    if not len(bits):
        raise InputError("slide must hold at least one picture, got an empty set")
    label = slide.classes[slide.targets[0]] if isinstance(slide, Slides) else None
    return unpack_picture(bits[0], machine.board), None if label == "" else label


def unpack_picture(bits: Array, board: Board) -> Array:
    """Unpack the (frames × words,) cells of one slide to (frames, rows, columns), or to (rows, columns) if still."""
    frames = unpack_bits(bits.reshape(-1, count_words(board.cells)), board.cells).reshape(-1, board.rows, board.columns)
    return frames[0] if len(frames) == 1 else frames


def find_panel_units(board: Board, max_count: int) -> range:
    """Return the indices of the A-units on a panel: all that fit, or else from the first with a potentiometer."""
    start = int(board.links.argmax()) // board.r_units if board.a_units > max_count else 0
    return range(start, min(start + max_count, board.a_units))


def format_panel_units(board: Board, units: range) -> str:
    """Return the end of a caption that says which `units` are shown, if not all."""
    if units.start:
        return f"; A{board.numbers[units[0]]} to A{board.numbers[units[-1]]} shown"
    return f"; the first {len(units):,} shown" if len(units) < board.a_units else ""


def sample_active_units(board: Board, relays: Array, max_count: int) -> tuple[Array, str]:
    """Return the ascending indices of at most `max_count` A-units, and a note on them.

    They are the first, or an equal random share of each layer. If most of those never switch in (samples, A) `relays`,
    they are taken from the units that do.
    """
    units = _sample_layers(board.layers, max_count)
    note = format_subset(max_count, board.a_units, "A-unit")
    if board.a_units > max_count and board.depth > 1:
        note = f"{format_subset(max_count, board.a_units, 'A-unit', prefix='')}, from every layer"
    is_active = np.not_equal(relays.any(axis=0), relays.all(axis=0))
    active_count = np.count_nonzero(is_active)
    if board.a_units <= max_count or not active_count or is_active[units].mean() >= 0.5:
        return units, note
    units = np.flatnonzero(is_active)[_sample_layers(board.layers[is_active], max_count)]
    subset = f"{len(units):,} of the" if len(units) < active_count else "the"
    return units, f"{subset} {active_count:,} active of {board.a_units:,} A-units"


def _sample_layers(layers: Array, max_count: int) -> Array:
    """Return at most `max_count` ascending indices of `layers`: an equal random share of each, or the first of one."""
    if len(layers) <= max_count or layers.min() == layers.max():
        return np.arange(min(len(layers), max_count))
    shuffled = np.random.default_rng(0).permutation(len(layers))
    by_layer = shuffled[np.argsort(layers[shuffled], kind="stable")]
    ranks = np.arange(len(layers)) - np.searchsorted(layers[by_layer], layers[by_layer])
    return np.sort(by_layer[np.argsort(ranks, kind="stable")[:max_count]])


def find_unit_index(board: Board, unit: object) -> int:
    """Return the index on the board of an A-unit that is given as 7 or "A7"."""
    digits = str(unit).strip().upper().removeprefix("A")
    if digits.isdecimal() and len(digits) < 10:
        indices = np.flatnonzero(board.numbers == int(digits))
        if len(indices):
            return int(indices[0])
    raise InputError(
        f"`unit` must be an A-unit of the board, from A{board.numbers[0]} to A{board.numbers[-1]}, got {unit!r}"
    )


def get_probe_samples(probe: Probe, signal: str) -> tuple[Array, Array]:
    """Return the times and values of a probe, which must have recorded `signal`."""
    hint = f"pass machine.probe({signal!r})"
    check_type(probe, Probe, hint)
    if probe.signal != signal:
        raise InputError(f"the probe must record {signal}, but it recorded {probe.signal}; {hint}")
    if not len(probe):
        raise InputError(f"the probe of {signal} has no samples; train the machine first")
    return probe.times, probe.values
