"""Several methods on the same rows: each one's AUROC, and its difference from its best rival."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import comb
from statistics import NormalDist
from typing import Any

import numpy as np

from halluscope.evaluation import statistics
from halluscope.evaluation.intervals import TAIL, Estimate, Resampled, bootstrap
from halluscope.evaluation.summary import missing_class


@dataclass(frozen=True)
class Column:
    """Labelled rows, and each method's scores [seeds, rows]. A score rises with the risk."""

    labels: np.ndarray
    groups: np.ndarray
    scores: Mapping[str, np.ndarray]

    @property
    def complete(self) -> list[str]:
        """The methods that have scored every row, and so can be compared."""
        return [name for name, scores in self.scores.items() if not np.isnan(scores).any()]


def rank_methods(columns: Sequence[Column]) -> list[dict[str, dict[str, Any]]]:
    """Return each method's `auroc` as a mean over seeds, its `rival` and their `difference`.

    The rival is the best other method on these very rows. So the intervals of the differences are
    corrected, by Bonferroni's rule, for every pair of methods in every column.
    """
    pairs = sum(comb(len(column.complete), 2) for column in columns)
    deviations = NormalDist().inv_cdf(1 - TAIL / max(pairs, 1))
    return [_ranked(column, deviations) for column in columns]


def _ranked(column: Column, deviations: float) -> dict[str, dict[str, Any]]:
    labels, rows = column.labels.astype(bool), len(column.labels)
    wanted = {
        (name, seed): statistics.auroc(labels, scores)
        for name in column.complete
        for seed, scores in enumerate(column.scores[name])
    }
    resampled, means = bootstrap(wanted, column.groups), {}
    lacking = Estimate.undefined(rows, "it has no score for some of these rows").to_json()
    cells: dict[str, dict[str, Any]] = {name: {"auroc": lacking} for name in column.scores}
    for name in column.complete:
        seeds = [resampled[name, seed] for seed in range(len(column.scores[name]))]
        values, draws = [seed.value for seed in seeds], np.mean([seed.draws for seed in seeds], 0)
        mean = replace(seeds[0], value=float(np.mean(values)), draws=draws)
        cells[name] = {"auroc": (estimate := mean.estimate(missing_class(labels))).to_json()}
        if estimate.value is not None:
            means[name], cells[name]["seeds"] = mean, values
    for name, mean in means.items():
        if leads := {other: mean - rival for other, rival in means.items() if other != name}:
            rival = min(leads, key=lambda other: leads[other].value)
            difference = _least(leads[rival], list(leads.values()), deviations)
            cells[name] |= {"rival": rival, "difference": difference.to_json()}
    return cells


def _least(least: Resampled, leads: Sequence[Resampled], deviations: float) -> Estimate:
    """Return the least of a method's leads. Where all their intervals hold, so does this one."""
    if (estimate := least.estimate()).low is None:
        return estimate
    # A thousand resamples have no quantile so far out, so their deviation is used.
    values, margins = np.array(
        [(lead.value, deviations * np.nanstd(lead.draws)) for lead in leads]
    ).T
    return replace(estimate, low=float(min(values - margins)), high=float(min(values + margins)))
