"""A probe on per-sentence features, under which an answer has its riskiest sentence's risk."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import halluscope
from halluscope.cli.main import main
from halluscope.data.record import Example
from halluscope.engine.surprise import STATISTICS
from halluscope.features.feedback import FeedbackStore
from halluscope.features.names import columns_of
from tests.inference.test_detector import saying
from tests.runs import read_lines, refusal, write_lines
from tests.tiny import WIDTH, tiny_tokenizer

FEATURE = "sentence_surprise+sentence_mean+sentence_last@2+sentence_confidence"
TRUE, FALSE = ["It is a city.", "Paris is the capital."], ["Lima is in Peru.", "Peru has Lima."]
TOKENIZER, QUESTION = tiny_tokenizer(), "Who wrote book 1?"


def marked_rows(count=90):
    """Every other answer has one false sentence, in any of three places."""
    for n in range(count):
        parts = [TRUE[(n // 2 + place) % 2] for place in range(3)]
        if n % 2:
            parts[n % 3] = FALSE[n // 6 % 2]
        text = " ".join(parts)
        spans = [
            {"start": text.index(s), "end": text.index(s) + len(s)} for s in FALSE if s in text
        ]
        yield {"question": f"Who wrote book {n}?", "response": text, "spans": spans}


def train(rows, folder, model, **more):
    overrides = {
        "features.candidates": [FEATURE],
        "features.prefixes": [50],
        "llm.dtype": "float32",
    }
    overrides |= {"trainer.max_epochs": 8, "data.batch_size": 16, "model.lr": 0.01, **more}
    data = write_lines(folder / "rows.jsonl", rows)
    halluscope.run("qa", data=data, model=model, out=folder / "run", overrides=overrides)
    return folder / "run"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tiny_folder):
    more = {"model.head": "fallback", "model.calibrate": False}
    return train(marked_rows(), tmp_path_factory.mktemp("sentences"), tiny_folder, **more)


@pytest.fixture(scope="module")
def detector(folder):
    return halluscope.load(folder)


def of_states(folder):
    """A random head on states alone, since dictating an answer changes its log-probabilities."""
    probe = halluscope.Probe.load(folder)
    weight = torch.randn(WIDTH, generator=torch.Generator().manual_seed(0))
    probe.bank = probe.bank.linear("sentence_mean@2", weight / 8, 0)
    return probe


def score(detector, text):
    return detector.score([{"question": QUESTION, "response": text}])[0]


def risks(parts):
    return [part.risk for part in parts]


def test_the_run_measures_sentences_and_predicts_what_score_gives(folder, detector):
    assert json.loads((folder / "metrics.json").read_text())["sentences"]["auroc"]["value"] > 0.95
    predicted = [line["risk"] for line in read_lines(folder / "predictions.jsonl")]
    assert risks(detector.score(list(marked_rows()))) == pytest.approx(predicted, abs=1e-4)


@pytest.mark.parametrize("head", ["linear", "mlp", "mass_mean"])
def test_labels_of_whole_answers_are_enough_to_find_the_sentence(head, tiny_folder, tmp_path):
    rows = [row | {"spans": None, "hallucinated": bool(row["spans"])} for row in marked_rows()]
    run = train(rows, tmp_path, tiny_folder, **{"model.head": head})
    scored = score(halluscope.load(run), f"{TRUE[0]} {FALSE[0]} {TRUE[1]}")
    assert np.argmax(risks(scored.sentences)) == 1


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from([*TRUE, *FALSE, "Why?", "Dr. Rao left!", "यह शहर है।"]), max_size=6),
    st.sampled_from([" ", "\n", "\n\n"]),
)
def test_appending_a_sentence_never_lowers_the_risk(detector, sentences, space):
    texts = [space.join(sentences[:count]) for count in range(len(sentences) + 1)]
    scores = detector.score([{"question": QUESTION, "response": text} for text in texts])
    assert (np.diff(risks(scores)) > -1e-5).all()
    assert [each.risk for each in scores] == [max(risks(s.sentences), default=0) for s in scores]


def test_a_long_answer_gets_no_warning_for_its_length(detector):
    assert "length" not in [w.code for w in score(detector, "It is a city. " * 40).warnings]


@pytest.mark.parametrize("text", [f"{TRUE[0]} {FALSE[0]}\n\n{TRUE[1]} Yes", TRUE[0], ""])
def test_a_live_answer_has_the_risks_that_score_gives_it(folder, text):
    reply = halluscope.load(of_states(folder), model=saying(text)[0], tokenizer=TOKENIZER).ask(
        QUESTION, max_new_tokens=90
    )
    expected = score(halluscope.load(of_states(folder)), text)
    assert (reply.response, reply.cut_off) == (text, False)
    assert risks(reply.sentences) == pytest.approx(risks(expected.sentences), abs=1e-4)
    assert reply.risk == pytest.approx(expected.risk, abs=1e-4)


def test_live_surprise_is_that_of_the_same_tokens_when_scored(detector):
    reply = detector.ask(QUESTION, max_new_tokens=12)
    (read,) = detector.score([{"question": QUESTION, "token_ids": reply.token_ids}])
    assert reply.risk == pytest.approx(read.risk, abs=1e-4)


def test_attach_gives_each_sentence_its_risk(folder):
    text, probe = f"{TRUE[0]} {FALSE[0]} {TRUE[1]}", of_states(folder)
    expected = score(halluscope.load(probe), text)
    turns = [{"role": "user", "content": QUESTION}]
    inputs = TOKENIZER.apply_chat_template(turns, add_generation_prompt=True, return_tensors="pt")
    with halluscope.attach(probe, model := saying(text)[0], TOKENIZER) as replies:
        model.generate(**inputs, max_new_tokens=90, do_sample=False)
    assert risks(replies[0].sentences) == pytest.approx(risks(expected.sentences), abs=1e-4)
    assert len(set(risks(expected.sentences))) == 3
    assert replies[0].risk == pytest.approx(expected.risk, abs=1e-4)


def test_ask_says_when_the_limit_cut_the_answer_off(folder, capsys):
    assert main(["ask", str(folder), QUESTION, "--max_new_tokens=2"]) == 0
    assert "cut off" in capsys.readouterr().out


@pytest.mark.parametrize("kept", [FEATURE, "answer_mean@2"])
def test_feedback_refits_it_whichever_probe_kept_the_answers(folder, detector, tmp_path, kept):
    made, random = detector.probe.origin.provenance, np.random.default_rng(0)
    store = FeedbackStore(tmp_path / "kept", made, kept)
    for n, row in enumerate(marked_rows(40)):
        widths = {name: WIDTH if "@" in name else STATISTICS for name in columns_of(kept)}
        columns = {name: random.random(size) + n % 2 for name, size in widths.items()}
        store.keep(Example(id=str(n), question=row["question"], response=row["response"]), columns)
        store.judge(str(n), bool(n % 2))
    command = [
        "calibrate",
        str(folder),
        f"--data={store.folder}",
        "--refit",
        f"--out={tmp_path}/new",
    ]
    assert main(command) == 0
    assert json.loads((tmp_path / "new/metrics.json").read_text())["auroc"]["value"] > 0.9


def test_sentence_features_are_not_mixed_with_others(judged_file, tiny_folder, tmp_path, capsys):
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
    mixed = "--features.candidates=[sentence_mean+prompt_last@2]"
    assert "Keep one kind" in refusal(capsys, [*command, mixed])
