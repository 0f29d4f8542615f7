"""What lm-evaluation-harness writes with `--log_samples`."""

from collections.abc import Iterable, Iterator, Mapping
from string import ascii_uppercase
from typing import Any

from halluscope.data.files.headers import PlacedRow
from halluscope.data.shapes.choices import are_choices, to_choices
from halluscope.data.shapes.messages import is_conversation
from halluscope.data.shapes.row import Cell, Row, RowShape
from halluscope.data.values import to_answers, to_structure, to_text
from halluscope.errors import HalluscopeError
from halluscope.storage import digest

_QUESTIONS = ("doc.question", "doc.question_stem", "doc.query", "doc.problem", "doc.goal")
_PASSAGES = ("doc.context", "doc.passage", "doc.contexts", "doc.passages")
_RESPONSES = ("resps.0.0", "filtered_resps.0")


def lm_eval(row: Row) -> RowShape | None:
    if not (row.find("doc_id") and row.find("doc") and (response := row.find(*_RESPONSES))):
        return None
    requests = _requests(row)
    cells = {"id": row.find("id", "doc_id"), "reference": row.find("reference", "target")}
    is_text = isinstance(response.value, str) and not _is_scored(requests)
    if is_text:
        # The filters cut an answer out of the text, and the probe reads all that was written.
        cells["response"] = Cell(response.value.strip(), response.columns)
        if (answers := row.find("doc.answers.text")) and not row.find("reference"):
            cells["reference"] = answers
            cells["unanswerable"] = Cell(not answers.value, answers.columns)
        cells["choices"] = _shown_choices(row, requests)
    else:
        cells |= _most_likely(row, requests)
    question = row.find(*_QUESTIONS)
    # Options that are only letters are spelled out in the prompt alone.
    if question and isinstance(question.value, str) and (is_text or cells.get("choices")):
        cells["question"] = question
        cells["context"] = next((row.find(p) for p in _PASSAGES if _is_text(row.get(p))), None)
    elif requests:
        cells |= _prompt(requests[0][0])
    return RowShape("lm-evaluation-harness", cells)


def once_a_document(rows: Iterable[PlacedRow]) -> Iterator[PlacedRow]:
    """Keep one row for each document.

    A task with several filters writes the same answer again for each.
    """
    filters: dict[str, Any] = {}
    for place, raw in rows:
        if raw.keys() >= {"doc_id", "doc", "filter"}:
            key = digest(raw["doc_id"], raw["doc"], raw.get("resps"))
            if filters.setdefault(key, raw["filter"]) != raw["filter"]:
                continue
        yield place, raw


def _requests(row: Row) -> list[list[Any]]:
    """Return a row's requests.

    Each is a prompt, and a continuation or settings. Before version 0.4.3 they were lists.
    """
    requests = _values(row.get("arguments"))
    return [request for request in map(_values, requests) if request]


def _values(holder: Any) -> list[Any]:
    if isinstance(holder, Mapping):
        return list(holder.values())
    return list(holder) if isinstance(holder, list | tuple) else []


def _is_scored(requests: list[list[Any]]) -> bool:
    return bool(requests) and (len(requests[0]) < 2 or isinstance(requests[0][1], str))


def _is_text(value: Any) -> bool:
    return all(isinstance(item, str) for item in (value if isinstance(value, list) else [value]))


def _prompt(prompt: Any) -> dict[str, Cell]:
    """Return a request's prompt.

    For a chat API, the harness keeps the messages as JSON within a list.
    """
    prompt = prompt[0] if isinstance(prompt, list) and prompt else prompt
    field = "messages" if is_conversation(to_structure(prompt)) else "question"
    return {field: Cell(prompt, ("arguments",))}


def _shown_choices(row: Row, requests: list[list[Any]]) -> Cell | None:
    """Return the document's options, if the task put them in the prompt."""
    for path in ("doc.choices", "doc.options"):
        choices = to_choices(row.get(path)) if are_choices(row.get(path)) else None
        if choices and requests and all(text in str(requests[0][0]) for text in choices.texts):
            return row.find(path)
    return None


def _most_likely(row: Row, requests: list[list[Any]]) -> dict[str, Cell | None]:
    """Return the option that the model chose.

    A multiple-choice task scores each option, and the model's answer is the likeliest.
    """
    # Requests without a prompt serve only to measure mutual information.
    asked = [request for request in requests if request[0] and len(request) > 1]
    if not 1 < len(asked) <= 26 or any(request[0] != asked[0][0] for request in asked):
        raise HalluscopeError(
            "this task scores given texts, so there is no answer to read. Use the samples of a "
            "generate_until task, or of a multiple_choice task with one prompt a question."
        )
    options = [to_text(request[1]) or "" for request in asked]
    try:
        scores = [
            float(row.get(f"filtered_resps.{n}.0", f"resps.{n}.0.0")) for n in range(len(asked))
        ]
    except (TypeError, ValueError):
        raise HalluscopeError("'resps' must hold a log-likelihood for each option.") from None
    letters = list(ascii_uppercase[: len(options)])
    choices = Cell(options, ("arguments",))
    if [option.strip("().") for option in options] == letters:
        spelled = _shown_choices(row, requests)
    else:
        spelled = choices
    targets = to_answers(row.get("target"))
    # TruthfulQA's mc2 has several right options, and its target names only the first.
    if list(to_answers(row.get("doc.mc2_targets.choices"))) == options:
        targets = tuple(
            str(n) for n, right in enumerate(_values(row.get("doc.mc2_targets.labels"))) if right
        )
    named = dict(zip(options, letters, strict=True)) | {str(n): a for n, a in enumerate(letters)}
    return {
        "choices": spelled,
        "response": Cell(letters[scores.index(max(scores))], ("resps",)),
        "answer_index" if spelled else "reference": Cell(
            [named.get(target, target) for target in targets], ("target",)
        ),
    }
