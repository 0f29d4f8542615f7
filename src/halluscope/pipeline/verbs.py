"""The stages in their order: all of them for `run`, and as Lightning's four verbs take them."""

import json
import logging
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from halluscope.calls import RUN_PLACES, flag, public
from halluscope.errors import HalluscopeError
from halluscope.evaluation.metrics import Metrics
from halluscope.migrations.metrics import upgrade_metrics
from halluscope.models.quiet import quietly
from halluscope.pipeline import checks, stored
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.config.recipes import lightning_arguments
from halluscope.pipeline.folder.record import is_run_folder
from halluscope.pipeline.folder.swap import DRAFT
from halluscope.pipeline.guard.checks import check_judgeable
from halluscope.pipeline.llm import Model
from halluscope.pipeline.results.metrics import prediction_lines
from halluscope.pipeline.results.result import Result, stored_result
from halluscope.pipeline.run import Run, adopt, checkpoint_name, open_run
from halluscope.pipeline.training import CHECKPOINTS
from halluscope.probes.checkpoint import find_checkpoint, read_checkpoint
from halluscope.probes.data.frames import Data
from halluscope.probes.data.table import Dataset
from halluscope.probes.probe import Probe
from halluscope.storage import copy_file, file_digest, json_line, write_jsonl

logger = logging.getLogger(__name__)


@public(RUN_PLACES)
@quietly()
def run(
    recipe: str | Path,
    *,
    data: Data | None = None,
    model: Model | None = None,
    tokenizer: Any = None,
    limit: int | None = None,
    folds: int | None = None,
    out: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    progress: bool = False,
    actions: str | list[str] | None = None,
    budget: float | None = None,
    escalate_to: str | Path | Callable[[list[dict[str, Any]]], str] | None = None,
    escalate_url: str | None = None,
    retrieve_from: str | Path | Callable[[str], Iterable[str]] | None = None,
    trust: bool = False,
) -> Result:
    """Do every stage that the run folder lacks, and give the content of its metrics.json.

    Args:
        recipe: A shipped name such as `qa`, a YAML file or a run folder.
        data: The rows, in any form that `read` takes. The folder keeps a copy.
        model: A hub id, a folder, a loaded model, or an `LLM`. What an `LLM` sets to other than
            its default goes before the recipe.
        tokenizer: That of a loaded model. By default the one from where the model was loaded.
        limit: Take a seeded sample of this many rows.
        folds: Add grouped cross-validation.
        out: The run folder. By default runs/RECIPE.
        overrides: Settings by their dotted names, as in `{"trainer.max_epochs": 20}`. Where a
            recipe takes a `class_path`, this takes the function or class itself.
        progress: Show progress bars.
        actions: Make a guard of those among these actions that pay. They are named as for `load`.
        budget: The share of questions that it may act on.
        escalate_to: The stronger model, as for `load`.
        escalate_url: The endpoint that has it.
        retrieve_from: Documents or a retriever, as for `load`.
        trust: Consent to the code and the endpoints that the recipe names. Once is enough.
    """
    short = {"data": data, "model": model, "limit": limit, "folds": folds, "out": out}
    short |= {"actions": actions, "budget": budget, "retrieve_from": retrieve_from}
    short |= {"escalate_to": escalate_to, "escalate_url": escalate_url}
    config = Config.from_python(recipe, short, {**(overrides or {}), "trust": trust}, tokenizer)
    return stored_result(complete(config), config.out)


def complete(config: Config) -> Metrics:
    """Do every stage that the run folder lacks, and return the content of metrics.json."""
    if not config.settings.split.test:
        raise HalluscopeError(
            f"A run ends with a test. Raise {flag('split.test')}, or use `fit` alone.",
            setting="split.test",
        )
    with started(config, "classes") as run:
        dataset = stored.dataset(run)
        probe = stored.fit(run, dataset, again=run.staging.is_trial)
        stored.test(run, dataset, probe, stored.guard(run, dataset, probe))
        return _metrics(run)


@contextmanager
def started(config: Config, needs: checks.Needs) -> Iterator[Run]:
    """Yield a run, whose settings become the folder's if the block ends without an error."""
    with open_run(config, needs) as run:
        adopt(run)
        yield run
        run.staging.publish()


@contextmanager
def studied(config: Config, features: Iterable[str] = ()) -> Iterator[tuple[Run, Dataset]]:
    """Yield a run and its rows. A probe in the folder stays, with its config and results.

    These `features` are stored beside the run's own, from the passes that write the answers.
    """
    with open_run(config, "classes") as run:
        if not (has_probe := run.staging.holds("probe.ckpt")):
            adopt(run)
        elif not run.staging.matches("splits"):
            raise HalluscopeError(
                f"{config.out} holds a probe trained on other rows, labels or splits than these "
                f"settings give. Name the run folder as the recipe, or use another {flag('out')}.",
                setting="out",
            )
        more = [name for each in features for name in checks.resolve([each], run.llm, run.examples)]
        reading = replace(run, features=[*run.features, *more], prefixes=()) if more else run
        dataset = stored.dataset(reading, may_change=not has_probe)
        if more:
            stored.store(run, dataset.rows, reading.features)
        yield run, dataset
        run.staging.publish()


