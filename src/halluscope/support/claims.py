"""An answer as claims that an entailment model can read one by one."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import regex

from halluscope.data.sentences import sentence_ends

# A longer sentence is checked in pieces, which leaves the model room for evidence.
MAX_CHARACTERS = 600
# A reply of up to this many words, without a verb, says nothing without its question.
FRAGMENT_WORDS = 4

_SOURCES = r"(?:passage|source|document|doc|text|context|article|information|data|record)s?"
_NUMBERS = r"\d{1,3}(?:(?:[,;&–-]|,? and) ?(?:passage )?\d{1,3}){0,9}"
_NAMED = rf"(?:the )?(?:(?:given|provided|structured) ){{0,2}}{_SOURCES}(?: {_NUMBERS})?"
CITATION = regex.compile(
    rf"(?i)\[\^?(?:{_SOURCES}[ :_]{{0,2}})?(?P<cited>{_NUMBERS})\]"
    rf"|\((?:see )?{_SOURCES}:? #?(?P<cited>{_NUMBERS})\)"
    rf"|\b(?:according to|based on|as \w+ in) (?:passage|source|document)s? (?P<cited>{_NUMBERS}),?"
)
CODE = regex.compile(r"```.*?(?:```|\Z)|`[^`\n]+`", regex.DOTALL)
_NOT_CLAIMED = regex.compile(
    rf"(?im)\b(?:according to|based on) {_NAMED}(?: provided| given)?,"
    rf"|\b(?:passage|source|document) {_NUMBERS} (?:also )?(?:say|state|mention|note)s?(?: that)?"
    r"|【[^】]{0,60}】|<sup>[^<]{0,20}</sup>|```\w*|\*\*|`"
    r"|^[ \t]*(?:[-*+•>]|#{1,6}|\d{1,2}[.)]|step \d{1,2}:)(?= )"
)
_PIECE = regex.compile(rf"\S(?:.{{0,{MAX_CHARACTERS}}}(?=\s|$)|.{{{MAX_CHARACTERS}}})")
_AUXILIARY = r"(?:is|are|was|were|do|does|did|can|could|will|would|should|must|may|has|have|had|am)"
_VERB = rf"(?:['’](?:s|re|ll)| (?:{_AUXILIARY}|wo|ca)(?:n['’]t|not)?)\b"
_YES_OR_NO = regex.compile(
    r"(?i)(?:(?:unfortunately|sadly|sorry),? )?(?:yes|yep|yeah|correct|(?P<no>no|nope))"
    rf"(?:,? (?:I|you|he|she|it|we|they|there|that){_VERB}(?: not| right| correct)?)?\W*"
)
_ASKER = {"I": "you", "my": "your", "me": "you", "am": "are"}
_POLAR_QUESTION = regex.compile(
    rf"(?i)(?P<verb>{_AUXILIARY}) (?P<rest>(?:(?P<pronoun>I|you|he|she|it|we|they|there) )?[^?]+)"
)
_PRONOUN = regex.compile(r"(?:He|She|It|They)(?= )")
_NAME = r"\p{Lu}[\w'’.-]*"
_SUBJECT = regex.compile(
    rf"(?:The (?:[\w'’-]+ ){{1,3}}?|(?!(?:I|You|We|This|That|There|Here)\b)(?:{_NAME} ){{1,4}})"
    rf"(?={_AUXILIARY} )|(?:The )?(?:{_NAME} ){{2,4}}(?=\p{{Ll}}+(?:s|ed) )"
)


@dataclass(frozen=True)
class Claim:
    start: int
    end: int
    """The characters of the answer that make it."""
    text: str
    """What the model is asked about. Markup is blanked, so that characters keep their places."""
    shift: int = 0
    """A character's place in `text`, plus this, is its place in the answer."""
    topic: str = ""
    """What came before, which helps to find evidence for a claim that names little."""
    form: Literal["statement", "yes", "no", "fragment"] = "statement"
    """For a bare yes or no, `text` is the question as a statement. A fragment follows it."""


def claims_of(answer: str, question: str, language: str | None = None) -> list[Claim]:
    """Return a claim for each sentence, list item and line. Later text changes none of them."""
    plain = _NOT_CLAIMED.sub(_blank, CITATION.sub(_blank, answer))
    claims: list[Claim] = []
    subject, before = "", question
    for start, end in _stretches(plain, language or "en"):
        text = plain[start:end]
        if not claims and (reply := _with_question(text, question, start, end)):
            claims.append(reply)
        elif subject and (pronoun := _PRONOUN.match(text)):
            whole = subject + text[pronoun.end() :]
            claims.append(Claim(start, end, whole, end - len(whole), before))
        else:
            claims.append(Claim(start, end, text, start, before))
            subject = named[0].strip() if (named := _SUBJECT.match(text)) else ""
        before = text
    return claims


def _stretches(text: str, language: str) -> Iterator[tuple[int, int]]:
    for start, end in pairwise([0, *sentence_ends(text, language)]):
        for piece in _PIECE.finditer(text, start, end):
            if any(map(str.isalnum, piece[0])):
                yield piece.start(), piece.start() + len(piece[0].rstrip())


def _with_question(text: str, question: str, start: int, end: int) -> Claim | None:
    """Return what a bare yes, no or fragment claims, given the last sentence of the question."""
    asked = regex.split(r"(?<=[.!?])\s+(?=\p{Lu})|\n", question.strip())[-1][-MAX_CHARACTERS:]
    if (reply := _YES_OR_NO.fullmatch(text)) and (polar := _POLAR_QUESTION.match(asked)):
        # Where the subject ends is known only for a pronoun. The model copes without the verb.
        rest, pronoun = polar["rest"], polar["pronoun"]
        stated = f"{pronoun} {polar['verb'].lower()}{rest[len(pronoun) :]}" if pronoun else rest
        # Passages speak to their reader, or about people in general.
        stated = regex.sub(r"\w+", lambda word: _ASKER.get(word[0], word[0]), stated)
        stated = f"{stated[0].upper()}{stated[1:]}."
        return Claim(start, end, stated, end - len(stated), form="no" if reply["no"] else "yes")
    is_fragment = len(text.split()) <= FRAGMENT_WORDS and not regex.search(_VERB, text)
    if is_fragment and asked.endswith("?") and text[-1] not in "!:":
        return Claim(start, end, f"{asked} {text}", start - len(asked) - 1, form="fragment")
    return None


def _blank(match: regex.Match[str]) -> str:
    return " " * len(match[0])
