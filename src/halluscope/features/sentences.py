"""The features of each sentence of an answer, pooled on the host from its tokens' states.

Extraction, scoring and live answers all pool here, so their risks agree.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from halluscope.engine.custom import CustomTap, pool_custom
from halluscope.engine.request import Output
from halluscope.engine.surprise import STATISTICS, statistics_of, weights_of
from halluscope.engine.taps import Tap
from halluscope.features.offsets import pieces_of, token_offsets
from halluscope.features.tokens import Sentences
from halluscope.models.frozen import FrozenModel
from halluscope.models.prompts import Encoded

SENTENCE_OFFSETS = Tap("sentence_offsets")


def states_for(taps: Iterable[Tap]) -> tuple[Tap, ...]:
    """Return the per-token taps that a request must record, so that `taps` can be pooled."""
    layers = (tap.layers for tap in taps if tap.layers and _varies_by_sentence(tap))
    return tuple(Tap("token_state", each) for each in dict.fromkeys(layers))


def sentence_tokens(
    model: FrozenModel, output: Output, text: str, language: str | None
) -> tuple[list[int], list[tuple[int, int]]]:
    """Return where each sentence of the answer `text` ends, and the range of its tokens."""
    first = len(output.tokens) if output.segments.is_thinking else output.segments.answer_start
    offsets = token_offsets(pieces_of(model.decode, output.tokens[first:]), text)
    if not text.strip():
        return [], []
    divided = Sentences.of(text, offsets, language)
    return divided.ends, list(pairwise((first + np.cumsum([0, *divided.lengths])).tolist()))


def pool_sentence(
    model: FrozenModel, row: Encoded, output: Output, taps: Iterable[Tap], start: int, end: int
) -> dict[Tap, Tensor]:
    """Return [width] for each tap, from the response's tokens between `start` and `end`.

    White space at either end is left out, so a sentence is the same whatever follows it. One that
    shares its only token with the sentence before is represented by that token.
    """
    start = min(start, end - 1)
    while end - start > 1 and model.decode(output.tokens[start : start + 1]).isspace():
        start += 1
    while end - start > 1 and model.decode(output.tokens[end - 1 : end]).isspace():
        end -= 1
    return {tap: _pooled(tap, row, output, start, end) for tap in taps}


def sentence_columns(
    model: FrozenModel,
    row: Encoded,
    output: Output,
    taps: Sequence[Tap],
    text: str,
    language: str | None,
) -> dict[Tap, Tensor]:
    """Return [sentences, width] for each per-sentence tap, and for SENTENCE_OFFSETS."""
    ends, ranges = sentence_tokens(model, output, text, language)
    taps = [tap for tap in taps if tap != SENTENCE_OFFSETS]
    vectors = [pool_sentence(model, row, output, taps, *each) for each in ranges]
    starts = [end - len(text[start:end].lstrip()) for start, end in pairwise([0, *ends])]
    columns = {
        tap: torch.stack([each[tap] for each in vectors]) if ends else no_sentence(tap, output)[:0]
        for tap in taps
    }
    return columns | {SENTENCE_OFFSETS: torch.tensor([starts, ends], dtype=torch.float32).T}


def no_sentence(tap: Tap, output: Output) -> Tensor:
    """Return zeros [1, width], which stand for an answer without a sentence."""
    states = output.token_features.get(Tap("token_state", tap.layers))
    return torch.zeros(1, STATISTICS if states is None else states.shape[1])


def _varies_by_sentence(tap: Tap) -> bool:
    return tap.reads_answer and not tap.pooling.startswith("thinking_")


def _pooled(tap: Tap, row: Encoded, output: Output, start: int, end: int) -> Tensor:
    if isinstance(tap, CustomTap):
        return pool_custom(tap, row, output, start, end)
    if not _varies_by_sentence(tap):
        return output.features[tap]
    end = start + tap.tokens_read(end - start)
    if tap.reads_surprise:
        surprises = [-logprob for logprob in output.logprobs[start:end]]
        confidence = torch.tensor([surprises, output.entropies[start:end]]).T.clamp(min=0)
        if not tap.layers:
            return statistics_of(confidence)
    states = output.token_features[Tap("token_state", tap.layers)]
    if tap.reads_surprise:
        weights = weights_of(confidence)
        return (states[start:end] * weights).sum(0) / weights.sum()
    if tap.pooling == "sequence_mean":
        total = output.features[tap] * (len(row.prompt) + len(states))
        return (total - states[end:].sum(0)) / (len(row.prompt) + end)
    return states[end - 1] if tap.pooling.endswith("_last") else states[start:end].mean(0)
