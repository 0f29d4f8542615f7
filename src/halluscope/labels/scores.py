"""How similarity scores are spread, for choosing thresholds before labelling."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from halluscope.labels.labeller import Label
from halluscope.labels.settings import SimilaritySettings
from halluscope.labels.similarity import BETWEEN, SimilarityLabeller

_PERCENTILES = (5, 10, 25, 50, 75, 90, 95)
_BINS_PER_UNIT = 20


@dataclass(frozen=True)
class ScoreSummary:
    n: int
    """Rows that passed screening. Without any, there is no mean, deviation or percentile."""
    mean: float | None
    deviation: float | None
    percentiles: dict[int, float]
    buckets: dict[str, int]
    """Rows that are "hallucinated", "between thresholds" and "correct", in that order."""
    hallucinated_below: float
    factual_from: float
    histogram_edges: tuple[float, ...]
    histogram_counts: tuple[int, ...]
    screened: dict[str, int]
    """Rows without a score, by reason."""


def summarise_scores(
    labels: Sequence[Label], settings: SimilaritySettings, fit_on: Sequence[bool] | None = None
) -> ScoreSummary:
    """Summarise the scores in the labels of either `measure` or `decide`."""
    labeller = SimilarityLabeller(settings)
    decided = labeller.decide(labels, fit_on)
    scores = [label.score for label in decided if label.score is not None]
    buckets = Counter(label.reason or label.outcome for label in decided if label.score is not None)
    screened = Counter(label.reason or label.outcome for label in decided if label.score is None)
    low, high = labeller.thresholds(labels, fit_on)
    first_bin = np.floor(min([0.0, *scores]) * _BINS_PER_UNIT)
    counts, edges = np.histogram(scores, np.arange(first_bin, _BINS_PER_UNIT + 1) / _BINS_PER_UNIT)
    return ScoreSummary(
        n=len(scores),
        mean=float(np.mean(scores)) if scores else None,
        deviation=float(np.std(scores)) if scores else None,
        percentiles={rank: float(np.percentile(scores, rank)) for rank in _PERCENTILES if scores},
        buckets={name: buckets[name] for name in ("hallucinated", BETWEEN, "correct")},
        hallucinated_below=low,
        factual_from=high,
        histogram_edges=tuple(edges.tolist()),
        histogram_counts=tuple(counts.tolist()),
        screened=dict(screened.most_common()),
    )
