import copy

import numpy as np
import pytest
from scipy.special import expit

from halluscope.data.record import Example
from halluscope.evaluation.summary import aurocs, breakdown, operating_points, summarise
from halluscope.migrations.metrics import upgrade_metrics
from halluscope.report.marked import Scored
from halluscope.report.thresholds import Outcomes

POOLINGS = ("answer_mean", "answer_last", "prompt_last", "image_last")


def held_out(count):
    generator = np.random.default_rng(count)
    labels = generator.integers(2, size=count)
    return labels, expit(2 * (2 * labels - 1 + generator.normal(size=count)))


def scored(labels, risks, response="An answer.", validation=None, **more):
    def outcomes(split, labels, risks):
        named = np.where(labels, "hallucinated", "correct")
        return Outcomes(split, np.array(risks), named, np.arange(len(labels)))

    test = outcomes("test", labels, risks)
    more["splits"] = outcomes("validation", *validation) if validation else test, test
    rows = [Example(id=str(n), question=f"Q{n}", response=response) for n in range(len(labels))]
    return Scored(rows, np.array(labels), np.array(risks), **more)


def evaluation(count):
    """One evaluation with every optional key."""
    labels, risks = held_out(count)
    groups, generator = np.arange(count) // 3, np.random.default_rng(0)

    def score(strength):
        return strength * labels + generator.normal(size=count)

    places = {f"{name}@{layer}": (name, layer) for name in POOLINGS for layer in (22, 8, 15)}
    places |= {"vision_mean": ("vision_mean", None), "answer_last@1-30+answer_mean@30": (None,) * 2}
    scores = {name: score((layer or 9) / 12) for name, (_, layer) in places.items()}
    estimates = aurocs(labels, scores, groups)
    baselines = {"min_logprob": score(1), "self_check": score(0.4), "category": score(np.nan)}
    result = summarise(labels, risks, risks >= 0.5, groups, baselines)
    prefix = {key: result[key] for key in ("auroc", "calibration_error")}
    return result | {
        "thresholds": operating_points(labels, risks, groups, 0.5, 0),
        "candidates": {
            name: {
                "auroc": estimates[name],
                "val_auroc": 0.9 - rank / 100,
                "pooling": pooling,
                "layer": layer,
            }
            for rank, (name, (pooling, layer)) in enumerate(places.items())
        },
        "prefixes": dict.fromkeys(("100", "25", "50", "75"), prefix),
        "breakdowns": {"source": breakdown(labels, risks, groups, ["a", "b"] * (count // 2))},
        "costs": {
            "probe": {"seconds_per_row": 0.00004, "tokens_per_row": 0},
            "self_check": {"seconds_per_row": 0.25, "tokens_per_row": 148.2},
        },
        "seeds": {"aurocs": [0.9, 0.92], "mean": 0.91, "deviation": 0.014},
    }


def run_facts():
    return {
        "format_version": 1,
        "model": "someone/tiny-model",
        "feature": "answer_mean@22",
        "threshold": 0.5,
        "rows": {"total": 640, "correct": 300, "hallucinated": 300, "abstained": 40},
        "splits": {"train": 360, "val": 60, "calibration": 60, "test": 120},
        "notes": ["40 abstentions were left out."],
    }


@pytest.fixture(scope="session")
def shared_metrics():
    folds = {"folds": 2, "features": ["answer_mean@22", "answer_last@22"]}
    stored = evaluation(120) | run_facts() | {"cross_validated": evaluation(600) | folds}
    return upgrade_metrics(stored)


@pytest.fixture
def metrics(shared_metrics):
    return copy.deepcopy(shared_metrics)


@pytest.fixture
def rows():
    return held_out(600)


@pytest.fixture
def one_class_metrics():
    """No optional key, and hardly a metric that is defined."""
    return summarise([1] * 6, [0.7] * 6, [True] * 6, [0, 0, 0, 1, 1, 1], {}) | run_facts()


@pytest.fixture
def matrix():
    def cell(row, column):
        value = 0.9 - 0.1 * abs(row - column) - 0.03 * row
        return {"value": value, "low": value - 0.04, "high": value + 0.04, "n": 100 + column}

    names = ["facts", "nq", "wikipedia-en", r"$\costs$ [red]", "helm"]
    auroc = {a: {b: cell(i, j) for j, b in enumerate(names)} for i, a in enumerate(names)}
    auroc["helm"]["nq"] |= {"value": None, "low": None, "high": None, "reason": "no rows"}
    baselines = {name: {"name": "entropy", "auroc": cell(0, 3)} for name in names} | {"nq": None}
    notes = ["Translations share a group."]
    return {"names": names, "auroc": auroc, "baselines": baselines, "notes": notes}
