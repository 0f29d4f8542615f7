"""The fit stage: a calibrated probe, trained from nothing or fitted from another."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Trainer, seed_everything
from lightning.pytorch.utilities.seed import isolate_rng
from lightning.pytorch.utilities.warnings import PossibleUserWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from halluscope.errors import HalluscopeError
from halluscope.evaluation.calibration import balanced_threshold
from halluscope.features.names import tap_of
from halluscope.models.quiet import quiet_call
from halluscope.pipeline.context import Context, Training
from halluscope.pipeline.guard.vectors import OPPOSITES, source_vectors
from halluscope.pipeline.progress import EpochProgress
from halluscope.pipeline.results.risk_bound import CANNOT_TELL, bound_rows, state_bound
from halluscope.probes.bank import HeadBank
from halluscope.probes.data.features import Features, as_features
from halluscope.probes.data.module import FeatureDataModule
from halluscope.probes.data.table import Dataset, FeatureTable
from halluscope.probes.heads.fallback import adapt
from halluscope.probes.probe import Probe
from halluscope.storage import digest

logger = logging.getLogger(__name__)

PROBE = "probe.ckpt"
# The `model` settings that can change for a probe that is trained already.
FITTING_SETTINGS = ("lr", "weight_decay", "pos_weight", "patience", "calibrate", "threshold")
_SILENT = {
    "logger": False,
    "callbacks": [],
    "enable_checkpointing": False,
    "enable_progress_bar": False,
}


@quiet_call
def fit(
    features: Features | str | Path,
    probe: Probe | None = None,
    *,
    max_epochs: int = 100,
    batch_size: int = 128,
    seed: int = 0,
    progress: bool = False,
) -> Probe:
    """Train a head on each feature, and calibrate it. The best on validation rows gives the risk.

    The rows are divided as their `split` column says. Without one, 65% are for training, 15% for
    validation and 20% are kept for `evaluate`, and no `group` is on two sides.

    Args:
        features: Of labelled rows, or a run folder.
        probe: The settings to train with, as in `Probe(head="mind", lr=1e-3)`. It is not changed.
        max_epochs: Training stops earlier once no head improves.
        batch_size: Rows in a training step.
        seed: It decides the starting weights and the order of the rows, and not the splits.
        progress: Show a progress bar.

    Returns:
        A new probe, for `evaluate`, `load` and `Probe.save`.
    """
    if not isinstance(probe, Probe | None):
        raise HalluscopeError("`probe` must be a Probe. For a head of your own: Probe(head=...).")
    training = Training(probe or Probe(), {"batch_size": batch_size}, {"max_epochs": max_epochs})
    data = training.data_module(as_features(features))
    return train(
        training.probe.untrained(), training.new_trainer(EpochProgress(), logger=False), data, seed
    )


def train(
    probe: Probe, trainer: Trainer, data: FeatureDataModule, seed: int, **options: Any
) -> Probe:
    """Run Lightning's `fit` from a seed, and leave the caller's random numbers as they were."""
    with without_advice(), _seeded(seed):
        trainer.fit(probe.train(), datamodule=data, weights_only=True, **options)
    # The trainer holds the features, which a probe that is kept or copied must not.
    probe.trainer = None
    return probe.eval()


def train_extra(context: Context, table: FeatureTable, seed: int) -> Probe:
    """Train one of the probes that folds, seeds and studies need: alone, and without logs."""
    training, table = context.training, replace(table, dataset=None)
    finer = table.tokens.labels if table.tokens else table.sentences or ()
    spans = [digest(labels.tolist()) for labels in finer]
    rows = table.store.keys, table.labels.tolist(), table.splits.tolist(), table.reserved
    folder = probe_folder(
        context, seed, table.features, table.prefixes, rows, *[spans] if spans else ()
    )
    if folder and (folder / PROBE).exists():
        return context.load_probe(folder / PROBE)
    trainer = training.new_trainer(**{**training.alone, **_SILENT}, default_root_dir=folder)
    probe = train(training.probe.untrained(), trainer, training.data_module(table), seed)
    if folder:
        probe.save(folder / PROBE)
    return probe


def probe_folder(context: Context, *inputs: Any) -> Path | None:
    """Return where the cache keeps the probe that is trained from these inputs."""
    folder = context.cache.folder
    return folder and folder / "probes" / digest(context.training.key, *inputs)


def starting_probe(context: Context) -> Probe:
    """Return a new probe, or the one to go on from. That keeps its head, and takes the rest."""
    template = context.training.probe
    if context.start is None:
        return template.untrained()
    probe = context.load_probe(context.start).select()
    probe.hparams.update({name: template.hparams[name] for name in FITTING_SETTINGS})
    probe.optimizers_from = template.optimizers_from
    return probe


def takes_epochs(context: Context) -> bool:
    """Whether Lightning's `fit` makes the probe, and not `fit_directly`."""
    if context.settings.steering.gate == "projection" or not context.settings.start.trains:
        return False
    return not context.start or Probe.load(context.start).hparams["head"] != "fallback"


