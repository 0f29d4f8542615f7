"""95% intervals from resampling whole groups, since rows of one group are not independent."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from halluscope.evaluation.metrics import Figure

RESAMPLES = 1000
MIN_GROUPS = 5
TAIL = 0.025
WEIGHTS_AT_ONCE = 250_000

Statistic = Callable[[np.ndarray], np.ndarray]
"""Row weights (resamples, rows) to values (resamples,), with NaN where it is undefined."""

Key = TypeVar("Key")


@dataclass(frozen=True)
class Estimate:
    """A figure, its 95% interval and its row count. `reason` explains whatever is None."""

    value: float | None
    low: float | None
    high: float | None
    n: int
    reason: str | None = None

    @classmethod
    def undefined(cls, n: int, reason: str) -> "Estimate":
        return cls(None, None, None, n, reason)

    def to_json(self) -> Figure:
        figure = Figure(value=self.value, low=self.low, high=self.high, n=self.n)
        return {**figure, "reason": self.reason} if self.reason else figure


@dataclass(frozen=True)
class Resampled:
    """A statistic on the rows as they are, and on each resample of them."""

    value: float
    draws: np.ndarray
    rows: int
    groups: int

    def __sub__(self, other: "Resampled") -> "Resampled":
        """Return the paired difference. Both must come from the same groups and seed."""
        return replace(self, value=self.value - other.value, draws=self.draws - other.draws)

    def estimate(self, if_undefined: str = "not defined on these rows") -> Estimate:
        if np.isnan(self.value):
            return Estimate.undefined(self.rows, if_undefined)
        if self.groups < MIN_GROUPS:
            reason = f"an interval needs {MIN_GROUPS} groups; found {self.groups}"
        elif np.isnan(self.draws).mean() > TAIL:
            # The undefined resamples could fill a whole tail, so no bound can be vouched for.
            reason = "too few groups hold the rarer class for an interval"
        else:
            low, high = np.nanquantile(self.draws, [TAIL, 1 - TAIL]).tolist()
            # Resampling inflates calibration error, and can lift both bounds above the value.
            return Estimate(self.value, min(low, self.value), max(high, self.value), self.rows)
        return Estimate(self.value, None, None, self.rows, reason)


def bootstrap(
    statistics: Mapping[Key, Statistic], groups: ArrayLike, seed: int = 0
) -> dict[Key, Resampled]:
    """Evaluate every statistic on the same resamples, so that differences are paired."""
    names, group_of_row = np.unique(np.asarray(groups), return_inverse=True)
    rows = len(group_of_row)
    if not rows:
        return dict.fromkeys(statistics, Resampled(np.nan, np.empty(0), 0, 0))

    values = {key: np.empty(1 + RESAMPLES) for key in statistics}
    counts = _group_counts(len(names), seed)
    step = max(1, WEIGHTS_AT_ONCE // rows)
    with np.errstate(invalid="ignore"):
        for start in range(0, 1 + RESAMPLES, step):
            weights = np.stack(list(islice(counts, step))).take(group_of_row, axis=1)
            for key, statistic in statistics.items():
                values[key][start : start + step] = statistic(weights)
    return {
        key: Resampled(float(draws[0]), draws[1:], rows, len(names))
        for key, draws in values.items()
    }


def _group_counts(groups: int, seed: int) -> Iterator[np.ndarray]:
    """Yield how often each group is drawn: once each for the value itself, then the resamples."""
    yield np.ones(groups, dtype=np.int64)
    generator = np.random.default_rng(seed)
    for _ in range(RESAMPLES):
        yield np.bincount(generator.integers(groups, size=groups), minlength=groups)
