"""The fit stage: probe.ckpt, and candidates.ckpt where several features have a head."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from halluscope.data.record import SPLITS
from halluscope.errors import HalluscopeError
from halluscope.evaluation.calibration import balanced_threshold
from halluscope.features.data import NO_LABEL, FeatureData, FeatureTable
from halluscope.features.names import tap_of
from halluscope.features.provenance import Provenance
from halluscope.pipeline.dataset import Dataset
from halluscope.pipeline.guard.vectors import OPPOSITES, source_vectors
from halluscope.pipeline.run import Run
from halluscope.pipeline.stages.risk_bound import CANNOT_TELL, bound_rows, state_bound
from halluscope.pipeline.training import main_probe
from halluscope.probes.bank import HeadBank
from halluscope.probes.checkpoint import Origin
from halluscope.probes.coverage import Coverage, is_common
from halluscope.probes.fallback import FallbackBank
from halluscope.probes.parts import POOLING
from halluscope.probes.probe import Probe
from halluscope.storage import copy_file

logger = logging.getLogger(__name__)

USUAL_SHARE = 0.99


def fit(
    run: Run, dataset: Dataset, table: FeatureTable, again: bool = False, resume: Path | None = None
) -> Probe:
    """The probe with every candidate's head. With `again` it is trained even if it exists."""
    draft, settings = run.draft, run.settings
    if draft.has("fit") and not again:
        return stored_probe(run)
    data, logs = run.config.loaders(table), None
    if settings.steering.gate == "projection":
        probe = _projection(run, dataset, data)
    elif run.start and settings.start.mode == "keep":
        probe = run.config.load_probe(run.start).select()
    elif run.start and settings.start.mode == "recalibrate":
        _recalibrate(probe := run.config.load_start(run.start), dataset, data)
    elif run.start and isinstance(Probe.load(run.start).bank, FallbackBank):
        probe = _adapted(run.config.load_start(run.start), dataset, data)
    else:
        probe, logs = main_probe(run, table, again, resume)
    probe.policy, probe.origin = None, _origin(run, dataset, probe, data)
    probe.parts = probe.parts.trained_with(POOLING, settings.features.poolings)
    if settings.risk_bound.tolerance is not None:
        _set_bound(run, dataset, probe, data)

    # The same probe again keeps the test and the report that it has.
    if not (draft.has("fit") and _is_same(probe, stored_probe(run))):
        draft.drop("fit")
        with draft.making("fit") as folder:
            for path in filter(Path.is_file, logs.rglob("*")) if logs else ():
                copy_file(path, folder / path.relative_to(str(logs)))
            if len(probe.features) > 1:
                probe.save(folder / "candidates.ckpt")
            probe.select().save(folder / "probe.ckpt")
    logger.info(
        "Kept %s, with a validation AUROC of %.3f", probe.feature, probe.bank.val_auroc.max()
    )
    return probe


def stored_probe(run: Run) -> Probe:
    name = "candidates.ckpt" if run.draft.holds("candidates.ckpt") else "probe.ckpt"
    return run.config.load_probe(run.draft / name)


def origin_after(
    before: Origin | None,
    dataset: Dataset,
    provenance: Provenance | None,
    prefixes: Sequence[int],
    supplied: Collection[str],
    trains: bool = True,
) -> Origin:
    """Of a probe that is fitted on these rows, from nothing or from where it was `before`.

    `supplied` has the ids of the rows whose answers came as text alone.
    """
    origin = before or Origin(knows_rows=True)
    if trains:
        rows = dataset.examples((dataset.splits == "train") & (dataset.targets != NO_LABEL))
        coverage = Coverage.of(rows)
        origin = replace(
            origin,
            prefixes=tuple(prefixes),
            supplied_answers=origin.supplied_answers or is_common(r.id in supplied for r in rows),
            coverage=coverage.after(before.coverage) if before else coverage,
        )
    return replace(
        origin.having_seen(dataset.examples(dataset.splits != "test")),
        # Features from a file are those that the starting probe reads, so it keeps its model.
        provenance=(made := provenance or origin.provenance) and made.without_path(),
        promise=None,
        scores=None,
    )


def _origin(run: Run, dataset: Dataset, probe: Probe, data: FeatureData) -> Origin:
    before, settings = probe.origin if run.start else None, run.settings
    if before and settings.needs_unseen_rows and not before.knows_rows:
        logger.warning("%s", CANNOT_TELL)
    # Every answer has its tokens by now, so only the input tells which were supplied.
    supplied = {row.id for row in run.examples if row.is_supplied}
    return replace(
        origin_after(
            before, dataset, run.provenance, run.prefixes, supplied, settings.start.trains
        ),
        labeller=settings.labels.name,
        usual_distance=usual_distance(probe, dataset, data),
    )


