"""The application, and the server that runs it."""

import socket
import threading
from functools import partial
from importlib.metadata import version
from pathlib import Path
from types import FrameType

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from PIL import Image

from boxgraft.errors import BoxgraftError
from boxgraft.studio import api
from boxgraft.studio.bench import reason
from boxgraft.studio.guard import Guard, is_loopback
from boxgraft.studio.label_studio import backend
from boxgraft.studio.replies import Problem
from boxgraft.studio.work import Conflict, Missing, first_fault
from boxgraft.studio.workshop import Workshop
from boxgraft.text import printable

PAGE = Path(__file__).with_name("page")
TOKEN_VARIABLE, SHORTEST_TOKEN = "BOXGRAFT_TOKEN", 16
TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
"""Python would ask Windows' registry, where a script may be text/plain, which a browser refuses to run."""


def create_app(
    shop: Workshop, token: str | None = None, label_studio: backend.Backend | None = None
) -> FastAPI:
    app = FastAPI(
        title="boxgraft",
        version=version("boxgraft"),
        docs=None,  # The viewers load their scripts from a CDN.
        responses={"4XX": {"model": Problem, "description": "The request is refused."}},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys([BoxgraftError, RequestValidationError, OSError], _refusal),
    )
    app.state.workshop, app.state.label_studio = shop, label_studio
    app.add_middleware(Guard, token=token)
    app.include_router(api.router)
    app.include_router(backend.router)
    files = {f"/page/{file.name}": file for file in PAGE.iterdir()}
    for path, file in (files | {"/": PAGE / "index.html"}).items():
        if file.suffix in TYPES:
            app.add_route(path, partial(_static, file), include_in_schema=False)
    return app


async def _static(file: Path, request: Request) -> FileResponse:
    return FileResponse(file, media_type=TYPES[file.suffix])


async def _refusal(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        return JSONResponse({"detail": first_fault(error.errors())}, 422)
    statuses = {Missing: 404, Conflict: 409, BoxgraftError: 400, Exception: 500}
    status = next(status for kind, status in statuses.items() if isinstance(error, kind))
    return JSONResponse({"detail": printable(reason(error))}, status)


def listen(host: str, port: int, token: str | None) -> socket.socket:
    """Take the port now, so that a refusal comes before the model is loaded."""
    if token is None and not is_loopback(host):
        raise BoxgraftError(
            f"others can reach {host or 'every address'}: set {TOKEN_VARIABLE} to a secret for them to give"
        )
    if token is not None and not (len(token) >= SHORTEST_TOKEN and token.isascii() and token.isprintable()):
        raise BoxgraftError(f"{TOKEN_VARIABLE} must have {SHORTEST_TOKEN} or more printable ASCII characters")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise BoxgraftError(
            f"can't listen on {host}, port {port}: {cause}; choose another --host or --port"
        ) from error
    # Or an answer's body waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    """Where a browser on this machine finds the page."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def warm_up(shop: Workshop) -> None:
    """Fetch and prepare the backbone before any thread needs it, and where the user sees a failure."""
    shop.state.detector.detect(Image.new("RGB", (64, 64)))


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        super().__init__(
            uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=10)
        )
        self._shop: Workshop = app.state.workshop

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        threading.Thread(target=self._shop.stop).start()  # A signal may come while this thread has the lock.
        super().handle_exit(sig, frame)
