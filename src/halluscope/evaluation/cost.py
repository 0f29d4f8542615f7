"""Accuracy against cost, for an action that a gate takes on some rows, and for its controls."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from halluscope.evaluation.intervals import Statistic, bootstrap
from halluscope.evaluation.metrics import Figure
from halluscope.evaluation.paired import ratio

CURVE_SHARES = np.linspace(0, 1, 21)


@dataclass(frozen=True)
class Arm:
    """For each row. A random choice has the expected values, which no one draw can flatter."""

    acted: np.ndarray
    right: np.ndarray
    cost: np.ndarray


@dataclass(frozen=True)
class Paired:
    never: Arm
    groups: np.ndarray
    seed: int

    def summary(self, arm: Arm) -> dict[str, Any]:
        accuracy = self._estimate(ratio(arm.right, np.ones(len(arm.right))))
        return self.point(arm) | {"accuracy": accuracy, "gain": self.difference(arm, self.never)}

    def point(self, arm: Arm) -> dict[str, Any]:
        """Return an arm's share, cost and accuracy. The cost is 1 for never acting."""
        return {
            "share": float(arm.acted.mean()),
            "cost": float(arm.cost.sum() / self.never.cost.sum()),
            "accuracy": float(arm.right.mean()),
        }

    def difference(self, arm: Arm, other: Arm) -> Figure:
        return self._estimate(ratio(arm.right - other.right, np.ones(len(arm.right))))

    def against_controls(
        self,
        gated: Arm,
        unprobed: Arm,
        always: Arm,
        benefits: np.ndarray,
        above: float,
        risks: np.ndarray,
        doubts: Mapping[str, np.ndarray],
    ) -> dict[str, Any]:
        """Compare a gate with its controls.

        The three arms act on every row, and differ in cost alone.

        `always` pays for no first answer. `unprobed` does, and `gated` for the probe's reading too.
        The controls act on as many rows as the gate. Of the log-probability scores in `doubts`,
        the one that does best on these very rows is used.
        """
        acted = (benefits > above).astype(float)
        share = acted.mean()
        by_doubt = {
            name: self._mixed(unprobed, _top(scores, share)) for name, scores in doubts.items()
        }
        doubt = max(by_doubt, key=lambda name: by_doubt[name].right.sum())
        gate = self._mixed(gated, acted)
        controls = {
            "always": always,
            "random": self._mixed(always, np.full(len(acted), share)),
            "logprob": by_doubt[doubt],
            "risk": self._mixed(gated, _top(risks, share)),
        }
        curves = {
            "gate": [
                self._mixed(gated, _top(benefits, curve_share)) for curve_share in CURVE_SHARES
            ],
            "random": [
                self._mixed(always, np.full(len(acted), curve_share))
                for curve_share in CURVE_SHARES
            ],
            "logprob": [
                self._mixed(unprobed, _top(doubts[doubt], curve_share))
                for curve_share in CURVE_SHARES
            ],
        }
        part = ratio(gate.right - self.never.right, always.right - self.never.right)
        return {
            "arms": {name: self.summary(arm) for name, arm in ({"gate": gate} | controls).items()},
            "gate_minus": {name: self.difference(gate, arm) for name, arm in controls.items()},
            "share_of_full_gain": self._estimate(part, "always acting gains nothing"),
            "logprob_score": doubt,
            "curves": {name: list(map(self.point, arms)) for name, arms in curves.items()},
        }

    def _mixed(self, acting: Arm, acted: np.ndarray) -> Arm:
        right = acted * acting.right + (1 - acted) * self.never.right
        return Arm(acted, right, acted * acting.cost + (1 - acted) * self.never.cost)

    def _estimate(self, statistic: Statistic, if_undefined: str = "no rows") -> Figure:
        (resampled,) = bootstrap({"": statistic}, self.groups, self.seed).values()
        return resampled.estimate(if_undefined).to_json()


def _top(scores: np.ndarray, share: float) -> np.ndarray:
    """Return 1 for this share of the rows, those with the highest scores."""
    chosen = np.zeros(len(scores))
    chosen[np.argsort(-scores, kind="stable")[: round(share * len(scores))]] = 1
    return chosen
