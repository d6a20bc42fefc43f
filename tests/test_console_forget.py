"""Forget in the console, tested through a real socket."""

from pathlib import Path

import numpy as np
import pytest
from console_server import TINY_TRAINING, run_server

import mark1


def test_forget_reverts_rewiring_of_saved_machine():
    changes = TINY_TRAINING | {"stimuli.letters": "AB", "events": [{"at": "5s", "rewire": "move"}]}
    result = mark1.run("damage-and-recovery", changes)
    with run_server(str(result.save("run")), {}) as server:
        client = server.connect_client()
        notice = client.send_command("forget")["notice"]
        assert notice.startswith("The potentiometers are at 0 V.")
        assert "without its rewiring" in notice
        client.train_to_end()
        assert np.array_equal(server.load_machine().potentiometers, result.machine.potentiometers)


@pytest.mark.parametrize(
    ("start", "is_saved"), [("random", False), ("random", True), ("board", False), ("board", True)]
)
def test_forget_returns_to_training_start(start, is_saved):
    changes = {"training.epochs": 1, "stimuli.copies": 2, "stimuli.test_copies": 2}
    if start == "board":
        changes["wiring.board"] = str(mark1.run("e-vs-x", changes).save("first") / "board.graphml")
    changes["training.start"] = start
    initial_volts = mark1.run("e-vs-x", changes | {"training.epochs": 0}).machine.potentiometers
    expected = mark1.run("e-vs-x", changes)
    with run_server(*((str(expected.save("run")), {}) if is_saved else ("e-vs-x", changes))) as server:
        client = server.connect_client()
        client.train_to_end()
        client.send_command("forget")
        assert initial_volts.any()
        assert np.array_equal(server.load_machine().potentiometers, initial_volts)
        assert client.train_to_end()["test"]["qualifier"] == expected.test.qualifier
        assert np.array_equal(server.load_machine().potentiometers, expected.machine.potentiometers)


def download_changes(server, original_board):
    """Return the cords that the server's board has and `original_board` lacks, and the reverse."""
    diff = mark1.board_diff(original_board, server.load_machine().graph())
    return [[(cord["source"], cord["target"]) for cord in diff[key]] for key in ("cords_plugged", "cords_pulled")]


@pytest.mark.parametrize(("start", "is_rewired"), [("board", False), ("random", False), ("zero", True)])
def test_forget_with_moved_board_file_is_exact_or_rejected(start, is_rewired):
    machine = mark1.Machine(mark1.random_board(a_units=40), r_units=1)
    machine.potentiometers = 1
    mark1.write_board(machine.graph(), "board.graphml")
    events = [{"at": "1s", "rewire": "move"}] * is_rewired
    changes = TINY_TRAINING | {"wiring.board": "board.graphml", "training.start": start, "events": events}
    initial_volts = mark1.run("e-vs-x", changes | {"training.epochs": 0}).machine.potentiometers
    result = mark1.run("e-vs-x", changes)
    result.save("run")
    Path("board.graphml").rename("moved.graphml")
    needs_file = is_rewired or start == "board"
    with run_server("run", {}) as server:
        server.connect_client().send_command("forget", expected_error="board.graphml" if needs_file else None)
        expected = result.machine.potentiometers if needs_file else initial_volts
        assert np.array_equal(server.load_machine().potentiometers, expected)


@pytest.mark.parametrize(
    ("seed", "start", "expected"),
    [(1, "zero", "board.graphml does not reproduce"), (0, "board", "The volts are those in board.graphml now")],
)
def test_forget_warns_about_overwritten_board_file(seed, start, expected):
    def write_board(board_seed, volts):
        machine = mark1.Machine(mark1.random_board(a_units=16, seed=board_seed), r_units=1)
        machine.potentiometers = volts
        mark1.write_board(machine.graph(), "board.graphml")

    write_board(0, volts=1)
    events = [{"at": "2s", "rewire": "flip"}, {"at": "1s", "rewire": "move"}]
    changes = TINY_TRAINING | {"wiring.board": "board.graphml", "training.start": start, "events": events}
    mark1.run("e-vs-x", changes).save("run")
    write_board(seed, volts=2)
    with run_server("run", {}) as server:
        assert server.connect_client().send_command("forget")["notice"].startswith(expected)


def test_forget_keeps_edits_made_after_rewiring_and_counts_dropped_ones():
    events = [{"at": "1s", "rewire": "remove", "units": ["A0"]}, {"at": "2s", "rewire": "flip", "share": 1}]
    with run_server("e-vs-x", TINY_TRAINING | {"wiring.a_units": 16, "events": events}) as server:
        client = server.connect_client()
        original_board = server.load_machine().graph()
        client.train_to_end()
        flipped_cord = client.send_command("pick", unit=4)["unit"]["cords"][0]
        client.send_command("cord", how="pull", unit=4, source=flipped_cord["source"], sign=flipped_cord["sign"])
        client.send_command("plug", unit=4, name="A2", sign=1)  # index 4 is now A5
        assert "drops 1 edit " in client.send_command("forget")["notice"]
        assert download_changes(server, original_board) == [[("A2", "A5")], []]
