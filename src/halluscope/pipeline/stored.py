"""A run folder's part in each stage: it keeps the output, and gives it back while that holds."""

import json
import logging
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import isfinite
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import torch

from halluscope.calls import flag
from halluscope.data.record import ANSWER_FIELDS, CONFIDENCE, Example
from halluscope.data.thinking import answer_alone
from halluscope.errors import HalluscopeError
from halluscope.evaluation.metrics import Metrics
from halluscope.features.names import stored_columns
from halluscope.features.store import FeatureStore, open_store
from halluscope.labels.labeller import Label
from halluscope.labels.verdicts import is_failure
from halluscope.migrations.run_folder import recovered_splits
from halluscope.pipeline.callbacks import ExtractFeatures, GuardEvaluation
from halluscope.pipeline.estimate import try_first
from halluscope.pipeline.folder.swap import DRAFT
from halluscope.pipeline.results.about import about_run, public_data_name
from halluscope.pipeline.results.metrics import measure
from halluscope.pipeline.run import Run
from halluscope.pipeline.stages.extract import extract_store, store_keys, table_of
from halluscope.pipeline.stages.fit import PROBE, finish_probe, fit_directly, takes_epochs
from halluscope.pipeline.stages.generate import answer_keys, generate, with_answer
from halluscope.pipeline.stages.label import count_cut_off, cut_off_warning, label_answers
from halluscope.pipeline.stages.split import dataset_of, split
from halluscope.pipeline.stages.tune import tune
from halluscope.pipeline.training import train_main, writing_to
from halluscope.probes.data.table import TARGETS, Dataset, FeatureTable
from halluscope.probes.probe import Probe
from halluscope.report.card import stored_scores
from halluscope.report.guard import guard_acts, policy_text
from halluscope.report.page import render_report
from halluscope.storage import (
    STORE,
    copy_file,
    digest,
    read_jsonl,
    write_json,
    write_jsonl,
    write_text,
)

logger = logging.getLogger(__name__)

ANSWERS, LABELS, SPLITS = "answers.jsonl", "labels.jsonl", "splits.jsonl"
PROMPT_FIELDS = ("id", "question", "messages", "context", "image")
TUNING_VERSION = 1


def answers(run: Run) -> list[Example]:
    """Return the rows with their answers, from answers.jsonl."""
    staging, given = run.staging, run.examples
    if run.provenance is None:
        return _given_answers(run)
    keys = answer_keys(run, given)
    if _has_answers(run, keys):
        rows = [
            with_answer(run, *pair)
            for pair in zip(given, read_jsonl(staging / ANSWERS), strict=True)
        ]
    else:
        is_new = bool(run.cache.index("answers").missing(keys))
        try_first(run)
        rows = generate(run, given, stored_columns(run.features, run.prefixes))
        if is_new:
            # A new answer may differ from a lost one, so all that was made from those goes.
            staging.drop("answers")
        with staging.making("answers") as folder:
            lines = (_answer_line(row) | {"key": key} for row, key in zip(rows, keys, strict=True))
            write_jsonl(folder / ANSWERS, lines)
    thinkers = sum(bool(answer_alone(row).thinking) for row in rows)
    if thinkers and not run.settings.prompt.thinking:
        logger.warning(
            "%d of %d responses hold thinking, and prompt.thinking is off. Only their answers are "
            f"labelled. If the model is meant to think, add {flag('prompt.thinking', 'true')}.",
            *(thinkers, len(rows)),
        )
    return rows


def labels(run: Run, rows: Sequence[Example], may_change: bool = True) -> list[Label]:
    """Return labels.jsonl, which stays as it is under newer rules, since a result rests on it.

    With `may_change`, a judge is asked again where it failed, and --relabel is obeyed.
    """
    staging = run.staging
    if not staging.is_intact(LABELS) or (may_change and run.settings.relabel):
        outcomes = _keep_labels(run, rows, label_answers(run, rows))
    else:
        outcomes = list(map(Label.from_row, read_jsonl(staging / LABELS)))
        if not _has_current_labels(run) and any(row.hallucinated is None for row in rows):
            logger.info(
                "The stored labels are kept, though the labeller has changed since. To label and "
                "train again: halluscope run %s --relabel true",
                shlex.quote(str(staging.folder)),
            )
        elif may_change and any(map(is_failure, outcomes)):
            outcomes = _retried(run, rows, outcomes)
    if warning := cut_off_warning(run.settings, outcomes):
        logger.warning("%s", warning)
    elif count := count_cut_off(outcomes):
        logger.info("%d answers were cut off by the token limit, and are unlabelled.", count)
    return outcomes


