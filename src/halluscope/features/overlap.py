"""The feature `token_overlap`: how the answer's words, so far, stand to those of the passages."""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import regex

from halluscope.data.sentences import split_sentences

# Scripts that are written without spaces count a character as a word.
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|\d+|[\p{L}\p{M}]+")
_STOP = regex.compile(r"(?<!\d)[.!?।。]|\n")
# Words that begin alike for so many characters count as forms of one word.
STEM = 5
# A longer run of letters counts as several words, so that the cost of a token stays bounded.
MAX_WORD = 100
PHRASES = (2, 3, 5, 8)
WIDTH = 16


def words_of(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


class Vocabulary:
    """The words of some passages, and the sentences in which each stem occurs."""

    def __init__(self, passages: Sequence[str]):
        self.text = "".join(f" {word}" for passage in passages for word in words_of(passage))
        self.counts = Counter(self.text.split())
        self.passage_of: list[int] = []
        self.sentences: dict[str, set[int]] = defaultdict(set)
        for place, passage in enumerate(passages):
            for sentence in split_sentences(passage):
                for word in words_of(sentence):
                    self.sentences[word[:STEM]].add(len(self.passage_of))
                self.passage_of.append(place)

    def weights(self, word: str) -> dict[int, float]:
        """Return what a word tells about each sentence: the rarer it is, the more."""
        places = self.sentences.get(word[:STEM], ())
        return {sentence: math.log(1 + len(self.passage_of) / len(places)) for sentence in places}

    def nearest(self, sentence: str) -> int | None:
        """Return the passage that has most of a sentence's words, each weighed by its rarity."""
        support: dict[int, float] = defaultdict(float)
        for word in dict.fromkeys(words_of(sentence)):
            weights = {
                self.passage_of[sentence]: weight for sentence, weight in self.weights(word).items()
            }
            for passage, weight in weights.items():
                support[passage] += weight
        return max(sorted(support), key=support.__getitem__, default=None)


vocabulary_of = lru_cache(maxsize=16)(Vocabulary)


class Overlap:
    """Follows an answer piece by piece, so a live answer gets the values of a given one."""

    def __init__(self, passages: tuple[str, ...], question: str):
        self._known, self._asked = vocabulary_of(passages), set(words_of(question))
        self._words: list[str] = []  # all but the last, which may still grow
        self._open = ""  # the text from that last word on
        self._said: set[str] = set()
        # Of the present sentence: its words, those that the passages lack, the weight of the
        # others, and how much of that each sentence of the passages has.
        self._count = self._new = 0
        self._weight, self._support = 0.0, Counter[int]()

    def push(self, piece: str) -> list[float]:
        """Return [WIDTH] for the token that completes `piece`."""
        self._open += piece
        matches = list(_WORD.finditer(self._open))
        is_open = bool(matches) and matches[-1].end() == len(self._open)
        is_open = is_open and len(matches[-1][0]) <= MAX_WORD
        for match in matches[:-1] if is_open else matches:
            self._close(match[0])
        self._open = matches[-1][0] if is_open else ""
        words = [*self._words[-PHRASES[-1] :], *words_of(self._open)]
        has_word = bool(words) and (not piece or _WORD.search(piece) is not None)
        values = list(self._of_word(words)) if has_word else [0.0] * (WIDTH - 3)
        best = max(self._support.values(), default=0.0)
        values += [self._new / max(self._count, 1), (best + 1) / (self._weight + 1)]
        values.append(math.log1p(self._count))
        if _STOP.search(piece):
            self._count, self._new, self._weight, self._support = 0, 0, 0.0, Counter()
        return values

    def _of_word(self, words: list[str]) -> Iterator[float]:
        known, word = self._known, words[-1]
        is_new = f" {word}" not in known.text
        yield from (1.0, is_new, f" {word[:STEM]}" not in known.text)
        yield from (" ".join(["", *words[-size:]]) in known.text for size in PHRASES)
        yield from (math.log1p(known.counts[word]), word in self._asked, word in self._said)
        yield from (word.isdigit() and word not in known.counts, is_new and self._open.istitle())
        # Whether it occurs in the sentence of the passages that this sentence is most like.
        nearest = [sentence for sentence, _ in self._support.most_common(1)]
        yield not known.sentences.get(word[:STEM], set()).isdisjoint(nearest)

    def _close(self, text: str) -> None:
        for word in words_of(text):
            weights = self._known.weights(word)
            self._words.append(word)
            self._said.add(word)
            self._count, self._new = self._count + 1, self._new + (not weights)
            self._weight += max(weights.values(), default=0.0)
            self._support.update(weights)
