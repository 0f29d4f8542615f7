"""The search, on made-up models whose response to steering is known."""

import numpy as np
import pytest
import torch

from halluscope.guard.settings import TuningSettings
from halluscope.guard.tuning import Tuner
from halluscope.labels.labeller import Label

ROWS = 600
RISKS = np.linspace(0.001, 0.999, ROWS)
WRONG = np.random.default_rng(0).random(ROWS) < RISKS
VECTORS = [(name, {2: torch.ones(4) * number}) for number, name in enumerate(("idle", "active"))]


def tune(when_steered, **settings):
    def outcome(policy, row):
        before = "hallucinated" if WRONG[row] else "correct"
        strength = policy.gate.strength(RISKS[row])
        return when_steered(before, strength) if strength and policy.source == "active" else before

    def trial(policies, rows):
        return [[Label(outcome(policy, row)) for row in rows] for policy in policies]

    options = TuningSettings(**{"alphas": (-1, -2, -4), **settings})
    return Tuner(RISKS, np.arange(ROWS), trial, options, seed=0).tune(VECTORS)


def lost_share(threshold):
    return (~WRONG & (threshold < RISKS)).sum() / (~WRONG).sum()


def test_the_vector_and_alpha_that_work_are_found():
    effects = {-1: "hallucinated", -2: "abstained", -4: "unlabelled"}
    tuned = tune(lambda _, strength: effects[strength])
    assert (tuned.alone.source, tuned.alone.alpha, tuned.alone.gate.steers) == ("active", -2, True)
    assert 0.02 < lost_share(tuned.alone.gate.steer_above) < 0.05
    assert 0.10 < lost_share(tuned.policy.gate.threshold) < 0.15


def test_gibberish_is_no_gain_so_the_outcome_is_not_to_steer():
    tuned = tune(lambda *_: "unlabelled")
    assert not tuned.alone.gate.steers
    assert not tuned.policy.gate.steers
    assert tuned.policy.gate.refuse_above < 1


def test_steering_that_spares_correct_answers_is_used_below_the_refusals():
    tuned = tune(lambda before, _: "correct" if before == "correct" else "abstained", max_share=0.9)
    assert tuned.policy.gate.steers
    assert tuned.policy.gate.steer_above == pytest.approx(0.1, abs=0.05)


def test_a_curve_wins_where_full_strength_harms_the_safer_rows():
    def when_steered(before, strength):
        return "abstained" if before == "hallucinated" or strength == -1 else before

    tuned = tune(when_steered, alphas=(-1,), curves=("constant", "linear"), keep_with_refusals=None)
    assert (tuned.policy.curve, tuned.policy.gate.refuse_above) == ("linear", 1)


def test_the_published_method_steers_the_riskiest_quarter_at_the_best_alpha():
    tuned = tune(
        lambda before, strength: "correct" if strength == -2 else before,
        method="published",
        curves=("linear",),
        keep_with_refusals=None,
    )
    assert (tuned.policy.alpha, tuned.policy.curve) == (-2, "linear")
    assert tuned.policy.gate.steer_above == pytest.approx(0.75, abs=0.01)


def refusing(rows, seed):
    """Tunes refusals alone. A correct answer's risk is uniform, so a threshold keeps that share."""
    random = np.random.default_rng(seed)
    wrong = np.arange(rows) % 2 == 1
    risks = random.random(rows) ** np.where(wrong, 0.4, 1)
    labels = [Label("hallucinated" if each else "correct") for each in wrong]

    def trial(policies, among):
        return [[labels[row] for row in among] for _ in policies]

    return Tuner(risks, np.arange(rows), trial, TuningSettings(), seed=0).tune([])


@pytest.mark.parametrize("rows", [16, 50, 100, 400])
def test_the_share_that_was_asked_is_kept_on_new_rows(rows):
    kept = np.array([refusing(rows, seed).policy.gate.refuse_above for seed in range(100)])
    assert (kept < 0.85).mean() <= 0.05
    assert (kept < 1).mean() > 0.8 or rows == 16


def test_too_few_correct_answers_are_named_as_the_cause():
    (note,) = refusing(16, seed=0).notes
    assert "takes 22 correct answers" in note
    assert "have 8" in note
    assert not refusing(50, seed=0).notes
