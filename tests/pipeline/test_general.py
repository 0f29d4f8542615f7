"""The general recipe, from no data to a probe, and from there to the user's own rows."""

import json

import numpy as np
import pytest

import halluscope
from halluscope.cli.main import main
from halluscope.data.general import FIRST_SENTENCE, HARMLESS, SAMPLED, TOPIC, mixture
from halluscope.data.record import Example
from halluscope.features.tokens import NO_LABEL
from halluscope.probes.data.splits import category_folds
from halluscope.probes.data.table import Dataset, FeatureTable
from tests.runs import judged_rows, read_lines, refusal, write_lines


def few_rows(*_):
    """A random model says nothing gradable, so labels are given."""
    for n in range(90):
        kind = ("a", "b", HARMLESS)[n % 3]
        tags = {SAMPLED: "true"} if n >= 45 else {FIRST_SENTENCE: "true"}
        wrong = kind != HARMLESS and n % 2 == 0
        question = f"Who wrote {kind} {n % 45}?"
        yield Example(id=str(n), question=question, hallucinated=wrong, category=kind, tags=tags)


@pytest.fixture(scope="module")
def folder(tiny_folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("general")
    quick = {"trainer.max_epochs": 1, "generation.max_new_tokens": 4}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mixture, "general_mixture", few_rows)
        overrides = quick | {"evaluation.leave_out_categories": True}
        halluscope.run("general", model=tiny_folder, out=out, overrides=overrides)
    return out


def test_some_rows_are_sampled_and_each_kind_with_both_classes_is_left_out(folder):
    answers = [row["token_ids"] for row in read_lines(folder / "answers.jsonl")]
    assert sum(a[:1] != b[:1] for a, b in zip(answers[:45], answers[45:], strict=True)) > 20
    assert halluscope.Probe.load(folder).origin.coverage.temperature == 0.8
    folds = [row.get("fold") for row in read_lines(folder / "predictions.jsonl")]
    assert folds == [0, 1, None] * 30
    within = json.loads((folder / "metrics.json").read_text())["cross_validated"]["by_category"]
    assert {"sum_logprob", "tfidf"} <= within["categories"]["a"]["baselines"].keys()


def test_a_kind_that_is_left_out_takes_the_rows_on_its_topic_and_groups_with_it():
    kinds = ["a"] * 2 + ["b"] * 4 + ["c"] * 6
    tags = [{TOPIC: "a"} if n == 6 else {} for n in range(12)]
    rows = [
        Example(id="", question="", category=k, tags=t) for k, t in zip(kinds, tags, strict=True)
    ]
    groups, targets = np.array([*"0123456089ab"]), np.arange(12) % 2
    splits = np.array(["train", "train", "val", "val"] * 3)
    table = FeatureTable(None, [], (), targets, splits)
    fold = category_folds(Dataset(rows, [], groups, splits, targets, None), table)[0]
    assert fold.rows("test").tolist() == [0, 1]
    assert np.flatnonzero(fold.labels == NO_LABEL).tolist() == [6, 7]


def test_a_refit_on_few_rows_learns_them(folder, tmp_path):
    data = write_lines(tmp_path / "own.jsonl", judged_rows(60))
    assert (
        main(["calibrate", str(folder), f"--data={data}", "--refit", f"--out={tmp_path}/new"]) == 0
    )
    assert json.loads((tmp_path / "new/metrics.json").read_text())["auroc"]["value"] > 0.9


def test_the_head_needs_confidence_among_its_features(judged_file, tiny_folder, tmp_path, capsys):
    command = [
        "run",
        "qa",
        "--data",
        judged_file,
        "--model",
        tiny_folder,
        "--out",
        tmp_path / "run",
    ]
    assert "+answer_confidence" in refusal(capsys, [*command, "--model.head=fallback"])
