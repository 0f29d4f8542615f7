"""Refitting the general probe to a few rows, against training on those rows alone.

python benchmarks/adapting.py runs/general
The run needs the public sets. Each domain below is left out of a general probe and stands for a
user's data. Only stored features are read. AUROC is taken within each kind and averaged.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from jsonargparse import auto_cli
from sklearn.metrics import brier_score_loss, roc_auc_score

from halluscope.features.tokens import NO_LABEL
from halluscope.pipeline import stored
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.config.recipes import recipe_arguments
from halluscope.pipeline.run import Run
from halluscope.pipeline.stages.fit import train_extra
from halluscope.pipeline.verbs import studied
from halluscope.probes.data.splits import leaving_out
from halluscope.probes.data.table import Dataset, FeatureTable
from halluscope.probes.heads.fallback import adapt

DOMAINS = (
    ("arithmetic", "word problems", "units"),
    ("people", "products", "languages", "places", "origins"),
    ("trivia", "web searches"),
)
SIZES = (50, 100, 200)
VAL_EVERY = 5


def main(folder: str, draws: int = 2) -> None:
    found = defaultdict(list)
    with studied(Config(recipe_arguments(folder, {}))) as (run, dataset):
        table = stored.table(run, dataset, run.features)
        for domain in DOMAINS:
            for way, size, figures in compare(run, dataset, table, domain, draws):
                found[way, size].append(figures)
    for (way, size), figures in sorted(found.items()):
        auroc, brier = np.mean(figures, axis=0)
        each = np.reshape(figures, (len(DOMAINS), -1, 2))[..., 0].mean(1).round(3)
        print(f"{way:8}{size:4} rows: AUROC {auroc:.3f} {each}, Brier score {brier:.3f}")


def compare(
    run: Run, dataset: Dataset, table: FeatureTable, domain: tuple[str, ...], draws: int
) -> Iterator[tuple[str, int, tuple[float, float]]]:
    fold = leaving_out(dataset, table, domain)
    general = train_extra(run, fold, run.seed)
    kinds, rows = np.array([row.category for row in dataset.rows]), fold.rows("test")
    for draw in range(draws):
        groups = np.random.default_rng(draw).permutation(sorted(set(dataset.groups[rows])))
        order = np.concatenate([rows[dataset.groups[rows] == group] for group in groups])
        pool, tested = np.split(order, [max(SIZES)])
        tested = tested[dataset.groups[tested] != dataset.groups[pool[-1]]]
        probes = {("general", 0): general}
        for size in SIZES:
            few, adapted = pool[:size], general.select()
            adapt(adapted.bank, table.loader(few))
            labels, splits = np.full_like(table.labels, NO_LABEL), np.full(len(kinds), "train")
            labels[few] = table.labels[few]
            splits[few[np.argsort(labels[few], kind="stable")][::VAL_EVERY]] = "val"
            own = replace(table, labels=labels, splits=splits)
            alone = train_extra(run, own, run.seed)
            probes |= {("refit", size): adapted, ("scratch", size): alone}
        labels, members = table.labels[tested], [kinds[tested] == kind for kind in domain]
        for (way, size), probe in probes.items():
            risks = probe.risks_in(table, tested)
            auroc = np.mean(
                [roc_auc_score(labels[own], risks[own]) for own in members if np.ptp(labels[own])]
            )
            yield way, size, (float(auroc), brier_score_loss(labels, risks))


if __name__ == "__main__":
    auto_cli(main)
