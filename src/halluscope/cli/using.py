"""The verb `ask`, and what the verbs that use a trained probe share."""

import sys
from collections.abc import Container, Iterable, Iterator
from functools import partial
from inspect import signature
from typing import Any, TypeVar

import regex
from rich.console import Console
from rich.live import Live
from rich.text import Text

from halluscope.data.rows import to_example
from halluscope.data.sources import load_examples
from halluscope.inference.detector import Detector
from halluscope.inference.events import Event, Forecast, Reply, Step, Token, as_json
from halluscope.inference.loading import load
from halluscope.probes.probe import Probe
from halluscope.report.answer import meaning_of, risk_sentence, step_sentence
from halluscope.report.marked import MarkedAnswer, colour_of
from halluscope.storage import json_line

Item = TypeVar("Item")


def ask(options: Any) -> None:
    """Answer a question, or with --data each row of a file, and give the risk of the answer."""
    has_data = "data" in options
    if has_data:
        rows = list(load_examples(options.examples, seed=0))
    else:
        rows = [to_example({name: options[name] for name in ("question", "context", "image")}, 0)]
    detector = detector_from(options)
    stream = partial(
        detector.stream, on_risk=options.on_risk, max_new_tokens=options.max_new_tokens
    )
    if options.json:
        replies = ((event.row, event) for event in stream(rows) if isinstance(event, Reply))
        for reply in in_order(replies):
            named = {"id": rows[reply.row].id} if has_data else {}
            fields = {
                name: value for name, value in as_json(reply).items() if value or name != "thinking"
            }
            texts = with_texts(MarkedAnswer.of_reply(reply), fields)
            sys.stdout.write(json_line(named | fields | texts | {"threshold": detector.threshold}))
        return
    console = Console()
    for row in rows:
        if has_data:
            console.rule(Text(f"{row.id!r:.40}: {row.question!r:.200}"), align="left")
        show_answer(stream(row), detector.threshold, console)


def detector_from(options: Any, probe: Probe | None = None) -> Detector:
    names = set(signature(load).parameters) - {"checkpoint", "tokenizer"}
    return load(
        probe or options.checkpoint, **{name: options[name] for name in names if name in options}
    )


def with_texts(answer: MarkedAnswer, names: Container[str]) -> dict[str, Any]:
    """Return an answer's `sentences` and `spans`, if they are among `names`, each with its text."""
    text, parts = answer.row.response or "", {"sentences": answer.sentences, "spans": answer.spans}
    return {
        name: [as_json(span) | {"text": text[span.start : span.end]} for span in spans or ()]
        for name, spans in parts.items()
        if name in names
    }


def in_order(placed: Iterable[tuple[int, Item]]) -> Iterator[Item]:
    """Yield the items in the order of their places.

    Rows do not finish in the order in which they were given.
    """
    finished, due = {}, 0
    for place, item in placed:
        finished[place] = item
        while due in finished:
            yield finished.pop(due)
            due += 1


UNPRINTABLE = regex.compile(r"[^\P{Cc}\n\t]")


def show_answer(events: Iterable[Event], threshold: float, console: Console) -> None:
    pieces: list[str] = []
    # Redrawn by the clock and not by the token, since each drawing covers the whole answer.
    with Live(
        console=console,
        transient=True,
        refresh_per_second=10,
        get_renderable=lambda: Text(UNPRINTABLE.sub(" ", "".join(pieces[:]))),
    ):
        for event in events:
            if isinstance(event, Forecast):
                console.print(Text(f"Risk before the first token: {event.risk:.2f}"))
            elif isinstance(event, Step):
                console.print(Text(step_sentence(event)), soft_wrap=True)
            elif isinstance(event, Token):
                pieces.append(event.text)
            elif isinstance(event, Reply):
                reply = event
    console.print(_marked(reply), soft_wrap=True)
    console.print()
    lines = []
    # A probe that reads only the prompt gives every sentence the same risk.
    if len({sentence.risk for sentence in reply.sentences}) > 1:
        lines += [_line(sentence.risk, sentence.text) for sentence in reply.sentences]
    if reply.spans:
        lines.append(Text("Flagged words:", "bold"))
        lines += [_line(span.risk, reply.response[span.start : span.end]) for span in reply.spans]
    lines += [Text(UNPRINTABLE.sub(" ", warning.message), "yellow") for warning in reply.warnings]
    if reply.cut_off:
        lines.append(Text("The answer was cut off. For more, raise --max_new_tokens.", "yellow"))
    summary = f"{risk_sentence(reply.risk, threshold)} {meaning_of(reply)}"
    for line in (*lines, Text(summary.rstrip(), "bold")):
        console.print(line, soft_wrap=True)


def _line(risk: float, text: str) -> Text:
    return Text(f"{risk:.2f}  {' '.join(UNPRINTABLE.sub(' ', text).split())}")


def _marked(reply: Reply) -> Text:
    """Return the reply's text for a terminal.

    Only flagged words are coloured. A token's risk is that of the answer so far, not its own.
    """
    text = Text()
    for piece, flagged, _ in MarkedAnswer.of_reply(reply).pieces:
        text.append(UNPRINTABLE.sub(" ", piece), f"black on {colour_of(1)}" if flagged else "")
    return text
