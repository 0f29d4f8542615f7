"""LiteLLM's generic guardrail protocol.

LiteLLM sends a call's messages before it asks the model, and the answer alone afterwards.
"""

import json
import time
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError, field_validator

from halluscope.errors import HalluscopeError
from halluscope.evaluation.spans import ScoredSpan
from halluscope.inference.events import Score
from halluscope.serve.jobs import ScoreDone
from halluscope.serve.metrics import ServerMetrics
from halluscope.serve.requests import RiskOptions, ScoreRequest, Text, worded_fault
from halluscope.serve.responses import Json
from halluscope.serve.worker import Worker

ROUTE = "/beta/litellm_basic_guardrail_api"
KEPT_SECONDS, KEPT_BYTES = 15 * 60, 2**28
# What an entry takes beside its messages, at most.
ENTRY_BYTES = 4096
MAX_TEXTS = 128
NO_MESSAGES = (
    "The call's messages did not arrive, or are no longer kept. The guardrail's mode must be "
    "[pre_call, post_call], and one halluscope server must get both calls."
)
FINDINGS = {
    "contradicted": "contradicted by the sources",
    "unsupported": "not in the sources",
    None: "doubtful",
}

CallKey = tuple[str | None, str]
Scorer = Callable[[ScoreRequest], Awaitable[ScoreDone]]


class Caller(BaseModel):
    user_api_key_hash: str | None = Field(None, max_length=256)


class GuardrailOptions(RiskOptions):
    """LiteLLM merges a client's values into its config's, so these can only tighten."""

    threshold: float = Field(default=1, ge=0, le=1)
    needs_messages: bool = False
    """Block a call without messages at once, for routes whose answers LiteLLM does not send."""

    @field_validator("needs_messages")
    @classmethod
    def _stays_on(cls, _given: bool) -> bool:
        """A client's false would otherwise undo the config's true."""
        return True


class GuardrailRequest(BaseModel):
    input_type: Literal["request", "response"]
    litellm_call_id: str = Field(min_length=1, max_length=256)
    request_data: Caller
    texts: list[Text]
    structured_messages: list[Any] | None = None
    additional_provider_specific_params: GuardrailOptions | None = None

    @property
    def options(self) -> GuardrailOptions:
        return self.additional_provider_specific_params or GuardrailOptions()

    @property
    def key(self) -> CallKey:
        """Identify the call. A client can choose its id, so each API key has ids of its own."""
        return self.request_data.user_api_key_hash, self.litellm_call_id


@dataclass
class RecentCalls:
    """Keeps each call's messages, also after an answer, since a stream may be checked often."""

    max_bytes: int = KEPT_BYTES
    seconds: float = KEPT_SECONDS
    _calls: OrderedDict[CallKey, tuple[float, str]] = field(default_factory=OrderedDict)
    _bytes: int = 0

    def keep(self, key: CallKey, messages: list[Any] | None) -> None:
        text = json.dumps(messages)
        self._trim()
        if key in self._calls:
            if self._calls[key][1] != text:
                raise HalluscopeError("Another call has this x-litellm-call-id. Send a new one.")
            self._drop(key)
        self._calls[key] = time.monotonic() + self.seconds, text
        self._bytes += len(text) + ENTRY_BYTES
        self._trim()

    def messages(self, key: CallKey) -> list[Any] | None:
        self._trim()
        return json.loads(self._calls[key][1]) if key in self._calls else None

    def _trim(self) -> None:
        while self._calls:
            oldest, (expiry, _) = next(iter(self._calls.items()))
            if self._bytes <= self.max_bytes and time.monotonic() < expiry:
                return
            self._drop(oldest)

    def _drop(self, key: CallKey) -> None:
        self._bytes -= len(self._calls.pop(key)[1]) + ENTRY_BYTES


