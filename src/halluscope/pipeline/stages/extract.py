"""The extract stage: features.h5, with the columns that generating did not already give."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from halluscope.data.record import Example
from halluscope.features.data import FeatureTable
from halluscope.features.external import import_features
from halluscope.features.names import stored_columns
from halluscope.features.store import Columns, FeatureStore, StoreBuilder, open_store
from halluscope.pipeline.dataset import Dataset
from halluscope.pipeline.folder import version_1
from halluscope.pipeline.folder.record import STORE
from halluscope.pipeline.keys import feature_key
from halluscope.pipeline.llm import LanguageModel
from halluscope.pipeline.progress import model_progress
from halluscope.pipeline.run import Run
from halluscope.storage import digest


def extract(
    run: Run, rows: Sequence[Example], features: Sequence[str], prefixes: Sequence[int] = ()
) -> FeatureStore:
    draft, ids, columns = run.draft, [row.id for row in rows], stored_columns(features, prefixes)
    if run.provenance:
        reading = run.llm.store_key
        keys = [feature_key(reading, row) for row in rows]
    else:
        keys = [digest(draft.keys["answers"][0], row_id) for row_id in ids]
    store = open_store(draft / STORE) if draft.has("features") else None
    if store and store.keys == keys and store.widths.keys() >= set(columns):
        return store

    builder = store_builder(run)
    if (lacking := builder.lacking(keys, columns)) and run.provenance:
        absent = set().union(*lacking.values())
        pending = [row for row, key in zip(rows, keys, strict=True) if key in absent]
        with model_progress(
            "Extracting", run.watched, len(rows), len(rows) - len(pending)
        ) as stored:
            for count in run.ranks.spread(_read, run.llm, pending, builder, list(lacking)):
                stored(count)
    elif lacking:
        import_features(Path(str(run.settings.features.file)), ids, keys, builder)
    draft.add("features", {STORE: builder.join(ids, keys).path})
    return FeatureStore(draft / STORE)


def feature_table(
    run: Run, dataset: Dataset, features: Sequence[str], prefixes: Sequence[int] = ()
) -> FeatureTable:
    """Extract, and give the store with what training needs beside it."""
    store = extract(run, dataset.rows, features, prefixes)
    return dataset.table(store, features, prefixes, run.settings.risk_bound.tolerance is not None)


def store_builder(run: Run) -> StoreBuilder:
    """It builds in the cache, where a store outlasts a command that fails later."""
    draft, provenance = run.draft, run.provenance.to_dict() if run.provenance else None
    others = draft.versions(STORE) + version_1.cached_files(draft, "features", ".h5")
    return StoreBuilder(draft.work / STORE, draft.work / "features", provenance, others)


def store_batch(
    store: StoreBuilder,
    llm: LanguageModel,
    rows: Sequence[Example],
    columns: Columns,
) -> None:
    reading = llm.store_key
    store.add([row.id for row in rows], [feature_key(reading, row) for row in rows], columns)


def _read(
    llm: LanguageModel, rows: Sequence[Example], store: StoreBuilder, columns: Sequence[str]
) -> Iterator[int]:
    """One rank's job."""
    for done in llm.extractor().read(rows, columns):
        store_batch(store, llm, [rows[place] for place in done.places], done.columns)
        yield len(done.places)