def _recalibrate(probe: Probe, dataset: Dataset, data: FeatureData) -> None:
    """Refit the scaling alone. The head is not trained here, so unseen train rows serve too."""
    rows = dataset.labelled("train", "val")
    if len(set(dataset.targets[rows])) < 2:
        raise HalluscopeError("The rows that are new to the probe have one class. Give new rows.")
    batches = (batch["columns"] for batch in data.loader(rows))
    probe.bank.calibrate(batches, dataset.targets[rows], True, probe.hparams["threshold"])
    probe.hparams["calibrate"] = True
    _validate(probe, dataset, data)


def _adapted(probe: Probe, dataset: Dataset, data: FeatureData) -> Probe:
    """Few rows are best used all. The validation AUROC is that of a fit without those rows."""
    trial = probe.select()
    for own, splits in ((trial, SPLITS[:1]), (probe, SPLITS[:2])):
        assert isinstance(own.bank, FallbackBank)
        rows = np.concatenate([data.table.rows(split) for split in splits])
        own.bank.adapt([batch["columns"] for batch in data.loader(rows)], dataset.targets[rows])
    _validate(trial, dataset, data)
    probe.bank.val_auroc.copy_(trial.bank.val_auroc)
    if (threshold := probe.hparams["threshold"]) == "balanced":
        risks = probe.head_risks(data.loader(rows))[:, 0]
        threshold = balanced_threshold(risks, dataset.targets[rows])
    probe.bank.threshold[0] = threshold
    return probe


def _projection(run: Run, dataset: Dataset, data: FeatureData) -> Probe:
    """Logistic regression on one number: the last prompt token's state times the vector."""
    (feature,), source = run.features, run.settings.steering.vectors.sources[0]
    (layer,) = tap_of(feature, run.llm.depth).layers
    vectors, _ = source_vectors(run, dataset, source, [layer])
    vector = vectors.get(layer, next(iter(vectors.values())))
    # Rows that made the vector lie further apart along it than new rows will.
    rows = dataset.labelled("val") if source in OPPOSITES else dataset.labelled("train", "val")
    along = torch.cat([batch["columns"][feature] @ vector for batch in data.loader(rows)])
    fitted = LogisticRegression().fit(along[:, None].numpy(), dataset.targets[rows])
    probe = Probe(standardize=False).eval()
    weight = vector * float(fitted.coef_[0, 0])
    probe.bank = HeadBank.linear(feature, weight, float(fitted.intercept_[0]))
    _validate(probe, dataset, data)
    return probe


def _set_bound(run: Run, dataset: Dataset, probe: Probe, data: FeatureData) -> None:
    """Move the threshold to the highest that the calibration split supports, if it supports any."""
    rows = bound_rows(dataset)
    risks = probe.head_risks(data.loader(rows))[:, probe.chosen]
    labels = [dataset.labels[row] for row in rows]
    bound = state_bound(run.settings.risk_bound, probe.origin, risks, labels, dataset.groups[rows])
    probe.origin = replace(probe.origin, promise=bound)
    if bound["threshold"] is not None:
        probe.bank.threshold[probe.chosen] = bound["threshold"]


@torch.inference_mode()
def usual_distance(probe: Probe, dataset: Dataset, data: FeatureData) -> float:
    """From validation rows, whose groups the head's scaling has not seen."""
    rows = data.loader(np.flatnonzero(dataset.splits == "val"))
    distances = torch.cat([probe.bank.distances(batch["columns"]) for batch in rows])
    return distances[:, probe.chosen].quantile(USUAL_SHARE, interpolation="higher").item()


def _validate(probe: Probe, dataset: Dataset, data: FeatureData) -> None:
    rows = data.table.rows("val")
    risks = probe.head_risks(data.loader(rows))[:, 0]
    probe.bank.val_auroc[0] = float(roc_auc_score(dataset.targets[rows], risks))


def _is_same(probe: Probe, other: Probe) -> bool:
    ours, theirs = probe.state_dict(), other.state_dict()
    return (
        ours.keys() == theirs.keys()
        and all(torch.equal(ours[name], theirs[name]) for name in ours)
        and probe.origin == replace(other.origin, scores=None)
    )
