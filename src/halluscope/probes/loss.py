"""The training loss, with the weights and the penalty that the training rows call for."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from halluscope.features.data import NO_LABEL, FeatureBatch, FeatureTable
from halluscope.features.tokens import ANSWER_LENGTHS, TOKEN_LABELS
from halluscope.probes.bank import HeadBank
from halluscope.probes.custom_heads import CustomBank
from halluscope.probes.fallback import FallbackBank
from halluscope.probes.heads import Shape
from halluscope.probes.token_bank import TokenBank
from halluscope.probes.token_heads import any_of

# Hidden states are far wider than labelled rows are many, so a linear head needs a heavy penalty.
# The same would silence a deeper head, whose layers each pay it.
LINEAR_PENALTY = 1000
HIDDEN_PENALTY = 10
# With equal weights, training on prefixes blunts the risk of the finished answer.
WHOLE_ANSWER_SHARE = 0.75
TOKEN_POS_WEIGHT = 2.0
ANSWER_WEIGHT = 0.1
# A span has about a dozen tokens, whose odds would otherwise count it a dozen times.
SPAN_LOG_ODDS = 2.5
# Harmless rows are few and easily told apart, so the penalty may hold their weights back less.
CLAIMS_WEIGHT, HARMLESS_WEIGHT = 5, 5


@dataclass(frozen=True)
class WeightedLoss:
    plain_penalty: ClassVar[int] = LINEAR_PENALTY
    """For a head whose shape names no hidden layer."""
    pos_weight: float
    whole_weight: float
    prefix_weight: float
    weight_decay: float
    """The L2 penalty that suits these weights, unless the user gives one."""

    @classmethod
    def for_table(
        cls, table: FeatureTable, shape: Shape, pos_weight: float | None
    ) -> "WeightedLoss":
        labels = table.labels[table.rows("train")]
        hallucinated = labels.mean()
        pos_weight = pos_weight or (1 - hallucinated) / hallucinated
        # A fixed penalty on the summed loss, as in logistic regression: more rows, less shrinkage.
        mean_weight = 1 - hallucinated + hallucinated * pos_weight
        penalty = HIDDEN_PENALTY if shape.widths else cls.plain_penalty
        # A whole answer and its prefixes share their row's weight, with a mean of 1 a sample.
        prefixes = len(table.prefixes)
        whole = WHOLE_ANSWER_SHARE if prefixes else 1.0
        return cls(
            pos_weight=pos_weight,
            whole_weight=whole * (prefixes + 1),
            prefix_weight=(1 - whole) * (prefixes + 1) / max(prefixes, 1),
            weight_decay=float(penalty * mean_weight / len(labels)),
        )

    def __call__(self, bank: HeadBank, batch: FeatureBatch) -> Tensor:
        """Each head's mean loss [heads]."""
        logits = bank(batch["columns"])
        weights = torch.where(batch["whole"], self.whole_weight, self.prefix_weight)[:, None]
        return (cross_entropy(logits, batch["labels"], self.pos_weight) * weights).mean(0)


class CustomLoss(WeightedLoss):
    """A user's own head may have any depth, and the heavy penalty would silence a deep one."""

    plain_penalty = HIDDEN_PENALTY


class TokenLoss(WeightedLoss):
    """Tokens learn from spans, and from the answer's label through the sum of their odds."""

    def __call__(self, bank: HeadBank, batch: FeatureBatch) -> Tensor:
        assert isinstance(bank, TokenBank)
        logits, labels = bank.logits(batch["columns"]), batch["columns"][TOKEN_LABELS]
        known = (labels != NO_LABEL)[:, None]
        tokens = cross_entropy(logits.tokens.T, labels.clamp(min=0), TOKEN_POS_WEIGHT) * known
        summed = any_of(logits.sentences, batch["columns"][ANSWER_LENGTHS])
        answers = cross_entropy(summed.T - SPAN_LOG_ODDS, batch["labels"], self.pos_weight)
        return tokens.sum(0) / known.sum().clamp(min=1) + ANSWER_WEIGHT * answers.mean(0)


class FallbackLoss(WeightedLoss):
    """Each part learns by itself, so that confidence alone is a whole probe to fall back on."""

    def __call__(self, bank: HeadBank, batch: FeatureBatch) -> Tensor:
        assert isinstance(bank, FallbackBank)
        parts, harmless = bank.parts(batch["columns"]), batch["harmless"]
        judged = (parts.wrong.T, parts.unsure.T)
        wrong = sum(cross_entropy(logits, batch["labels"], self.pos_weight) for logits in judged)
        claims = cross_entropy(-parts.claims.T, harmless, HARMLESS_WEIGHT)
        weights = torch.where(batch["whole"], self.whole_weight, self.prefix_weight)[:, None]
        return ((wrong * ~harmless[:, None] + CLAIMS_WEIGHT * claims) * weights).mean(0)


LOSSES = {
    HeadBank: WeightedLoss,
    CustomBank: CustomLoss,
    TokenBank: TokenLoss,
    FallbackBank: FallbackLoss,
}


def cross_entropy(logits: Tensor, labels: Tensor, pos_weight: float) -> Tensor:
    """The loss of each logit in [batch, heads]."""
    targets = labels.to(logits)[:, None].expand_as(logits)
    return binary_cross_entropy_with_logits(
        logits, targets, pos_weight=logits.new_tensor(pos_weight), reduction="none"
    )
