"""Claims, evidence, literals and citations: all that is found without a model."""

import json

import pytest

from halluscope.data.rows import to_examples
from halluscope.support.citations import wrong_citations
from halluscope.support.claims import claims_of
from halluscope.support.evidence import EVIDENCE_CHARACTERS, Passages
from halluscope.support.literals import mentions_in, spellings_of

FILLER = " ".join(f"Room {n} was painted by a visiting artist last spring." for n in range(30))


def claims(answer, question="Tell me."):
    return [" ".join(claim.text.split()) for claim in claims_of(answer, question)]


def evidence(passages, claim):
    found = Passages(passages)
    return found.text(found.evidence(claim))


def test_each_line_and_sentence_is_a_claim_without_its_markup():
    answer = (
        "## Fares\n- **Adults** pay 5 [1].\n- Dogs are free.[^2] According to the text, it is new."
    )
    assert claims(answer) == ["Fares", "Adults pay 5 .", "Dogs are free.", "it is new."]


def test_a_claims_characters_keep_their_places_in_the_answer():
    answer = "**Mara Quill** is the chief. She joined in 2019."
    for claim, word in zip(claims_of(answer, "Who?"), ("chief", "2019"), strict=True):
        assert claim.text.index(word) + claim.shift == answer.index(word)


@pytest.mark.parametrize(
    ("question", "answer", "text", "form"),
    [
        ("Do bikes travel free?", "Yes.", "Bikes travel free.", "yes"),
        ("I am 17. Can I donate?", "No, you can't.", "You can donate.", "no"),
        ("What is the dose?", "40 mg", "What is the dose? 40 mg", "fragment"),
        ("Is it open?", "No, it closed in May.", "No, it closed in May.", "statement"),
    ],
)
def test_a_bare_reply_gets_its_question(question, answer, text, form):
    (claim,) = claims_of(answer, question)
    assert (claim.text, claim.form) == (text, form)


def test_a_pronoun_gets_its_subject_in_the_answer_and_in_the_evidence():
    assert claims("The ferry is old. It carries 42 cars.")[1] == "The ferry carries 42 cars."
    passages = [f"{FILLER} Velotrin is a tablet. It causes headaches. {FILLER}"]
    assert "Velotrin is a tablet. It causes headaches." in evidence(passages, "Headaches occur.")


def test_evidence_is_short_and_has_the_parts_of_a_claim_from_several_passages():
    text = evidence([f"Tickets cost 9 euros. {FILLER}", "Dogs are banned."], "Dogs need tickets.")
    assert len(text) <= EVIDENCE_CHARACTERS + 10
    assert ("Tickets cost 9" in text, "Dogs are banned" in text) == (True, True)


@pytest.mark.parametrize(
    ("passage", "statement"),
    [
        (json.dumps({"notes": FILLER, "OutdoorSeating": False}), "Outdoor Seating: no."),
        (json.dumps([{"name": "Oak", "seating": 4}, FILLER]), "name: Oak, seating: 4."),
        (f"| room | seating |\n|---|---|\n| Oak | 4 |\n{FILLER}", "room: Oak, seating: 4."),
        (f"Ann: Hello. The seating is new.\nBo: {FILLER}", "Ann: The seating is new."),
    ],
)
def test_a_value_stays_with_its_key_and_a_sentence_with_its_speaker(passage, statement):
    assert statement in evidence([passage], "There is seating.")


@pytest.mark.parametrize(
    ("passage", "answer", "new"),
    [
        ("Revenue was $4,200,000.", "It made $4.2M, or 4.2 million.", []),
        ("Due 2025-02-03T14:00.", "It is due on February 3 at 2 pm.", []),
        ("It takes 45 minutes.", "It takes forty-five minutes, not fifty.", ["fifty"]),
        ("The dose is 20 mg.", "The dose is 200 mg, says Reyes.", ["200", "Reyes"]),
        (
            "Call client.upload(path).",
            "client.replace_file(path, force=True)",
            ["replace_file", "force"],
        ),
    ],
)
def test_a_number_name_or_identifier_is_known_in_any_spelling(passage, answer, new):
    known = spellings_of(passage)
    assert [answer[m.start : m.end] for m in mentions_in(answer) if not m.is_in(known)] == new


@pytest.mark.parametrize(
    ("answer", "wrong"),
    [
        ("The crossing takes fifty minutes [1]. Bicycles travel free [2].", []),
        ("Bicycles travel free [7].", ["[7]"]),
        ("Bicycles travel free (Source 3).", ["(Source 3)"]),
        ("The crossing takes fifty minutes [2].", ["[2]"]),
        ("Use `seats[9]`, in the range [20, 30].", []),
    ],
)
def test_a_citation_of_no_passage_or_of_another_is_found(answer, wrong):
    sources = ("The crossing takes 50 minutes.", "Bicycles travel free.")
    spans = wrong_citations(answer, claims_of(answer, "?"), sources)
    assert [answer[start:end] for start, end in spans] == wrong


def test_passages_with_numbers_of_their_own_can_be_cited_by_them():
    answer = "Bicycles travel free [14]."
    assert not list(wrong_citations(answer, claims_of(answer, "?"), ("[14] Bicycles are free.",)))


def test_the_text_of_an_empty_value_is_no_passage():
    (row,) = to_examples([{"question": "In stock?", "context": ["[]", "null"], "response": "Yes."}])
    assert not row.has_sources
