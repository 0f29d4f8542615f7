"""Choosing where a policy steers and refuses. It sees validation rows alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from halluscope.engine.steering import NEVER, SteeringVector
from halluscope.evaluation.coverage import cuts
from halluscope.evaluation.paired import still_wrong, total_and_error
from halluscope.guard.policy import Policy
from halluscope.guard.settings import TuningSettings
from halluscope.guard.vectors import Vectors
from halluscope.labels.labeller import Label

# For each policy, the labels of the given rows under it.
LabelsUnder = Callable[[Sequence[Policy], np.ndarray], list[list[Label]]]

# In standard errors. The best of many settings looks better here than it will later, so it must
# clearly gain, and clearly keep what was asked.
MARGIN = 1.96
# While screening, a correct answer lost weighs as much as this many wrong ones removed.
LOSS_WEIGHT = 2
PUBLISHED_PERCENTILE = 75


@dataclass(frozen=True)
class Tuned:
    policy: Policy
    alone: Policy
    """The best without refusals. It has the best vector even if it steers no row."""
    tried: list[dict[str, Any]]
    notes: list[str]


@dataclass(frozen=True)
class _Effect:
    removed: float
    """Wrong answers, net."""
    removed_error: float
    lost: float
    """Correct answers, net."""
    lost_error: float


class Tuner:
    def __init__(
        self,
        risks: np.ndarray,
        groups: np.ndarray,
        trial: LabelsUnder,
        settings: TuningSettings,
        seed: int,
    ):
        self.risks, self.groups, self.settings, self.seed = risks, groups, settings, seed
        self._trial = trial
        self._rows = np.arange(len(risks))
        (self.baseline,) = self._outcomes([Policy()], self._rows)
        self._correct = np.count_nonzero(self.baseline == "correct")
        self._tried: list[dict[str, Any]] = []

    def tune(self, vectors: Sequence[tuple[str, Vectors]]) -> Tuned:
        settings = self.settings
        first = [
            Policy.of(
                SteeringVector(by_layer, settings.passes[0], settings.whole_prompt),
                curve=settings.curves[0],
                source=source,
            )
            for source, by_layer in vectors
        ]
        candidates = [replace(policy, alpha=alpha) for policy in first for alpha in settings.alphas]
        shares = [settings.keep_with_refusals]
        if not candidates:
            alone = Policy()
        elif settings.method == "published":
            alone = self._as_published(candidates)
        else:
            alone, shares = self._search(candidates), [settings.keep, *shares]
        notes = [note for keep in dict.fromkeys(shares) if (note := self._shortage(keep))]
        return Tuned(self._with_refusals(alone), alone, self._tried, notes)

    def _shortage(self, keep: float | None) -> str | None:
        """Return a note if there are too few correct answers to show that this share is kept."""
        if keep is None or keep == 1:
            return None
        needed = math.ceil(MARGIN**2 * keep / (1 - keep))
        if not 0 < self._correct < needed:
            return None
        return (
            f"It takes {needed} correct answers to show that {keep:.0%} of them are kept, and the "
            f"tuning rows have {self._correct}, so the guard does less than it could. Add rows, or "
            "lower that share in steering.tuning."
        )

    def _search(self, candidates: Sequence[Policy]) -> Policy:
        """Search vectors and alphas on a sample, then the winner's schedules, then thresholds on
        all.
        """
        settings, floor = self.settings, self._floor
        pool = self._rows[(self.risks > floor) & (self.baseline != "abstained")]
        sample = np.random.default_rng(self.seed).permutation(pool)[: settings.screen_rows]
        scores = self._screen([policy.with_thresholds(floor) for policy in candidates], sample)
        best = max(scores, key=scores.__getitem__)
        assert best.vector is not None
        schedules = [
            replace(best, vector=replace(best.vector, passes=passes), curve=curve)
            for passes, curve in product(settings.passes, settings.curves)
        ]
        scores |= self._screen(schedules[1:], sample)
        finalists = sorted(scores, key=scores.__getitem__, reverse=True)[: settings.finalists]
        options = [option for policy in finalists for option in self._thresholds_of(policy)]
        effects = dict(zip(options, map(self._effect, self._outcomes(options)), strict=True))
        for policy in finalists:
            variants = {p: e for p, e in effects.items() if p.with_thresholds(floor) == policy}
            best = self._best(variants, settings.keep) or policy
            self._record("final", best, effects[best], len(self._rows))
        chosen = self._best(effects, settings.keep)
        if chosen and effects[chosen].removed > MARGIN * effects[chosen].removed_error:
            return chosen
        return (chosen or finalists[0]).with_thresholds(NEVER)

    def _as_published(self, candidates: Sequence[Policy]) -> Policy:
        """Return the alpha with the best (100 - hallucination) + coherence, when every row is
        steered.
        """
        sample = np.random.default_rng(self.seed).permutation(self._rows)
        sample = sample[: self.settings.screen_rows]
        always = [replace(policy.with_thresholds(0.0), curve="constant") for policy in candidates]
        scores = [np.mean(list(map(_merit, labels))) for labels in self._trial(always, sample)]
        for policy, score in zip(always, scores, strict=True):
            self._tried.append(
                {"round": "screen", **policy.describe(), "rows": len(sample), "merit": float(score)}
            )
        threshold = float(np.percentile(self.risks, PUBLISHED_PERCENTILE))
        return candidates[int(np.argmax(scores))].with_thresholds(threshold)

    def _with_refusals(self, alone: Policy) -> Policy:
        """Add the threshold of refusals.

        Steering stays below the refusals only where it removes more than they do alone.
        """
        if self.settings.keep_with_refusals is None:
            return alone
        bases = [alone.with_thresholds(NEVER)]
        if alone.gate.steers:
            wider = self._thresholds_of(alone) if alone.curve == "constant" else [alone]
            bases += wider[::-1]
        effects = {
            base.with_thresholds(refuse=cut): self._effect(
                np.where(self.risks > cut, "abstained", outcomes)
            )
            for base, outcomes in zip(bases, self._outcomes(bases), strict=True)
            for cut in (NEVER, *cuts(self.risks, 100))
            if cut > base.gate.steer_above or not base.gate.steers
        }
        return self._best(effects, self.settings.keep_with_refusals) or alone

    @property
    def _floor(self) -> float:
        wanted = np.quantile(self.risks, 1 - self.settings.max_share)
        if self.settings.max_share == 1:
            return 0.0
        return next((cut for cut in cuts(self.risks, len(self.risks)) if cut >= wanted), NEVER)

    def _thresholds_of(self, policy: Policy) -> list[Policy]:
        """Return the policy at each threshold worth trying.

        At a constant strength any threshold reuses the same answers. A curve needs new ones.
        """
        above = cuts(self.risks[self.risks > self._floor], 25)
        more = above if policy.curve == "constant" else above[len(above) // 2 :][:1]
        return [policy.with_thresholds(cut) for cut in (self._floor, *more)]

    def _screen(self, policies: Sequence[Policy], sample: np.ndarray) -> dict[Policy, float]:
        scores = {}
        for policy, outcomes in zip(policies, self._outcomes(policies, sample), strict=True):
            effect = self._effect(outcomes, sample)
            scores[policy] = effect.removed - LOSS_WEIGHT * effect.lost
            self._record("screen", policy, effect, len(sample))
        return scores

    def _best(self, effects: Mapping[Policy, _Effect], keep: float) -> Policy | None:
        """Return the safe policy that removes the most wrong answers.

        Of equals, the one that loses least, and then the first.
        """
        allowed = (1 - keep) * self._correct
        # A policy that lost few rows by luck also shows a small error. So, as in a score test, the
        # error is at least that of a policy which loses all that is allowed.
        least = math.sqrt(keep * allowed)
        safe = [
            p for p, e in effects.items() if e.lost + MARGIN * max(e.lost_error, least) <= allowed
        ]
        return max(safe, key=lambda p: (effects[p].removed, -effects[p].lost), default=None)

    def _outcomes(
        self, policies: Sequence[Policy], rows: np.ndarray | None = None
    ) -> list[np.ndarray]:
        labels = self._trial(policies, self._rows if rows is None else rows)
        return [np.array([label.outcome for label in arm], dtype=object) for arm in labels]

    def _effect(self, outcomes: np.ndarray, rows: np.ndarray | None = None) -> _Effect:
        chosen = self._rows if rows is None else rows
        before, groups = self.baseline[chosen], self.groups[chosen]
        removed = (before == "hallucinated").astype(int) - still_wrong(before, outcomes)
        lost = (before == "correct").astype(int) - (outcomes == "correct")
        return _Effect(*total_and_error(removed, groups), *total_and_error(lost, groups))

    def _record(self, round_name: str, policy: Policy, effect: _Effect, rows: int) -> None:
        changes = {"wrong_removed": int(effect.removed), "correct_lost": int(effect.lost)}
        self._tried.append({"round": round_name, **policy.describe(), "rows": rows, **changes})


def _merit(label: Label) -> float:
    if label.score is not None and label.coherence is not None:
        return 100 - label.score + label.coherence
    return {"correct": 200, "abstained": 200, "hallucinated": 100, "unlabelled": 0}[label.outcome]
