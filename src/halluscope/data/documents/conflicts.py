"""Small changes that make a sentence contradict itself as it was: a name, a number, a negation."""

import random
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

# Any member of a class can stand for another, and then says something else.
_CLASS_TABLE = """
Monday Tuesday Wednesday Thursday Friday Saturday Sunday | first second third fourth last
January February March April June July August September October November December
two three four five six seven eight nine ten | minutes hours days weeks months years
hundreds thousands millions | million billion | north south east west | morning evening
mother father sister brother | son daughter | before after | more less | higher lower
highest lowest | increase decrease | rose fell | increased decreased | largest smallest
large small | early late | always never | won lost | best worst | good bad | hot cold | high low
above below | inside outside | with without | opened closed | accepted rejected | confirmed denied
cheap expensive | fast slow | easy difficult | friendly rude | common rare | legal illegal
"""
_CLASSES = [members.split() for members in regex.split("[|\n]", _CLASS_TABLE)]
_CLASS_OF = {word: members for members in _CLASSES for word in members}
_NAME = regex.compile(r"(?<=[\p{Ll},] )\p{Lu}\p{Ll}{2,}(?: \p{Lu}\p{Ll}+)*\b(?![-'’])")
_NUMBER = regex.compile(r"(?<![\p{Latin}\d.,])\d{1,9}(?!\d|\p{Latin})")
_NEGATION = regex.compile(
    r"\b(is|are|was|were|will|would|could|should|must|ha(?:s|ve|d)(?=(?: not|n['’]t)? been))"
    r"( not|n['’]t)? (?!(?:also|only|not|no|never)\b)(\w+)"
)
_HINDI_NEGATION = regex.compile(r"(?<= )(नहीं )?(?:है|हैं|था|थी|थे)(?=।)")


class Conflict(NamedTuple):
    """Characters of a sentence, and what could stand there instead."""

    start: int
    end: int
    text: str


def names_in(text: str) -> list[str]:
    return sorted(set(_NAME.findall(text)) - _CLASS_OF.keys())


def conflict_in(
    text: str, document: str, names: Sequence[str], generator: random.Random
) -> Conflict | None:
    """Find a change that contradicts the text.

    A name or a number changes only if the document has it once, or the rest would restore it.
    """
    swapped = [
        Conflict(match.start(), match.end(), generator.choice(others))
        for match in _NAME.finditer(text)
        if match[0] in names and document.count(match[0]) == 1
        if (others := [n for n in names if n.count(" ") == match[0].count(" ") and n not in text])
    ]
    stated = _NUMBER.findall(document)
    numbers = [
        Conflict(match.start(), match.end(), other_number(match[0], generator))
        for match in _NUMBER.finditer(text)
        if stated.count(match[0]) == 1
    ]
    opposites = [
        Conflict(
            match.start(),
            match.end(),
            generator.choice([word for word in members if word != match[0]]),
        )
        for match in regex.finditer(r"(?<= )\w+\b(?!-)", text)
        if (members := _CLASS_OF.get(match[0]))
    ]
    kinds = [kind for kind in (swapped, numbers, opposites, list(_negations(text))) if kind]
    return generator.choice(generator.choice(kinds)) if kinds else None


def other_number(digits: str, generator: random.Random) -> str:
    """Return a number near this one and about as round, in the same script."""
    number = int(digits)
    is_year = len(digits) == 4 and 1500 <= number <= 2100
    unit = 1 if is_year or not number else 10 ** (len(str(number)) - len(str(number).rstrip("0")))
    reach = 9 if is_year else max(2, number // unit // 3)
    steps = generator.randint(1, reach) * unit
    other = number - steps if steps < number and generator.random() < 0.5 else number + steps
    zero = ord(digits[0]) - unicodedata.digit(digits[0])
    return "".join(chr(zero + int(digit)) for digit in str(other))


def _negations(text: str) -> Iterator[Conflict]:
    for match in _NEGATION.finditer(text):
        yield Conflict(
            match.start(), match.end(), f"{match[1]}{'' if match[2] else ' not'} {match[3]}"
        )
    for match in _HINDI_NEGATION.finditer(text):
        flipped = match[0].removeprefix(match[1]) if match[1] else f"नहीं {match[0]}"
        yield Conflict(match.start(), match.end(), flipped)
