"""The verbs that compare probes."""

import logging
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from halluscope.cli.parsing import VerbParser
from halluscope.cli.stages import RecipeParser
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.config.recipes import recipe_arguments
from halluscope.pipeline.folder.comparisons import replacing_together
from halluscope.pipeline.folder.record import read_metrics, short_names
from halluscope.pipeline.layers import compare_layers
from halluscope.pipeline.results.metrics import FORMAT_VERSION
from halluscope.pipeline.transfer import measure_transfer
from halluscope.report.page import render_comparison
from halluscope.report.plots.figures import save_plot
from halluscope.report.plots.results import runs_plot
from halluscope.report.studies import run_summary, runs_table
from halluscope.report.terminal import print_layers, print_matrix, print_table
from halluscope.storage import write_json, write_text

logger = logging.getLogger(__name__)


def layers(arguments: Sequence[str]) -> None:
    """Train a probe on every layer and pooling, from one extraction."""
    config, _ = RecipeParser("layers", layers.__doc__).config(arguments)
    print_layers(compare_layers(config), Console())
    logger.info("The plot is %s", config.out / "layers.png")


def transfer(arguments: Sequence[str]) -> None:
    """Train a probe on each data set or language, and test it on each."""
    parser = VerbParser("transfer", transfer.__doc__, "Dotted overrides apply to every recipe.")
    parser.add_argument("recipes", nargs="+", help="run folders or recipes; missing stages are run")
    parser.add_argument("--by", choices=["language", "category"], help="divide each one's rows")
    parser.add_argument("--data", metavar="SOURCE", help="the data of every recipe")
    parser.add_argument("--model", metavar="ID_OR_DIR", help="the frozen model of every recipe")
    parser.add_argument("--limit", type=int, metavar="N", help="a seeded sample of each one's rows")
    parser.add_argument("--folds", type=int, default=5, metavar="K", help="default: 5")
    parser.add_argument("--out", type=Path, default="runs/transfer", metavar="DIR")
    options, overrides = parser.parse_known_args(arguments)
    short = {"data": options.data, "model": options.model, "limit": options.limit}
    configs = [Config(recipe_arguments(name, short, overrides)) for name in options.recipes]
    print_matrix(measure_transfer(configs, options.by, options.folds, options.out), Console())
    logger.info("The plot is %s", options.out / "transfer.png")


def report(arguments: Sequence[str]) -> None:
    """Put finished runs side by side, in one report."""
    parser = VerbParser("report", report.__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="run folders")
    parser.add_argument("--out", type=Path, default="runs/report", metavar="DIR")
    options = parser.parse_args(arguments)
    metrics = dict(zip(short_names(options.runs), map(read_metrics, options.runs), strict=True))
    runs = {name: run_summary(found) for name, found in metrics.items()}
    with replacing_together(options.out, ("runs.json", "runs.html", "runs.png"), "runs") as draft:
        write_json(draft / "runs.json", {"format_version": FORMAT_VERSION, "runs": runs})
        write_text(draft / "runs.html", render_comparison(metrics))
        save_plot(runs_plot(runs), draft / "runs.png")
    print_table(runs_table(runs), Console())
    logger.info("The report is %s", options.out / "runs.html")
