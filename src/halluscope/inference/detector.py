"""A probe attached to its model."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, get_args

import pandas as pd

from halluscope.calls import KEYWORD, public
from halluscope.data.record import Example
from halluscope.data.rows import to_examples
from halluscope.engine.custom import not_on_vllm
from halluscope.engine.engine import LOOKAHEAD, Engine
from halluscope.engine.taps import NO_TOKENS_ON_VLLM
from halluscope.errors import HalluscopeError
from halluscope.features.extractor import Extractor
from halluscope.features.names import custom_poolings, is_per_token, unit_of
from halluscope.features.provenance import Provenance
from halluscope.guard.policy import Policy
from halluscope.inference.actions import Helpers, policy_to_serve
from halluscope.inference.events import Event, Reply, Score, Scores
from halluscope.inference.monitor import Monitor, OnRisk
from halluscope.inference.question import QuestionTask
from halluscope.inference.scope import Scope
from halluscope.inference.scorer import PooledScorer, Scorer, SentenceScorer
from halluscope.inference.scoring import Scoring
from halluscope.inference.tasks import run_tasks
from halluscope.inference.token_scorer import TokenScorer
from halluscope.inference.writer import Writer
from halluscope.models.frozen import FrozenModel
from halluscope.models.identity import identify
from halluscope.models.prompts import PromptEncoder
from halluscope.probes.probe import Probe

logger = logging.getLogger(__name__)

PLACES = {
    **dict.fromkeys(("", "llm."), f"load({KEYWORD})"),
    "examples.": f"read({KEYWORD})",
    "examples.columns.": 'read(columns={"NAME": VALUE})',
    "prompt.": f"LLM({KEYWORD})",
}
Question = str | Mapping[str, Any] | Example

SCORERS: dict[str, Callable[[Probe, FrozenModel, float], Scorer]] = {
    "row": PooledScorer,
    "sentence": SentenceScorer,
    "token": TokenScorer,
}


class Detector:
    """Scores answers, and generates them with a risk for every token. Made by `halluscope.load`."""

    def __init__(
        self,
        probe: Probe,
        model: FrozenModel,
        threshold: float | None = None,
        allow_other_model: bool = False,
        batch_tokens: int = 8192,
        refuse_unreliable: bool = True,
        policy: Policy | None = None,
        helpers: Helpers | None = None,
    ):
        if threshold is not None and not 0 <= threshold <= 1:
            raise HalluscopeError(f"The threshold is a probability from 0 to 1, not {threshold}.")
        if model.vllm and is_per_token(probe.feature):
            raise HalluscopeError(NO_TOKENS_ON_VLLM)
        probe.parts.require([probe.feature])
        if model.vllm and custom_poolings([probe.feature]):
            raise not_on_vllm()
        self.probe = probe
        self.threshold = probe.threshold if threshold is None else threshold
        self._provenance = provenance_of(probe)
        self._provenance.check_model(identify(model), allow_other_model)
        encoder = PromptEncoder(model, self._provenance.prompt)
        self._batch_tokens, self._helpers = batch_tokens, helpers or Helpers()
        self._has_bound = (probe.origin.promise or {}).get("threshold") is not None
        unit = unit_of(probe.feature)
        usual = policy_to_serve(probe, self.threshold, Helpers())
        self._monitor = Monitor(
            encoder,
            SCORERS[unit](probe, model, self.threshold),
            Scope(probe.origin, self._provenance.generation, encoder, unit == "sentence"),
            self.threshold,
            policy := policy or usual,
            # A risk bound counts on every refusal.
            refuse_unreliable or self._has_bound,
            # A probe's bound is on the answers that it does not flag. A guard refuses the others.
            "withhold" if self._has_bound and not probe.policy else None,
        )
        if self._has_bound and not probe.policy and self.threshold != probe.threshold:
            logger.warning("This probe's risk bound was made for its own threshold only.")
        if self._has_bound and (policy.chain or policy.gate != usual.gate):
            logger.warning("This probe's risk bound was made without these actions.")
        for reason in filter(
            None, (helpers and helpers.lack(rule.action) for rule in policy.chain)
        ):
            logger.warning("This guard cannot take all its actions: %s.", reason)

    @cached_property
    def _extractor(self) -> Extractor:
        """Made when first needed, since a vLLM server brings its own engine."""
        engine = Engine.of(self._monitor.model, self._batch_tokens, layers_of(self))
        return Extractor(self._monitor.encoder, engine=engine)

    @public(PLACES)
    def score(self, rows: Iterable[Question]) -> Scores:
        """Score each row's `response` or, for a prompt-only probe, its question.

        Args:
            rows: A DataFrame, a `datasets` object, or a list of dicts or of questions.
        """
        examples = to_examples(rows)
        check_scorable(self.probe, examples)
        scores = {}
        for place, result in score_each(self, examples):
            if isinstance(result, HalluscopeError):
                raise result
            scores[place] = result
        lines_up = isinstance(rows, pd.DataFrame | pd.Series) and len(rows) == len(examples)
        index = rows.index if lines_up else None  # type: ignore[attr-defined]
        return Scores(
            map(scores.__getitem__, range(len(examples))), examples, self.threshold, index
        )

    @public(PLACES)
    def ask(
        self,
        question: Question,
        *,
        on_risk: OnRisk | None = None,
        max_new_tokens: int | None = None,
    ) -> Reply:
        """Answer one question. The arguments are those of `stream`."""
        events = self.stream([question], on_risk=on_risk, max_new_tokens=max_new_tokens)
        return next(event for event in events if isinstance(event, Reply))

    @public(PLACES)
    def stream(
        self,
        questions: Question | Iterable[Question],
        *,
        on_risk: OnRisk | None = None,
        max_new_tokens: int | None = None,
    ) -> Iterator[Event]:
        """Answer one question or a batch, yielding each piece of text as it is generated.

        Args:
            questions: Texts, or input rows with `question` and, say, `context` or `language`.
            on_risk: What a risk over the threshold does. `flag` only says so, `stop` ends the
                answer there, and `withhold` yields no text of an answer that ends up flagged.
                By default it is `flag`, but `withhold` for a probe with a risk bound and after
                an action that failed. Under `flag` a guard still does as its policy says, and
                under `stop` it takes no further action.
            max_new_tokens: Instead of the probe's own limit and its stop at a line or sentence.
        """
        if on_risk not in (None, *get_args(OnRisk)):
            raise HalluscopeError(f"on_risk is flag, stop or withhold, not {on_risk!r}.")
        settings = self._provenance.generation
        if max_new_tokens is not None:
            settings = replace(settings, max_new_tokens=max_new_tokens, until="end")
            if self._has_bound:
                logger.warning("This probe's risk bound was made for its own answer length only.")
        given = to_examples(
            [questions] if isinstance(questions, str | Mapping | Example) else questions
        )
        monitor = replace(self._monitor, on_risk=on_risk or self._monitor.on_risk)
        writer = partial(Writer, monitor, engine_of(self), settings, in_batch=len(given) > 1)
        # Not a generator itself, so that a bad question is refused at the call.
        tasks = [QuestionTask(writer(n), self._helpers, row) for n, row in enumerate(given)]
        return run_tasks(task.events() for task in tasks)


# The server, `attach` and tuning need these, which are no part of a detector's public interface.
def monitor_of(detector: Detector) -> Monitor:
    return detector._monitor


def engine_of(detector: Detector) -> Engine:
    return detector._extractor.engine


def helpers_of(detector: Detector) -> Helpers:
    return detector._helpers


def layers_of(detector: Detector) -> set[int]:
    """Return the layers that its requests read or steer."""
    vector = detector.probe.policy and detector.probe.policy.vector
    read = (layer for tap in detector._monitor.scorer.taps for layer in tap.layers)
    return {*read, *(vector.vectors if vector else ())}


def score_each(
    detector: Detector, rows: Sequence[Example]
) -> Iterator[tuple[int, Score | HalluscopeError]]:
    """Yield places and scores as they end. First come the errors of rows that cannot be read."""
    monitor, places = monitor_of(detector), []
    plans: dict[int, Scoring] = {}
    for place, row in enumerate(rows):
        try:
            plan = Scoring(monitor, row)
        except HalluscopeError as error:
            yield place, error
            continue
        places.append(place)
        # Later rows are encoded again, since all their tokens would take much memory.
        if len(plans) < LOOKAHEAD:
            plans[id(row)] = plan

    def plan_of(row: Example) -> Scoring:
        return plans.pop(id(row), None) or Scoring(monitor, row)

    for number, _, score in detector._extractor.run(map(rows.__getitem__, places), plan_of):
        yield places[number], score


def provenance_of(probe: Probe) -> Provenance:
    if probe.origin.provenance is None:
        raise HalluscopeError(
            "This probe was trained on features computed elsewhere, so it has no model to run. "
            "Give it such features with `halluscope.Probe.load(path).risk(features)`."
        )
    return probe.origin.provenance


def check_scorable(probe: Probe, examples: Sequence[Example]) -> None:
    """Refuse rows that lack what the probe reads."""
    for row in () if probe.prompt_only else examples:
        if row.response is None and row.token_ids is None:
            raise HalluscopeError(
                f"Row {row.id!r} has no `response`, and this probe reads the answer "
                f"({probe.feature}). Add the model's answers, generate one with `ask`, or train a "
                "prompt-only probe."
            )
