"""From a token-level probe's risks to the sentences and spans of an answer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import regex
import torch

from halluscope.data.record import Example
from halluscope.evaluation.spans import Marks, ScoredSpan
from halluscope.features.names import OFFSETS
from halluscope.features.overlap import vocabulary_of
from halluscope.features.tokens import Sentences, packed
from halluscope.probes.bank import HeadBank

# A span ends with a whole word. In scripts without spaces, a word is not known.
_LETTERS = r"[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"
_WORD_OR_SIGN = regex.compile(rf"(?V1){_LETTERS}+|\S")


@torch.inference_mode()
def marks_of(bank: HeadBank, row: Example, columns: Mapping[str, np.ndarray]) -> Marks:
    """Mark an answer by one token head, from [tokens, width] of each column and of OFFSETS."""
    text, offsets = row.response or "", columns[OFFSETS].astype(int)
    divided = Sentences.of(text, offsets, row.language)
    logits = bank.head.logits(
        packed({name: [values] for name, values in columns.items()}, [divided])
    )
    tokens, sentences = (risks[0].tolist() for risks in bank.head.risks(logits))
    spans = tuple(_flagged(text, offsets, tokens, bank.head.span_threshold.item()))
    risk = bank.calibrated(logits.answers).item()
    return Marks(risk, scored_sentences(row, divided.ends, sentences), spans)


def scored_sentences(
    row: Example, ends: Sequence[int], risks: Sequence[float]
) -> tuple[ScoredSpan, ...]:
    """Return each sentence without its leading space, with the passage that shares most words."""
    text, scored = row.response or "", []
    for (start, end), risk in zip(pairwise([0, *ends]), risks, strict=True):
        if sentence := text[start:end].lstrip():
            passage = vocabulary_of(row.sources).nearest(sentence) if row.has_sources else None
            scored.append(
                ScoredSpan(start=end - len(sentence), end=end, risk=risk, passage=passage)
            )
    return tuple(scored)


def _flagged(
    text: str, offsets: np.ndarray, risks: Sequence[float], threshold: float
) -> Iterator[ScoredSpan]:
    """Yield the runs of words whose highest risk is at the threshold or over it."""
    by_character = np.zeros(len(text))
    for (start, end), risk in zip(offsets, risks, strict=True):
        by_character[start:end] = by_character[start:end].clip(min=risk)
    run: ScoredSpan | None = None
    for word in _WORD_OR_SIGN.finditer(text):
        risk = float(by_character[word.start() : word.end()].max())
        if risk >= threshold:
            run = run or ScoredSpan(start=word.start(), end=word.end(), risk=risk)
            run = replace(run, end=word.end(), risk=max(run.risk, risk))
        elif run:
            yield run
            run = None
    if run:
        yield run
