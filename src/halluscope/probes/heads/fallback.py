"""A linear head for any question: it passes harmless talk, and falls back on confidence."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from halluscope.calls import flag
from halluscope.engine.surprise import STATISTICS
from halluscope.errors import HalluscopeError
from halluscope.features.names import columns_of
from halluscope.probes.data.table import FeatureBatch, joined_batches
from halluscope.probes.heads.base import Head, LossWeights, Shape, Tensors, cross_entropy

# One L2 penalty serves all weights, and is as heavy as thousands of states need. An input that is
# multiplied by a gain pays less of it, by the gain's square.
CONFIDENCE_GAIN, FREE_GAIN = 8, 50
# In deviations of the training rows, nearly all of which lie within this: see `distances`.
REACH = 1.5
ADAPTING_PENALTY = 1000
CONFIDENCES = ("answer_confidence", "sentence_confidence")
# Harmless rows are few and easily told apart, so the penalty may hold their weights back less.
CLAIMS_WEIGHT, HARMLESS_WEIGHT = 5, 5


class FallbackLogits(NamedTuple):
    """Logits [heads, batch]."""

    wrong: Tensor
    """That an answer which claims a fact is wrong."""
    claims: Tensor
    """That it claims one."""
    unsure: Tensor
    """That it is wrong, from the confidence statistics alone."""


class FallbackHead(Head):
    """Its inputs end with `answer_confidence` or `sentence_confidence`."""

    gain: Tensor
    reach: Tensor

    def __init__(self, features: Sequence[str], width: int, shape: Shape):
        super().__init__(features, width, shape)
        count = len(features)
        nn.init.zeros_(self.output.bias)
        self.claims = nn.Parameter(torch.zeros(count, width, 1))
        self.unsure = nn.Parameter(torch.zeros(count, STATISTICS, 1))
        self.biases = nn.Parameter(torch.zeros(count, 1, len(FallbackLogits._fields)))
        self.register_buffer("gain", torch.ones(count, 1, width), persistent=False)
        self.register_buffer("reach", torch.full((count, 1), REACH))
        self.gain[..., -STATISTICS:] = CONFIDENCE_GAIN

    @classmethod
    def check(cls, features: Sequence[str], shape: Shape) -> None:
        if shape.widths or any(columns_of(name)[-1] not in CONFIDENCES for name in features):
            raise HalluscopeError(
                "The fallback head takes no model.widths, and each of features.candidates must "
                "end with +answer_confidence or +sentence_confidence. Change those, or add "
                f"{flag('model.head', 'linear')}.",
                setting="model.head",
            )

    def forward(self, columns: Tensors) -> Tensor:
        """Return the logits of wrong answers.

        The states count in full within `reach` of the training rows, and not at twice that.
        """
        inputs = self.standardized(columns)
        wrong, claims, unsure = self.logits(inputs)
        # The log-odds that both hold, since 1 - pq = (1 - p) + p(1 - q).
        neither = torch.logaddexp(logsigmoid(-claims), logsigmoid(claims) + logsigmoid(-wrong))
        both = logsigmoid(claims) + logsigmoid(wrong) - neither
        return torch.lerp(unsure, both, (2 - inputs.abs().mean(-1) / self.reach).clamp(0, 1))

    def logits(self, standardized: Tensor) -> FallbackLogits:
        inputs = standardized * self.gain
        unsure = standardized[..., -STATISTICS:] @ self.unsure * FREE_GAIN
        logits = torch.cat([self.output(inputs), inputs @ self.claims, unsure], -1)
        return FallbackLogits(*(logits + self.biases * FREE_GAIN).unbind(-1))

    def loss(self, batch: FeatureBatch, weights: LossWeights) -> Tensor:
        """Sum the losses of the three logits.

        Each logit learns by itself, so that confidence alone is a probe to fall back on.
        """
        logits, harmless = self.logits(self.standardized(batch["columns"])), batch["harmless"]
        wrong = sum(
            cross_entropy(judged, batch["labels"], weights.hallucinated)
            for judged in (logits.wrong, logits.unsure)
        )
        claims = cross_entropy(-logits.claims, harmless, HARMLESS_WEIGHT)
        return ((wrong * ~harmless + CLAIMS_WEIGHT * claims) * weights.by_length(batch)).mean(1)


def adapt(bank: Any, batches: Iterable[FeatureBatch]) -> None:
    """Fit the calibrated risks of a bank with one fallback head to a few rows.

    The penalty is on the change, so what the rows say nothing about stays as it was. That leaves
    no epoch to choose and no scaling to fit on a handful of validation rows. The slope stays too,
    because a steeper one would evade the penalty.
    """
    rows = joined_batches(map(bank.samples, batches))
    columns, targets = rows["columns"], rows["labels"].float()
    bank.head.reach.clamp_(min=bank.distances(columns).quantile(0.99).item())
    starts = [(weights, weights.detach().clone()) for weights in bank.parameters()]
    optimizer = torch.optim.LBFGS(
        bank.parameters(), max_iter=100, history_size=20, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimizer.zero_grad()
        logits = bank(columns)[:, 0] * bank.slope + bank.intercept
        change = sum((now - start).square().sum() for now, start in starts) * bank.slope[0] ** 2
        total = binary_cross_entropy_with_logits(logits, targets, reduction="sum")
        total = total + ADAPTING_PENALTY / 2 * change
        total.backward()
        return total.detach()

    optimizer.step(loss)
    optimizer.zero_grad()
