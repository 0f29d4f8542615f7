"""The mass-mean probe of Marks and Tegmark (2023, arXiv 2310.06824)."""

from collections.abc import Iterable

from torch import Tensor

from halluscope.probes.data.table import FeatureBatch, joined_batches
from halluscope.probes.heads.base import Head, LossWeights


class MassMeanHead(Head):
    """Projects on the line from the correct rows' mean to the hallucinated rows' mean."""

    def prepare(self, batches: Iterable[FeatureBatch]) -> None:
        rows = joined_batches(batches)
        inputs, is_wrong = self.standardized(rows["columns"]), rows["labels"] == 1
        wrong, correct = inputs[:, is_wrong].mean(1), inputs[:, ~is_wrong].mean(1)  # [heads, width]
        # Scaled so that the two means have the logits 1 and -1.
        direction = 2 * (wrong - correct) / (wrong - correct).square().sum(1, True).clamp(min=1e-12)
        self.output.weight.copy_(direction[..., None])
        middle = (direction * (wrong + correct) / 2).sum(1)
        self.output.bias.copy_(-middle.view_as(self.output.bias))

    def loss(self, batch: FeatureBatch, weights: LossWeights) -> Tensor:
        """Return the usual loss with a gradient of zero, since `prepare` has set the weights."""
        loss = super().loss(batch, weights)
        return loss.detach() + 0 * loss

    def weight_decay(self, weights: LossWeights) -> float:
        return 0
