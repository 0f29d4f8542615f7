"""The risk-coverage curve: what refusing above each threshold would leave."""

import numpy as np

POINTS = 50


def cuts(risks: np.ndarray, count: int = POINTS) -> list[float]:
    """Return up to `count` rising thresholds, each midway between two risks, where rounding moves
    none.
    """
    levels = np.unique(risks)
    middles = (levels[:-1] + levels[1:]) / 2
    places = np.linspace(0, len(middles) - 1, min(count, len(middles))).round().astype(int)
    return middles[places].tolist()


def risk_coverage(risks: np.ndarray, outcomes: np.ndarray) -> list[dict[str, float]]:
    """Return for each threshold, the share of rows that get an answer, and how many of those are
    wrong.
    """
    points = [
        {"threshold": threshold, **point}
        for threshold in [*cuts(risks), 1.0]
        if (point := coverage(np.where(risks > threshold, "abstained", outcomes)))
    ]
    return points


def coverage(outcomes: np.ndarray) -> dict[str, float] | None:
    """Return the share answered, and the wrong share of that.

    An answer that cannot be judged counts as wrong. None if nothing is answered.
    """
    answered = outcomes != "abstained"
    if not answered.any():
        return None
    return {
        "coverage": float(answered.mean()),
        "wrong": float((outcomes[answered] != "correct").mean()),
    }
