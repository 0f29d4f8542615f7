"""The callback that tests a policy's actions: accuracy against cost, beside the controls."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import TensorBoardLogger

from halluscope.evaluation.cost import Arm, Paired
from halluscope.evaluation.paired import outcome_counts
from halluscope.live.events import Cost
from halluscope.pipeline.actions.trials import ActionTrials, State
from halluscope.pipeline.dataset import Dataset
from halluscope.pipeline.run import Run
from halluscope.probes.probe import Probe
from halluscope.report.plots.results import cost_plot
from halluscope.steering.policy import Policy
from halluscope.steering.rules import NEED_AN_ANSWER, Rule
from halluscope.steering.voting import majority_answer
from halluscope.storage import read_jsonl, write_jsonl


class ActionEvaluation(Callback):
    """During `test`, takes every action on every row. Each arm is a choice among those answers."""

    result: dict[str, Any]

    def __init__(self, run: Run, dataset: Dataset, guard: Probe, folder: Path, is_own: bool):
        self._run, self._dataset, self._guard = run, dataset, guard
        self._folder, self._is_own = folder, is_own
        self._policy = guard.policy or Policy()
        self._places = np.flatnonzero(dataset.splits == "test")

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.result = self._evaluate(ActionTrials(self._run, self._dataset, self._guard))
        for logger in trainer.loggers:
            logger.log_metrics(dict(self._scalars()), step=0)
            if isinstance(logger, TensorBoardLogger):
                logger.experiment.add_figure("actions/accuracy_cost", cost_plot(self.result))

    def _evaluate(self, trials: ActionTrials) -> dict[str, Any]:
        run, policy, places = self._run, self._policy, self._places
        first = trials.first(places)
        paired = Paired(self._arm(trials, first), self._dataset.groups[places], run.seed)
        benefits = {r.action: r.gate(trials.inputs[places]).numpy() for r in policy.tried if r.gate}
        tried, lines = {}, []
        for rule in (rule for rule in policy.tried if not run.helpers.lack(rule.action)):
            acted = trials.after(rule, policy, first)
            tried[rule.action] = self._alone(trials, paired, rule, acted, benefits[rule.action])
            gated = zip(self._lines(trials, acted), benefits[rule.action].tolist(), strict=True)
            lines += [line | {"action": rule.action, "benefit": own} for line, own in gated]
        final = trials.chained(policy.rules, policy, places, benefits)
        write_jsonl(self._folder / "baseline.jsonl", self._lines(trials, first))
        write_jsonl(self._folder / "guarded.jsonl", self._lines(trials, final))
        write_jsonl(self._folder / "actions.jsonl", lines)
        tuning = json.loads((run.draft / "tuning.json").read_bytes()) if self._is_own else {}
        outcomes = np.array([label.outcome for label in trials.labels(final)])
        return {
            "n": len(places),
            "budget": tuning.get("budget"),
            "price": run.settings.actions.price,
            "never": paired.summary(paired.never),
            "policy": {
                "rules": [rule.describe() for rule in policy.rules],
                "refuse_above": policy.refuse_above,
                **paired.summary(self._arm(trials, final)),
                "paths": dict(Counter(state.action for state in final)),
                "outcomes": outcome_counts(outcomes),
            },
            "tried": tried,
            "notes": tuning.get("notes", []),
        }

    def _alone(
        self,
        trials: ActionTrials,
        paired: Paired,
        rule: Rule,
        acted: Sequence[State],
        benefits: np.ndarray,
    ) -> dict[str, Any]:
        gated = replace(self._arm(trials, acted), acted=np.ones(len(acted)))
        # Without a gate nothing has to be read: neither a first answer nor a stronger model's.
        first_cost = paired.never.cost * (rule.action not in NEED_AN_ANSWER)
        cost = gated.cost - first_cost
        if rule.action == "escalate":
            cost = np.array([self._price(replace(state.cost, tokens=0)) for state in acted])
        failed = np.array([bool(state.failure) for state in acted])
        always = replace(gated, cost=np.where(failed, paired.never.cost, cost))
        # A log-probability needs the first answer, but no probe to read the action's.
        unprobed = replace(gated, cost=np.where(failed, paired.never.cost, first_cost + cost))
        risks, doubts = trials.risks[self._places], self._doubts()
        result = {"rule": rule.describe(), "failed": int(failed.sum())}
        result |= paired.against_controls(
            gated, unprobed, always, benefits, rule.above, risks, doubts
        )
        if rule.action == "retry":
            voted = [
                replace(state, row=state.candidates[majority_answer(state.candidates)])
                if state.candidates
                else state
                for state in acted
            ]
            vote = replace(always, right=trials.right(voted))
            difference = paired.difference(always, vote)
            result["majority_vote"] = paired.summary(vote) | {"retry_minus": difference}
        return result

    def _doubts(self) -> dict[str, np.ndarray]:
        """Minus the first answer's log-probability, in its three usual forms."""
        stored = [
            line["logprobs"] or [0.0] for line in read_jsonl(self._run.draft / "answers.jsonl")
        ]
        forms: dict[str, Any] = {"mean_logprob": np.mean, "min_logprob": min, "sum_logprob": sum}
        return {
            n: -np.array([f(stored[place]) for place in self._places]) for n, f in forms.items()
        }

    def _arm(self, trials: ActionTrials, states: Sequence[State]) -> Arm:
        acted = np.array([state.was_acted_on for state in states], dtype=float)
        return Arm(acted, trials.right(states), np.array([self._price(s.cost) for s in states]))

    def _price(self, cost: Cost) -> float:
        return cost.tokens + self._run.settings.actions.price * cost.stronger_tokens

    def _lines(self, trials: ActionTrials, states: Sequence[State]) -> list[dict[str, Any]]:
        return [
            {
                "id": state.row.id,
                "question": state.row.question,
                "group": self._dataset.groups[state.place],
                "response": state.row.response,
                "outcome": label.outcome,
                "action": state.action,
                "risk": float(trials.risks[state.place]),
                "cost": self._price(state.cost),
            }
            for state, label in zip(states, trials.labels(states), strict=True)
        ]

    def _scalars(self) -> Iterator[tuple[str, float]]:
        arms = {name: self.result[name] for name in ("never", "policy")}
        for action, found in self.result["tried"].items():
            arms |= {f"{action}/{name}": arm for name, arm in found["arms"].items()}
        for name, arm in arms.items():
            yield f"actions/{name}/accuracy", arm["accuracy"]["value"]
            yield from ((f"actions/{name}/{key}", arm[key]) for key in ("share", "cost"))
