"""From a probe's risks to the sentences and spans of an answer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import regex
import torch

from halluscope.data.record import Example
from halluscope.evaluation.spans import Marks, ScoredSpan
from halluscope.features.names import OFFSETS, input_columns
from halluscope.features.overlap import vocabulary_of
from halluscope.features.tokens import Sentences, packed
from halluscope.probes.bank import HeadBank
from halluscope.probes.data.table import FeatureTable
from halluscope.probes.heads.sentence import SentenceHead
from halluscope.support.verifier import explain

# In a flagged sentence, a word with this share of the highest risk is marked in any case.
NEAR_TOP = 0.7
# A span ends with a whole word. In scripts without spaces, a word is not known.
_LETTERS = r"[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"
_WORD_OR_SIGN = regex.compile(rf"(?V1){_LETTERS}+|\S")


@torch.inference_mode()
def marks_of(
    bank: HeadBank, row: Example, columns: Mapping[str, np.ndarray], threshold: float
) -> Marks:
    """Mark an answer by one token head, from [tokens, width] of each column and of OFFSETS."""
    text, offsets, head = row.response or "", columns[OFFSETS].astype(int), bank.head
    divided = Sentences.of(text, offsets, row.language)
    logits = head.logits(packed({name: [values] for name, values in columns.items()}, [divided]))
    tokens, risks = (risks[0].tolist() for risks in head.risks(logits))
    risk, sentences = (
        bank.calibrated(logits.answers).item(),
        scored_sentences(row, divided.ends, risks),
    )
    by_character = np.zeros(len(text))
    for (start, end), of_token in zip(offsets, tokens, strict=True):
        by_character[start:end] = by_character[start:end].clip(min=of_token)
    least = head.span_threshold.item()
    if not isinstance(head, SentenceHead):
        return Marks(risk, sentences, tuple(_flagged(text, by_character, least, 0, len(text))))

    # Every flagged sentence has a span, and no other has one.
    marked, spans = [], []
    for sentence in sentences:
        start, end = sentence.start, sentence.end
        if sentence.risk > threshold:
            place = start + int(by_character[start:end].argmax())
            if "token_support" in columns:
                covering = np.flatnonzero((offsets[:, 0] <= place) & (place < offsets[:, 1]))
                token = max(covering, key=tokens.__getitem__, default=0)
                sentence = replace(sentence, **explain(row, place, columns["token_support"][token]))
            runs = _flagged(
                text, by_character, min(least, by_character[place] * NEAR_TOP), start, end
            )
            spans += [replace(sentence, start=run.start, end=run.end, passage=None) for run in runs]
        marked.append(sentence)
    return Marks(risk, tuple(marked), tuple(spans))


@torch.inference_mode()
def sentence_risks(bank: HeadBank, table: FeatureTable, row: int) -> np.ndarray:
    """Return the risk of each sentence of a row in a table of per-sentence features."""
    read = table.store.read_ragged(input_columns(bank.features), np.array([row]))
    columns = {name: torch.from_numpy(values) for name, (values,) in read.items()}
    return bank.risks(columns)[:, bank.chosen].numpy()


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
    text: str, by_character: np.ndarray, threshold: float, start: int, end: int
) -> Iterator[ScoredSpan]:
    """Yield the runs of words whose highest risk is at the threshold or over it."""
    run: ScoredSpan | None = None
    for word in _WORD_OR_SIGN.finditer(text, start, end):
        risk = float(by_character[word.start() : word.end()].max())
        if risk >= threshold:
            run = run or ScoredSpan(start=word.start(), end=word.end(), risk=risk)
            run = replace(run, end=word.end(), risk=max(run.risk, risk))
        elif run:
            yield run
            run = None
    if run:
        yield run
