"""Which of a run's rows may support a risk bound."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from halluscope.errors import HalluscopeError
from halluscope.evaluation.risk_bound import RiskBoundSettings, certify
from halluscope.labels.labeller import Label
from halluscope.probes.data.splits import FITTED, seen_rows
from halluscope.probes.data.table import Dataset
from halluscope.probes.origin import Origin

logger = logging.getLogger(__name__)

CANNOT_TELL = (
    "The checkpoint is from an earlier release or from outside a run, so it cannot tell all the "
    "rows that it was trained on. Its probabilities and any bound hold only if these rows are new."
)


def bound_rows(dataset: Dataset) -> np.ndarray:
    """Return the calibration split, labelled or not, without any row that has shaped a risk.

    A `split` column can put one question or group on two sides.
    """
    fitted = dataset.examples(np.isin(dataset.splits, FITTED))
    rows, origin = dataset.among("calibration"), Origin().having_seen(fitted)
    leaked = seen_rows(origin, dataset.examples(rows), dataset.groups[rows].tolist())
    if leaked.all():
        raise HalluscopeError(
            "A risk bound needs calibration rows from groups that the probe has not been fitted "
            "on, and there are none. Give new rows."
        )
    if leaked.any():
        logger.warning(
            "%d calibration rows are known to the probe, and are left out.", leaked.sum()
        )
    return rows[~leaked]


def state_bound(
    wanted: RiskBoundSettings,
    origin: Origin,
    risks: np.ndarray,
    labels: Sequence[Label],
    groups: np.ndarray,
) -> dict[str, Any]:
    assert wanted.tolerance is not None
    outcomes = [label.strictly().outcome for label in labels]
    bound = certify(risks, outcomes, groups, wanted.tolerance, wanted.confidence)
    if bound["threshold"] is not None and not origin.knows_rows:
        bound["statement"] += f" {CANNOT_TELL}"
    return bound
