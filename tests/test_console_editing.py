"""Edits of cords, thresholds and potentiometers in the console, tested through a real socket."""

import pytest
from console_server import SHORT_TRAINING, TINY_TRAINING, decode_array, run_server

import mark1
from mark1.console.session import PACES


@pytest.fixture
def server():
    with run_server() as server:
        yield server


def test_selection_and_saved_thresholds_track_units_after_removal():
    board = mark1.random_board(a_units=40)
    board.nodes["A30"]["threshold"] = 2
    mark1.write_board(board, "a.graphml")
    events = [{"at": "10s", "rewire": "remove", "units": ["A0", "A39"]}]
    with run_server(None, SHORT_TRAINING | {"wiring.board": "a.graphml", "events": events}) as server:
        client = server.connect_client()
        client.send_command("knock", unit=30)
        client.send_command("pick", unit=39)
        assert client.train_to_end()["unit"] is None
        client.send_command("repair")
        unit = client.send_command("pick", unit=29)["unit"]
        assert (unit["name"], unit["threshold"]) == ("A30", 2)


def test_cord_command_flips_and_pulls_cord_between_a_units():
    board = mark1.random_board(a_units=40)
    board.add_nodes_from([("A40", {"threshold": 0}), ("A41", {"threshold": 1})])
    board.add_edge("A40", "A41", sign=1)
    mark1.write_board(board, "deep.graphml")
    with run_server(None, SHORT_TRAINING | {"wiring.board": "deep.graphml"}) as server:
        client = server.connect_client()
        unit = client.send_command("pick", unit=41)["unit"]
        assert (unit["closed"], unit["cords"]) == (
            True,
            [{"source": 440, "name": "A40", "sign": 1, "delay": 0, "live": True, "fault": None}],
        )
        unit = client.send_command("cord", how="flip", unit=41, source=440, sign=1)["unit"]
        assert (unit["closed"], unit["inhibited"]) == (False, 1)
        assert client.send_command("step", by="slide")["unit"]["inhibited"] == 1
        assert client.send_command("cord", how="pull", unit=41, source=440, sign=-1)["unit"]["cords"] == []
        assert not server.load_machine().graph().in_degree("A41")


def test_edits_appear_in_download_and_undo_reverts_them(server):
    def download_unit_state():
        """Return A7's cords, its threshold and its potentiometer to R2."""
        machine = server.load_machine()
        graph = machine.graph()
        cords = sorted((cell, sign) for cell, _, sign in graph.in_edges("A7", data="sign"))
        return cords, graph.nodes["A7"]["threshold"], machine.potentiometers[7, 2]

    client = server.connect_client()
    history = [download_unit_state()]
    cords = history[0][0]
    for command, fields, expected in [
        ("cord", {"how": "plug", "source": 0, "sign": 1}, ([("S0", 1), *cords], 1, 0)),
        ("cord", {"how": "flip", "source": 0, "sign": 1}, ([("S0", -1), *cords], 1, 0)),
        ("cord", {"how": "pull", "source": 0, "sign": -1}, (cords, 1, 0)),
        ("threshold", {"threshold": 3}, (cords, 3, 0)),
        ("turn", {"lamp": 2, "volts": -4.5}, (cords, 3, -4.5)),
        ("knock", {}, (cords, 1_000_000, -4.5)),
        ("repair", {}, (cords, 3, -4.5)),
        ("turn", {"lamp": 2, "volts": 1}, (cords, 3, 1)),
    ]:
        client.send_command(command, unit=7, **fields)
        history.append(download_unit_state())
        assert history[-1] == expected
    client.send_command("turn", unit=7, lamp=2, volts=2)  # merges with the previous undo entry
    for expected in reversed(history[:-1]):
        client.send_command("undo")
        assert download_unit_state() == expected
    client.send_command("undo", expected_error="nothing to undo")


def test_edits_beyond_hardware_limits_are_rejected(server):
    client = server.connect_client()
    client.send_command("turn", unit=0, lamp=0, volts=12, expected_error="end stops")
    for _ in range(41):
        frame = client.send_message('{"do": "cord", "how": "plug", "unit": 0, "source": 9, "sign": 1}')
    assert "outlets=40 cords, got 41" in frame["refusal"]


