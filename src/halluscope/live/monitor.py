"""A probe on its model, with what a high risk does."""

import math
from copy import copy
from dataclasses import dataclass, replace
from typing import Literal

from halluscope.engine.steering import Gate
from halluscope.live.head import LiveHead
from halluscope.live.scope import Scope
from halluscope.live.token_head import TokenHead
from halluscope.models.frozen import FrozenModel
from halluscope.models.prompts import PromptEncoder

OnRisk = Literal["flag", "stop", "withhold"]


@dataclass(frozen=True)
class Monitor:
    encoder: PromptEncoder
    head: LiveHead | TokenHead
    scope: Scope
    threshold: float
    gate: Gate
    refuse_unreliable: bool = True
    on_risk: OnRisk | None = None
    """None is `flag`, except that a failed action withholds a flagged answer."""

    @property
    def model(self) -> FrozenModel:
        return self.encoder.model

    def with_encoder(self, encoder: PromptEncoder) -> "Monitor":
        return replace(self, encoder=encoder, scope=replace(self.scope, encoder=encoder))

    def with_other_template(self) -> "Monitor":
        """Return the monitor of a prompt that is not in the probe's format."""
        encoder = copy(self.encoder)
        encoder.is_altered = True
        return self.with_encoder(encoder)

    def withholding(self) -> "Monitor":
        """Return a monitor that shows no flagged answer, for where an action cannot be taken."""
        return self if self.on_risk == "stop" else replace(self, on_risk="withhold")

    def gate_for(self, is_prompt_usual: bool) -> Gate:
        """Return the gate of one request, with the refusals that `on_risk` adds.

        Without `refuse_unreliable`, a warning on what the gate reads lifts the guard's refusal.
        """
        gate = self.gate
        if self.on_risk in ("stop", "withhold"):
            return replace(gate, refuse_above=min(gate.refuse_above, self.threshold))
        if self.refuse_unreliable:
            return gate
        usual = self.scope.origin.usual_distance if is_prompt_usual else -math.inf
        return gate if usual is None else replace(gate, refuses_within=usual)