def fit_directly(context: Context, table: FeatureTable) -> Probe:
    """Fit a projection, or keep, recalibrate or adapt the starting probe."""
    dataset, mode = table.dataset, context.settings.start.mode
    assert dataset is not None
    if context.start is None:
        return _projection(context, dataset, table)
    if mode == "keep":
        return context.load_probe(context.start).select()
    return (_recalibrated if mode == "recalibrate" else _adapted)(
        starting_probe(context), dataset, table
    )


def finish_probe(context: Context, table: FeatureTable, probe: Probe) -> None:
    """Record what the probe was fitted on, and move its threshold to any risk bound."""
    before, settings = Probe.load(context.start).origin if context.start else None, context.settings
    if before and settings.needs_unseen_rows and not before.knows_rows:
        logger.warning("%s", CANNOT_TELL)
    probe.record_rows(table, before, settings.start.trains)
    probe.record_distance(table)
    if settings.risk_bound.tolerance is not None and (dataset := table.dataset):
        rows = bound_rows(dataset)
        labels, risks = [dataset.labels[row] for row in rows], probe.risks_in(table, rows)
        bound = state_bound(settings.risk_bound, probe.origin, risks, labels, dataset.groups[rows])
        probe.origin = replace(probe.origin, promise=bound)
        if bound["threshold"] is not None:
            probe.bank.threshold[probe.chosen] = bound["threshold"]


def _recalibrated(probe: Probe, dataset: Dataset, table: FeatureTable) -> Probe:
    """Refit the scaling alone. The head is not trained here, so unseen train rows serve too."""
    rows = dataset.labelled("train", "val")
    if len(set(dataset.targets[rows])) < 2:
        raise HalluscopeError("The rows that are new to the probe have one class. Give new rows.")
    probe.bank.calibrate(table.loader(rows), True, probe.hparams["threshold"])
    probe.hparams["calibrate"] = True
    probe.bank.val_auroc[0] = _val_auroc(probe, table)
    return probe


def _adapted(probe: Probe, dataset: Dataset, table: FeatureTable) -> Probe:
    """Adapt a fallback head on all rows. The validation AUROC is that of a fit without those."""
    trial, rows = probe.select(), np.concatenate([table.rows("train"), table.rows("val")])
    adapt(trial.bank, table.loader(table.rows("train")))
    adapt(probe.bank, table.loader(rows))
    if (threshold := probe.hparams["threshold"]) == "balanced":
        threshold = balanced_threshold(probe.risks_in(table, rows), dataset.targets[rows])
    probe.bank.val_auroc[0], probe.bank.threshold[0] = _val_auroc(trial, table), threshold
    return probe


def _projection(context: Context, dataset: Dataset, table: FeatureTable) -> Probe:
    """Fit logistic regression on one number: the last prompt token's state times the vector."""
    (feature,), source = table.features, context.settings.steering.vectors.sources[0]
    (layer,) = tap_of(feature, context.llm.depth).layers
    vectors, _ = source_vectors(context, dataset, source, [layer])
    vector = vectors.get(layer, next(iter(vectors.values())))
    # Rows that made the vector lie further apart along it than new rows will.
    rows = dataset.labelled("val") if source in OPPOSITES else dataset.labelled("train", "val")
    along = torch.cat([batch["columns"][feature] @ vector for batch in table.loader(rows)])
    fitted = LogisticRegression().fit(along[:, None].numpy(), dataset.targets[rows])
    probe = Probe(standardize=False).eval()
    weight = vector * float(fitted.coef_[0, 0])
    probe.bank = HeadBank.linear(feature, weight, float(fitted.intercept_[0]))
    probe.bank.val_auroc[0] = _val_auroc(probe, table)
    return probe


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed the random numbers within the block.

    Lightning keeps its seed in the environment too, and seeds again from there.
    """
    before = {name: os.environ.pop(name, None) for name in ("PL_GLOBAL_SEED", "PL_SEED_WORKERS")}
    try:
        with isolate_rng():
            seed_everything(seed, verbose=False)
            yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({name: value} if value else {})


def _val_auroc(probe: Probe, table: FeatureTable) -> float:
    rows = table.rows("val")
    return float(roc_auc_score(table.labels[rows], probe.risks_in(table, rows)))


@contextmanager
def without_advice() -> Iterator[None]:
    """Silence Lightning's advice on loader workers, which is wrong for features in memory."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=PossibleUserWarning)
        warnings.filterwarnings("ignore", message=".*LeafSpec.*")
        yield
