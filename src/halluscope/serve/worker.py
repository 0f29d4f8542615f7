"""The one thread that touches the model and its tokenizer: it steps the engine for all jobs."""

import logging
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from halluscope.data.images import image_fault
from halluscope.engine.request import Features, Output, Request
from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.steering import NEVER, Gate
from halluscope.errors import HalluscopeError, TooLongError
from halluscope.features.names import columns_of
from halluscope.live.actions.chain import Chain
from halluscope.live.actions.tasks import Task, Wait, make_progress
from halluscope.live.answer import Answer
from halluscope.live.detector import Detector, parts_of, provenance_of, remedies_of
from halluscope.live.events import Reply, RiskWarning, Sentence, Token
from halluscope.live.monitor import Monitor, OnRisk
from halluscope.live.scoring import Scoring
from halluscope.models.conversations import texts_in
from halluscope.models.prompts import Encoded, PromptEncoder
from halluscope.serve.delivery import Delivery
from halluscope.serve.jobs import Accepted, Delta, Done, Job, Scored

logger = logging.getLogger(__name__)

# Text with more characters than this for each token allowed is refused without tokenising it.
CHARACTERS_A_TOKEN = 32
# For tool calls, and thinking that the probe was not trained with, unless a request sets a limit.
LONG_ANSWER_TOKENS = 1024
NAME = "The conversation"
NO_ACTIONS = RiskWarning(
    code="action_failed", message="A request with tools or logprobs gets no actions."
)


@dataclass
class _Held:
    job: Job
    task: Delivery | Scoring
    pending: Iterator[Request]
    """The parts of a long row run one after another, so that each job has one request."""
    has_started: bool = False


