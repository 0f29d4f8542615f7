"""A head that the user's own code builds. A checkpoint keeps its name and weights, and no code."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor, nn

from halluscope.calls import flag
from halluscope.custom import KEYS, Custom
from halluscope.errors import HalluscopeError
from halluscope.features.names import custom_poolings
from halluscope.probes.heads.base import HIDDEN_PENALTY, Head, LossWeights, Shape, Tensors

HEAD, POOLING = "head", "pooling"


@dataclass(frozen=True)
class CustomParts:
    """Both are by kind and name."""

    needed: Mapping[tuple[str, str], Mapping[str, str | None]] = field(default_factory=dict)
    """What each was in training: see `Custom.description`."""
    present: Mapping[tuple[str, str], Custom] = field(default_factory=dict)

    @property
    def head(self) -> Custom | None:
        return next((part for (kind, _), part in self.present.items() if kind == HEAD), None)

    @property
    def poolings(self) -> dict[str, Custom]:
        return {name: part for (kind, name), part in self.present.items() if kind == POOLING}

    def trained_with(self, kind: str, parts: Iterable[Custom]) -> "CustomParts":
        added = {(kind, part.name): part for part in parts}
        described = {key: part.description() for key, part in added.items()}
        return CustomParts({**self.needed, **described}, {**self.present, **added})

    def supplied(self, parts: Mapping[str, Custom]) -> "CustomParts":
        """Return it with those of `parts` that it needs."""
        supplied = {(kind, name): parts[name] for kind, name in self.needed if name in parts}
        for (kind, name), part in supplied.items():
            before, now = self.needed[kind, name]["init_args"], part.description()["init_args"]
            if before and now and before != now:
                raise HalluscopeError(
                    f"The probe was trained with the {kind} {name} and the arguments "
                    f"{before:.200}, and this one has {now:.200}. Give the same, with "
                    "functools.partial or `init_args`."
                )
        return replace(self, present={**self.present, **supplied})

    def require(self, features: Iterable[str], remedy: str | None = None) -> None:
        """Refuse to go on without the head, or without a pooling of these features."""
        lacking = [
            f"the {kind} {name!r:.100}, which in training was {described['class_path']!r:.200}"
            for (kind, name), described in self._used(features).items()
            if (kind, name) not in self.present
        ]
        if lacking:
            raise HalluscopeError(
                f"This probe needs {', and '.join(lacking)}. A checkpoint holds no code, so "
                f"{remedy or 'supply it with ' + flag('custom')}."
            )

    def to_list(self, features: Iterable[str]) -> list[dict[str, str | None]]:
        return [
            {"kind": kind, **described} for (kind, _), described in self._used(features).items()
        ]

    @classmethod
    def from_list(cls, stored: Iterable[Mapping[str, Any]]) -> "CustomParts":
        """Read the parts that a checkpoint names.

        A checkpoint may come from a stranger, and hold anything in place of the texts.
        """
        return cls(
            {
                (str(part["kind"]), str(part["name"])): {k: part[k] and str(part[k]) for k in KEYS}
                for part in stored
            }
        )

    def _used(self, features: Iterable[str]) -> dict[tuple[str, str], Mapping[str, str | None]]:
        names = custom_poolings(features)
        return {
            key: described
            for key, described in self.needed.items()
            if key[0] == HEAD or key[1] in names
        }


class CustomHead(Head):
    """Has a module of the user's for each candidate. They run one after another."""

    def __init__(
        self, features: Sequence[str], width: int, shape: Shape, parts: CustomParts | None = None
    ):
        super().__init__(features, width, shape)
        del self.hidden, self.output
        parts = parts or CustomParts()
        # Stored checkpoints know the modules by this attribute's name.
        self.own = nn.ModuleList(
            _built(parts.head, width) if parts.head else _WeightsAlone(parts) for _ in features
        )

    def forward(self, columns: Tensors) -> Tensor:
        inputs = self.standardized(columns)
        logits = [module(rows) for module, rows in zip(self.own, inputs, strict=True)]
        if logits[0].shape not in ((count := inputs.shape[1],), (count, 1)):
            raise HalluscopeError(
                f"Your head must give one logit a row, and gave the shape {list(logits[0].shape)} "
                f"for {count} rows."
            )
        return torch.stack(logits).view(len(logits), count)

    def weight_decay(self, weights: LossWeights) -> float:
        """Return the penalty of a head with hidden layers.

        The module may have any depth, and a linear head's penalty would silence a deep one.
        """
        return weights.decay * HIDDEN_PENALTY

    def check_stacked(self) -> None:
        """Accept any tensors, since each candidate has a module of its own."""

    def tensors_of(self, place: int) -> list[Tensor]:
        module = self.own[place]
        return [self.center[place], self.scale[place], *module.parameters(), *module.buffers()]

    def blank_for(self, place: int) -> Head:
        blank = CustomHead([self.features[place]], self.width, self.shape)
        blank.own[0] = deepcopy(self.own[place]).cpu()
        return blank


class _WeightsAlone(nn.Module):
    """Takes any weights, so that a checkpoint can be described and saved without its code."""

    def __init__(self, parts: CustomParts):
        super().__init__()
        self._parts = parts
        self.register_load_state_dict_pre_hook(_make_room)

    def forward(self, _: Tensor) -> Tensor:
        self._parts.require(())
        raise HalluscopeError("Give a head of your own as its class or function.")


def _make_room(module: nn.Module, state: Mapping[str, Tensor], prefix: str, *_: Any) -> None:
    for key in (key for key in state if key.startswith(prefix)):
        *path, name = key.removeprefix(prefix).split(".")
        owner = module
        for step in path:
            if step not in dict(owner.named_children()):
                owner.add_module(step, nn.Module())
            owner = owner.get_submodule(step)
        owner.register_buffer(name, state[key].clone())


def _built(part: Custom, width: int) -> nn.Module:
    head = None if isinstance(part.target, nn.Module) else part.bound(width)
    if not (isinstance(head, nn.Module) and list(head.parameters())):
        raise HalluscopeError(
            f"The head {part.name} must be a class or function that takes a feature's width, and "
            "gives a new torch.nn.Module with weights to train."
        )
    return head
