"""The verbs that use a trained probe."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from inspect import signature
from typing import Any, TypeVar

from rich.console import Console
from rich.text import Text

from halluscope.cli.parsing import SettingsParser
from halluscope.custom import Custom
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
# `load` also takes lists and functions for these. The parser would build any class that is named.
ACTION_TEXTS = {
    "actions": "some of steer,retry,rewrite,retrieve,escalate,refuse, in their order",
    "escalate_to": "a stronger model: a hub id, a folder, FILE.py:FUNCTION, or its name at a URL",
    "retrieve_from": "a folder or file of documents, or FILE.py:FUNCTION",
}


def score(arguments: Sequence[str]) -> None:
    """Print a JSON line for each row: its id, risk, flag and warnings, and its sentences' risks."""
    parser = probe_parser("score", score.__doc__)
    parser.add_data()
    options = parser.instantiate(parser.parse_args(arguments))
    probe = Probe.load(options.checkpoint).select(options.feature)
    rows = list(load_examples(options.examples, seed=0))
    check_scorable(probe, rows)
    detector = detector_from(options, probe)
    with progress("Scoring", len(rows)) as bar:
        for scored in _in_order(score_each(detector, rows), bar.update):
            sys.stdout.write(json_line(as_json(scored)))


def ask(arguments: Sequence[str]) -> None:
    """Answer a question, or with --data each row of a file, and give the risk of the answer."""
    parser = probe_parser("ask", ask.__doc__)
    # An optional positional argument could not come after a flag, so there are two forms.
    has_data = any(argument.partition("=")[0] == "--data" for argument in arguments)
    if has_data:
        parser.add_data()
    else:
        parser.add_argument("question", help="what to ask; or give --data FILE instead")
        parser.add_argument("--context", action="append", help="a passage; may be repeated")
        parser.add_argument("--image", help="an image that the question is about")
    parser.add_on_risk()
    parser.add_argument("--max_new_tokens", type=int, help="instead of the probe's own limit")
    parser.add_argument("--json", action="store_true", help="print one JSON object an answer")
    options = parser.instantiate(parser.parse_args(arguments))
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


def probe_parser(verb: str, description: str | None) -> SettingsParser:
    parser = SettingsParser(verb, description)
    parser.add_argument("checkpoint", help="a shipped name, file, run folder or hub repository")
    parser.add_argument("--model", help="a hub id or folder, instead of the one in the checkpoint")
    switches = {
        "trust_remote_code": "run Python code from the model's repository",
        "allow_other_model": "accept other weights of the same shape",
        "refuse_unreliable": "false lets a flagged answer through where its risk has a warning",
    }
    skipped = {"checkpoint", "model", "tokenizer", "custom", *switches, *ACTION_TEXTS}
    if verb == "score":
        skipped |= {"escalate_url", "samples", "max_rewrites", "action_timeout"}
    else:
        for name, help_text in ACTION_TEXTS.items():
            parser.add_argument(f"--{name}", help=help_text)
    parser.add_function_arguments(load, skip={*skipped}, as_group=False)
    parser.add_argument(
        "--custom",
        type=Custom,
        nargs="+",
        metavar="CLASS_PATH",
        help="the head and poolings of your own that the probe was trained with",
    )
    for name, help_text in switches.items():
        parser.add_switch(f"--{name}", help_text, signature(load).parameters[name].default)
    return parser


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
