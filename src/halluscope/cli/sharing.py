"""The verbs that describe a checkpoint. Neither loads a model."""

import json
import sys
from collections.abc import Sequence

from rich.console import Console

from halluscope.cli.parsing import VerbParser
from halluscope.probes.probe import Probe
from halluscope.report.card import describe, model_card
from halluscope.report.terminal import print_checkpoint

CHECKPOINT = "a shipped name, a checkpoint file, a run folder or a hub repository"


def info(arguments: Sequence[str]) -> None:
    """Print what a checkpoint is and how it scored."""
    parser = VerbParser("info", info.__doc__)
    parser.add_argument("checkpoint", help=CHECKPOINT)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args(arguments)
    about = describe(Probe.load(options.checkpoint))
    if options.json:
        print(json.dumps(about, ensure_ascii=False))
    else:
        print_checkpoint(about, Console())


def card(arguments: Sequence[str]) -> None:
    """Print a checkpoint's model card, to be saved as the README.md of its hub repository."""
    parser = VerbParser("card", card.__doc__)
    parser.add_argument("checkpoint", help=CHECKPOINT)
    parser.add_argument("--repository", metavar="OWNER/NAME", help="for the card's example")
    options = parser.parse_args(arguments)
    about = describe(Probe.load(options.checkpoint))
    sys.stdout.write(model_card(about, options.repository or options.checkpoint))
