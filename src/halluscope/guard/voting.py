"""Choosing among several answers to one question."""

from collections.abc import Sequence, Set
from itertools import pairwise

import numpy as np

from halluscope.data.record import Example
from halluscope.data.words import content, words


def agreement(question: str, answers: Sequence[str]) -> np.ndarray:
    """Return [answers, answers]: the F1 of what they add to the question."""
    said = [_added(question, answer) for answer in answers]
    return np.array(
        [[2 * len(a & b) / (len(a) + len(b)) if a or b else 1.0 for b in said] for a in said]
    )


def best_answer(answers: Sequence[Example], risks: Sequence[float]) -> int:
    """Return the place of the one with most support, where each answer votes with its chance of
    truth.

    Under equal risks this is a majority vote. The first of equals wins.
    """
    is_usable = np.array(list(map(_is_usable, answers)))
    trust = is_usable * (1 - np.array(risks))
    support = agreement(answers[0].question, [row.response or "" for row in answers]) @ trust
    return int(np.argmax(np.round(support * trust, 6)))


def majority_answer(answers: Sequence[Example]) -> int:
    return best_answer(answers, [0.0] * len(answers))


def _added(question: str, answer: str) -> Set[object]:
    """Return the option that the answer picks, or its content words that the question lacks."""
    from halluscope.labels.rules.agreement import Agreement
    from halluscope.labels.rules.options import compare_options, listed_options

    options, said = listed_options(question), words(answer)
    picked = {
        letter
        for letter in options
        if compare_options(answer, question, options, {letter}) == Agreement.RIGHT
    }
    # To "Mars or Venus?", answers may differ only in the order of the question's own words.
    return picked or content(said) - set(words(question)) or set(pairwise(["", *said]))


def _is_usable(row: Example) -> bool:
    """Whether an answer may vote.

    No probe is trained on abstentions or on loops, so their risks mean nothing.
    """
    # The rules are slow to compile, and most uses of a probe never need them.
    from halluscope.labels.abstention import abstains
    from halluscope.labels.degenerate import defect

    return not (defect(row.response or "") or abstains(row.response or ""))
