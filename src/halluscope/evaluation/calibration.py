"""Turning a probe's logits into probabilities and a threshold, and measuring how true they are."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit

from halluscope.evaluation.intervals import Statistic

BINS = 10
# Per standard deviation of the logits: nearly flat, yet risks stay distinct in float32.
MIN_SLOPE = 0.05


def fit_platt(logits: ArrayLike, labels: ArrayLike) -> tuple[float, float]:
    """Return the slope and intercept that make sigmoid(slope * logit + intercept) a probability.

    The slope is positive even if these rows suggest otherwise, so the ranking never changes.
    """
    values, positive = np.asarray(logits, dtype=float), np.asarray(labels, dtype=bool)
    if not len(values):
        return 1.0, 0.0
    # Platt's targets stop short of 0 and 1, which keeps the fit finite on separable rows.
    positives, negatives = positive.sum(), (~positive).sum()
    targets = np.where(positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    centre, spread = values.mean(), values.std() if np.ptp(values) else 1.0
    design = np.column_stack([(values - centre) / spread, np.ones(len(values))])

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        fitted = design @ parameters
        loss = np.mean(np.logaddexp(0, fitted) - targets * fitted)
        return loss, (expit(fitted) - targets) @ design / len(values)

    bounds = [(MIN_SLOPE, None), (None, None)]
    slope, intercept = minimize(loss_and_gradient, [1.0, 0.0], jac=True, bounds=bounds).x
    return float(slope / spread), float(intercept - slope * centre / spread)


def balanced_threshold(risks: ArrayLike, labels: ArrayLike) -> float:
    """Return the risk above which flagging gives the best mean of the two classes' recalls.

    It lies midway between two risks, so rounding cannot move a row across it. It is 0.5 where
    there is nothing to choose: one class, or one risk.
    """
    positive = np.asarray(labels, dtype=bool)
    levels, level_of_row = np.unique(np.asarray(risks, dtype=float), return_inverse=True)
    if len(levels) < 2 or positive.all() or not positive.any():
        return 0.5
    gain_by_passing = np.where(positive, -1 / positive.sum(), 1 / (~positive).sum())
    last_passed = np.bincount(level_of_row, gain_by_passing).cumsum()[:-1].argmax()
    return float(levels[last_passed : last_passed + 2].mean())


def risk_bins(risks: np.ndarray) -> np.ndarray:
    """Return which of the equal-width bins each risk falls in."""
    return np.clip((risks * BINS).astype(int), 0, BINS - 1)


def calibration_error(labels: np.ndarray, risks: np.ndarray) -> Statistic:
    """Return the gap between mean risk and hallucinated share in each bin, averaged over rows."""
    gaps = np.zeros((len(risks), BINS))
    gaps[np.arange(len(risks)), risk_bins(risks)] = risks - labels
    return lambda weights: np.abs(weights @ gaps).sum(axis=1) / weights.sum(axis=1)
