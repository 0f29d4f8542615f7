"""A summary of scored answers that need no labels, and the page on which to review them."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from scipy.stats import binomtest

from halluscope.data.groups import group_of
from halluscope.data.record import Example
from halluscope.evaluation.intervals import Estimate
from halluscope.evaluation.metrics import Figure
from halluscope.evaluation.summary import aurocs
from halluscope.report.answer import is_unreliable
from halluscope.report.fragments import ENVIRONMENT, answer_html, script_of
from halluscope.report.marked import MarkedAnswer
from halluscope.report.tables import Table, filled, percentage
from halluscope.storage import digest, replacing

TIME_COLUMNS = ("time", "timestamp", "date", "day", "created_at", "start_time", "created")
# A breakdown lists its commonest values, or its latest days.
LISTED_VALUES = 31
# What `calibrate` needs of a row besides its passages and its label.
KEPT = (
    "id",
    "question",
    "messages",
    "image",
    "response",
    "thinking",
    "token_ids",
    "group",
    "category",
    "language",
)


class Tally:
    """Counts scores as they come, without keeping the rows' texts."""

    def __init__(self, threshold: float):
        self.threshold, self.total, self._flagged, self._warned = threshold, 0, 0, 0
        # By breakdown and value: the flagged rows, and all.
        self._counts: dict[str, dict[str, list[int]]] = defaultdict(dict)
        self._labelled: list[tuple[bool, float, str]] = []

    @property
    def flagged_share(self) -> float:
        return self._flagged / max(self.total, 1)

    def add(self, row: Example, score: Any) -> None:
        self.total, self._flagged = self.total + 1, self._flagged + score.flagged
        self._warned += is_unreliable(score.warnings)
        for name, value in facets(row).items():
            counts = self._counts[name].setdefault(value, [0, 0])
            counts[:] = counts[0] + score.flagged, counts[1] + 1
        if row.hallucinated is not None:
            self._labelled.append((row.hallucinated, score.risk, group_of(row)))

    def sentence(self) -> str:
        warned = f" {self._warned:,} have a warning." if self._warned else ""
        return (
            f"Flagged {self._flagged:,} of {self.total:,} answers, "
            f"{percentage(_share(self._flagged, self.total))}, at a threshold of "
            f"{self.threshold:.3f}.{warned}"
        )

    def tables(self) -> list[Table]:
        tables = [self._against_labels()]
        for name, counts in self._counts.items():
            order = (
                sorted(counts, reverse=True)
                if name == "day"
                else sorted(counts, key=lambda v: -counts[v][1])
            )
            table = Table(f"Flagged by {name}", [name.capitalize(), "Answers", "Flagged"])
            for value in order[:LISTED_VALUES]:
                flagged, total = counts[value]
                table.add(value, f"{total:,}", percentage(_share(flagged, total)))
            if len(order) > LISTED_VALUES:
                table.notes.append(f"{len(order) - LISTED_VALUES:,} more are left out.")
            tables.append(table)
        return filled(*tables)

    def _against_labels(self) -> Table | None:
        if not self._labelled:
            return None
        labels, risks, groups = map(np.array, zip(*self._labelled, strict=True))
        caught, flagged = (
            int((labels & (risks > self.threshold)).sum()),
            int((risks > self.threshold).sum()),
        )
        table = Table(f"Against the {len(labels):,} labels", ["", "Value"])
        table.add("AUROC", aurocs(labels, {"probe": risks}, groups)["probe"])
        table.add("precision", _share(caught, flagged, "no labelled answer is flagged"))
        table.add("recall", _share(caught, int(labels.sum()), "no answer is labelled hallucinated"))
        return table


def facets(row: Example) -> dict[str, str]:
    """Return the category, model and day of a row, where it has them."""
    other = {str(name).casefold(): value for name, value in {**row.tags, **row.other}.items()}
    day = next(filter(None, (_day(other.get(name)) for name in TIME_COLUMNS)), None)
    values = {"category": row.category, "model": other.get("model"), "day": day}
    return {name: value[:80] for name, value in values.items() if value and isinstance(value, str)}


def write_page(
    path: Path,
    title: str,
    answers: Iterable[tuple[MarkedAnswer, Sequence[Any]]],
    tally: Tally,
    left_out: Callable[[], int],
) -> None:
    """Write answers and their warnings as one page. `tally` is complete once they are read."""
    passages: dict[str, int] = {}  # The page holds each passage once, by its number.
    content = ""
    with TemporaryFile("w+", encoding="utf-8", dir=path.parent) as spool:
        for answer, warnings in answers:
            row, new = answer.row, []
            for text in row.passages:
                if (name := digest(text)) not in passages:
                    passages[name] = len(passages)
                    new.append(text)
            item = {
                "row": {name: value for name, value in row.to_row().items() if name in KEPT},
                "passages": [passages[digest(text)] for text in row.passages],
                "newPassages": new,
                "risk": answer.risk,
                "facets": list(facets(row).values()),
                "html": str(answer_html(answer, tally.threshold, warnings, facets(row).values())),
            }
            content = digest(content, item["row"])
            spool.write(f"{htmlsafe_json_dumps(item, json.dumps, ensure_ascii=False)}\n")
        spool.seek(0)
        facts = {"title": f"Answers in {title}", "left_out": left_out(), "content": content}
        pieces: Iterator[str] = ENVIRONMENT.get_template("scores.html").generate(
            tally=tally, items=spool, **facts, **script_of("scores.js")
        )
        with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
            file.writelines(pieces)


def _share(count: int, total: int, if_none: str = "there are no rows") -> Figure:
    """Return a share with Wilson's interval, which takes the rows to be independent."""
    if not total:
        return Estimate.undefined(0, if_none).to_json()
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return Estimate(count / total, float(low), float(high), total).to_json()


def _day(value: Any) -> str | None:
    """Return the date of a time in ISO's format, or in Unix seconds or a fraction of them."""
    if unix := re.fullmatch(r"(\d{10})(?:\d{3}){0,3}(?:\.\d*)?", str(value)):
        return datetime.fromtimestamp(int(unix[1]), UTC).date().isoformat()
    return date[0] if (date := re.match(r"\d{4}-\d\d-\d\d", str(value))) else None
