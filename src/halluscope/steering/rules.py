"""When a policy takes an action that needs further requests, as a checkpoint stores it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args

from halluscope.errors import HalluscopeError
from halluscope.steering.benefit import Benefit

Remedy = Literal["steer", "retry", "rewrite", "retrieve", "escalate"]
# From the cheapest to the dearest, which is their order unless the user gives another.
REMEDIES: tuple[Remedy, ...] = get_args(Remedy)
# These improve on the first answer. The others can take its place before it is written.
NEED_AN_ANSWER = ("retry", "rewrite")
MAX_COUNT = 64


@dataclass(frozen=True)
class Rule:
    """An action with its gate. Without a gate it is taken where the answer is flagged."""

    action: Remedy
    gate: Benefit | None = None
    above: float = 0.0
    """The expected benefit over which the gate opens."""
    samples: int = 4
    temperature: float = 0.7
    passages: int = 3
    max_rewrites: int = 3

    def __post_init__(self) -> None:
        counts = self.samples, self.passages, self.max_rewrites
        if not all(1 <= count <= MAX_COUNT for count in counts) or self.temperature <= 0:
            raise HalluscopeError(
                f"An action's samples, passages and max_rewrites are from 1 to {MAX_COUNT}, and "
                "its temperature is above 0."
            )

    def is_due(self, benefit: float | None, is_flagged: bool, follows: bool) -> bool:
        """`benefit` is the gate's. An action `follows` another only if that left a flag."""
        if benefit is None:
            return is_flagged
        return benefit > self.above and (is_flagged or not follows)

    def describe(self) -> dict[str, Any]:
        """All but the gate's weights, in plain types."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "gate"}

    def to_dict(self) -> dict[str, Any]:
        gate = self.gate
        return self.describe() | ({"weight": gate.weight, "bias": gate.bias} if gate else {})

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Rule":
        plain = {f.name: stored[f.name] for f in fields(cls) if f.name != "gate"}
        if plain["action"] not in REMEDIES:
            raise KeyError(plain["action"])
        gate = Benefit(stored["weight"], stored["bias"]) if "weight" in stored else None
        return cls(**plain, gate=gate)


def action_names(given: str | Sequence[str]) -> list[str]:
    """From a list, or from a text such as `retrieve,escalate`."""
    names = re.findall(r"[^\s,\[\]'\"]+", given if isinstance(given, str) else " ".join(given))
    if unknown := [name for name in names if name not in (*REMEDIES, "refuse")]:
        raise HalluscopeError(
            f"There is no action {unknown[0]!r:.40}. Use {', '.join(REMEDIES)} or refuse."
        )
    if "refuse" in names[:-1] or len(set(names)) < len(names):
        raise HalluscopeError(f"Name each action once, and refuse last, not {', '.join(names)}.")
    return names
