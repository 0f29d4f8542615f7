"""The task of one question: a first answer, the actions that the policy picks, and the reply."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import torch

from halluscope.data.record import Example
from halluscope.engine.request import Output
from halluscope.errors import HalluscopeError
from halluscope.guard.policy import NEED_AN_ANSWER, WITHHELD, Rule, Situation
from halluscope.inference.actions import Actions, Helpers
from halluscope.inference.answer import Answer
from halluscope.inference.events import Forecast, Reply, RiskWarning, Step
from halluscope.inference.tasks import Task, follow
from halluscope.inference.writer import Draft, Writer
from halluscope.models.prompts import Encoded


class QuestionTask:
    """`ask`, `stream` and the server all run this. Only the final answer's text is ever yielded."""

    draft: Draft
    """The latest answer."""

    def __init__(
        self,
        writer: Writer,
        helpers: Helpers,
        row: Example,
        asked: Encoded | None = None,
        **options: Any,
    ):
        """`asked` is the row's prompt, if it is encoded already. `options` are a `Request`'s."""
        self._writer, self._monitor, self._row = writer, writer.monitor, row
        self._actions = Actions(writer, helpers)
        self._acts = self._monitor.acts
        self.first = (
            writer.answer(row, asked=asked) if self._acts else self._gated(asked, **options)
        )
        self._policy = self._monitor.policy_for(not any(self._monitor.scope.of_prompt(row)))
        self._attempts: list[tuple[Rule, bool]] = []
        self._steps: list[Step] = []
        self._benefits: dict[str, float] = {}
        self._is_shown = False  # whether the draft's text has been yielded already

    def events(self, update: Callable[[Output], Iterable[Any]] | None = None) -> Task[None]:
        """Yield the events, and last the reply.

        Where one request gives the answer, `update` may make other events of its outputs.
        """
        if not self._acts:
            yield (yield from self._stream(self.first, update))
            return
        began = time.monotonic()
        yield from self._write_first()
        risk_before, cost = self.draft.risk, self._writer.take_cost()
        while (rule := self._next_rule(self.draft)) and not rule.by_risk:
            yield (yield from self._take(rule))
        reply = yield from self._finish(rule)
        failures = (
            RiskWarning(code="action_failed", message=f"Could not {step.action}: {step.failure}.")
            for step in self._steps
            if step.failure
        )
        cost = sum((step.cost for step in self._steps), cost + self._writer.take_cost())
        yield replace(
            reply,
            warnings=(*reply.warnings, *failures),
            risk_before=risk_before,
            steps=tuple(self._steps),
            cost=replace(cost, seconds=time.monotonic() - began),
        )

    def _gated(self, asked: Encoded | None = None, **options: Any) -> Answer:
        """Ask for an answer that the engine steers or refuses within its request."""
        writer = self._writer
        arguments = writer.settings, writer.number, writer.stops, asked
        return Answer(self._monitor, self._row, *arguments, **options)

    def _stream(
        self, answer: Answer, update: Callable[[Output], Iterable[Any]] | None
    ) -> Task[Any]:
        """Yield an answer's events as they come, and return its reply if it gets one."""

        def events(output: Output) -> Iterable[Any]:
            return (e for e in (update or answer.update)(output) if not isinstance(e, Reply))

        last = yield from answer.task(self._writer.engine, events)
        self.draft = self._writer.draft(self._row, answer, last)
        return answer.reply

    def _write_first(self) -> Task[None]:
        """Write the first answer.

        Where the prompt alone decides, the answer is streamed or not written at all.
        """
        answer, scorer = self.first, self._monitor.scorer
        is_wanted, is_decided = True, scorer.reads_answer

        def update(output: Output) -> Iterable[Any]:
            nonlocal is_wanted, is_decided
            if not is_decided:
                distance, is_decided = scorer.distance(output.features), True
                rule = self._next_rule(
                    Draft(self._row, output.risk or 0, None, output.features, distance)
                )
                improves = any(each.action in NEED_AN_ANSWER for each in self._policy.chain)
                self._is_shown, is_wanted = not rule, not rule or (improves and not rule.by_risk)
            events = (event for event in answer.update(output) if not isinstance(event, Reply))
            return (event for event in events if self._is_shown or isinstance(event, Forecast))

        engine = self._writer.engine
        last = yield from follow(
            engine, answer.request, update, lambda: answer.reply or not is_wanted
        )
        self.draft = self._writer.draft(self._row, answer, last)
        if not answer.reply:
            self.draft = replace(self.draft, distance=scorer.distance(last.features))

    def _next_rule(self, draft: Draft) -> Rule | None:
        if self._is_shown:
            return None
        # A gate reads the first answer, as it did in training.
        for rule in () if self._attempts else self._policy.chain:
            if rule.gate:
                inputs = torch.cat([draft.features[tap] for tap in self._monitor.scorer.taps])
                self._benefits[rule.action] = rule.gate(inputs).item()
        is_empty, attempts = not draft.row.response, tuple(self._attempts)
        now = Situation(
            draft.risk, draft.sentence_risk, draft.distance, is_empty, self._benefits, attempts
        )
        return self._policy.next_rule(now, self._monitor.threshold)

    def _take(self, rule: Rule) -> Task[Step]:
        began, before, failure = time.monotonic(), self.draft, None
        try:
            self.draft = yield from self._actions.take(rule, before)
        except HalluscopeError as error:
            failure = str(error).rstrip(".")
        step = Step(
            row=self._writer.number,
            action=rule.action,
            risk_before=before.risk,
            risk_after=None if failure else self.draft.risk,
            cost=replace(self._writer.take_cost(), seconds=time.monotonic() - began),
            failure=failure,
            passages=self.draft.row.passages[len(before.row.passages) :] or None,
        )
        self._attempts.append((rule, not failure))
        self._steps.append(step)
        return step

    def _finish(self, rule: Rule | None) -> Task[Reply]:
        """Steer, refuse or give the latest answer, as the last rule says."""
        draft, done = self.draft, Situation(0, attempts=tuple(self._attempts))
        if not draft.reply or (rule and rule.action == "steer"):
            if self._policy.fails_closed and done.has_failure:
                self._monitor = self._monitor.withholding()
            answer = self._gated()

            def update(output: Output) -> Iterable[Any]:
                return (e for e in answer.update(output) if not isinstance(e, Forecast))

            return (yield from self._stream(answer, update))
        if rule:
            blank: dict[str, Any] = {"tokens": (), "sentences": (), "token_ids": (), "thinking": ""}
            spans = draft.reply.spans and ()
            return replace(draft.reply, response=WITHHELD, action="refuse", spans=spans, **blank)
        yield from () if self._is_shown else draft.events
        return replace(draft.reply, action=done.action)
