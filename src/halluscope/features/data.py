"""The data module: batches of stored features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict

import numpy as np
import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, DistributedSampler, Sampler

from halluscope.data.record import Split
from halluscope.engine.taps import WHOLE
from halluscope.errors import HalluscopeError
from halluscope.features.names import at_percent, columns_of, stored_columns
from halluscope.features.store import BLOCK_ROWS, FeatureStore
from halluscope.features.tokens import TokenTable

NO_LABEL = -1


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
    harmless: np.ndarray | None = None
    """The rows whose answers claim no fact."""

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


class FeatureBatch(TypedDict):
    columns: dict[str, Tensor]  # [batch, width] each
    labels: Tensor
    whole: Tensor
    """False where the columns hold only the start of the answer."""
    harmless: Tensor
    share: float
    """What this rank's mean loss counts for, so that the ranks' mean is the whole batch's."""


class FeatureData(LightningDataModule):
    """Streams features from the store, so that memory does not grow with the file.

    Args:
        batch_size: Rows in a training step.
        memory_mb: Features up to this size are held on the device instead of streamed.
    """

    def __init__(self, batch_size: int = 128, memory_mb: int = 512):
        super().__init__()
        if batch_size < 2:
            raise HalluscopeError(f"--data.batch_size is {batch_size}. Give 2 or more.")
        self.batch_size = batch_size
        self.memory_mb = memory_mb
        self._table: FeatureTable | None = None
        self._held: dict[str, Tensor] | None = None

    @property
    def table(self) -> FeatureTable:
        if self._table is None:
            raise RuntimeError("The data module has no rows before its `setup` and the extraction.")
        return self._table

    def use(self, table: FeatureTable) -> "FeatureData":
        """Take the table late, because `setup` runs before the callback that fills the store."""
        self._table, self._held = table, None
        return self

    def train_dataloader(self) -> DataLoader:
        samples = self._samples(self.table.rows("train"), (WHOLE, *self.table.prefixes))
        # Batch norm cannot take a last batch of one row.
        lone_last = len(samples) % self.batch_size == 1
        if self.trainer:
            samples = replace(samples, rank=self.trainer.global_rank, ranks=self.trainer.world_size)
        # One order for all ranks, set by seed and epoch alone, so that a resumed run has it too.
        order: Sampler = DistributedSampler(samples, 1, 0, seed=self._shuffle_seed)
        return _loader(samples, self.batch_size, sampler=order, drop_last=lone_last)

    def val_dataloader(self) -> DataLoader:
        return self.loader(self.table.rows("val"))

    def test_dataloader(self) -> DataLoader:
        if not len(rows := self.table.rows("test")):
            raise HalluscopeError(
                "No row in the test split is labelled correct or hallucinated. Raise --split.test, "
                "or see labels.jsonl for the reasons."
            )
        return self.loader(rows)

    def predict_dataloader(self) -> DataLoader:
        return self.loader(np.arange(len(self.table.labels)))

    def loader(self, rows: np.ndarray, percents: Sequence[int] = (WHOLE,)) -> DataLoader:
        """These rows in order, once for each percentage of the answer."""
        size = self.batch_size if self.table.tokens else BLOCK_ROWS // 4
        return _loader(self._samples(rows, percents), size)

    @property
    def _shuffle_seed(self) -> int:
        # The sampler adds the epoch, which must not lead into the next seed's orders.
        return (torch.initial_seed() << 20) % 2**62

    def _samples(self, rows: np.ndarray, percents: Sequence[int]) -> "_Samples":
        table = self.table
        # Only training reads a row often enough to be worth holding it, and tokens are too many.
        is_training = self.trainer is not None and self.trainer.state.fn == "fit"
        if self._held is None and self.trainer and is_training and not table.tokens:
            columns, size = stored_columns(table.features, table.prefixes), len(table.labels)
            megabytes = size * sum(table.store.widths[column] for column in columns) * 4 / 2**20
            device = self.trainer.strategy.root_device
            self._held = {
                name: torch.from_numpy(table.store.read([name], np.arange(size))[name]).to(device)
                for name in (columns if megabytes <= self.memory_mb else ())
            }
        each_percent = np.repeat(percents, len(rows))
        return _Samples(table, self._held or {}, np.tile(rows, len(percents)), each_percent)


@dataclass
class _Samples(Dataset):
    table: FeatureTable
    held: dict[str, Tensor]
    rows: np.ndarray
    percents: np.ndarray
    rank: int = 0
    ranks: int = 1

    def __len__(self) -> int:
        return len(self.rows)

    def __getitems__(self, samples: list[int]) -> FeatureBatch:
        """This rank's part of a batch, in one read a column. Rows come grouped by percentage."""
        # Batch norm needs two rows, so every rank takes the whole of a very small batch.
        ranks = self.ranks if len(samples) >= 2 * self.ranks else 1
        own = samples[self.rank % ranks :: ranks]
        rows, percents = self.rows[own], self.percents[own]
        columns = stored_columns(self.table.features)
        groups = {
            percent: rows[percents == percent] for percent in dict.fromkeys(percents.tolist())
        }
        rows = np.concatenate(list(groups.values()))
        if tokens := self.table.tokens:
            found = tokens.batch(self.table.store, columns, rows)
        else:
            parts = [self._read(columns, chosen, percent) for percent, chosen in groups.items()]
            found = {
                column: torch.cat(pieces) if len(pieces) > 1 else pieces[0]
                for column, *pieces in zip(columns, *parts, strict=True)
            }
        harmless = self.table.harmless
        return {
            "columns": found,
            "harmless": torch.from_numpy(
                np.zeros(len(rows), bool) if harmless is None else harmless[rows]
            ),
            "labels": torch.from_numpy(self.table.labels[rows]),
            "whole": torch.from_numpy(
                np.repeat(list(groups), list(map(len, groups.values()))) == WHOLE
            ),
            "share": len(own) * ranks / len(samples),
        }

    def _read(self, columns: list[str], rows: np.ndarray, percent: int) -> list[Tensor]:
        names = [at_percent(column, percent) for column in columns]
        if self.held:
            chosen = torch.from_numpy(rows).to(self.held[names[0]].device)
            return [self.held[name].index_select(0, chosen) for name in names]
        return list(map(torch.from_numpy, self.table.store.read(names, rows).values()))


def _already_a_batch(batch: Any) -> FeatureBatch:
    return batch


def _loader(samples: _Samples, batch_size: int, **options: Any) -> DataLoader:
    return DataLoader(samples, batch_size=batch_size, collate_fn=_already_a_batch, **options)
