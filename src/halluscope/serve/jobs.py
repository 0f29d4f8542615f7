"""One request to the engine, and what comes back. A job is made and read in an event loop."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from uuid import uuid4

import numpy as np

from halluscope.data.record import Example, Message, ToolCall
from halluscope.engine.sampling import GenerationSettings
from halluscope.inference.events import Action, Forecast, Reply, Score, Step, Token
from halluscope.inference.monitor import OnRisk
from halluscope.models.conversations import TemplateOptions


@dataclass(frozen=True)
class Accepted:
    """A job's first message, unless it is refused."""

    prompt_tokens: int


@dataclass(frozen=True)
class Logprob:
    token: bytes
    value: float
    likeliest: tuple["Logprob", ...] = ()


@dataclass(frozen=True)
class Delta:
    """What a step adds. `tokens` have the risks, also of what is sent as a tool call."""

    reasoning: str = ""
    content: str = ""
    tokens: tuple[Token, ...] = ()
    logprobs: tuple[Logprob, ...] = ()


@dataclass(frozen=True)
class Done:
    """A job's last message."""

    reply: Reply
    row: Example
    """The conversation with all that the model wrote."""
    generated_tokens: int
    hit_limit: bool
    columns: Mapping[str, np.ndarray]
    """The features that gave the risk."""
    content: str
    """The response without its tool calls."""
    calls: Sequence[ToolCall]
    logprobs: Sequence[Logprob] | None


@dataclass(frozen=True)
class ScoreDone:
    """The last message of a job that generates nothing."""

    score: Score
    action: Action
    columns: Mapping[str, np.ndarray]


class Abandoned(Exception):
    """Whoever asked is gone."""


Update = Accepted | Forecast | Step | Delta | Done | ScoreDone


@dataclass(eq=False)
class Job:
    messages: Sequence[Message]
    settings: GenerationSettings | None
    """None scores the messages without generating."""
    stops: Sequence[str] = ()
    on_risk: OnRisk | None = None
    """What the client asks for, which counts only if it is stricter than the operator's."""
    guarded: bool = True
    """False leaves a guard's policy out."""
    passages: Sequence[str] = ()
    template: TemplateOptions = field(default_factory=TemplateOptions)
    has_own_limit: bool = True
    """False lets tools and thinking have more tokens than the probe's answers had."""
    max_calls: int | None = None
    top_logprobs: int | None = None
    """None wants no log-probabilities at all."""
    seed: str = field(default_factory=lambda: uuid4().hex)
    is_abandoned: bool = False
    _loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    _updates: asyncio.Queue[Update | Exception] = field(default_factory=asyncio.Queue)

    @property
    def row(self) -> Example:
        """An assistant's last message is the answer. The id seeds sampling."""
        *before, last = self.messages
        asked, response = (before, last.text) if last.role == "assistant" else (self.messages, None)
        question = next(message.text for message in reversed(asked) if message.role == "user")
        return Example(
            id=self.seed,
            question=question,
            messages=tuple(asked),
            passages=tuple(self.passages),
            response=response,
            thinking=(response is not None and last.thinking) or None,
        )

    def send(self, message: Update | Exception) -> None:
        """Send the job a message, from any thread."""
        if not self.is_abandoned:
            self._loop.call_soon_threadsafe(self._updates.put_nowait, message)

    def abandon(self) -> None:
        """Give up the job. The engine drops the job at its next forward pass."""
        self.is_abandoned = True
        self._updates.put_nowait(Abandoned())

    async def accepted(self) -> Accepted:
        message = await self._next()
        assert isinstance(message, Accepted)
        return message

    async def __aiter__(self) -> AsyncIterator[Update]:
        message = None
        while not isinstance(message, Done):
            message = await self._next()
            yield message

    async def done(self) -> Done:
        while not isinstance(message := await self._next(), Done):
            pass
        return message

    async def scored(self) -> ScoreDone:
        message = await self._next()
        assert isinstance(message, ScoreDone)
        return message

    async def _next(self) -> Update:
        if isinstance(message := await self._updates.get(), Exception):
            raise message
        return message
