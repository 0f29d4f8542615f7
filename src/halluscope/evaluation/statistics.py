"""Metrics as functions of row weights, so that a thousand resamples need only one sort.

Each equals scikit-learn's metric with `sample_weight`, which the tests check. `labels` is a
boolean array, true where the answer is hallucinated.
"""

import numpy as np

from halluscope.evaluation.intervals import Statistic


def auroc(labels: np.ndarray, scores: np.ndarray) -> Statistic:
    """Return how often a hallucinated row outscores a correct one, a tie counting half."""
    order = np.argsort(scores)
    positives, negatives = order[labels[order]], order[~labels[order]]
    below = np.searchsorted(scores[negatives], scores[positives], side="left")
    not_above = np.searchsorted(scores[negatives], scores[positives], side="right")

    def statistic(weights: np.ndarray) -> np.ndarray:
        positive = weights.take(positives, axis=1)
        totals = _running_totals(weights, negatives)
        outscored = totals.take(below, axis=1) + totals.take(not_above, axis=1)
        pairs = positive.sum(axis=1) * totals[:, -1]
        return np.einsum("ij,ij->i", positive, outscored) / (2 * pairs)

    return statistic


def average_precision(labels: np.ndarray, scores: np.ndarray) -> Statistic:
    """Return the precision of flagging from each hallucinated row's score upwards, averaged."""
    order = np.argsort(-scores)
    positives = order[labels[order]]
    flagged = np.searchsorted(-scores[order], -scores[positives], side="right")
    caught = np.searchsorted(-scores[positives], -scores[positives], side="right")

    def statistic(weights: np.ndarray) -> np.ndarray:
        positive = weights.take(positives, axis=1)
        hits = _running_totals(weights, positives).take(caught, axis=1)
        alarms = _running_totals(weights, order).take(flagged, axis=1)
        precision = hits / np.maximum(alarms, 1)
        return (positive * precision).sum(axis=1) / positive.sum(axis=1)

    return statistic


def share(hits: np.ndarray, among: np.ndarray) -> Statistic:
    """Return the share of the rows in the mask `among` that are also in the mask `hits`."""
    return ratio(hits & among, among)


def f1(labels: np.ndarray, flags: np.ndarray) -> Statistic:
    """Return the F1 statistic. A flag is 1 or 0. One that is NaN leaves the F1 undefined."""
    flags = flags.astype(float)
    return ratio(2 * flags * labels, flags + labels)


def ratio(counts: np.ndarray, totals: np.ndarray) -> Statistic:
    """Return one count over another, each summed over the rows."""
    return lambda weights: (weights @ counts) / (weights @ totals)


def _running_totals(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return running sums of the weights.

    Column k is the weight of the first k of `rows`: (resamples, len(rows) + 1).
    """
    totals = np.zeros((len(weights), len(rows) + 1), dtype=weights.dtype)
    np.cumsum(weights.take(rows, axis=1), axis=1, out=totals[:, 1:])
    return totals
