"""One question under a policy with actions: a first answer, the actions that are due, the reply."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from halluscope.data.record import Example
from halluscope.engine.engine import Engine
from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.steering import NEVER, Gate
from halluscope.errors import HalluscopeError
from halluscope.live.actions.remedies import Remedies
from halluscope.live.actions.rewriting import Rewriting
from halluscope.live.actions.tasks import Task, running
from halluscope.live.actions.writer import Draft, Writer
from halluscope.live.answer import Answer
from halluscope.live.events import Action, Cost, Forecast, Reply, RiskWarning, Step
from halluscope.live.monitor import Monitor
from halluscope.steering.policy import WITHHELD
from halluscope.steering.rules import NEED_AN_ANSWER, Rule


class Chain:
    """Only the text of the final answer is ever yielded."""

    draft: Draft
    """The latest answer."""

    def __init__(
        self,
        remedies: Remedies,
        monitor: Monitor,
        engine: Engine,
        row: Example,
        settings: GenerationSettings,
        number: int = 0,
        stops: Sequence[str] = (),
        in_batch: bool = False,
    ):
        self._remedies, self._monitor, self._row = remedies, monitor, row
        self._writer = Writer(monitor, engine, settings, number, stops, in_batch)
        self.first = self._writer.answer(row)
        self._is_usual = not any(monitor.scope.of_prompt(row))
        self._steps: list[Step] = []
        self._cost = Cost()
        self._is_shown = False  # whether the draft's text has been yielded already

    def events(self) -> Task[None]:
        began = time.monotonic()
        if self._only_rewrites:
            risk_before = yield from self._rewrite_live()
        else:
            yield from self._write_first()
            risk_before = self.draft.risk
            yield from self._act()
        reply = yield from self._settle()
        failures = (
            RiskWarning(code="action_failed", message=f"Could not {step.action}: {step.failure}.")
            for step in self._steps
            if step.failure
        )
        yield replace(
            reply,
            warnings=(*reply.warnings, *failures),
            risk_before=risk_before,
            steps=tuple(self._steps),
            cost=replace(self._cost + self._writer.take_cost(), seconds=time.monotonic() - began),
        )

    @property
    def _gate(self) -> Gate:
        return self._monitor.gate_for(self._is_usual)

    @property
    def _only_rewrites(self) -> bool:
        """Then nothing can take back a sentence that has passed, so it is shown at once."""
        rules = self._remedies.rules
        is_alone = len(rules) == 1 and self._gate.refuse_above >= NEVER
        return is_alone and rules[0].action == "rewrite" and not rules[0].gate

    def _rewrite_live(self) -> Task[float]:
        (rule,), began, self._is_shown = self._remedies.rules, time.monotonic(), True
        rewriting = Rewriting(self._writer, self._row, rule, self._remedies.steering)
        self.draft = yield from rewriting.run()
        if not rewriting.replaced:
            return self.draft.risk
        yield self._step(rule, max(rewriting.replaced), self.draft.risk, began)
        return max(rewriting.replaced)

    def _write_first(self) -> Task[None]:
        """Where the prompt alone decides, the answer is streamed or not written at all."""
        answer, head = self.first, self._monitor.head
        is_wanted, is_decided = True, head.reads_answer
        with running(self._writer.engine, [answer.request]) as next_output:
            while is_wanted and not answer.reply:
                output = yield from next_output()
                if not is_decided:
                    first = Draft(self._row, output.risk or 0.0, features=output.features)
                    is_decided, (is_wanted, self._is_shown) = True, self._foresee(first)
                events = (event for event in answer.update(output) if not isinstance(event, Reply))
                yield from (e for e in events if self._is_shown or isinstance(e, Forecast))
        self.draft = self._writer.draft(self._row, answer, output)
        self._cost += self._writer.take_cost()

    def _foresee(self, first: Draft) -> tuple[bool, bool]:
        """Whether the first answer is needed, and whether it is sure to be the final one."""
        rules, distance = self._remedies.rules, self._monitor.head.distance(first.features)
        if any(self._is_due(rule, first, first) for rule in rules):
            return any(rule.action in NEED_AN_ANSWER for rule in rules), False
        passes = self._gate.action(first.risk, distance) == "pass"
        return passes, passes

    def _act(self) -> Task[None]:
        """After a failure the next action is taken, whatever its gate says."""
        first = self.draft
        for rule in () if self._is_shown else self._remedies.rules:
            stands_in = bool(self._steps and self._steps[-1].failure)
            if self._action == "escalate" or not (
                stands_in or self._is_due(rule, first, self.draft)
            ):
                continue
            began, before = time.monotonic(), self.draft
            try:
                self.draft = yield from self._remedies.take(rule, self._writer, before)
            except HalluscopeError as error:
                yield self._step(rule, before.risk, None, began, failure=str(error).rstrip("."))
            else:
                found = self.draft.row.passages[len(before.row.passages) :]
                yield self._step(rule, before.risk, self.draft.risk, began, passages=found or None)

    def _is_due(self, rule: Rule, first: Draft, latest: Draft) -> bool:
        """A gate reads the first answer, as it did in training."""
        risks, benefit = [latest.risk], None
        if rule.action == "rewrite" and latest.reply:
            risks += (sentence.risk for sentence in latest.reply.sentences)
        if rule.gate:
            inputs = torch.cat([first.features[tap] for tap in self._monitor.head.taps])
            benefit = rule.gate(inputs).item()
        return rule.is_due(benefit, max(risks) > self._monitor.threshold, latest is not first)

    def _settle(self) -> Task[Reply]:
        """The gate has the last word: it steers an answer that no action changed, or refuses."""
        draft, action = self.draft, self._action
        # The probe has learnt nothing of the stronger model's answers, so a policy trusts those.
        is_trusted = action == "escalate" and self._monitor.on_risk != "withhold"
        if self._monitor.on_risk is None and any(step.failure for step in self._steps):
            self._monitor = self._monitor.withholding()
        verdict = self._gate.action(draft.risk, draft.distance)
        if not draft.reply or (verdict == "steer" and action == "pass"):
            return (yield from self._answer_plainly())
        has_no_sentence = action == "rewrite" and not draft.events
        if has_no_sentence or (verdict == "refuse" and not is_trusted):
            blank: dict[str, Any] = {"tokens": (), "sentences": (), "token_ids": (), "thinking": ""}
            spans = draft.reply.spans and ()
            return replace(draft.reply, response=WITHHELD, action="refuse", spans=spans, **blank)
        yield from () if self._is_shown else draft.events
        return replace(draft.reply, action=action)

    def _answer_plainly(self) -> Task[Reply]:
        """As a detector without actions would."""
        writer = self._writer
        answer = Answer(self._monitor, self._row, writer.settings, writer.number, writer.stops)
        with running(writer.engine, [answer.request]) as next_output:
            while not answer.reply:
                output = yield from next_output()
                yield from (e for e in answer.update(output) if not isinstance(e, Forecast | Reply))
        self.draft = writer.draft(self._row, answer, output)
        return answer.reply

    @property
    def _action(self) -> Action:
        """The last that gave an answer."""
        return next((step.action for step in self._steps[::-1] if not step.failure), "pass")

    def _step(
        self,
        rule: Rule,
        before: float,
        after: float | None,
        began: float,
        failure: str | None = None,
        passages: tuple[str, ...] | None = None,
    ) -> Step:
        step = Step(
            row=self._writer.number,
            action=rule.action,
            risk_before=before,
            risk_after=after,
            cost=replace(self._writer.take_cost(), seconds=time.monotonic() - began),
            failure=failure,
            passages=passages,
        )
        self._steps.append(step)
        self._cost += step.cost
        return step
