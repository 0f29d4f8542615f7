"""Results of earlier releases, in metrics.json or in a checkpoint, which lack later figures."""

from copy import deepcopy
from typing import Any

Json = dict[str, Any]
_RATIOS = ("wrong_reduction", "correct_retained", "relative_error_reduction")
_CONTROLS = ("random_direction", "refusing_instead")


def upgrade_metrics(stored: Json) -> Any:
    """Return the result with what can be derived from its other figures."""
    metrics = deepcopy(stored)
    for result in filter(None, (metrics, metrics.get("cross_validated"))):
        result.setdefault("conclusion", _conclusion(result["verdict"]))
    counts, recalls = (
        metrics["counts"],
        [metrics.get(f"recall_{n}", {}).get("value") for n in ("hallucinated", "correct")],
    )
    wrong, right = counts["hallucinated"], counts["correct"]
    if "wrong_share" not in metrics and None not in recalls:
        # These differ from the true shares only if the classes were balanced.
        missed = wrong * (1 - recalls[0])
        passed = missed + right * recalls[1]
        metrics["wrong_share"] = {
            "all": wrong / (wrong + right),
            "passed": missed / passed if passed else None,
        }
    if steering := metrics.get("steering"):
        arms = steering["arms"]
        for arm in arms.values():
            if "wrong_reduction_by_chance" not in arm:
                arm |= _against_chance(arm, wrong / max(wrong + right, 1))
        if "steering_minus" not in steering:
            steering["steering_minus"] = {
                control: {
                    key: _unpaired(arms["steering_alone"][key], arms[control][key])
                    for key in _RATIOS
                }
                for control in _CONTROLS
            }
    return metrics


def steering_of_arms(arms: Json, policy: Json) -> dict[str, Any]:
    """Complete a guard that stores only its arms' ratios. One that steered no row changed none."""
    names = ("steering_alone", *_CONTROLS)
    cuts = (arms[name]["wrong_reduction"] for name in names)
    if any(cut["value"] or cut["low"] or cut["high"] for cut in cuts):
        return {"steering_alone": policy}
    idle = {
        name: arm | {"paths": {"pass": arm["n"]}} for name, arm in arms.items() if name in names
    }
    return {"steering_alone": {**policy, "steer_above": 1.0}, "arms": {**arms, **idle}}


def _conclusion(verdict: str) -> str:
    words = {"There are too few": "too_few", "probe is worse": "worse", "probe beats": "better"}
    return next((conclusion for text, conclusion in words.items() if text in verdict), "undecided")


def _against_chance(arm: Json, wrong: float) -> Json:
    """Derive what chance would cut.

    Chance cuts the same share of both classes, so the lead has the sign of cut minus lost.
    """
    cut, kept = arm["wrong_reduction"], arm["correct_retained"]
    lost = _unpaired({"value": 1, "low": 1, "high": 1, "n": kept["n"]}, kept)
    is_known = None not in (cut["value"], lost["value"])
    chance = max(wrong * cut["value"] + (1 - wrong) * lost["value"], 0) if is_known else None
    return {
        "wrong_reduction_by_chance": {"value": chance, "low": None, "high": None, "n": cut["n"]},
        "wrong_reduction_over_chance": _unpaired(cut, lost),
    }


def _unpaired(ours: Json, theirs: Json) -> dict[str, Any]:
    """Return a difference whose interval excludes zero only if the two intervals do not meet."""
    ends = {"value": "value", "low": "high", "high": "low"}
    figure = {
        key: None if None in (ours[key], theirs[other]) else ours[key] - theirs[other]
        for key, other in ends.items()
    }
    return figure | {"n": ours["n"]}
