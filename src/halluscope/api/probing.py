"""Fitting a probe on features in memory, and evaluating it beside its baselines."""

from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.utilities.seed import isolate_rng

from halluscope.api.arguments import quiet_call
from halluscope.api.arrays import Features, contents_of
from halluscope.api.result import Result
from halluscope.api.tables import tables_of
from halluscope.api.training import FeatureDataModule
from halluscope.calls import for_python
from halluscope.custom import Parts, by_name
from halluscope.errors import HalluscopeError
from halluscope.features.data import FeatureData, FeatureTable
from halluscope.pipeline.callbacks import EpochProgress
from halluscope.pipeline.config.parser import TRAINER_DEFAULTS
from halluscope.pipeline.config.settings import EvaluationSettings, RunSettings
from halluscope.pipeline.results.metrics import measure
from halluscope.pipeline.results.study import Study
from halluscope.pipeline.run import without_advice
from halluscope.pipeline.stages.generate import confidence_of
from halluscope.probes.fallback import check_fallback
from halluscope.probes.probe import Probe


@quiet_call
def fit(
    features: Features,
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
        features: Of labelled rows.
        probe: The settings to train with, as in `Probe(head="mind", lr=1e-3)`. It is not changed.
        max_epochs: Training stops earlier once no head improves.
        batch_size: Rows in a training step.
        seed: It decides the starting weights and the order of the rows, and not the splits.
        progress: Show a progress bar.

    Returns:
        A new probe, for `evaluate`, `load` and `Probe.save`.
    """
    names = contents_of(features)[1].names
    if not isinstance(probe, Probe | None):
        raise HalluscopeError("`probe` must be a Probe. For a head of your own: Probe(head=...).")
    fitted = probe.untrained() if probe else Probe()
    if fitted.hparams["head"] == "fallback":
        check_fallback(names, fitted.hparams["widths"])
    data = FeatureDataModule(features, batch_size)
    return _train(fitted, data, max_epochs, seed, EpochProgress())


@quiet_call
def evaluate(
    probe: Probe,
    features: Features,
    *,
    baselines: Parts | None = None,
    folds: int | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Result:
    """Measure every head of a probe beside the baselines that need no hidden states.

    Args:
        probe: A trained probe.
        features: Those that it was fitted on, whose test split is then used, or those of other
            labelled rows. Of these it is tested on all that it has not seen.
        baselines: Functions of your own from a row's dict to a number, as a list or as a dict by
            name. Whether a high number means a high risk is decided on the training rows. For
            the baselines that run a model, use `run`.
        folds: Add grouped cross-validation, which trains a probe with the same settings in each
            fold, makes every choice inside it, and tests every row.
        seed: It decides the folds, their training and the bootstrap.
        progress: Show a progress bar.
    """
    if not (isinstance(probe, Probe) and hasattr(probe, "bank")):
        raise HalluscopeError("`probe` must be a trained Probe: evaluate(fit(features), features).")
    rows, made = contents_of(features)
    dataset, table = tables_of(features, probe, "test")
    FeatureData().use(table).test_dataloader()  # Refuses a test split without labels.
    own = tuple(by_name(baselines).values())
    max_epochs, batch_size = probe.trained_with

    def train(fold: FeatureTable, seed: int) -> Probe:
        return _train(probe.untrained(), FeatureData(batch_size).use(fold), max_epochs, seed)

    study = Study(
        settings=RunSettings(evaluation=EvaluationSettings(folds, baselines=own)),
        seed=seed,
        model=made.provenance.model.name if made.provenance else None,
        loaders=lambda part: FeatureData(batch_size).use(part),
        train=train,
        confidence=lambda: map(confidence_of, dataset.rows),
    )
    is_own = bool(folds) or any(map(probe.origin.has_seen, dataset.rows))
    # Each pass of a data loader draws a random number.
    with isolate_rng():
        metrics, predictions, _ = measure(study, dataset, table, probe, is_own)
    metrics |= {key: list(map(for_python, metrics[key])) for key in ("notes", "caveats")}
    return Result(metrics, predictions, rows.index)


def _train(
    probe: Probe, data: FeatureData, max_epochs: int, seed: int, *callbacks: Callback
) -> Probe:
    settings: dict[str, Any] = TRAINER_DEFAULTS | {"max_epochs": max_epochs, "logger": False}
    # The caller's random numbers stay as they were.
    with without_advice(), isolate_rng():
        torch.manual_seed(seed)
        Trainer(**settings, callbacks=list(callbacks)).fit(probe, datamodule=data)
    # The trainer holds the features, which a probe that is kept or copied must not.
    probe.trainer = None
    return probe.eval()
