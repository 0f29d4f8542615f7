"""The verbs that compare probes."""

import logging
from typing import Any

from rich.console import Console

from halluscope.cli.stages import config_of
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


def layers(options: Any) -> None:
    """Train a probe on every layer and pooling, from one extraction."""
    config = config_of(options)
    print_layers(compare_layers(config), Console())
    logger.info("The plot is %s", config.out / "layers.png")


def transfer(options: Any) -> None:
    """Train a probe on each data set or language, and test it on each."""
    short = {"data": options.data, "model": options.model, "limit": options.limit}
    configs = [Config(recipe_arguments(name, short, options.overrides)) for name in options.recipes]
    print_matrix(measure_transfer(configs, options.by, options.folds, options.out), Console())
    logger.info("The plot is %s", options.out / "transfer.png")


def report(options: Any) -> None:
    """Put finished runs side by side, in one report."""
    metrics = dict(zip(short_names(options.runs), map(read_metrics, options.runs), strict=True))
    runs = {name: run_summary(result) for name, result in metrics.items()}
    with replacing_together(options.out, ("runs.json", "runs.html", "runs.png"), "runs") as draft:
        write_json(draft / "runs.json", {"format_version": FORMAT_VERSION, "runs": runs})
        write_text(draft / "runs.html", render_comparison(metrics))
        save_plot(runs_plot(runs), draft / "runs.png")
    print_table(runs_table(runs), Console())
    logger.info("The report is %s", options.out / "runs.html")
