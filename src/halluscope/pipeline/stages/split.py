"""The split stage. What a test row says or how it is labelled has no bearing on training."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from halluscope.data.duplicates import near_duplicates, warn_of_duplicates
from halluscope.data.groups import groups_of
from halluscope.data.record import SPLITS, Example, Split
from halluscope.labels.labeller import Label
from halluscope.pipeline.context import Context
from halluscope.probes.data.splits import draw_splits, seen_rows, split_lines
from halluscope.probes.data.table import TARGETS, Dataset
from halluscope.probes.probe import Probe
from halluscope.storage import digest

logger = logging.getLogger(__name__)


def split(
    context: Context, rows: Sequence[Example], labels: Sequence[Label]
) -> list[dict[str, Any]]:
    """Return each row's `id`, `split`, `group` and class, as splits.jsonl has them."""
    classes = [TARGETS.get(label.outcome) for label in labels]
    groups, given = groups_of(rows), preset_splits(context, rows)
    splits: list[Split] = ["test"] * len(rows)
    if not context.guest or "train" in given:
        seen = _seen_by_start(context, rows, groups)
        if seen.any():
            logger.warning(
                "The probe has seen %d of the %d rows, or their groups. No probability, threshold "
                "or bound rests on those.",
                *(seen.sum(), len(rows)),
            )
        splits = draw_splits(
            rows, groups, classes, given, seen, context.settings.split, context.seed
        )
        warn_of_duplicates(near_duplicates(rows, splits))
    if context.settings.labels.balance:
        classes = _balanced(rows, classes, splits, context.seed)
    return split_lines(rows, groups, splits, classes)


def dataset_of(
    context: Context,
    given: Sequence[Example],
    rows: Sequence[Example],
    labels: Sequence[Label],
    lines: Sequence[Mapping[str, Any]],
) -> Dataset:
    """Put together the rows as they were `given`, and what the first three stages made of them."""
    seen = _seen_by_start(context, rows, [line["group"] for line in lines])
    dataset = Dataset.of(rows, labels, lines)
    return replace(dataset, seen=seen, given=given, labeller=context.settings.labels.name)


def preset_splits(context: Context, rows: Sequence[Example]) -> list[Split | None]:
    """Return the splits that are settled before the labels are known.

    Labels by rank need the held-out rows set apart first, so these are drawn without labels.
    """
    given = [row.split for row in rows]
    if context.guest and "train" not in given:
        # A probe from elsewhere is tested on every row, unless the rows say otherwise.
        return ["test"] * len(rows)
    if not context.settings.labels_by_rank:
        return given
    coins: list[int | None] = [int(digest(row.id), 16) % 2 for row in rows]
    groups = groups_of(rows)
    seen = _seen_by_start(context, rows, groups)
    drawn = draw_splits(rows, groups, coins, given, seen, context.settings.split, context.seed)
    # Validation rows are still drawn by their labels, unless the data names some.
    return ["train" if split == "val" and "val" not in given else split for split in drawn]


def _balanced(
    rows: Sequence[Example], classes: Sequence[int | None], splits: Sequence[Split], seed: int
) -> list[int | None]:
    """Drop rows of each split's larger class, unless it has no other."""
    kept = list(classes)
    for split in SPLITS:
        members = [index for index in range(len(rows)) if splits[index] == split]
        smaller, larger = sorted(([i for i in members if kept[i] == c] for c in (0, 1)), key=len)
        larger.sort(key=lambda index: digest("balance", seed, rows[index].id))
        for index in larger[len(smaller) :] if smaller else ():
            kept[index] = None
    return kept


def _seen_by_start(context: Context, rows: Sequence[Example], groups: Sequence[str]) -> np.ndarray:
    if context.start and context.settings.needs_unseen_rows and not context.guest:
        return seen_rows(Probe.load(context.start).origin, rows, groups)
    return np.zeros(len(rows), dtype=bool)
