"""Dividing labelled rows into splits and folds. No test row has a bearing on the other splits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from halluscope.data.duplicates import near_duplicates, warn_of_duplicates
from halluscope.data.general import TOPIC
from halluscope.data.groups import groups_of
from halluscope.data.record import Example, Split
from halluscope.data.splits import SplitSettings, assign_folds, assign_splits
from halluscope.errors import HalluscopeError
from halluscope.features.tokens import NO_LABEL
from halluscope.labels.labeller import Label
from halluscope.probes.data.table import TARGETS, Dataset, FeatureTable
from halluscope.probes.origin import Coverage, Origin, is_common

FITTED = ("train", "val")


def seen_rows(origin: Origin, rows: Sequence[Example], groups: Sequence[str]) -> np.ndarray:
    """Mark the rows that a probe has seen, each with its whole group."""
    seen = {group for row, group in zip(rows, groups, strict=True) if origin.has_seen(row)}
    return np.array([group in seen for group in groups], dtype=bool)


def draw_splits(
    rows: Sequence[Example],
    groups: Sequence[str],
    classes: Sequence[int | None],
    given: Sequence[Split | None],
    seen: np.ndarray,
    settings: SplitSettings,
    seed: int,
) -> list[Split]:
    """Divide the rows. Those that a starting probe has `seen` can only be trained on."""
    splits: list[Split] = ["test" if row.is_test_only else "train" for row in rows]
    free = [i for i, row in enumerate(rows) if not (row.is_test_only or seen[i])]
    # Rows that are named as test rows count as a typical sample of the others.
    named = [i for i in free if given[i] == "test"]
    others = sorted((classes[i] for i in free if given[i] != "test"), key=str) or [None]
    typical = {
        i: others[(2 * n + 1) * len(others) // (2 * len(named))] for n, i in enumerate(named)
    }
    try:
        drawn = assign_splits(
            [groups[i] for i in free],
            [typical.get(i, classes[i]) for i in free],
            [given[i] for i in free],
            settings,
            seed,
        )
    except HalluscopeError as error:
        if not seen.any():
            raise
        raise HalluscopeError(
            f"Only {len(free):,} of the {len(rows):,} rows are new to the probe. Give new rows. "
            f"{error}"
        ) from error
    for index, split in zip(free, drawn, strict=True):
        splits[index] = split
    return splits


def split_lines(
    rows: Sequence[Example],
    groups: Sequence[str],
    splits: Sequence[str],
    classes: Sequence[int | None],
) -> list[dict[str, Any]]:
    """Return the lines of splits.jsonl."""
    return [
        {"id": row.id, "split": split, "group": group, "hallucinated": target}
        for row, split, group, target in zip(rows, splits, groups, classes, strict=True)
    ]


def divided(
    rows: Sequence[Example], labels: Sequence[Label], stage: str, origin: Origin | None
) -> Dataset:
    """Divide rows for one of Lightning's stages, as a run with the default settings would.

    `origin` is that of a trained probe, which is tested only on rows that it has not seen.
    """
    groups, classes = groups_of(rows), [TARGETS.get(label.outcome) for label in labels]
    unseen = np.zeros(len(rows), dtype=bool)
    draw = partial(
        draw_splits, rows, groups, classes, [r.split for r in rows], unseen, SplitSettings(), 0
    )
    splits: Sequence[str]
    if stage == "predict":
        splits = ["test"] * len(rows)
    elif set(classes) == {None}:
        raise HalluscopeError(
            "No row is labelled correct or hallucinated. Call `label` before `extract`, or give "
            "the rows a `hallucinated` column."
        )
    elif origin and stage == "test":
        splits = _test_splits(origin, rows, seen_rows(origin, rows, groups), draw)
    else:
        warn_of_duplicates(near_duplicates(rows, splits := draw()))
    return Dataset.of(rows, labels, split_lines(rows, groups, splits, classes))


def _test_splits(
    origin: Origin, rows: Sequence[Example], seen: np.ndarray, draw: Callable[[], Sequence[str]]
) -> Sequence[str]:
    """Return the probe's own splits, or those that the rows name, or test all that is new."""
    is_named = any(row.split == "train" for row in rows)
    if not (seen.any() or is_named):
        return ["test"] * len(rows)
    splits = np.array(draw())
    fitted = [row for row, split in zip(rows, splits, strict=True) if split != "test"]
    if is_named or Origin().having_seen(fitted).rows == origin.rows:
        return splits.tolist()
    if seen.all():
        raise HalluscopeError(
            "The probe was fitted on all these rows or on their groups, so they cannot test it. "
            "Give the features that `fit` had, or new rows with new names for any `group`."
        )
    return np.where(seen, np.where(splits == "test", "train", splits), "test").tolist()


