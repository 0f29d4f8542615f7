"""The generate stage: an answer for every row, with the model's confidence in it."""

import logging
import operator
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from halluscope.data.general import FIRST_SENTENCE, SAMPLED, SAMPLED_TEMPERATURE
from halluscope.data.record import CONFIDENCE, Example
from halluscope.data.thinking import answer_alone
from halluscope.engine.forward import grouped
from halluscope.engine.sampling import GenerationSettings
from halluscope.errors import HalluscopeError
from halluscope.features.extractor import Finished
from halluscope.features.names import stored_columns
from halluscope.features.offsets import moved_spans
from halluscope.features.store import StoreBuilder
from halluscope.labels.degenerate import unreadable_share
from halluscope.labels.labeller import is_cut_off
from halluscope.pipeline.estimate import estimate, is_long
from halluscope.pipeline.folder import version_1
from halluscope.pipeline.folder.cache import RowCache, append_rows, new_shard
from halluscope.pipeline.keys import answer_key, is_answered, reading_key
from halluscope.pipeline.llm import LanguageModel
from halluscope.pipeline.progress import model_progress
from halluscope.pipeline.run import Run
from halluscope.pipeline.stages.extract import store_batch, store_builder
from halluscope.storage import read_jsonl, settings_digest, write_jsonl

logger = logging.getLogger(__name__)

NAME = "answers.jsonl"
# A long run first tries a few rows, with no more than so many characters among them.
TRIAL_ROWS, TRIAL_CHARACTERS = 16, 8000
LANGUAGE_ROWS, MOSTLY = 32, 0.5
# Of 16 rows, chance takes a true share of 40% this high in one run of 200.
CLEARLY_MOST = 0.75
PROMPT_FIELDS = ("id", "question", "messages", "context", "image")
ANSWER_FIELDS = ("response", "thinking", "token_ids", "finish_reason")


def generate(run: Run) -> list[Example]:
    """The examples with their answers. Features that come with the same passes are stored too."""
    draft, rows = run.draft, run.examples
    if run.provenance is None:
        _store_given(run, rows)
        return rows

    keys = _keys(run.llm, rows, run.seed)
    if not _is_stored(run, keys):
        cache = _cache(run)
        missing = _pending(rows, keys, cache)
        if (estimates := is_long(run, missing)) or run.settings.check_language:
            _try(run, keys, cache, estimates)
        _answer_missing(run, rows, keys, cache)
        if missing:
            # A new answer may differ from a lost one, so all that was made from those goes.
            draft.drop("answers")
        with draft.making("answers") as folder:
            pairs = zip(rows, cache.read(keys), strict=True)
            write_jsonl(folder / NAME, (_line(run, row, record) for row, record in pairs))
    pairs = zip(rows, read_jsonl(draft / NAME), strict=True)
    answered = [with_answer(run, row, record) for row, record in pairs]
    _warn_of_thinking(run, answered)
    return answered


def dry_run(run: Run) -> None:
    """Answer a few rows, and log what the rest would cost."""
    keys = _keys(run.llm, run.examples, run.seed) if run.provenance else []
    if (cache := _cache(run)).missing(keys):
        _try(run, keys, cache, estimates=True)
    else:
        logger.info("No row is left for the model to answer.")


def answer_record(row: Example) -> dict[str, Any]:
    return _fields(row, *ANSWER_FIELDS)


def with_answer(run: Run, row: Example, record: Mapping[str, Any]) -> Example:
    tokens, finish_reason = tuple(record["token_ids"]), record.get("finish_reason")
    if finish_reason is None and not is_answered(row):
        # Version 1 did not record why an answer ended.
        is_cut = len(tokens) >= run.settings.generation.max_new_tokens
        finish_reason = "length" if is_cut else "stop"
    answer = {"response": record["response"], "thinking": record.get("thinking")}
    return with_spans(replace(row, **answer, token_ids=tokens, finish_reason=finish_reason), row)


def with_spans(read: Example, given: Example) -> Example:
    """The row as the model has read it, whose text may differ a little, with the given spans."""
    if not given.spans or given.response == read.response:
        return replace(read, spans=given.spans)
    return replace(read, spans=moved_spans(given.spans, given.response or "", read.response or ""))


