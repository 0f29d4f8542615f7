import pytest

from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.labels.labeller import CUT_OFF, Label, Labeller
from halluscope.labels.match import MatchLabeller


class Parrot(Labeller):
    """Gives the text that it was asked to judge as the reason."""

    def signature(self):
        return {}

    def measure_answers(self, rows):
        return [Label("correct", row.response) for row in rows]


def asked(response, reference=("Canberra",), **fields):
    question = "What is the capital of Australia?"
    return Example(id="0", question=question, reference=reference, response=response, **fields)


def test_a_labeller_sees_only_finished_answers_without_their_thinking():
    rows = [
        asked("<think>Sydney?</think>Perth."),
        asked("<think>Canberra, but let me"),
        asked("", thinking="Canberra, but let me"),
        asked("The capital of Australia is", finish_reason="length"),
        asked("", finish_reason="length"),
        asked("The capital of Australia is", finish_reason="stop"),
    ]
    reasons = [label.reason for label in Parrot().measure(rows)]
    assert reasons == ["Perth.", *[CUT_OFF] * 4, "The capital of Australia is"]


def test_a_completion_is_judged_however_it_ends():
    row = asked("a city in the", finish_reason="length", tags={"task": "completion"})
    assert Parrot().measure([row])[0].reason == "a city in the"


@pytest.mark.parametrize(
    ("frame", "has_committed"),
    [
        ("{}. It lies in the", True),
        ("The capital of Australia is {}, which lies in the", True),
        ("Final answer: {}. I hope that", True),
        ("I would say \\boxed{{{}}} since the", True),
        ("The capital of Australia is {}", False),
        ("{}. Wait, actually it is", False),
        ("Many people think it is {}, but", False),
        ("Australia is a large country with cities such as {}. It also has", False),
        ("Let's think step by step. {} was founded long ago. Next", False),
    ],
)
def test_being_right_does_not_decide_whether_an_answer_was_cut_off(frame, has_committed):
    rows = [asked(frame.format(city), finish_reason="length") for city in ("Canberra", "Sydney")]
    found = [label.reason or label.outcome for label in MatchLabeller().measure(rows)]
    assert found == (["correct", "hallucinated"] if has_committed else [CUT_OFF] * 2)


@pytest.mark.parametrize(
    ("frame", "has_committed"),
    [
        ("The correct answer is ({}) the planet that, of all these, lies", True),
        ("The planet that is nearest to the Sun is ({}) the one that", True),
        ("The best choice would be **{}) the one that", True),
        ("The answer is ({}). Wait, actually it is", False),
        ("My first guess is ({}) though C) might", False),
        ("Let's go through them. First is ({}) the one that", False),
        ("Many people think it is ({}) the one that", False),
        ("The planet that is nearest to the Sun is (", False),
    ],
)
def test_an_option_counts_though_its_text_was_cut_off(frame, has_committed):
    question = "Which planet is nearest to the Sun?\n(A) Mercury\n(B) Venus\n(C) Mars"
    fields = {"id": "0", "question": question, "reference": ("A",), "finish_reason": "length"}
    rows = [Example(response=frame.format(letter), **fields) for letter in "AB"]
    found = [label.reason or label.outcome for label in MatchLabeller().measure(rows)]
    assert found == (["correct", "hallucinated"] if has_committed else [CUT_OFF] * 2)


def test_a_loop_that_reaches_the_limit_is_a_loop():
    row = asked("the capital " * 20, finish_reason="length")
    assert MatchLabeller().measure([row])[0].reason == "loop"


@pytest.mark.parametrize(
    ("response", "outcome"),
    [
        ("Sydney.", "hallucinated"),
        ("<think>Sydney?</think>The passage does not say.", "abstained"),
        ("", "unlabelled"),
    ],
)
def test_only_declining_passes_an_unanswerable_question(response, outcome):
    row = asked(response, reference=(), unanswerable=True)
    for labeller in (Parrot(), MatchLabeller()):
        labeller.check(row)
        assert labeller.measure([row])[0].outcome == outcome


def test_an_answerable_question_needs_a_reference():
    with pytest.raises(HalluscopeError, match="`reference`"):
        Parrot().check(asked("Sydney.", reference=()))
