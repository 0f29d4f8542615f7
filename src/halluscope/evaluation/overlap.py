"""How much of an answer's wording its passages lack. Every score rises with risk."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex
from scipy.ndimage import uniform_filter1d

from halluscope.data.record import Example
from halluscope.data.words import FUNCTION_WORDS, UNSPACED, lower, stem

NAMES = ("word_overlap", "bigram_overlap", "local_overlap")
# The window and the weight are the best of those tried on RAGTruth, which favours the baseline.
WINDOW_WORDS = 15
BIGRAM_WEIGHT = 0.5

_WORD = regex.compile(
    rf"\d+|[{UNSPACED}&&\p{{L}}]\p{{M}}*|[[\p{{L}}\p{{M}}\u200c\u200d]--{UNSPACED}]+",
    regex.VERSION1,
)


class _Novelty(NamedTuple):
    """Each array has an entry for each word of an answer."""

    starts: np.ndarray
    is_content: np.ndarray
    new_word: np.ndarray
    new_bigram: np.ndarray
    """Whether the pair that ends at the word is new."""

    @property
    def local(self) -> np.ndarray:
        new = self.new_word + BIGRAM_WEIGHT * self.new_bigram
        # Rounded, because a running sum leaves errors that would break ties at random.
        return uniform_filter1d(new, WINDOW_WORDS, mode="constant").round(9)


def overlap_scores(rows: Sequence[Example]) -> dict[str, np.ndarray]:
    """Return each of `NAMES` for each row, and NaN for a row without passages or an answer."""
    scores = np.full((len(NAMES), len(rows)), np.nan)
    for index, row in enumerate(rows):
        if row.passages and row.response is not None:
            novelty = _novelty(row)
            scores[:, index] = (
                novelty.new_word.sum() / max(novelty.is_content.sum(), 1),
                novelty.new_bigram.sum() / max(len(novelty.starts) - 1, 1),
                novelty.local.max(initial=0),
            )
    return dict(zip(NAMES, scores, strict=True))


def character_scores(row: Example) -> np.ndarray:
    """Return the novelty around each character's word.

    What lies between words goes with the earlier.
    """
    novelty, length = _novelty(row), len(row.response or "")
    if not len(novelty.starts):
        return np.zeros(length)
    return np.repeat(novelty.local, np.diff([0, *novelty.starts[1:], length]))


def _novelty(row: Example) -> _Novelty:
    # An answer may repeat the question's words without making anything up.
    words, bigrams = _vocabulary((*row.passages, row.question))
    matches = list(_WORD.finditer(row.response or ""))
    forms = [_form(match[0]) for match in matches]
    is_content = np.array([lower(match[0]) not in FUNCTION_WORDS for match in matches], dtype=bool)
    new_bigram = [False, *(pair not in bigrams for pair in pairwise(forms))]
    return _Novelty(
        starts=np.array([match.start() for match in matches], dtype=int),
        is_content=is_content,
        new_word=is_content & np.array([form not in words for form in forms], dtype=bool),
        new_bigram=np.array(new_bigram[: len(forms)], dtype=bool),
    )


@lru_cache(maxsize=64)
def _vocabulary(texts: tuple[str, ...]) -> tuple[set[str], set[tuple[str, str]]]:
    forms = [[_form(word) for word in _WORD.findall(text)] for text in texts]
    return set().union(*forms), {pair for text in forms for pair in pairwise(text)}


@lru_cache(maxsize=65536)
def _form(word: str) -> str:
    return stem(lower(word))