def answer_rows(
    llm: LanguageModel, rows: Sequence[Example], seed: int, columns: Sequence[str] = ()
) -> Iterator[tuple[list[Example], Finished]]:
    """Lots of the rows as they were given, with their results. A given answer is only read."""
    extractor, given_first = llm.extractor(), sorted(rows, key=is_answered, reverse=True)
    for part in grouped(given_first, lambda row: is_answered(row) or _decoding(llm, row)):
        for done in (
            extractor.read(part, columns, with_confidence=True)
            if is_answered(part[0])
            else extractor.generate(part, columns, _decoding(llm, part[0]), seed)
        ):
            yield [part[place] for place in done.places], done


def with_confidence(done: Finished) -> list[Example]:
    return [
        replace(row, logprobs=_rounded(logprobs), entropies=_rounded(entropies))
        for row, logprobs, entropies in zip(done.rows, done.logprobs, done.entropies, strict=True)
    ]


def _store_given(run: Run, rows: Sequence[Example]) -> None:
    """With features from a file, all that is known of the model's confidence is in the rows."""
    draft, confidence = run.draft, list(map(confidence_of, rows))
    if draft.is_intact(NAME):
        stored = (
            {n: line[n] for n in CONFIDENCE if n in line} for line in read_jsonl(draft / NAME)
        )
        # The folder's copy of the examples has none, and is read when their source is gone.
        if not any(confidence) or list(stored) == confidence:
            return
        draft.drop("test")
    with draft.making("answers") as folder:
        given = ({"response": None} | _fields(r, *PROMPT_FIELDS, *ANSWER_FIELDS) for r in rows)
        write_jsonl(folder / NAME, map(operator.or_, given, confidence))


def confidence_of(row: Example) -> dict[str, list[float]]:
    return {name: list(own) for name in CONFIDENCE if (own := getattr(row, name)) is not None}


def _is_stored(run: Run, keys: Sequence[str]) -> bool:
    """Version 1 could leave the file unfinished, and images may have moved."""
    if not run.draft.is_intact(NAME):
        return False
    wanted = [(key, row.image) for key, row in zip(keys, run.examples, strict=True)]
    try:
        return [(r.get("key"), r.get("image")) for r in read_jsonl(run.draft / NAME)] == wanted
    except ValueError:
        return False


def _cache(run: Run) -> RowCache:
    # An edited file is trusted only for the rows that are nowhere else.
    files = run.draft.versions(NAME) + version_1.cached_files(run.draft, "answers")
    first = files[:1] if run.draft.is_intact(NAME) else []
    return RowCache(run.draft.work / "answers", first, files)


def _pending(rows: Sequence[Example], keys: Sequence[str], cache: RowCache) -> list[Example]:
    missing = cache.missing(keys)
    return [row for row, key in zip(rows, keys, strict=True) if key in missing]


def _answer_missing(
    run: Run,
    rows: Sequence[Example],
    keys: Sequence[str],
    cache: RowCache,
    title: str = "Answering",
) -> None:
    if pending := _pending(rows, keys, cache):
        columns = stored_columns(run.features, run.prefixes)
        arguments = run.seed, cache.folder, store_builder(run), columns
        with model_progress(title, run.watched, len(rows), len(rows) - len(pending)) as stored:
            for count in run.ranks.spread(_answer, run.llm, pending, *arguments):
                stored(count)


def _answer(
    llm: LanguageModel,
    rows: Sequence[Example],
    seed: int,
    cache: Path,
    store: StoreBuilder,
    columns: Sequence[str],
) -> Iterator[int]:
    """One rank's job."""
    shard = new_shard(cache)
    for asked, done in answer_rows(llm, rows, seed, columns):
        # Features first: once the answers are on disk, their batch is not run again.
        store_batch(store, llm, done.rows, done.columns)
        found = zip(with_confidence(done), _keys(llm, asked, seed), strict=True)
        append_rows(shard, (answer_record(r) | confidence_of(r) | {"key": key} for r, key in found))
        yield len(done.rows)


