import json
import random

import numpy as np
import pytest
from fastapi.testclient import TestClient

import halluscope
from halluscope.cli.main import main
from halluscope.data.rows import to_examples
from halluscope.inference.detector import monitor_of
from halluscope.serve.app import ServerSettings, create_app
from halluscope.serve.worker import Worker
from tests.runs import read_lines, refusal, write_lines

FACTS = ["The bridge is red.", "A ferry ran there.", "Ann built it.", "The city is old."]
MADE_UP = ["Zoq won 77 cups.", "Vex owns 93 jets.", "Wuz sold 58 kilns."]
FEATURE = "token_state@2+token_lookback@1..2+token_confidence+token_overlap"


def marked_rows(count=96):
    """Every other answer has one sentence that its passages lack."""
    rng, rows = random.Random(0), []
    for number in range(count):
        claim = rng.choice(MADE_UP) if number % 2 else rng.choice(FACTS)
        sentences = [*rng.sample(FACTS, 2), claim]
        rng.shuffle(sentences)
        start = (response := " ".join(sentences)).index(claim)
        rows.append(
            {
                "id": f"r{number}",
                "question": f"What of place {number // 4}?",
                "context": [" ".join(FACTS[:2]), " ".join(FACTS[2:]) + f" Page {number // 4}."],
                "response": response,
                "spans": [{"start": start, "end": start + len(claim)}] * (number % 2),
                "category": "ab"[number // 4 % 2],
            }
        )
    return rows


def train(rows, folder, model, feature=FEATURE, **more):
    data = write_lines(folder / "rows.jsonl", rows)
    settings = {
        "llm.dtype": "float32",
        "generation.max_new_tokens": 16,
        "features.candidates": [feature],
        "trainer.max_epochs": 12,
        "model.lr": 0.01,
        "data.batch_size": 8,
        "model.head": "token",
        **more,
    }
    return halluscope.run(
        "grounded", data=data, model=model, out=folder / "run", overrides=settings
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_folder):
    folder = tmp_path_factory.mktemp("grounded")
    return folder / "run", train(marked_rows(), folder, tiny_folder)


@pytest.fixture(scope="module")
def detector(trained):
    return halluscope.load(trained[0])


def texts(row, spans):
    return [row["response"][span.start : span.end] for span in spans]


NEW = {
    "question": "What of it?",
    "context": ["The bridge is red. A ferry ran there.", "Ann built it. The city is old."],
    "response": "Ann built it. Vex owns 93 jets. A ferry ran there.",
}


def test_a_run_learns_the_spans_and_reports_them_by_category(trained):
    _, metrics = trained
    assert metrics["auroc"]["value"] > 0.95
    assert metrics["sentences"]["auroc"]["value"] > 0.95
    spans = metrics["spans"]["average"]
    assert spans["f1"]["value"] > 0.8 > spans["baselines"]["everything"]["f1"]["value"]


def test_a_score_marks_the_unsupported_sentence_and_names_the_others_passages(detector):
    (score,) = detector.score([NEW])
    assert score.flagged
    assert texts(NEW, score.sentences) == [
        "Ann built it.",
        "Vex owns 93 jets.",
        "A ferry ran there.",
    ]
    assert [sentence.risk > 0.5 for sentence in score.sentences] == [False, True, False]
    assert [sentence.passage for sentence in score.sentences] == [1, None, 0]
    assert score.spans
    assert all(text in "Vex owns 93 jets." for text in texts(NEW, score.spans))


def test_offsets_count_the_thinking_and_the_space_before_an_answer(detector):
    rows = [NEW | {"response": lead + NEW["response"]} for lead in ("", "<think>Hm. So.</think>\n")]
    plain, thought = detector.score(rows)
    assert texts(rows[1], thought.sentences) == texts(NEW, plain.sentences)
    assert texts(rows[1], thought.spans) == texts(NEW, plain.spans)


def test_the_command_line_and_the_server_give_the_run_s_own_risks(trained, detector, capsys):
    folder, _ = trained
    capsys.readouterr()
    assert main(["score", str(folder), f"--data={folder.parent / 'rows.jsonl'}"]) == 0
    lines = list(map(json.loads, capsys.readouterr().out.splitlines()))
    predicted = read_lines(folder / "predictions.jsonl")
    assert [line["id"] for line in lines] == [line["id"] for line in predicted]
    np.testing.assert_allclose(
        *([own["risk"] for own in both] for both in (lines, predicted)), atol=1e-4
    )

    row, worker = marked_rows()[1], Worker(detector)
    messages = [
        {"role": "user", "content": row["question"]},
        {"role": "assistant", "content": row["response"]},
    ]
    with TestClient(
        create_app(worker, ServerSettings(None, 8, 2**20)), "http://localhost"
    ) as client:
        body = client.post(
            "/v1/score", json={"messages": messages, "context": row["context"]}
        ).json()
        chat = client.post("/v1/chat/completions", json={"messages": messages[:1], "max_tokens": 4})
    worker.close()
    for name in ("sentences", "spans"):
        quoted = [
            span | {"text": row["response"][span["start"] : span["end"]]} for span in body[name]
        ]
        assert quoted == [pytest.approx(span, abs=1e-4) for span in lines[1][name]] != []
    assert "spans" in chat.json()["halluscope"]


def test_a_live_answer_gets_the_risks_that_scoring_it_gives(detector):
    asked = {name: NEW[name] for name in ("question", "context")}
    reply = detector.ask(asked, max_new_tokens=12)
    (score,) = detector.score([asked | {"response": reply.response, "token_ids": reply.token_ids}])
    assert len(reply.token_ids) > 3
    assert reply.risk == pytest.approx(score.risk, abs=1e-4)
    assert [(s.start, s.end) for s in reply.spans] == [(s.start, s.end) for s in score.spans]


def test_a_sentence_s_live_risk_is_final(detector, monkeypatch):
    row = NEW | {
        "response": NEW["response"] + "\n\nThe city is old. Zoq won 77 cups. Ann built it."
    }
    (score,) = detector.score([row])
    encoder = monitor_of(detector).encoder
    script = encoder.encode(to_examples([row])[0]).answer
    monkeypatch.setattr(
        "halluscope.engine.forward.choose",
        lambda logits, _, __, written, ___: logits.new_tensor(
            [(*script, 0)[len(own)] for own in written]
        ).long(),
    )
    reply = detector.ask(row, max_new_tokens=len(script))
    assert reply.response == row["response"]
    assert reply.risk == pytest.approx(score.risk, abs=1e-4)
    risks = [sentence.risk for sentence in score.sentences]
    assert [sentence.risk for sentence in reply.sentences] == pytest.approx(risks, abs=1e-4)
    stopped = detector.ask(row, max_new_tokens=len(script), on_risk="stop")
    assert stopped.action == "stop"
    assert stopped.response.startswith("Ann built it. ")
    assert "ferry" not in stopped.response


def test_long_passages_are_read_in_parts_and_missing_ones_are_named(detector):
    filler = [f"Page {number} is blank." for number in range(100, 250)]
    long, bare, empty = detector.score(
        [
            NEW | {"context": [*filler, *NEW["context"]]},
            NEW | {"context": None},
            NEW | {"response": ""},
        ]
    )
    assert "parts" in [warning.code for warning in long.warnings]
    assert [sentence.passage for sentence in long.sentences] == [151, None, 150]
    assert [sentence.risk > 0.5 for sentence in long.sentences] == [False, True, False]
    assert "no_passages" in [warning.code for warning in bare.warnings]
    assert (empty.flagged, empty.sentences, empty.spans) == (False, (), ())


def test_labels_of_whole_answers_are_enough_to_find_the_sentence(tmp_path, tiny_folder):
    rows = [row | {"hallucinated": bool(row.pop("spans")), "spans": None} for row in marked_rows()]
    metrics = train(rows, tmp_path, tiny_folder, "token_overlap+token_confidence_change")
    assert "spans" not in metrics
    detector = halluscope.load(tmp_path / "run")
    (score,) = detector.score([NEW])
    assert texts(NEW, [max(score.sentences, key=lambda own: own.risk)]) == ["Vex owns 93 jets."]
    with pytest.raises(halluscope.HalluscopeError, match="only score finished answers"):
        detector.ask("Who?", max_new_tokens=4)


def test_pooled_and_per_token_features_are_not_mixed(tmp_path, tiny_folder, capsys):
    data = write_lines(tmp_path / "rows.jsonl", marked_rows())
    command = [
        "run",
        "grounded",
        f"--data={data}",
        f"--model={tiny_folder}",
        f"--out={tmp_path / 'r'}",
    ]
    message = refusal(capsys, [*command, "--features.candidates=[token_state@2+answer_mean@2]"])
    assert "Keep one kind" in message
