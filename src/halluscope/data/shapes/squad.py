"""The rows of SQuAD and TriviaQA."""

from collections.abc import Iterator, Mapping
from typing import Any

from halluscope.data.shapes.row import Cell, Row, RowShape
from halluscope.data.values import to_answers
from halluscope.errors import HalluscopeError


def squad(row: Row) -> RowShape | None:
    """Read a row in SQuAD's shape.

    In SQuAD 2, a question about a paragraph that lists no answers has none.
    """
    if row.find("unanswerable", "is_impossible", "reference", "references"):
        return None
    cell = row.find("answers.text", "answers")
    if cell and row.get(*cell.columns) in ([], ()) and row.find("context", "answers.answer_start"):
        return RowShape("SQuAD 2", {"unanswerable": Cell(True, cell.columns)})
    return None


def aliases(row: Row) -> RowShape | None:
    """Read TriviaQA with its aliases in a column of their own."""
    answer, others = row.find("answer"), row.find("aliases", "answer_aliases")
    if not (answer and others) or row.find("reference", "references"):
        return None
    answers = [*to_answers(answer.value), *to_answers(others.value)]
    return RowShape("TriviaQA", {"reference": Cell(answers, answer.columns + others.columns)})


def nested_questions(raw: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Yield the row itself or, for SQuAD's file, article or paragraph, each of its questions."""
    for key in ("data", "paragraphs", "qas"):
        if key in raw and "question" not in raw and _holds_questions(Row(raw), key):
            shared = {name: value for name, value in raw.items() if name not in (key, "id")}
            if "title" in shared:
                shared.setdefault("group", shared.pop("title"))
            for item in Row(raw).get(key):
                if not isinstance(item, Mapping):
                    raise HalluscopeError(f"{key!r} must hold objects, not {item!r:.60}.")
                yield from nested_questions({**shared, **item})
            return
    yield raw


def _holds_questions(row: Row, key: str) -> bool:
    inner = {"data": "paragraphs", "paragraphs": "qas", "qas": "question"}[key]
    return row.get(key) == [] or row.find(f"{key}.0.{inner}") is not None