def _try(run: Run, keys: Sequence[str], cache: RowCache, estimates: bool) -> None:
    """Judge by a few rows from all over the input, before hours go into the rest."""
    pending, checks_language = _pending(run.examples, keys, cache), run.settings.check_language
    # The same rows each time, so that a run that was stopped is stopped again.
    count = LANGUAGE_ROWS if checks_language else TRIAL_ROWS
    places = range(0, len(keys), max(1, len(keys) // count))[:count]
    size = sum(len(run.examples[i].question) + len(run.examples[i].context or "") for i in places)
    if not checks_language:
        places = places[:: min(size // TRIAL_CHARACTERS + 1, TRIAL_ROWS // 2)]
    rows, keys = [run.examples[i] for i in places], [keys[i] for i in places]
    if run.watched:
        run.watched.extractor()  # Loading is no part of the time.
    began = time.perf_counter()
    _answer_missing(run, rows, keys, cache, "Trying")
    seconds = time.perf_counter() - began
    tried = [with_answer(run, *pair) for pair in zip(rows, cache.read(keys), strict=True)]
    written = [own for own, row in zip(tried, rows, strict=True) if not is_answered(row)]
    if checks_language:
        _check_language(run, written, cache)
    if estimates and run.settings.check_cut_off:
        _check_cut_off(run, written)
    if estimates and logger.isEnabledFor(logging.INFO):
        logger.info("%s", estimate(run, tried, seconds, pending))


def _check_cut_off(run: Run, rows: Sequence[Example]) -> None:
    count, limit = sum(map(is_cut_off, rows)), run.settings.generation.max_new_tokens
    if count >= CLEARLY_MOST * max(len(rows), TRIAL_ROWS // 2):
        raise HalluscopeError(
            f"{count} of {len(rows)} trial answers were cut off at {limit} tokens, and could not "
            f"be labelled. Add --generation.max_new_tokens {4 * limit}, ask for short answers with "
            "--prompt.system 'Answer briefly.', or go on regardless with --check_cut_off false."
        )


def _check_language(run: Run, rows: Sequence[Example], cache: RowCache) -> None:
    shares = unreadable_share(list(map(answer_alone, rows)))
    if sum(shares.values()) > MOSTLY:
        found = ", ".join(f"{share:.0%} {reason}" for reason, share in shares.items())
        language = f"the language {rows[0].language!r}" if rows[0].language else "this language"
        raise HalluscopeError(
            f"{run.llm.provenance.model.name} cannot write {language}: of {len(rows)} trial "
            f"answers, {found} (see {cache.folder}). Choose a model that can with --model, or go "
            "on regardless with --check_language false."
        )


def _warn_of_thinking(run: Run, answered: Sequence[Example]) -> None:
    count = sum(bool(answer_alone(row).thinking) for row in answered)
    if count and not run.settings.prompt.thinking:
        logger.warning(
            "%d of %d responses hold thinking, and prompt.thinking is off. Only their answers are "
            "labelled. If the model is meant to think, add --prompt.thinking true.",
            *(count, len(answered)),
        )


def _keys(llm: LanguageModel, rows: Sequence[Example], seed: int) -> list[str]:
    reading, settings = reading_key(llm.provenance), [_decoding(llm, row) for row in rows]
    digests = {s: settings_digest(s, seed if s.temperature else None) for s in set(settings)}
    return [answer_key(reading, digests[s], row) for s, row in zip(settings, rows, strict=True)]


def _decoding(llm: LanguageModel, row: Example) -> GenerationSettings:
    """The run's settings, but for the rows that the general mixture varies."""
    settings = llm.provenance.generation
    if SAMPLED in row.tags:
        settings = replace(settings, temperature=SAMPLED_TEMPERATURE)
    return replace(settings, until="sentence") if FIRST_SENTENCE in row.tags else settings


def _line(run: Run, row: Example, record: Mapping[str, Any]) -> dict[str, Any]:
    line = _fields(with_answer(run, row, record), *PROMPT_FIELDS, *ANSWER_FIELDS)
    return line | {name: record[name] for name in ("logprobs", "entropies", "key")}


def _fields(row: Example, *names: str) -> dict[str, Any]:
    values = row.to_row()
    return {name: values[name] for name in names if name in values}


def _rounded(values: Iterable[float]) -> tuple[float, ...]:
    return tuple(round(float(value), 5) for value in values)
