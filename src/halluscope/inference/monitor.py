"""A probe on its model, with the policy that a high risk brings into play."""

import math
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Literal

from halluscope.engine.steering import NEVER
from halluscope.guard.policy import Policy
from halluscope.inference.scope import Scope
from halluscope.inference.scorer import Scorer
from halluscope.models.frozen import FrozenModel
from halluscope.models.prompts import PromptEncoder

OnRisk = Literal["flag", "stop", "withhold"]


@dataclass(frozen=True)
class Monitor:
    encoder: PromptEncoder
    scorer: Scorer
    scope: Scope
    threshold: float
    policy: Policy = field(default_factory=Policy)
    refuse_unreliable: bool = True
    on_risk: OnRisk | None = None
    """None is `flag`, except that a failed action withholds a flagged answer."""
    may_act: bool = True
    """False where an answer must come from one request."""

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

    def without_actions(self) -> "Monitor":
        """Return a monitor for a single request, which withholds what an action would mend."""
        return replace(self.withholding() if self.policy.chain else self, may_act=False)

    @property
    def acts(self) -> bool:
        """Whether the policy decides between requests. A stop leaves no answer to improve on."""
        refuses_late = self.scorer.reads_answer and self.policy.gate.refuse_above < NEVER
        return self.may_act and bool(self.policy.chain or refuses_late) and self.on_risk != "stop"

    def policy_for(self, is_prompt_usual: bool) -> Policy:
        """Return the policy of one question, with the refusals that `on_risk` adds.

        Without `refuse_unreliable`, a warning on what the gate reads lifts the guard's refusal.
        """
        policy = replace(self.policy, fails_closed=self.on_risk is None)
        if self.on_risk in ("stop", "withhold"):
            above = min(policy.gate.refuse_above, self.threshold)
            return replace(policy.with_thresholds(refuse=above), trusts_stronger=False)
        if self.refuse_unreliable:
            return policy
        usual = self.scope.origin.usual_distance if is_prompt_usual else -math.inf
        return policy if usual is None else replace(policy, refuses_within=usual)
