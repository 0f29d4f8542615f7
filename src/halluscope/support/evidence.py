"""The parts of the passages that bear on a claim."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import regex

from halluscope.data.sentences import split_sentences
from halluscope.data.words import content, words

# The entailment model's cost grows with this, and more text distracts it.
EVIDENCE_CHARACTERS = 480
# An object of a record that is no longer than this stays whole, so that its fields stay together.
OBJECT_CHARACTERS = 160
# Words that begin alike for so many characters count as forms of one word.
STEM = 5
# The weight of a word that chosen evidence has already, and of one from the text before the claim.
COVERED, TOPIC = 0.25, 0.2
# A statement that adds no more than this share of what the first one gave is left out.
LEAST_GAIN = 0.2

_PIECE = regex.compile(
    rf"\S(?:.{{0,{EVIDENCE_CHARACTERS}}}(?=\s|$)|.{{{EVIDENCE_CHARACTERS}}})", regex.DOTALL
)
_PASSAGE_NUMBER = regex.compile(r"(?i)^passage \d+:")
_SPEAKER = regex.compile(r"\p{L}[\p{L}\d .'’-]{0,30}: ")
_TABLE_RULE = regex.compile(r"\|?(?: *:?-+:? *\|)+ *:?-*:? *")
_REFERS_BACK = regex.compile(r"(?i)(?:he|she|it|they|his|her|its|their|this|these|that)\b")
_KEY_BREAK = regex.compile(r"_|(?<=\p{Ll})(?=\p{Lu}\p{Ll})")
_CONSTANTS = {True: "yes", False: "no", None: "unknown"}


@dataclass(frozen=True)
class Statement:
    """A sentence of a passage, a field of a record or a row of a table."""

    passage: int
    text: str
    terms: frozenset[str]


def terms_of(text: str) -> frozenset[str]:
    """Return the stems of a text's content words, and its numbers in one spelling."""
    return frozenset(word if word[-1].isdigit() else word[:STEM] for word in content(words(text)))


class Passages:
    def __init__(self, passages: Sequence[str]):
        self.statements = [
            Statement(place, piece, terms_of(piece))
            for place, passage in enumerate(passages)
            for statement in _statements(passage)
            for piece in _PIECE.findall(statement)
            if any(map(str.isalnum, piece))
        ]
        self._is_short = sum(len(s.text) for s in self.statements) <= EVIDENCE_CHARACTERS
        counts = Counter(term for statement in self.statements for term in statement.terms)
        self.terms = frozenset(counts)
        self._rarity = {term: math.log(1 + len(self.statements) / n) for term, n in counts.items()}

    def weight(self, terms: frozenset[str]) -> float:
        """Add up how rare these terms are. One that the passages lack counts as the rarest."""
        rarest = math.log(2 + len(self.statements))
        return sum(self._rarity.get(term, rarest) for term in sorted(terms))

    def rarity(self, term: str) -> float:
        return self._rarity.get(term, 1.0)

    def evidence(self, claim: str, topic: str = "") -> list[int]:
        """Return the places of the statements to check a claim against, the nearest first.

        Each next statement is the one that adds most to what the others cover.
        """
        wanted = dict.fromkeys(terms_of(topic), TOPIC) | dict.fromkeys(terms_of(claim), 1.0)
        wanted = {
            term: w * self._rarity[term] for term, w in wanted.items() if term in self._rarity
        }
        left = {place: sorted(s.terms & wanted.keys()) for place, s in enumerate(self.statements)}
        chosen: list[int] = []
        room, first = EVIDENCE_CHARACTERS, 0.0

        def gain(place: int) -> float:
            length = len(self.statements[place].terms)
            return sum(wanted[term] for term in left[place]) / (length + 10) ** 0.25

        while left:
            best = max(left, key=gain)
            first = first or gain(best)
            if len(chosen) > 1 and gain(best) <= first * LEAST_GAIN and not self._is_short:
                break
            wanted |= {term: wanted[term] * COVERED for term in left[best]}
            # A statement that starts with a pronoun needs the one before it.
            needs_subject = best - 1 in left and _REFERS_BACK.match(self.statements[best].text)
            for place in (best, best - 1) if needs_subject else (best,):
                if (size := len(self.statements[place].text)) <= room or not chosen:
                    chosen.append(place)
                    room -= size
            left = {
                place: terms
                for place, terms in left.items()
                if place not in chosen and len(self.statements[place].text) <= room
            }
        return chosen

    def text(self, places: Sequence[int]) -> str:
        """Join statements in the order of the passages."""
        return " ".join(self.statements[place].text for place in sorted(places))


passages_of = lru_cache(maxsize=16)(Passages)


def _statements(passage: str) -> Iterator[str]:
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(passage), dict | list):
            yield from list(_fields(record))
            return
    lines = [line.strip() for line in _PASSAGE_NUMBER.sub("", passage).splitlines()]
    # A line that goes on in lower case was wrapped, and is no statement by itself.
    lines = regex.sub(r"(?<=[\p{Ll},])\n(?=\p{Ll}+ )", " ", "\n".join(lines)).split("\n")
    header: list[str] = []
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        cells = [cell.strip() for cell in line.strip("|").split("|")]
        if _TABLE_RULE.fullmatch(following):
            header = cells
        elif len(cells) == len(header) > 1 and not _TABLE_RULE.fullmatch(line):
            yield ", ".join(map(": ".join, zip(header, cells, strict=True))) + "."
        else:
            speaker = label[0] if (label := _SPEAKER.match(line)) else ""
            yield from _labelled(speaker, line[len(speaker) :] or line)


def _labelled(label: str, text: str) -> Iterator[str]:
    for sentence in split_sentences(text):
        yield f"{label}{sentence}{'.' * sentence[-1].isalnum()}"


def _fields(value: Any, key: str = "") -> Iterator[str]:
    """Yield a record's values as sentences, each with its key."""
    label = f"{key}: " * bool(key)
    if not isinstance(value, dict | list) or (key and len(_inline(value)) <= OBJECT_CHARACTERS):
        yield from _labelled(label, _inline(value))
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _fields(inner, _KEY_BREAK.sub(" ", name))
    else:
        for item in value:
            yield from _fields(item, key or "item")


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{_KEY_BREAK.sub(' ', k)}: {_inline(v)}" for k, v in value.items())
    if isinstance(value, list):
        return ("; " if any(isinstance(v, dict) for v in value) else ", ").join(map(_inline, value))
    return _CONSTANTS[value] if value is None or isinstance(value, bool) else str(value)
