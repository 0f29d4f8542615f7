"""Choosing among several answers to one question."""

from collections.abc import Sequence

import numpy as np

from halluscope.data.record import Example
from halluscope.labels.normalise import content, words


def agreement(question: str, answers: Sequence[str]) -> np.ndarray:
    """[answers, answers]: the F1 of their content words, without those of the question."""
    asked = set(words(question))
    said = [content(words(answer)) - asked for answer in answers]
    return np.array(
        [[2 * len(a & b) / (len(a) + len(b)) if a or b else 1.0 for b in said] for a in said]
    )


def best_answer(answers: Sequence[Example], risks: Sequence[float]) -> int:
    """The place of the one with most support, where each answer votes with its chance of truth.

    Under equal risks this is a majority vote. The first of equals wins.
    """
    is_usable = np.array(list(map(_is_usable, answers)))
    trust = is_usable * (1 - np.array(risks))
    support = agreement(answers[0].question, [row.response or "" for row in answers]) @ trust
    return int(np.argmax(np.round(support * trust, 6)))


def majority_answer(answers: Sequence[Example]) -> int:
    return best_answer(answers, [0.0] * len(answers))


def _is_usable(row: Example) -> bool:
    """No probe is trained on abstentions or on loops, so their risks mean nothing."""
    # The rules are slow to compile, and most uses of a probe never need them.
    from halluscope.labels.abstention import abstains
    from halluscope.labels.degenerate import defect

    return not (defect(row.response or "") or abstains(row.response or ""))
