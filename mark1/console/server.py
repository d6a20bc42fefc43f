"""The web server: static files, two downloads, and a WebSocket that receives commands and sends frames.

Everything runs on the event loop, so commands never overlap and the machine needs no lock.
"""

import asyncio
import io
import json
import socket
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import uvicorn
from PIL import Image, ImageDraw
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.status import HTTP_409_CONFLICT, WS_1013_TRY_AGAIN_LATER
from starlette.websockets import WebSocket, WebSocketDisconnect

from mark1._utils.errors import InputError
from mark1.console.commands import MAX_PICTURE_BYTES, dispatch_command
from mark1.console.frames import Frame, FrameBuilder
from mark1.console.middleware import SameOriginMiddleware
from mark1.console.session import Session
from mark1.console.session_source import SessionSource
from mark1.console.teaching import teach_picture
from mark1.console.training_control import advance_training, step_training

MAX_CLIENTS = 16
_MAX_ERROR_LENGTH = 400
_FRAME_INTERVAL_SECONDS = 1 / 60
_TRAINING_SECONDS_PER_FRAME = 0.008
_EVIDENCE_SECONDS_PER_BATCH = 0.004
_PROGRESS_INTERVAL_SECONDS = 0.25
_MIN_SLEEP_SECONDS = 0.001
_MAX_ELAPSED_SECONDS = 0.25  # per frame, so that time in which the computer was suspended is not simulated
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(eq=False)
class _Client:
    """One browser tab."""

    needs_frame: asyncio.Event = field(default_factory=asyncio.Event)
    message_count: int = 0  # received so far; each frame carries it as an acknowledgement
    error: str = ""  # caused by the latest message


class ConsoleApp:
    """Serves one session to all clients."""

    def __init__(self, source: SessionSource) -> None:
        _warm_up_kernels(source)
        self._session = Session(source)
        self._frame_builder = FrameBuilder(self._session)
        self._cached_frame: Frame | None = None
        self._clients: set[_Client] = set()
        self._client_activity = asyncio.Event()
        # Every route is fixed here, so that no request can name a file path.
        routes = [
            *_create_static_routes(),
            Route("/machine.npz", partial(self._serve_download, "machine.npz", self._session.save_machine)),
            Route("/board.graphml", partial(self._serve_download, "board.graphml", self._session.save_board)),
            WebSocketRoute("/panel", self._handle_websocket),
        ]
        self._asgi_app = Starlette(
            routes=routes, middleware=[Middleware(SameOriginMiddleware)], lifespan=self._manage_lifespan
        )

    def create_server(self) -> uvicorn.Server:
        config = uvicorn.Config(
            self._asgi_app,
            log_level="warning",
            proxy_headers=False,
            ws_max_size=MAX_PICTURE_BYTES,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=2,
        )
        return uvicorn.Server(config)

    @asynccontextmanager
    async def _manage_lifespan(self, _: Starlette) -> AsyncIterator[None]:
        background_task = _start_background_task(self._run_background_work())
        yield
        background_task.cancel()

    async def _run_background_work(self) -> None:
        while True:
            await self._client_activity.wait()
            self._client_activity.clear()
            await self._run_training()
            await self._compute_evidence()

    async def _run_training(self) -> None:
        """Advance training once per frame, while the session is running and a client is connected."""
        previous_time = time.perf_counter()
        while self._session.is_running and self._clients:
            now = time.perf_counter()
            elapsed_seconds = min(now - previous_time, _MAX_ELAPSED_SECONDS)
            advance_training(self._session, elapsed_seconds, timeout=_TRAINING_SECONDS_PER_FRAME)
            self._invalidate_frame()
            previous_time = now
            await asyncio.sleep(max(_MIN_SLEEP_SECONDS, now + _FRAME_INTERVAL_SECONDS - time.perf_counter()))

    async def _compute_evidence(self) -> None:
        """Complete a costly evidence map in short batches, between which commands run and may replace it."""
        frame_time = time.perf_counter()
        while self._clients and (explanation := self._frame_builder.get_pending_explanation()):
            explanation.advance_evidence(timeout=_EVIDENCE_SECONDS_PER_BATCH)
            if not explanation.is_pending or time.perf_counter() - frame_time > _PROGRESS_INTERVAL_SECONDS:
                self._invalidate_frame()
                frame_time = time.perf_counter()
            await asyncio.sleep(_MIN_SLEEP_SECONDS)

    def _invalidate_frame(self) -> None:
        self._cached_frame = None
        for client in self._clients:
            client.needs_frame.set()

    async def _serve_download(self, file_name: str, write_file: Callable[[Path], None], _: Request) -> Response:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / file_name
            try:
                write_file(path)
            except InputError as error:
                return PlainTextResponse(str(error), HTTP_409_CONFLICT, _HEADERS)
            self._invalidate_frame()  # saving the machine completes the current presentation
            self._client_activity.set()
            return Response(path.read_bytes(), headers=_HEADERS, media_type="application/octet-stream")

    async def _handle_websocket(self, websocket: WebSocket) -> None:
        if len(self._clients) >= MAX_CLIENTS:
            await websocket.close(WS_1013_TRY_AGAIN_LATER)
            return
        client = _Client()
        await websocket.accept()
        self._clients.add(client)
        sender_task = _start_background_task(self._send_frames(websocket, client))
        try:
            await self._receive_commands(websocket, client)
        finally:
            self._clients.remove(client)
            sender_task.cancel()

    async def _receive_commands(self, websocket: WebSocket, client: _Client) -> None:
        while True:
            self._invalidate_frame()
            self._client_activity.set()
            message = await websocket.receive()
            if message["type"] == "websocket.disconnect":
                return
            client.message_count += 1
            client.error = ""
            payload = message["bytes"] if message.get("text") is None else message["text"]
            try:
                dispatch_command(self._session, payload)
                for other_client in self._clients:  # the command may have removed the cause of its error
                    other_client.error = ""
            except InputError as error:
                client.error = str(error)[:_MAX_ERROR_LENGTH]

    async def _send_frames(self, websocket: WebSocket, client: _Client) -> None:
        """Send the keys that differ from the client's previous frame. A slow client skips frames and blocks nothing."""
        previous: Frame = {}
        with suppress(WebSocketDisconnect):
            while True:
                await client.needs_frame.wait()
                client.needs_frame.clear()
                if self._cached_frame is None:
                    self._cached_frame = self._frame_builder.build_frame()
                frame = {**self._cached_frame, "heard": client.message_count, "refusal": client.error}
                delta = {key: value for key, value in frame.items() if key not in previous or previous[key] != value}
                if delta:
                    await websocket.send_text(json.dumps(delta, separators=(",", ":")))
                previous = frame


