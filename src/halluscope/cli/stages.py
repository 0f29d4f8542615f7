"""The verbs that take a recipe or a run's config through the pipeline."""

import filecmp
import json
import logging
import os
import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.evaluation.metrics import Metrics
from halluscope.features.halp_files import HALP_FEATURES, export_halp
from halluscope.features.names import resolve_features
from halluscope.labels.review import write_review
from halluscope.labels.scores import summarise_scores
from halluscope.pipeline import stored, verbs
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.config.recipes import (
    SHORT_OPTIONS,
    recipe_arguments,
    run_folder_of,
)
from halluscope.pipeline.estimate import try_first
from halluscope.pipeline.folder import swap
from halluscope.pipeline.results.about import shown
from halluscope.pipeline.run import Run, adopt, open_run
from halluscope.pipeline.stages.label import fitted_rows, label_rows
from halluscope.report.guard import guard_acts
from halluscope.report.terminal import print_result, print_scores
from halluscope.storage import read_jsonl

logger = logging.getLogger(__name__)


def config_of(options: Any) -> Config:
    short = {name: getattr(options, name) for name in SHORT_OPTIONS}
    return Config(recipe_arguments(options.recipe, short, options.overrides))


def run(options: Any) -> None:
    """Do every stage that the run folder lacks, and print the result."""
    config = config_of(options)
    if not options.dry_run:
        return run_and_print(config, "run", *options.typed)
    # Nothing is published, so the folder's result stays. The few answers are kept for the run.
    with open_run(config, "classes") as opened:
        adopt(opened)
        return try_first(opened, estimates=True) if opened.provenance else None


def run_and_print(config: Config, *typed: str) -> None:
    config.command = shlex.join(["halluscope", *typed])
    # A finished folder's own config asks for nothing new, and its result is only shown again.
    is_shown = (
        (config.out / "metrics.json").exists()
        and run_folder_of(config.recipes[-1]) is not None
        and not any("tolerance" in argument for argument in typed)
    )
    console, metrics = Console(), verbs.complete(config)
    print_result(metrics, console)
    # A trial leaves nothing to go on from.
    if (config.out / "metrics.json").exists():
        command = shlex.join(["halluscope", *_next_command(config, metrics)])
        lines = f"\nThe rest is in {shown(config.out / 'report.html')}\nNext: {command}"
        console.print(Text(lines), soft_wrap=True)
    if (bound := metrics.get("promise")) and bound["threshold"] is None and not is_shown:
        # So that no script deploys a checkpoint without the bound that it asked for.
        raise HalluscopeError(bound["statement"])


def generate(options: Any) -> None:
    """Answer the rows that have no answer yet."""
    config = config_of(options)
    with verbs.started(config, "questions") as started:
        rows = stored.answers(started)
    logger.info("%d answers are in %s", len(rows), config.out / "answers.jsonl")


def label(options: Any) -> None:
    """Answer the rows, then label the answers."""
    config = config_of(options)
    if options.review and os.path.lexists(options.review):
        raise HalluscopeError(
            f"{options.review} exists, and may hold corrections. Name a new file."
        )
    if options.inspect:
        return _inspect(config)
    with verbs.started(config, "labels") as started:
        _check_export(started, options.review)
        rows = stored.answers(started)
        labels = stored.labels(started, rows)
        if options.review:
            write_review(options.review, rows, labels)
    counts = Counter(label.outcome for label in labels)
    listed = ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())
    logger.info("The labels are in %s: %s", config.out / "labels.jsonl", listed)
    if options.review:
        logger.info(
            "Edit the `outcome` column of %s, then run: halluscope run %s --labels.corrections %s",
            *(options.review, config.out, options.review),
        )


