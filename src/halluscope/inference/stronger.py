"""Where `escalate` gets its answer: a local model, the user's function, or an endpoint."""

import math
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from pathlib import Path
from threading import Event
from typing import Any, Protocol
from urllib.parse import urlsplit

from halluscope.calls import flag
from halluscope.data.images import load_image
from halluscope.data.record import Example, Message
from halluscope.data.thinking import split_thinking
from halluscope.engine.engine import Engine
from halluscope.engine.request import Output, Request
from halluscope.engine.sampling import GenerationSettings
from halluscope.errors import HalluscopeError
from halluscope.inference.calling import Caller, Failure, function_named
from halluscope.inference.tasks import Task, Value, last_output
from halluscope.inference.writer import Writer
from halluscope.labels.judges.rate_limit import RateLimit
from halluscope.models.conversations import alternating, without_tools
from halluscope.models.loading import open_model
from halluscope.models.prompts import PromptEncoder, unanswered
from halluscope.models.settings import ModelSettings

# A variable of its own, so that a key meant for OpenAI is never sent to another host.
KEY_VARIABLE = "HALLUSCOPE_ESCALATE_KEY"
NAME = "the stronger model"
RETRIES = 2
# A local model batches the questions that it has at once.
LOCAL_CALLS_AT_ONCE = 64

Chat = list[dict[str, Any]]
Respond = Callable[[Chat], str]


@dataclass(frozen=True)
class Response:
    text: str
    tokens: int | None = None
    """Read and written, if the model says."""
    is_cut: bool = False


class Stronger(Protocol):
    def respond(self, row: Example, writer: Writer) -> Task[Response]:
        """Answer the row, in the wording and with the decoding that `writer` has."""


def stronger_model(
    given: str | Path | Respond | None, url: str | None, timeout: float, like: ModelSettings
) -> Stronger | None:
    """Make the stronger model.

    A local one is placed `like` the probe's own. Its weights are not read yet.
    """
    if url:
        if not isinstance(given, str):
            raise HalluscopeError(
                f"Name the endpoint's model too, with {flag('escalate_to')} NAME.",
                setting="escalate_to",
            )
        return Endpoint(url, given, timeout)
    if given is None:
        return None
    if function := given if callable(given) else function_named(str(given)):
        return Function(function, timeout)
    if "://" in str(given):
        raise HalluscopeError(
            f"{flag('escalate_to')} names a model. For an endpoint, give {flag('escalate_url')} "
            f"URL and {flag('escalate_to')} with the name that the model has there.",
            setting="escalate_to",
        )
    placed = {name: getattr(like, name) for name in ("device", "device_map", "trust_remote_code")}
    return LocalModel(ModelSettings(str(given), **placed))


class LocalModel:
    """It answers as the probe's model would be asked to: same wording, limit and stop."""

    def __init__(self, settings: ModelSettings):
        if settings.files.is_missing_folder:
            raise HalluscopeError(
                f"There is no model folder {settings.name}. Give another with "
                f"{flag('escalate_to')}.",
                setting="escalate_to",
            )
        self.model = open_model(settings)
        self._encoder: PromptEncoder | None = None
        self._engine: Engine | None = None
        self._call = Caller(NAME, math.inf, LOCAL_CALLS_AT_ONCE)

    def start(self) -> Engine:
        """Load the weights, the first time."""
        self._engine = self._engine or Engine.of(self.model)
        return self._engine

    def respond(self, row: Example, writer: Writer) -> Task[Response]:
        settings = writer.settings
        wording = replace(writer.monitor.encoder.format, chat=None, processor={}, thinking=False)
        if not self._encoder or self._encoder.format != wording:
            self._encoder = PromptEncoder(self.model, wording)
        # Biases on tokens are left out, since they belong to another vocabulary.
        plain = settings.max_new_tokens, settings.temperature, settings.top_p, settings.until
        asked = self._encoder.encode(unanswered(row), settings.max_new_tokens, "The question")
        request = Request(asked, GenerationSettings(*plain), seed=writer.seed)
        if writer.in_batch:
            output = yield from last_output(self.start(), request)
        else:
            # On a thread of its own, other streams need not wait for each of its slow steps.
            output = yield from _stoppable(self._call, partial(self._run, request), False)
        _, text = output.segments.texts(self.model, output.tokens)
        tokens = len(asked.prompt) + len(output.tokens)
        return _checked(Response(text, tokens, output.finish_reason == "length"))

    def _run(self, request: Request, stop: Event) -> Output:
        outputs = self.start().run([request])
        return next(output for output in outputs if output.finish_reason or stop.is_set())


