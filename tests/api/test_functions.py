"""From rows in memory to a result, with no run folder."""

import copy
import gc
import json
import pickle
import re

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from PIL import Image

import halluscope
from halluscope import HalluscopeError
from halluscope.cli.main import main
from tests.runs import judged_rows, read_lines, write_lines

QUESTIONS = ["Who wrote the book?", "In which country is Lima?", "1 2 3"]


def test_every_form_of_data_gives_the_same_rows(tmp_path):
    rows = judged_rows(4)
    expected = halluscope.read(rows)
    forms = [
        pd.DataFrame(rows),
        datasets.Dataset.from_list(rows).with_format("pandas"),
        datasets.Dataset.from_list(rows).to_iterable_dataset(),
        iter(rows),
        lambda: rows,
        write_lines(tmp_path / "rows.jsonl", rows),
        expected,
    ]
    for form in forms:
        pd.testing.assert_frame_equal(halluscope.read(form), expected)
    assert list(halluscope.read(pd.DataFrame(rows).set_index("group")).group) == ["g0"] * 4
    assert halluscope.read(pd.Series(QUESTIONS, index=[7, 8, 9])).question[8] == QUESTIONS[1]


def test_texts_in_memory_serve_a_format_that_makes_its_own_rows(tmp_path):
    form = "completions"
    text = "The city of Lima was founded in {} by Francisco Pizarro on the coast of Peru. "
    rows = [{"text": text.format(1500 + n) + "It has 10 million people today."} for n in range(3)]
    from_file = halluscope.read(write_lines(tmp_path / "texts.jsonl", rows), format=form)
    assert list(halluscope.read(rows, format=form).question) == list(from_file.question)


def test_a_data_sets_images_are_read_from_memory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    given = datasets.Dataset.from_dict(
        {"question": ["What?"], "image": [Image.new("RGB", (4, 4), "red")]}
    )
    with Image.open(halluscope.read(given).image[0]) as image:
        assert image.getpixel((0, 0)) == (255, 0, 0)


@pytest.mark.parametrize("shape", ["chat-tools", "chat-messages", "mmlu", "ragas", "squad2"])
def test_what_read_gives_reads_as_itself(shape):
    once = halluscope.read(f"tests/data/shapes/cases/{shape}.jsonl")
    pd.testing.assert_frame_equal(halluscope.read(once), once)


def test_answers_are_those_of_generate_and_line_up_with_the_frame(llm, model):
    given = pd.DataFrame({"Prompt": QUESTIONS, "mine": [1, 2, 3]}, index=list("cab"))
    given["response"] = [None, "Peru", None]
    rows = halluscope.answer(halluscope.read(given, columns={"question": "Prompt"}), llm)
    assert (list(rows.index), list(rows.mine)) == (list("cab"), [1, 2, 3])
    assert rows.response["a"] == "Peru"
    for row in (rows.loc["c"], rows.loc["b"]):
        turns = [{"role": "user", "content": row.question}]
        inputs = llm.tokenizer.apply_chat_template(
            turns, add_generation_prompt=True, return_tensors="pt"
        )
        tokens = model.generate(**inputs, max_new_tokens=6)[0, inputs["input_ids"].shape[1] :]
        assert row.token_ids == [token for token in tokens.tolist() if token != 1]
        assert len(row.logprobs) == len(row.token_ids)
    assert list(given.columns) == ["Prompt", "mine", "response"]


def test_a_second_labeller_replaces_the_firsts_labels_and_never_the_users(frame):
    first = halluscope.label(frame.assign(hallucinated=[True] + [None] * 79))
    assert list(first.hallucinated[:4]) == [True, True, False, True]
    second = halluscope.label(first, lambda row: "abstained")
    assert list(second.outcome[:2]) == ["hallucinated", "abstained"]
    assert second.hallucinated[1:].isna().all()
    assert list(halluscope.label(second).outcome) == list(first.outcome)


def test_features_are_the_models_hidden_states(features, labelled, llm, model):
    row = features.rows.iloc[5]
    turns = [{"role": "user", "content": row.question}]
    prompt = llm.tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]
    with torch.no_grad():
        states = model(
            torch.tensor([prompt + row.token_ids]), output_hidden_states=True
        ).hidden_states
    assert list(features) == ["answer_mean@2", "prompt_last@4"]
    expected = states[2][0, len(prompt) :].mean(0)
    np.testing.assert_allclose(features["answer_mean@L/2"][5], expected, atol=1e-4)
    assert features["answer_mean@2+prompt_last@L"].shape == (80, 64)
    assert "answer_mean@3" not in features
    assert list(features.labels) == list(labelled.hallucinated)