def dataset(run: Run, may_change: bool = True) -> Dataset:
    """Return the answered and labelled rows with splits.jsonl, which no later release redraws."""
    staging, had_probe = run.staging, run.staging.has("fit")
    rows = answers(run)
    outcomes = labels(run, rows, may_change)
    if not staging.is_intact(SPLITS):
        if staging.record.stages.get("splits") in staging.keys["splits"][1:]:
            tested = staging / "predictions.jsonl" if staging.holds("predictions.jsonl") else None
            classes, settings = [TARGETS.get(label.outcome) for label in outcomes], run.settings
            lines = recovered_splits(
                tested, rows, classes, settings.split, settings.labels.balance, run.seed
            )
        else:
            lines = split(run, rows, outcomes)
        with staging.making("splits") as folder:
            write_jsonl(folder / SPLITS, lines)
    if had_probe and not may_change and not staging.has("fit"):
        raise HalluscopeError(
            f"The answers, labels or splits that the probe in {staging.folder} rests on are "
            "lost, and came out differently this time. Train again with `halluscope run`."
        )
    made = dataset_of(run, run.examples, rows, outcomes, list(read_jsonl(staging / SPLITS)))
    return replace(made, has_current_labels=_has_current_labels(run))


def store(
    run: Run, rows: Sequence[Example], features: Sequence[str], prefixes: Sequence[int] = ()
) -> FeatureStore:
    """Return features.h5, with any of these features added that it lacks."""
    staging, columns = run.staging, stored_columns(features, prefixes)
    kept = open_store(staging / STORE) if staging.has("features") else None
    if kept and kept.keys == store_keys(run, rows) and kept.widths.keys() >= set(columns):
        return kept
    staging.add("features", {STORE: extract_store(run, rows, columns).path})
    return FeatureStore(staging / STORE)


def table(
    run: Run, rows: Dataset, features: Sequence[str], prefixes: Sequence[int] = ()
) -> FeatureTable:
    return table_of(run, rows, store(run, rows.rows, features, prefixes), features, prefixes)


def fit(run: Run, rows: Dataset, again: bool = False, resume: Path | str | None = None) -> Probe:
    """Return the probe with every candidate's head. `again` trains it even if it exists."""
    staging, logs = run.staging, None
    extraction = ExtractFeatures.into_store(partial(table, run, rows, run.features, run.prefixes))
    if staging.has("fit") and not again:
        extraction.extracted()  # The store may have been deleted.
        return probe(run)
    if takes_epochs(run):
        fitted, logs = train_main(run, rows, extraction, again, resume)
    else:
        fitted = fit_directly(run, extraction.extracted())
    finish_probe(run, extraction.extracted(), fitted)
    # The same probe again keeps the test and the report that it has.
    if not (staging.has("fit") and _is_same(fitted, probe(run))):
        staging.drop("fit")
        with staging.making("fit") as folder:
            for path in filter(Path.is_file, logs.rglob("*")) if logs else ():
                copy_file(path, folder / path.relative_to(str(logs)))
            if len(fitted.features) > 1:
                fitted.save(folder / "candidates.ckpt")
            fitted.select().save(folder / PROBE)
    logger.info(
        "Kept %s, with a validation AUROC of %.3f", fitted.feature, fitted.bank.val_auroc.max()
    )
    return fitted


def probe(run: Run) -> Probe:
    name = "candidates.ckpt" if run.staging.holds("candidates.ckpt") else PROBE
    return run.load_probe(run.staging / name)


def guard(run: Run, rows: Dataset, fitted: Probe) -> Probe | None:
    """Return guard.ckpt, if the settings ask for a guard or the run starts from one."""
    if not (run.settings.makes_guard or (run.start and Probe.load(run.start).policy)):
        return None
    if run.staging.has("steer"):
        return run.load_probe(run.staging / "guard.ckpt")
    tuned, record = tune(run, table(run, rows, [fitted.feature]), fitted)
    run.staging.drop("steer")
    with run.staging.making("steer") as folder:
        write_json(folder / "tuning.json", {"format_version": TUNING_VERSION, **record})
        tuned.save(folder / "guard.ckpt")
    logger.info("The guard: %s", policy_text(record["policy"]))
    return tuned


def test(run: Run, rows: Dataset, tested: Probe, guard: Probe | None) -> None:
    """Store the result of the run's probe or, in a folder without one, of another."""
    if run.staging.has("test"):
        return
    with run.staging.making("test") as folder:
        metrics = write_results(run, rows, tested, guard, folder, is_own=not run.guest)
        # A checkpoint travels without its folder, so it carries its own result.
        for name in filter(run.staging.holds, ("candidates.ckpt", "probe.ckpt", "guard.ckpt")):
            scored = Probe.load(run.staging / name)
            data = public_data_name(run.settings.examples)
            scores = stored_scores(metrics, bool(scored.policy), data)
            if scores != scored.origin.scores:
                scored.origin = replace(scored.origin, scores=scores)
                scored.save(folder / name)


