"""Work of several steps, written as a generator that yields `Wait` wherever it would block.

So one thread can carry any number of questions through their actions, and their requests still
share the engine's batches. Closing a task aborts what it has running.
"""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar

from halluscope.engine.engine import LOOKAHEAD, Engine
from halluscope.engine.request import Output, Request

POLL_SECONDS = 0.005

Value = TypeVar("Value")
# It yields `Wait` and its events.
Task = Generator[Any, None, Value]


@dataclass(frozen=True)
class Wait:
    engine: Engine | None = None
    """The one whose next step is awaited. None awaits another thread."""
    is_queued: bool = field(default=False, compare=False)
    """Whether the request has had no output yet."""


def run_tasks(tasks: Iterable[Task[None]]) -> Iterator[Any]:
    """Run tasks side by side, and yield their events as they come."""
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


def follow(
    engine: Engine,
    request: Request,
    update: Callable[[Output], Iterable[Any]],
    is_done: Callable[[], object] = bool,
) -> Task[Output]:
    """Run a request, and yield what `update` makes of each output. Return the last one.

    The request is aborted as soon as `is_done`, or when the task is closed.
    """
    outputs: deque[Output] = deque()
    wait = Wait(engine, is_queued=True)
    try:
        engine.add(request, outputs.append)
        while True:
            while not outputs:
                yield wait
            wait, output = Wait(engine), outputs.popleft()
            if output.error:
                raise output.error
            events = list(update(output))
            if is_over := output.finish_reason or is_done():
                engine.abort(request.id)
            yield from events
            if is_over:
                return output
    finally:
        engine.abort(request.id)


def last_output(engine: Engine, request: Request) -> Task[Output]:
    return follow(engine, request, lambda _: ())


def gather(tasks: Sequence[Task[Value]]) -> Task[list[Value]]:
    """Run tasks side by side, and return their results. Their events are dropped."""
    results: dict[Task[Value], Value] = {}
    try:
        while len(results) < len(tasks):
            wait = None
            for task in (task for task in tasks if task not in results):
                try:
                    while not isinstance(item := next(task), Wait):
                        pass
                    wait = item
                except StopIteration as end:
                    results[task] = end.value
            yield from [wait] if wait else ()
    finally:
        for task in tasks:
            task.close()
    return [results[task] for task in tasks]
