"""Results of single rows, kept so that no kill or change of settings has them computed twice.

These are JSON lines and not SQLite, because ranks on several machines write at once, and SQLite's
locks cannot be trusted on a network file system. Here each job appends to a new file of its own,
so no lock is needed, and a kill can tear only a last line.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from halluscope.data.record import Example
from halluscope.features.provenance import Provenance
from halluscope.features.store import MemoryBuilder, StoreBuilder
from halluscope.pipeline.llm import LanguageModel
from halluscope.pipeline.progress import model_progress
from halluscope.pipeline.ranks import Ranks
from halluscope.storage import STORE, json_line

Json = dict[str, Any]


class Pending(NamedTuple):
    """A row whose result is not in the cache."""

    key: str
    row: Example
    detail: Any = None


# Takes the model, pending rows and any further arguments, and yields lots of results by key.
CacheJob = Callable[..., Iterable[dict[str, Json]]]


@dataclass(frozen=True)
class Cache:
    """Without a folder it keeps nothing between calls, as the Python functions want."""

    folder: Path | None = None
    elsewhere: Callable[[str], tuple[Sequence[Path], Sequence[Path]]] = lambda _: ((), ())
    """For a kind of result, the files to search before the cache's own, and after them."""
    ranks: Ranks = field(default_factory=Ranks)
    _features: MemoryBuilder = field(default_factory=MemoryBuilder)

    def map(
        self,
        name: str,
        rows: Sequence[Example],
        keys: Callable[[], Iterable[str]],
        job: CacheJob,
        *arguments: Any,
        title: str,
        llm: LanguageModel | None = None,
        details: Iterable[Any] = repeat(None),
    ) -> Iterator[Json]:
        """Return each row's result. `job` computes those whose key is not stored under `name`.

        With `llm`, the ranks share the rows, so `job` must be a module's function. A result that
        has the key "failure" is given back but not stored.
        """
        wanted = list(keys() if self.folder else map(str, range(len(rows))))
        index = self.index(name)
        missing = index.missing(wanted)
        pending = {
            item.key: item for item in map(Pending, wanted, rows, details) if item.key in missing
        }
        unstored: dict[str, Json] = {}
        if pending:
            keeping = job, index.folder, unstored, *arguments
            self.spread(title, llm, len(set(wanted)), list(pending.values()), _keeping, *keeping)
        stored = index.read([key for key in wanted if key not in unstored])
        return (unstored[key] if key in unstored else next(stored) for key in wanted)

    def spread(
        self,
        title: str,
        llm: LanguageModel | None,
        total: int,
        pending: Sequence[Pending],
        job: Any,
        *arguments: Any,
    ) -> None:
        """Run a job that yields the size of each lot that it has stored, and show its progress."""
        is_shared = llm is not None and self.ranks.size > 1
        lots = (
            self.ranks.spread(job, llm, pending, *arguments)
            if is_shared
            else job(llm, pending, *arguments)
        )
        with model_progress(
            title, None if is_shared else llm, total, total - len(pending)
        ) as advance:
            for count in lots:
                advance(count)

    def index(self, name: str) -> "RowIndex":
        return RowIndex(self.folder and self.folder / name, *self.elsewhere(name))

    def store_builder(self, provenance: Provenance | None) -> StoreBuilder | MemoryBuilder:
        """Return a builder of the feature store.

        It builds in the cache, where a store outlasts a command that fails later.
        """
        made = provenance.to_dict() if provenance else None
        if self.folder is None:
            self._features.provenance = made
            return self._features
        others = self.elsewhere("features")[1]
        return StoreBuilder(self.folder / STORE, self.folder / "features", made, others)


def _keeping(
    llm: LanguageModel,
    pending: Sequence[Pending],
    job: CacheJob,
    folder: Path | None,
    unstored: Json,
    *arguments: Any,
) -> Iterator[int]:
    """Run one rank's share of a job, and append its results to a new shard."""
    shard = folder and folder / f"{uuid4().hex}.jsonl"
    for results in job(llm, pending, *arguments):
        unstored |= {key: r for key, r in results.items() if not shard or "failure" in r}
        if shard:
            append_rows(
                shard, (r | {"key": key} for key, r in results.items() if key not in unstored)
            )
        yield len(results)


def append_rows(shard: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    shard.parent.mkdir(parents=True, exist_ok=True)
    with shard.open("ab") as file:
        file.write("".join(map(json_line, rows)).encode())
        file.flush()
        os.fsync(file.fileno())


class RowIndex:
    """Finds lines by their `key`, a digest of all that they depend on. Only keys stay in memory.

    The `first` files are searched before the shards in `folder`, and the `last` after them.
    """

    def __init__(self, folder: Path | None, first: Sequence[Path] = (), last: Sequence[Path] = ()):
        self.folder, self._first, self._last = folder, first, last
        self._places: dict[str, tuple[Path, int]] = {}
        self._indexed: set[Path] = set()

    def missing(self, keys: Iterable[str]) -> set[str]:
        absent = {key for key in keys if key not in self._places}
        shards = sorted(self.folder.glob("*.jsonl")) if self.folder else ()
        for path in (*self._first, *shards, *self._last):
            if absent and path not in self._indexed:
                absent.difference_update(self._index(path))
        return absent

    def read(self, keys: Sequence[str]) -> Iterator[dict[str, Any]]:
        self.missing(keys)
        for path, places in groupby(map(self._places.__getitem__, keys), itemgetter(0)):
            with path.open("rb") as file:
                for _, offset in places:
                    file.seek(offset)
                    yield json.loads(file.readline())

    def _index(self, path: Path) -> list[str]:
        keys, offset = [], 0
        with path.open("rb") as file:
            for line in file:
                # A torn line is passed over, and so done again.
                with suppress(ValueError, LookupError, TypeError):
                    self._places.setdefault(key := json.loads(line)["key"], (path, offset))
                    keys.append(key)
                offset += len(line)
        self._indexed.add(path)
        return keys
