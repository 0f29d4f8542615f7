"""The `steering` and `actions` sections of a recipe."""

from dataclasses import dataclass, field
from typing import Any, Literal

from halluscope.calls import flag
from halluscope.engine.steering import Curve
from halluscope.errors import HalluscopeError
from halluscope.guard.policy import ActionName, Rule, action_names

SOURCES = ("persona", "abstentions", "errors", "file", "checkpoint")


@dataclass(frozen=True)
class VectorSettings:
    """The candidate vectors. Each points towards hallucination, so alpha is negative."""

    sources: tuple[str, ...] = ("persona", "abstentions")
    """persona, abstentions, errors, file or checkpoint. Those joined by + are added together."""
    layers: tuple[int | str, ...] = ("3L/4", "L/2")
    """Where vectors are read and added. Those joined by +, or a range, are steered at once."""
    shift: int = 0
    """Add each vector this many blocks after the one where it was read."""
    answer_tokens: int = 5
    """States are averaged over the first so many tokens of each answer."""
    rows: int = 100
    """The most training rows on each side of `abstentions` and `errors`."""
    elicitation: str | None = None
    """A YAML file with your own `questions` and `prompts` for `persona`."""
    file: str | None = None
    """A bare tensor saved by torch, for `file`."""
    file_layer: str | None = None
    """Where that vector belongs, as its author's code says: hidden_states[16] or layers[15]."""

    def __post_init__(self) -> None:
        parts = {part for source in self.sources for part in source.split("+")}
        if not parts or not parts <= set(SOURCES):
            raise HalluscopeError(
                f"steering.vectors.sources is {list(self.sources)}. Use {', '.join(SOURCES)}."
            )
        if ("file" in parts) != bool(self.file) or bool(self.file) != bool(self.file_layer):
            raise HalluscopeError(
                "To import a vector, give all three: "
                f"{flag('steering.vectors.sources', '[file]')}, {flag('steering.vectors.file')}, "
                f"and {flag('steering.vectors.file_layer')}, such as 'hidden_states[16]' or, for "
                "a hook on model.layers[15], 'layers[15]'.",
                setting="steering.vectors.sources",
            )
        if self.answer_tokens < 1 or self.rows < 1 or not self.layers:
            raise HalluscopeError("steering.vectors needs layers, answer_tokens and rows above 0.")


@dataclass(frozen=True)
class TuningSettings:
    """What is tried on the validation split, and what is asked of the winner."""

    method: Literal["search", "published"] = "search"
    """`published` picks alpha by the judge's mean scores, and steers the riskiest quarter."""
    alphas: tuple[float, ...] = (-0.25, -0.5, -1.0)
    """Multiples of the vector."""
    passes: tuple[int | None, ...] = (5, 1)
    """Steer only the first so many tokens. null is all of them."""
    curves: tuple[Curve, ...] = ("constant",)
    """How the strength grows from the threshold to a risk of 1, where it is alpha."""
    whole_prompt: bool = False
    """Steer every token of the prompt, as published, and not only its last."""
    max_share: float = 0.5
    """At most this share of the rows, the riskiest, is steered."""
    screen_rows: int = 32
    """Every setting is first tried on this many of them."""
    finalists: int = 2
    """So many of the best are then tried on all of them."""
    keep: float = 0.95
    """The share of correct answers that steering alone must keep."""
    keep_with_refusals: float | None = 0.85
    """The share that the whole policy must keep. null never refuses."""

    def __post_init__(self) -> None:
        shares = (self.max_share, self.keep, self.keep_with_refusals or 1)
        counts = (self.screen_rows, self.finalists, *(n for n in self.passes if n is not None))
        if not all(0 < share <= 1 for share in shares) or min(counts) < 1:
            raise HalluscopeError(
                "In steering.tuning, max_share, keep and keep_with_refusals are above 0 and at "
                "most 1, and screen_rows, finalists and passes are at least 1."
            )
        if not (self.alphas and self.passes and self.curves):
            raise HalluscopeError(
                "steering.tuning needs at least one of alphas, passes and curves."
            )


