"""Tuning and testing a guard's actions, on a tiny model and a labeller made for it."""

import json
import shutil
import zlib

import numpy as np
import pytest
import torch

import halluscope
from halluscope.cli.main import main
from halluscope.guard.benefit import fit_benefit
from halluscope.inference.stronger import RETRIES
from halluscope.labels.labeller import Label
from halluscope.labels.match import MatchLabeller
from halluscope.pipeline.guard import action_tuning as tuning
from tests.judge_server import serving
from tests.runs import arguments, read_lines, refusal, run, write_lines

QUICK = [
    "--features.candidates=[]",
    "--actions.features=[prompt_last+answer_mean@2+answer_confidence]",
    "--generation.until=end",
    "--generation.max_new_tokens=3",
    "--model.lr=0.01",
    "--actions.samples=2",
]
# The model is right on Paris. The stronger one is also right on Lima, and nobody on the rest.
KINDS = ("Paris", "Lima in Peru", "राजधानी क्या है")
STRONG = "from above"


def strong(request):
    return STRONG


@pytest.fixture(scope="module", autouse=True)
def grading():
    def label(row):
        is_right = "Paris" in row.question or ("Lima" in row.question and row.response == STRONG)
        # A few answers go either way, by their text.
        is_lucky = zlib.crc32(f"{row.question}{row.response}".encode()) % 12 == 0
        return Label("correct" if is_right != is_lucky else "hallucinated")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MatchLabeller, "measure", lambda _, rows: list(map(label, rows)))
        yield


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rows = [{"question": f"{n} is {KINDS[n % 3]}?", "reference": "x"} for n in range(180)]
    return write_lines(tmp_path_factory.mktemp("actions") / "rows.jsonl", rows)


@pytest.fixture(scope="module")
def endpoint():
    with serving(strong) as served:
        yield served


@pytest.fixture(scope="module")
def finished(data, endpoint, tiny_folder, grading):
    flags = ["--escalate_to=large", f"--escalate_url={endpoint[0]}", "--budget=0.5"]
    steering = [
        "--actions.layers=[2..3]",
        "--actions.alphas=[-4]",
        "--actions=steer,retry,escalate",
    ]
    return run(data, tiny_folder, data.parent / "run", *QUICK, *flags, *steering, recipe="guard")


def result_of(folder):
    return json.loads((folder / "metrics.json").read_text())["actions"]


