"""What a probe's training keeps between steps: each head's best epoch, and an epoch's metrics."""

import warnings
from copy import deepcopy
from pathlib import Path

import torch
from lightning.pytorch.loggers import TensorBoardLogger
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter
from torchmetrics.classification import BinaryAUROC
from torchmetrics.wrappers import MultioutputWrapper

from halluscope.engine.taps import WHOLE
from halluscope.probes.bank import HeadBank
from halluscope.probes.data.table import FeatureTable, joined_batches
from halluscope.probes.heads.base import LINEAR_PENALTY, LossWeights

# The default rate and penalty suit a model's hidden states. Imported features can be anything.
MAX_SAMPLES, MAX_IMPORTED_SAMPLES = 400, 4000
PENALTIES = (LINEAR_PENALTY, 100, 10, 1)
# Few validation rows are noisy, so a lighter penalty must gain this much AUROC.
MARGIN = 0.01


class BestEpochs:
    """Stops each head early by itself. `bank` has each as it was after its best epoch so far."""

    def __init__(self, start: HeadBank, patience: int):
        self.bank = deepcopy(start).cpu()
        self.stale_epochs = torch.zeros(len(start.features))
        self._patience = patience

    def update(self, validated: HeadBank) -> None:
        # A head that has run out of patience keeps what it had, as it would have alone.
        waiting = self.stale_epochs < self._patience
        better = waiting & (validated.val_auroc.cpu() > self.bank.val_auroc)
        self.stale_epochs = torch.where(better, 0, self.stale_epochs + 1)
        self.bank.copy_heads(validated, [self.bank.features[head] for head in better.nonzero()])


class EpochMetrics:
    """Collects a validation or test epoch on the CPU. Every rank sees all rows, so none syncs."""

    def __init__(self, heads: int):
        auroc = BinaryAUROC(validate_args=False, sync_on_compute=False)
        self._auroc = MultioutputWrapper(auroc, heads, remove_nans=False)
        self._heads = heads
        self._batches: list[tuple[Tensor, Tensor]] = []

    def update(self, logits: Tensor, labels: Tensor) -> None:
        """Add a batch's uncalibrated logits [batch, heads]."""
        # In float64, so that large logits do not tie at a probability of 1.
        logits, labels = logits.cpu().double().nan_to_num(0, 1e4, -1e4), labels.cpu().long()
        self._auroc.update(logits.sigmoid(), labels[:, None].expand_as(logits))
        self._batches.append((logits, labels))

    def compute(self) -> tuple[Tensor, Tensor, Tensor]:
        """End the epoch. Return each head's AUROC, the logits [rows, heads] and the labels."""
        logits, labels = (torch.cat(parts) for parts in zip(*self._batches, strict=True))
        aurocs = torch.full((self._heads,), 0.5)
        if steps := 2 * int(labels.sum()) * int((1 - labels).sum()):
            # An AUROC is a multiple of 1 / steps. Rounding errors must not decide between equals.
            aurocs = (self._auroc.compute().double() * steps).round() / steps
        self._auroc.reset()
        self._batches = []
        return aurocs.float(), logits, labels


def log_curves(
    logger: TensorBoardLogger, split: str, risks: Tensor, labels: Tensor, step: int
) -> None:
    """Log a precision-recall curve, and a histogram of each class's risks."""
    for label, name in enumerate(("correct", "hallucinated")):
        if (rows := labels == label).any():
            logger.experiment.add_histogram(f"{split}/{name}", risks[rows], step)
    if split == "val":
        logger.experiment.add_pr_curve("val/precision_recall", labels, risks, step)
        return
    # TensorBoard's slider has the steps of a run's first curve, so a test is a run of its own.
    with SummaryWriter(str(Path(logger.log_dir, split))) as writer:
        writer.add_pr_curve(f"{split}/precision_recall", labels, risks, step)


def is_small(table: FeatureTable) -> bool:
    """Whether an epoch has too few steps for a linear head to converge."""
    samples = len(table.rows("train")) * (1 + len(table.prefixes))
    return samples <= (MAX_SAMPLES if table.store.provenance else MAX_IMPORTED_SAMPLES)


@torch.no_grad()
def solve_linear(bank: HeadBank, table: FeatureTable, weights: LossWeights) -> None:
    """Set each head to the logistic regression whose penalty does best on the validation rows."""
    loaders = (
        table.loader(table.rows("train"), (WHOLE, *table.prefixes)),
        table.loader(table.rows("val")),
    )
    train, val = (joined_batches(map(bank.samples, loader)) for loader in loaders)
    counts = weights.by_length(train) * torch.where(train["labels"] == 1, weights.hallucinated, 1.0)
    counts = counts / counts.mean() / (1 + len(table.prefixes))
    for stack in bank.stacks:
        inputs, held_out = (stack.standardized(rows["columns"]) for rows in (train, val))
        for head, rows in enumerate(inputs):
            best = -1.0
            for penalty in PENALTIES:
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    fitted = LogisticRegression(C=1 / penalty).fit(rows, train["labels"], counts)
                auroc = roc_auc_score(val["labels"], fitted.decision_function(held_out[head]))
                if auroc > best + MARGIN:
                    best = auroc
                    stack.output.weight[head] = torch.from_numpy(fitted.coef_.T)
                    stack.output.bias[head] = fitted.intercept_.item()
