"""Steps gathered by trace, and each trace as one input row: its last answer and the passages."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from halluscope.data.files.headers import BadRow
from halluscope.data.shapes.messages import Turn, failed_request, to_reply, to_turns
from halluscope.data.shapes.payloads import (
    documents_beside,
    is_filled,
    to_documents,
    to_messages,
    to_output,
)
from halluscope.data.shapes.row import MadeRow, NoAnswerError, Row
from halluscope.data.traces.layouts import Layout, layout_of
from halluscope.data.values import to_structure, to_text
from halluscope.errors import HalluscopeError

# A row after its file and its place in that file.
FiledRow = tuple[str, str, dict[str, Any]]

_KINDS = {
    "model": ("llm", "generation", "chat", "completion", "text_completion", "generate_content"),
    "retrieval": ("retriever", "retrieval"),
    "reranking": ("reranker",),
    "tool": ("tool", "execute_tool"),
    "embedding": ("embedding", "embeddings"),
    "check": ("guardrail", "evaluator"),
}
_KIND_OF = {spelling: kind for kind, spellings in _KINDS.items() for spelling in spellings}
_RETRIEVAL_NAME = re.compile(r"retriev|(?<![a-z])search", re.IGNORECASE)
# The columns that people add to an export.
_LABELS = ("reference", "hallucinated", "spans", "group", "category", "language", "split")


@dataclass
class Step:
    layout: Layout
    row: Row

    def __getitem__(self, part: str) -> Any:
        """Return the first value at the part's paths that is not empty."""
        cells = map(self.row.find, self.layout.paths.get(part, "").split())
        return next((cell.value for cell in cells if cell and is_filled(cell.value)), None)

    @cached_property
    def kind(self) -> str | None:
        is_call = self.layout.is_test_case or (self["model"] and not self["kind"])
        return "model" if is_call else _KIND_OF.get(str(self["kind"]).lower())

    @cached_property
    def time(self) -> str:
        """The start as ISO text in UTC, which sorts in order of time. Empty if it is unknown."""
        text = to_text(self["time"]) or ""
        with suppress(ValueError):
            # OTLP counts nanoseconds and pandas milliseconds. Either begins with the seconds.
            if re.fullmatch(r"\d{10,}", text):
                return datetime.fromtimestamp(float(f"{text[:10]}.{text[10:]}"), UTC).isoformat()
            time = datetime.fromisoformat(text)
            return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC).isoformat()
        return text

    @cached_property
    def reply(self) -> Turn:
        return to_reply(to_output(self["output"]))


def whole_traces(
    read: Callable[[], Iterator[FiledRow]], paths: Collection[str]
) -> Iterator[FiledRow]:
    """Yield other rows as they are, and one row for each trace, with the values at `paths`.

    The first span starts a pass to find where each trace ends, so only open traces are held.
    """
    ends: dict[str | None, int] = {}
    waiting: dict[str | None, list[tuple[Layout, dict[str, Any]]]] = {}
    for number, (file, place, raw) in enumerate(read()):
        if not (layout := layout_of(raw)):
            yield file, place, raw
            continue
        if (trace := _trace_of(raw)) and not ends:
            ends = {_trace_of(record): last for last, (_, _, record) in enumerate(read())}
        waiting.setdefault(trace, []).append((layout, raw))
        if trace is None or ends.get(trace, number) <= number:
            place += f" (trace {trace:.60})" if trace else ""
            yield file, place, _row_or_fault(waiting.pop(trace), trace, paths)


def _trace_of(raw: Mapping[str, Any]) -> str | None:
    trace = Step(layout, Row(raw))["trace"] if (layout := layout_of(raw)) else None
    return None if trace is None else str(trace)


def _row_or_fault(
    records: list[tuple[Layout, dict[str, Any]]], trace: str | None, paths: Collection[str]
) -> dict[str, Any]:
    try:
        steps = [step for layout, raw in records for step in _steps(layout, raw)]
        row = _row(sorted(steps, key=lambda step: step.time), paths)
    except HalluscopeError as error:
        return BadRow(error)
    # A record can hold any JSON where its tool's specification has a list or an object.
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        name = records[0][0].name
        return BadRow(HalluscopeError(f"a value is not as in {name} ({error!r:.100})."))
    return MadeRow(records[0][0].name, row | ({"trace_id": trace} if trace else {}))


def _steps(layout: Layout, raw: Mapping[str, Any]) -> Iterator[Step]:
    yield (step := Step(layout, Row(layout.prepare(raw))))
    for child in to_structure(step["children"]) or ():
        # Langfuse's list of traces gives only the ids of their observations.
        if isinstance(child, Mapping):
            yield from _steps(layout_of({"trace_id": None, **child}) or layout, child)


