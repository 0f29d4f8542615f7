"""The content of metrics.json and predictions.jsonl."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from halluscope.data.duplicates import near_duplicates
from halluscope.data.record import Split
from halluscope.engine.steering import NEVER
from halluscope.errors import HalluscopeError
from halluscope.evaluation.metrics import Evaluation, Metrics
from halluscope.evaluation.summary import operating_points
from halluscope.pipeline.context import Context
from halluscope.pipeline.guard.evaluation import GuardResult
from halluscope.pipeline.results.baselines import free_baselines
from halluscope.pipeline.results.held_out import HeldOut, train_on_each
from halluscope.pipeline.results.model_baselines import model_baseline
from halluscope.pipeline.results.notes import caveats_on, notes_on
from halluscope.pipeline.stages.label import count_cut_off
from halluscope.pipeline.stages.split import preset_splits
from halluscope.probes.data.splits import category_folds, draw_splits, folds_of, with_splits
from halluscope.probes.data.table import Dataset, FeatureTable
from halluscope.probes.probe import Probe
from halluscope.report.marked import Scored
from halluscope.report.thresholds import Outcomes

FORMAT_VERSION = 1
BASELINE_FOLDS = 5
LISTED_DUPLICATES = 20
# The report's thresholds are chosen on the first of the other splits that has rows.
SPLIT_TITLES: dict[Split, str] = {"test": "test", "calibration": "calibration", "val": "validation"}


def measure(
    context: Context,
    table: FeatureTable,
    probe: Probe,
    is_own: bool,
    guard: Probe | None = None,
    guard_result: GuardResult | None = None,
) -> tuple[Metrics, list[dict[str, Any]], Scored]:
    """Return the metrics, a prediction for each row, and the test split as the report shows it.

    Folds and seeds judge the recipe, so a probe from another run gets neither. Rows are flagged
    at the threshold of the checkpoint to be used, which is the guard if there is one that acts.
    """
    settings, dataset, parts, folds = context.settings, table.dataset, [table], []
    assert dataset is not None
    duplicates = near_duplicates(dataset.rows, dataset.splits.tolist())
    caveats = list(caveats_on(settings, dataset, probe, duplicates))
    notes = [*notes_on(settings, dataset, probe, is_own), *caveats]
    threshold = guard.threshold if guard and guard.threshold < NEVER else probe.threshold
    if not len(table.rows("train")):
        # Every row is tested, so the baselines are fitted in folds, if the rows allow it.
        with suppress(HalluscopeError):
            parts = folds_of(dataset, table, BASELINE_FOLDS, settings.split, context.seed)
    tested = HeldOut(dataset, [(probe, part) for part in parts], context.seed, threshold)
    try:
        if is_own and settings.evaluation.leave_out_categories:
            folds = category_folds(dataset, table)
            notes.append("Each fold is a category, on which that fold's probe was not trained.")
        elif is_own:
            folds = folds_of(
                dataset, table, settings.evaluation.folds, settings.split, context.seed
            )
    except HalluscopeError as error:
        notes.append(f"There is no cross-validation. {error}")
    if folds and any(row.split and not row.is_test_only for row in dataset.rows):
        notes.append("Cross-validation ignores the `split` column, and tests every row.")
    folded = (
        train_on_each(context, dataset, folds, context.seed, "Cross-validating") if folds else None
    )
    if folded and (guard or probe.origin.promise):
        # A fold's probe has neither a policy nor a bound to move its threshold.
        folded = replace(folded, threshold=threshold)
    leading = folded or tested

    baselines = free_baselines(context, dataset.rows, table.prefixes)
    costs: dict[str, dict[str, float]] = {}
    for name in settings.evaluation.model_baselines:
        # Entailment is also judged by its F1, whose threshold needs rows besides the tested ones.
        wanted = (
            np.union1d(leading.rows, table.rows("val")) if name == "entailment" else leading.rows
        )
        baselines.risks[name], costs[name] = model_baseline(context, name, dataset.rows, wanted)

    def summarise(held_out: HeldOut) -> Evaluation:
        summary = held_out.summary(baselines)
        summary["thresholds"] = operating_points(
            held_out.labels, held_out.risks, held_out.groups, threshold, context.seed
        )
        if is_own and settings.evaluation.seeds > 1:
            summary["seeds"] = _over_seeds(context, table, held_out, held_out is folded)
        return summary

    metrics: Metrics = {
        "format_version": FORMAT_VERSION,
        "model": made.model.name if (made := table.provenance) else None,
        "feature": probe.feature,
        "threshold": threshold,
        "rows": dataset.counts,
        "cut_off": count_cut_off(dataset.labels),
        "splits": dataset.split_sizes,
        "near_duplicates": {
            "n": len(duplicates),
            "first": list(map(asdict, duplicates[:LISTED_DUPLICATES])),
        },
        **summarise(tested),
        "notes": notes,
        "caveats": caveats,
    }
    if threshold != probe.threshold:
        alone = replace(tested, threshold=None).decisions(baselines)
        metrics["probe_alone"] = {"threshold": probe.threshold, **alone}
    if costs:
        metrics["costs"] = {"probe": _probe_cost(table, probe), **costs}
    if guard_result:
        metrics[guard_result.key] = guard_result.figures
    elif guard and guard.policy:
        metrics["carried"] = {"policy": guard.policy.describe()}
    if bound := (guard or probe).origin.promise:
        caveat = "" if is_own else "Stated for the probe's own data, and not for these rows: "
        metrics["promise"] = bound | {"statement": caveat + bound["statement"]}
    risks = probe.risks_in(table)
    predictions = prediction_lines(dataset, risks.tolist())
    if folded:
        metrics["cross_validated"] = summarise(folded) | folded.folds
        fold_of = [fold for fold, part in enumerate(folds) for _ in part.rows("test")]
        for row, fold, risk in zip(folded.rows, fold_of, folded.risks.tolist(), strict=True):
            predictions[row] |= {"fold": fold, "fold_risk": risk}
    test, *held_out = (_outcomes(dataset, risks, split) for split in SPLIT_TITLES)
    metrics["wrong_share"] = _wrong_shares(test, threshold)
    if "probe_alone" in metrics:
        metrics["probe_alone"]["wrong_share"] = _wrong_shares(test, probe.threshold)
    splits = next((split for split in held_out if len(split.risks)), test), test
    rows, tested_risks = dataset.examples(tested.rows), tested.risks.astype(float)
    scored = Scored(rows, tested.labels, tested_risks, tested.marks, splits)
    return metrics, predictions, scored


def _outcomes(dataset: Dataset, risks: np.ndarray, split: Split) -> Outcomes:
    rows = dataset.among(split)
    outcomes = np.array([dataset.labels[row].strictly().outcome for row in rows], dtype=object)
    return Outcomes(SPLIT_TITLES[split], risks[rows], outcomes, dataset.groups[rows])


def _wrong_shares(test: Outcomes, threshold: float) -> dict[str, float | None]:
    """Return the wrong share of the judged answers, those left out for balance included."""
    wrong = test.outcomes == "hallucinated"
    judged = wrong | (test.outcomes == "correct")
    among = {"all": judged, "passed": judged & (test.risks <= threshold)}
    return {name: float(wrong[rows].mean()) if rows.any() else None for name, rows in among.items()}


def prediction_lines(dataset: Dataset, risks: Sequence[float]) -> list[dict[str, Any]]:
    """Return the lines of predictions.jsonl for the first rows, as many as there are `risks`."""
    classes = dataset.classes
    return [
        {
            "id": dataset.rows[row].id,
            "split": str(dataset.splits[row]),
            "group": dataset.groups[row],
            # Null on rows dropped for balance too, so that this file reproduces the metrics.
            "hallucinated": classes[row],
            "risk": risk,
            "outcome": dataset.labels[row].outcome,
        }
        for row, risk in enumerate(risks)
    ]


def _over_seeds(
    context: Context, table: FeatureTable, first: HeldOut, is_folded: bool
) -> dict[str, Any]:
    """Train again from further seeds, each of which also draws the splits or the folds anew."""
    dataset, settings = first.dataset, context.settings

    def redrawn(seed: int) -> list[FeatureTable]:
        if is_folded and settings.evaluation.leave_out_categories:
            return [fold for _, fold in first.fits]
        if is_folded:
            return folds_of(dataset, table, settings.evaluation.folds, settings.split, seed)
        rows, groups, given = (
            dataset.rows,
            dataset.groups.tolist(),
            preset_splits(context, dataset.rows),
        )
        splits = draw_splits(
            rows, groups, dataset.classes, given, dataset.seen, settings.split, seed
        )
        return [with_splits(dataset, table, np.array(splits))]

    seeds = range(context.seed + 1, context.seed + settings.evaluation.seeds)
    others = (
        train_on_each(context, dataset, redrawn(seed), seed, f"Seed {seed}") for seed in seeds
    )
    values = [repeat.auroc()["value"] for repeat in (first, *others)]
    if None in values:
        return {"aurocs": values, "mean": None, "deviation": None}
    return {"aurocs": values, "mean": np.mean(values), "deviation": np.std(values, ddof=1)}


def _probe_cost(table: FeatureTable, probe: Probe) -> dict[str, float]:
    """Time the head alone: its features come from the passes that wrote the answer."""
    table = replace(table, features=[probe.feature])
    bank, batches = probe.select().bank, list(table.loader(table.test_rows()))
    began = time.perf_counter()
    with torch.inference_mode():
        rows = sum(len(bank.risks(batch["columns"])) for batch in batches)
    return {"seconds_per_row": (time.perf_counter() - began) / rows, "tokens_per_row": 0}
