import json
import tracemalloc

import pandas as pd
import pytest

from halluscope.data.files.archives import zipfile
from halluscope.data.rows import read_rows
from halluscope.errors import HalluscopeError

Q, A = "When does the ferry leave?", "It leaves at noon."
PASSAGES = ("The ferry leaves at noon.", "Bicycles travel free.")
PROMPT = f"Use these notes.\n{PASSAGES[0]}\n{PASSAGES[1]}\nQuestion: {Q}"
START = "2026-03-02T10:00:0{}+00:00".format
USER, REPLY = {"role": "user", "content": PROMPT}, {"role": "assistant", "content": A}


@pytest.fixture
def read(tmp_path):
    """Saves records in the format of `name`, and reads them back."""

    def call(records, name="a.jsonl", indent=None, **options):
        path = tmp_path / name
        if path.suffix in (".csv", ".parquet"):
            getattr(pd.DataFrame(records), f"to_{path.suffix[1:]}")(path)
        else:
            path.write_text("".join(json.dumps(one, indent=indent) + "\n" for one in records))
        return list(read_rows(str(path), **options))

    return call


def parts(role, text):
    return [{"role": role, "parts": [{"type": "text", "content": text}]}]


def span(second, attributes, trace="t", parent="s0", **more):
    ids = {"trace_id": trace, "span_id": f"{trace}{second}"}
    head = {"name": "step", "context": ids, "parent_id": parent, "start_time": START(second)}
    return head | {"attributes": attributes, **more}


CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"}
MESSAGES = {
    "gen_ai.input.messages": parts("user", PROMPT),
    "gen_ai.output.messages": parts("assistant", A),
}
RETRIEVAL = {
    "gen_ai.operation.name": "retrieval",
    "gen_ai.retrieval.query.text": Q,
    "gen_ai.retrieval.documents": [{"id": "d", "content": text} for text in PASSAGES],
}


def otel(call=MESSAGES, trace="t", **more):
    rewriting = CHAT | MESSAGES | {"gen_ai.output.messages": parts("assistant", "ferry times")}
    return [
        span(3, CHAT | call, trace, **more),
        span(1, rewriting, trace),
        span(2, RETRIEVAL, trace),
        span(0, {"http.route": "/ask"}, trace, None),
    ]


def typed(value):
    if isinstance(value, dict):
        pairs = [{"key": key, "value": typed(part)} for key, part in value.items()]
        return {"kvlistValue": {"values": pairs}}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(typed, value))}}
    return {"stringValue": value}


def otlp():
    spans = [
        {
            "traceId": "t",
            "spanId": (name := one["context"]["span_id"]),
            "startTimeUnixNano": f"177244560{name[-1]}000000000",
            "attributes": typed(one["attributes"])["kvlistValue"]["values"],
        }
        for one in otel()
    ]
    return [{"resourceSpans": [{"resource": {}, "scopeSpans": [{"spans": spans}]}]}]


def openinference(flat):
    call = {
        "llm.input_messages": [{"message.role": "user", "message.content": PROMPT}],
        "llm.output_messages": [
            {
                "message.role": "assistant",
                "message.contents.0.message_content.type": "text",
                "message.contents.0.message_content.text": A,
            }
        ],
    }
    hits = {"retrieval.documents": [{"document.content": text} for text in PASSAGES]}
    if flat:
        call, hits = (
            {
                f"{name}.{number}.{key}": value
                for name, items in lists.items()
                for number, item in enumerate(items)
                for key, value in item.items()
            }
            for lists in (call, hits)
        )
    kind = "openinference.span.kind"
    verdict = {kind: "LLM", "input.value": "Is it safe?", "output.value": "Yes"}
    return [
        span(0, {kind: "CHAIN", "input.value": json.dumps({"query": Q})}, parent=None),
        span(3, {kind: "LLM", "llm.model_name": "m", **call}),
        span(2, {kind: "RETRIEVER", **hits}),
        span(4, {kind: "GUARDRAIL"}),
        span(5, verdict, parent="t4"),
    ]


def phoenix():
    return [
        {key: one[key] for key in ("name", "parent_id", "start_time")}
        | {f"{at}.{k}": v for at in ("context", "attributes") for k, v in one[at].items()}
        for one in openinference(flat=False)
    ]


def observations(trace="trace_id", start="start_time"):
    steps = [
        {"type": "GENERATION", "model": "m", "input": {"messages": [USER]}, "output": REPLY},
        {"type": "SPAN", "name": "vector-search", "input": {"query": Q}, "output": [*PASSAGES]},
    ]
    return [
        {"id": f"o{n}", trace: "t", start: START(3 - n), "parentObservationId": "r", **step}
        for n, step in enumerate(steps)
    ]


