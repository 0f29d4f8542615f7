"""A judge behind an OpenAI-compatible endpoint."""

import logging
from collections.abc import Callable, Generator, Sequence
from multiprocessing.pool import ThreadPool
from threading import Event
from typing import Any

from halluscope.calls import flag
from halluscope.errors import HalluscopeError
from halluscope.labels.judges.client import ChatClient, EndpointError
from halluscope.labels.judges.rate_limit import RateLimit
from halluscope.labels.settings import JudgeSettings
from halluscope.labels.verdicts import SCHEMA, UNREADABLE, Judgment, Prompt, parse_verdict

logger = logging.getLogger(__name__)

# A variable of its own, so that a key meant for OpenAI is never sent to another host.
KEY_VARIABLE = "HALLUSCOPE_JUDGE_KEY"
_STRUCTURED = {
    "type": "json_schema",
    "json_schema": {"name": "verdict", "strict": True, "schema": SCHEMA},
}
_OPTIONS: list[dict[str, Any]] = [
    {**reply_format, **sampling}
    for reply_format in ({"response_format": _STRUCTURED}, {})
    for sampling in ({"temperature": 0}, {})
]


class EndpointJudge:
    def __init__(self, settings: JudgeSettings):
        self._settings, self._is_announced = settings, False
        self._client = ChatClient(
            str(settings.url), str(settings.model), KEY_VARIABLE, settings.timeout, settings.retries
        )

    def verdicts(
        self, prompts: Sequence[Prompt], keep: Callable[[Prompt, Judgment | str], Judgment | str]
    ) -> Generator[Judgment | str]:
        """Ask the endpoint about each prompt.

        They come in order, but `keep` gets each on arrival: an earlier one may never come.
        """
        if prompts and not self._is_announced:
            logger.info("Rows are sent to the judge at %s", self._settings.url)
            self._is_announced = True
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

    def _verdict(self, prompt: Prompt, limit: RateLimit, stop: Event) -> Judgment | str:
        """Return a verdict, or why there is none."""
        turns = {"system": prompt.instructions, "user": prompt.material}
        messages = [{"role": role, "content": text} for role, text in turns.items()]
        as_one = [{"role": "user", "content": prompt.as_one_message()}]
        try:
            reply = self._client.complete(messages, as_one, _OPTIONS, limit, stop)
        except EndpointError as error:
            self._stop_if_hopeless(error)
            return str(error)
        # What looks like the verdict of a reply that was cut off may be a draft.
        return (reply.finish_reason != "length" and parse_verdict(reply.text)) or UNREADABLE

    def _stop_if_hopeless(self, error: EndpointError) -> None:
        settings = self._settings
        if error.status in (401, 403):
            raise HalluscopeError(
                f"The judge at {settings.url} refused the key ({error}). "
                f"Put a valid one in the environment variable {KEY_VARIABLE}."
            ) from None
        if error.status == 404:
            raise HalluscopeError(
                f"The judge at {settings.url} knows no model {settings.model!r} (HTTP 404). Check "
                f"{flag('labels.judge.model')}, and that {flag('labels.judge.url')} ends as in "
                "…/v1.",
                setting="labels.judge.model",
            ) from None
        if error.wait is not None and error.wait > settings.max_wait:
            raise HalluscopeError(
                f"The judge at {settings.url} asks to wait {error.wait:,.0f} s ({error}). Its "
                "verdicts so far are kept. Run again later, or raise "
                f"{flag('labels.judge.max_wait')}.",
                setting="labels.judge.max_wait",
            ) from None
