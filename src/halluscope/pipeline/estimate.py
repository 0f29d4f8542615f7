"""Trying a few of a run's rows first: what the rest will cost, and whether it is worth it."""

import logging
import time
from collections.abc import Sequence

from halluscope.calls import flag
from halluscope.data.record import Example
from halluscope.data.thinking import answer_alone
from halluscope.errors import HalluscopeError
from halluscope.features.names import stored_columns
from halluscope.labels.degenerate import unreadable_share
from halluscope.labels.labeller import is_cut_off
from halluscope.models.memory import cached_values, in_use
from halluscope.pipeline.keys import is_answered
from halluscope.pipeline.run import Run
from halluscope.pipeline.stages.generate import answer_keys, generate

logger = logging.getLogger(__name__)

# In a full batch, writing an answer takes so many times as long as reading it with its prompt.
WRITING_COST = 1.2
# A run is long from so many rows, or from so many operations, which take two cores half a minute.
LONG_ROWS, LONG_OPERATIONS = 512, 10**13
CHARACTERS_A_TOKEN, IMAGE_TOKENS = 4, 500
# A long run first tries a few rows, with no more than so many characters among them.
TRIAL_ROWS, TRIAL_CHARACTERS = 16, 8000
LANGUAGE_ROWS, MOSTLY = 32, 0.5
# Of 16 rows, chance takes a true share of 40% this high in one run of 200.
CLEARLY_MOST = 0.75


def is_long(run: Run, pending: Sequence[Example]) -> bool:
    """Tell roughly whether answering these rows takes long enough for a trial to pay."""
    if not pending:
        return False
    answer, shape = run.settings.generation.max_new_tokens / 2, run.llm.provenance.model
    tokens = sum(
        (len(row.question) + len(row.context or "")) / CHARACTERS_A_TOKEN
        + (answer + IMAGE_TOKENS * bool(row.image))
        for row in pending
    )
    weights = 12 * shape.depth * int(shape.config["hidden_size"] or 0) ** 2
    return len(pending) >= LONG_ROWS or 2 * weights * tokens >= LONG_OPERATIONS


def estimate(run: Run, tried: Sequence[Example], seconds: float, pending: Sequence[Example]) -> str:
    """Describe the cost of the `pending` rows. The `tried` ones were answered in `seconds`."""
    rest = "Labelling, training and any guard's tuning come on top."
    if run.cache.ranks.size > 1 or run.llm.model.vllm:
        # vLLM would read the rows from its cache. So few rows leave a device mostly idle.
        most = _duration(seconds * len(pending) / len(tried))
        return f"Expect at most {most} for {len(pending):,} rows. {rest}"
    extractor, model = run.llm.extractor(), run.llm.model
    # Their answers were written in a nearly empty batch, but reading them fills its passes.
    began = time.perf_counter()
    list(extractor.read(tried, stored_columns(run.features, run.prefixes), with_confidence=True))
    each = (time.perf_counter() - began) / len(tried)
    rows = sum(1 if is_answered(row) else WRITING_COST for row in pending)
    tokens = sum(len(extractor.encoder.with_passages(row).tokens) for row in tried) / len(tried)
    cached = min(extractor.engine.backend.batch_tokens, tokens * len(pending))
    peak = in_use(model.device) + cached * cached_values(model.config) * model.module.dtype.itemsize
    return (
        f"Expect about {_duration(each * rows + seconds)} and {peak / 1e9:.1f} GB of memory for "
        f"{len(pending):,} rows. {rest}"
    )


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 2):.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"


def try_first(run: Run, estimates: bool = False) -> None:
    """Answer a few rows from all over the input, before hours go into the rest."""
    keys = answer_keys(run, run.examples)
    missing = run.cache.index("answers").missing(keys)
    pending = [row for row, key in zip(run.examples, keys, strict=True) if key in missing]
    if estimates and not pending:
        logger.info("No row is left for the model to answer.")
    estimates = bool(pending) and (estimates or is_long(run, pending))
    if not (estimates or run.settings.check_language):
        return
    checks_language = run.settings.check_language
    # The same rows each time, so that a run that was stopped is stopped again.
    count = LANGUAGE_ROWS if checks_language else TRIAL_ROWS
    rows = run.examples[:: max(1, len(keys) // count)][:count]
    if not checks_language:
        size = sum(len(row.question) + len(row.context or "") for row in rows)
        rows = rows[:: min(size // TRIAL_CHARACTERS + 1, TRIAL_ROWS // 2)]
    if pending and run.cache.ranks.size == 1:
        run.llm.extractor()  # Loading is no part of the time.
    began = time.perf_counter()
    tried = generate(run, rows, stored_columns(run.features, run.prefixes), "Timing a few rows")
    seconds = time.perf_counter() - began
    written = [answer for answer, row in zip(tried, rows, strict=True) if not is_answered(row)]
    if checks_language:
        _check_language(run, written)
    if estimates and run.settings.check_cut_off:
        _check_cut_off(run, written)
    if estimates and logger.isEnabledFor(logging.INFO):
        logger.info("%s", estimate(run, tried, seconds, pending))


def _check_cut_off(run: Run, rows: Sequence[Example]) -> None:
    count, limit = sum(map(is_cut_off, rows)), run.settings.generation.max_new_tokens
    if count >= CLEARLY_MOST * max(len(rows), TRIAL_ROWS // 2):
        raise HalluscopeError(
            f"{count} of {len(rows)} trial answers were cut off at {limit} tokens, and could not "
            f"be labelled. Add {flag('generation.max_new_tokens', 4 * limit)}, ask for short "
            f"answers with {flag('prompt.system', 'Answer briefly.')}, or go on regardless with "
            f"{flag('check_cut_off', 'false')}.",
            setting="generation.max_new_tokens",
        )


def _check_language(run: Run, rows: Sequence[Example]) -> None:
    shares = unreadable_share(list(map(answer_alone, rows)))
    if sum(shares.values()) > MOSTLY:
        causes = ", ".join(f"{share:.0%} {reason}" for reason, share in shares.items())
        language = f"the language {rows[0].language!r}" if rows[0].language else "this language"
        raise HalluscopeError(
            f"{run.llm.provenance.model.name} cannot write {language}: of {len(rows)} trial "
            f"answers, {causes} (see {run.cache.index('answers').folder}). Choose a model that "
            f"can with {flag('model')}, or go on regardless with "
            f"{flag('check_language', 'false')}.",
            setting="model",
        )
