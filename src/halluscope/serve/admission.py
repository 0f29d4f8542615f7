"""What a request must pass before its body is read: the key, its size and the queue's."""

import asyncio
import secrets
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from halluscope.serve.hosts import FOREIGN_HOST, names_loopback
from halluscope.serve.metrics import ServerMetrics
from halluscope.serve.responses import error_body, error_response, server_sent

# A sender that stalls must not keep its place in the queue.
BODY_SECONDS = 60
LAST_REPLY_SECONDS = 2
STOPPING = "The server stopped before this request was finished. Send it again."


@dataclass
class Admission:
    """Middleware. What a handler puts on `scope["cleanup"]` runs after the last byte is sent."""

    app: ASGIApp
    metrics: ServerMetrics
    api_key: str | None
    max_queue: int
    max_bytes: int
    held: int = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, partial(self._after_requests, receive), send)
        if scope["type"] != "http" or scope["path"] == "/health":
            return await self.app(scope, receive, send)

        has_begun = False

        async def counted(message: Message) -> None:
            nonlocal has_begun
            if message["type"] == "http.response.start" and scope["path"] != "/metrics":
                has_begun = True
                self.metrics.responses.labels(message["status"]).inc()
            await send(message)

        if refusal := self._refusal(scope):
            return await refusal(scope, receive, counted)
        if scope["method"] != "POST":
            return await self.app(scope, receive, counted)
        began = time.perf_counter()
        self.held += 1
        try:
            with ExitStack() as scope["cleanup"]:
                await self.app(scope, self._bounded(receive), counted)
        except asyncio.CancelledError:
            # The grace period is over. Left to itself, uvicorn would send a plain-text 500.
            if has_begun:
                last = server_sent(error_body(503, STOPPING, "server_stopping")).encode()
                await send({"type": "http.response.body", "body": last, "more_body": False})
            else:
                await error_response(503, STOPPING, "server_stopping")(scope, receive, counted)
        finally:
            self.held -= 1
            self.metrics.seconds.observe(time.perf_counter() - began)

    async def _after_requests(self, receive: Receive) -> Message:
        """Wait for cancelled requests to end.

        Uvicorn cancels requests and exits at once, before they have sent their errors.
        """
        message = await receive()
        deadline = time.monotonic() + LAST_REPLY_SECONDS
        while self.held and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        return message

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        # LiteLLM sends a guardrail's key as x-api-key.
        key = bearer if scheme.lower() == "bearer" else headers.get("x-api-key", "")
        if self.api_key and not secrets.compare_digest(
            key.encode("latin-1"), self.api_key.encode()
        ):
            return error_response(401, "The API key is missing or wrong.", "invalid_api_key")
        if not (self.api_key or names_loopback(headers)):
            return error_response(403, FOREIGN_HOST, "foreign_host")
        if scope["method"] != "POST":
            return None
        if int(headers.get("content-length", 0)) > self.max_bytes:
            return error_response(413, self._too_large)
        # A web page can post a form to loopback unasked, but not JSON.
        if not headers.get("content-type", "").lower().startswith("application/json"):
            return error_response(415, "Send JSON, with Content-Type: application/json.")
        if self.held >= self.max_queue:
            message = f"The server holds {self.held} requests, which is its limit. Try again."
            return error_response(429, message, "queue_full")
        return None

    def _bounded(self, receive: Receive) -> Receive:
        """Limit the size of a request's body. A chunked body states no length."""
        size = 0
        deadline: float | None = asyncio.get_running_loop().time() + BODY_SECONDS

        async def bounded() -> Message:
            nonlocal size, deadline
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"The body took over {BODY_SECONDS} s to come.") from None
            deadline = deadline if message.get("more_body") else None
            size += len(message.get("body", b""))
            if size > self.max_bytes:
                raise HTTPException(413, self._too_large)
            return message

        return bounded

    @property
    def _too_large(self) -> str:
        return f"The request is over the limit of {self.max_bytes / 2**20:g} MB."
