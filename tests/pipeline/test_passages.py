"""What a run measures when its rows have passages and categories."""

import json

import pytest

from tests.labels.test_entailment import classifier
from tests.runs import judged_rows, run, write_lines


@pytest.fixture(scope="module")
def finished(tiny_folder, encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("passages")
    rows = [row | {"context": "Paris is a city. It is old."} for row in judged_rows()]
    data = write_lines(folder / "rows.jsonl", rows)
    nli = classifier(folder / "nli", encoder, ["entailment", "neutral", "contradiction"])
    entailment = ["--evaluation.baselines=[entailment]", f"--labels.entailment.model={nli}"]
    return run(data, tiny_folder, folder / "run", "--folds=2", *entailment)


@pytest.fixture(scope="module")
def metrics(finished):
    return json.loads((finished / "metrics.json").read_text())


def test_overlap_is_a_baseline_pooled_and_within_each_category(metrics):
    folded = metrics["cross_validated"]
    within = folded["by_category"]
    assert folded["baselines"]["word_overlap"]["value"] == 1
    assert within["averaged"] == ["a", "b"]
    overlap = within["average"]["baselines"]["word_overlap"]
    assert overlap["auroc"]["value"] == overlap["f1"]["value"] == 1
    assert "category" not in within["average"]["baselines"]
    assert folded["breakdowns"]["category"]["a"]["auroc"] == within["categories"]["a"]["auroc"]
    assert metrics["by_category"]["categories"].keys() == {"a", "b"}


def test_entailment_is_a_baseline_with_its_cost(metrics):
    assert metrics["by_category"]["categories"]["a"]["baselines"]["entailment"]["f1"]["value"] > 0
    assert metrics["costs"]["entailment"]["tokens_per_row"] > len("Parisisacity.Itisold.")


def test_the_report_shows_each_category(finished):
    page = (finished / "report.html").read_text()
    assert all(f"{figure} within each category" in page for figure in ("AUROC", "F1"))
    assert "Within categories: The probe" in page
