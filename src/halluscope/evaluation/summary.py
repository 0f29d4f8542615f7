"""A probe's result beside its baselines, in the form that metrics.json stores."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from halluscope.errors import HalluscopeError
from halluscope.evaluation import statistics
from halluscope.evaluation.calibration import calibration_error
from halluscope.evaluation.intervals import Estimate, Resampled, Statistic, bootstrap
from halluscope.evaluation.metrics import Conclusion, Evaluation, Figure
from halluscope.evaluation.verdict import conclude, shortage

NO_VALUE = "(none)"
AT_THRESHOLD = ("accuracy", "recall_hallucinated", "recall_correct")
THRESHOLDS = (0.1, 0.25, 0.5, 0.75, 0.9)


def summarise(
    labels: ArrayLike,
    risks: ArrayLike,
    flagged: ArrayLike,
    groups: ArrayLike,
    baselines: Mapping[str, np.ndarray],
    seed: int = 0,
) -> Evaluation:
    """Return each metric with its interval, the baselines' on the same rows, and the verdict."""
    positive, group_names = np.asarray(labels, dtype=bool), np.asarray(groups)
    scores, flags = np.asarray(risks, dtype=float), np.asarray(flagged, dtype=bool)
    if broken := np.count_nonzero(~np.isfinite(scores)):
        raise HalluscopeError(
            f"The probe's risk is not a number for {broken} of {len(scores)} rows. Check the "
            "features for NaN or infinity, or train again with a lower learning rate."
        )
    wanted = {
        "auroc": statistics.auroc(positive, scores),
        "average_precision": statistics.average_precision(positive, scores),
        "accuracy": statistics.share(flags == positive, among=np.ones_like(positive)),
        "recall_hallucinated": statistics.share(flags, among=positive),
        "recall_correct": statistics.share(~flags, among=~positive),
        "calibration_error": calibration_error(positive, scores),
    }
    probe = bootstrap(wanted, group_names, seed)
    reason = missing_class(positive)
    metrics = {name: resampled.estimate(reason) for name, resampled in probe.items()}

    resampled = _resampled_aurocs(positive, baselines, group_names, seed)
    defined = [name for name, auroc in resampled.items() if not np.isnan(auroc.value)]
    best = max(defined, key=lambda name: resampled[name].value, default=None)
    if best is None:
        advantage = Estimate.undefined(len(positive), "no baseline has an AUROC on these rows")
    else:
        advantage = (probe["auroc"] - resampled[best]).estimate()

    too_few = shortage(positive, group_names)
    conclusion: Conclusion = "too_few"
    conclusion, verdict = (
        (conclusion, too_few) if too_few else conclude(metrics["auroc"], best, advantage)
    )
    return {
        **cast(Evaluation, {name: estimate.to_json() for name, estimate in metrics.items()}),
        "counts": {
            "hallucinated": int(positive.sum()),
            "correct": int((~positive).sum()),
            "groups": probe["auroc"].groups,
        },
        "baselines": _auroc_estimates(positive, baselines, resampled),
        "best_baseline": best,
        "advantage": advantage.to_json(),
        "conclusion": conclusion,
        "verdict": verdict,
    }


def aurocs(
    labels: ArrayLike, scores: Mapping[str, np.ndarray], groups: ArrayLike, seed: int = 0
) -> dict[str, Figure]:
    """Return the AUROC of each named score, with its interval."""
    positive = np.asarray(labels, dtype=bool)
    return _auroc_estimates(positive, scores, _resampled_aurocs(positive, scores, groups, seed))


def operating_points(
    labels: ArrayLike,
    risks: ArrayLike,
    groups: ArrayLike,
    threshold: float,
    seed: int = 0,
    others: Iterable[float] = THRESHOLDS,
) -> list[dict[str, Any]]:
    """Return what flagging above the probe's `threshold`, and above each of the `others`, would
    do.
    """
    positive = np.asarray(labels, dtype=bool)
    shares: dict[tuple[float, str], Statistic] = {}
    points: dict[float, Any] = {cut: {"threshold": cut} for cut in sorted({*others, threshold})}
    for cut in points:
        flags = np.asarray(risks) > cut
        shares |= {
            (cut, "caught"): statistics.share(flags, among=positive),
            (cut, "false_alarms"): statistics.share(flags, among=~positive),
            (cut, "passed"): statistics.share(~flags, among=np.ones_like(positive)),
            (cut, "wrong_if_passed"): statistics.share(positive, among=~flags),
        }
    for (cut, name), share in bootstrap(shares, groups, seed).items():
        points[cut][name] = share.estimate("no such answers").to_json()
    return list(points.values())


def breakdown(
    labels: ArrayLike,
    risks: ArrayLike,
    groups: ArrayLike,
    values: Sequence[str | None],
    seed: int = 0,
) -> dict[str, dict[str, Any]]:
    """Return AUROC and hallucinated share for the rows of each value, the commonest first."""
    positive, scores = np.asarray(labels, dtype=bool), np.asarray(risks)
    group_names = np.asarray(groups)
    return {
        value: {
            **aurocs(positive[rows], {"auroc": scores[rows]}, group_names[rows], seed),
            "hallucinated": float(positive[rows].mean()),
        }
        for value, rows in members_of(values).items()
    }


def members_of(values: Sequence[str | None]) -> dict[str, np.ndarray]:
    """Return the rows of each value, the commonest value first."""
    members: dict[str, list[int]] = {}
    for row, value in enumerate(values):
        members.setdefault(NO_VALUE if value is None else value, []).append(row)
    ranked = sorted(members, key=lambda value: (-len(members[value]), value))
    return {value: np.array(members[value]) for value in ranked}


def _resampled_aurocs(
    labels: np.ndarray, scores: Mapping[str, np.ndarray], groups: ArrayLike, seed: int
) -> dict[str, Resampled]:
    # A score that skips rows is left out, since it would not be judged on the probe's rows.
    complete = {
        name: statistics.auroc(labels, np.asarray(values))
        for name, values in scores.items()
        if not np.isnan(values).any()
    }
    return bootstrap(complete, groups, seed)


def _auroc_estimates(
    labels: np.ndarray, scores: Mapping[str, np.ndarray], resampled: Mapping[str, Resampled]
) -> dict[str, Figure]:
    def estimate(name: str) -> Estimate:
        if name in resampled:
            return resampled[name].estimate(missing_class(labels))
        which = "these" if np.isnan(scores[name]).all() else "some of these"
        return Estimate.undefined(len(labels), f"not available for {which} rows")

    return {name: estimate(name).to_json() for name in scores}


def missing_class(labels: np.ndarray) -> str:
    """Return why a metric is undefined, given that it is."""
    if not len(labels):
        return "no rows"
    return "no correct answers" if labels.all() else "no hallucinated answers"
