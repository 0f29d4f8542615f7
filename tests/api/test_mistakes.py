"""What Python says of a mistake: it names arguments, and lets no unknown key pass."""

import ast
import re
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest

import halluscope as hs
from tests.runs import refusal

ROW = {"question": "Who?", "response": "Ada"}


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        (lambda: hs.read([{"Prompt": "Who?"}]), '`read(columns={"question": "NAME"})`'),
        (lambda: hs.read([ROW], columns={"questoin": "a"}), "there is no field 'questoin'"),
        (lambda: hs.read([ROW], hub_splitt="a"), "takes no 'hub_splitt'"),
        (lambda: hs.read([ROW], limit=0), "`read(limit=...)` is 0"),
        (lambda: hs.read(ROW), "[row]"),
        (lambda: hs.read("Who wrote it? " * 30), "put it in a list"),
        (
            lambda: hs.read(pd.DataFrame({"question": ["Who?", None]})),
            "row 1: the question is empty",
        ),
        (lambda: hs.read(pd.DataFrame([["a", "b"]], columns=["question"] * 2)), "two columns"),
        (
            lambda: hs.read(datasets.DatasetDict(test=datasets.Dataset.from_list([ROW]))),
            "data['test']",
        ),
        (lambda: hs.label([ROW]), '`read(columns={"reference": "NAME"})`'),
        (lambda: hs.label([ROW], "judge"), '`judge={"model": ...}`'),
        (lambda: hs.label([ROW], "judge", judge={"modle": "a"}), "`judge` takes no 'modle'"),
        (lambda: hs.label([ROW], judge={"model": "a"}), '`labeller="judge"`'),
        (lambda: hs.label([ROW], lambda row: 0.7), "gave 0.7 for row '0'"),
        (lambda: hs.label([ROW], lambda row: row["gold"]), "Row '0' has no 'gold'"),
        (lambda: hs.LLM("./nowhere"), "Give another with `model`"),
        (lambda: hs.LLM("./nowhere", until="word"), "`until` is end or line or sentence"),
        (lambda: hs.LLM(object()), "`model` is a object"),
        (lambda: hs.LLM(object(), dtype="float16"), "Leave out `dtype`"),
        (lambda: hs.Features([ROW], np.zeros((2, 3))), "Give [1, width]"),
        (lambda: hs.Probe(lr=0), "`lr` must be above 0"),
        (lambda: hs.FeatureDataModule(batch_size=1), "`batch_size` is 1"),
        (lambda: hs.fit(np.zeros((2, 3))), "`Features(data, arrays)`"),
        (lambda: hs.fit(hs.Features([ROW], np.zeros((1, 3)))), "Call `label`"),
        (lambda: hs.run("qa", folds=1), "`folds` is 1"),
        (
            lambda: hs.run("qa", overrides={"trainer.max_epoks": 1}),
            "'trainer' does not accept option 'max_epoks'",
        ),
        (lambda: hs.run("qa", overrides={"labels": {"labeler": "judge"}}), "labeler"),
        (lambda: hs.run("qa", overrides={"trainer.logger": object()}), "holds a object"),
        (
            lambda: hs.run("qa", overrides={"risk_bound.tolerance": 0.1}),
            '{"split.calibration": 0.25}',
        ),
    ],
)
def test_an_error_names_the_argument(mistake, named):
    with pytest.raises(hs.HalluscopeError) as caught:
        mistake()
    assert named in str(caught.value)
    assert "--" not in re.sub("`halluscope [^`]*`", "", str(caught.value))


def test_no_message_has_a_bare_flag():
    """But in the modules that only a verb reaches, and the flags of other programs."""
    only_verbs = ("cli", "serve", "report", "verbs.py", "transfer.py", "feedback.py")
    left = set()
    for path in Path(hs.__file__).parent.rglob("*.py"):
        tree = ast.parse(path.read_bytes() if set(path.parts).isdisjoint(only_verbs) else "")
        for raised in (node for node in ast.walk(tree) if isinstance(node, ast.Raise)):
            texts = [n.value for n in ast.walk(raised) if isinstance(n, ast.Constant)]
            message = re.sub("`halluscope [^`]*`", "", " ".join(map(str, texts)))
            left |= set(re.findall(r"--[a-z][\w.-]*\w", message))
    assert left <= {"--nproc-per-node", "--nnodes", "--upgrade", "--ckpt_path"}


def test_an_error_has_its_setting_as_data_and_leaves_the_users_text_alone():
    with pytest.raises(hs.HalluscopeError, match=r"'use --llm\.dtype float16'") as caught:
        hs.label([ROW | {"id": "use --llm.dtype float16", "response": None, "reference": "a"}])
    assert caught.value.setting == "examples.columns.response"


def test_the_command_line_keeps_its_flags_where_it_calls_a_public_function(capsys):
    command = ["ask", "tests/stored/v1/text", "Who?", "--model", "./nowhere"]
    assert "Give another with --model" in refusal(capsys, command)


def test_an_unknown_key_is_named_once_and_kept(caplog, probe, llm):
    rows = hs.label(hs.read([ROW | {"reference": "Ada", "cattegory": "a"}]))
    assert list(rows.cattegory) == ["a"]
    hs.load(probe, model=llm).score([ROW | {"contxt": "Ada wrote it."}])
    first, second = caplog.messages
    assert "'cattegory'" in first
    assert "'contxt'" in second
    assert "`read(columns=" in second


def test_steps_that_do_not_fit_together_say_so(labelled, features, probe, llm, model, caplog):
    with pytest.raises(hs.HalluscopeError, match="Call `answer` first"):
        hs.extract(["Who?"], llm, "answer_mean@2")
    with pytest.raises(hs.HalluscopeError, match="The probe reads prompt_last@4"):
        hs.evaluate(probe, hs.extract(labelled, llm, "answer_mean@2"))
    with pytest.raises(hs.HalluscopeError, match="Change both"):
        hs.fit(hs.Features(features.rows.assign(hallucinated=False), features))
    answered = hs.answer(["Who?"], hs.LLM(model, system="Be brief.", max_new_tokens=2))
    hs.extract(answered, llm, "answer_mean@2")
    assert "another prompt" in caplog.messages[0]