def _row(steps: list[Step], paths: Collection[str]) -> dict[str, Any]:
    steps = _outside_checks(steps)
    roots = (step for step in steps if not step["parent"] and step.kind is None)
    root = next((step for step in roots if step["input"]), None)
    answer, retrievals = _answering(steps, root), _retrievals(steps, root)
    with _about("output"):
        reply = answer.reply
    with _about("input"):
        turns = to_turns(to_messages(answer["input"] or (root and root["input"]), answer["system"]))
    with _about("retrieved text"):
        passages = _passages(steps, retrievals, root or answer)
    asked = next((turn for turn in reversed(turns) if turn.role == "user"), None)
    if asked and passages:
        asked.texts = [_bare_question(asked.text, passages, retrievals, root or answer)]
    elif asked and answer.layout.is_test_case and not any(turn.role == "tool" for turn in turns):
        before, _, question = asked.text.strip().rpartition("\n")
        if before and question.endswith(("?", "？")):
            passages = [*(turn.text for turn in turns if turn.role == "system"), before]
            asked.texts = [question]
    row = {"id": answer["id"], "reference": answer["reference"], "messages": turns}
    row |= {"response": replace(reply, passages=[*passages, *reply.passages])}
    row |= {"model": answer["model"], "time": answer.time or None}
    for path in (*_LABELS, *paths):
        cells = (step.row.find(path) for step in (answer, *steps))
        row[path] = next((c.value for c in cells if c and c.value is not None), row.get(path))
    return {name: value for name, value in row.items() if value is not None}


def _outside_checks(steps: list[Step]) -> list[Step]:
    """Leave out guardrails and evaluators with all that they ran. Their verdicts are no answers."""
    checks = {step["id"] for step in steps if step.kind == "check"} - {None}
    while checks and (inner := {s["id"] for s in steps if s["parent"] in checks} - {None, *checks}):
        checks |= inner
    return [step for step in steps if not checks or step["id"] not in checks]


def _answering(steps: list[Step], root: Step | None) -> Step:
    """Return the model call whose text the trace returned, or else its last, or else its root."""
    calls = [step for step in steps if step.kind == "model"]
    if root and root["output"]:
        with suppress(HalluscopeError):
            returned = root.reply.text.strip()
            for call in reversed(calls):
                if call["output"] and returned and call.reply.text.strip() == returned:
                    return call
        if not (calls and calls[-1]["output"]):
            return root
    if not calls:
        raise NoAnswerError("the trace has no model call", f"{len(steps)} span(s)")
    if calls[-1]["output"] is None:
        if error := calls[-1]["error"]:
            raise failed_request(error)
        raise NoAnswerError("the model's output was not recorded", "turn on content capture")
    return calls[-1]


def _retrievals(steps: list[Step], root: Step | None) -> list[Step]:
    """Return the retrievers' steps. Older SDKs have no such kind, so there the name tells."""
    parents = {step["parent"] for step in steps}
    return [step for step in steps if step.kind == "retrieval"] or [
        step
        for step in steps
        if step.kind is None and step is not root and step["id"] not in parents
        if _RETRIEVAL_NAME.search(str(step.row.get("name")))
    ]


def _passages(steps: list[Step], retrievals: list[Step], whole: Step) -> list[str]:
    """Return what the trace's retrievers and tools gave. A reranker's choice replaces the hits."""
    reranked = [step for step in steps if step.kind == "reranking" and step["output"]]
    # A tool that runs a retriever repeats its hits.
    callers = {step["parent"] for step in retrievals if step["output"]} - {None}
    tools = [step for step in steps if step.kind == "tool" and step["id"] not in callers]
    values = [whole["passages"], *(step["output"] for step in [*(reranked or retrievals), *tools])]
    passages = [text for value in values for text in to_documents(value)]
    return passages or documents_beside(whole["output"]) or documents_beside(whole["input"])


def _bare_question(prompt: str, passages: list[str], retrievals: list[Step], root: Step) -> str:
    """Return the question that a template has wrapped into the prompt, or else the prompt."""
    given = [root["question"], root["input"] if root.kind is None else None]
    if any(passage in prompt for passage in passages):
        given += [step["input"] for step in retrievals]
    for value in filter(None, given):
        with suppress(HalluscopeError):
            asked = [turn.text for turn in to_turns(to_messages(value)) if turn.role == "user"]
            if asked and asked[-1] and asked[-1] in prompt:
                return asked[-1]
    return prompt


@contextmanager
def _about(part: str) -> Iterator[None]:
    try:
        yield
    except NoAnswerError:
        raise
    except HalluscopeError as error:
        raise HalluscopeError(f"the {part} {error}") from None
