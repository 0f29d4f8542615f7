"""The types of metrics.json. A checkpoint stores a part of it, so few keys are required."""

from typing import Any, Literal, NotRequired, Required, TypedDict

Conclusion = Literal["better", "worse", "undecided", "too_few"]


class Figure(TypedDict):
    """An `Estimate` as it is stored. Its value and bounds are None where it has a `reason`."""

    value: Any
    low: Any
    high: Any
    n: int
    reason: NotRequired[str]


class Candidate(TypedDict):
    auroc: Figure
    val_auroc: float
    pooling: str | None
    layer: Any
    """None unless the feature is one pooling at one layer."""


class Evaluation(TypedDict, total=False):
    """A probe's figures on the test split, or pooled over folds."""

    auroc: Required[Figure]
    average_precision: Figure
    accuracy: Figure
    recall_hallucinated: Figure
    recall_correct: Figure
    calibration_error: Figure
    counts: dict[str, int]
    baselines: dict[str, Figure]
    best_baseline: str | None
    advantage: Figure
    """The probe's AUROC minus the best baseline's."""
    conclusion: Conclusion
    verdict: str
    threshold: float | None
    thresholds: list[dict[str, Any]]
    candidates: dict[str, Candidate]
    prefixes: dict[str, "Evaluation"]
    by_category: dict[str, Any]
    breakdowns: dict[str, Any]
    spans: dict[str, Any]
    sentences: "Evaluation"
    seeds: dict[str, Any]
    costs: dict[str, dict[str, float]]
    folds: int
    features: list[str]
    """The one that each fold chose."""


class SteeringResult(TypedDict, total=False):
    """The paired evaluation of a guard that steers and refuses."""

    policy: dict[str, Any]
    steering_alone: dict[str, Any]
    arms: dict[str, dict[str, Any]]
    steering_minus: dict[str, dict[str, Figure]]
    risk_coverage: dict[str, list[dict[str, float]]]
    tried: list[dict[str, Any]]
    notes: list[str]


class ActionsResult(TypedDict):
    """Accuracy against cost, for a guard with actions."""

    n: int
    budget: float | None
    price: float
    never: dict[str, Any]
    policy: dict[str, Any]
    tried: dict[str, dict[str, Any]]
    notes: list[str]


class Metrics(Evaluation, total=False):
    """Every figure of a result. Its own `Evaluation` is that of the test split."""

    format_version: int
    model: str | None
    feature: str
    rows: dict[str, int]
    cut_off: int
    splits: dict[str, int]
    near_duplicates: dict[str, Any]
    cross_validated: Evaluation
    wrong_share: dict[str, float | None]
    probe_alone: dict[str, Any]
    """The figures that depend on the threshold, at the probe's where a guard has another."""
    steering: SteeringResult
    actions: ActionsResult
    carried: dict[str, Any]
    promise: dict[str, Any]
    logged: dict[str, float]
    """What Lightning's `test` returned, with anything that the user's callbacks logged."""
    notes: list[str]
    caveats: list[str]
