"""A reply, its steps and its cost in words, for the terminal and the pages alike.

Those classes draw themselves through this package, which therefore does not import them.
"""

from collections.abc import Sequence
from typing import Any

from halluscope.report.tables import told_apart

# For each action, its name and what it means.
ACTIONS = {
    "pass": ("Answered", ""),
    "steer": (
        "Steered",
        "The question looked risky, so the model was nudged away from guessing. "
        "It may decline in its own words, or answer differently.",
    ),
    "stop": ("Stopped", "Generation was stopped."),
    "refuse": ("Withheld", "The answer is held back, because its risk was too high."),
    "retry": ("Retried", "Several answers were sampled, and the best of them was kept."),
    "rewrite": ("Rewritten", "Risky sentences were dropped."),
    "retrieve": ("Retrieved", "Passages were looked up, and the model answered again from them."),
    "escalate": (
        "Escalated",
        "A stronger model answered. The probe was not trained on its answers.",
    ),
}


def is_unreliable(warnings: Sequence[Any]) -> bool:
    """Whether a warning makes the risk unreliable.

    An action that failed leaves the risk as good as it was.
    """
    return any(warning.code != "action_failed" for warning in warnings)


def meaning_of(reply: Any) -> str:
    is_unscored = reply.action == "steer" and not reply.steps
    return ACTIONS[reply.action][1] + (" The risk is from before the nudge." if is_unscored else "")


def step_sentence(step: Any) -> str:
    """Describe a step. Why one failed is among the reply's warnings."""
    if step.risk_after is None:
        return f"Tried to {step.action}, and failed. It cost {cost_text(step.cost)}."
    risks = f"the risk went from {step.risk_before:.2f} to {step.risk_after:.2f}"
    return f"{ACTIONS[step.action][0]}: {risks}. It cost {cost_text(step.cost)}."


def cost_text(cost: Any) -> str:
    counts = {
        "tokens": cost.tokens,
        "tokens of the stronger model": cost.stronger_tokens,
        "retrieval" if cost.retrievals == 1 else "retrievals": cost.retrievals,
    }
    listed = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    return f"{listed or 'no tokens'} and {cost.seconds:.1f} s"


def risk_sentence(risk: float, threshold: float | None) -> str:
    if threshold is None:
        return f"Risk {risk:.2f}."
    shown, limit = told_apart(risk, threshold)
    state = "flagged, since it is over" if risk > threshold else "not flagged, since it is within"
    return f"Risk {shown}: {state} the threshold of {limit}."
