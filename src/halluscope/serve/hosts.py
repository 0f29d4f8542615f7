"""Keeping a server without a key to its own machine."""

from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

FOREIGN_HOST = "Without an API key, this server answers only as localhost. Start it with --api_key."


def names_loopback(headers: Headers) -> bool:
    """Whether the Host header names this machine.

    A web page can point its own name at 127.0.0.1, and then read what a local server answers.
    """
    try:
        host = urlsplit(f"//{headers.get('host', '')}").hostname or ""
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass
class LoopbackOnly:
    """Middleware that refuses a request for any other host."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_refused = scope["type"] != "lifespan" and not names_loopback(Headers(scope=scope))
        await (PlainTextResponse(FOREIGN_HOST, 403) if is_refused else self.app)(
            scope, receive, send
        )
