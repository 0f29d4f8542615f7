"""What a validation or test epoch measures of every head, and how it is logged."""

from collections.abc import Sequence

import torch
from lightning import LightningModule
from lightning.pytorch.loggers import TensorBoardLogger
from torch import Tensor
from torchmetrics.functional.classification import binary_auroc

from halluscope.evaluation.calibration import fit_platt
from halluscope.probes.loss import cross_entropy


class EpochMetrics:
    """Every rank evaluates all rows, so that none is padded, repeated or gathered."""

    def __init__(self, outputs: Sequence[tuple[Tensor, Tensor]]):
        """`outputs` has each batch's uncalibrated logits [batch, heads] and labels [batch]."""
        logits, labels = (torch.cat(parts).cpu() for parts in zip(*outputs, strict=True))
        # [heads, rows] in float64, so that large logits do not tie at a probability of 1.
        self._logits, self._labels = logits.T.double().nan_to_num(0, 1e4, -1e4), labels.long()
        self._has_both_classes = bool(labels.any() and not labels.all())
        self.aurocs = torch.full((len(self._logits),), 0.5)
        if self._has_both_classes:
            scores = self._logits.sigmoid()
            each = [binary_auroc(head, self._labels, validate_args=False) for head in scores]
            self.aurocs = torch.stack(each).float()

    def scaling(self, head: int) -> tuple[float, float]:
        """The slope and intercept that calibrating on these rows would give."""
        return fit_platt(self._logits[head], self._labels)

    def log(
        self, module: LightningModule, split: str, head: int, scaling: tuple[float, float]
    ) -> None:
        """All of it describes the head's risks, as the report does. The loss is unweighted."""
        logits = self._logits[head] * scaling[0] + scaling[1]
        module.log(f"{split}_loss", cross_entropy(logits[:, None], self._labels, 1).mean().item())
        if self._has_both_classes:
            module.log(f"{split}_auroc", self.aurocs[head].item())
        if isinstance(module.logger, TensorBoardLogger):
            board, step, risks = module.logger.experiment, module.global_step, logits.sigmoid()
            board.add_pr_curve(f"{split}/precision_recall", self._labels, risks, step)
            for label, name in enumerate(("correct", "hallucinated")):
                if (rows := self._labels == label).any():
                    board.add_histogram(f"{split}/{name}", risks[rows], step)
