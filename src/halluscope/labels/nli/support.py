"""Sentence-wise entailment: whether some stretch of the passages entails each sentence."""

from collections.abc import Iterator, Sequence

from halluscope.data.record import Example
from halluscope.data.sentences import split_sentences
from halluscope.labels.nli.classifier import Classifier, Pair

# Room for special tokens, and for a window's edges, which may tokenise otherwise alone.
SPARE_TOKENS = 16
OVERLAP = 0.25


def unsupported_risks(classifier: Classifier, rows: Sequence[Example]) -> list[tuple[float, int]]:
    """Return the risk of each row's least supported sentence, and the tokens that were read."""
    asked = [list(_pairs_of_each_sentence(classifier, row)) for row in rows]
    relations = classifier.relations([pair for row in asked for pairs, _ in row for pair in pairs])
    return [
        (
            1
            - min(
                (max(relations[pair].entailment for pair in pairs) for pairs, _ in row), default=1
            ),
            sum(tokens for _, tokens in row),
        )
        for row in asked
    ]


def _pairs_of_each_sentence(
    classifier: Classifier, row: Example
) -> Iterator[tuple[list[Pair], int]]:
    """Pair each sentence with its passages.

    The passages are read whole if they fit. A sentence that takes over half is read in parts.
    """
    room, context = classifier.max_tokens - SPARE_TOKENS, row.context or ""
    offsets = classifier.token_offsets(context)
    for sentence in split_sentences(row.response or "", row.language or "en"):
        if not any(map(str.isalnum, sentence)):
            continue
        for claim, length in _windows(sentence, classifier.token_offsets(sentence), room // 2):
            premises = list(_windows(context, offsets, room - length))
            tokens = sum(size + length for _, size in premises)
            yield [(premise, claim) for premise, _ in premises], tokens


def _windows(text: str, offsets: Sequence[tuple[int, int]], size: int) -> Iterator[tuple[str, int]]:
    """Yield overlapping stretches that cover the text, each with its number of tokens."""
    if len(offsets) <= size:
        yield text, len(offsets)
        return
    shared = int(size * OVERLAP)
    for start in range(0, len(offsets) - shared, size - shared):
        part = offsets[start : start + size]
        yield text[part[0][0] : part[-1][1]], len(part)
