"""The next state of a run folder, built aside until it is published."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path

from halluscope.calls import flag
from halluscope.errors import HalluscopeError
from halluscope.migrations.run_folder import earlier_cache
from halluscope.pipeline.folder.record import PRODUCTS, STAGES, WORK, content_digest, read_record
from halluscope.pipeline.folder.swap import DRAFT, EARLIER, earlier_results, foreign_file, swap
from halluscope.storage import CONFIG, RECORD, write_text

logger = logging.getLogger(__name__)

# Under the same settings these can come out differently, which voids all that was made from them.
DECISIVE = ("labels", "splits", "layers", "fit", "steer", "test")


class Staging:
    """It starts as the folder is. Make one only while the folder is `locked`."""

    def __init__(self, folder: Path):
        self.folder, self.work = folder, folder / WORK
        self.stored = read_record(folder)
        self.record = deepcopy(self.stored)
        self.keys: Mapping[str, Sequence[str]] = {}
        """For each stage, its key under the command's settings, then any from older versions."""
        self.is_trial = False
        # Where no finished work is at stake, each stage is published as soon as it is made.
        self._is_eager = not (self.stored.finished or "fit" in self.stored.stages)
        self._new: dict[str, Path] = {}
        self._spared: list[str] = []
        self._displaces = False
        if self.stored.config is None:
            self._refuse_foreign(PRODUCTS)

    def __truediv__(self, name: str) -> Path:
        """Return where the draft's file of this name is now."""
        return self._new.get(name, self.folder / name)

    def holds(self, name: str) -> bool:
        return name in self.record.files and (self / name).is_file()

    def is_intact(self, name: str) -> bool:
        is_new = name in self._new
        return self.holds(name) and (is_new or not self.record.is_edited(self.folder, name))

    def matches(self, stage: str) -> bool:
        """Whether the stage was made with the command's settings."""
        return self.record.stages.get(stage) in self.keys[stage]

    def has(self, stage: str) -> bool:
        """Whether the stage is finished under the command's settings, with no file deleted."""
        recorded = [name for name in STAGES[stage].files if name in self.record.files]
        return self.matches(stage) and all(map(self.holds, [STAGES[stage].files[0], *recorded]))

    def versions(self, name: str) -> list[Path]:
        """Return the folder's own file of this name, and those of its earlier results."""
        records = {self.folder: self.stored} | {
            self.folder / EARLIER / str(number): record
            for number, record in reversed(earlier_results(self.folder).items())
        }
        paths = (folder / name for folder, record in records.items() if name in record.files)
        return list(filter(Path.is_file, paths))

    def cached_elsewhere(self, name: str) -> tuple[list[Path], list[Path]]:
        """Return the files outside our cache with a stage's rows: to search first, and last."""
        suffix = ".h5" if name == "features" else ".jsonl"
        earlier = earlier_cache(self.folder, name, suffix) if self.stored.config is not None else []
        results = self.versions(name + suffix) if name in ("answers", "features") else []
        # An edited file is trusted only for the rows that are nowhere else.
        return results[:1] if results and self.is_intact(name + suffix) else [], results + earlier

    def may_write(self, path: Path) -> bool:
        """Whether a run in this folder could ever replace or remove `path`."""
        name = self._name_of(path)
        is_work = name is not None and Path(name).is_relative_to(WORK)
        return is_work or name in (RECORD, *PRODUCTS, *self.stored.files)

    def protect(self, inputs: Iterable[Path]) -> None:
        for path in inputs:
            if os.path.lexists(path) and self.may_write(path):
                raise HalluscopeError(
                    f"{path} is an input, and a run in {self.folder} would overwrite it. Copy it "
                    f"elsewhere, or give another {flag('out')}.",
                    setting="out",
                )

    def spare(self, path: Path) -> None:
        """Leave this file in place, even if its stage is dropped."""
        self._spared += filter(None, [self._name_of(path)])

    def adopt(self, config: str) -> None:
        """Take the command's settings, and drop what was made with others."""
        for stage in STAGES:
            if stage in self.record.stages and not self.matches(stage):
                self.drop(stage)
        if config != self.record.config or not (self.folder / CONFIG).is_file():
            self.record.config, self._new[CONFIG] = config, self.folder / DRAFT / CONFIG
            write_text(self._new[CONFIG], config)

    def drop(self, stage: str) -> None:
        """Leave out a stage, and all that was made from it."""
        self.record.stages.pop(stage, None)
        for name, file in list(self.record.files.items()):
            if file["stage"] == stage:
                del self.record.files[name]
                is_new = self._new.pop(name, None) is not None
                self._displaces |= stage not in ("examples", "start") and not is_new
        for later in (name for name, other in STAGES.items() if other.needs == stage):
            self.drop(later)

    @contextmanager
    def making(self, stage: str) -> Iterator[Path]:
        """Yield a folder whose files become the stage's if the block ends without an error."""
        self._refuse_foreign(STAGES[stage].files[:1])
        (place := self.folder / DRAFT / stage).mkdir(parents=True, exist_ok=True)
        yield place
        made = filter(Path.is_file, sorted(place.rglob("*")))
        self.add(stage, {path.relative_to(place).as_posix(): path for path in made})

    def add(self, stage: str, files: Mapping[str, Path]) -> None:
        """Add files to a stage.

        A file keeps the stage that first made it, as a probe does when it gains its scores.
        """
        digests = {name: content_digest(name, path) for name, path in files.items()}
        differing = {
            name
            for name, file in self.record.files.items()
            if file["stage"] == stage and digests.get(name, file["digest"]) != file["digest"]
        }
        if stage in DECISIVE and STAGES[stage].files[0] in differing:
            self.drop(stage)
        self._displaces |= stage == "other_probes" and bool(differing)
        self.record.stages.setdefault(stage, self.keys[stage][0])
        for name, path in files.items():
            self.record.files.setdefault(name, {"stage": stage})["digest"] = digests[name]
            self._new[name] = path
        if self._is_eager:
            self._swap()

    def publish(self) -> None:
        """End the command, by making the draft the folder's result."""
        if self.is_trial:
            logger.info("That was a trial, so the result in %s is as it was.", self.folder)
        self.record.finished = True
        self._swap()

    def _swap(self) -> None:
        if self.is_trial or not (self._new or self.record != self.stored):
            return
        swap(self.folder, self.stored, self.record, self._new, self._displaces, self._spared)
        self.stored, self._new, self._displaces = deepcopy(self.record), {}, False

    def _refuse_foreign(self, names: Iterable[str]) -> None:
        for name in names:
            if not self.stored.owns(name) and os.path.lexists(self.folder / name):
                raise foreign_file(self.folder / name)

    def _name_of(self, path: Path) -> str | None:
        """Return a path's name within the folder.

        Links are followed, and folders are compared as the file system compares them.
        """
        real = path.resolve()
        for parent in real.parents:
            if parent.exists() and parent.samefile(self.folder):
                return real.relative_to(parent).as_posix()
        return None
