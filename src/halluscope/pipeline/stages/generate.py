"""The generate stage: an answer for every row, with the model's confidence in it."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from halluscope.data.general import FIRST_SENTENCE, SAMPLED, SAMPLED_TEMPERATURE, TOKEN_LIMIT
from halluscope.data.record import ANSWER_FIELDS, Example
from halluscope.engine.forward import grouped
from halluscope.engine.sampling import GenerationSettings
from halluscope.engine.steering import Steering
from halluscope.features.offsets import moved_spans
from halluscope.features.store import StoreBuilder
from halluscope.models.prompts import PromptFormat, unanswered
from halluscope.models.quiet import quiet_call
from halluscope.pipeline.cache import Json, Pending
from halluscope.pipeline.checks import check_lengths
from halluscope.pipeline.context import Context
from halluscope.pipeline.keys import answer_key, feature_key, is_answered, reading_key, steered_keys
from halluscope.pipeline.llm import LanguageModel, Model, opened
from halluscope.probes.data.frames import Data, Rows, without_label
from halluscope.storage import settings_digest

logger = logging.getLogger(__name__)

# In a DataFrame's `attrs`: a digest of the prompt that its answers were written under.
PROMPT = "halluscope_prompt"


@quiet_call
def answer(data: Data, model: Model, *, seed: int = 0, progress: bool = False) -> pd.DataFrame:
    """Let the model answer each row that has no `response`.

    Args:
        data: The rows, in any form that `read` takes.
        model: An `LLM` or, for the default prompt and decoding, a hub id, folder or loaded model.
        seed: With each row's `id`, it decides every sampled token.
        progress: Show a progress bar.

    Returns:
        The rows with `response`, `token_ids`, `finish_reason`, and each token's `logprobs` and
            `entropies`.
    """
    rows, context = Rows.of(data), Context(llm=opened(model), seed=seed)
    if not (blank := [row for row in rows.examples if not is_answered(row)]):
        logger.warning("Every row has an answer. For new ones, drop `response` and `token_ids`.")
        return rows.to_pandas()
    check_lengths(blank, context.llm, [])
    answered = map(without_label, generate(context, blank))
    examples = [row if is_answered(row) else next(answered) for row in rows.examples]
    attrs = rows.attrs | {PROMPT: settings_digest(context.settings.prompt)}
    return Rows(examples, rows.index, attrs).to_pandas()


def generate(
    context: Context, rows: Sequence[Example], columns: Sequence[str] = (), title: str = "Answering"
) -> list[Example]:
    """Answer the rows, or read the answers that they have. The same passes store `columns`."""
    store = context.cache.store_builder(context.provenance), store_key(context), columns
    keys = partial(answer_keys, context, rows)
    records = context.cache.map(
        "answers", rows, keys, _answer, context.seed, *store, title=title, llm=context.llm
    )
    return [with_answer(context, *pair) for pair in zip(rows, records, strict=True)]


def generate_again(
    context: Context,
    rows: Sequence[Example],
    steering: Sequence[Steering | None],
    prompt: PromptFormat,
    title: str,
) -> list[Example]:
    """Return the rows with new answers, under another prompt or with steering."""
    rows = [replace(unanswered(row), hallucinated=None) for row in rows]
    keys = partial(steered_keys, context.llm.provenance, context.seed, prompt, rows, steering)
    options: dict[str, Any] = {"title": title, "llm": context.llm, "details": steering}
    records = context.cache.map(
        "steered", rows, keys, _answer_again, prompt, context.seed, **options
    )
    return [with_answer(context, *pair) for pair in zip(rows, records, strict=True)]


def answer_keys(context: Context, rows: Sequence[Example]) -> list[str]:
    reading, settings = (
        reading_key(context.llm.provenance),
        [_decoding(context.llm, r) for r in rows],
    )
    digests = {
        s: settings_digest(s, context.seed if s.temperature else None) for s in set(settings)
    }
    return [answer_key(reading, digests[s], row) for s, row in zip(settings, rows, strict=True)]


def answer_record(row: Example) -> Json:
    """Return the row's answer as it is stored."""
    values = row.to_row()
    return {name: values[name] for name in ANSWER_FIELDS if name in values}


def with_answer(context: Context, row: Example, record: Mapping[str, Any]) -> Example:
    """Return the row with a stored answer. Its text may differ a little, so spans are moved."""
    answered = row.answered(record)
    if answered.finish_reason is None and not is_answered(row):
        # Version 1 did not record why an answer ended.
        is_cut = len(record["token_ids"]) >= context.settings.generation.max_new_tokens
        answered = replace(answered, finish_reason="length" if is_cut else "stop")
    if not row.spans or row.response == answered.response:
        return answered
    return replace(
        answered, spans=moved_spans(row.spans, row.response or "", answered.response or "")
    )


def store_key(context: Context) -> str:
    """Return the digest of the model and prompt in a row's key. A store in memory needs none."""
    return context.llm.store_key if context.cache.folder else ""


def _answer(
    llm: LanguageModel,
    pending: Sequence[Pending],
    seed: int,
    store: StoreBuilder,
    reading: str,
    columns: Sequence[str],
) -> Iterator[dict[str, Json]]:
    extractor, given_first = (
        llm.extractor(),
        sorted(pending, key=lambda item: not is_answered(item.row)),
    )
    for part in grouped(
        given_first, lambda item: is_answered(item.row) or _decoding(llm, item.row)
    ):
        rows = [item.row for item in part]
        for done in (
            extractor.read(rows, columns, with_confidence=True)
            if is_answered(rows[0])
            else extractor.generate(rows, columns, _decoding(llm, rows[0]), seed)
        ):
            # Features first: once the answers are on disk, their batch is not run again.
            keys = [feature_key(reading, row) for row in done.rows]
            store.add([row.id for row in done.rows], keys, done.columns)
            results = zip(done.places, done.rows, done.logprobs, done.entropies, strict=True)
            yield {
                part[place].key: answer_record(row)
                | {"logprobs": _rounded(logprobs), "entropies": _rounded(entropies)}
                for place, row, logprobs, entropies in results
            }


def _answer_again(
    llm: LanguageModel, pending: Sequence[Pending], prompt: PromptFormat, seed: int
) -> Iterator[dict[str, Json]]:
    rows, steering = [item.row for item in pending], [item.detail for item in pending]
    for done in llm.extractor(prompt).generate(rows, [], llm.provenance.generation, seed, steering):
        pairs = zip(done.places, done.rows, strict=True)
        yield {pending[place].key: answer_record(row) for place, row in pairs}


def _decoding(llm: LanguageModel, row: Example) -> GenerationSettings:
    """Return the run's settings, but for the rows that the general mixture varies."""
    settings = llm.provenance.generation
    if SAMPLED in row.tags:
        settings = replace(settings, temperature=SAMPLED_TEMPERATURE)
    if TOKEN_LIMIT in row.tags and not llm.provenance.prompt.thinking:
        limit = min(settings.max_new_tokens, int(row.tags[TOKEN_LIMIT]))
        settings = replace(settings, max_new_tokens=limit)
    return replace(settings, until="sentence") if FIRST_SENTENCE in row.tags else settings


def _rounded(values: Iterable[float]) -> list[float]:
    return [round(float(value), 5) for value in values]
