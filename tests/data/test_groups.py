import pytest
from hypothesis import given
from hypothesis import strategies as st

from halluscope.data.benchmarks.facts import city_questions
from halluscope.data.duplicates import near_duplicates, warn_of_duplicates
from halluscope.data.groups import content_key, group_of, groups_of
from halluscope.data.record import Example, Message

VIENNA = "Which river runs through Vienna?"


def row(question, *passages, id="0", **known):
    return Example(id=id, question=question, passages=passages, **known)


def after(turn, question):
    turns = (Message("user", turn), Message("assistant", "So."), Message("user", question))
    return row(question, messages=turns)


def count(rows):
    return len(set(groups_of(list(rows))))


def test_a_rows_own_group_is_its_group_or_image_or_context_or_question():
    assert group_of(row("a", group="mine", image="/x.png")) == "mine"
    assert group_of(row("a", "c", image="/x.png")) == group_of(row("b", "d", image="/x.png"))
    assert group_of(row("a", "c")) == group_of(row("b", "c")) != group_of(row("b", "d"))
    # The name that stored checkpoints know.
    assert groups_of([row("0 is  PARIS?")]) == ["83bf26df093662478a86"]


@pytest.mark.parametrize(
    "copy",
    [
        row("which river runs through Vienna"),
        row(" “Which  river runs through\u00a0Vienna？”\u200b"),
        row(VIENNA, "Another passage."),
        row(VIENNA, group="other"),
        after("Hello", VIENNA),
    ],
)
def test_a_copy_of_a_question_joins_its_group(copy):
    assert count([row(VIENNA, "A passage."), copy]) == count([row(VIENNA), copy]) == 1


def test_numbers_and_sums_that_differ_only_in_punctuation_are_other_questions():
    assert count(row(f"What is {text}?") for text in ("5-3", "5*3", "5+3", "5.3", "53")) == 5


def test_groups_are_joined_through_passages_and_questions_under_the_users_name():
    rows = [row("Who founded Vienna?", "a", "b"), row(VIENNA, "b", "a"), row(VIENNA, group="z")]
    assert groups_of(rows) == ["z"] * 3


def test_a_users_group_overrules_a_shared_passage():
    assert count([row(VIENNA, "a", group="1"), row("Who built it?", "a", group="2")]) == 2


@pytest.mark.parametrize(
    ("make", "size"),
    [
        (lambda n: row("Summarise this passage.", f"Text {n}"), 12),
        (lambda n: row("Is the claim true?", f"Text {n}", reference=(["yes", "no"][n % 2],)), 40),
        (lambda n: row("Is there a dog?", image=f"/{n}.png", reference=("yes",)), 3),
        (lambda n: after(f"Turn {n}", "Why?"), 3),
        (lambda n: after(f"Turn {n}", "Can you tell me more about that?"), 12),
    ],
)
def test_a_generic_question_joins_only_rows_with_the_same_setting(make, size):
    assert count(map(make, [*range(size), 0])) == size


def test_a_question_with_one_answer_is_joined_across_any_number_of_passages():
    assert count(row(VIENNA, f"Text {n}", reference=("Danube",)) for n in range(50)) == 1


def test_a_chain_through_all_the_rows_is_cut_at_its_passages(caplog):
    rows = [row(f"Who built bridge {n}?", f"Text {n + k}") for n in range(30) for k in (0, 1)]
    groups = groups_of(rows)
    assert groups[::2] == groups[1::2]
    assert len(set(groups)) == 30
    assert "chain" in caplog.text


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), max_size=10), st.randoms())
def test_a_groups_name_depends_on_neither_order_nor_unrelated_rows(pairs, random):
    rows = [row(f"Who built bridge {a}?", f"Text {b}", id=str(n)) for n, (a, b) in enumerate(pairs)]
    more = random.sample([*rows, row(VIENNA, id="x")], len(rows) + 1)
    names = dict(zip((each.id for each in more), groups_of(more), strict=True))
    assert groups_of(rows) == [names[each.id] for each in rows]


def test_content_is_known_whatever_the_group():
    assert content_key(row(VIENNA, "a", group="g")) == content_key(row(VIENNA[:-1], "a", id="1"))
    assert content_key(row(VIENNA, "a")) != content_key(row(VIENNA, "b"))


@pytest.fixture(scope="module")
def cities():
    return list(city_questions(3))


@pytest.mark.parametrize(
    ("question", "is_reported"),
    [
        ("who painted the ceiling of the Sistine Chapel in Rome", True),
        ("Who painted the Sistine Chapel's ceiling in Rome?", True),
        ("Who painted the cieling of the Sistine Chapel in Rome?", True),
        ("Please, who painted the ceiling of the Sistine Chapel in Rome?", True),
        ("Who painted the walls of the Sistine Chapel in Rome?", False),
    ],
)
def test_a_reworded_question_is_reported_and_a_filled_template_is_not(
    cities, question, is_reported, caplog
):
    seen = row("Who painted the ceiling of the Sistine Chapel in Rome?", id="seen")
    splits = ["test", "train", *(["train", "test"][n % 2] for n in range(len(cities)))]
    found = near_duplicates([row(question, id="held"), seen, *cities], splits)
    pairs = [(each.id, each.split, each.other_id, each.other_split) for each in found]
    assert pairs == [("held", "test", "seen", "train")] * is_reported
    warn_of_duplicates(found)
    assert ("1 test row(s)" in caplog.text) is is_reported


def test_copies_within_a_split_and_generic_questions_are_not_reported():
    rows = [row(VIENNA), row(VIENNA), *(row("Is it a dog?", image=f"/{n}.png") for n in "ab")]
    assert near_duplicates(rows, ["test", "test", "train", "test"]) == []


def test_a_no_break_space_changes_no_group():
    rows = [
        Example(id=str(n), question=f"Question number {n}?", passages=(f"It is 5{space}km away.",))
        for n, space in enumerate((" ", "\u00a0", "\u202f", " \u200b"))
    ]
    assert len({*groups_of(rows), *map(group_of, rows)}) == 1
