"""What a report or a command says is what a user then finds."""

import html
import json
import re
import shlex

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import halluscope
from halluscope.cli.main import main
from halluscope.cli.options import parse
from halluscope.cli.using import detector_from
from halluscope.data.record import Example
from halluscope.features.feedback import FeedbackStore
from halluscope.guard.policy import Policy
from tests.inference.trained import PROMPT, candidates
from tests.runs import arguments, judged_rows, read_lines, refusal, run, write_lines
from tests.serve.test_policy import client_of


def outcome_of(row):
    """A labeller for a random model: every third question is hard, and it declines every fifth."""
    number = int(row["id"])
    return (
        "abstained"
        if number % 5 == 0
        else "hallucinated"
        if number % 3 == 0 or number % 97 == 0
        else "correct"
    )


@pytest.mark.parametrize("balance", [False, True])
def test_the_reports_command_gives_the_reports_shares(balance, tiny_folder, tmp_path):
    rows = [
        {"question": f"{'Is Lima in Peru' if n % 3 == 0 else 'Who wrote'} {n}?"} for n in range(400)
    ]
    settings = ["--split.val=0.4", "--split.test=0.2", f"--labels.balance={balance}"]
    settings += [f"--labels.labeller={__name__}.outcome_of", "--generation.max_new_tokens=2"]
    folder = run(
        write_lines(tmp_path / "rows.jsonl", rows), tiny_folder, tmp_path / "run", *settings
    )
    page = (folder / "report.html").read_text()
    choices, command = (
        html.unescape(re.search(f'data-{n}="(.*?)"', page)[1]) for n in ("choices", "command")
    )
    choice = next(choice for choice in json.loads(choices) if choice["percent"] == 15)
    _, verb, *given = shlex.split(command.replace("THRESHOLD", choice["threshold"]))
    options = parse(verb, "", given)

    tested = [line for line in read_lines(folder / "predictions.jsonl") if line["split"] == "test"]
    with client_of(detector_from(options), options.on_risk) as client:

        def passes(line):
            body = {"messages": [{"role": "user", "content": rows[int(line["id"])]["question"]}]}
            return (
                client.post("/v1/chat/completions", json=body).json()["halluscope"]["action"]
                == "pass"
            )

        passed = [line["outcome"] for line in tested if passes(line)]
    answers = [outcome for outcome in passed if outcome != "abstained"]
    assert 0 < len(answers) < len(passed) < len(tested)
    assert f"answers {len(answers) / len(tested):.1%}" in choice["text"]
    wrong = answers.count("hallucinated")
    assert (
        f"those answers {wrong / len(answers):.1%}" if wrong else f"0 in {len(answers)}"
    ) in choice["text"]


@pytest.mark.parametrize("width", [16, 256])
def test_the_default_head_matches_scikit_learn_on_300_rows(width):
    generator = np.random.default_rng(0)
    labels = generator.integers(2, size=2300)
    # The signal is faint beside a few strong directions that all the columns share.
    vectors = (
        generator.normal(size=(2300, width))
        + np.outer(labels, generator.normal(size=width)) * 2.5 / width**0.5
    )
    vectors += 1.5 * generator.normal(size=(2300, 4)) @ generator.normal(size=(4, width))
    rows = [
        {"question": f"Question number {n}?", "hallucinated": int(own)}
        for n, own in enumerate(labels[:300])
    ]
    probe = halluscope.fit(halluscope.Features(rows, {"mine": vectors[:300]}))
    theirs = LogisticRegression(max_iter=1000).fit(vectors[:210], labels[:210])
    ours, rival = probe.risk(vectors[300:]), theirs.decision_function(vectors[300:])
    assert roc_auc_score(labels[300:], ours) > roc_auc_score(labels[300:], rival) - 0.03


@pytest.fixture
def new_rows(tmp_path):
    rows = [
        row | {"question": f"Name {row['id']} please", "group": None} for row in judged_rows(120)
    ]
    return write_lines(tmp_path / "new.jsonl", rows)


def test_calibrate_obeys_a_model_setting_or_refuses_it(new_rows, tmp_path, capsys):
    command = ["calibrate", str(candidates()), f"--data={new_rows}", f"--out={tmp_path / 'run'}"]
    assert "--model.lr would have no effect" in refusal(capsys, [*command, "--model.lr=0.1"])
    assert "--model.head" in refusal(capsys, [*command, "--refit", "--model.head=mind"])
    assert main([*command, "--model.threshold=0.2"]) == 0
    assert halluscope.Probe.load(tmp_path / "run").threshold == pytest.approx(0.2)


def test_a_tolerance_that_cannot_be_met_fails_and_keeps_its_result(
    judged_file, tiny_folder, tmp_path, capsys
):
    bound = ["--split.calibration=0.25", "--risk_bound.tolerance=0.001"]
    command = arguments("run", judged_file, tiny_folder, tmp_path / "run", *bound)
    assert "No bound is stated" in refusal(capsys, command)
    assert (tmp_path / "run" / "report.html").exists()


@pytest.mark.parametrize("refit", [False, True])
def test_a_guard_calibrated_on_feedback_is_a_private_guard(refit, tmp_path):
    guard = halluscope.Probe.load(candidates()).select(PROMPT)
    vectors = np.random.default_rng(0).normal(size=(200, guard.bank.widths[PROMPT])).astype("f")
    risks = guard.risk(vectors)
    guard.policy = Policy.of(refuse_above=float(np.sort(risks)[149:151].mean()))
    guard.save(tmp_path / "guard.ckpt")
    (folder := tmp_path / "feedback").mkdir(0o755)
    store = FeedbackStore(folder, guard.origin.provenance, PROMPT)
    for number in np.flatnonzero(risks <= guard.policy.gate.refuse_above):
        row = Example(id=str(number), question=f"What is thing {number}?", response="It is.")
        store.keep(row, {PROMPT: vectors[number]})
        store.judge(row.id, bool((risks[number] > np.median(risks)) != (number % 9 == 0)))
    command = [
        "calibrate",
        str(tmp_path / "guard.ckpt"),
        f"--data={folder}",
        f"--out={tmp_path / 'run'}",
    ]
    assert main(command + ["--refit"] * refit) == 0
    new = halluscope.Probe.load(tmp_path / "run")
    refused = new.risk(vectors) > new.policy.gate.refuse_above
    assert np.mean(refused == (risks > guard.policy.gate.refuse_above)) >= (0.85 if refit else 1)
    written = [*folder.iterdir(), *(tmp_path / "run").rglob("*")]
    assert {path.stat().st_mode & 0o077 for path in written} == {0}
