"""`Features`: rows with their features, in memory or in a store on disk."""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd
import torch
import yaml
from numpy.typing import ArrayLike

from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.features.names import (
    OFFSETS,
    SENTENCE_OFFSETS,
    Poolings,
    columns_of,
    resolved_in,
    stored_columns,
    unit_of,
)
from halluscope.features.provenance import Provenance
from halluscope.features.store import FeatureStore, MemoryStore, check_finite, open_store
from halluscope.labels.labeller import Label
from halluscope.models.quiet import quiet_call
from halluscope.probes.data.frames import Data, Rows, label_of, with_label
from halluscope.probes.data.splits import divided
from halluscope.probes.data.table import TARGETS, Dataset, FeatureTable
from halluscope.storage import CONFIG, STORE, digest, published, read_jsonl

# The start of the question that a row gets if it has none. The rest digests its features.
NO_QUESTION = "noquestion"


class Features(Mapping[str, Any]):
    """An array of [rows, width] in float32 for each feature's name. Made by `extract`.

    A name may be written as it was for `extract`, as in `features["answer_mean@3L/4"]`. A `token_`
    feature is a list with an array of [tokens, width] for each row. `features | {"mine": array}`
    adds a candidate of your own.

    Args:
        data: The rows, with `hallucinated` labels to fit on. Their `logprobs` and `entropies`, if
            they have any, give the baselines of confidence. They need no `question`.
        arrays: Features computed elsewhere: one array or several by name, in the order of the
            rows. Or other `Features` of the same rows, to give them new labels or splits. Or the
            path of a store, whose rows are matched by `id` and read as they are needed.
    """

    store: FeatureStore
    names: tuple[str, ...] = ()
    prefixes: tuple[int, ...] = ()
    poolings: Poolings = MappingProxyType({})
    _dataset: Dataset | None = None  # with a run's own labels and splits

    @quiet_call
    def __init__(self, data: Data, arrays: ArrayLike | Mapping[str, ArrayLike]):
        if isinstance(arrays, Features):
            vars(self).update(vars(arrays), _dataset=None)
            before = arrays._rows.examples
            self._rows = Rows.of(data, question_for=lambda row: before[row % len(before)].question)
            _check_same(self._rows.examples, before)
        elif isinstance(arrays, str | Path):
            self._use_store(store := _opened(Path(arrays)))
            rows = Rows.of(data, question_for=lambda row: NO_QUESTION + digest(store.keys[:9], row))
            self._rows = replace(rows, examples=_in_order_of(store, rows.examples), index=None)
            self._given = self._rows.examples
        else:
            named = arrays if isinstance(arrays, Mapping) else {"features": arrays}
            columns = {name: _as_matrix(name, values) for name, values in named.items()}
            self._rows = Rows.of(data, question_for=partial(_question_for, columns))
            self._given, self.store = self._rows.examples, MemoryStore([], {}, None)
            self._add(columns)

    @classmethod
    def of(
        cls, rows: Rows, store: FeatureStore, given: Sequence[Example], **attributes: Any
    ) -> "Features":
        """Wrap what the extraction stage gave. `given` has the rows as they came to it."""
        features = cls.__new__(cls)
        vars(features).update(_rows=rows, store=store, _given=given, **attributes)
        return features

    @classmethod
    def open(cls, path: Path) -> "Features":
        """Open a run folder with its labels and splits, or the store in one, without reading it."""
        folder = path if path.is_dir() else path.parent
        store = _opened(published(path / STORE) or path if path.is_dir() else path)

        def lines(*names: str) -> list[dict[str, Any]]:
            files = filter(None, (published(folder / name) for name in names))
            return list(read_jsonl(file)) if (file := next(files, None)) else []

        given, answers = (
            list(map(Example.from_row, lines("examples.jsonl"))),
            lines("answers.jsonl"),
        )
        labels = list(map(Label.from_row, lines("labels.jsonl")))
        if [row.id for row in given] != store.ids or len(labels) != len(given):
            raise HalluscopeError(
                f"{folder} has no labels for the rows of {store.path.name}. Give a run folder, or "
                "`Features(rows, path)` with labelled rows."
            )
        rows = list(map(with_label, map(Example.answered, given, answers), labels))
        features = cls.of(Rows(rows, None, {}), store, given)
        features._use_store(store)
        if (config := published(folder / CONFIG)) and (made := features.provenance):
            settings = yaml.safe_load(config.read_bytes())["features"]
            names = (resolved_in(store.widths, n, made.model.depth) for n in settings["candidates"])
            features.names = tuple(filter(features._has, names)) or features.names
            if store.widths.keys() >= set(stored_columns(features.names, settings["prefixes"])):
                features.prefixes = tuple(settings["prefixes"])
        if splits := lines("splits.jsonl", "predictions.jsonl"):
            features._dataset = Dataset.of(rows, labels, splits)
        return features

    @property
    def rows(self) -> pd.DataFrame:
        """A copy of the rows, in the order of the arrays."""
        frame = self._rows.to_pandas()
        has_none = frame["question"].str.startswith(NO_QUESTION).all()
        return frame.drop(columns="question") if has_none else frame

    @property
    def index(self) -> pd.Index | None:
        """The index of the DataFrame that the rows came from."""
        return self._rows.index

    @property
    def labels(self) -> np.ndarray:
        """For each row, 1 if it is hallucinated, 0 if it is correct, and NaN if it is neither."""
        outcomes = (label_of(row).outcome for row in self._rows.examples)
        return np.array([TARGETS.get(outcome, np.nan) for outcome in outcomes], dtype=float)

    @property
    def provenance(self) -> Provenance | None:
        """The model and prompt that made them. None if they were computed elsewhere."""
        return Provenance.from_dict(stored) if (stored := self.store.provenance) else None

    def table(self, stage: str, probe: Any = None) -> FeatureTable:
        """Divide the rows for one of Lightning's stages. A trained `probe` decides what is read."""
        if probe:
            self._check_readable(probe)
        rows, origin = self._rows.examples, probe and probe.origin
        dataset = self._dataset or divided(rows, list(map(label_of, rows)), stage, origin)
        dataset, names = (
            replace(dataset, given=self._given),
            probe.features if probe else self.names,
        )
        return FeatureTable.of(dataset, self.store, names, self.prefixes, poolings=self.poolings)

    def __getitem__(self, name: str) -> Any:
        resolved, every_row = str(name), np.arange(len(self.store.ids))
        if made := self.provenance:
            resolved = resolved_in(self.names, resolved, made.model.depth)
        if not self._has(resolved):
            raise KeyError(f"{name!r} is not among the features: {', '.join(self)}")
        if self.store.units.keys().isdisjoint(columns_of(resolved)):
            return np.hstack(list(self.store.read(columns_of(resolved), every_row).values()))
        columns = self.store.read_ragged(columns_of(resolved), every_row)
        return list(map(np.hstack, zip(*columns.values(), strict=True)))

    # A mapping's own comparison would ask whether whole arrays are true.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    @quiet_call
    def __or__(self, arrays: Mapping[str, ArrayLike]) -> "Features":
        joined = copy(self)
        joined._add({name: _as_matrix(name, values) for name, values in arrays.items()})
        return joined

    def __repr__(self) -> str:
        widths = (f"{name} ({self._width(name)})" for name in self)
        return f"Features of {len(self.store.ids):,} rows, with widths: {', '.join(widths)}"

    def _has(self, feature: str) -> bool:
        return self.store.widths.keys() >= set(columns_of(feature))

    def _width(self, feature: str) -> int:
        return sum(self.store.widths[column] for column in columns_of(feature))

    def _use_store(self, store: FeatureStore) -> None:
        """Make each of the store's columns of whole answers a candidate."""
        self.store = store
        self.names = tuple(
            name
            for name in store.widths
            if ":" not in name and name not in (OFFSETS, SENTENCE_OFFSETS)
        )

    def _add(self, columns: Mapping[str, np.ndarray]) -> None:
        ids, store = [row.id for row in self._rows.examples], self.store
        if any(unit_of(name) != "row" for name in self.names) or not columns:
            raise HalluscopeError(
                "Give at least one array, and none beside token_ or sentence_ features."
            )
        # In a model's features, POOLING@LAYERS would be read from the model when it runs.
        taken = r"[+:@]|^\s|\s$|^$" if store.provenance else r"[+:]|^\s|\s$|^$"
        for name, values in columns.items():
            is_usable = isinstance(name, str) and not re.search(taken, name)
            is_usable = is_usable and unit_of(name) == "row"
            if not is_usable or name in store.widths:
                raise HalluscopeError(
                    f"An array cannot be called {name!r}. Give it a new name of letters and digits."
                )
            if values.ndim != 2 or len(values) != len(ids) or not values.size:
                raise HalluscopeError(
                    f"{name} has the shape {list(values.shape)}. Give [{len(ids)}, width]: a "
                    "vector for each row of the data, in its order."
                )
        check_finite(ids, columns)
        before = store.read(list(store.widths), np.arange(len(ids)))
        self.store = MemoryStore(ids, {**before, **columns}, store.provenance)
        self.names = (*self.names, *columns)

    def _check_readable(self, probe: Any) -> None:
        if (trained_on := probe.origin.provenance) and (made := self.provenance):
            trained_on.check_reading(made)
        for name in probe.features:
            if not self._has(name):
                raise HalluscopeError(
                    f"The probe reads {name}, and these features are {', '.join(self)}. Extract "
                    "`probe.features`, or keep one head with `probe.select`."
                )
            probe.bank.check_width(name, self._width(name))


