"""The importance of each A-unit: how much a machine's answers change when that unit alone is removed."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from mark1._numba.bits import count_words, from_int, unpack_bits
from mark1._numba.streams import derive_stream_key, draw_uniforms
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.facade.machine import Machine
from mark1.machine.reinforcer import NO_PULSE
from mark1.optimization.lesioning import copy_state_without_units, copy_without_units
from mark1.simulation.operator import ScoringOperator
from mark1.stimuli.slides import Slides, count_frames, pack_frames

MAX_SAMPLE_SIZE = 2048  # slides
_MIN_SAMPLE_SIZE = 32
_MAX_RELAY_STATES = 2**26  # slides × A-units, in one pass
_MAX_TOTAL_RELAY_STATES = 2**34  # over all passes
_MAX_STEPWISE_PRESENTATIONS = 2**13  # over all passes
_MAX_CHUNK_ELEMENTS = 2**17
_MEAN_LOGIT_MARGIN = 2  # of the best class over the second; 1 to 8 rank the units about equally well


class _Dependency(NamedTuple):
    unit: int  # the index of an A-unit that feeds others
    affected: Array  # its own index, and those of the A-units downstream


def compute_importance(machine: Machine, slides: Slides) -> Array:
    """Return the (A,) mean Kullback–Leibler divergence of the class probabilities without each unit, in nats."""
    from scipy.special import log_softmax

    board = machine.board
    words = np.where(machine.state.require_code().lamps, 1.0, -1.0)
    passes = _plan_passes(board) if board.a_units > 1 else []
    sample = _sample_slides(slides, _choose_sample_size(machine, slides.frames, 1 + len(passes)))
    cells = machine.model.sensitivity.sense_cells(pack_frames(sample, board.rows, board.columns), "tests")
    packed_relays = _record_relays(machine, cells, np.empty(0, int))
    relays = unpack_bits(packed_relays, board.a_units)
    votes = machine.state.get_volts() @ words.T  # (A, classes) what a closed relay adds to each class's agreement
    chunk_size = max(1, _MAX_CHUNK_ELEMENTS // len(sample))
    chunks = [slice(start, start + chunk_size) for start in range(0, board.a_units, chunk_size)]
    agreement = sum((relays[:, chunk] @ votes[chunk] for chunk in chunks), np.zeros(len(words)))
    temperature = np.ptp(np.sort(agreement)[:, -2:], axis=1).mean() / _MEAN_LOGIT_MARGIN or 1
    votes /= temperature
    log_probabilities = log_softmax(agreement / temperature, axis=1)
    probabilities = np.exp(log_probabilities)

    importance = np.concatenate([_sum_direct_divergences(probabilities, relays[:, c], votes[c]) for c in chunks])
    for dependencies in passes:
        removed = np.array([dependency.unit for dependency in dependencies])
        flips = packed_relays ^ _record_relays(machine, cells, removed)
        is_changed = unpack_bits(np.bitwise_or.reduce(flips), board.a_units)
        is_changed[removed] = False
        for unit, affected in dependencies:
            if len(downstream := affected[is_changed[affected]]):  # or else its direct effect is the whole
                units = np.append(downstream, unit)
                is_flipped = (flips[:, units // 64] >> (units % 64).astype(np.uint64)) & np.uint64(1) > 0
                changes = np.where(relays[:, units], -1.0, 1.0) * is_flipped
                importance[unit] = _sum_divergences(log_probabilities, changes, votes[units])
    # Rounded, so that the order of equally important units does not depend on the last bits of a matrix product.
    return np.round(np.maximum(importance / len(sample), 0), 12)


class _RelayRecorder(ScoringOperator):
    """Records the relays that the meters sum, in place of the meters."""

    def _take_reading(self, target: int, now: int, attempt: int) -> int:
        simulation = self._simulation
        self._meters[self.reading_count] = from_int(simulation.r_units.state, simulation.state.model.board.a_units)
        self.reading_count += 1
        return NO_PULSE


def _record_relays(machine: Machine, cells: Array, removed: Array) -> Array:
    """Return the (n, words) packed relays at each reading of `score`, without the A-units at the indices `removed`."""
    frames = count_frames(cells, machine.board.cells)
    if association := copy_state_without_units(machine.state, removed).get_fast_forward_association(frames):
        return association.compute_relays(cells)
    relays = np.empty((len(cells), count_words(machine.board.a_units)), np.uint64)
    simulation = copy_without_units(machine, removed).simulation
    simulation.operators.run_process(_RelayRecorder(simulation, frames).record_meters(cells, relays))
    return relays


def _sum_direct_divergences(probabilities: Array, relays: Array, votes: Array) -> Array:
    """Sum the divergences over the slides for units that feed only R-units, whose removal subtracts their votes.

    When logits change by d, the divergence is log Σ p exp(d) − Σ p d, so two matrix products give it for all units.
    """
    logit_changes = (votes.min(axis=1, keepdims=True) - votes).T  # at most 0, so that exp cannot overflow
    partitions = np.maximum(probabilities @ np.exp(logit_changes), np.finfo(float).tiny)
    return np.einsum("su,su->u", relays, np.log(partitions) - probabilities @ logit_changes)


def _sum_divergences(log_probabilities: Array, changes: Array, votes: Array) -> float:
    """Sum the divergences over the slides, given the (slides, units) `changes` of relays as −1, 0 or 1."""
    changed = np.flatnonzero(changes.any(axis=1))
    logit_changes = changes[changed] @ votes
    before = log_probabilities[changed]
    after = before + logit_changes
    maxima = after.max(axis=1, keepdims=True)
    log_partitions = np.log(np.exp(after - maxima).sum(axis=1)) + maxima[:, 0]
    return float(log_partitions.sum() - (np.exp(before) * logit_changes).sum())


def _plan_passes(board: Board) -> list[list[_Dependency]]:
    """Group the units that feed others so that no two in a group affect the same unit. One pass measures a group."""
    from_unit = np.flatnonzero(board.sources >= board.cells)
    # Nodes are the indices of A-units, and one more for all R-units, whose lamps may inhibit each other.
    r_node = board.a_units
    sources = np.minimum(board.sources[from_unit] - board.cells, r_node)
    successors = defaultdict(set)
    for source, target in zip(sources.tolist(), board.targets[from_unit].tolist(), strict=True):
        successors[source].add(target)
    if board.is_back_coupled:
        for unit in np.flatnonzero(board.links.any(axis=1)).tolist():
            successors[unit].add(r_node)
    passes = defaultdict(list)
    pass_masks = [0] * board.a_units  # a bit for each pass that affects the unit
    for unit in sorted(successors.keys() - {r_node}):
        affected = sorted(_find_reachable_nodes(successors, unit) - {r_node})
        used_mask = 0
        for index in affected:
            used_mask |= pass_masks[index]
        pass_bit = ~used_mask & (used_mask + 1)  # the lowest that is clear
        for index in affected:
            pass_masks[index] |= pass_bit
        passes[pass_bit].append(_Dependency(unit, np.array(affected, np.int32)))
    return list(passes.values())


def _find_reachable_nodes(successors: dict[int, set[int]], start: int) -> set[int]:
    """Include `start`. The overhead of `networkx.descendants` would dominate on a large layered board."""
    reached, frontier = {start}, {start}
    while frontier := set().union(*(successors.get(node, ()) for node in frontier)) - reached:
        reached |= frontier
    return reached


def _choose_sample_size(machine: Machine, frames: int, pass_count: int) -> int:
    relay_states = min(_MAX_RELAY_STATES, _MAX_TOTAL_RELAY_STATES // pass_count)
    size = min(MAX_SAMPLE_SIZE, relay_states // machine.board.a_units)
    if not machine.state.get_fast_forward_association(frames):
        size = min(size, _MAX_STEPWISE_PRESENTATIONS // pass_count)
    return max(size, _MIN_SAMPLE_SIZE)


def _sample_slides(slides: Slides, count: int) -> Slides:
    """Return a fixed random sample that takes the classes in turn."""
    order = np.argsort(draw_uniforms(derive_stream_key(0, "importance"), len(slides)))
    ranks = slides[order].compute_class_ranks()
    return slides[order[np.argsort(ranks, kind="stable")[:count]]]
