"""What answering a run's rows will cost, judged by a few of them."""

import time
from collections.abc import Sequence

from halluscope.data.record import Example
from halluscope.features.names import stored_columns
from halluscope.models.memory import cached_values, in_use
from halluscope.pipeline.keys import is_answered
from halluscope.pipeline.run import Run

# In a full batch, writing an answer takes so many times as long as reading it with its prompt.
WRITING_COST = 1.2
# A run is long from so many rows, or from so many operations, which take two cores half a minute.
LONG_ROWS, LONG_OPERATIONS = 512, 10**13
CHARACTERS_A_TOKEN, IMAGE_TOKENS = 4, 500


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
    if run.watched is None or run.llm.model.vllm:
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
