"""The verb `score`, which streams a file of any length through a detector."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from rich.console import Console

from halluscope.cli.batches import BadRows, Journal, journal_for
from halluscope.cli.outputs import TABLES, output_path, own_columns, write_lines
from halluscope.cli.using import detector_from, in_order, with_texts
from halluscope.data.record import Example
from halluscope.data.sources import load_examples
from halluscope.errors import HalluscopeError, TooManyFlaggedError
from halluscope.evaluation.spans import ScoredSpan
from halluscope.inference.detector import Detector, check_scorable, score_each
from halluscope.inference.events import RiskWarning, Score, as_json
from halluscope.pipeline.progress import progress
from halluscope.probes.checkpoint import find_checkpoint
from halluscope.probes.probe import Probe
from halluscope.report.marked import MarkedAnswer
from halluscope.report.scores import Tally, write_page
from halluscope.report.terminal import print_table
from halluscope.storage import file_digest

# Rows are read in lots that grow to this size, so that the first lines come early.
FIRST_ROWS, MOST_ROWS = 16, 512
# The options that change a score.
SCORING = ("model", "feature", "threshold", "dtype", "quantization", "backend", "custom")


def score(options: Any) -> None:
    """Write each row's risk and marked sentences, and a summary on standard error."""
    output = output_path(options.output, options.examples.source, (*TABLES, ".html"))
    if not 0 <= (options.fail_above or 0) <= 1:
        raise HalluscopeError("--fail_above is a share from 0 to 1, such as 0.05 for 5%.")
    checkpoint = find_checkpoint(options.checkpoint)
    probe = Probe.load(checkpoint).select(options.feature)
    threshold = probe.threshold if options.threshold is None else options.threshold
    bad, tally = BadRows(), Tally(threshold)
    rows = load_examples(options.examples, seed=0, keep_other=True, on_bad=bad)
    # The model is loaded only once a row needs it.
    detector = cache(partial(detector_from, options, probe))
    with journal_for(output, [file_digest(checkpoint), *map(options.get, SCORING)]) as journal:
        scored = _counted(_scored(rows, probe, detector, journal, bad), tally, bad)
        if output and output.suffix.lower() == ".html":
            answers = ((MarkedAnswer.of_score(each, row), each.warnings) for row, each in scored)
            write_page(
                output, Path(str(options.examples.source)).name, answers, tally, lambda: bad.count
            )
        else:
            write_lines((_line(row, each, threshold) for row, each in scored), output, journal)
        console = Console(stderr=True)
        console.print(tally.sentence(), markup=False, highlight=False, soft_wrap=True)
        for table in tally.tables():
            print_table(table, console)
        # The journal stays, so that after the rows are mended only they are scored.
        bad.check_none()
    if options.fail_above is not None and tally.flagged_share > options.fail_above:
        raise TooManyFlaggedError(f"More than {options.fail_above:.4g} of the answers are flagged.")


def _scored(
    rows: Iterator[Example],
    probe: Probe,
    detector: Callable[[], Detector],
    journal: Journal,
    bad: BadRows,
) -> Iterator[tuple[Example, Score]]:
    """Yield the rows that can be scored, in their order."""
    size = FIRST_ROWS
    while lot := list(islice(rows, size)):
        size = min(2 * size, MOST_ROWS)
        for row, result in zip(lot, in_order(_results(lot, probe, detector, journal)), strict=True):
            if isinstance(result, Score):
                yield row, result
            else:
                bad(result)


def _results(
    rows: list[Example], probe: Probe, detector: Callable[[], Detector], journal: Journal
) -> Iterator[tuple[int, Score | HalluscopeError]]:
    pending = []
    for place, row in enumerate(rows):
        try:
            check_scorable(probe, [row])
        except HalluscopeError as error:
            yield place, error
            continue
        if stored := journal.get(row):
            yield place, _restored(stored)
        else:
            pending.append(place)
    fresh = score_each(detector(), [rows[place] for place in pending]) if pending else ()
    for number, result in fresh:
        if isinstance(result, Score):
            journal.put(rows[pending[number]], asdict(result))
        yield pending[number], result


def _counted(
    scored: Iterable[tuple[Example, Score]], tally: Tally, bad: BadRows
) -> Iterator[tuple[Example, Score]]:
    with progress("Scoring", None) as bar:
        for row, result in scored:
            bad.after_good_row()
            tally.add(row, result)
            bar.update()
            yield row, result
    bad.check_any_good()


def _line(row: Example, result: Score, threshold: float) -> dict[str, Any]:
    fields = as_json(result)
    line = {name: fields.pop(name) for name in ("id", "risk", "flagged")} | {"threshold": threshold}
    line |= fields | with_texts(MarkedAnswer.of_score(result, row), fields)
    return line | own_columns(row, [*line, "sentences", "spans"])


def _restored(stored: dict[str, Any]) -> Score:
    kinds = {"warnings": RiskWarning, "sentences": ScoredSpan, "spans": ScoredSpan}
    for name, kind in kinds.items():
        if stored[name] is not None:
            stored[name] = tuple(kind(**each) for each in stored[name])
    return Score(**stored)