def open_listener(port: int) -> socket.socket:
    """Return a listening socket on the loopback address. Port 0 selects any free port."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"--port {port}: {error.strerror}; choose another, or 0 for any free port") from None


def _create_static_routes() -> list[Route]:
    routes = []
    for path in Path(__file__).with_name("static").iterdir():
        if path.suffix in _MEDIA_TYPES:
            url_path = "/" if path.name == "index.html" else f"/{path.name}"
            routes.append(Route(url_path, partial(_serve_static_file, path.read_bytes(), _MEDIA_TYPES[path.suffix])))
    return routes


async def _serve_static_file(content: bytes, media_type: str, _: Request) -> Response:
    return Response(content, headers=_HEADERS, media_type=media_type)


def _start_background_task(coroutine: Coroutine[None, None, None]) -> asyncio.Task[None]:
    """Start a task whose exception is logged immediately, although nothing awaits it."""

    def raise_exception(task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            task.result()

    task = asyncio.create_task(coroutine)
    task.add_done_callback(raise_exception)
    return task


def _warm_up_kernels(source: SessionSource) -> None:
    """Read a page, draw, teach and step in a temporary session, to compile every kernel before the first command."""
    session = Session(source)
    session.show_image(_encode_warm_up_page())
    session.show_drawing([[(0.2, 0.2), (0.8, 0.8)]], fit=True)
    session.is_explaining = True
    FrameBuilder(session).build_frame()
    if not source.machine.board.has_loops:  # which would take seconds to train, event by event
        with suppress(InputError):  # the machine may have no slides, or no unused code word
            teach_picture(session, "warm-up")
        FrameBuilder(session).build_frame()
    with suppress(InputError):
        step_training(session, whole_slide=True)
        step_training(session, whole_slide=True)
    FrameBuilder(session).build_frame()


def _encode_warm_up_page() -> bytes:
    page = Image.new("L", (200, 100), "white")
    ImageDraw.Draw(page).text((30, 20), "ON", font_size=50)
    content = io.BytesIO()
    page.save(content, "PNG")
    return content.getvalue()
