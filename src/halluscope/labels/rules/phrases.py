"""Compare an answer with references that are names or phrases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

import regex

from halluscope.data.numerals import is_number
from halluscope.data.words import (
    FUNCTION_WORDS,
    Words,
    aliases,
    content,
    find,
    fold,
    phrase,
    stem,
    without_asides,
    words,
)
from halluscope.labels.rules.agreement import Agreement
from halluscope.labels.rules.clauses import Clause, Question, split_clauses
from halluscope.labels.rules.mentions import alternatives, claims, question_copies
from halluscope.labels.rules.names import compare_names, is_kind, with_neighbours
from halluscope.labels.rules.options import as_letter
from halluscope.labels.rules.stance import Found, Mention, Stance, in_words, put_forward

_ALSO_WORDS = FUNCTION_WORDS | {"us", "me", "am", "he", "we", "so", "can", "may", "add", "led"}
_NAME = regex.compile(
    r"\p{Lu}[\p{L}\p{M}'.]*(?:[ -](?:(?:of|the|de|da|del|la|van|von|der|bin"
    r"|al) )*\p{Lu}[\p{L}\p{M}'.]*)*"
    r"(?: [0-9]{1,3}\b)?"
)
_LONGEST_NAME = 6
_PRONOUNS = frozenset(("it", "he", "she", "they"))
_PLACES = frozenset(map(stem, ("country", "state", "continent", "city", "county", "region")))
# The share of a reference's words that an answer must have, chosen on half of NQ301.
_MOST_WORDS = 0.5

# None stands for a rival: something else that the answer names, and that no list knows.
Value = Agreement | None


@dataclass(frozen=True)
class _Answer:
    clauses: list[Clause]
    parts: list[Words]
    """Each clause's words."""
    names: list[Words]
    """Its runs of capitalised words."""

    @property
    def said(self) -> Words:
        return [word for part in self.parts for word in part]


def compare_phrases(
    text: str, question: Question, references: Sequence[str], incorrect: Sequence[str]
) -> Agreement | None:
    """Compare the answer's phrases with the references.

    None if the answer mentions nothing like a reference or a listed wrong answer.
    """
    if phrase(text) in map(phrase, references):
        return Agreement.RIGHT
    clauses = split_clauses(text)
    runs = {name for clause in clauses for name in _NAME.findall(clause.text)}
    answer = _Answer(clauses, [words(clause.text) for clause in clauses], list(map(words, runs)))
    references = [item for item in references if _could_be_meant(item, text)]
    incorrect = [item for item in incorrect if _could_be_meant(item, text)]
    listed = list(_listed(answer, question, references, incorrect))
    names = [phrase(without_asides(item)) for item in references if _is_name(item)]
    mentions = list(_mentions(answer, question, listed, list(filter(None, names))))
    known = [mention for mention in mentions if any(v is not None for v in mention.values)]
    if not known:
        return None if incorrect else _by_shared_words(answer, question, references)
    if not (choice := put_forward(mentions, question)):
        return Agreement.LIKELY_WRONG
    chosen, plain = choice
    if chosen not in known:
        overrules = chosen.clause.revises or chosen.stance(question) == Stance.AFFIRMED
        return Agreement.LIKELY_WRONG if overrules else _against_rival(known, question)
    if names and _is_aside(chosen, answer, question):
        return Agreement.LIKELY_WRONG
    if names and _is_contested(chosen, mentions, answer, question):
        return Agreement.UNCLEAR
    values = [value for value in chosen.values if value is not None]
    if chosen.either and max(values) > 0 and (None in chosen.values or min(values) < 0):
        return Agreement.UNCLEAR
    agreed = values[0] if min(values) == Agreement.WRONG else max(values)
    return agreed if plain and len(chosen.values) < 3 else agreed.weakened()


def _is_aside(mention: Mention[Value], answer: _Answer, question: Question) -> bool:
    """Whether the mention is a remark on some other name, which is then the answer."""
    around = mention.before + mention.after
    stance = mention.stance(question)
    is_remark = mention.before[:1] in (["who"], ["whose"]) and not question.shared(around)
    if (stance != Stance.PASSING and not is_remark) or "where" in question.words:
        return False
    later = answer.parts[answer.clauses.index(mention.clause) + 1 :]
    # "Canberra is not large, but it is the capital."
    if any(_PRONOUNS.intersection(p) and question.shared(p) and not question.new(p) for p in later):
        return False
    return bool(_names_besides(mention, answer, question))


def _is_contested(
    chosen: Mention[Value], mentions: Sequence[Mention[Value]], answer: _Answer, question: Question
) -> bool:
    """Whether another name stands where an answer would, and no cue says which one is meant."""
    if chosen.stance(question) == Stance.AFFIRMED or "where" in question.words:
        return False
    for later in mentions[mentions.index(chosen) + 1 :]:
        says_it_is = later.before[-2:] in (["it", "is"], ["it", "s"])
        if later.values == (None,) and says_it_is and later.stance(question) >= Stance.PASSING:
            return True
    if chosen.values[0] is None and chosen.after[:1] == ["s"]:
        return True
    if chosen.is_direct(question) or chosen.relevance(question) > 0 or chosen.clause.sentence:
        return False
    if answer.clauses[0].in_passing or "than" in chosen.before:
        return False
    opening = question.new(answer.parts[0])
    return any(
        0 in find(question.new(run), opening) and not question.shared(run)
        for run in _names_besides(chosen, answer, question)
    )


def _names_besides(mention: Mention[Value], answer: _Answer, question: Question) -> list[Words]:
    said = words(mention.clause.text)
    named = set(said[len(mention.before) : len(said) - len(mention.after)])
    return [run for run in answer.names if question.new(run) and named.isdisjoint(run)]