def test_disabling_units_and_reset_reduce_accuracy(server):
    client = server.connect_client()
    trained_score = client.train_to_end()["test"]
    for _ in range(9):
        frame = client.send_command("knock")
    assert (frame["knocked"], (decode_array(frame["relays"]) == 2).sum()) == (459, 459)
    assert frame["test"]["exact"] < trained_score["exact"] - 0.1
    assert client.send_command("repair")["test"]["exact"] == trained_score["exact"]
    frame = client.send_command("forget")
    assert (frame["test"]["accuracy"], frame["curve"], frame["reach"]) == (0, [], 0)


def test_cord_command_keeps_delays_and_distinguishes_parallel_cords():
    board = mark1.random_board(a_units=40)
    board.add_nodes_from([("A40", {"threshold": 0}), ("A41", {"threshold": 1})])
    board.add_edges_from(("A40", "A41", {"sign": 1, "delay": delay}) for delay in ("7ms", "1s"))
    board.add_edge("R0", "A41", sign=-1, delay="2ms")
    mark1.write_board(board, "loop.graphml")
    with run_server(None, SHORT_TRAINING | {"wiring.board": "loop.graphml"}) as server:
        client = server.connect_client()
        unit = client.send_command("pick", unit=41)["unit"]
        expected = {("A40", 7000): True, ("A40", 1_000_000): False, ("R0", 2000): False}
        assert {(cord["name"], cord["delay"]): cord["live"] for cord in unit["cords"]} == expected
        assert client.send_command("step", by="slide")["unit"]["excited"] == 1
        assert client.send_command("step", by="slide")["unit"]["excited"] == 2
        client.send_command("cord", how="pull", unit=41, source=440, sign=1, delay=1_000_000)
        client.send_command("cord", how="plug", unit=41, source=0, sign=1)
        cords = server.load_machine().graph().in_edges("A41", data="delay")
        assert {source: delay for source, _, delay in cords} == {"S0": None, "A40": "7ms", "R0": "2ms"}


def test_console_reports_runaway_board_and_undoes_it(monkeypatch):
    monkeypatch.setattr("mark1.simulation.cords.MAX_EVENT_RATE", 100)
    board = mark1.random_board(a_units=8)
    board.add_node("A8", threshold=0)
    board.add_edge("A8", "A8", sign=1, delay="1us")
    mark1.write_board(board, "loop.graphml")
    with run_server(None, SHORT_TRAINING | {"wiring.board": "loop.graphml", "machine.preset": "ideal"}) as server:
        client = server.connect_client()
        assert "runs away" in client.send_command("cord", how="flip", unit=8, source=408, sign=1, delay=1)["notice"]
        assert "runs away" in client.send_command("step", by="slide")["notice"]
        assert "as it was before" in client.send_command("undo")["notice"]
        assert client.send_command("step", by="slide")["presentations"] == 1


def test_edit_during_replugging_keeps_rewiring():
    events = [{"at": "1s", "rewire": "remove", "units": ["A0"]}]
    with run_server("e-vs-x", TINY_TRAINING | {"wiring.a_units": 16, "events": events}) as server:
        client = server.connect_client()
        client.send_command("pace", pace=PACES.index(3))
        client.send_command("run", on=True)
        client.wait_until(lambda frame: frame["replugging"])
        client.send_command("threshold", unit=5, threshold=3)
        graph = server.load_machine().graph()
    assert ("A0" in graph, graph.nodes["A5"]["threshold"]) == (False, 3)


def test_delay_command_warns_if_signal_misses_reading(server):
    client = server.connect_client()
    client.send_command("plug", unit=0, name=" s 0", sign=1)
    notices, delay = [], 0
    for delay_ms in (100, 240, 251):  # the exposure is 250 ms
        notices.append(client.send_command("delay", unit=0, source=0, sign=1, delay=delay, delay_ms=delay_ms)["notice"])
        delay = 1000 * delay_ms
    assert notices[0] == ""
    assert "may be read before its signal arrives" in notices[1]
    assert "251 ms, is longer than the exposure, 250 ms" in notices[2]


def test_plug_command_rejects_unknown_source(server):
    client = server.connect_client()
    for name, error in ("S400", "S0 to S399"), ("A512", "no A-unit A512"), ("R8", "R0 to R7"), ("7", "such as S0"):
        client.send_command("plug", unit=0, name=name, sign=1, expected_error=error)
