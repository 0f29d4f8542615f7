"""One head for each candidate feature, whatever their widths, with its calibration."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn

from halluscope.errors import HalluscopeError
from halluscope.evaluation.calibration import balanced_threshold, fit_platt
from halluscope.features.names import columns_of
from halluscope.probes.heads import Shape, StackedHeads

# Keeps a constant input from being divided by zero.
MIN_SCALE = 1e-6


class HeadBank(nn.Module):
    """Features of equal width share a stack. Every result lists heads in `features` order."""

    heads: ClassVar[type[StackedHeads]] = StackedHeads
    slope: Tensor
    intercept: Tensor
    threshold: Tensor
    val_auroc: Tensor

    def __init__(self, widths: Mapping[str, int], shape: Shape):
        super().__init__()
        by_width = defaultdict(list)
        for feature, width in widths.items():
            by_width[width].append(feature)
        self.shape = shape
        self.widths = {name: width for width, names in by_width.items() for name in names}
        self.features = list(self.widths)
        self._columns = [[columns_of(name) for name in names] for names in by_width.values()]
        self.stacks = nn.ModuleList(
            self.heads(len(names), width, shape) for width, names in by_width.items()
        )
        for name, start in {"slope": 1, "intercept": 0, "threshold": 0.5, "val_auroc": -1}.items():
            self.register_buffer(name, torch.full((len(widths),), float(start)))

    @classmethod
    def blank(cls, widths: Mapping[str, int], shape: Shape) -> "HeadBank":
        """A bank to be overwritten. Making it leaves the caller's random numbers as they were."""
        with torch.random.fork_rng(devices=[]):
            return cls(widths, shape)

    @classmethod
    def linear(cls, feature: str, weight: Tensor, bias: float) -> "HeadBank":
        """One head whose weights [width] were found in another way."""
        bank = cls.blank({feature: len(weight)}, Shape(()))
        output = bank._stacks[0].output
        output.weight.data[0, :, 0], output.bias.data[0] = weight, bias
        return bank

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

    def forward(self, columns: Mapping[str, Tensor]) -> Tensor:
        """Uncalibrated logits [batch, heads]."""
        pairs = zip(self.stacks, self._inputs(columns), strict=True)
        return _joined([stack(inputs) for stack, inputs in pairs], dim=0).T

    def risks(self, columns: Mapping[str, Tensor]) -> Tensor:
        """Calibrated probabilities [batch, heads]. No value is read on the host."""
        return torch.addcmul(self.intercept, self(columns), self.slope).sigmoid()

    def distances(self, columns: Mapping[str, Tensor]) -> Tensor:
        """[batch, heads]: the mean size of a head's inputs, in deviations of the training rows."""
        pairs = zip(self._stacks, self._inputs(columns), strict=True)
        return _joined([stack.standardized(x).abs().mean(-1) for stack, x in pairs], dim=0).T

    @torch.no_grad()
    def standardize(self, batches: Iterable[Mapping[str, Tensor]]) -> None:
        """Give each input zero mean and unit variance over these batches."""
        count = 0
        # [sum and sum of squares, heads, 1, width], in float64 because their difference is small
        moments = [torch.zeros(2, *stack.center.shape).double() for stack in self._stacks]
        for columns in batches:
            for total, inputs in zip(moments, self._inputs(columns), strict=True):
                # Apple's GPUs have no float64.
                exact = inputs.cpu().to(torch.float64, copy=True)
                total[0] += exact.sum(1, keepdim=True)
                total[1] += exact.square_().sum(1, keepdim=True)
            count += inputs.shape[1]
        for stack, total in zip(self._stacks, moments, strict=True):
            mean, mean_square = total / count
            deviation = (mean_square - mean.square()).clamp(min=0).sqrt()
            stack.center.copy_(mean)
            stack.scale.copy_(torch.where(deviation > MIN_SCALE * (1 + mean.abs()), deviation, 1))

    @torch.no_grad()
    def calibrate(
        self,
        batches: Iterable[Mapping[str, Tensor]],
        labels: np.ndarray,
        platt: bool,
        threshold: float | Literal["balanced"],
    ) -> None:
        """Set each head's scaling and threshold from held-out rows."""
        logits = torch.cat([self.eval()(columns) for columns in batches]).cpu()
        self._calibrate_answers(logits.T, labels, platt, threshold)

    def _calibrate_answers(
        self,
        logits: Tensor,
        labels: np.ndarray,
        platt: bool,
        threshold: float | Literal["balanced"],
    ) -> None:
        for head, scores in enumerate(logits):
            slope, intercept = fit_platt(scores, labels) if platt else (1, 0)
            risks = (scores * slope + intercept).sigmoid()
            cut = balanced_threshold(risks, labels) if threshold == "balanced" else threshold
            self.slope[head], self.intercept[head], self.threshold[head] = slope, intercept, cut

    @torch.no_grad()
    def copy_heads(self, source: "HeadBank", features: Iterable[str]) -> None:
        """Take these heads' weights and calibration from another bank."""
        for feature in features:
            for ours, theirs in zip(self._state(feature), source._state(feature), strict=True):
                ours.copy_(theirs)

    def linear_heads(
        self, columns: Mapping[str, Tensor]
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Yield each linear head's standardised inputs, and views of its weight and its bias."""
        for stack, inputs in zip(self._stacks, self._inputs(columns), strict=True):
            output = stack.output
            yield from zip(stack.standardized(inputs), output.weight, output.bias, strict=True)

    def only(self, features: Iterable[str]) -> "HeadBank":
        chosen = self.blank({name: self.widths[name] for name in features}, self.shape)
        chosen.copy_heads(self, chosen.features)
        return chosen.train(self.training)

    @property
    def _stacks(self) -> list[Any]:
        """Each is of the class `heads`."""
        return list(self.stacks)

    def _state(self, feature: str) -> list[Tensor]:
        """Views of every tensor's part that belongs to one head."""
        head, own = self.features.index(feature), self._own_state(*self._place(feature))
        return own + [tensor[head] for tensor in self.buffers(recurse=False)]

    def _own_state(self, stack: Any, place: int) -> list[Tensor]:
        return [tensor[place] for tensor in (*stack.parameters(), *stack.buffers())]

    def _place(self, feature: str) -> tuple[Any, int]:
        """A head's stack, and its place there."""
        place = self.features.index(feature)
        for stack in self._stacks:
            if place < len(stack.center):
                break
            place -= len(stack.center)
        return stack, place

    def _inputs(self, columns: Mapping[str, Tensor]) -> list[Tensor]:
        """[heads, batch, width] for each stack."""
        stacked = []
        for features in self._columns:
            heads = [_joined([columns[name] for name in names], dim=1) for names in features]
            stacked.append(heads[0].unsqueeze(0) if len(heads) == 1 else torch.stack(heads))
        return stacked


def _joined(parts: list[Tensor], dim: int) -> Tensor:
    """A lone part is not copied, since a single head runs after every generated token."""
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim)
