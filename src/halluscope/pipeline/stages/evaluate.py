"""The evaluate stage: a probe's result beside its baselines."""

from pathlib import Path

from lightning.pytorch.utilities.seed import isolate_rng

from halluscope.custom import Parts, by_name
from halluscope.errors import HalluscopeError
from halluscope.models.quiet import quiet_call
from halluscope.pipeline.config.settings import EvaluationSettings, RunSettings
from halluscope.pipeline.context import Context, Training
from halluscope.pipeline.results.metrics import measure
from halluscope.pipeline.results.result import Result
from halluscope.probes.data.features import Features, as_features
from halluscope.probes.probe import KEPT_SETTINGS, Probe


@quiet_call
def evaluate(
    probe: Probe,
    features: Features | str | Path,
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
    if not (isinstance(probe, Probe) and probe.is_trained):
        raise HalluscopeError("`probe` must be a trained Probe: evaluate(fit(features), features).")
    features, trainer = as_features(features), dict(probe.trained_with)
    table = features.table("test", probe)
    table.test_rows()
    evaluation = EvaluationSettings(folds, baselines=tuple(by_name(baselines).values()))
    data = {"batch_size": trainer.pop("batch_size", 128)}
    training = Training(
        probe, data, {name: trainer[name] for name in KEPT_SETTINGS if name in trainer}
    )
    context = Context.of(RunSettings(evaluation=evaluation), seed=seed, training=training)
    is_own = bool(folds) or any(
        map(probe.origin.has_seen, table.dataset.rows if table.dataset else ())
    )
    # Each pass of a data loader draws a random number.
    with isolate_rng():
        metrics, predictions, _ = measure(context, table, probe, is_own)
    return Result(metrics, predictions, features.index)
