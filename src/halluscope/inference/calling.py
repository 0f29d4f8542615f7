"""Calling a function or an endpoint of the user's from a task, on threads and with a timeout."""

import logging
import re
import runpy
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from halluscope.custom import Custom
from halluscope.errors import HalluscopeError, briefly
from halluscope.inference.tasks import Task, Value, Wait

logger = logging.getLogger(__name__)

CALLS_AT_ONCE = 8
OUTAGE_CALLS = 24
_FUNCTION = re.compile(r"(?P<place>.+\.py|[\w.]+):(?P<name>[^\W\d]\w*)")


class Failure(HalluscopeError):
    """An action gave no answer. A server's clients see the message, so it holds no secret."""


class CallFailure(Failure):
    """An endpoint or function failed, which says nothing of whether its answer would help."""


class Outage(CallFailure):
    """Many calls in a row have failed."""


class Caller:
    """Calls what may fail or hang on threads of its own, a few at a time."""

    def __init__(self, name: str, timeout: float, at_once: int = CALLS_AT_ONCE):
        if not timeout > 0:
            raise HalluscopeError(f"An action's timeout is above 0 seconds, not {timeout}.")
        self._name, self._timeout = name, timeout
        self._turns = threading.Semaphore(at_once)
        self._failed_in_a_row = 0

    def __call__(self, function: Callable[[], Value], in_batch: bool) -> Task[Value]:
        """Call a function on a thread.

        The timeout includes the wait for a turn, except behind a batch's own calls that work.
        """
        deadline = time.monotonic() + self._timeout
        try:
            while not self._turns.acquire(blocking=False):
                may_wait = in_batch and self._failed_in_a_row < CALLS_AT_ONCE
                if time.monotonic() > deadline and not may_wait:
                    raise self._too_late()
                yield Wait()
            deadline = time.monotonic() + self._timeout if in_batch else deadline
            result = yield from self._in_turn(function, deadline)
        except Failure as failure:
            self._failed_in_a_row += 1
            kind = Outage if self._failed_in_a_row >= OUTAGE_CALLS else CallFailure
            raise kind(*failure.args) from None
        self._failed_in_a_row = 0
        return result

    def _in_turn(self, function: Callable[[], Value], deadline: float) -> Task[Value]:
        try:
            future: Future[Value] = Future()
            # Unlike an executor's, a thread that hangs takes no turn and outlives no process.
            threading.Thread(target=self._call, args=(function, future), daemon=True).start()
            while not future.done():
                if time.monotonic() > deadline:
                    raise self._too_late()
                yield Wait()
            return future.result()
        finally:
            self._turns.release()

    def _too_late(self) -> Failure:
        return Failure(f"{self._name} did not answer within {self._timeout:g} s")

    def _call(self, function: Callable[[], Value], future: Future[Value]) -> None:
        try:
            future.set_result(function())
        except Failure as failure:
            future.set_exception(failure)
        except Exception as error:
            logger.warning("A call of %s failed: %.300r", self._name, error)
            future.set_exception(Failure(f"{self._name} raised {type(error).__name__}"))


def function_named(text: str) -> Callable[..., Any] | None:
    """Import `file.py:name` or `package.module:name`. Return None for any other text."""
    if not (match := _FUNCTION.fullmatch(text)) or Path(text).exists():
        return None
    place, name = match["place"], match["name"]
    if not place.endswith(".py"):
        return Custom(f"{place}.{name}").function
    try:
        function = runpy.run_path(str(Path(place).expanduser())).get(name)
    except Exception as error:
        raise HalluscopeError(f"{place} could not be imported: {briefly(error)}") from error
    if not callable(function):
        raise HalluscopeError(f"{place} has no function {name}. Write FILE.py:FUNCTION.")
    return function
