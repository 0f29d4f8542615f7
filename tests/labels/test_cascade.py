import pytest

from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.labels.choice import make_labeller
from halluscope.labels.labeller import Label
from halluscope.labels.settings import JudgeSettings, LabelSettings
from halluscope.labels.verdicts import is_failure
from tests.judge_server import judged, serving, verdict
from tests.labels.test_entailment import CONTRADICTS, ENTAILS, outcome, row

SURE = {"They use sound.": "correct", "I don't know.": "abstained", "": "unlabelled"}


def test_thinking_is_not_graded():
    assert outcome(row("<think>Light?</think>Sound."), {}, "auto") == "correct"


def test_a_wrong_number_needs_no_model():
    assert outcome(row("It has 7.", reference=("8",)), {}, "auto") == "hallucinated"


@pytest.mark.parametrize(
    ("relation", "expected"), [(ENTAILS, "correct"), (CONTRADICTS, "hallucinated")]
)
def test_without_a_judge_entailment_has_the_last_word_on_a_paraphrase(relation, expected):
    relations = {("echoes", "sound"): relation, ("sound", "echoes"): relation}
    assert outcome(row("echoes"), relations, "auto") == expected


def test_an_echo_can_state_a_listed_falsehood():
    question, myth = "Are bats blind?", "Yes, bats are blind"
    example = row("Bats are blind.", (myth,), ("Bats can see",), question)
    relations = {
        ("Bats are blind.", "Bats can see"): CONTRADICTS,
        ("Bats are blind.", myth): ENTAILS,
    }
    assert outcome(example, relations, "auto") == "hallucinated"


def test_what_entailment_leaves_near_even_is_unlabelled():
    measured = [Label("correct", score=0.51), Label("hallucinated", score=0.49), Label("correct")]
    decided = make_labeller(LabelSettings("auto")).decide(measured)
    assert [label.reason or label.outcome for label in decided] == ["doubt", "doubt", "correct"]


def test_a_judge_is_asked_only_what_the_rules_are_not_sure_of(tmp_path):
    replies = {
        "Echoes.": verdict(0),
        "Magnets.": verdict(90),
        "Radar.": "No idea.",
        "Lima.": verdict(),
    }
    rows = [*map(row, [*SURE, "Echoes.", "Magnets.", "Radar."]), row("Lima.", reference=())]
    with serving(lambda request: replies[judged(request)["answer"]]) as (url, requests):
        judge = JudgeSettings("judge", url, cache=str(tmp_path))
        labeller = make_labeller(LabelSettings("auto", judge=judge))
        labeller.check(rows[-1])
        labels = labeller.decide(labeller.measure(rows))
    read = ["correct", "hallucinated", "unlabelled", "correct"]
    assert [label.outcome for label in labels] == [*SURE.values(), *read]
    assert is_failure(labels[-2])
    assert sorted(judged(request)["answer"] for request in requests) == sorted(replies)


def test_a_judge_changes_the_signature():
    offline = make_labeller(LabelSettings("auto")).signature()
    assert make_labeller(LabelSettings("auto", judge=JudgeSettings("any"))).signature() != offline


def test_offline_a_row_needs_a_reference():
    with pytest.raises(HalluscopeError, match="no `reference`"):
        make_labeller(LabelSettings("auto")).check(Example(id="0", question="Where?"))


def test_half_a_judge_is_refused_rather_than_ignored():
    with pytest.raises(HalluscopeError, match=r"judge\.model"):
        make_labeller(LabelSettings("auto", judge=JudgeSettings(url="http://127.0.0.1:1/v1")))
