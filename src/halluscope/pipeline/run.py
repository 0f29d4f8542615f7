"""What every stage is given: checked settings and examples, and the folder's draft."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lightning.pytorch.utilities.warnings import PossibleUserWarning

from halluscope.data.record import Example
from halluscope.features.names import is_per_token
from halluscope.features.provenance import Provenance
from halluscope.labels.labeller import Labeller
from halluscope.labels.settings import make_labeller
from halluscope.live.actions.helpers import Helpers
from halluscope.pipeline import checks
from halluscope.pipeline.config.consent import record_own
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.config.settings import RunSettings
from halluscope.pipeline.folder import version_1
from halluscope.pipeline.folder.draft import Draft
from halluscope.pipeline.folder.record import CONFIG
from halluscope.pipeline.folder.swap import locked
from halluscope.pipeline.guard.checks import check_action_run, check_steering
from halluscope.pipeline.keys import Inputs, stage_keys
from halluscope.pipeline.llm import LanguageModel
from halluscope.pipeline.ranks import Ranks, join_ranks
from halluscope.pipeline.stages.examples import read_examples, store_examples
from halluscope.probes.fallback import check_fallback
from halluscope.probes.locating import find_checkpoint
from halluscope.storage import copy_file, file_digest, private_files


@dataclass(frozen=True)
class Run:
    config: Config
    draft: Draft
    ranks: Ranks
    llm: LanguageModel
    labeller: Labeller
    examples: list[Example]
    features: list[str]
    prefixes: tuple[int, ...]
    start: Path | None
    """The checkpoint that the probe starts from."""
    guest: str | None
    """Names a checkpoint from elsewhere that stands in for a probe of the folder's own."""

    @property
    def settings(self) -> RunSettings:
        return self.config.settings

    @property
    def seed(self) -> int:
        return self.config.seed

    @property
    def watched(self) -> LanguageModel | None:
        """The model whose passes a progress bar can follow, if this process runs them all."""
        return self.llm if self.ranks.size == 1 else None

    @property
    def provenance(self) -> Provenance | None:
        """None where the features come from a file, and no model is run."""
        return None if self.settings.features.file else self.llm.provenance

    @cached_property
    def helpers(self) -> Helpers:
        own, given = self.settings.actions, self.config.given.helpers
        stronger, retriever = (n and given.get(n, n) for n in (own.escalate_to, own.retrieve_from))
        return Helpers.of(stronger, own.escalate_url, retriever, own.timeout, self.settings.llm)


@contextmanager
def open_run(config: Config, needs: checks.Needs, checkpoint: Path | None = None) -> Iterator[Run]:
    """Lock the folder, then read and check the input. Nothing that an earlier run made changes.

    `checkpoint` is a trained probe that the command will apply.
    """
    source = Path(config.config.examples.source or "")
    # A run copies its rows, which are to stay as private as their file is.
    is_private = source.is_file() and not source.stat().st_mode & 0o044
    with without_advice(), private_files() if is_private else nullcontext():
        ranks = join_ranks(config.trainer)
        with locked(config.out):
            draft = Draft(config.out)
            guest = checkpoint_name(checkpoint) if checkpoint else draft.stored.guest
            if needs == "classes" or draft.holds("probe.ckpt"):
                guest = None
            yield _checked_run(config, draft, ranks, needs, guest)


@contextmanager
def without_advice() -> Iterator[None]:
    """Lightning's on loader workers and the like, which is wrong for features held in memory."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=PossibleUserWarning)
        warnings.filterwarnings("ignore", message=".*LeafSpec.*")
        yield


def adopt(run: Run) -> None:
    """Make the command's settings and examples the draft's, which drops what others made."""
    draft, record = run.draft, run.draft.record
    draft.adopt(run.config.text)
    record_own(draft.folder / CONFIG, run.config.text)
    record.guest, record.start = run.guest, run.settings.start.checkpoint
    record.model = run.llm.to_record() if run.provenance else None
    store_examples(draft, run.examples, run.settings.examples, run.seed)
    if run.start and not draft.has("start"):
        with draft.making("start") as folder:
            copy_file(run.start, folder / "start.ckpt")


def checkpoint_name(path: Path) -> str:
    return f"{path.stem}-{file_digest(path)[:8]}"


def _checked_run(
    config: Config, draft: Draft, ranks: Ranks, needs: checks.Needs, guest: str | None
) -> Run:
    settings, seed = config.settings, config.seed
    draft.protect(config.input_paths)
    examples, examples_key = read_examples(draft, settings, seed)
    draft.protect(map(Path, {row.image for row in examples if row.image}))
    llm = LanguageModel(settings, draft.stored.model, config.given.model)
    labeller = make_labeller(settings.labels, device=settings.llm.device)
    checks.check_rows(examples, settings, labeller, needs)

    start = _start_file(draft, settings.start.checkpoint)
    started = config.load_probe(start).select() if start else None
    if started:
        checks.check_probe(started, llm, examples)
        if needs == "classes" and settings.needs_unseen_rows:
            checks.check_unseen(started, examples)
    candidates = started.features if started else settings.features.candidates
    if settings.actions.names and not (started or any(map(is_per_token, candidates))):
        candidates = (*candidates, *settings.actions.features)
    features = checks.resolve(candidates, llm, examples)
    if config.config.model.head == "fallback" and not started:
        check_fallback(features, config.config.model.widths)
    checks.check_parts(settings, config.config.model.head, features)
    check_steering(features, started, llm, examples, labeller)
    prefixes = () if settings.features.file else settings.features.prefixes
    is_known = llm.record and draft.stored.stages.get("examples") == examples_key
    if not (settings.features.file or is_known):
        checks.check_lengths(examples, llm, features)

    provenance = None if settings.features.file else llm.provenance
    trial = config.trial_flags(draft.stored.config if draft.holds("probe.ckpt") else None)
    inputs = Inputs(
        settings=settings,
        seed=seed,
        examples=examples_key,
        provenance=provenance,
        features=features,
        prefixes=prefixes,
        training=config.training_key(instead=trial),
        callbacks=config.config.trainer.callbacks,
        start=file_digest(start) if start else None,
        guest=guest,
    )
    draft.is_trial = bool(trial)
    draft.keys = _by_stage([stage_keys(inputs), *version_1.stage_keys(inputs, draft.stored.stages)])
    run = Run(config, draft, ranks, llm, labeller, examples, features, prefixes, start, guest)
    if settings.actions.names and needs == "classes":
        check_action_run(features, llm, examples, labeller, run.helpers)
    return run


def _by_stage(versions: Sequence[dict[str, str]]) -> dict[str, list[str]]:
    return {stage: [keys[stage] for keys in versions if stage in keys] for stage in versions[0]}


def _start_file(draft: Draft, name: str | None) -> Path | None:
    """The folder keeps a copy, which serves once the original is gone."""
    if name is None:
        return None
    if draft.stored.start == name and draft.holds("start.ckpt") and not Path(name).exists():
        return draft / "start.ckpt"
    draft.protect([path := find_checkpoint(name)])
    return path
