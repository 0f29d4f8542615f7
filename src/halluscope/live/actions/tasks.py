"""Work of several steps, written as a generator that yields `Wait` wherever it would block.

So one thread can carry any number of questions through their actions, and their requests still
share the engine's batches. Closing a task aborts what it has running.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from halluscope.engine.engine import LOOKAHEAD, Engine
from halluscope.engine.request import Output, Request
from halluscope.errors import HalluscopeError

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.005
CALLS_AT_ONCE = 8
OUTAGE_CALLS = 24

Result = TypeVar("Result")
# It yields `Wait`, and whatever it has to tell.
Task = Generator[Any, None, Result]


class Failure(HalluscopeError):
    """An action gave no answer. A server's clients see the message, so it holds no secret."""


class CallFailure(Failure):
    """An endpoint or function failed, which says nothing of whether its answer would help."""


class Outage(CallFailure):
    """Many calls in a row have failed."""


@dataclass(frozen=True)
class Wait:
    engine: Engine | None = None
    """The one whose next step is awaited. None awaits another thread."""


def run_tasks(tasks: Iterable[Task[None]]) -> Iterator[Any]:
    """All that the tasks have to tell, as it comes."""
    pending = iter(tasks)
    running: list[Task[None]] = []
    try:
        while running := [*running, *islice(pending, LOOKAHEAD - len(running))]:
            waits = {}
            for task in running:
                for item in task:
                    if isinstance(item, Wait):
                        waits[task] = item
                        break
                    yield item
            running = list(waits)
            if waits:
                make_progress(waits.values())
    finally:
        for task in running:
            task.close()


def make_progress(waits: Iterable[Wait]) -> None:
    engines = [wait.engine for wait in dict.fromkeys(waits) if wait.engine]
    for engine in engines:
        engine.step()
    if not engines:
        time.sleep(POLL_SECONDS)


@contextmanager
def running(engine: Engine, requests: Sequence[Request]) -> Iterator[Callable[[], Task[Output]]]:
    """The requests run during the block. It gets a task that gives their next output."""
    outputs: deque[Output] = deque()

    def next_output() -> Task[Output]:
        while not outputs:
            yield Wait(engine)
        if (output := outputs.popleft()).error:
            raise output.error
        return output

    try:
        for request in requests:
            engine.add(request, outputs.append)
        yield next_output
    finally:
        for request in requests:
            engine.abort(request.id)


def last_outputs(engine: Engine, requests: Sequence[Request]) -> Task[list[Output]]:
    ended: dict[int, Output] = {}
    with running(engine, requests) as next_output:
        while len(ended) < len(requests):
            if (output := (yield from next_output())).finish_reason:
                ended[output.id] = output
    return [ended[request.id] for request in requests]


class Caller:
    """Calls what may fail or hang on threads of its own, a few at a time."""

    def __init__(self, name: str, timeout: float, at_once: int = CALLS_AT_ONCE):
        if not timeout > 0:
            raise HalluscopeError(f"An action's timeout is above 0 seconds, not {timeout}.")
        self._name, self._timeout = name, timeout
        self._turns = threading.Semaphore(at_once)
        self._failed_in_a_row = 0

    def __call__(self, function: Callable[[], Result], in_batch: bool) -> Task[Result]:
        """The timeout includes the wait for a turn, except behind a batch's own calls that work."""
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

    def _in_turn(self, function: Callable[[], Result], deadline: float) -> Task[Result]:
        try:
            future: Future[Result] = Future()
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

    def _call(self, function: Callable[[], Result], future: Future[Result]) -> None:
        try:
            future.set_result(function())
        except Failure as failure:
            future.set_exception(failure)
        except Exception as error:
            logger.warning("A call of %s failed: %.300r", self._name, error)
            future.set_exception(Failure(f"{self._name} raised {type(error).__name__}"))
