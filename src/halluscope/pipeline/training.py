"""Training a probe. It is kept by all that it depends on, so no run trains the same one twice."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightning import Callback, seed_everything

from halluscope.features.data import FeatureTable
from halluscope.pipeline.callbacks import EpochProgress, Snapshots
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.results.about import data_name
from halluscope.pipeline.run import Run
from halluscope.probes.probe import Probe
from halluscope.storage import digest, file_digest, write_text

PROBE, SNAPSHOT, LOGS = "probe.ckpt", "snapshot.ckpt", "logs"
_SILENT = {
    "logger": False,
    "callbacks": [],
    "enable_checkpointing": False,
    "enable_progress_bar": False,
}


@dataclass(frozen=True)
class Training:
    table: FeatureTable
    seed: int
    folder: Path
    """Gets the probe, its snapshots and its logs."""
    start: Path | None = None
    """A trained probe to go on from, with new rows."""
    resume: Path | None = None
    """A checkpoint of this very training, with the optimiser's state."""


def main_probe(
    run: Run, table: FeatureTable, again: bool, resume: Path | None
) -> tuple[Probe, Path]:
    """The run's own probe and the folder of its logs: on all ranks, with the user's callbacks."""
    config, files = run.config, [file_digest(path) for path in (run.start, resume) if path]
    folder = _place(run.draft.work, config, table, run.seed, config.config.trainer.callbacks, files)
    if again or not (folder / PROBE).exists():
        if (folder / SNAPSHOT).exists():
            resume = folder / SNAPSHOT
        elif folder.exists():
            shutil.rmtree(folder)
        training = Training(table, run.seed, folder, run.start, resume)
        write_text(folder / "config.yaml", config.text)
        with run.ranks.helping([(_train_along, (training,))] * (run.ranks.size - 1)):
            _train_together(config, training, EpochProgress())
    return config.load_probe(folder / PROBE), folder / LOGS


def extra_probe(config: Config, table: FeatureTable, seed: int, work: Path) -> Probe:
    """One of those that folds, seeds, layer tables and transfer need: alone, and without logs."""
    folder = _place(work, config, table, seed)
    if not (folder / PROBE).exists():
        settings = config.alone | _SILENT | {"default_root_dir": folder / LOGS}
        train(config, Training(table, seed, folder), **settings)
    return config.load_probe(folder / PROBE)


def train(config: Config, training: Training, *callbacks: Callback, **settings: Any) -> None:
    # Under SLURM, Lightning would load the checkpoint of an earlier requeue over the probe.
    for requeued in (training.folder / LOGS).glob("hpc_ckpt_*.ckpt"):
        requeued.unlink(missing_ok=True)
    seed_everything(training.seed, verbose=False)
    probe = config.load_start(training.start) if training.start else config.new_probe()
    given = config.settings
    model = "none" if given.features.file else str(given.llm.name)
    probe.logged_facts = {"model": model, "data": data_name(given.examples), "seed": training.seed}
    trainer = config.instantiate_trainer(*callbacks, **settings)
    data = config.loaders(training.table)
    trainer.fit(probe.train(), datamodule=data, ckpt_path=training.resume, weights_only=True)
    if trainer.is_global_zero:
        probe.save(training.folder / PROBE)
        (training.folder / SNAPSHOT).unlink(missing_ok=True)


def _train_together(config: Config, training: Training, *callbacks: Callback) -> None:
    snapshots = Snapshots(training.folder / SNAPSHOT)
    train(config, training, *callbacks, snapshots, **config.writing_to(training.folder / LOGS))


def _train_along(training: Training) -> None:
    """What the other ranks do while the first trains."""
    _train_together(Config([f"--config={training.folder / 'config.yaml'}", "--trust"]), training)


def _place(work: Path, config: Config, table: FeatureTable, seed: int, *more: Any) -> Path:
    rows = table.store.keys, table.labels.tolist(), table.splits.tolist(), table.reserved
    if table.tokens:
        more = (*more, [digest(labels.tolist()) for labels in table.tokens.labels])
    key = digest(config.training_key(), seed, table.features, table.prefixes, rows, *more)
    return work / "probes" / key
