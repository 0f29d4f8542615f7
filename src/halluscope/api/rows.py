"""Reading, answering and labelling rows. Each step gives a DataFrame that the next one takes."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from halluscope.api.arguments import quiet_call, settings_of
from halluscope.api.model import Model, opened
from halluscope.custom import Custom
from halluscope.data.columns import FIELDS
from halluscope.data.files.memory import GivenRows
from halluscope.data.record import LABEL_COLUMNS, Example
from halluscope.data.sources import ExampleSettings, load_examples
from halluscope.data.values import to_plain
from halluscope.errors import HalluscopeError
from halluscope.labels.labeller import Label, Labeller
from halluscope.labels.settings import LabelSettings, make_labeller
from halluscope.pipeline.checks import check_lengths
from halluscope.pipeline.keys import is_answered
from halluscope.pipeline.llm import LanguageModel
from halluscope.pipeline.progress import model_progress
from halluscope.pipeline.stages.generate import answer_rows, confidence_of, with_confidence
from halluscope.pipeline.stages.label import measured_in_chunks
from halluscope.pipeline.stages.split import FITTED
from halluscope.storage import settings_digest

logger = logging.getLogger(__name__)

Data: TypeAlias = pd.DataFrame | Iterable[Any] | str | Path | Callable[[], Iterable[Any]]
# In a DataFrame's `attrs`: a digest of the prompt that its answers were written under.
PROMPT = "halluscope_prompt"
# The sections of settings that each labeller reads.
READS = {"similarity": {"similarity"}, "entailment": {"entailment"}, "judge": {"judge"}}
READS["auto"] = {"entailment", "judge"}


@dataclass(frozen=True)
class Rows:
    """Examples, with what their DataFrame had besides its columns."""

    examples: list[Example]
    index: pd.Index | None
    attrs: dict[Any, Any]

    @classmethod
    def of(cls, data: Data, settings: ExampleSettings | None = None, seed: int = 0) -> "Rows":
        settings = replace(settings or ExampleSettings(), source=source_of(data))
        examples = list(load_examples(settings, seed, keep_other=True))
        if not isinstance(data, pd.DataFrame | pd.Series):
            return cls(examples, None, {})
        lines_up = len(data) == len(examples) and settings.format == "rows"
        return cls(examples, data.index if lines_up else None, dict(data.attrs))

    def to_pandas(self) -> pd.DataFrame:
        frame = pd.DataFrame(list(map(_line, self.examples)), index=self.index)
        own = [name for name in FIELDS if name in frame]
        frame = frame[[*own, *frame.columns.drop(own)]]
        frame = frame.astype({"hallucinated": "boolean"} if "hallucinated" in frame else {})
        frame.attrs = self.attrs
        return frame

    def check_prompt(self, llm: LanguageModel) -> None:
        if self.attrs.get(PROMPT) not in (None, settings_digest(llm.settings.prompt)):
            logger.warning(
                "These rows were answered under another prompt than this model has. Give the same "
                "`LLM` to `answer` and `extract`."
            )


@quiet_call
def read(
    data: Data,
    *,
    columns: Mapping[str, str] | None = None,
    format: str = "rows",
    limit: int | None = None,
    seed: int = 0,
    **settings: Any,
) -> pd.DataFrame:
    """Check rows of any known shape, and give them under the names of an input row's fields.

    The other functions read their `data` in the same way, so call this one only to map columns,
    take a sample or read a benchmark. Columns that fill no field are kept, and so is the index of
    a DataFrame that is read whole.

    Args:
        data: A DataFrame, a `datasets` object, a list of dicts or of questions, a function that
            gives one of those, a file, a hub data set, or `"facts"` for the built-in questions.
        columns: Your column for each field, as in `{"question": "Prompt"}`.
        format: A benchmark's format, such as `truthfulqa`.
        limit: Take a seeded sample of this many rows.
        seed: The seed of that sample.
        settings: Any other of a recipe's `examples` settings, such as `hub_split`.
    """
    given = {"columns": dict(columns or {}), "format": format, "limit": limit, **settings}
    if taken := settings.keys() & {"source", "reader"}:
        raise HalluscopeError(f"`read` takes no {taken.pop()!r}. Give that as `data`.")
    return Rows.of(data, settings_of(ExampleSettings, given, "`read`"), seed).to_pandas()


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
    rows, llm = Rows.of(data), opened(model)
    found = {row.id: row for row in rows.examples}
    if not (pending := [row for row in rows.examples if not is_answered(row)]):
        logger.warning("Every row has an answer. For new ones, drop `response` and `token_ids`.")
        return rows.to_pandas()
    check_lengths(pending, llm, [])
    with model_progress("Answering", llm, len(pending)) as stored:
        for _, done in answer_rows(llm, pending, seed):
            found |= {row.id: _unlabelled(row) for row in with_confidence(done)}
            stored(len(done.rows))
    attrs = rows.attrs | {PROMPT: settings_digest(llm.settings.prompt)}
    return Rows(list(found.values()), rows.index, attrs).to_pandas()


@quiet_call
def label(
    data: Data,
    labeller: str | Callable[..., Any] = "match",
    *,
    similarity: Mapping[str, Any] | None = None,
    entailment: Mapping[str, Any] | None = None,
    judge: Mapping[str, Any] | None = None,
    device: str = "auto",
    progress: bool = False,
) -> pd.DataFrame:
    """Judge each row's `response`. A `hallucinated` label of your own is kept as it is.

    Args:
        data: Answered rows. Labels that an earlier call gave them are replaced.
        labeller: match, similarity, entailment, judge or auto. Or a function of your own, from a
            row's dict to True for a hallucination, False, `"abstained"` or None.
        similarity: That labeller's settings, as under `labels.similarity` in a recipe.
        entailment: That labeller's settings, such as `{"model": ...}`.
        judge: That labeller's settings, such as `{"model": ..., "url": ...}`.
        device: Where a labeller's model runs.
        progress: Show a progress bar.

    Returns:
        The rows with `outcome`, `label_reason`, any `label_score`, and `hallucinated`, which is
            missing where the outcome is `abstained` or `unlabelled`.
    """
    given = {"similarity": similarity, "entailment": entailment, "judge": judge}
    sections = {name: own for name, own in given.items() if own}
    chosen = labeller if isinstance(labeller, str) else Custom.of(labeller)
    settings = settings_of(LabelSettings, {"labeller": chosen, **sections}, "`label`")
    if unused := sections.keys() - READS.get(settings.name, set()):
        name = unused.pop()
        raise HalluscopeError(f'`{name}` is not used by this labeller. Add `labeller="{name}"`.')
    rows, made = Rows.of(data), make_labeller(settings, device)
    examples = list(map(_unlabelled, rows.examples))
    made.check_answers(examples)
    # Thresholds by rank must not come from rows that the data sets aside for testing.
    fit_on = [row.split in (None, *FITTED) for row in examples]
    labels = made.label(examples, fit_on if any(fit_on) else None, partial(_measure, made))
    return replace(rows, examples=list(map(_labelled, examples, labels))).to_pandas()


def source_of(data: Data) -> str:
    is_prose = isinstance(data, str) and " " in data and not re.search(r"/|\.\w+$", data)
    if is_prose and not os.path.lexists(str(data)):
        raise HalluscopeError(
            f"There is no file {data!r:.80}. To give a question, put it in a list."
        )
    if isinstance(data, str | Path):
        return str(data)
    return GivenRows.of(Custom.of(data).function() if callable(data) else data)


def label_of(row: Example) -> Label:
    """The label that `label` or the user has written in a row."""
    outcome, reason = (to_plain(row.other.get(name)) for name in LABEL_COLUMNS[:2])
    if row.hallucinated is None:
        found = Label("abstained" if outcome == "abstained" else "unlabelled", reason)
    else:
        found = Label("hallucinated" if row.hallucinated else "correct", reason)
    if outcome != found.outcome and "label_reason" in row.other:
        raise HalluscopeError(
            f"Row {row.id!r} has the outcome {outcome!r}, and `hallucinated` is "
            f"{row.hallucinated}. Change both, or drop `outcome` and `label_reason`."
        )
    return found


def _measure(labeller: Labeller, rows: Sequence[Example]) -> list[Label]:
    return list(chain.from_iterable(measured_in_chunks(labeller, rows)))


def _labelled(row: Example, found: Label) -> Example:
    added = dict(zip(LABEL_COLUMNS, (found.outcome, found.reason, found.score), strict=True))
    if found.score is None:
        del added["label_score"]
    verdict = {"correct": False, "hallucinated": True}.get(found.outcome)
    return replace(row, hallucinated=verdict, other={**row.other, **added})


def _unlabelled(row: Example) -> Example:
    """Without what an earlier call of `label` has written."""
    if to_plain(row.other.get("outcome")) is None or "label_reason" not in row.other:
        return row
    is_given = to_plain(row.other["label_reason"]) == "given"
    other = {name: value for name, value in row.other.items() if name not in LABEL_COLUMNS}
    return replace(row, hallucinated=row.hallucinated if is_given else None, other=other)


def _line(row: Example) -> dict[str, Any]:
    line = replace(row, other={}).to_row() | confidence_of(row)
    if "outcome" in row.other:
        line["hallucinated"] = row.hallucinated
    lists = {
        name: list(value) if isinstance(value, tuple) else value for name, value in line.items()
    }
    return lists | dict(row.other)
