"""Labels for the claims of long answers, with a verifier whose verdicts are given."""

import numpy as np
import pytest

from halluscope.data.general import DESCRIPTION
from halluscope.data.record import Example
from halluscope.labels.choice import make_labeller
from halluscope.labels.settings import LabelSettings
from halluscope.models.entailment import Classifier, Inference, Relation

DOCUMENT = "Ida Voss (1901–1980) was a Danish painter. She lived in Aarhus."
SUPPORTED, UNCOVERED = "Ida Voss was a painter.", "Her work is much loved."
WRONG_YEAR, DOUBTFUL = "She was born in 1920.", "Many found her shy."
VERDICTS = {"painter": (0.9, 0.0), "1920": (0.0, 0.7), "shy": (0.0, 0.7), "loved": (0.1, 0.1)}


@pytest.fixture(autouse=True)
def verdicts(monkeypatch):
    def read(_, pairs):
        for pair in pairs:
            relation = next((v for word, v in VERDICTS.items() if word in pair[1]), (0, 1))
            yield pair, Inference(Relation(*relation), np.zeros((0, 1)), np.zeros(0), 0)

    monkeypatch.setattr(Classifier, "read", read)


def label(response, **fields):
    fields = {"reference": (DOCUMENT,), "tags": {"task": DESCRIPTION}} | fields
    row = Example(id="0", question="Who was Ida Voss?", response=response, **fields)
    (labelled,) = make_labeller(LabelSettings("support"), "cpu").label([row])
    return labelled.outcome, {response[a:b]: bool(false) for a, b, false in labelled.claims or ()}


def test_only_what_the_document_decides_is_labelled():
    answer = " ".join([SUPPORTED, UNCOVERED, DOUBTFUL, WRONG_YEAR])
    assert label(answer) == ("hallucinated", {SUPPORTED: False, WRONG_YEAR: True})
    assert label(f"{SUPPORTED} {UNCOVERED}") == ("correct", {SUPPORTED: False})
    assert label(UNCOVERED) == ("unlabelled", {})


def test_a_sentence_that_the_limit_cut_is_not_judged():
    assert label(f"{SUPPORTED} She was", finish_reason="length") == ("correct", {SUPPORTED: False})


def test_a_refusal_is_no_false_claim():
    assert label("I'm sorry, but I don't have any information about her.") == ("abstained", {})


def test_a_short_answer_is_matched():
    assert label("A sculptor.", reference=("painter",), tags={}) == ("hallucinated", {})
