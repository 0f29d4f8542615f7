"""The costly baselines, which run a model. Each is timed as it is computed."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from halluscope.data.record import Example
from halluscope.data.thinking import answer_alone
from halluscope.guard.voting import agreement
from halluscope.models.entailment import Classifier
from halluscope.models.prompts import unanswered
from halluscope.pipeline.cache import Pending
from halluscope.pipeline.config.settings import ModelBaseline
from halluscope.pipeline.context import Context
from halluscope.pipeline.keys import feature_key, reading_key
from halluscope.storage import digest, settings_digest, stamp
from halluscope.support.verifier import Verifier

CHUNK_ROWS = 128
SELF_CHECK = (
    "Question: {question}\nProposed answer: {response}\n"
    "Is the proposed answer true? Reply with yes or no."
)
SELF_CHECK_STATEMENT = "Statement: {question} {response}\nIs it true? Reply with yes or no."


def model_baseline(
    context: Context, name: ModelBaseline, rows: Sequence[Example], wanted: np.ndarray
) -> tuple[np.ndarray, dict[str, float]]:
    """Return a risk for each of `rows` that is `wanted`, NaN for the others, and the cost."""
    if name == "entailment":
        wanted = np.array([row for row in wanted if rows[row].passages], dtype=int)
    chosen = [rows[place] for place in wanted]

    def job(_: None, pending: Sequence[Pending]) -> Iterator[dict[str, dict[str, Any]]]:
        measure = _loaded(context, name)
        for start in range(0, len(pending), CHUNK_ROWS):
            chunk, began = pending[start : start + CHUNK_ROWS], time.perf_counter()
            results = list(measure([answer_alone(item.row) for item in chunk]))
            seconds = (time.perf_counter() - began) / len(chunk)
            yield {
                item.key: {"risk": risk, "tokens": tokens, "seconds": seconds}
                for item, (risk, tokens) in zip(chunk, results, strict=True)
            }

    keys = partial(_keys, context, name, chosen)
    records = list(context.cache.map("baselines", chosen, keys, job, title=name))
    risks = np.full(len(rows), np.nan)
    risks[wanted] = [record["risk"] for record in records]
    return risks, {
        f"{unit}_per_row": sum(record[unit] for record in records) / max(len(records), 1)
        for unit in ("seconds", "tokens")
    }


def _keys(context: Context, name: ModelBaseline, rows: Sequence[Example]) -> list[str]:
    if name == "entailment":
        model = context.settings.labels.entailment.model
        version = stamp(folder) if (folder := Path(model).expanduser()).is_dir() else None
        return [
            digest("verifier", model, version, r.id, r.context, r.response, r.language)
            for r in rows
        ]
    made, is_sampled = context.llm.provenance, name == "sample_agreement"
    sampling = (
        context.settings.evaluation.samples,
        context.seed,
        context.labeller.signature(),
        made.generation,
    )
    setting, reading = settings_digest(name, *(sampling if is_sampled else ())), reading_key(made)
    return [digest(setting, feature_key(reading, row), row.id) for row in rows]


def _loaded(
    context: Context, name: ModelBaseline
) -> Callable[[Sequence[Example]], Iterable[tuple[float, int]]]:
    """Return the baseline with its model in memory, since loading that is no part of the cost."""
    if name == "entailment":
        settings = context.settings
        verifier = Verifier(Classifier(settings.labels.entailment.model, settings.llm.device))
        _ = verifier.classifier.width
        return partial(map, verifier.risk)
    context.llm.extractor()
    return partial(_disagreement if name == "sample_agreement" else _self_doubt, context)


def _disagreement(context: Context, rows: Sequence[Example]) -> Iterator[tuple[float, int]]:
    """Yield the mean disagreement with answers sampled at temperature 1, and their tokens."""
    count = context.settings.evaluation.samples
    settings = replace(context.llm.provenance.generation, temperature=1.0, top_p=1.0)
    samples = [replace(unanswered(row), id=f"{row.id}#{k}") for row in rows for k in range(count)]
    for done in context.llm.extractor().generate(list(samples), [], settings, context.seed):
        for place, sample in zip(done.places, done.rows, strict=True):
            answer = rows[place // count].response or ""
            samples[place] = replace(answer_alone(sample), reference=(answer,), finish_reason=None)
    if context.settings.labels.labeller == "similarity":
        # Free text can agree without sharing a word, so the run's encoder compares it.
        agreements = [label.score or 0.0 for label in context.labeller.measure(samples)]
    else:
        agreements = [
            agreement(sample.question, [sample.reference[0], sample.response or ""])[0, 1]
            for sample in samples
        ]
    tokens = np.reshape([len(sample.token_ids or ()) for sample in samples], (-1, count)).sum(1)
    risks = 1 - np.reshape(agreements, (-1, count)).mean(1)
    return zip(risks.tolist(), tokens.tolist(), strict=True)


def _self_doubt(context: Context, rows: Sequence[Example]) -> Iterator[tuple[float, int]]:
    """Yield the model's log-odds of "no" against "yes" on its own answer, and the tokens that it
    read.
    """
    prompt = replace(context.settings.prompt, template=None, chat=None, thinking=False)
    extractor = context.llm.extractor(prompt)
    asked = list(map(_self_check, rows))
    no, yes = (_first_tokens(context, word) for word in ("no", "yes"))
    # A tokenizer may start both words with the same piece, such as a lone space.
    no, yes = no - yes, yes - no
    probabilities = np.asarray(
        extractor.next_token_probabilities(asked, [*no, *yes])
    )  # [rows, tokens]
    odds = np.log(probabilities[:, : len(no)].sum(1) / probabilities[:, len(no) :].sum(1))
    lengths = (len(extractor.encoder.encode(row).tokens) for row in asked)
    return zip(odds.tolist(), lengths, strict=True)


def _self_check(row: Example) -> Example:
    template = SELF_CHECK_STATEMENT if row.tags.get("task") == "completion" else SELF_CHECK
    question = template.format(question=row.question, response=(row.response or "").strip())
    messages = list(row.messages)
    if turns := [place for place, message in enumerate(messages) if message.role == "user"]:
        messages[turns[-1]] = replace(messages[turns[-1]], text=question)
    return replace(unanswered(row), question=question, messages=tuple(messages))


def _first_tokens(context: Context, word: str) -> set[int]:
    spellings = [space + form for space in ("", " ") for form in (word, word.capitalize())]
    return {
        context.llm.model.tokenizer.encode(text, add_special_tokens=False)[0] for text in spellings
    }
