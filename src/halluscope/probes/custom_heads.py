"""Heads that the user's own code builds: a module for each candidate feature."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from halluscope.custom import Custom
from halluscope.errors import HalluscopeError, briefly
from halluscope.features.names import is_per_token
from halluscope.probes.bank import HeadBank
from halluscope.probes.heads import Shape, StackedHeads
from halluscope.probes.parts import CustomParts


class CustomHeads(StackedHeads):
    """They share the scaling of their inputs with ours, but run one after another."""

    def __init__(self, count: int, input_width: int, shape: Shape):
        super().__init__(count, input_width, shape)
        del self.hidden, self.output
        self.own = nn.ModuleList(nn.Module() for _ in range(count))

    def forward(self, features: Tensor) -> Tensor:
        pairs = zip(self.own, self.standardized(features), strict=True)
        logits = [head(inputs) for head, inputs in pairs]
        if logits[0].shape not in ((rows := features.shape[1],), (rows, 1)):
            raise HalluscopeError(
                f"Your head must give one logit a row, and gave the shape {list(logits[0].shape)} "
                f"for {rows} rows."
            )
        return torch.stack(logits).view(len(logits), rows)


class CustomBank(HeadBank):
    """It has no heads until `build` or `hold` gives it some."""

    heads = CustomHeads

    def build(self, part: Custom) -> "CustomBank":
        for stack in self._stacks:
            stack.own = nn.ModuleList(_built(part, stack.center.shape[2]) for _ in stack.own)
        return self

    def rebuilt(self, part: Custom) -> "CustomBank":
        """With the same weights in heads that `part` builds."""
        with torch.random.fork_rng(devices=[]):
            built = CustomBank(self.widths, self.shape).build(part)
        try:
            built.load_state_dict(self.state_dict())
        except RuntimeError as error:
            raise HalluscopeError(
                f"The head {part.name} has other weights than the one that the probe was trained "
                f"with. {briefly(error):.300}"
            ) from error
        return built.train(self.training)

    def hold(self, state: Mapping[str, Tensor], parts: CustomParts) -> None:
        """Make room for the weights in a probe's `state`, for which there is no code yet."""
        for place, stack in enumerate(self._stacks):
            prefixes = (f"bank.stacks.{place}.own.{head}." for head in range(len(stack.own)))
            stack.own = nn.ModuleList(_Weights(state, prefix, parts) for prefix in prefixes)

    def only(self, features: Iterable[str]) -> HeadBank:
        chosen = self.blank({name: self.widths[name] for name in features}, self.shape)
        assert isinstance(chosen, CustomBank)
        for feature in chosen.features:
            (ours, place), (theirs, source) = chosen._place(feature), self._place(feature)
            ours.own[place] = deepcopy(theirs.own[source]).cpu()
        chosen.copy_heads(self, chosen.features)
        return chosen.train(self.training)

    def _own_state(self, stack: Any, place: int) -> list[Tensor]:
        head = stack.own[place]
        return [stack.center[place], stack.scale[place], *head.parameters(), *head.buffers()]


class _Weights(nn.Module):
    """Lets a checkpoint be described and saved again without its head's code."""

    def __init__(self, state: Mapping[str, Tensor], prefix: str, parts: CustomParts):
        super().__init__()
        self._parts = parts
        for key in (key for key in state if key.startswith(prefix)):
            *path, name = key.removeprefix(prefix).split(".")
            owner: nn.Module = self
            for step in path:
                if step not in dict(owner.named_children()):
                    owner.add_module(step, nn.Module())
                owner = owner.get_submodule(step)
            owner.register_buffer(name, state[key].clone())

    def forward(self, _: Tensor) -> Tensor:
        self._parts.require(())
        raise HalluscopeError("This checkpoint does not say which head it needs. Train it again.")


def check_custom_head(features: Iterable[str]) -> None:
    if any(map(is_per_token, features)):
        raise HalluscopeError(
            "A head of your own reads one vector a row, and token_ features have one a token. "
            "Pool them with a pooling of your own, or use the head `token`."
        )


def _built(part: Custom, width: int) -> nn.Module:
    head = None if isinstance(part.target, nn.Module) else part.bound(width)
    if not (isinstance(head, nn.Module) and list(head.parameters())):
        raise HalluscopeError(
            f"The head {part.name} must be a class or function that takes a feature's width, and "
            "gives a new torch.nn.Module with weights to train."
        )
    return head
