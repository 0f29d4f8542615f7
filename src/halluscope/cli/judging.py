"""The verbs that work on files of answers, with no run and no frozen model."""

import logging
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from halluscope.cli.batches import BadRows, Journal, journal_for
from halluscope.cli.outputs import TABLES, output_path, own_columns, write_lines
from halluscope.data.groups import group_of
from halluscope.data.judged import read_judged
from halluscope.data.record import Example
from halluscope.data.sources import load_examples
from halluscope.errors import HalluscopeError
from halluscope.labels.choice import make_labeller
from halluscope.labels.labeller import Label, Labeller, check_answered
from halluscope.labels.verdicts import is_failure
from halluscope.storage import json_line

logger = logging.getLogger(__name__)

# Rows that are measured at once, and lost to a kill.
CHUNK_ROWS = 64


def judge(options: Any) -> None:
    """Write a line for each row: its id, the outcome of its response, and its own columns."""
    output, bad = output_path(options.output, options.examples.source, TABLES), BadRows()
    rows = []
    for row in load_examples(options.examples, seed=0, keep_other=True, on_bad=bad):
        try:
            check_answered(row)
        except HalluscopeError as error:
            bad(error)
        else:
            bad.after_good_row()
            rows.append(row)
    bad.check_any_good()
    labeller = make_labeller(options.labels, device=options.device)
    labeller.check_rows(rows)
    with journal_for(output, labeller.signature()) as journal:
        # Thresholds by rank need every row's score, so no line is written before all are measured.
        labels = labeller.label(rows, measure=partial(_measured, labeller, journal))
        write_lines(map(_line, rows, labels), output, journal)
        counts = Counter(label.outcome for label in labels)
        logger.info(
            "Judged %s.", ", ".join(f"{n:,} {outcome}" for outcome, n in counts.most_common())
        )
        bad.check_none()


def _measured(labeller: Labeller, journal: Journal, rows: Sequence[Example]) -> list[Label]:
    labels = [(stored := journal.get(row)) and Label.from_row(stored) for row in rows]
    pending = [place for place, label in enumerate(labels) if not label]
    size = CHUNK_ROWS if journal.is_kept else max(len(pending), 1)
    for places in (pending[start : start + size] for start in range(0, len(pending), size)):
        for place, label in zip(places, labeller.measure([rows[p] for p in places]), strict=True):
            labels[place] = label
            if not is_failure(label):
                journal.put(rows[place], label.to_row())
    return labels


def _line(row: Example, label: Label) -> dict[str, Any]:
    # With the texts and the group, `compare` can check its pairs and resample by group.
    texts = {"question": row.question, "response": row.response, "group": group_of(row)}
    line = {"id": row.id, **label.to_row(), **texts}
    return line | own_columns(replace(row, group=None), [*line, "reason", "score", "coherence"])


def compare(options: Any) -> None:
    """Compare two files of judged answers to the same questions, and warn of what looks unsound."""
    # These load scikit-learn, which `judge` should not wait for.
    from rich.console import Console

    from halluscope.evaluation.comparison import compare_files
    from halluscope.report.terminal import print_comparison

    comparison = compare_files(read_judged(options.baseline), read_judged(options.treated))
    if options.json:
        sys.stdout.write(json_line(comparison))
    else:
        print_comparison(comparison, Console())
