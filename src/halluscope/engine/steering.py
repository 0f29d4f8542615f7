"""Steering vectors, and the gate that decides from a risk whether to apply one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeVar

from torch import Tensor

from halluscope.engine.taps import Tap
from halluscope.storage import digest

Action = Literal["pass", "steer", "refuse"]
Curve = Literal["constant", "linear", "square_root", "square"]
Risk = TypeVar("Risk", float, Tensor)

# Each curve is a power of how far the risk has come from the threshold towards 1.
EXPONENTS: dict[Curve, float] = {"constant": 0, "square_root": 0.5, "linear": 1, "square": 2}
NEVER = 1.0


@dataclass(frozen=True, eq=False)
class SteeringVector:
    """What is added to the residual stream, where and for how long."""

    vectors: Mapping[int, Tensor]
    """[width] in float32 for each layer, which is the output of that block."""
    passes: int | None = None
    """Only at the positions that choose the first so many tokens of the response."""
    whole_prompt: bool = False
    """At every token of the prompt. Otherwise at its last, which yields the first answer token."""

    @cached_property
    def key(self) -> str:
        values = {layer: vector.tolist() for layer, vector in self.vectors.items()}
        return digest(values, self.passes, self.whole_prompt)

    def span(self, prompt_length: int) -> tuple[int, float]:
        """Return the first position that is steered, and the one after the last."""
        end = prompt_length - 1 + (self.passes or float("inf"))
        return 0 if self.whole_prompt else prompt_length - 1, end

    def comes_after(self, taps: Sequence[Tap]) -> bool:
        """Whether these taps are complete when a pass reaches the first steered layer."""
        first = min(self.vectors)
        return not any(tap.reads_logits for tap in taps) and all(
            0 <= layer <= first for tap in taps for layer in tap.layers
        )


@dataclass(frozen=True)
class Steering:
    vector: SteeringVector
    strength: float


@dataclass(frozen=True)
class Gate:
    """A guard's decision, for live requests and for trials alike. By default every row passes."""

    vector: SteeringVector | None = None
    alpha: float = 0.0
    curve: Curve = "constant"
    steer_above: float = NEVER
    refuse_above: float = NEVER
    refuses_within: float = field(default=math.inf, kw_only=True)
    """A row further than this from the probe's training rows passes instead of being refused."""

    @property
    def steers(self) -> bool:
        return self.vector is not None and self.alpha != 0 and self.steer_above < self.refuse_above

    @property
    def threshold(self) -> float:
        """A row passes up to this risk."""
        return min(self.steer_above, self.refuse_above)

    def action(self, risk: float, distance: float = 0.0) -> Action:
        if risk > self.refuse_above and distance <= self.refuses_within:
            return "refuse"
        return "steer" if self.strength(risk) else "pass"

    def strength(self, risk: Risk) -> Risk:
        """Return what the vector is multiplied by.

        It takes one risk, or a tensor of them on a device.
        """
        if not self.steers:
            return risk * 0
        is_steered = (risk > self.steer_above) & (risk <= self.refuse_above)
        excess = abs(risk - self.steer_above) / (1 - self.steer_above)
        return is_steered * self.alpha * excess ** EXPONENTS[self.curve]
