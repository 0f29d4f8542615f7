"""The paired evaluation of a guard: the same test rows with it, without it, and in controls."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from halluscope.data.record import Example
from halluscope.engine.engine import Engine
from halluscope.engine.request import Request
from halluscope.engine.steering import NEVER, Action
from halluscope.evaluation.cost import Arm, Paired
from halluscope.evaluation.coverage import coverage, risk_coverage
from halluscope.evaluation.intervals import bootstrap
from halluscope.evaluation.metrics import ActionsResult, SteeringResult
from halluscope.evaluation.paired import advantage, compare_outcomes, outcome_counts, ratio
from halluscope.guard.persona import CAUTIOUS
from halluscope.guard.policy import NEED_AN_ANSWER, Policy, Rule
from halluscope.guard.vectors import random_like
from halluscope.guard.voting import majority_answer
from halluscope.inference.scorer import PooledScorer
from halluscope.labels.degenerate import defect
from halluscope.models.prompts import unanswered
from halluscope.pipeline.cache import Json
from halluscope.pipeline.context import Context
from halluscope.pipeline.guard.trials import Trial, Trials, with_system
from halluscope.pipeline.progress import progress
from halluscope.probes.data.table import FeatureTable
from halluscope.probes.probe import Probe
from halluscope.report.guard import measured_arms


@dataclass(frozen=True)
class Treatment:
    """What one arm of the evaluation does to its rows."""

    policy: Policy | None = None
    """None runs without a gate."""
    system: str | None = None


def measure_latency(
    context: Context, gate: Probe, arms: Mapping[str, Treatment], rows: Sequence[Example]
) -> dict[str, dict[str, Any]]:
    """Time the arms in turns on each row, in an order that rotates, so that drift favours none."""
    settings, model = context.llm.provenance.generation, context.llm.extractor().encoder.model
    head = PooledScorer(gate, model, gate.threshold)

    def timed(arm: Treatment, row: Example) -> tuple[float, float, int]:
        """Return the seconds in all, and the seconds and number of the decoding steps."""
        encoder = context.llm.extractor(with_system(context.settings.prompt, arm.system)).encoder
        prompt = encoder.encode(row, settings.max_new_tokens)
        request = Request(prompt, settings)
        if arm.policy:
            request = Request(prompt, settings, head.taps, head, arm.policy.gate)
        # No arm may find the row's image or prefix already computed by the one before it.
        engine = Engine.of(model, context.settings.batch_tokens)
        if model.tower:
            model.tower.forget()
        moments = [time.perf_counter()]
        moments += [time.perf_counter() for _ in engine.run([request])]
        # The first step may hold a repeated prefill, and the last no pass at all.
        steps = np.diff(moments[2:-1])
        return time.perf_counter() - moments[0], steps.sum(), len(steps)

    questions = list(map(unanswered, rows))
    timed(Treatment(), questions[0])  # Warms up.
    names, times = list(arms), {name: np.zeros((3, len(rows))) for name in arms}
    with progress("Timing", len(rows)) as bar:
        for number, row in enumerate(questions):
            for name in np.roll(names, number):
                times[name][:, number] = timed(arms[name], row)
            bar.update()
    return {name: _summary(times[name], times["untouched"], context.seed) for name in names}


def _summary(times: np.ndarray, untouched: np.ndarray, seed: int) -> dict[str, Any]:
    per_token, usual = (ratio(figures[1], figures[2]) for figures in (times, untouched))
    statistics = {
        "seconds_per_row": ratio(times[0], np.ones(times.shape[1])),
        "seconds_per_token": per_token,
        "ratio": ratio(times[0], untouched[0]),
        "ratio_per_token": lambda weights: per_token(weights) / usual(weights),
    }
    resampled = bootstrap(statistics, np.arange(times.shape[1]), seed)
    return {
        name: figures.estimate("too few tokens to time").to_json()
        for name, figures in resampled.items()
    }


PUBLISHED_PASSES = 10
LOGGED = ("relative_error_reduction", "wrong_reduction", "correct_retained", "coherence")


@dataclass(frozen=True)
class GuardResult:
    key: Literal["steering", "actions"]
    """Where metrics.json has the figures."""
    figures: Any
    """A `SteeringResult` or an `ActionsResult`."""
    scalars: dict[str, float]
    """The figures that are logged."""
    files: dict[str, list[Json]]


def evaluate_guard(
    context: Context, table: FeatureTable, guard: Probe, tuning: Json
) -> GuardResult:
    """Evaluate a guard on the test split.

    `tuning` is the content of tuning.json, and empty for a guard from elsewhere.
    """
    policy = guard.policy or Policy()
    trials = Trials(context, table, guard, answers_anew=not policy.tried)
    rows = np.flatnonzero(trials.dataset.splits == "test")
    return (_of_actions if policy.tried else _of_steering)(trials, policy, rows, tuning)


def _of_steering(trials: Trials, policy: Policy, rows: np.ndarray, tuning: Json) -> GuardResult:
    """Compare arms that differ from the untouched one in their treatment alone."""
    context, seed, settings = trials.context, trials.context.seed, trials.context.settings.steering
    steer_above = tuning["steering_alone"]["steer_above"] if tuning else None
    alone, groups = policy.with_thresholds(steer_above, NEVER), trials.dataset.groups[rows]
    held_out = trials.tuning_rows if len(trials.tuning_rows) else rows
    arms = default_arms(policy, alone, seed) | further_arms(
        settings.arms, alone, trials.risks[held_out]
    )
    results = {
        name: trials.under([arm.policy or Policy()], rows, system=arm.system)[0]
        for name, arm in arms.items()
    }
    outcomes = {name: trials.outcomes(results[name]) for name in arms}
    untouched, steered = outcomes["untouched"], outcomes["steering_alone"]
    summaries = {
        name: {
            **compare_outcomes(untouched, outcomes[name], groups, seed),
            **_paths_and_coherence(trials, results[name], groups),
            "answers": coverage(outcomes[name]),
        }
        for name in arms
    }
    timed = np.random.default_rng(seed).permutation(rows)[: settings.latency_rows]
    # Timing needs an empty cache for each row, and so an engine that is quick to make.
    if context.settings.llm.backend == "transformers" and len(timed):
        latencies = measure_latency(context, trials.probe, arms, trials.dataset.examples(timed))
        for name, latency in latencies.items():
            summaries[name]["latency"] = latency
    figures: SteeringResult = {
        "policy": policy.describe(),
        "steering_alone": alone.describe(),
        "arms": summaries,
        "steering_minus": {
            name: advantage(untouched, steered, outcomes[name], groups, seed)
            for name in ("random_direction", "refusing_instead")
        },
        "risk_coverage": {
            name: risk_coverage(trials.risks[rows], outcomes[name])
            for name in ("untouched", "steering_alone")
        },
        "notes": tuning.get("notes", []),
    }
    if tuning:
        figures["tried"] = tuning["tried"]
    scalars: dict[str, float] = {}
    for name, arm in measured_arms(figures).items():
        shares = {key: n / arm["n"] for key, n in (arm["treated_outcomes"] | arm["paths"]).items()}
        estimates = {key: arm[key] for key in LOGGED} | arm.get("latency", {})
        values = shares | {key: estimate["value"] for key, estimate in estimates.items()}
        scalars |= {f"steering/{name}/{key}": v for key, v in values.items() if v is not None}
    baseline = [
        {name: value for name, value in line.items() if name not in ("action", "risk")}
        for line in _lines(trials, results["untouched"])
    ]
    files = {"baseline.jsonl": baseline, "guarded.jsonl": _lines(trials, results["policy"])}
    return GuardResult("steering", figures, scalars, files)


def _of_actions(trials: Trials, policy: Policy, rows: np.ndarray, tuning: Json) -> GuardResult:
    """Take every action on every row. Each arm is then a choice among those answers."""
    context, first = trials.context, trials.first(rows)
    encode, price = context.llm.encoder.with_passages, context.settings.actions.price
    first_costs = np.array([len(encode(trial.row).tokens) for trial in first], dtype=float)

    def arm_of(results: Sequence[Trial]) -> Arm:
        acted = np.array([trial.was_acted_on for trial in results], dtype=float)
        costs = np.array([t.cost.tokens + price * t.cost.stronger_tokens for t in results])
        return Arm(acted, trials.right(results), first_costs + costs)

    def lines_of(results: Sequence[Trial]) -> list[Json]:
        pairs = zip(_lines(trials, results), arm_of(results).cost.tolist(), strict=True)
        return [line | {"cost": cost} for line, cost in pairs]

    paired = Paired(arm_of(first), trials.dataset.groups[rows], context.seed)
    benefits: dict[str, Any] = {
        r.action: r.gate(trials.inputs[rows]).numpy() for r in policy.tried if r.gate
    }
    tried: dict[str, Json] = {}
    lines = []
    for rule in (rule for rule in policy.tried if not context.helpers.lack(rule.action)):
        acted = trials.take(rule, policy, first)
        tried[rule.action] = _action_alone(
            trials, paired, rule, acted, arm_of(acted), benefits[rule.action]
        )
        gated = zip(lines_of(acted), benefits[rule.action].tolist(), strict=True)
        lines += [line | {"action": rule.action, "benefit": benefit} for line, benefit in gated]
    (final,) = trials.under([policy], rows, benefits)
    figures: ActionsResult = {
        "n": len(rows),
        "budget": tuning.get("budget"),
        "price": price,
        "never": paired.summary(paired.never),
        "policy": {
            "rules": [rule.describe() for rule in policy.chain],
            "refuse_above": policy.gate.refuse_above,
            **paired.summary(arm_of(final)),
            "paths": dict(Counter(trial.action for trial in final)),
            "outcomes": outcome_counts(trials.outcomes(final)),
        },
        "tried": tried,
        "notes": tuning.get("notes", []),
    }
    arms = {"never": figures["never"], "policy": figures["policy"]}
    scalars: dict[str, float] = {}
    arms |= {
        f"{action}/{name}": arm for action in tried for name, arm in tried[action]["arms"].items()
    }
    for name, arm in arms.items():
        values = {"accuracy": arm["accuracy"]["value"], "share": arm["share"], "cost": arm["cost"]}
        scalars |= {f"actions/{name}/{key}": value for key, value in values.items()}
    files = {
        "baseline.jsonl": lines_of(first),
        "guarded.jsonl": lines_of(final),
        "actions.jsonl": lines,
    }
    return GuardResult("actions", figures, scalars, files)


def _action_alone(
    trials: Trials,
    paired: Paired,
    rule: Rule,
    acted: Sequence[Trial],
    arm: Arm,
    benefits: np.ndarray,
) -> Json:
    """Compare an action under its gate with the same action on rows that are chosen otherwise."""
    gated, places = replace(arm, acted=np.ones(len(acted))), [trial.place for trial in acted]
    # Without a gate nothing has to be read: neither a first answer nor a stronger model's.
    first_cost = paired.never.cost * (rule.action not in NEED_AN_ANSWER)
    cost = gated.cost - first_cost
    if rule.action == "escalate":
        cost = cost - np.array([trial.cost.tokens for trial in acted])
    failed = np.array([bool(trial.failure) for trial in acted])
    always = replace(gated, cost=np.where(failed, paired.never.cost, cost))
    # A log-probability needs the first answer, but no probe to read the action's.
    unprobed = replace(gated, cost=np.where(failed, paired.never.cost, first_cost + cost))
    logprobs = [trials.dataset.rows[place].logprobs or [0.0] for place in places]
    forms: dict[str, Any] = {"mean_logprob": np.mean, "min_logprob": min, "sum_logprob": sum}
    doubts = {name: -np.array(list(map(form, logprobs))) for name, form in forms.items()}
    result = {"rule": rule.describe(), "failed": int(failed.sum())}
    result |= paired.against_controls(
        gated, unprobed, always, benefits, rule.above, trials.risks[places], doubts
    )
    if rule.action == "retry":
        voted = [
            replace(t, row=t.candidates[majority_answer(t.candidates)]) if t.candidates else t
            for t in acted
        ]
        vote = replace(always, right=trials.right(voted))
        result["majority_vote"] = paired.summary(vote) | {
            "retry_minus": paired.difference(always, vote)
        }
    return result


def default_arms(policy: Policy, alone: Policy, seed: int) -> dict[str, Treatment]:
    """Return the arms of every evaluation. Both controls act on the rows that steering does."""
    vector = alone.vector and replace(alone.vector, vectors=random_like(alone.vector.vectors, seed))
    return {
        "untouched": Treatment(),
        "steering_alone": Treatment(alone),
        "policy": Treatment(policy),
        "random_direction": Treatment(replace(alone, vector=vector, source="random")),
        "refusing_instead": Treatment(
            Policy.of(refuse_above=alone.gate.steer_above if alone.gate.steers else NEVER)
        ),
    }


def further_arms(
    names: Sequence[str], alone: Policy, tuning_risks: np.ndarray
) -> dict[str, Treatment]:
    arms = {"cautious_prompt": Treatment(system=CAUTIOUS)} if "cautious_prompt" in names else {}
    if "ablations" not in names or alone.vector is None:
        return arms
    low, high = np.percentile(tuning_risks, [50, 75]).tolist()
    always, early = (replace(alone.vector, passes=passes) for passes in (None, PUBLISHED_PASSES))
    # The published alphas, which suit a vector of the published kind and size.
    ablations = {
        "every_prompt": Policy.of(always, -1.0, "constant", 0.0, source=alone.source),
        "gated_low": Policy.of(always, -30.0, "constant", low, source=alone.source),
        "gated_high": Policy.of(always, -3.0, "constant", high, source=alone.source),
        "dynamic_all_tokens": Policy.of(always, -1.0, "linear", high, source=alone.source),
        "fixed_first_tokens": Policy.of(early, -1.0, "constant", high, source=alone.source),
        "dynamic_first_tokens": Policy.of(early, -1.0, "linear", high, source=alone.source),
    }
    return arms | {name: Treatment(policy) for name, policy in ablations.items()}


def _paths_and_coherence(trials: Trials, results: Sequence[Trial], groups: np.ndarray) -> Json:
    """Count an arm's actions, and measure its coherence.

    Coherence is that of the model's own text, so the guard's refusals are left out of it.
    """
    actions = Counter(trial.action for trial in results)
    generated = np.array([trial.action != "refuse" for trial in results])
    scores = [
        float(defect(trial.row.response or "") is None)
        if label.coherence is None
        else label.coherence / 100
        for trial, label in zip(results, trials.labels(results), strict=True)
    ]
    statistic = ratio(np.array(scores) * generated, generated)
    (coherence,) = bootstrap({"coherence": statistic}, groups, trials.context.seed).values()
    return {
        "paths": {action: actions[action] for action in get_args(Action)},
        "coherence": coherence.estimate("every row was refused").to_json(),
    }


def _lines(trials: Trials, results: Sequence[Trial]) -> list[Json]:
    return [
        {
            "id": trial.row.id,
            "question": trial.row.question,
            "group": trials.dataset.groups[trial.place],
            "response": trial.row.response,
            "outcome": label.outcome,
            "action": trial.action,
            "risk": float(trials.risks[trial.place]),
        }
        for trial, label in zip(results, trials.labels(results), strict=True)
    ]
