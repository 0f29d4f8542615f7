"""A user's own pooling, head, labeller, baseline and reader."""

import json
import shlex
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import halluscope as hs
from halluscope.cli.main import main
from tests.api import parts
from tests.api.parts import Gated, Mentions, own_mean, top_mean
from tests.runs import QUICK, read_lines, refusal

MODULE = parts.__name__
STORED = Path(__file__).parents[1] / "stored"


def test_a_pooling_is_given_what_the_built_in_ones_pool(llm):
    def surprise(answer):
        weights = -answer.logprobs
        return weights @ answer.states / weights.sum()

    def before(answer):
        assert len(answer.token_ids) == len(answer.entropies) == len(answer.states)
        answer.states.zero_()
        return answer.prompt_state.numpy()

    rows = [{"question": "Who?", "response": text} for text in ("Lima is in Peru", "a", "")]
    pairs = {"before": "prompt_last", "own_mean": "answer_mean", "surprise": "answer_surprise"}
    names = [f"{name}@1..3" for pair in pairs.items() for name in pair]
    features = hs.extract(
        rows[:2], llm, names, poolings=[before, own_mean, surprise], prefixes=[50]
    )
    for own, ours in pairs.items():
        np.testing.assert_allclose(features[f"{own}@1..3"], features[f"{ours}@1..3"], atol=0.02)
    np.testing.assert_allclose(
        features["own_mean@1..3:50%"], features["answer_mean@1..3:50%"], atol=1e-4
    )
    empty = hs.extract(rows[2:], llm, "own_mean+answer_mean@2", poolings=[own_mean])
    assert list(empty) == ["own_mean@2+answer_mean@2"]
    np.testing.assert_allclose(empty["own_mean@2"], empty["answer_mean@2"], atol=1e-5)


@pytest.mark.parametrize(
    ("poolings", "named"),
    [
        ({"mine": lambda answer: answer.states}, r"gave the shape \[\d+, 32\]"),
        ({"mine": lambda answer: None}, "gave NoneType"),
        ({"mine": lambda answer: answer.states[0] / 0}, "NaN or infinity for row '0'"),
        ([lambda answer: 1], "cannot be called '<lambda>'"),
        ({"mine": own_mean, "answer_mean": own_mean}, "cannot be called 'answer_mean'"),
        ({"mine": own_mean, "spare": own_mean}, "None of `features` uses the pooling spare"),
        ([top_mean, partial(top_mean, count=1)], "Two of your own parts are called top_mean"),
    ],
)
def test_a_faulty_pooling_is_named(llm, poolings, named):
    with pytest.raises(hs.HalluscopeError, match=named):
        hs.extract([{"question": "Who?", "response": "Lima is"}], llm, "mine@2", poolings=poolings)


def test_a_probe_on_a_custom_pooling_runs_live_as_the_built_in_one_does(labelled, llm):
    detectors = [
        hs.load(hs.fit(features, max_epochs=2), model=llm)
        for features in (
            hs.extract(labelled, llm, "own_mean+prompt_last@2", poolings=[own_mean]),
            hs.extract(labelled, llm, "answer_mean+prompt_last@2"),
        )
    ]
    row = {"question": "Who?", "response": "Lima is in Peru. It is a city."}
    risks = []
    for detector in detectors:
        (score,), reply = detector.score([row]), detector.ask("Who wrote the book?")
        risks.append([own.risk for own in (score, *score.sentences, reply, *reply.tokens)])
    assert len(risks[0]) > 5
    np.testing.assert_allclose(*risks, atol=1e-4)
    with pytest.raises(hs.HalluscopeError, match="no pooling of your own"), hs.attach(detectors[0]):
        pass


def test_an_error_in_a_pooling_ends_its_request_alone(labelled, llm):
    def fussy(answer):
        assert len(answer.states) != 2 or not fussy.is_on
        return answer.states.mean(0)

    fussy.is_on = False
    features = hs.extract(labelled, llm, "fussy@2", poolings=[fussy])
    detector, fussy.is_on = hs.load(hs.fit(features, max_epochs=1), model=llm), True
    with pytest.raises(AssertionError):
        detector.ask("Who wrote the book?")
    assert not detector._extractor.engine.in_progress
    assert detector.score(labelled[:1])


@pytest.fixture(scope="module")
def saved(labelled, llm, tmp_path_factory):
    pooling = partial(top_mean, count=3)
    features = hs.extract(labelled, llm, ["top_mean@2", "top_mean@3"], poolings=[pooling])
    probe = hs.fit(features, hs.Probe(head=Gated, lr=0.05), max_epochs=3)
    probe.save(path := tmp_path_factory.mktemp("custom") / "probe.ckpt")
    return path, probe, features, pooling


def test_a_head_of_ones_own_is_trained_for_each_feature(saved):
    _, probe, features, _ = saved
    assert probe.select("top_mean@3L/4").features == ["top_mean@3"]
    table = hs.evaluate(probe, features, baselines={"lima": Mentions("Lima")}).to_pandas()
    assert table.auroc[["top_mean@2", "top_mean@3", "lima"]].min() > 0.9
    assert sum(isinstance(module, Gated) for module in probe.modules()) == 2


