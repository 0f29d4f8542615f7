"""The data module, which gives a probe its batches."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, DistributedSampler, Sampler

from halluscope.calls import flag
from halluscope.engine.taps import WHOLE
from halluscope.errors import HalluscopeError
from halluscope.features.names import input_columns
from halluscope.models.quiet import quiet_call
from halluscope.probes.data.features import Features, as_features
from halluscope.probes.data.table import POOLED_ROWS, FeatureTable, Samples

# The parser of recipes reads annotations, and a recipe can give only a path.
if TYPE_CHECKING:
    Source = Features | FeatureTable | str | Path
else:
    Source = str


class FeatureDataModule(LightningDataModule):
    """The `LightningDataModule` of a `Probe`. It streams a store, so memory does not grow with it.

    It divides the rows as `fit` does, and tests on those that `evaluate` would. A run folder keeps
    its own splits. For a module of your own, a batch has `labels` and, under `columns`, a tensor
    for each part of a feature.

    Args:
        features: What `extract` gave, a run folder, or the store in one. Leave it out if the
            trainer has an `ExtractFeatures`, as that of a run has.
        batch_size: Rows in a training step.
        memory_mb: Features up to this size are held on the device instead of streamed.
    """

    table: FeatureTable

    @quiet_call
    def __init__(self, features: Source | None = None, batch_size: int = 128, memory_mb: int = 512):
        super().__init__()
        if batch_size < 2:
            raise HalluscopeError(
                f"{flag('data.batch_size')} is {batch_size}. Give 2 or more.",
                setting="data.batch_size",
            )
        self.features, self.batch_size, self.memory_mb = features, batch_size, memory_mb
        self._held: dict[str, Tensor] = {}

    @quiet_call
    def setup(self, stage: str) -> None:
        """Open the features, and divide the rows for one of Lightning's stages."""
        self._held, module = {}, self.trainer and self.trainer.lightning_module
        if isinstance(self.features, FeatureTable):
            self.table = self.features
        elif self.features is not None:
            self.features = as_features(self.features)
            trained = module if getattr(module, "is_trained", False) else None
            self.table = self.features.table(stage, trained)
        # Lightning sets up callbacks after this, and the one that extracts then calls it again.
        elif not any(
            hasattr(callback, "features") for callback in getattr(self.trainer, "callbacks", ())
        ):
            raise HalluscopeError("Give FeatureDataModule `features`, or use an ExtractFeatures.")

    def train_dataloader(self) -> DataLoader:
        samples = self._held_samples(self.table.rows("train"), (WHOLE, *self.table.prefixes))
        if self.trainer:
            samples = replace(samples, rank=self.trainer.global_rank, ranks=self.trainer.world_size)
        # One order for all ranks, set by seed and epoch alone, so that a resumed run has it too.
        # The sampler adds the epoch to its seed, which must not lead into the next seed's orders.
        order: Sampler = DistributedSampler(
            samples, 1, 0, seed=(torch.initial_seed() << 20) % 2**62
        )
        # Batch norm cannot take a last batch of one row.
        has_lone_row = len(samples) % self.batch_size == 1
        return samples.loader(self.batch_size, sampler=order, drop_last=has_lone_row)

    def val_dataloader(self) -> DataLoader:
        size = self.batch_size if self.table.tokens else POOLED_ROWS
        return self._held_samples(self.table.rows("val"), (WHOLE,)).loader(size)

    def test_dataloader(self) -> DataLoader:
        return self.table.loader(self.table.test_rows())

    def predict_dataloader(self) -> DataLoader:
        return self.table.loader(np.arange(len(self.table.labels)))

    def _held_samples(self, rows: np.ndarray, percents: Sequence[int]) -> Samples:
        table, trainer = self.table, self.trainer
        # Only training reads a row often enough to be worth holding it, and tokens are too many.
        is_training = trainer and trainer.state.fn == "fit"
        if is_training and table.sentences:
            table = self.table = table.in_memory(self.memory_mb)
        elif trainer and is_training and not (self._held or table.tokens):
            columns, size = input_columns(table.features, table.prefixes), len(table.labels)
            megabytes = size * sum(table.store.widths[column] for column in columns) * 4 / 2**20
            for name in columns if megabytes <= self.memory_mb else ():
                values = table.store.read([name], np.arange(size))[name]
                self._held[name] = torch.from_numpy(values).to(trainer.strategy.root_device)
        return replace(table.samples(rows, percents), held=self._held)
