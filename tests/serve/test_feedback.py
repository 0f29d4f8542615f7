"""From verdicts on served answers to a new checkpoint."""

import json
from dataclasses import replace

import numpy as np
import pytest

import halluscope
from halluscope.cli.main import main
from halluscope.data.record import Example, Message
from halluscope.features.feedback import FeedbackStore
from tests.inference.trained import MEAN, SHARED, candidates
from tests.runs import read_lines, refusal
from tests.serve.processes import user


def verdict(server, answer_id, hallucinated=True, **more):
    body = {"id": answer_id, "hallucinated": hallucinated, **more}
    return server.http.post("/v1/feedback", json=body)


def store_in(folder, max_rows=2, feature=MEAN):
    made = halluscope.Probe.load(candidates()).origin.provenance
    return FeedbackStore(folder, made, feature, max_rows)


def keep(store, name, question="Who?", image=None):
    turns = (Message("user", question, image),)
    row = Example(id=name, question=question, messages=turns, response="Lima")
    store.keep(row, {MEAN: np.full(3, ord(name), dtype=np.float32)})


@pytest.fixture(scope="module")
def judged(server):
    """The id and served risk of answers of each route. The server is not told to save anything."""
    risks = {}
    for number in range(40):
        question = f"{'Is Lima' if number % 2 else 'Who wrote'} book {number}?"
        if number % 4 == 0:
            messages = [*user(question), {"role": "assistant", "content": "No"}]
            found = server.http.post("/v1/score", json={"messages": messages}).json()
            answer_id, risk = found["id"], found["risk"]
        else:
            found = server.chat(question, max_tokens=3, stream=number % 4 == 1)
            *_, found = found if number % 4 == 1 else [found]
            answer_id, risk = found.id, found.halluscope["risk"]
        assert verdict(server, answer_id, not number % 2).status_code == 200
        assert verdict(server, answer_id, bool(number % 2)).json()["object"] == "feedback"
        risks[f"{answer_id}/0"] = risk
    return risks


@pytest.mark.parametrize("options", [[], ["--refit", "--trainer.max_epochs=2"]])
def test_verdicts_make_a_checkpoint_to_serve_without_the_model(
    judged, feedback, tmp_path, monkeypatch, options
):
    (before := halluscope.Probe.load(candidates()).select(SHARED)).save(tmp_path / "served.ckpt")
    monkeypatch.setattr("halluscope.pipeline.llm.open_model", pytest.fail)
    command = ["calibrate", tmp_path / "served.ckpt", "--data", feedback, "--out", tmp_path / "new"]
    assert main([*map(str, command), *options]) == 0

    rows = read_lines(feedback / "verdicts.jsonl")
    assert [(r["id"], r["hallucinated"]) for r in rows] == [
        (name, bool(number % 2)) for number, name in enumerate(judged)
    ]
    served = pytest.approx(list(judged.values()), abs=1e-5)
    assert before.risk(dict(np.load(feedback / "features.npz"))) == served
    predicted = [line["risk"] for line in read_lines(tmp_path / "new" / "predictions.jsonl")]
    again = [score.risk for score in halluscope.load(tmp_path / "new").score(rows)]
    assert again == pytest.approx(predicted, abs=1e-3)
    assert again != served


def test_a_verdict_needs_an_answer_that_was_kept(server, guard_server):
    answer_id = server.chat("Who?", max_tokens=1).id
    assert verdict(server, answer_id, choice=1).json()["error"]["code"] == "answer_not_found"
    assert verdict(server, "' OR 1=1 --").status_code == 404
    assert verdict(server, answer_id, "yes").status_code == 400
    assert "--feedback" in verdict(guard_server, answer_id).json()["error"]["message"]


def test_old_answers_make_room_and_verdicts_outlast_them_and_a_restart(tmp_path):
    store = store_in(tmp_path)
    keep(store, "a", image=b"an image")
    assert store.judge("a", True)
    for name in "bcde":
        keep(store, name)
    store = store_in(tmp_path)
    assert [store.judge(name, False) for name in "bcd"] == [False, False, True]
    with pytest.raises(halluscope.HalluscopeError, match="2 verdicts"):
        store.judge("e", True)
    rows, features = store.export()
    first, second = map(json.loads, rows.read_bytes().splitlines())
    assert (first["hallucinated"], second["hallucinated"]) == (True, False)
    assert ("group" in first, "image" in str(first)) == (True, False)
    assert np.load(features)[MEAN][:, 0].tolist() == [ord("a"), ord("d")]


def test_a_row_that_no_run_could_read_takes_no_verdict(tmp_path):
    keep(store := store_in(tmp_path), "a", question=" ")
    with pytest.raises(halluscope.HalluscopeError, match="empty"):
        store.judge("a", True)
    with pytest.raises(halluscope.HalluscopeError, match="no verdicts"):
        store.export()


def test_the_folder_of_another_probe_is_refused_before_the_model_loads(tmp_path, capsys):
    made = halluscope.Probe.load(candidates()).origin.provenance
    FeedbackStore(tmp_path, replace(made, prompt=replace(made.prompt, system="Other.")), SHARED)
    command = ["serve", str(candidates()), f"--feature={MEAN}", "--port=0", "--model=./absent"]
    assert "another model or prompt" in refusal(capsys, [*command, f"--feedback={tmp_path}"])
    assert "Give another folder" in refusal(capsys, [*command, f"--feedback={__file__}"])
