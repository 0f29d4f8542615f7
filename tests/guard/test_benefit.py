import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from halluscope.data.record import Example
from halluscope.evaluation.cost import Arm, Paired
from halluscope.guard.benefit import fit_benefit
from halluscope.guard.voting import best_answer, majority_answer


def test_the_gate_prefers_wrong_answers_that_the_action_mends_to_those_that_it_does_not():
    inputs = np.random.default_rng(0).normal(5, 3, size=(600, 6))
    before, after = (inputs[:, 0] > 5).astype(float), (inputs[:, :2] > 5).any(1).astype(float)
    tried = np.where(np.arange(600) < 300, after, np.nan)
    gate, held_out = fit_benefit(inputs, np.ones(6), before, tried, np.arange(600) // 2, seed=0)
    wrong = before == 0
    for benefits in (held_out, gate(torch.tensor(inputs).float()).numpy()):
        assert roc_auc_score(after[wrong], benefits[wrong]) > 0.85
        assert roc_auc_score(after - before, benefits) > 0.95


def test_held_out_benefits_find_nothing_in_noise():
    random = np.random.default_rng(0)
    before, after = random.integers(2, size=(2, 400)).astype(float)
    inputs = random.normal(size=(400, 300))
    _, held_out = fit_benefit(inputs, np.ones(300), before, after, np.arange(400), seed=0)
    assert abs(roc_auc_score(after > before, held_out) - 0.5) < 0.1


def answers(*texts):
    return [Example(id="", question="What is the capital of Peru?", response=t) for t in texts]


def test_a_vote_ignores_wording_and_abstentions_and_a_low_risk_can_outweigh_it():
    rows = answers(*["I don't know."] * 3, "Lima.", "It is Cusco.", "The capital of Peru is Cusco.")
    assert majority_answer(rows) == 4
    assert best_answer(rows, [0, 0, 0, 0.1, 0.8, 0.8]) == 3
    assert best_answer(answers("Lima.", "Cusco."), [0.5, 0.5]) == 0


@pytest.mark.parametrize(
    ("question", "texts"),
    [
        ("Which is larger, Mars or Venus?", ["Mars.", "Venus", "Venus."]),
        ("Is Mars larger than Venus?", ["Mars is larger.", *["Venus is larger than Mars."] * 2]),
        (
            "Which is larger?\n(A) Mars\n(B) Venus",
            ["The answer is A.", "The answer is B.", "Venus"],
        ),
    ],
)
def test_a_vote_tells_apart_the_choices_that_a_question_offers(question, texts):
    assert majority_answer([Example(id="", question=question, response=t) for t in texts]) == 1


def test_controls_act_on_as_many_rows_as_the_gate():
    ones, mended = np.ones(40), np.arange(40) < 10
    paired = Paired(Arm(0 * ones, 0 * ones, ones), np.arange(40), seed=0)
    arms = [Arm(ones, 1.0 * mended, cost * ones) for cost in (7, 5, 4)]
    doubts = {"useless": np.arange(40.0), "half": np.roll(1.0 * mended, 5)}
    found = paired.against_controls(*arms, 1.0 * mended, 0.5, np.arange(40.0), doubts)
    gains = {name: arm["gain"]["value"] for name, arm in found["arms"].items()}
    assert gains == {"gate": 0.25, "always": 0.25, "random": 0.0625, "logprob": 0.125, "risk": 0}
    costs = [found["arms"][name]["cost"] for name in ("gate", "logprob", "random", "always")]
    assert costs == pytest.approx([2.5, 2, 1.75, 4])
    assert (found["share_of_full_gain"]["value"], found["logprob_score"]) == (1, "half")
    assert found["gate_minus"]["random"]["low"] > 0
