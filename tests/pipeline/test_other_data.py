"""A trained probe on rows that it has not seen, and rows that may not be trained on."""

import json

import numpy as np
import pytest

from halluscope.cli.main import main
from tests.runs import arguments, judged_rows, read_lines, refusal, run, write_lines


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_folder):
    folder = tmp_path_factory.mktemp("trained")
    return run(write_lines(folder / "rows.jsonl", judged_rows()), tiny_folder, folder / "run")


def apply(verb, trained, rows, folder):
    rows = [row | {"group": f"new {row['group']}"} for row in rows]
    data, out = write_lines(folder / "new.jsonl", rows), folder / "new"
    options = ["--config", trained, "--data", data, "--out", out]
    assert main([verb, *map(str, options), f"--ckpt_path={trained / 'probe.ckpt'}"]) == 0
    return out


@pytest.mark.parametrize("extra", [{}, {"split": "test"}])
def test_every_row_is_tested_beside_baselines_that_never_saw_it(trained, tmp_path, extra):
    out = apply("test", trained, [row | extra for row in judged_rows(60, seed=1)], tmp_path)
    metrics = json.loads((out / "metrics.json").read_text())
    assert metrics["auroc"]["n"] == metrics["baselines"]["tfidf"]["n"] == 60
    assert metrics["baselines"]["tfidf"]["value"] > 0.9


def test_rows_of_one_class_get_a_recall_and_no_auroc(trained, tmp_path):
    out = apply("test", trained, judged_rows(20)[1::2], tmp_path)
    metrics = json.loads((out / "metrics.json").read_text())
    assert metrics["auroc"]["reason"] == "no correct answers"
    assert metrics["recall_hallucinated"]["value"] is not None


def test_predict_needs_no_labels(trained, tmp_path):
    rows = [row | {"reference": None} for row in judged_rows(3)]
    out = apply("predict", trained, rows, tmp_path)
    expected = [row["risk"] for row in read_lines(trained / "predictions.jsonl")[:3]]
    risks = [row["risk"] for row in read_lines(out / "predictions.jsonl")]
    np.testing.assert_allclose(risks, expected, atol=1e-4)


def test_features_of_another_width_are_refused(judged_file, tiny_folder, tmp_path, capsys):
    for width in (4, 5):
        np.save(tmp_path / f"{width}.npy", np.random.default_rng(0).normal(size=(80, width)))
    out = run(judged_file, tiny_folder, tmp_path / "run", f"--features.file={tmp_path / '4.npy'}")
    command = [
        "test",
        "--config",
        out,
        "--out",
        tmp_path / "new",
        "--ckpt_path",
        out / "probe.ckpt",
    ]
    assert "have 5" in refusal(capsys, [*command, "--features.file", tmp_path / "5.npy"])


def test_mathvista_rows_are_tested_on_top_of_the_test_share(tiny_folder, tmp_path, capsys):
    rows = judged_rows(120)
    rows[80:] = [row | {"tags": {"source": "mathvista"}} for row in rows[80:]]
    out = run(write_lines(tmp_path / "mix.jsonl", rows), tiny_folder, tmp_path / "run")
    metrics = json.loads((out / "metrics.json").read_text())
    assert metrics["splits"]["test"] == 40 + 16
    assert any("40 test rows are for testing only" in note for note in metrics["notes"])
    alone = arguments("run", write_lines(tmp_path / "alone.jsonl", rows[80:]), tiny_folder, out)
    assert "train_on_mathvista" in refusal(capsys, alone)
