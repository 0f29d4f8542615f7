"""The verbs that work on files of answers, with no run and no frozen model."""

import sys
from typing import Any

from halluscope.data.groups import group_of
from halluscope.data.judged import read_judged
from halluscope.data.sources import load_examples
from halluscope.labels.choice import make_labeller
from halluscope.storage import json_line


def judge(options: Any) -> None:
    """Print a JSON line for each row: its id and the outcome of its response."""
    rows = list(load_examples(options.examples, seed=0, keep_other=True))
    labeller = make_labeller(options.labels, device=options.device)
    labeller.check_answers(rows)
    for row, label in zip(rows, labeller.label(rows), strict=True):
        # With the texts and the group, `compare` can check its pairs and resample by group.
        texts = {"question": row.question, "response": row.response, "group": group_of(row)}
        sys.stdout.write(json_line({"id": row.id, **label.to_row(), **texts}))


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