def serialised(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", kind], "kwargs": fields}


def runs():
    def run(second, kind, inputs, outputs, **more):
        ids = {"id": f"r{second}", "trace_id": "r0", "parent_run_id": "r0" if second else None}
        data = {"run_type": kind, "inputs": inputs, "outputs": outputs}
        return ids | data | {"start_time": START(second), **more}

    answer = {"text": A, "message": serialised("AIMessage", content=A, tool_calls=[])}
    documents = [serialised("Document", page_content=text) for text in PASSAGES]
    asked = {"messages": [[serialised("HumanMessage", content=PROMPT)]]}
    return [
        run(0, "chain", {"input": Q}, {"answer": A}),
        run(1, "retriever", {"query": Q}, {"documents": documents}),
        run(
            3, "llm", asked, {"generations": [[answer]]}, extra={"metadata": {"ls_model_name": "m"}}
        ),
        run(4, "llm", {"prompts": ["Give a title."]}, {"generations": [[{"text": "Ferries"}]]}),
    ]


def sample(epoch=1):
    call = {"id": "c", "function": "search", "arguments": {}}
    messages = [
        {"role": "user", "content": Q},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": "attachment://ab", "tool_call_id": "c"},
        REPLY,
    ]
    output = {"model": "m", "choices": [{"message": REPLY, "stop_reason": "stop"}]}
    head = {
        "id": 1,
        "epoch": epoch,
        "input": Q,
        "target": "noon",
        "attachments": {"ab": PASSAGES[0]},
    }
    return head | {"messages": messages, "output": output}


RESULT = {
    "prompt": {"raw": json.dumps([USER])},
    "vars": {"query": Q, "context": PASSAGES},
    "provider": {"id": "m"},
    "response": {"output": A},
    "success": False,
    "error": "Expected output to contain 'one'",
}
FLATTENED = {
    "gen_ai.prompt.0.role": "user",
    "gen_ai.prompt.0.content": PROMPT,
    "gen_ai.completion.0.role": "assistant",
    "gen_ai.completion.0.content": A,
}
EVENTS = [
    {"name": "gen_ai.user.message", "attributes": {"content": PROMPT}},
    {"name": "gen_ai.choice", "attributes": {"index": 0, "message": json.dumps({"content": A})}},
]
DETAILS = [{"name": "gen_ai.client.inference.operation.details", "attributes": MESSAGES}]
TRACE = {"id": "t", "timestamp": START(0), "input": Q, "output": A, "projectId": "p"}
TRACES = {
    "spans.jsonl": otel(),
    "as-text.jsonl": otel({key: json.dumps(value) for key, value in MESSAGES.items()}),
    "openllmetry.jsonl": otel(FLATTENED),
    "events.jsonl": otel({}, events=EVENTS),
    "details.jsonl": otel({}, events=DETAILS),
    "otlp.json": otlp(),
    "otlp.jsonl": otlp(),
    "openinference.jsonl": openinference(flat=True),
    **{f"phoenix.{kind}": phoenix() for kind in ("jsonl", "csv", "parquet")},
    **{f"langfuse.{kind}": observations() for kind in ("jsonl", "csv")},
    "langfuse-api.json": [{"data": observations("traceId", "startTime"), "meta": {}}],
    "langfuse-trace.json": [TRACE | {"observations": observations("traceId", "startTime")}],
    "langsmith.jsonl": runs(),
    "langsmith.json": [runs()[0] | {"child_runs": runs()[1:], "events": [{"name": "start"}]}],
}


@pytest.mark.parametrize("name", TRACES)
def test_a_trace_is_one_row_with_its_question_passages_answer_model_and_time(read, name):
    (row,) = read(TRACES[name], name)
    assert (row.question, row.passages, row.response) == (Q, PASSAGES, A)
    assert row.other | {"trace_id": ""} == {"model": "m", "time": START(3), "trace_id": ""}


def asked_with(*blocks):
    return {
        "messages": [{"role": "user", "content": [*blocks, {"type": "text", "text": Q}]}, REPLY]
    }


DOCUMENTS = [{"page_content": text, "metadata": {}} for text in PASSAGES]
SEARCH = {"type": "file_search_call", "results": [{"text": text} for text in PASSAGES]}
LOGS = {
    "chain.jsonl": {"input": Q, "context": DOCUMENTS, "answer": A},
    "chain.csv": {
        "input": Q,
        "context": f"[{', '.join(f'Document(page_content={p!r})' for p in PASSAGES)}]",
        "answer": A,
    },
    "qa.json": {"query": Q, "source_documents": DOCUMENTS, "result": A},
    "promptfoo.jsonl": RESULT,
    "promptfoo.json": {"results": {"prompts": [{"raw": "x"}], "results": [RESULT]}},
    "responses.jsonl": {"input": Q, "output": [SEARCH, {"type": "message", **REPLY}]},
    "anthropic.jsonl": asked_with(
        {"type": "document", "source": {"type": "text", "data": PASSAGES[0]}},
        {
            "type": "search_result",
            "source": "kb",
            "content": [{"type": "text", "text": PASSAGES[1]}],
        },
    ),
}


@pytest.mark.parametrize("name", LOGS)
def test_a_log_gives_its_passages_and_the_models_answer(read, name, caplog):
    (row,) = read([LOGS[name]], name)
    assert (row.question, row.passages, row.response, row.reference) == (Q, PASSAGES, A, ())
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_spans_printed_by_the_console_exporter_are_read(read, name):
    assert read(otel(), name, indent=4) == read(otel())


def test_interleaved_traces_keep_their_own_passages(read):
    other = otel(trace="u")
    other[2] = span(
        2, {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.result": "7"}, "u"
    )
    mixed = [one for pair in zip(otel(), other, strict=True) for one in pair]
    assert {row.id: row.passages for row in read(mixed)} == {"t3": PASSAGES, "u3": ("7",)}


def test_a_trace_may_lie_in_several_files(tmp_path):
    score = {"id": "s", "trace_id": "t", "data_type": "NUMERIC", "value": 1}
    for name, records in {
        "observations": observations(),
        "traces": [TRACE],
        "scores": [score],
    }.items():
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
    (row,) = read_rows(str(tmp_path))
    assert (row.question, row.passages, row.response) == (Q, PASSAGES, A)


def test_an_eval_archive_gives_each_epoch_with_its_attachments(tmp_path, read):
    samples = [sample(1), sample(2)]
    with zipfile.ZipFile(tmp_path / "a.eval", "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("header.json", "{}")
        for one in samples:
            archive.writestr(f"samples/1_epoch_{one['epoch']}.json", json.dumps(one))
    rows = list(read_rows(str(tmp_path / "a.eval")))
    assert [(row.id, row.sources, row.response) for row in rows] == [
        (name, PASSAGES[:1], A) for name in ("1", "1_epoch_2")
    ]
    assert rows == read([{"eval": {}, "samples": samples, "reductions": [{}]}], "a.json")


def test_passages_written_above_a_test_cases_question_are_its_passages(read):
    (row,) = read([sample() | {"messages": [{"role": "user", "content": f"{PASSAGES[0]}\n{Q}"}]}])
    assert (row.question, row.passages) == (Q, PASSAGES[:1])


def test_search_results_within_a_tools_result_are_its_text(read):
    hit = {
        "type": "search_result",
        "title": "Ferry",
        "content": [{"type": "text", "text": "Noon."}],
    }
    (row,) = read([asked_with({"type": "tool_result", "tool_use_id": "c", "content": [hit]})])
    assert row.sources == ("Ferry\nNoon.",)


@pytest.mark.parametrize("response", [json.dumps(REPLY), parts("assistant", A)])
def test_a_logged_message_is_read_as_its_text(read, response):
    assert read([{"question": Q, "response": response}])[0].response == A


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ([asked_with({"type": "document", "source": {"type": "base64"}})], "not plain text"),
        ([asked_with({"type": "tool_result", "content": [{"type": "image"}]})], "image in a tool"),
        ([{"input": Q, "output": [{"type": "file_search_call"}, REPLY]}], "without its results"),
        (otel(MESSAGES | {"gen_ai.input.messages": {"a": 1, "b": 2}}), "input has no question"),
        (otel(events=["text"]), r"line 4 \(trace t\): a value is not as in OpenTelemetry"),
    ],
)
def test_content_that_is_not_understood_is_an_error(read, records, cause):
    with pytest.raises(HalluscopeError, match=cause):
        read(records)


def test_a_trace_without_content_is_left_out_with_a_warning(read, caplog):
    assert len(read([*otel(), span(1, CHAT, "u")])) == 1
    assert "output was not recorded" in caplog.text


def test_a_mapped_path_reaches_a_key_with_dots(read):
    (row,) = read(otel(), columns={"category": "attributes.http.route"})
    assert (row.category, row.passages) == ("/ask", PASSAGES)
    (row,) = read([{"a.b": {"c.d": [Q]}}], columns={"question": "a.b.c.d.0"})
    assert (row.question, row.other) == (Q, {})


def test_a_row_with_a_question_is_not_taken_for_a_span(read):
    rows = read([span(0, {}) | {"question": Q}] * 2)
    assert [row.id for row in rows] == ["0", "1"]


def test_finished_traces_are_not_kept_in_memory(tmp_path):
    bulky = MESSAGES | {"padding": "x" * 100_000}
    lines = (json.dumps(one) + "\n" for n in range(50) for one in otel(bulky, f"t{n}-"))
    (tmp_path / "a.jsonl").write_text("".join(lines))
    tracemalloc.start()
    count = sum(1 for _ in read_rows(str(tmp_path / "a.jsonl")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 50
    assert peak < 2_000_000
