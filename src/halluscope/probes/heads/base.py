"""The interface of a head, and the default kind: a linear layer or an MLP on one vector a row."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from halluscope.errors import HalluscopeError
from halluscope.features.names import columns_of, is_per_token
from halluscope.probes.data.table import FeatureBatch, FeatureTable

# A tensor for each column of the features, such as [batch, width].
Tensors = Mapping[str, Tensor]
Threshold = float | Literal["balanced"]

# Hidden states are far wider than labelled rows are many, so a linear head needs a heavy penalty.
# The same would silence a deeper head, whose layers each pay it.
LINEAR_PENALTY, HIDDEN_PENALTY = 1000, 10
# With equal weights, training on prefixes blunts the risk of the finished answer.
WHOLE_ANSWER_SHARE = 0.75


@dataclass(frozen=True)
class Shape:
    widths: tuple[int, ...]
    """Of the hidden layers. A head without any counts as linear, and gets a heavier penalty."""
    dropout: float = 0.0
    batch_norm: bool = False
    adjacent: bool = False
    """Whether a token-level head sees the tokens before and after each, apart from their mean."""


@dataclass(frozen=True)
class LossWeights:
    """How much each kind of sample counts in the loss."""

    hallucinated: float
    whole: float
    prefix: float
    decay: float
    """Times a head's penalty, this is the optimiser's weight decay."""

    @classmethod
    def for_table(cls, table: FeatureTable, pos_weight: float | None) -> "LossWeights":
        labels, prefixes = table.labels[table.rows("train")], len(table.prefixes)
        share = labels.mean()
        pos_weight = pos_weight or (1 - share) / share
        # A whole answer and its prefixes share their row's weight, with a mean of 1 a sample.
        whole = WHOLE_ANSWER_SHARE if prefixes else 1.0
        return cls(
            hallucinated=float(pos_weight),
            whole=whole * (prefixes + 1),
            prefix=(1 - whole) * (prefixes + 1) / max(prefixes, 1),
            # A fixed penalty on the summed loss, as in logistic regression.
            decay=float((1 - share + share * pos_weight) / len(labels)),
        )

    def by_length(self, batch: FeatureBatch) -> Tensor:
        """Return each sample's weight [batch], as a whole answer or as a prefix."""
        return torch.where(batch["whole"], self.whole, self.prefix)


class Head(nn.Module):
    """The heads of one kind for all candidate features of one width, as stacked weights.

    The first dimension of every parameter and buffer is the candidate, so that one matrix product
    runs them all, and one can be cut out. This class builds `hidden` and `output` from the shape.
    A new kind extends `__init__` and overrides `forward`. It may also override `loss`,
    `weight_decay`, `prepare`, `calibrate`, `optimizer` and `check`.
    """

    center: Tensor
    scale: Tensor
    """[heads, 1, width] each: the mean and deviation of the inputs on the training rows."""

    def __init__(self, features: Sequence[str], width: int, shape: Shape):
        super().__init__()
        self.features, self.width, self.shape = list(features), width, shape
        self._columns = list(map(columns_of, features))
        count, widths = len(features), (width, *shape.widths)
        self.register_buffer("center", torch.zeros(count, 1, width))
        self.register_buffer("scale", torch.ones(count, 1, width))
        self.hidden = hidden_layers(count, widths, shape)
        self.output = StackedLinear(count, widths[-1], 1)
        if not shape.widths:
            # A random start would linger in the directions that few rows constrain.
            nn.init.zeros_(self.output.weight)

    @classmethod
    def check(cls, features: Sequence[str], shape: Shape) -> None:
        """Refuse features or a shape that this kind cannot train on."""
        if any(map(is_per_token, features)):
            raise HalluscopeError(
                "This head reads one vector a row, and token_ features have one a token. Pool "
                "them with a pooling of your own, or use the head `token`."
            )

    def forward(self, columns: Tensors) -> Tensor:
        """Return the uncalibrated logit that each answer is hallucinated, as [heads, batch]."""
        return self.output(self.hidden(self.standardized(columns)))[..., 0]

    def loss(self, batch: FeatureBatch, weights: LossWeights) -> Tensor:
        """Return each head's mean loss [heads]."""
        losses = cross_entropy(self(batch["columns"]), batch["labels"], weights.hallucinated)
        return (losses * weights.by_length(batch)).mean(1)

    def prepare(self, batches: Iterable[FeatureBatch]) -> None:
        """Fit anything that gradient descent does not, from the training rows."""

    def calibrate(self, batches: Iterable[FeatureBatch], answers: Tensor, platt: bool) -> None:
        """Calibrate outputs besides the answer's logit, from held-out rows.

        `answers` [heads, 3] has the slope, intercept and threshold that were fitted for that logit.
        """

    def weight_decay(self, weights: LossWeights) -> float:
        """Return the L2 penalty to use unless the user gives one."""
        return weights.decay * (HIDDEN_PENALTY if self.shape.widths else LINEAR_PENALTY)

    @staticmethod
    def optimizer(
        parameters: dict[str, nn.Parameter], lr: float, decay: float, trainer: Any
    ) -> Any:
        """Return what Lightning's `configure_optimizers` should, for all the stacks' parameters."""
        # Lightning cannot clip the gradients of a fused optimiser in mixed precision.
        fused = not trainer.gradient_clip_val
        return torch.optim.Adam(parameters.values(), lr, weight_decay=decay, fused=fused)

    def distances(self, columns: Tensors) -> Tensor:
        """Return the mean size of the inputs [heads, batch], in deviations of the training rows."""
        return self.standardized(columns).abs().mean(-1)

    def inputs(self, columns: Tensors) -> Tensor:
        """Join each candidate's columns into [heads, batch, width]."""
        joined = [concatenated([columns[name] for name in names], 1) for names in self._columns]
        return joined[0].unsqueeze(0) if len(joined) == 1 else torch.stack(joined)

    def standardized(self, columns: Tensors) -> Tensor:
        return (self.inputs(columns) - self.center).div_(self.scale)

    def check_stacked(self) -> None:
        """Refuse a tensor that lacks a part for each candidate, and so cannot be cut."""
        for name, tensor in self.state_dict().items():
            if tensor.shape[:1] != (len(self.features),):
                raise TypeError(f"The first dimension of {name} must be the candidate feature.")

    def tensors_of(self, place: int) -> list[Tensor]:
        """Return views of one candidate's part of every parameter and buffer."""
        return [tensor[place] for tensor in (*self.parameters(), *self.buffers())]

    def blank_for(self, place: int) -> "Head":
        """Return a stack for one candidate alone, into which its tensors can be copied."""
        return type(self)([self.features[place]], self.width, self.shape)


