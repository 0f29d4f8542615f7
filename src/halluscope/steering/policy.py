"""A guard's policy, as a checkpoint stores it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from halluscope.engine.steering import Gate, SteeringVector
from halluscope.steering.rules import Rule

WITHHELD = "I am not sure enough to answer that."
_STORED = ("source", "alpha", "curve", "steer_above", "refuse_above")
_RULES = ("rules", "tried")


@dataclass(frozen=True)
class Policy(Gate):
    source: str = ""
    """Where the vector came from."""
    rules: tuple[Rule, ...] = ()
    """The actions that it takes, in order. The gate has the rows that they leave."""
    tried: tuple[Rule, ...] = ()
    """Each action that was tuned, as it would be taken alone, whether or not it paid."""

    def describe(self) -> dict[str, Any]:
        """All but the vector's values, in plain types."""
        described = {name: getattr(self, name) for name in _STORED}
        if vector := self.vector:
            described |= {
                "layers": sorted(vector.vectors),
                "passes": vector.passes,
                "whole_prompt": vector.whole_prompt,
            }
        if self.tried:
            described["rules"] = [rule.describe() for rule in self.rules]
        return described

    def to_dict(self) -> dict[str, Any]:
        stored = {**self.describe(), "vectors": dict(self.vector.vectors) if self.vector else {}}
        rules = {name: [rule.to_dict() for rule in getattr(self, name)] for name in _RULES}
        return stored | rules if self.tried else stored

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Policy":
        vector = None
        if stored["vectors"]:
            vector = SteeringVector(stored["vectors"], stored["passes"], stored["whole_prompt"])
        plain = {name: stored[name] for name in _STORED}
        rules, tried = (tuple(map(Rule.from_dict, stored.get(name, ()))) for name in _RULES)
        return cls(vector, **plain, rules=rules, tried=tried)
