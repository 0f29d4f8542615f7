"""Labelled and divided rows, their features, and batches of those."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from halluscope.calls import flag
from halluscope.data.general import HARMLESS
from halluscope.data.record import SPLITS, Example, Split
from halluscope.engine.taps import WHOLE
from halluscope.errors import HalluscopeError
from halluscope.features.names import (
    SENTENCE_OFFSETS,
    Poolings,
    at_percent,
    columns_of,
    input_columns,
    is_per_token,
    stored_columns,
)
from halluscope.features.provenance import Provenance
from halluscope.features.store import BLOCK_ROWS, FeatureStore, MemoryStore
from halluscope.features.tokens import NO_LABEL, TokenTable
from halluscope.labels.labeller import OUTCOMES, Label
from halluscope.probes.data.sentences import sentence_batch, sentence_labels

TARGETS = {"correct": 0, "hallucinated": 1}
# The rows in a batch outside training. Per-token features have a hundred vectors a row.
POOLED_ROWS, TOKEN_ROWS = BLOCK_ROWS // 4, 16


@dataclass(frozen=True)
class Dataset:
    """Answered rows with their labels, groups and splits. A sequence has an entry for each row."""

    rows: Sequence[Example]
    labels: Sequence[Label]
    groups: np.ndarray
    splits: np.ndarray
    targets: np.ndarray
    """1 is hallucinated and 0 correct. NO_LABEL is neither, or was dropped for balance."""
    seen: np.ndarray
    """The rows that the starting probe was fitted on, where that rules them out."""
    given: Sequence[Example] = ()
    """The rows as they came, before they were answered and labelled."""
    labeller: str | None = None
    has_current_labels: bool = True
    """False if the labeller's rules have changed since it gave the labels."""

    @classmethod
    def of(
        cls, rows: Sequence[Example], labels: Sequence[Label], lines: Sequence[Mapping[str, Any]]
    ) -> "Dataset":
        """Make it from each row's line of splits.jsonl."""
        groups = np.array([line["group"] for line in lines], dtype=object)
        splits = np.array([line["split"] for line in lines])
        targets = [
            NO_LABEL if line["hallucinated"] is None else line["hallucinated"] for line in lines
        ]
        return cls(rows, labels, groups, splits, np.array(targets), np.zeros(len(rows), bool), rows)

    def among(self, *splits: str) -> np.ndarray:
        """Return the rows of these splits that the starting probe has not seen."""
        return np.flatnonzero(np.isin(self.splits, splits) & ~self.seen)

    def examples(self, wanted: np.ndarray) -> list[Example]:
        """Return the rows at these indices, or under this mask."""
        return [self.rows[row] for row in np.arange(len(self.rows))[wanted].tolist()]

    def labelled(self, *splits: str) -> np.ndarray:
        rows = self.among(*splits)
        return rows[self.targets[rows] != NO_LABEL]

    @property
    def counts(self) -> dict[str, int]:
        outcomes = Counter(label.outcome for label in self.labels)
        usable = outcomes["correct"] + outcomes["hallucinated"]
        return {
            "total": len(self.rows),
            **{outcome: outcomes[outcome] for outcome in OUTCOMES},
            "dropped_for_balance": usable - int((self.targets != NO_LABEL).sum()),
        }

    @property
    def split_sizes(self) -> dict[str, int]:
        used = self.splits[self.targets != NO_LABEL]
        return {split: int((used == split).sum()) for split in SPLITS}

    @property
    def classes(self) -> list[int | None]:
        return [None if target == NO_LABEL else int(target) for target in self.targets]


class FeatureBatch(TypedDict):
    columns: dict[str, Tensor]  # [batch, width] each
    labels: Tensor
    whole: Tensor
    """False where the columns hold only the start of the answer."""
    harmless: Tensor
    share: float
    """What this rank's mean loss counts for, so that the ranks' mean is the whole batch's."""


