"""A guard from questions to its evaluation, on a tiny model and a labeller made for it."""

import json
import shutil
import zlib
from collections import Counter

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import halluscope
from halluscope.cli.main import main
from halluscope.features.extractor import Extractor
from halluscope.guard.policy import WITHHELD
from halluscope.guard.vectors import random_like
from halluscope.labels.labeller import Label
from halluscope.labels.match import MatchLabeller
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.config.recipes import recipe_arguments
from halluscope.pipeline.guard import vectors
from tests.runs import arguments, read_lines, refusal, run, write_lines
from tests.tiny import WIDTH, tiny_model, tiny_tokenizer

GUARD = [
    "--features.candidates=[prompt_last@2]",
    "--generation.until=end",
    "--trainer.max_epochs=10",
    "--model.lr=0.01",
    "--steering.vectors.sources=[errors]",
    "--steering.vectors.layers=[2]",
    "--steering.tuning.alphas=[-4]",
    "--steering.tuning.passes=[3]",
    "--steering.tuning.keep=0.8",
    "--steering.latency_rows=2",
]


def questions(count=240, start=0):
    return [
        {
            "id": str(n),
            "question": f"{n} is {'Lima in Peru' if n % 2 else 'Paris'}?",
            "reference": "x",
        }
        for n in range(start, start + count)
    ]


def prompt_tokens(tokenizer, question):
    turn = [{"role": "user", "content": question}]
    return tokenizer.apply_chat_template(turn, add_generation_prompt=True)["input_ids"]


def plain_answer(module, tokenizer, question, added):
    """By transformers' own loop, with `added` to block 2's last state in the first three passes."""
    passes = iter(range(3))

    def add(_block, _inputs, states):
        if next(passes, None) is not None:
            states[:, -1] += added

    prompt = torch.tensor([prompt_tokens(tokenizer, question)])
    with module.model.layers[1].register_forward_hook(add):
        tokens = module.generate(prompt, max_new_tokens=6, do_sample=False, pad_token_id=1)
    return tokenizer.decode(tokens[0, prompt.shape[1] :], skip_special_tokens=True)


@pytest.fixture(scope="module", autouse=True)
def grading(tiny_folder):
    """Most answers on Lima are wrong, and a few others. Any answer that was changed abstains."""
    module, tokenizer, usual = tiny_model("qwen3"), tiny_tokenizer(), {}

    def label(row):
        if row.question not in usual:
            usual[row.question] = plain_answer(module, tokenizer, row.question, torch.zeros(WIDTH))
        if row.response != usual[row.question]:
            return Label("abstained")
        is_exception = zlib.crc32(row.question.encode()) % 100 == 0
        return Label("hallucinated" if ("Lima" in row.question) != is_exception else "correct")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MatchLabeller, "measure", lambda _, rows: list(map(label, rows)))
        yield


def guard_run(folder, model, *more, verb="run"):
    data = write_lines(folder / "rows.jsonl", questions())
    return run(data, model, folder / "run", *GUARD, *more, recipe="guard", verb=verb)


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_folder, grading):
    arms = "--steering.arms=[ablations,cautious_prompt]"
    never_refusing = "--steering.tuning.keep_with_refusals=null"
    return guard_run(tmp_path_factory.mktemp("guard"), tiny_folder, arms, never_refusing)