def test_the_policy_escalates_within_its_budget_the_questions_that_it_helps(finished):
    result = result_of(finished)
    assert list(result["tried"]) == ["steer", "retry", "escalate"]
    assert result["policy"]["rules"][-1]["action"] == "escalate"
    alone = result["tried"]["escalate"]
    assert 0.2 < alone["arms"]["gate"]["share"] <= 0.5
    assert alone["gate_minus"]["random"]["low"] > 0
    lines = [own for own in read_lines(finished / "actions.jsonl") if own["action"] == "escalate"]
    benefits = [[own["benefit"] for own in lines if kind in own["question"]] for kind in KINDS]
    assert sorted(benefits[1])[len(benefits[1]) // 2] > max(benefits[0] + benefits[2])
    assert result["tried"]["retry"]["majority_vote"]["cost"] > 1


def test_the_live_guard_gives_the_answers_that_were_tested(finished):
    tested = read_lines(finished / "guarded.jsonl")
    detector = halluscope.load(finished / "guard.ckpt", escalate_to=strong)
    rows = [{"id": line["id"], "question": line["question"]} for line in tested]
    replies = [e for e in detector.stream(rows) if isinstance(e, halluscope.Reply)]
    live = [(own.action, own.response) for own in sorted(replies, key=lambda own: own.row)]
    assert live == [(line["action"], line["response"]) for line in tested]
    accuracy = sum(line["outcome"] == "correct" for line in tested) / len(tested)
    assert accuracy == pytest.approx(result_of(finished)["policy"]["accuracy"]["value"])


def test_the_checkpoint_names_no_helper(finished):
    stored = torch.load(finished / "guard.ckpt", weights_only=True)["halluscope"]
    assert not any(word in repr(stored) for word in ("127.0.0.1", "large", "http"))
    probe = torch.load(finished / "probe.ckpt", weights_only=True)["halluscope"]
    assert (stored["format_version"], probe["format_version"]) == (4, 4)


def test_another_budget_asks_nobody_again_and_refusals_come_last(finished, endpoint, tmp_path):
    copy, asked = shutil.copytree(finished, tmp_path / "copy"), len(endpoint[1])
    assert main(["run", str(copy), "--budget=0.25", "--actions=escalate,refuse", "--trust"]) == 0
    policy = result_of(copy)["policy"]
    assert len(endpoint[1]) == asked
    assert policy["share"] < result_of(finished)["policy"]["share"]
    assert policy["paths"]["refuse"] == policy["outcomes"]["abstained"] > 0


def test_an_action_that_does_not_help_is_left_out(finished, tmp_path):
    (documents := tmp_path / "documents").mkdir()
    (documents / "a.txt").write_text("Paris.\n\nLima.")
    copy = shutil.copytree(finished, tmp_path / "copy")
    unset = ["--actions.escalate_to=null", "--actions.escalate_url=null", "--actions=retrieve"]
    assert main(["run", str(copy), f"--retrieve_from={documents}", *unset]) == 0
    result = result_of(copy)
    assert (result["policy"]["rules"], result["policy"]["cost"]) == ([], 1)
    assert 0 < result["tried"]["retrieve"]["failed"] < result["n"]


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr("halluscope.labels.judges.rate_limit.SHORTEST_WAIT", 0)
    monkeypatch.setattr("halluscope.labels.judges.rate_limit.LONGEST_GUESS", 0)


@pytest.mark.usefixtures("no_backoff")
def test_failed_calls_do_not_teach_the_gate_and_another_timeout_repeats_them_alone(
    finished, tmp_path, monkeypatch
):
    def flaky(request):
        return 503 if zlib.crc32(str(request).encode()) % 3 == 0 and not is_mended else STRONG

    copy, is_mended, seen = shutil.copytree(finished, tmp_path / "copy"), False, []
    monkeypatch.setattr(tuning, "fit_benefit", lambda *a: seen.append(a[3]) or fit_benefit(*a))
    # The endpoint's model has the name of a folder here, which must not become a path.
    monkeypatch.chdir(tmp_path)
    with serving(flaky) as (url, requests):
        flags = [f"--escalate_url={url}", "--escalate_to=copy", "--actions=escalate"]
        assert main(["run", str(copy), *flags]) == 0
        failed, before = result_of(copy)["tried"]["escalate"]["failed"], len(requests)
        is_mended = True
        assert main(["run", str(copy), "--actions.timeout=60"]) == 0
    unknown = [np.isnan(after).sum() for after in seen]
    assert unknown[0] > unknown[1] == 0
    assert len(requests) - before == unknown[0] + failed
    assert result_of(copy)["tried"]["escalate"]["failed"] == 0
    assert "escalate_to: copy\n" in (copy / "config.yaml").read_text()


@pytest.mark.usefixtures("no_backoff")
def test_an_endpoint_that_is_down_ends_the_run_early(finished, tmp_path, capsys):
    copy = shutil.copytree(finished, tmp_path / "copy")
    with serving(lambda _: 503) as (url, requests):
        message = refusal(capsys, ["run", copy, f"--escalate_url={url}", "--actions=escalate"])
    assert "HTTP 503" in message
    assert len(requests) < 50 * (1 + RETRIES)
    assert result_of(copy) == result_of(finished)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--budget=40"], "share of questions"),
        (["--actions=retrieve"], "--retrieve_from"),
        (["--actions=rewrite"], "reads the answer"),
        (["--retrieve_from=nowhere"], "no nowhere"),
    ],
)
def test_a_mistake_is_named_before_any_answer(flags, cause, data, tiny_folder, tmp_path, capsys):
    assert cause in refusal(capsys, arguments("run", data, tiny_folder, tmp_path, *flags))
    assert not (tmp_path / "answers.jsonl").exists()
