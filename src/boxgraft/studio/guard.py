"""Who may ask, and for how much. Every request passes here before any route sees it."""

import base64
import hmac
import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 64 * 2**20
"""In a request, and in an image from Label Studio."""

_POLICY = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def is_loopback(host: str) -> bool:
    """Without a look-up, since whoever owns a name can point it at 127.0.0.1."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


class Guard:
    """With a token, any Host will do, since a page that borrows a name does not get the token with it."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        received = 0

        async def counted() -> Message:  # A body that comes in chunks states no length.
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            _check_size(received)
            return message

        async def with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _POLICY.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self.app
        try:
            self._check(scope, Headers(scope=scope))
        except HTTPException as refusal:
            app = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
        await app(scope, counted, with_policy)

    def _check(self, scope: Scope, headers: Headers) -> None:
        host = headers.get("host", "").lower()
        if self.token is None and not is_loopback(_name_in(host)):
            raise HTTPException(403, "this server answers only as localhost, unless it is given a token")
        # Browsers send no Origin for an image or a link, but they do say where it was.
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and scope["path"] != "/"
        if foreign or headers.get("origin", f"http://{host}").lower() not in (
            f"http://{host}",
            f"https://{host}",
        ):
            raise HTTPException(403, "requests from other sites are refused")
        if self.token is not None and not hmac.compare_digest(_secret(headers), self.token.encode()):
            challenge = {"WWW-Authenticate": 'Basic realm="boxgraft", charset="UTF-8"'}
            raise HTTPException(
                401, "give the token as a bearer token, or as the password for any name", challenge
            )
        if (length := headers.get("content-length", "")).isdecimal():
            _check_size(int(length))


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise HTTPException(413, f"a request may hold at most {MOST_BYTES // 2**20} MiB")


def _name_in(host: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{host}").hostname or ""
    return ""


def _secret(headers: Headers) -> bytes:
    """Basic is what a browser asks its user for, and all that Label Studio can send to a model."""
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.encode("latin-1") if scheme.lower() == "bearer" else b""
