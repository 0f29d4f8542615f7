"""Two arms' outcomes on the same rows: what changed, and how sure that is."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import permutation_test

from halluscope.evaluation.intervals import Statistic, bootstrap
from halluscope.labels.labeller import OUTCOMES

PERMUTATIONS = 9999


def still_wrong(baseline: np.ndarray, treated: np.ndarray) -> np.ndarray:
    """Mark the rows that are wrong after the treatment.

    Turning an answer into text that cannot be judged is no gain, so it counts as wrong.
    """
    return (treated == "hallucinated") | ((treated == "unlabelled") & (baseline != "unlabelled"))


def compare_outcomes(
    baseline: ArrayLike, treated: ArrayLike, groups: ArrayLike, seed: int = 0
) -> dict[str, Any]:
    """Return counts, and ratios with intervals that resample whole groups of pairs."""
    before, after = np.asarray(baseline), np.asarray(treated)
    right_before, right_after = before == "correct", after == "correct"
    wrong_before, wrong_after = before == "hallucinated", still_wrong(before, after)
    undefined = {
        "relative_error_reduction": "the baseline has no errors",
        "wrong_reduction": "the baseline has no wrong answers",
        "correct_retained": "the baseline has no correct answers",
        "wrong_reduction_by_chance": "the baseline has no answers",
        "wrong_reduction_over_chance": "the baseline has no wrong answers",
    }
    cut = ratio(_change(wrong_after, wrong_before), wrong_before)
    answered = right_before | wrong_before
    given_up = ratio(_change(right_after | wrong_after, answered), answered)

    def by_chance(weights: np.ndarray) -> np.ndarray:
        """Return the share that chance would cut.

        Withholding a share of the answers at random cuts that share of the wrong ones.
        """
        return given_up(weights).clip(min=0)

    resampled = bootstrap(
        {
            "relative_error_reduction": ratio(_change(right_before, right_after), ~right_before),
            "wrong_reduction": cut,
            "correct_retained": ratio(right_after, right_before),
            "wrong_reduction_by_chance": by_chance,
            "wrong_reduction_over_chance": lambda weights: cut(weights) - by_chance(weights),
        },
        groups,
        seed,
    )
    return {
        "n": len(before),
        "baseline_accuracy": float(right_before.mean()),
        "treated_accuracy": float(right_after.mean()),
        "baseline_outcomes": outcome_counts(before),
        "treated_outcomes": outcome_counts(after),
        **{name: figure.estimate(undefined[name]).to_json() for name, figure in resampled.items()},
        "accuracy_p_value": sign_flip_test(_change(right_before, right_after), groups, seed),
        "wrong_p_value": sign_flip_test(_change(wrong_before, wrong_after), groups, seed),
    }


def advantage(
    baseline: np.ndarray, treated: np.ndarray, control: np.ndarray, groups: ArrayLike, seed: int
) -> dict[str, Any]:
    """Return the treated arm's `wrong_reduction` and `correct_retained`, minus the control's."""
    fewer_wrong = _change(still_wrong(baseline, treated), still_wrong(baseline, control))
    more_right = _change(control == "correct", treated == "correct")
    differences = {
        "wrong_reduction": ratio(fewer_wrong, baseline == "hallucinated"),
        "correct_retained": ratio(more_right, baseline == "correct"),
    }
    resampled = bootstrap(differences, groups, seed)
    return {name: figure.estimate().to_json() for name, figure in resampled.items()}


def outcome_counts(outcomes: np.ndarray) -> dict[str, int]:
    return {outcome: int((outcomes == outcome).sum()) for outcome in OUTCOMES}


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> Statistic:
    def statistic(weights: np.ndarray) -> np.ndarray:
        below = weights @ denominator
        return (weights @ numerator) / np.where(below > 0, below, np.nan)

    return statistic


def group_sums(values: np.ndarray, groups: ArrayLike) -> np.ndarray:
    return np.bincount(np.unique(np.asarray(groups), return_inverse=True)[1], values)


def total_and_error(changes: np.ndarray, groups: ArrayLike) -> tuple[float, float]:
    """Return the sum, and its standard error over independent groups."""
    sums = group_sums(changes, groups)
    return float(sums.sum()), float(sums.std() * np.sqrt(len(sums))) if len(sums) else 0.0


def sign_flip_test(changes: np.ndarray, groups: ArrayLike, seed: int) -> float:
    """Return the p-value of a paired change.

    Two-sided, flipping whole groups. With one row a group it is McNemar's exact test.
    """
    sums = group_sums(changes, groups)
    if np.count_nonzero(sums) < 2:
        return 1.0
    test = permutation_test(
        (sums[sums != 0],),
        lambda flipped, axis: flipped.sum(axis),
        permutation_type="samples",
        vectorized=True,
        n_resamples=PERMUTATIONS,
        batch=250,
        random_state=np.random.default_rng(seed),
    )
    return float(test.pvalue)


def _change(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return after.astype(int) - before
