"""run.json: which files of a folder are the run's, and which settings made them."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from halluscope.errors import HalluscopeError
from halluscope.storage import SWAP_PLAN, check_format_version, file_digest, published

FORMAT_VERSION = 2
RECORD, CONFIG, STORE = "run.json", "config.yaml", "features.h5"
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
class Record:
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
    """The store is too large to read for this, and finds its own damage."""
    return None if name == STORE else file_digest(path)


def read_record(folder: Path) -> Record:
    """An empty record where the folder has none. An older one is migrated, in memory."""
    if not os.path.lexists(path := folder / RECORD):
        return Record()
    try:
        stored = json.loads(path.read_bytes())
        check_format_version(folder, version := stored.pop("format_version"), FORMAT_VERSION)
        stages = dict(stored.pop("stages"))
        record = (
            _from_version_1(folder, stages, stored) if version == 1 else Record(stages, **stored)
        )
        check_inside(folder, record.files)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise HalluscopeError(
            f"{path} is not the record of a halluscope run, and a run would overwrite it. "
            "Give another --out."
        ) from error
    return record


def _from_version_1(folder: Path, keys: dict[str, str], stored: dict[str, Any]) -> Record:
    """Version 1 listed no files, so it owns those that its stages have by name."""
    if not keys:
        return Record()
    config = folder / CONFIG
    record = Record(
        config=config.read_text("utf-8", "replace") if config.is_file() else "",
        finished=True,
        labeller="version 1",
        **stored,
    )
    rows, start = keys["rows"], folder / "start.ckpt"
    keys = keys | {"features": keys["answers"], "layers": rows, "other_probes": rows}
    keys["examples"] = record.examples.get("content", "")
    if record.start and start.is_file():
        keys["start"] = file_digest(start)
    has_probe = (folder / "probe.ckpt").is_file()
    trees = {"fit" if has_probe else "test": "tensorboard", "other_probes": "other_probes"}
    for stage in keys.keys() & STAGES.keys():
        inside = (folder / trees[stage]).rglob("*") if stage in trees else ()
        for path in filter(Path.is_file, [*map(folder.joinpath, STAGES[stage].files), *inside]):
            name = path.relative_to(folder).as_posix()
            record.stages[stage] = keys[stage]
            record.files[name] = {"stage": stage, "digest": content_digest(name, path)}
    if has_probe:
        # It stored no splits. The split stage recovers them under this key.
        record.stages["splits"] = rows
    return record


def check_inside(folder: Path, names: Iterable[str]) -> None:
    """A run folder may come from a stranger, and must not name other files for removal."""
    for path in map(Path, names):
        if path.is_absolute() or ".." in path.parts:
            raise HalluscopeError(
                f"{folder} lists files outside itself as its own, so it is not used."
            )
        refuse_links(folder / parent for parent in path.parents[:-1])


def refuse_links(folders: Iterable[Path]) -> None:
    for link in filter(Path.is_symlink, folders):
        raise HalluscopeError(
            f"{link} is a symbolic link, through which a run could delete files elsewhere. "
            "Remove it, or give another --out."
        )


def is_run_folder(folder: Path) -> bool:
    return (folder / RECORD).exists() or (folder / SWAP_PLAN).exists()


def read_metrics(folder: Path) -> dict[str, Any]:
    if not (path := published(folder / "metrics.json")):
        raise HalluscopeError(f"{folder} has no metrics.json. Finish it with `halluscope run`.")
    return json.loads(path.read_bytes())


def short_names(folders: Sequence[Path]) -> list[str]:
    """The folders' own names, unless two are alike."""
    names = [folder.resolve().name for folder in folders]
    return names if len(set(names)) == len(names) else list(map(str, folders))
