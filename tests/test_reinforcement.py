"""Systems, modes, feedback and custom rules."""

from typing import get_args

import numpy as np
import pytest

import mark1
from mark1 import InputError
from mark1.machine.kernels.reinforcement import MODES, SYSTEMS
from mark1.training.config import Mode, System


def train_one_slide(board, alphabet, **settings):
    """Present slide A once. Return the relays that it closes, and the potentiometers of the lamp that it lights."""
    machine = mark1.Machine(board, r_units=1)
    mark1.train(machine, alphabet[:2], epochs=0, code={"A": "1", "B": "0"})
    mark1.train(machine, alphabet[0], epochs=1, **settings)
    return machine.activity(alphabet[0])[0], machine.potentiometers[:, 0]


def test_alpha_system_adds_one_step_to_each_closed_relay(board, alphabet):
    closed, volts = train_one_slide(board, alphabet)
    assert np.array_equal(volts, 0.05 * closed)


def test_beta_system_divides_constant_total_among_closed_relays(board, alphabet):
    closed, volts = train_one_slide(board, alphabet, system="beta")
    assert volts.sum() == pytest.approx(512 * 0.05, abs=1e-9)
    assert volts == pytest.approx(closed * 512 * 0.05 / closed.sum(), abs=1e-5)


def test_gamma_system_subtracts_total_from_open_relays(board, alphabet):
    closed, volts = train_one_slide(board, alphabet, system="gamma")
    assert volts == pytest.approx(np.where(closed, 0.05, -0.05 * closed.sum() / (~closed).sum()), abs=1e-5)


@pytest.mark.parametrize("preset", ["1960", "shared"])
def test_gamma_system_conserves_each_total_exactly(board, alphabet, preset):
    machine = mark1.Machine(board, preset=preset, r_units=11)
    mark1.train(machine, alphabet, epochs=5, system="gamma", code="binary")
    assert machine.potentiometers.any()
    assert not np.rint(machine.potentiometers * 1e5).sum(axis=0).any()


def test_forced_mode_corrects_every_presentation(board, alphabet):
    machine = mark1.Machine(board)
    result = mark1.train(machine, alphabet, epochs=3, mode="forced", code="binary")
    assert result.corrections == 78
    assert machine.potentiometers == pytest.approx(0.15 * machine.activity(alphabet).T @ (2 * machine.code.lamps - 1))


def test_until_right_mode_repeats_pulses_until_margin_is_exceeded(board, alphabet):
    closed, volts = train_one_slide(board, alphabet, mode="until-right", margin=50)
    assert 50 < volts[closed].sum() <= 50 + 0.05 * closed.sum()


def test_proportional_mode_removes_given_fraction_of_error(board, alphabet):
    closed, volts = train_one_slide(board, alphabet, mode="proportional", margin=4, proportion=0.25)
    assert volts[closed].sum() == pytest.approx(1, abs=0.002)
    machine = mark1.Machine(board)
    result = mark1.train(machine, alphabet, epochs=400, mode="proportional", proportion=1, code="binary")
    assert abs(machine.read(alphabet).meters) == pytest.approx(1, abs=0.02)
    assert result.presentations < machine.seconds < 1.005 * result.presentations


def test_spontaneous_mode_ignores_labels(board, alphabet):
    def train_spontaneously(labels):
        machine = mark1.Machine(board)
        slides = mark1.Slides(alphabet.pictures[:4], labels)
        mark1.train(machine, slides, epochs=3, mode="spontaneous", code="binary", start="random")
        return machine.potentiometers

    assert np.array_equal(train_spontaneously("aabb"), train_spontaneously("baba"))


def test_feedback_inhibits_all_but_largest_meter(board, alphabet):
    without_feedback, with_feedback = (
        mark1.Machine(board, preset="1960", feedback=feedback) for feedback in (False, True)
    )
    for machine in (without_feedback, with_feedback):
        mark1.train(machine, alphabet[:8], epochs=200, code="one-lamp")
    assert mark1.score(with_feedback, alphabet[:8]).exact == 1
    without_feedback.potentiometers = with_feedback.potentiometers
    uninhibited, inhibited = without_feedback.read(alphabet).meters, with_feedback.read(alphabet).meters
    assert (uninhibited > 0).sum(axis=1).max() > 1
    has_lit_lamp = uninhibited.max(axis=1) > 0
    expected = np.where(uninhibited == uninhibited.max(axis=1, keepdims=True), uninhibited, 0)
    assert np.array_equal(inhibited[has_lit_lamp], expected[has_lit_lamp])


def test_feedback_rejects_shared_source_sets(board):
    with pytest.raises(InputError, match="disjoint source sets"):
        mark1.Machine(board, feedback=True)


def test_custom_delta_rule_matches_built_in_rule(board, alphabet):
    def apply_delta_rule(closed, meters, expected):
        return 0.05 * np.outer(closed, expected * (expected * meters <= 1))

    custom, built_in = mark1.Machine(board, preset="1960"), mark1.Machine(board, preset="1960")
    result = mark1.train(custom, alphabet[:6], rule=apply_delta_rule, epochs=100)
    mark1.train(built_in, alphabet[:6], epochs=100)
    assert (result.stop_reason, result.fast_forwarded) == ("converged", 0)
    assert (custom.seconds, custom.potentiometers.tolist()) == (built_in.seconds, built_in.potentiometers.tolist())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rule": lambda *_: [1, 2, 3]}, r"of shape \(512, 8\), got \[1, 2, 3\]"),
        ({"rule": "delta"}, "must be a function .* got 'delta'"),
        ({"rule": lambda *_: None, "margin": 2}, "'margin' cannot apply"),
    ],
)
def test_train_rejects_invalid_custom_rule(board, alphabet, settings, message):
    with pytest.raises(InputError, match=message):
        mark1.train(mark1.Machine(board), alphabet[:2], **settings)


def test_config_and_kernel_list_same_modes_and_systems():
    assert get_args(Mode) == MODES
    assert get_args(System) == SYSTEMS
