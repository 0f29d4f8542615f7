"""The verbs that describe a checkpoint. Neither loads a model."""

import json
import sys
from typing import Any

from rich.console import Console

from halluscope.probes.probe import Probe
from halluscope.report.card import describe, model_card
from halluscope.report.terminal import print_checkpoint


def info(options: Any) -> None:
    """Print what a checkpoint is and how it scored."""
    about = describe(Probe.load(options.checkpoint))
    if options.json:
        print(json.dumps(about, ensure_ascii=False))
    else:
        print_checkpoint(about, Console())


def card(options: Any) -> None:
    """Print a checkpoint's model card, to be saved as the README.md of its hub repository."""
    about = describe(Probe.load(options.checkpoint))
    sys.stdout.write(model_card(about, options.repository or options.checkpoint))
