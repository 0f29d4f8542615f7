"""The client of OpenAI-compatible endpoints, which judges and stronger models share."""

import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event
from typing import Any

import openai
from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential

from halluscope.errors import HalluscopeError
from halluscope.labels.judges.rate_limit import SHORTEST_WAIT, RateLimit, retry_after
from halluscope.labels.verdicts import UNREADABLE

Chat = list[dict[str, Any]]

# Servers pass on a chat template's own words, and Gemini calls the system message a developer's.
_NO_SYSTEM_ROLE = re.compile(r"\b(?:system|roles?|developer)\b", re.IGNORECASE)
_BACKOFF = wait_exponential(SHORTEST_WAIT, max=8)
_REMEMBERED_OPTIONS = 16


class EndpointError(Exception):
    """A request gave no completion. Its text is never the endpoint's, which can quote the key."""

    def __init__(
        self,
        cause: str,
        status: int | None = None,
        wait: float | None = None,
        is_temporary: bool = False,
    ):
        super().__init__(cause)
        self.status, self.is_temporary = status, is_temporary
        self.is_rate_limit = status == 429 or wait is not None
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

        def gives_up(state: RetryCallState) -> bool:
            nonlocal failures
            failure: Any = state.outcome and state.outcome.exception()
            failures += failure.status != 429
            return failures > self._retries or (
                failure.is_rate_limit and not limit.hit(failure.wait)
            )

        def pause(state: RetryCallState) -> float:
            """Return the seconds before the next attempt.

            A rate limit holds back all threads, at the start of their next attempt.
            """
            failure: Any = state.outcome and state.outcome.exception()
            return 0 if failure.is_rate_limit else _BACKOFF(state)

        def attempt() -> Completion:
            limit.wait(stop)
            if stop.is_set():
                raise EndpointError("stopped")
            with _explained():
                completion = self._create(messages, without_system, options)
            limit.lifted()
            return _read(completion)

        may_pass = retry_if_exception(
            lambda error: self._retries > 0 and getattr(error, "is_temporary", False)
        )
        sleep: Any = stop.wait
        return Retrying(sleep, gives_up, pause, may_pass, reraise=True)(attempt)

    def _create(self, messages: Any, without_system: Any, options: Sequence[dict[str, Any]]) -> Any:
        """Send one request, in a form that the endpoint takes.

        What was rejected before a request that worked is not tried again.
        """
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


@contextmanager
def _explained() -> Iterator[None]:
    """Turn the library's errors into an EndpointError."""
    try:
        yield
    except openai.APIStatusError as error:
        status, wait = error.status_code, retry_after(error.response.headers)
        raise EndpointError(f"HTTP {status}", status, wait, _is_temporary(error)) from None
    except openai.APIConnectionError as error:
        cause = "timed out" if isinstance(error, openai.APITimeoutError) else "no connection"
        raise EndpointError(cause, is_temporary=True) from None
    except ValueError:
        raise EndpointError(UNREADABLE) from None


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
    """Return a content part's text. Parts of other types hold the model's thinking."""
    if isinstance(part, str):
        return part
    return part["text"] if part.get("type", "text") in ("text", "output_text") else ""