def extract(options: Any) -> None:
    """Answer and label the rows, then store their features."""
    config = config_of(options)
    with verbs.started(config, "labels") as started:
        _check_export(started, options.halp)
        rows = stored.answers(started)
        stored.labels(started, rows)
        store = stored.store(started, rows, started.features, started.prefixes)
        if options.halp:
            _export_halp(started, rows, options.halp)
    columns = len(store.widths)
    logger.info("%d rows of %d columns are in %s", len(rows), columns, config.out / "features.h5")


def lightning_verb(verb: str, arguments: Sequence[str]) -> None:
    if metrics := verbs.LightningVerb(verb, arguments).metrics:
        print_result(metrics, Console())


def restore(options: Any) -> None:
    """Bring back a result that a command replaced. The present one is kept in its turn."""
    folder = options.run.expanduser().resolve()
    if options.list:
        swap.require_run_folder(folder)
        for number, record in swap.earlier_results(folder).items():
            print(number, *(name for name in record.files if "/" not in name))
    else:
        logger.info("Earlier result %d is back in %s", swap.restore(folder, options.number), folder)


def _inspect(config: Config) -> None:
    """Print how the similarity scores are spread.

    It publishes nothing, so trying a threshold displaces no result.
    """
    settings = config.settings.labels
    if settings.labeller != "similarity":
        raise HalluscopeError(
            f"--inspect shows similarity scores, and the {settings.labeller} labeller has none. "
            "Leave it out, or add --labels.labeller similarity."
        )
    with open_run(config, "labels") as opened:
        adopt(opened)
        rows = stored.answers(opened)
        labels, fitted = label_rows(opened, rows), fitted_rows(opened, rows)
    print_scores(summarise_scores(labels, settings.similarity, fitted), Console())


def _check_export(started: Run, path: Path | None) -> None:
    if path and started.staging.may_write(path):
        raise HalluscopeError(f"{path} is a name that the run folder needs. Name another file.")


def _export_halp(started: Run, rows: Sequence[Example], path: Path) -> None:
    """Write the features in HALP's layout.

    Only an equal file is known to be ours, and that need not be written again.
    """
    depth, draft = started.llm.depth, started.staging.folder / swap.DRAFT / "halp.h5"
    store = stored.store(started, rows, resolve_features(HALP_FEATURES, depth))
    export_halp(store, rows, depth, draft if os.path.lexists(path) else path)
    if draft.exists() and not filecmp.cmp(draft, path, shallow=False):
        raise HalluscopeError(f"{path} exists, and holds something else. Name a new file.")


def _next_command(config: Config, metrics: Metrics) -> list[str]:
    out, settings = config.out, config.settings
    can_fold = not (settings.evaluation.folds or settings.start.checkpoint)
    if metrics["conclusion"] == "too_few" and can_fold and not settings.makes_guard:
        return ["run", shown(out), "--folds", "5"]
    checkpoint = shown(out / ("guard.ckpt" if guard_acts(metrics) else "probe.ckpt"))
    if settings.features.file or "carried" in metrics:
        return ["info", checkpoint]
    row = next(read_jsonl(out / "examples.jsonl"))
    parts = config.context().load_probe(out / "probe.ckpt").parts.present.values()
    custom = ["--custom", *(json.dumps(part.to_setting()) for part in parts)] if parts else []
    if "context" in row:  # A question would be asked here without its passages.
        return ["score", checkpoint, "--data", shown(out / "answers.jsonl"), *custom]
    is_typable = len(row["question"]) < 100 and row["question"].isprintable()
    options = ["--image", row["image"]] if "image" in row else []
    rules = metrics["actions"]["policy"]["rules"] if metrics.get("actions") else ()
    needs = {"escalate": ("escalate_to", "escalate_url"), "retrieve": ("retrieve_from",)}
    for name in (name for rule in rules for name in needs.get(rule["action"], ())):
        options += [f"--{name}", value] if (value := getattr(settings.actions, name)) else []
    question = row["question"] if is_typable else "YOUR QUESTION"
    return ["ask", checkpoint, question, *options, *custom]
