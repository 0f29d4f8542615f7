"""What a passage's sentences claim, and how each claim can come to lack support."""

import json
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import regex

from halluscope.data.documents.conflicts import conflict_in, names_in
from halluscope.data.sentences import sentence_ends

# How often a sentence is tried in each way. A model's mistakes are mostly additions.
KINDS = {"whole": 0.4, "ending": 0.25, "conflict": 0.2, "none": 0.15}
CLAIM_CHARACTERS = range(20, 400)
# A withheld text with fewer of its own words than this may well follow from what is left.
MIN_OWN_WORDS, MIN_OWN_SHARE = 2, 0.3

_WORD = regex.compile(r"\S+")
_KEYWORD = regex.compile(r"\d+|[\p{L}\p{M}]{4,}|[^\p{Latin}\W\d]{3}")
_BULLET = regex.compile(r"\s*(?:\w+ \d+:|[-*•]\s|\d{1,2}[.)]?\s\s|\d{1,2}[.)]\s)?\s*")
_STATEMENT = regex.compile(r"[\"“]?[\p{L}\d][^\n|{}<>]*(?![?？])(\p{STerm}[\"”]?)")
_ENDING = regex.compile(
    r",\s| (?=(?:in|on|at|with|after|before|because|for|during|while|when|since|and) )"
)
_NO_QUOTES = str.maketrans("", "", '"“”')
_STARTERS = regex.compile(
    r"(?:The|An?|This|That|These|Those|It|Its|He|She|They|We|You|His|Her|Their|Our|My|Your|There"
    r"|In|On|At|As|For|If|When|While|After|But|And|Some|Many|Most|One)\b"
)


class Word(NamedTuple):
    text: str
    unsupported: bool = False


Sentence = list[Word]


@dataclass(frozen=True)
class Claim:
    """Wordings that the passages shown support, and wordings that they do not.

    A coin decides whether a contested claim is withheld, or which of two rivals is shown. So an
    answer that is read without its passages looks the same either way.
    """

    supported: Sequence[Sentence] = ()
    unsupported: Sequence[Sentence] = ()
    is_contested: bool = True


def sentence(text: str, start: int = 0, end: int = 0) -> Sentence:
    """Return the words of `text`, unsupported where they reach into the characters `start` to
    `end`.
    """
    words = _WORD.finditer(text)
    return [Word(word[0], word.start() < end and word.end() > start) for word in words]


class Prose:
    """Finds claims in the texts of one document."""

    def __init__(self, passages: Sequence[str], language: str, generator: random.Random):
        self.whole, self.language, self.generator = "\n".join(passages), language, generator
        self._keywords = _keywords(self.whole)
        self._words = set(regex.findall(r"\w+", self.whole))
        self._names = names_in(self.whole)

    def claims(self, text: str) -> tuple[str, list[Claim]]:
        """Return the text to show instead of `text`, and the claims."""
        shown, claims = "", []
        for start, end in pairwise([0, *sentence_ends(text, self.language)]):
            lead = bullet[0] if (bullet := _BULLET.match(text, start, end)) else ""
            body = text[start + len(lead) : end]
            if len(body) in CLAIM_CHARACTERS and (statement := _STATEMENT.fullmatch(body)):
                body, claim = self._contest(body, statement.start(1))
                claims.append(claim)
            # A gap would show where a sentence was withheld, but a passage keeps its label.
            shown += lead + body if body or ":" in lead else ""
        return shown.strip(), claims

    def is_own(self, text: str, least: int = MIN_OWN_WORDS) -> bool:
        """Whether the rest of the document lacks enough of this part's words."""
        counts = _keywords(text)
        rare_words = sum(count >= self._keywords[word] for word, count in counts.items())
        return rare_words >= max(least, MIN_OWN_SHARE * len(counts))

    def heads(self) -> bool:
        return self.generator.random() < 0.5

    def _contest(self, text: str, stop: int) -> tuple[str, Claim]:
        """Make a sentence conflict with its passage. `stop` is where the closing mark stands."""
        kind = self.generator.choices(list(KINDS), list(KINDS.values()))[0]
        as_written = [self._sentence(text)]
        if kind == "conflict" and (
            conflict := conflict_in(text, self.whole, self._names, self.generator)
        ):
            start, end, other = conflict
            rivals = [(text, end), (text[:start] + other + text[end:], start + len(other))]
            self.generator.shuffle(rivals)
            (shown, _), (hidden, end) = rivals
            return shown, Claim([self._sentence(shown)], [self._sentence(hidden, start, end)])
        cuts = [0] if kind == "whole" and self.is_own(text) else []
        cuts += self._endings(text) if kind == "ending" else []
        if not cuts or self.heads():
            return text, Claim(as_written, is_contested=bool(cuts))
        cut = self.generator.choice(cuts)
        shown = text[:cut] + text[stop:] if cut else ""
        return shown, Claim(unsupported=[self._sentence(text, cut and cut + 1, len(text))])

    def _endings(self, text: str) -> Iterator[int]:
        """Yield where the last few words could be left off."""
        for cut in _ENDING.finditer(text):
            kept, rest = text[: cut.start()], text[cut.end() :]
            is_late = kept.count(" ") >= 5 and len(kept) > len(rest) and rest.count(" ") >= 2
            if is_late and self.is_own(rest):
                yield cut.start()

    def _sentence(self, text: str, start: int = 0, end: int = 0) -> Sentence:
        """Fit to follow other words: no quotation marks, and a capital only for a name."""
        words = [
            word._replace(text=bare)
            for word in sentence(text, start, end)
            if (bare := word.text.translate(_NO_QUOTES))
        ]
        first = words[0].text
        if _STARTERS.match(first) or (first.istitle() and first.strip(",").lower() in self._words):
            words[0] = words[0]._replace(text=first.lower())
        return words


def parse_record(passage: str) -> dict | list | None:
    try:
        return json.loads(passage) if passage.startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def _keywords(text: str) -> Counter[str]:
    """Cut to six letters, so that "reported" and "reports" are one."""
    return Counter(word[:6] for word in _KEYWORD.findall(text.casefold()))
