"""The ASGI middleware that puts our field into vLLM's chat completions."""

import json
from contextvars import ContextVar
from copy import copy
from typing import Any

import msgspec.json  # vLLM's own choice, and several times as fast as Python's
from starlette.datastructures import MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from vllm.exceptions import VLLMValidationError

from halluscope.engine.backends.vllm.messages import Receiver
from halluscope.engine.backends.vllm.relay import Relay
from halluscope.engine.steering import NEVER
from halluscope.errors import HalluscopeError
from halluscope.serve.plugin import setup
from halluscope.serve.plugin.choice import Choice, warn_of_defaults
from halluscope.serve.responses import Json

ROUTE = "/v1/chat/completions"
# vLLM breaks off or garbles the error of a stream on these routes, so they are refused sooner.
GARBLING = ("/v1/responses", "/v1/messages")
GUARDED = f"This server is guarded, and generates at {ROUTE} alone."

_exchange: ContextVar["Exchange | None"] = ContextVar("exchange", default=None)


class Risks:
    def __init__(self, app: ASGIApp):
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            try:
                await self._start(scope["app"].state)
            except Exception as error:
                # Uvicorn would take an exception to mean that there is no lifespan, and serve.
                await receive()
                failure = {"type": "lifespan.startup.failed", "message": f"halluscope: {error}"}
                return await send(failure)
        if scope["type"] == "http" and self._is_guard and scope["path"].endswith(GARBLING):
            refusal = {"message": GUARDED, "type": "BadRequestError", "code": 400}
            return await JSONResponse({"error": refusal}, 400)(scope, receive, send)
        if scope["type"] != "http" or not scope["path"].endswith(ROUTE):
            return await self._app(scope, receive, send)
        token = _exchange.set(exchange := Exchange(receive, send))
        try:
            return await self._app(scope, exchange.receive, exchange.send)
        finally:
            _exchange.reset(token)
            for choice in exchange.choices.values():
                del self._relay.listeners[choice.request.id]

    async def _start(self, state: Any) -> None:
        self._monitor = monitor = setup.monitor
        engine, gate = state.engine_client, monitor.policy_for(is_prompt_usual=True).gate
        self._is_guard = gate.steers or gate.refuse_above < NEVER
        warn_of_defaults(monitor.encoder, state.args.default_chat_template_kwargs or {})
        self._relay = Relay(engine, monitor.model)
        await self._relay.start()
        await self._relay.share(monitor.scorer, monitor.scorer.taps, monitor.policy.gate.vector)
        register = engine.output_processor.add_request

        def add_request(request: Any, prompt: Any, parent: Any, index: int, *args: Any) -> None:
            """Register a request of vLLM's. vLLM calls this within the HTTP request's task, just
            before its engine gets it.
            """
            if (exchange := _exchange.get()) is None:
                # Every route that generates comes through here, those of later releases too.
                if self._is_guard:
                    raise VLLMValidationError(GUARDED)
                return register(request, prompt, parent, index, *args)
            try:
                choice = Choice(monitor, json.loads(b"".join(exchange.asked)), request)
            except HalluscopeError as error:
                raise VLLMValidationError(str(error)) from None
            register(request, prompt, parent, index, *args)
            exchange.choices[index] = choice
            return self._follow(choice, request)

        engine.output_processor.add_request = add_request

    def _follow(self, choice: Choice, request: Any) -> None:
        # The choices of one request may share their parameters.
        request.sampling_params = asked = copy(request.sampling_params)
        ends = frozenset({asked.eos_token_id, *(asked.stop_token_ids or ())} - {None})
        asked.extra_args = (asked.extra_args or {}) | self._relay.extra_args(choice.request, ends)
        # An answer's last token goes through the model only if one more is asked for.
        asked.max_tokens += self._monitor.scorer.reads_answer
        self._relay.listeners[choice.request.id] = Receiver(choice.request), choice.receive


class Exchange:
    """One HTTP request and its response. vLLM reads the request, and so checks it, first."""

    def __init__(self, receive: Receive, send: Send):
        self.asked: list[bytes] = []
        self.choices: dict[int, Choice] = {}
        self._receive, self._send = receive, send
        self._start: Message | None = None  # of a whole response, until its length is known
        self._is_stream = False
        self._unsent = b""

    async def receive(self) -> Message:
        message = await self._receive()
        self.asked.append(message.get("body", b""))
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start" and message["status"] == 200:
            self._is_stream = "event-stream" in MutableHeaders(scope=message).get(
                "content-type", ""
            )
            if self.choices and not self._is_stream:
                self._start = message
                return
        elif self._is_stream:
            *events, self._unsent = (self._unsent + message.get("body", b"")).split(b"\n\n")
            message = {**message, "body": b"".join(map(self._streamed, events))}
        elif self._start:
            self._unsent += message.get("body", b"")
            if message.get("more_body"):
                return
            body = msgspec.json.encode(self._whole(msgspec.json.decode(self._unsent)))
            MutableHeaders(scope=self._start)["content-length"] = str(len(body))
            await self._send(self._start)
            message = {**message, "body": body}
        await self._send(message)

    def _whole(self, completion: Json) -> Json:
        for choice in completion["choices"]:
            self.choices[choice["index"]].complete(choice)
        return completion | {"halluscope": completion["choices"][0]["halluscope"]}

    def _streamed(self, event: bytes) -> bytes:
        chunk = msgspec.json.decode(event[6:]) if event.startswith(b"data: {") else {}
        if not chunk.get("choices"):
            return event + b"\n\n"
        ready = self.choices[chunk["choices"][0]["index"]].stream(chunk)
        return b"".join(b"data: %b\n\n" % msgspec.json.encode(sent) for sent in ready)
