"""The HDF5 feature store, and the shards from which it is joined.

HDF5 does not survive a kill in mid-write, so a file is never changed: it is written under a draft
name and renamed into place. A row is known by a key that digests all that its vectors depend on.
"""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import h5py
import numpy as np

from halluscope.calls import flag
from halluscope.data.files.hdf5 import open_hdf5
from halluscope.errors import HalluscopeError
from halluscope.features.hdf5 import new_hdf5
from halluscope.features.names import unit_of
from halluscope.storage import check_format_version

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2
BLOCK_ROWS = 1024
RAGGED = ("token", "sentence")

# [rows, width], or for a ragged column a list of [tokens, width] or [sentences, width].
Columns = Mapping[str, np.ndarray | list[np.ndarray]]


class FeatureStore:
    """One store or shard, read on demand."""

    def __init__(self, path: Path):
        self.path = path
        with open_hdf5(path) as file:
            check_format_version(path, int(file.attrs["format_version"]), FORMAT_VERSION)
            self.provenance: dict[str, Any] | None = json.loads(file.attrs["provenance"])
            self.ids: list[str] = file["ids"].asstr()[:].tolist()
            self.keys: list[str] = file["keys"].asstr()[:].tolist()
            ragged = {unit: dict(file.get(f"{unit}s", {})) for unit in RAGGED}
            columns = dict(file["features"]) | ragged["token"] | ragged["sentence"]
            self.widths = {name: column.shape[1] for name, column in columns.items()}
            self.units = {name: unit for unit in RAGGED for name in ragged[unit]}
            """For each ragged column, what it has a vector for."""
            self.counts = {unit: file[f"{unit}_counts"][:] for unit in RAGGED if ragged[unit]}
        self._starts = {unit: np.cumsum(counts) - counts for unit, counts in self.counts.items()}

    def read(self, columns: Sequence[str], rows: np.ndarray) -> dict[str, np.ndarray]:
        """Return [rows, width] in float32 for each column, in the order of `rows`."""
        with open_hdf5(self.path) as file:
            return {column: read_rows(file["features"][column], rows) for column in columns}

    def read_ragged(self, columns: Sequence[str], rows: np.ndarray) -> dict[str, list[np.ndarray]]:
        """Return as `read`, for ragged columns: each row's [tokens or sentences, width]."""
        with open_hdf5(self.path) as file:
            datasets = {name: file[f"{self.units[name]}s/{name}"] for name in columns}
            # One read of a whole column is far faster than one for each row.
            if len(rows) == len(self.ids):
                datasets = {name: data[:] for name, data in datasets.items()}
            return {
                name: [data[self.place_of(name, row)] for row in rows]
                for name, data in datasets.items()
            }

    def place_of(self, column: str, row: int) -> slice:
        start = self._starts[unit := self.units[column]][row]
        return slice(start, start + self.counts[unit][row])


class MemoryStore(FeatureStore):
    """Arrays that are read as a store is, and have no file."""

    def __init__(self, ids: Sequence[str], columns: Columns, provenance: dict[str, Any] | None):
        self.provenance = provenance
        self.ids = self.keys = list(ids)
        self.widths = {name: values[0].shape[-1] for name, values in columns.items()}
        self.units = {name: _unit(name) for name, v in columns.items() if isinstance(v, list)}
        self._columns = columns

    def read(self, columns: Sequence[str], rows: np.ndarray) -> dict[str, np.ndarray]:
        return {name: np.asarray(self._columns[name])[rows] for name in columns}

    def read_ragged(self, columns: Sequence[str], rows: np.ndarray) -> dict[str, list[np.ndarray]]:
        return {name: [self._columns[name][row] for row in rows] for name in columns}


def check_finite(ids: Sequence[str], columns: Columns) -> None:
    for name, values in columns.items():
        if broken := [place for place, row in enumerate(values) if not np.isfinite(row).all()]:
            raise HalluscopeError(
                f"The feature {name} of row {ids[broken[0]]!r} holds NaN or infinity. If a model "
                f"made it in float16, use {flag('llm.dtype', 'bfloat16')} or float32.",
                setting="llm.dtype",
            )


