"""HALP's eleven probes: trained together against trained in turn.

python benchmarks/stacked_probes.py             on random features of SmolVLM-256M's shape
python benchmarks/stacked_probes.py runs/vqa    on the features of a finished run
"""

import argparse
import json
import logging
import re
import tempfile
import time
import warnings
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np
import torch
import yaml
from lightning import Trainer, seed_everything
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from halluscope import FeatureDataModule, Probe
from halluscope.features.store import FeatureStore
from halluscope.features.tokens import NO_LABEL
from halluscope.probes.bank import HEADS
from halluscope.probes.data.table import FeatureTable

RECIPE = yaml.safe_load((Path(__file__).parents[1] / "configs/halp-smolvlm-paper.yaml").read_text())
TRAIN_ROWS, VAL_ROWS = 893, 206


def random_table(folder):
    """Like hidden states, the rows share a large mean and vary along a few directions."""
    random, rows = np.random.default_rng(0), TRAIN_ROWS + VAL_ROWS
    factors = random.normal(size=(rows, 64))
    labels = (factors[:, 0] + 2 * random.normal(size=rows) > 0).astype(int)
    widths = {"vision_mean": 768} | {f"state_{number}": 576 for number in range(10)}
    with h5py.File(folder / "features.h5", "w") as store:
        store.attrs.update(format_version=1, provenance="null")
        store["ids"] = store["keys"] = [str(row) for row in range(rows)]
        for name, width in widths.items():
            spread = factors @ random.normal(size=(64, width)) / 8 + random.normal(
                size=(rows, width)
            )
            store[f"features/{name}"] = np.float32(spread + 2 * random.normal(size=width))
    splits = np.repeat(["train", "val"], [TRAIN_ROWS, VAL_ROWS])
    return FeatureTable(FeatureStore(folder / "features.h5"), list(widths), (), labels, splits)


def run_table(folder):
    store = FeatureStore(folder / "features.h5")
    rows = list(map(json.loads, (folder / "predictions.jsonl").read_bytes().splitlines()))
    features = re.findall(r"vision_mean|(?:image|prompt)_last@\d+", " ".join(store.widths))
    labels = np.array([NO_LABEL if r["hallucinated"] is None else r["hallucinated"] for r in rows])
    return FeatureTable(store, features, (), labels, np.array([row["split"] for row in rows]))


def our_probes(table, features, epochs, head):
    """One `fit` with the recipe's settings. Gives each head's best validation AUROC."""
    seed_everything(0, verbose=False)
    probe = Probe(**RECIPE["model"] | {"head": head})
    quiet = dict.fromkeys(
        ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
    )
    trainer = Trainer(accelerator="cpu", max_epochs=epochs, num_sanity_val_steps=0, **quiet)
    data = FeatureDataModule(replace(table, features=features), **RECIPE["data"])
    trainer.fit(probe, datamodule=data)
    return probe.bank.val_auroc.tolist()


def plain_probe(table, feature, epochs, head):
    """The published head and loop in ordinary PyTorch. Gives its best validation AUROC."""
    train, val = (
        (torch.from_numpy(table.store.read([feature], rows)[feature]), table.labels[rows])
        for rows in (table.rows("train"), table.rows("val"))
    )
    widths, head = (train[0].shape[1], *HEADS[head][1].widths), nn.Sequential()
    for fan_in, fan_out in pairwise(widths):
        head.extend(
            [nn.Linear(fan_in, fan_out), nn.ReLU(), nn.BatchNorm1d(fan_out), nn.Dropout(0.3)]
        )
    head.append(nn.Linear(widths[-1], 1))
    optimizer, loss = torch.optim.Adam(head.parameters(), lr=1e-3), nn.BCEWithLogitsLoss()
    samples = TensorDataset(train[0], torch.from_numpy(train[1]).float())
    batches = DataLoader(samples, 32, shuffle=True, drop_last=len(samples) % 32 == 1)
    best = {"auroc": 0.0}
    for _ in range(epochs):
        head.train()
        for inputs, labels in batches:
            optimizer.zero_grad()
            loss(head(inputs)[:, 0], labels).backward()
            optimizer.step()
        with torch.no_grad():
            auroc = roc_auc_score(val[1], head.eval()(val[0])[:, 0])
        if auroc > best["auroc"]:
            best = {"auroc": auroc, "weights": deepcopy(head.state_dict())}
    return best["auroc"]


def compare(table, epochs, head):
    features = table.features
    ways = {
        "together": lambda: our_probes(table, features, epochs, head),
        "in turn, halluscope": lambda: [our_probes(table, [f], epochs, head) for f in features],
        "in turn, plain PyTorch": lambda: [plain_probe(table, f, epochs, head) for f in features],
    }
    # The first training in a process also pays for imports.
    our_probes(table, features[:1], 1, head)
    plain_probe(table, features[0], 1, head)
    seconds = {}
    for name, train in ways.items():
        began, cpu_began = time.perf_counter(), time.process_time()
        aurocs = train()
        seconds[name], cpu = time.perf_counter() - began, time.process_time() - cpu_began
        print(
            f"{name:23} {seconds[name]:6.1f} s  {seconds[name] / seconds['together']:.2f}x  "
            f"CPU time {cpu:6.1f} s  AUROC {np.mean(aurocs):.3f}"
        )
    print(
        f"{len(features)} probes, {len(table.rows('train'))} rows, {epochs} epochs, "
        f"{torch.get_num_threads()} threads"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", type=Path)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--head", choices=["halp", "linear"], default="halp")
    options = parser.parse_args()
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", module="lightning")
    with tempfile.TemporaryDirectory() as folder:
        table = run_table(options.run) if options.run else random_table(Path(folder))
        compare(table, options.epochs, options.head)


if __name__ == "__main__":
    main()
