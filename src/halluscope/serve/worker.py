"""The one thread that touches the model and its tokenizer: it steps the engine for all jobs."""

import logging
import queue
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from halluscope.data.images import image_fault
from halluscope.engine.request import TapValues
from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.steering import NEVER
from halluscope.errors import HalluscopeError, TooLongError
from halluscope.guard.policy import Policy
from halluscope.inference.detector import Detector, engine_of, helpers_of, monitor_of, provenance_of
from halluscope.inference.events import Reply, RiskWarning, Sentence, Token
from halluscope.inference.monitor import Monitor, OnRisk
from halluscope.inference.question import QuestionTask
from halluscope.inference.scoring import Scoring
from halluscope.inference.tasks import Task, Wait, make_progress
from halluscope.inference.writer import Draft, Writer
from halluscope.models.conversations import texts_in
from halluscope.models.prompts import Encoded, PromptEncoder
from halluscope.serve.delivery import Delivery
from halluscope.serve.jobs import Accepted, Delta, Done, Job, ScoreDone

logger = logging.getLogger(__name__)

# Text with more characters than this for each token allowed is refused without tokenising it.
CHARACTERS_A_TOKEN = 32
# For tool calls, and thinking that the probe was not trained with, unless a request sets a limit.
LONG_ANSWER_TOKENS = 1024
NAME = "The conversation"
NO_ACTIONS = RiskWarning(
    code="action_failed", message="A request with tools or logprobs gets no actions."
)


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
        monitor, self._engine, self._helpers = (
            monitor_of(detector),
            engine_of(detector),
            helpers_of(detector),
        )
        self._engine.backend.batch_tokens = batch_tokens
        self._engine.interleave()
        monitor = replace(monitor, on_risk=on_risk or monitor.on_risk)
        self.model, self.on_risk = monitor.model, monitor.on_risk
        encoder = PromptEncoder(self.model, self.provenance.prompt, max_context)
        self._monitor = monitor.with_encoder(encoder)
        self.max_context = encoder.limit or max_context
        self.acts = monitor.acts
        """Whether its policy has actions beyond those of a single request."""
        self.gate = monitor.policy_for(is_prompt_usual=True).gate
        self.on_step: Callable[[int], None] = lambda _rows: None
        self._arrivals: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._tasks: dict[Job, tuple[Task[None], Wait]] = {}
        self._thread = threading.Thread(target=self._work, name="engine", daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    @property
    def waiting(self) -> int:
        return len(self._tasks) - self.running + self._arrivals.qsize()

    @property
    def running(self) -> int:
        return sum(not wait.is_queued for _, wait in list(self._tasks.values()))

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
            waits, before = [wait for _, wait in self._tasks.values()], len(self._tasks)
            make_progress(waits)
            self._advance_all()
            if Wait(self._engine) in waits:
                self.on_step(before - len(self._tasks) + self.running)

    def _advance_all(self) -> None:
        for job, (task, _) in list(self._tasks.items()):
            self._advance(job, task)

    def _take_arrivals(self) -> bool:
        """Start the new jobs, and sleep while there is none. Return False once it is closed."""
        while not (self._arrivals.empty() and self._tasks):
            if (job := self._arrivals.get()) is None:
                return False
            try:
                self._advance(job, self._accept(job))
            except Exception as error:
                _fail(job, error)
            del job  # An idle worker is to hold no request.
        return True

    def _advance(self, job: Job, task: Task[None]) -> None:
        """Take a job's task as far as it can go, and drop it once it is over."""
        try:
            wait = None if job.is_abandoned else next(task, None)
        except Exception as error:
            wait = None
            _fail(job, RuntimeError(f"The model failed: {error!r}"))
        if wait:
            self._tasks[job] = task, wait
        else:
            self._tasks.pop(job, None)
            task.close()

    def _accept(self, job: Job) -> Task[None]:
        """Check and encode a job. Its task sends the job its updates, and yields only waits."""
        for message in job.messages:
            if message.image and (fault := image_fault(message.image)):
                raise HalluscopeError(fault)
        monitor = self._monitor_for(job)
        if not job.settings:
            scoring = Scoring(monitor, job.row, NAME)
            job.send(Accepted(len(scoring.requests[0].row.prompt)))
            return self._score(job, scoring)
        loses_actions = monitor.acts and bool(monitor.encoder.tools or job.top_logprobs is not None)
        monitor = monitor.without_actions() if loses_actions else monitor
        asked, settings = self._asked(monitor, job)
        count = min(job.top_logprobs or 0, self.model.config.vocab_size)
        writer = Writer(monitor, self._engine, settings, stops=job.stops)
        options: dict[str, Any] = {"logprobs": job.top_logprobs is not None, "top_logprobs": count}
        task = QuestionTask(writer, self._helpers, job.row, asked, **options)
        delivery = None if monitor.acts else Delivery(task.first, monitor.encoder, job)
        job.send(Accepted(len(asked.prompt)))
        return self._answer(job, task, delivery, loses_actions and bool(monitor.policy.chain))

    def _monitor_for(self, job: Job) -> Monitor:
        """Apply the job's `on_risk` only where it is stricter than the operator's."""
        monitor = self._monitor.with_encoder(self._monitor.encoder.with_options(job.template))
        if not job.guarded:
            return replace(monitor, on_risk="flag", policy=Policy())
        if job.on_risk in (None, "flag"):
            return monitor
        # A stop shows the start of an answer, which a policy that may refuse would hold back.
        may_refuse = self.gate.refuse_above < NEVER and monitor.scorer.reads_answer
        holds_back = (may_refuse or monitor.policy.chain) and monitor.on_risk != "stop"
        return replace(monitor, on_risk="withhold" if holds_back else job.on_risk)

    def _score(self, job: Job, scoring: Scoring) -> Task[None]:
        score = yield from scoring.task(self._engine)
        job.send(ScoreDone(score, scoring.action, self._columns(scoring.features)))

    def _answer(
        self, job: Job, task: QuestionTask, delivery: Delivery | None, warns: bool
    ) -> Task[None]:
        """Run a question's task.

        `delivery` has the thinking, tool calls and log-probabilities of a single request.
        """
        with closing(task.events(delivery.update if delivery else None)) as events:
            for event in events:
                if isinstance(event, Wait):
                    yield event
                elif isinstance(event, Token):
                    job.send(Delta(content=event.text, tokens=(event,)))
                elif isinstance(event, Reply):
                    reply = replace(event, warnings=(*event.warnings, *[NO_ACTIONS] * warns))
                    if reply.thinking and not delivery:
                        job.send(Delta(reasoning=reply.thinking))
                    job.send(self._done(job, reply, task.draft, delivery))
                elif not isinstance(event, Sentence):
                    job.send(event)

    def _done(self, job: Job, reply: Reply, draft: Draft, delivery: Delivery | None) -> Done:
        calls = delivery.calls if delivery else []
        return Done(
            reply,
            draft.row,
            generated_tokens=len(draft.row.token_ids or ()),
            hit_limit=draft.row.finish_reason == "length",
            columns=self._columns(draft.features),
            content=delivery.content.strip() if delivery and calls else reply.response,
            calls=calls[: job.max_calls],
            logprobs=delivery.logprobs if delivery and job.top_logprobs is not None else None,
        )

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

    def _columns(self, features: TapValues) -> dict[str, np.ndarray]:
        """Return pooled features by name. A token-level probe has none."""
        named = self._monitor.scorer.columns.items()
        return {name: features[tap].numpy() for name, tap in named if tap in features}


def _fail(job: Job, error: Exception) -> None:
    if not isinstance(error, HalluscopeError):
        logger.exception("A request failed.")
    job.send(error)
