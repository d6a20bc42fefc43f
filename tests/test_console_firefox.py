"""A smoke test of the console's page in Firefox. Playwright drives only its own build, so this uses WebDriver BiDi."""

import json
import re
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from console_browser import find_browser
from console_server import LETTER_A, TIMEOUT_SECONDS, run_server
from websockets.sync.client import connect

# Without name resolution or a proxy, Firefox reaches only the test's server.
PREFERENCES = 'user_pref("network.dns.disabled", true);\nuser_pref("network.proxy.type", 0);\n'
WAIT_FOR_TEXT = """new Promise((resolve) => {{
  const checkText = () => {{
    const text = document.querySelector({selector!r}).textContent;
    if (document.body.ariaBusy === "false" && text.includes({text!r})) resolve(text);
    else setTimeout(checkText, 20);
  }};
  checkText();
}})"""


class FirefoxTab:
    def __init__(self, websocket):
        self._websocket = websocket
        self.errors = []
        self._call_method("session.new", capabilities={})
        self._context = self._call_method("browsingContext.getTree")["contexts"][0]["context"]

    def _call_method(self, method, **parameters):
        self._websocket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        while (message := json.loads(self._websocket.recv(TIMEOUT_SECONDS)))["type"] == "event":
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def open_url(self, url):
        self._call_method("session.subscribe", events=["log.entryAdded"])
        self._call_method("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate_script(self, expression):
        target = {"context": self._context}
        return self._call_method("script.evaluate", expression=expression, target=target, awaitPromise=True)["result"]

    def wait_for_text(self, selector, text):
        """Return the element's text, once the page is idle and that contains `text`."""
        return self.evaluate_script(WAIT_FOR_TEXT.format(selector=selector, text=text))["value"]

    def drag_pointer(self, selector, points=((0.5, 0.5),)):
        """Drag through `points`, in fractions of the element's size. One point is a click."""
        script = f"JSON.stringify(document.querySelector({selector!r}).getBoundingClientRect())"
        box = json.loads(self.evaluate_script(script)["value"])
        first_move, *moves = (
            {"type": "pointerMove", "x": round(box["x"] + x * box["width"]), "y": round(box["y"] + y * box["height"])}
            for x, y in points
        )
        actions = [first_move, {"type": "pointerDown", "button": 0}, *moves, {"type": "pointerUp", "button": 0}]
        source = {"type": "pointer", "id": "mouse", "actions": actions}
        self._call_method("input.performActions", context=self._context, actions=[source])


@contextmanager
def open_firefox():
    profile = Path("profile").resolve()
    profile.mkdir()
    (profile / "user.js").write_text(PREFERENCES)
    options = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen([find_browser("firefox-esr"), *options], stderr=subprocess.PIPE, text=True) as process:
        try:
            port = next(match[1] for line in process.stderr if (match := re.search(r"ws://127\.0\.0\.1:(\d+)", line)))
            tcp_socket = socket.create_connection(("127.0.0.1", int(port)))
            with connect(f"ws://127.0.0.1:{port}/session", sock=tcp_socket) as websocket:
                yield FirefoxTab(websocket)
        finally:
            process.kill()


def test_page_reads_and_explains_drawing_in_firefox():
    with run_server(None, {"stimuli.writers": 10, "training.epochs": 8}) as server, open_firefox() as tab:
        server.connect_client().train_to_end()
        tab.open_url(f"http://127.0.0.1:{server.port}/")
        tab.wait_for_text("#status", "Training has")
        for stroke in LETTER_A:
            tab.drag_pointer("#retina", stroke)
            tab.wait_for_text("#retina-caption", "your drawing")
        tab.drag_pointer("#explain")
        assert tab.wait_for_text("#explanation-summary", "leads").startswith("A leads")
        tab.drag_pointer("#relays")
        tab.wait_for_text("#input-sum", "the threshold")
        assert (tab.wait_for_text("#prediction", ""), tab.errors) == ("A", [])
