"""A console's server in a thread of the test process, and a WebSocket client for it."""

import base64
import http.client
import json
import socket
import threading
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from websockets.sync.client import connect

import mark1
from mark1.console.server import ConsoleApp, open_listener
from mark1.console.session import PACES
from mark1.console.session_source import load_session_source

LETTER_A = [[(0.2, 0.85), (0.5, 0.15), (0.8, 0.85)], [(0.3, 0.62), (0.7, 0.62)]]
LETTER_X = [[(0.2, 0.2), (0.8, 0.8)], [(0.8, 0.2), (0.2, 0.8)]]
LETTER_T = [[(0.2, 0.2), (0.8, 0.2)], [(0.5, 0.2), (0.5, 0.8)]]
SYMBOLS = {
    "plus": [[(0.5, 0.1), (0.5, 0.9)], [(0.1, 0.5), (0.9, 0.5)]],
    "box": [[(0.1, 0.1), (0.9, 0.1), (0.9, 0.9), (0.1, 0.9), (0.1, 0.1)]],
    "vee": [[(0.1, 0.1), (0.5, 0.9), (0.9, 0.1)]],
}
SHORT_TRAINING = {"training.epochs": 3}
TINY_TRAINING = {"training.epochs": 2, "stimuli.copies": 2, "stimuli.test_copies": 2}
SMALL_MOTION = {"stimuli.letters": "AB", "stimuli.test_letters": "C", "wiring.a_units": 64, "training.epochs": 1}
UNLIMITED_PACE_INDEX = PACES.index(None)
TIMEOUT_SECONDS = 60


def decode_array(encoded):
    return np.frombuffer(base64.b64decode(encoded), np.int8)


class Client:
    """A WebSocket client that merges the server's deltas into `frame`, as the page does."""

    def __init__(self, websocket):
        self.websocket = websocket
        self.frame = {}
        self._sent_count = 0
        self.wait_until(lambda frame: frame)

    def wait_until(self, predicate):
        while not predicate(self.frame):
            self.frame = self.frame | json.loads(self.websocket.recv(TIMEOUT_SECONDS))
        return self.frame

    def send_message(self, message):
        """Return the frame that acknowledges `message`."""
        self.websocket.send(message)
        self._sent_count += 1
        return self.wait_until(lambda frame: frame["heard"] == self._sent_count)

    def send_command(self, name, /, expected_error=None, **fields):
        frame = self.send_message(json.dumps({"do": name, **fields}))
        if expected_error:
            assert expected_error in frame["refusal"]
        else:
            assert not frame["refusal"]
        return frame

    def train_to_end(self):
        self.send_command("pace", pace=UNLIMITED_PACE_INDEX)
        self.send_command("run", on=True)
        return self.wait_until(lambda frame: not frame["running"])


class RunningServer:
    def __init__(self, port, exit_stack):
        self.port = port
        self._exit_stack = exit_stack

    def connect_client(self, **options):
        tcp_socket = socket.create_connection(("127.0.0.1", self.port))
        websocket = connect(f"ws://127.0.0.1:{self.port}/panel", sock=tcp_socket, **options)
        return Client(self._exit_stack.enter_context(websocket))

    def request_path(self, path, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_SECONDS)
        self._exit_stack.callback(connection.close)
        connection.request("GET", path, headers=headers or {})
        return connection.getresponse()

    def download_machine(self):
        """Return the path of the downloaded file, which is deleted when the server stops."""
        path = Path(self._exit_stack.enter_context(TemporaryDirectory())) / "machine.npz"
        path.write_bytes(self.request_path("/machine.npz").read())
        return str(path)

    def load_machine(self):
        return mark1.load(self.download_machine())


def teach_drawings(client, drawings):
    for label, strokes in drawings.items():
        client.send_command("draw", strokes=strokes)
        client.send_command("teach", label=label)
    return client.frame


def read_drawings(client, drawings):
    return [client.send_command("draw", strokes=strokes)["read"] for strokes in drawings.values()]


@contextmanager
def run_server(source=None, changes=SHORT_TRAINING):
    # The warm-up only shortens the first reply. For the default source, the test of `mark1 console` covers it.
    with patch("mark1.console.server._warm_up_kernels") if source is None else nullcontext():
        uvicorn_server = ConsoleApp(load_session_source(source, changes)).create_server()
    listener = open_listener(0)
    port = listener.getsockname()[1]

    def serve_requests():
        with listener:
            uvicorn_server.run([listener])

    threading.Thread(target=serve_requests).start()
    try:
        with ExitStack() as exit_stack:
            yield RunningServer(port, exit_stack)
    finally:
        uvicorn_server.should_exit = True  # uvicorn sleeps up to 0.2 s to shut down; Python joins the thread at exit
