"""Held-out questions that are all but the same as one in an earlier split."""

import logging
import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import regex

from halluscope.data.groups import asked_questions, question_key
from halluscope.data.record import SPLITS, Example

logger = logging.getLogger(__name__)

MIN_SIMILARITY = 0.75
# A word in more questions than this is not looked up, which keeps the work linear in the rows.
MAX_QUESTIONS_A_WORD = 50

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w--\p{Han}]+|[\p{Sm}*/]", regex.V1)
_RANKS: dict[str, int] = {split: rank for rank, split in enumerate(SPLITS)}

Words = frozenset[str]


@dataclass(frozen=True)
class NearDuplicate:
    id: str
    split: str
    other_id: str
    """The most similar row of an earlier split, in the order train, val, calibration, test."""
    other_split: str
    similarity: float
    """The share of their words that the two have in common, rare words counting for more."""


def near_duplicates(rows: Sequence[Example], splits: Sequence[str]) -> list[NearDuplicate]:
    """Return one entry for each row that has a near-duplicate in an earlier split."""
    questions = asked_questions(rows)
    ranks = [_RANKS[split] for split in splits]
    earliest: dict[str, int] = {}
    for index in sorted(range(len(rows)), key=lambda i: (ranks[i], rows[i].id)):
        earliest.setdefault(questions[index], index)
    # A generic question says nothing without its image or setting, so only its copies count.
    search = _Search(
        {i: _words(rows[i]) for key, i in earliest.items() if key == question_key(rows[i])}
    )
    duplicates = []
    for index, row in enumerate(rows):
        first = earliest[questions[index]]
        if ranks[first] < ranks[index]:
            matches = [(1.0, first)]
        else:
            earlier = [other for other in search.candidates(first) if ranks[other] < ranks[index]]
            matches = [(search.similarity(first, other), other) for other in earlier]
        similarity, other = max(matches, default=(0.0, index))
        if similarity >= MIN_SIMILARITY:
            pair = row.id, str(splits[index]), rows[other].id, str(splits[other])
            duplicates.append(NearDuplicate(*pair, round(similarity, 3)))
    return duplicates


def warn_of_duplicates(duplicates: Sequence[NearDuplicate]) -> None:
    if duplicates:
        counts = Counter(duplicate.split for duplicate in duplicates)
        logger.warning(
            "%s row(s) ask nearly the same as a row of another split, such as %r and %r, which "
            "may flatter the result. Give such rows the same `group`.",
            " and ".join(f"{count} {split}" for split, count in counts.items()),
            duplicates[0].id,
            duplicates[0].other_id,
        )


def _words(row: Example) -> Words:
    return frozenset(_WORD.findall(unicodedata.normalize("NFKC", row.question).casefold()))


class _Search:
    """Dice similarity over words weighted by inverse document frequency, with a prefix filter."""

    def __init__(self, questions: Mapping[int, Words]):
        self.questions = questions
        self.counts = Counter(word for words in questions.values() for word in words)
        self.weights = {
            word: math.log((len(questions) + 1) / count) for word, count in self.counts.items()
        }
        self.holders = defaultdict(list)
        for index in questions:
            for word in self._rarest(index):
                self.holders[word].append(index)

    def candidates(self, index: int) -> set[int]:
        return {other for word in self._rarest(index) for other in self.holders[word]}

    def similarity(self, index: int, other: int) -> float:
        ours, theirs = self.questions[index], self.questions[other]
        shared = self._weight(ours & theirs)
        dice = 2 * shared / (2 * shared + self._weight(ours ^ theirs))
        return dice if dice >= MIN_SIMILARITY and not self._fill_a_template(ours, theirs) else 0.0

    def _fill_a_template(self, ours: Words, theirs: Words) -> bool:
        """Whether each has a telling word where the other has another, and not by a misspelling."""
        telling = max(self.weights[word] for word in ours & theirs) / 2
        left, right = (
            [word for word in only if word.isdigit() or self.weights[word] >= telling]
            for only in (ours - theirs, theirs - ours)
        )
        if not (left and right):
            return False
        spellings = " ".join(sorted(left)), " ".join(sorted(right))
        return any(map(str.isdigit, left)) or SequenceMatcher(None, *spellings).ratio() < 0.8

    def _rarest(self, index: int) -> Iterator[str]:
        """Return a question's rarest words.

        Two questions that are similar enough have one of these words in common.
        """
        words = self.questions.get(index, frozenset())
        spare = self._weight(words) * (1 - MIN_SIMILARITY / (2 - MIN_SIMILARITY))
        for word in sorted(words, key=lambda word: (self.counts[word], word)):
            if spare < 0 or self.counts[word] > MAX_QUESTIONS_A_WORD:
                return
            spare -= self.weights[word]
            if self.counts[word] > 1:
                yield word

    def _weight(self, words: Words) -> float:
        return math.fsum(map(self.weights.__getitem__, words))
