"""A guard's policy: ordered rules from a risk to an action, and the choice of the next one."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, get_args

from halluscope.engine.steering import NEVER, Curve, Gate, Steering, SteeringVector
from halluscope.errors import HalluscopeError
from halluscope.guard.benefit import Benefit

WITHHELD = "I am not sure enough to answer that."
ActionName = Literal["steer", "retry", "rewrite", "retrieve", "escalate", "refuse"]
# From the cheapest to the dearest, which is their order unless the user gives another.
ACTION_NAMES: tuple[ActionName, ...] = get_args(ActionName)
# These improve on the first answer. The others can take its place before it is written.
NEED_AN_ANSWER = ("retry", "rewrite")
MAX_COUNT = 64
_STORED = ("alpha", "curve", "steer_above", "refuse_above")


@dataclass(frozen=True)
class Rule:
    """An action, and when it is taken.

    With a `gate`, that is where the expected benefit is over `above`. Without one, steering and
    refusing happen where the risk is over `above`, and other actions where the answer is flagged.
    """

    action: ActionName
    gate: Benefit | None = None
    above: float = 0.0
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

    @property
    def by_risk(self) -> bool:
        return self.gate is None and self.action in ("steer", "refuse")

    def is_due(self, benefit: float | None, is_flagged: bool, follows: bool) -> bool:
        """Whether the rule applies.

        `benefit` is the gate's. An action `follows` another only if that left a flag.
        """
        if benefit is None:
            return is_flagged
        return benefit > self.above and (is_flagged or not follows)

    def describe(self) -> dict[str, Any]:
        """Return all but the gate's weights, in plain types."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "gate"}

    def to_dict(self) -> dict[str, Any]:
        gate = self.gate
        return self.describe() | ({"weight": gate.weight, "bias": gate.bias} if gate else {})

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Rule":
        plain = {f.name: stored[f.name] for f in fields(cls) if f.name != "gate"}
        if plain["action"] not in ACTION_NAMES:
            raise KeyError(plain["action"])
        gate = Benefit(stored["weight"], stored["bias"]) if "weight" in stored else None
        return cls(**plain, gate=gate)


@dataclass(frozen=True)
class Situation:
    """What a policy knows of a question when it picks the next action."""

    risk: float
    """Of the latest answer, like the next three."""
    sentence_risk: float = 0.0
    """That of its riskiest sentence."""
    distance: float = 0.0
    """From the probe's training rows."""
    is_empty: bool = False
    benefits: Mapping[str, float] = field(default_factory=dict)
    """For each action with a gate, what the gate expects from the first answer."""
    attempts: tuple[tuple[Rule, bool], ...] = ()
    """The rules that have been applied, each with whether it succeeded."""

    @property
    def action(self) -> ActionName | Literal["pass"]:
        """The last action that succeeded."""
        return next((rule.action for rule, worked in self.attempts[::-1] if worked), "pass")

    @property
    def has_failure(self) -> bool:
        return not all(worked for _, worked in self.attempts)