@pytest.fixture(scope="module")
def ran(frame, model, quick, tmp_path_factory):
    out = tmp_path_factory.mktemp("ran")
    return halluscope.run("qa", data=frame, model=model, out=out, overrides=quick), out


def test_the_functions_give_what_a_run_on_the_same_frame_and_model_gives(ran, probe, features):
    (stored, out), result = ran, halluscope.evaluate(probe, features)
    assert stored == json.loads((out / "metrics.json").read_bytes())
    assert result.keys() == stored.keys() - {"logged"}
    assert "<code>folds=5</code>" in result._repr_html_()
    pd.testing.assert_frame_equal(result.to_pandas(), stored.to_pandas())
    ours = result.predictions.reset_index(drop=True)
    pd.testing.assert_frame_equal(ours, stored.predictions, atol=1e-4)
    assert list(result.predictions.index) == list(features.rows.index)
    assert halluscope.Probe.load(out).origin.rows == probe.origin.rows


def test_the_command_line_goes_on_in_a_folder_made_from_a_frame(ran, capsys, tmp_path):
    _, out = ran
    assert main(["predict", f"--config={out}"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 80
    assert main(["run", str(out), f"--out={tmp_path}"]) == 1
    assert "given in Python. Name a file with --data" in capsys.readouterr().err


def test_a_run_notices_a_changed_frame_and_changed_weights(frame, llm, quick, tmp_path):
    model, settings = copy.deepcopy(llm.model), {"out": tmp_path, "overrides": quick}
    first = halluscope.run("qa", data=frame[:64], model=model, **settings)
    with torch.no_grad():
        model.get_input_embeddings().weight.neg_()
    second = halluscope.run("qa", data=frame, model=model, **settings)
    assert (first["rows"]["total"], second["rows"]["total"]) == (64, 80)
    with pytest.raises(halluscope.ModelMismatchError, match="`allow_other_model=True`"):
        halluscope.load(tmp_path, model=llm)


def test_a_result_shows_itself_and_is_still_plain_data(probe, features):
    result = halluscope.evaluate(probe, features, folds=2)
    table = result.to_pandas()
    assert table.auroc["probe"] == result["cross_validated"]["auroc"]["value"]
    assert list(table.kind[["answer_mean@2", "mean_logprob"]]) == ["feature", "baseline"]
    assert set(table.n) == {80}
    assert all(text in result._repr_html_() for text in ("<table", "<svg", "answer_mean@2"))
    assert all(text in repr(result) for text in ("mean log-probability", "answer_mean@2"))
    assert "\x1b" not in repr(result)
    assert (
        yaml.safe_load(yaml.safe_dump(dict(result))) == pickle.loads(pickle.dumps(result)) == result
    )


def test_a_probe_is_tested_only_on_rows_that_it_has_not_seen(probe, features, llm):
    new = [row | {"question": f"Why {row['id']}?", "group": None} for row in judged_rows(20)]
    new = halluscope.label([row | {"id": f"new{row['id']}"} for row in new])
    own = halluscope.evaluate(probe, features).predictions
    fitted = features.rows[own.split != "test"]
    for data, tested in [(new, 20), (pd.concat([fitted, new]), 20)]:
        result = halluscope.evaluate(probe, halluscope.extract(data, llm, probe.features))
        assert result["auroc"]["n"] == tested
    with pytest.raises(HalluscopeError, match="fitted on all these rows"):
        halluscope.evaluate(probe, halluscope.extract(fitted, llm, probe.features))


def test_a_fitted_probe_scores_as_its_arrays_say_and_shows_marked_answers(probe, features, llm):
    detector = halluscope.load(probe, model=llm)
    rows = features.rows[:3].assign(question="<b>Who?</b>")
    scores = detector.score(features.rows[:3])
    np.testing.assert_allclose(scores.to_pandas().risk, probe.risk(features)[:3], atol=1e-4)
    scores.reverse()
    assert list(scores.to_pandas().index) == [502, 501, 500]
    assert features.rows.response[500] in re.sub("<[^>]*>", "", scores._repr_html_())
    assert "<b>Who" not in detector.score(rows)._repr_html_()
    assert f"{(reply := detector.ask('Who?')).risk:.2f}" in reply._repr_html_()


def test_arrays_from_elsewhere_keep_the_rows_own_confidence(tmp_path, quick):
    rows = [row | {"logprobs": [-0.1, -1.0 - place % 2]} for place, row in enumerate(judged_rows())]
    vectors = np.random.default_rng(0).normal(size=(80, 4))
    features = halluscope.Features(halluscope.label(rows), vectors)
    np.save(tmp_path / "mine.npy", vectors)
    settings = {
        "out": tmp_path / "run",
        "overrides": quick | {"features.file": tmp_path / "mine.npy"},
    }
    before = halluscope.run("qa", data=judged_rows(), **settings)
    assert before["baselines"]["min_logprob"]["value"] is None
    for result in (
        halluscope.evaluate(halluscope.fit(features, max_epochs=2), features),
        halluscope.run("qa", data=rows, **settings),
    ):
        assert result["baselines"]["min_logprob"]["value"] == 1
        assert result["baselines"]["entropy"]["value"] is None
    assert read_lines(tmp_path / "run" / "answers.jsonl")[1]["logprobs"] == [-0.1, -2.0]


@pytest.mark.parametrize(
    "row",
    [
        {"response": "a", "logprobs": "[-0.5 -2. ]"},
        {"response": "a", "token_logprobs": np.array([-0.5, -2])},
        {"response": "a", "logprobs": {"content": [{"logprob": -0.5}, {"logprob": -2}]}},
        {
            "logprobs": True,
            "response": {
                "choices": [
                    {"message": {"content": "a"}, "logprobs": {"token_logprobs": [-0.5, -2]}}
                ]
            },
        },
    ],
)
def test_log_probabilities_are_read_as_tools_write_them(row):
    assert halluscope.read([{"question": "Who?", **row}]).logprobs[0] == [-0.5, -2]


def test_features_take_an_array_of_ones_own_and_new_labels(features):
    joined = features | {"oracle": torch.tensor(features.labels)}
    assert list(joined) == [*features, "oracle"]
    rows = features.rows.drop(columns=["outcome", "label_reason"])
    flipped = halluscope.Features(rows.assign(hallucinated=~rows.hallucinated), joined)
    assert list(flipped.labels) == list(1 - features.labels)
    assert (flipped["answer_mean@L/2"] == features["answer_mean@2"]).all()
    with pytest.raises(HalluscopeError, match="other rows"):
        halluscope.Features(rows[::-1], features)


def test_per_token_features_are_arrays_and_train_a_token_probe(labelled, llm):
    features = halluscope.extract(labelled, llm, "token_state@2+token_confidence")
    (tokens,) = features.values()
    assert tokens[0].shape == (len(features.rows.token_ids[500]), 34)
    probe = halluscope.fit(features, max_epochs=1)
    assert halluscope.load(probe, model=llm).score(labelled[:1])[0].spans is not None


def test_the_functions_are_quiet_and_leave_nothing_behind(
    frame, tiny_folder, model, capfd, recwarn, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    gc.collect()
    state, hooks = torch.get_rng_state(), len(model.model._forward_hooks)
    halluscope.answer(QUESTIONS[:1], halluscope.LLM(tiny_folder, max_new_tokens=1))
    features = halluscope.extract(halluscope.label(frame), model, "answer_mean@1")
    halluscope.evaluate(halluscope.fit(features, max_epochs=1), features)
    assert capfd.readouterr() == ("", "")
    assert not [str(found.message) for found in recwarn]
    gc.collect()
    assert (list(tmp_path.iterdir()), len(model.model._forward_hooks)) == ([], hooks)
    assert torch.equal(state, torch.get_rng_state())
    halluscope.label(frame, progress=True)
    assert "Labelling: 100%" in capfd.readouterr().err


def test_the_bar_moves_before_any_row_has_ended(llm, monkeypatch):
    drawn = []
    monkeypatch.setattr("halluscope.pipeline.progress.time.monotonic", iter(range(10**6)).__next__)
    monkeypatch.setattr("tqdm.tqdm.display", lambda bar, **_: drawn.append((bar.n, bar.postfix)))
    halluscope.answer([f"Who wrote book {n}? " * 4 for n in range(60)], llm, progress=True)
    early = {share for share, rows in drawn if rows == "0/60 rows done"}
    assert len(early - {0}) >= 3
    assert [share for share, _ in drawn] == sorted(share for share, _ in drawn)
    assert drawn[-1] == (60, "60/60 rows done")
