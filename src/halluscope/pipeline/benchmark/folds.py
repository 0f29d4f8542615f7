"""Training a probe on one data set's folds, and testing it on that set's or another's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from halluscope.data.groups import groups_of
from halluscope.data.splits import SplitSettings, assign_folds
from halluscope.pipeline.context import Context
from halluscope.pipeline.results.held_out import HeldOut, train_on_each
from halluscope.probes.data.splits import with_splits
from halluscope.probes.data.table import Dataset, FeatureTable


@dataclass(frozen=True)
class Folds:
    """A data set's rows in each fold."""

    dataset: Dataset
    tables: Sequence[FeatureTable]

    @classmethod
    def of(cls, dataset: Dataset, table: FeatureTable, splits: np.ndarray) -> "Folds":
        return cls(dataset, [with_splits(dataset, table, fold) for fold in splits])

    @property
    def can_train(self) -> bool:
        fitted = (t.labels[t.rows(split)] for t in self.tables for split in ("train", "val"))
        return all(len(set(labels)) == 2 for labels in fitted)


def shared_splits(
    datasets: Sequence[Dataset], folds: int, settings: SplitSettings, seed: int
) -> list[np.ndarray]:
    """Return the splits [folds, rows] of each data set.

    They are drawn over all the rows at once, since data sets can share questions.
    """
    groups = groups_of([row for dataset in datasets for row in dataset.rows])
    classes = [target for dataset in datasets for target in dataset.classes]
    drawn = np.array(assign_folds(groups, classes, folds, replace(settings, grouped=True), seed))
    return np.split(drawn, np.cumsum([len(dataset.rows) for dataset in datasets])[:-1], axis=1)


def cross_test(
    context: Context, trained_on: Folds, tested_on: Sequence[Folds], seed: int, title: str
) -> list[HeldOut]:
    """Train a probe in each fold, and pair it with the same fold of each of `tested_on`."""
    fits = train_on_each(context, trained_on.dataset, trained_on.tables, seed, title).fits
    return [
        HeldOut(
            other.dataset,
            [(probe, table) for (probe, _), table in zip(fits, other.tables, strict=True)],
            context.seed,
        )
        for other in tested_on
    ]
