"""A FastAPI application that is safe by default, and the server that runs it."""

import signal
import socket
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

STATIC = Path(__file__).parent / "static"
MAX_BODY_BYTES = 64 * 1024
GRACE_SECONDS = 15
"""How long the requests in hand may take to finish once the server is told to stop."""
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def refusal(status: int, reason: str) -> JSONResponse:
    """In the shape of FastAPI's own refusals, which is what `request` in page.js reads."""
    return JSONResponse({"detail": reason}, status)


def _plain(error: HTTPException) -> Response:
    return JSONResponse({"detail": error.detail}, error.status_code, error.headers)


def _sized(request: Request) -> None:
    if "transfer-encoding" in request.headers:
        raise HTTPException(411, "Send the request with a Content-Length.")


@dataclass(frozen=True)
class Policy:
    admit: Callable[[Request], None] = _sized
    """Raises HTTPException to turn a request away before its body is read."""
    render: Callable[[HTTPException], Response] = _plain
    max_body_bytes: int = MAX_BODY_BYTES


@dataclass(frozen=True)
class _Guard:
    app: ASGIApp
    policy: Policy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, received = Request(scope), 0

        async def counted() -> Message:  # A body that comes in chunks states no length.
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            self._check_size(received)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        app = self.app
        try:
            self.policy.admit(request)
            self._check_size(int(request.headers.get("content-length", 0)))
        except HTTPException as error:
            app = self.policy.render(error)
        await app(scope, counted, with_headers)

    def _check_size(self, size: int) -> None:
        if size > self.policy.max_body_bytes:
            raise HTTPException(413, f"A request may hold {self.policy.max_body_bytes:,} bytes at most.")


def new_app(static: Path, policy: Policy = Policy()) -> FastAPI:
    """An application that serves `static` at /static, and the shared styles and script at /web."""
    app = FastAPI(openapi_url=None)  # FastAPI's documentation pages load from other hosts.
    app.mount("/static", StaticFiles(directory=static))
    app.mount("/web", StaticFiles(directory=STATIC))
    app.add_middleware(_Guard, policy)

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        return policy.render(error)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return refusal(422, f"{first['loc'][-1]!a}: {first['msg']}.")

    return app


def run(app: FastAPI, listener: socket.socket, stopping: Callable[[], None] = lambda: None) -> None:
    """Serve until interrupted, and then call `stopping`. There is no access log, because addresses may hold keys."""

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            stopping()  # An application's own shutdown event comes only after every request has been answered.
            await super().shutdown(sockets)

    config = uvicorn.Config(
        app, lifespan="off", log_level="warning", access_log=False, timeout_graceful_shutdown=GRACE_SECONDS
    )
    if threading.current_thread() is threading.main_thread():  # uvicorn passes the signal on. Exit handlers must run.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    Server(config).run([listener])
