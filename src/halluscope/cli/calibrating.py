"""Fitting an existing checkpoint to newly labelled rows."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from halluscope.cli.stages import run_and_print
from halluscope.engine.steering import NEVER
from halluscope.errors import HalluscopeError
from halluscope.evaluation.risk_bound import RiskBoundSettings
from halluscope.features.feedback import FeedbackStore, is_feedback
from halluscope.features.names import columns_of
from halluscope.guard.policy import Policy
from halluscope.inference.detector import provenance_of
from halluscope.labels.settings import LABELLERS
from halluscope.models.loading import precision_as_trained
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.config.recipes import recipe_arguments
from halluscope.pipeline.stages.fit import FITTING_SETTINGS
from halluscope.probes.checkpoint import find_checkpoint
from halluscope.probes.probe import Probe
from halluscope.storage import read_jsonl

logger = logging.getLogger(__name__)

# By whether the weights are trained, and whether a risk bound is wanted. The rest is for training.
SPLITS = {
    (False, False): {"val": 0.4, "test": 0.2},
    (False, True): {"val": 0.1, "calibration": 0.65, "test": 0.15},
    (True, False): {"val": 0.15, "test": 0.2},
    (True, True): {"val": 0.1, "calibration": 0.35, "test": 0.15},
}


def calibrate(options: Any) -> None:
    """Fit a checkpoint's probabilities and thresholds to new rows, in a run folder of its own."""
    checkpoint = find_checkpoint(options.checkpoint)
    probe = Probe.load(checkpoint)
    stated = probe.origin.promise or {}
    tolerance, confidence = (
        stated.get(name, default) if (given := getattr(options, name)) is None else given
        for name, default in (("tolerance", None), ("confidence", RiskBoundSettings.confidence))
    )
    settings: dict[str, Any] = {
        "start": {
            "checkpoint": str(checkpoint),
            "mode": "refit" if options.refit else "recalibrate",
        },
        "risk_bound": {"tolerance": tolerance, "confidence": confidence},
        "labels.labeller": _labeller(probe),
        "split": SPLITS[options.refit, tolerance is not None],
        "model": {name: value for name, value in probe.hparams.items() if value != "custom"},
        "features.prefixes": list(probe.origin.prefixes),
    }
    if probe.policy and not (probe.policy.tried or is_feedback(options.data)):
        settings["steering"] = _steering(probe.policy)
    features = None
    if is_feedback(options.data):
        options.data, features = _exported(Path(options.data), probe)
        settings["features.file"] = features
    if made := probe.origin.provenance:
        revision = None if options.model else made.revision
        # Feedback brings its features, so that no model is loaded.
        name = made.model.name if options.model or features else made.model_source
        settings |= {
            "llm": {"name": name, "revision": revision, **precision_as_trained(made.model)},
            "prompt": asdict(made.prompt),
            "generation": asdict(made.generation),
            "features.verifier": made.verifier and made.verifier_source,
        }
    short = {name: getattr(options, name) for name in ("data", "model", "limit", "out")}
    recipe, *typed = recipe_arguments("qa", short, options.overrides)
    config = Config([recipe, settings, *typed])
    _check_model_settings(config, probe, options.refit)
    run_and_print(config, "calibrate", *options.typed)


def _exported(folder: Path, probe: Probe) -> tuple[str, str | None]:
    """Return the feedback's rows, and their features unless another probe kept other ones."""
    rows, features = FeedbackStore(folder, provenance_of(probe), probe.feature).export()
    with np.load(features) as arrays:
        if set(columns_of(probe.feature)) <= set(arrays):
            return str(rows), str(features)
    # A row's image is not kept, and only such a row has a group.
    if any("group" in row for row in read_jsonl(rows)):
        raise HalluscopeError(
            f"{folder} has answers about images, which only the features of the probe that served "
            "them describe. Give that checkpoint."
        )
    return str(rows), None


def _check_model_settings(config: Config, probe: Probe, refit: bool) -> None:
    """Refuse a change of a `model` setting that would have no effect on this checkpoint."""
    takes_epochs = refit and probe.hparams["head"] != "fallback"
    usable = set(FITTING_SETTINGS if takes_epochs else ["threshold"])
    if probe.policy and not probe.policy.tried:
        usable.remove("threshold")
    for name, value in config.values.model.as_dict().items():
        if name not in usable and probe.hparams[name] not in (value, "custom"):
            others = ", ".join(
                f"--model.{fitting_setting}"
                for fitting_setting in FITTING_SETTINGS
                if fitting_setting in usable
            )
            raise HalluscopeError(
                f"--model.{name} would have no effect on this checkpoint "
                f"{'with' if refit else 'without'} --refit. Leave it out"
                f"{f', or change {others}' if others else ''}."
            )


def _labeller(probe: Probe) -> str:
    """Return the name of the probe's labeller.

    Only one of ours, since the parser would import any other that a checkpoint names.
    """
    if (name := probe.origin.labeller) and name not in LABELLERS:
        logger.warning("The probe's labels came from %s. Name it with --labels.labeller.", name)
    return name if name in LABELLERS else "match"


def _steering(policy: Policy) -> dict[str, Any]:
    """Return the `steering` settings for calibrating a guard.

    The guard keeps its vector and schedule. Its thresholds are tuned for the new risks.
    """
    tuning: dict[str, Any] = (
        {} if policy.gate.refuse_above < NEVER else {"keep_with_refusals": None}
    )
    if policy.vector is None:
        return {"enabled": True, "tuning": tuning}
    tuning |= {
        "alphas": [policy.alpha],
        "passes": [policy.vector.passes],
        "curves": [policy.curve],
        "whole_prompt": policy.vector.whole_prompt,
    }
    return {"enabled": True, "vectors": {"sources": ["checkpoint"]}, "tuning": tuning}
