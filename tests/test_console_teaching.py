"""Teaching drawings in the console, tested through a real socket."""

from pathlib import Path

import pytest
from console_server import (
    LETTER_T,
    LETTER_X,
    SHORT_TRAINING,
    SYMBOLS,
    decode_array,
    read_drawings,
    run_server,
    teach_drawings,
)

import mark1


@pytest.fixture
def server():
    with run_server() as server:
        yield server


@pytest.mark.parametrize("code", ["one-lamp", "fitted"])
def test_teach_new_label_adds_word_and_keeps_existing_words(code, cli):
    with run_server(None, SHORT_TRAINING | {"training.code": code}) as server:
        client = server.connect_client()
        trained = client.train_to_end()
        before = trained["words"]
        client.send_command("draw", strokes=LETTER_X)
        frame = client.send_command("teach", label="Ж <b>$x$")
        *old_words, (label, word) = frame["words"]
        assert (old_words, label, frame["read"]) == (before, "Ж <b>$x$", "Ж <b>$x$")
        assert word not in dict(before).values()
        if code == "one-lamp":
            assert word == "00000100"
        assert frame["test"]["accuracy"] > trained["test"]["accuracy"] - 0.04 > 0.8
        client.train_to_end()
        assert client.send_command("draw", strokes=LETTER_X)["read"] == label
        assert cli("resume", server.download_machine(), "--no-report", "--json").json["code"][label] == word
        assert client.send_command("undo")["undo"] == f"teaching “{label}”"
        assert client.send_command("undo")["words"] == before


def test_blank_machine_learns_drawings_and_reopens(server):
    client = server.connect_client()
    assert client.send_command("forget", blank=True)["words"] == []
    client.send_command("run", on=True, expected_error="no slides")
    client.send_command("teach", label="nothing", expected_error="dark")
    drawings = {"cross": LETTER_X, "tee": LETTER_T}
    teach_drawings(client, drawings)
    assert "converged" in client.train_to_end()["notice"]
    with run_server(server.download_machine(), {}) as reopened:
        assert read_drawings(reopened.connect_client(), drawings) == ["cross", "tee"]


def test_teach_after_reopening_keeps_earlier_classes(server):
    client = server.connect_client()
    client.send_command("forget", blank=True)
    teach_drawings(client, SYMBOLS)
    path = server.download_machine()
    expected = teach_drawings(client, {"cross": LETTER_X})
    with run_server(path, {}) as reopened:
        client = reopened.connect_client()
        frame = teach_drawings(client, {"cross": LETTER_X})
        assert (frame["examples"], frame["potentiometers"]) == (4, expected["potentiometers"])
        assert read_drawings(client, SYMBOLS | {"cross": LETTER_X}) == ["plus", "box", "vee", "cross"]


def test_teach_requires_drawing_of_each_class_of_format1_machine():
    with run_server(str(Path(__file__).parent / "fixtures/format1/taught.npz"), {}) as server:
        client = server.connect_client()
        before = client.send_command("draw", strokes=LETTER_X)
        client.send_command("teach", label="cross", expected_error="would erase “plus”, “box”, “vee”")
        frame = teach_drawings(client, {"plus": SYMBOLS["plus"]})
        assert "once it also has a drawing of “box”, “vee”" in frame["notice"]
        frame = client.send_command("run", on=True, expected_error="would erase “box”, “vee”")
        assert (frame["words"], frame["potentiometers"]) == (before["words"], before["potentiometers"])
        teach_drawings(client, SYMBOLS | {"cross": LETTER_X})
        assert read_drawings(client, SYMBOLS | {"cross": LETTER_X}) == ["plus", "box", "vee", "cross"]


def test_resume_keeps_taught_classes(server):
    client = server.connect_client()
    teach_drawings(client, {"cross": LETTER_X})
    cells = decode_array(client.frame["cells"])
    result = mark1.resume(server.download_machine(), {"training.epochs": 50})
    assert (result.machine.read(cells).labels[0], result.notes) == ("cross", [])


def test_teach_merges_canonically_equivalent_labels(server):
    frame = teach_drawings(server.connect_client(), {"cafe\u0301": LETTER_X, "caf\u00e9": LETTER_X})
    assert [label for label, _ in frame["words"]] == [*"ABCDE", "caf\u00e9"]


def test_teach_rejects_new_label_when_all_words_are_used():
    with run_server("e-vs-x", {"machine.r_units": 1}) as server:
        frame = server.connect_client().send_command("teach", label="third", expected_error="every word")
    assert (len(frame["words"]), frame["undo"]) == (2, None)


def test_teach_stops_at_timeout_only_if_stepwise(monkeypatch):
    monkeypatch.setattr("mark1.console.teaching._STEPWISE_TIMEOUT_SECONDS", 0)
    notices = []
    for hold in (True, False):
        with run_server("e-vs-x", {"wiring.hold": hold}) as server:
            notices.append(teach_drawings(server.connect_client(), {"X": LETTER_X})["notice"])
    assert [", 1 presentation in all" in notice for notice in notices] == [True, False]
