"""A head for each candidate feature, with its calibration. `HEADS` names the kinds of head."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from halluscope.errors import HalluscopeError
from halluscope.evaluation.calibration import balanced_threshold, fit_platt
from halluscope.features.tokens import ANSWER_LENGTHS, SENTENCE_LABELS
from halluscope.probes.data.sentences import NO_CLAIM, labelled_sentences, of_riskiest
from halluscope.probes.data.table import FeatureBatch
from halluscope.probes.heads.base import Head, LossWeights, Shape, Tensors, Threshold, concatenated
from halluscope.probes.heads.custom import CustomHead
from halluscope.probes.heads.fallback import FallbackHead
from halluscope.probes.heads.mass_mean import MassMeanHead
from halluscope.probes.heads.sentence import SentenceHead
from halluscope.probes.heads.token import TokenHead

HEADS: dict[str, tuple[type[Head], Shape]] = {
    "linear": (Head, Shape(())),
    "mlp": (Head, Shape((256,))),
    "mind": (Head, Shape((256, 64), dropout=0.5)),
    "halp": (Head, Shape((512, 256, 128), dropout=0.3, batch_norm=True)),
    "mass_mean": (MassMeanHead, Shape(())),
    "token": (TokenHead, Shape((64,), dropout=0.4, adjacent=True)),
    "sentence": (SentenceHead, Shape((64,), dropout=0.4, adjacent=True)),
    "fallback": (FallbackHead, Shape(())),
    "custom": (CustomHead, Shape(())),
}
# Keeps a constant input from being divided by zero.
MIN_SCALE = 1e-6


class HeadBank(nn.Module):
    """Has a stack of heads for each width. Every result lists heads in the order of `features`."""

    slope: Tensor
    intercept: Tensor
    threshold: Tensor
    val_auroc: Tensor
    """[heads] each. A head that has not been validated has an AUROC of -1."""

    def __init__(self, stacks: Sequence[Head]):
        super().__init__()
        for stack in stacks:
            stack.check_stacked()
        self.stacks: Any = nn.ModuleList(stacks)
        self.widths = {name: stack.width for stack in stacks for name in stack.features}
        self.features = list(self.widths)
        for name, start in {"slope": 1, "intercept": 0, "threshold": 0.5, "val_auroc": -1}.items():
            self.register_buffer(name, torch.full((len(self.features),), float(start)))

    @classmethod
    def of(
        cls, widths: Mapping[str, int], shape: Shape, kind: Callable[..., Head] = Head
    ) -> "HeadBank":
        """Make untrained heads for features of these widths."""
        by_width = defaultdict(list)
        for feature, width in widths.items():
            by_width[width].append(feature)
        return cls([kind(features, width, shape) for width, features in by_width.items()])

    @classmethod
    def linear(cls, feature: str, weight: Tensor, bias: float) -> "HeadBank":
        """Make one head from weights [width] that were fitted in another way."""
        bank = cls.of({feature: len(weight)}, Shape(()))
        bank.head.output.weight.data[0, :, 0], bank.head.output.bias.data[0] = weight, bias
        return bank

    @property
    def head(self) -> Any:
        """The first stack, which is of the same kind and shape as any others."""
        return self.stacks[0]

    @property
    def chosen(self) -> int:
        """The head that did best on validation data."""
        return int(self.val_auroc.argmax())

    def check_width(self, feature: str, width: int) -> None:
        if width != self.widths[feature]:
            raise HalluscopeError(
                f"The probe was trained on {self.widths[feature]} numbers a row for {feature}, and "
                f"these features have {width}. Give the same kind of features."
            )

    def forward(self, columns: Tensors) -> Tensor:
        """Return uncalibrated logits [batch, heads]."""
        logits = self._logits(columns)
        if SENTENCE_LABELS in columns:
            return of_riskiest(logits, logits, columns[ANSWER_LENGTHS], NO_CLAIM)
        return logits

    def risks(self, columns: Tensors) -> Tensor:
        """Return calibrated probabilities [batch, heads]. No value is read on the host."""
        return self.calibrated(self(columns))

    def calibrated(self, logits: Tensor) -> Tensor:
        return torch.addcmul(self.intercept, logits, self.slope).sigmoid()

    def distances(self, columns: Tensors) -> Tensor:
        """Return how far the inputs lie from the training rows, as [batch, heads]."""
        distances = concatenated([stack.distances(columns) for stack in self.stacks]).T
        if SENTENCE_LABELS in columns:
            return of_riskiest(distances, self._logits(columns), columns[ANSWER_LENGTHS])
        return distances

    @torch.no_grad()
    def riskiest(self, columns: Tensors) -> Tensors:
        """Return [answers, width] for each column: as it is, or of the riskiest sentence."""
        if SENTENCE_LABELS not in columns:
            return columns
        logits, counts = self._logits(columns)[:, self.chosen, None], columns[ANSWER_LENGTHS]
        vectors = {name: values for name, values in columns.items() if values.ndim == 2}
        return {name: of_riskiest(v, logits.expand_as(v), counts) for name, v in vectors.items()}

    @torch.no_grad()
    def samples(self, batch: FeatureBatch) -> FeatureBatch:
        """Return what the heads learn from: the batch's answers, or their labelled sentences."""
        if SENTENCE_LABELS not in batch["columns"]:
            return batch
        return labelled_sentences(batch, self._logits(batch["columns"]).mean(1))

    def loss(self, batch: FeatureBatch, weights: LossWeights) -> Tensor:
        batch = self.samples(batch)
        return concatenated([stack.loss(batch, weights) for stack in self.stacks])

    @torch.no_grad()
    def standardize(self, batches: Iterable[FeatureBatch]) -> None:
        """Give each input zero mean and unit variance over these batches."""
        count = 0
        # [sum and sum of squares, heads, 1, width], in float64 because their difference is small
        moments = [torch.zeros(2, *stack.center.shape).double() for stack in self.stacks]
        for batch in batches:
            for total, stack in zip(moments, self.stacks, strict=True):
                # Apple's GPUs have no float64.
                inputs = stack.inputs(batch["columns"]).cpu().to(torch.float64, copy=True)
                total[0] += inputs.sum(1, keepdim=True)
                total[1] += inputs.square_().sum(1, keepdim=True)
            count += inputs.shape[1]
        for stack, total in zip(self.stacks, moments, strict=True):
            mean, mean_square = total / count
            deviation = (mean_square - mean.square()).clamp(min=0).sqrt()
            stack.center.copy_(mean)
            stack.scale.copy_(torch.where(deviation > MIN_SCALE * (1 + mean.abs()), deviation, 1))

    @torch.no_grad()
    def calibrate(self, loader: Iterable[FeatureBatch], platt: bool, threshold: Threshold) -> None:
        """Set each head's scaling and threshold from held-out rows, which it may read twice."""
        outputs = [(self(b["columns"]), b["labels"]) for b in map(self.eval().samples, loader)]
        logits, labels = (torch.cat(parts) for parts in zip(*outputs, strict=True))
        for head, scores in enumerate(logits.T):
            slope, intercept = fit_platt(scores, labels) if platt else (1, 0)
            risks = (scores * slope + intercept).sigmoid()
            cut = balanced_threshold(risks, labels) if threshold == "balanced" else threshold
            self.slope[head], self.intercept[head], self.threshold[head] = slope, intercept, cut
        fitted = torch.stack([self.slope, self.intercept, self.threshold], dim=1)
        sizes = [len(stack.features) for stack in self.stacks]
        for stack, answers in zip(self.stacks, fitted.split(sizes), strict=True):
            stack.calibrate(loader, answers, platt)

    @torch.no_grad()
    def copy_heads(self, source: "HeadBank", features: Iterable[str]) -> None:
        """Take these heads' weights and calibration from another bank."""
        for feature in features:
            for ours, theirs in zip(self._tensors(feature), source._tensors(feature), strict=True):
                ours.copy_(theirs)

    def only(self, feature: str) -> "HeadBank":
        """Return a bank with a copy of one head, on the CPU."""
        stack, place = self._place(feature)
        with torch.random.fork_rng(devices=[]):
            single = HeadBank([stack.blank_for(place)])
        single.copy_heads(self, [feature])
        return single.train(self.training)

    def _logits(self, columns: Tensors) -> Tensor:
        return concatenated([stack(columns) for stack in self.stacks]).T

    def _tensors(self, feature: str) -> list[Tensor]:
        (stack, place), head = self._place(feature), self.features.index(feature)
        return stack.tensors_of(place) + [tensor[head] for tensor in self.buffers(recurse=False)]

    def _place(self, feature: str) -> tuple[Head, int]:
        stack = next(stack for stack in self.stacks if feature in stack.features)
        return stack, stack.features.index(feature)
