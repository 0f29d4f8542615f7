"""Several probes of one shape as stacked weights, so that one matrix product runs them all."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Shape:
    widths: tuple[int, ...]
    dropout: float = 0.0
    batch_norm: bool = False
    adjacent: bool = False
    """Whether a token-level head sees the tokens before and after each, apart from their mean."""


HEADS = {
    "linear": Shape(()),
    "mind": Shape((256, 64), dropout=0.5),
    "halp": Shape((512, 256, 128), dropout=0.3, batch_norm=True),
    "fallback": Shape(()),
    "token": Shape((64,), dropout=0.4, adjacent=True),
    "custom": Shape(()),
}


class StackedHeads(nn.Module):
    """The first dimension of every parameter and buffer is the head, so one can be cut out."""

    center: Tensor
    scale: Tensor

    def __init__(self, count: int, input_width: int, shape: Shape):
        super().__init__()
        self.register_buffer("center", torch.zeros(count, 1, input_width))
        self.register_buffer("scale", torch.ones(count, 1, input_width))
        widths = (input_width, *shape.widths)
        self.hidden = layers_of(count, widths, shape)
        self.output = _Linear(count, widths[-1], 1)
        if not shape.widths:
            # A random start would linger in the directions that few rows constrain.
            nn.init.zeros_(self.output.weight)

    def forward(self, features: Tensor) -> Tensor:
        """[heads, batch, width] to logits [heads, batch]."""
        return self.output(self.hidden(self.standardized(features)))[..., 0]

    def standardized(self, features: Tensor) -> Tensor:
        return (features - self.center).div_(self.scale)


def layers_of(count: int, widths: tuple[int, ...], shape: Shape) -> nn.Sequential:
    layers = nn.Sequential()
    for fan_in, fan_out in pairwise(widths):
        layers.extend([_Linear(count, fan_in, fan_out), nn.ReLU(inplace=True)])
        if shape.batch_norm:
            layers.append(_BatchNorm(count, fan_out))
        layers.append(_Dropout(shape.dropout))
    return layers


class _Linear(nn.Module):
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
