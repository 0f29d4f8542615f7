"""Rows as the public functions take and give them: any data in, and a DataFrame out."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from halluscope.custom import Custom
from halluscope.data.columns import FIELDS
from halluscope.data.files.memory import GivenRows
from halluscope.data.record import LABEL_COLUMNS, Example
from halluscope.data.sources import ExampleSettings, load_examples
from halluscope.data.values import to_plain
from halluscope.errors import HalluscopeError
from halluscope.labels.labeller import Label

Data: TypeAlias = pd.DataFrame | Iterable[Any] | str | Path | Callable[[], Iterable[Any]]


@dataclass(frozen=True)
class Rows:
    """Examples, with what their DataFrame had besides its columns."""

    examples: list[Example]
    index: pd.Index | None
    attrs: dict[Any, Any]

    @classmethod
    def of(
        cls,
        data: Data,
        settings: ExampleSettings | None = None,
        seed: int = 0,
        question_for: Callable[[int], str] | None = None,
    ) -> "Rows":
        settings = replace(settings or ExampleSettings(), source=source_of(data))
        examples = list(load_examples(settings, seed, True, question_for))
        if not isinstance(data, pd.DataFrame | pd.Series):
            return cls(examples, None, {})
        lines_up = len(data) == len(examples) and settings.format == "rows"
        return cls(examples, data.index if lines_up else None, dict(data.attrs))

    def to_pandas(self) -> pd.DataFrame:
        frame = pd.DataFrame(list(map(_line, self.examples)), index=self.index)
        known = [name for name in FIELDS if name in frame]
        frame = frame[[*known, *frame.columns.drop(known)]]
        frame = frame.astype({"hallucinated": "boolean"} if "hallucinated" in frame else {})
        frame.attrs = self.attrs
        return frame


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
    """Return the label that `label` or the user has written in a row."""
    outcome, reason = (to_plain(row.other.get(name)) for name in LABEL_COLUMNS[:2])
    if row.hallucinated is None:
        label = Label("abstained" if outcome == "abstained" else "unlabelled", reason)
    else:
        claims = to_plain(row.other.get("label_claims"))
        label = Label("hallucinated" if row.hallucinated else "correct", reason, claims=claims)
    if outcome != label.outcome and "label_reason" in row.other:
        raise HalluscopeError(
            f"Row {row.id!r} has the outcome {outcome!r}, and `hallucinated` is "
            f"{row.hallucinated}. Change both, or drop `outcome` and `label_reason`."
        )
    return label


def _line(row: Example) -> dict[str, Any]:
    line = replace(row, other={}).to_row() | row.confidence
    if "outcome" in row.other:
        line["hallucinated"] = row.hallucinated
    lists = {
        name: list(value) if isinstance(value, tuple) else value for name, value in line.items()
    }
    return lists | dict(row.other)


def with_label(row: Example, label: Label) -> Example:
    values = label.outcome, label.reason, label.score, label.claims
    added = dict(zip(LABEL_COLUMNS, values, strict=True))
    added = {n: v for n, v in added.items() if v is not None or n == "label_reason"}
    verdict = {"correct": False, "hallucinated": True}.get(label.outcome)
    return replace(row, hallucinated=verdict, other={**row.other, **added})


def without_label(row: Example) -> Example:
    """Remove what an earlier call of `label` has written."""
    if to_plain(row.other.get("outcome")) is None or "label_reason" not in row.other:
        return row
    is_given = to_plain(row.other["label_reason"]) == "given"
    other = {name: value for name, value in row.other.items() if name not in LABEL_COLUMNS}
    return replace(row, hallucinated=row.hallucinated if is_given else None, other=other)
