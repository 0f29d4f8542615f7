"""The verbs that compare probes."""

import logging
from pathlib import Path
from typing import Any

from rich.console import Console

from halluscope.cli.stages import config_of
from halluscope.pipeline.benchmark.finished import paired_runs
from halluscope.pipeline.benchmark.layers import compare_layers
from halluscope.pipeline.benchmark.plan import read_plan
from halluscope.pipeline.benchmark.table import benchmark as run_benchmark
from halluscope.pipeline.benchmark.transfer import measure_transfer
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.config.recipes import recipe_arguments
from halluscope.pipeline.folder.comparisons import replacing_together
from halluscope.pipeline.folder.record import read_metrics, short_names
from halluscope.pipeline.results.metrics import FORMAT_VERSION
from halluscope.report.benchmark import benchmark_tables
from halluscope.report.page import render_comparison
from halluscope.report.plots.figures import save_plot
from halluscope.report.plots.results import runs_plot
from halluscope.report.studies import run_summaries, runs_tables
from halluscope.report.terminal import print_layers, print_matrix, print_table
from halluscope.storage import write_json, write_text

logger = logging.getLogger(__name__)


def benchmark(options: Any) -> None:
    """Compare methods on models and data sets, in one table."""
    out = options.out or Path("runs") / options.config.stem
    limit = [f"--examples.limit={options.limit}"] if options.limit is not None else []
    result = run_benchmark(read_plan(options.config, out, [*limit, *options.overrides]), out)
    for table in benchmark_tables(result):
        print_table(table, Console())
    logger.info("The tables, the plot and every row's scores are in %s", out)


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
    folders = dict(zip(short_names(options.runs), options.runs, strict=True))
    metrics = {name: read_metrics(folder) for name, folder in folders.items()}
    runs = run_summaries(metrics, paired := paired_runs(folders))
    with replacing_together(options.out, ("runs.json", "runs.html", "runs.png"), "runs") as draft:
        write_json(draft / "runs.json", {"format_version": FORMAT_VERSION, "runs": runs})
        write_text(draft / "runs.html", render_comparison(metrics, paired))
        save_plot(runs_plot(runs), draft / "runs.png")
    for table in runs_tables(runs):
        print_table(table, Console())
    logger.info("The report is %s", options.out / "runs.html")
