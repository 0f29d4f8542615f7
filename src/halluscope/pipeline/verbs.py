"""The stages in their order: all of them, and as Lightning's four verbs take them."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from halluscope.errors import HalluscopeError
from halluscope.pipeline import checks
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.dataset import Dataset
from halluscope.pipeline.folder.record import is_run_folder
from halluscope.pipeline.guard.checks import check_judgeable
from halluscope.pipeline.results.metrics import prediction_lines
from halluscope.pipeline.run import Run, adopt, checkpoint_name, open_run
from halluscope.pipeline.stages.evaluate import apply_probe, evaluate, write_results
from halluscope.pipeline.stages.extract import feature_table
from halluscope.pipeline.stages.fit import fit, stored_probe
from halluscope.pipeline.stages.generate import generate
from halluscope.pipeline.stages.label import label
from halluscope.pipeline.stages.split import split
from halluscope.pipeline.stages.steer import steer
from halluscope.probes.checkpoint import read_checkpoint
from halluscope.probes.locating import find_checkpoint
from halluscope.probes.probe import Probe
from halluscope.storage import file_digest, json_line, write_jsonl

logger = logging.getLogger(__name__)


def complete(config: Config) -> dict[str, Any]:
    """Do every stage that the run folder lacks, and give the content of metrics.json."""
    if not config.settings.split.test:
        raise HalluscopeError("A run ends with a test. Raise --split.test, or use `fit` alone.")
    with started(config, "classes") as run:
        rows = generate(run)
        labels = label(run, rows)
        dataset = split(run, rows, labels)
        table = feature_table(run, dataset, run.features, run.prefixes)
        probe = fit(run, dataset, table, again=run.draft.is_trial)
        guard = steer(run, dataset, probe)
        evaluate(run, dataset, probe, guard)
        return _metrics(run)


@contextmanager
def started(config: Config, needs: checks.Needs) -> Iterator[Run]:
    """A run under these settings, which becomes the folder's if the block ends without an error."""
    with open_run(config, needs) as run:
        adopt(run)
        yield run
        run.draft.publish()


@contextmanager
def studied(config: Config) -> Iterator[tuple[Run, Dataset]]:
    """As `started`, but a probe in the folder stays there, with its config and results."""
    with open_run(config, "classes") as run:
        if not (has_probe := run.draft.holds("probe.ckpt")):
            adopt(run)
        elif not run.draft.matches("splits"):
            raise HalluscopeError(
                f"{config.out} holds a probe trained on other rows, labels or splits than these "
                "settings give. Name the run folder as the recipe, or use another --out."
            )
        yield run, _dataset(run, may_change=not has_probe)
        run.draft.publish()


def fit_verb(config: Config) -> None:
    resume = Path(config.config.ckpt_path) if config.config.ckpt_path else None
    if resume and "optimizer_states" not in read_checkpoint(resume):
        raise HalluscopeError(
            f"{resume} is a finished probe, without the optimiser's state to go on from. "
            "Leave out --ckpt_path to train anew."
        )
    with started(config, "classes") as run:
        if resume:
            run.draft.spare(resume)
        dataset = _dataset(run, may_change=True)
        table = feature_table(run, dataset, run.features, run.prefixes)
        steer(run, dataset, fit(run, dataset, table, again=True, resume=resume))
    if not run.draft.is_trial:
        logger.info("Next: halluscope test --config %s", config.out / "config.yaml")


def validate_verb(config: Config) -> None:
    with _trained(config, "classes") as (run, dataset, probe, _):
        apply_probe(run, dataset, probe, "validate", verbose=config.config.verbose)


def test_verb(config: Config) -> dict[str, Any]:
    """Gives the metrics. A result that the folder has for these very settings stays as it is."""
    with _trained(config, "labels", tests=True) as (run, dataset, probe, place):
        guard = probe if probe.policy else None
        if place:
            with run.draft.making("other_probes") as folder:
                write_results(run, dataset, probe, guard, folder / place, is_own=False)
        elif run.draft.has("test"):
            apply_probe(run, dataset, probe, "test", verbose=False)
        else:
            evaluate(run, dataset, probe, guard if run.guest else steer(run, dataset, probe))
        metrics = _metrics(run, place)
    if not run.draft.is_trial:
        logger.info("The results are in %s", config.out / place)
    return metrics


def predict_verb(config: Config) -> None:
    with _trained(config, "questions") as (run, dataset, probe, place):
        risks = np.concatenate([[], *(apply_probe(run, dataset, probe, "predict") or ())])
        lines, name = prediction_lines(dataset, risks.tolist()), f"{place}predictions.jsonl"
        # Those that `test` wrote have the same risks, and each row's fold besides.
        if not run.draft.holds(name) and len(lines) == len(dataset.rows):
            with run.draft.making("other_probes" if place else "test") as folder:
                write_jsonl(folder / name, lines)
    sys.stdout.writelines(map(json_line, lines))


@contextmanager
def _trained(
    config: Config, needs: checks.Needs, tests: bool = False
) -> Iterator[tuple[Run, Dataset, Probe, str]]:
    """A run with a trained probe, and the subfolder for its results if the run has another probe.

    Of these verbs only `test` can change the config of a folder that has a probe.
    """
    given = config.config.ckpt_path
    path = None if given in (None, "best", "last") else find_checkpoint(str(given))
    # A mistake in either is named before the data is read.
    if path:
        read_checkpoint(path)
    elif not is_run_folder(config.out):
        raise _untrained(config)
    with open_run(config, needs, checkpoint=path) as run:
        has_own = run.draft.holds("probe.ckpt")
        if path and not (has_own and _is_own(run, path)):
            probe = config.load_probe(path)
            place = f"other_probes/{checkpoint_name(path)}/" if has_own else ""
            run.draft.protect([] if has_own else [path])
        elif has_own:
            probe, place = stored_probe(run), ""
        else:
            raise _untrained(config)
        checks.check_probe(probe, run.llm, run.examples)
        if probe.policy and tests:
            run.settings.check_fair_to_steering()
            check_judgeable(run.examples, run.labeller)
        if has_own and not run.draft.matches("fit"):
            raise HalluscopeError(
                f"The data or settings differ from those that {config.out / 'probe.ckpt'} was "
                "trained with. Run `fit` again, or try the probe on them with --ckpt_path and a "
                "new --out."
            )
        if not has_own or (tests and not place):
            adopt(run)
        yield run, _dataset(run, may_change=not has_own), probe, place
        run.draft.publish()


def _untrained(config: Config) -> HalluscopeError:
    return HalluscopeError(
        f"{config.out} has no probe yet. Run `halluscope fit` with this config first, or give a "
        "trained probe with --ckpt_path."
    )


def _is_own(run: Run, path: Path) -> bool:
    own = filter(run.draft.holds, ("probe.ckpt", "guard.ckpt"))
    return file_digest(path) in (file_digest(run.draft / name) for name in own)


def _dataset(run: Run, may_change: bool) -> Dataset:
    had_probe = run.draft.has("fit")
    rows = generate(run)
    dataset = split(run, rows, label(run, rows, may_change))
    if had_probe and not may_change and not run.draft.has("fit"):
        raise HalluscopeError(
            f"The answers, labels or splits that the probe in {run.draft.folder} rests on are "
            "lost, and came out differently this time. Train again with `halluscope run`."
        )
    return dataset


def _metrics(run: Run, place: str = "") -> dict[str, Any]:
    return json.loads((run.draft / f"{place}metrics.json").read_bytes())