class Worker:
    def __init__(
        self,
        detector: Detector,
        max_context: int = 8192,
        batch_tokens: int = 65536,
        on_risk: OnRisk | None = None,
    ):
        """`on_risk` is the operator's, which a job can only tighten."""
        self.probe, self.threshold = detector.probe, detector.threshold
        self.provenance = provenance_of(self.probe)
        monitor, self._engine = parts_of(detector)
        self._engine.backend.batch_tokens = batch_tokens
        self._engine.interleave()
        monitor = replace(monitor, on_risk=on_risk or monitor.on_risk)
        self.model = monitor.model
        encoder = PromptEncoder(self.model, self.provenance.prompt, max_context)
        self._monitor = monitor.with_encoder(encoder)
        self.max_context = encoder.limit or max_context
        self._remedies = remedies_of(detector)
        self.acts = self._remedies.are_needed(monitor)
        """Whether its policy has actions beyond those of a single request."""
        self.gate: Gate = monitor.gate_for(is_prompt_usual=True)
        self.on_step: Callable[[int], None] = lambda _rows: None
        self._arrivals: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._held: dict[int, _Held] = {}
        # A listener runs within a step, where no request can be added.
        self._ready: list[_Held] = []
        self._chains: dict[Job, Task[None]] = {}
        self._thread = threading.Thread(target=self._work, name="engine", daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    @property
    def waiting(self) -> int:
        return len(self._held) + len(self._chains) - self.running + self._arrivals.qsize()

    @property
    def running(self) -> int:
        return sum(held.has_started for held in list(self._held.values())) + len(self._chains)

    def submit(self, job: Job) -> Job:
        sent = [message.to_row() for message in job.messages], job.passages, job.template.tools
        size = sum(map(len, texts_in(sent)))
        if size > CHARACTERS_A_TOKEN * self.max_context:
            raise TooLongError(
                f"The conversation has {size:,} characters, and the limit is "
                f"{self.max_context:,} tokens. Shorten it."
            )
        self._arrivals.put(job)
        return job

    def close(self) -> None:
        self._arrivals.put(None)
        self._thread.join()

    def _work(self) -> None:
        while self._take_arrivals():
            for request_id in [key for key, held in self._held.items() if held.job.is_abandoned]:
                self._drop(request_id)
            waits = [wait for job in list(self._chains) if (wait := self._advance(job))]
            if waits := waits + [Wait(self._engine)] * bool(self._held):
                before = len(self._held)
                make_progress(waits)
                while self._ready:
                    self._add_next(self._ready.pop())
                if Wait(self._engine) in waits:
                    self.on_step(before - len(self._held) + self.running)

    def _advance(self, job: Job) -> Wait | None:
        """Take a job's chain as far as it can go. None once it is over."""
        try:
            wait = None if job.is_abandoned else next(self._chains[job], None)
        except Exception as error:
            wait = None
            _fail(job, RuntimeError(f"The model failed: {error!r}"))
        if not wait:
            self._chains.pop(job).close()
        return wait

    def _take_arrivals(self) -> bool:
        """Sleeps while there is nothing to do. False once the worker is closed."""
        while not (self._arrivals.empty() and (self._held or self._chains)):
            if (job := self._arrivals.get()) is None:
                return False
            try:
                self._start(job)
            except Exception as error:
                _fail(job, error)
            del job  # An idle worker is to hold no request.
        return True

    def _start(self, job: Job) -> None:
        for message in job.messages:
            if message.image and (fault := image_fault(message.image)):
                raise HalluscopeError(fault)
        monitor = self._monitor_for(job)
        if job.settings and job.guarded and self._remedies.are_needed(monitor):
            if not monitor.encoder.tools and job.top_logprobs is None:
                return self._start_chain(monitor, job)
            monitor = monitor.withholding() if self._remedies.rules else monitor
        task = self._delivery(monitor, job) if job.settings else Scoring(monitor, job.row, NAME)
        requests = [task.answer.request] if isinstance(task, Delivery) else task.requests
        self._add_next(_Held(job, task, iter(requests)))
        return job.send(Accepted(len(requests[0].row.prompt)))

    def _monitor_for(self, job: Job) -> Monitor:
        """Apply the job's `on_risk` only where it is stricter than the operator's."""
        monitor = self._monitor.with_encoder(self._monitor.encoder.with_options(job.template))
        if not job.guarded:
            return replace(monitor, on_risk="flag", gate=Gate())
        if job.on_risk in (None, "flag"):
            return monitor
        # A stop shows the start of an answer, which a policy that may refuse would hold back.
        may_refuse = self.gate.refuse_above < NEVER and monitor.head.reads_answer
        holds_back = (may_refuse or self._remedies.rules) and monitor.on_risk != "stop"
        return replace(monitor, on_risk="withhold" if holds_back else job.on_risk)

    def _add_next(self, held: _Held) -> None:
        if request := next(held.pending, None):
            self._engine.add(request, partial(self._receive, held))
            self._held[request.id] = held

    def _start_chain(self, monitor: Monitor, job: Job) -> None:
        asked, settings = self._asked(monitor, job)
        chain = Chain(self._remedies, monitor, self._engine, job.row, settings, stops=job.stops)
        self._chains[job] = self._relay(job, chain)
        job.send(Accepted(len(asked.prompt)))

    def _relay(self, job: Job, chain: Chain) -> Task[None]:
        """Sends the chain's events to the job, and yields only its waits."""
        with closing(chain.events()) as events:
            for event in events:
                if isinstance(event, Wait):
                    yield event
                elif isinstance(event, Token):
                    job.send(Delta(content=event.text, tokens=(event,)))
                elif isinstance(event, Reply):
                    if event.thinking:
                        job.send(Delta(reasoning=event.thinking))
                    row, columns = chain.draft.row, self._columns(chain.draft.features)
                    length = len(row.token_ids or ()), row.finish_reason == "length"
                    job.send(Done(event, row, *length, columns, event.response, (), None))
                elif not isinstance(event, Sentence):
                    job.send(event)

    def _asked(self, monitor: Monitor, job: Job) -> tuple[Encoded, GenerationSettings]:
        encoder, settings = monitor.encoder, job.settings
        assert settings is not None
        asked = encoder.encode(job.row, settings.max_new_tokens, NAME)
        thinks_anew = encoder.format.thinking and not self.provenance.prompt.thinking
        if (encoder.tools or thinks_anew) and not job.has_own_limit:
            room = min(LONG_ANSWER_TOKENS, self.max_context - len(asked.prompt))
            settings = replace(
                settings, max_new_tokens=max(room, settings.max_new_tokens), until="end"
            )
        return asked, settings

    def _delivery(self, monitor: Monitor, job: Job) -> Delivery:
        asked, settings = self._asked(monitor, job)
        count = min(job.top_logprobs or 0, self.model.config.vocab_size)
        options: dict[str, Any] = {"logprobs": job.top_logprobs is not None, "top_logprobs": count}
        answer = Answer(monitor, job.row, settings, stops=job.stops, asked=asked, **options)
        return Delivery(answer, monitor.encoder, job)

    def _receive(self, held: _Held, output: Output) -> None:
        held.has_started = True
        try:
            if output.error:
                raise output.error
            if isinstance(held.task, Delivery):
                self._pass_on(held.job, held.task, output)
            elif output.finish_reason:
                self._drop(output.id)
                self._ready.append(held)
                if score := held.task.update(output):
                    held.job.send(
                        Scored(score, held.task.action, self._columns(held.task.features))
                    )
        except Exception as error:
            self._drop(output.id)
            _fail(held.job, RuntimeError(f"The model failed: {error!r}"))

    def _pass_on(self, job: Job, delivery: Delivery, output: Output) -> None:
        for update in delivery.update(output):
            job.send(update)
        if reply := (answer := delivery.answer).reply:
            self._drop(output.id)
            if job.guarded and self._remedies.rules and self._monitor.on_risk != "stop":
                reply = replace(reply, warnings=(*reply.warnings, NO_ACTIONS))
            thinking, text = output.segments.texts(self.model, output.tokens)
            done = Done(
                reply,
                row=replace(job.row, response=text, thinking=thinking, token_ids=output.tokens),
                generated_tokens=len(output.tokens),
                hit_limit=output.finish_reason == "length"
                and not answer.transcript.stops.is_reached,
                columns=self._columns(output.features),
                content=delivery.content.strip() if delivery.calls else reply.response,
                calls=delivery.calls[: job.max_calls],
                logprobs=None if job.top_logprobs is None else delivery.logprobs,
            )
            job.send(done)

    def _columns(self, features: Features) -> dict[str, np.ndarray]:
        """None of a token-level probe."""
        named = zip(columns_of(self.probe.feature), self._monitor.head.taps, strict=False)
        return {name: features[tap].numpy() for name, tap in named if tap in features}

    def _drop(self, request_id: int) -> None:
        self._engine.abort(request_id)
        self._held.pop(request_id, None)


def _fail(job: Job, error: Exception) -> None:
    if not isinstance(error, HalluscopeError):
        logger.exception("A request failed.")
    job.send(error)