@dataclass(frozen=True)
class Policy:
    """Without rules it passes every answer."""

    rules: tuple[Rule, ...] = ()
    """In order. Those that go by a risk threshold come last: steering, and then refusing."""
    vector: SteeringVector | None = None
    alpha: float = 0.0
    curve: Curve = "constant"
    source: str = ""
    """Where the vector came from."""
    tried: tuple[Rule, ...] = ()
    """Each action that was tuned with a gate, as it would be taken alone, paying or not."""
    refuses_within: float = math.inf
    """A row further than this from the probe's training rows passes instead of being refused."""
    trusts_stronger: bool = True
    """The probe has learnt nothing of a stronger model's answers, so by default none is refused."""
    fails_closed: bool = True
    """Whether an answer that is still flagged after a failed action is refused."""

    @classmethod
    def of(
        cls,
        vector: SteeringVector | None = None,
        alpha: float = 0.0,
        curve: Curve = "constant",
        steer_above: float = NEVER,
        refuse_above: float = NEVER,
        **fields: Any,
    ) -> "Policy":
        """Make a policy that steers and refuses above these risks, after any other `rules`."""
        policy = cls(vector=vector, alpha=alpha, curve=curve, **fields)
        return policy.with_thresholds(steer_above, refuse_above)

    def next_rule(self, now: Situation, threshold: float) -> Rule | None:
        """Return the rule to apply now, or None to give the latest answer.

        Serving and tuning both decide here. An answer is flagged above `threshold`.
        """
        last, worked = now.attempts[-1] if now.attempts else (None, True)
        if last and last.by_risk:
            return None
        chain, gate = self.chain, self.gate
        for rule in chain[chain.index(last) + 1 :] if last else chain:
            risk = max(now.risk, now.sentence_risk) if rule.action == "rewrite" else now.risk
            is_due = rule.is_due(
                now.benefits.get(rule.action), risk > threshold, now.action != "pass"
            )
            # After a failure the next action is taken, whatever its gate says.
            if now.action != "escalate" and (is_due or not worked):
                return rule
        if self.fails_closed and now.has_failure:
            gate = replace(
                gate, refuse_above=min(gate.refuse_above, threshold), refuses_within=math.inf
            )
        verdict = gate.action(now.risk, now.distance)
        is_trusted = now.action == "escalate" and self.trusts_stronger
        if (verdict == "refuse" and not is_trusted) or (now.action == "rewrite" and now.is_empty):
            return Rule("refuse", above=gate.refuse_above)
        is_steered = verdict == "steer" and now.action == "pass"
        return Rule("steer", above=gate.steer_above) if is_steered else None

    @cached_property
    def chain(self) -> tuple[Rule, ...]:
        """The rules that go by a gate or by the flag, and need further requests."""
        return tuple(rule for rule in self.rules if not rule.by_risk)

    @cached_property
    def gate(self) -> Gate:
        """The rules that go by a risk threshold, in the form that the engine applies in a step."""
        above = {f"{rule.action}_above": rule.above for rule in self.rules if rule.by_risk}
        return Gate(
            self.vector, self.alpha, self.curve, refuses_within=self.refuses_within, **above
        )

    @property
    def steering(self) -> Steering | None:
        """The vector at its full strength."""
        return Steering(self.vector, self.alpha) if self.vector else None

    def with_thresholds(self, steer: float | None = None, refuse: float | None = None) -> "Policy":
        """Return it with other risks above which it steers or refuses. NEVER removes a rule."""
        gate = self.gate
        rules = (
            Rule("steer", above=gate.steer_above if steer is None else steer),
            Rule("refuse", above=gate.refuse_above if refuse is None else refuse),
        )
        return replace(self, rules=(*self.chain, *(rule for rule in rules if rule.above < NEVER)))

    def with_chain(self, rules: Iterable[Rule]) -> "Policy":
        return replace(self, rules=(*rules, *(rule for rule in self.rules if rule.by_risk)))

    def describe(self) -> dict[str, Any]:
        """Return all but the vector's values and the gates' weights, in plain types."""
        described = {"source": self.source} | {name: getattr(self.gate, name) for name in _STORED}
        if vector := self.vector:
            described |= {
                "layers": sorted(vector.vectors),
                "passes": vector.passes,
                "whole_prompt": vector.whole_prompt,
            }
        if self.tried:
            described["rules"] = [rule.describe() for rule in self.chain]
        return described

    def to_dict(self) -> dict[str, Any]:
        return self.describe() | {
            "vectors": dict(self.vector.vectors) if self.vector else {},
            "rules": [rule.to_dict() for rule in self.chain],
            "tried": [rule.to_dict() for rule in self.tried],
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Policy":
        vector = None
        if stored["vectors"]:
            vector = SteeringVector(stored["vectors"], stored["passes"], stored["whole_prompt"])
        rules: dict[str, Any] = {
            name: tuple(map(Rule.from_dict, stored[name])) for name in ("rules", "tried")
        }
        return cls.of(vector, **{name: stored[name] for name in ("source", *_STORED)}, **rules)


def action_names(given: str | Sequence[str]) -> list[Any]:
    """Read them from a list, or from a text such as `retrieve,escalate`."""
    names = re.findall(r"[^\s,\[\]'\"]+", given if isinstance(given, str) else " ".join(given))
    if unknown := [name for name in names if name not in ACTION_NAMES]:
        raise HalluscopeError(
            f"There is no action {unknown[0]!r:.40}. Use {', '.join(ACTION_NAMES[:-1])} or refuse."
        )
    if "refuse" in names[:-1] or len(set(names)) < len(names):
        raise HalluscopeError(f"Name each action once, and refuse last, not {', '.join(names)}.")
    return names
