"""Where each tool keeps the parts of a step: a model call, a retrieval or a tool's run."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from halluscope.data.shapes.payloads import is_filled, nested
from halluscope.data.shapes.row import Row
from halluscope.data.values import to_structure

Record = Mapping[str, Any]


@dataclass(frozen=True)
class Layout:
    name: str
    marks: tuple[str, ...]
    """A record has this layout if it has one of the paths in each of these texts."""
    paths: Mapping[str, str]
    """For each part of a step, the paths to try, with spaces between them."""
    prepare: Callable[[Record], Record] = dict
    is_test_case: bool = False
    """Each record is a whole exchange, whose prompt may have its passages written into it."""

    def fits(self, row: Row) -> bool:
        return all(row.find(*paths.split()) for paths in self.marks)


def _span(raw: Record) -> Record:
    """Nest a span's attributes, and add those of its events and the messages that they are."""
    span = nested(raw)
    attributes, messages = _attributes(span.get("attributes")), []
    for event in Row(span).get("events") or ():
        name, body = event.get("name", ""), _attributes(event.get("attributes"))
        body = nested(to_structure(body.get("gen_ai.event.content")) or body)
        if name == "gen_ai.choice":
            attributes.setdefault("gen_ai.choice", body)
        elif name.startswith("gen_ai.") and name.endswith(".message"):
            messages.append({"role": name.split(".")[1], **body})
        elif name.startswith("gen_ai."):
            attributes = _attributes(event.get("attributes")) | attributes
    return span | {"attributes": nested(attributes), "event_messages": messages}


def _attributes(value: Any) -> dict[str, Any]:
    """Return attributes as an object. OTLP writes them as a list of keys and typed values."""
    value = to_structure(value) or {}
    if isinstance(value, Mapping):
        return dict(value)
    return {pair["key"]: _untyped(pair.get("value") or {}) for pair in value}


def _untyped(typed: Record) -> Any:
    row = Row(typed)
    if row.find("array_value"):
        return list(map(_untyped, row.get("array_value.values") or ()))
    if row.find("kvlist_value"):
        return _attributes(row.get("kvlist_value.values"))
    return next(iter(typed.values()), None)


def _sample(raw: Record) -> Record:
    """Put back the long texts that Inspect stores apart, and give each epoch its own id."""
    texts = {f"attachment://{key}": text for key, text in (raw.get("attachments") or {}).items()}

    def restored(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: restored(part) for key, part in value.items()}
        if isinstance(value, list):
            return list(map(restored, value))
        return texts.get(value, value) if isinstance(value, str) else value

    sample = restored({key: value for key, value in raw.items() if key != "events"})
    return sample | ({"id": f"{raw['id']}_epoch_{raw['epoch']}"} if raw["epoch"] != 1 else {})


def _under(prefix: str, **paths: str) -> dict[str, str]:
    return {part: " ".join(prefix + p for p in text.split()) for part, text in paths.items()}


_SPAN = {
    "trace": "context.trace_id trace_id",
    "id": "context.span_id span_id",
    "parent": "parent_id parent_span_id",
    "time": "start_time start_time_unix_nano",
    "error": "status.description status.message status_message",
    **_under(
        "attributes.",
        kind="openinference.span.kind gen_ai.operation.name llm.request.type traceloop.span.kind "
        "langfuse.observation.type",
        model="gen_ai.response.model gen_ai.request.model llm.model_name",
        system="gen_ai.system_instructions",
        input="gen_ai.input.messages llm.input_messages gen_ai.retrieval.query.text "
        "input.value llm.prompts traceloop.entity.input langfuse.observation.input gen_ai.prompt",
        output="gen_ai.output.messages llm.output_messages gen_ai.completion "
        "gen_ai.retrieval.documents reranker.output_documents retrieval.documents "
        "gen_ai.tool.call.result gen_ai.choice output.value traceloop.entity.output "
        "langfuse.observation.output",
    ),
}
_SPAN |= {"kind": f"{_SPAN['kind']} span_kind", "input": f"event_messages {_SPAN['input']}"}
_SPAN_MARKS = f"attributes start_time_unix_nano {_SPAN['kind']} {_SPAN['output']}"
_LANGFUSE = {"id": "id", "input": "input", "output": "output", "children": "observations"}

