"""The actions, each of which makes a new answer from a draft, and a detector's choice of them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isclose
from pathlib import Path
from typing import Any

from halluscope.calls import flag
from halluscope.data.record import Example
from halluscope.engine.steering import NEVER
from halluscope.errors import HalluscopeError
from halluscope.guard.policy import ActionName, Policy, Rule, action_names
from halluscope.guard.voting import best_answer
from halluscope.inference.calling import Failure
from halluscope.inference.events import Cost
from halluscope.inference.retrieval import Retriever, Search
from halluscope.inference.stronger import Respond, Stronger, stronger_model
from halluscope.inference.tasks import Task
from halluscope.inference.transcript import StopStrings
from halluscope.inference.writer import Draft, Writer
from halluscope.models.prompts import unanswered
from halluscope.models.settings import ModelSettings
from halluscope.probes.probe import Probe

logger = logging.getLogger(__name__)

# The setting that gives an action its helper, and what that is.
HELPERS = {
    "retrieve": ("retrieve_from", "retriever"),
    "escalate": ("escalate_to", "stronger model"),
}


@dataclass(frozen=True)
class Helpers:
    """The stronger model and the retriever. A checkpoint never names them, so its user does."""

    stronger: Stronger | None = None
    retriever: Retriever | None = None

    @classmethod
    def of(
        cls,
        escalate_to: str | Path | Respond | None,
        escalate_url: str | None,
        retrieve_from: str | Path | Search | None,
        timeout: float,
        like: ModelSettings,
    ) -> "Helpers":
        return cls(
            stronger_model(escalate_to, escalate_url, timeout, like),
            None if retrieve_from is None else Retriever(retrieve_from, timeout),
        )

    @property
    def actions(self) -> list[ActionName]:
        """The actions whose retriever or stronger model is configured."""
        given: dict[ActionName, object] = {"retrieve": self.retriever, "escalate": self.stronger}
        return [action for action, helper in given.items() if helper]

    def lack(self, action: str) -> str | None:
        """Return why the action cannot be taken, if it cannot."""
        if action in self.actions or action not in HELPERS:
            return None
        setting, helper = HELPERS[action]
        return f"no {helper} was given with {flag(setting)}"


@dataclass(frozen=True)
class Actions:
    """Takes actions for one question. One that can give no answer raises a HalluscopeError."""

    writer: Writer
    helpers: Helpers

    def take(self, rule: Rule, draft: Draft) -> Task[Draft]:
        if reason := self.helpers.lack(rule.action):
            raise Failure(reason)
        return getattr(self, rule.action)(rule, draft)

    def steer(self, rule: Rule, draft: Draft) -> Task[Draft]:
        """Answer again, with the policy's vector."""
        answer = self.writer.answer(draft.row, steering=self.writer.monitor.policy.steering)
        return (yield from self.writer.write(draft.row, [answer]))[0]

    def retry(self, rule: Rule, draft: Draft) -> Task[Draft]:
        """Sample further answers, and keep the best of all by risk and agreement."""
        writer, row, settings = self.writer, draft.row, self.writer.settings
        settings = replace(settings, temperature=max(settings.temperature, rule.temperature))
        asked = writer.monitor.encoder.encode(unanswered(row), settings.max_new_tokens)
        # The samples share their prompt's pass, and an id seeds the sampling.
        asked = asked.sharing_prompt()
        ids = [f"{row.id}#{number}" for number in range(rule.samples)]
        answers = [writer.answer(replace(row, id=n), settings, replace(asked, id=n)) for n in ids]
        candidates = [draft, *(yield from writer.write(row, answers))]
        best = best_answer([each.row for each in candidates], [each.risk for each in candidates])
        return replace(candidates[best], candidates=candidates)

    def rewrite(self, rule: Rule, draft: Draft) -> Task[Draft]:
        """Drop the risky sentences. Where none is left, the draft keeps the highest risk."""
        writer, text = self.writer, draft.row.response or ""
        score, _ = yield from writer.score(draft.row)
        kept, start = "", 0
        risks: list[float] = []
        for sentence in score.sentences or ():
            if sentence.risk <= writer.monitor.threshold:
                kept += text[start : sentence.end]
            elif len(risks := [*risks, sentence.risk]) > rule.max_rewrites:
                break
            start = sentence.end
        row = replace(draft.row, response=kept.strip(), token_ids=None)
        shorter = yield from writer.read(self._with_tokens(row))
        if row.response or not (risks and shorter.reply):
            return shorter
        reply = replace(shorter.reply, risk=max(risks), flagged=True)
        return replace(shorter, risk=reply.risk, reply=reply)

    def retrieve(self, rule: Rule, draft: Draft) -> Task[Draft]:
        """Answer again, with passages from the retriever."""
        writer, retriever = self.writer, self.helpers.retriever
        assert retriever is not None
        writer.spend(Cost(retrievals=1))
        passages = yield from retriever.passages(draft.row.question, rule.passages, writer.in_batch)
        row = replace(draft.row, passages=tuple(dict.fromkeys((*draft.row.passages, *passages))))
        return (yield from writer.write(row, [writer.answer(row)]))[0]

    def escalate(self, rule: Rule, draft: Draft) -> Task[Draft]:
        """Take the stronger model's answer. The probe's own model reads it, for its risk."""
        return (yield from self.writer.read((yield from self.ask_stronger(draft.row))))

    def ask_stronger(self, row: Example) -> Task[Example]:
        """Return the row with the stronger model's answer, in the tokens of the probe's own."""
        writer, stronger = self.writer, self.helpers.stronger
        assert stronger is not None
        writer.spend(Cost(escalations=1))
        response = yield from stronger.respond(row, writer)
        stops = StopStrings(writer.stops)
        text = stops.push(response.text) + stops.held
        is_cut = response.is_cut and not stops.is_reached
        row = replace(unanswered(row), response=text, finish_reason="length" if is_cut else "stop")
        read = writer.monitor.encoder.with_passages(row)
        writer.spend(Cost(stronger_tokens=response.tokens or len(read.tokens)))
        return replace(row, token_ids=read.answer)

    def _with_tokens(self, row: Example) -> Example:
        return replace(row, token_ids=self.writer.monitor.encoder.with_passages(row).answer)


