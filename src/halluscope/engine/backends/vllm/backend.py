"""The back end: vLLM runs in processes of its own, and a step collects what they have sent."""

import asyncio
import atexit
import logging
import queue
import threading
import weakref
from collections.abc import Collection
from concurrent.futures import Future
from typing import Any

from vllm import AsyncEngineArgs
from vllm.v1.engine.async_llm import AsyncLLM

from halluscope.calls import flag
from halluscope.engine.backends.vllm.config import complete, prepare
from halluscope.engine.backends.vllm.relay import Relay
from halluscope.engine.request import Output, Request
from halluscope.engine.taps import FINAL, NO_TOKENS_ON_VLLM
from halluscope.errors import HalluscopeError, TooLongError, briefly
from halluscope.models.frozen import FrozenModel

logger = logging.getLogger(__name__)

DEFAULTS = {
    # The longest context that the cache has room for.
    "max_model_len": -1,
    # Buffers grow with this, as do the logits of given answers.
    "max_num_batched_tokens": 2048,
    # Sums, those logits and the labellers need the rest.
    "gpu_memory_utilization": 0.8,
}
# A step waits no longer for an output, so that its caller can take new requests.
PATIENCE_SECONDS = 0.01


class VllmBackend:
    def __init__(self, model: FrozenModel, layers: Collection[int] | None = None):
        """Only `layers` can be read or steered, since hooks are compiled into the model."""
        self.batch_tokens = 0
        """vLLM sets its own limits."""
        self._layers = {*(range(model.depth + 1) if layers is None else layers), FINAL}
        self._running: dict[int, Future[None]] = {}
        self._outputs: queue.SimpleQueue[Output] = queue.SimpleQueue()
        self.engine = _start(model, self._layers)
        self._loop = asyncio.new_event_loop()
        thread = threading.Thread(target=_spin, args=[self._loop], name="vllm", daemon=True)
        thread.start()
        self.close = weakref.finalize(self, _stop, self.engine, self._loop, thread)
        # Before multiprocessing's own exit handler, which would wait for vLLM for ever.
        atexit.register(self.close)
        self._relay = Relay(self.engine, model)
        try:
            asyncio.run_coroutine_threadsafe(self._relay.start(), self._loop).result()
        except BaseException:
            self.close()
            raise

    def add(self, request: Request) -> None:
        self._check(request)
        following = _follow(self._relay, request, self._outputs)
        self._running[request.id] = asyncio.run_coroutine_threadsafe(following, self._loop)

    def step(self) -> list[Output]:
        outputs = []
        try:
            outputs.append(self._outputs.get(timeout=PATIENCE_SECONDS))
        except queue.Empty:
            return []
        outputs += [self._outputs.get() for _ in range(self._outputs.qsize())]
        outputs = [output for output in outputs if output.id in self._running]
        for output in outputs:
            if output.finish_reason:
                self._running.pop(output.id, None)
        return outputs

    def abort(self, request_id: int) -> None:
        if running := self._running.pop(request_id, None):
            running.cancel()

    def _check(self, request: Request) -> None:
        row, steering = request.row, request.steering or request.gate
        if row.image or any(tap.reads_image for tap in request.taps):
            raise HalluscopeError(
                f"The vLLM back end reads no images. Use {flag('backend', 'transformers')}.",
                setting="backend",
            )
        if any(tap.reads_attention for tap in request.token_taps):
            raise HalluscopeError(NO_TOKENS_ON_VLLM)
        steered = steering.vector.vectors if steering and steering.vector else ()
        taps = (*request.taps, *request.token_taps)
        needed = {*steered, *(layer for tap in taps for layer in tap.layers)}
        if missing := needed - self._layers:
            raise HalluscopeError(f"vLLM was started without a hook at layer {min(missing)}.")
        length = len(row.tokens) + (request.sampling.max_new_tokens if request.sampling else 0)
        if length >= (limit := self.engine.model_config.max_model_len):
            raise TooLongError(
                f"Row {row.id!r} needs {length + 1:,} tokens on vLLM, whose max_model_len is "
                f"{limit:,}. Shorten it, or raise that limit."
            )


def _start(model: FrozenModel, layers: Collection[int]) -> Any:
    assert model.vllm is not None
    try:
        arguments = AsyncEngineArgs(**DEFAULTS | model.vllm)
        prepare(arguments)
        config = arguments.create_engine_config()
    except (TypeError, ValueError) as error:
        raise HalluscopeError(f"vLLM refused its settings: {briefly(error)}") from error
    complete(config, layers)
    logger.info("Starting vLLM with %s in %s", model.name, model.dtype)
    try:
        return AsyncLLM.from_vllm_config(config, disable_log_stats=True)
    except RuntimeError as error:
        raise HalluscopeError("vLLM failed to start. Its log above gives the cause.") from error


async def _follow(relay: Relay, request: Request, outputs: queue.SimpleQueue[Output]) -> None:
    try:
        await relay.run(request, lambda output, _: outputs.put(output))
    except Exception as error:
        outputs.put(Output(request.id, finish_reason="error", error=error))


def _spin(loop: asyncio.AbstractEventLoop) -> None:
    # Closing the runner cancels vLLM's tasks, which would take a shutdown for a crash.
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.get_loop().run_forever()


def _stop(engine: Any, loop: asyncio.AbstractEventLoop, thread: threading.Thread) -> None:
    loop.call_soon_threadsafe(loop.stop)
    # The garbage collector may call this on any thread.
    if thread is not threading.current_thread():
        thread.join()
    engine.shutdown()
