"""Figures within each category, and their mean. Pooled ones also measure which category is hard."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import precision_recall_curve

from halluscope.evaluation import statistics
from halluscope.evaluation.intervals import MIN_GROUPS, Key, Resampled, Statistic, bootstrap
from halluscope.evaluation.summary import members_of, missing_class
from halluscope.evaluation.verdict import conclude, shortage

# A category with fewer rows of either class borrows a baseline's sign and threshold from all.
MIN_FITTING_ROWS = 10
NOT_AVAILABLE = "not available for these rows"


class Decisions(NamedTuple):
    """A score and a flag for each row. A flag is 1, 0, or NaN if there was no threshold."""

    scores: np.ndarray
    flags: np.ndarray


def decide(
    scores: np.ndarray,
    labels: ArrayLike,
    categories: Sequence[str | None],
    fitting: np.ndarray,
    *,
    choose_sign: bool = False,
) -> Decisions:
    """Return a baseline's flags, from each category's threshold of best F1 on the mask `fitting`.

    With `choose_sign`, scores are first turned to rise with risk within their category.
    """
    positive, fitting = np.asarray(labels) == 1, fitting & ~np.isnan(scores)
    members = list(members_of(categories).values())
    known = [rows[fitting[rows]] for rows in members]
    is_enough = [
        np.bincount(positive[rows], minlength=2).min() >= MIN_FITTING_ROWS for rows in known
    ]
    scores, flags = np.array(scores, dtype=float), np.full(len(scores), np.nan)
    if choose_sign:
        leanings = [_leaning(positive[rows], scores[rows]) for rows in known]
        for rows, leaning, enough in zip(members, leanings, is_enough, strict=True):
            scores[rows] *= -1 if (leaning if enough else sum(leanings)) < 0 else 1
    shared = f1_threshold(scores[fitting], positive[fitting])
    for rows, is_known, enough in zip(members, known, is_enough, strict=True):
        threshold = f1_threshold(scores[is_known], positive[is_known]) if enough else shared
        flags[rows] = np.nan if threshold is None else scores[rows] >= threshold
    return Decisions(scores, flags)


def f1_threshold(scores: np.ndarray, labels: np.ndarray) -> float | None:
    """Return the score from which flagging gives the best F1, or None without positives."""
    if not labels.any():
        return None
    # Ranks, because scikit-learn refuses the -inf of a token with probability zero.
    levels, ranks = np.unique(scores, return_inverse=True)
    precision, recall, cuts = precision_recall_curve(labels, ranks)
    f1 = precision * recall / np.maximum(precision + recall, np.finfo(float).tiny)
    best = int(cuts[f1[:-1].argmax()])
    return float(levels[best]) if best else -np.inf


def by_category(
    labels: ArrayLike,
    probe: Decisions,
    baselines: Mapping[str, Decisions],
    categories: Sequence[str | None],
    groups: ArrayLike,
    seed: int = 0,
) -> dict[str, Any]:
    """Return AUROC and F1 of the probe and of each baseline, as metrics.json stores them."""
    positive, group_names = np.asarray(labels, dtype=bool), np.asarray(groups)

    def wanted(rows: np.ndarray) -> dict[tuple[str | None, str], Statistic]:
        """Return the statistics by the baseline's name, which is None for the probe, and then by
        metric.
        """
        by_key: dict[tuple[str | None, str], Statistic] = {
            (None, "f1_flagging_everything"): statistics.f1(positive[rows], np.ones(len(rows)))
        }
        for name, (scores, flags) in [(None, probe), *baselines.items()]:
            by_key[name, "auroc"] = statistics.auroc(positive[rows], scores[rows])
            by_key[name, "f1"] = statistics.f1(positive[rows], flags[rows])
            if np.isnan(scores[rows]).any():
                by_key[name, "auroc"] = by_key[name, "f1"] = lambda w: np.full(len(w), np.nan)
        return by_key

    def best_of(resamples: Mapping[tuple[str | None, str], Resampled]) -> str | None:
        defined = [name for name in baselines if not np.isnan(resamples[name, "auroc"].value)]
        return max(defined, key=lambda name: resamples[name, "auroc"].value, default=None)

    def advantage(
        resamples: Mapping[tuple[str | None, str], Resampled], over: str | None
    ) -> Resampled:
        auroc = resamples[None, "auroc"]
        return (
            auroc - resamples[over, "auroc"] if over is not None else replace(auroc, value=np.nan)
        )

    members = members_of(categories)
    within = resample_within(wanted, members, group_names, seed)
    for resamples in within.values():
        resamples[None, "own_advantage"] = advantage(resamples, best_of(resamples))
    averaged = [
        name
        for name, rows in members.items()
        if all(len(set(group_names[rows][positive[rows] == c])) >= MIN_GROUPS for c in (0, 1))
    ]
    mean = average(within, averaged, members, group_names)
    best = best_of(mean) if mean else None

    def figures(resamples: Mapping[tuple[str | None, str], Resampled], rows: np.ndarray) -> dict:
        resamples = {**resamples, (None, "advantage"): advantage(resamples, best)}
        has_both = 0 < positive[rows].sum() < len(rows)
        reason = NOT_AVAILABLE if has_both else missing_class(positive[rows])
        written: dict[str | None, dict[str, Any]] = {}
        for (name, metric), resampled in resamples.items():
            written.setdefault(name, {})[metric] = resampled.estimate(reason).to_json()
        of_probe = written.pop(None)
        return {"hallucinated": float(positive[rows].mean()), **of_probe, "baselines": written}

    result: dict[str, Any] = {
        "categories": {
            name: figures(within[name], rows) | {"own_best_baseline": best_of(within[name])}
            for name, rows in members.items()
        },
        "averaged": averaged,
        "best_baseline": best,
        "average": None,
    }
    if mean:
        rows = np.concatenate([members[name] for name in averaged])
        too_few = shortage(positive[rows], group_names[rows])
        judged = conclude(mean[None, "auroc"].estimate(), best, advantage(mean, best).estimate())
        conclusion, verdict = ("too_few", too_few) if too_few else judged
        result["average"] = figures(mean, rows) | {"conclusion": conclusion, "verdict": verdict}
    return result


def resample_within(
    wanted: Callable[[np.ndarray], Mapping[Key, Statistic]],
    members: Mapping[str, np.ndarray],
    groups: np.ndarray,
    seed: int,
) -> dict[str, dict[Key, Resampled]]:
    """Return the statistics of each category's rows, all on the same resamples: a group may span
    two.
    """
    chosen = {
        (name, key): _Among(rows, statistic)
        for name, rows in members.items()
        for key, statistic in wanted(rows).items()
    }
    sizes = {name: (len(rows), len(set(groups[rows]))) for name, rows in members.items()}
    within: dict[str, dict[Key, Resampled]] = {name: {} for name in members}
    for (name, key), resampled in bootstrap(chosen, groups, seed).items():
        within[name][key] = Resampled(resampled.value, resampled.draws, *sizes[name])
    return within


def average(
    within: Mapping[str, Mapping[Key, Resampled]],
    names: Sequence[str],
    members: Mapping[str, np.ndarray],
    groups: np.ndarray,
) -> dict[Key, Resampled]:
    """Return the plain mean over the named categories.

    A resample leaves out one that lacks a class.
    """
    if not names:
        return {}
    rows = np.concatenate([members[name] for name in names])
    sizes, means = (len(rows), len(set(groups[rows]))), {}
    for key in within[names[0]]:
        parts = [within[name][key] for name in names]
        draws = np.ma.masked_invalid([part.draws for part in parts]).mean(axis=0).filled(np.nan)
        means[key] = Resampled(float(np.mean([part.value for part in parts])), draws, *sizes)
    return means


@dataclass(frozen=True)
class _Among:
    """A statistic of some rows, as a function of every row's weight."""

    rows: np.ndarray
    statistic: Statistic

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        return self.statistic(weights.take(self.rows, axis=1))


def _leaning(labels: np.ndarray, scores: np.ndarray) -> float:
    """Return how far the AUROC lies above chance, times the rows."""
    if labels.all() or not labels.any():
        return 0.0
    auroc = statistics.auroc(labels, scores)(np.ones((1, len(labels))))[0]
    return float(auroc - 0.5) * len(labels)