def policy_to_serve(
    probe: Probe,
    threshold: float,
    helpers: Helpers,
    names: str | Sequence[str] | None = None,
    **counts: int | None,
) -> Policy:
    """Return the probe's policy with the named actions or, by default, any that has a helper.

    An action keeps the gate that it was tuned with. `counts` replace the rules' own.
    """
    policy = _acting_above(probe.policy, threshold) if probe.policy else Policy()
    known = {rule.action: rule for rule in (*policy.tried, *policy.chain)}
    chosen: list[Any] = [rule.action for rule in policy.chain]
    if names is None:
        for name in helpers.actions:
            if name not in known:
                chosen.append(name)
            elif name not in chosen:
                logger.warning(
                    "Tuning left %s out of this guard. To take it, name it in `actions`.", name
                )
    else:
        check_actions(chosen := action_names(names), helpers, probe.prompt_only)
        if "steer" in chosen and not policy.vector:
            raise HalluscopeError("This checkpoint has no vector to steer with. Leave it out.")
        policy = _refusing(policy, chosen, threshold) if "refuse" in chosen else policy
    changes: dict[str, Any] = {name: count for name, count in counts.items() if count is not None}
    rules = (replace(known.get(name) or Rule(name), **changes) for name in chosen)
    return policy.with_chain(rule for rule in rules if not rule.by_risk)


def check_actions(names: Sequence[str], helpers: Helpers, is_prompt_only: bool) -> None:
    for name, (setting, _) in HELPERS.items():
        if (name in names) != (name in helpers.actions):
            raise HalluscopeError(
                f"The action {name} and {flag(setting)} go together. Give both or neither."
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
    gate = policy.gate
    # A checkpoint keeps its threshold in float32.
    if (
        policy.tried
        or threshold >= gate.threshold
        or isclose(threshold, gate.threshold, rel_tol=1e-6)
    ):
        return policy
    return policy.with_thresholds(**{"steer" if gate.steers else "refuse": threshold})


def _refusing(policy: Policy, names: Sequence[str], threshold: float) -> Policy:
    """Make the policy refuse: untuned what is flagged, and without `steer` what it would steer."""
    if policy.gate.steers and "steer" not in names:
        return policy.with_thresholds(NEVER, policy.gate.threshold)
    return policy if policy.gate.refuse_above < NEVER else policy.with_thresholds(refuse=threshold)
