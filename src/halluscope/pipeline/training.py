"""Training a run's own probe: on all ranks, with the user's callbacks, and resumably."""

import shutil
import time
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import TensorBoardLogger

from halluscope.features.names import unit_of
from halluscope.pipeline.callbacks import ExtractFeatures
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.context import Context
from halluscope.pipeline.progress import EpochProgress
from halluscope.pipeline.results.about import data_name
from halluscope.pipeline.run import Run
from halluscope.pipeline.stages.extract import store_keys
from halluscope.pipeline.stages.fit import PROBE, probe_folder, starting_probe, train
from halluscope.probes.data.table import Dataset, FeatureTable
from halluscope.probes.probe import Probe
from halluscope.storage import CONFIG, copy_file, file_digest, replacing, write_text

SNAPSHOT, LOGS = "snapshot.ckpt", "logs"
# Among a run's logs: what `--ckpt_path last` means, and `best` if a ModelCheckpoint has chosen one.
CHECKPOINTS = {"last": "checkpoints/last.ckpt", "best": "checkpoints/best.ckpt"}
SECONDS_BETWEEN_SNAPSHOTS = 30


def train_main(
    run: Run, dataset: Dataset, extraction: ExtractFeatures, again: bool, resume: Path | str | None
) -> tuple[Probe, Path]:
    """Return the probe and the folder of its logs. The cache has it, unless it is to be new."""
    files = [file_digest(path) for path in (run.start, resume) if isinstance(path, Path)]
    reserved = run.settings.risk_bound.tolerance is not None
    rows = (
        store_keys(run, dataset.rows),
        dataset.targets.tolist(),
        dataset.splits.tolist(),
        reserved,
    )
    spans = [[row.spans for row in dataset.rows]] * any(unit_of(f) != "row" for f in run.features)
    callbacks = run.config.values.trainer.callbacks
    folder = probe_folder(run, run.seed, run.features, run.prefixes, rows, callbacks, files, *spans)
    assert folder is not None
    if again or not (folder / PROBE).exists():
        if (folder / SNAPSHOT).exists():
            resume = folder / SNAPSHOT
        elif folder.exists():
            shutil.rmtree(folder)
        write_text(folder / CONFIG, run.config.text)
        # The other ranks cannot help to extract once they are in Lightning's loop.
        helpers = run.cache.ranks.size - 1
        table = helpers and replace(extraction.extracted(), dataset=None, poolings={})
        with run.cache.ranks.helping(
            [(_train_along, (folder, table, run.start, resume))] * helpers
        ):
            _train(run, folder, None, resume, extraction, EpochProgress())
    return run.load_probe(folder / PROBE), folder / LOGS


def writing_to(context: Context, folder: Path, tensorboard: bool = True) -> dict[str, Any]:
    """Return the settings of a trainer that writes in `folder`, unless the user chose a place."""
    sink, root = (context.training.trainer[name] for name in ("logger", "default_root_dir"))
    if sink in (None, True):
        sink = tensorboard and _RunLogger(
            folder, "tensorboard", version="", default_hp_metric=False
        )
    return {"logger": sink, "default_root_dir": root or folder}


def _train(
    context: Context, folder: Path, table: Any, resume: Path | str | None, *callbacks: Callback
) -> None:
    # Under SLURM, Lightning would load the checkpoint of an earlier requeue over the probe.
    for requeued in (folder / LOGS).glob("hpc_ckpt_*.ckpt"):
        requeued.unlink(missing_ok=True)
    probe, settings, training = starting_probe(context), context.settings, context.training
    model = "none" if settings.features.file else str(settings.llm.name)
    probe.logged_facts = {
        "model": model,
        "data": data_name(settings.examples),
        "seed": context.seed,
    }
    trainer = training.new_trainer(
        *callbacks, Snapshots(folder), **writing_to(context, folder / LOGS)
    )
    train(probe, trainer, training.data_module(table), context.seed, ckpt_path=resume)
    if trainer.is_global_zero:
        if (best := getattr(trainer.checkpoint_callback, "best_model_path", "")) and Path(
            best
        ).is_file():
            copy_file(Path(best), folder / LOGS / CHECKPOINTS["best"])
        probe.save(folder / PROBE)
        (folder / SNAPSHOT).unlink(missing_ok=True)


def _train_along(
    folder: Path, table: FeatureTable, start: Path | None, resume: Path | str | None
) -> None:
    """Do what the other ranks do while the first trains."""
    config = Config([f"--config={folder / CONFIG}", "--trust"])
    _train(config.context(start=start), folder, table, resume)


class Snapshots(Callback):
    """Saves training now and then, so that a killed `fit` goes on from there, and at its end.

    ModelCheckpoint's timer would save in mid-epoch, from where a run does not resume exactly.
    """

    def __init__(self, folder: Path):
        self._folder = folder

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._saved = time.monotonic()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        is_due = time.monotonic() - self._saved >= SECONDS_BETWEEN_SNAPSHOTS
        if trainer.strategy.broadcast(is_due and not trainer.should_stop):
            self._save(trainer, self._folder / SNAPSHOT)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._save(trainer, self._folder / LOGS / CHECKPOINTS["last"])

    def _save(self, trainer: Trainer, path: Path) -> None:
        # Every rank must take part in a save, though only the first writes.
        with replacing(path) if trainer.is_global_zero else nullcontext(path) as draft:
            trainer.save_checkpoint(draft, weights_only=False)
            if trainer.is_global_zero:
                # Lightning ignores the umask that keeps a run on private data private.
                shutil.copymode(self._folder / CONFIG, draft)
        self._saved = time.monotonic()


class _RunLogger(TensorBoardLogger):
    """Drops the epoch of a test, whose 0 would wipe the chart of the training's epochs."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if any(name.startswith("test_") for name in metrics):
            metrics = {name: value for name, value in metrics.items() if name != "epoch"}
        super().log_metrics(metrics, step)
