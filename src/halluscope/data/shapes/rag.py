"""The rows of RAGAS, DeepEval and LangChain's retrieval chains."""

import re

from halluscope.data.shapes.messages import is_conversation
from halluscope.data.shapes.payloads import to_documents, to_messages, to_output
from halluscope.data.shapes.row import Cell, Row, RowShape

_TRUTHS = ("ground_truth", "ground_truths")
# DeepEval joins passages with a bare bar in CSV and JSONL. A table's bars have spaces around them.
_BAR = re.compile(r"(?<=[^\s|:-])\|(?=[^\s|:-])")
_SOURCE = re.compile(r"\Adeepeval_source=.*?,deepeval_context=")


def ragas(row: Row) -> RowShape | None:
    if row.find("user_input"):
        return RowShape("RAGAS", {"question": _question(row, "user_input")})
    if not row.find(*_TRUTHS):
        return None
    if row.find("response"):
        reference = row.find("reference", "references", "answer", "answers", *_TRUTHS)
        return RowShape("RAGAS", {"reference": reference})
    # Before version 0.2, `answer` was the model's.
    reference = row.find("reference", "references", *_TRUTHS)
    return RowShape("RAGAS", {"reference": reference, "response": row.find("answer")})


def deepeval(row: Row) -> RowShape | None:
    if not row.find("actual_output", "expected_output", "retrieval_context"):
        return None
    # `context` is what should have been retrieved, and `retrieval_context` what the model saw.
    given = (row.find(name) for name in ("retrieval_context", "context") if row.get(name))
    context = next(given, None)
    is_own = not row.find("question")
    return RowShape(
        "DeepEval",
        {
            "question": _question(row, "input"),
            "context": _passages(row, context) if context and is_own else None,
            "response": row.find("response", "actual_output"),
            "reference": row.find(
                "reference", "references", "answer", "answers", "expected_output"
            ),
        },
    )


def langchain(row: Row) -> RowShape | None:
    """Read the output of a retrieval chain, in which `answer` is the model's."""
    question, answer = row.find("input", "query"), row.find("answer", "result")
    if not (question and answer) or row.find("question", "response"):
        return None
    documents = row.find("source_documents", "context")
    if not (documents and isinstance(row.get(*documents.columns), list)):
        return None
    if is_conversation(row.get(*question.columns)):
        return None
    cells = {
        "question": question,
        "context": Cell(to_documents(documents.value), documents.columns),
        "response": Cell(to_output(answer.value), answer.columns),
    }
    if history := row.get("chat_history"):
        cells["messages"] = Cell(to_messages(history), ("chat_history",))
    return RowShape("LangChain", cells)


def passages(row: Row) -> RowShape | None:
    """Find a row's passages. Other names for `context`, in a row of any shape."""
    if row.get("context"):
        return None
    for name in ("retrieved_contexts", "contexts", "retrieval_context", "passages"):
        if (cell := row.find(name)) and not isinstance(cell.value, int | float):
            return RowShape("", {"context": Cell(row.get(name), cell.columns)})
    return None


def _question(row: Row, name: str) -> Cell | None:
    return row.find("question") if is_conversation(row.get(name)) else row.find("question", name)


def _passages(row: Row, cell: Cell) -> Cell:
    items = row.get(cell.columns[0])
    items = _BAR.split(items) if isinstance(items, str) else items
    if isinstance(items, list):
        items = [_SOURCE.sub("", item) if isinstance(item, str) else item for item in items]
    return Cell(items, cell.columns)
