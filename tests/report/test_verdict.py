from io import StringIO
from pathlib import Path

import numpy as np
import pytest
from markupsafe import Markup
from rich.console import Console

from halluscope import Probe
from halluscope.evaluation.summary import summarise
from halluscope.report import guard
from halluscope.report.card import card_tables, card_verdicts, describe, result_of, stored_scores
from halluscope.report.fragments import result_html
from halluscope.report.terminal import print_result
from halluscope.report.verdict import Report, advice, verdicts
from tests.report.results import actions, steering

WRONG = range(0, 100, 2)
STEERING = {
    "not_tried": ({"vector": False}, "no vector"),
    "too_few": ({"tuned_on": 12}, "Tuning had 12 rows"),
    "no_gain": ({}, "Do not steer"),
    "gain": ({"steered": WRONG}, "Steering beats a random direction: 50.0%"),
}


def verdict_on(word, metrics):
    (found,) = (verdict for verdict in verdicts(metrics) if word in verdict.question)
    return found.kind, " ".join(found.sentences)


@pytest.mark.parametrize("kind", STEERING)
def test_each_verdict_on_steering_is_the_same_in_the_terminal_the_page_and_the_card(metrics, kind):
    settings, words = STEERING[kind]
    metrics["steering"] = steering(**settings, refused=range(100, 160, 2))
    found, text = verdict_on("steering", metrics)
    assert (found, words in text) == (kind, True)
    assert ("Do not steer" in text) == (kind == "no_gain")

    print_result(metrics, console := Console(file=StringIO(), width=10_000))
    about = {
        "scores": stored_scores(metrics, True, "data"),
        "policy": metrics["steering"]["policy"],
    }
    assert text in " ".join(console.file.getvalue().split())
    assert text in Markup(result_html(metrics)).striptags()
    assert text in map(" ".join, card_verdicts(about | {"promise": None}).values())
    # An arm that treated no row is not shown as a tie.
    shown = [row[0] for row in guard.effect_table(metrics).rows]
    assert shown == ["the guard"] or (kind == "gain" and len(shown) == 4)


def test_words_say_which_arm_won(metrics):
    metrics["steering"] = steering(steered=WRONG[:15], random=WRONG)
    kind, text = verdict_on("steering", metrics)
    assert kind == "no_gain"
    assert text.startswith("Steering is worse than a random direction: 15.0%")
    assert "Steering is worse than refusing the same rows" in text
    assert "Steering beats refusing the same rows: 100.0%" in text


def test_steering_that_was_tested_on_a_few_rows_gets_no_verdict_on_its_figures(metrics):
    metrics["steering"] = steering(count=30, steered=range(0, 14, 2))
    assert verdict_on("steering", metrics)[0] == verdict_on("guard", metrics)[0] == "too_few"


def test_a_guard_that_refuses_like_chance_gains_nothing_and_that_is_said_first(metrics):
    metrics["steering"] = steering(refused=range(22))
    assert metrics["steering"]["arms"]["policy"]["wrong_reduction"]["low"] > 0
    kind, text = verdict_on("guard", metrics)
    assert kind == "no_gain"
    assert text.startswith("The guard cannot be told apart from withholding as many")
    assert "by 11.0%" in text
    assert "chance would cut 11.0%" in text
    assert advice(metrics).startswith("Do not rely on the guard")

    metrics["steering"] = steering(refused=range(0, 44, 2))
    kind, text = verdict_on("guard", metrics)
    assert (kind, "by 22.0%" in text, "chance would cut 11.0%" in text) == ("gain", True, True)
    assert advice(metrics).startswith("Use the guard")


@pytest.mark.parametrize(
    ("found", "kind", "words"),
    [
        (actions() | {"tried": {}}, "not_tried", "No action"),
        (actions() | {"n": 12}, "too_few", "12 rows"),
        (actions(rules=()), "no_gain", "No action pays"),
        (actions(gain=0.01), "no_gain", "cannot be told apart from never acting"),
        (
            actions(),
            "gain",
            "beats never acting: it acts on 36% of the questions (escalate) at 2.70",
        ),
    ],
)
def test_actions_have_the_same_four_verdicts(metrics, found, kind, words):
    got, text = verdict_on("pay", metrics | {"actions": found})
    assert (got, words in text) == (kind, True)
    assert "Not tried: steer, rewrite, retrieve." in text or kind == "not_tried"
    assert advice(metrics | {"actions": found}).startswith("Use the guard") == (kind == "gain")


@pytest.mark.parametrize(
    ("count", "probe", "baseline", "kind", "start"),
    [
        (400, 2, 0.5, "gain", "Use the probe"),
        (400, 1, 1, "no_gain", "You can use the probe"),
        (400, 1, 3, "no_gain", "Prefer entropy"),
        (400, 0, 0, "no_gain", "Do not use it"),
        (30, 2, 0.5, "too_few", "Do not rely on it yet"),
    ],
)
def test_the_advice_follows_from_the_probes_verdict(count, probe, baseline, kind, start):
    labels, noise = np.arange(count) % 2, np.random.default_rng(0).normal(size=count)
    risks = 1 / (1 + np.exp(-probe * labels - noise))
    others = {"entropy": baseline * labels + noise}
    result = summarise(labels, risks, risks > 0.5, np.arange(count), others)
    assert verdicts(result)[0].kind == kind
    assert advice(result).startswith(start)


def test_the_threshold_stands_beside_flagging_at_random(metrics):
    _, text = verdict_on("threshold", metrics)
    (own,) = (point for point in metrics["thresholds"] if point["threshold"] == 0.5)
    assert f"catches {own['caught']['value']:.0%} of the wrong" in text
    assert f"at random would catch {1 - own['passed']['value']:.0%}" in text
    assert f"that pass, {own['wrong_if_passed']['value']:.0%} are wrong" in text


def test_a_caveat_comes_before_its_claim(metrics):
    within = {"conclusion": "undecided", "verdict": "It is no better."}
    metrics["cross_validated"]["by_category"] = {"average": within}
    first, second, *_ = Report.of(metrics | {"caveats": ["Rows leaked."]}).sentences().values()
    assert first == ["Rows leaked."]
    assert "not within categories" in second[0]
    assert "The probe beats" in second[1]
    assert second[-1] == "Within categories: It is no better."


def test_an_older_guards_card_has_no_figure_from_a_threshold_at_which_it_does_not_act():
    about = describe(Probe.load(Path(__file__).parents[1] / "stored/v1/run/guard.ckpt"))
    found = steering(refused=range(0, 44, 2))
    ratios = ("n", *guard.RATIO_TITLES)
    arms = {name: {key: arm[key] for key in ratios} for name, arm in found["arms"].items()}
    old = describe(Probe.load(Path(__file__).parents[1] / "stored/v1/text/probe.ckpt"))["scores"]
    counts = {"hallucinated": 100, "correct": 100, "groups": 200}
    about["scores"] = old | {"arms": arms, "counts": counts, "threshold": 0.1}
    about["policy"] = found["policy"]
    kind, text = verdict_on("guard", result_of(about))
    assert (kind, "chance would cut 11.0%" in text) == ("gain", True)
    rows = [row[0] for table in card_tables(about) for row in table.rows]
    assert "calibration error" in rows
    assert not {"accuracy", "recall, correct", "random direction"} & set(rows)
