"""Steering for accuracy, by vectors from a right and a wrong answer to each of many questions.

Within a pair the question and its difficulty cancel, which they do not between two sets of rows.
"""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from halluscope.data.record import Example
from halluscope.engine.steering import SteeringVector
from halluscope.pipeline.actions.trials import ActionTrials
from halluscope.pipeline.guard.vectors import MIN_ROWS
from halluscope.steering.policy import Policy
from halluscope.steering.vectors import answer_start_states, layers_of

SCREEN_ROWS = 96


def tuned_steering(
    trials: ActionTrials, train: np.ndarray, val: np.ndarray
) -> tuple[Policy, list[dict[str, Any]], str]:
    """The vector and alpha that mend most of some rows, what was tried, and a note."""
    run, settings = trials.run, trials.run.settings.actions
    pairs = _pairs(trials, train)
    count = f"{len(pairs)} training questions had both a right and a wrong answer"
    if len(pairs) < MIN_ROWS:
        return Policy(), [], f"Steering was not tried: only {count}, and it needs {MIN_ROWS}."
    choices = [layers_of(text, run.llm.depth) for text in settings.layers]
    layers, tokens = sorted(set().union(*choices)), run.settings.generation.max_new_tokens
    right, wrong = (
        answer_start_states(run.llm.extractor(), side, layers, tokens).mean(0)  # [layers, width]
        for side in zip(*pairs, strict=True)
    )
    vectors = dict(zip(layers, (wrong - right).unbind(), strict=True))
    candidates = [
        Policy(
            SteeringVector({k: vectors[k].clone() for k in own}), alpha / len(own), source="pairs"
        )
        for own, alpha in product(choices, settings.alphas)
    ]
    first = trials.first(np.random.default_rng(run.seed).permutation(val)[:SCREEN_ROWS])
    before, rule, tried = trials.right(first), settings.rule("steer"), []
    for policy in candidates:
        changes = trials.right(trials.after(rule, policy, first)) - before
        counts = {"mended": int((changes > 0).sum()), "broken": int((changes < 0).sum())}
        tried.append({"round": "screen", **policy.describe(), "rows": len(first), **counts})
    # A gate can steer clear of many of the answers that would break.
    best = np.argmax([own["mended"] - own["broken"] / 2 for own in tried])
    return candidates[best], tried, f"{count.capitalize()}."


def _pairs(trials: ActionTrials, places: np.ndarray) -> list[tuple[Example, Example]]:
    """From the samples that `retry` draws."""
    states = trials.after(trials.run.settings.actions.rule("retry"), Policy(), trials.first(places))
    labels = iter(trials.labels([replace(s, row=row) for s in states for row in s.candidates]))
    by_outcome = [{next(labels).outcome: row for row in state.candidates} for state in states]
    return [
        (own["correct"], own["hallucinated"])
        for own in by_outcome
        if own.keys() >= {"correct", "hallucinated"}
    ]
