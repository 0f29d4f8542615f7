"""The verbs that use a trained probe."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from inspect import signature
from typing import Any, TypeVar

from rich.console import Console
from rich.text import Text

from halluscope.data.rows import to_example
from halluscope.data.sources import load_examples
from halluscope.live.detector import Detector, check_scorable, score_each
from halluscope.live.events import Reply, as_json
from halluscope.live.loading import load
from halluscope.pipeline.progress import progress
from halluscope.probes.probe import Probe
from halluscope.report.answer import show_answer
from halluscope.storage import json_line

Item = TypeVar("Item")


def score(options: Any) -> None:
    """Print a JSON line for each row: its id, risk, flag and warnings, and its sentences' risks."""
    probe = Probe.load(options.checkpoint).select(options.feature)
    rows = list(load_examples(options.examples, seed=0))
    check_scorable(probe, rows)
    detector = detector_from(options, probe)
    with progress("Scoring", len(rows)) as bar:
        for scored in _in_order(score_each(detector, rows), bar.update):
            sys.stdout.write(json_line(as_json(scored)))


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
        for reply in _in_order(replies):
            named = {"id": rows[reply.row].id} if has_data else {}
            fields = {
                name: own for name, own in as_json(reply).items() if own or name != "thinking"
            }
            sys.stdout.write(json_line(named | fields))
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


def _in_order(
    placed: Iterable[tuple[int, Item]], on_each: Callable[[], object] = lambda: None
) -> Iterator[Item]:
    """Rows do not finish in the order in which they were given."""
    finished, due = {}, 0
    for place, item in placed:
        finished[place] = item
        on_each()
        while due in finished:
            yield finished.pop(due)
            due += 1
