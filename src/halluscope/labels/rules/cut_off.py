"""Whether an answer that the token limit ended had already committed itself.

The references say only what type of answer is wanted, never whether this one is right. Otherwise
right answers would keep their labels more often than wrong ones.
"""

from itertools import groupby

import regex

from halluscope.data.numerals import is_number
from halluscope.data.record import Example
from halluscope.data.words import fold, words
from halluscope.labels.abstention import abstains, without_refusals
from halluscope.labels.rules.clauses import Clause, Question, split_clauses
from halluscope.labels.rules.commitment import (
    SECOND_THOUGHT,
    committed_text,
    has_enclosed_answer,
    has_marker,
)
from halluscope.labels.rules.options import as_letter, listed_options, picks_option
from halluscope.labels.rules.polarity import compare_polarity, stated_polarity
from halluscope.labels.rules.stance import Stance, in_words

_FINISHED = regex.compile(r"(?:(?<![0-9])\.|[!।。,;]|\n)[\"')*\s]*$")
_PRONOUNS = frozenset(("it", "he", "she", "they", "that", "this"))
_DEFINITION = regex.compile(r"^(?:\S+ ){1,5}(?:is|was) (?:an?|one of) (?!.* by )")
_TURNS = regex.compile(r"(?i)(?:but|however|although|though|or)\b")
_WORKING = regex.compile(
    r"(?i)=|\b(?:step by step|step 1|let's|let us|let me (?!know)|we (?:need|must|can|have)"
    r"|to (?:find|solve|determine|calculate|answer))|(?:^|[.:\n] ?)(?:first|next|then|now)\b"
)
_ABOUT_TO_ANSWER = regex.compile(r"(?i)(?:\b(?:is|are|was|were|be|by|in|at|on|the)|:)\W*$")
_STATES_A_LETTER = regex.compile(r"\b(?:is|are|was|were|be):? (?:option )?\**\(?[A-Z]\)")
_LETTER = regex.compile(r"\b[A-Z]\)")
_CLOSES_A_PHRASE = regex.compile(r"(?<=\w)(?=,|\s\(| and (?!the\b)\p{Ll})")


def has_committed(row: Example) -> bool:
    response = row.response or ""
    text = committed_text(response)
    question = Question(row.question)
    clauses = split_clauses(text, initials=not listed_options(row.question))
    if not clauses:
        return False
    if has_enclosed_answer(response) and not SECOND_THOUGHT.search(text):
        return True
    if abstains(text):
        return not _TURNS.match(clauses[-1].text) or "sorry" in text.casefold()
    if (len(clauses) == 1 and _is_whole(text, row)) or _names_its_option(row):
        return True
    unfinished = (
        "" if _FINISHED.search(text) or _goes_on_after(text, response) else clauses.pop().text
    )
    if not clauses:
        closed, *rest = _CLOSES_A_PHRASE.split(unfinished, maxsplit=1)
        return bool(rest) and not _WORKING.search(text) and states_an_answer(closed, row)
    finished = fold(text).removesuffix(unfinished) if unfinished else text
    # After a second thought, only what follows it counts.
    if rethought := [match for match in SECOND_THOUGHT.finditer(fold(text)) if match.start()]:
        return states_an_answer(finished[rethought[-1].end() :], row)
    if has_marker(response):
        return bool(words(finished))
    if _is_whole(clauses[0].text, row) and len(listed_options(text)) < 2:
        return True
    opens = states_an_answer(clauses[0].text, row, directly=True)
    # "Canada is in North America. Its capital is" has yet to come to what was asked.
    awaited = question.shared(words(unfinished)) - question.shared(words(finished))
    promises = awaited and _ABOUT_TO_ANSWER.search(unfinished)
    return opens or (not _WORKING.search(text) and not promises and states_an_answer(finished, row))


def _goes_on_after(text: str, response: str) -> bool:
    """Whether a marked answer ended before the response did."""
    return (
        has_marker(response)
        and words(text)[-3:] != words(response[-200:])[-len(words(text)[-3:]) :]
    )


def _is_whole(text: str, row: Example) -> bool:
    """Whether an answer is complete. A letter, a yes or a no needs no full stop."""
    if listed_options(row.question) and as_letter(text):
        return text.strip() not in ("A", "I") or text == row.response
    return _wants_yes_or_no(row) and stated_polarity(text) is not None


def _names_its_option(row: Example) -> bool:
    """Whether a multiple-choice answer has stated one option's letter, as in "It is (B) the".

    The token limit often falls within the option's text, which adds nothing to the letter.
    """
    response = row.response or ""
    if not (listed_options(row.question) and (stated := _STATES_A_LETTER.search(response))):
        return False
    is_open = _WORKING.search(response[: stated.end()]) or SECOND_THOUGHT.search(fold(response))
    is_only = len(_LETTER.findall(response)) == 1
    return is_only and not is_open and states_an_answer(response[: stated.end()], row)


def _wants_yes_or_no(row: Example) -> bool:
    return bool(row.reference) and stated_polarity(row.reference[0]) is not None


def states_an_answer(text: str, row: Example, directly: bool = False) -> bool:
    """Whether some clause offers a value of the type wanted, be it right or wrong.

    `directly` asks for a clause that says nothing else.
    """
    question = Question(row.question)
    if _wants_yes_or_no(row):
        return compare_polarity(text, question, True) is not None
    if options := listed_options(row.question):
        return picks_option(text, row.question, options)
    clauses = split_clauses(without_refusals(text))
    for _, group in groupby(clauses, key=lambda clause: clause.sentence):
        sentence = list(group)
        said = words(" ".join(clause.text for clause in sentence))
        shared = question.shared(said)
        restates = len(shared) >= min(len(question.stems) / 2, 3)
        # "Canada is a country in North America" only introduces the subject.
        if _DEFINITION.search(" ".join(said)) and "where" not in question.words:
            restates = shared == question.stems
        is_on_topic = not directly and (restates or _PRONOUNS.intersection(said[:1]))
        if any(_offers(clause, question, row, bool(is_on_topic)) for clause in sentence):
            return True
    return False


def _offers(clause: Clause, question: Question, row: Example, is_on_topic: bool) -> bool:
    said = words(clause.text)
    new = set(question.new(said))
    wanted = row.reference[0] if row.reference else ""
    is_sentence = len(words(wanted)) > 4
    if is_sentence:
        return bool(new) and not clause.asks
    if any(is_number(word) for word in words(wanted)[:1]) or regex.search(r"[0-9]{4}", wanted):
        new = set(filter(is_number, new))
    elif wanted[:1].isupper() and not clause.text.islower():
        new &= {word for name in regex.findall(r"\p{Lu}\S*", clause.text) for word in words(name)}
    places = [(index, index + 1, word) for index, word in enumerate(said) if word in new]
    return (
        "question" not in said
        and any(
            mention.stance(question) >= Stance.STATED
            and (is_on_topic or mention.is_direct(question))
            # In "a Gothic novel" the capital marks no name.
            and not (mention.before[-1:] in (["a"], ["an"]) and wanted[:1].isupper())
            for mention in in_words(clause, said, places)
        )
    )
