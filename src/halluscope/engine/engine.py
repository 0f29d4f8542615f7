"""One back end, shared by any number of clients and threads."""

import os
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice

from halluscope.engine.backends.transformers.scheduler import Scheduler
from halluscope.engine.custom import for_backend
from halluscope.engine.request import Backend, Output, Request
from halluscope.models.frozen import FrozenModel

# `run` holds this many requests at once, so that memory does not grow with its input.
LOOKAHEAD = 2048


class Engine:
    def __init__(self, backend: Backend):
        self.backend = backend
        self._listeners: dict[int, Callable[[Output], None]] = {}
        self._aborted: deque[int] = deque()
        self._lock = threading.Lock()
        self._watcher: Callable[[], None] | None = None

    @classmethod
    def of(
        cls,
        model: FrozenModel,
        batch_tokens: int | None = None,
        layers: Collection[int] | None = None,
    ) -> "Engine":
        """Make an engine for a model.

        `layers` are those that requests will read or steer, if that is known.
        """
        if model.vllm is None:
            return cls(Scheduler(model, batch_tokens))
        # vLLM reads these as it is imported. Standard output is for data.
        os.environ.setdefault("VLLM_LOGGING_LEVEL", "WARNING")
        os.environ.setdefault("VLLM_LOGGING_STREAM", "ext://sys.stderr")
        from halluscope.engine.backends.vllm.backend import VllmBackend

        return cls(VllmBackend(model, layers))

    @property
    def in_progress(self) -> float:
        """The work done on unfinished requests, in whole requests, if the back end tells."""
        return self.backend.in_progress if isinstance(self.backend, Scheduler) else 0

    def interleave(self) -> None:
        """Share the passes among requests, as a server must. vLLM does so by itself."""
        if isinstance(self.backend, Scheduler):
            self.backend.interleave()

    def watch(self, watcher: Callable[[], None] | None) -> None:
        """Call `watcher` between the steps of `run`, and after each pass that can be seen."""
        self._watcher = watcher
        if isinstance(self.backend, Scheduler):
            self.backend.on_pass = watcher

    def add(self, request: Request, listener: Callable[[Output], None]) -> None:
        """Start a request.

        `listener` gets each of the request's outputs, on whichever thread makes the step.
        """
        request, listener = for_backend(request, listener, self.abort)
        with self._lock:
            self._listeners[request.id] = listener
            self.backend.add(request)

    def abort(self, request_id: int) -> None:
        """Drop a request.

        It never waits, since a listener or the garbage collector may call it within a step.
        """
        self._listeners.pop(request_id, None)
        self._aborted.append(request_id)
        if self._lock.acquire(blocking=False):
            try:
                self._drop_aborted()
            finally:
                self._lock.release()

    def step(self) -> None:
        with self._lock:
            self._drop_aborted()
            for output in self.backend.step():
                find = self._listeners.pop if output.finish_reason else self._listeners.get
                if listener := find(output.id, None):
                    listener(output)
            self._drop_aborted()

    def run(self, requests: Iterable[Request]) -> Iterator[Output]:
        """Yield the outputs of these requests, as they come. The first that fails ends them all."""
        pending = iter(requests)
        unfinished: set[int] = set()
        outputs: deque[Output] = deque()
        try:
            while True:
                with self._lock:
                    if not outputs:
                        unfinished &= self._listeners.keys()
                for request in islice(pending, LOOKAHEAD - len(unfinished)):
                    unfinished.add(request.id)
                    self.add(request, outputs.append)
                if not unfinished:
                    return
                if not outputs:
                    if self._watcher:
                        self._watcher()
                    self.step()
                while outputs:
                    if (output := outputs.popleft()).error:
                        raise output.error
                    yield output
        finally:
            for request_id in unfinished:
                self.abort(request_id)

    def _drop_aborted(self) -> None:
        while self._aborted:
            self.backend.abort(self._aborted.popleft())
