"""RAGTruth (Niu et al. 2024): answers from sources, with the spans that people marked."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from halluscope.data.benchmarks.articles import data_files
from halluscope.data.files.tables import read_placed_rows
from halluscope.data.record import Example, Span
from halluscope.data.shapes.spans import to_spans
from halluscope.data.values import read_cell, to_exact_text, to_split
from halluscope.errors import HalluscopeError
from halluscope.storage import digest

# Each task has several wordings, so that a probe does not come to depend on one.
INSTRUCTIONS = {
    "summaries": (
        "Summarize the text.",
        "Write a short summary of this article.",
        "What are the main points?",
        "Give a brief account of what the passage says.",
    ),
    "data-to-text": (
        "Describe this record in plain words.",
        "Write an overview based only on the data.",
        "What does the data say?",
        "Turn the structured data into a short description.",
    ),
}
# The authors keep the answers and their sources in two files. FaithJudge nests them in one.
ANSWERS_FILE, SOURCES_FILE = "response.jsonl", "source_info.jsonl"


def instruction(task: str, source: str) -> str:
    return INSTRUCTIONS[task][int(digest(source), 16) % len(INSTRUCTIONS[task])]


def is_ragtruth(source: str) -> bool:
    """Whether the first row of a file, or of a folder's first file, has RAGTruth's columns."""
    path = Path(source).expanduser()
    with suppress(HalluscopeError, StopIteration):
        file = data_files(path, {".jsonl"})[0]
        if file.suffix.lower() == ".jsonl" and file.is_file():
            columns = next(read_placed_rows(str(file)))[1].keys()
            is_apart = file.name == ANSWERS_FILE and columns >= {"source_id", "labels"}
            is_nested = columns >= {"source_id", "source", "responses"}
            return (is_apart or is_nested) and "question" not in columns
    return False


def read_ragtruth(source: str) -> Iterator[Example]:
    files = data_files(Path(source).expanduser(), {".jsonl"})
    files = [file.with_name(ANSWERS_FILE) if file.name == SOURCES_FILE else file for file in files]
    for file in dict.fromkeys(files):
        sources = _sources(file.with_name(SOURCES_FILE)) if file.name == ANSWERS_FILE else None
        for place, row in read_placed_rows(str(file)):
            with _placed(file, place):
                group = to_exact_text(row["source_id"])
                if sources is None:
                    yield from (_example(group, row["source"], one) for one in row["responses"])
                elif group in sources:
                    yield _example(group, sources[group], row)
                else:
                    raise HalluscopeError(f"{SOURCES_FILE} has no source {group!r:.60}. Add it.")


def _sources(file: Path) -> dict[str, Any]:
    sources = {}
    for place, row in read_placed_rows(str(file)):
        with _placed(file, place):
            sources[to_exact_text(row["source_id"])] = row["source_info"]
    return sources


@contextmanager
def _placed(file: Path, place: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise HalluscopeError(
            f"{file}, {place}: {error} is missing. Give RAGTruth's files as they were published."
        ) from None
    except (AttributeError, TypeError) as error:
        raise HalluscopeError(
            f"{file}, {place}: a value is not of RAGTruth's kind. Give its files as published."
        ) from error
    except HalluscopeError as error:
        raise HalluscopeError(f"{file}, {place}: {error}") from None


def _example(group: str, source: Any, answer: Mapping[str, Any]) -> Example:
    task, passages = _task_and_passages(source)
    response, model = answer["response"], answer["model"]
    if not (isinstance(response, str) and isinstance(model, str)):
        raise HalluscopeError("`response` and `model` must be texts.")
    spans = read_cell(answer, "labels", lambda labels: to_spans(labels, response, response))
    if spans is None:
        raise HalluscopeError("`labels` is missing. An empty list says that nothing is marked.")
    return Example(
        id=f"{group}/{model}",
        question=instruction(task, group) if task in INSTRUCTIONS else source["question"].strip(),
        passages=passages,
        response=response,
        hallucinated=bool(spans),
        spans=_merged(spans),
        group=group,
        category=task,
        language="en",
        split=read_cell(answer, "split", to_split) if "split" in answer else None,
        tags={"model": model},
    )


def _task_and_passages(source: Any) -> tuple[str, tuple[str, ...]]:
    if isinstance(source, str):
        return "summaries", (source.strip(),)
    if source.get("passages") is not None:
        # Answers cite "passage 2", so each passage keeps its label.
        passages = re.split(r"\n\n(?=passage \d+:)", source["passages"])
        return "questions", tuple(passage.strip() for passage in passages)
    return "data-to-text", (json.dumps(source, ensure_ascii=False),)


def _merged(spans: Iterable[Span]) -> tuple[Span, ...]:
    """Return spans in order of their starts, with those that overlap made one."""
    merged: list[Span] = []
    for span in spans:
        if merged and span.start < merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return tuple(merged)
