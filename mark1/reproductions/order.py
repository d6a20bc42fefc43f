"""Minsky and Papert's order of a predicate: the number of cells that an A-unit needs, on small retinas."""

import math
from collections.abc import Callable

import numpy as np

from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.facade.machine import Machine
from mark1.facade.score import score
from mark1.facade.train import train
from mark1.reproductions.findings import Criterion, Findings, Plot, Series
from mark1.stimuli.slides import Slides
from mark1.theory.separability import can_learn

_Shape = tuple[int, int]
_Predicate = Callable[[Array], bool]
_RETINA_SHAPES = ((2, 2), (2, 3), (2, 4), (3, 3))
_SOURCE = "Minsky and Papert 1969"
_REASON = "Every picture is tried, so nothing is left to chance."
_EQUAL = Criterion("within", 0, _SOURCE, _REASON)
_GREATER = Criterion("above", 0, _SOURCE, _REASON)


def reproduce_order() -> Findings:
    parity_orders = [_find_order(shape, _has_odd_parity) for shape in _RETINA_SHAPES]
    connectedness_orders = [_find_order(shape, _is_connected) for shape in _RETINA_SHAPES]

    parity_slides = _label_all_pictures((3, 3), _has_odd_parity)
    machine = _build_pattern_machine((3, 3), np.where(_enumerate_pictures((3, 3)), 1, -1))
    train(machine, parity_slides, margin=0, code="binary")
    is_connectedness_learnable = can_learn(
        _build_mask_machine((3, 4), 2), _label_all_pictures((3, 4), _is_connected), "binary"
    )

    rows = [
        _EQUAL.build_row(f"Cells a unit needs for parity, {height}×{width}", height * width, order)
        for (height, width), order in zip(_RETINA_SHAPES, parity_orders, strict=True)
    ]
    rows += [
        _EQUAL.build_row("Parity learned by whole-retina units, 3×3", 1, score(machine, parity_slides).exact),
        _EQUAL.build_row("Connectedness defeats two-cell units, 3×4", 1, not is_connectedness_learnable),
        _GREATER.build_row(
            "Cells for connectedness, 3×3 against 2×2", connectedness_orders[0], connectedness_orders[-1]
        ),
    ]
    cell_counts = [math.prod(shape) for shape in _RETINA_SHAPES]
    series = [
        Series("parity", cell_counts, parity_orders),
        Series("connectedness", cell_counts, connectedness_orders, color_index=1),
    ]
    setup = (
        "A board has one A-unit for every set of up to k cells, which closes when all are lit. Any unit that sees k "
        "cells is a weighted sum of these, so where linear programming finds no setting, no such board has one. "
        "Cells connect along rows and columns, and the blank picture counts as connected."
    )
    return Findings(setup, rows, [Plot("Cells that an A-unit must see", "cells of the retina", "cells", series)])


def _enumerate_pictures(shape: _Shape) -> Array:
    """Return all (2ⁿ, n) pictures of n cells."""
    cell_count = math.prod(shape)
    return (np.arange(2**cell_count)[:, None] >> np.arange(cell_count)) & 1


def _has_odd_parity(picture: Array) -> bool:
    return bool(picture.sum() % 2)


def _is_connected(picture: Array) -> bool:
    from scipy.ndimage import label

    _, component_count = label(picture)
    return bool(component_count <= 1)


def _label_all_pictures(shape: _Shape, predicate: _Predicate) -> Slides:
    pictures = _enumerate_pictures(shape).reshape(-1, *shape)
    return Slides(pictures, [predicate(picture) for picture in pictures])


def _build_pattern_machine(shape: _Shape, patterns: Array) -> Machine:
    """Build an A-unit for each row of `patterns`, which closes if the cells at 1 are lit and those at −1 are dark."""
    unit_count = len(patterns)
    units, sources = np.nonzero(patterns)
    numbers = np.arange(unit_count, dtype=np.int32)
    thresholds = (patterns > 0).sum(axis=1, dtype=np.int32)
    starts = np.searchsorted(units, np.arange(unit_count + 1))
    signs = patterns[units, sources].astype(np.int8)
    links = np.ones((unit_count, 1), bool)
    return Machine(Board(*shape, numbers, thresholds, starts, sources.astype(np.int32), signs, links), preset="ideal")


def _build_mask_machine(shape: _Shape, order: int) -> Machine:
    """Build an A-unit for each set of up to `order` cells, which closes if all of them are lit."""
    masks = _enumerate_pictures(shape)
    return _build_pattern_machine(shape, masks[masks.sum(axis=1) <= order])


def _find_order(shape: _Shape, predicate: _Predicate) -> int:
    """Return the minimum number of cells per A-unit with which `predicate` can be learned, or else cells + 1."""
    slides = _label_all_pictures(shape, predicate)
    cell_count = math.prod(shape)
    for order in range(1, cell_count + 1):
        if can_learn(_build_mask_machine(shape, order), slides, "binary"):
            return order
    return cell_count + 1
