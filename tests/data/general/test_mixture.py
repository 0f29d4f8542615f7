"""The general mixture: its rows, and that the labeller can judge them."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from itertools import islice

import pytest

from halluscope.data.general import FIRST_SENTENCE, HARMLESS, SAMPLED, SUPPLIED, mixture
from halluscope.data.general.facts import relations
from halluscope.data.general.public import public_rows
from halluscope.data.sources import ExampleSettings, load_examples
from halluscope.errors import HalluscopeError
from halluscope.labels.match import MatchLabeller
from tests.runs import write_lines


@cache
def rows():
    return list(load_examples(ExampleSettings(format="general"), seed=0))


def test_the_mixture_needs_no_data_and_varies_how_it_asks():
    kinds = Counter(row.category for row in rows())
    assert len(kinds) == 24
    assert min(kinds.values()) >= 36
    ways = [
        sum(SAMPLED in row.tags for row in rows()),
        sum(row.conversation[0].role == "system" for row in rows()),
        sum(len(row.conversation) > 2 for row in rows()),
    ]
    assert all(0.04 < count / len(rows()) < 0.2 for count in ways)
    assert {row.hallucinated for row in rows() if row.category == HARMLESS} == {False}


def test_a_supplied_question_has_a_right_and_a_wrong_answer_in_one_group():
    pairs = defaultdict(list)
    for row in (row for row in rows() if row.category == SUPPLIED):
        pairs[row.conversation, row.group].append(row)
    assert len(pairs) == mixture.SIZES[SUPPLIED]
    for right, wrong in pairs.values():
        assert (right.hallucinated, wrong.hallucinated) == (False, True)
        assert right.reference[0].lower() in right.response.lower()
        assert right.response != wrong.response


def test_the_labeller_tells_a_written_relations_true_statement_from_its_false_one():
    for relation in islice(relations(), 8):
        fact = next(relation.facts())
        asked = mixture.forms.asked(fact)
        said = [replace(asked, response=fact.stated(a)) for a in (fact.answers[0], fact.wrong[0])]
        outcomes = [label.outcome for label in MatchLabeller().measure(said)]
        assert outcomes == ["correct", "hallucinated"], fact


def test_a_first_sentence_that_only_announces_the_answer_is_unlabelled():
    row = next(row for row in rows() if FIRST_SENTENCE in row.tags and row.category == "arts")
    (label,) = MatchLabeller().measure([replace(row, response="The names are as follows:")])
    assert label.outcome == "unlabelled"


def test_the_users_rows_are_mixed_in_as_a_kind_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setattr(mixture, "general_mixture", lambda *_: rows())
    source = write_lines(tmp_path / "own.jsonl", [{"question": "Who?", "reference": "Ada"}])
    own, *others = load_examples(ExampleSettings(str(source), "general"), seed=0)
    assert (own.question, own.category, others) == ("Who?", "your rows", rows())
    with pytest.raises(HalluscopeError, match=r"--examples\.public"):
        list(load_examples(ExampleSettings(str(tmp_path), "general"), seed=0))


def test_public_sets_are_found_by_name_in_a_folder_and_read_as_on_the_hub(tmp_path):
    with pytest.raises(HalluscopeError, match="holds no public set"):
        list(public_rows(str(tmp_path)))
    (tmp_path / "sets").mkdir()
    write_lines(tmp_path / "sets" / "P19.jsonl", [{"sub_label": "Ada", "obj_label": "London"}])
    on_hub = {"question": "Which sea?", "answer": {"value": "Red", "aliases": ["Red Sea"]}}
    in_file = {"context": "Question: Which sea?\nAnswer:", "answer": "Red", "aliases": ["Red Sea"]}
    too_long = on_hub | {"question": "Which sea? " * 30}
    write_lines(tmp_path / "triviaqa.jsonl", [on_hub, in_file, too_long])
    found = [(row.category, row.question, row.reference) for row in public_rows(str(tmp_path))]
    trivia = ("trivia", "Which sea?", ("Red", "Red Sea"))
    assert found == [trivia, trivia, ("people", "In which city was Ada born?", ("London",))]
    write_lines(tmp_path / "triviaqa.jsonl", [{"text": "Which sea?"}])
    with pytest.raises(HalluscopeError, match="not laid out"):
        list(public_rows(str(tmp_path)))


def test_a_guards_mixture_is_asked_as_in_a_chat_and_its_talk_can_be_judged_anew():
    asked = list(load_examples(ExampleSettings("mixture"), seed=0))
    assert not any(row.response or SAMPLED in row.tags for row in asked)
    systems = {row.messages[0].text for row in asked if row.conversation[0].role == "system"}
    assert systems == set(mixture.FOR_GUARDS.system_prompts)
    assert sum(row.question.islower() for row in asked) > len(asked) / 10
    talk = replace(next(row for row in asked if row.category == HARMLESS), hallucinated=None)
    answers = [replace(talk, response=text) for text in ("Hello to you!", "I don't know.")]
    assert [label.outcome for label in MatchLabeller().label(answers)] == ["correct", "abstained"]
