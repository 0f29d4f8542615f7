"""A run's answered rows with their labels, groups and splits."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from halluscope.data.general import HARMLESS, TOPIC
from halluscope.data.record import SPLITS, Example
from halluscope.data.splits import SplitSettings, assign_folds
from halluscope.errors import HalluscopeError
from halluscope.features.data import NO_LABEL, FeatureTable
from halluscope.features.names import is_per_token
from halluscope.features.store import FeatureStore
from halluscope.features.tokens import TokenTable
from halluscope.labels.labeller import OUTCOMES, Label

TARGETS = {"correct": 0, "hallucinated": 1}


@dataclass(frozen=True)
class Dataset:
    """Every field has an entry for each row."""

    rows: Sequence[Example]
    labels: Sequence[Label]
    groups: np.ndarray
    splits: np.ndarray
    targets: np.ndarray
    """1 is hallucinated and 0 correct. NO_LABEL is neither, or was dropped for balance."""
    seen: np.ndarray
    """The rows that the starting probe was fitted on, where that rules them out."""

    def among(self, *splits: str) -> np.ndarray:
        """The rows of these splits, labelled or not, that the starting probe has not seen."""
        return np.flatnonzero(np.isin(self.splits, splits) & ~self.seen)

    def examples(self, wanted: np.ndarray) -> list[Example]:
        """The rows at these indices, or under this mask."""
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

    def table(
        self,
        store: FeatureStore,
        features: Sequence[str],
        prefixes: Sequence[int] = (),
        reserved: bool = False,
    ) -> FeatureTable:
        """The store of these rows, with what training needs beside it."""
        table = FeatureTable(store, features, prefixes, self.targets, self.splits, reserved)
        if not any(map(is_per_token, features)):
            harmless = np.array([row.category == HARMLESS for row in self.rows])
            return replace(table, harmless=harmless)
        # A token's risk is known as soon as it is written, so there are no prefixes to train on.
        return replace(table, prefixes=(), tokens=TokenTable.of(store, self.rows, self.targets))

    def folds(
        self, table: FeatureTable, count: int | None, settings: SplitSettings, seed: int
    ) -> list[FeatureTable]:
        if not count:
            return []
        assignments = assign_folds(self.groups.tolist(), self.classes, count, settings, seed)
        return [self.with_splits(table, np.array(splits)) for splits in assignments]

    def category_folds(self, table: FeatureTable) -> list[FeatureTable]:
        """One for each category that has both classes."""
        names = filter(None, dict.fromkeys(row.category for row in self.rows))
        every = (self.leaving_out(table, [name]) for name in names)
        folds = [fold for fold in every if len(set(fold.labels[fold.rows("test")])) > 1]
        fitted = (fold.labels[fold.rows(split)] for fold in folds for split in ("train", "val"))
        if not folds or any(len(set(labels)) < 2 for labels in fitted):
            raise HalluscopeError(
                "To leave out a category, it and the others each need correct and hallucinated "
                "answers, in groups of their own. Give more rows with a `category`."
            )
        return folds

    def leaving_out(self, table: FeatureTable, categories: Sequence[str]) -> FeatureTable:
        """These categories are tested, and no row on their groups or topics is trained on."""
        own = np.array([row.category in categories for row in self.rows])
        others, tested = (
            np.where(self.splits == "test", "train", self.splits),
            set(self.groups[own]),
        )
        related = [
            group in tested or row.tags.get(TOPIC) in categories
            for row, group in zip(self.rows, self.groups, strict=True)
        ]
        fold = self.with_splits(table, np.where(own, "test", others))
        return replace(fold, labels=np.where(np.array(related) & ~own, NO_LABEL, fold.labels))

    def with_splits(self, table: FeatureTable, splits: np.ndarray) -> FeatureTable:
        """Rows whose terms forbid training are left out wherever they are not tested."""
        test_only = np.array([row.is_test_only for row in self.rows])
        labels = np.where(test_only & (splits != "test"), NO_LABEL, self.targets)
        return replace(table, labels=labels, splits=splits)
