"""Labels out to a spreadsheet for a person to check, and back with the corrections."""

import csv
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from halluscope.data.columns import find_column
from halluscope.data.files.escaping import REVIEW_COLUMNS, guarded, unguarded
from halluscope.data.files.tables import read_placed_rows
from halluscope.data.record import Example
from halluscope.data.values import normalise, read_cell, to_outcome
from halluscope.errors import HalluscopeError
from halluscope.labels.labeller import Label, Outcome
from halluscope.storage import replacing

_LISTED_ROWS = 10


def write_review(path: Path, rows: Sequence[Example], labels: Sequence[Label]) -> None:
    # Without the byte order mark, Excel reads the file in a legacy encoding.
    with replacing(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(REVIEW_COLUMNS)
        for row, label in zip(rows, labels, strict=True):
            texts = (row.id, row.image, row.question, _one_cell(row.reference), row.response)
            writer.writerow([*(guarded(text or "") for text in texts), label.outcome])


def read_corrections(path: Path, rows: Sequence[Example]) -> dict[str, Outcome]:
    """Return the outcome of every row in the file, changed or not.

    Rows may be sorted or deleted.
    """
    by_id = {normalise(row.id): row for row in rows} | {row.id: row for row in rows}
    outcomes: dict[str, Outcome] = {}
    faults = []
    for place, raw in read_placed_rows(str(path), key_column="id"):
        cells = _cells(path, raw)
        try:
            row_id, outcome = _correction(cells, by_id)
            if outcomes.setdefault(row_id, outcome) != outcome:
                raise HalluscopeError(f"{row_id!r:.60} has another outcome above. Keep one row.")
        except HalluscopeError as error:
            faults.append(f"{path}, {place}: {error}")
    if len(faults) > _LISTED_ROWS:
        faults[_LISTED_ROWS:] = [f"And {len(faults) - _LISTED_ROWS:,} more rows."]
    if faults or not outcomes:
        raise HalluscopeError("\n".join(faults) or f"{path} has no rows. Name the reviewed file.")
    return outcomes


def _one_cell(answers: Sequence[str]) -> str:
    """Write a list as one cell, in the form that `--data` reads back."""
    if len(answers) > 1 or "".join(answers).startswith(("[", "{")):
        return json.dumps(answers, ensure_ascii=False)
    return "".join(answers)


def _cells(path: Path, raw: Mapping[str, Any]) -> dict[str, str]:
    cells = {}
    for name in ("id", "response", "outcome"):
        if (column := find_column(raw, [name])) is None:
            raise HalluscopeError(
                f"{path} has no column {name!r}. Keep the columns id, response and outcome."
            )
        cells[name] = "" if raw[column] is None else str(raw[column])
    return cells


def _readings(cell: str) -> list[str]:
    """Return the ways in which a cell may be read.

    Some spreadsheets take the leading apostrophe away themselves, and some pad cells.
    """
    return [unguarded(cell), unguarded(cell.strip()), unguarded(f"'{cell}")]


def _comparable(text: str) -> list[str]:
    return normalise(text).split()


def _correction(cells: Mapping[str, str], by_id: Mapping[str, Example]) -> tuple[str, Outcome]:
    ids = _readings(cells["id"])
    row = next((by_id[i] for i in (*ids, *map(normalise, ids)) if i in by_id), None)
    if row is None:
        raise HalluscopeError(
            f"this run has no id {ids[0]!r:.60}. Undo any change to the ids, or remove the row."
        )
    outcome = cast(Outcome, read_cell(cells, "outcome", to_outcome))
    if _comparable(row.response or "") not in map(_comparable, _readings(cells["response"])):
        raise HalluscopeError(
            f"the response of {row.id!r:.60} is not the run's, which is {row.response!r:.60}. "
            "Restore it, or export the labels again and review the new answer."
        )
    return row.id, outcome
