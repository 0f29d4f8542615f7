"""The layer ablation: every layer and pooling, from one extraction and one stacked fit."""

from halluscope.evaluation.metrics import Metrics
from halluscope.pipeline import checks, stored
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.results.baselines import free_baselines
from halluscope.pipeline.results.held_out import train_on_each
from halluscope.pipeline.results.metrics import FORMAT_VERSION
from halluscope.pipeline.verbs import studied
from halluscope.probes.data.splits import folds_of
from halluscope.report.plots.figures import save_plot
from halluscope.report.plots.results import layer_plot
from halluscope.storage import write_json

TEXT_FEATURES = ("prompt_last@*", "answer_last@*", "answer_mean@*")
IMAGE_FEATURES = ("vision_mean", "image_last@*")


def compare_layers(config: Config) -> Metrics:
    """Write layers.json and layers.png in the run folder. Its probe is left as it is."""
    with studied(config) as (run, dataset):
        has_images = any(row.image for row in dataset.rows)
        wanted = (*IMAGE_FEATURES, *TEXT_FEATURES) if has_images else TEXT_FEATURES
        table = stored.table(run, dataset, checks.resolve(wanted, run.llm, dataset.rows))
        baselines = free_baselines(run, dataset.rows)
        tested = train_on_each(run, dataset, [table], run.seed, "Training")
        metrics: Metrics = {
            "format_version": FORMAT_VERSION,
            "model": run.provenance.model.name if run.provenance else None,
            "feature": tested.fits[0][0].feature,
            **tested.summary(baselines),
        }
        if folds := folds_of(
            dataset, table, run.settings.evaluation.folds, run.settings.split, run.seed
        ):
            folded = train_on_each(run, dataset, folds, run.seed, "Cross-validating")
            metrics["cross_validated"] = folded.summary(baselines) | folded.folds
        with run.staging.making("layers") as folder:
            save_plot(layer_plot(metrics), folder / "layers.png")
            write_json(folder / "layers.json", metrics)
        return metrics
