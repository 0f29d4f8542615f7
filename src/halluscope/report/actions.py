"""What a guard's actions gained, and what they cost."""

from collections.abc import Mapping
from typing import Any

from halluscope.evaluation.metrics import ActionsResult
from halluscope.report.tables import Json, Table, percentage

ACTIONS = ("steer", "retry", "rewrite", "retrieve", "escalate")
# By the rows that an action is spent on.
ARM_TITLES = {
    "gate": "chosen by the gate",
    "risk": "chosen by the risk",
    "logprob": "chosen by log-probability",
    "random": "chosen at random",
    "always": "every question",
}


def policy_text(policy: Json) -> str:
    steps = [rule["action"] for rule in policy["rules"]]
    if policy["refuse_above"] < 1:
        steps.append(f"refuse above a risk of {policy['refuse_above']:.3f}")
    return ", then ".join(steps or ["pass every row"])


def points(estimate: Mapping[str, Any]) -> str:
    """Return a difference of two shares, in percentage points."""
    if estimate["value"] is None:
        return "n/a"
    if estimate["low"] is None:
        return f"{100 * estimate['value']:+.1f} (no interval)"
    return "{:+.1f} [{:.1f}, {:.1f}]".format(*(100 * estimate[k] for k in ("value", "low", "high")))


def policy_table(actions: ActionsResult) -> Table:
    """Return the policy, and each action alone under its gate."""
    table = _arm_table(f"Accuracy and cost (test split, n = {actions['n']:,})", actions)
    table.add("never acting", *_cells(actions["never"])[:3], "")
    if actions["policy"]["rules"]:
        table.add("the guard", *_cells(actions["policy"]))
    for name, tried in actions["tried"].items():
        table.add(f"{name} alone", *_cells(tried["arms"]["gate"]))
    return table


def action_tables(actions: ActionsResult) -> list[Table]:
    """Return each action beside its controls, which spend it on other rows."""
    tables = []
    for name, tried in actions["tried"].items():
        table = _arm_table(f"{name.capitalize()}, by the questions that it is spent on", actions)
        table.header.append("The gate's lead")
        for arm, title in ARM_TITLES.items():
            lead = points(tried["gate_minus"][arm]) if arm != "gate" else ""
            table.add(title, *_cells(tried["arms"][arm]), lead)
        if vote := tried.get("majority_vote"):
            table.add("every question, by majority vote", *_cells(vote), "")
            table.caption += f" Retrying leads the vote by {points(vote['retry_minus'])}."
        if tried["failed"]:
            table.caption += f" It failed on {tried['failed']:,} rows, which kept their answers."
        tables.append(table)
    return tables


def _arm_table(title: str, actions: ActionsResult) -> Table:
    caption = "Cost is in tokens, against never acting. Gains are in points of accuracy."
    if "escalate" in actions["tried"]:
        caption += f" A token of the stronger model counts as {actions['price']:g}."
    return Table(title, ["", "Acted on", "Cost", "Accuracy", "Gain"], caption)


def _cells(arm: Json) -> list[str]:
    share, cost = f"{arm['share']:.0%}", f"{arm['cost']:.2f}×"
    return [share, cost, percentage(arm["accuracy"]), points(arm["gain"])]
