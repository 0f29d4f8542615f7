"""Starting a linear head at its exact solution, where an epoch has too few steps to get there."""

import warnings
from collections.abc import Iterable

import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from torch import Tensor

from halluscope.engine.taps import WHOLE
from halluscope.features.data import FeatureBatch, FeatureData, FeatureTable
from halluscope.probes.bank import HeadBank
from halluscope.probes.loss import LINEAR_PENALTY, WeightedLoss

# The default rate and penalty suit a model's hidden states. Imported features can be anything.
MAX_SAMPLES, MAX_IMPORTED_SAMPLES = 400, 4000
PENALTIES = (LINEAR_PENALTY, 100, 10, 1)
# Few validation rows are noisy, so a lighter penalty must gain this much AUROC.
MARGIN = 0.01


def is_small(table: FeatureTable) -> bool:
    samples = len(table.rows("train")) * (1 + len(table.prefixes))
    return samples <= (MAX_SAMPLES if table.store.provenance else MAX_IMPORTED_SAMPLES)


@torch.no_grad()
def solve(bank: HeadBank, data: FeatureData, loss: WeightedLoss) -> None:
    """Set each head to the logistic regression whose penalty does best on the validation rows."""
    table = data.table
    train = _joined(data.loader(table.rows("train"), (WHOLE, *table.prefixes)))
    val = _joined(data.loader(table.rows("val")))
    weights = torch.where(train["whole"], loss.whole_weight, loss.prefix_weight)
    weights = weights * torch.where(train["labels"] == 1, loss.pos_weight, 1.0)
    weights = weights / weights.mean() / (1 + len(table.prefixes))
    pairs = zip(bank.linear_heads(train["columns"]), bank.linear_heads(val["columns"]), strict=True)
    for (inputs, weight, bias), (held_out, _, _) in pairs:
        best = -1.0
        for penalty in PENALTIES:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                fitted = LogisticRegression(C=1 / penalty).fit(inputs, train["labels"], weights)
            auroc = roc_auc_score(val["labels"], fitted.decision_function(held_out))
            if auroc > best + MARGIN:
                best = auroc
                weight.copy_(torch.from_numpy(fitted.coef_.T))
                bias.fill_(fitted.intercept_.item())


def _joined(loader: Iterable[FeatureBatch]) -> FeatureBatch:
    batches = list(loader)

    def cat(tensors: Iterable[Tensor]) -> Tensor:
        return torch.cat(list(tensors)).cpu()

    return {
        **batches[0],
        "columns": {
            name: cat(b["columns"][name] for b in batches) for name in batches[0]["columns"]
        },
        "labels": cat(batch["labels"] for batch in batches),
        "whole": cat(batch["whole"] for batch in batches),
    }
