"""The published estimators, and the comparison of methods."""

import math

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from halluscope.evaluation import uncertainty
from halluscope.evaluation.ranking import Column, rank_methods


def test_a_cluster_needs_entailment_both_ways_and_no_pair_is_read_twice():
    asked = []

    def entailed(pairs):
        asked.extend(pairs)
        return {(a, b) for a, b in pairs if b.lower() in a.lower()}

    samples = [["Lima, Peru", "Lima", "LIMA", "Quito", "Lima"], ["Rome", "Rome"]]
    assert uncertainty.semantic_clusters(samples, entailed) == [[0, 1, 1, 3, 1], [0, 0]]
    assert len(asked) == len(set(asked))
    assert uncertainty.semantic_entropy([0, 0]) == 0
    assert uncertainty.semantic_entropy([0, 0, 2, 3]) == pytest.approx(1.5 * math.log(2))


def test_entropies_are_divided_at_their_gap():
    fitted = np.array([0, 0.1, 0.2, 0.3, 2.0, 2.1])
    assert uncertainty.is_high(np.array([0.3, 0.4, 5]), fitted).tolist() == [False, True, True]
    assert not uncertainty.is_high(fitted, np.zeros(3)).any()


def test_eigenscore_follows_the_papers_matrices():
    states = np.random.default_rng(0).normal(size=(4, 9))
    covariance = states @ (np.eye(9) - 1 / 9) @ states.T + 1e-3 * np.eye(4)
    expected = np.log(np.linalg.eigvalsh(covariance)).mean()
    assert uncertainty.eigenscore(states) == pytest.approx(expected)
    assert uncertainty.eigenscore(states[[0, 0, 0, 0]]) < expected


def test_rauq_takes_each_layers_strongest_head_and_the_least_sure_layer():
    attention = np.array([[[0.1, 0.5], [0.9, 0.2]], [[1, 0], [0, 1]]])
    expected = -(math.log(0.8) + math.log(0.2 * 0.5 + 0.8 * 0.5 * 0.8)) / 2
    assert uncertainty.rauq(np.log([0.8, 0.5]), attention) == pytest.approx(expected)
    assert uncertainty.rauq([-2.0], attention[:1]) == pytest.approx(2)


def column(seed, strengths, rows=120):
    labels, noise = np.arange(rows) % 2, np.random.default_rng(seed).normal
    scores = {name: labels * size + noise(size=(2, rows)) for name, size in strengths.items()}
    return Column(labels, np.arange(rows), scores)


def test_each_method_meets_the_best_other_and_more_columns_widen_the_interval():
    rows = column(0, {"good": 2, "fair": 1, "poor": 0, "broken": np.nan})
    (cells,) = rank_methods([rows])
    means = {
        name: np.mean([roc_auc_score(rows.labels, seed) for seed in rows.scores[name]])
        for name in rows.complete
    }
    assert [cells[name]["rival"] for name in means] == ["fair", "good", "good"]
    assert cells["poor"]["difference"]["value"] == pytest.approx(means["poor"] - means["good"])
    assert cells["broken"]["auroc"]["value"] is None
    among_many = rank_methods([rows] * 5)[0]["good"]["difference"]
    assert 0 < among_many["low"] < cells["good"]["difference"]["low"]


def test_equal_methods_seldom_seem_to_differ():
    tables = (rank_methods([column(n, dict.fromkeys("abcde", 1))])[0] for n in range(40))
    differences = ([cell["difference"] for cell in cells.values()] for cells in tables)
    assert sum(any(not d["low"] < 0 < d["high"] for d in table) for table in differences) <= 4