class Function:
    def __init__(self, function: Respond, timeout: float):
        self._function, self._call = function, Caller(NAME, timeout)

    def respond(self, row: Example, writer: Writer) -> Task[Response]:
        messages = _chat(_turns(row, writer))
        text = yield from self._call(partial(self._function, messages), writer.in_batch)
        return _checked(Response(text))


class Endpoint:
    def __init__(self, url: str, model: str, timeout: float):
        from halluscope.labels.judges.client import ChatClient

        if not url.startswith(("http://", "https://")) or not urlsplit(url).netloc:
            raise HalluscopeError(
                f"Write {flag('escalate_url')} as in http://localhost:8000/v1.",
                setting="escalate_url",
            )
        # A run's config and report show the address.
        if "@" in urlsplit(url).netloc or urlsplit(url).query:
            raise HalluscopeError(
                f"Give {flag('escalate_url')} without a password or a query. A key goes in "
                f"{KEY_VARIABLE}.",
                setting="escalate_url",
            )
        self._call, self._limit = Caller(NAME, timeout), RateLimit(timeout)
        self._client = ChatClient(url, model, KEY_VARIABLE, timeout, RETRIES)

    def respond(self, row: Example, writer: Writer) -> Task[Response]:
        settings, usual = writer.settings, writer.monitor.scope.trained
        # Reasoning models refuse a temperature, and know the limit by another name.
        options: list[dict[str, Any]] = [{"temperature": settings.temperature}, {}]
        # The probe's own limit is a few dozen tokens, which a model that thinks would use up.
        if (settings.max_new_tokens, settings.until) != (usual.max_new_tokens, usual.until):
            options[0]["max_tokens"] = options[1]["max_completion_tokens"] = settings.max_new_tokens
        turns = _turns(row, writer)
        complete = partial(self._complete, _chat(turns), _chat(alternating(turns)), options)
        return _checked((yield from _stoppable(self._call, complete, writer.in_batch)))

    def _complete(
        self, messages: Chat, without_system: Chat, options: list[dict[str, Any]], stop: Event
    ) -> Response:
        from halluscope.labels.judges.client import EndpointError

        try:
            reply = self._client.complete(messages, without_system, options, self._limit, stop)
        except EndpointError as error:
            hint = f" (its key goes in {KEY_VARIABLE})" if error.status in (401, 403) else ""
            raise Failure(f"the endpoint failed: {error}{hint}") from None
        if reply.finish_reason == "content_filter":
            raise Failure("the endpoint filtered its reply")
        return Response(reply.text, reply.tokens, reply.finish_reason == "length")


def _stoppable(call: Caller, function: Callable[[Event], Value], in_batch: bool) -> Task[Value]:
    """Call a function with an event that is set once nobody waits for its result."""
    stop = Event()
    try:
        return (yield from call(partial(function, stop), in_batch))
    finally:
        stop.set()


def _checked(response: Response) -> Response:
    """Keep the answer without any thinking, and fail if there is none."""
    text = split_thinking(response.text)[1].strip() if isinstance(response.text, str) else ""
    if not text:
        raise Failure(f"{NAME} gave no text")
    # JSON can spell half of a character, which no tokenizer or file takes.
    return replace(response, text=text.encode(errors="replace").decode())


def _turns(row: Example, writer: Writer) -> list[Message]:
    """Word the conversation as the probe's model has it, with any passages."""
    return without_tools(writer.monitor.encoder.worded(row))


def _chat(turns: list[Message]) -> Chat:
    return [{"role": turn.role, "content": _content(turn)} for turn in turns]


def _content(turn: Message) -> str | list[dict[str, Any]]:
    if not turn.image:
        return turn.text
    load_image(turn.image).save(image := BytesIO(), "PNG")
    url = f"data:image/png;base64,{b64encode(image.getvalue()).decode()}"
    return [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": turn.text}]
