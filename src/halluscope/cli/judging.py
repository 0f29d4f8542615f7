"""The verbs that work on files of answers, with no run and no frozen model."""

import sys
from collections.abc import Sequence

from halluscope.cli.parsing import SettingsParser, VerbParser
from halluscope.custom import Custom
from halluscope.data.groups import group_of
from halluscope.data.judged import read_judged
from halluscope.data.sources import load_examples
from halluscope.labels.settings import LABELLERS, LabelSettings, make_labeller
from halluscope.storage import json_line


def judge(arguments: Sequence[str]) -> None:
    """Print a JSON line for each row: its id and the outcome of its response."""
    parser = SettingsParser("judge", judge.__doc__)
    parser.add_data()
    parser.add_argument(
        "--labeller", type=Custom | str, help=f"{', '.join(LABELLERS)} or a class path"
    )
    parser.add_argument("--device", default="auto", help="for a labeller's model, such as cpu")
    parser.add_class_arguments(LabelSettings, "labels")
    parsed = parser.parse_args(arguments)
    parsed.labels.labeller = parsed.labeller or parsed.labels.labeller
    options = parser.instantiate(parsed)
    rows = list(load_examples(options.examples, seed=0, keep_other=True))
    labeller = make_labeller(options.labels, device=options.device)
    labeller.check_answers(rows)
    for row, label in zip(rows, labeller.label(rows), strict=True):
        # With the texts and the group, `compare` can check its pairs and resample by group.
        texts = {"question": row.question, "response": row.response, "group": group_of(row)}
        sys.stdout.write(json_line({"id": row.id, **label.to_row(), **texts}))


def compare(arguments: Sequence[str]) -> None:
    """Compare two files of judged answers to the same questions, and warn of what looks unsound."""
    # These load scikit-learn, which `judge` should not wait for.
    from rich.console import Console

    from halluscope.evaluation.comparison import compare_files
    from halluscope.report.terminal import print_comparison

    parser = VerbParser("compare", compare.__doc__)
    parser.add_argument("baseline", help="the answers without the treatment")
    parser.add_argument("treated", help="the answers with it")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args(arguments)
    comparison = compare_files(read_judged(options.baseline), read_judged(options.treated))
    if options.json:
        sys.stdout.write(json_line(comparison))
    else:
        print_comparison(comparison, Console())