def as_features(given: object) -> Features:
    """Return the `features` argument of a public function as `Features`."""
    if isinstance(given, str | Path):
        return Features.open(Path(given).expanduser())
    if not isinstance(given, Features):
        raise HalluscopeError(
            f"`features` is a {type(given).__name__}. Give what `extract` gives, a run folder or, "
            "for arrays of your own, `Features(data, arrays)`."
        )
    return given


def _opened(path: Path) -> FeatureStore:
    if not (store := path.is_file() and open_store(path)):
        raise HalluscopeError(
            f"{path} is no store of features. Make one with `halluscope extract`."
        )
    return store


def _in_order_of(store: FeatureStore, rows: Sequence[Example]) -> list[Example]:
    by_id = {row.id: row for row in rows}
    if odd := by_id.keys() ^ set(store.ids):
        raise HalluscopeError(
            f"The rows and {store.path} have different ids, such as {min(odd)!r}. Give a row for "
            "each of the store's."
        )
    return [by_id[row_id] for row_id in store.ids]


def _as_matrix(name: str, array: ArrayLike) -> np.ndarray:
    try:
        plain = array.detach().float().cpu() if isinstance(array, torch.Tensor) else array
        values = np.asarray(plain, dtype=np.float32)
    except (TypeError, ValueError):
        raise HalluscopeError(f"{name} is not an array of numbers.") from None
    return values[:, None] if values.ndim == 1 else values


def _question_for(columns: Mapping[str, np.ndarray], row: int) -> str:
    """Name a row by its vectors, so that a probe knows it again in another data set."""
    vectors = [np.atleast_1d(values)[row : row + 1].tobytes() for values in columns.values()]
    # Very few numbers can be equal in rows that have nothing to do with each other.
    is_telling = sum(map(len, vectors)) >= 32
    return (
        NO_QUESTION
        + sha256(b"".join(vectors) + (b"" if is_telling else b"%d" % row)).hexdigest()[:20]
    )


def _check_same(rows: Sequence[Example], before: Sequence[Example]) -> None:
    ours, theirs = ([(row.id, row.question) for row in side] for side in (rows, before))
    if ours != theirs:
        raise HalluscopeError(
            "`data` has other rows than these features were made from, or another order. Start "
            "from `features.rows`, or call `extract` again."
        )
