"""Answers' per-token features as a head takes them: one token after another, without padding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from halluscope.data.record import Example
from halluscope.data.sentences import sentence_ends
from halluscope.features.names import OFFSETS
from halluscope.features.store import FeatureStore

# Beside the [tokens, width] of each feature, a batch's columns say how its tokens belong together.
SENTENCE_LENGTHS = "sentence_lengths"  # [sentences], in tokens
ANSWER_LENGTHS = "answer_lengths"  # [answers], in sentences
TOKEN_LABELS = "token_labels"  # [tokens]: 1 in a span, 0 outside and -1 where that is not known
SENTENCE_LABELS = "sentence_labels"  # [sentences], likewise, beside per-sentence features
NO_LABEL = -1


@dataclass(frozen=True)
class Sentences:
    """How one answer's tokens divide into sentences."""

    ends: list[int]
    """In characters."""
    lengths: np.ndarray
    """In tokens. The space between two sentences belongs to the second."""

    @classmethod
    def of(cls, text: str, offsets: np.ndarray, language: str | None) -> "Sentences":
        ends = sentence_ends(text, language or "en") or [0] * bool(len(offsets))
        owners = np.searchsorted(ends[:-1], offsets[:, 0], side="right")
        return cls(ends, np.bincount(owners, minlength=len(ends)))


@dataclass(frozen=True)
class TokenTable:
    """What training needs of each row of a store besides its features."""

    sentences: list[Sentences]
    labels: list[np.ndarray]

    @classmethod
    def of(cls, store: FeatureStore, rows: Sequence[Example], targets: np.ndarray) -> "TokenTable":
        offsets = store.read_ragged([OFFSETS], np.arange(len(rows)))[OFFSETS]
        every = list(zip(rows, offsets, targets, strict=True))
        return cls(
            [Sentences.of(row.response or "", places, row.language) for row, places, _ in every],
            [_labels(row, places, target) for row, places, target in every],
        )

    def batch(
        self, store: FeatureStore, columns: Sequence[str], rows: np.ndarray
    ) -> dict[str, Tensor]:
        labels = np.concatenate([self.labels[row] for row in rows])
        batch = packed(store.read_ragged(columns, rows), [self.sentences[row] for row in rows])
        return batch | {TOKEN_LABELS: torch.from_numpy(labels)}


def packed(
    columns: Mapping[str, Sequence[np.ndarray]], sentences: Sequence[Sentences]
) -> dict[str, Tensor]:
    """Return from each answer's [tokens, width] and its sentences."""
    arrays = {name: np.concatenate(values) for name, values in columns.items()}
    arrays[SENTENCE_LENGTHS] = np.concatenate([sentence.lengths for sentence in sentences])
    arrays[ANSWER_LENGTHS] = np.array([len(sentence.lengths) for sentence in sentences])
    return {name: torch.from_numpy(values) for name, values in arrays.items()}


def _labels(row: Example, offsets: np.ndarray, target: int) -> np.ndarray:
    """Return each token's label.

    A correct answer has no bad token. Without spans, a hallucinated one's are unknown.
    """
    labels = np.full(len(offsets), 0 if target == 0 or row.spans else NO_LABEL, dtype=np.int8)
    for span in (row.spans or ()) if target else ():
        labels[(offsets[:, 0] < span.end) & (span.start < offsets[:, 1])] = 1
    return labels
