"""The actions of one detector: which they are, and how each makes a new answer from a draft."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import isclose
from typing import Any

from halluscope.data.record import Example
from halluscope.engine.steering import NEVER, Gate, Steering
from halluscope.errors import HalluscopeError
from halluscope.live.actions.helpers import FLAGS, NOT_GIVEN, Helpers
from halluscope.live.actions.rewriting import Rewriting
from halluscope.live.actions.tasks import Failure, Task, Wait
from halluscope.live.actions.writer import Draft, Writer
from halluscope.live.events import Cost, Sentence, Token
from halluscope.live.monitor import Monitor
from halluscope.live.stops import StopStrings
from halluscope.models.prompts import unanswered
from halluscope.probes.probe import Probe
from halluscope.steering.policy import Policy
from halluscope.steering.rules import REMEDIES, Rule, action_names
from halluscope.steering.voting import best_answer

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Remedies:
    rules: tuple[Rule, ...] = ()
    gate: Gate = field(default_factory=Gate)
    """It steers or refuses what the rules leave."""
    helpers: Helpers = field(default_factory=Helpers)

    @classmethod
    def of(
        cls,
        probe: Probe,
        threshold: float,
        helpers: Helpers,
        names: str | Sequence[str] | None = None,
        **counts: int | None,
    ) -> "Remedies":
        """Those named or, by default, the policy's and any untuned one that has its helper.

        An action keeps the gate that it was tuned with. `counts` replace the rules' own.
        """
        policy = _acting_above(probe.policy, threshold) if probe.policy else Policy()
        known = {rule.action: rule for rule in (*policy.tried, *policy.rules)}
        if names is None:
            names = [rule.action for rule in policy.rules]
            for name in helpers.actions:
                if name not in known:
                    names.append(name)
                elif name not in names:
                    logger.warning(
                        "Tuning left %s out of this guard. To take it, name it in `actions`.", name
                    )
        else:
            names = action_names(names)
            check_actions(names, helpers, probe.prompt_only)
            if "steer" in names and not policy.vector:
                raise HalluscopeError("This checkpoint has no vector to steer with. Leave it out.")
            policy = _refusing(policy, names, threshold) if "refuse" in names else policy
            # A guard of one steering threshold steers in the engine, within the first request.
            names = [name for name in names if name != "steer" or name in known]
        changes: dict[str, Any] = {name: own for name, own in counts.items() if own is not None}
        rules = (known.get(own) or Rule(own) for name in names for own in REMEDIES if own == name)
        return cls(tuple(replace(rule, **changes) for rule in rules), policy, helpers)

    def are_needed(self, monitor: Monitor) -> bool:
        """Otherwise one request is enough. A stop leaves no answer for an action to improve on."""
        refuses_late = monitor.head.reads_answer and self.gate.refuse_above < NEVER
        return bool(self.rules or refuses_late) and monitor.on_risk != "stop"

    @property
    def steering(self) -> Steering | None:
        return Steering(self.gate.vector, self.gate.alpha) if self.gate.vector else None

    def take(self, rule: Rule, writer: Writer, draft: Draft) -> Task[Draft]:
        """It raises a HalluscopeError if it can give no answer. `writer` counts the cost."""
        action = {
            "steer": self._steer,
            "retry": self._retry,
            "rewrite": self._rewrite,
            "retrieve": self._retrieve,
            "escalate": self._escalate,
        }
        return action[rule.action](rule, writer, draft)

    def _steer(self, rule: Rule, writer: Writer, draft: Draft) -> Task[Draft]:
        answer = writer.answer(draft.row, steering=self.steering)
        return (yield from writer.write(draft.row, [answer]))[0]

    def _retry(self, rule: Rule, writer: Writer, draft: Draft) -> Task[Draft]:
        row, settings = draft.row, writer.settings
        settings = replace(settings, temperature=max(settings.temperature, rule.temperature))
        asked = writer.encode(row, is_shared=True)
        # The id seeds the sampling.
        ids = [f"{row.id}#{number}" for number in range(rule.samples)]
        answers = [writer.answer(replace(row, id=n), settings, replace(asked, id=n)) for n in ids]
        candidates = [draft, *(yield from writer.write(row, answers))]
        best = best_answer([own.row for own in candidates], [own.risk for own in candidates])
        return replace(candidates[best], candidates=candidates)

    def _rewrite(self, rule: Rule, writer: Writer, draft: Draft) -> Task[Draft]:
        """Its sentences are held back, since a later action may replace them."""
        task = Rewriting(writer, draft.row, rule, self.steering).run(draft)
        try:
            while True:
                if isinstance(item := next(task), Wait):
                    yield item
        except StopIteration as end:
            return end.value
        finally:
            task.close()

    def _retrieve(self, rule: Rule, writer: Writer, draft: Draft) -> Task[Draft]:
        if not (retriever := self.helpers.retriever):
            raise Failure(NOT_GIVEN["retrieve"])
        writer.spend(Cost(retrievals=1))
        found = yield from retriever.passages(draft.row.question, rule.passages, writer.in_batch)
        row = replace(draft.row, passages=tuple(dict.fromkeys((*draft.row.passages, *found))))
        return (yield from writer.write(row, [writer.answer(row)]))[0]

    def hand_over(self, writer: Writer, row: Example) -> Task[Example]:
        """The row with the stronger model's answer, in the tokens of the probe's own."""
        if not (stronger := self.helpers.stronger):
            raise Failure(NOT_GIVEN["escalate"])
        writer.spend(Cost(escalations=1))
        response = yield from stronger.respond(row, writer)
        stops = StopStrings(writer.stops)
        text = stops.push(response.text) + stops.held
        is_cut = response.is_cut and not stops.is_reached
        row = replace(unanswered(row), response=text, finish_reason="length" if is_cut else "stop")
        read = writer.monitor.encoder.with_passages(row)
        writer.spend(Cost(stronger_tokens=response.tokens or len(read.tokens)))
        return replace(row, token_ids=read.answer)

    def _escalate(self, rule: Rule, writer: Writer, draft: Draft) -> Task[Draft]:
        """The probe's own model reads the answer, which gives the risk after."""
        row = yield from self.hand_over(writer, draft.row)
        ((score, scoring),) = yield from writer.score([replace(row, token_ids=None)])
        text = row.response or ""
        events: list[Token | Sentence] = []
        sentences = score.sentences or ()
        # Each sentence is one piece, with the space before it.
        cuts = pairwise([0, *(own.end for own in sentences[:-1]), len(text)])
        for own, (start, end) in zip(sentences, cuts, strict=False):
            events.append(Token(row=writer.number, text=text[start:end], risk=own.risk))
            events.append(
                Sentence(row=writer.number, text=text[own.start : own.end], risk=own.risk)
            )
        return writer.scored_draft(row, score, scoring, events)