def test_a_checkpoint_names_the_parts_that_it_needs(saved, llm, tmp_path, capsys):
    path, probe, features, pooling = saved
    for custom, named in [
        (
            None,
            f"head 'Gated', which in training was '{MODULE}.Gated', and the pooling.*`custom`",
        ),
        ([Gated], "needs the pooling 'top_mean'"),
        ([Gated, top_mean], '{"count": 3}, and this one has {}'),
        ({"Gated": lambda width: Gated(width, 5), "top_mean": pooling}, "has other weights"),
    ]:
        with pytest.raises(hs.HalluscopeError, match=named):
            hs.load(path, model=llm, custom=custom)
    with pytest.raises(hs.HalluscopeError, match="needs the head"):
        hs.Probe.load(path).risk(features)
    assert main(["info", str(path)]) == 0
    assert f"the head {MODULE}.Gated" in capsys.readouterr().out
    hs.Probe.load(path).select().save(tmp_path / "copy.ckpt")
    scores = hs.load(tmp_path / "copy.ckpt", model=llm, custom=[Gated, pooling]).score(
        features.rows[:4]
    )
    np.testing.assert_allclose(scores.to_pandas().risk, probe.risk(features)[:4], atol=1e-3)


def test_a_stored_checkpoint_with_parts_still_gives_its_risks():
    folder = STORED / "v3/parts"
    custom = [Gated, partial(top_mean, count=3)]
    detector = hs.load(folder / "custom/probe.ckpt", model=STORED / "v2/model", custom=custom)
    before = read_lines(folder / "risks.jsonl")
    risks = [score.risk for score in detector.score(before)]
    assert risks == pytest.approx([row["risk"] for row in before], abs=1e-4)


def test_nothing_that_a_checkpoint_names_is_imported(saved, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("halluscope.custom.resolve_name", pytest.fail)
    stored, path = torch.load(saved[0], weights_only=True), tmp_path / "probe.ckpt"
    stored["halluscope"]["origin"]["labeller"] = f"{MODULE}.words"
    torch.save(stored, path)
    command = ["calibrate", path, "--data", tmp_path / "nowhere.jsonl", "--out", tmp_path / "run"]
    assert "nowhere" in refusal(capsys, command)
    stored["hyper_parameters"]["head"] = {"class_path": f"{MODULE}.Gated"}
    torch.save(stored, path)
    with pytest.raises(hs.HalluscopeError, match="must be one of linear"):
        hs.Probe.load(path)


def test_a_recipe_names_every_kind_of_part_by_class_path(tiny_folder, tmp_path, capsys):
    def part(name, **init_args):
        return {"class_path": f"{MODULE}.{name}", "init_args": init_args}

    recipe = {
        "examples": {"reader": part("rows", count=80)},
        "labels": {"labeller": part("by_own_column")},
        "features": {"poolings": [part("top_mean", count=3) | {"name": "top3"}]},
        "model": {"head": part("Gated", rank=2)},
        "evaluation": {"baselines": [part("Mentions", word="Lima"), f"{MODULE}.words"]},
    }
    (path := tmp_path / "mine.yaml").write_text(yaml.safe_dump(recipe))
    out, options = tmp_path / "run", [*QUICK, "--features.candidates=[top3@L/2]", "--trust"]
    assert main(["run", str(path), f"--model={tiny_folder}", f"--out={out}", *options]) == 0
    metrics = json.loads((out / "metrics.json").read_bytes())
    assert (metrics["feature"], metrics["baselines"]["Mentions"]["value"]) == ("top3@2", 1)
    assert metrics["baselines"]["words"]["value"] is not None
    assert metrics["rows"]["hallucinated"] == 40

    suggested = shlex.split(capsys.readouterr().out.rpartition("halluscope ")[2])
    assert main(suggested) == 0
    score = ["score", str(out), f"--data={out / 'answers.jsonl'}"]
    assert "supply it with --custom" in refusal(capsys, score)
    own = map(json.dumps, (recipe["model"]["head"], *recipe["features"]["poolings"]))
    assert main([*score, "--custom", *own]) == 0
    risks = [json.loads(line)["risk"] for line in capsys.readouterr().out.splitlines()]
    expected = [row["risk"] for row in read_lines(out / "predictions.jsonl")]
    np.testing.assert_allclose(risks, expected, atol=1e-3)
    misspelt = ["run", path, f"--out={out}", "--labels.labeller=nowhere.mine"]
    assert "nowhere.mine cannot be imported" in refusal(capsys, misspelt)


def test_a_run_redoes_the_work_of_a_part_that_has_changed(frame, llm, quick, tmp_path):
    def run(sign, word):
        own = {
            "features.poolings": {"mine": lambda answer: sign * answer.states.mean(0)},
            "features.candidates": ["mine@2"],
            "labels.labeller": lambda row: word in row["response"],
        }
        result = hs.run("qa", data=frame, model=llm, out=tmp_path, overrides=quick | own)
        return result.predictions.outcome[1], hs.Probe.load(tmp_path).bank.stacks[0].center.sum()

    (outcome, center), (other_outcome, other_center) = run(1, "Lima"), run(-1, "city")
    assert (outcome, other_outcome) == ("hallucinated", "correct")
    assert center * other_center < 0