def origin_after(before: Origin | None, table: FeatureTable, trains: bool = True) -> Origin:
    """Return the origin of a probe that is fitted on a table, from nothing or from `before`."""
    origin, dataset = before or Origin(knows_rows=True), table.dataset
    assert dataset is not None
    if trains:
        places = table.rows("train")
        coverage = Coverage.of(dataset.examples(places))
        is_supplied = is_common(dataset.given[place].is_supplied for place in places)
        origin = replace(
            origin,
            prefixes=tuple(table.prefixes),
            supplied_answers=origin.supplied_answers or is_supplied,
            coverage=coverage.after(before.coverage) if before else coverage,
        )
    return replace(
        origin.having_seen(dataset.examples(dataset.splits != "test")),
        # Features from a file are those that the starting probe reads, so it keeps its model.
        provenance=(made := table.provenance or origin.provenance) and made.without_path(),
        labeller=dataset.labeller or origin.labeller,
        promise=None,
        scores=None,
    )


def folds_of(
    dataset: Dataset, table: FeatureTable, count: int | None, settings: SplitSettings, seed: int
) -> list[FeatureTable]:
    """Return a table for each fold of a grouped cross-validation."""
    if not count:
        return []
    assignments = assign_folds(dataset.groups.tolist(), dataset.classes, count, settings, seed)
    return [with_splits(dataset, table, np.array(splits)) for splits in assignments]


def category_folds(dataset: Dataset, table: FeatureTable) -> list[FeatureTable]:
    """Return a table for each category that has both classes, in which that one is tested."""
    names = filter(None, dict.fromkeys(row.category for row in dataset.rows))
    every = (leaving_out(dataset, table, [name]) for name in names)
    folds = [fold for fold in every if len(set(fold.labels[fold.rows("test")])) > 1]
    fitted = (fold.labels[fold.rows(split)] for fold in folds for split in ("train", "val"))
    if not folds or any(len(set(labels)) < 2 for labels in fitted):
        raise HalluscopeError(
            "To leave out a category, it and the others each need correct and hallucinated "
            "answers, in groups of their own. Give more rows with a `category`."
        )
    return folds


def leaving_out(dataset: Dataset, table: FeatureTable, categories: Sequence[str]) -> FeatureTable:
    """Test these categories, and train on no row of their groups or topics."""
    is_tested = np.array([row.category in categories for row in dataset.rows])
    others = np.where(dataset.splits == "test", "train", dataset.splits)
    groups = set(dataset.groups[is_tested])
    related = [
        group in groups or row.tags.get(TOPIC) in categories
        for row, group in zip(dataset.rows, dataset.groups, strict=True)
    ]
    fold = with_splits(dataset, table, np.where(is_tested, "test", others))
    return replace(fold, labels=np.where(np.array(related) & ~is_tested, NO_LABEL, fold.labels))


def with_splits(dataset: Dataset, table: FeatureTable, splits: np.ndarray) -> FeatureTable:
    """Return a fold. Rows whose terms forbid training are left out unless they are tested."""
    test_only = np.array([row.is_test_only for row in dataset.rows])
    labels = np.where(test_only & (splits != "test"), NO_LABEL, dataset.targets)
    return replace(table, labels=labels, splits=splits, dataset=None)
