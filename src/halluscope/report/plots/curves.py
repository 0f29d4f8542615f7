"""Plots of held-out labels and risks. Each needs rows of both classes.

A ring marks where `threshold` puts the probe on its curve.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_curve, roc_curve

from halluscope.evaluation.calibration import risk_bins
from halluscope.evaluation.coverage import risk_coverage
from halluscope.report.plots.figures import COLOURS, GREY, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def roc_plot(labels: ArrayLike, risks: ArrayLike, threshold: float | None = None) -> Figure:
    """Plot what each threshold catches and what it costs."""
    wrong, flagged = _classes(labels, risks, threshold)
    figure, axes = _unit_square("ROC curve", len(wrong))
    axes.plot(*roc_curve(labels, risks)[:2], color=COLOURS[0])
    axes.set(xlabel="Share of correct answers flagged", ylabel="Share of wrong answers flagged")
    _ring(axes, flagged[~wrong], flagged[wrong], threshold)
    return figure


def reliability_plot(labels: ArrayLike, risks: ArrayLike) -> Figure:
    """Plot the hallucinated share against mean risk in each bin.

    True probabilities lie on the diagonal.
    """
    positive, values = np.asarray(labels, dtype=bool), np.asarray(risks, dtype=float)
    bins = risk_bins(values)
    figure, axes = _unit_square("Reliability", len(values))
    for index in np.unique(bins):
        members = bins == index
        observed = binomtest(int(positive[members].sum()), int(members.sum()))
        risk = values[members].mean()
        axes.vlines(risk, *observed.proportion_ci(method="wilson"), color=COLOURS[0], alpha=0.6)
        axes.plot(risk, observed.statistic, "o", color=COLOURS[0])
    axes.set(xlabel="Mean risk", ylabel="Share of answers wrong")
    return figure


def precision_recall_plot(
    labels: ArrayLike, risks: ArrayLike, threshold: float | None = None
) -> Figure:
    wrong, flagged = _classes(labels, risks, threshold)
    precision, recall, _ = precision_recall_curve(labels, risks)
    figure, axes = _unit_square("Precision and recall", len(wrong), wrong.mean())
    # The last point is scikit-learn's convention for flagging nothing, and was not measured.
    axes.plot(recall[:-1], precision[:-1], color=COLOURS[0], drawstyle="steps-post")
    axes.set(xlabel="Share of wrong answers flagged", ylabel="Share of flagged answers wrong")
    _ring(axes, flagged[wrong], wrong[flagged], threshold)
    return figure


def risk_coverage_plot(
    labels: ArrayLike, risks: ArrayLike, threshold: float | None = None
) -> Figure:
    """Plot what is left once the riskiest answers are withheld."""
    wrong, flagged = _classes(labels, risks, threshold)
    points = risk_coverage(np.asarray(risks), np.where(wrong, "hallucinated", "correct"))
    figure, axes = _unit_square("Risk and coverage", len(wrong), wrong.mean())
    axes.plot(*([point[key] for point in points] for key in ("coverage", "wrong")), COLOURS[0])
    axes.set(xlabel="Share of answers passed", ylabel="Share of passed answers wrong")
    _ring(axes, ~flagged, wrong[~flagged], threshold)
    return figure


def _classes(
    labels: ArrayLike, risks: ArrayLike, threshold: float | None
) -> tuple[np.ndarray, np.ndarray]:
    flagged = np.asarray(risks) > (1 if threshold is None else threshold)
    return np.asarray(labels, dtype=bool), flagged


def _ring(axes: Axes, across: np.ndarray, up: np.ndarray, threshold: float | None) -> None:
    """Mark a point at the means of two masks."""
    if threshold is not None and len(across) and len(up):
        (ring,) = axes.plot(across.mean(), up.mean(), "o", label=f"threshold {threshold:.3f}")
        ring.set(color=COLOURS[1], fillstyle="none", ms=11, mew=2, clip_on=False)
        axes.legend(frameon=False, fontsize=9, markerscale=0.7, handletextpad=0.2)


def _unit_square(title: str, rows: int, level: float | None = None) -> tuple[Figure, Axes]:
    """Make axes from 0 to 1. The dotted line lies at `level`, or without one on the diagonal."""
    figure, axes = new_figure(3.9, 4.2)
    axes.plot([0, 1], [0, 1] if level is None else [level] * 2, color=GREY, linestyle=":")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.set_title(f"{title} (n = {rows:,})", fontsize=10)
    return figure, axes
