"""Choosing a policy's actions and their gates for a budget. No test row is ever seen."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from halluscope.data.record import Example
from halluscope.engine.steering import NEVER, SteeringVector
from halluscope.errors import HalluscopeError
from halluscope.evaluation.paired import total_and_error
from halluscope.guard.benefit import fit_benefit
from halluscope.guard.policy import ActionName, Policy, Rule
from halluscope.guard.vectors import answer_start_states, layers_of
from halluscope.pipeline.guard.trials import Trial, Trials
from halluscope.pipeline.guard.vectors import MIN_ROWS
from halluscope.probes.heads.fallback import CONFIDENCE_GAIN
from halluscope.storage import digest

# In standard errors: for a budget to hold on new rows, and for a gain to be believed.
MARGIN = 1.28
# An action is not worth its cost where it is expected to mend fewer answers than this.
MIN_BENEFIT = 0.005
SCREEN_ROWS = 96


class ActionTuner:
    def __init__(self, trials: Trials):
        self._trials, self._context, dataset = trials, trials.context, trials.dataset
        self._settings = trials.context.settings.actions
        self._fitted, self._val = dataset.among("train", "val"), dataset.among("val")
        # Ranking by a hash makes samples nested, so raising `rows` reuses the work done.
        train = sorted(dataset.among("train"), key=lambda place: digest(dataset.rows[place].id))
        self._train = np.array(train[: self._settings.rows], dtype=int)
        self._before = trials.right(trials.first(self._fitted))
        self._is_val = np.isin(self._fitted, self._val)
        self._benefits: dict[str, np.ndarray] = {}  # held out, for the fitted rows
        self.tried: list[dict[str, Any]] = []
        self.notes: list[str] = []

    def tune(self) -> Policy:
        """Try each action alone, then those that pay as a chain, and then add any refusals."""
        base, names = Policy(), [name for name in self._settings.names if name != "refuse"]
        if "steer" in names:
            base, screened, note = tuned_steering(self._trials, self._train, self._val)
            self.tried += screened
            self.notes.append(note)
        rules = [self._gated(name, base) for name in names if name != "steer" or base.vector]
        if not rules:
            raise HalluscopeError(f"{note} Give more rows, or name another action.")
        gains: dict[tuple[Rule, ...], float] = {(rule,): self._gain([rule], base) for rule in rules}
        paying = [rule for rule in rules if gains[rule,] > 0]
        if len(paying) > 1:
            above = self._threshold(np.max([self._benefits[r.action] for r in paying], axis=0))
            chain = tuple(replace(rule, above=above) for rule in paying)
            gains[chain] = self._gain(chain, base)
        best = max(gains, key=gains.__getitem__) if paying else ()
        policy = replace(base.with_chain(best), tried=tuple(rules))
        return self._with_refusals(policy) if "refuse" in self._settings.names else policy

    def _gated(self, action: ActionName, base: Policy) -> Rule:
        trials, rule = self._trials, self._settings.rule(action)
        places = np.sort([*self._train, *self._val])
        acted = trials.take(rule, base, trials.first(places))
        after = np.full(len(self._fitted), np.nan)
        is_known = [state.is_known for state in acted]
        after[np.searchsorted(self._fitted, places[is_known])] = trials.right(acted)[is_known]
        gains = [
            np.full(values.shape[1], CONFIDENCE_GAIN if name.endswith("_confidence") else 1)
            for name, values in trials.columns.items()
        ]
        inputs, groups = trials.inputs[self._fitted].numpy(), trials.dataset.groups[self._fitted]
        gate, self._benefits[action] = fit_benefit(
            inputs, np.concatenate(gains), self._before, after, groups, self._context.seed
        )
        return replace(rule, gate=gate, above=self._threshold(self._benefits[action]))

    def _threshold(self, benefits: np.ndarray) -> float:
        """Return the lowest that keeps within the budget on a new set as large as validation."""
        share = self._settings.share
        error = np.sqrt(share * (1 - share) * (1 / len(self._val) + 1 / len(benefits)))
        cut = np.quantile(benefits, min(1 - share + MARGIN * error, 1))
        return max(float(cut), MIN_BENEFIT)

    def _gain(self, rules: Sequence[Rule], base: Policy) -> float:
        """Count the right answers gained on validation rows. It is 0 if chance could explain it."""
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

    def _validated(self, rules: Sequence[Rule], base: Policy) -> list[Trial]:
        benefits = {n: values[self._is_val] for n, values in self._benefits.items()}
        return self._trials.under([base.with_chain(rules)], self._val, benefits)[0]

    def _with_refusals(self, policy: Policy) -> Policy:
        """Refuse as much as keeps `keep_with_refusals` of the right answers."""
        keep = self._context.settings.steering.tuning.keep_with_refusals or 1
        states = self._validated(policy.chain, policy)
        right = [
            s for s, is_right in zip(states, self._trials.right(states), strict=True) if is_right
        ]
        allowed = (1 - keep) * len(right) - MARGIN * np.sqrt(keep * (1 - keep) * len(right))
        risks = sorted(
            (state.situation.risk for state in right if state.action != "escalate"), reverse=True
        )
        cut = risks[min(int(allowed), len(risks) - 1)] if risks and allowed >= 0 else NEVER
        return policy.with_thresholds(refuse=float(cut))


def tuned_steering(
    trials: Trials, train: np.ndarray, val: np.ndarray
) -> tuple[Policy, list[dict[str, Any]], str]:
    """Return the vector and alpha that mend most rows of a sample, what was tried, and a note.

    The vector is from a right and a wrong answer to each question, whose difficulty then cancels.
    """
    context, settings = trials.context, trials.context.settings.actions
    pairs = _pairs(trials, train)
    count = f"{len(pairs)} training questions had both a right and a wrong answer"
    if len(pairs) < MIN_ROWS:
        return Policy(), [], f"Steering was not tried: only {count}, and it needs {MIN_ROWS}."
    choices = [layers_of(text, context.llm.depth) for text in settings.layers]
    layers, tokens = sorted(set().union(*choices)), context.settings.generation.max_new_tokens
    right, wrong = (
        answer_start_states(context.llm.extractor(), side, layers, tokens).mean(
            0
        )  # [layers, width]
        for side in zip(*pairs, strict=True)
    )
    vectors = dict(zip(layers, (wrong - right).unbind(), strict=True))
    candidates = [
        Policy.of(
            SteeringVector({k: vectors[k].clone() for k in chosen}),
            alpha / len(chosen),
            source="pairs",
        )
        for chosen, alpha in product(choices, settings.alphas)
    ]
    first = trials.first(np.random.default_rng(context.seed).permutation(val)[:SCREEN_ROWS])
    before, rule, tried = trials.right(first), settings.rule("steer"), []
    for policy in candidates:
        changes = trials.right(trials.take(rule, policy, first)) - before
        counts = {"mended": int((changes > 0).sum()), "broken": int((changes < 0).sum())}
        tried.append({"round": "screen", **policy.describe(), "rows": len(first), **counts})
    # A gate can steer clear of many of the answers that would break.
    best = np.argmax([trial["mended"] - trial["broken"] / 2 for trial in tried])
    return candidates[best], tried, f"{count.capitalize()}."


def _pairs(trials: Trials, places: np.ndarray) -> list[tuple[Example, Example]]:
    """Find right and wrong answers among the samples that `retry` draws."""
    states = trials.take(
        trials.context.settings.actions.rule("retry"), Policy(), trials.first(places)
    )
    labels = iter(trials.labels([replace(s, row=row) for s in states for row in s.candidates]))
    by_outcome = [{next(labels).outcome: row for row in state.candidates} for state in states]
    return [
        (answers["correct"], answers["hallucinated"])
        for answers in by_outcome
        if answers.keys() >= {"correct", "hallucinated"}
    ]
