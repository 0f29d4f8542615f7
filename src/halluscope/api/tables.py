"""From features in memory to the labelled, divided rows that training and testing take."""

from collections.abc import Sequence

import numpy as np

from halluscope.api.arrays import Extracted, Features, contents_of
from halluscope.api.rows import label_of
from halluscope.data.duplicates import near_duplicates, warn_of_duplicates
from halluscope.data.groups import groups_of
from halluscope.data.record import Example
from halluscope.data.splits import SplitSettings
from halluscope.errors import HalluscopeError
from halluscope.features.data import NO_LABEL, FeatureTable
from halluscope.features.names import columns_of
from halluscope.features.store import MemoryStore
from halluscope.pipeline.dataset import TARGETS, Dataset
from halluscope.pipeline.stages.split import draw_splits, seen_rows
from halluscope.probes.checkpoint import Origin
from halluscope.probes.probe import Probe


def tables_of(features: Features, probe: Probe | None, stage: str) -> tuple[Dataset, FeatureTable]:
    """For one of Lightning's stages. `probe` is a trained one, which decides what is read."""
    given, made = contents_of(features)
    rows, labels = given.examples, list(map(label_of, given.examples))
    groups, classes = groups_of(rows), [TARGETS.get(label.outcome) for label in labels]
    if probe:
        _check_probe(probe, made)
    if stage == "predict":
        splits = np.full(len(rows), "test")
    elif set(classes) == {None}:
        raise HalluscopeError(
            "No row is labelled correct or hallucinated. Call `label` before `extract`, or give "
            "the rows a `hallucinated` column."
        )
    elif probe and stage == "test":
        splits = _test_splits(probe.origin, rows, groups, classes)
    else:
        splits = _drawn(rows, groups, classes)
        warn_of_duplicates(near_duplicates(rows, splits.tolist()))
    targets = np.array([NO_LABEL if target is None else target for target in classes])
    unseen = np.zeros(len(rows), dtype=bool)
    dataset = Dataset(rows, labels, np.array(groups, dtype=object), splits, targets, unseen)
    provenance = made.provenance.to_dict() if made.provenance else None
    store = MemoryStore([row.id for row in rows], made.columns, provenance)
    return dataset, dataset.table(store, probe.features if probe else made.names, made.prefixes)


def _drawn(
    rows: Sequence[Example], groups: Sequence[str], classes: Sequence[int | None]
) -> np.ndarray:
    """As a run with the default settings divides them."""
    given, seen = [row.split for row in rows], np.zeros(len(rows), dtype=bool)
    return np.array(draw_splits(rows, groups, classes, given, seen, SplitSettings(), seed=0))


def _test_splits(
    origin: Origin, rows: Sequence[Example], groups: Sequence[str], classes: Sequence[int | None]
) -> np.ndarray:
    """The probe's own splits, or those that the rows name. Otherwise all that is new is tested."""
    seen, is_named = seen_rows(origin, rows, groups), any(row.split == "train" for row in rows)
    if not (seen.any() or is_named):
        return np.full(len(rows), "test")
    splits = _drawn(rows, groups, classes)
    fitted = [row for row, split in zip(rows, splits, strict=True) if split != "test"]
    if is_named or Origin().having_seen(fitted).rows == origin.rows:
        return splits
    if seen.all():
        raise HalluscopeError(
            "The probe was fitted on all these rows or on their groups, so they cannot test it. "
            "Give the features that `fit` had, or new rows with new names for any `group`."
        )
    return np.where(seen, np.where(splits == "test", "train", splits), "test")


def _check_probe(probe: Probe, made: Extracted) -> None:
    if (trained_on := probe.origin.provenance) and made.provenance:
        trained_on.check_reading(made.provenance)
    for name in probe.features:
        if not made.columns.keys() >= set(columns_of(name)):
            raise HalluscopeError(
                f"The probe reads {name}, and these features are {', '.join(made.names)}. Extract "
                "`probe.features`, or keep one head with `probe.select`."
            )
        probe.bank.check_width(name, made.width(name))
