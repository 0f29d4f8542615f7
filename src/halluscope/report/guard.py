"""What a guard does, and what its evaluation and a comparison of two files show."""

from halluscope.evaluation.metrics import Metrics, SteeringResult
from halluscope.report import actions
from halluscope.report.tables import Json, Table, filled, percentage

BY_CHANCE = "By chance: what withholding as many answers at random would cut."
ARM_TITLES = {"policy": "the guard"}
RATIO_TITLES = {
    "wrong_reduction": "Wrong answers cut",
    "correct_retained": "Correct answers kept",
    "relative_error_reduction": "Relative error reduction",
}
OUTCOME_TITLES = ("Correct", "Wrong", "Abstained", "Unlabelled")


def steers(policy: Json) -> bool:
    has_vector = "layers" in policy and policy["alpha"] != 0
    return has_vector and policy["steer_above"] < policy["refuse_above"]


def acts(policy: Json) -> bool:
    return bool(policy.get("rules")) or steers(policy) or policy["refuse_above"] < 1


def guard_acts(metrics: Metrics) -> bool:
    """Whether the checkpoint to use is the run's guard. One that passes every row adds nothing."""
    result = metrics.get("steering") or metrics.get("actions") or metrics.get("carried")
    return result is not None and acts(result["policy"])


def has_own_threshold(metrics: Metrics) -> bool:
    """Whether the figures were counted at the guard's threshold.

    Older results of a guard were counted at its probe's threshold, where it does not act.
    """
    if metrics.get("threshold") is None:
        return False
    if not (steering := metrics.get("steering")) or not acts(policy := steering["policy"]):
        return True
    return abs(metrics["threshold"] - min(policy["steer_above"], policy["refuse_above"])) < 1e-6


def policy_text(policy: Json) -> str:
    if policy.get("rules"):
        return f"{actions.policy_text(policy)}."
    steps = []
    if steers(policy):
        layers = ", ".join(map(str, policy["layers"]))
        passes = f"the first {policy['passes']} tokens" if policy["passes"] else "all tokens"
        curve = policy["curve"].replace("_", " ")
        steps.append(
            f"steer above a risk of {policy['steer_above']:.3f} (the {policy['source']} vector "
            f"at layer {layers}, {curve} alpha {policy['alpha']:g}, {passes})"
        )
    if policy["refuse_above"] < 1:
        steps.append(f"refuse above a risk of {policy['refuse_above']:.3f}")
    return "; ".join(steps or ["pass every row"]) + "."


def arm_title(name: str) -> str:
    return ARM_TITLES.get(name, name.replace("_", " "))


def measured_arms(steering: SteeringResult) -> dict[str, Json]:
    """Return the arms that treated some row.

    An arm that treated no row only repeats the untouched one, and is no measured tie.
    """
    return {
        name: arm
        for name, arm in steering["arms"].items()
        if name in ("untouched", "cautious_prompt") or arm.get("paths", {}).get("pass") != arm["n"]
    }


def effect_table(metrics: Metrics) -> Table:
    """Return each arm's gain beside the control that needs no probe."""
    arms = measured_arms(metrics["steering"])
    size = f"test split, n = {arms.pop('untouched')['n']:,}"
    header = ["", "Wrong answers cut", "By chance", "Correct answers kept"]
    table = Table(f"Against the untouched model ({size})", header, BY_CHANCE)
    for name, arm in arms.items():
        cut, kept = arm["wrong_reduction"], arm["correct_retained"]
        is_known = None not in (cut["low"], kept["low"])
        chance = f"{arm['wrong_reduction_by_chance']['value']:.1%}" if is_known else "n/a"
        table.add(arm_title(name), percentage(cut), chance, percentage(kept))
    return table


def arm_tables(steering: SteeringResult) -> list[Table]:
    """Return what became of the rows in each arm, the tests of its changes, and its time."""
    header = ["", *OUTCOME_TITLES, "Steered", "Refused", "Coherent"]
    counts = Table("What became of the questions", header)
    changes = Table("Paired tests", ["", "Relative error reduction", "p, wrong", "p, correct"])
    changes.caption = "Relative error reduction is of 1 - accuracy, so refusing gains nothing."
    timing = Table("Latency", ["", "Seconds a row", "Ratio", "ms a token", "Ratio a token"])
    for name, arm in measured_arms(steering).items():
        title = arm_title(name)
        shares = [_percent(arm["paths"][path] / arm["n"]) for path in ("steer", "refuse")]
        coherence = _percent(arm["coherence"]["value"])
        counts.add(title, *_counts(arm["treated_outcomes"]), *shares, coherence)
        if name != "untouched":
            tests = [_p(arm[key]) for key in ("wrong_p_value", "accuracy_p_value")]
            changes.add(title, percentage(arm["relative_error_reduction"]), *tests)
        if latency := arm.get("latency"):
            row, token = (latency[f"seconds_per_{unit}"]["value"] for unit in ("row", "token"))
            milliseconds = "n/a" if token is None else f"{1000 * token:.1f}"
            timing.add(
                title, f"{row:.2f}", latency["ratio"], milliseconds, latency["ratio_per_token"]
            )
            timing.caption = f"{latency['ratio']['n']} rows, one at a time, the arms taking turns."
    return filled(counts, changes, timing)


def comparison_tables(comparison: Json) -> list[Table]:
    counts = Table(f"{comparison['n']:,} pairs", ["", "Accuracy", *OUTCOME_TITLES])
    for name in ("baseline", "treated"):
        accuracy = f"{comparison[f'{name}_accuracy']:.2%}"
        counts.add(name, accuracy, *_counts(comparison[f"{name}_outcomes"]))
    changes = Table("With 95% intervals", ["", "Treated against baseline"])
    for key, title in RATIO_TITLES.items():
        changes.add(title, percentage(comparison[key], digits=2))
    chance = percentage(comparison["wrong_reduction_by_chance"], digits=2)
    changes.add("Wrong answers cut by chance", chance)
    changes.caption = BY_CHANCE
    changes.add("p of the change in wrong answers", _p(comparison["wrong_p_value"]))
    changes.add("p of the change in accuracy", _p(comparison["accuracy_p_value"]))
    return [counts, changes]


def _counts(outcomes: Json) -> list[str]:
    return [f"{count:,}" for count in outcomes.values()]


def _percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.0%}"


def _p(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"
