"""The tune stage: from a probe to a guard, with the record of what was tried."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from halluscope.engine.steering import NEVER
from halluscope.guard.policy import Policy
from halluscope.guard.tuning import Tuner
from halluscope.labels.labeller import Label
from halluscope.pipeline.cache import Json
from halluscope.pipeline.context import Context
from halluscope.pipeline.guard.action_tuning import ActionTuner
from halluscope.pipeline.guard.trials import Trials
from halluscope.pipeline.guard.vectors import candidate_vectors
from halluscope.pipeline.results.risk_bound import bound_rows, state_bound
from halluscope.probes.data.table import FeatureTable
from halluscope.probes.probe import Probe

# A risk in float32 comes no closer to 1.
EDGE = 1e-7


def tune(context: Context, table: FeatureTable, probe: Probe) -> tuple[Probe, Json]:
    """Return the guard and its tuning.json.

    Unless the settings ask for a guard, the one that the run starts from keeps its policy.
    """
    guard, settings = probe.select(), context.settings
    guard.origin, table = (
        replace(guard.origin, scores=None),
        replace(table, features=guard.features),
    )
    if context.start and not settings.makes_guard:
        policy, record = _carried(table, guard, context.load_probe(context.start).select()), {}
    elif settings.actions.names:
        tuner = ActionTuner(Trials(context, table, guard, answers_anew=False))
        policy = tuner.tune()
        record = {"budget": settings.actions.share, "tried": tuner.tried, "notes": tuner.notes}
    else:
        policy, record = _with_steering(Trials(context, table, guard, answers_anew=True))
    guard.policy = policy
    if not policy.tried:
        guard.bank.threshold[0] = policy.gate.threshold
    return guard, {"policy": policy.describe(), **record}


def _carried(table: FeatureTable, guard: Probe, started: Probe) -> Policy:
    """Return the starting guard's policy, with its thresholds moved to the new risks' scale.

    Feedback has no answer that was steered or refused, so it cannot show where to act instead.
    """
    assert started.policy is not None
    rows, gate = np.flatnonzero(table.splits != "test"), started.policy.gate
    old, new = (
        logit(probe.risks_in(table, rows).clip(EDGE, 1 - EDGE)) for probe in (started, guard)
    )

    def moved(threshold: float) -> float:
        """Keep its distance from the mean logit, in deviations. After recalibrating it is exact."""
        deviations = (logit(threshold) - old.mean()) / max(old.std(), EDGE)
        risk = min(expit(new.mean() + deviations * new.std()), 1 - EDGE)
        return float(risk) if 0 < threshold < NEVER else threshold

    steer_above, refuse_above = moved(gate.steer_above), moved(gate.refuse_above)
    if (bound := (guard.origin.promise or {}).get("threshold")) is not None:
        # No steered answer was among the rows of the bound.
        refuse_above = min(bound, steer_above, refuse_above)
    return started.policy.with_thresholds(steer_above, refuse_above)


def _with_steering(trials: Trials) -> tuple[Policy, Json]:
    context, dataset, guard, rows = trials.context, trials.dataset, trials.probe, trials.tuning_rows

    def labels(policies: Sequence[Policy], places: np.ndarray) -> list[list[Label]]:
        arms = trials.under(policies, places)
        trials.labels([trial for arm in arms for trial in arm])  # A judge gets them all at once.
        return list(map(trials.labels, arms))

    candidates, notes = candidate_vectors(context, dataset)
    tuner = Tuner(
        trials.risks[rows],
        dataset.groups[rows],
        lambda policies, among: labels(policies, rows[among]),
        context.settings.steering.tuning,
        context.seed,
    )
    tuned, bound = tuner.tune(candidates), None
    policy = tuned.policy
    if (wanted := context.settings.risk_bound).tolerance is not None:
        # Refusals start where the calibration rows say, steered as they would be.
        held = bound_rows(dataset)
        (steered,) = labels([policy.with_thresholds(refuse=NEVER)], held)
        bound = state_bound(wanted, guard.origin, trials.risks[held], steered, dataset.groups[held])
        policy = policy.with_thresholds(refuse=bound["threshold"])
    guard.origin = replace(guard.origin, promise=bound)
    record = {"steering_alone": tuned.alone.describe(), "tried": tuned.tried}
    return policy, record | {"notes": notes + tuned.notes}