LAYOUTS = (
    Layout("OpenTelemetry spans", (_SPAN["trace"], _SPAN["id"], _SPAN_MARKS), _SPAN, _span),
    Layout(
        "LangSmith runs",
        ("run_type", "inputs outputs"),
        {
            "trace": "trace_id parent_run_id id",
            "id": "id",
            "parent": "parent_run_id",
            "kind": "run_type",
            "time": "start_time",
            "model": "extra.metadata.ls_model_name extra.invocation_params.model "
            "extra.invocation_params.model_name outputs.llm_output.model_name outputs.model",
            "input": "inputs",
            "output": "outputs",
            "error": "error",
            "children": "child_runs",
        },
    ),
    Layout(
        "Langfuse observations",
        ("trace_id", "type", "start_time"),
        _LANGFUSE
        | {"trace": "trace_id id", "parent": "parent_observation_id", "kind": "type"}
        | {"time": "start_time", "model": "provided_model_name model", "error": "status_message"},
    ),
    Layout(
        "Langfuse traces",
        ("id", "timestamp", "input", "output", "observations html_path project_id bookmarked"),
        _LANGFUSE | {"trace": "id", "time": "timestamp"},
    ),
    # An export's folder has these beside the observations.
    Layout("Langfuse scores", ("trace_id", "data_type", "value"), {"trace": "trace_id"}),
    Layout(
        "an Inspect log",
        ("id", "epoch", "input", "target", "output"),
        {
            "id": "id",
            "time": "started_at events.0.timestamp",
            "model": "output.model",
            "input": "messages input",
            "question": "metadata.question input",
            "passages": "metadata.context metadata.contexts metadata.passages metadata.documents",
            "output": "output.choices output.completion",
            "reference": "target",
            "error": "error.message output.error",
        },
        _sample,
        is_test_case=True,
    ),
    Layout(
        "promptfoo results",
        ("vars test_case", "prompt.raw", "success test_idx"),
        {
            "id": "id",
            "time": "timestamp",
            "model": "provider.label provider.id",
            "input": "prompt.raw",
            "question": "vars test_case.vars",
            "passages": "vars.context test_case.vars.context response.metadata.context",
            "output": "response.output",
            "error": "response.error error",
        },
        is_test_case=True,
    ),
)
_OWN_COLUMNS = ("question", "user_input", "actual_output", "request", "conversations")
# The lists in which one object holds many records, and what tells each from a row's own column.
_HOLDERS = {
    "resource_spans": "resource_spans",
    "batches": "batches.0.scope_spans",
    "scope_spans": "scope_spans",
    "spans": "spans.0.span_id spans.0.context.span_id",
    "data": "data.0.trace_id data.0.html_path data.0.context.span_id",
    "runs": "runs.0.run_type",
    "samples": "samples.0.epoch",
    "results.results": "results.results.0.prompt",
    "results": "results.0.prompt.raw",
}


def layout_of(raw: Record) -> Layout | None:
    """Return the record's layout. A row with a question of its own has none, whatever its ids."""
    row = Row(raw)
    if row.find(*_OWN_COLUMNS) or (row.find("messages") and not row.find("epoch")):
        return None
    return next((layout for layout in LAYOUTS if layout.fits(row)), None)


def held_records(raw: Record) -> Iterator[Record]:
    """Yield the record itself or, for a whole log or a page from an API, each one that it holds."""
    row = Row(raw)
    for path, marks in () if row.find("question", "messages", "input") else _HOLDERS.items():
        items = row.get(path) if row.find(*marks.split()) else None
        if isinstance(items, list) and all(isinstance(item, Mapping) for item in items):
            # promptfoo gives the time once for all its results.
            time = row.get("results.timestamp", "timestamp")
            for item in items:
                yield from held_records({"timestamp": time, **item} if is_filled(time) else item)
            return
    yield raw
