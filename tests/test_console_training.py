"""Training, stepping and scoring in the console, tested through a real socket."""

import math
from pathlib import Path

import numpy as np
import pytest
from console_server import (
    LETTER_T,
    LETTER_X,
    SHORT_TRAINING,
    SMALL_MOTION,
    TINY_TRAINING,
    decode_array,
    run_server,
    teach_drawings,
)
from PIL import Image, ImageDraw

import mark1


@pytest.fixture
def server():
    with run_server() as server:
        yield server


@pytest.mark.parametrize("scenario", ["letters-printed", "shapes"])
def test_training_with_steps_pauses_and_undo_matches_run(scenario):
    changes = {"training.epochs": 2, "stimuli.copies": 30 if scenario == "shapes" else 1}
    with run_server(scenario, changes) as server:
        client = server.connect_client()
        for step_size in ["slide"] * 9 + ["event"] * 3:
            client.send_command("step", by=step_size)
        client.send_command("knock")
        client.send_command("undo")
        client.send_command("run", on=True)
        client.wait_until(lambda frame: frame["presentations"] > 20)
        client.send_command("run", on=False)
        server.load_machine()  # a download between two presentations must not affect the result
        frame = client.train_to_end()
        machine = server.load_machine()
    expected = mark1.run(scenario, changes)
    assert np.array_equal(machine.potentiometers, expected.machine.potentiometers)
    assert machine.simulation.now == expected.machine.simulation.now
    assert frame["presentations"] == expected.training.presentations
    assert machine.training_state.fast_forwarded > 0


def test_scenario_events_after_undo_match_run():
    events = [
        {"at": "1min", "fault": "open-relays", "share": 0.2, "repair": "1min"},
        {"at": "3min", "rewire": "move"},
        {"at": "1h", "rewire": "flip"},
    ]
    changes = {"events": events, "stimuli.copies": 1, "training.epochs": 3}
    with run_server("letters-printed", changes) as server:
        client = server.connect_client()
        client.send_command("step", by="slide")
        client.send_command("knock")
        client.send_command("undo")
        client.train_to_end()
        machine = server.load_machine()
    expected = mark1.run("letters-printed", changes).machine
    assert len(machine.training_state.events) == 4
    assert machine.simulation.now == expected.simulation.now
    assert machine.training_state.events == expected.training_state.events
    assert np.array_equal(machine.potentiometers, expected.potentiometers)


def test_step_by_event_reports_each_event_in_order(server):
    client = server.connect_client()
    frames = [client.send_command("step", by="event") for _ in range(7)]
    assert [(frame["clock"], *frame["events"]) for frame in frames] == [
        ("0.000 s", "slide changes"),
        ("0.050 s", "shutter opens"),
        ("0.090 s", "cells change"),
        ("0.105 s", "relays change"),
        ("0.125 s", "R-units settle"),
        ("0.300 s", "operator reads", "motors start"),
        ("0.320 s", "motors stop", "shutter closes"),
    ]
    assert [frame["dark"] for frame in frames[1:3]] == [True, False]
    assert frames[2]["closed"] == 0 < frames[3]["closed"]
    assert frames[5]["reach"] == 0 < frames[6]["reach"]
    assert client.send_command("step", by="slide")["presentations"] == 2


def test_frame_qualifies_score_of_training_slides():
    with run_server("bars") as server:
        assert server.connect_client().frame["test"]["qualifier"] == "all seen in training"


def test_saved_run_loads_with_its_slides():
    result = mark1.run("letters-printed", SHORT_TRAINING | {"stimuli.copies": 1, "stimuli.test_copies": 1})
    with run_server(str(result.save("run")), {}) as server:
        client = server.connect_client()
        assert client.frame["test"].items() >= result.test.summary().items()
        assert client.send_command("sample", label="Q")["label"] == "Q"
        assert client.train_to_end()["presentations"] == 2 * result.training.presentations


def test_console_steps_and_trains_on_moving_slides_as_run_does():
    with run_server("motion", SMALL_MOTION) as server:
        client = server.connect_client()
        assert set(decode_array(client.frame["cells"])) == {0, 1, 4}  # dark, lit, and trail
        client.send_command("teach", label="new", expected_error="cannot join moving slides")
        events = [event for _ in range(12) for event in client.send_command("step", by="event")["events"]]
        assert "frame changes" in events
        client.train_to_end()
        expected = mark1.run("motion", SMALL_MOTION).machine
        assert np.array_equal(server.load_machine().potentiometers, expected.potentiometers)

        pictures = [Image.new("L", (40, 40), "white") for _ in range(3)]
        for index, picture in enumerate(pictures):
            ImageDraw.Draw(picture).rectangle((5 + 4 * index, 10, 15 + 4 * index, 30), "black")
        pictures[0].save("a.gif", save_all=True, append_images=pictures[1:])
        frame = client.send_message(Path("a.gif").read_bytes())
        assert frame["meters"] == expected.read(mark1.images(["a.gif"], like=expected)).meters[0].tolist()

        client.send_command("forget", blank=True)
        teach_drawings(client, {"X": LETTER_X, "T": LETTER_T})
        assert server.load_machine().optics.frames == 1


def test_final_score_on_board_with_loops_counts_all_slides(monkeypatch):
    monkeypatch.setattr("mark1.console.scoring._MAX_SIMULATED_SCORING_SECONDS", math.inf)
    changes = {"wiring.hold": True, "training.epochs": 1, "stimuli.copies": 1, "stimuli.test_copies": 55}
    expected = mark1.run("e-vs-x", changes).test
    with run_server("e-vs-x", changes) as server:
        client = server.connect_client()
        assert client.frame["test"]["count"] == 100 < expected.count
        assert client.train_to_end()["test"].items() >= expected.summary().items()


def test_recovery_is_scored_closely_at_unlimited_pace(server):
    client = server.connect_client()
    edit_count = client.train_to_end()["presentations"]
    client.send_command("knock")
    offsets = [count - edit_count for count, _ in client.train_to_end()["testCurve"]]
    assert sum(0 < offset < 200 for offset in offsets) >= 3


def test_only_edits_restart_curve_with_random_faults():
    with run_server("e-vs-x", TINY_TRAINING | {"imperfections.mtbf": "1s", "wiring.a_units": 16}) as server:
        client = server.connect_client()
        frame = client.train_to_end()
        assert frame["marks"][-1][0] > 0
        assert frame["curveStarts"] == [0]
        assert client.send_command("knock")["curveStarts"] == [0, frame["presentations"]]
