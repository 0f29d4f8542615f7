"""Opening a run: the checked settings and rows, and the folder's next state."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, fields
from pathlib import Path

from halluscope.data.record import Example
from halluscope.features.names import is_per_token
from halluscope.migrations.run_folder import earlier_stage_keys
from halluscope.pipeline import checks
from halluscope.pipeline.cache import Cache
from halluscope.pipeline.config.consent import record_own
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.context import Context
from halluscope.pipeline.folder.examples import read_examples, store_examples
from halluscope.pipeline.folder.staging import Staging
from halluscope.pipeline.folder.swap import locked
from halluscope.pipeline.guard.checks import check_action_run, check_steering
from halluscope.pipeline.keys import Inputs, stage_keys
from halluscope.pipeline.ranks import Ranks, join_ranks
from halluscope.pipeline.stages.fit import without_advice
from halluscope.probes.checkpoint import find_checkpoint
from halluscope.storage import CONFIG, copy_file, file_digest, private_files


@dataclass(frozen=True, kw_only=True)
class Run(Context):
    """A command at work in a run folder. `staging` has its files, as they will be published."""

    config: Config
    staging: Staging
    examples: list[Example]
    features: list[str]
    prefixes: tuple[int, ...]


@contextmanager
def open_run(config: Config, needs: checks.Needs, checkpoint: Path | None = None) -> Iterator[Run]:
    """Lock the folder, then read and check the input. Nothing that an earlier run made changes.

    `needs` says what the verb asks of the rows. `checkpoint` is a trained probe that it will apply.
    """
    source = Path(config.values.examples.source or "")
    # A run copies its rows, which are to stay as private as their file is.
    is_private = source.is_file() and not source.stat().st_mode & 0o044
    with without_advice(), private_files() if is_private else nullcontext():
        ranks = join_ranks(config.trainer)
        with locked(config.out):
            staging = Staging(config.out)
            guest = checkpoint_name(checkpoint) if checkpoint else staging.stored.guest
            if needs == "classes" or staging.holds("probe.ckpt"):
                guest = None
            yield _checked_run(config, staging, ranks, needs, guest)


def adopt(run: Run) -> None:
    """Make the command's settings and examples the draft's, which drops what others made."""
    staging, record = run.staging, run.staging.record
    staging.adopt(run.config.text)
    record_own(staging.folder / CONFIG, run.config.text)
    record.guest, record.start = run.guest, run.settings.start.checkpoint
    record.model = run.llm.to_record() if run.provenance else None
    store_examples(staging, run.examples, run.settings.examples, run.seed)
    if run.start and not staging.has("start"):
        with staging.making("start") as folder:
            copy_file(run.start, folder / "start.ckpt")


def checkpoint_name(path: Path) -> str:
    return f"{path.stem}-{file_digest(path)[:8]}"


def _checked_run(
    config: Config, staging: Staging, ranks: Ranks, needs: checks.Needs, guest: str | None
) -> Run:
    settings, seed = config.settings, config.seed
    staging.protect(config.input_paths)
    examples, examples_key = read_examples(staging, settings, seed)
    staging.protect(map(Path, {row.image for row in examples if row.image}))
    start, cache = (
        _start_file(staging, settings.start.checkpoint),
        Cache(staging.work, staging.cached_elsewhere, ranks),
    )
    context = config.context(staging.stored.model, cache=cache, start=start, guest=guest)
    llm, labeller = context.llm, context.labeller
    checks.check_rows(examples, settings, labeller, needs)

    started = context.load_probe(start).select() if start else None
    if started:
        checks.check_probe(started, llm, examples)
        if needs == "classes" and settings.needs_unseen_rows:
            checks.check_unseen(started, examples)
    candidates = started.features if started else settings.features.candidates
    if settings.actions.names and not (started or any(map(is_per_token, candidates))):
        candidates = (*candidates, *settings.actions.features)
    features = checks.resolve(candidates, llm, examples)
    if not started:
        context.training.probe.head_for(features)
    checks.check_parts(settings, features)
    check_steering(features, started, llm, examples, labeller)
    prefixes = () if settings.features.file else settings.features.prefixes
    is_known = llm.record and staging.stored.stages.get("examples") == examples_key
    if not (settings.features.file or is_known):
        checks.check_lengths(examples, llm, features)

    trial = config.trial_flags(staging.stored.config if staging.holds("probe.ckpt") else None)
    inputs = Inputs(
        settings=settings,
        seed=seed,
        examples=examples_key,
        provenance=context.provenance,
        features=features,
        prefixes=prefixes,
        training=config.training_key(instead=trial),
        callbacks=config.values.trainer.callbacks,
        start=file_digest(start) if start else None,
        guest=guest,
    )
    staging.is_trial = bool(trial)
    staging.keys = _by_stage(
        [stage_keys(inputs), *earlier_stage_keys(inputs, staging.stored.stages)]
    )
    known = {item.name: getattr(context, item.name) for item in fields(context)}
    known |= {"file_key": staging.keys["answers"][0], "config": config, "staging": staging}
    run = Run(**known, examples=examples, features=features, prefixes=prefixes)
    if settings.actions.names and needs == "classes":
        check_action_run(features, llm, examples, labeller, run.helpers)
    return run


def _by_stage(versions: Sequence[dict[str, str]]) -> dict[str, list[str]]:
    return {stage: [keys[stage] for keys in versions if stage in keys] for stage in versions[0]}


def _start_file(staging: Staging, name: str | None) -> Path | None:
    """Find the starting checkpoint. The folder's copy serves once the original is gone."""
    if name is None:
        return None
    if staging.stored.start == name and staging.holds("start.ckpt") and not Path(name).exists():
        return staging / "start.ckpt"
    staging.protect([path := find_checkpoint(name)])
    return path