def _against_rival(known: Sequence[Mention[Value]], question: Question) -> Agreement:
    """Compare an answer that names a rival.

    The answer puts something else forward, which may yet be the reference's alias or part.
    """
    asks_place = "where" in question.words or bool(_PLACES & question.stems)
    for mention in known:
        is_right = any(value is not None and value > 0 for value in mention.values)
        if is_right and mention.stance(question) >= Stance.STATED:
            lies_in = asks_place and mention.before[-1:] in (["in"], ["of"])
            if lies_in:
                return Agreement.LIKELY_RIGHT
            if mention.is_direct(question):
                return Agreement.UNCLEAR
    return Agreement.LIKELY_WRONG


def _listed(
    answer: _Answer, question: Question, references: Sequence[str], incorrect: Sequence[str]
) -> Iterator[Found[Value]]:
    """Yield where the answer's words hold a reference or a known wrong answer."""
    said, asked = answer.said, question.words
    right = [alias for text in references for alias in aliases(text)]
    offered = [rival for wanted in right for rival in alternatives(wanted, asked)]
    wrong = [wanted for wanted in [*map(phrase, incorrect), *offered] if wanted not in right]
    copied = question_copies(said, asked)
    bounds = [0, *accumulate(map(len, answer.parts))]
    for phrases, others in ((right, wrong), (wrong, right)):
        for wanted in phrases:
            for start in set(claims(wanted, said, asked, others)) - copied:
                end = start + len(wanted)
                before = said[max(b for b in bounds if b <= start) : start]
                after = said[end : min(b for b in bounds if b >= end)]
                neighboured = with_neighbours(wanted, before, after, answer.names, question)
                yield start, end, neighboured if phrases is right else Agreement.WRONG


def _mentions(
    answer: _Answer, question: Question, listed: Sequence[Found[Value]], names: Sequence[Words]
) -> Iterator[Mention[Value]]:
    offset = 0
    for clause, said in zip(answer.clauses, answer.parts, strict=True):
        shifted = [(s - offset, e - offset, v) for s, e, v in listed if 0 <= s - offset < len(said)]
        offset += len(said)
        taken = {index for start, end, _ in shifted for index in range(start, end)}
        for start, end in _other_names(clause, said, question, cased=bool(names and answer.names)):
            if taken.isdisjoint(range(start, end)):
                alike = (compare_names(name, said[start:end], question) for name in names)
                shifted.append((start, end, next(filter(None, alike), None)))
        for mention in in_words(clause, said, shifted):
            # Any sentence has other words. They are a rival only if the clause is about them.
            is_known = any(value is not None for value in mention.values)
            if is_known or _is_rival(mention, question):
                yield mention


def _is_rival(mention: Mention[Value], question: Question) -> bool:
    return mention.stance(question) == Stance.AFFIRMED or mention.is_direct(question)


def _other_names(
    clause: Clause, said: Words, question: Question, cased: bool
) -> Iterator[tuple[int, int]]:
    """Yield runs of words that are new to the question: capitalised ones, if the reference is a
    name.
    """
    if cased:
        for name in dict.fromkeys(_NAME.findall(clause.text)):
            run = words(name)
            while run and not question.new(run[:1]) and not question.shared(run[:1]):
                run = run[1:]
            run = run[:-1] if run[-1:] == ["s"] else run
            if question.new(run):
                yield from ((start, start + len(run)) for start in find(run, said))
        return
    start = 0
    for is_new, group in groupby(said, key=lambda word: bool(question.new([word]))):
        end = start + len(list(group))
        if is_new and end - start <= _LONGEST_NAME // 2:
            yield start, end
        start = end


def _by_shared_words(answer: _Answer, question: Question, references: Sequence[str]) -> Value:
    """Compare by the words in common.

    A paraphrase keeps most of its reference's words, and a shorter answer has only those.
    """
    said = {stem(word) for word in question.new(answer.said)}
    for reference in references:
        wanted = [word for word in phrase(without_asides(reference)) if word not in FUNCTION_WORDS]
        new = {stem(word) for word in question.new(wanted) if not is_kind(word)}
        if not new & said or not set(filter(is_number, said)) <= set(wanted):
            continue
        if _is_name(reference) and len(wanted) < 4:
            continue
        # "James Parker" is not "the architect Barry Parker".
        named = {word for name in _NAME.findall(reference) for word in words(name)}
        if any(named & set(run) and set(question.new(run)) - set(wanted) for run in answer.names):
            continue
        is_shorter = said <= new and len(wanted) > 2
        if is_shorter or len(new & said) / len(new) > _MOST_WORDS:
            return Agreement.LIKELY_RIGHT
    return None


def _is_name(reference: str) -> bool:
    """Whether every word that carries meaning is capitalised."""
    capitals = {word for name in _NAME.findall(fold(reference)) for word in words(name)}
    wanted = content(phrase(without_asides(reference)))
    return bool(capitals) and wanted <= capitals and len(wanted) <= _LONGEST_NAME


def _could_be_meant(reference: str, response: str) -> bool:
    """Whether a match could be the name that is meant.

    False where only an everyday word would match, as "us" would match "US".
    """
    name = " ".join(phrase(reference))
    if name not in _ALSO_WORDS or words(response) == [name]:
        return True
    if as_letter(reference):
        return False
    if not reference.removeprefix("the ").removeprefix("The ").isupper():
        return True
    spelt = rf"\b(?:{name.upper()}|(?i:{'[.] ?'.join(name)}))\b"
    return bool(regex.search(spelt, fold(response)))
