"""run.json: which files of a folder are the run's, and which settings made them."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from halluscope.calls import flag
from halluscope.errors import HalluscopeError
from halluscope.migrations.metrics import upgrade_metrics
from halluscope.migrations.run_folder import upgrade_record
from halluscope.storage import (
    CONFIG,
    RECORD,
    STORE,
    SWAP_PLAN,
    check_format_version,
    file_digest,
    published,
)

FORMAT_VERSION = 2
# A user may have a `cache` of their own in the folder, so our work has its own place in it.
WORK = SWAP_PLAN.parent


@dataclass(frozen=True)
class Stage:
    needs: str | None
    """The stage without which this one's files are void."""
    files: tuple[str, ...]
    """A finished stage has the first of these, and may have the others."""


STAGES = {
    "examples": Stage(None, ("examples.jsonl",)),
    "start": Stage(None, ("start.ckpt",)),
    "answers": Stage("examples", ("answers.jsonl",)),
    "features": Stage("answers", (STORE,)),
    "labels": Stage("answers", ("labels.jsonl",)),
    "splits": Stage("labels", ("splits.jsonl",)),
    "layers": Stage("splits", ("layers.json", "layers.png")),
    "other_probes": Stage("splits", ()),
    "fit": Stage("splits", ("probe.ckpt", "candidates.ckpt")),
    "steer": Stage("fit", ("guard.ckpt", "tuning.json")),
    "test": Stage(
        "steer",
        (
            *("metrics.json", "predictions.jsonl", "report.html"),
            *("baseline.jsonl", "guarded.jsonl", "actions.jsonl"),
        ),
    ),
}
PRODUCTS = (CONFIG, *(name for stage in STAGES.values() for name in stage.files))


@dataclass
class RunRecord:
    stages: dict[str, str] = field(default_factory=dict)
    """For each stage that has files here, a digest of the settings and inputs that made them."""
    files: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The `stage` and the `digest` of each file that a run wrote. All others are the user's."""
    config: str | None = None
    """config.yaml as it was written, since the user may edit that file."""
    finished: bool = False
    """Whether a command has come to its end in this folder."""
    examples: dict[str, str] = field(default_factory=dict)
    model: dict[str, Any] | None = None
    start: str | None = None
    labeller: str | None = None
    """A digest of the rules by which the labels were given."""
    guest: str | None = None
    """Names the checkpoint from elsewhere that was tested here, in a folder without a probe."""

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    def owns(self, name: str) -> bool:
        return name in self.files or (name == CONFIG and self.config is not None)

    def is_edited(self, folder: Path, name: str) -> bool:
        """Whether someone has changed one of the run's files."""
        if not (path := folder / name).is_file():
            return False
        if name == CONFIG:
            return path.read_text("utf-8", "replace") != self.config
        return self.files[name]["digest"] != content_digest(name, path)


def content_digest(name: str, path: Path) -> str | None:
    """Digest one of a run's files.

    The store is too large to read for this, and finds its own damage.
    """
    return None if name == STORE else file_digest(path)


def read_record(folder: Path) -> RunRecord:
    """Return an empty record where the folder has none. An older one is migrated, in memory."""
    if not os.path.lexists(path := folder / RECORD):
        return RunRecord()
    try:
        stored = json.loads(path.read_bytes())
        check_format_version(folder, version := stored.pop("format_version"), FORMAT_VERSION)
        if version == 1:
            files = {name: stage.files for name, stage in STAGES.items()}
            stored = upgrade_record(folder, stored, files, lambda n: content_digest(n, folder / n))
        record = RunRecord(dict(stored.pop("stages")), **stored) if stored else RunRecord()
        check_inside(folder, record.files)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise HalluscopeError(
            f"{path} is not the record of a halluscope run, and a run would overwrite it. Give "
            f"another {flag('out')}.",
            setting="out",
        ) from error
    return record


def check_inside(folder: Path, names: Iterable[str]) -> None:
    """Refuse names that lie outside the folder.

    A run folder may come from a stranger, and must not name other files for removal.
    """
    for path in map(Path, names):
        if path.is_absolute() or ".." in path.parts:
            raise HalluscopeError(
                f"{folder} lists files outside itself as its own, so it is not used."
            )
        refuse_links(folder / parent for parent in path.parents[:-1])


def refuse_links(folders: Iterable[Path]) -> None:
    for link in filter(Path.is_symlink, folders):
        raise HalluscopeError(
            f"{link} is a symbolic link, through which a run could delete files elsewhere. Remove "
            f"it, or give another {flag('out')}.",
            setting="out",
        )


def is_run_folder(folder: Path) -> bool:
    return (folder / RECORD).exists() or (folder / SWAP_PLAN).exists()


def read_metrics(folder: Path) -> Any:
    if not (path := published(folder / "metrics.json")):
        raise HalluscopeError(f"{folder} has no metrics.json. Finish it with `halluscope run`.")
    return upgrade_metrics(json.loads(path.read_bytes()))


def short_names(folders: Sequence[Path]) -> list[str]:
    """Return the folders' own names, unless two are alike."""
    names = [folder.resolve().name for folder in folders]
    return names if len(set(names)) == len(names) else list(map(str, folders))
