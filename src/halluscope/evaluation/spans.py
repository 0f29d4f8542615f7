"""Precision, recall and F1 of marked characters, summed over answers as RAGTruth does."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

from halluscope.data.record import Example
from halluscope.evaluation import statistics
from halluscope.evaluation.by_category import average, f1_threshold, resample_within
from halluscope.evaluation.intervals import Resampled, Statistic
from halluscope.evaluation.overlap import character_scores
from halluscope.evaluation.summary import members_of


class Range(Protocol):
    @property
    def start(self) -> int: ...

    @property
    def end(self) -> int: ...


def characters(row: Example, spans: Iterable[Range] | None) -> np.ndarray:
    """Return for each character of the response, whether a span holds it."""
    marked = np.zeros(len(row.response or ""), dtype=bool)
    for span in spans or ():
        marked[span.start : span.end] = True
    return marked


def overlap_marks(fitting: Sequence[Example], rows: Sequence[Example]) -> list[np.ndarray]:
    """Return the characters that overlap flags, at each category's threshold of best F1 on
    `fitting`.
    """
    known = [
        (row.category, character_scores(row), characters(row, row.spans))
        for row in fitting
        if row.spans is not None
    ]

    def threshold(pairs: Sequence[Sequence[np.ndarray]]) -> float | None:
        return f1_threshold(*map(np.concatenate, zip(*pairs, strict=True))) if pairs else None

    thresholds = {}
    for category in {row.category for row in rows}:
        cut = threshold([pair for name, *pair in known if name == category])
        cut = threshold([pair for _, *pair in known]) if cut is None else cut
        thresholds[category] = np.inf if cut is None else cut
    return [character_scores(row) >= thresholds[row.category] for row in rows]


def span_figures(
    true: Sequence[np.ndarray],
    probe: Sequence[np.ndarray],
    baselines: Mapping[str, Sequence[np.ndarray]],
    categories: Sequence[str | None],
    groups: ArrayLike,
    seed: int = 0,
) -> dict[str, Any]:
    """Return what metrics.json stores, from a mask of characters for each row and each marker."""
    everything = [np.ones_like(mask) for mask in true]
    actual = np.array([mask.sum() for mask in true])
    counts = {
        name: np.array([((a & b).sum(), b.sum()) for a, b in zip(true, masks, strict=True)]).T
        for name, masks in [(None, probe), ("everything", everything), *baselines.items()]
    }

    def wanted(rows: np.ndarray) -> dict[tuple[str | None, str], Statistic]:
        by_key = {}
        for name, (hits, marked) in counts.items():
            by_key[name, "precision"] = statistics.ratio(hits[rows], marked[rows])
            by_key[name, "recall"] = statistics.ratio(hits[rows], actual[rows])
            by_key[name, "f1"] = statistics.ratio(2 * hits[rows], marked[rows] + actual[rows])
        return by_key

    def figures(resamples: Mapping[tuple[str | None, str], Resampled]) -> dict[str, Any]:
        written: dict[str | None, dict[str, Any]] = {}
        for (name, metric), resampled in resamples.items():
            reason = "nothing is marked" if metric == "precision" else "no spans are labelled"
            written.setdefault(name, {})[metric] = resampled.estimate(reason).to_json()
        return written.pop(None) | {"baselines": written}

    members, group_names = members_of(categories), np.asarray(groups)
    within = resample_within(wanted, members, group_names, seed)
    averaged = [name for name, rows in members.items() if actual[rows].any()]
    mean = average(within, averaged, members, group_names)
    return {
        "categories": {name: figures(resamples) for name, resamples in within.items()},
        "averaged": averaged,
        "average": figures(mean) if mean else None,
    }


@dataclass(frozen=True, kw_only=True)
class ScoredSpan:
    """Characters of a response, the end excluded, and the risk that they are hallucinated."""

    start: int
    end: int
    risk: float
    passage: int | None = None
    """For a sentence, the index of the passage that it leans on most, if it shares a word."""
    verdict: Literal["contradicted", "unsupported"] | None = None
    """Why a probe with a verifier flags it: the passages say otherwise, or do not say."""
    evidence: str | None = None
    """The part of the passages that decided the verdict, if any bears on it."""


@dataclass(frozen=True)
class Marks:
    """The risks of one answer, of its sentences and of its flagged words."""

    risk: float
    sentences: tuple[ScoredSpan, ...]
    spans: tuple[ScoredSpan, ...] | None
    """None unless the probe is token-level."""
