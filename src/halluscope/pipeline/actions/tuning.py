"""Choosing a policy's actions and their gates for a budget. No test row is ever seen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from halluscope.engine.steering import NEVER
from halluscope.errors import HalluscopeError
from halluscope.evaluation.paired import total_and_error
from halluscope.pipeline.actions.pairs import tuned_steering
from halluscope.pipeline.actions.trials import ActionTrials, State
from halluscope.probes.fallback import CONFIDENCE_GAIN
from halluscope.steering.benefit import fit_benefit
from halluscope.steering.policy import Policy
from halluscope.steering.rules import Remedy, Rule
from halluscope.storage import digest

# In standard errors: for a budget to hold on new rows, and for a gain to be believed.
MARGIN = 1.28
# An action is not worth its cost where it is expected to mend fewer answers than this.
MIN_BENEFIT = 0.005


class ActionTuner:
    def __init__(self, trials: ActionTrials):
        self._trials, self._run, dataset = trials, trials.run, trials.dataset
        self._settings = trials.run.settings.actions
        self._fitted, self._val = dataset.among("train", "val"), dataset.among("val")
        # Ranking by a hash makes samples nested, so raising `rows` reuses the work done.
        train = sorted(dataset.among("train"), key=lambda place: digest(dataset.rows[place].id))
        self._train = np.array(train[: self._settings.rows], dtype=int)
        self._before = trials.right(trials.first(self._fitted))
        self._is_val = np.isin(self._fitted, self._val)
        self._benefits: dict[Remedy, np.ndarray] = {}  # held out, for the fitted rows
        self.tried: list[dict[str, Any]] = []
        self.notes: list[str] = []

    def tune(self) -> Policy:
        """Each action alone, then those that pay as a chain, then any refusals."""
        base, names = Policy(), self._settings.remedies
        if "steer" in names:
            base, screened, note = tuned_steering(self._trials, self._train, self._val)
            self.tried += screened
            self.notes.append(note)
        rules = [self._gated(name, base) for name in names if name != "steer" or base.vector]
        if not rules:
            raise HalluscopeError(f"{note} Give more rows, or name another action.")
        gains: dict[tuple[Rule, ...], float] = {(own,): self._gain([own], base) for own in rules}
        paying = [rule for rule in rules if gains[rule,] > 0]
        if len(paying) > 1:
            above = self._threshold(np.max([self._benefits[r.action] for r in paying], axis=0))
            chain = tuple(replace(rule, above=above) for rule in paying)
            gains[chain] = self._gain(chain, base)
        best = max(gains, key=gains.__getitem__) if paying else ()
        policy = replace(base, rules=best, tried=tuple(rules))
        return self._with_refusals(policy) if "refuse" in self._settings.names else policy

    def _gated(self, action: Remedy, base: Policy) -> Rule:
        trials, rule = self._trials, self._settings.rule(action)
        places = np.sort([*self._train, *self._val])
        acted = trials.after(rule, base, trials.first(places))
        after = np.full(len(self._fitted), np.nan)
        is_known = [state.is_known for state in acted]
        after[np.searchsorted(self._fitted, places[is_known])] = trials.right(acted)[is_known]
        gains = [
            np.full(values.shape[1], CONFIDENCE_GAIN if name.endswith("_confidence") else 1)
            for name, values in trials.columns.items()
        ]
        inputs, groups = trials.inputs[self._fitted].numpy(), trials.dataset.groups[self._fitted]
        gate, self._benefits[action] = fit_benefit(
            inputs, np.concatenate(gains), self._before, after, groups, self._run.seed
        )
        return replace(rule, gate=gate, above=self._threshold(self._benefits[action]))

    def _threshold(self, benefits: np.ndarray) -> float:
        """The lowest that keeps within the budget on as many new rows as there are to validate."""
        share = self._settings.share
        error = np.sqrt(share * (1 - share) * (1 / len(self._val) + 1 / len(benefits)))
        cut = np.quantile(benefits, min(1 - share + MARGIN * error, 1))
        return max(float(cut), MIN_BENEFIT)

    def _gain(self, rules: Sequence[Rule], base: Policy) -> float:
        """Right answers gained on the validation rows, or 0 where chance could explain them."""
        states = self._validated(rules, base)
        changes = self._trials.right(states) - self._before[self._is_val]
        gained, error = total_and_error(changes, self._trials.dataset.groups[self._val])
        pays = gained > MARGIN * error
        self.tried.append(
            {
                "round": "final",
                "rules": [rule.describe() for rule in rules],
                "rows": len(states),
                "acted": sum(state.was_acted_on for state in states),
                "correct_gained": int(gained),
                "standard_error": error,
                "pays": pays,
            }
        )
        return gained if pays else 0.0

    def _validated(self, rules: Sequence[Rule], base: Policy) -> list[State]:
        benefits = {n: own[self._is_val] for n, own in self._benefits.items()}
        return self._trials.chained(rules, base, self._val, benefits)

    def _with_refusals(self, policy: Policy) -> Policy:
        """As many as keep `keep_with_refusals` of the right answers that the actions leave."""
        keep = self._run.settings.steering.tuning.keep_with_refusals or 1
        states = self._validated(policy.rules, policy)
        right = [
            s for s, is_right in zip(states, self._trials.right(states), strict=True) if is_right
        ]
        allowed = (1 - keep) * len(right) - MARGIN * np.sqrt(keep * (1 - keep) * len(right))
        risks = sorted((state.risk for state in right if state.action != "escalate"), reverse=True)
        cut = risks[min(int(allowed), len(risks) - 1)] if risks and allowed >= 0 else NEVER
        return replace(policy, refuse_above=float(cut))
