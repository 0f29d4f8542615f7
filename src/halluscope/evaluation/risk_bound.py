"""A threshold with a risk bound, by Learn-then-Test (Angelopoulos et al. 2021).

Each threshold is a hypothesis: "more than the tolerance of the answers let through are wrong".
They are tested in rising order by the fallback procedure (Wiens 2003), which keeps the chance of
accepting any bad threshold below one minus the confidence.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logsumexp
from scipy.stats import binom

from halluscope.errors import HalluscopeError

# Fixed before any data is seen, and finer near 0 and 1, where calibrated risks crowd.
THRESHOLDS = np.append(expit(np.linspace(-9, 9, 181)), 1.0)
# A sequence of tests starts at each of these multiples of the tolerance. The lowest thresholds
# pass too few rows to prove anything, and a failure there would end a single sequence.
STARTS = (0.5, 1, 2, 4)
# The shares of its capital that a bet against a hypothesis may stake on each group.
STAKES = np.array([0.1, 0.25, 0.5, 0.75, 0.95])
MAX_GROWTH = 1000


@dataclass(frozen=True)
class RiskBoundSettings:
    """A threshold that the calibration split supports."""

    tolerance: float | None = None
    """At most this share of the answers let through may be wrong, such as 0.1."""
    confidence: float = 0.9
    """How sure that must be."""

    def __post_init__(self) -> None:
        for name, value in (("tolerance", self.tolerance), ("confidence", self.confidence)):
            if value is not None and not 0 < value < 1:
                raise HalluscopeError(
                    f"risk_bound.{name} is {value}. Give a share between 0 and 1, such as 0.1 "
                    "for 10%."
                )


class Evidence:
    """What each of THRESHOLDS would let through of some held-out rows.

    Abstentions are not answers, and an answer that could not be judged counts as wrong.
    """

    def __init__(self, risks: ArrayLike, outcomes: ArrayLike, groups: ArrayLike):
        values, labels = np.asarray(risks, dtype=float), np.asarray(outcomes)
        names, group = np.unique(np.asarray(groups), return_inverse=True)
        answered = labels != "abstained"
        # [thresholds, groups]: the answers let through, and the wrong ones among them
        self.through, self.wrong = (
            np.stack([np.bincount(group, rows & (values <= cut), len(names)) for cut in THRESHOLDS])
            for rows in (answered, answered & (labels != "correct"))
        )
        self.rows, self.groups = len(values), len(names)
        self._largest = int(np.bincount(group).max(initial=1))

    def highest(self, tolerance: float, confidence: float, growth: float = 1) -> int | None:
        """Return the place of the highest threshold that `growth` times these rows support."""
        p_values = _p_values(self.through, self.wrong, tolerance, self._largest, growth)
        return _fallback(p_values, tolerance, confidence)


def certify(
    risks: ArrayLike, outcomes: ArrayLike, groups: ArrayLike, tolerance: float, confidence: float
) -> dict[str, Any]:
    """Return the highest threshold that the rows support, or None and what it would take."""
    evidence = Evidence(risks, outcomes, groups)
    highest = partial(evidence.highest, tolerance, confidence)
    result: dict[str, Any] = {
        "tolerance": tolerance,
        "confidence": confidence,
        "rows": evidence.rows,
        "groups": evidence.groups,
        "threshold": None,
    }
    if (chosen := highest(1)) is not None:
        result["threshold"] = float(THRESHOLDS[chosen])
        result["let_through"] = int(evidence.through[chosen].sum())
        result["wrong"] = int(evidence.wrong[chosen].sum())
    else:
        growths = np.geomspace(1.1, MAX_GROWTH, 72).tolist()
        place = bisect_left(growths, True, key=lambda growth: highest(growth) is not None)
        growth = growths[place] if place < len(growths) else None
        result["rows_needed"] = growth and math.ceil(growth * evidence.rows)
        result["groups_needed"] = growth and math.ceil(growth * evidence.groups)
    return result | {"statement": _statement(result)}


def _p_values(
    through: np.ndarray, wrong: np.ndarray, tolerance: float, largest: int, growth: float
) -> np.ndarray:
    if largest == 1:
        counts = np.floor(growth * through.sum(1))
        return binom.cdf(np.ceil(growth * wrong.sum(1)), counts, tolerance)
    # Rows of a group may fail together, so each group is one bet. Under the hypothesis a group's
    # excess has a mean of at least 0, so the capital's is at most 1, and Markov's inequality holds.
    excess = (wrong - tolerance * through) / ((1 - tolerance) * largest)  # at most 1
    log_capital = growth * np.stack([np.log1p(-stake * excess).sum(1) for stake in STAKES])
    return np.exp(np.minimum(0, np.log(len(STAKES)) - logsumexp(log_capital, axis=0)))


def _fallback(p_values: np.ndarray, tolerance: float, confidence: float) -> int | None:
    """Test the thresholds in turn.

    A test that passes hands its level on to the next, and one that fails loses it.
    """
    starts = np.searchsorted(THRESHOLDS, np.minimum(np.multiply(STARTS, tolerance), 1))
    shares = np.bincount(starts, minlength=len(THRESHOLDS)) * (1 - confidence) / len(STARTS)
    level, highest = 0.0, None
    for index, (p_value, share) in enumerate(zip(p_values, shares, strict=True)):
        level += share
        if level and p_value <= level:
            highest = index
        else:
            level = 0.0
    return highest


def _statement(result: dict[str, Any]) -> str:
    tolerance, confidence = (f"{100 * result[name]:g}%" for name in ("tolerance", "confidence"))
    rows = f"{result['rows']:,} calibration rows in {result['groups']:,} groups"
    if result["threshold"] is not None:
        return (
            f"With {confidence} confidence, at most {tolerance} of the answers let through at a "
            f"threshold of {result['threshold']:.3f} are wrong. On {rows}, {result['wrong']:,} of "
            f"{result['let_through']:,} were."
        )
    remedy = (
        f"About {result['rows_needed']:,} such rows in {result['groups_needed']:,} groups would."
        if result["rows_needed"]
        else "More such rows are unlikely to help: raise the tolerance, or improve the probe."
    )
    return (
        f"No bound is stated: the {rows} support no threshold at which at most {tolerance} of the "
        f"answers are wrong, with {confidence} confidence. {remedy}"
    )
