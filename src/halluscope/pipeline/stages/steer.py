"""The steer stage: from a run's probe to guard.ckpt and tuning.json."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from halluscope.engine.steering import NEVER
from halluscope.labels.labeller import Label
from halluscope.pipeline.actions.trials import ActionTrials
from halluscope.pipeline.actions.tuning import ActionTuner
from halluscope.pipeline.dataset import Dataset
from halluscope.pipeline.guard.trials import Trials
from halluscope.pipeline.guard.vectors import candidate_vectors
from halluscope.pipeline.run import Run
from halluscope.pipeline.stages.extract import feature_table
from halluscope.pipeline.stages.risk_bound import bound_rows, state_bound
from halluscope.probes.probe import Probe
from halluscope.report.guard import policy_text
from halluscope.steering.policy import Policy
from halluscope.steering.tuning import Tuner
from halluscope.storage import write_json

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
# A risk in float32 comes no closer to 1.
EDGE = 1e-7


def steer(run: Run, dataset: Dataset, probe: Probe) -> Probe | None:
    """The probe with a policy tuned for it, if the settings ask for a guard.

    Otherwise a guard that the run starts from keeps its policy.
    """
    started = run.config.load_probe(run.start).select() if run.start else None
    if not (run.settings.makes_guard or (started and started.policy)):
        return None
    if run.draft.has("steer"):
        return run.config.load_probe(run.draft / "guard.ckpt")
    guard = probe.select()
    if started and not run.settings.makes_guard:
        record = _with_carried_policy(run, dataset, guard, started)
    else:
        tune = _with_actions if run.settings.actions.names else _with_steering
        record = tune(run, dataset, guard)
    run.draft.drop("steer")
    with run.draft.making("steer") as folder:
        write_json(folder / "tuning.json", {"format_version": FORMAT_VERSION, **record})
        guard.save(folder / "guard.ckpt")
    logger.info("The guard: %s", policy_text(record["policy"]))
    return guard


def _with_carried_policy(
    run: Run, dataset: Dataset, guard: Probe, started: Probe
) -> dict[str, Any]:
    """Give the guard the policy that it had, with its thresholds moved to the new risks' scale.

    Feedback has no answer that was steered or refused, so it cannot show where to act instead.
    """
    assert started.policy is not None
    data = run.config.loaders(feature_table(run, dataset, guard.features))
    rows = np.flatnonzero(dataset.splits != "test")
    old, new = (
        logit(probe.head_risks(data.loader(rows))[:, 0].astype(float).clip(EDGE, 1 - EDGE))
        for probe in (started, guard)
    )

    def moved(threshold: float) -> float:
        """Keep its distance from the mean logit, in deviations. After recalibrating it is exact."""
        deviations = (logit(threshold) - old.mean()) / max(old.std(), EDGE)
        risk = min(expit(new.mean() + deviations * new.std()), 1 - EDGE)
        return float(risk) if 0 < threshold < NEVER else threshold

    policy = started.policy
    steer_above, refuse_above = moved(policy.steer_above), moved(policy.refuse_above)
    if (bound := (guard.origin.promise or {}).get("threshold")) is not None:
        # No steered answer was among the rows of the bound.
        refuse_above = min(bound, steer_above, refuse_above)
    guard.policy = replace(policy, steer_above=steer_above, refuse_above=refuse_above)
    guard.origin = replace(guard.origin, scores=None)
    if not policy.tried:
        guard.bank.threshold[0] = guard.policy.threshold
    return {"policy": guard.policy.describe()}


def _with_actions(run: Run, dataset: Dataset, guard: Probe) -> dict[str, Any]:
    """Give the guard its policy, and return the record of its tuning."""
    tuner = ActionTuner(ActionTrials(run, dataset, guard))
    guard.policy, guard.origin = tuner.tune(), replace(guard.origin, scores=None)
    return {
        "budget": run.settings.actions.share,
        "policy": guard.policy.describe(),
        "tried": tuner.tried,
        "notes": tuner.notes,
    }


def _with_steering(run: Run, dataset: Dataset, guard: Probe) -> dict[str, Any]:
    """As `_with_actions`."""
    trials = Trials(run, dataset, guard)
    rows = trials.tuning_rows

    def trial(policies: Sequence[Policy], among: np.ndarray) -> list[list[Label]]:
        return [[r.label for r in found] for found in trials.results(policies, rows[among])]

    candidates, notes = candidate_vectors(run, dataset)
    settings = run.settings.steering.tuning
    tuner = Tuner(trials.risks[rows], dataset.groups[rows], trial, settings, run.seed)
    tuned = tuner.tune(candidates)
    policy, bound = _bounded(trials, guard, tuned.policy)
    guard.policy, guard.origin = policy, replace(guard.origin, promise=bound, scores=None)
    guard.bank.threshold[0] = policy.threshold
    return {
        "steering_alone": tuned.alone.describe(),
        "policy": policy.describe(),
        "tried": tuned.tried,
        "notes": notes,
    }


def _bounded(trials: Trials, gate: Probe, policy: Policy) -> tuple[Policy, dict[str, Any] | None]:
    """With a tolerance, refusals start where the calibration rows say, steered as they would be."""
    if (wanted := trials.run.settings.risk_bound).tolerance is None:
        return policy, None
    rows = bound_rows(trials.dataset)
    (results,) = trials.results([replace(policy, refuse_above=1.0)], rows)
    labels = [result.label for result in results]
    bound = state_bound(
        wanted, gate.origin, trials.risks[rows], labels, trials.dataset.groups[rows]
    )
    if bound["threshold"] is not None:
        policy = replace(policy, refuse_above=bound["threshold"])
    return policy, bound