@dataclass
class Gateway:
    worker: Worker
    metrics: ServerMetrics
    calls: RecentCalls = field(default_factory=RecentCalls)

    async def decide(self, body: GuardrailRequest, score: Scorer) -> Json:
        """Return LiteLLM's next action.

        What cannot be checked gets a block, since LiteLLM can be set to pass on an HTTP error.
        """
        try:
            if self.worker.probe.prompt_only:
                raise HalluscopeError("This probe reads no answers. Serve one such as `grounded`.")
            if body.input_type == "response":
                return await self._check(body, score)
            if body.structured_messages:
                # A fault that is found now saves the model's call.
                _to_score(body.structured_messages).parsed()
            elif body.options.needs_messages:
                raise HalluscopeError("The call has no messages. Use /v1/chat/completions.")
            self.calls.keep(body.key, body.structured_messages)
            return {"action": "NONE"}
        except HalluscopeError as error:
            return self._blocked("unchecked", f"halluscope cannot check this answer. {error}")

    async def _check(self, body: GuardrailRequest, score: Scorer) -> Json:
        if not (messages := self.calls.messages(body.key)):
            raise HalluscopeError(NO_MESSAGES)
        if len(body.texts) > MAX_TEXTS:
            raise HalluscopeError(f"It has over {MAX_TEXTS} choices or parts.")
        threshold = min(self.worker.threshold, body.options.threshold)
        annotates = self.worker.on_risk == "flag" and body.options.on_risk in (None, "flag")
        texts = list(body.texts)
        # One at a time, since the request holds one place in the queue.
        for place, text in enumerate(body.texts):
            if not text.strip():
                continue
            scored = await score(_to_score([*messages, {"role": "assistant", "content": text}]))
            self.metrics.record_risk(scored.score)
            is_flagged = scored.score.risk > threshold
            if scored.action == "refuse" or (is_flagged and not annotates):
                return self._blocked("blocked", block_reason(scored.score, threshold))
            if is_flagged:
                texts[place] += annotation(text, scored.score, threshold)
        is_annotated = texts != body.texts
        self.metrics.gateway.labels("annotated" if is_annotated else "passed").inc()
        action = {"action": "GUARDRAIL_INTERVENED", "texts": texts}
        return action if is_annotated else {"action": "NONE"}

    def _blocked(self, outcome: str, reason: str) -> Json:
        self.metrics.gateway.labels(outcome).inc()
        return {"action": "BLOCKED", "blocked_reason": reason}


def block_reason(score: Score, threshold: float) -> str:
    """Say why an answer is blocked. The end user reads this, so it quotes no answer or passage."""
    counts = Counter(FINDINGS[sentence.verdict] for sentence in _marked(score, threshold))
    findings = "".join(f" Sentences {finding}: {count}." for finding, count in counts.items())
    return f"halluscope blocked this answer, with a risk of {score.risk:.2f}.{findings}"


def annotation(text: str, score: Score, threshold: float) -> str:
    """Return the note that follows a flagged answer. It quotes the answer, and no passage."""
    lines = [f"\n\n[halluscope] This answer may be wrong, with a risk of {score.risk:.2f}."]
    for sentence in _marked(score, threshold):
        quoted = " ".join(text[sentence.start : sentence.end].split())
        lines.append(f'- {FINDINGS[sentence.verdict].capitalize()}: "{quoted}"')
    return "\n".join(lines)


def _marked(score: Score, threshold: float) -> list[ScoredSpan]:
    """Return the flagged sentences or, where none is flagged alone, the riskiest."""
    sentences = score.sentences or ()
    flagged = [sentence for sentence in sentences if sentence.verdict or sentence.risk > threshold]
    return flagged or sorted(sentences, key=lambda sentence: sentence.risk)[-1:]


def _to_score(messages: list[Any]) -> ScoreRequest:
    try:
        return ScoreRequest.model_validate({"messages": messages})
    except ValidationError as error:
        fault = error.errors()[0]
        raise HalluscopeError(worded_fault(fault["loc"], fault["msg"])[0]) from None