def open_store(path: Path) -> FeatureStore | None:
    """Open a store. None if it is damaged."""
    try:
        return FeatureStore(path)
    except (OSError, KeyError) as error:
        # HDF5 gives an error number where the system failed, and not the file.
        if getattr(error, "errno", None):
            raise
        return None


def read_rows(dataset: h5py.Dataset | np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `dataset[rows]` for rows in any order, where h5py takes only increasing ones."""
    ordered, places = np.unique(rows, return_inverse=True)
    return dataset[_as_slice(ordered)][places]


class StoreBuilder:
    """Brings the store at `path` to the wanted rows and columns, computing nothing twice.

    Rows are also taken from the `others`, which are only ever read.
    """

    def __init__(
        self,
        path: Path,
        shards: Path,
        provenance: Mapping[str, Any] | None,
        others: Sequence[Path] = (),
    ):
        self.path = path
        self.shards = shards
        self.provenance = provenance
        self.others = others

    def add(self, ids: Sequence[str], keys: Sequence[str], columns: Columns) -> None:
        """Keep finished rows in a shard of their own."""
        check_finite(ids, columns)
        with self._writing(self._new_shard(), ids, keys) as file:
            for name, values in columns.items():
                if isinstance(values, list):
                    _write_counts(file, unit := _unit(name), list(map(len, values)))
                    file.create_dataset(f"{unit}s/{name}", data=np.vstack(values), dtype="float32")
                else:
                    file.create_dataset(f"features/{name}", data=values, dtype="float32")

    def lacking(self, keys: Sequence[str], columns: Sequence[str]) -> dict[str, set[str]]:
        """Return for each column that is incomplete, the keys that it lacks."""
        lacking = {column: set(keys) for column in columns}
        for source in self._sources():
            for column in lacking.keys() & source.widths.keys():
                lacking[column].difference_update(source.keys)
        return {column: absent for column, absent in lacking.items() if absent}

    def join(self, ids: Sequence[str], keys: Sequence[str]) -> FeatureStore:
        """Write the store: these rows in this order, with every column that all of them have.

        Files that hold anything else stay among the shards, for settings that want it again.
        """
        sources = self._sources()
        known = list(dict.fromkeys(column for source in sources for column in source.widths))
        lacking = self.lacking(keys, known)
        columns = [column for column in known if column not in lacking]
        current = next((source for source in sources if source.path == self.path), None)
        wanted = set(keys)

        def is_absorbed(source: FeatureStore) -> bool:
            return wanted.issuperset(source.keys) and set(columns).issuperset(source.widths)

        if not (
            current
            and (current.ids, current.keys) == (list(ids), list(keys))
            and (current.widths.keys(), current.provenance) == (set(columns), self.provenance)
        ):
            with self._writing(self.path, ids, keys) as file:
                _copy(sources, keys, columns, file)
                if current and not is_absorbed(current):
                    self.path.rename(self._new_shard())
        for source in sources:
            if source.path.parent == self.shards and is_absorbed(source):
                source.path.unlink()
        return FeatureStore(self.path)

    def _new_shard(self) -> Path:
        self.shards.mkdir(parents=True, exist_ok=True)
        return self.shards / f"{uuid4().hex}.h5"

    def _sources(self) -> list[FeatureStore]:
        sources = []
        ours = [*filter(Path.exists, [self.path]), *sorted(self.shards.glob("*.h5"))]
        for path in (*ours, *self.others):
            if source := open_store(path):
                sources.append(source)
            else:
                logger.warning("%s is damaged, so its rows are made again.", path)
                if path not in self.others:
                    path.rename(path.with_suffix(".damaged"))
        return sources

    @contextmanager
    def _writing(self, path: Path, ids: Sequence[str], keys: Sequence[str]) -> Iterator[h5py.File]:
        with new_hdf5(path) as file:
            file.attrs["format_version"] = FORMAT_VERSION
            file.attrs["provenance"] = json.dumps(self.provenance)
            file.create_dataset("ids", data=list(ids), dtype=h5py.string_dtype())
            file.create_dataset("keys", data=list(keys), dtype=h5py.string_dtype())
            file.create_group("features")
            yield file


def _copy(
    sources: Sequence[FeatureStore], keys: Sequence[str], columns: Sequence[str], target: h5py.File
) -> None:
    places = defaultdict(list)
    for place, key in enumerate(keys):
        places[key].append(place)
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for source in sources:
        for unit in {source.units[column] for column in columns if column in source.units}:
            counts[unit].update(zip(source.keys, source.counts[unit], strict=True))
    starts = {}
    for unit, by_key in counts.items():
        _write_counts(target, unit, [by_key[key] for key in keys])
        starts[unit] = np.cumsum([0, *map(by_key.__getitem__, keys)])
    unfilled = {column: np.ones(len(keys), dtype=bool) for column in columns}
    for source in sources:
        pairs = sorted((place, row) for row, key in enumerate(source.keys) for place in places[key])
        # A shard can hold one key twice, for two rows with the same text.
        row_of = dict(pairs)
        offered = np.array([list(row_of), list(row_of.values())], dtype=int)  # [2, rows]
        with open_hdf5(source.path) as file:
            for column in (column for column in columns if column in source.widths and row_of):
                unit = source.units.get(column, "feature")
                name, bounds = f"{unit}s/{column}", starts.get(unit)
                shape = (len(keys) if bounds is None else bounds[-1], source.widths[column])
                dataset, given = target.require_dataset(name, shape, dtype="float32"), file[name]
                to, origin = offered[:, unfilled[column][offered[0]]]
                unfilled[column][to] = False
                if bounds is None:
                    for start in range(0, len(to), BLOCK_ROWS):
                        block = slice(start, start + BLOCK_ROWS)
                        dataset[_as_slice(to[block])] = read_rows(given, origin[block])
                else:
                    for place, row in zip(to, origin, strict=True):
                        values = given[source.place_of(column, row)]
                        dataset[bounds[place] : bounds[place + 1]] = values


def _unit(ragged_column: str) -> str:
    return "sentence" if unit_of(ragged_column) == "sentence" else "token"


def _write_counts(file: h5py.File, unit: str, counts: Sequence[int]) -> None:
    """Store each row's number of tokens or sentences, which all such columns of a file share."""
    file.require_dataset(f"{unit}_counts", (len(counts),), dtype="int64")[:] = counts


def _as_slice(increasing: np.ndarray) -> slice | np.ndarray:
    """Turn consecutive rows into a slice. HDF5 moves a slice far faster than a list of rows."""
    if len(increasing) and increasing[-1] - increasing[0] + 1 == len(increasing):
        return slice(increasing[0], increasing[-1] + 1)
    return increasing


class MemoryBuilder:
    """Does what a `StoreBuilder` does, in memory. A row's key is its id."""

    def __init__(self) -> None:
        self.provenance: dict[str, Any] | None = None
        self._columns: dict[str, dict[str, np.ndarray]] = defaultdict(dict)

    def add(self, ids: Sequence[str], keys: Sequence[str], columns: Columns) -> None:
        check_finite(ids, columns)
        for name, values in columns.items():
            self._columns[name].update(zip(ids, values, strict=True))

    def lacking(self, keys: Sequence[str], columns: Sequence[str]) -> dict[str, set[str]]:
        lacking = {name: set(keys) - self._columns[name].keys() for name in columns}
        return {name: absent for name, absent in lacking.items() if absent}

    def join(self, ids: Sequence[str], keys: Sequence[str]) -> FeatureStore:
        columns: dict[str, Any] = {}
        for name in list(self._columns):
            rows = list(map(self._columns.pop(name).__getitem__, ids))
            columns[name] = np.stack(rows) if rows[0].ndim == 1 else rows
        return MemoryStore(ids, columns, self.provenance)
