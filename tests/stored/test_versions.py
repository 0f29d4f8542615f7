"""Files of every released format still open whole. Never regenerate a folder: add another.

A version's folder holds run folders, with the rows and models that they name by relative paths.
`replies/RUN.jsonl` has what `ask` gave when the run was made. The guards' labels were made up for a
random model, so no rule gives them again. To save room, only one run keeps its report.
"""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import h5py
import lightning
import numpy as np
import pytest

import halluscope
from halluscope.features.feedback import FeedbackStore
from tests.released.surface import json_lines, output

HERE = Path(__file__).parent


def each(*patterns):
    """Runs a test for each stored file that matches, from a copy of its version's folder."""
    found = [sorted(HERE.glob(f"v[0-9]*/{pattern}")) for pattern in patterns]
    assert all(found)
    paths = [path.relative_to(HERE) for paths in found for path in paths]
    return pytest.mark.parametrize("path", paths, ids=Path.as_posix, indirect=True)


@pytest.fixture
def path(request, tmp_path, monkeypatch):
    version, *rest = request.param.parts
    monkeypatch.chdir(shutil.copytree(HERE / version, tmp_path / version))
    return Path(*rest)


def column(path, *names):
    return [[row[name] for name in names] for row in json_lines(path)]


def stored_risks(folder):
    return pytest.approx(
        [risk for (risk,) in column(folder / "predictions.jsonl", "risk")], abs=1e-4
    )


def results(folder):
    return (
        column(folder / "answers.jsonl", "id", "response", "token_ids"),
        column(folder / "labels.jsonl", "id", "outcome"),
        column(folder / "predictions.jsonl", "id", "split", "hallucinated"),
        json.loads((folder / "metrics.json").read_bytes())["auroc"],
    )


def pieces(reply, field):
    return [piece[field] for piece in (*reply["tokens"], *reply["sentences"])]


@each("*/*.ckpt")
def test_a_checkpoint_gives_its_risks_from_the_store_and_from_the_model(path):
    probe, folder = halluscope.Probe.load(path), path.parent
    with h5py.File(folder / "features.h5") as store:
        features = {name: np.array(values) for name, values in store["features"].items()}
    assert probe.risk(features).tolist() == stored_risks(folder)
    lines = json_lines(output("score", path, "--data", folder / "answers.jsonl"))
    assert [line["risk"] for line in lines] == stored_risks(folder)


@each("*/candidates.ckpt")
def test_the_model_still_gives_every_candidate_its_stored_feature(path):
    probe, rows = halluscope.Probe.load(path), json_lines(path.parent / "answers.jsonl")[:8]
    rows = [row | ({"image": path.parent / row["image"]} if "image" in row else {}) for row in rows]
    with h5py.File(path.parent / "features.h5") as store:
        features = {name: values[:8] for name, values in store["features"].items()}
    for feature in probe.features:
        risks = [score.risk for score in halluscope.load(probe, feature=feature).score(rows)]
        assert risks == pytest.approx(probe.select(feature).risk(features), abs=1e-4), feature


@each("replies/*.jsonl")
def test_ask_gives_the_same_tokens_sentences_and_risks(path):
    detector = halluscope.load(path.stem)
    for asked in json_lines(path):
        now = asdict(detector.ask(asked["row"], max_new_tokens=asked["max_new_tokens"]))
        before = asked["reply"]
        for name in ("response", "action", "flagged"):
            assert now[name] == before[name]
        assert list(now["token_ids"]) == before["token_ids"]
        assert pieces(now, "text") == pieces(before, "text")
        assert pieces(now, "risk") == pytest.approx(pieces(before, "risk"), abs=1e-4)
        assert now["risk"] == pytest.approx(before["risk"], abs=1e-4)


@each("*/guard.ckpt")
def test_a_guard_still_takes_its_paths(path):
    detector, rows = halluscope.load(path), json_lines(path.parent / "guarded.jsonl")
    replies = [detector.ask(row["question"]) for row in rows]
    assert {row["action"] for row in rows} >= {"pass", "steer"}
    assert [(r.action, r.response) for r in replies] == [(r["action"], r["response"]) for r in rows]


@each("actions/*/guard.ckpt")
def test_a_guard_still_takes_its_actions(path):
    model, rows = HERE / "v2" / "model", json_lines(path.parent / "guarded.jsonl")
    detector = halluscope.load(path, model=model, escalate_to=lambda _: "from above")
    replies = [detector.ask({name: row[name] for name in ("id", "question")}) for row in rows]
    assert {row["action"] for row in rows} >= {"pass", "escalate"}
    assert [(r.action, r.response) for r in replies] == [(r["action"], r["response"]) for r in rows]


@each("*/config.yaml", "documents/run/config.yaml")
def test_a_finished_run_keeps_its_answers_labels_splits_and_auroc(path, monkeypatch):
    monkeypatch.setattr("halluscope.engine.engine.Engine.step", pytest.fail)
    folder = path.parent
    before, risks = results(folder), stored_risks(folder)
    for command in (["run", folder], ["test", "--config", path], ["report", folder]):
        output(*command)
        assert results(folder) == before, command
    assert [line["risk"] for line in json_lines(output("predict", "--config", path))] == risks
    assert results(folder) == before


@each("heads/*/probe.ckpt")
def test_a_head_gives_its_risks_from_the_store_and_its_sentences_and_spans(path):
    folder = path.parent
    predicted = json_lines(output("predict", "--config", folder / "config.yaml"))
    assert [line["risk"] for line in predicted] == stored_risks(folder)
    assert_scores(halluscope.load(path), json_lines(folder.with_suffix(".jsonl")))


@each("tokens/*/probe.ckpt")
def test_a_head_that_sees_adjacent_tokens_gives_its_sentences_and_spans(path):
    detector = halluscope.load(path, model=HERE / "v2/model")
    assert_scores(detector, json_lines(path.parent.with_name("scores.jsonl")))


def assert_scores(detector, before):
    rows = json_lines(HERE / "v2/heads/marked.jsonl")[: len(before)]
    for score, old in zip(detector.score(rows), before, strict=True):
        assert score.risk == pytest.approx(old["risk"], abs=1e-4)
        for name in ("sentences", "spans"):
            now = [(own.start, own.end, own.risk) for own in getattr(score, name) or ()]
            then = [(own["start"], own["end"], own["risk"]) for own in old.get(name, ())]
            assert now == [pytest.approx(own, abs=1e-4) for own in then]


@each("feedback")
def test_a_server_s_feedback_keeps_its_verdicts_and_features(path):
    probe = halluscope.Probe.load("heads/fallback")
    rows, features = FeedbackStore(path, probe.origin.provenance, probe.feature).export()
    assert column(rows, "id", "hallucinated") == [["a0", True], ["a2", False]]
    assert np.load(features)["answer_confidence"][:, 0].tolist() == [0, 2]


@each("epochs/*/epoch.ckpt")
def test_a_checkpoint_from_mid_training_gives_its_risks_and_trains_on(path):
    detector = halluscope.load(path, model=HERE / "v2/model")
    assert_scores(detector, json_lines(path.with_suffix(".jsonl")))
    rows = json_lines(HERE / "v2/heads/marked.jsonl")
    features = halluscope.extract(rows, HERE / "v2/model", detector.probe.features)
    trainer = lightning.Trainer(max_epochs=3, logger=False, enable_checkpointing=False)
    data = halluscope.FeatureDataModule(features)
    trainer.fit(detector.probe.untrained(), datamodule=data, ckpt_path=path)
    assert trainer.global_step == 3