@dataclass(frozen=True)
class SteeringSettings:
    enabled: bool = False
    """Build a guard after the probe, and test it."""
    gate: Literal["probe", "projection"] = "probe"
    """`projection` is logistic regression on the prompt's state along the vector, as published."""
    vectors: VectorSettings = field(default_factory=VectorSettings)
    tuning: TuningSettings = field(default_factory=TuningSettings)
    arms: tuple[Literal["ablations", "cautious_prompt"], ...] = ()
    """More arms to test: the six published ablations, and a cautious system prompt."""
    latency_rows: int = 8
    """Time each arm on this many test rows, one at a time."""

    def __post_init__(self) -> None:
        if self.latency_rows < 0:
            raise HalluscopeError("steering.latency_rows cannot be negative.")


@dataclass(frozen=True)
class ActionSettings:
    """What a guard does to get a better answer. With any of these, it takes `steering`'s place."""

    use: tuple[str, ...] | str = ()
    """In order, of steer, retry, rewrite, retrieve, escalate and refuse. Also --actions."""
    budget: float | None = None
    """The share of questions that may be acted on: 0.4 with escalate, else 0.7. Also --budget."""
    escalate_to: str | None = None
    """The stronger model: a hub id, a folder, FILE.py:FUNCTION, or its name at `escalate_url`."""
    escalate_url: str | None = None
    """An OpenAI-compatible endpoint. Any key is read from HALLUSCOPE_ESCALATE_KEY."""
    retrieve_from: str | None = None
    """A folder or file of documents for BM25, or FILE.py:FUNCTION."""
    timeout: float = 30.0
    """Seconds after which an endpoint or a function has failed."""
    samples: int = Rule.samples
    """Further answers for `retry`."""
    temperature: float = Rule.temperature
    """That of those samples."""
    passages: int = Rule.passages
    """The most that `retrieve` adds."""
    max_rewrites: int = Rule.max_rewrites
    """The most risky sentences that `rewrite` drops. The answer ends at the next one."""
    features: tuple[str, ...] = ("answer_surprise+answer_mean+prompt_last@5L/8+answer_confidence",)
    """Further candidates for the probe, whose feature the gates read too."""
    rows: int = 1000
    """The most training rows on which each action is tried, besides validation and test."""
    price: float = 5.0
    """In a reported cost, a token of the stronger model counts as so many of the probe's own."""
    layers: tuple[int | str, ...] = ("L/2", "L/4..3L/4")
    """Where `steer` adds its vectors. Those joined by +, or a range, are steered at once."""
    alphas: tuple[float, ...] = (-1.0, -3.0, -9.0)
    """Multiples of those vectors, which are divided among the layers."""

    def __post_init__(self) -> None:
        if self.budget is not None and not 0 < self.budget <= 1:
            raise HalluscopeError(
                f"{flag('budget')} is the share of questions to act on, such as 0.4, not "
                f"{self.budget:g}.",
                setting="budget",
            )
        if self.rows < 0 or self.price < 0 or not (self.layers and self.alphas):
            raise HalluscopeError(
                "actions.rows and actions.price cannot be negative, nor layers and alphas empty."
            )
        if self.names == ["refuse"]:
            raise HalluscopeError(
                f"Name an action before refuse, or leave out {flag('actions')}.", setting="actions"
            )
        self.rule("retry")

    @property
    def names(self) -> list[Any]:
        """By default those that a helper is named for or, given only a budget, `retry`."""
        helped = {"retrieve": self.retrieve_from, "escalate": self.escalate_to or self.escalate_url}
        usual = [name for name in helped if helped[name]] or ["retry"] * bool(self.budget)
        return action_names(self.use) or usual

    @property
    def share(self) -> float:
        return self.budget or (0.4 if "escalate" in self.names else 0.7)

    def rule(self, action: ActionName) -> Rule:
        counts = self.samples, self.temperature, self.passages, self.max_rewrites
        return Rule(action, None, 0.0, *counts)
