"""Drawings, pictures and explanations in the console, tested through a real socket."""

from pathlib import Path

import numpy as np
import pytest
from console_server import LETTER_A, LETTER_X, SYMBOLS, TINY_TRAINING, decode_array, run_server, teach_drawings
from PIL import Image, ImageDraw

import mark1


@pytest.fixture
def server():
    with run_server() as server:
        yield server


def test_draw_without_fit_keeps_position(server):
    client = server.connect_client()
    corner = [[(0.1, 0.1), (0.3, 0.3)]]
    assert decode_array(client.send_command("draw", strokes=corner)["cells"])[200:].any()
    assert np.flatnonzero(decode_array(client.send_command("draw", strokes=corner, fit=False)["cells"])).max() < 200


def test_uploaded_image_matches_read_command(server, cli):
    picture = Image.new("RGB", (200, 260), "white")
    ImageDraw.Draw(picture).line([(150, 40), (50, 40), (50, 130), (130, 130), (50, 130), (50, 220), (150, 220)], 0, 20)
    picture.save("e.png")
    client = server.connect_client()
    client.train_to_end()
    frame = client.send_message(Path("e.png").read_bytes())
    (row,) = cli("read", server.download_machine(), "e.png", "--json").json
    assert (frame["read"], frame["meters"]) == ("E", row["meters"])


def test_uploaded_page_matches_read_command_until_machine_changes(server, cli):
    picture = Image.new("L", (400, 150), "white")
    ImageDraw.Draw(picture).text((30, 30), "C A B", font_size=80, stroke_width=2)
    picture.save("page.png")
    client = server.connect_client()
    client.send_command("character", "character count, 0, got 0", index=0)
    client.train_to_end()
    frame = client.send_message(Path("page.png").read_bytes())
    (row,) = cli("read", server.download_machine(), "page.png", "--json").json
    assert (frame["page"]["text"], frame["character"], frame["pageStale"]) == (row["text"], 0, False)
    assert [client.send_command("character", index=index)["read"] for index in range(3)] == ["C", "A", "B"]
    client.send_command("character", "character count, 3, got 3", index=3)
    assert client.send_command("draw", strokes=LETTER_A)["character"] is None
    assert client.send_command("forget", blank=True)["pageStale"]
    assert client.send_command("reread")["page"] is None
    teach_drawings(client, {"plus": SYMBOLS["plus"]})
    frame = client.send_message(Path("page.png").read_bytes())
    assert (frame["page"], frame["read"]) == (None, "plus")


@pytest.mark.parametrize("has_loops", [False, True])
def test_background_evidence_matches_explain_slide(has_loops, monkeypatch):
    monkeypatch.setattr("mark1.console.explanation._MAX_CORD_EVALUATIONS", 0)
    with run_server("e-vs-x", TINY_TRAINING | {"wiring.a_units": 16, "wiring.hold": has_loops}) as server:
        client = server.connect_client()
        client.train_to_end()
        client.send_command("explain", on=True)
        client.send_command("draw", strokes=LETTER_A)  # its map is discarded
        client.send_command("draw", strokes=LETTER_X)
        frame = client.wait_until(lambda frame: frame["explanation"]["evidence"])
        expected = mark1.explain_slide(server.load_machine(), decode_array(frame["cells"]).reshape(20, 20) > 0)
    assert expected.evidence.any()
    assert np.allclose(frame["explanation"]["evidence"], expected.evidence.ravel(), atol=1e-3)
    assert frame["explanation"]["decisiveCount"] == (expected.flipped_answers != expected.answer).sum()
