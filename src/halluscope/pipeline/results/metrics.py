"""The content of metrics.json and predictions.jsonl."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from halluscope.data.duplicates import near_duplicates
from halluscope.data.record import Split
from halluscope.engine.steering import NEVER
from halluscope.errors import HalluscopeError
from halluscope.evaluation.summary import operating_points
from halluscope.features.data import FeatureTable
from halluscope.pipeline.dataset import Dataset
from halluscope.pipeline.results.baselines import free_baselines
from halluscope.pipeline.results.held_out import HeldOut, train_on_each
from halluscope.pipeline.results.notes import caveats_on, notes_on
from halluscope.pipeline.results.study import Study
from halluscope.pipeline.stages.label import count_cut_off
from halluscope.probes.probe import Probe
from halluscope.report.marked import Scored
from halluscope.report.thresholds import Outcomes

FORMAT_VERSION = 1
BASELINE_FOLDS = 5
LISTED_DUPLICATES = 20
# The report's thresholds are chosen on the first of the other splits that has rows.
SPLIT_TITLES: dict[Split, str] = {"test": "test", "calibration": "calibration", "val": "validation"}


def measure(
    study: Study,
    dataset: Dataset,
    table: FeatureTable,
    probe: Probe,
    is_own: bool,
    guard: Probe | None = None,
) -> tuple[dict[str, Any], list[dict[str, Any]], Scored]:
    """The metrics, a prediction for each row, and the test split as the report shows it.

    Folds and seeds judge the recipe, so a probe from another run gets neither. Rows are flagged
    at the threshold of the checkpoint to be used, which is the guard if there is one that acts.
    """
    settings, parts, folds = study.settings, [table], []
    duplicates = near_duplicates(dataset.rows, dataset.splits.tolist())
    caveats = list(caveats_on(settings, dataset, probe, duplicates))
    notes = [*notes_on(settings, dataset, probe, is_own), *caveats]
    threshold = guard.threshold if guard and guard.threshold < NEVER else probe.threshold
    if not len(table.rows("train")):
        # Every row is tested, so the baselines are fitted in folds, if the rows allow it.
        with suppress(HalluscopeError):
            parts = dataset.folds(table, BASELINE_FOLDS, settings.split, study.seed)
    tested = HeldOut(dataset, [(probe, part) for part in parts], study, threshold)
    try:
        if is_own and settings.evaluation.leave_out_categories:
            folds = dataset.category_folds(table)
            notes.append("Each fold is a category, on which that fold's probe was not trained.")
        elif is_own:
            folds = dataset.folds(table, settings.evaluation.folds, settings.split, study.seed)
    except HalluscopeError as error:
        notes.append(f"There is no cross-validation. {error}")
    if folds and any(row.split and not row.is_test_only for row in dataset.rows):
        notes.append("Cross-validation ignores the `split` column, and tests every row.")
    folded = train_on_each(study, dataset, folds, study.seed, "Cross-validating") if folds else None
    if folded and (guard or probe.origin.promise):
        # A fold's probe has neither a policy nor a bound to move its threshold.
        folded = replace(folded, threshold=threshold)
    leading = folded or tested

    baselines, costs = free_baselines(study, dataset.rows, table.prefixes), {}
    for name in settings.evaluation.model_baselines:
        assert study.model_baseline is not None
        # Entailment is also judged by its F1, whose threshold needs rows besides the tested ones.
        wanted = (
            np.union1d(leading.rows, table.rows("val")) if name == "entailment" else leading.rows
        )
        baselines.risks[name], costs[name] = study.model_baseline(name, dataset.rows, wanted)

    def summarise(held_out: HeldOut) -> dict[str, Any]:
        summary = held_out.summary(baselines)
        summary["thresholds"] = operating_points(
            held_out.labels, held_out.risks, held_out.groups, threshold, study.seed
        )
        if is_own and settings.evaluation.seeds > 1:
            summary["seeds"] = _over_seeds(study, held_out)
        return summary

    metrics = {
        "format_version": FORMAT_VERSION,
        "model": study.model,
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
        metrics["costs"] = {"probe": _probe_cost(study, table, probe), **costs}
    every_row = study.loaders(table).predict_dataloader()
    risks = probe.head_risks(every_row)[:, probe.chosen].astype(float)
    predictions = prediction_lines(dataset, risks.tolist())
    if folded:
        metrics["cross_validated"] = folded.folds | summarise(folded)
        fold_of = [fold for fold, part in enumerate(folds) for _ in part.rows("test")]
        for row, fold, risk in zip(folded.rows, fold_of, folded.risks.tolist(), strict=True):
            predictions[row] |= {"fold": fold, "fold_risk": risk}
    test, *held_out = (_outcomes(dataset, risks, split) for split in SPLIT_TITLES)
    metrics["wrong_share"] = _wrong_shares(test, threshold)
    if "probe_alone" in metrics:
        metrics["probe_alone"]["wrong_share"] = _wrong_shares(test, probe.threshold)
    splits = next((split for split in held_out if len(split.risks)), test), test
    rows, own = dataset.examples(tested.rows), tested.risks.astype(float)
    scored = Scored(rows, tested.labels, own, tested.marks, splits)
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
    """For the first rows, as many as there are `risks`."""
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


def _over_seeds(study: Study, first: HeldOut) -> dict[str, Any]:
    tables = [table for _, table in first.fits]
    seeds = range(study.seed + 1, study.seed + study.settings.evaluation.seeds)
    others = (train_on_each(study, first.dataset, tables, seed, f"Seed {seed}") for seed in seeds)
    values = [repeat.auroc()["value"] for repeat in (first, *others)]
    if None in values:
        return {"aurocs": values, "mean": None, "deviation": None}
    return {"aurocs": values, "mean": np.mean(values), "deviation": np.std(values, ddof=1)}


def _probe_cost(study: Study, table: FeatureTable, probe: Probe) -> dict[str, float]:
    """The head alone: its features come from the passes that wrote the answer."""
    table = replace(table, features=[probe.feature])
    single, batches = probe.select(), list(study.loaders(table).test_dataloader())
    began = time.perf_counter()
    rows = len(single.head_risks(batches))
    return {"seconds_per_row": (time.perf_counter() - began) / rows, "tokens_per_row": 0}
