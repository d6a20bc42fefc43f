"""The formulas against enumeration, and the linear programs against training."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mark1
from mark1 import InputError, theory
from mark1._utils.separability import find_separating_weights


def build_machine(seed, a_units, **settings):
    board = mark1.random_board("anywhere", a_units=a_units, excitatory=3, inhibitory=1, seed=seed)
    return mark1.Machine(board, preset="ideal", r_units=1, **settings)


@given(st.integers(0, 3), st.integers(0, 2), st.integers(-2, 3), st.integers(1, 4), st.integers(0, 2))
def test_pa_and_pc_match_enumeration_of_five_cell_wirings(excitatory, inhibitory, threshold, area, shift):
    shift = min(shift, area, 5 - area)
    threshold = min(threshold, excitatory)
    sources = np.array(list(product(range(5), repeat=excitatory + inhibitory)))
    signs = np.repeat([1, -1], [excitatory, inhibitory])

    def compute_relays(first_lit_cell):
        is_lit = (first_lit_cell <= sources) & (sources < first_lit_cell + area)
        return is_lit @ signs >= threshold

    first = compute_relays(0)
    second = compute_relays(shift)
    arguments = (excitatory, inhibitory, threshold, area / 5)
    assert theory.pa(*arguments) == pytest.approx(first.mean())
    assert theory.pc(*arguments, overlap=1 - shift / area) == pytest.approx(second[first].mean())


def test_pa_and_pc_on_fully_lit_retina():
    assert theory.pa(3, 1, threshold=2, lit=1) == 1
    assert theory.pa(3, 1, threshold=3, lit=1) == 0
    assert theory.pc(3, 1, threshold=2, lit=1, overlap=1) == 1


@pytest.mark.parametrize("threshold", range(-3, 8))
def test_threshold_for_inverts_pa(threshold):
    assert theory.threshold_for(theory.pa(7, 3, threshold, 0.4), 7, 3, 0.4) == threshold


@pytest.mark.parametrize(("excitatory", "inhibitory", "expected"), [(0, 8, -3), (1, 5, -1), (3, 5, 0), (5, 1, 3)])
def test_threshold_for_returns_higher_threshold_on_exact_tie(excitatory, inhibitory, expected):
    assert theory.pa(excitatory, inhibitory, expected, 0.5) + theory.pa(excitatory, inhibitory, expected - 1, 0.5) == 1
    assert theory.threshold_for(0.5, excitatory, inhibitory, 0.5) == expected


def test_learning_limit_for_constants_of_figure_11():
    limits = [theory.learning_limit(units, 0.05, 0.09, 0.06, (0.045, 0.03)) for units in (100, 200, 500)]
    assert limits == pytest.approx([0.892, 0.964, 0.998], abs=0.0005)


@pytest.mark.parametrize(("count", "dimensions"), [(2, 3), (6, 3), (7, 2), (5, 1)])
def test_separable_share_matches_linear_programming(count, dimensions):
    points = np.random.default_rng(1).normal(size=(count, dimensions))
    labellings = product([False, True], repeat=count)
    is_separable = [find_separating_weights(points, labels) is not None for labels in labellings]
    assert np.mean(is_separable) == theory.separable_share(count, dimensions)


@given(st.integers(0, 1000), st.integers(-12, 12))
def test_find_separating_weights_at_any_scale(seed, exponent):
    points = np.random.default_rng(seed).normal(size=(30, 4))
    labels = points @ [1, -2, 3, 1] > 0
    points[:, 0] *= 10.0**exponent
    margins = np.where(labels, 1, -1) * (points @ find_separating_weights(points, labels))
    assert margins.min() == pytest.approx(1)


def test_find_separating_weights_returns_none_for_point_at_origin():
    assert find_separating_weights([[0, 0], [1, 0]], [False, True]) is None
    assert find_separating_weights(np.zeros((2, 0)), [False, True]) is None


def test_overlaps_predicts_meters_after_forced_training():
    machine = build_machine(1, 100)
    bars = mark1.bars()
    mark1.train(machine, bars, epochs=1, mode="forced", code="binary")
    expected = 0.05 * theory.overlaps(machine, bars) @ (2 * bars.targets - 1)
    assert machine.read(bars).meters[:, 0] == pytest.approx(expected)


def test_can_learn_and_most_corrections_agree_with_training():
    bars = mark1.bars()
    observed_answers = set()
    for seed in range(12):
        machine = build_machine(seed, 45)
        is_learnable = theory.can_learn(machine, bars, "binary")
        observed_answers.add(is_learnable)
        (bound,) = theory.most_corrections(machine, bars, "binary")
        assert machine.code is None
        result = mark1.train(machine, bars, epochs=3000, margin=0, code="binary")
        assert is_learnable == (result.stop_reason == "converged") == np.isfinite(bound)
        assert result.corrections <= bound
    assert observed_answers == {False, True}


def test_most_corrections_is_tight_for_disjoint_relays():
    board = mark1.random_board("anywhere", rows=1, columns=2, a_units=60, excitatory=1, inhibitory=0, threshold=1)
    machine = mark1.Machine(board, r_units=1)
    slides = mark1.Slides([[[1, 0]], [[0, 1]]], "ab")
    closed_counts = machine.activity(slides).sum(axis=1)
    assert closed_counts.all()
    assert theory.most_corrections(machine, slides) == pytest.approx([closed_counts.max() * (1 / closed_counts).sum()])


def test_can_learn_accounts_for_source_sets_and_faults(alphabet):
    board = mark1.random_board(a_units=64)
    assert theory.can_learn(mark1.Machine(board), alphabet, "binary")
    assert not theory.can_learn(mark1.Machine(board, preset="1960"), alphabet, "binary")
    assert not theory.can_learn(mark1.Machine(board, open_relays=0.9), alphabet, "binary")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.pa(3, 1, 2, 20), "lit"),
        (lambda: theory.pa(10**9, 1, 2, 0.2), "excitatory"),
        (lambda: theory.pc(3, 1, 2, 0.8, 0), "at least 0.75"),
        (lambda: theory.pc(3, 1, 4, 0.2, 0), "never closes"),
        (lambda: theory.threshold_for(float("nan"), 3, 1, 0.2), "activity"),
        (lambda: theory.learning_limit(1, 0.05, 0.09, 0.06, [0.1]), "a_units"),
        (lambda: theory.separable_share(0, 3), "points"),
        (lambda: theory.can_learn(mark1.random_board(), mark1.bars()), "mark1.Machine"),
        (lambda: theory.can_learn(build_machine(1, 9, feedback=True), mark1.bars()), "feedback"),
        (lambda: theory.overlaps(build_machine(1, 9), mark1.distort(mark1.bars(), copies=200)), "4,096"),
    ],
)
def test_theory_rejects_invalid_arguments(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_can_learn_direction_of_motion_only_with_delays():
    slides = mark1.Slides([[[[1, 0]], [[0, 1]], [[0, 0]]], [[[0, 1]], [[1, 0]], [[0, 0]]]], ["right", "left"])
    board = mark1.random_board(rows=1, columns=2, a_units=2, always_on=1, excitatory=1, inhibitory=0, threshold=1)
    code = {"right": "1", "left": "0"}
    assert not mark1.theory.can_learn(mark1.Machine(board, preset="ideal", r_units=1), slides, code)
    board.add_edge("S1", "A1", sign=1, delay="100ms")
    assert mark1.theory.can_learn(mark1.Machine(board, preset="ideal", r_units=1), slides, code)
    with pytest.raises(mark1.InputError, match="outlast"):
        mark1.theory.can_learn(mark1.Machine(board, r_units=1), slides, code)
    board.add_edge("A0", "A0", sign=1, delay="5ms")
    with pytest.raises(mark1.InputError, match="loops"):
        mark1.theory.can_learn(mark1.Machine(board, preset="ideal", r_units=1), slides, code)