@pytest.fixture
def copied(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def metrics_of(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_the_evaluation_has_every_arm_on_the_same_rows(finished):
    steering = metrics_of(finished)["steering"]
    arms = steering["arms"]
    assert len(arms) == 5 + 6 + 1
    assert len({(arm["n"], arm["baseline_accuracy"]) for arm in arms.values()}) == 1
    assert arms["untouched"]["wrong_reduction"]["value"] == 0
    steered = arms["steering_alone"]["paths"]["steer"]
    assert arms["random_direction"]["paths"]["steer"] == steered > 0
    assert arms["refusing_instead"]["paths"]["refuse"] == steered
    assert arms["every_prompt"]["paths"]["pass"] == 0
    assert arms["policy"]["latency"]["ratio"]["n"] == 2
    assert steering["risk_coverage"]["untouched"][-1]["coverage"] == 1
    tags = EventAccumulator(str(finished / "tensorboard")).Reload().Tags()
    assert "steering/policy/wrong_reduction" in tags["scalars"]
    assert "steering/risk_coverage" in tags["images"]
    assert "Risk and coverage" in (finished / "report.html").read_text()


def test_the_figures_are_at_the_threshold_of_the_checkpoint_that_each_describes(finished):
    metrics, page = metrics_of(finished), (finished / "report.html").read_text()
    guard, probe = (halluscope.Probe.load(finished / f"{n}.ckpt") for n in ("guard", "probe"))
    assert metrics["threshold"] == guard.threshold != probe.threshold
    assert f"Flagging risks above {guard.threshold:.3f}" in page
    # The guard gives the answers that it steers too, so they count among those that are wrong.
    given = metrics["steering"]["arms"]["policy"]["treated_outcomes"]
    wrong = given["hallucinated"] / (given["hallucinated"] + given["correct"])
    assert f"Of the answers that it gives, {wrong:.0%} are wrong" in page
    assert not any(text in page for text in ("as saved", "Of the answers that pass"))
    assert all(text in page for text in ("guard.ckpt</dd>", "<dd>halluscope run guard --data="))
    tested = [row for row in read_lines(finished / "predictions.jsonl") if row["split"] == "test"]
    for checkpoint in (guard, probe):
        flags = [row["risk"] > checkpoint.threshold for row in tested if row["hallucinated"]]
        scores = checkpoint.origin.scores
        assert scores["threshold"] == checkpoint.threshold
        assert scores["recall_hallucinated"]["value"] == pytest.approx(sum(flags) / len(flags))


def test_compare_on_the_runs_files_gives_the_runs_figures(finished, capsys):
    files = [str(finished / name) for name in ("baseline.jsonl", "guarded.jsonl")]
    assert main(["compare", *files, "--json"]) == 0
    found, arm = (
        json.loads(capsys.readouterr().out),
        metrics_of(finished)["steering"]["arms"]["policy"],
    )
    assert found.pop("warnings") == []
    assert found == {key: arm[key] for key in found}


def test_the_vector_and_each_arms_figures_are_those_of_a_plain_loop(finished):
    """The labeller rewards any change, so only the very answers show that steering is right."""
    module, tokenizer = tiny_model("qwen3"), tiny_tokenizer()
    lines = zip(*(read_lines(finished / f"{n}.jsonl") for n in ("answers", "splits")), strict=True)
    states = {0: [], 1: []}
    for answer, line in lines:
        if line["split"] == "train":
            start = answer["token_ids"][:5]
            tokens = torch.tensor([prompt_tokens(tokenizer, answer["question"]) + start])
            layer = module(tokens, output_hidden_states=True).hidden_states[2]
            # An empty answer is read at the prompt's last token.
            states[line["hallucinated"]].append(layer[0, -max(len(start), 1) :].mean(0).detach())
    vector = torch.stack(states[1]).mean(0) - torch.stack(states[0]).mean(0)
    policy = halluscope.Probe.load(finished / "guard.ckpt").policy
    torch.testing.assert_close(dict(policy.vector.vectors), {2: vector}, atol=1e-4, rtol=1e-4)

    untouched, guarded = (read_lines(finished / f"{n}.jsonl") for n in ("baseline", "guarded"))
    steering = metrics_of(finished)["steering"]
    is_steered = [row["risk"] > steering["steering_alone"]["steer_above"] for row in guarded]
    assert 0 < sum(is_steered) < len(guarded)
    for arm, added in (
        ("steering_alone", vector),
        ("random_direction", random_like({2: vector}, 0)[2]),
    ):
        outcomes = Counter()
        for before, after, steered in zip(untouched, guarded, is_steered, strict=True):
            answer = plain_answer(module, tokenizer, before["question"], -4 * steered * added)
            outcomes[before["outcome"] if answer == before["response"] else "abstained"] += 1
            assert after["response"] == answer or arm != "steering_alone"
        assert Counter(steering["arms"][arm]["treated_outcomes"]) == outcomes


@pytest.mark.parametrize(
    ("keep", "action"),
    [("null", "steer"), ("0.85", "refuse")],
)
def test_the_saved_guard_does_live_what_was_evaluated(copied, keep, action):
    assert main(["run", str(copied), f"--steering.tuning.keep_with_refusals={keep}"]) == 0
    assert "policy" in torch.load(copied / "guard.ckpt", weights_only=True)["halluscope"]
    rows, baseline = (read_lines(copied / name) for name in ("guarded.jsonl", "baseline.jsonl"))
    guard = halluscope.load(copied / "guard.ckpt", refuse_unreliable=True)
    events = list(guard.stream([row["question"] for row in rows]))
    replies = {event.row: event for event in events if isinstance(event, halluscope.Reply)}
    for number, (row, untouched) in enumerate(zip(rows, baseline, strict=True)):
        reply = replies[number]
        assert (reply.action, reply.response) == (row["action"], row["response"])
        assert reply.flagged == (reply.action != "pass")
        text = "".join(token.text for token in reply.tokens)
        assert text == {"pass": untouched["response"], "refuse": ""}.get(
            reply.action, reply.response
        )
        assert (reply.response == WITHHELD) == (reply.action == "refuse")
    assert {row["action"] for row in rows} == {"pass", action}


def test_no_test_row_is_touched_before_the_guard_is_saved(tiny_folder, tmp_path, monkeypatch):
    out, seen = guard_run(tmp_path, tiny_folder, verb="extract"), {"generate": [], "read": []}
    for name, ids in seen.items():

        def spy(self, rows, *more, method=getattr(Extractor, name), ids=ids):  # noqa: B008
            rows = list(rows)
            ids.extend(row.id for row in rows)
            return method(self, rows, *more)

        monkeypatch.setattr(Extractor, name, spy)
    assert main(["fit", f"--config={out}"]) == 0
    seen = {name: ids[:] for name, ids in seen.items()}
    assert main(["test", f"--config={out}"]) == 0
    split = {row["id"]: row["split"] for row in read_lines(out / "predictions.jsonl")}
    assert {split[row] for row in seen["generate"]} == {"val"}
    assert {split[row] for row in seen["read"]} == {"train"}
    # One setting was tried, so each row was steered once however many thresholds were.
    assert len(seen["generate"]) == len(set(seen["generate"]))


def test_another_share_to_keep_generates_no_validation_answer_again(copied, monkeypatch):
    monkeypatch.setattr(Extractor, "generate", pytest.fail)
    assert main(["fit", f"--config={copied}", "--steering.tuning.keep=0.9"]) == 0
    assert not (copied / "guarded.jsonl").exists()


def test_a_setting_of_null_survives_in_the_runs_config(finished):
    stored = Config(recipe_arguments(finished, {})).settings
    assert stored.steering.tuning.keep_with_refusals is None


def test_too_few_persona_pairs_are_reported_and_the_guard_only_refuses(copied):
    options = ["--steering.vectors.sources=[persona]", "--steering.tuning.keep_with_refusals=0.85"]
    assert main(["run", str(copied), *options, "--steering.arms=[]"]) == 0
    steering = metrics_of(copied)["steering"]
    assert "only 0 of 100 pairs" in steering["notes"][0]
    paths = steering["arms"]["policy"]["paths"]
    assert paths["steer"] == 0 < paths["refuse"]
    page = (copied / "report.html").read_text()
    assert "There was no vector to steer with" in page
    assert not any(words in page for words in ("Do not steer", "random direction</th>"))


def test_the_persona_vector_is_the_mean_difference_over_the_first_tokens(copied, monkeypatch):
    own = {
        "questions": ["Who?", "Why not?"],
        "prompts": [{"inviting": "Yes", "discouraging": "No"}],
    }
    (copied / "own.yaml").write_text(json.dumps(own))
    monkeypatch.setattr(vectors, "MIN_ROWS", 1)
    monkeypatch.setattr(vectors, "survives", lambda *_: True)
    settings = {"sources": ["persona"], "elicitation": str(copied / "own.yaml"), "answer_tokens": 2}
    command = ["fit", f"--config={copied}", f"--steering.vectors={json.dumps(settings)}"]
    assert main([*command, "--steering.vectors.shift=1"]) == 0
    module, tokenizer, expected = tiny_model("qwen3"), tiny_tokenizer(), torch.zeros(WIDTH)
    for system, sign in (("Yes", 1), ("No", -1)):
        for question in own["questions"]:
            turns = [{"role": "system", "content": system}, {"role": "user", "content": question}]
            prompt = tokenizer.apply_chat_template(
                turns, add_generation_prompt=True, return_tensors="pt"
            )
            tokens = module.generate(**prompt, max_new_tokens=2, do_sample=False, pad_token_id=1)
            states = module(tokens, output_hidden_states=True).hidden_states[2]
            expected += sign * states[0, -2:].mean(0).detach() / 2
    found = halluscope.Probe.load(copied / "guard.ckpt").policy.vector.vectors
    torch.testing.assert_close(dict(found), {3: expected}, atol=1e-4, rtol=1e-4)


def test_the_projection_gate_ranks_rows_along_an_imported_vector(copied):
    torch.save(vector := torch.linspace(-1, 1, WIDTH), copied / "v.pt")
    settings = {"sources": ["file"], "file": str(copied / "v.pt"), "file_layer": "layers[1]"}
    options = ["--steering.gate=projection", f"--steering.vectors={json.dumps(settings)}"]
    assert main(["fit", f"--config={copied}", *options]) == 0
    guard = halluscope.Probe.load(copied / "guard.ckpt")
    across = torch.ones(WIDTH)
    risks = guard.risk(torch.stack([0 * vector, across, vector]))
    assert risks[0] == pytest.approx(risks[1]) != risks[2]
    torch.testing.assert_close(dict(guard.policy.vector.vectors), {2: vector})


@pytest.mark.parametrize("name", ["probe.ckpt", "guard.ckpt"])
@pytest.mark.parametrize("refit", [[], ["--refit"]])
def test_a_checkpoint_is_fitted_to_new_rows_with_a_bound(finished, tmp_path, name, refit):
    data, out = write_lines(tmp_path / "new.jsonl", questions(300, 1000)), tmp_path / "new"
    old = shutil.copy(finished / name, tmp_path / "old.ckpt")
    options = [f"--data={data}", f"--out={out}", "--tolerance=0.2", "--trainer.max_epochs=2"]
    assert main(["calibrate", str(old), *options, *refit, "--steering.latency_rows=0"]) == 0
    before, after = (halluscope.Probe.load(path) for path in (old, out / name))
    bound = metrics_of(out)["promise"]
    assert bound["wrong"] < 0.2 * bound["let_through"]
    held = after.policy.gate.refuse_above if after.policy else after.threshold
    assert held == pytest.approx(bound["threshold"])
    weights = [probe.state_dict()["bank.stacks.0.output.weight"] for probe in (before, after)]
    assert torch.equal(*weights) != bool(refit)
    assert before.bank.slope != after.bank.slope
    assert (after.policy and after.policy.vector.key) == (
        before.policy and before.policy.vector.key
    )
    assert after.origin.labeller == "match"
    old.unlink()
    assert main(["run", str(out)]) == 0


def test_rows_that_a_checkpoint_was_fitted_on_support_no_bound(finished, tmp_path, capsys):
    fitted = {r["id"] for r in read_lines(finished / "predictions.jsonl") if r["split"] != "test"}
    known = [row for row in questions() if row["id"] in fitted]

    def command(name, rows):
        data = write_lines(tmp_path / f"{name}.jsonl", rows)
        options = [f"--data={data}", f"--out={tmp_path / name}", "--tolerance=0.2"]
        return ["calibrate", str(finished / "probe.ckpt"), *options]

    assert "Give new rows" in refusal(capsys, command("known", known))
    assert "No bound is stated" in refusal(capsys, command("mixed", known + questions(100, 1000)))
    predictions = read_lines(tmp_path / "mixed" / "predictions.jsonl")
    fresh = [r for r in predictions if r["split"] == "calibration" and r["id"] not in fitted]
    assert metrics_of(tmp_path / "mixed")["promise"]["rows"] == len(fresh) > 50


def test_evasive_text_earns_steering_nothing(tiny_folder, tmp_path, monkeypatch):
    graded = MatchLabeller.measure

    def evading(labeller, rows):
        labels = graded(labeller, rows)
        return [Label("abstained", "evasive") if x.outcome == "abstained" else x for x in labels]

    monkeypatch.setattr(MatchLabeller, "measure", evading)
    folder = guard_run(tmp_path, tiny_folder, verb="run")
    assert metrics_of(folder)["steering"]["arms"]["steering_alone"]["paths"]["steer"] == 0


def test_a_guard_is_not_tested_on_rows_whose_new_answers_cannot_be_judged(
    finished, tiny_folder, open_file, tmp_path, capsys
):
    options = [f"--data={open_file}", f"--model={tiny_folder}", f"--out={tmp_path / 'new'}"]
    command = ["test", "--config=qa", *options, f"--ckpt_path={finished / 'guard.ckpt'}"]
    assert "no usable `reference`" in refusal(capsys, command)


def test_a_guard_is_tested_on_other_questions(finished, tmp_path):
    data = write_lines(tmp_path / "new.jsonl", questions(30, 1000))
    options = [f"--data={data}", f"--out={tmp_path / 'new'}", "--steering.arms=[]"]
    assert (
        main(["test", f"--config={finished}", *options, f"--ckpt_path={finished / 'guard.ckpt'}"])
        == 0
    )
    assert len(read_lines(tmp_path / "new" / "guarded.jsonl")) == 30


@pytest.mark.parametrize(
    ("option", "named"),
    [
        ("--features.candidates=[answer_mean@2]", "before the first token"),
        ("--steering.vectors.layers=[9]", "layer 9"),
        ("--steering.vectors.sources=[file]", "file_layer"),
        ("--steering.vectors.sources=[checkpoint]", "needs a guard"),
        ("--risk_bound.tolerance=10", "0.1 for 10%"),
        ("--risk_bound.tolerance=0.1", "--split.calibration"),
        ("--examples.columns.reference=", "reference"),
    ],
)
def test_a_mistake_is_caught_before_the_weights_load(
    tiny_folder, tmp_path, capsys, monkeypatch, option, named
):
    monkeypatch.setattr("halluscope.models.loading._load_weights", pytest.fail)
    data = write_lines(
        tmp_path / "q.jsonl", [row | {"hallucinated": int(row["id"]) % 2} for row in questions(9)]
    )
    command = arguments("run", data, tiny_folder, tmp_path / "run", *GUARD, option, recipe="guard")
    assert named in refusal(capsys, command)
