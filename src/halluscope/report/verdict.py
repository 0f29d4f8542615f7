"""What a result does and does not show, in words. The terminal, the pages and the card quote it.

A verdict is derived from the figures each time, so an older result is worded by today's rules.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from halluscope.calls import flag
from halluscope.evaluation.intervals import Estimate
from halluscope.evaluation.metrics import (
    ActionsResult,
    Conclusion,
    Evaluation,
    Figure,
    Metrics,
    SteeringResult,
)
from halluscope.evaluation.verdict import (
    CHANCE,
    MIN_CLASS_ROWS,
    baseline_title,
    compared,
    side_of,
)
from halluscope.report import guard
from halluscope.report.actions import ACTIONS, points, policy_table, policy_text
from halluscope.report.tables import Json, Table, baseline_table, filled, leading, percentage

Kind = Literal["not_tried", "too_few", "no_gain", "gain"]
LABELS: dict[Kind, str] = {
    "not_tried": "Not tried",
    "too_few": "Too few rows",
    "no_gain": "No gain shown",
    "gain": "Gain shown",
}
# An interval on fewer treated rows than this says more about those rows than about the treatment.
MIN_TREATED = 10
COUNTED = {"wrong_reduction": "wrong answers cut", "correct_retained": "correct answers kept"}
MIN_ROWS = 2 * MIN_CLASS_ROWS


@dataclass(frozen=True)
class Verdict:
    question: str
    kind: Kind | None
    """None where nothing is claimed, and figures are only stated."""
    sentences: list[str]
    details: Sequence[str] = ()
    """Further evidence, which a terminal leaves to the report."""

    @property
    def label(self) -> str:
        return LABELS[self.kind] if self.kind else ""


@dataclass(frozen=True)
class Report:
    """What the terminal, the page, the notebook and the card all say of a result."""

    caveats: list[str]
    verdicts: list[Verdict]
    advice: str
    tables: list[Table]
    """Those that the verdicts rest on: a guard's first, and last the probe's with its baselines."""

    @classmethod
    def of(cls, metrics: Metrics) -> "Report":
        tables = filled(
            guard.effect_table(metrics) if "steering" in metrics else None,
            policy_table(metrics["actions"]) if "actions" in metrics else None,
            baseline_table(metrics),
        )
        return cls(metrics.get("caveats", []), verdicts(metrics), advice(metrics), tables)

    def sentences(self, brief: bool = False) -> dict[str, list[str]]:
        """Return the caveats, the verdicts and the advice, as plain text under their headings."""
        text = {"Read this first.": self.caveats} if self.caveats else {}
        for verdict in self.verdicts:
            heading = f"{verdict.question} {verdict.label}." if verdict.kind else verdict.question
            text[heading] = [*verdict.sentences, *(() if brief else verdict.details)]
        return text | {"What should I do?": [self.advice]}


def verdicts(metrics: Metrics) -> list[Verdict]:
    """Derive them from metrics.json, or from the part of it that a checkpoint stores."""
    derived = [_of_probe(metrics), _of_threshold(metrics)]
    if steering := metrics.get("steering"):
        derived += [_of_policy(steering, metrics), _of_steering(steering, metrics)]
    if actions := metrics.get("actions"):
        derived.append(_of_actions(actions))
    return [verdict for verdict in derived if verdict.sentences]


def advice(metrics: Metrics) -> str:
    result, steering = leading(metrics, "auroc")[1], metrics.get("steering")
    conclusion = result["conclusion"]
    # Folds test neither a guard nor a probe that was trained elsewhere.
    is_plain = not {"cross_validated", "steering", "actions"} & metrics.keys()
    can_fold = is_plain and metrics.get("splits", {}).get("train")
    more = (f"more rows, or with {flag('folds', '5')}") if can_fold else "more rows"
    if conclusion == "too_few":
        return f"Do not rely on it yet. Run it on {more}."
    if _side(result["auroc"], CHANCE) != "better":
        return "Do not use it: it is not shown to beat chance. Try more rows or other features."
    where = "on questions like those that it was tested on"
    if steering and guard.acts(steering["policy"]):
        if _of_policy(steering, metrics).kind == "gain":
            return f"Use the guard {where}."
        return "Do not rely on the guard yet. Tune and test it on more rows."
    if (actions := metrics.get("actions")) and actions["policy"]["rules"]:
        if _of_actions(actions).kind == "gain":
            policy = actions["policy"]
            return (
                f"Use the guard ({policy_text(policy)}) {where}: it adds "
                f"{100 * policy['gain']['value']:.1f} points of accuracy at {policy['cost']:.2f} "
                "times the cost."
            )
        return "Do not spend on these actions yet. Tune and test them on more rows."
    if conclusion == "better":
        return f"Use the probe {where}."
    rival = f"{baseline_title(result['best_baseline'] or '')}, which needs no hidden states"
    if conclusion == "worse":
        return f"Prefer {rival}. The probe beats chance, but does worse than that."
    return (
        f"You can use the probe {where}, but you may do as well with {rival}. To settle that, run "
        f"it on {more}."
    )


def _of_probe(metrics: Metrics) -> Verdict:
    """Judge the probe.

    Cross-validation has more rows and so decides, but the saved probe's own figure follows.
    """
    result = leading(metrics, "auroc")[1]
    conclusion, sentences, details = result["conclusion"], [_against_baseline(result)], []
    if result is not metrics:
        sentences[0] += f" These are pooled over {result['folds']} folds."
        details.append(f"The saved probe, on the test split: {_against_baseline(metrics)}")
    if mean := result.get("by_category", {}).get("average"):
        details.append(f"Within categories: {mean['verdict']}")
        if conclusion == "better" and mean["conclusion"] != "better":
            sentences.insert(
                0, "Its lead is shown on all rows together, but not within categories."
            )
    kinds: dict[str, Kind] = {"better": "gain", "too_few": "too_few"}
    question = "Does the probe find wrong answers better than simpler scores?"
    return Verdict(question, kinds.get(conclusion, "no_gain"), sentences, details)


def _against_baseline(result: Evaluation) -> str:
    if result["conclusion"] == "too_few" or not (best := result["best_baseline"]):
        return result["verdict"]
    auroc, other = result["auroc"], result["baselines"][best]
    both = f"{auroc['value']:.3f} and {other['value']:.3f}"
    return f"{result['verdict']} Their AUROCs are {both}, on {auroc['n']:,} answers."


def _of_threshold(metrics: Metrics) -> Verdict:
    sentences = [metrics["promise"]["statement"]] if metrics.get("promise") else []
    if guard.has_own_threshold(metrics) and metrics["conclusion"] != "too_few":
        wrong, right = (metrics["counts"][name] for name in ("hallucinated", "correct"))
        caught, kept = metrics["recall_hallucinated"]["value"], metrics["recall_correct"]["value"]
        passed = wrong * (1 - caught) + right * kept
        sentences += [
            f"Flagging risks above {metrics['threshold']:.3f} catches {caught:.0%} of the wrong "
            f"answers, where flagging as many at random would catch "
            f"{1 - passed / (wrong + right):.0%}, "
            f"and it also flags {1 - kept:.0%} of the correct ones.",
        ]
        # A guard also gives the answers that it has steered or mended, which its arms count.
        if not guard.guard_acts(metrics):
            shares = metrics["wrong_share"]
            sentences.append(
                "No answer passes."
                if shares["passed"] is None
                else f"Of the answers that pass, {shares['passed']:.0%} are wrong, against "
                f"{shares['all']:.0%} of all."
            )
    return Verdict("What does its threshold do?", None, sentences)


def _of_policy(steering: SteeringResult, metrics: Metrics) -> Verdict:
    question = "Does the guard cut wrong answers by more than chance would?"
    if not guard.acts(steering["policy"]):
        if few := _too_few_to_tune(steering, metrics):
            return Verdict(question, "too_few", [few, "The guard passes every question."])
        return Verdict(question, "no_gain", ["Tuning chose to pass every question."])
    arm = steering["arms"]["policy"]
    if few := _too_few_to_test(arm, metrics):
        return Verdict(question, "too_few", [few])
    cut, lead = arm["wrong_reduction"], arm["wrong_reduction_over_chance"]
    chance = arm["wrong_reduction_by_chance"]["value"]
    kind: Kind = "gain" if _side(lead) == _side(cut) == "better" else "no_gain"
    winner = compared("The guard", _side(lead), "withholding as many answers at random")
    if kind == "no_gain" and _side(lead) == "better":
        winner = "The guard is not shown to cut wrong answers."
    return Verdict(
        question,
        kind,
        [
            winner,
            f"It cuts wrong answers by {percentage(cut)}, where chance would cut {chance:.1%}, and "
            f"keeps {percentage(arm['correct_retained'])} of the correct ones.",
            *_of_given_answers(arm),
        ],
    )


def _of_given_answers(arm: Json) -> list[str]:
    """Say how many of the answers that a guard gives are wrong, the steered ones included."""
    shares = [
        counts["hallucinated"] / judged
        for counts in filter(None, (arm.get("treated_outcomes"), arm.get("baseline_outcomes")))
        if (judged := counts["hallucinated"] + counts["correct"])
    ]
    if len(shares) < 2:
        return []
    return [
        "Of the answers that it gives, {:.0%} are wrong, against {:.0%} without it.".format(*shares)
    ]


def _of_steering(steering: SteeringResult, metrics: Metrics) -> Verdict:
    question, arms = "Does steering beat a random direction, and refusing?", steering["arms"]
    if "layers" not in steering["steering_alone"]:
        return Verdict(question, "not_tried", ["There was no vector to steer with."])
    if "steering_alone" not in guard.measured_arms(steering):
        if guard.steers(steering["steering_alone"]):
            return Verdict(question, "too_few", ["No test row was risky enough to be steered."])
        if few := _too_few_to_tune(steering, metrics):
            return Verdict(question, "too_few", [few])
        sentence = "Do not steer: no setting gave a clear gain on the validation split."
        return Verdict(question, "no_gain", [sentence])
    if few := _too_few_to_test(arms["steering_alone"], metrics):
        return Verdict(question, "too_few", [few])

    def against(control: str, name: str, key: str = "wrong_reduction") -> tuple[str, str]:
        lead = steering["steering_minus"][control][key]
        ours, theirs = (percentage(arms[arm][key]) for arm in ("steering_alone", control))
        figures = f"{ours} against {theirs} of the {COUNTED[key]}"
        return _side(lead), compared("Steering", _side(lead), name, figures)

    random = against("random_direction", "a random direction")
    refusing = [against("refusing_instead", "refusing the same rows", key) for key in COUNTED]
    # Refusing costs nothing, so steering must beat it in one way or the other.
    is_gain = random[0] == "better" and any(side == "better" for side, _ in refusing)
    # What steering did not win comes first.
    ordered = sorted([random, *refusing], key=lambda judged: judged[0] == "better")
    sentences = [sentence for _, sentence in ordered]
    if _side(arms["steering_alone"]["wrong_reduction"]) != "better":
        is_gain, sentences = False, ["Steering is not shown to cut wrong answers.", *sentences]
    return Verdict(question, "gain" if is_gain else "no_gain", sentences)


def _of_actions(actions: ActionsResult) -> Verdict:
    question, policy, tried = "Does acting on the risk pay?", actions["policy"], actions["tried"]
    if not tried:
        return Verdict(question, "not_tried", ["No action was available."])
    others = ", ".join(name for name in ACTIONS if name not in tried)
    untried = [f"Not tried: {others}."] if others else []
    if actions["n"] < MIN_ROWS or policy["gain"]["low"] is None:
        few = f"The test had {actions['n']} rows, and needs {MIN_ROWS} from several groups."
        return Verdict(question, "too_few", [few, *untried])
    if not policy["rules"]:
        none = f"No action pays within the budget: {', '.join(tried)} gave no gain in tuning."
        return Verdict(question, "no_gain", [none, *untried])
    sentences = [
        compared(
            "The guard",
            _side(policy["gain"]),
            "never acting",
            f"it acts on {policy['share']:.0%} of the questions ({policy_text(policy)}) at "
            f"{policy['cost']:.2f} times the cost, and accuracy goes from "
            f"{actions['never']['accuracy']['value']:.1%} to "
            f"{policy['accuracy']['value']:.1%}, by {points(policy['gain'])} points",
        )
    ]
    for name in (rule["action"] for rule in policy["rules"]):
        for key, control in {"random": "at random", "logprob": "by log-probability"}.items():
            lead = tried[name]["gate_minus"][key]
            ours, theirs = f"Its choice of what to {name}", f"choosing as many {control}"
            sentences.append(compared(ours, _side(lead), theirs, f"{points(lead)} points"))
    kind: Kind = "gain" if _side(policy["gain"]) == "better" else "no_gain"
    return Verdict(question, kind, [*sentences, *untried])


def _too_few_to_tune(steering: SteeringResult, metrics: Metrics) -> str | None:
    tried = (trial["rows"] for trial in steering.get("tried", ()))
    rows = max(tried, default=metrics["splits"]["val"])
    if not 0 < rows < MIN_ROWS:
        return None
    return f"Tuning had {rows} rows, and needs at least {MIN_ROWS} to show a gain."


def _too_few_to_test(arm: Json, metrics: Metrics) -> str | None:
    counts = arm.get("baseline_outcomes", metrics["counts"])
    for outcome, name in (("hallucinated", "wrong"), ("correct", "correct")):
        if counts[outcome] < MIN_CLASS_ROWS:
            return (
                f"The untouched model gave {counts[outcome]} {name} answers in the test, where at "
                f"least {MIN_CLASS_ROWS} are needed."
            )
    if (treated := arm["n"] - arm.get("paths", {}).get("pass", 0)) < MIN_TREATED:
        return f"It acted on {treated} test rows, where at least {MIN_TREATED} are needed."
    if arm["wrong_reduction"]["low"] is None:
        return "The test rows come from too few groups for an interval."
    return None


def _side(estimate: Figure, level: float = 0) -> Conclusion:
    return side_of(Estimate(**estimate), level)
