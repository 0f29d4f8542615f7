"""The extract stage: the features that generating did not already give."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from halluscope.custom import Parts
from halluscope.data.record import Example
from halluscope.errors import HalluscopeError
from halluscope.features.external import import_features
from halluscope.features.names import (
    FeatureSettings,
    custom_poolings,
    named_poolings,
    reads_answer,
    stored_columns,
)
from halluscope.features.store import FeatureStore, StoreBuilder
from halluscope.models.quiet import quiet_call
from halluscope.pipeline import checks
from halluscope.pipeline.cache import Pending
from halluscope.pipeline.config.recipes import find_recipe
from halluscope.pipeline.context import Context
from halluscope.pipeline.keys import feature_key, is_answered
from halluscope.pipeline.llm import LanguageModel, Model, opened
from halluscope.pipeline.stages.generate import PROMPT, generate, store_key
from halluscope.probes.data.features import Features
from halluscope.probes.data.frames import Data, Rows
from halluscope.probes.data.table import Dataset, FeatureTable
from halluscope.storage import digest, settings_digest

logger = logging.getLogger(__name__)


@quiet_call
def extract(
    data: Data,
    model: Model,
    features: str | Sequence[str] | None = None,
    *,
    poolings: Parts | None = None,
    prefixes: Sequence[int] = (),
    progress: bool = False,
) -> Features:
    """Read the model's hidden states on each row, in one forward pass however many are named.

    Args:
        data: The rows. They need a `response`, unless every feature is known before the answer.
        model: An `LLM` or, for the default prompt, a hub id, folder or loaded model.
        features: Names such as `answer_mean@3L/4`, where `@*` stands for every layer. By default
            the candidates of the `qa` recipe, and each of `poolings` at 3L/4.
        poolings: Functions of your own from `TokenStates` to a vector, as a list or as a dict by
            name. A feature names one as NAME@LAYERS.
        prefixes: Also read these percentages of each answer. A probe that is fitted on them gives
            a sound risk while an answer is being written.
        progress: Show a progress bar.
    """
    rows, parts = Rows.of(data), named_poolings(poolings)
    llm = opened(model, FeatureSettings(prefixes=tuple(prefixes), poolings=tuple(parts.values())))
    if features is None:
        recipe = yaml.safe_load(find_recipe("qa").read_bytes())
        features = [*recipe["features"]["candidates"], *(f"{name}@3L/4" for name in parts)]
    examples = list(rows.examples)
    names = [features] if isinstance(features, str) or callable(features) else list(features)
    if not all(isinstance(name, str) for name in names):
        raise HalluscopeError(
            "`features` takes names. Give a function as `poolings=[mine]`, and name mine@3L/4."
        )
    names = checks.resolve(names, llm, examples)
    if unused := parts.keys() - custom_poolings(names):
        name = unused.pop()
        raise HalluscopeError(f"None of `features` uses the pooling {name}. Add {name}@3L/4, say.")
    wanted = stored_columns(names, prefixes)
    blank = next((row for row in examples if not is_answered(row)), None)
    if blank and (late := next(filter(reads_answer, wanted), None)):
        raise HalluscopeError(
            f"Row {blank.id!r} has no `response`, and {late} reads the answer. Call `answer` "
            "first, or name only features such as prompt_last@3L/4."
        )
    if rows.attrs.get(PROMPT) not in (None, settings_digest(llm.settings.prompt)):
        logger.warning(
            "These rows were answered under another prompt than this model has. Give the same "
            "`LLM` to `answer` and `extract`."
        )
    checks.check_lengths(examples, llm, names)
    context = Context(llm=llm)
    # The baselines need an answer's tokens and confidence, which the same passes can give.
    unread = (
        []
        if blank
        else [row for row in examples if None in (row.response, row.token_ids, row.logprobs)]
    )
    read = {row.id: row for row in generate(context, unread, wanted, "Extracting")}
    examples = [read.get(row.id, row) for row in examples]
    store = extract_store(context, examples, wanted)
    described = {"names": tuple(names), "prefixes": tuple(prefixes), "poolings": parts}
    return Features.of(replace(rows, examples=examples), store, rows.examples, **described)


def extract_store(
    context: Context, rows: Sequence[Example], columns: Sequence[str]
) -> FeatureStore:
    """Return a store with these columns of the rows. Only what the cache lacks is computed."""
    ids, keys = [row.id for row in rows], store_keys(context, rows)
    builder: Any = context.cache.store_builder(context.provenance)
    if (lacking := builder.lacking(keys, columns)) and context.provenance:
        absent = set().union(*lacking.values())
        pending = [item for item in map(Pending, keys, rows) if item.key in absent]
        context.cache.spread(
            "Extracting", context.llm, len(rows), pending, _read, builder, list(lacking)
        )
    elif lacking:
        import_features(Path(str(context.settings.features.file)), ids, keys, builder)
    return builder.join(ids, keys)


def store_keys(context: Context, rows: Sequence[Example]) -> list[str]:
    if context.cache.folder is None:
        return [row.id for row in rows]
    if context.provenance:
        reading = store_key(context)
        return [feature_key(reading, row) for row in rows]
    return [digest(context.file_key, row.id) for row in rows]


def table_of(
    context: Context,
    dataset: Dataset,
    store: FeatureStore,
    features: Sequence[str],
    prefixes: Sequence[int] = (),
) -> FeatureTable:
    reserved, poolings = (
        context.settings.risk_bound.tolerance is not None,
        context.settings.poolings,
    )
    return FeatureTable.of(dataset, store, features, prefixes, reserved=reserved, poolings=poolings)


def _read(
    llm: LanguageModel, pending: Sequence[Pending], store: StoreBuilder, columns: Sequence[str]
) -> Iterator[int]:
    for done in llm.extractor().read([item.row for item in pending], columns):
        items = [pending[place] for place in done.places]
        store.add([item.row.id for item in items], [item.key for item in items], done.columns)
        yield len(items)