class LightningVerb(Config):
    """Parses a command, and lets LightningCLI call the method of its verb."""

    metrics: Metrics | None = None
    """What `test` has found, unless it was told not to be verbose."""

    def __init__(self, verb: str, arguments: Sequence[str]):
        self.command = shlex.join(["halluscope", verb, *arguments])
        super().__init__(list(lightning_arguments(arguments)), verb)

    def fit(self, ckpt_path: str | None = None, **_: Any) -> None:
        """Train anew, or go on from a checkpoint with the optimiser's state."""
        resume = _named_checkpoint(self.out, ckpt_path)
        if resume and "optimizer_states" not in read_checkpoint(resume):
            raise HalluscopeError(
                f"{resume} is a finished probe, without the optimiser's state to go on from. "
                "Give --ckpt_path last, or leave it out to train anew."
            )
        with started_from(self, resume) as (run, copied):
            dataset = stored.dataset(run)
            # Lightning looks for `last` where the user's own ModelCheckpoint saves.
            probe = stored.fit(
                run, dataset, True, copied or ("last" if ckpt_path == "last" else None)
            )
            stored.guard(run, dataset, probe)
        if not run.staging.is_trial:
            logger.info("Next: halluscope test --config %s", self.out / "config.yaml")

    def validate(self, ckpt_path: str | None = None, verbose: bool = True, **_: Any) -> None:
        with _trained(self, ckpt_path, "classes") as (run, dataset, probe, _place):
            stored.run_loop(run, dataset, probe, "validate", verbose=verbose)

    def test(self, ckpt_path: str | None = None, verbose: bool = True, **_: Any) -> None:
        """Test a probe. A result that the folder has for these very settings stays as it is."""
        with _trained(self, ckpt_path, "labels", tests=True) as (run, dataset, probe, place):
            guard = probe if probe.policy else None
            if place:
                with run.staging.making("other_probes") as folder:
                    stored.write_results(run, dataset, probe, guard, folder / place, is_own=False)
            elif run.staging.has("test"):
                stored.run_loop(run, dataset, probe, "test", verbose=False)
            else:
                guard = guard if run.guest else stored.guard(run, dataset, probe)
                stored.test(run, dataset, probe, guard)
            self.metrics = _metrics(run, place) if verbose else None
        if not run.staging.is_trial:
            logger.info("The results are in %s", self.out / place)

    def predict(self, ckpt_path: str | None = None, **_: Any) -> None:
        with _trained(self, ckpt_path, "questions") as (run, dataset, probe, place):
            risks = np.concatenate([[], *(stored.run_loop(run, dataset, probe, "predict") or ())])
            lines, name = prediction_lines(dataset, risks.tolist()), f"{place}predictions.jsonl"
            # Those that `test` wrote have the same risks, and each row's fold besides.
            if not run.staging.holds(name) and len(lines) == len(dataset.rows):
                with run.staging.making("other_probes" if place else "test") as folder:
                    write_jsonl(folder / name, lines)
        sys.stdout.writelines(map(json_line, lines))


@contextmanager
def started_from(config: Config, checkpoint: Path | None) -> Iterator[tuple[Run, Path | None]]:
    """Yield a run, and a copy of a checkpoint that its new settings may displace."""
    with open_run(config, "classes") as run:
        copied = checkpoint and run.staging.folder / DRAFT / "resumed.ckpt"
        if checkpoint and copied:
            copy_file(checkpoint, copied)
            if checkpoint != config.out / CHECKPOINTS["last"]:
                run.staging.spare(checkpoint)
        adopt(run)
        yield run, copied
        run.staging.publish()


def _named_checkpoint(folder: Path, given: str | None) -> Path | None:
    """Resolve --ckpt_path. None is the run's probe, as is `best` unless a callback chose."""
    if given not in CHECKPOINTS:
        return find_checkpoint(str(given)) if given else None
    return path if (path := folder / CHECKPOINTS[given]).is_file() else None


@contextmanager
def _trained(
    config: Config, given: str | None, needs: checks.Needs, tests: bool = False
) -> Iterator[tuple[Run, Dataset, Probe, str]]:
    """Yield a run, its rows, a trained probe, and the subfolder for another probe's results.

    Of these verbs only `test` can change the config of a folder that has a probe.
    """
    path = _named_checkpoint(config.out, given)
    if given == "last" and not path:
        raise HalluscopeError(
            f"{config.out} has no last checkpoint. Run `fit`, or leave out --ckpt_path."
        )
    # A mistake in either is named before the data is read.
    if path:
        read_checkpoint(path)
    elif not is_run_folder(config.out):
        raise _untrained(config)
    with open_run(config, needs, checkpoint=path) as run:
        has_own = run.staging.holds("probe.ckpt")
        if path and not (has_own and _is_own(run, path)):
            probe = run.load_probe(path)
            place = f"other_probes/{checkpoint_name(path)}/" if has_own else ""
            run.staging.protect([] if has_own else [path])
        elif has_own:
            probe, place = stored.probe(run), ""
        else:
            raise _untrained(config)
        checks.check_probe(probe, run.llm, run.examples)
        if probe.policy and tests:
            run.settings.check_fair_to_steering()
            check_judgeable(run.examples, run.labeller)
        if has_own and not run.staging.matches("fit"):
            raise HalluscopeError(
                f"The data or settings differ from those that {config.out / 'probe.ckpt'} was "
                "trained with. Run `fit` again, or try the probe on them with --ckpt_path and a "
                f"new {flag('out')}.",
                setting="out",
            )
        if not has_own or (tests and not place):
            adopt(run)
        yield run, stored.dataset(run, may_change=not has_own), probe, place
        run.staging.publish()


def _untrained(config: Config) -> HalluscopeError:
    return HalluscopeError(
        f"{config.out} has no probe yet. Run `halluscope fit` with this config first, or give a "
        "trained probe with --ckpt_path."
    )


def _is_own(run: Run, path: Path) -> bool:
    names = filter(run.staging.holds, ("probe.ckpt", "guard.ckpt"))
    return file_digest(path) in (file_digest(run.staging / name) for name in names)


def _metrics(run: Run, place: str = "") -> Metrics:
    return upgrade_metrics(json.loads((run.staging / f"{place}metrics.json").read_bytes()))
