"""The client of OpenAI-compatible endpoints, which judges and stronger models share."""

import os
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Event
from typing import Any

import openai

from halluscope.errors import HalluscopeError
from halluscope.labels.judges.rate_limit import SHORTEST_WAIT, RateLimit, retry_after
from halluscope.labels.verdicts import UNREADABLE

Chat = list[dict[str, Any]]

# Servers pass on a chat template's own words, and Gemini calls the system message a developer's.
_NO_SYSTEM_ROLE = re.compile(r"\b(?:system|roles?|developer)\b", re.IGNORECASE)
_LONGEST_BACKOFF = 8
_REMEMBERED_OPTIONS = 16


class EndpointError(Exception):
    """A request gave no completion. Its text is never the endpoint's, which can quote the key."""

    def __init__(self, cause: str, status: int | None = None, wait: float | None = None):
        super().__init__(cause)
        self.status = status
        self.wait = wait
        """The seconds that the endpoint asked to wait."""


@dataclass(frozen=True)
class Completion:
    text: str
    finish_reason: str | None
    tokens: int | None
    """Read and written, if the endpoint says."""


class _OwnHeadersOnly(openai.OpenAI):
    @property
    def default_headers(self) -> dict[str, Any]:
        """Leave out those from OPENAI_* variables, which are meant for another host."""
        return {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": self.user_agent,
            "Authorization": f"Bearer {self.api_key}",
        }


class ChatClient:
    def __init__(self, url: str, model: str, key_variable: str, timeout: float, retries: int):
        key = os.environ.get(key_variable, "").strip() or "none"
        if not (key.isascii() and key.isprintable()):
            raise HalluscopeError(f"{key_variable} holds characters that no key has. Set it again.")
        # The library's own retries give up on a long wait, and each thread would wait alone.
        self._client = _OwnHeadersOnly(base_url=url, api_key=key, max_retries=0, timeout=timeout)
        self._model, self._retries = model, retries
        self._rejected: deque[dict[str, Any]] = deque(maxlen=_REMEMBERED_OPTIONS)
        self._has_system_role = True

    def complete(
        self,
        messages: Chat,
        without_system: Chat,
        options: Sequence[dict[str, Any]],
        limit: RateLimit,
        stop: Event,
    ) -> Completion:
        """Ask until the endpoint answers. A rate limit uses up time instead of retries.

        Each of `options` is tried when the endpoint rejects the one before, and `without_system`
        when it rejects a system message.
        """
        failures = 0
        while True:
            limit.wait(stop)
            if stop.is_set():
                raise EndpointError("stopped")
            try:
                completion = self._create(messages, without_system, options)
            except openai.APIStatusError as error:
                status = error.status_code
                if not (self._retries and _is_temporary(error)):
                    raise EndpointError(f"HTTP {status}", status) from None
                failure = EndpointError(
                    f"HTTP {status}", status, retry_after(error.response.headers)
                )
            except openai.APITimeoutError:
                failure = EndpointError("timed out")
            except openai.APIConnectionError:
                failure = EndpointError("no connection")
            except ValueError:
                raise EndpointError(UNREADABLE) from None
            else:
                limit.lifted()
                return _read(completion)
            failures += failure.status != 429
            is_limited = failure.status == 429 or failure.wait is not None
            if failures > self._retries or (is_limited and not limit.hit(failure.wait)):
                raise failure
            if not is_limited:
                stop.wait(min(SHORTEST_WAIT * 2 ** (failures - 1), _LONGEST_BACKOFF))

    def _create(self, messages: Any, without_system: Any, options: Sequence[dict[str, Any]]) -> Any:
        """What was rejected before a request that worked is not tried again."""
        untried = [option for option in options if option not in self._rejected] or [options[-1]]
        has_system_role, place = self._has_system_role, 0
        while True:
            try:
                completion = self._client.chat.completions.create(
                    model=self._model,
                    messages=messages if has_system_role else without_system,
                    **untried[place],
                )
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                sent_system = has_system_role and messages != without_system
                if sent_system and _NO_SYSTEM_ROLE.search(error.message):
                    has_system_role = False
                elif (place := place + 1) == len(untried):
                    raise
            else:
                self._rejected += untried[:place]
                self._has_system_role = has_system_role
                return completion


def _is_temporary(error: openai.APIStatusError) -> bool:
    # OpenAI reports spent credit as a rate limit, and no wait mends that.
    may_pass = error.status_code in (408, 409, 429) or error.status_code >= 500
    return may_pass and error.code != "insufficient_quota"


def _read(completion: Any) -> Completion:
    # The library does not check that a body has the protocol's shape.
    try:
        choice, tokens = completion.choices[0], getattr(completion.usage, "total_tokens", None)
        content = choice.message.content or ""
        text = "".join(map(_text, content if isinstance(content, list) else [content]))
    except (AttributeError, LookupError, TypeError):
        raise EndpointError(UNREADABLE) from None
    return Completion(text, choice.finish_reason, tokens if isinstance(tokens, int) else None)


def _text(part: str | dict[str, Any]) -> str:
    """Parts of other types hold the model's thinking."""
    if isinstance(part, str):
        return part
    return part["text"] if part.get("type", "text") in ("text", "output_text") else ""
