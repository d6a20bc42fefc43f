"""Rejects requests from other web sites, whose pages could otherwise reach the console through the user's browser."""

import re

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.status import HTTP_403_FORBIDDEN, WS_1008_POLICY_VIOLATION
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

# Any port is allowed, because an SSH tunnel may change it.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?")
_FORBIDDEN_MESSAGE = "The console answers only its own page, at 127.0.0.1 or localhost."


class SameOriginMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler: ASGIApp
        if scope["type"] == "lifespan" or _is_request_allowed(Headers(scope=scope), scope["path"]):
            handler = self._app
        elif scope["type"] == "http":
            handler = PlainTextResponse(_FORBIDDEN_MESSAGE, HTTP_403_FORBIDDEN)
        else:
            handler = WebSocketClose(WS_1008_POLICY_VIOLATION)
        await handler(scope, receive, send)


def _is_request_allowed(headers: Headers, path: str) -> bool:
    host = headers.get("host", "").lower()
    return (
        bool(_LOOPBACK_HOST.fullmatch(host))
        and headers.get("origin") in (None, f"http://{host}")
        # A link or an image on another site sends no Origin header. It may request the index page only.
        and (path == "/" or headers.get("sec-fetch-site") in (None, "none", "same-origin"))
    )
