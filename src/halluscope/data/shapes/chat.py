"""Chat logs, and the input and output files of OpenAI's batches."""

import logging
from collections.abc import Iterable, Iterator, Mapping

from halluscope.calls import flag
from halluscope.data.files.headers import BadRow, PlacedRow
from halluscope.data.files.tables import read_placed_rows
from halluscope.data.shapes.messages import failed_request, is_conversation, is_reply
from halluscope.data.shapes.row import Cell, Row, RowShape
from halluscope.data.values import to_text
from halluscope.errors import HalluscopeError

logger = logging.getLogger(__name__)

_REQUESTS = ("request.body", "request", "body")
_CONVERSATIONS = (
    *("messages", "conversations", "conversation", "turns", "user_input", "input", "prompt"),
    *(f"{request}.{key}" for request in _REQUESTS for key in ("messages", "input")),
)
_SYSTEMS = (
    *("system", "system_prompt"),
    *(f"{request}.{key}" for request in _REQUESTS for key in ("system", "instructions")),
)
_PROMPTS = tuple(f"{request}.{key}" for request in _REQUESTS for key in ("input", "prompt"))


def chat(row: Row) -> RowShape | None:
    path = row.first_that(is_conversation, _CONVERSATIONS)
    if path is None and not row.find("question"):
        is_merged = is_reply(row.get("output"))
        if prompt := row.find(*_PROMPTS) or (row.find("input") if is_merged else None):
            return RowShape("a chat log", {"question": prompt, "system": row.find(*_SYSTEMS)})
        # Reading them will say what is wrong with them.
        path = next((path for path in _CONVERSATIONS[:2] if row.find(path)), None)
    if path is None:
        return None
    cells = {"messages": row.find(path), "system": row.find(*_SYSTEMS)}
    if isinstance(images := row.get("images"), list) and len(images) == 1:
        cells["image"] = row.find("image", "images.0")
    # DeepEval keeps the passages with the answer that they led to.
    cells["context"] = row.find(f"{path}.-1.retrieval_context") if row.get("turns") else None
    return RowShape("ShareGPT" if row.find(f"{path}.0.from") else "a chat log", cells)


def completion(row: Row) -> RowShape | None:
    """Return a chat API's response that was written into a cell, or merged with its request."""
    if isinstance(row.get("response.choices.0.message"), Mapping):
        return RowShape("a chat log", {"response": Cell(row.get("response"), ("response",))})
    path = row.first_that(is_reply, ("choices", "completion.choices", "completion", "output"))
    if path is None or row.find("response"):
        return None
    return RowShape("a chat log", {"response": Cell(row.get(path), (path,))})


def batch(row: Row) -> RowShape | None:
    if not row.find("custom_id"):
        return None
    has_failed = row.get("error") and not row.get("response")
    if not (has_failed or isinstance(row.get("response.body", "body"), Mapping)):
        return None
    status = to_text(row.get("response.status_code"))
    if (error := row.get("error") or row.get("response.body.error")) or status not in (None, "200"):
        raise failed_request(error or f"status {status}")
    response = row.find("response.body")
    return RowShape("an OpenAI batch", {"id": row.find("custom_id"), "response": response})


def with_requests(rows: Iterable[PlacedRow], requests: str) -> Iterator[PlacedRow]:
    """Yield each line of a batch's output, with the columns of the request that has its
    `custom_id`.
    """
    asked: dict[str | None, Mapping[str, object]] = {}
    for place, raw in read_placed_rows(requests):
        name = _custom_id(raw)
        if name is None or name in asked:
            raise HalluscopeError(f"{requests}, {place}: each request needs its own `custom_id`.")
        asked[name] = raw
    unanswered = set(asked)
    for place, raw in rows:
        if isinstance(raw, BadRow):
            yield place, raw
            continue
        if (name := _custom_id(raw)) not in asked:
            raise HalluscopeError(
                f"{requests} has no request with the custom_id {name!r:.60}, which is on {place} "
                f"of the data. Give {flag('examples.requests')} the input file of the same batch.",
                setting="examples.requests",
            )
        unanswered.discard(name)
        yield place, {**asked[name], **raw}
    if unanswered:
        logger.warning("%d request(s) in %s have no line of output.", len(unanswered), requests)


def _custom_id(raw: Mapping[str, object]) -> str | None:
    cell = Row(raw).find("custom_id", "id")
    return to_text(cell.value) if cell else None
