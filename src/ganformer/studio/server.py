"""Serving the page, to this machine alone."""

import socket
import webbrowser
from collections.abc import Awaitable, Callable

import uvicorn
from fastapi import FastAPI, Request, Response
from nicegui import ui
from starlette.formparsers import MultiPartParser
from starlette.middleware.trustedhost import TrustedHostMiddleware

from ganformer.errors import UserError
from ganformer.studio.model import Model
from ganformer.studio.page import Page
from ganformer.studio.photo_panel import MAX_UPLOAD

LOOPBACK = "127.0.0.1"
MAX_REQUEST = MAX_UPLOAD + 2**16
# The browser itself then refuses to fetch from, or send to, any other host.
OWN_CONTENT_ONLY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'"


def serve(model: Model, port: int, browser: bool) -> None:
    """Until the process is interrupted."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise UserError(f"cannot listen on port {port}: it is in use, or not allowed; `port=` names another") from error
    server = uvicorn.Server(uvicorn.Config(_application(model), log_level="warning", timeout_graceful_shutdown=1))
    address = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
    print(f"The studio is at {address} until you press Ctrl-C", flush=True)
    if browser:
        webbrowser.open(address)
    server.run([listener])


def _application(model: Model) -> FastAPI:
    MultiPartParser.spool_max_size = MAX_REQUEST  # A larger upload would go to a temporary file.
    application = FastAPI(openapi_url=None)
    application.middleware("http")(_guard)
    # Another site could otherwise point its own name at this address, and read the page.
    application.add_middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"])

    @ui.page("/")
    def page() -> None:
        Page(model)

    ui.run_with(
        application,
        title="ganformer studio",
        dark=None,
        language="en-GB",
        reconnect_timeout=30,
        message_history_length=0,
        show_welcome_message=False,
    )
    return application


async def _guard(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
    if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > MAX_REQUEST:
        return Response("An upload must state its size, and keep to the limit", 413)
    response = await respond(request)
    response.headers["Content-Security-Policy"] = OWN_CONTENT_ONLY
    return response
