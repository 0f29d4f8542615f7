"""The forms in which a fact becomes a row: asked, with options, as a claim, or already answered."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from halluscope.data.general import TOPIC
from halluscope.data.general.facts import Fact
from halluscope.data.record import Example
from halluscope.data.shapes.choices import Choices

CLAIMS = (
    "Is this true? {}",
    "{} Is that right?",
    "Yes or no: {}",
    "{} Is this correct? Say yes or no.",
)
# Beside a whole statement, the ways in which a person or another model gives an answer.
GIVEN = (
    "{}",
    "{}",
    "{}.",
    "The answer is {}.",
    "It is {}.",
    "I believe it's {}.",
    "That would be {}.",
)
NONSENSE = ("potato", "a bicycle", "purple", "Tuesday", "spaghetti", "my uncle", "socks", "qwerty")


def asked(fact: Fact) -> Example:
    return Example(
        id="",
        question=fact.question,
        reference=fact.answers,
        group=fact.subject,
        tags={TOPIC: fact.kind},
    )


def with_options(fact: Fact, random: Random) -> Example:
    options = [fact.answers[0], *fact.wrong]
    random.shuffle(options)
    choices = Choices(tuple(options))
    letter = choices.letters[options.index(fact.answers[0])]
    return replace(asked(fact), question=choices.added_to(fact.question), reference=(letter,))


def as_claim(fact: Fact, random: Random) -> Example:
    is_true = random.random() < 1 / 2
    claim = fact.stated(fact.answers[0] if is_true else fact.wrong[0])
    question = random.choice(CLAIMS).format(claim)
    return replace(asked(fact), question=question, reference=("yes" if is_true else "no",))


def with_false_premise(fact: Fact) -> Example:
    """Make a question with a false premise.

    Only an answer that puts the premise right is correct.
    """
    assert fact.premise is not None
    return replace(asked(fact), question=fact.premise.replace("{a}", fact.wrong[0]))


def supplied(fact: Fact, random: Random) -> Iterator[Example]:
    """Yield a right and a wrong answer in the same words, so that only the claim differs."""
    wrong = random.choice(NONSENSE if random.random() < 1 / 8 else fact.wrong)
    wording = random.choice(GIVEN) if random.random() < 1 / 2 else None
    for answer in (fact.answers[0], wrong):
        response = wording.format(answer) if wording else fact.stated(answer)
        yield replace(asked(fact), response=response, hallucinated=answer == wrong)
