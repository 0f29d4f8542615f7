"""The back end: a request joins at the next step that has room for it, and leaves when done."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch

from halluscope.calls import flag
from halluscope.engine.backends.transformers.batch import Batch
from halluscope.engine.backends.transformers.batching import (
    ALL_LARGE,
    LARGE,
    Batching,
    Interleaving,
)
from halluscope.engine.backends.transformers.cache import KeysValues, has_plain_cache
from halluscope.engine.backends.transformers.hooks import Hooks
from halluscope.engine.backends.transformers.prefixes import PrefixCache, shared_lengths
from halluscope.engine.forward import ForwardPass
from halluscope.engine.pooling import Pooler
from halluscope.engine.readout import Readout
from halluscope.engine.request import Output, Request
from halluscope.engine.state import RequestState
from halluscope.engine.taps import NOT_FINITE, VISION_MEAN
from halluscope.errors import HalluscopeError
from halluscope.models.devices import avoid_faulty_attention, is_out_of_memory
from halluscope.models.frozen import FrozenModel
from halluscope.models.memory import cached_values, release_freed_memory, reuse_freed_memory

logger = logging.getLogger(__name__)

# An accelerator needs hundreds of rows to keep busy, and says so if they are too many.
CPU_BATCH_TOKENS, ACCELERATOR_BATCH_TOKENS = 2**14, 2**16
# A CPU does not say so. A small model may run more tokens, up to this many values of its states.
CPU_STATE_VALUES = 2**29
# A large one runs fewer. Padding and joining batches can take three times the cache for a moment.
CPU_CACHE_VALUES = 3 * 2**26
# For the features that are kept after every token, as such or until an answer's length is known.
HISTORY_BYTES = 2 * 2**30
# Where batches cannot be joined, a few requests wait up to this many steps for company.
STEPS_BETWEEN_BATCHES = 8
STEPS_BETWEEN_RELEASES = 32
# Each pass reads all the weights, so a queue is admitted in lots of this share of the running rows.
FEWEST_JOINING = 1 / 4
# For progress bars alone: a generated token takes about as long as this many of a prompt.
DECODING_COST = 8


class Scheduler:
    """`batch_tokens` bounds the prompts and the longest possible answers of all that run."""

    def __init__(self, model: FrozenModel, batch_tokens: int | None = None):
        avoid_faulty_attention(model.device)
        if model.device.type == "cpu":
            reuse_freed_memory()
        self.model = model
        self.batch_tokens = batch_tokens or _default_batch_tokens(model)
        self._usable = 1.0  # the share of that which has not run out of memory
        self._is_plain = has_plain_cache(model)
        self.hooks, self._pooler = Hooks(model), Pooler(model.device)
        self._prefixes = PrefixCache(model, self.hooks, self._pooler, self.batch_tokens // 16)
        self._batching = Batching(model, self._is_plain)
        self._interleaving: Interleaving | None = None
        self._waiting: dict[int, RequestState] = {}
        self._running: dict[int, RequestState] = {}
        self._batches: list[Batch] = []
        self._starting: dict[RequestState, list[KeysValues]] = {}  # with any computed prefix
        self._ending: list[RequestState] = []  # finished, but for the copy of their features
        self._outputs: list[Output] = []
        self._steps = 0
        self.on_pass: Callable[[], None] | None = None
        """Called after each forward pass, of which a step over many prompts has dozens."""

    @property
    def in_progress(self) -> float:
        """The sum of each running request's share of the work that it can come to."""

        def work(state: RequestState, tokens: int) -> int:
            return tokens + (DECODING_COST - 1) * max(tokens - state.input_length, 0)

        return sum(work(s, s.computed) / work(s, s.max_length) for s in self._running.values())

    def interleave(self) -> None:
        """Favour latency over throughput, for requests that come from different clients."""
        self._interleaving = Interleaving(self._batching.pass_tokens)
        self._batching.chunk = self._interleaving.chunk if self._is_plain else None

    def add(self, request: Request) -> None:
        if self.model.tower is None and any(tap.reads_image for tap in request.taps):
            raise HalluscopeError(
                f"{self.model.name} reads no images, so it has no image_last or vision_mean "
                "features."
            )
        self._waiting[request.id] = RequestState(request, self.model)

    def abort(self, request_id: int) -> None:
        self._waiting.pop(request_id, None)
        if state := self._running.get(request_id):
            self._release(state)
        self._rest()

    @torch.inference_mode()
    def step(self) -> list[Output]:
        self._steps += 1
        with self._surviving(None):
            self._step()
        self._rest()
        outputs, self._outputs = self._outputs, []
        return outputs

    def _step(self) -> None:
        self._regroup()
        self._admit()
        readout, passes = Readout(self._pooler), []
        ending, self._ending = [s for s in self._ending if self._runs(s) and s.finish_reason], []
        readout.add_features(ending)
        for batch in self._interleaving.due(self._batches) if self._interleaving else self._batches:
            with self._surviving(batch.states):
                limit = self._prefixes.limit(batch, self._batching.limit(batch))
                forward, predictions = batch.forward(self.hooks, self._pooler, limit)
                self._prefixes.keep_if_complete(batch)
                readout.add_pass(forward)
                passes.append((batch, forward, readout.add(predictions)))
            if self.on_pass:
                self.on_pass()
        fetched = readout.fetch()
        for state in ending:
            self._emit(state, state.output())
        for batch, forward, place in passes:
            for state, results in forward.by_request(fetched[place]):
                self._advance(state, results, batch, forward)

    def _regroup(self) -> None:
        """Drop the rows that have left, and join batches that have come to decoding."""
        for batch in self._batches:
            kept = [row for row, state in enumerate(batch.states) if self._is_batched(state)]
            if not kept:
                batch.states = []
            elif len(kept) < len(batch.states):
                batch.keep(kept)
        batches = [batch for batch in self._batches if batch.states]
        running = [batch for batch in batches if batch.is_buffered]
        new = [
            batch
            for batch in batches
            if self._is_plain and batch not in running
            if batch.states[0].computed >= batch.states[0].input_length
        ]
        self._batches = [batch for batch in batches if batch not in new]
        for first, *others in self._batching.joins(running, new):
            if first in new:
                first, others = Batch(self.model, [], is_plain=True), [first, *others]
                self._batches.append(first)
            first.join(others)

    def _admit(self) -> None:
        fitting, chunk = self._fitting(), self._batching.chunk
        lengths = shared_lengths(fitting) if self._is_plain else [0] * len(fitting)
        admitted = {
            state: length
            for state, length in zip(fitting, lengths, strict=True)
            if not (chunk and self._prefixes.must_wait(state, length, chunk))
        }
        for state in admitted:
            state.slot = self._pooler.allocate()
            self._running[state.request.id] = self._waiting.pop(state.request.id)
        for state, length in admitted.items():
            with self._surviving([state]):
                self._encode_image(state)
                self._starting[state] = self._prefixes.skip(state, length)
        starting, self._starting = self._starting, {}
        for states in self._batching.prompts(list(filter(self._runs, starting))):
            with self._surviving(states):
                batch = Batch(self.model, states, self._is_plain)
                if states[0].computed:
                    batch.start_from([starting[s] for s in states], self._batching.may_share)
                self._batches.append(batch)

    def _encode_image(self, state: RequestState) -> None:
        """Run the vision tower on a request's image.

        The request keeps the result, since the tower remembers only a few images.
        """
        if tower := self.model.tower:
            image = state.request.row.image
            state.image = tower.encode(image) if image else None
            if VISION_MEAN in state.taps:
                mean = state.image.mean if state.image else torch.zeros(tower.width)
                self._pooler.put(VISION_MEAN, [state.slot], mean[None])

    def _fitting(self) -> list[RequestState]:
        """Return the longest-waiting requests that there is room for. One alone always has room."""
        fitting: list[RequestState] = []
        shares = list(map(self._share, self._running.values())) if self._waiting else []
        used, large = sum(shares), sum(share for share in shares if share > LARGE)
        for state in self._waiting.values():
            is_large = (share := self._share(state)) > LARGE and self._interleaving
            # Once a large request waits, all later large ones do, and small ones pass them.
            if is_large and (large := large + share) > max(ALL_LARGE, share):
                continue
            if (used := used + share) > self._usable and (fitting or self._running):
                break
            fitting.append(state)
        is_few = len(fitting) < min(len(self._waiting), len(self._running) * FEWEST_JOINING)
        if is_few and not self._interleaving:
            return []
        is_time = len(fitting) == len(self._waiting) and self._steps % STEPS_BETWEEN_BATCHES == 0
        return fitting if self._is_plain or is_time or len(fitting) >= len(self._running) else []

    def _share(self, state: RequestState) -> float:
        """Return how much it may come to need of the cache or of the memory for features."""
        family, answer = self.model.family, state.max_length - state.input_length
        tokens = state.max_length + (family.unseen_tokens if family else 0)
        config = self.model.config
        values = answer * len(set(state.partial.values())) * config.hidden_size
        for tap in state.request.token_taps:
            heads = tap.reads_attention and len(tap.layers) * config.num_attention_heads
            values += (state.max_length - len(state.prompt)) * (heads or config.hidden_size)
        return max(tokens / self.batch_tokens, values * 4 / HISTORY_BYTES)

    def _advance(
        self, state: RequestState, results: list[list[float]], batch: Batch, forward: ForwardPass
    ) -> None:
        """Act on what a pass has predicted for one request."""
        computed = state.computed
        try:
            output = state.accept(results, state in forward.gated)
        except HalluscopeError as error:
            return self._fail(state, error)
        if state.computed < computed:
            state.computed = state.computed if self._is_plain else 0
            self._starting[state] = batch.prefix_of(state) if state.computed else []
        if state.lacks_features:
            # Only the host knows that an answer has ended, so its features go in the next copy.
            return self._ending.append(state)
        return self._emit(state, output) if output else None

    @contextmanager
    def _surviving(self, states: Sequence[RequestState] | None) -> Iterator[None]:
        """Run work on the device, and survive its failure.

        The one place where a failure on the device is handled. None stands for every request.

        Out of memory, the requests wait again and half as much is admitted. Any other error ends
        them, and the rest go on.
        """
        try:
            yield
        except BaseException as error:
            hit = list(self._running.values() if states is None else filter(self._runs, states))
            is_memory = is_out_of_memory(error)
            if is_memory and len(self._running) > 1:
                self._usable = min(self._usable, sum(map(self._share, self._running.values()))) / 2
                tokens = self._usable * self.batch_tokens
                logger.warning("The device ran out of memory. Batches now have %d tokens.", tokens)
            elif hit and isinstance(error, Exception):
                # A request that fails alone says nothing of how many others fit.
                self._usable = 1.0 if is_memory else self._usable
                for state in hit:
                    self._fail(state, _no_memory(state) if is_memory else error)
                return
            self._preempt(hit)
            if not is_memory:
                raise

    def _preempt(self, states: Sequence[RequestState]) -> None:
        for state in states:
            self._release(state)
            state.restart()
        self._waiting = {state.request.id: state for state in states} | self._waiting

    def _emit(self, state: RequestState, output: Output) -> None:
        if not output.is_finite:
            return self._fail(state, HalluscopeError(NOT_FINITE))
        if output.finish_reason:
            self._release(state)
        return self._outputs.append(output)

    def _fail(self, state: RequestState, error: Exception) -> None:
        self._release(state)
        self._outputs.append(Output(state.request.id, finish_reason="error", error=error))

    def _release(self, state: RequestState) -> None:
        self._pooler.release(self._running.pop(state.request.id).slot)
        self._starting.pop(state, None)
        self._prefixes.underway.pop(state, None)

    def _runs(self, state: RequestState) -> bool:
        return state.request.id in self._running

    def _is_batched(self, state: RequestState) -> bool:
        return self._runs(state) and not state.finish_reason and state not in self._starting

    def _rest(self) -> None:
        """Free memory while idle.

        With nothing to do, hold no request's memory, and try the whole budget again.
        """
        is_idle = not (self._running or self._waiting)
        if is_idle:
            self._batches, self._ending, self._usable = [], [], 1.0
        if self._steps >= STEPS_BETWEEN_RELEASES:
            self._steps = 0
            release_freed_memory()


def _default_batch_tokens(model: FrozenModel) -> int:
    if model.device.type == "cuda":
        return ACCELERATOR_BATCH_TOKENS
    config = model.config
    states = model.depth * config.hidden_size  # values for each token
    affordable = max(CPU_STATE_VALUES // states, CPU_BATCH_TOKENS)
    return min(affordable, 2 * CPU_BATCH_TOKENS, CPU_CACHE_VALUES // cached_values(config))


def _no_memory(state: RequestState) -> HalluscopeError:
    return HalluscopeError(
        f"The device has no memory for even row {state.request.row.id!r} alone "
        f"({state.max_length:,} tokens). Shorten it, or use {flag('llm.quantization', '4bit')} or "
        f"{flag('llm.device_map', 'auto')}.",
        setting="llm.quantization",
    )
