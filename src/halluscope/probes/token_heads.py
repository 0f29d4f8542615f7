"""A head that gives each token a logit, from which those of sentences and answers follow.

A sentence has the summed odds of its tokens. An answer has its highest token's logit plus that of
a linear probe on its mean, which also sees how the answer as a whole is written.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from halluscope.features.tokens import ANSWER_LENGTHS, SENTENCE_LENGTHS
from halluscope.probes.heads import Shape, StackedHeads, layers_of

# Stored probes depend on all these numbers but the start.
# A token is seen with this many on each side.
NEIGHBOURS = 4
# The logit of an answer or a sentence without tokens, which claims nothing.
NO_CLAIM = -20.0
# Few tokens are hallucinated.
START_LOGIT = -2.5
# The mean of fewer tokens than this is mostly noise.
STEADY_TOKENS = 64


class Logits(NamedTuple):
    tokens: Tensor  # [heads, tokens]
    sentences: Tensor  # [heads, sentences]
    answers: Tensor  # [heads, answers]


class TokenHeads(StackedHeads):
    """Nothing outside a token's sentence reaches its logit, but for what its states hold already.

    So a finished sentence's risk is final while the answer is still being written.
    """

    mean_weight: Tensor
    """[heads, width, 1]: a linear probe on the mean of an answer's tokens."""

    def __init__(self, count: int, input_width: int, shape: Shape):
        super().__init__(count, input_width, shape)
        width = shape.widths[-1]
        self._shifts = (1, -1) if shape.adjacent else ()
        self.context = layers_of(count, ((3 + len(self._shifts)) * width, width), shape)
        self.register_buffer("mean_weight", torch.zeros(count, input_width, 1))
        torch.nn.init.constant_(self.output.bias, START_LOGIT)

    def logits(self, features: Tensor, gains: Tensor, columns: Mapping[str, Tensor]) -> Logits:
        """From `features` [heads, tokens, width], scaled by `gains` [heads, answers, width]."""
        lengths, counts = columns[SENTENCE_LENGTHS], token_counts(columns)
        sentence = torch.repeat_interleave(lengths, output_size=features.shape[1])  # [tokens]
        answer = torch.repeat_interleave(counts, output_size=features.shape[1])
        inputs = self.standardized(features)
        means = mean_of(inputs @ self.mean_weight, counts)[..., 0]
        own = self.hidden(inputs.mul_(gains.index_select(1, answer)))
        whole = sums_of(own, lengths) / lengths.clamp(min=1)[:, None]
        adjacent = (_shifted(own, sentence, shift) for shift in self._shifts)
        seen = torch.cat([own, _near(own, sentence), whole[:, sentence], *adjacent], dim=-1)
        tokens = self.output(self.context(seen))[..., 0]
        return Logits(
            tokens, any_of(tokens, lengths), _highest(tokens, answer, len(counts)) + means
        )


def token_counts(columns: Mapping[str, Tensor]) -> Tensor:
    """[answers]"""
    return sums_of(columns[SENTENCE_LENGTHS][None], columns[ANSWER_LENGTHS])[0]


def mean_of(values: Tensor, counts: Tensor) -> Tensor:
    """Of each answer's `values` [heads, tokens, width]. A short answer's is drawn towards zero."""
    return sums_of(values, counts) / counts.clamp(min=STEADY_TOKENS)[:, None]


def _highest(logits: Tensor, owner: Tensor, count: int) -> Tensor:
    top = logits.new_full((len(logits), count), NO_CLAIM)
    return top.scatter_reduce(1, owner.expand_as(logits), logits.detach(), "amax")


def any_of(logits: Tensor, lengths: Tensor) -> Tensor:
    """[heads, runs]: the log of the summed odds of each run of `logits` [heads, items]."""
    owner = torch.repeat_interleave(lengths, output_size=logits.shape[1])
    top = _highest(logits, owner, len(lengths))
    odds = sums_of((logits - top[:, owner]).exp(), lengths)
    return top + (odds + (NO_CLAIM - top).exp()).log()


def sums_of(values: Tensor, lengths: Tensor) -> Tensor:
    """The sum of each run of `values` [heads, items, ...]."""
    owner = torch.repeat_interleave(lengths, output_size=values.shape[1])
    return values.new_zeros(len(values), len(lengths), *values.shape[2:]).index_add(
        1, owner, values
    )


def _shifted(values: Tensor, sentence: Tensor, shift: int) -> Tensor:
    """`values` [heads, tokens, width] of the token so far back, or zero outside the sentence."""
    # The padding keeps a lone sentence from wrapping round.
    same = pad(sentence, (0, 1), value=-1).roll(shift)[:-1] == sentence
    return values.roll(shift, 1) * same[:, None]


def _near(values: Tensor, sentence: Tensor) -> Tensor:
    """The mean of `values` [heads, tokens, width] over each token's neighbours in its sentence."""
    size, count = 2 * NEIGHBOURS + 1, len(sentence)
    others = pad(sentence, (NEIGHBOURS, NEIGHBOURS), value=-1)
    same = torch.stack([others[shift : shift + count] == sentence for shift in range(size)])
    weights, padded = (same / same.sum(0))[..., None], pad(values, (0, 0, NEIGHBOURS, NEIGHBOURS))
    total = torch.zeros_like(values)
    for shift, weight in enumerate(weights):
        total = total.addcmul(padded[:, shift : shift + count], weight)
    return total
