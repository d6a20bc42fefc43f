"""Boards that change during training."""

import numpy as np
import pytest

import mark1
from mark1 import InputError


def test_replug_takes_time_and_keeps_other_potentiometers(board, alphabet):
    smaller_board = board.copy()
    smaller_board.remove_node("A7")
    unchanged = mark1.Machine(board)
    changed = mark1.Machine(board, replug="10s")
    mark1.train(unchanged, alphabet, epochs=1)
    changed.at("28500ms", lambda machine: machine.replug(smaller_board))
    mark1.train(changed, alphabet, epochs=1)
    assert np.array_equal(changed.potentiometers, np.delete(unchanged.potentiometers, 7, axis=0))
    assert changed.seconds == unchanged.seconds + 6 * 10


@pytest.mark.parametrize("stepwise", [False, True])
def test_curve_records_presentations_of_events_and_replugging(board, alphabet, stepwise):
    smaller_board = board.copy()
    smaller_board.remove_node("A7")  # 6 cords
    machine = mark1.Machine(board, replug="10s")
    machine.at("5500ms", lambda machine: machine.replug(smaller_board))
    machine.fail("dead-cells", "30s")
    machine.fail("stuck-cells", "69s")
    mark1.train(machine, alphabet, epochs=1, mode="forced", stepwise=stepwise)  # 1.1 s for each slide
    mark1.save(machine, "machine.npz")
    curve = mark1.train(mark1.load("machine.npz"), alphabet, epochs=1).curve
    assert [seconds for seconds, _ in curve.events] == [5.5, 30, 69]
    assert curve.event_presentations.tolist() == [5, 5, 8]
    assert curve.repluggings == [(5.5, 65.5, 5)]


def test_rewiring_event_shows_loss_and_recovery_in_curve():
    result = mark1.run("letters-printed", {"events": [{"at": "20h", "rewire": "move", "share": 0.5}]})
    curve = result.training.curve
    assert curve.events == [(72_000, "rewiring: move")]
    before = curve.exact[curve.seconds < 72_000]
    after = curve.exact[curve.seconds > 72_000]
    assert before[-1] > 0.9
    assert after.min() < 0.5
    assert after[-1] > 0.9


def test_events_can_be_set_on_command_line(cli):
    event_options = "--set", "events.0.at=10h", "--set", "events.0.fault=dead-cells"
    assert "ended before the events at 10h" in cli("run", "bars", *event_options, "--no-report").out
    cli("run", "bars", *event_options, "--set", "events.0.shar=1").assert_rejected("event 0", "did you mean 'share'")
    cli("run", "bars", "--set", "events.3.at=1s").assert_rejected("no event 3")


def test_save_accepts_pending_scenario_events_but_not_callbacks():
    result = mark1.run("bars", {"events": [{"at": "100h", "rewire": "flip"}], "training.epochs": 2})
    mark1.save(result.machine, "machine.npz")
    result.machine.at("200h", print)
    with pytest.raises(InputError, match="cannot be stored"):
        mark1.save(result.machine, "machine.npz")