def cross_entropy(logits: Tensor, labels: Tensor, pos_weight: float) -> Tensor:
    """Return the loss of each logit in [heads, batch]."""
    targets = labels.to(logits).expand_as(logits)
    return functional.binary_cross_entropy_with_logits(
        logits, targets, pos_weight=logits.new_tensor(pos_weight), reduction="none"
    )


def concatenated(parts: list[Tensor], dim: int = 0) -> Tensor:
    """Concatenate, without copying a lone part: a single head runs after every generated token."""
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim)


def hidden_layers(count: int, widths: tuple[int, ...], shape: Shape) -> nn.Sequential:
    layers = nn.Sequential()
    for fan_in, fan_out in pairwise(widths):
        layers.extend([StackedLinear(count, fan_in, fan_out), nn.ReLU(inplace=True)])
        if shape.batch_norm:
            layers.append(_BatchNorm(count, fan_out))
        layers.append(_Dropout(shape.dropout))
    return layers


class StackedLinear(nn.Module):
    def __init__(self, count: int, fan_in: int, fan_out: int):
        super().__init__()
        bound = fan_in**-0.5  # as nn.Linear starts
        self.weight = nn.Parameter(torch.empty(count, fan_in, fan_out).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(count, 1, fan_out).uniform_(-bound, bound))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, inputs, self.weight)


class _Dropout(nn.Dropout):
    def forward(self, inputs: Tensor) -> Tensor:
        if not (self.training and self.p):
            return inputs
        # The heads share one mask [batch, width], as they share the batch.
        # On a CPU, uniform numbers cost a third of the Bernoulli draws that nn.Dropout makes.
        return inputs * torch.rand_like(inputs.detach()[0]).ge_(self.p).div_(1 - self.p)


class _BatchNorm(nn.Module):
    mean: Tensor
    variance: Tensor

    def __init__(self, count: int, width: int):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(count, width))
        self.bias = nn.Parameter(torch.zeros(count, width))
        self.register_buffer("mean", torch.zeros(count, width))
        self.register_buffer("variance", torch.ones(count, width))

    def forward(self, inputs: Tensor) -> Tensor:
        heads, batch, width = inputs.shape
        channels = inputs.transpose(0, 1).reshape(batch, heads * width)
        state = (tensor.view(-1) for tensor in (self.mean, self.variance, self.weight, self.bias))
        normed = functional.batch_norm(channels, *state, training=self.training)  # type: ignore[arg-type, misc]
        return normed.view(batch, heads, width).transpose(0, 1)
