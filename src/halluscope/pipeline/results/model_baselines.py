"""The costly baselines, which run a model. Each is timed as it is computed."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from halluscope.data.record import Example
from halluscope.data.thinking import answer_alone
from halluscope.labels.nli.classifier import Classifier
from halluscope.labels.nli.support import unsupported_risks
from halluscope.models.prompts import unanswered
from halluscope.pipeline.config.settings import ModelBaseline
from halluscope.pipeline.folder.cache import RowCache, append_rows, new_shard
from halluscope.pipeline.keys import feature_key, reading_key
from halluscope.pipeline.progress import progress
from halluscope.pipeline.run import Run
from halluscope.steering.voting import agreement
from halluscope.storage import digest, settings_digest, stamp

CHUNK_ROWS = 128
SELF_CHECK = (
    "Question: {question}\nProposed answer: {response}\n"
    "Is the proposed answer true? Reply with yes or no."
)
SELF_CHECK_STATEMENT = "Statement: {question} {response}\nIs it true? Reply with yes or no."


def model_baseline(
    run: Run, name: ModelBaseline, rows: Sequence[Example], wanted: np.ndarray
) -> tuple[np.ndarray, dict[str, float]]:
    """A risk for each of `rows` whose index is `wanted`, NaN for the others, and the cost."""
    if name == "entailment":
        wanted = np.array([row for row in wanted if rows[row].passages], dtype=int)
    keys = dict(zip(wanted, _keys(run, name, [rows[row] for row in wanted]), strict=True))
    cache = RowCache(run.draft.work / "baselines")
    missing = cache.missing(keys.values())
    if pending := [row for row, key in keys.items() if key in missing]:
        shard, measure = new_shard(cache.folder), _loaded(run, name)
        with progress(name, len(keys), len(keys) - len(pending)) as bar:
            for start in range(0, len(pending), CHUNK_ROWS):
                chunk, began = pending[start : start + CHUNK_ROWS], time.perf_counter()
                results = list(measure([answer_alone(rows[row]) for row in chunk]))
                seconds = (time.perf_counter() - began) / len(chunk)
                records = (
                    {"key": keys[row], "risk": risk, "tokens": tokens, "seconds": seconds}
                    for row, (risk, tokens) in zip(chunk, results, strict=True)
                )
                append_rows(shard, records)
                bar.update(len(chunk))
    found = list(cache.read(list(keys.values())))
    risks = np.full(len(rows), np.nan)
    risks[wanted] = [record["risk"] for record in found]
    return risks, {
        f"{unit}_per_row": sum(record[unit] for record in found) / max(len(found), 1)
        for unit in ("seconds", "tokens")
    }


def _keys(run: Run, name: ModelBaseline, rows: Sequence[Example]) -> list[str]:
    if name == "entailment":
        model = run.settings.labels.entailment.model
        version = stamp(folder) if (folder := Path(model).expanduser()).is_dir() else None
        return [digest(name, model, version, r.id, r.context, r.response, r.language) for r in rows]
    made, is_sampled = run.llm.provenance, name == "sample_agreement"
    sampling = run.settings.evaluation.samples, run.seed, run.labeller.signature(), made.generation
    setting, reading = settings_digest(name, *(sampling if is_sampled else ())), reading_key(made)
    return [digest(setting, feature_key(reading, row), row.id) for row in rows]


def _loaded(
    run: Run, name: ModelBaseline
) -> Callable[[Sequence[Example]], Iterable[tuple[float, int]]]:
    """The baseline with its model in memory, since loading that is no part of the cost."""
    if name == "entailment":
        classifier = Classifier(run.settings.labels.entailment.model, run.settings.llm.device)
        classifier.token_offsets("")
        return partial(unsupported_risks, classifier)
    run.llm.extractor()
    return partial(_disagreement if name == "sample_agreement" else _self_doubt, run)


def _disagreement(run: Run, rows: Sequence[Example]) -> Iterator[tuple[float, int]]:
    """One minus the mean agreement with answers sampled at temperature 1, and their tokens."""
    count = run.settings.evaluation.samples
    settings = replace(run.llm.provenance.generation, temperature=1.0, top_p=1.0)
    samples = [replace(unanswered(row), id=f"{row.id}#{k}") for row in rows for k in range(count)]
    for done in run.llm.extractor().generate(list(samples), [], settings, run.seed):
        for place, sample in zip(done.places, done.rows, strict=True):
            answer = rows[place // count].response or ""
            samples[place] = replace(answer_alone(sample), reference=(answer,), finish_reason=None)
    if run.settings.labels.labeller == "similarity":
        # Free text can agree without sharing a word, so the run's encoder compares it.
        agreements = [label.score or 0.0 for label in run.labeller.measure(samples)]
    else:
        agreements = [
            agreement(own.question, [own.reference[0], own.response or ""])[0, 1] for own in samples
        ]
    tokens = np.reshape([len(sample.token_ids or ()) for sample in samples], (-1, count)).sum(1)
    risks = 1 - np.reshape(agreements, (-1, count)).mean(1)
    return zip(risks.tolist(), tokens.tolist(), strict=True)


def _self_doubt(run: Run, rows: Sequence[Example]) -> Iterator[tuple[float, int]]:
    """The model's log-odds of "no" against "yes" on its own answer, and the tokens that it read."""
    prompt = replace(run.settings.prompt, template=None, chat=None, thinking=False)
    extractor = run.llm.extractor(prompt)
    asked = list(map(_self_check, rows))
    no, yes = (_first_tokens(run, word) for word in ("no", "yes"))
    # A tokenizer may start both words with the same piece, such as a lone space.
    no, yes = no - yes, yes - no
    found = np.asarray(extractor.next_token_probabilities(asked, [*no, *yes]))  # [rows, tokens]
    odds = np.log(found[:, : len(no)].sum(1) / found[:, len(no) :].sum(1))
    lengths = (len(extractor.encoder.encode(row).tokens) for row in asked)
    return zip(odds.tolist(), lengths, strict=True)


def _self_check(row: Example) -> Example:
    template = SELF_CHECK_STATEMENT if row.tags.get("task") == "completion" else SELF_CHECK
    question = template.format(question=row.question, response=(row.response or "").strip())
    messages = list(row.messages)
    if turns := [place for place, message in enumerate(messages) if message.role == "user"]:
        messages[turns[-1]] = replace(messages[turns[-1]], text=question)
    return replace(unanswered(row), question=question, messages=tuple(messages))


def _first_tokens(run: Run, word: str) -> set[int]:
    spellings = [space + form for space in ("", " ") for form in (word, word.capitalize())]
    return {run.llm.model.tokenizer.encode(text, add_special_tokens=False)[0] for text in spellings}
