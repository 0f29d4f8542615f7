"""A judge behind an OpenAI-compatible endpoint."""

import os
import re
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from multiprocessing.pool import ThreadPool
from threading import Event
from typing import Any

import openai

from halluscope.errors import HalluscopeError
from halluscope.labels.judges.rate_limit import SHORTEST_WAIT, RateLimit, retry_after
from halluscope.labels.settings import JudgeSettings
from halluscope.labels.verdicts import SCHEMA, UNREADABLE, Prompt, Verdict, parse_verdict

# A variable of its own, so that a key meant for OpenAI is never sent to another host.
KEY_VARIABLE = "HALLUSCOPE_JUDGE_KEY"
_STRUCTURED = {
    "type": "json_schema",
    "json_schema": {"name": "verdict", "strict": True, "schema": SCHEMA},
}
# Servers pass on a chat template's own words, and Gemini calls the system message a developer's.
_NO_SYSTEM_ROLE = re.compile(r"\b(?:system|roles?|developer)\b", re.IGNORECASE)
_LONGEST_BACKOFF = 8


def openai_client(url: str | None, key_variable: str, timeout: float) -> openai.OpenAI:
    key = os.environ.get(key_variable, "").strip() or "none"
    if not (key.isascii() and key.isprintable()):
        raise HalluscopeError(f"{key_variable} holds characters that no key has. Set it again.")
    return openai.OpenAI(
        base_url=url,
        api_key=key,
        # Otherwise a key in OPENAI_CUSTOM_HEADERS would take this one's place.
        default_headers={"Authorization": f"Bearer {key}"},
        # The client's own retries give up on a long wait, and each thread would wait alone.
        max_retries=0,
        timeout=timeout,
    )


class EndpointJudge:
    def __init__(self, settings: JudgeSettings):
        self._client = openai_client(settings.url, KEY_VARIABLE, settings.timeout)
        self._settings = settings
        # Each is tried when the endpoint refuses the one before, and the first that works is kept.
        self._options: list[dict[str, Any]] = [
            {**reply_format, **sampling}
            for reply_format in ({"response_format": _STRUCTURED}, {})
            for sampling in ({"temperature": 0}, {})
        ]
        self._has_system_role = True

    def verdicts(
        self, prompts: Sequence[Prompt], keep: Callable[[Prompt, Verdict | str], Verdict | str]
    ) -> Generator[Verdict | str]:
        """They come in order, but `keep` gets each on arrival: an earlier one may never come."""
        limit, stop = RateLimit(self._settings.max_wait), Event()
        # Unlike an executor's, these threads do not keep an interrupted process alive.
        pool, is_interrupted = ThreadPool(self._settings.concurrency), False
        try:
            yield from pool.imap(lambda one: keep(one, self._verdict(one, limit, stop)), prompts)
        except KeyboardInterrupt:
            is_interrupted = True
            raise
        finally:
            stop.set()
            pool.terminate()
            if not is_interrupted:
                pool.join()

    def _verdict(self, prompt: Prompt, limit: RateLimit, stop: Event) -> Verdict | str:
        """A verdict, or why there is none. A rate limit uses up time instead of retries."""
        retries, failures = self._settings.retries, 0
        while True:
            limit.wait(stop)
            if stop.is_set():
                return "stopped"
            asked = None
            try:
                completion = self._complete(prompt)
            except openai.APIStatusError as error:
                cause, asked = self._cause(error), retry_after(error.response.headers)
                if not retries or not _may_pass(error):
                    return cause
                self._check_wait(asked, cause)
                if error.status_code == 429:
                    if not limit.hit(asked):
                        return cause
                    continue
            except openai.APITimeoutError:
                cause = "timed out"
            except openai.APIConnectionError:
                cause = "no connection"
            except ValueError:
                return UNREADABLE
            else:
                limit.lifted()
                return _read(completion) or UNREADABLE
            if failures == retries or (asked is not None and not limit.hit(asked)):
                return cause
            if asked is None:
                stop.wait(min(SHORTEST_WAIT * 2**failures, _LONGEST_BACKOFF))
            failures += 1

    def _cause(self, error: openai.APIStatusError) -> str:
        """Only the status is ever shown, since an error's text can quote the key."""
        settings, status = self._settings, error.status_code
        if status in (401, 403):
            raise HalluscopeError(
                f"The judge at {settings.url} refused the key (HTTP {status}). "
                f"Put a valid one in the environment variable {KEY_VARIABLE}."
            ) from None
        if status == 404:
            raise HalluscopeError(
                f"The judge at {settings.url} knows no model {settings.model!r} (HTTP 404). Check "
                "--labels.judge.model, and that --labels.judge.url ends as in …/v1."
            ) from None
        return f"HTTP {status}"

    def _check_wait(self, asked: float | None, cause: str) -> None:
        if asked is not None and asked > self._settings.max_wait:
            raise HalluscopeError(
                f"The judge at {self._settings.url} asks to wait {asked:,.0f} s ({cause}). Its "
                "verdicts so far are kept. Run again later, or raise --labels.judge.max_wait."
            ) from None

    def _complete(self, prompt: Prompt) -> Any:
        options, has_system_role = self._options, self._has_system_role
        while True:
            turns = {"system": prompt.instructions, "user": prompt.material}
            turns = turns if has_system_role else {"user": prompt.as_one_message()}
            messages: Any = [{"role": role, "content": text} for role, text in turns.items()]
            try:
                completion = self._client.chat.completions.create(
                    model=str(self._settings.model), messages=messages, **options[0]
                )
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                if has_system_role and _NO_SYSTEM_ROLE.search(error.message):
                    has_system_role = False
                elif not (options := options[1:]):
                    raise
            else:
                self._options, self._has_system_role = options, has_system_role
                return completion


def _may_pass(error: openai.APIStatusError) -> bool:
    # OpenAI reports spent credit as a rate limit, and no wait mends that.
    is_temporary = error.status_code in (408, 409, 429) or error.status_code >= 500
    return is_temporary and error.code != "insufficient_quota"


def _read(completion: Any) -> Verdict | None:
    # The client does not check that a body has the protocol's shape.
    with suppress(AttributeError, LookupError, TypeError):
        choice = completion.choices[0]
        # What looks like the verdict of a reply that was cut off may be a draft.
        if choice.finish_reason != "length":
            content = choice.message.content
            parts = content if isinstance(content, list) else [content]
            return parse_verdict("".join(map(_text, parts)))
    return None


def _text(part: str | dict[str, Any]) -> str:
    """Parts of other types hold the judge's thinking."""
    if isinstance(part, str):
        return part
    return part["text"] if part.get("type", "text") in ("text", "output_text") else ""