@dataclass(frozen=True)
class FeatureTable:
    """A store with what training needs beside it. Arrays have an entry for each of its rows."""

    store: FeatureStore
    features: Sequence[str]
    prefixes: Sequence[int]
    labels: np.ndarray
    """1 is hallucinated and 0 correct. Rows with NO_LABEL are only predicted."""
    splits: np.ndarray
    reserved: bool = False
    """The calibration split is kept for a promise, which needs rows that shaped no risk."""
    tokens: TokenTable | None = None
    """With per-token features."""
    sentences: Sequence[np.ndarray] | None = None
    """With per-sentence features, each row's `sentence_labels`."""
    harmless: np.ndarray | None = None
    """The rows whose answers claim no fact."""
    dataset: Dataset | None = None
    """The rows, unless this is a fold with other splits than theirs."""
    poolings: Poolings = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        store: FeatureStore,
        features: Sequence[str],
        prefixes: Sequence[int] = (),
        **options: Any,
    ) -> "FeatureTable":
        table = cls(store, features, prefixes, dataset.targets, dataset.splits, **options)
        table = replace(table, dataset=dataset)
        if SENTENCE_OFFSETS in store.units.keys() & stored_columns(features):
            table = replace(table, sentences=sentence_labels(store, dataset.rows, dataset.labels))
        if not any(map(is_per_token, features)):
            return replace(table, harmless=np.array([r.category == HARMLESS for r in dataset.rows]))
        # A token's risk is known as soon as it is written, so there are no prefixes to train on.
        return replace(table, prefixes=(), tokens=TokenTable.of(store, dataset.rows, table.labels))

    @property
    def provenance(self) -> Provenance | None:
        """None for features that were computed elsewhere."""
        return Provenance.from_dict(stored) if (stored := self.store.provenance) else None

    @property
    def scaling_rows(self) -> np.ndarray:
        """The rows on which logits are turned into probabilities."""
        rows = self.rows("calibration")
        return rows if len(rows) and not self.reserved else self.rows("val")

    def rows(self, split: Split) -> np.ndarray:
        return np.flatnonzero((self.splits == split) & (self.labels != NO_LABEL))

    @property
    def widths(self) -> dict[str, int]:
        widths = self.store.widths
        return {name: sum(widths[column] for column in columns_of(name)) for name in self.features}

    def in_memory(self, megabytes: int) -> "FeatureTable":
        """Return a table of per-sentence features that holds them, if they are no larger."""
        store, names = self.store, stored_columns(self.features, self.prefixes)
        size = sum(map(len, self.sentences or ())) * sum(store.widths[name] for name in names) * 4
        if isinstance(store, MemoryStore) or size > megabytes * 2**20:
            return self
        columns = store.read_ragged(names, np.arange(len(self.labels)))
        return replace(self, store=MemoryStore(store.ids, columns, store.provenance))

    def samples(self, rows: np.ndarray, percents: Sequence[int] = (WHOLE,)) -> "Samples":
        """Return these rows in order, once for each percentage of the answer."""
        return Samples(self, np.tile(rows, len(percents)), np.repeat(percents, len(rows)))

    def loader(self, rows: np.ndarray, percents: Sequence[int] = (WHOLE,)) -> DataLoader:
        return self.samples(rows, percents).loader(TOKEN_ROWS if self.tokens else POOLED_ROWS)

    def test_rows(self) -> np.ndarray:
        """Return the labelled test rows, or refuse a split that has none."""
        if not len(rows := self.rows("test")):
            raise HalluscopeError(
                "No row in the test split is labelled correct or hallucinated. Raise "
                f"{flag('split.test')}, or see labels.jsonl for the reasons.",
                setting="split.test",
            )
        return rows


@dataclass
class Samples(torch.utils.data.Dataset):
    """Rows of a table, each with a percentage of its answer. A batch is read in one piece."""

    table: FeatureTable
    rows: np.ndarray
    percents: np.ndarray
    held: dict[str, Tensor] = field(default_factory=dict)
    """Whole columns on the device, if they fit."""
    rank: int = 0
    ranks: int = 1

    def __len__(self) -> int:
        return len(self.rows)

    def loader(self, batch_size: int, **options: Any) -> DataLoader:
        return DataLoader(self, batch_size=batch_size, collate_fn=_already_a_batch, **options)

    def __getitems__(self, samples: list[int]) -> FeatureBatch:
        """Read this rank's part of a batch. Rows come grouped by percentage."""
        # Batch norm needs two rows, so every rank takes the whole of a very small batch.
        ranks = self.ranks if len(samples) >= 2 * self.ranks else 1
        ours = samples[self.rank % ranks :: ranks]
        rows, percents = self.rows[ours], self.percents[ours]
        columns = input_columns(self.table.features)
        groups = {
            percent: rows[percents == percent] for percent in dict.fromkeys(percents.tolist())
        }
        rows = np.concatenate(list(groups.values()))
        if tokens := self.table.tokens:
            values = tokens.batch(self.table.store, columns, rows)
        elif sentences := self.table.sentences:
            ragged: dict[str, list[np.ndarray]] = {column: [] for column in columns}
            for percent, chosen in groups.items():
                names = [at_percent(column, percent) for column in columns]
                read = self.table.store.read_ragged(names, chosen)
                for column, name in zip(columns, names, strict=True):
                    ragged[column] += read[name]
            values = sentence_batch(ragged, [sentences[row] for row in rows])
        else:
            parts = [self._read(columns, chosen, percent) for percent, chosen in groups.items()]
            values = {
                column: torch.cat(pieces) if len(pieces) > 1 else pieces[0]
                for column, *pieces in zip(columns, *parts, strict=True)
            }
        harmless = self.table.harmless
        return {
            "columns": values,
            "harmless": torch.from_numpy(
                np.zeros(len(rows), bool) if harmless is None else harmless[rows]
            ),
            "labels": torch.from_numpy(self.table.labels[rows]),
            "whole": torch.from_numpy(
                np.repeat(list(groups), list(map(len, groups.values()))) == WHOLE
            ),
            "share": len(ours) * ranks / len(samples),
        }

    def _read(self, columns: list[str], rows: np.ndarray, percent: int) -> list[Tensor]:
        names = [at_percent(column, percent) for column in columns]
        if self.held:
            chosen = torch.from_numpy(rows).to(self.held[names[0]].device)
            return [self.held[name].index_select(0, chosen) for name in names]
        return list(map(torch.from_numpy, self.table.store.read(names, rows).values()))


def joined_batches(loader: Iterable[FeatureBatch]) -> FeatureBatch:
    """Join all of a loader's batches of pooled features into one."""
    batches: list[Any] = list(loader)
    columns = {n: torch.cat([b["columns"][n] for b in batches]) for n in batches[0]["columns"]}
    rest = {n: torch.cat([b[n] for b in batches]) for n in ("labels", "whole", "harmless")}
    return batches[0] | rest | {"columns": columns}


def _already_a_batch(batch: Any) -> FeatureBatch:
    return batch
