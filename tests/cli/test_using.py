import json
import logging

import pytest
import torch

import halluscope
from halluscope.cli.main import main
from tests.inference.trained import MEAN, PROMPT, QUESTIONS, candidates, trained
from tests.tiny import save_tiny


@pytest.fixture
def command(capsys, monkeypatch):
    """Gives the exit status, standard output and standard error."""
    trained()
    # `main` points the package's log at this test's standard error.
    for name in ("handlers", "propagate"):
        ours = logging.getLogger("halluscope")
        monkeypatch.setattr(ours, name, getattr(ours, name))

    def call(*arguments):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit_:
            status = exit_.code
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def questions(tmp_path):
    path = tmp_path / "questions.csv"
    path.write_text("\n".join(["question", *QUESTIONS]), encoding="utf-8-sig")
    return path


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_refused(result, message):
    status, out, err = result
    assert (status, out) == (1, "")
    explanation = err[err.index("halluscope: ") :]
    assert message in explanation
    assert len(explanation.splitlines()) <= 2


def test_score_prints_the_risks_that_the_run_predicted(command):
    run = trained() / "run"
    status, out, _ = command("score", run / "probe.ckpt", "--data", run / "answers.jsonl")
    predicted = {
        row["id"]: row["risk"] for row in lines_of((run / "predictions.jsonl").read_text())
    }
    assert status == 0
    assert {row["id"]: row["risk"] for row in lines_of(out)} == pytest.approx(predicted, abs=1e-3)
    for row in lines_of(out):
        assert list(row)[:6] == ["id", "risk", "flagged", "threshold", "warnings", "sentences"]
        assert row["flagged"] is (row["risk"] > 0.5)


def test_score_reads_a_chat_log_as_it_reads_the_short_form(command, tmp_path):
    turns = [{"from": "human", "value": "Who?"}, {"from": "gpt", "value": "Ada"}]
    rows = [{"question": "Who?", "response": "Ada"}, {"conversations": turns}]
    rows.append({"conversations": turns * 2})
    (path := tmp_path / "rows.json").write_text(json.dumps(rows))
    _, out, _ = command("score", candidates(), "--data", path, "--feature", MEAN)
    short, logged, longer = (row["risk"] for row in lines_of(out))
    assert short == pytest.approx(logged, abs=1e-6) != longer


def test_a_prompt_only_probe_scores_bare_questions(command, questions):
    options = ["--data", questions, "--feature", PROMPT, "--threshold", 0]
    _, out, _ = command("score", candidates(), *options)
    assert [(row["id"], row["flagged"]) for row in lines_of(out)] == [(n, True) for n in "0123"]


def test_an_answer_probe_refuses_bare_questions_before_the_model_loads(command, questions):
    options = ["--data", questions, "--feature", MEAN, "--model", "./absent"]
    assert_refused(command("score", candidates(), *options), "no `response`")


@pytest.mark.parametrize("question", ["Who?", "1e3", "007", "null", "a: [b", "{a: 1}", "-5", "-"])
def test_ask_prints_one_object_for_the_question_as_typed(command, question):
    status, out, _ = command("ask", candidates(), question, "--context", "no", "--json")
    reply = halluscope.load(candidates()).ask({"question": question, "context": "no"})
    assert (status, out.count("\n")) == (0, 1)
    printed = json.loads(out)
    for sentence in printed["sentences"]:
        assert reply.response[sentence.pop("start") : sentence.pop("end")] == sentence["text"]
    assert printed == {
        "threshold": 0.5,
        "cut_off": reply.cut_off,
        "response": reply.response,
        "risk": reply.risk,
        "flagged": reply.flagged,
        "action": "pass",
        "tokens": [{"text": token.text, "risk": token.risk} for token in reply.tokens],
        "sentences": [{"text": each.text, "risk": each.risk} for each in reply.sentences],
        "token_ids": list(reply.token_ids),
        "warnings": [{"code": each.code, "message": each.message} for each in reply.warnings],
    }


def test_ask_takes_several_passages_or_the_rows_of_a_file(command, tmp_path):
    rows = [{"user_input": "Who?", "retrieved_contexts": ["no", "1e3"]}, {"user_input": "Why?"}]
    (path := tmp_path / "rows.json").write_text(json.dumps(rows))
    _, one, _ = command("ask", candidates(), "--json", "--context=no", "--context=1e3", "Who?")
    _, both, _ = command("ask", candidates(), "--json", "--data", path)
    assert [line["id"] for line in lines_of(both)] == ["0", "1"]
    assert lines_of(both)[0]["risk"] == pytest.approx(json.loads(one)["risk"], abs=1e-4)
    assert command("ask", candidates(), "--data", path)[1].count("the threshold of") == 2


def test_ask_prints_why_a_risk_is_unreliable(command):
    assert "This risk is unreliable: the model's states" in command("ask", candidates(), "भारत")[1]


def test_ask_says_when_it_withholds(command):
    status, out, _ = command("ask", candidates(), "Who?", "--threshold=0", "--on_risk=withhold")
    assert status == 0
    assert "over the threshold of 0.00. The answer is held back" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([" "], "question is empty"),
        (["why " * 300], "too long"),
        (["\udcff"], "question"),
        ([], "question"),
        (["Who?", "--threshold", "high"], "threshold"),
        (["Who?", "--threshold", "50"], "from 0 to 1"),
        (["Who?", "--on_risk", "halt"], "on_risk"),
        (["Who?", "--dtype", "half"], "dtype"),
        (["Who?", "--feature", "answer_mean@9"], MEAN),
        (["Who?", "--image", "absent.png"], "image"),
    ],
)
def test_a_mistake_in_asking_gets_a_short_message(command, arguments, message):
    assert_refused(command("ask", candidates(), *arguments), message)


def test_a_bad_checkpoint_gets_a_short_message(command, tmp_path, questions):
    (tmp_path / "cut").write_bytes(candidates().read_bytes()[:5000])
    torch.save({"state_dict": {}}, tmp_path / "foreign")
    for name, message in [("absent", "no checkpoint"), ("cut", "damaged"), ("foreign", "not a")]:
        assert_refused(command("ask", tmp_path / name, "Who?"), message)
    assert_refused(command("score", questions, "--data", questions), "damaged")


def test_another_model_needs_the_switch(command, tmp_path):
    arguments = ["ask", candidates(), "Who?", "--model", save_tiny(tmp_path, "qwen3", seed=1)]
    assert_refused(command(*arguments), "--allow_other_model")
    for switch in (["--allow_other_model"], ["--allow_other_model", "true"]):
        status, _, err = command(*arguments, *switch)
        assert status == 0
        assert "not calibrated" in err


@pytest.mark.parametrize(("verb", "option"), [("score", "--data"), ("ask", "--on_risk")])
def test_help_lists_the_options(command, verb, option):
    status, out, _ = command(verb, "--help")
    assert status == 0
    assert option in out
    assert "flag risks above this" in " ".join(out.split())
