"""What the server sends, in OpenAI's shapes with a `halluscope` field beside them."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any
from uuid import uuid4

from starlette.responses import JSONResponse

from halluscope.data.record import ToolCall
from halluscope.inference.events import Forecast, Reply, Sentence, Step, Token, as_json
from halluscope.serve.jobs import Delta, Done, Logprob, ScoreDone

Json = dict[str, Any]

ERROR_TYPES = {401: "authentication_error", 429: "rate_limit_error"}
# The fields of a reply that only a token-level probe, or a policy with actions, gives.
SOMETIMES = ("spans", "risk_before", "steps", "cost")


def error_body(status: int, message: str, code: str | None, param: str | None = None) -> Json:
    kind = "server_error" if status >= 500 else ERROR_TYPES.get(status, "invalid_request_error")
    return {"error": {"message": message, "type": kind, "param": param, "code": code}}


def error_response(
    status: int, message: str, code: str | None = None, param: str | None = None
) -> JSONResponse:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(status)
    return JSONResponse(error_body(status, message, code, param), status, headers)


def server_sent(body: Json) -> str:
    return f"data: {json.dumps(body)}\n\n"


def verdict(reply: Reply, threshold: float) -> Json:
    return {
        "risk": reply.risk,
        "flagged": reply.flagged,
        "action": reply.action,
        "threshold": threshold,
        "warnings": list(map(asdict, reply.warnings)),
    }


def summary(reply: Reply, threshold: float) -> Json:
    steps = reply.steps and tuple(map(_for_client, reply.steps))
    fields = as_json(replace(reply, tokens=(), sentences=(), steps=steps))
    further = {name: fields[name] for name in SOMETIMES if name in fields}
    return verdict(reply, threshold) | {"sentences": pieces(reply.sentences), **further}


def _for_client(step: Step) -> Step:
    """Leave out the retrieved passages, which are the operator's documents."""
    return replace(step, passages=None)


def score_body(scored: ScoreDone, threshold: float) -> Json:
    fields = {name: value for name, value in as_json(scored.score).items() if name != "id"}
    return fields | {"action": scored.action, "threshold": threshold}


@dataclass(frozen=True)
class Completion:
    """One request's reply, whole or in chunks."""

    model: str
    threshold: float
    prompt_tokens: int
    id: str = field(default_factory=lambda: f"chatcmpl-{uuid4().hex}")
    created: int = field(default_factory=lambda: int(time.time()))

    def whole(self, results: Sequence[Done]) -> Json:
        choices: list[Json] = [
            {
                "index": index,
                "message": _message(done),
                "logprobs": None if done.logprobs is None else _logprobs(done.logprobs),
                "finish_reason": _finish_reason(done),
                "halluscope": summary(done.reply, self.threshold)
                | {"tokens": pieces(done.reply.tokens)},
            }
            for index, done in enumerate(results)
        ]
        body = {"choices": choices, "usage": self._usage(results)}
        return self._head("chat.completion") | body | {"halluscope": choices[0]["halluscope"]}

    def opening(self, index: int) -> Json:
        return self._chunk(index, {"role": "assistant", "content": ""}, {})

    def progress(self, index: int, event: Forecast | Step | Delta) -> Json:
        if isinstance(event, Step):
            return self._chunk(index, {"content": ""}, {"step": as_json(_for_client(event))})
        if isinstance(event, Forecast):
            return self._chunk(index, {"content": ""}, self._risk(event))
        if event.reasoning:
            return self._chunk(index, {"reasoning_content": event.reasoning}, {})
        risk = self._risk(event.tokens[-1]) if event.tokens else {}
        chunk = self._chunk(
            index, {"content": event.content}, risk | {"tokens": pieces(event.tokens)}
        )
        if event.logprobs:
            chunk["choices"][0]["logprobs"] = _logprobs(event.logprobs)
        return chunk

    def closing(self, index: int, done: Done) -> list[Json]:
        reply = done.reply
        deltas: list[Json] = [{"content": reply.response}] if reply.action == "refuse" else []
        deltas += ({"tool_calls": [{"index": n, **_call(c)}]} for n, c in enumerate(done.calls))
        last = self._chunk(index, {}, summary(reply, self.threshold), _finish_reason(done))
        return [*(self._chunk(index, d, verdict(reply, self.threshold)) for d in deltas), last]

    def usage(self, results: Sequence[Done]) -> Json:
        return self._head("chat.completion.chunk") | {"choices": [], "usage": self._usage(results)}

    def _chunk(self, index: int, delta: Json, risk: Json, finish: str | None = None) -> Json:
        choice = {"index": index, "delta": delta, "logprobs": None, "finish_reason": finish}
        body = {"choices": [choice], "halluscope": {"tokens": [], **risk}}
        return self._head("chat.completion.chunk") | body

    def _head(self, kind: str) -> Json:
        return {"id": self.id, "object": kind, "created": self.created, "model": self.model}

    def _risk(self, event: Forecast | Token) -> Json:
        return {"risk": event.risk, "flagged": event.risk > self.threshold}

    def _usage(self, results: Sequence[Done]) -> Json:
        generated = sum(done.generated_tokens for done in results)
        return {
            "prompt_tokens": self.prompt_tokens,
            "completion_tokens": generated,
            "total_tokens": self.prompt_tokens + generated,
        }


def _message(done: Done) -> Json:
    message: Json = {"role": "assistant", "content": done.content, "refusal": None}
    if done.calls:
        message |= {"content": done.content or None, "tool_calls": list(map(_call, done.calls))}
    return message | ({"reasoning_content": done.reply.thinking} if done.reply.thinking else {})


def _call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def _logprobs(logprobs: Iterable[Logprob]) -> Json:
    def entry(logprob: Logprob) -> Json:
        text = logprob.token.decode(errors="replace")
        return {"token": text, "logprob": logprob.value, "bytes": list(logprob.token)}

    content = [
        entry(logprob) | {"top_logprobs": list(map(entry, logprob.likeliest))}
        for logprob in logprobs
    ]
    return {"content": content, "refusal": None}


def pieces(events: Iterable[Token | Sentence]) -> list[Json]:
    return [{"text": piece.text, "risk": piece.risk} for piece in events]


def _finish_reason(done: Done) -> str:
    if done.reply.action == "stop":
        return "content_filter"
    if done.hit_limit and done.reply.action != "refuse":
        return "length"
    return "tool_calls" if done.calls else "stop"
