"""The console's connections, routes and guards, tested through a real socket."""

import io
import json
import sys
from pathlib import Path

import pytest
from console_server import (
    LETTER_A,
    LETTER_X,
    run_server,
    teach_drawings,
)
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from websockets.exceptions import ConnectionClosed, InvalidStatus

from mark1.console.commands import COMMANDS, MAX_PICTURE_BYTES
from mark1.console.server import MAX_CLIENTS, open_listener


@pytest.fixture
def server():
    with run_server() as server:
        yield server


def test_clients_share_machine_up_to_client_limit(server):
    first = server.connect_client()
    second = server.connect_client()
    first.send_command("undo", expected_error="nothing")
    cells = second.send_command("draw", strokes=LETTER_A)["cells"]
    first.wait_until(lambda frame: frame["cells"] == cells)
    first.websocket.close()
    assert server.connect_client().frame["cells"] == cells
    for _ in range(MAX_CLIENTS - 2):
        server.connect_client()
    with pytest.raises(InvalidStatus):
        server.connect_client()


def test_malformed_messages_are_rejected_and_change_nothing(server):
    client = server.connect_client()
    before = client.frame
    png = io.BytesIO()
    Image.effect_noise((64, 64), 50).save(png, "png")
    for message in [
        "",
        "{",
        "[]",
        "null",
        "[" * 100_000,
        " " * 200_000,
        "9" * 5000,
        b"",
        b"no picture",
        png.getvalue()[:200],
        '{"do": 3}',
        '{"do": "save"}',
        '{"do": "undo", "path": "x"}',
        '{"do": "draw", "strokes": [[[NaN, 0]]]}',
        '{"do": "draw", "strokes": [[]]}',
        json.dumps({"do": "draw", "strokes": [[[0, 0]] * 4001]}),
        json.dumps({"do": "teach", "label": "\ud800"}),
        json.dumps({"do": "teach", "label": "x" * 41}),
        '{"do": "pick", "unit": 512}',
        '{"do": "cord", "how": "plug", "unit": 0, "source": 920, "sign": 1}',
        '{"do": "cord", "how": "plug", "unit": 0, "source": 0, "sign": 0}',
    ]:
        frame = client.send_message(message)
        assert frame["refusal"], message
        assert frame | {"heard": 0, "refusal": ""} == before


def test_random_command_sequences_leave_loadable_machine(server):
    client = server.connect_client()
    numbers = st.integers(-1, 8) | st.sampled_from([511, 512, 2**40, 0.5, None, "x"])
    coordinates = st.floats(0, 1)
    field_strategies = {
        "on": st.booleans(),
        "blank": st.booleans(),
        "fit": st.booleans(),
        "by": st.sampled_from(["event", "slide"]),
        "name": st.sampled_from(["S0", "A7", "R1", "x"]),
        "how": st.sampled_from(["plug", "pull", "flip"]),
        "label": st.sampled_from(["A", "7", "Ω", ""]),
        "strokes": st.lists(st.lists(st.tuples(coordinates, coordinates), min_size=1, max_size=3), max_size=2),
    }

    def create_command_strategy(name):
        fields = {key: field_strategies.get(key, numbers) for key in COMMANDS[name].model_fields}
        return st.fixed_dictionaries({"do": st.just(name), **fields})

    commands = st.one_of(create_command_strategy(name) for name in COMMANDS)

    @given(st.lists(commands, min_size=3, max_size=8))
    def check_machine_loads(messages):
        for message in messages:
            client.send_message(json.dumps(message))
        assert server.load_machine().board.a_units == 512

    check_machine_loads()


def test_oversized_message_closes_only_its_connection(server):
    first = server.connect_client()
    second = server.connect_client()
    with pytest.raises(ConnectionClosed):
        first.send_message(bytes(MAX_PICTURE_BYTES + 1))
    assert second.send_command("draw", strokes=LETTER_A)["closed"]


def test_middleware_rejects_foreign_host_and_origin(server):
    host = f"localhost:{server.port}"
    assert server.request_path("/machine.npz", {"Host": host, "Origin": f"http://{host}"}).status == 200
    assert server.request_path("/", {"Sec-Fetch-Site": "cross-site"}).status == 200
    for headers in [
        {"Host": "other.invalid"},
        {"Host": "localhost.other.invalid"},
        {"Origin": "http://other.invalid"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ]:
        assert server.request_path("/machine.npz", headers).status == 403
    for origin in ("http://other.invalid", f"http://127.0.0.1:{server.port + 1}"):
        with pytest.raises(InvalidStatus, match="403"):
            server.connect_client(origin=origin)


def test_server_serves_only_fixed_routes(server):
    Path("private.js").write_text("private")
    assert "default-src 'self'" in server.request_path("/").headers["Content-Security-Policy"]
    for path in ("/private.js", "/../welcome.toml", "/%2e%2e/server.py", "/static/main.js"):
        assert server.request_path(path).status == 404


def test_console_command_rejects_invalid_input(cli, monkeypatch):
    with open_listener(0) as listener:
        address, port = listener.getsockname()
        assert address == "127.0.0.1"
        cli("console", "--port", port).assert_rejected(f"--port {port}", "choose another")
    cli("console", "leters", "--port", 0).assert_rejected("did you mean 'letters'")
    cli("console", "--port", 0, "--set", "timing.puls=1ms").assert_rejected("did you mean 'pulse'")
    cli("console", "missing.npz", "--port", 0).assert_rejected("missing.npz")
    cli("console", "machine.npz", "--port", 0, "--seed", 2).assert_rejected("is trained")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    cli("console", "--port", 0).assert_rejected("needs uvicorn", '"uvicorn>=')


def test_console_writes_nothing_to_working_directory(server):
    client = server.connect_client()
    teach_drawings(client, {"cross": LETTER_X})
    client.train_to_end()
    server.download_machine()
    assert server.request_path("/board.graphml").status == 200
    assert list(Path().iterdir()) == []