def write_results(
    run: Run, rows: Dataset, tested: Probe, guard: Probe | None, folder: Path, is_own: bool
) -> Metrics:
    """Run Lightning's `test`, measure the probe, and write the result's files into `folder`."""
    extraction, evaluation = _extraction(run, rows, tested), None
    # A policy that was carried over was not tuned here, and the model may not be at hand.
    if guard and (run.settings.makes_guard or not is_own):
        tuning = json.loads((run.staging / "tuning.json").read_bytes()) if is_own else {}
        evaluation = GuardEvaluation.in_run(run, guard, tuning)
    settings = {**run.training.alone, **writing_to(run, folder)}
    trainer = run.training.new_trainer(extraction, *filter(None, [evaluation]), **settings)
    logged = trainer.test(tested, datamodule=run.training.data_module(), verbose=False)
    paired = evaluation.paired if evaluation else None
    metrics, predictions, scored = measure(
        run, extraction.extracted(), tested, is_own, guard, paired
    )
    metrics["logged"] = {name: v for values in logged for name, v in values.items() if isfinite(v)}
    for name, lines in {
        "predictions.jsonl": predictions,
        **(paired.files if paired else {}),
    }.items():
        write_jsonl(folder / name, lines)
    about = about_run(run, rows, tested, guard_acts(metrics), is_own)
    write_text(folder / "report.html", render_report(metrics, scored, about))
    write_json(folder / "metrics.json", metrics)
    return metrics


def run_loop(run: Run, rows: Dataset, trained: Probe, loop: str, **options: Any) -> Any:
    """Run Lightning's `validate`, `test` or `predict`, which leaves nothing in the run folder."""
    (run.staging.folder / DRAFT).mkdir(parents=True, exist_ok=True)
    scratch = Path(mkdtemp(dir=run.staging.folder / DRAFT))
    settings = {**run.training.alone, **writing_to(run, scratch, tensorboard=False)}
    trainer = run.training.new_trainer(_extraction(run, rows, trained), **settings)
    return getattr(trainer, loop)(trained, datamodule=run.training.data_module(), **options)


def _extraction(run: Run, rows: Dataset, trained: Probe) -> ExtractFeatures:
    prefixes = trained.origin.prefixes if run.provenance else ()
    return ExtractFeatures.into_store(partial(table, run, rows, trained.features, prefixes))


def _has_answers(run: Run, keys: Sequence[str]) -> bool:
    """Whether answers.jsonl has these very rows.

    Version 1 could leave the file unfinished, and images may have moved.
    """
    if not run.staging.is_intact(ANSWERS):
        return False
    wanted = [(key, row.image) for key, row in zip(keys, run.examples, strict=True)]
    try:
        return [(r.get("key"), r.get("image")) for r in read_jsonl(run.staging / ANSWERS)] == wanted
    except ValueError:
        return False


def _given_answers(run: Run) -> list[Example]:
    """Store the answers that the rows came with.

    With features from a file, all that is known of the model's confidence is in the rows.
    """
    staging, rows = run.staging, run.examples
    if staging.is_intact(ANSWERS):
        kept = [
            {n: line[n] for n in CONFIDENCE if n in line} for line in read_jsonl(staging / ANSWERS)
        ]
        # The folder's copy of the examples has none, and is read when their source is gone.
        if not any(row.confidence for row in rows) or kept == [row.confidence for row in rows]:
            return [replace(row, **known) for row, known in zip(rows, kept, strict=True)]
        staging.drop("test")
    with staging.making("answers") as folder:
        write_jsonl(folder / ANSWERS, ({"response": None} | _answer_line(row) for row in rows))
    return rows


def _answer_line(row: Example) -> dict[str, Any]:
    values = row.to_row()
    return {
        name: values[name] for name in (*PROMPT_FIELDS, *ANSWER_FIELDS) if name in values
    } | row.confidence


def _has_current_labels(run: Run) -> bool:
    return run.staging.record.labeller == digest(run.labeller.signature())


def _keep_labels(run: Run, rows: Sequence[Example], labels: list[Label]) -> list[Label]:
    run.staging.record.labeller = digest(run.labeller.signature())
    with run.staging.making("labels") as folder:
        pairs = zip(rows, labels, strict=True)
        write_jsonl(folder / LABELS, ({"id": row.id, **label.to_row()} for row, label in pairs))
    return labels


def _retried(run: Run, rows: Sequence[Example], stored: list[Label]) -> list[Label]:
    """Ask a judge again. If it still gives no verdict, the labels and the result stay."""
    try:
        labels = label_answers(run, rows)
    except HalluscopeError as error:
        logger.warning("The stored labels are kept. %s", error)
        return stored
    has_more = sum(map(is_failure, labels)) < sum(map(is_failure, stored))
    return _keep_labels(run, rows, labels) if has_more else stored


def _is_same(probe: Probe, other: Probe) -> bool:
    ours, theirs = probe.state_dict(), other.state_dict()
    return (
        ours.keys() == theirs.keys()
        and all(torch.equal(ours[name], theirs[name]) for name in ours)
        and probe.origin == replace(other.origin, scores=None)
    )