def check_actions(names: Sequence[str], helpers: Helpers, is_prompt_only: bool) -> None:
    for name, flag in FLAGS.items():
        if (name in names) != (name in helpers.actions):
            raise HalluscopeError(
                f"The action {name} and {flag} go together. Give both or neither."
            )
    if "rewrite" in names and is_prompt_only:
        raise HalluscopeError(
            "To rewrite a sentence takes a probe that reads the answer, and this one reads only "
            "the prompt. Use another, such as `general`."
        )


def _acting_above(policy: Policy, threshold: float) -> Policy:
    """Lower the risk from which a guard steers or refuses, so that it acts on all that it flags.

    A guard with actions has a tuned gate for each, which a threshold does not move.
    """
    # A checkpoint keeps its threshold in float32.
    if (
        policy.tried
        or threshold >= policy.threshold
        or isclose(threshold, policy.threshold, rel_tol=1e-6)
    ):
        return policy
    return replace(policy, **{"steer_above" if policy.steers else "refuse_above": threshold})  # type: ignore[arg-type]


def _refusing(policy: Policy, names: Sequence[str], threshold: float) -> Policy:
    """Make the policy refuse: untuned what is flagged, and without `steer` what it would steer."""
    if policy.steers and "steer" not in names:
        return replace(policy, steer_above=NEVER, refuse_above=policy.threshold)
    return policy if policy.refuse_above < NEVER else replace(policy, refuse_above=threshold)
