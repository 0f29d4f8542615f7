"""The gate of an action: how much it is expected to raise an answer's chance of being right.

A wrong answer is worth acting on only if the action mends it, and acting can break a right one.
So three logistic heads read the first answer's features, and the benefit is
P(wrong) P(mended | wrong) - P(right) P(broken | right). Where the features say nothing of what the
action does, the last two heads shrink to constants, and the gate ranks rows as a risk would.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor

FOLDS = 5
# The inverse of the L2 penalty, times the width. 0 is a constant.
CAPACITIES = (0.0, 0.1, 0.4, 1.6, 6.4)
MIN_CLASS_ROWS = 5


@dataclass(frozen=True, eq=False)
class Benefit:
    weight: Tensor
    """[width, 3], for wrong, mended and broken."""
    bias: Tensor

    def __call__(self, inputs: Tensor) -> Tensor:
        """Return [rows] from the probe's feature [rows, width], or one value from [width]."""
        return _expected(*(inputs @ self.weight + self.bias).sigmoid().unbind(-1))


def fit_benefit(
    inputs: np.ndarray,
    gains: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    groups: np.ndarray,
    seed: int,
) -> tuple[Benefit, np.ndarray]:
    """Return the gate, and each row's benefit by a gate that was fitted without the row's group.

    `before` and `after` are 1 for a right answer, and `after` is NaN where the action was not
    tried. An input with a higher one of `gains` [width] pays less of the penalty.
    """
    center, deviation = inputs.mean(0), inputs.std(0)
    scale = np.where(deviation > 1e-6, deviation, 1) / gains
    scaled = ((inputs - center) / scale).astype(np.float32)
    names, group_of_row = np.unique(groups, return_inverse=True)
    folds = np.random.default_rng(seed).permutation(len(names))[group_of_row] % FOLDS
    targets = (
        1 - before,
        np.where(before == 0, after, np.nan),
        np.where(before == 1, 1 - after, np.nan),
    )
    weights, biases, held_out = zip(
        *(_head(scaled, target, folds) for target in targets), strict=True
    )
    weight = np.stack(weights, axis=1) / scale[:, None]
    bias = np.array(biases) - center @ weight
    gate = Benefit(torch.tensor(weight).float(), torch.tensor(bias).float())
    return gate, _expected(*map(torch.from_numpy, held_out)).numpy()


def _expected(wrong: Tensor, mended: Tensor, broken: Tensor) -> Tensor:
    return wrong * mended - (1 - wrong) * broken


def _head(
    inputs: np.ndarray, targets: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, float, np.ndarray]:
    """Return weights, bias and held-out probabilities, under the penalty with the least held-out
    loss.
    """
    known, logits = ~np.isnan(targets), np.zeros((len(CAPACITIES), len(targets)))
    for fold in np.unique(folds):
        fitted, held = known & (folds != fold), folds == fold
        for held_out, capacity in zip(logits, CAPACITIES, strict=True):
            weight, bias = _logistic(inputs[fitted], targets[fitted], capacity)
            held_out[held] = inputs[held] @ weight + bias
    best = np.logaddexp(0, logits[:, known] * (1 - 2 * targets[known])).sum(1).argmin()
    return *_logistic(inputs[known], targets[known], CAPACITIES[best]), expit(logits[best])


def _logistic(inputs: np.ndarray, targets: np.ndarray, capacity: float) -> tuple[np.ndarray, float]:
    from sklearn.linear_model import LogisticRegression

    width, positives = inputs.shape[1], targets.sum()
    if not capacity or min(positives, len(targets) - positives) < MIN_CLASS_ROWS:
        return np.zeros(width), float(logit((positives + 0.5) / (len(targets) + 1)))
    fitted = LogisticRegression(C=capacity / width, max_iter=300, tol=1e-3).fit(inputs, targets)
    return fitted.coef_[0], float(fitted.intercept_[0])
