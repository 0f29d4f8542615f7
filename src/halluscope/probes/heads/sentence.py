"""A token-level head under which an answer is as risky as its riskiest sentence."""

from collections.abc import Iterable

import torch
from torch import Tensor

from halluscope.features.tokens import ANSWER_LENGTHS, NO_LABEL, SENTENCE_LENGTHS, TOKEN_LABELS
from halluscope.probes.data.table import FeatureBatch
from halluscope.probes.heads.base import LossWeights, Tensors, cross_entropy
from halluscope.probes.heads.token import (
    TOKEN_POS_WEIGHT,
    Logits,
    TokenHead,
    any_of,
    highest,
    sums_of,
    token_counts,
)
from halluscope.support.verifier import PLACE

# The calibrated logit of a wrong citation, which a rule has found and no weight decides.
CERTAIN = 7.0
# The weight of the sentences' loss and of the answers', beside that of the tokens.
LEVEL_WEIGHT = 0.1
# A span has several tokens, whose summed odds would count it several times.
SENTENCE_LOG_ODDS, ANSWER_LOG_ODDS = 1.5, 2.0


class SentenceHead(TokenHead):
    """Sentences and answers share one calibration and one threshold.

    So an answer is flagged exactly if a sentence is, and a further sentence never lowers its risk.
    """

    def logits(self, columns: Tensors) -> Logits:
        tokens, counts = super().logits(columns).tokens, columns[ANSWER_LENGTHS]
        if "token_support" in columns and not self.training:
            is_miscited = columns["token_support"][:, PLACE["wrong_citation"]] > 0
            slope, intercept = self.sentence_scaling.T[..., None]  # [heads, 1] each
            tokens = torch.where(is_miscited, tokens.maximum((CERTAIN - intercept) / slope), tokens)
        sentences = any_of(tokens, columns[SENTENCE_LENGTHS])
        answer = torch.repeat_interleave(counts, output_size=sentences.shape[1])
        return Logits(tokens, sentences, highest(sentences, answer, len(counts)))

    def loss(self, batch: FeatureBatch, weights: LossWeights) -> Tensor:
        """Return the loss of tokens, sentences and answers.

        An answer counts by the root of its length, so that long ones do not drown short ones.
        """
        columns = batch["columns"]
        logits, labels = self.logits(columns), columns[TOKEN_LABELS]
        of_sentences = sums_of(labels[None].float(), columns[SENTENCE_LENGTHS])[0].sign()
        tokens = _mean_loss(logits.tokens, labels, token_counts(columns), TOKEN_POS_WEIGHT)
        shifted, counts = logits.sentences - SENTENCE_LOG_ODDS, columns[ANSWER_LENGTHS]
        summed = any_of(logits.sentences, counts) - ANSWER_LOG_ODDS
        answers = cross_entropy(summed, batch["labels"], weights.hallucinated).mean(1)
        return tokens + LEVEL_WEIGHT * (_mean_loss(shifted, of_sentences, counts, 1) + answers)

    def prepare(self, batches: Iterable[FeatureBatch]) -> None:
        self.scale.div_(self._spreads(next(iter(batches))["columns"]))

    def calibrate(self, batches: Iterable[FeatureBatch], answers: Tensor, platt: bool) -> None:
        super().calibrate(batches, answers, platt)
        self.sentence_scaling.copy_(answers[:, :2])


def _mean_loss(logits: Tensor, labels: Tensor, counts: Tensor, pos_weight: float) -> Tensor:
    """Average the loss of labelled `logits` [heads, items]. Each answer has `counts` items."""
    sizes = torch.repeat_interleave(counts, counts, output_size=len(labels))
    shares = (labels != NO_LABEL) * sizes.rsqrt()
    losses = cross_entropy(logits, labels.clamp(min=0), pos_weight)
    return (losses * shares).sum(1) / shares.sum().clamp(min=1e-9)
