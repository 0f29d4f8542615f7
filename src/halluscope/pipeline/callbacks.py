"""The callbacks that tie a run's stages to Lightning's `fit`, `validate`, `test` and `predict`."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer

from halluscope.features.data import FeatureTable
from halluscope.pipeline.progress import progress
from halluscope.storage import replacing

SECONDS_BETWEEN_SNAPSHOTS = 30


class Extraction(Callback):
    """Runs the frozen model for whatever the store lacks, and gives the data module the store."""

    table: FeatureTable

    def __init__(self, extract: Callable[[], FeatureTable]):
        self._extract = extract

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self.table = self._extract()
        trainer.datamodule.use(self.table)  # type: ignore[attr-defined]


class Snapshots(Callback):
    """Saves long training now and then, so that a killed `fit` goes on from there."""

    def __init__(self, path: Path):
        self.path = path

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._last = time.monotonic()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        is_due = time.monotonic() - self._last >= SECONDS_BETWEEN_SNAPSHOTS
        # Every rank must take part in a save, though only the first writes.
        if trainer.strategy.broadcast(is_due and not trainer.should_stop):
            with (
                replacing(self.path) if trainer.is_global_zero else nullcontext(self.path) as draft
            ):
                trainer.save_checkpoint(draft, weights_only=False)
            self._last = time.monotonic()


class EpochProgress(Callback):
    """Lightning's own bars write to standard output, which is kept for data."""

    _bar: Any

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar = progress("Training", trainer.max_epochs, trainer.current_epoch, "epoch")

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if (auroc := trainer.callback_metrics.get("val_auroc")) is not None:
            self._bar.set_postfix(val_auroc=f"{auroc:.3f}", refresh=False)
        self._bar.update()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.close()
