"""Further answers that are sampled for a row, and any other step whose cost is measured."""

import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from halluscope.data.record import Example
from halluscope.data.thinking import answer_alone
from halluscope.models.prompts import unanswered
from halluscope.pipeline.cache import Json, Pending
from halluscope.pipeline.context import Context
from halluscope.pipeline.keys import feature_key, reading_key
from halluscope.storage import digest, settings_digest

CHUNK_ROWS = 128
STATE = "answer_last@L/2"

# Gives a record for each row, with the `tokens` that it took.
Measure = Callable[[Sequence[Example]], Iterable[Json]]
Cost = dict[str, float]


@dataclass(frozen=True)
class Sample:
    """An answer that was sampled at temperature 1."""

    text: str
    logprobs: list[float]
    state: np.ndarray
    """The middle layer's state at its last token."""


def measured(
    context: Context,
    name: str,
    rows: Sequence[Example],
    keys: Callable[[], Iterable[str]],
    load: Callable[[], Measure],
) -> tuple[list[Json], Cost]:
    """Return each row's record, and their mean cost when they were computed.

    `load` is called only if the cache lacks some, and loading a model is no part of the cost.
    """

    def job(_: None, pending: Sequence[Pending]) -> Iterator[dict[str, Json]]:
        measure = load()
        for start in range(0, len(pending), CHUNK_ROWS):
            chunk, began = pending[start : start + CHUNK_ROWS], time.perf_counter()
            results = list(measure([answer_alone(item.row) for item in chunk]))
            seconds = {"seconds": (time.perf_counter() - began) / len(chunk)}
            yield {item.key: result | seconds for item, result in zip(chunk, results, strict=True)}

    records = list(context.cache.map("baselines", rows, keys, job, title=name))
    return records, {
        f"{unit}_per_row": sum(record[unit] for record in records) / max(len(records), 1)
        for unit in ("seconds", "tokens")
    }


def row_keys(context: Context, rows: Sequence[Example], *settings: Any) -> list[str]:
    """Return keys that change with the model, the prompt, a row's answer and these settings."""
    setting, reading = settings_digest(*settings), reading_key(context.llm.provenance)
    return [digest(setting, feature_key(reading, row), row.id) for row in rows]


def samples_of(context: Context, rows: Sequence[Example]) -> tuple[list[list[Sample]], Cost]:
    """Return `evaluation.samples` further answers to each row, and what they cost."""
    count = context.settings.evaluation.samples
    settings = replace(context.llm.provenance.generation, temperature=1.0, top_p=1.0)

    def load() -> Measure:
        context.llm.extractor()
        return draw

    def draw(rows: Sequence[Example]) -> Iterator[Json]:
        asked = [replace(unanswered(row), id=f"{row.id}#{k}") for row in rows for k in range(count)]
        drawn = {}
        for done in context.llm.extractor().generate(
            asked, [STATE], settings, context.seed, repeats=True
        ):
            parts = done.places, done.rows, done.logprobs, done.columns[STATE]
            for place, row, logprobs, state in zip(*parts, strict=True):
                packed = b64encode(state.astype("<f4").tobytes()).decode()
                drawn[place] = [answer_alone(row).response or "", list(logprobs), packed]
        for first in range(0, len(asked), count):
            samples = [drawn[first + k] for k in range(count)]
            yield {"samples": samples, "tokens": sum(len(sample[1]) for sample in samples)}

    keys = partial(row_keys, context, rows, "samples", count, context.seed, settings)
    records, cost = measured(context, "Sampling", rows, keys, load)
    return [
        [
            Sample(text, logprobs, np.frombuffer(b64decode(state), "<f4"))
            for text, logprobs, state in r["samples"]
        ]
        for r in records
    ], cost
