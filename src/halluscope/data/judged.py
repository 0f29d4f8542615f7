"""Files of answers that were judged elsewhere, under the column names in common use."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from halluscope.data import values
from halluscope.data.columns import find_column, listed
from halluscope.data.files.escaping import as_exported
from halluscope.data.files.tables import is_sheet, read_placed_rows
from halluscope.errors import HalluscopeError

# The first that a file has is used. In a judged file `answer` is what the model said.
NAMES = {
    "id": ("id",),
    "question": ("question", "prompt"),
    "response": ("response", "model_answer", "answer"),
    "outcome": ("outcome",),
    "hallucinated": ("hallucinated",),
    "correct": ("is_correct", "correct"),
    "score": ("hallucination_score",),
    "action": ("action", "path_taken"),
    "group": ("group",),
}
VERDICTS = ("outcome", "hallucinated", "correct", "score")
MAX_SCORE = 100


@dataclass(frozen=True)
class Judged:
    place: str
    """The file and its line or row."""
    id: str | None
    question: str | None
    response: str | None
    outcome: str
    score: float | None
    """A judge's hallucination score. NaN where the cell holds something else than a number."""
    untouched: bool
    """Whether the file says that no guard acted on this row."""
    group: str | None


def read_judged(source: str) -> list[Judged]:
    rows = []
    mappings: dict[tuple[str, ...], dict[str, str]] = {}
    for line, raw in read_placed_rows(source):
        place = f"{source}, {line}"
        try:
            if (names := tuple(raw)) not in mappings:
                mappings[names] = _match(names)
            cells = as_exported(raw) if is_sheet(source) else raw
            rows.append(_judged(place, cells, mappings[names]))
        except HalluscopeError as error:
            raise HalluscopeError(f"{place}: {error}") from None
    if not rows:
        raise HalluscopeError(f"{source} is empty: it has no rows to compare.")
    return rows


def _match(outcomes: tuple[str, ...]) -> dict[str, str]:
    columns = {name: column for name in NAMES if (column := find_column(outcomes, NAMES[name]))}
    if not columns.keys() & set(VERDICTS):
        raise HalluscopeError(
            f"there is no verdict among the columns {listed(outcomes)}. Add `outcome`, "
            "`hallucinated`, `is_correct` or `hallucination_score`, as `halluscope judge` does."
        )
    return columns


def _judged(place: str, raw: Mapping[str, Any], columns: Mapping[str, str]) -> Judged:
    text = {name: values.read_cell(raw, column, values.to_text) for name, column in columns.items()}
    score = _number(text["score"]) if "score" in text else None
    verdict = next(name for name in VERDICTS if name in columns)
    if text[verdict] is None:
        outcome = "unlabelled"
    elif verdict == "outcome":
        outcome = values.read_cell(raw, columns[verdict], values.to_outcome)
    elif verdict != "score":
        flag = values.read_cell(raw, columns[verdict], values.to_flag)
        outcome = _verdict(flag == (verdict == "hallucinated"))
    elif score is not None and 0 <= score <= MAX_SCORE:
        outcome = _verdict(score > MAX_SCORE / 2)
    else:
        outcome = "unlabelled"
    action = (text.get("action") or "").casefold()
    return Judged(
        place=place,
        id=text.get("id"),
        question=text.get("question"),
        response=(text["response"] or "") if "response" in text else None,
        outcome=outcome,
        score=score,
        untouched=action == "pass" or "untouched" in action,
        group=text.get("group"),
    )


def _verdict(wrong: bool) -> str:
    return "hallucinated" if wrong else "correct"


def _number(text: str | None) -> float:
    try:
        return float((text or "").replace(",", "."))
    except ValueError:
        return math.nan
