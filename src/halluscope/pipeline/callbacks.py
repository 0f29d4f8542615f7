"""The callbacks that run the frozen model for a Trainer: extraction, and a guard's evaluation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.utilities.seed import isolate_rng

from halluscope.calls import RUN_PLACES, public
from halluscope.custom import Parts
from halluscope.data.sources import load_examples
from halluscope.errors import HalluscopeError
from halluscope.features.names import custom_poolings, stored_columns
from halluscope.inference.detector import provenance_of
from halluscope.models.loading import precision_as_trained
from halluscope.models.quiet import quietly
from halluscope.pipeline import checks
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.context import Context
from halluscope.pipeline.guard.checks import check_judgeable
from halluscope.pipeline.guard.evaluation import GuardResult, evaluate_guard
from halluscope.pipeline.llm import Model
from halluscope.pipeline.results.metrics import measure
from halluscope.pipeline.results.result import Result
from halluscope.pipeline.stages.extract import extract, extract_store, table_of
from halluscope.pipeline.stages.generate import generate
from halluscope.pipeline.stages.label import label_answers
from halluscope.pipeline.stages.split import dataset_of, split
from halluscope.probes.data.features import Features
from halluscope.probes.data.frames import Data
from halluscope.probes.data.module import FeatureDataModule
from halluscope.probes.data.table import FeatureTable
from halluscope.probes.probe import Probe
from halluscope.report.plots.results import cost_plot, coverage_plot

PLOTS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "steering": ("steering/risk_coverage", coverage_plot),
    "actions": ("actions/accuracy_cost", cost_plot),
}


class ExtractFeatures(Callback):
    """Runs the frozen model when the trainer first starts, and fills its `FeatureDataModule`.

    The arguments are those of `extract`. Without `features`, a trained probe's own are read.
    """

    features: Any = None
    """What it has extracted."""

    def __init__(
        self,
        data: Data,
        model: Model,
        features: str | Sequence[str] | None = None,
        *,
        poolings: Parts | None = None,
        prefixes: Sequence[int] = (),
        progress: bool = False,
    ):
        def extract_for(probe: Probe | None) -> Features:
            names, parts = features, poolings
            if names is None and probe:
                names, known = probe.features, probe.parts.poolings
                parts = parts or {n: known[n] for n in known.keys() & custom_poolings(names)}
            return extract(data, model, names, poolings=parts, prefixes=prefixes, progress=progress)

        self._extract: Callable[[Probe | None], Features | FeatureTable] = extract_for

    @classmethod
    def into_store(cls, extract: Callable[[], FeatureTable]) -> "ExtractFeatures":
        """Make the callback of a run, whose `extract` writes what the folder's store lacks."""
        callback = cls.__new__(cls)
        callback._extract = lambda _: extract()
        return callback

    def extracted(self, probe: Probe | None = None) -> Any:
        """Return the features, which the first call extracts."""
        if self.features is None:
            # The heads start from the same weights whether or not a model had to be loaded.
            with isolate_rng():
                self.features = self._extract(probe)
        return self.features

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if not isinstance(data := getattr(trainer, "datamodule", None), FeatureDataModule):
            raise HalluscopeError("ExtractFeatures needs `datamodule=FeatureDataModule()`.")
        trained = pl_module if isinstance(pl_module, Probe) and pl_module.is_trained else None
        data.features = self.extracted(trained)
        data.setup(stage)


class GuardEvaluation(Callback):
    """At the end of `Trainer.test` on a guard, answers rows with the guard and without it.

    The paired result goes to the trainer's loggers. It runs in one process.

    Args:
        data: Rows with a `reference`, which the guard was not made from.
        model: The guard's model, named or loaded. The prompt and decoding are the guard's.
        overrides: Settings of the `guard` recipe by their dotted names, as for `run`.
    """

    result: Result | None = None
    """As `halluscope test` would store it, once the test has ended."""
    paired: GuardResult | None = None
    _run: tuple[Context, Probe, dict[str, Any]] | None = None

    def __init__(self, data: Data, model: Model, *, overrides: Mapping[str, Any] | None = None):
        self._data, self._model, self._overrides = data, model, overrides or {}

    @classmethod
    def in_run(cls, context: Context, guard: Probe, tuning: dict[str, Any]) -> "GuardEvaluation":
        """Make the callback of a run, which tests `guard` on the data module's own test split."""
        callback = cls.__new__(cls)
        callback._run = context, guard, tuning
        return callback

    @public(RUN_PLACES)
    @quietly()
    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Run both arms, compare them and log the result."""
        if self._run:
            (context, guard, tuning), table = self._run, trainer.datamodule.table  # type: ignore[attr-defined]
            self.paired = paired = evaluate_guard(context, table, guard, tuning)
        elif isinstance(pl_module, Probe) and pl_module.policy:
            guard = pl_module.select()
            context, table = self._answer_rows(guard)
            self.paired = paired = evaluate_guard(context, table, guard, {})
            self.result = Result(*measure(context, table, guard, False, guard, paired)[:2])
        else:
            raise HalluscopeError("GuardEvaluation needs a guard, such as Probe.load('guard').")
        name, plot = PLOTS[paired.key]
        for sink in trainer.loggers:
            sink.log_metrics(paired.scalars, step=0)
            if isinstance(sink, TensorBoardLogger):
                sink.experiment.add_figure(name, plot(paired.figures))

    def _answer_rows(self, guard: Probe) -> tuple[Context, FeatureTable]:
        """Take the callback's own rows through the stages, in memory."""
        made = provenance_of(guard)
        settings = {"prompt": asdict(made.prompt), "generation": asdict(made.generation)}
        settings |= {
            f"llm.{name}": value for name, value in precision_as_trained(made.model).items()
        }
        config = Config.from_python(
            "guard", {"data": self._data, "model": self._model}, {**settings, **self._overrides}
        )
        context = config.context(guest="guard")
        given = list(
            load_examples(
                context.settings.examples, context.seed, context.settings.reads_other_columns
            )
        )
        checks.check_rows(given, context.settings, context.labeller, "labels")
        checks.check_probe(guard, context.llm, given)
        context.settings.check_fair_to_steering()
        check_judgeable(given, context.labeller)
        rows = generate(context, given, columns := stored_columns(guard.features))
        labels = label_answers(context, rows)
        dataset = dataset_of(context, given, rows, labels, split(context, rows, labels))
        return context, table_of(
            context, dataset, extract_store(context, rows, columns), guard.features
        )
